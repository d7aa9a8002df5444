"""Networks that learn sequences by real-time recurrent learning: the RTRN and Elman's. Rows are steps in time."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import ClassVar

import numpy as np

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import method_of
from neurosil.algorithms.optimise import Method, Objective, Result, Stop, minimise, multistart
from neurosil.algorithms.optimise.problem import Cycle
from neurosil.algorithms.settings import check_count, check_positive, check_share
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, generator
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

MAX_NEURONS = 64


@dataclass(frozen=True)
class Recurrence:
    """s(n+1) = f(W [1; x(n); s(n)]) from s = 0. The answer to x(n) is read from s(n+1).

    Elman's outputs are g(W2 [1; s]). An RTRN has no `output` layer: its first neurons are its outputs.
    """

    inputs: int
    neurons: int
    outputs: int
    activation: Activation
    output: Activation | None

    @property
    def size(self) -> int:
        readout = self.outputs * (1 + self.neurons) if self.output else 0
        return self.neurons * (1 + self.inputs + self.neurons) + readout

    def split(self, w: Floats) -> tuple[Floats, Floats]:
        """W and W2, which for an RTRN only selects."""
        first, second = np.split(w, [self.neurons * (1 + self.inputs + self.neurons)])
        second = second.reshape(self.outputs, -1) if self.output else np.eye(self.outputs, 1 + self.neurons, 1)
        return first.reshape(self.neurons, -1), second

    def run(self, w: Floats, x: Floats) -> Floats:
        """x is shaped (step, input), or (step, sequence, input)."""
        first, second = self.split(w)
        states, feedback = x @ first[:, 1 : 1 + self.inputs].T + first[:, 0], first[:, 1 + self.inputs :].T
        state = np.zeros(states.shape[1:])
        for n, drive in enumerate(states):
            states[n] = state = self.activation(drive + state @ feedback)
        sums = states @ second[:, 1:].T + second[:, 0]
        return self.output(sums) if self.output else sums

    def sensitivities(self, w: Floats, x: Floats) -> Iterator[tuple[Floats, Floats]]:
        """Each step's outputs and dy/dw, for x shaped (step, sequence, input). w may be changed in place on the way.

        R^j_kl(n+1) = f'(u_j) (sum_i Wr_ji R^i_kl(n) + [j = k] v_l(n)),   v = [1; x; s],   R = ds/dW
        """
        (first, second), count, neurons = self.split(w), x.shape[1], np.arange(self.neurons)
        state, ones = np.zeros((count, self.neurons)), np.ones((count, 1))
        r = np.zeros((self.neurons, count, *first.shape))
        for now in x:
            state = self.activation(u := (v := np.hstack([ones, now, state])) @ first.T)
            r = (first[:, 1 + self.inputs :] @ r.reshape(self.neurons, -1)).reshape(r.shape)
            r[neurons, :, neurons] += v
            r *= self.activation.derivative(u, state).T[:, :, np.newaxis, np.newaxis]
            y = (read := np.hstack([ones, state])) @ second.T
            jacobian = (second[:, 1:] @ r.reshape(self.neurons, -1)).reshape(self.outputs, count, -1)
            if self.output:
                own = np.eye(self.outputs)[:, np.newaxis, :, np.newaxis] * read[:, np.newaxis]
                slopes = self.output.derivative(y, y := self.output(y)).T[:, :, np.newaxis]
                jacobian = slopes * np.concatenate([jacobian, own.reshape(self.outputs, count, -1)], axis=2)
            yield y, jacobian

    def learn_on_line(self, w: Floats, x: Floats, d: Floats, rate: float) -> Floats:
        """Williams and Zipser's rule: after each step, w += rate sum_j (d_j - y_j) dy_j/dw."""
        w = w.copy()
        for (y, jacobian), target in zip(self.sensitivities(w, x[:, np.newaxis]), d, strict=True):
            w += rate * (target - y[0]) @ jacobian[:, 0]
        return w


class SequenceCost(Objective):
    """E = 1/2 sum over time of |y - d|**2, plus decay/2 |w|**2, with the exact gradient for frozen weights.

    A long sequence is cut into pieces of `piece` steps that run side by side, each after a `warm_up` on the steps
    before it, whose errors do not count. The order within a piece is never changed. Errors count from step `first`.
    """

    def __init__(
        self,
        network: Recurrence,
        x: Floats,
        d: Floats,
        decay: float = 0.0,
        piece: int | None = None,
        warm_up: int = 0,
        first: int = 0,
    ) -> None:
        piece = min(piece or len(x), len(x))
        starts = np.arange(first, len(x), piece)
        steps = np.maximum(starts - warm_up, 0) + np.arange(piece + min(warm_up, int(starts[-1])))[:, np.newaxis]
        self.counts = ((steps >= starts) & (steps < np.minimum(starts + piece, len(x))))[:, :, np.newaxis]
        self.x, self.d = (array[np.minimum(steps, len(x) - 1)] for array in (x, d))
        self.network, self.decay = network, decay
        self._last: tuple[bytes, Floats, Floats] = b"", np.zeros(0), np.zeros(0)

    def value(self, w: Floats) -> float:
        return float(np.square((self.network.run(w, self.x) - self.d) * self.counts).sum() + self.decay * w @ w) / 2

    def _derivatives(self, w: Floats) -> tuple[Floats, Floats]:
        if self._last[0] != w.tobytes():
            gradient, matrix = self.decay * w, self.decay * np.eye(len(w))
            for (y, jacobian), d, counts in zip(
                self.network.sensitivities(w, self.x), self.d, self.counts, strict=True
            ):
                rows = jacobian[:, counts[:, 0]].reshape(-1, len(w))
                gradient, matrix = gradient + (y - d)[counts[:, 0]].T.ravel() @ rows, matrix + rows.T @ rows
            self._last = w.tobytes(), gradient, matrix
        return self._last[1:]

    def gradient(self, w: Floats) -> Floats:
        return self._derivatives(w)[0]

    def gauss_newton(self, w: Floats) -> Floats:
        return self._derivatives(w)[1]


