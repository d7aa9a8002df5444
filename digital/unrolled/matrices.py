"""A constant matrix times a vector, from shifts and adds. alkaid's solver finds the terms that sums can share."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

import numpy as np

from neurosil.core.records import Ints
from neurosil.digital.unrolled.cells import WIRE, Circuit
from neurosil.digital.unrolled.values import Value, compact, low_zeros, weighted_sum

# The solver's time grows faster than the square of a matrix's signed digits. Tiles of this many keep the whole linear.
_TILE_DIGITS, _TILE_INPUTS = 5000, 128
# It computes in single precision, so longer weights go to it in parts.
_PART_BITS = 20
_INPUT, _SUBTRACT = -1, 1  # its opcodes
# One LUT holds each bit of a sum of six single bits. Fewer than three are not worth a table, and more than so many in
# a matrix would make the Verilog too long.
_TABLE_INPUTS, _FEWEST_TABLE_INPUTS, _MOST_TABULATED = 6, 3, 12_000

#: Pairs of a factor and an index: into the inputs, followed by the shared terms.
type Combination = list[tuple[int, int]]
#: The solver's factors are powers of two, which may be less than one.
type _Fractional = list[tuple[float, int]]


@dataclass(frozen=True)
class _Plan:
    shared: list[Combination]
    sums: list[Combination]


def _count_digits(weights: Ints) -> Ints:
    """How many signed powers of two each weight needs."""
    return np.asarray(np.bitwise_count(np.abs(weights) ^ 3 * np.abs(weights)), np.int64)


@lru_cache(maxsize=16)  # each sweep of a loop asks again
def _plan(rows: tuple[tuple[int, ...], ...], highs: tuple[int, ...]) -> _Plan:
    """Keeps only the solver's terms that are used twice or more. Summing the rest is left to `weighted_sum`."""
    from alkaid.cmvm import cmvm_solve  # a third of a second, which the other engines need not spend

    kernel, ranges = np.array(rows, np.float32).T.copy(), [(0.0, float(high), 1.0) for high in highs]
    first, second = cmvm_solve(kernel, "mc", decompose_dc=0, qintervals=ranges, search_all_decompose_dc=False)
    shared: list[Combination] = []

    def follow(stage: Any, inputs: list[_Fractional]) -> list[_Fractional]:
        uses = Counter([*(k for op in stage.ops for k in op.addr), *stage.out_idxs])
        terms: list[_Fractional] = []
        for k, op in enumerate(stage.ops):
            if op.opcode == _INPUT:
                term = _scaled(inputs[op.data[0]], 2.0 ** stage.inp_shifts[op.data[0]])
            else:
                factor = (-1 if op.opcode == _SUBTRACT else 1) * 2.0 ** op.data[0]
                term = terms[op.addr[0]] + _scaled(terms[op.addr[1]], factor)
            if uses[k] > 1 and len(term) > 1:
                unit = min(abs(factor) for factor, _ in term)
                shared.append(_whole(_scaled(term, 1 / unit)))
                term = [(unit, len(highs) + len(shared) - 1)]
            terms.append(term)
        return [
            _scaled(terms[k], (-1 if negated else 1) * 2.0**shift) if k >= 0 else []
            for k, shift, negated in zip(stage.out_idxs, stage.out_shifts, stage.out_negs, strict=True)
        ]

    sums = follow(second, follow(first, [[(1.0, k)] for k in range(len(highs))]))
    return _Plan(shared, [_whole(term) for term in sums])


def _scaled(term: _Fractional, by: float) -> _Fractional:
    return [(factor * by, k) for factor, k in term]


def _whole(term: _Fractional) -> Combination:
    assert all(factor.is_integer() for factor, _ in term)
    return [(int(factor), k) for factor, k in term]


