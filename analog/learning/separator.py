"""The Herault-Jutten network of two sources, whose weights are switched-capacitor integrators."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from neurosil.analog import cells
from neurosil.analog.characteristic import Block, Characteristic, Plot
from neurosil.analog.circuits.base import staircase
from neurosil.analog.circuits.sc_integrator import next_output, shortest_period_s
from neurosil.analog.decks import SpiceRun
from neurosil.analog.devices import SMALLEST_CAPACITOR_F, Clocks, Devices, as_printed
from neurosil.analog.netlist import GROUND, Netlist, number
from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Record

INTEGRATING_F = 1e-10
#: Volts for a unit of f(y) g(y), which leaves room for the cube. Signals and weights have a volt per unit.
UPDATE_V = 0.25
_SUMMER_OHM = 1e4
_MOST_CLOCKS = 50_000
_SQUARE_PHASE = 0.3
_SHOWN_CLOCKS = 400


class SeparatorSettings(Record):
    """x1 = s1 + a12 s2 and x2 = a21 s1 + s2, for a sine s1 and a square wave s2. W should reach a12 and a21."""

    a12: float = Field(default=0.6, gt=-1, lt=1)
    a21: float = Field(default=0.4, gt=-1, lt=1)
    sine_hz: float = Field(default=50.0, gt=0)
    square_hz: float = Field(default=31.0, gt=0)
    #: The learning rate holds for `hold_s`, then decays with the time constant `decay_s`.
    rate_per_s: float = Field(default=20.0, gt=0)
    hold_s: float = Field(default=0.5, ge=0)
    decay_s: float = Field(default=1 / 3, gt=0)
    clock_hz: float = Field(default=5e3, ge=100)
    clocks: int = Field(default=10_000, ge=2, le=_MOST_CLOCKS)

    @property
    def times_s(self) -> Floats:
        return np.arange(self.clocks, dtype=np.float64) / self.clock_hz

    @property
    def mixing(self) -> Floats:
        return np.array([[1, self.a12], [self.a21, 1]])

    @property
    def sources(self) -> Floats:
        """At each clock."""
        angles = 2 * np.pi * self.times_s
        return np.column_stack(
            [np.sin(self.sine_hz * angles), np.sign(np.sin(self.square_hz * angles + _SQUARE_PHASE))]
        )

    @property
    def sampling_f(self) -> float:
        """From rate T = (Cs / Ci)(Vu / Vw)."""
        return float(as_printed(INTEGRATING_F * self.rate_per_s / self.clock_hz / UPDATE_V))

    def leak_s(self, devices: Devices) -> float:
        """The time constant with which an op-amp of finite gain lets a weight go."""
        kept = next_output(devices, np.ones(1), np.zeros(1), INTEGRATING_F, self.sampling_f)
        return float(1 / self.clock_hz / (1 - kept[0]))


def _stage(name: str, pins: tuple[str, ...], what: str, expression: str, devices: Devices) -> Netlist:
    swing = number(devices.swing_v)
    cell = Netlist(name, (*pins, "out"), f"ideal {what}, within {swing} V and with no delay")
    cell.voltage_law("out", "out", f"max(-{swing},min({swing},{expression}))")
    return cell


class ScSeparator(Block):
    """y_i = x_i - W_ij y_j, and each clock adds rate T y_i^3 tanh(y_j) to W_ij. Its one vector is the mixing matrix."""

    circuit: Literal["separator"] = "separator"
    settings: SeparatorSettings
    clocks: Clocks
    #: y1, y2, W12 and W21 at each clock, by the float reference. The caller has it; this layer cannot import it.
    reference: Floats

    title: ClassVar[str] = "switched-capacitor source separator"
    tolerance_v: ClassVar[float] = 5e-3

    @classmethod
    def design(cls, settings: SeparatorSettings, devices: Devices, reference: Floats) -> Self:
        period_s = 1 / settings.clock_hz
        if settings.sampling_f < SMALLEST_CAPACITOR_F:
            raise InputError(f"The sampling capacitor would be {settings.sampling_f:.2g} F. Raise rate_per_s.")
        # The loop of summers has to settle as well as the charge.
        needed_s = 10 * shortest_period_s(devices, INTEGRATING_F, settings.sampling_f + devices.parasitic_f)
        if period_s < needed_s:
            raise InputError(f"The separator cannot settle in time. Set clock_hz to {0.99 / needed_s:.3g} or less.")
        peak_v = max(np.abs(reference).max(), UPDATE_V * np.abs(reference[:, :2]).max() ** 3)
        if peak_v > devices.swing_v or (reference[:, 2] * reference[:, 3]).max() > 0.95:
            raise InputError(
                "While learning, a signal would pass the rails or the loop of summers would latch. "
                "Lower rate_per_s, or mix the sources less."
            )
        return cls(
            devices=devices,
            slot_s=settings.clocks * period_s,
            settings=settings,
            clocks=Clocks.of(period_s),
            reference=reference,
        )

    def test_input(self) -> Floats:
        return self.settings.mixing.reshape(1, -1)

    def netlist(self) -> Netlist:
        net, devices = Netlist(), self.devices
        multiplier = _stage("multiplier", ("a", "b"), "four-quadrant multiplier", "v(a)*v(b)", devices)
        cube = _stage("cube", ("u",), "cubing stage", f"{UPDATE_V}*v(u)*v(u)*v(u)", devices)
        for i, j in ("12", "21"):
            y, weight = f"y{i}", f"w{i}{j}"
            net.place(f"{weight}_y", multiplier, weight, f"y{j}", f"{weight}_y")
            for source in (f"x{i}_n", f"{weight}_y", y):
                net.resistor(f"{y}_{source}", source, f"{y}_x", _SUMMER_OHM)
            net.place(y, cells.opamp(devices), f"{y}_x", y)
            net.place(f"f{i}", cube, y, f"f{i}")
            net.place(f"g{i}", cells.shaper("squash", "tanh", 1, 1), y, f"g{i}")
            net.place(f"{weight}_fg", multiplier, f"f{i}", f"g{j}", f"{weight}_fg")
            net.place(f"{weight}_step", multiplier, f"{weight}_fg", "rate", f"{weight}_step")
            cells.changeover(net, devices, f"{weight}_sample", f"{weight}_step", GROUND)
            cells.integrator(net, devices, weight, INTEGRATING_F, [(f"{weight}_sample", self.settings.sampling_f)])
        return net

    def drive(self, net: Netlist, volts: Floats) -> None:
        settings, clocks = self.settings, self.clocks
        cells.drive_clocks(net, clocks)
        # Time in the formulas starts when the first sample is taken, half a period in.
        late_s = clocks.period_s / 2 - clocks.edge_s / 2
        net.sine("s1", 1, settings.sine_hz, -360 * settings.sine_hz * late_s)
        staircase(net, "s2", settings.sources[:, 1], clocks.period_s, clocks.gap_s)
        decays = np.r_[np.linspace(0, 3, 60), np.linspace(3.25, 12, 36)]
        net.piecewise("rate", late_s + settings.hold_s + settings.decay_s * decays, np.exp(-decays))
        for i, (first, second) in enumerate(volts.reshape(2, 2), start=1):
            net.voltage_law(f"x{i}", f"x{i}_n", f"-({number(first)})*v(s1)-({number(second)})*v(s2)")

    def probes(self) -> list[str]:
        return ["y1", "y2", "w12", "w21"]

    def read_times(self) -> Floats:
        """As each sample is taken."""
        return self.clocks.read_times(self.settings.clocks) - self.clocks.period_s / 2 + self.clocks.edge_s

    def equations(self, volts: Floats) -> Floats:
        return self.reference[np.newaxis]

    def longest_step_s(self) -> float:
        return self.clocks.period_s / 10

    def effort_s(self) -> float:
        return 2e-3 * self.settings.clocks

    def characteristic(self, run: SpiceRun) -> Characteristic:
        times, measured, last = self.settings.times_s, run.measured.readings[0], slice(-_SHOWN_CLOCKS, None)
        exact = np.array([self.settings.a12, self.settings.a21])
        plots = (
            Plot(times, measured[:, 2:], self.reference[:, 2:], "time, s", "weight, V", ("W12", "W21"), "float"),
            Plot(times[last], measured[last, :2], None, "time, s", "outputs at the end, V", ("y1", "y2")),
        )
        figures = {"w12": measured[-1, 2], "w21": measured[-1, 3]}
        figures["weight_error_percent"] = 100 * np.max(
            np.abs(measured[-1, 2:] - exact) / np.maximum(np.abs(exact), 0.1)
        )
        return Characteristic(plots, figures)
