"""Truth tables that vote, and the counting of their votes. All of it is tables, with no carry chain."""

import math
from collections import Counter
from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from neurosil.core.graph import MAX_TABLE_INPUTS
from neurosil.core.ops import Lookup
from neurosil.core.records import Ints
from neurosil.digital.formats import Format
from neurosil.digital.network import Sums
from neurosil.digital.unrolled.cells import Cell, Circuit
from neurosil.digital.unrolled.tables import bits_of, tabulated
from neurosil.digital.unrolled.values import Value, floor_shift, low_bits, low_zeros, weighted_sum

# Past these, adders are smaller than tables.
_MOST_VOTES, _MOST_SCORE_BITS = 63, 4


def truth_tables(circuit: Circuit, node: Lookup, x: Sequence[Value]) -> list[Value]:
    places = 1 << np.arange(node.bits.shape[1])

    def table(elements: list[int], bits: list[int], entries: Ints) -> Value:
        wires = [low_bits(circuit, floor_shift(circuit, x[k], bit), 1) for k, bit in zip(elements, bits, strict=True)]
        return tabulated(circuit, wires, lambda rows: entries[rows @ places])

    return list(map(table, node.elements.tolist(), node.bits.tolist(), node.entries, strict=True))


def counts_votes(sums: Sums, x: Sequence[Value], out: Format) -> bool:
    """Whether each sum is of a few single bits, and ends as a short word."""
    if sums.fold != "affine" or out.bits > _MOST_SCORE_BITS or any(v.cell and v.cell.bits > 1 for v in x):
        return False
    return bool((np.abs(sums.weights) @ [value.high - value.low for value in x]).max() <= _MOST_VOTES)


def _best_group(sizes: Sequence[int], lut_inputs: int) -> slice | None:
    """Neighbours among sorted weights whose sum has fewer bits than they are: as many as are needed, at least cost."""
    excess, found = len(sizes) - lut_inputs, []
    for start in range(len(sizes)):
        for stop in range(start + 3, min(start + lut_inputs, len(sizes)) + 1):
            group = sizes[start:stop]
            luts = (sum(group) >> low_zeros(math.gcd(*group))).bit_length()
            if (saved := min(len(group) - luts, excess)) > 0:
                found.append((luts / saved, start, stop))
    return slice(*min(found)[1:]) if found else None


def counted(
    circuit: Circuit, weights: Sequence[int], x: Sequence[Value], bias: int, finish: Callable[[Ints], Ints]
) -> Value:
    """finish(weights @ x + bias). Groups of bits give way to their sum in binary, until one table can take them all."""
    heap = Counter[Cell]()

    def add(weight: int, value: Value) -> int:
        for place, bit in enumerate(bits_of(circuit, value)):
            heap[bit] += weight * value.scale << place
        return weight * value.offset

    bias += sum(add(weight, value) for weight, value in zip(weights, x, strict=True) if weight)
    while True:
        flags = sorted((bit for bit in heap if heap[bit]), key=lambda bit: (abs(heap[bit]), bit.depth, bit.index))
        group = _best_group([abs(heap[bit]) for bit in flags], circuit.lut_inputs)
        factors = np.array([heap.pop(bit) for bit in flags[group or slice(None)]], np.int64)
        values = [Value.of(bit) for bit in flags[group or slice(None)]]
        if group is None:
            break
        bias += add(1, tabulated(circuit, values, partial(np.dot, b=factors)))
    if len(values) > MAX_TABLE_INPUTS:  # weights too unlike to group
        values, factors = [weighted_sum(circuit, zip(factors.tolist(), values, strict=True))], np.ones(1, np.int64)
    return tabulated(circuit, values, lambda rows: finish(rows @ factors + bias))
