"""Networks of op-amps, tanh pairs and resistors, all the amplifiers of transistors.

They are sized for the typical corner. Their equations hold the op-amp and the tanh stage as ngspice measures each alone
at the corner in use, so the check shows that the whole behaves as its cells say, and the score what the corner costs.
"""

from typing import ClassVar, Literal, Self

import numpy as np
import scipy
from numpy.typing import NDArray

from neurosil.analog.circuits.base import HEADROOM, staircase
from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.analog.circuits.opamp_mlp import OpAmpMlp
from neurosil.analog.devices import as_printed, conductances, resistors, round_time
from neurosil.analog.netlist import Netlist
from neurosil.analog.transistors.amplifiers import OpAmpBench, PairSettings, Tanh, TanhBench
from neurosil.analog.transistors.base import DEVICES, Conditions, TransistorCircuit, steps
from neurosil.analog.transistors.cells import LEAD_F, SUPPLIES, Cells, drive_clock
from neurosil.analog.transistors.process import SWING_V, VDD_V, VSS_V, Process
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.evaluate import Answer
from neurosil.core.graph import Graph
from neurosil.core.ranges import measure_ranges
from neurosil.core.records import Floats, Record

_REFERENCE_V = 0.5
#: No op-amp drives less than this, all its resistors taken together.
_LEAST_LOAD_OHM = 5e4
_INVERTER_OHM = 2e5
#: How near its rails an op-amp's output gets.
_OUTPUT_V = (VSS_V + 0.01, VDD_V - 0.02)
#: The op-amp's time constant with all its output fed back, with room for a slow corner.
_LAG_S = 3e-8


class _WideTanhBench(TanhBench):
    """From rail to rail, since a summer ahead of the pair may saturate."""

    def points(self) -> Floats:
        parts = steps(_OUTPUT_V[0], -0.3, 5), steps(-0.25, 0.25, 33), steps(0.3, _OUTPUT_V[1], 12)
        return np.concatenate(parts).reshape(-1, 1)

    def calibrated(self) -> Self:
        return self


class Measured(Record):
    """The cells, each alone in ngspice."""

    gain: float
    offset_v: float
    tanh_in_v: Floats
    tanh_out_v: Floats

    @classmethod
    def of(cls, process: Process) -> Self:
        opamp, pair = OpAmpBench.design(process, Conditions()), _WideTanhBench.design(process, PairSettings())
        gain, offset_v = opamp.gain_and_offset_v(opamp.measure())
        return cls(
            gain=gain, offset_v=offset_v, tanh_in_v=pair.points()[:, 0], tanh_out_v=pair.measure()[:, 0].round(5)
        )

    @property
    def fitted(self) -> Tanh:
        near = np.abs(self.tanh_in_v) <= 0.3
        return Tanh.fit(self.tanh_in_v[near], self.tanh_out_v[near])

    @property
    def tanh(self) -> scipy.interpolate.PchipInterpolator:
        return scipy.interpolate.PchipInterpolator(self.tanh_in_v, self.tanh_out_v)

    def summed(self, current: Floats, inputs: Floats | float, feedback: float) -> Floats:
        """An inverting summer's output, for the sum of G v, the sum of G, and the feedback conductance."""
        node = inputs + feedback
        return np.asarray((node * self.offset_v - current) / (feedback + node / self.gain))


