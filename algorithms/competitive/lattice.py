"""Where a map's units sit, and measures of how well its weights keep that order."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.spatial import KDTree

from neurosil.algorithms.competitive.measures import separations
from neurosil.algorithms.settings import check_count
from neurosil.core.evaluate import row_chunks
from neurosil.core.records import Floats, Ints


@dataclass(frozen=True)
class Lattice:
    """Units numbered row after row, each 1 from its 4 neighbours, or 6 if hexagonal. One row is a chain."""

    rows: int
    columns: int
    hexagonal: bool = False

    def __post_init__(self) -> None:
        check_count("A lattice's rows", self.rows)
        check_count("A lattice's columns", self.columns)

    def __len__(self) -> int:
        return self.rows * self.columns

    @cached_property
    def positions(self) -> Floats:
        """Each unit's place across and down."""
        row, column = np.divmod(np.arange(len(self), dtype=float), self.columns)
        return np.column_stack([column + row % 2 / 2, row * math.sqrt(0.75)] if self.hexagonal else [column, row])

    @cached_property
    def edges(self) -> Ints:
        """Each pair of neighbours, once."""
        return np.unique(KDTree(self.positions).query_pairs(1.01, output_type="ndarray"), axis=0)

    def squares_from(self, units: Ints) -> Floats:
        """The squared lattice distance from each of `units` to every unit."""
        squares = separations(self.positions[units], self.positions)
        # They are whole numbers on a hexagonal lattice too, and a neighbour must not fall outside a radius of 1.
        return np.rint(squares, out=squares)

    def edge_lengths(self, weights: Floats) -> Floats:
        return np.linalg.norm(weights[self.edges[:, 0]] - weights[self.edges[:, 1]], axis=1)

    def disorder(self, weights: Floats) -> float:
        """theta = s / m, the deviation of the distances between neighbours' weights over their mean."""
        lengths = self.edge_lengths(weights)
        return float(lengths.std() / lengths.mean()) if lengths.any() else 0.0

    def u_matrix(self, weights: Floats) -> Floats:
        """The mean distance from each unit's weights to its neighbours', by row and column. Ridges part clusters."""
        ends = self.edges.ravel()
        totals = np.bincount(ends, np.repeat(self.edge_lengths(weights), 2), len(self))
        return (totals / np.maximum(np.bincount(ends, minlength=len(self)), 1)).reshape(self.rows, self.columns)

    def topographic_error(self, weights: Floats, x: Floats, metric: str = "euclidean") -> float:
        """The share of rows whose two best units do not touch, at a side or a corner."""
        if len(self) < 3:
            return 0.0
        apart = 0
        for rows in row_chunks(len(x), len(self)):
            first, second = self.positions[separations(x[rows], weights, metric).argpartition(1, axis=1)[:, :2].T]
            apart += int((np.linalg.norm(first - second, axis=1) > 1.5).sum())
        return apart / len(x)
