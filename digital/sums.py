"""The exact integer sums of each op, with bounds that hold for every input code."""

import math
from dataclasses import dataclass, replace

import numpy as np

from neurosil.core.errors import UnsupportedError
from neurosil.core.records import Floats
from neurosil.digital.formats import Format, round_half_up, signed_bits
from neurosil.digital.network import Fold, Sums

# The reference computes in int64, and rounding needs a bit to spare.
MAX_SUM_BITS = 60


class TooWideError(UnsupportedError):
    """These word lengths give sums past the limit."""


@dataclass(frozen=True)
class Source:
    """A vector of codes between `low` and `high`."""

    name: str
    width: int
    frac_bits: int
    low: int
    high: int

    @property
    def peak(self) -> int:
        return max(-self.low, self.high)


def check_width(name: str, peak: float) -> None:
    if not peak < 2.0**MAX_SUM_BITS:
        raise TooWideError(f"The exact sums of '{name}' would need more than {MAX_SUM_BITS} bits. Use shorter words.")


def affine_sums(name: str, x: Source, weights: Floats, bias: Floats, weight_bits: int) -> Sums:
    if weights.any():
        weight_format = Format.covering(weights.min(), weights.max(), weight_bits)
        codes, weight_frac = weight_format.encode(weights), weight_format.frac_bits
    else:  # only the bias is left to give the sums a scale
        codes = np.zeros(weights.shape, np.int64)
        weight_frac = Format.covering(bias.min(), bias.max(), weight_bits).frac_bits - x.frac_bits
    scaled_bias = round_half_up(np.ldexp(bias, x.frac_bits + weight_frac))
    check_width(name, (np.abs(codes).sum(axis=1) * float(x.peak) + np.abs(scaled_bias)).max())
    offsets = scaled_bias.astype(np.int64)
    # Low bits that are zero in every weight and bias, as with whole numbers, need no hardware.
    used = int(np.bitwise_or.reduce(codes, axis=None) | np.bitwise_or.reduce(offsets))
    spare = (used & -used).bit_length() - 1 if used else 0
    codes, offsets, weight_frac = codes >> spare, offsets >> spare, weight_frac - spare
    positive, negative = np.maximum(codes, 0).sum(axis=1), np.minimum(codes, 0).sum(axis=1)
    return Sums(
        name,
        x.name,
        "affine",
        frac_bits=x.frac_bits + weight_frac,
        low=int((positive * x.low + negative * x.high + offsets).min()),
        high=int((positive * x.high + negative * x.low + offsets).max()),
        peak=int(((positive - negative) * x.peak + np.abs(offsets)).max()),
        weights=codes,
        weight_frac_bits=weight_frac,
        bias=offsets,
    )


def distance_sums(name: str, x: Source, centres: Floats, metric: Fold) -> Sums:
    """Centres are subtracted from the source, so they share its binary point."""
    power = 2 if metric == "squared" else 1
    scaled = round_half_up(np.ldexp(centres, x.frac_bits))
    check_width(name, ((np.abs(scaled) + float(x.peak)) ** power).sum(axis=1).max())
    codes = scaled.astype(np.int64)
    peak = int((np.maximum(x.high - codes, codes - x.low) ** power).sum(axis=1).max())
    return Sums(name, x.name, metric, power * x.frac_bits, 0, peak, peak, codes, x.frac_bits)


def free_affine_sums(name: str, x: Source, weights: Floats, bias: Floats, weight_bits: int) -> Sums:
    """With bounds for any other weights at least twice as great, and biases as great as a whole sum may be."""
    size = 2 * float(np.abs(weights).max()) or 1.0
    held_in = Format.covering(-size, size, weight_bits, slack_codes=1)
    frac_bits, products = x.frac_bits + held_in.frac_bits, x.width * x.peak * -held_in.low
    offsets = round_half_up(np.ldexp(bias, frac_bits))
    check_width(name, 4 * (products + np.abs(offsets).max()))
    bias_bits = signed_bits(products - 1, 2 * int(np.abs(offsets).max()))
    peak = products + (1 << bias_bits - 1)
    sums = Sums(name, x.name, "affine", frac_bits, -peak, peak, peak, held_in.encode(weights), held_in.frac_bits)
    return replace(sums, bias=offsets.astype(np.int64), free_weight_bits=weight_bits, free_bias_bits=bias_bits)