class Summers(Record):
    """A layer of inverting summers. A positive value is a resistor from the inverted signal, and zero is no part."""

    name: str
    #: A row for each neuron, a column for each signal, and a last one for the reference.
    input_ohm: Floats
    feedback_ohm: float

    @classmethod
    def of(cls, name: str, gains: Floats, shift_v: Floats, least_ohm: float = 2 * _LEAST_LOAD_OHM) -> Self:
        """For out = gains @ signals + shift_v."""
        feedback_ohm = float(as_printed(max(least_ohm, _LEAST_LOAD_OHM * np.abs(gains).sum(axis=0).max())))
        table = np.column_stack([gains, shift_v / _REFERENCE_V])
        return cls(name=name, input_ohm=resistors(table / feedback_ohm), feedback_ohm=feedback_ohm)

    @property
    def nodes(self) -> list[str]:
        return [f"{self.name}_{j}" for j in range(len(self.input_ohm))]

    @property
    def transistors(self) -> int:
        return 7 * sum(self.input_ohm.shape)

    def wire(self, net: Netlist, cells: Cells, signals: list[str], feedback_f: float = LEAD_F) -> None:
        for signal, column in zip(signals, self.input_ohm.T, strict=False):
            if (column > 0).any():
                net.resistor(f"{signal}_in", signal, cells.inverting(net, f"{signal}_n", _INVERTER_OHM), _INVERTER_OHM)
        for out, row in zip(self.nodes, self.input_ohm, strict=True):
            virtual = cells.inverting(net, out, self.feedback_ohm, feedback_f)
            for signal, ohm in zip([*signals, "reference"], row, strict=True):
                if ohm:
                    net.resistor(f"{out}_{signal}", f"{signal}_n" if ohm > 0 else signal, virtual, abs(ohm))

    def settled(self, measured: Measured, signals: Floats) -> Floats:
        """Where the outputs would come to rest, if there were no rails."""
        inputs, reference = conductances(self.input_ohm), np.full((len(signals), 1), _REFERENCE_V)
        plain, inverted = np.hstack([signals, reference]), np.hstack([measured.summed(signals, 1, 1), -reference])
        current = inverted @ np.maximum(inputs, 0).T + plain @ np.maximum(-inputs, 0).T
        return measured.summed(current, np.abs(inputs).sum(axis=1), 1 / self.feedback_ohm)


class _Network(TransistorCircuit):
    measured: Measured

    def references(self, net: Netlist) -> None:
        net.voltage("reference", "reference", _REFERENCE_V)
        net.voltage("reference_n", "reference_n", -_REFERENCE_V)

    def activations(self, net: Netlist, cells: Cells, name: str, sums: list[str]) -> list[str]:
        stage, outputs = cells.tanh_stage(), [f"{name}_{j}" for j in range(len(sums))]
        for source, out in zip(sums, outputs, strict=True):
            net.place(out, stage, source, out, *SUPPLIES)
        return outputs

    def at(self, process: Process) -> Self:
        """The same parts, made at another corner."""
        return self.model_copy(update={"process": process, "measured": Measured.of(process)})


class MosLayer(Record):
    summers: Summers
    #: The graph's node that the layer gives, and whether through tanh stages.
    output: str
    squashed: bool
    #: volts = scale_v * value + shift_v.
    scale_v: float
    shift_v: float


