"""From a network in integers to the circuit that gives the same bits."""

from collections.abc import Sequence
from functools import partial

import numpy as np

from neurosil.core.ops import INPUT
from neurosil.digital.formats import Format
from neurosil.digital.network import FixedNetwork, Layer, Loop, Step, Sums, Wiring
from neurosil.digital.reference import finish_codes
from neurosil.digital.unrolled.cells import WIRE, Circuit, Lane
from neurosil.digital.unrolled.choices import at_least, clamped, equal, looked_up, select, tournament
from neurosil.digital.unrolled.functions import along_segments, quotient
from neurosil.digital.unrolled.matrices import matrix_product
from neurosil.digital.unrolled.values import Value, floor_shift, low_bits, product, rebased, weighted_sum, word
from neurosil.digital.unrolled.votes import counted, counts_votes, truth_tables


def lower(network: FixedNetwork, lane_bits: int, *, tail_only: bool = False) -> Circuit:
    """The circuit reads input k from the low bits of lane k of the bus x. Its outputs are the words of a packet."""
    return _Lowering(network, tail_only).build(lane_bits)


class _Lowering:
    def __init__(self, network: FixedNetwork, tail_only: bool) -> None:
        table_inputs = [layer.sums.tables.bits.shape[1] for layer in network.layers() if layer.sums.tables]
        self.network, self.circuit = network, Circuit(lut_inputs=4 if max(table_inputs, default=6) <= 4 else 6)
        #: The step whose values leave the circuit.
        self.sent = None if tail_only else network.readout.name
        self.values: dict[str, list[Value]] = {}
        self.settled = Value.constant(0)

    def build(self, lane_bits: int) -> Circuit:
        network, circuit = self.network, self.circuit
        self.values[INPUT] = [self._input(k * lane_bits, network.input_format) for k in range(network.input_width)]
        for delay in network.delays:
            circuit.label, low, high = delay.name, delay.format.low, delay.format.high
            states = [circuit.state(high - low, int(code) - low) for code in delay.initial]
            self.values[delay.name] = [Value.of(state, offset=low) for state in states]
        last = self._steps(network.steps)
        for delay in network.delays:
            for held, update in zip(self.values[delay.name], self._layer(delay.update), strict=True):
                assert held.cell
                held.cell.operands = (word(circuit, update, held.offset),)
        circuit.label = "output"
        if self.sent:
            circuit.outputs += [self._output(value, network.readout.format) for value in self.values[self.sent]]
        if network.tail:
            circuit.outputs.append(Lane(word(circuit, last[0] if network.tail == "winner" else self.settled, 0)))
        return circuit

    def _input(self, first: int, held_in: Format) -> Value:
        """With its sign bit inverted, a two's-complement code is its distance from the lowest code."""
        expression = f"x[{first + held_in.bits}:{first}]" + f" ^ {-held_in.low}" * held_in.signed
        return Value.of(self.circuit.cell(expression, (), held_in.high - held_in.low, WIRE), offset=held_in.low)

    def _output(self, value: Value, held_in: Format) -> Lane:
        cell = word(self.circuit, value, held_in.low)
        if not held_in.signed:
            return Lane(cell)
        return Lane(self.circuit.cell(f"{{0}} ^ {-held_in.low}", (cell,), (1 << held_in.bits) - 1, WIRE), signed=True)

    def _steps(self, steps: Sequence[Step]) -> list[Value]:
        values = self.values[INPUT]
        for step in steps:
            if isinstance(step, Wiring):
                joined = [value for name in step.sources for value in self.values[name]]
                values = [joined[k] for k in step.indices]
            else:
                values = self._loop(step) if isinstance(step, Loop) else self._layer(step)
            if step.name == self.sent:  # so that the port and a winner's comparisons share one form of the scores
                values = [rebased(self.circuit, value, step.format.low) for value in values]
            self.values[step.name] = values
        return values

    def _layer(self, layer: Layer, sums: Sums | None = None) -> list[Value]:
        self.circuit.label, sums = layer.name, sums or layer.sums
        x = self.values[sums.source]
        if counts_votes(sums, x, layer.format):
            finish, rows = partial(finish_codes, finish=layer.finish), zip(sums.weights, sums.bias, strict=True)
            return [counted(self.circuit, weights.tolist(), x, int(bias), finish) for weights, bias in rows]
        return [self._finish(total.within(sums.low, sums.high), layer) for total in self._sums(sums)]

    def _sums(self, sums: Sums) -> list[Value]:
        circuit, x = self.circuit, self.values[sums.source]
        groups = [[x[k] for k in group] for group in sums.groups] if sums.divisor is None else []
        match sums.fold:
            case "affine":
                return matrix_product(circuit, sums.weights, x, sums.bias.tolist())
            case "lookup":
                assert sums.tables
                return truth_tables(circuit, sums.tables, x)
            case "squared":
                return self._squared_distances(sums, x)
            case "absolute":
                return self._absolute_distances(sums, x)
            case "sum":
                return [weighted_sum(circuit, [(1, value) for value in group]) for group in groups]
            case "difference":
                return [weighted_sum(circuit, [(1, first), *((-1, v) for v in rest)]) for first, *rest in groups]
            case "min" | "max":
                return [tournament(circuit, group, greatest=sums.fold == "max")[0] for group in groups]
            case "argmin" | "argmax":
                return [tournament(circuit, x, greatest=sums.fold == "argmax")[1]]
            case "product":
                return [product(circuit, a, b) for a, b in groups]
            case "quotient":
                assert sums.divisor
                divisors = self.values[sums.divisor]
                return [
                    quotient(circuit, x[i].times(1 << sums.lift), divisors[j], sums.low, sums.high, int(on_zero))
                    for (i, j), on_zero in zip(sums.groups, sums.bias, strict=True)
                ]

    def _squared_distances(self, sums: Sums, x: list[Value]) -> list[Value]:
        """(x - c)**2 is x**2 - 2cx + c**2: one squarer for each input, however many centres there are."""
        circuit, centres, squares = self.circuit, sums.weights, [product(self.circuit, v, v) for v in x]
        if sums.scales is None:
            scales, squares = np.ones((len(centres), 1), np.int64), [weighted_sum(circuit, [(1, v) for v in squares])]
        else:
            scales = sums.scales
        weights = np.hstack([scales, -2 * scales * centres])
        return matrix_product(circuit, weights, squares + x, (scales * centres * centres).sum(axis=1).tolist())

    def _absolute_distances(self, sums: Sums, x: list[Value]) -> list[Value]:
        """|x - c| is 2 max(x, c) - x - c."""
        circuit, scales = self.circuit, np.ones_like(sums.weights) if sums.scales is None else sums.scales
        distances = []
        for centre, row, rest in zip(
            sums.weights.tolist(),
            scales.tolist(),
            matrix_product(circuit, -scales, x, (-scales * sums.weights).sum(axis=1).tolist()),
            strict=True,
        ):
            greater = [
                select(circuit, at_least(circuit, v, c), v, Value.constant(c)) for v, c in zip(x, centre, strict=True)
            ]
            distances.append(weighted_sum(circuit, [(1, rest), *zip((2 * s for s in row), greater, strict=True)]))
        return distances

    def _finish(self, total: Value, layer: Layer) -> Value:
        circuit, finish = self.circuit, layer.finish
        if finish.shift > 0:
            if finish.to_even:
                odd = low_bits(circuit, floor_shift(circuit, total, finish.shift), 1)
                total = weighted_sum(circuit, [(1, total), (1, odd)], -1)
            total = total.plus(1 << finish.shift - 1)
        shift = finish.shift
        if finish.wraps:
            total, shift = low_bits(circuit, floor_shift(circuit, total, shift), finish.high.bit_length()), 0
        if finish.table is not None:
            return looked_up(circuit, total, finish.table, finish.low, shift)
        code = clamped(circuit, total, finish.low, finish.high, shift)
        if finish.segments is None:
            return code
        return along_segments(circuit, code, finish.segments).within(layer.format.low, layer.format.high)

    def _loop(self, loop: Loop) -> list[Value]:
        """Every sweep up to the limit is built. A state at rest passes through the remaining ones unchanged."""
        circuit = self.circuit

        def updated(old: Value, proposed: Value) -> Value:
            if not loop.hold_on_zero:
                return proposed
            return select(circuit, equal(circuit, proposed, Value.constant(0)), old, proposed)

        before = state = self._layer(loop.start)
        for _ in range(loop.limit):
            before = state
            self.values[loop.name] = state = before.copy()
            if loop.order is None:
                state = list(map(updated, state, self._steps(loop.body), strict=True))
            else:
                (layer,) = loop.body
                assert isinstance(layer, Layer)
                for i in loop.order:
                    state[i] = updated(state[i], self._layer(layer, layer.sums.only(i))[0])
        same = [(1, equal(circuit, old, new)) for old, new in zip(before, state, strict=True)]
        self.settled = at_least(circuit, weighted_sum(circuit, same), len(same))
        return state
