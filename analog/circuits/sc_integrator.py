"""The parasitic-insensitive switched-capacitor integrator, and the law of its charge transfer."""

from typing import ClassVar, Literal, Self

import numpy as np
from pydantic import Field

from neurosil.analog import cells
from neurosil.analog.circuits.base import Circuit, staircase
from neurosil.analog.devices import SETTLING, Clocks, Devices, round_time
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Record

# The share of a period for which each phase of `Clocks.of` is high.
_DUTY = Clocks.of(1.0).high_s


def next_output(
    devices: Devices,
    output: Floats,
    charge: Floats,
    integrating_f: Floats | float,
    sampling_f: Floats | float,
    damping_f: Floats | float = 0.0,
    offset_v: Floats | float = 0.0,
) -> Floats:
    """The output after phase 2 has moved `charge`, the sum of C v that phase 1 sampled.

    With open-loop gain A the summing node stops at -y/A, so some charge stays behind:
    y' ((Ci + Cd)(1 + 1/A) + (Cs + Cp)/A) = Ci (1 + 1/A) y + charge - (Cs + Cd + Cp) offset.
    """
    miller = 1 + 1 / devices.gain
    holding_f = (integrating_f + damping_f) * miller + (sampling_f + devices.parasitic_f) / devices.gain
    charge = charge - (sampling_f + damping_f + devices.parasitic_f) * offset_v
    return np.asarray((integrating_f * miller * output + charge) / holding_f)


def shortest_period_s(devices: Devices, integrating_f: float, switched_f: float) -> float:
    """A clock period in which the charge moves completely, through two switches and the op-amp's loop."""
    lag_s = 2 * devices.switch_on_ohm * switched_f + devices.lag_s * (1 + switched_f / integrating_f)
    return round_time(SETTLING * lag_s / _DUTY)


class IntegratorSettings(Record):
    sampling_f: float = Field(default=1e-12, ge=1e-15, le=1e-6)
    integrating_f: float = Field(default=1e-11, ge=1e-15, le=1e-6)
    parasitic_f: float = Field(default=5e-14, ge=1e-18, le=1e-6)
    gain: float = Field(default=1000.0, ge=1, le=1e8)
    clock_hz: float = Field(default=1e6, ge=1e3)
    clocks: int = Field(default=200, ge=1, le=5000)
    #: The test input is a sine.
    amplitude_v: float = Field(default=0.2, ge=0, le=2.3)
    signal_hz: float = Field(default=2e4, ge=0)


class ScIntegrator(Circuit):
    """A vector is the sequence of input samples, one per clock."""

    circuit: Literal["sc-integrator"] = "sc-integrator"
    settings: IntegratorSettings
    clocks: Clocks

    title: ClassVar[str] = "switched-capacitor integrator"
    tolerance_v: ClassVar[float] = 5e-4

    @classmethod
    def design(cls, settings: IntegratorSettings) -> Self:
        devices, period_s = Devices(gain=settings.gain, parasitic_f=settings.parasitic_f), 1 / settings.clock_hz
        needed_s = shortest_period_s(devices, settings.integrating_f, settings.sampling_f + settings.parasitic_f)
        if period_s < needed_s:
            raise InputError(
                f"The integrator cannot settle at {settings.clock_hz:g} Hz. "
                f"Set clock_hz to {0.99 / needed_s:.3g} or less."
            )
        design = cls(devices=devices, slot_s=settings.clocks * period_s, settings=settings, clocks=Clocks.of(period_s))
        peak_v = float(np.abs(design.equations(design.test_input())).max())
        if peak_v > devices.swing_v:
            raise InputError(
                f"The output would reach {peak_v:.2f} V, but the op-amp swings only {devices.swing_v} V. "
                "Lower amplitude_v."
            )
        return design

    def test_input(self) -> Floats:
        times = np.arange(self.settings.clocks) * self.clocks.period_s
        return self.input_volts(self.settings.amplitude_v * np.sin(2 * np.pi * self.settings.signal_hz * times))[
            np.newaxis
        ]

    def netlist(self) -> Netlist:
        net = Netlist()
        cells.changeover(net, self.devices, "sample", "input", GROUND)
        cells.integrator(net, self.devices, "out", self.settings.integrating_f, [("sample", self.settings.sampling_f)])
        return net

    def drive(self, net: Netlist, volts: Floats) -> None:
        cells.drive_clocks(net, self.clocks)
        staircase(net, "input", volts.ravel(), self.clocks.period_s, self.clocks.gap_s)

    def probes(self) -> list[str]:
        return ["out"]

    def read_times(self) -> Floats:
        return self.clocks.read_times(self.settings.clocks)

    def equations(self, volts: Floats) -> Floats:
        sampling_f, outputs = self.settings.sampling_f, [np.zeros(len(volts))]
        for sample in volts.T:
            outputs.append(
                next_output(self.devices, outputs[-1], sampling_f * sample, self.settings.integrating_f, sampling_f)
            )
        return np.stack(outputs[1:], axis=1)[:, :, np.newaxis]

    def longest_step_s(self) -> float:
        return self.clocks.period_s / 20

    def effort_s(self) -> float:
        return 1e-3 * self.settings.clocks