class MosMlp(_Network):
    """Each neuron is a summer and a tanh stage. A sigmoid is the same stage, with its shift in the next biases."""

    circuit: Literal["mos-opamp-network"] = "mos-opamp-network"
    layers: tuple[MosLayer, ...]
    pick: Literal["min", "max"] | None

    title: ClassVar[str] = "op-amp and resistor network"
    tolerance_v: ClassVar[float] = 5e-3

    @classmethod
    def design(cls, graph: Graph, rows: Floats, process: Process) -> Self:
        chain = OpAmpMlp.layers_of(graph)
        for _, activation in chain:
            if activation and activation.function not in ("tanh", "sigmoid", "linear"):
                raise UnsupportedError(
                    f"Node '{activation.name}' is a {activation.function}, and the transistor level has only tanh and "
                    "sigmoid stages. Train with one of those, or use --level macromodel."
                )
        ranges, measured = measure_ranges(graph, rows, HEADROOM), Measured.of(process)
        curve, layers, settle_s = measured.fitted, [], 0.0

        def fitting_scale(name: str) -> float:
            return float(as_printed(SWING_V / (max(map(abs, ranges[name])) or 1.0)))

        input_scale_v = scale_v = fitting_scale(ops.INPUT)
        shift_v = 0.0
        for affine, activation in chain:
            output, gain = (activation.name, activation.gain) if activation else (affine.name, 1.0)
            squashed = activation is not None and activation.function != "linear"
            gains, bias = affine.weights / scale_v, affine.bias - affine.weights.sum(axis=1) * shift_v / scale_v
            if not squashed:
                scale_v, shift_v = fitting_scale(output), 0.0
                gain *= scale_v
            elif activation and activation.function == "sigmoid":
                scale_v, shift_v, gain = (
                    2 * curve.amplitude_v,
                    curve.middle_v - curve.amplitude_v,
                    gain * curve.scale_v / 2,
                )
            else:
                scale_v, shift_v, gain = curve.amplitude_v, curve.middle_v, gain * curve.scale_v
            summers = Summers.of(affine.name, gain * gains, gain * bias + squashed * curve.offset_v)
            layers.append(MosLayer(summers=summers, output=output, squashed=squashed, scale_v=scale_v, shift_v=shift_v))
            # A summer is slower than its op-amp by its noise gain. An inverter and a tanh stage add about four more.
            settle_s += summers.feedback_ohm * LEAD_F + (5 + np.abs(gain * gains).sum(axis=1).max()) * _LAG_S
        return cls(
            devices=DEVICES,
            slot_s=round_time(2e-6 + 8 * settle_s),
            input_scale_v=input_scale_v,
            process=process,
            measured=measured,
            layers=tuple(layers),
            pick=graph.output.pick if isinstance(graph.output, ops.Winner) else None,
        )

    def wire(self, net: Netlist, cells: Cells) -> None:
        self.references(net)
        signals = [f"{ops.INPUT}_{i}" for i in range(self.layers[0].summers.input_ohm.shape[1] - 1)]
        for layer in self.layers:
            layer.summers.wire(net, cells, signals)
            signals = layer.summers.nodes
            if layer.squashed:
                signals = self.activations(net, cells, layer.output, signals)

    def drive(self, net: Netlist, volts: Floats) -> None:
        for i, levels in enumerate(volts.T):
            staircase(net, f"{ops.INPUT}_{i}", levels, self.slot_s, self.slot_s / 10)

    def probes(self) -> list[str]:
        """Not the summers ahead of tanh stages, which are free to saturate."""
        names = [(layer.output if layer.squashed else layer.summers.name, layer) for layer in self.layers]
        return [f"{name}_{j}" for name, layer in names for j in range(len(layer.summers.nodes))]

    def read_times(self) -> Floats:
        return np.array([0.98 * self.slot_s])

    def equations(self, volts: Floats) -> Floats:
        nodes = []
        for layer in self.layers:
            volts = np.clip(layer.summers.settled(self.measured, volts), *_OUTPUT_V)
            nodes.append(volts := self.measured.tanh(volts) if layer.squashed else volts)
        return np.hstack(nodes)[:, np.newaxis]

    def predictable(self, volts: Floats, expected: Floats) -> NDArray[np.bool_]:
        """An unseen row may drive an output towards a rail, where the op-amp has no one gain."""
        return np.asarray(((expected > VSS_V + 0.15) & (expected < VDD_V - 0.2)).all(axis=2))

    def layer_values(self, readings: Floats) -> dict[str, Floats]:
        ends = np.cumsum([len(layer.summers.nodes) for layer in self.layers])
        parts = zip(self.layers, np.hsplit(readings[:, -1], ends[:-1]), strict=True)
        return {layer.output: (volts - layer.shift_v) / layer.scale_v for layer, volts in parts}

    def answer(self, readings: Floats) -> Answer:
        return Answer.of(self.layer_values(readings)[self.layers[-1].output], self.pick)

    def longest_step_s(self) -> float:
        return self.slot_s / 15

    def effort_s(self) -> float:
        count = sum(layer.summers.transistors + 12 * layer.squashed * len(layer.summers.nodes) for layer in self.layers)
        return float(0.2 * (count / 500) ** 1.5)


