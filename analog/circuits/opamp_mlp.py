"""A multilayer network of op-amp summers and resistors."""

from typing import ClassVar, Literal, Self

import numpy as np

from neurosil.analog import cells
from neurosil.analog.circuits.base import HEADROOM, INPUT_HEADROOM, Circuit, staircase
from neurosil.analog.circuits.macromodels import Flaws, Shelf
from neurosil.analog.devices import (
    SETTLING,
    UNIT_OHM,
    Devices,
    as_printed,
    conductances,
    for_all,
    nth,
    round_time,
    row_sums,
    summer_resistors,
)
from neurosil.analog.netlist import Netlist
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.evaluate import Answer
from neurosil.core.functions import FUNCTIONS, FunctionName
from neurosil.core.graph import Graph
from neurosil.core.ranges import measure_ranges
from neurosil.core.records import Floats, Record

_REFERENCE_V = 1.0
_ACTIVATION_V = 2.0


class Shaper(Record):
    """out = amplitude_v * function(gain_per_v * in)."""

    name: str
    function: FunctionName
    gain_per_v: float
    amplitude_v: float


class Layer(Record):
    name: str
    #: A row for each neuron, a column for each input, and a last one for the bias, fed from the reference.
    #: The summer inverts, so a positive value is a resistor from the inverted signal. Zero is no part.
    input_ohm: Floats
    feedback_ohm: Floats
    #: Volts per unit of the graph's value, at the layer's output.
    scale_v: float
    shaper: Shaper | None
    offset_v: Floats = for_all(0.0)
    inverter_in_ohm: Floats = for_all(UNIT_OHM)
    inverter_back_ohm: Floats = for_all(UNIT_OHM)
    inverter_offset_v: Floats = for_all(0.0)

    @property
    def output(self) -> str:
        return self.shaper.name if self.shaper else self.name


