"""Models of dynamic plants, from static networks and delays. Delay lines start at zero."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.mlp import MLPRegressor
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

#: Rows to rows, such as a `Network`.
type Static = Callable[[Floats], Floats]


def simulate_plant(
    phi: Callable[[Floats, Floats], Floats], psi: Callable[[Floats, Floats], Floats], start: ArrayLike, u: ArrayLike
) -> Floats:
    """x(k+1) = phi(x(k), u(k)) and y(k) = psi(x(k), u(k)). Returns y."""
    x, outputs = np.asarray(start, float), []
    for now in np.asarray(u, float):
        outputs.append(psi(x, now))
        x = phi(x, now)
    return np.array(outputs)


def delayed(signals: Floats, delays: ArrayLike = 1) -> Floats:
    """The diagonal block Z: column i, delays[i] steps late."""
    times = np.arange(len(signals))[:, np.newaxis] - np.broadcast_to(delays, signals.shape[1])
    return np.where(times >= 0, np.take_along_axis(signals, np.maximum(times, 0), axis=0), 0.0)


def feedforward_system(first: Static, second: Static, u: Floats, delays: ArrayLike = 1) -> Floats:
    """y = N2(Z N1(u)), a nonlinear FIR system."""
    return second(delayed(first(u), delays))


def feedback_system(forward: Static, back: Static, u: Floats, delays: ArrayLike = 1) -> Floats:
    """y = N1(u + N2(Z y)), a nonlinear IIR system. Every delay is at least 1."""
    delays = np.asarray(delays)
    if delays.min() < 1:
        raise InputError("A feedback path needs a delay of at least one step.")
    y, memory = np.zeros((len(u), forward(u[:1]).shape[1])), int(delays.max())
    for k in range(len(u)):
        y[k] = forward(u[k : k + 1] + back(delayed(y[max(0, k - memory) : k + 1], delays)[-1:]))
    return y


def taps(signal: ArrayLike, count: int) -> Floats:
    """Row k is s(k-1), ..., s(k-count)."""
    return delayed(np.tile(np.reshape(signal, (-1, 1)), count), np.arange(1, count + 1))


@dataclass
class Narx:
    """y(k+1) = f(y(k), ..., y(k-n+1), u(k), ..., u(k-m+1)), with an MLP for f.

    It is identified in series-parallel: the y taps hold the plant's measured outputs, so the gradient is plain
    back-propagation. Excite the plant, from rest, with a random input.
    """

    n: int = 2
    m: int = 2
    mlp: MLPRegressor = field(default_factory=MLPRegressor)

    def _taps(self, u: ArrayLike, y: ArrayLike) -> Floats:
        if np.ndim(u) != 1 or np.shape(u) != np.shape(y):
            raise InputError(
                f"The input and the output must be series of one length, not {np.shape(u)} and {np.shape(y)}."
            )
        return np.hstack([taps(y, self.n), taps(u, self.m)])

    def fit(self, u: ArrayLike, y: ArrayLike) -> Self:
        self.mlp.fit(self._taps(u, y), y)
        return self

    def one_step(self, u: ArrayLike, y: ArrayLike) -> Floats:
        """Each y(k), predicted from the measurements before it."""
        return self.mlp.predict(self._taps(u, y))

    def free_run(self, u: ArrayLike) -> Floats:
        """The model on its own, fed its own outputs."""
        line, outputs = np.zeros(self.n), []
        for inputs in taps(u, self.m):
            outputs.append(self.mlp.predict([np.concatenate([line, inputs])])[0])
            line = np.concatenate([outputs[-1:], line])[: self.n]
        return np.array(outputs)

    def to_graph(self) -> Graph:
        """The free run, with u as its one input."""
        first, *rest = self.mlp.to_graph().nodes
        nodes = [
            node.model_copy(update={"inputs": tuple("taps" if name == ops.INPUT else name for name in node.inputs)})
            for node in (first, *rest)
        ]
        n, m = self.n, self.m
        # Of [taps, y, u], each line keeps all but its oldest value.
        shifted = [*[n + m, *range(n)][:n], *[n + m + 1, *range(n, n + m)][:m]]
        ending = (
            ops.Take(name="next_taps", inputs=("taps", nodes[-1].name, ops.INPUT), indices=np.array(shifted)),
            ops.Take(name="y", inputs=(nodes[-1].name,)),
        )
        return Graph(
            input_width=1,
            nodes=(ops.Delay(name="taps", inputs=("next_taps",), initial=np.zeros(n + m)), *nodes, *ending),
        )