class MosHopfield(_Network):
    """tau du/dt = -u + W tanh(gain u) + b. Each neuron is a summer with a large feedback capacitor, and a tanh stage.

    To load a probe, a switch closes a stiff inverting loop round each summer, so the inputs are the probe's negative.
    """

    circuit: Literal["mos-rc"] = "mos-rc"
    summers: Summers
    node_f: float
    duration: float

    title: ClassVar[str] = "Hopfield RC network"
    tolerance_v: ClassVar[float] = 0.02
    options: ClassVar[str] = "method=gear reltol=1e-3 trtol=50 chgtol=1e-12"
    _TAU_S: ClassVar[float] = 2e-5
    _LOAD_S: ClassVar[float] = 1.6e-5
    _LOAD_OHM: ClassVar[float] = 4e4
    #: About what a closed switch has at ground. It counts twice, between two resistors.
    _SWITCH_OHM: ClassVar[float] = 1.5e3
    #: Any more, and weights that matter would need resistors too large to build.
    _FEEDBACK_OHM: ClassVar[float] = 5e5

    @classmethod
    def design(cls, dynamics: Dynamics, process: Process) -> Self:
        measured = Measured.of(process)
        curve = measured.fitted
        scale_v = float(as_printed(dynamics.gain * curve.scale_v))
        if scale_v > SWING_V:
            raise UnsupportedError(
                f"A gain of {dynamics.gain:g} needs states of {scale_v:.2f} V at the tanh pair, but the op-amps swing "
                f"{SWING_V} V. Lower the gain to {int(SWING_V / curve.scale_v)}, or use --level macromodel."
            )
        gains = scale_v * dynamics.weights / curve.amplitude_v
        shift_v = scale_v * dynamics.bias - gains.sum(axis=1) * curve.middle_v + curve.offset_v
        summers = Summers.of("state", gains, shift_v, cls._FEEDBACK_OHM)
        return cls(
            devices=DEVICES,
            slot_s=float(as_printed(cls._LOAD_S + (dynamics.duration + 0.1) * cls._TAU_S)),
            input_scale_v=-scale_v,
            process=process,
            measured=measured,
            summers=summers,
            node_f=float(as_printed(cls._TAU_S / summers.feedback_ohm)),
            duration=dynamics.duration,
        )

    def wire(self, net: Netlist, cells: Cells) -> None:
        self.references(net)
        self.summers.wire(net, cells, self.activations(net, cells, "activity", self.probes()), self.node_f)
        for i, node in enumerate(self.probes()):
            net.resistor(f"load{i}_in", f"input_{i}", f"load{i}", self._LOAD_OHM)
            net.resistor(f"load{i}_back", node, f"load{i}", self._LOAD_OHM)
            cells.gate(net, f"load{i}", f"load{i}", f"{node}_x", "load")

    def drive(self, net: Netlist, volts: Floats) -> None:
        edge_s = self._LOAD_S / 100
        drive_clock(net, "load", delay_s=0, edge_s=edge_s, high_s=self._LOAD_S - 1.5 * edge_s, period_s=self.slot_s)
        for i, levels in enumerate(volts.T):
            staircase(net, f"input_{i}", levels, self.slot_s, edge_s)

    def probes(self) -> list[str]:
        return self.summers.nodes

    def read_times(self) -> Floats:
        return self._LOAD_S + self._TAU_S * np.linspace(0, self.duration, 2 + int(4 * self.duration))[1:]

    def equations(self, volts: Floats) -> Floats:
        tanh = self.measured.tanh

        def target(u: Floats) -> Floats:
            return self.summers.settled(self.measured, tanh(np.clip(u, *_OUTPUT_V)))

        # While loading, the two resistors outweigh the feedback tenfold, so this iteration converges.
        u, share = -volts, (self._LOAD_OHM + 2 * self._SWITCH_OHM) / self.summers.feedback_ohm
        for _ in range(25):
            u = (share * target(u) - volts) / (1 + share)
        times = (self.read_times() - self._LOAD_S) / self._TAU_S
        solution = scipy.integrate.solve_ivp(
            lambda _, flat: target(flat.reshape(volts.shape)).ravel() - flat,
            (0, times[-1]),
            u.ravel(),
            t_eval=times,
            rtol=1e-6,
            atol=1e-7,
        )
        return np.asarray(solution.y.reshape(*volts.shape, len(times)).transpose(0, 2, 1))

    def predictable(self, volts: Floats, expected: Floats) -> NDArray[np.bool_]:
        """Up to the time at which the cells' millivolt errors have grown to the tolerance, or a state nears a rail."""
        nudges = 2e-3 * np.random.default_rng(0).normal(size=(3, volts.shape[1]))
        drift = np.max([np.abs(self.equations(volts + nudge) - expected).max(axis=2) for nudge in nudges], axis=0)
        lost = (drift > self.tolerance_v) | (np.abs(expected).max(axis=2) > SWING_V + 0.1)
        return np.asarray(~np.logical_or.accumulate(lost, axis=1))

    def answer(self, readings: Floats) -> Answer:
        return Answer(np.sign(readings[:, -1]))

    def longest_step_s(self) -> float:
        return self._TAU_S / 10

    def effort_s(self) -> float:
        return float(0.1 * (self.duration + 2) * (len(self.probes()) / 16) ** 1.7)
