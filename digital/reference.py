"""The bit-true reference: what the hardware must give, computed a whole batch at a time."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosil.core.evaluate import Answer, finite_rows, fold_groups, row_chunks
from neurosil.core.ops import INPUT
from neurosil.core.records import Ints
from neurosil.digital.network import Finish, FixedNetwork, Layer, Loop, Step, Sums, Wiring, read_packets

# Below this every partial sum is a whole number that a double holds exactly, so BLAS may do the product.
_EXACT_IN_FLOAT = 1 << 52


@dataclass(frozen=True)
class Run:
    #: The words that the design sends for each row.
    packets: Ints
    #: For each layer that can overflow, the rows in which it saturated.
    saturated: dict[str, NDArray[np.bool_]]
    #: The most sweeps that a loop took on each row.
    sweeps: Ints


class Execution:
    """All the values of a few rows of input codes."""

    def __init__(self, network: FixedNetwork, codes: Ints) -> None:
        self.values: dict[str, Ints] = {INPUT: codes}
        #: Each layer's exact sums; in a loop, those of the first sweep.
        self.first_sums: dict[str, Ints] = {}
        self.saturated: dict[str, NDArray[np.bool_]] = {}
        self.sweeps = np.zeros(len(codes), np.int64)
        self._settled = np.zeros(len(codes), bool)
        last = self._steps(network.steps)
        tail = {"winner": [last], "settled": [self._settled[:, np.newaxis]], None: []}[network.tail]
        self.packets: Ints = np.hstack([self.values[network.readout.name], *tail])

    def _steps(self, steps: Sequence[Step]) -> Ints:
        for step in steps:
            if isinstance(step, Wiring):
                codes = np.hstack([self.values[name] for name in step.sources])[:, step.indices]
            elif isinstance(step, Loop):
                codes = self._loop(step)
            else:
                sums = exact_sums(step.sums, self.values[step.sums.source])
                self.first_sums.setdefault(step.name, sums)
                codes = self._finish(step, sums)
            self.values[step.name] = codes
        return codes

    def _finish(self, layer: Layer, sums: Ints) -> Ints:
        finish = layer.finish
        if finish.table is None and not finish.given:
            rounded = _rounded(sums, finish)
            over = rounded > finish.high if finish.rectifies else (rounded > finish.high) | (rounded < finish.low)
            self.saturated[layer.name] = np.asarray(over.any(axis=1) | self.saturated.get(layer.name, False))
        return finish_codes(sums, finish)

    def _loop(self, loop: Loop) -> Ints:
        def updated(old: Ints, proposed: Ints) -> Ints:
            return np.where(proposed == 0, old, proposed) if loop.hold_on_zero else proposed

        state = self._steps([loop.start])
        sweeps = np.ones(len(state), np.int64)
        for sweep in range(loop.limit):
            before = state
            self.values[loop.name] = state = before.copy()
            if loop.order is None:
                state = updated(state, self._steps(loop.body))
            else:
                (layer,) = loop.body
                assert isinstance(layer, Layer)
                sums = np.empty_like(state)
                for i in loop.order:
                    sums[:, [i]] = exact_sums(layer.sums.only(i), self.values[layer.sums.source])
                    state[:, [i]] = updated(state[:, [i]], self._finish(layer, sums[:, [i]]))
                self.first_sums.setdefault(layer.name, sums)
            self._settled = (state == before).all(axis=1)
            sweeps[~self._settled] = min(sweep + 2, loop.limit)
            if self._settled.all():
                break
        self.sweeps = np.maximum(self.sweeps, sweeps)
        return state


def exact_sums(sums: Sums, x: Ints) -> Ints:
    weights = sums.weights
    match sums.fold:
        case "affine":
            return _product(x, weights, sums.peak) + sums.bias
        case "squared":
            bound = int(np.abs(x).max()) * int(np.abs(weights).sum(axis=1).max())
            squares = np.square(x).sum(axis=1, keepdims=True) + np.square(weights).sum(axis=1)
            return np.asarray(squares - 2 * _product(x, weights, bound))
        case "absolute":
            return np.asarray(sum(np.abs(x[:, [i]] - coordinate) for i, coordinate in enumerate(weights.T)))
        case "argmax":
            return np.asarray(x.argmax(axis=1, keepdims=True))
        case "argmin":
            return np.asarray(x.argmin(axis=1, keepdims=True))
    return fold_groups(x, sums.fold, sums.groups)


def _product(x: Ints, weights: Ints, bound: int) -> Ints:
    if bound < _EXACT_IN_FLOAT:
        return np.asarray(x.astype(float) @ weights.T.astype(float), np.int64)
    return x @ weights.T


def _rounded(sums: Ints, finish: Finish) -> Ints:
    if finish.shift <= 0:
        return sums << -finish.shift
    if finish.to_even:
        sums = sums - (~sums >> finish.shift & 1)
    return (sums + (1 << finish.shift - 1)) >> finish.shift


def finish_codes(sums: Ints, finish: Finish) -> Ints:
    codes = np.clip(_rounded(sums, finish), finish.low, finish.high)
    return codes if finish.table is None else finish.table[codes - finish.low]


def encode_rows(network: FixedNetwork, rows: ArrayLike) -> Ints:
    return network.input_format.encode(finite_rows(rows, network.input_width))


def run(network: FixedNetwork, codes: Ints) -> Run:
    packets, sweeps, saturated = [], [], []
    for rows in row_chunks(len(codes), network.input_width + sum(layer.sums.width for layer in network.layers())):
        execution = Execution(network, codes[rows])
        packets.append(execution.packets)
        sweeps.append(execution.sweeps)
        saturated.append(execution.saturated)
    joined = {name: np.concatenate([part[name] for part in saturated]) for name in saturated[0]}
    return Run(np.concatenate(packets), joined, np.concatenate(sweeps))


def fixed_answer(network: FixedNetwork, rows: ArrayLike) -> Answer:
    return read_packets(run(network, encode_rows(network, rows)).packets, network.readout.format, network.tail)
