"""A fuzzy network's error as an objective, for every minimiser of `optimise` and for `gradient_flow`."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.fuzzy.network import FuzzyNetwork, as_columns, cached_chunks
from neurosil.algorithms.optimise import Method, Objective, Result, Stop, minimise
from neurosil.algorithms.settings import check_choice
from neurosil.core.errors import InputError
from neurosil.core.evaluate import row_chunks
from neurosil.core.records import Floats

PARTS = ("consequents", "centres", "widths")


class FuzzyCost(Objective):
    """E of `FuzzyNetwork.cost_and_gradient` over all rows, plus decay |w - start|**2 / 2.

    w holds the `free` parts of the network, in the order W, c, sigma. An input that a rule omits stays omitted.
    With `logarithms` it holds log sigma, which cannot reach zero and suits narrow and wide sets alike.
    """

    def __init__(
        self,
        network: FuzzyNetwork,
        x: ArrayLike,
        d: ArrayLike,
        free: Sequence[str] = PARTS,
        *,
        decay: float = 0.0,
        entropy: bool = False,
        logarithms: bool = False,
    ) -> None:
        for part in free:
            check_choice("A free part", part, PARTS)
        self.first, self.x, self.d = network, as_columns(x), as_columns(d)
        self.decay, self.entropy, self.logarithms = decay, entropy, logarithms
        used = np.isfinite(network.widths)
        masks = (np.ones(network.consequents.shape, bool), used, used)
        self._free = _flat(*(mask & (part in free) for part, mask in zip(PARTS, masks, strict=True))).astype(bool)
        widths = np.log(network.widths) if logarithms else network.widths
        self._all = _flat(network.consequents, network.centres, widths)
        self.start = self._all[self._free]
        self._last: tuple[Floats, float, Floats] | None = None

    def with_decay(self, decay: float) -> Self:
        other = copy(self)
        other.decay, other._last = decay, None
        return other

    def network(self, w: Floats) -> FuzzyNetwork:
        every, count = self._all.copy(), self.first.consequents.size
        every[self._free] = w
        centres, widths = every[count:].reshape(2, *self.first.centres.shape)
        if self.logarithms:
            widths = np.exp(widths.clip(max=40))
        # A width that a step has pushed to zero or below stays just above it, and an infinite one stays so.
        narrowest = self.first.widths / 1000
        widths = np.maximum(widths, narrowest)
        return replace(self.first, consequents=every[:count].reshape(len(centres), -1), centres=centres, widths=widths)

    def _share(self, rows: slice, w: Floats) -> tuple[float, Floats]:
        network, x, drift = self.network(w), self.x[rows], w - self.start
        cost, g = network.cost_and_gradient(x, self.d[rows], entropy=self.entropy)
        widths = g.widths * np.minimum(network.widths, 1e300) if self.logarithms else g.widths
        decay = self.decay * len(x) / len(self.x)
        gradient = _flat(g.consequents, g.centres, widths)[self._free]
        return cost + decay * float(drift @ drift) / 2, gradient + decay * drift

    def _both(self, w: Floats) -> tuple[Floats, float, Floats]:
        if self._last is None or not np.array_equal(self._last[0], w):
            chunks = cached_chunks(len(self.x), max(self.first.centres.shape))
            costs, gradients = zip(*(self._share(rows, w) for rows in chunks), strict=True)
            self._last = w.copy(), sum(costs), np.sum(gradients, axis=0)
        return self._last

    def value(self, w: Floats) -> float:
        return self._both(w)[1]

    def gradient(self, w: Floats) -> Floats:
        return self._both(w)[2]

    def pattern_gradients(self) -> Sequence[Callable[[Floats], Floats]]:
        return [partial(lambda k, w: self._share(slice(k, k + 1), w)[1], k) for k in range(len(self.x))]

    def gauss_newton(self, w: Floats) -> Floats:
        if self.entropy:
            raise InputError("Levenberg-Marquardt needs a sum of squares, so it cannot train a fuzzy classifier.")
        network, matrix = self.network(w), self.decay * np.eye(len(w))
        for rows in row_chunks(len(self.x), len(self._all)):
            shares, gaps = network.shares(self.x[rows])[:, :, None], self.x[rows, None] - network.centres
            pull = 2 * shares * gaps * network.precisions
            stretch = pull * gaps / (1.0 if self.logarithms else network.widths)
            for then, unit in zip(network.consequents.T, np.eye(self.d.shape[1]), strict=True):
                lead = then[:, None] - (shares[:, :, 0] @ then)[:, None, None]
                parts = (shares * unit, lead * pull, lead * stretch)
                jacobian = np.hstack([part.reshape(len(gaps), -1) for part in parts])[:, self._free]
                matrix += jacobian.T @ jacobian
        return matrix


def _flat(*parts: ArrayLike) -> Floats:
    return np.concatenate([np.ravel(part) for part in parts])


def train(cost: FuzzyCost, method: Method, stop: Stop, start: Floats | None = None) -> tuple[FuzzyNetwork, Result]:
    result = minimise(cost, cost.start if start is None else start, method, stop)
    return cost.network(result.weights), result
