"""Multilayer perceptrons for classes and for numbers."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax
from sklearn.utils.metaestimators import available_if

from neurosil.algorithms.feedforward import pruning
from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.costs import COSTS, Cost, CrossEntropy, Squared
from neurosil.algorithms.feedforward.initialisers import INITIALISERS
from neurosil.algorithms.feedforward.mismatch import robust
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.penalties import PENALTIES, Penalty, WeightDecay
from neurosil.algorithms.feedforward.training import NetworkCost, method_of, train
from neurosil.algorithms.optimise import Method, Result, Stop, jog, multistart
from neurosil.algorithms.optimise.problem import Point
from neurosil.algorithms.settings import check_choice, check_count, check_flag, check_positive, check_share
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, generator
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

# The weakest decay still keeps weights small enough for short words and ordinary resistors.
_DECAYS = (30.0, 10.0, 3.0, 1.0, 0.25, 0.05, 0.01, 0.002)
_FOLDS, _FEWEST_ROWS_TO_HOLD_OUT, _ENOUGH_HELD_OUT = 4, 40, 500
_SHAKE, _CLEARLY_WORSE = 0.3, 1.03
# Levenberg-Marquardt's cycles cost rows times weights squared. Past these sizes L-BFGS gets there first; the second
# holds under a decay, which leaves no tight fit for Marquardt to excel at.
_MOST_MARQUARDT_WEIGHTS, _MOST_MARQUARDT_WORK = 400, 2e7
_WATCHERS: dict[str, type[pruning.Mozer | pruning.Karnin]] = {"mozer": pruning.Mozer, "karnin": pruning.Karnin}


class NetworkEstimator(Supervised):
    """An estimator whose model is one `Network`, kept as `network_`."""

    network_: Network

    def _readout(self) -> Network:
        """A rising output activation cannot change the winner, but saturating could make a tie."""
        *hidden, output = self.network_.activations
        if isinstance(self, Classifier) and output.function != "gaussian":
            return replace(self.network_, activations=(*hidden, Activation("linear")))
        return self.network_

    def _outputs(self, x: Floats) -> Floats:
        return self._readout()(x)

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        return self._readout().nodes(gain=gain, shift=shift)


@dataclass(eq=False, repr=False)
class _MLP(NetworkEstimator):
    """The network:
        hidden: the number of neurons in each hidden layer.
        activation, output: see `Activation`. `activation` may be one per hidden layer.
        shortcuts: link each layer to all earlier ones.
        bounds: (low, high) for every weight.
        network: a `Network` to train instead, with its own layers and constraints. Its data is not scaled.
        standardise: scale inputs and targets for training. `network_` works in those units.
    The cost:
        cost: a name in `COSTS`, or a `Cost`. "auto" is cross-entropy for a classifier with linear outputs, unless the
            trainer is "lm", and otherwise squared.
        weight_decay: gamma of `WeightDecay`. "auto" chooses it on held-out rows, unless another setting already
            decides how closely to fit (patience, goal, penalty or noise), or a `network` is given: then it is 0.
        penalty, strength: one more, by its name in `PENALTIES`.
        noise: the standard deviation of noise on the scaled inputs.
        mismatch: in percent. Go on to train for an analog circuit whose parts have this standard deviation.
    The training:
        trainer: a name in `METHODS`, or a `Method`. "auto" is "lm" for a small job with the squared cost, and
            otherwise "lbfgs".
        rate: the learning rate of trainers that need one, for the mean gradient per pattern.
        init: a name in `INITIALISERS`.
        max_iter, goal, gradient_tolerance: stop at this many cycles, this cost per row, or this length of the gradient.
        patience: stop after so many cycles with no better validation error, and keep the best weights. Without
            validation rows a fifth of the rows is held out.
        starts, jogs: keep the best of several starts; then shake and retrain it so many times.
        prune, prune_share: remove this share of the weights by "obs", "obd", "magnitude", "trial", "mozer" or "karnin".

    Learned: `network_`, `weight_decay_`, `history_`, `validation_history_`, `stop_reason_`, `effort_`, `n_iter_`.
    """

    hidden: Sequence[int] | int = (16,)
    activation: str | Activation | Sequence[str | Activation] = "tanh"
    weight_decay: float | Literal["auto"] = "auto"
    max_iter: int = 400
    random_state: int | None = 0
    output: str | Activation = "linear"
    shortcuts: bool = False
    bounds: tuple[float, float] | None = None
    network: Network | None = None
    standardise: bool = True
    cost: str | Cost = "auto"
    penalty: str | None = None
    strength: float = 0.1
    noise: float = 0.0
    trainer: str | Method = "auto"
    rate: float = 0.5
    init: str = "scaled"
    goal: float | None = None
    gradient_tolerance: float = 1e-5
    patience: int | None = None
    starts: int = 1
    jogs: int = 0
    prune: str | None = None
    prune_share: float = 0.5
    mismatch: float = 0.0

    def scales_data(self) -> bool:
        return bool(self.standardise) and self.network is None

    def _output_activation(self) -> Activation:
        return self.network.activations[-1] if self.network else Activation.of(self.output)

    def _output_limits(self) -> tuple[float, float] | None:
        return self._output_activation().limits

    def _cost(self) -> Cost:
        if isinstance(self.cost, Cost):
            return self.cost
        check_choice("cost", self.cost, ("auto", *COSTS))
        by_likelihood = isinstance(self, Classifier) and self._output_activation().is_identity and self.trainer != "lm"
        return COSTS.get(self.cost, CrossEntropy() if by_likelihood else Squared())

    def _check_settings(self) -> None:
        for name in ("max_iter", "starts", *(["patience"] if self.patience is not None else [])):
            check_count(name, getattr(self, name))
        for name in ("strength", "noise", "mismatch", "gradient_tolerance", "jogs"):
            check_positive(name, getattr(self, name), or_zero=True)
        check_positive("rate", self.rate)
        check_positive("goal", self.goal or 0, or_zero=True)
        check_positive("weight_decay", 0 if self.weight_decay == "auto" else self.weight_decay, or_zero=True)
        check_flag("shortcuts", self.shortcuts)
        check_flag("standardise", self.standardise)
        check_share("prune_share", self.prune_share)
        check_choice("init", self.init, INITIALISERS)
        check_choice("penalty", self.penalty or "decay", PENALTIES)
        check_choice("prune", self.prune or "obs", ("obs", *pruning.SALIENCIES, *_WATCHERS))
        if self.bounds is not None and (
            np.shape(self.bounds) != (2,) or np.asarray(self.bounds).dtype.kind not in "if"
        ):
            raise InputError(f"bounds must be two numbers, not {self.bounds!r}.")
        if isinstance(self, Regressor) and self._cost() == CrossEntropy():
            raise InputError("Cross-entropy is a cost for classes.")

    def blank_network(self, inputs: int, outputs: int) -> Network:
        """The network that `fit` would start from, before its weights are drawn."""
        sizes = (inputs, *np.atleast_1d(self.hidden).tolist(), outputs)
        network = self.network or Network.layered(sizes, self.activation, self.output, shortcuts=self.shortcuts)
        if (network.sizes[0], network.sizes[-1]) != (inputs, outputs):
            raise InputError(
                f"The network has sizes {network.sizes}, but the data has {inputs} input(s) and {outputs} output(s)."
            )
        return network if self.bounds is None else network.bounded(*self.bounds)

    def _train(
        self,
        network: Network,
        x: Floats,
        d: Floats,
        decay: float,
        stop: Stop,
        validation: Patterns | None = None,
        watch: Callable[[Point], None] | None = None,
    ) -> tuple[Network, Result]:
        cost, trainer, count = self._cost(), self.trainer, len(network.weights)
        penalties: list[Penalty] = [WeightDecay(decay)] if decay else []
        penalties += [PENALTIES[self.penalty](self.strength)] if self.penalty else []
        if trainer == "auto":
            small = count <= _MOST_MARQUARDT_WEIGHTS and (not decay or len(x) * count**2 <= _MOST_MARQUARDT_WORK)
            trainer = "lm" if cost == Squared() and small else "lbfgs"
        # Single precision's rounding shows only in fits far tighter than a decay, a goal or a set of classes asks for.
        loose = decay > 0 or cost == CrossEntropy() or (self.goal or 0) > 1e-8 * np.square(d).mean()
        single = trainer in ("lbfgs", "lm") and bool(loose)
        objective = NetworkCost(network, x, d, cost, penalties, noise=self.noise, seed=self.seed_, single=single)
        return train(objective, method_of(trainer, len(x), count, self.rate), stop, validation=validation, watch=watch)

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        self._check_settings()
        rng = generator(self.random_state)
        self.seed_, order = int(rng.integers(2**31)), rng.permutation(len(x))
        x, d = x[order], d[order]
        if self.patience is None:
            validation = None
        elif validation is None and (held := len(x) // 5):
            validation, x, d = (x[:held], d[:held]), x[held:], d[held:]
        blank = self.blank_network(x.shape[1], d.shape[1])
        starts = [INITIALISERS[self.init](blank, rng, x) for _ in range(self.starts)]
        goal = -math.inf if self.goal is None else self.goal * len(x)
        stop = Stop(self.max_iter, goal, gradient_norm=self.gradient_tolerance, patience=self.patience)
        self.weight_decay_ = 0.0 if self.weight_decay == "auto" else self.weight_decay
        if self.weight_decay == "auto" and not (
            self.patience or self.penalty or self.noise or self.network or self.goal is not None
        ):
            self.weight_decay_, starts[0] = self._choose_decay(starts[0], x, d)
            stop = self._until_slow(stop, 1e-5)

        def local(w: Floats) -> Result:
            return self._train(blank.with_parameters(w), x, d, self.weight_decay_, stop, validation)[1]

        result = multistart(local, (start.parameters for start in starts))
        if self.jogs:
            result = jog(local, result.weights, _SHAKE, int(self.jogs), self.seed_)
        self._keep(result)
        self.network_ = blank.with_parameters(result.weights)
        if self.prune:
            self.network_ = pruning.drop_disconnected(self._pruned(starts[0], x, d, stop, validation))
        if self.mismatch:
            self.network_ = robust(self.network_, x, d, self._cost(), self.mismatch, self.weight_decay_, self.seed_)

    def _until_slow(self, stop: Stop, progress: float) -> Stop:
        """The default trainers lower the cost in every cycle, so a few slow ones mean the end.

        Others stall and recover.
        """
        return replace(stop, patience=4, progress=progress) if self.trainer in ("auto", "lbfgs", "lm") else stop

    def _choose_decay(self, start: Network, x: Floats, d: Floats) -> tuple[float, Network]:
        """Weaken the decay while the held-out cost falls. Returns the best decay, and a network to go on from."""
        if len(x) < _FEWEST_ROWS_TO_HOLD_OUT:
            return _DECAYS[-2], start
        # One quarter of a small table is too noisy a judge, so the quarters take turns until enough rows have voted.
        turns = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / len(x)))
        folds = [np.arange(len(x)) % _FOLDS == k for k in range(turns)]
        judges = [NetworkCost(start, x[held], d[held], self._cost().at(1.0)) for held in folds]
        stop, shake = self._until_slow(Stop(self.max_iter), 1e-3), _SHAKE * start.parameters
        fits, tried = [np.zeros_like(shake)] * turns, list[tuple[float, float, Floats]]()
        for decay in _DECAYS:
            # Each fit goes on from the last, shaken so that the neurons which a strong decay silenced can return.
            fits = [
                self._train(start.with_parameters(fit + shake), x[~held], d[~held], decay, stop)[1].weights
                for fit, held in zip(fits, folds, strict=True)
            ]
            held_out = sum(judge.value(fit) for judge, fit in zip(judges, fits, strict=True))
            tried.append((held_out, decay, fits[0]))
            best = min(tried, key=lambda trial: trial[0])
            if held_out > _CLEARLY_WORSE * best[0] and decay < _DECAYS[2]:
                break
        return best[1], start.with_parameters(best[2] + shake)

    def _pruned(self, start: Network, x: Floats, d: Floats, stop: Stop, validation: Patterns | None) -> Network:
        def retrain(network: Network, watch: Callable[[Point], None] | None = None) -> Network:
            trained, result = self._train(network, x, d, self.weight_decay_, stop, validation, watch)
            self.history_ += result.history
            return trained

        assert self.prune
        if self.prune in _WATCHERS:  # these learn the relevances on the way to the minimum
            trained = retrain(start, watcher := _WATCHERS[self.prune]())
            return retrain(
                pruning.remove_least(
                    trained, np.abs(watcher.relevance), int(self.prune_share * len(trained.parameters))
                )
            )
        # The saliencies are those of the squared cost. Under another, they keep the outputs near what they are now.
        targets = d if self._cost() == Squared() else self.network_(x)
        return pruning.prune(self.network_, x, targets, self.prune, self.prune_share, retrain)


def _trained_by_likelihood(estimator: Any) -> bool:
    return bool(estimator._cost() == CrossEntropy())


class MLPClassifier(Classifier, _MLP):
    __doc__ = f"One output per class; the largest wins.\n\n    {_MLP.__doc__}"

    @available_if(_trained_by_likelihood)
    def predict_proba(self, X: ArrayLike) -> Floats:
        x = self._scaled(X)
        return np.asarray(softmax(self.network_(x), axis=1))


class MLPRegressor(Regressor, _MLP):
    __doc__ = f"One output per target.\n\n    {_MLP.__doc__}"