class OpAmpMlp(Circuit):
    """Each neuron is an inverting summer and a shaping stage. An inverter gives each signal's other polarity."""

    circuit: Literal["opamp"] = "opamp"
    layers: tuple[Layer, ...]
    #: For the slew rate. The layers hold the offsets.
    flaws: Flaws = Flaws.of(Devices.at("ideal"))
    #: A classifier's winner is read as the highest (or lowest) output voltage.
    pick: Literal["min", "max"] | None

    title: ClassVar[str] = "op-amp and resistor network"
    tolerance_v: ClassVar[float] = 1e-4

    @staticmethod
    def layers_of(graph: Graph) -> list[tuple[ops.Affine, ops.Map | None]]:
        """Refuses, naming the node, a graph that is not a chain of sums and activations."""
        layers: list[tuple[ops.Affine, ops.Map | None]] = []
        source = ops.INPUT
        for node in graph.nodes:
            chained = node.inputs == (source,)
            if chained and isinstance(node, ops.Affine):
                layers.append((node, None))
            elif (
                chained and isinstance(node, ops.Map) and node.function in cells.SHAPES and layers and not layers[-1][1]
            ):
                layers[-1] = layers[-1][0], node
            elif not (chained and layers and isinstance(node, ops.Winner) and node is graph.output):
                raise UnsupportedError(f"Node '{node.name}', a {type(node).__name__}, has no op-amp circuit.")
            source = node.name
        return layers

    @classmethod
    def design(cls, graph: Graph, rows: Floats, devices: Devices) -> Self:
        """Scale each layer so that its values on `rows` stay well inside the rails."""
        ranges = measure_ranges(graph, rows, HEADROOM)
        ranges[ops.INPUT] = 0.0, INPUT_HEADROOM * float(np.abs(rows).max())

        def fitting_scale(name: str) -> float:
            return float(as_printed(devices.swing_v / (max(map(abs, ranges[name])) or 1.0)))

        layers, settle_s, flaws = [], 2 * devices.lag_s, Flaws.of(devices)
        offset_v, slewing_s = np.array(flaws.offset_v), 2 * devices.swing_v / flaws.slew_v_per_s
        input_scale_v = scale_v = fitting_scale(ops.INPUT)
        for affine, activation in cls.layers_of(graph):
            sum_scale_v = fitting_scale(affine.name)
            gains = sum_scale_v * np.column_stack([affine.weights / scale_v, affine.bias / _REFERENCE_V])
            input_ohm, feedback_ohm = summer_resistors(gains)
            shaper, scale_v = None, sum_scale_v
            if activation:
                bounded = FUNCTIONS[activation.function].limits is not None
                scale_v = _ACTIVATION_V if bounded else sum_scale_v / activation.gain
                shaper = Shaper(
                    name=activation.name,
                    function=activation.function,
                    gain_per_v=float(as_printed(activation.gain / sum_scale_v)) if bounded else 1.0,
                    amplitude_v=_ACTIVATION_V if bounded else 1.0,
                )
            layers.append(
                Layer(
                    name=affine.name,
                    input_ohm=input_ohm,
                    feedback_ohm=feedback_ohm,
                    scale_v=scale_v,
                    shaper=shaper,
                    offset_v=offset_v,
                    inverter_offset_v=offset_v,
                )
            )
            # A summer is slower than its op-amp by its noise gain, and an inverter by two.
            settle_s += (3 + np.abs(gains).sum(axis=1).max()) * devices.lag_s
        return cls(
            devices=devices,
            slot_s=round_time(SETTLING * settle_s + 2 * len(layers) * slewing_s),
            flaws=flaws,
            input_scale_v=input_scale_v,
            layers=tuple(layers),
            pick=graph.output.pick if isinstance(graph.output, ops.Winner) else None,
        )

    def netlist(self) -> Netlist:
        net, opamp = Netlist(), Shelf(self.devices, self.flaws).opamp(0.0)
        net.voltage("reference", "reference", _REFERENCE_V)
        net.voltage("reference_n", "reference_n", -_REFERENCE_V)
        source = ops.INPUT
        for layer in self.layers:
            signals = [f"{source}_{i}" for i in range(layer.input_ohm.shape[1] - 1)]
            for i in np.flatnonzero((layer.input_ohm[:, :-1] > 0).any(axis=0)).tolist():
                signal = signals[i]
                net.resistor(f"{signal}_in", signal, f"{signal}_nx", nth(layer.inverter_in_ohm, i))
                net.resistor(f"{signal}_back", f"{signal}_nx", f"{signal}_n", nth(layer.inverter_back_ohm, i))
                net.place(
                    f"{signal}_n",
                    opamp,
                    cells.offset(net, f"{signal}_nx", nth(layer.inverter_offset_v, i)),
                    f"{signal}_n",
                )
            stage = layer.shaper and cells.shaper(**layer.shaper.model_dump())
            for j, row in enumerate(layer.input_ohm):
                out = f"{layer.name}_{j}"
                for signal, ohm in zip([*signals, "reference"], row, strict=True):
                    if ohm:
                        net.resistor(f"{out}_{signal}", f"{signal}_n" if ohm > 0 else signal, f"{out}_x", abs(ohm))
                net.resistor(f"{out}_feedback", f"{out}_x", out, layer.feedback_ohm[j])
                net.place(out, opamp, cells.offset(net, f"{out}_x", nth(layer.offset_v, j)), out)
                if stage:
                    net.place(f"{layer.output}_{j}", stage, out, f"{layer.output}_{j}")
            source = layer.output
        return net

    def drive(self, net: Netlist, volts: Floats) -> None:
        for i, levels in enumerate(volts.T):
            staircase(net, f"{ops.INPUT}_{i}", levels, self.slot_s, self.slot_s / 50)

    def probes(self) -> list[str]:
        stages = [(name, layer) for layer in self.layers for name in dict.fromkeys([layer.name, layer.output])]
        return [f"{name}_{j}" for name, layer in stages for j in range(len(layer.input_ohm))]

    def read_times(self) -> Floats:
        return np.array([0.98 * self.slot_s])

    def equations(self, volts: Floats) -> Floats:
        """A summer of open-loop gain A settles at -sum(G v) / (Gf + (Gf + sum G) / A), or at a rail."""
        gain, nodes = self.devices.gain, []
        for layer in self.layers:
            inputs, feedback = conductances(layer.input_ohm), 1 / layer.feedback_ohm
            ratio = layer.inverter_back_ohm / layer.inverter_in_ohm
            inverted = self.devices.clip(
                -(ratio * volts + (1 + ratio) * layer.inverter_offset_v) / (1 + (1 + ratio) / gain)
            )
            weights, total = inputs.swapaxes(-1, -2), feedback + row_sums(inputs)
            current = inverted @ weights[..., :-1, :].clip(min=0) - volts @ weights[..., :-1, :].clip(max=0)
            current += total * layer.offset_v - _REFERENCE_V * weights[..., -1:, :]
            volts = self.devices.clip(-current / (feedback + total / gain))
            nodes.append(volts)
            if shaper := layer.shaper:
                volts = shaper.amplitude_v * FUNCTIONS[shaper.function].apply(shaper.gain_per_v * volts)
                nodes.append(volts)
        return np.concatenate(nodes, axis=-1)[..., np.newaxis, :]

    def layer_values(self, readings: Floats) -> dict[str, Floats]:
        """Each layer's outputs in the graph's units, by the name of the graph's node."""
        values, end = {}, 0
        for layer in self.layers:
            width = len(layer.input_ohm)
            end += width * (2 if layer.shaper else 1)
            values[layer.output] = readings[:, -1, end - width : end] / layer.scale_v
        return values

    def answer(self, readings: Floats) -> Answer:
        return Answer.of(self.layer_values(readings)[self.layers[-1].output], self.pick)

    def longest_step_s(self) -> float:
        return self.slot_s / 20

    def effort_s(self) -> float:
        parts = sum(np.count_nonzero(layer.input_ohm) + 10 * sum(layer.input_ohm.shape) for layer in self.layers)
        return float(0.004 * (parts / 700) ** 1.2)
