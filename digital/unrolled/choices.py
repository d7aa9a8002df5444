"""Comparing and selecting: saturation, tables, and the least or greatest of many. A flag is a value of 0 or 1."""

from collections.abc import Sequence

import numpy as np

from neurosil.core.records import Ints
from neurosil.digital.unrolled.cells import ADDER, GATE, Cell, Circuit
from neurosil.digital.unrolled.tables import joined, tabulated
from neurosil.digital.unrolled.values import Value, floor_shift, low_zeros, rebased, weighted_sum, word

_MOST_TABLE_SCORE_BITS = 3


def aligned(circuit: Circuit, values: Sequence[Value]) -> list[Value]:
    """The same values with one offset, so that their cells can be compared or exchanged as they are."""
    base = min(value.low for value in values)
    offsets = {value.offset if value.scale > 0 else None for value in values if value.cell}
    if len(offsets) == 1 and (shared := offsets.pop()) is not None and shared <= base:
        base = shared
    return [rebased(circuit, value, base) for value in values]


def _pair(circuit: Circuit, a: Value, b: Value) -> tuple[Cell, Cell, int]:
    a, b = aligned(circuit, [a, b])
    base = next((value.offset for value in (a, b) if value.cell), min(a.low, b.low))
    return word(circuit, a, base), word(circuit, b, base), base


def _flag(circuit: Circuit, expression: str, *operands: Cell, delay: int = ADDER) -> Value:
    return Value.of(circuit.cell(expression, operands, 1, delay))


