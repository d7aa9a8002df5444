"""Signed integers on unsigned cells. Signs, shifts and added constants are carried along, and cost nothing."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from neurosil.digital.unrolled.cells import ADDER, GATE, MULTIPLIER, TABLE, WIRE, Cell, Circuit
from neurosil.digital.unrolled.splitting import split_table

_LONG_TABLE = 24


@dataclass(frozen=True, slots=True)
class Value:
    """scale * cell + offset, which lies from `low` to `high`. The scale is plus or minus a power of two."""

    cell: Cell | None
    scale: int
    offset: int
    low: int
    high: int

    @classmethod
    def constant(cls, number: int) -> Self:
        return cls(None, 1, number, number, number)

    @classmethod
    def of(cls, cell: Cell, scale: int = 1, offset: int = 0) -> Self:
        reach = scale * cell.high
        return cls(cell, scale, offset, offset + min(reach, 0), offset + max(reach, 0))

    def within(self, low: int, high: int) -> Value:
        """The same value, with what is known of its range from elsewhere."""
        low, high = max(low, self.low), min(high, self.high)
        return Value.constant(low) if low == high else replace(self, low=low, high=high)

    def plus(self, number: int) -> Value:
        return Value(self.cell, self.scale, self.offset + number, self.low + number, self.high + number)

    def times(self, power: int) -> Value:
        """The factor is plus or minus a power of two."""
        low, high = sorted((self.low * power, self.high * power))
        return Value(self.cell, self.scale * power, self.offset * power, low, high)


def low_zeros(number: int) -> int:
    return (number & -number).bit_length() - 1


def signed_digits(number: int) -> Iterator[int]:
    """The fewest signed powers of two that add up to the number: its canonical signed digits."""
    while number:
        digit = number & -number
        digit = -digit if number & digit << 1 else digit
        yield digit
        number -= digit


def _shifted(operand: str, shift: int) -> str:
    return f"({operand} << {shift})" if shift else operand


class _Term(NamedTuple):
    """cell << shift. Terms sort by when they are ready, then by size, which keeps a tree shallow and narrow."""

    depth: int
    high: int
    serial: int
    shift: int
    cell: Cell

    @classmethod
    def of(cls, cell: Cell, shift: int) -> Self:
        return cls(cell.depth, cell.high << shift, cell.index, shift, cell)

    @property
    def top(self) -> int:
        return self.shift + self.cell.bits


def _would_merge(operand: Cell, shift: int) -> int:
    """1 if a sum with this operand needs a spare zero below its lowest bit, else 0.

    Yosys merges a sum of whole sums into a tree of full adders, which takes more LUTs than two carry chains.
    """
    return int(operand.delay == ADDER and operand.bits > 1 and shift == 0)


def _add(circuit: Circuit, a: _Term, b: _Term) -> _Term:
    apart, shift = a.top <= b.shift or b.top <= a.shift, min(a.shift, b.shift)
    spare = 0 if apart else max(_would_merge(term.cell, term.shift - shift) for term in (a, b))
    first, high = shift - spare, a.high + b.high >> shift
    expression = f"{_shifted('{0}', a.shift - first)} {'|' if apart else '+'} {_shifted('{1}', b.shift - first)}"
    cell = circuit.cell(expression, (a.cell, b.cell), high << spare, WIRE if apart else ADDER)
    return _Term.of(circuit.field(cell, spare, high), shift)


def _subtract(circuit: Circuit, a: _Term, b: _Term) -> tuple[_Term, int]:
    """a - b + a constant that keeps it positive, and that constant.

    Ones are set below a and above b. They make the constant, and the carry chain then needs no inverter there.
    """
    shift = min(a.shift, b.shift)
    spare = _would_merge(a.cell, a.shift - shift)
    below, top = (1 << a.shift - shift) - 1, 1 << b.top - shift
    high = (a.high >> shift) + below + top
    above, first = (1 << high.bit_length()) - top, shift - spare
    minuend = _shifted("{0}", a.shift - first)
    minuend = f"({minuend} | {below})" if below else minuend
    expression = f"{minuend} - ({_shifted('{1}', b.shift - first)} | {above << spare})"
    cell = circuit.cell(expression, (a.cell, b.cell), high << spare, ADDER)
    return _Term.of(circuit.field(cell, spare, high), shift), below + top << shift


def _tree(circuit: Circuit, terms: list[_Term]) -> _Term:
    heapq.heapify(terms)
    while len(terms) > 1:
        heapq.heappush(terms, _add(circuit, heapq.heappop(terms), heapq.heappop(terms)))
    return terms[0]


def weighted_sum(circuit: Circuit, pairs: Iterable[tuple[int, Value]], constant: int = 0) -> Value:
    """constant + the sum of weight * value, from shifts and adds. There is one subtraction at most, at the end."""
    factors: dict[Cell, int] = defaultdict(int)
    offset = low = high = constant
    for weight, value in pairs:
        offset += weight * value.offset
        low += weight * (value.low if weight > 0 else value.high)
        high += weight * (value.high if weight > 0 else value.low)
        if value.cell:
            factors[value.cell] += weight * value.scale
    added: list[_Term] = []
    taken: list[_Term] = []
    for cell, factor in factors.items():
        for digit in signed_digits(factor):
            (added if digit > 0 else taken).append(_Term.of(cell, low_zeros(digit)))
    if not added and not taken:
        return Value.constant(offset)
    if added and taken:
        # The shorter is taken from the longer, since a bit that is subtracted from nothing needs an inverter.
        a, b, sign = _tree(circuit, added), _tree(circuit, taken), 1
        if (b.top, a.shift) > (a.top, b.shift):
            a, b, sign = b, a, -1
        total, excess = _subtract(circuit, a, b)
        offset -= sign * excess
    else:
        total, sign = _tree(circuit, added or taken), 1 if added else -1
    return Value.of(total.cell, sign << total.shift, offset).within(low, high)


def rebased(circuit: Circuit, value: Value, base: int) -> Value:
    """The same value with a positive scale, the offset `base`, and no spare bit. `base` is at most its lowest."""
    if value.cell is None:
        return value
    gap = value.offset - base
    zeros = low_zeros(value.scale | gap)
    shift, gap, high = low_zeros(value.scale) - zeros, gap >> zeros, value.high - base >> zeros
    # Only the low bits of the constant matter, and so it need never be negative.
    gap &= (1 << high.bit_length()) - 1
    cell, spare = value.cell, 0
    if value.scale < 0 or gap or shift:
        spare = _would_merge(cell, shift)
        expression = f"{gap << spare} {'+' if value.scale > 0 else '-'} {_shifted('{0}', shift + spare)}"
        cell = circuit.cell(expression, (cell,), high << spare, ADDER)
    return Value(circuit.field(cell, spare, high), 1 << zeros, base, value.low, value.high)


def word(circuit: Circuit, value: Value, base: int) -> Cell:
    """A cell that holds value - base."""
    value = rebased(circuit, value, base)
    if value.cell is None:
        return circuit.cell(str(value.offset - base), (), value.offset - base, WIRE)
    if value.scale == 1:
        return value.cell
    return circuit.cell(f"{{0}} << {low_zeros(value.scale)}", (value.cell,), value.high - base, WIRE)


def compact(circuit: Circuit, value: Value) -> Value:
    """For a value that many will read: its cell is made no wider than its range needs."""
    step = abs(value.scale)
    if value.cell is None or ((value.high - value.low) // step).bit_length() >= value.cell.bits:
        return value
    lowest = value.low + (value.offset - value.low) % step
    return rebased(circuit, value.within(lowest, value.high), lowest)


def floor_shift(circuit: Circuit, value: Value, shift: int) -> Value:
    """floor(value / 2**shift). A negative shift appends zeros."""
    if shift <= 0:
        return value.times(1 << -shift)
    low, high = value.low >> shift, value.high >> shift
    if value.cell is None or low == high:
        return Value.constant(low)
    if low_zeros(value.scale) >= shift:
        return Value(value.cell, value.scale >> shift, value.offset >> shift, low, high)
    if value.scale < 0 or value.offset % (1 << shift):
        return floor_shift(circuit, rebased(circuit, value, low << shift), shift)
    base = value.offset >> shift
    return Value(circuit.field(value.cell, shift - low_zeros(value.scale), high - base), 1, base, low, high)


def low_bits(circuit: Circuit, value: Value, bits: int) -> Value:
    """value mod 2**bits."""
    base = value.low >> bits << bits
    if value.high - base >> bits == 0:
        return value.plus(-base)
    if value.scale > 0 and value.offset % (1 << bits) == 0:
        base = value.offset
    return Value.of(circuit.field(word(circuit, value, base), 0, (1 << bits) - 1))


def table_word(circuit: Circuit, words: tuple[int, ...], address: Cell) -> Cell:
    """words[address], for a table that follows a curve."""
    words = words[: address.high + 1]
    if len(words) >= _LONG_TABLE and _is_logic(address):
        # Yosys would spread the address's logic through the table, at three times the LUTs. A carry chain stops it.
        wraps = len(words) == 1 << address.bits
        words = (words[-1], *words[:-1]) if wraps else (words[0], *words)
        address = circuit.cell("{0} + 1", (address,), len(words) - 1, ADDER)
    terms = []
    for part in split_table(words):
        place = circuit.field(address, part.first, len(words) - 1 >> part.first)
        if part.offset_bits:
            offset = circuit.field(address, part.offset_first, (1 << part.offset_bits) - 1)
            place = circuit.cell(f"({{0}} << {part.offset_bits}) | {{1}}", (place, offset), len(part.words) - 1, WIRE)
        terms.append((1, Value.of(circuit.lookup(part.words, place))))
    return circuit.field(word(circuit, weighted_sum(circuit, terms), 0), 0, max(words))


def _is_logic(cell: Cell) -> bool:
    return cell.delay in (GATE, TABLE) or (cell.delay == WIRE and any(map(_is_logic, cell.operands)))


def product(circuit: Circuit, a: Value, b: Value) -> Value:
    """An unsigned multiplier of the two cells, and adders for their offsets."""
    a, b = compact(circuit, a), compact(circuit, b)
    pairs = [(b.offset, a.plus(-a.offset)), (a.offset, b.plus(-b.offset))]
    if a.cell and b.cell:
        delay = GATE if min(a.cell.bits, b.cell.bits) == 1 else MULTIPLIER
        both = circuit.cell("{0} * {1}", (a.cell, b.cell), a.cell.high * b.cell.high, delay)
        pairs.append((a.scale * b.scale, Value.of(both)))
    corners = [x * y for x in (a.low, a.high) for y in (b.low, b.high)]
    lowest = max(min(corners), 0) if a == b else min(corners)
    return weighted_sum(circuit, pairs, a.offset * b.offset).within(lowest, max(corners))
