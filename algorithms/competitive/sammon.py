"""Sammon's mapping: points in a plane whose distances copy those of points in many dimensions."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist, pdist, squareform

from neurosil.algorithms.competitive.measures import principal_axes
from neurosil.algorithms.settings import check_choice, check_count, check_positive
from neurosil.algorithms.supervised import generator, one_thread
from neurosil.core.errors import InputError
from neurosil.core.evaluate import finite_rows, row_chunks
from neurosil.core.records import Floats

MOST_POINTS = 5000
# As a share of the largest distance: points closer than this count as one.
_SAME = 1e-9
_MOST_HALVINGS = 30


@dataclass(frozen=True)
class Layout:
    points: Floats
    #: The stress at the start and after each step.
    history: list[float]

    @property
    def stress(self) -> float:
        return self.history[-1]


class Stress:
    """E = (1/c) sum_{i<j} (D_ij - d_ij)**2 / D_ij with c = sum D_ij, where D are the distances among the rows of x in
    one of SciPy's metrics, and d those in a layout. Pairs of duplicates are skipped.
    """

    def __init__(self, x: ArrayLike, metric: str = "euclidean") -> None:
        if np.ndim(x) != 2:
            raise InputError(f"Sammon's mapping takes a row for each point, not an array of shape {np.shape(x)}.")
        rows = finite_rows(x, np.shape(x)[1])
        if len(rows) > MOST_POINTS:
            raise InputError(
                f"Sammon's mapping compares all pairs, so it takes {MOST_POINTS:,} points, not {len(rows):,}. "
                "Project the units of a map or a gas, or a sample."
            )
        self.wanted = pdist(rows, metric)
        if not np.isfinite(self.wanted).all():
            raise InputError(f"Some {metric} distances between these rows are not finite.")
        self.size, self.total = float(self.wanted.max(initial=0)), float(self.wanted.sum()) or 1.0
        self._inverse = 1 / np.where(self.wanted > _SAME * self.size, self.wanted, np.inf)
        self.inverse: Floats = squareform(self._inverse)

    def __call__(self, y: Floats) -> float:
        errors = self.wanted - pdist(y)
        return float(np.square(errors, out=errors) @ self._inverse / self.total)

    def derivatives(self, y: Floats) -> tuple[Floats, Floats]:
        """With u = y_pq - y_jq: g_pq = -(2/c) sum_j u (1/d - 1/D) and h_pq = -(2/c) sum_j (1/d - 1/D - u**2 / d**3)."""
        first, second = np.empty_like(y), np.empty_like(y)
        for rows in row_chunks(len(y), 64 * len(y)):
            near = (self.inverse[rows] > 0) / np.maximum(cdist(y[rows], y), _SAME * self.size)
            pulls, cubes = near - self.inverse[rows], near * near * near
            for q, column in enumerate(y.T):
                u = column[rows, np.newaxis] - column
                first[rows, q], second[rows, q] = np.vecdot(pulls, u), -np.vecdot(cubes, np.square(u, out=u))
            second[rows] += pulls.sum(axis=1, keepdims=True)
        return -2 / self.total * first, -2 / self.total * second


def _start(x: Floats, stress: Stress, dimensions: int, init: str, rng: np.random.Generator) -> Floats:
    noise = rng.normal(size=(len(x), dimensions))
    y = (x - x.mean(axis=0)) @ principal_axes(x, dimensions)[0].T if init == "pca" else noise
    y = y * stress.total / pdist(y).sum()
    # Distinct points that start in one place would have no direction to part in. Duplicates must start together.
    return (y + 1e-6 * stress.size * noise)[(stress.inverse == 0).argmax(axis=1)]


def sammon(
    x: ArrayLike,
    dimensions: int = 2,
    *,
    metric: str = "euclidean",
    init: str = "pca",
    rate: float = 0.35,
    max_iter: int = 300,
    tolerance: float = 1e-5,
    random_state: int | None = 0,
) -> Layout:
    """Minimise the `Stress` by diagonal Newton steps, y -= eta g / |h|, each halved until the stress falls.

    It stops when ten steps lower the stress by less than the share `tolerance` each. init: pca or random.
    """
    check_count("dimensions", dimensions)
    check_choice("init", init, ("pca", "random"))
    check_positive("rate", rate)
    check_count("max_iter", max_iter)
    stress, rows = Stress(x, metric), np.asarray(x, float)
    if not stress.size:
        return Layout(np.zeros((len(rows), dimensions)), [0.0])
    with one_thread():
        y = _start(rows, stress, dimensions, init, generator(random_state))
        history = [stress(y)]
        while len(history) <= max_iter and (len(history) < 11 or history[-1] < (1 - 10 * tolerance) * history[-11]):
            first, second = stress.derivatives(y)
            # Where h passes through zero one coordinate would leap, and halving would then stall all the others.
            step = rate * first / np.maximum(np.abs(second), 0.05 * np.median(np.abs(second)) + 1e-300)
            trials = (y - step / 2**k for k in range(_MOST_HALVINGS))
            better = next(((trial, cost) for trial in trials if (cost := stress(trial)) < history[-1]), None)
            if better is None:
                break
            y = better[0]
            history.append(better[1])
    return Layout(y, history)
