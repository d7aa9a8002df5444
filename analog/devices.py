"""The parts that circuits are made of, and the limits that keep them buildable."""

import math
from typing import Any, Literal, Self

import numpy as np
from pydantic import Field, model_validator

from neurosil.core.records import Floats, Record

type Level = Literal["ideal", "macromodel", "transistor"]

#: From rail to rail, around ground.
SUPPLY_V = 5.0
#: A weight too small for these is left out.
LARGEST_RESISTOR_OHM = 1e8
SMALLEST_CAPACITOR_F = 1e-15
#: Time constants to wait for a stage to settle: e**-14 is under a millionth.
SETTLING = 14
#: A summer's least input resistor, and both of an inverter's.
UNIT_OHM = 1e4


def as_printed(values: Floats | float) -> Floats:
    """Six significant digits, so that a deck is readable and still has exactly the values of its equations."""
    return np.asarray(np.char.mod("%.6g", values).astype(float))


def for_all(value: float) -> Any:
    """The default of a field with one value for all like parts. A drawn chip has one for each."""
    return Field(default_factory=lambda: np.array(value))


def nth(values: Floats, index: int) -> float:
    """Of such a field."""
    return float(values[index] if np.ndim(values) else values)


def row_sums(table: Floats) -> Floats:
    """For each neuron, shaped to go with voltages of (vector, neuron), also behind an axis of chips."""
    return np.asarray(np.abs(table).sum(axis=-1)[..., np.newaxis, :])


def round_time(seconds: float) -> float:
    """Up to two significant digits."""
    unit = 10.0 ** (math.floor(math.log10(seconds)) - 1)
    return float(f"{math.ceil(seconds / unit - 1e-9) * unit:.2g}")


def conductances(signed_ohm: Floats) -> Floats:
    """In a table of signed resistors, zero means no part."""
    return np.divide(1.0, signed_ohm, out=np.zeros(signed_ohm.shape), where=signed_ohm != 0)


def resistors(signed_siemens: Floats) -> Floats:
    return as_printed(conductances(np.where(np.abs(signed_siemens) * LARGEST_RESISTOR_OHM < 1, 0.0, signed_siemens)))


class Devices(Record):
    """One op-amp, one amplifier and one switch serve a whole design, on a supply of +-2.5 V."""

    level: Level = "macromodel"
    gain: float = Field(default=1e5, ge=1)
    #: The op-amp's gain-bandwidth product, and the tanh amplifier's bandwidth.
    bandwidth_hz: float = Field(default=1e7, gt=0)
    swing_v: float = Field(default=2.3, gt=0)
    switch_on_ohm: float = Field(default=100.0, gt=0)
    #: To ground, from each switched node.
    parasitic_f: float = Field(default=5e-14, gt=0)

    @classmethod
    def at(cls, level: Level) -> Self:
        """Ideal parts are the same models with negligible faults, since ngspice cannot solve an infinite gain."""
        if level == "ideal":
            return cls(level=level, gain=1e8, bandwidth_hz=1e8, switch_on_ohm=10.0, parasitic_f=1e-15)
        return cls()

    @property
    def lag_s(self) -> float:
        """The time constant of an amplifier, or of an op-amp with all its output fed back."""
        return 1 / (2 * math.pi * self.bandwidth_hz)

    def clip(self, volts: Floats) -> Floats:
        return np.clip(volts, -self.swing_v, self.swing_v)


def summer_resistors(gains: Floats) -> tuple[Floats, Floats]:
    """The input and the feedback resistors of inverting summers, one to a row.

    Each summer's largest weight gets the unit resistor, so that no source is loaded more than by that.
    """
    feedback_ohm = as_printed(UNIT_OHM * np.abs(gains).max(axis=1, initial=0.1))
    return resistors(gains / feedback_ohm[:, np.newaxis]) if gains.size else gains, feedback_ohm


class Clocks(Record):
    """Two phases. Each waits `gap_s` into its half period, rises in `edge_s`, and has fallen by the half's end."""

    period_s: float = Field(gt=0)
    gap_s: float
    edge_s: float = Field(gt=0)

    @classmethod
    def of(cls, period_s: float) -> Self:
        return cls(period_s=period_s, gap_s=period_s / 25, edge_s=period_s / 200)

    @model_validator(mode="after")
    def _phases_never_overlap(self) -> Self:
        # An overlap of a few nanoseconds shorts the sampling capacitor, and ngspice says nothing.
        if self.gap_s <= 0 or self.high_s <= 0:
            raise ValueError("the clock phases need a positive gap between them, and time left to be high")
        return self

    @property
    def high_s(self) -> float:
        return self.period_s / 2 - self.gap_s - 2 * self.edge_s

    def read_times(self, count: int) -> Floats:
        """Late in phase 2 of each period, when the charge has moved."""
        return np.arange(1, count + 1) * self.period_s - 2 * self.edge_s
