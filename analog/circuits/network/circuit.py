"""A network of stages: its netlist, its clocks and its equations."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from typing import Annotated, ClassVar, Literal

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from neurosil.analog.circuits.base import Circuit, staircase
from neurosil.analog.circuits.macromodels import Flaws, Shelf
from neurosil.analog.circuits.network.stages import Cells, Stage, Static, Summers, Tile, per_vector
from neurosil.analog.circuits.network.stores import GAP, Clocked, Delays, Loop, Relaxing
from neurosil.analog.circuits.network.trajectory import trajectory
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.core.evaluate import Answer
from neurosil.core.ops import INPUT
from neurosil.core.records import Floats, Record

type AnyStage = Annotated[Summers | Cells | Tile | Delays | Clocked | Relaxing, Field(discriminator="kind")]
REFERENCE, REFERENCE_V = "reference", 1.0
# The equations of a held voltage are good to a few microvolts, and the others to far less.
_NUDGE_V, _HELD_NUDGE_V = 1e-7, 5e-6
# A state that is this near its next value has come to rest.
_AT_REST_V = 0.02


class Tap(Record):
    """Where a value of the graph can be read."""

    nodes: tuple[str, ...]
    #: Volts per unit.
    scale_v: Floats


class StagedCircuit(Circuit):
    """Stages in the order in which they settle. Each slot applies one row, runs any loops, and is read once."""

    flaws: Flaws
    input_width: int
    stages: tuple[AnyStage, ...]
    #: By the names of the graph's nodes.
    taps: dict[str, Tap]
    readout: str
    #: The tap of a final winner-take-all, or of a final clocked loop's next state.
    winner: str | None = None
    next_state: str | None = None
    #: The outputs are whole numbers, as a memory's are, and are read as the nearest.
    whole_outputs: bool = False
    #: The time that a switch is given to charge a capacitor.
    tick_s: float

    def walk(self) -> Iterator[AnyStage]:
        """Every stage, each loop followed by its body."""
        for stage in self.stages:
            yield stage
            if isinstance(stage, Loop):
                yield from stage.body

    @property
    def in_time(self) -> bool:
        return any(isinstance(stage, Delays) for stage in self.stages)

    def netlist(self) -> Netlist:
        net, shelf = Netlist(), Shelf(self.devices, self.flaws)
        net.voltage(REFERENCE, REFERENCE, REFERENCE_V)
        for stage in self.walk():
            stage.place(net, shelf)
        return net

    def drive(self, net: Netlist, volts: Floats) -> None:
        edge_s = GAP * self.tick_s / 2
        for i, levels in enumerate(volts.T):
            staircase(net, f"{INPUT}_{i}", levels, self.slot_s, self.tick_s)
        slot_starts_s: Floats = self.slot_s * np.arange(len(volts), dtype=float)[:, np.newaxis]
        for stage in self.stages:
            if not isinstance(stage, Static):
                for node, windows in stage.windows(slot_starts_s, self.slot_s, self.tick_s).items():
                    times = (windows[:, :, np.newaxis] + [0, edge_s]).ravel()
                    if len(times):
                        net.piecewise(node, times, np.tile([0.0, 1.0, 1.0, 0.0], len(windows)))
                    else:
                        net.voltage(node, node, 0.0)

    def probes(self) -> list[str]:
        last = dict.fromkeys(self.taps[self.readout].nodes)
        return [*dict.fromkeys(node for tap in self.taps.values() for node in tap.nodes if node not in last), *last]

    def read_times(self) -> Floats:
        return np.array([self.slot_s - self.tick_s])

    def equations(self, volts: Floats) -> Floats:
        """`volts` may have leading axes, to match those of the device values."""
        return _Solver(self).readings(volts)

    def predictable(self, volts: Floats, expected: Floats) -> NDArray[np.bool_]:
        """Not where microvolts at each amplifier move a probe past the tolerance, as at a comparator's threshold."""
        size_v = _NUDGE_V if all(isinstance(stage, Static) for stage in self.stages) else _HELD_NUDGE_V
        drift = np.max(
            [np.abs(_Solver(self, nudge_v).readings(volts) - expected) for nudge_v in (size_v, -size_v)],
            axis=(0, 3),
        )
        return np.asarray((np.maximum.accumulate(drift) if self.in_time else drift) < self.tolerance_v)

    def _volts_at(self, readings: Floats, name: str) -> Floats:
        place = {node: k for k, node in enumerate(self.probes())}
        return readings[..., -1, [place[node] for node in self.taps[name].nodes]]

    def layer_values(self, readings: Floats) -> dict[str, Floats]:
        return {
            name: self._volts_at(readings, name) / tap.scale_v
            for name, tap in self.taps.items()
            if name not in (self.winner, self.next_state)
        }

    def answer(self, readings: Floats) -> Answer:
        volts, winner, settled = self._volts_at(readings, self.readout), None, None
        if self.winner:
            winner = self._volts_at(readings, self.winner).argmax(axis=-1)
        if self.next_state:
            settled = np.abs(self._volts_at(readings, self.next_state) - volts).max(axis=-1) < _AT_REST_V
        values = volts / self.taps[self.readout].scale_v
        # An offset must not turn "no answer" into a sign.
        return Answer(np.round(values) if self.whole_outputs else values, winner, settled)

    def solver_options(self) -> str:
        relaxes = any(isinstance(stage, Relaxing) for stage in self.stages)
        return "method=gear reltol=1e-5 trtol=7 chgtol=1e-11" if relaxes else self.options

    def longest_step_s(self) -> float:
        steps_s = [stage.period_s / 10 for stage in self.stages if isinstance(stage, Clocked)]
        steps_s += [
            stage.running_s / max(200, min(20 * stage.duration, 2000))
            for stage in self.stages
            if isinstance(stage, Relaxing)
        ]
        return min(self.slot_s / 20, max(steps_s, default=self.slot_s))

    def effort_s(self) -> float:
        parts = self.input_width + sum(
            10 * len(stage.offset_v) + stage.resistor_count() if isinstance(stage, Static) else 30 * len(stage.offset_v)
            for stage in self.walk()
        )
        clocks = sum(stage.clock_count for stage in self.stages if isinstance(stage, Clocked))
        relaxing = sum(isinstance(stage, Relaxing) for stage in self.stages)
        return float(0.013 * (parts / 700) ** 1.3 * (1 + 2 * self.in_time + 2 * clocks + 20 * relaxing))


