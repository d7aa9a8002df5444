"""The bits that tables read: each column scaled, rounded and clipped to a short code."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from neurosil.core.records import Floats, Ints

# Codes cover this many standard deviations each way. Finer steps in the middle are worth more than the tails.
_REACH = 1.5
MAX_COLUMNS = 256


@dataclass(frozen=True)
class Coding:
    """A column's code is rows * gains + shifts, rounded and clipped. Wire w is bit `bits[w]` of `columns[w]`."""

    width: int
    gains: Floats
    shifts: Floats
    columns: Ints
    bits: Ints

    @classmethod
    def of(cls, rows: Floats, labels: Ints, width: int, scalable: NDArray[np.bool_]) -> Self:
        mean, spread = rows.mean(axis=0), rows.std(axis=0)
        low = np.maximum(rows.min(axis=0), mean - _REACH * spread)
        span = np.minimum(rows.max(axis=0), mean + _REACH * spread) - low
        # A column of zeros and ones is its own code, and may be part of a category's.
        scaled = scalable & (span > 0) & ~np.isin(rows, (0, 1)).all(axis=0)
        gains = np.where(scaled, (1 << width) / np.where(scaled, span, 1.0), 1.0)
        between = sum(np.square(rows[labels == c].mean(axis=0) - mean) * np.mean(labels == c) for c in set(labels))
        telling = np.sort(np.argsort(-between / np.where(spread > 0, spread, np.inf) ** 2)[:MAX_COLUMNS])
        wires = [(k, bit) for k in telling for bit in range(width if scaled[k] else 1)]
        return cls(width, gains, np.where(scaled, -low * gains - 0.5, 0.0), *np.transpose(wires))

    def wires(self, rows: NDArray[Any]) -> NDArray[np.uint8]:
        """A row for each wire, and a column for each of `rows`."""
        codes = np.clip(np.floor(rows * self.gains + self.shifts + 0.5), 0, (1 << self.width) - 1).astype(np.uint8)
        return np.asarray(np.ascontiguousarray(codes.T)[self.columns] >> self.bits.astype(np.uint8)[:, np.newaxis] & 1)
