"""The bit-true reference: what the hardware must give, computed a whole batch at a time."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosil.core.evaluate import Answer, finite_rows, fold_groups, look_up, row_chunks
from neurosil.core.ops import INPUT
from neurosil.core.records import Ints
from neurosil.digital.network import Finish, FixedNetwork, Layer, Loop, Step, Sums, Wiring, read_packets

# Below this every partial sum is a whole number that a double holds exactly, so BLAS may do the product.
_EXACT_IN_FLOAT = 1 << 52
# A sequence is cut into about this many stretches, unless they would be too short to forget their start.
_STRETCHES, _SHORTEST_STRETCH = 128, 8


@dataclass(frozen=True)
class Run:
    #: The words that the design sends for each row.
    packets: Ints
    #: For each layer that can overflow, the rows in which it saturated.
    saturated: dict[str, NDArray[np.bool_]]
    #: The most sweeps that a loop took on each row.
    sweeps: Ints


class Execution:
    """All the values of a few rows of input codes.

    With delays the rows are a sequence from a reset, unless `held` gives what each delay holds in each row.
    """

    def __init__(self, network: FixedNetwork, codes: Ints, held: Mapping[str, Ints] | None = None) -> None:
        self.values: dict[str, Ints] = {INPUT: codes, **(held_codes(network, codes) if held is None else held)}
        #: Each layer's exact sums; in a loop, those of the first sweep.
        self.first_sums: dict[str, Ints] = {}
        self.saturated: dict[str, NDArray[np.bool_]] = {}
        self.sweeps = np.zeros(len(codes), np.int64)
        self._settled = np.zeros(len(codes), bool)
        #: The rows that `values` holds: in a loop, only those that have not come to rest.
        self._rows: Ints | slice = slice(None)
        last = self._steps(network.steps)
        for delay in network.delays:
            self._steps([delay.update])
        tail = [last if network.tail == "winner" else self._settled[:, np.newaxis]] if network.tail else []
        self.packets: Ints = np.hstack([self.values[network.readout.name], *tail])

    def _steps(self, steps: Sequence[Step]) -> Ints:
        for step in steps:
            if isinstance(step, Wiring):
                codes = np.hstack([self.values[name] for name in step.sources])[:, step.indices]
            elif isinstance(step, Loop):
                codes = self._loop(step)
            else:
                sums = self._sums(step.sums)
                self.first_sums.setdefault(step.name, sums)
                codes = self._finish(step, sums)
            self.values[step.name] = codes
        return codes

    def _sums(self, sums: Sums) -> Ints:
        return exact_sums(sums, self.values[sums.source], self.values[sums.divisor] if sums.divisor else None)

    def _finish(self, layer: Layer, sums: Ints) -> Ints:
        finish = layer.finish
        rounded = _rounded(sums, finish)
        codes = _looked_up(rounded, finish)
        if finish.unbounded:
            over = codes == layer.format.high
        elif finish.table is None and finish.segments is None and not finish.given:
            over = rounded > codes if finish.rectifies else rounded != codes
        else:
            return codes
        self.saturated.setdefault(layer.name, np.zeros(len(self.sweeps), bool))[self._rows] |= over.any(axis=1)
        return codes

    def _loop(self, loop: Loop) -> Ints:
        state, outer = self._steps([loop.start]).copy(), self.values
        rows, self._settled = np.arange(len(state)), np.zeros(len(state), bool)
        self.values = {name: outer[name] for step in loop.body for name in _reads(step) if name in outer}
        fixed_during = list(self.values)
        for sweep in range(1, loop.limit + 1):
            self._rows, before = rows, state[rows]
            state[rows] = after = self._sweep(loop, before.copy())
            moving = (after != before).any(axis=1)
            self._settled[rows], self.sweeps[rows] = ~moving, np.maximum(self.sweeps[rows], sweep)
            if not moving.any():
                break
            if not moving.all():
                rows, self.values = rows[moving], {name: self.values[name][moving] for name in fixed_during}
        self._rows, self.values = slice(None), outer
        return state

    def _sweep(self, loop: Loop, state: Ints) -> Ints:
        def updated(old: Ints, proposed: Ints) -> Ints:
            return np.where(proposed == 0, old, proposed) if loop.hold_on_zero else proposed

        self.values[loop.name] = state
        if loop.order is None:
            return updated(state, self._steps(loop.body))
        (layer,) = loop.body
        assert isinstance(layer, Layer)
        sums = np.empty_like(state)
        for i in loop.order:
            sums[:, [i]] = self._sums(layer.sums.only(i))
            state[:, [i]] = updated(state[:, [i]], self._finish(layer, sums[:, [i]]))
        self.first_sums.setdefault(layer.name, sums)
        return state


def _reads(step: Layer | Wiring) -> Sequence[str]:
    return step.sources if isinstance(step, Wiring) else (step.sums.source, step.sums.divisor or step.sums.source)


def held_codes(network: FixedNetwork, codes: Ints) -> dict[str, Ints]:
    """What each delay holds in each row of a sequence.

    A row at a time is slow, so many stretches start side by side from guessed states. Each runs on into the next
    until it meets a state that was already run from. Most networks forget their past, and then that is soon.
    """
    if not network.delays:
        return {}
    names, ends = [d.name for d in network.delays], np.cumsum([len(d.initial) for d in network.delays])
    states = np.tile(np.concatenate([delay.initial for delay in network.delays]), (len(codes) + 1, 1))

    def by_name(joined: Ints) -> dict[str, Ints]:
        return {name: joined[:, start:end] for name, start, end in zip(names, [0, *ends], ends, strict=False)}

    rows, done = np.arange(0, len(codes), max(_SHORTEST_STRETCH, len(codes) // _STRETCHES)), np.zeros(len(states), bool)
    while len(rows):
        values = Execution(network, codes[rows], by_name(states[rows])).values
        after = np.hstack([values[delay.update.name] for delay in network.delays])
        done[rows] = True
        rows += 1
        stale = (after != states[rows]).any(axis=1) | ~done[rows]
        states[rows] = after
        rows = rows[stale & (rows < len(codes))]
    return by_name(states[:-1])


def exact_sums(sums: Sums, x: Ints, divisor: Ints | None = None) -> Ints:
    weights = sums.weights
    match sums.fold:
        case "squared" | "absolute" if sums.scales is not None:
            size = np.square if sums.fold == "squared" else np.abs
            return np.asarray(sum(size(x[:, [i]] - weights[:, i]) * sums.scales[:, i] for i in range(x.shape[1])))
        case "quotient":
            assert divisor is not None
            above, below = np.transpose(sums.groups)
            d = divisor[:, below]
            quotients = (x[:, above] << sums.lift) // np.where(d == 0, 1, d)
            return np.where(d == 0, sums.bias, np.clip(quotients, sums.low, sums.high))
        case "lookup":
            assert sums.tables
            return look_up(x, sums.tables)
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
    return np.asarray(x @ weights.T)


def _rounded(sums: Ints, finish: Finish) -> Ints:
    if finish.shift <= 0:
        return sums << -finish.shift
    if finish.to_even:
        sums = sums - (~sums >> finish.shift & 1)
    return (sums + (1 << finish.shift - 1)) >> finish.shift


def _looked_up(rounded: Ints, finish: Finish) -> Ints:
    codes = rounded & finish.high if finish.wraps else np.minimum(np.maximum(rounded, finish.low), finish.high)
    if segments := finish.segments:
        k, along, bits = segments.locate(codes)
        return segments.bases[k] + (segments.rises[k] * along >> bits) >> segments.guard_bits
    return codes if finish.table is None else finish.table[codes - finish.low]


def finish_codes(sums: Ints, finish: Finish) -> Ints:
    return _looked_up(_rounded(sums, finish), finish)


def encode_rows(network: FixedNetwork, rows: ArrayLike) -> Ints:
    return network.input_format.encode(finite_rows(rows, network.input_width))


def run(network: FixedNetwork, codes: Ints) -> Run:
    packets, sweeps, saturated = [], [], []
    held = held_codes(network, codes)
    for rows in row_chunks(len(codes), network.input_width + sum(layer.sums.width for layer in network.layers())):
        execution = Execution(network, codes[rows], {name: states[rows] for name, states in held.items()})
        packets.append(execution.packets)
        sweeps.append(execution.sweeps)
        saturated.append(execution.saturated)
    joined = {name: np.concatenate([part[name] for part in saturated]) for name in saturated[0]}
    return Run(np.concatenate(packets), joined, np.concatenate(sweeps))


def fixed_answer(network: FixedNetwork, rows: ArrayLike) -> Answer:
    return read_packets(run(network, encode_rows(network, rows)).packets, network.readout.format, network.tail)
