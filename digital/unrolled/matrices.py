"""A constant matrix times a vector, from shifts and adds. alkaid's solver finds the terms that sums can share."""

import math
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, TypeAlias

import numpy as np

from neurosil.core.records import Ints
from neurosil.digital.unrolled.cells import Circuit
from neurosil.digital.unrolled.values import Value, compact, weighted_sum

# The solver's time grows faster than the square of a matrix's signed digits. Tiles of this many keep the whole linear.
_TILE_DIGITS, _TILE_INPUTS = 5000, 128
# It computes in single precision, so longer weights go to it in parts.
_PART_BITS = 20
_INPUT, _SUBTRACT = -1, 1  # its opcodes

#: Pairs of a factor and an index: into the inputs, followed by the shared terms.
Combination: TypeAlias = list[tuple[int, int]]
#: The solver's factors are powers of two, which may be less than one.
_Fractional: TypeAlias = list[tuple[float, int]]


@dataclass(frozen=True)
class _Plan:
    shared: list[Combination]
    sums: list[Combination]


def count_digits(weights: Ints) -> Ints:
    """How many signed powers of two each weight needs."""
    return np.bitwise_count(np.abs(weights) ^ 3 * np.abs(weights)).astype(np.int64)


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
    digits = count_digits(weights)
    used = np.flatnonzero(digits.any(axis=0))
    for columns in np.array_split(used, math.ceil(len(used) / _TILE_INPUTS)) if len(used) else ():
        loads = digits[:, columns].sum(axis=1)
        share = loads.sum() / math.ceil(loads.sum() / _TILE_DIGITS)
        tile_of = np.where(loads > 0, (np.cumsum(loads) - 1) // share, -1)
        for tile in np.unique(tile_of[tile_of >= 0]):
            rows = np.flatnonzero(tile_of == tile)
            yield rows, columns[digits[np.ix_(rows, columns)].any(axis=0)]


def matrix_product(circuit: Circuit, weights: Ints, x: Sequence[Value], bias: Sequence[int]) -> list[Value]:
    """weights @ x + bias."""
    x = [compact(circuit, value) for value in x]
    pairs: list[list[tuple[int, Value]]] = [[] for _ in weights]
    signs, sizes, place = np.sign(weights), np.abs(weights) * [value.cell is not None for value in x], 0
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
    for row, summed, constant in zip(weights, pairs, bias, strict=True):
        used = [(int(row[k]), x[k]) for k in np.flatnonzero(row)]
        fixed = [(weight, value) for weight, value in used if value.cell is None]
        # A term that is added in one place and taken away in another widens the range that the adders alone show.
        low = constant + sum(min(weight * value.low, weight * value.high) for weight, value in used)
        high = constant + sum(max(weight * value.low, weight * value.high) for weight, value in used)
        sums.append(weighted_sum(circuit, summed + fixed, constant).within(low, high))
    return sums
