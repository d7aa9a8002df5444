"""A smooth activation as a table or as straight segments, whichever is smaller for the error allowed."""

import math
from bisect import bisect_left
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from neurosil.core.functions import FUNCTIONS, FunctionName
from neurosil.core.records import Floats, Ints
from neurosil.digital.finishes import MAX_TABLE_BITS
from neurosil.digital.formats import Format, round_half_up, signed_bits
from neurosil.digital.network import Finish, Segments, Sums

# Sizes are in bits of ROM. A logic cell could hold 16; a multiplier takes two cells for each pair of bits.
# The rest of the interpolator is about 150 cells, and however few its segments, they take a block RAM.
_MULTIPLIER_BITS_PER_PAIR, _INTERPOLATOR_BITS = 32, 150 * 16 + 4096
_GUARD_BITS = 3
_QUARTERS = np.array([[0.25], [0.5], [0.75]])


@dataclass(frozen=True)
class _Curve:
    """`at` gives the unrounded output code for a sum. It is constant outside `first` to `last`, or else it repeats."""

    at: Callable[[Floats], Floats]
    first: int
    last: int
    wraps: bool

    def coarsest_shift(self, error: float, most_bits: int) -> int:
        """The most bits that can be dropped from the sum, and at least enough to leave `most_bits`."""
        sums, span_bits = _survey(self.first, self.last), (self.last - self.first).bit_length()
        exact = self.at(sums)

        def too_coarse(shift: int) -> bool:
            half = 2.0 ** (shift - 1)
            return bool(
                np.abs(self.at(np.clip(np.add.outer([half, -half], sums), self.first, self.last)) - exact).max() > error
            )

        return max(bisect_left(range(1, span_bits + 1), True, key=too_coarse), span_bits - most_bits)

    def clamp(self, shift: int) -> Finish:
        return Finish(shift, self.first >> shift, self.last >> shift if self.wraps else -(-self.last >> shift))


def activation(sums: Sums, function: FunctionName, gain: float, out: Format, index_bits: int) -> Finish:
    """function(gain * sum), within 2**(1 - index_bits) of the output format's span before it is rounded.

    The sums of a sine must be in turns, so that their whole part can be dropped.
    """
    return _activation(sums.frac_bits, sums.low, sums.high, function, gain, out, index_bits)


@lru_cache(maxsize=256)  # the search asks again for each layer that it did not change
def _activation(
    frac_bits: int, low: int, high: int, function: FunctionName, gain: float, out: Format, index_bits: int
) -> Finish:
    apply, wraps = FUNCTIONS[function].apply, function == "sine"

    def at(codes: Floats) -> Floats:
        return np.asarray(np.clip(np.ldexp(apply(gain * np.ldexp(codes, -frac_bits)), out.frac_bits), *ends))

    ends = out.low, out.high
    span = (0, (1 << max(frac_bits, 0)) - 1) if wraps else _changing_span(at, low, high)
    curve, error = _Curve(at, *span, wraps), 2.0 ** (out.bits + 1 - index_bits)
    table, segments = curve.clamp(curve.coarsest_shift(error, 63)), _segmented(curve, error, out)
    entries = table.high - table.low + 1
    if entries > (1 << MAX_TABLE_BITS) + 1 or _size(segments, out) < entries * out.bits:
        finish = segments
    else:
        codes = at(np.ldexp(np.arange(table.low, table.high + 1.0), table.shift))
        finish = replace(table, table=round_half_up(codes).astype(np.int64))
    return replace(finish, wraps=wraps, unbounded=FUNCTIONS[function].limits is None and not wraps)


def _survey(first: int, last: int) -> Floats:
    """Whole numbers in order: evenly spread, and crowded about the ends and about zero, where functions bend."""
    near = np.exp2(np.arange(0, math.log2(last - first + 1), 0.25))
    points = np.concatenate([np.linspace(first, last, 257), first + near, last - near, near, -near, [0]])
    return np.unique(np.clip(np.rint(points), first, last))


def _changing_span(at: Callable[[Floats], Floats], first: int, last: int) -> tuple[int, int]:
    while True:
        sums = _survey(first, last)
        changes = np.flatnonzero(np.diff(round_half_up(at(sums))))
        if not len(changes):
            return first, first
        span = int(sums[changes[0]]), int(sums[changes[-1] + 1])
        if span == (first, last):
            return span
        first, last = span


def _segmented(curve: _Curve, error: float, out: Format) -> Finish:
    """Half the error goes to rounding the sum, and half to the chords."""
    # A rise times an offset must fit the reference's 64 bits.
    clamp = curve.clamp(curve.coarsest_shift(error / 2, 61 - out.bits - _GUARD_BITS))
    origin, empty = min(max(0, clamp.low), clamp.high), np.zeros(0, np.int64)
    # Each side of the origin: its first code, its direction and its greatest offset.
    sides = [(origin, 1, clamp.high - origin), (origin - 1, -1, origin - 1 - clamp.low)][: 1 + (origin > clamp.low)]
    surveys, top = [_survey(0, side[2]).astype(np.int64) for side in sides], max(side[2] for side in sides)

    def at(codes: Floats | Ints) -> Floats:
        return curve.at(np.ldexp(codes, clamp.shift))

    def too_coarse(width_bits: int, octave_bits: int | None) -> bool:
        for (first, way, last), offsets in zip(sides, surveys, strict=True):
            _, along, bits = Segments(empty, empty, 0, width_bits, octave_bits).locate(offsets)
            start, length = first + way * (offsets - along), np.minimum(1 << bits, last - offsets + along)
            inside, base = np.floor(_QUARTERS * length), at(start)
            chord = base + (at(start + way * length) - base) * inside / np.maximum(length, 1)
            if np.abs(chord - at(start + way * inside)).max() > error / 2:
                return True
        return False

    width_bits = bisect_left(range(1, top.bit_length() + 1), True, key=lambda bits: too_coarse(bits, None))
    octave_bits = bisect_left(range(MAX_TABLE_BITS - 2), True, key=lambda bits: not too_coarse(width_bits, bits))
    # Growing segments need a leading-one detector, so they must at least halve the count.
    growing = max(top.bit_length() - width_bits - octave_bits + 1, 1) << octave_bits
    grid = Segments(empty, empty, _GUARD_BITS, width_bits, octave_bits if 2 * growing < top >> width_bits else None)
    bases, rises = [], []
    for first, way, last in sides:
        starts = grid.starts(last)
        widths = 1 << grid.locate(starts)[2]
        # Half a code is added here, so that dropping the guard bits rounds.
        knots = round_half_up(np.ldexp(at(first + way * np.append(starts, last)) + 0.5, _GUARD_BITS)).astype(np.int64)
        bases.append(knots[:-1])
        # The last segment may be cut short. Its rise is still given for its whole width.
        rises.append(np.trunc(np.diff(knots) * (widths / np.clip(last - starts, 1, widths))).astype(np.int64))
    below = len(bases[0]) * (len(sides) - 1)
    segments = replace(grid, bases=np.concatenate(bases), rises=np.concatenate(rises), origin=origin, below=below)
    return replace(clamp, segments=segments)


def _size(finish: Finish, out: Format) -> int:
    segments = finish.segments
    assert segments is not None
    rise_bits = signed_bits(segments.rises.min(), segments.rises.max())
    widest = int(segments.locate(np.array([finish.low, finish.high]))[2].max())
    stored = len(segments.bases) * (out.bits + segments.guard_bits + rise_bits)
    return stored + _MULTIPLIER_BITS_PER_PAIR * rise_bits * widest + _INTERPOLATOR_BITS