def _tiles(weights: Ints) -> Iterator[tuple[Ints, Ints]]:
    """Rows and columns of blocks that together hold every weight but the zeros."""
    digits = _count_digits(weights)
    used = np.flatnonzero(digits.any(axis=0))
    for columns in np.array_split(used, math.ceil(len(used) / _TILE_INPUTS)) if len(used) else ():
        loads = digits[:, columns].sum(axis=1)
        share = loads.sum() / math.ceil(loads.sum() / _TILE_DIGITS)
        tile_of = np.where(loads > 0, (np.cumsum(loads) - 1) // share, -1)
        for tile in np.unique(tile_of[tile_of >= 0]):
            rows = np.flatnonzero(tile_of == tile)
            yield rows, columns[digits[np.ix_(rows, columns)].any(axis=0)]


def _tabulated(circuit: Circuit, weights: list[int], flags: list[Value]) -> Value:
    """The weighted sum of values whose cells have one bit, looked up by those bits."""
    sums = [sum(weight * flag.offset for weight, flag in zip(weights, flags, strict=True))]
    for weight, flag in zip(weights, flags, strict=True):
        sums += [total + weight * flag.scale for total in sums]
    base, zeros = min(sums), low_zeros(math.gcd(*(total - sums[0] for total in sums)))
    joined = " | ".join(f"({{{k}}} << {k})" for k in range(len(flags)))
    address = circuit.cell(joined, tuple(flag.cell for flag in flags if flag.cell), len(sums) - 1, WIRE)
    return Value.of(circuit.lookup(tuple(total - base >> zeros for total in sums), address), 1 << zeros, base)


def _flag_groups(weights: Ints, x: Sequence[Value]) -> Iterator[tuple[int, Ints]]:
    """A row and the columns for each table. Weights of like size go together, which keeps its words short."""
    flagged = weights * [value.cell is not None and value.cell.bits == 1 for value in x]
    for row, sizes in enumerate(np.abs(flagged) if np.count_nonzero(flagged) <= _MOST_TABULATED else ()):
        columns = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
        for start in range(0, len(columns) - _FEWEST_TABLE_INPUTS + 1, _TABLE_INPUTS):
            yield row, columns[start : start + _TABLE_INPUTS]


def matrix_product(circuit: Circuit, weights: Ints, x: Sequence[Value], bias: Sequence[int]) -> list[Value]:
    """weights @ x + bias."""
    x = [compact(circuit, value) for value in x]
    pairs: list[list[tuple[int, Value]]] = [[] for _ in weights]
    signs, sizes, place = np.sign(weights), np.abs(weights) * [value.cell is not None for value in x], 0
    for row, columns in _flag_groups(weights, x):
        pairs[row].append((1, _tabulated(circuit, weights[row, columns].tolist(), [x[k] for k in columns])))
        sizes[row, columns] = 0
    while sizes.any():
        part = signs * (sizes & (1 << _PART_BITS) - 1)
        for rows, columns in _tiles(part):
            terms = [x[k] for k in columns]
            highs = tuple(value.high - value.low for value in terms)
            plan = _plan(tuple(map(tuple, part[np.ix_(rows, columns)].tolist())), highs)
            for combination in plan.shared:
                terms.append(weighted_sum(circuit, [(factor, terms[k]) for factor, k in combination]))
            for row, combination in zip(rows, plan.sums, strict=True):
                pairs[row] += [(factor << place, terms[k]) for factor, k in combination]
        sizes, place = sizes >> _PART_BITS, place + _PART_BITS
    sums = []
    for factors, summed, constant in zip(weights, pairs, bias, strict=True):
        used = [(int(factors[k]), x[k]) for k in np.flatnonzero(factors)]
        fixed = [(weight, value) for weight, value in used if value.cell is None]
        # A term that is added in one place and taken away in another widens the range that the adders alone show.
        low = constant + sum(min(weight * value.low, weight * value.high) for weight, value in used)
        high = constant + sum(max(weight * value.low, weight * value.high) for weight, value in used)
        sums.append(weighted_sum(circuit, summed + fixed, constant).within(low, high))
    return sums
