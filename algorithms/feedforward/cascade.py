"""Cascade correlation: hidden neurons are added one at a time, each trained to follow the error that is left."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.mlp import NetworkEstimator
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import method_of
from neurosil.algorithms.optimise import Descent, Function, Method, Objective, Quickprop, Result, Stop, minimise
from neurosil.algorithms.optimise.problem import Effort
from neurosil.algorithms.settings import check_choice, check_count, check_flag, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, generator
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

_TYPES = ("sigmoid", "asigmoid", "varsigmoid", "gaussian", "tanh", "linear")


class Correlation(Objective):
    """-S for a pool of candidates: S = sum_j |sum_k (V(k) - mean V)(E_j(k) - mean E_j)|, per unit of squared error.

    dS/dW_i = sum_j sum_k sigma_j (E_j(k) - mean E_j) f'(k) I_i(k), with sigma_j the sign of the inner sum.
    `inputs` and `residuals` have a column per pattern.
    """

    def __init__(self, inputs: Floats, residuals: Floats, activations: Sequence[Activation]) -> None:
        self.inputs, self.count = inputs, len(activations)
        self.kinds = {kind: np.array([each == kind for each in activations]) for kind in activations}
        self.residuals = (residuals - residuals.mean(axis=1, keepdims=True)) / (np.square(residuals).sum() or 1.0)

    def activity(self, w: Floats) -> tuple[Floats, Floats]:
        """Each candidate's output and slope on each pattern."""
        u = w.reshape(self.count, -1) @ self.inputs
        v, slopes = np.empty_like(u), np.empty_like(u)
        for kind, rows in self.kinds.items():
            v[rows] = kind(u[rows])
            slopes[rows] = kind.derivative(u[rows], v[rows])
        return v, slopes

    def covariances(self, w: Floats) -> Floats:
        return self.activity(w)[0] @ self.residuals.T

    def value(self, w: Floats) -> float:
        return -float(np.abs(self.covariances(w)).sum())

    def gradient(self, w: Floats) -> Floats:
        v, slopes = self.activity(w)
        return np.ravel(-(np.sign(v @ self.residuals.T) @ self.residuals * slopes) @ self.inputs.T)