class NetworkCircuit(StagedCircuit):
    circuit: Literal["network"] = "network"
    title: ClassVar[str] = "op-amp and function-cell network"


class CrossbarCircuit(StagedCircuit):
    circuit: Literal["crossbar"] = "crossbar"
    title: ClassVar[str] = "tiled resistive crossbar network"


class _Solver:
    """Fills a table of every node's voltage, shaped (vector, node), stage by stage."""

    def __init__(self, circuit: StagedCircuit, nudge_v: float = 0.0) -> None:
        self.circuit, self.nudge_v, self.rng = circuit, nudge_v, np.random.default_rng(0)
        nodes = [*(f"{INPUT}_{i}" for i in range(circuit.input_width)), REFERENCE, GROUND]
        nodes += [node for stage in circuit.walk() for node in stage.outputs]
        self.columns = {node: k for k, node in enumerate(nodes)}
        self.steps = [self._step(stage) for stage in circuit.stages]

    def readings(self, volts: Floats) -> Floats:
        circuit = self.circuit
        table = np.zeros((*volts.shape[:-1], len(self.columns)))
        table[..., : circuit.input_width], table[..., self.columns[REFERENCE]] = volts, REFERENCE_V
        delays = [(stage, self._at(stage.sources)) for stage in circuit.stages if isinstance(stage, Delays)]
        self.captured: dict[str, Floats] = {}
        for rows in np.split(table, table.shape[-2], axis=-2) if delays else [table]:
            for step in self.steps:
                step(rows)
            self.captured = {stage.name: rows[..., sources] for stage, sources in delays}
        return table[..., np.newaxis, self._at(circuit.probes())]

    def _at(self, nodes: Sequence[str]) -> NDArray[np.intp]:
        return np.array([self.columns[node] for node in nodes], np.intp)

    def _offsets(self, stage: Stage) -> Floats:
        return np.asarray(stage.offset_v + self.nudge_v * self.rng.normal(size=stage.offset_v.shape[-1]))

    def _step(self, stage: AnyStage) -> Callable[[Floats], None]:
        circuit, sources, outputs = self.circuit, self._at(stage.sources), self._at(stage.outputs)
        if isinstance(stage, Static):
            transfer = stage.model_copy(update={"offset_v": self._offsets(stage)}).transfer(circuit.devices)

            def settle(table: Floats) -> None:
                table[..., outputs] = transfer(table[..., sources])

            return settle

        starts, offset_v = self._at(stage.starts), per_vector(self._offsets(stage))
        body = [self._step(inner) for inner in stage.body] if isinstance(stage, Loop) else []

        def present(table: Floats, held: Floats) -> Floats:
            """Put the state on the buffers, and give the next one."""
            table[..., outputs] = circuit.devices.clip(held + offset_v)
            for step in body:
                step(table)
            return table[..., sources]

        def run(table: Floats) -> None:
            held, until_read_s = table[..., starts], circuit.slot_s - circuit.tick_s
            if isinstance(stage, Delays):
                held = self.captured.get(stage.name, held)
            elif isinstance(stage, Clocked):
                for clock in range(stage.clock_count):
                    held = held - per_vector(stage.droop_v(stage.period_s))
                    held = np.where(stage.turns == clock % stage.turn_count, present(table, held), held)
            else:
                held = self._relaxed(stage, held, lambda state: present(table, state))
            if isinstance(stage, Loop):
                until_read_s -= stage.start_s + stage.running_s
            present(table, held - per_vector(stage.droop_v(until_read_s)))

        return run

    def _relaxed(self, stage: Relaxing, start: Floats, drive: Callable[[Floats], Floats]) -> Floats:
        ohm = per_vector(stage.charging_ohm) + self.circuit.devices.switch_on_ohm
        rate, leak_v = stage.running_s / (ohm * per_vector(stage.hold_f)), ohm * per_vector(stage.leakage_a)

        return deque(trajectory(lambda state: rate * (drive(state) - state - leak_v), start, 1.0, rtol=1e-8), 1)[0]
