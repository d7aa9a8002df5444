"""From an exact sum to a stored code: rounding, saturation and activation tables."""

import math

import numpy as np

from neurosil.core import ops
from neurosil.core.functions import FUNCTIONS, FunctionName
from neurosil.digital.formats import Format
from neurosil.digital.network import Finish, Sums
from neurosil.digital.sums import check_width

MAX_TABLE_BITS = 14
# A table over +-4 needs two more index bits than its output has, to step by one output code where it is steepest.
EXTRA_INDEX_BITS = 2
# Arguments at which to look for change: dense near zero, and out to where even softsign is flat to 24 bits.
_SURVEY = np.sinh(np.linspace(-19, 19, 8193))


def rounded_to(sums: Sums, out: Format, *, rectifies: bool = False) -> Finish:
    shift = sums.frac_bits - out.frac_bits
    check_width(sums.name, math.ldexp(max(sums.peak, 1), max(-shift, 0)))
    # Any longer shift also gives zero.
    shift = min(shift, sums.peak.bit_length() + 1)
    return Finish(shift, 0 if rectifies else out.low, out.high, rectifies=rectifies)


def as_given(sums: Sums, node: ops.Round, out: Format) -> Finish:
    shift = rounded_to(sums, out).shift
    return Finish(shift, node.low, node.high, given=True, to_even=node.ties == "even" and shift > 0)


def threshold(function: FunctionName, out: Format) -> Finish:
    """Clamping the full-width sum to -1, 0 or 1 keeps its sign exactly."""
    return Finish(0, -1, 1, out.encode(FUNCTIONS[function].apply(np.array([-1.0, 0.0, 1.0]))))


def tabulated(sums: Sums, function: FunctionName, gain: float, out: Format, index_bits: int) -> Finish:
    """A table of about 2**index_bits entries at most, over just the sums for which the output changes."""
    apply = FUNCTIONS[function].apply
    changes = np.flatnonzero(np.diff(out.encode(apply(_SURVEY))))
    span = _SURVEY[[changes[0], changes[-1] + 1]] if len(changes) else np.zeros(2)
    first, last = np.clip(np.ldexp(span / gain, sums.frac_bits), sums.low, sums.high)
    shift = max(0, math.ceil(math.log2(max(last - first, 1))) - min(index_bits, MAX_TABLE_BITS))
    low, high = math.floor(math.ldexp(first, -shift)), math.ceil(math.ldexp(last, -shift))
    arguments = np.ldexp(np.arange(low, high + 1).astype(float), shift - sums.frac_bits)
    return Finish(shift, low, high, out.encode(apply(gain * arguments)))
