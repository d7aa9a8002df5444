"""Benches of the cells that need clocks: the switch, the integrator and the winner-take-all."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from neurosil.analog.characteristic import Block, Characteristic, Plot
from neurosil.analog.circuits.base import staircase
from neurosil.analog.circuits.sc_integrator import IntegratorSettings, ScIntegrator
from neurosil.analog.decks import SpiceRun
from neurosil.analog.devices import Clocks
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.analog.transistors.amplifiers import OpAmpBench
from neurosil.analog.transistors.base import DEVICES, Conditions, Sweep, TransistorCircuit, steps
from neurosil.analog.transistors.cells import SUPPLIES, Cells, drive_clock
from neurosil.analog.transistors.process import SWING_V, VDD_V, VSS_V, Process
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

_EDGE_S = 5e-9
_PROBE_A, _HOLD_F = 2e-8, 1e-12


class SwitchBench(Sweep):
    """One switch samples the input on a capacitor. Another stays closed, with a small current through it."""

    circuit: Literal["mos-switch"] = "mos-switch"

    title: ClassVar[str] = "MOS switch"
    tolerance_v: ClassVar[float] = 5e-3
    options: ClassVar[str] = "method=gear reltol=1e-5"

    def wire(self, net: Netlist, cells: Cells) -> None:
        cells.gate(net, "sample", "input", "held", "track")
        net.capacitor("held", "held", GROUND, _HOLD_F)
        net.place("closed", cells.switch(), "input", "through", "vdd", "vss", *SUPPLIES)
        net.current("through", "through", _PROBE_A)

    def drive(self, net: Netlist, volts: Floats) -> None:
        super().drive(net, volts)
        drive_clock(
            net, "track", delay_s=0.1 * self.hold_s, edge_s=_EDGE_S, high_s=0.7 * self.hold_s, period_s=self.hold_s
        )

    def points(self) -> Floats:
        return steps(-SWING_V, SWING_V, 23)[:, np.newaxis]

    def probes(self) -> list[str]:
        return ["through", "held"]

    def law(self, points: Floats) -> Floats:
        return np.hstack([points, points])

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        x, (drop, step) = self.points()[:, 0], (readings - expected)[0].T
        plots = (
            Plot(x, drop / _PROBE_A / 1e3, None, "signal, V", "on resistance, kohm"),
            Plot(x, 1e3 * step, None, "signal, V", "step on opening into 1 pF, mV"),
        )
        figures = {"most_on_ohm": drop.max() / _PROBE_A, "most_injected_coulomb": np.abs(step).max() * _HOLD_F}
        return Characteristic(plots, figures)


class MosIntegratorSettings(Conditions):
    sampling_f: float = Field(default=1e-12, ge=1e-13, le=2e-12)
    integrating_f: float = Field(default=1e-11, ge=1e-12, le=1e-9)
    #: Faster, and the charge has no time to move through switches at the slow corner.
    clock_hz: float = Field(default=1e6, ge=1e3, le=1e6)
    clocks: int = Field(default=200, ge=1, le=5000)
    #: The test input is a sine.
    amplitude_v: float = Field(default=0.2, ge=0, le=SWING_V)
    signal_hz: float = Field(default=2e4, ge=0)


class MosIntegrator(TransistorCircuit, Block):
    """The parasitic-insensitive integrator. Its formula has the op-amp's measured gain, and no term for the switches.

    A vector is the sequence of input samples. Before it, a switch empties the integrator while the supplies come up.
    """

    circuit: Literal["mos-integrator"] = "mos-integrator"
    settings: MosIntegratorSettings
    clocks: Clocks

    title: ClassVar[str] = "switched-capacitor integrator"
    tolerance_v: ClassVar[float] = 2e-3
    options: ClassVar[str] = "method=gear reltol=1e-5"
    _RESET_CLOCKS: ClassVar[int] = 4

    @classmethod
    def design(cls, process: Process, settings: MosIntegratorSettings) -> Self:
        opamp = OpAmpBench.design(process, Conditions(temperature_c=settings.temperature_c))
        period_s = 1 / settings.clock_hz
        design = cls(
            devices=DEVICES.model_copy(update={"gain": opamp.gain_and_offset_v(opamp.measure())[0]}),
            slot_s=(settings.clocks + cls._RESET_CLOCKS) * period_s,
            process=process,
            settings=settings,
            clocks=Clocks.of(period_s),
        )
        if (peak_v := float(np.abs(design.equations(design.test_input())).max())) > SWING_V:
            raise InputError(
                f"The output would reach {peak_v:.2f} V, but the op-amp swings only {SWING_V} V. Lower amplitude_v."
            )
        return design

    @property
    def _formula(self) -> ScIntegrator:
        """The same integrator with ideal switches."""
        shared = self.settings.model_dump(include=set(IntegratorSettings.model_fields))
        settings = IntegratorSettings(**shared)
        return ScIntegrator(devices=self.devices, slot_s=self.slot_s, settings=settings, clocks=self.clocks)

    def test_input(self) -> Floats:
        return self._formula.test_input()

    def wire(self, net: Netlist, cells: Cells) -> None:
        cells.gate(net, "sample_1", "sample", "input", "late1")
        cells.gate(net, "sample_2", "sample", GROUND, "late2")
        # What these two inject is integrated, so they are as small as can be.
        cells.gate(net, "sum_1", "sum", GROUND, "phase1", units=1)
        cells.gate(net, "sum_2", "sum", "x", "phase2", units=1)
        net.capacitor("sampling", "sample", "sum", self.settings.sampling_f)
        net.capacitor("integrating", "x", "out", self.settings.integrating_f)
        cells.gate(net, "reset", "x", "out", "reset")
        net.place("out", cells.opamp, GROUND, "x", "out", *SUPPLIES)

    def drive(self, net: Netlist, volts: Floats) -> None:
        clocks, period_s = self.clocks, self.clocks.period_s
        for phase, start_s in enumerate((clocks.gap_s, clocks.gap_s + period_s / 2), start=1):
            # The summing plate's switches open first. The charge that the others inject depends on the signal,
            # and it then has nowhere to go.
            for name, high_s in (("phase", clocks.high_s - clocks.gap_s), ("late", clocks.high_s)):
                drive_clock(
                    net, f"{name}{phase}", delay_s=start_s, edge_s=clocks.edge_s, high_s=high_s, period_s=period_s
                )
        reset_s = self._RESET_CLOCKS * period_s
        drive_clock(net, "reset", delay_s=0, edge_s=clocks.edge_s, high_s=reset_s, period_s=self.slot_s * 1.001)
        staircase(net, "input", np.pad(volts, ((0, 0), (self._RESET_CLOCKS, 0))).ravel(), period_s, clocks.gap_s)

    def probes(self) -> list[str]:
        return ["out"]

    def read_times(self) -> Floats:
        times = self.clocks.read_times(self.settings.clocks + self._RESET_CLOCKS)
        return times[self._RESET_CLOCKS :] - 1.5 * self.clocks.gap_s

    def equations(self, volts: Floats) -> Floats:
        return self._formula.equations(volts)

    def longest_step_s(self) -> float:
        return self.clocks.period_s / 20

    def effort_s(self) -> float:
        return 0.02 * self.settings.clocks

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        x, error = np.arange(1.0, self.settings.clocks + 1), (readings - expected)[0]
        plots = (
            Plot(x, readings[0], expected[0], "clock", "output, V"),
            Plot(x, 1e3 * error, None, "clock", "error, mV"),
        )
        return Characteristic(plots, {"worst_error_v": float(np.abs(error).max())})


class WtaSettings(Conditions):
    inputs: int = Field(default=8, ge=2, le=32)
    #: The bench lets inputs win in turn, by `gap_v` over all the others, which are at `level_v`.
    gap_v: float = Field(default=0.02, ge=1e-6, le=0.15)
    level_v: float = Field(default=0.4, ge=0.1, le=0.4)


class WtaBench(TransistorCircuit, Block):
    """Each slot loads the nodes, lets them compete, and then restores the winner. It ends with that node at vdd."""

    circuit: Literal["wta"] = "wta"
    settings: WtaSettings

    title: ClassVar[str] = "charge-based winner-take-all"
    #: Of logic levels: a tenth of the supply.
    tolerance_v: ClassVar[float] = 0.18
    options: ClassVar[str] = "method=gear reltol=1e-4"
    _LOAD_S: ClassVar[float] = 1e-6
    _COMPETE_S: ClassVar[float] = 5e-7

    @classmethod
    def design(cls, process: Process, settings: WtaSettings) -> Self:
        # More rivals share the pull-up's current and add to each node's capacitance, so they part more slowly.
        return cls(devices=DEVICES, slot_s=1e-6 * (5 + settings.inputs / 2), process=process, settings=settings)

    def test_input(self) -> Floats:
        count = self.settings.inputs
        winners = np.unique(np.linspace(0, count - 1, min(count, 8)).round().astype(int))
        return np.asarray(self.settings.level_v + self.settings.gap_v * np.eye(count)[winners])

    def wire(self, net: Netlist, cells: Cells) -> None:
        for k, node in enumerate(self.probes()):
            cells.gate(net, f"load{k}", f"input_{k}", node, "load")
        net.place("wta", cells.winner_take_all(self.settings.inputs), *self.probes(), "compete", "restore_n", *SUPPLIES)

    def drive(self, net: Netlist, volts: Floats) -> None:
        load_s, margin_s = self._LOAD_S, 4 * _EDGE_S
        for node, start_s, end_s in (
            ("load", 0.0, load_s),
            ("compete", load_s, self.slot_s),
            ("restore", load_s + self._COMPETE_S, self.slot_s),
        ):
            high_s = end_s - start_s - margin_s
            drive_clock(net, node, delay_s=start_s, edge_s=_EDGE_S, high_s=high_s, period_s=self.slot_s)
        for k, levels in enumerate(volts.T):
            staircase(net, f"input_{k}", levels, self.slot_s, _EDGE_S)

    def probes(self) -> list[str]:
        return [f"n{k}" for k in range(self.settings.inputs)]

    def read_times(self) -> Floats:
        return np.array([self.slot_s - 10 * _EDGE_S])

    def equations(self, volts: Floats) -> Floats:
        return np.where(np.arange(volts.shape[1]) == volts.argmax(axis=1, keepdims=True), VDD_V, VSS_V)[:, np.newaxis]

    def longest_step_s(self) -> float:
        return 1e-7

    def effort_s(self) -> float:
        return 2e-3 * self.settings.inputs**2

    def characteristic(self, run: SpiceRun) -> Characteristic:
        first = run.measured.trace_times_s < self.read_times()[0]
        times, nodes = run.measured.trace_times_s[first] - self._LOAD_S, run.measured.trace[first]
        resolved = np.abs(run.measured.readings - run.expected).max(axis=(1, 2)) < self.tolerance_v
        figures = {"gap_v": self.settings.gap_v, "resolved_percent": 100 * float(resolved.mean())}
        if resolved[0]:
            figures["decision_s"] = times[(np.abs(nodes - run.expected[0]) > self.tolerance_v).any(axis=1)][-1]
        shown = slice(len(times) // 40, len(times) // 2)
        plot = Plot(
            1e6 * times[shown], nodes[shown, :2], None, "time from release, us", "node, V", ("highest input", "another")
        )
        return Characteristic((plot,), figures)
