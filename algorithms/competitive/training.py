"""The one on-line loop of all competitive networks, its schedules, and the batch map."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.sparse import csc_array

from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.measures import separations, winners
from neurosil.algorithms.competitive.neighbourhoods import AmongWeights, Handicap, Neighbourhood, Profile, gaussian
from neurosil.core.evaluate import row_chunks
from neurosil.core.records import Floats, Ints

#: A rate or a width for each value of k / kmax, or a row of rates with one for each unit.
type Schedule = Callable[[Floats], Floats]

# A little over 1, so that a step all the way to x leaves a scale that can be divided by.
_ONE = np.array(np.nextafter(1.0, 2.0))


@dataclass(frozen=True)
class Geometric:
    """start (end / start)**(k / kmax). A rate may have a start for each unit."""

    start: ArrayLike
    end: float

    def __call__(self, done: Floats) -> Floats:
        start = np.asarray(self.start, float)
        power = done[:, np.newaxis] if start.ndim else done
        return start ** (1 - power) * self.end**power


def _middle(x: Floats) -> Floats:
    """An origin among the data, where |x|**2 - 2 x'W + |W|**2 loses few digits. Outliers must not move it."""
    return np.median(x[:: len(x) // 64 + 1], axis=0)


def _quick_separations(x: Floats, weights: Floats, metric: str) -> Floats:
    if metric != "euclidean":
        return separations(x, weights, metric)
    table = (-2 * x) @ weights.T
    table += np.vecdot(weights, weights)
    table += np.vecdot(x, x)[:, np.newaxis]
    return table


class _Stepwise:
    """Moves the weights at each row of a block."""

    def __init__(self, weights: Floats, x: Floats, metric: str) -> None:
        self.weights, self.x, self.metric = weights, x, metric

    def distances(self, t: int) -> Floats:
        return separations(self.x[t : t + 1], self.weights, self.metric)[0]

    def move(self, t: int, steps: Floats) -> None:
        gaps = self.x[t] - self.weights
        gaps *= steps[:, np.newaxis]
        self.weights += gaps

    def finish(self) -> None:
        pass


class _Deferred(_Stepwise):
    """The same steps, at a cost per row that hardly grows with its length: the weights move once, after the block.

    A step g from W toward x gives d(y, W') = (1 - g) d(y, W) + g d(y, x) - g (1 - g) d(x, W) for squared distances
    (Stewart's theorem), and the first two terms for the dot product. So each row's distances are a sum of terms from
    earlier rows, all kept divided by `left`, the product of the factors 1 - g so far.
    """

    def __init__(self, weights: Floats, x: Floats, metric: str) -> None:
        super().__init__(weights, x, metric)
        self.left, self.terms = np.ones(len(weights)), np.empty((2 * len(x), len(weights)))
        self.terms[::2] = _quick_separations(x, weights, metric)
        self.factors = np.full((len(x), 2 * len(x)), -1.0 if metric == "euclidean" else 0.0)
        self.factors[:, ::2] = _quick_separations(x, x, metric)
        np.fill_diagonal(self.factors[:, ::2], 1.0)

    def distances(self, t: int) -> Floats:
        self.scaled = self.factors[t, : 2 * t + 1].dot(self.terms[: 2 * t + 1])
        return self.scaled * self.left

    def move(self, t: int, steps: Floats) -> None:
        self.left *= _ONE - steps
        np.divide(steps, self.left, self.terms[2 * t])
        np.multiply(steps, self.scaled, self.terms[2 * t + 1])

    def finish(self) -> None:
        pulls = self.terms[::2] * self.left
        self.weights *= 1 - pulls.sum(axis=0)[:, np.newaxis]
        self.weights += pulls.T @ self.x


@dataclass
class Learner:
    """For each row x: w = argmin_i d(x, W_i), then W_i += eta_i G(i, x) (x - W_i). `weights` change in place.

    rate: eta; None gives each unit 1 / (1 + its earlier G summed), which makes it the running mean of what it won.
    width: the neighbourhood's radius, reach in ranks or temperature.
    steps: kmax. After it, the rate and the width keep their last values.
    """

    weights: Floats
    neighbourhood: Neighbourhood
    rate: Schedule | None
    width: Schedule
    steps: int
    metric: str = "euclidean"
    handicap: Handicap | None = None
    presented: int = 0
    gathered: Floats = field(init=False)

    def __post_init__(self) -> None:
        self.gathered = np.ones(len(self.weights))

    def present(self, x: Floats) -> Ints:
        """Learn from the rows in order, and return each one's winner."""
        done = np.minimum((self.presented + np.arange(len(x))) / self.steps, 1.0)
        deferred = self.metric in ("euclidean", "dot") and not isinstance(self.neighbourhood, AmongWeights)
        origin = _middle(x) if deferred and self.metric == "euclidean" else 0.0
        start = self.weights - origin
        weights, found = start.copy() if deferred else self.weights, list[int]()
        for rows in row_chunks(len(x), 8 * max(self.weights.shape)):
            part, widths = x[rows] - origin, self.width(done[rows])
            rates = None if self.rate is None else self.rate(done[rows])
            # `left` may shrink by 1e-16 in each step at a rate of 1, and must not underflow within a block.
            size = 16 if rates is None or rates.max() > 0.99 else 32
            for block in (slice(first, first + size) for first in range(0, len(part), size)):
                layer = (_Deferred if deferred else _Stepwise)(weights, part[block], self.metric)
                found += self._compete(layer, None if rates is None else rates[block], widths[block].tolist())
                layer.finish()
        if deferred:
            self.weights += weights - start
        self.presented += len(x)
        return np.array(found)

    def _compete(self, layer: _Stepwise, rates: Floats | None, widths: list[float]) -> list[int]:
        found, handicap = [], self.handicap
        for t, width in enumerate(widths):
            distances = handicap.apply(layer.distances(t)) if handicap else layer.distances(t)
            found.append(winner := int(distances.argmin()))
            shares = self.neighbourhood(distances, winner, width)
            if handicap:
                handicap.record(winner, shares)
            if rates is None:
                layer.move(t, shares / self.gathered)
                self.gathered += shares
            else:
                layer.move(t, shares * rates[t, ...])
        return found


def batch_map(
    start: Floats,
    x: Floats,
    lattice: Lattice,
    radii: Iterable[float],
    profile: Profile = gaussian,
    metric: str = "euclidean",
) -> Floats:
    """One pass for each radius: W_i = sum_k G(i, x_k) x_k / sum_k G(i, x_k), where the on-line rule would rest.

    A unit out of all winners' reach stays put. With a radius of 0 this is Lloyd's K-means.
    """
    weights, counted = start.copy(), np.column_stack([x, np.ones(len(x))])
    for radius in radii:
        used, cells = np.unique(winners(x, weights, metric), return_inverse=True)
        sums = csc_array((np.ones(len(x)), cells, np.arange(len(x) + 1))) @ counted
        spread = np.zeros((len(weights), counted.shape[1]))
        for part in row_chunks(len(used), 32 * len(weights)):
            spread += profile(lattice.squares_from(used[part]), radius).T @ sums[part]
        np.divide(spread[:, :-1], spread[:, -1:], out=weights, where=spread[:, -1:] > 1e-60)
    return weights
