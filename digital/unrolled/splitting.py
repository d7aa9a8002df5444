"""A long table of a curve as the exact sum of smaller ones: its level, its slope, and the few bits that are left."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from neurosil.core.records import Floats, Ints

_LUT_INPUTS = 6


@dataclass(frozen=True)
class Part:
    """Its address is the whole table's from bit `first` upward, followed by `offset_bits` from `offset_first`."""

    words: tuple[int, ...]
    first: int = 0
    offset_first: int = 0
    offset_bits: int = 0

    @property
    def luts(self) -> int:
        """Those that hold each bit of its words, and one that adds it to the other parts."""
        return max(self.words).bit_length() * (1 + -(-len(self.words) >> _LUT_INPUTS))


@lru_cache(maxsize=64)  # the neurons of a layer often share a table
def split_table(words: tuple[int, ...]) -> list[Part]:
    """The parts that take the fewest LUTs. Their sum must be cut to the bits of the greatest word."""
    ways = [[Part(words)], *_splits(np.array(words))]
    return min(ways, key=lambda parts: sum(part.luts for part in parts))


def _splits(table: Ints) -> Iterator[list[Part]]:
    addresses, bits = np.arange(len(table)), (len(table) - 1).bit_length()
    modulus = 1 << int(table.max()).bit_length()
    for run_bits in range(max(2, bits - _LUT_INPUTS - 2), bits - _LUT_INPUTS + 1):
        runs = addresses >> run_bits
        yield _with_levels(table, run_bits, modulus)
        rises = table - _means(table, runs)[runs]
        for shared_bits in range(1, 5):  # so many bits' worth of runs share a slope
            for offset_bits in range(max(1, run_bits - 1), run_bits + 1):
                offset_first = run_bits - offset_bits
                places = runs >> shared_bits << offset_bits | addresses >> offset_first & (1 << offset_bits) - 1
                offsets = 1 << offset_bits
                means = _means(rises, places, (int(places.max()) | offsets - 1) + 1).reshape(-1, offsets)
                slopes = (means - means.min(axis=1, keepdims=True)).round().astype(np.int64).ravel()
                if slopes.any():
                    slope = Part(tuple(slopes.tolist()), run_bits + shared_bits, offset_first, offset_bits)
                    yield [slope, *_with_levels(table - slopes[places], run_bits, modulus)]


def _means(values: Ints | Floats, groups: Ints, count: int = 0) -> Floats:
    return np.bincount(groups, values, count) / np.maximum(np.bincount(groups, minlength=count), 1)


def _with_levels(table: Ints, run_bits: int, modulus: int) -> list[Part]:
    """The least word of each run, and what each word has above that."""
    levels = np.minimum.reduceat(table, np.arange(0, len(table), 1 << run_bits))
    rests = table - levels[np.arange(len(table)) >> run_bits]
    parts = Part(tuple((levels % modulus).tolist()), run_bits), Part(tuple(rests.tolist()))
    return [part for part in parts if any(part.words)]