@dataclass(eq=False, repr=False)
class _Cascade(NetworkEstimator):
    """Train the outputs; while the error is too large, train a pool of candidates on `Correlation`, freeze the best as
    a new neuron that reads the inputs and all earlier neurons, and train the outputs again.

    The settings are those of Fahlman's Cascor program; `cand_` ones are for the candidates and `out_` ones for the
    outputs.

    ncand, cand_new_type: the pool's size, and its activation: sigmoid (+-0.5), asigmoid (0 to 1), varsigmoid (`sig_min`
        to `sig_max`), gaussian or tanh. Several types share the pool.
    out_type: the same, or linear; its varsigmoid runs from `out_sig_min` to `out_sig_max`. "auto" is sigmoid for
        classes and linear for numbers. Linear outputs are solved exactly.
    trainer: "quickprop", with the step `epsilon`, the largest growth `mu` and the `decay`; or any other in `METHODS`.
    epochs, patience, threshold: a phase ends after `epochs`, or `patience` epochs that gain less than this share.
    error_measure: "bits", done when every output is within `score_threshold` of its target; or "index", done when the
        RMS error over the targets' deviation is under `error_index_threshold`. "auto" is bits for classes.
    max_new_units, ntrials: the most neurons; the number of independent runs, of which the best is kept.
    val_patience: given validation rows, stop after so many neurons that do not help them, and keep the best network.
    sig_prime_offset: added to the outputs' slope, against flat spots.
    weight_range, weight_multiplier: the range of starting weights; a new neuron's output weights are this multiple of
        its covariances.
    bias: whether neurons have one.

    Learned: `network_`, `n_hidden_`, `history_` (the cost with 0, 1, ... neurons), `stop_reason_`, `n_iter_` (epochs).
    """

    ncand: int = 8
    cand_new_type: str | Sequence[str] = "tanh"
    out_type: str = "auto"
    trainer: str | Method = "rprop"
    cand_epochs: int = 200
    out_epochs: int = 200
    cand_epsilon: float = 100.0
    out_epsilon: float = 1.0
    cand_mu: float = 2.0
    out_mu: float = 2.0
    cand_decay: float = 0.0
    out_decay: float = 0.0
    cand_patience: int = 12
    out_patience: int = 12
    val_patience: int = 12
    cand_change_threshold: float = 0.03
    out_error_threshold: float = 0.01
    error_measure: str = "auto"
    score_threshold: float = 0.4
    error_index_threshold: float = 0.2
    max_new_units: int = 25
    ntrials: int = 1
    sig_min: float = -0.5
    sig_max: float = 0.5
    out_sig_min: float = -0.5
    out_sig_max: float = 0.5
    sig_prime_offset: float = 0.1
    weight_range: float = 1.0
    weight_multiplier: float = 1.0
    bias: bool = True
    random_state: int | None = 0

    def _unit(self, name: str, low: float, high: float) -> Activation:
        check_choice("A unit's type", name, _TYPES)
        ranges = {"sigmoid": (-0.5, 0.5), "asigmoid": (0.0, 1.0), "varsigmoid": (low, high)}
        if not (isinstance(low, int | float) and isinstance(high, int | float) and low < high):
            raise InputError(f"A sigmoid cannot run from {low!r} to {high!r}.")
        return Activation.sigmoid_between(*ranges[name]) if name in ranges else Activation.of(name)

    def _output_unit(self) -> Activation:
        auto = "sigmoid" if isinstance(self, Classifier) else "linear"
        return self._unit(auto if self.out_type == "auto" else self.out_type, self.out_sig_min, self.out_sig_max)

    def _output_limits(self) -> tuple[float, float] | None:
        return self._output_unit().limits

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        for name, value in self.get_params().items():
            if name.endswith(("epochs", "patience", "ncand", "ntrials")):
                check_count(name, value)
            elif name.endswith(("epsilon", "mu", "decay", "threshold", "offset", "range", "multiplier", "units")):
                check_positive(name, value, or_zero=True)
        check_choice("error_measure", self.error_measure, ("auto", "bits", "index"))
        check_flag("bias", self.bias)
        rng = generator(self.random_state)
        trials = [self._grow(x, d, validation, rng) for _ in range(self.ntrials)]

        def merit(trial: tuple[Network, Result]) -> tuple[float, float]:
            network, result = trial
            if validation:
                return min(result.validation_history), 0
            return (0, len(network.sizes)) if result.reason == "goal reached" else (1, result.cost)

        self.network_, result = min(trials, key=merit)
        self.n_hidden_ = len(self.network_.sizes) - 2
        self._keep(result)

    def _method(self, patterns: int, epsilon: float, mu: float, decay: float) -> Method:
        if self.trainer == "quickprop":
            return Descent(step=Quickprop(epsilon / patterns, mu, decay))
        return method_of(self.trainer, patterns, 0)

    def _fit_outputs(self, inputs: Floats, d: Floats, start: Floats, effort: Effort) -> Floats:
        unit = self._output_unit()
        if unit.is_identity:
            return np.asarray(np.linalg.lstsq(inputs.T, d.T, rcond=1e-6)[0].T)
        # The offset makes the slope no true gradient, which only the rules without a line search can bear.
        offset = self.sig_prime_offset if self.trainer in ("quickprop", "rprop") else 0.0

        def gradient(w: Floats) -> Floats:
            y = unit(u := w.reshape(start.shape) @ inputs)
            return np.ravel(((y - d) * (unit.derivative(u, y) + offset)) @ inputs.T)

        cost = Function(lambda w: 0.5 * np.square(unit(w.reshape(start.shape) @ inputs) - d).sum(), gradient)
        stop = Stop(self.out_epochs, patience=self.out_patience, progress=self.out_error_threshold)
        result = minimise(
            cost, start.ravel(), self._method(d.shape[1], self.out_epsilon, self.out_mu, self.out_decay), stop
        )
        effort.cycles += result.effort.cycles
        return result.weights.reshape(start.shape)

    def _recruit(
        self, inputs: Floats, residuals: Floats, rng: np.random.Generator, effort: Effort
    ) -> tuple[Floats, Activation, Floats]:
        """The best candidate's weights and activation, and its covariances with the residuals."""
        names = np.resize(np.atleast_1d(self.cand_new_type), self.ncand)
        units = [self._unit(str(name), self.sig_min, self.sig_max) for name in names]
        pool = Correlation(inputs, residuals, units)
        start = rng.uniform(-self.weight_range, self.weight_range, self.ncand * len(inputs))
        stop = Stop(self.cand_epochs, patience=self.cand_patience, progress=self.cand_change_threshold)
        method = self._method(len(inputs), self.cand_epsilon / len(residuals), self.cand_mu, self.cand_decay)
        result = minimise(pool, start, method, stop)
        effort.cycles += result.effort.cycles
        covariances = pool.covariances(result.weights)
        best = int(np.abs(covariances).sum(axis=1).argmax())
        return result.weights.reshape(self.ncand, -1)[best], units[best], covariances[best]

    def _solved(self, residuals: Floats, d: Floats) -> bool:
        if self.error_measure == "bits" or (self.error_measure == "auto" and isinstance(self, Classifier)):
            return bool(np.abs(residuals).max() < self.score_threshold)
        return bool(np.square(residuals).mean() <= self.error_index_threshold**2 * d.var(axis=1).mean())

    def _grow(
        self, x: Floats, d: Floats, validation: Patterns | None, rng: np.random.Generator
    ) -> tuple[Network, Result]:
        # Frozen neurons never change, so their outputs are kept as further rows of `inputs`.
        inputs, targets = np.vstack([np.full(len(x), float(self.bias)), x.T]), d.T
        outputs = rng.uniform(-self.weight_range, self.weight_range, (len(targets), len(inputs))) / np.sqrt(len(inputs))
        hidden, units, networks = list[Floats](), list[Activation](), list[Network]()
        result = Result(outputs, np.inf, reason="neuron limit")
        while True:
            outputs = self._fit_outputs(inputs, targets, outputs, result.effort)
            residuals = targets - self._output_unit()(outputs @ inputs)
            networks.append(self._assemble(x.shape[1], hidden, units, outputs))
            result.history.append(0.5 * float(np.square(residuals).sum()))
            best = len(hidden)
            if validation:
                result.validation_history.append(
                    0.5 * float(np.square(networks[-1](validation[0]) - validation[1]).sum())
                )
                best = int(np.argmin(result.validation_history))
            if self._solved(residuals, targets):
                result.reason = "goal reached"
            elif len(hidden) - best >= self.val_patience:
                result.reason = "validation error stopped falling"
            elif len(hidden) < self.max_new_units:
                weights, unit, covariances = self._recruit(inputs, residuals, rng, result.effort)
                hidden.append(weights)
                units.append(unit)
                inputs = np.vstack([inputs, unit(weights @ inputs)])
                outputs = np.column_stack([outputs, self.weight_multiplier * covariances])
                continue
            return networks[best], replace(result, weights=networks[best].weights, cost=result.history[best])

    def _assemble(self, inputs: int, hidden: list[Floats], units: list[Activation], outputs: Floats) -> Network:
        sizes = (inputs, *[1] * len(hidden), len(outputs))
        network = Network.layered(sizes, units, self._output_unit(), shortcuts=True).with_layers([*hidden, outputs])
        network = network.fix(np.arange(len(network.weights) - outputs.size))
        return network if self.bias else network.without(network.is_bias)


class CascadeClassifier(Classifier, _Cascade):
    __doc__ = _Cascade.__doc__


class CascadeRegressor(Regressor, _Cascade):
    __doc__ = _Cascade.__doc__
