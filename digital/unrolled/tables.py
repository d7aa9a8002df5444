"""Any function of a few bits, as one truth table for each bit of its result. Each table is one LUT.

A table takes in those that it reads, wherever its LUT has inputs to spare for them.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence

import numpy as np

from neurosil.core.records import Ints
from neurosil.digital.unrolled.cells import GATE, WIRE, Cell, Circuit
from neurosil.digital.unrolled.values import Value, low_zeros


def bits_of(circuit: Circuit, value: Value) -> list[Cell]:
    """The bits of its cell, from the lowest."""
    cell = value.cell
    return list(cell.parts or (circuit.field(cell, k, 1) for k in range(cell.bits))) if cell else []


def joined(circuit: Circuit, bits: Sequence[Cell], high: int) -> Cell:
    """The word of these bits, from the lowest."""
    if len(bits) == 1:
        return bits[0]
    cell = circuit.cell(" | ".join(f"({{{k}}} << {k})" for k in range(len(bits))), tuple(bits), high, WIRE)
    cell.parts = tuple(bits)
    return cell


def _distinct(bits: Iterable[Cell]) -> list[Cell]:
    """In order, with no constant, and with the bit itself in place of its complement."""
    plain = {
        bit.table_inputs[0] if len(bit.table_inputs) == 1 else bit
        for bit in bits
        if bit.operands or not bit.expression.isdigit()
    }
    return sorted(plain, key=lambda bit: bit.index)


def _column(bit: Cell, free: Sequence[Cell]) -> Ints:
    """What a bit is for each combination of the `free` ones, which decide it."""
    if bit in free:
        return np.arange(1 << len(free)) >> free.index(bit) & 1
    if not bit.entries:  # a constant
        return np.full(1 << len(free), bit.high)
    return np.asarray(np.take(bit.entries, _number(bit.table_inputs, free)), np.int64)


def _number(bits: Sequence[Cell], free: Sequence[Cell]) -> Ints:
    return sum((_column(bit, free) << k for k, bit in enumerate(bits)), np.zeros(1 << len(free), np.int64))


def _essential(inputs: Sequence[Cell], entries: Ints) -> tuple[list[Cell], Ints]:
    """The same table without the inputs that make no difference."""
    cube, used = entries.reshape((2,) * len(inputs), order="F"), list[Cell]()
    for k in reversed(range(len(inputs))):
        if np.array_equal(cube.take(0, k), cube.take(1, k)):
            cube = np.asarray(cube.take(0, k))
        else:
            used.insert(0, inputs[k])
    return used, np.ravel(cube, order="F")


def _deeper(inputs: Sequence[Cell]) -> Iterator[list[Cell]]:
    """Other inputs that would serve: with all the tables among these opened up, or those that read the same bits."""
    tables = [bit for bit in inputs if bit.entries]
    for opened in [tables, *([t for t in tables if t.table_inputs == one.table_inputs] for one in tables)]:
        if opened:
            yield _distinct(part for bit in inputs for part in (bit.table_inputs if bit in opened else [bit]))


def _table(circuit: Circuit, inputs: Sequence[Cell], entries: Ints) -> Cell:
    """The entries are not all ones."""
    inputs, entries = _essential(inputs, entries)
    for others in _deeper(inputs):
        if len(others) <= circuit.lut_inputs:
            return _table(circuit, others, entries[_number(inputs, others)])
    if not inputs:
        return circuit.cell("0", (), 0, WIRE)
    if entries[0]:  # a table and its complement share a LUT
        cell = circuit.cell("{0} ^ 1", (_table(circuit, inputs, 1 - entries),), 1, WIRE)
        cell.entries = (1, 0)
    elif len(inputs) == 1:
        return inputs[0]
    else:
        contents = sum(int(entry) << address for address, entry in enumerate(entries))
        cell = circuit.cell(f"{contents} >> {{0}}", (joined(circuit, inputs, len(entries) - 1),), 1, GATE)
        cell.entries = tuple(entries.tolist())
    return cell


def tabulated(circuit: Circuit, values: Sequence[Value], function: Callable[[Ints], Ints]) -> Value:
    """`function` takes every combination of the values, one to a row, and gives a whole number for each."""
    words = [bits_of(circuit, value) for value in values]
    free = _distinct(bit for word in words for bit in word)
    rows = np.zeros((1 << len(free), len(values)), np.int64)
    for column, value, word in zip(rows.T, values, words, strict=True):
        # A combination of bits that is out of range never occurs, so it may stand for any that is in range.
        column[:] = np.clip(value.scale * _number(word, free) + value.offset, value.low, value.high)
    results = function(rows)
    low, high = int(results.min()), int(results.max())
    if low == high:
        return Value.constant(low)
    zeros = low_zeros(int(np.bitwise_or.reduce(results - low)))
    codes, top = results - low >> zeros, high - low >> zeros
    bits = [_table(circuit, free, codes >> place & 1) for place in range(top.bit_length())]
    return Value(joined(circuit, bits, top), 1 << zeros, low, low, high)
