"""Choosing centres and widths from the inputs."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.random import Generator
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist, pdist
from scipy.special import entr

from neurosil.algorithms.radial.layer import RadialLayer
from neurosil.algorithms.rules.competitive import voronoi_cells
from neurosil.core.records import Floats, Ints

#: The rate at step k = 0, 1, ..., given the winner's wins so far, this one included.
Rate = Callable[[int, int], float]


def random_centres(x: Floats, count: int, rng: Generator) -> Floats:
    """Distinct rows; fewer than `count` only if there are no more."""
    return rng.permutation(np.unique(x, axis=0))[:count]


def darken_moody(rate: float, steps: float) -> Rate:
    """eta(k) = rate / (1 + k / steps): nearly constant at first, then falling as 1 / k."""
    return lambda k, wins: rate / (1 + k / steps)


def online_kmeans(
    start: Floats, stream: Floats, rate: Rate, remedy: Literal["none", "rank", "conscience", "chain"] = "none"
) -> Floats:
    """For each row of `stream` the nearest centre moves: t <- t + eta (x - t). Against centres that never win:

    "rank" moves all, by eta exp(-rank / lambda); "conscience" lets the least (1 + wins) |x - t| win; and "chain" is a
    Kohonen layer, whose neighbours in the list move by eta exp(-steps**2 / (2 lambda**2)). lambda falls to 0.
    """
    centres, wins, places = start.astype(float), np.zeros(len(start), int), np.arange(len(start))
    reaches = np.geomspace(len(start) / 2, 0.05, len(stream))
    for k, x in enumerate(stream):
        distances = np.square(centres - x).sum(axis=1)
        winner = int((distances * (1.0 + wins) ** 2 if remedy == "conscience" else distances).argmin())
        wins[winner] += 1
        if remedy == "rank":
            shares = np.exp(-distances.argsort().argsort() / reaches[k])
        else:
            shares = np.exp(-np.square((places - winner) / reaches[k]) / 2) if remedy == "chain" else places == winner
        centres += rate(k, int(wins[winner])) * shares[:, np.newaxis] * (x - centres)
    return centres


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

    def partial_fit(self, stream: Floats) -> "AdaptiveKMeans":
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
    inside = np.linalg.norm(x[near].mean(axis=1) - x, axis=1) <= 0.75 * np.linalg.norm(
        x[near] - x[:, np.newaxis], axis=2
    ).mean(axis=1)
    chosen = sorted(np.flatnonzero(beyond & inside).tolist(), key=lambda k: -abs(d[k] - d.mean()))[:count] or [
        int(d.argmax())
    ]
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
