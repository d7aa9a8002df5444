"""Recurrent back-propagation: training the steady state of a freely wired network."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from neurosil.algorithms.feedforward.network import Flags
from neurosil.algorithms.feedforward.training import method_of
from neurosil.algorithms.optimise import Method, Objective, Stop, minimise
from neurosil.algorithms.recurrent.continuous import ContinuousNetwork, driven_graph
from neurosil.algorithms.settings import check_count, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, generator
from neurosil.core import ops
from neurosil.core.records import Floats

_STEP, _DURATION, _MOST_RESTLESS = 0.5, 100.0, 8


def steady_state(weights: Floats, theta: Floats) -> tuple[Floats, Flags]:
    """Relax du/dt = -u + W tanh(u) + theta from rest, for each row of theta. Returns y, and which rows settled."""
    u, settled = ContinuousNetwork(weights, theta).settle(np.zeros(theta.shape), 1e-11, _STEP, _DURATION)
    return np.tanh(u), settled


@dataclass
class SteadyStateCost(Objective):
    """E = 1/2 sum e**2 over the `outputs` at rest, plus decay/2 |w|**2, of the weights where `wiring` is set.

    `theta` has each pattern's input to every neuron. The adjoint network is solved once for all outputs:
        L yhat = f'(u) e,   L_ij = [i = j] - f'(u_i) W_ji,   dE/dW_rs = yhat_r y_s
    Weights under which the network does not settle cost infinity, so a minimiser backs away from them.
    """

    wiring: Flags
    outputs: Sequence[int]
    theta: Floats
    d: Floats
    decay: float = 0.0

    def __post_init__(self) -> None:
        # A minimiser asks for the gradient where it has just asked for the value.
        self._at_rest = lru_cache(1)(lambda w: steady_state(self.matrix(np.frombuffer(w)), self.theta))
        self._restless = self.theta[:0]

    def matrix(self, w: Floats) -> Floats:
        weights = np.zeros(self.wiring.shape)
        weights[self.wiring] = w
        return weights

    def value(self, w: Floats) -> float:
        # A line search tries many weights past the edge of stability. The rows that failed last show that soonest.
        if len(self._restless) and not steady_state(self.matrix(w), self._restless)[1].all():
            return np.inf
        y, settled = self._at_rest(np.asarray(w, float).tobytes())
        if not settled.all():
            self._restless = self.theta[~settled][:_MOST_RESTLESS]
            return np.inf
        return float(np.square(y[:, self.outputs] - self.d).sum() + self.decay * w @ w) / 2

    def gradient(self, w: Floats) -> Floats:
        return self._gradient(w, self._at_rest(np.asarray(w, float).tobytes())[0], self.d) + self.decay * w

    def _gradient(self, w: Floats, y: Floats, d: Floats) -> Floats:
        weights = self.matrix(w)
        errors, slopes = np.zeros(y.shape), (1 - y * y)[:, :, np.newaxis]
        errors[:, self.outputs] = y[:, self.outputs] - d
        adjoint = np.linalg.solve(np.eye(len(weights)) - slopes * weights.T, slopes * errors[:, :, np.newaxis])
        return (adjoint[:, :, 0].T @ y)[self.wiring]

    def pattern_gradients(self) -> list[Callable[[Floats], Floats]]:
        def gradient(w: Floats, row: slice) -> Floats:
            return self._gradient(w, steady_state(self.matrix(w), self.theta[row])[0], self.d[row])

        return [partial(gradient, row=slice(k, k + 1)) for k in range(len(self.d))]


@dataclass(eq=False, repr=False)
class _Pineda(Supervised):
    """A neuron for each input, one held on as a bias, `hidden` more, and the outputs, trained on `SteadyStateCost`.
    Hidden and output neurons listen to all others. A row on which the network does not settle gives a warning.

    Learned: `weights_`, `history_`, `stop_reason_`.
    """

    hidden: int = 4
    weight_decay: float = 0.03
    trainer: str | Method = "lbfgs"
    max_iter: int = 60
    random_state: int | None = 0

    def _output_limits(self) -> tuple[float, float]:
        return -0.9, 0.9

    def _theta(self, x: Floats, neurons: int) -> Floats:
        """Halved, so that the input neurons' tanh stays nearly straight."""
        return np.pad(np.column_stack([x / 2, np.full(len(x), 2.0)]), [(0, 0), (0, neurons - x.shape[1] - 1)])

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        check_count("hidden", hidden := np.squeeze(self.hidden).tolist(), least=0)
        check_count("max_iter", self.max_iter)
        check_positive("weight_decay", self.weight_decay, or_zero=True)
        count = x.shape[1] + 1 + hidden + d.shape[1]
        wiring, self.outputs_ = ~np.eye(count, dtype=bool), list(range(count - d.shape[1], count))
        wiring[: x.shape[1] + 1] = False
        cost = SteadyStateCost(wiring, self.outputs_, self._theta(x, count), d, self.weight_decay)
        start = generator(self.random_state).uniform(-0.5, 0.5, wiring.sum()) / np.sqrt(count)
        result = minimise(cost, start, method_of(self.trainer, len(x), len(start)), Stop(self.max_iter))
        self.weights_ = cost.matrix(result.weights)
        self._keep(result)

    def _outputs(self, x: Floats) -> Floats:
        y, settled = steady_state(self.weights_, self._theta(x, len(self.weights_)))
        if not settled.all():
            warnings.warn(
                f"The network does not settle on {(~settled).sum()} row(s), "
                f"the first being row {settled.argmin() + 1}.",
                stacklevel=3,
            )
        return y[:, self.outputs_]

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        bias = self._theta(shift[np.newaxis], len(self.weights_))[0]
        drive = np.eye(len(bias), len(gain)) * gain / 2
        ending: list[ops.Node] = [
            ops.Map(name="rested", inputs=("state",), function="tanh"),
            ops.Take(name="outputs", inputs=("rested",), indices=np.array(self.outputs_)),
        ]
        front: list[ops.Node] = [ops.Map(name="activity", inputs=("state",), function="tanh")]
        return list(driven_graph(front, np.hstack([self.weights_, drive]), bias, _DURATION, ending).nodes)


class PinedaClassifier(Classifier, _Pineda):
    __doc__ = _Pineda.__doc__


class PinedaRegressor(Regressor, _Pineda):
    __doc__ = _Pineda.__doc__
