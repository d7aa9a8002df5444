"""Choosing centres and widths from the inputs."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist
from scipy.special import entr

from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.neighbourhoods import ByRank, Neighbourhood, OnLattice, winner_alone
from neurosil.algorithms.competitive.training import Geometric, Learner, Schedule
from neurosil.algorithms.radial.layer import RadialLayer
from neurosil.algorithms.rules.competitive import voronoi_cells
from neurosil.core.records import Floats, Ints


def random_centres(x: Floats, count: int, rng: Generator) -> Floats:
    """Distinct rows; fewer than `count` only if there are no more."""
    return rng.permutation(np.unique(x, axis=0))[:count]


def darken_moody(rate: float, search: float) -> Schedule:
    """eta(k) = rate / (1 + k / T): nearly constant at first, then falling as 1 / k. `search` is T / kmax."""
    return lambda done: rate / (1 + done / search)


class _WinCounts:
    """The least (1 + wins) |x - t| wins."""

    def __init__(self, units: int) -> None:
        self.counts = np.ones(units)

    def apply(self, distances: Floats) -> Floats:
        return np.square(self.counts) * distances

    def record(self, winner: int, shares: Floats) -> None:
        self.counts[winner] += 1


def online_kmeans(
    start: Floats,
    stream: Floats,
    rate: Schedule | None,
    remedy: Literal["none", "rank", "conscience", "chain"] = "none",
    reach: float | None = None,
) -> Floats:
    """For each row the nearest centre moves: t <- t + eta (x - t). With no `rate`, eta is 1 over its wins.

    Against centres that never win, "rank" moves all, by eta exp(-rank / lambda); "conscience" favours rare winners;
    and "chain" is a Kohonen layer of the radius lambda. lambda falls from `reach`, by default K / 2, to nearly 0.
    """
    count = len(start)
    moved: dict[str, Neighbourhood] = {"rank": ByRank(), "chain": OnLattice(Lattice(1, count))}
    reaches = Geometric(count / 2 if reach is None else reach, 0.05)
    handicap = _WinCounts(count) if remedy == "conscience" else None
    learner = Learner(
        start.astype(float), moved.get(remedy, winner_alone), rate, reaches, len(stream), handicap=handicap
    )
    learner.present(stream)
    return learner.weights


def batch_kmeans(start: Floats, x: Floats, most_passes: int = 100) -> tuple[Floats, list[float], Ints]:
    """Move each centre to the mean of its cell until nothing changes.

    Returns the centres, the distortion after each pass, and the centres whose cells are empty, which stay put.
    """
    centres, history = start.astype(float), list[float]()
    for _ in range(most_passes):
        cells, before = voronoi_cells(centres, x, "sqeuclidean"), centres.copy()
        counts = np.bincount(cells, minlength=len(centres))
        sums = np.column_stack([np.bincount(cells, column, len(centres)) for column in x.T])
        centres[counts > 0] = sums[counts > 0] / counts[counts > 0, np.newaxis]
        history.append(float(np.square(x - centres[cells]).sum()))
        if np.array_equal(before, centres):
            break
    return centres, history, np.flatnonzero(counts == 0)


@dataclass
class AdaptiveKMeans:
    """Chinrungrueng and Sequin's K-means, which evens out the cells' variations v and sets its own rate:

    winner = argmin v_i |x - t_i|**2;   v <- alpha v + (1 - alpha) [winner] |x - t|**2;   eta = 1 - H(v) / ln K
    """

    centres: Floats
    variations: Floats
    alpha: float = 0.9999

    @property
    def rate(self) -> float:
        return float(
            np.clip(1 - entr(self.variations / self.variations.sum()).sum() / np.log(max(len(self.centres), 2)), 0, 1)
        )

    def partial_fit(self, stream: Floats) -> AdaptiveKMeans:
        for x in stream:
            distances = np.square(self.centres - x).sum(axis=1)
            winner = (self.variations * distances).argmin()
            self.variations *= self.alpha
            self.variations[winner] += (1 - self.alpha) * distances[winner]
            self.centres[winner] += self.rate * (x - self.centres[winner])
        return self


def extrema_centres(x: Floats, d: Floats, count: int) -> Floats:
    """Centres at the rows whose target is beyond that of their 2N nearest neighbours, the most extreme first. The rest
    are spread, by farthest-point selection, over the rows that are not such neighbours.
    """
    near = KDTree(x).query(x, list(range(2, min(2 * x.shape[1] + 2, len(x) + 1))) or [1])[1]
    beyond = (d[:, np.newaxis] > d[near]).all(axis=1) | (d[:, np.newaxis] < d[near]).all(axis=1)
    # At the rim all neighbours lie to one side, so any slope looks like a peak.
    around = x[near] - x[:, np.newaxis]
    inside = np.linalg.norm(around.mean(axis=1), axis=1) <= 0.75 * np.linalg.norm(around, axis=2).mean(axis=1)
    peaks = sorted(np.flatnonzero(beyond & inside).tolist(), key=lambda k: -abs(d[k] - d.mean()))
    chosen = peaks[:count] or [int(d.argmax())]
    gaps = cdist(x, x[chosen]).min(axis=1)
    gaps[near[chosen]] = 0
    while len(chosen) < count and gaps.max() > 0:
        chosen.append(int(gaps.argmax()))
        gaps = np.minimum(gaps, np.linalg.norm(x - x[chosen[-1]], axis=1))
    return x[chosen]


def probabilistic_units(
    start: Floats,
    stream: Floats,
    alpha: float = 0.7,
    *,
    normalised: bool = True,
    plain: bool = False,
    floor: float = 1e-3,
) -> RadialLayer:
    """Tarassenko and Roberts' joint update of centres and diagonal covariances F, from F = I. With a = alpha / k:

        g = a phi / (1 - a + a phi);   t += g (x - t);   F += g ((x - t)**2 - F)

    The book's phi is not `normalised` to sum to 1, and then F keeps shrinking toward its `floor`. In the `plain` form F
    stays I and only the nearest unit moves.
    """
    centres, spreads = start.astype(float), np.ones(start.shape)
    for k, x in enumerate(stream, start=1):
        gaps = x - centres
        u = (gaps * gaps / spreads).sum(axis=1)
        if plain:
            phi = np.exp(-u / 2) * (np.arange(len(u)) == u.argmin())
        else:
            phi = (shares := np.exp((u.min() - u) / 2)) / shares.sum() if normalised else np.exp(-u / 2)
        g = (alpha * phi / (k - alpha + alpha * phi + 1e-300))[:, np.newaxis]
        centres += g * gaps
        if not plain:
            spreads = np.maximum(spreads + g * (gaps * gaps - spreads), floor)
    return RadialLayer(centres, spreads**-0.5)


def isotropic_width(centres: Floats) -> float:
    """d_max / sqrt(2K), for the largest distance between centres; 1 if there is none."""
    return float(pdist(centres).max(initial=0) / np.sqrt(2 * len(centres))) or 1.0


def neighbour_widths(centres: Floats, neighbours: int = 1, mean: Literal["rms", "arithmetic"] = "rms") -> Floats:
    """Each centre's mean distance to its nearest others. Coincident centres take a thousandth of `isotropic_width`."""
    if len(centres) < 2:
        return np.ones(1)
    distances = KDTree(centres).query(centres, list(range(2, min(neighbours + 1, len(centres)) + 1)))[0]
    widths = np.sqrt(np.square(distances).mean(axis=1)) if mean == "rms" else distances.mean(axis=1)
    return np.maximum(widths, 1e-3 * isotropic_width(centres))
