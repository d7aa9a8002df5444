"""The longer computations: a quotient, and a curve of straight segments."""

from neurosil.digital.network import Segments
from neurosil.digital.unrolled.cells import ADDER, Circuit
from neurosil.digital.unrolled.choices import at_least, clamped, looked_up, select
from neurosil.digital.unrolled.values import Value, floor_shift, low_bits, product, weighted_sum, word


def _folded(circuit: Circuit, value: Value, *, less: int) -> tuple[Value, Value]:
    """A flag for value >= 0; and the value if so, or else -value - less."""
    positive = at_least(circuit, value, 0)
    top = max(value.high, -value.low - less)
    return positive, select(circuit, positive, value.within(0, top), value.times(-1).plus(-less).within(0, top))


def _long_division(circuit: Circuit, dividend: Value, divisor: Value, bits: int) -> Value:
    """min(dividend // divisor, 2**bits - 1) for dividend >= 0. Each bit takes a subtraction. Zero gives any answer."""
    by, dividend = word(circuit, divisor, 0), Value.of(word(circuit, dividend, 0)) if dividend.cell else dividend

    def less_divisor(rest: Value) -> tuple[Value, Value]:
        cell = word(circuit, rest, 0)
        place = max(cell.bits, by.bits)
        gap = circuit.cell(f"{{0}} + {1 << place} - {{1}}", (cell, by), (2 << place) - 1, ADDER)
        return Value.of(circuit.field(gap, place, 1)), Value.of(circuit.field(gap, 0, max(rest.high, 1)))

    rest, digits = floor_shift(circuit, dividend, bits), []
    overflows = less_divisor(rest)[0] if rest.high else Value.constant(0)
    for place in reversed(range(bits)):
        # Unless the quotient overflows, the remainder is less than the divisor.
        rest, digit = low_bits(circuit, rest, by.bits), low_bits(circuit, floor_shift(circuit, dividend, place), 1)
        rest = weighted_sum(circuit, [(2, rest), (1, digit)])
        fits, reduced = less_divisor(rest)
        rest = select(circuit, fits, reduced, rest)
        digits.append((1 << place, fits))
    return select(circuit, overflows, Value.constant((1 << bits) - 1), weighted_sum(circuit, digits))


def quotient(circuit: Circuit, dividend: Value, divisor: Value, low: int, high: int, on_zero: int) -> Value:
    """floor(dividend / divisor), held between `low` and `high`."""
    upright, divisor = _folded(circuit, divisor, less=0)
    # For a negative n, floor(n / d) is the complement of (the complement of n) // d.
    positive, size = _folded(circuit, select(circuit, upright, dividend, dividend.times(-1)), less=1)
    size = _long_division(circuit, size, divisor, min(size.high, max(high, ~low)).bit_length())
    signed = clamped(circuit, select(circuit, positive, size, size.times(-1).plus(-1)), low, high)
    return select(circuit, at_least(circuit, divisor, 1), signed, Value.constant(on_zero))


def along_segments(circuit: Circuit, code: Value, segments: Segments) -> Value:
    above, offset = _folded(circuit, code.plus(-segments.origin), less=1)
    offset = Value.of(word(circuit, offset, 0)) if offset.cell else offset
    narrowest, octave_bits = segments.width_bits, segments.octave_bits or 0
    widest = narrowest
    if segments.octave_bits is not None:
        widest = max(narrowest, offset.high.bit_length() - 1 - octave_bits)

    def place(bits: int) -> tuple[Value, Value]:
        """The segment, and how far into it in steps of the widest one's, if segments there are 2**bits wide."""
        index = floor_shift(circuit, offset, bits)
        if bits < widest:
            index = low_bits(circuit, index, octave_bits + 1)
        return index.plus(bits - narrowest << octave_bits), low_bits(circuit, offset, bits).times(1 << widest - bits)

    k, along = place(narrowest)
    for bits in range(narrowest + 1, widest + 1):
        beyond, (next_k, next_along) = at_least(circuit, offset, 1 << bits + octave_bits), place(bits)
        k, along = select(circuit, beyond, next_k, k), select(circuit, beyond, next_along, along)
    k = weighted_sum(circuit, [(1, k), (-segments.below, above)], segments.below).within(0, len(segments.bases) - 1)
    base, rise = (looked_up(circuit, k, table, 0) for table in (segments.bases, segments.rises))
    line = weighted_sum(circuit, [(1 << widest, base), (1, product(circuit, rise, along))])
    return floor_shift(circuit, line, widest + segments.guard_bits)
