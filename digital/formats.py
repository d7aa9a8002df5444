"""Fixed-point formats: a value is its integer code times 2**-frac_bits."""

import math
from typing import Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from neurosil.core.records import Floats, Ints, Record

MAX_BITS = 24
# Past this, values are noise of the float model, and chasing them would only widen the sums.
_FINEST_FRAC_BITS = 40


def signed_bits(*codes: int | np.integer) -> int:
    """The width of a two's-complement word that holds all the codes."""
    return max((~int(code) if code < 0 else int(code)).bit_length() for code in codes) + 1


def unsigned_bits(highest: int) -> int:
    return max(1, int(highest).bit_length())


def round_half_up(x: Floats) -> Floats:
    return np.floor(x + 0.5)


class Format(Record):
    bits: int = Field(ge=1, le=63)
    frac_bits: int
    signed: bool

    @classmethod
    def covering(cls, least: float, greatest: float, bits: int, *, slack_codes: float = 0.5) -> Self:
        """The finest `bits`-bit format in which both ends of a range lie within `slack_codes` of a code."""
        codes = cls(bits=bits, frac_bits=0, signed=least < 0)
        scale = 2.0**_FINEST_FRAC_BITS if least or greatest else 1.0
        if greatest > 0:
            scale = min(scale, (codes.high + slack_codes) / greatest)
        if least < 0:
            scale = min(scale, (codes.low - slack_codes) / least)
        return cls(bits=bits, frac_bits=math.floor(math.log2(scale)), signed=codes.signed)

    @classmethod
    def holding(cls, low: int, high: int, frac_bits: int) -> Self:
        """The narrowest format with every code from `low` to `high`."""
        bits = signed_bits(low, high) if low < 0 else unsigned_bits(high)
        return cls(bits=bits, frac_bits=frac_bits, signed=low < 0)

    @property
    def low(self) -> int:
        return -(1 << self.bits - 1) if self.signed else 0

    @property
    def high(self) -> int:
        return self.low + (1 << self.bits) - 1

    def encode(self, x: Floats) -> Ints:
        """Round to the nearest code, halves upward, and saturate."""
        return np.clip(round_half_up(np.ldexp(x, self.frac_bits)), self.low, self.high).astype(np.int64)

    def overflowing_rows(self, x: Floats) -> NDArray[np.bool_]:
        codes = round_half_up(np.ldexp(x, self.frac_bits))
        return np.asarray(((codes < self.low) | (codes > self.high)).any(axis=1))

    def decode(self, codes: Ints) -> Floats:
        return np.asarray(np.ldexp(codes.astype(float), -self.frac_bits))

    def __str__(self) -> str:
        return f"{'signed' if self.signed else 'unsigned'} {self.bits} bits x 2^{-self.frac_bits}"