def with_free_centres(sums: Sums, x: Source) -> Sums:
    """A distance with bounds for any centres as wide as these, or as the source."""
    bits = signed_bits(x.low, x.high, sums.weights.min(), sums.weights.max())
    gap = x.peak + (1 << bits - 1)
    check_width(sums.name, peak := x.width * gap ** (2 if sums.fold == "squared" else 1))
    return replace(sums, high=peak, peak=peak, free_weight_bits=bits)


def weighted(sums: Sums, x: Source, weights: Floats, bits: int) -> Sums:
    """A distance with a weight on each gap."""
    held_in = Format.covering(weights.min(), weights.max(), bits)
    scales = held_in.encode(weights)
    gaps = np.maximum(x.high - sums.weights, sums.weights - x.low) ** (2 if sums.fold == "squared" else 1)
    check_width(sums.name, (gaps.astype(float) * np.abs(scales)).sum(axis=1).max())
    low = int((gaps * np.minimum(scales, 0)).sum(axis=1).min())
    high = int((gaps * np.maximum(scales, 0)).sum(axis=1).max())
    frac_bits = sums.frac_bits + held_in.frac_bits
    return replace(sums, frac_bits=frac_bits, low=low, high=high, peak=max(-low, high, sums.peak), scales=scales)


def quotient_sums(name: str, x: Source, divisor: Source, on_zero: float, out: Format) -> Sums:
    """One bit finer than `out`, so that it rounds as the true quotient does, and wider, so that an overflow shows."""
    lift = max(0, out.frac_bits + 1 - x.frac_bits + divisor.frac_bits)
    frac_bits = x.frac_bits + lift - divisor.frac_bits
    top = 2 * max(-out.low, out.high + 1) << frac_bits - out.frac_bits
    # No quotient is greater than its dividend.
    top = min(top, 1 << max(x.peak << lift, int(min(abs(math.ldexp(on_zero, frac_bits)) + 1, top))).bit_length())
    check_width(name, peak := max(x.peak << lift, divisor.peak, top))
    code = int(round_half_up(np.array(math.ldexp(on_zero, frac_bits))).clip(-top, top - 1))
    pairs = tuple((i, i % divisor.width) for i in range(x.width))
    sums = Sums(name, x.name, "quotient", frac_bits, -top, top - 1, peak, groups=pairs)
    return replace(sums, bias=np.full(x.width, code), divisor=divisor.name, lift=lift)


def group_sums(name: str, x: Source, fold: Fold, groups: tuple[tuple[int, ...], ...]) -> Sums:
    sizes = {len(group) for group in groups}
    frac_bits, low, high, peak = x.frac_bits, x.low, x.high, x.peak
    if fold == "sum":
        low, high = min(n * x.low for n in sizes), max(n * x.high for n in sizes)
    elif fold == "difference":
        low, high = min(x.low - (n - 1) * x.high for n in sizes), max(x.high - (n - 1) * x.low for n in sizes)
    elif fold == "product":
        squares = all(i == j for i, j in groups)
        frac_bits, low, high = 2 * x.frac_bits, 0 if squares else min(0, x.low * x.high), x.peak**2
    elif fold in ("argmin", "argmax"):
        frac_bits, low, high = 0, 0, max(sizes) - 1
    peak = max(peak, -low, high)
    check_width(name, peak)
    return Sums(name, x.name, fold, frac_bits, low, high, peak, groups=groups)


def copy_sums(name: str, x: Source) -> Sums:
    return group_sums(name, x, "sum", tuple((i,) for i in range(x.width)))
