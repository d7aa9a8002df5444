"""A network's cost on a set of patterns, as an objective that any minimiser takes."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.costs import Cost, Squared
from neurosil.algorithms.feedforward.curvature import gauss_newton
from neurosil.algorithms.feedforward.network import Network, Signals
from neurosil.algorithms.feedforward.penalties import Penalty
from neurosil.algorithms.optimise import METHODS, Method, Objective, Result, Stop, minimise
from neurosil.algorithms.optimise.problem import Point
from neurosil.algorithms.settings import check_choice
from neurosil.core.errors import InputError
from neurosil.core.evaluate import finite_rows
from neurosil.core.records import Floats

MAX_MATRIX_WEIGHTS = 10_000


class NetworkCost(Objective):
    """E(parameters) = cost(network(x), d) + penalties, for rows x and targets d. dE/dW_ij = sum of delta_i v_j.

    `noise` is the standard deviation of normal noise on the inputs, drawn afresh for each cycle and held during its
    line search. On average it adds the Jacobian penalty with alpha = N noise**2. `single` precision is about twice
    as fast, and good to some six digits of the cost.
    """

    def __init__(
        self,
        network: Network,
        x: ArrayLike,
        d: ArrayLike,
        cost: Cost = Squared(),  # noqa: B008 - it is frozen
        penalties: Sequence[Penalty] = (),
        *,
        noise: float = 0.0,
        seed: int = 0,
        single: bool = False,
    ) -> None:
        rows = finite_rows(x, network.sizes[0])
        if np.shape(d)[:1] != (len(rows),):
            raise InputError(f"There are {len(rows)} rows, but the targets have the shape {np.shape(d)}.")
        targets, dtype = finite_rows(np.reshape(d, (len(rows), -1)), network.sizes[-1]), np.float32 if single else float
        self.clean, self.d = (np.ascontiguousarray(array.T, dtype) for array in (rows, targets))
        self.network, self.schedule, self.penalties, self.noise = network, cost, penalties, noise
        self.x, self.cost, self.rng = self.clean, cost, np.random.default_rng(seed)
        self._last: tuple[Floats, Signals, float, Floats] | None = None

    def begin_cycle(self, progress: float) -> bool:
        self.cost, self._last = self.schedule.at(progress), None
        if self.noise:
            self.x = self.clean + self.rng.normal(0, self.noise, self.clean.shape).astype(self.clean.dtype)
        return bool(self.noise) or self.cost is not self.schedule

    def _pass(self, w: Floats) -> tuple[Floats, Signals, float, Floats]:
        """Kept, since the gradient usually follows the value."""
        weights = self.network.spread(w)
        if self._last is None or self._last[0].tobytes() != weights.tobytes():
            self._last = None  # free the old signals before making the new
            signals = self.network.forward(self.x, weights)
            self._last = weights.copy(), signals, *self.cost(signals.outputs[-1], self.d)
        return self._last

    def value(self, w: Floats) -> float:
        weights, signals, value, _ = self._pass(w)
        return value + sum(penalty.value(self.network, weights, signals) for penalty in self.penalties)

    def gradient(self, w: Floats) -> Floats:
        weights, signals, _, error = self._pass(w)
        return self._gradient(weights, signals, error, 1.0)

    def _gradient(self, weights: Floats, signals: Signals, error: Floats, share: float) -> Floats:
        network = self.network
        gradient = network.link_sums(network.backward(signals, {len(network.activations): error}), signals.inputs)
        for penalty in self.penalties:
            gradient += share * penalty.gradient(network, weights, signals)
        return network.gather(gradient)

    def pattern_gradients(self) -> list[Callable[[Floats], Floats]]:
        def of_pattern(k: int, w: Floats) -> Floats:
            weights = self.network.spread(w)
            signals = self.network.forward(self.x[:, k : k + 1], weights)
            return self._gradient(weights, signals, self.cost(signals.outputs[-1], self.d[:, k : k + 1])[1], 1 / count)

        count = self.x.shape[1]
        return [partial(of_pattern, k) for k in range(count)]

    def gauss_newton(self, w: Floats) -> Floats:
        if self.cost != Squared():
            return super().gauss_newton(w)
        network, (weights, signals, _, _) = self.network, self._pass(w)
        matrix = gauss_newton(network, signals)
        for penalty in self.penalties:
            matrix.flat[:: len(w) + 1] += network.gather(penalty.stiffness(network, weights))
        return matrix

    def pull_back(self, w: Floats) -> Callable[[Floats], Floats]:
        signals = self._pass(w)[1]

        def pulled(v: Floats) -> Floats:
            weights, _, _, residuals = self._pass(v)
            return self._gradient(weights, signals, residuals, 1.0)

        return pulled


def method_of(trainer: str | Method, patterns: int, weights: int, rate: float = 0.5) -> Method:
    """A method from its name. The gradient is a sum over the patterns, so `rate` is shared out among them."""
    if not isinstance(trainer, str):
        return trainer
    check_choice("trainer", trainer, METHODS)
    if trainer in ("lm", "newton", "bfgs", "dfp") and weights > MAX_MATRIX_WEIGHTS:
        raise InputError(f"{trainer} stores a matrix, so it takes at most {MAX_MATRIX_WEIGHTS:,} weights. Try lbfgs.")
    return METHODS[trainer](rate / 10 if trainer == "online" else rate / patterns)


def train(
    objective: NetworkCost,
    trainer: str | Method = "lbfgs",
    stop: Stop = Stop(),  # noqa: B008 - it is frozen
    *,
    validation: tuple[ArrayLike, ArrayLike] | None = None,
    watch: Callable[[Point], None] | None = None,
) -> tuple[Network, Result]:
    """Minimise from the network's present weights. With `validation` rows and targets, keep the weights that do best
    on them, and give up after `stop.patience` cycles with no new best.
    """
    network = objective.network
    held_out = validation and NetworkCost(network, *validation, objective.schedule.at(1.0)).value
    method = method_of(trainer, objective.x.shape[1], len(network.weights))
    result = minimise(
        objective, network.parameters, method, stop, bounds=network.bounds, validation=held_out, watch=watch
    )
    return network.with_parameters(result.weights), result
