"""Rules from one pass of nearest-neighbour clustering."""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.fuzzy.network import FuzzyNetwork, as_columns
from neurosil.algorithms.settings import check_positive
from neurosil.core.errors import InputError
from neurosil.core.records import Floats


@dataclass(eq=False)
class Clusters:
    """A pair (x, d) further than `radius` from every centre starts a cluster, c = x, W = d, L = 1. Otherwise the
    nearest takes it in: W <- W + d, L <- L + 1, c <- c + (x - c) / L.

    With a `memory` tau, every W and L is first multiplied by 1 - 1/tau, and a cluster is dropped once its L is below
    `least_count`. (Counting each pair as 1/tau would scale all W and L alike, and change nothing.)
    Clusters to start from may be given.
    """

    radius: float
    memory: float | None = None
    least_count: float = 1e-6
    centres: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    sums: Floats = field(default_factory=lambda: np.zeros((0, 0)))
    counts: Floats = field(default_factory=lambda: np.zeros(0))

    def learn(self, x: ArrayLike, d: ArrayLike) -> Self:
        check_positive("radius", self.radius, or_zero=True)
        if self.memory is not None:
            check_positive("memory", self.memory)
            if self.memory <= 1:
                raise InputError(f"memory must be more than 1 row, not {self.memory!r}.")
        rows, targets, used = as_columns(x), as_columns(d), len(self.counts)
        centres, sums, counts = (
            np.concatenate([np.reshape(old, (used, *room.shape[1:])), np.zeros(room.shape)])
            for old, room in ((self.centres, rows), (self.sums, targets), (self.counts, rows[:, 0]))
        )
        for row, target in zip(rows, targets, strict=True):
            if self.memory:
                sums[:used] *= 1 - 1 / self.memory
                counts[:used] *= 1 - 1 / self.memory
                if len(kept := np.flatnonzero(counts[:used] >= self.least_count)) < used:
                    for array in (centres, sums, counts):
                        array[: len(kept)], array[len(kept) : used] = array[kept], 0.0
                    used = len(kept)
            gaps = row - centres[:used]
            distances = np.einsum("ij,ij->i", gaps, gaps)
            if not used or distances[k := distances.argmin()] > self.radius**2:
                k, used = np.intp(used), used + 1
            sums[k] += target
            counts[k] += 1
            centres[k] += (row - centres[k]) / counts[k]
        self.centres, self.sums, self.counts = centres[:used].copy(), sums[:used].copy(), counts[:used].copy()
        return self

    def network(self, sigma: float) -> FuzzyNetwork:
        """f(x) = sum_l W_l g_l / sum_l L_l g_l, with g_l = exp(-|x - c_l|**2 / sigma**2)."""
        check_positive("sigma", sigma)
        return FuzzyNetwork.of(self.centres, sigma, self.sums / self.counts[:, np.newaxis], self.counts)