def at_least(circuit: Circuit, value: Value, bound: int) -> Value:
    if value.cell is None or not value.low < bound <= value.high:
        return Value.constant(int(value.low >= bound))
    if value.scale < 0:
        return _flag(circuit, f"{{0}} <= {(value.offset - bound) // -value.scale}", value.cell)
    code = -((value.offset - bound) // value.scale)
    if code & code - 1 == 0:
        upper = circuit.field(value.cell, low_zeros(code), value.cell.high // code)
        return Value.of(upper) if upper.bits == 1 else _flag(circuit, "{0} != 0", upper, delay=GATE)
    return _flag(circuit, f"{{0}} >= {code}", value.cell)


def greater(circuit: Circuit, a: Value, b: Value) -> Value:
    if a.low > b.high or a.high <= b.low:
        return Value.constant(int(a.low > b.high))
    return _flag(circuit, "{0} > {1}", *_pair(circuit, a, b)[:2])


def equal(circuit: Circuit, a: Value, b: Value) -> Value:
    if a == b or a.low > b.high or a.high < b.low:
        return Value.constant(int(a == b))
    return _flag(circuit, "{0} == {1}", *_pair(circuit, a, b)[:2], delay=GATE)


def select(circuit: Circuit, flag: Value, if_set: Value, otherwise: Value) -> Value:
    if flag.cell is None or if_set == otherwise:
        return if_set if flag.offset else otherwise
    a, b, base = _pair(circuit, if_set, otherwise)
    low, high = min(if_set.low, otherwise.low), max(if_set.high, otherwise.high)
    cell = circuit.cell("{1} if {0} else {2}", (word(circuit, flag, 0), a, b), high - base, GATE)
    return Value(cell, 1, base, low, high)


def clamped(circuit: Circuit, value: Value, low: int, high: int, shift: int = 0) -> Value:
    """floor(value / 2**shift), held between `low` and `high`.

    One constant is added, such that a single bit says whether the result is too low, and the bits below it are the
    result. So a rectifier with saturation takes one LUT for each bit of its output.
    """
    if shift < 0:
        value, shift = floor_shift(circuit, value, shift), 0
    least, most = value.low >> shift, value.high >> shift
    if most <= low or least >= high or low == high:
        return Value.constant(low if most <= low else high)
    if low <= least and most <= high:
        return floor_shift(circuit, value, shift)
    if high == low + 1:
        return at_least(circuit, value, high << shift).plus(low)
    place = max(low - least - 1, most - low).bit_length()
    base = low - (1 << place) if least < low else low
    code = word(circuit, floor_shift(circuit, rebased(circuit, value, base << shift), shift), base)
    span = min(most, high) - low
    operands, expression = [circuit.field(code, 0, span)], "{0}"
    if most > high:
        operands.append(word(circuit, at_least(circuit, Value.of(circuit.field(code, 0, most - low)), span + 1), 0))
        expression = f"{span} if {{1}} else {{0}}"
    if least < low:
        expression = f"0 if not {{{len(operands)}}} else {expression}"
        operands.append(circuit.field(code, place, 1))
    return Value(circuit.cell(expression, tuple(operands), span, GATE), 1, low, max(low, least), low + span)


def looked_up(circuit: Circuit, value: Value, table: Ints, first: int, shift: int = 0) -> Value:
    """table[floor(value / 2**shift) - first]; past either end of the table, its entry at that end."""
    changes = np.flatnonzero(np.diff(table))
    if not len(changes):
        return Value.constant(int(table[0]))
    table, first = table[changes[0] : changes[-1] + 2], first + int(changes[0])
    index = clamped(circuit, value, first, first + len(table) - 1, shift).plus(-first)
    reached = table[index.low : index.high + 1]
    if len(steps := np.unique(np.diff(reached))) <= 1:  # a straight line
        return weighted_sum(circuit, [(int(steps.sum()), index.plus(-index.low))], int(reached[0]))
    base, top = int(table.min()), int(table.max())
    zeros = low_zeros(int(np.bitwise_or.reduce(table - base)))
    # An offset of zero or a power of two is cheaper to those who read it, if the words get no wider by it.
    simple = min(base, 0) and -(1 << (~base).bit_length())
    if not zeros and (top - simple).bit_length() == (top - base).bit_length():
        base = simple
    cell = circuit.lookup(tuple((table - base >> zeros).tolist()), word(circuit, index, 0))
    return Value(cell, 1 << zeros, base, int(reached.min()), int(reached.max()))


def _tournament_of_tables(circuit: Circuit, values: Sequence[Value], sign: int) -> tuple[Value, Value]:
    """For words so short that a carry chain would gain nothing. Three meet at a time if one LUT can read them."""
    places = range((len(values) - 1).bit_length())
    entrants = [(value, [Value.constant(k >> place & 1) for place in places]) for k, value in enumerate(values)]
    ways = 3 if 3 * max(value.cell.bits if value.cell else 0 for value in values) <= circuit.lut_inputs else 2

    def match(scores: Sequence[Value], indices: Sequence[list[Value]]) -> tuple[Value, list[Value]]:
        winner = tabulated(circuit, scores, lambda rows: (sign * rows).argmax(axis=1))
        index = [
            tabulated(circuit, [winner, *bits], lambda rows: np.choose(rows[:, 0], rows.T[1:]))
            for bits in zip(*indices, strict=True)
        ]
        return tabulated(circuit, scores, lambda rows: sign * (sign * rows).max(axis=1)), index

    while len(entrants) > 1:
        groups = (entrants[start : start + ways] for start in range(0, len(entrants), ways))
        entrants = [match(*zip(*group, strict=True)) if len(group) > 1 else group[0] for group in groups]
    best, index = entrants[0]
    if not any(bit.cell for bit in index):
        return best, Value.constant(sum(bit.offset << place for place, bit in enumerate(index)))
    return best, Value.of(joined(circuit, [word(circuit, bit, 0) for bit in index], len(values) - 1))


def tournament(circuit: Circuit, values: Sequence[Value], *, greatest: bool) -> tuple[Value, Value]:
    """The greatest or least of the values, and its index. The lowest index wins a tie."""
    if all(value.cell is None or value.cell.bits <= _MOST_TABLE_SCORE_BITS for value in values):
        return _tournament_of_tables(circuit, values, 1 if greatest else -1)
    entrants = [(value, Value.constant(0)) for value in aligned(circuit, values)]
    stride, pick = 1, max if greatest else min
    while len(entrants) > 1:
        winners = []
        for (a, a_index), (b, b_index) in zip(entrants[::2], entrants[1::2], strict=False):
            b_wins = greater(circuit, b, a) if greatest else greater(circuit, a, b)
            best = select(circuit, b_wins, b, a).within(pick(a.low, b.low), pick(a.high, b.high))
            # Each round gives the index one more bit.
            index = weighted_sum(circuit, [(stride, b_wins), (1, select(circuit, b_wins, b_index, a_index))])
            winners.append((best, index))
        entrants, stride = winners + entrants[2 * len(winners) :], 2 * stride
    best, index = entrants[0]
    return best, index.within(0, len(values) - 1)