def hold_out(x: Floats, d: Floats, validation: Patterns | None, share: float) -> tuple[Floats, Floats, int]:
    """The sequence with its validation rows at the end, and how many rows are left to learn from.

    Validation rows that are given follow the others in time. Failing those, the last `share` of the rows serve.
    """
    check_share("held_out", share)
    if validation:
        return np.vstack([x, validation[0]]), np.vstack([d, validation[1]]), len(x)
    return x, d, len(x) - int(share * len(x))


@dataclass(eq=False, repr=False)
class _RealTime(Supervised):
    """`fit` and `predict` take one sequence, in time order, and start from a state of zero.

    hidden: neurons besides the outputs. activation: theirs.
    trainer: a name in `METHODS`, on `SequenceCost`; or "online", the book's update after each step, at `rate`.
    memory: the longest dependence, in steps, that training on a long sequence can see.
    starts: keep the best of several. held_out: see `hold_out`. The weights that do best on those rows are kept.

    Learned: `recurrence_`, `weights_`, `history_`, `stop_reason_`.
    """

    hidden: int = 8
    activation: str | Activation = "tanh"
    weight_decay: float = 0.01
    trainer: str | Method = "lm"
    rate: float = 0.05
    max_iter: int = 60
    memory: int = 24
    starts: int = 1
    held_out: float = 0.2
    random_state: int | None = 0

    has_output_layer: ClassVar[bool]

    def _output_limits(self) -> tuple[float, float] | None:
        return None if self.has_output_layer else Activation.of(self.activation).limits

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        check_count("hidden", hidden := np.squeeze(self.hidden).tolist())
        for name in ("max_iter", "memory", "starts"):
            check_count(name, getattr(self, name))
        check_positive("weight_decay", self.weight_decay, or_zero=True)
        check_positive("rate", self.rate)
        neurons, output = (hidden, Activation("linear")) if self.has_output_layer else (hidden + d.shape[1], None)
        if neurons > MAX_NEURONS:
            raise InputError(
                f"Real-time learning costs the fourth power of the neurons, so it takes {MAX_NEURONS} at most."
            )
        self.recurrence_ = network = Recurrence(x.shape[1], neurons, d.shape[1], Activation.of(self.activation), output)
        (x, d, count), rng = hold_out(x, d, validation, self.held_out), generator(self.random_state)
        pieces = {"piece": 4 * self.memory, "warm_up": self.memory}
        cost = SequenceCost(network, x[:count], d[:count], self.weight_decay, **pieces)
        watched = SequenceCost(network, x, d, first=count, **pieces).value if count < len(x) else None

        def local(w: Floats) -> Result:
            on_line = _OnLine(network, x[:count], d[:count], self.rate)
            method = on_line if self.trainer == "online" else method_of(self.trainer, count, network.size)
            # Learning to remember starts with a long plateau, hence the patience.
            return minimise(cost, w, method, Stop(self.max_iter, patience=25, progress=1e-3), validation=watched)

        result = multistart(local, rng.uniform(-1, 1, (self.starts, network.size)) / np.sqrt(neurons))
        self.weights_ = result.weights
        self._keep(result)

    def _outputs(self, x: Floats) -> Floats:
        return self.recurrence_.run(self.weights_, x)

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        network, (first, second) = self.recurrence_, self.recurrence_.split(self.weights_)
        layer = Network.layered((first.shape[1] - 1, network.neurons), output=network.activation).with_layers([first])
        state = layer.nodes(
            "sources",
            np.pad(gain, (0, network.neurons), constant_values=1),
            np.pad(shift, (0, network.neurons)),
            "state_",
        )
        return [
            ops.Delay(name="context", inputs=(state[-1].name,), initial=np.zeros(network.neurons)),
            ops.Take(name="sources", inputs=(ops.INPUT, "context")),
            *state,
            ops.Affine(name="outputs", inputs=(state[-1].name,), weights=second[:, 1:], bias=second[:, 0]),
        ]


@dataclass(frozen=True, eq=False)
class _OnLine:
    """One pass of `Recurrence.learn_on_line` as a cycle of the training loop."""

    network: Recurrence
    x: Floats
    d: Floats
    rate: float

    def start(self) -> Cycle:
        return lambda point: point.problem.at(self.network.learn_on_line(point.w, self.x, self.d, self.rate))


class ElmanClassifier(Classifier, _RealTime):
    __doc__, has_output_layer = f"Only the hidden layer feeds back. {_RealTime.__doc__}", True


class ElmanRegressor(Regressor, _RealTime):
    __doc__, has_output_layer = ElmanClassifier.__doc__, True


class RTRNClassifier(Classifier, _RealTime):
    __doc__, has_output_layer = f"One fully connected layer, outputs included. {_RealTime.__doc__}", False


class RTRNRegressor(Regressor, _RealTime):
    __doc__, has_output_layer = RTRNClassifier.__doc__, False
