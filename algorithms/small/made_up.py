"""New rows like the real ones. A small network needs far more rows than a data set has."""

import numpy as np
from sklearn.neighbors import NearestNeighbors

from neurosil.core.ranges import two_valued_columns
from neurosil.core.records import Floats, Ints

_NEIGHBOURS, _MOST_ROWS = 10, 20_000
# The noise on every column, as a share of the usual gap between a row and its nearest.
_JITTER = 0.75


class Neighbourhoods:
    """Moves a row as its nearest rows of the same class differ from each other, then jitters it, within range."""

    def __init__(self, rows: Floats, labels: Ints, rng: np.random.Generator) -> None:
        self.low, self.high = rows.min(axis=0), rows.max(axis=0)
        self.two_valued = two_valued_columns(rows)
        self.kept = kept = rng.permutation(len(rows))[:_MOST_ROWS]
        self.rows, self.labels = rows[kept].astype(np.float32), labels[kept]
        spread, self.near = rows.std(axis=0), np.zeros((len(kept), _NEIGHBOURS), np.intp)
        standard, gaps = self.rows / np.where(spread > 0, spread, 1.0), [np.zeros(0)]
        for label in np.unique(self.labels):
            own = np.flatnonzero(self.labels == label)
            finder = NearestNeighbors(n_neighbors=min(_NEIGHBOURS, len(own)), algorithm="brute").fit(standard[own])
            distances, near = finder.kneighbors(standard[own])
            self.near[own] = own[near[:, np.arange(_NEIGHBOURS) % near.shape[1]]]
            gaps.append(distances[:, 1:2].ravel())
        usual = np.median(np.concatenate(gaps)) if sum(map(len, gaps)) else 0.0
        self.jitter = (_JITTER * usual / np.sqrt(max(int(np.count_nonzero(spread)), 1)) * spread).astype(np.float32)

    def draw(self, count: int, rng: np.random.Generator, *, first: int = 0, reach: float = 1.0) -> tuple[Floats, Ints]:
        """Rows made from row `first` and later ones, each with the place in `labels` of its origin."""
        base = rng.choice(np.flatnonzero(self.kept >= first), count)
        a, b, c, d = (self.rows[self.near[base, rng.integers(_NEIGHBOURS, size=count)]] for _ in range(4))
        noise = (a - b + c - d) / 2 + self.jitter * rng.standard_normal(a.shape, np.float32)
        moved = self.rows[base] + np.float32(reach) * noise
        np.clip(moved, self.low, self.high, out=moved)
        # Flags come whole from one row, so that a one-hot code stays one.
        flags = self.two_valued
        moved[:, flags] = np.where(rng.random((count, 1)) < 0.5, self.rows[base][:, flags], a[:, flags])
        return moved.astype(float), base
