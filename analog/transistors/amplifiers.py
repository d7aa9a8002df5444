"""Benches of the op-amp, the tanh pair and the transconductor. Networks are sized from what the first two measure."""

from typing import ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field

from neurosil.analog.characteristic import Characteristic, Plot
from neurosil.analog.decks import SpiceRun
from neurosil.analog.devices import as_printed
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.analog.transistors.base import Conditions, Sweep, effective_bits, steps
from neurosil.analog.transistors.cells import SUPPLIES, Cells
from neurosil.analog.transistors.process import INPUT, SWING_V, Size
from neurosil.core.records import Floats, Record

#: Turns a transconductor's current into the voltage that a bench reads.
SENSE_OHM = 2e5


class OpAmpBench(Sweep):
    """An inverting amplifier of gain 1. What is left at the virtual ground gives the open-loop gain and the offset."""

    circuit: Literal["mos-opamp"] = "mos-opamp"

    title: ClassVar[str] = "two-stage op-amp"
    tolerance_v: ClassVar[float] = 2e-3

    def wire(self, net: Netlist, cells: Cells) -> None:
        net.resistor("input", "input", cells.inverting(net, "out", 1e5), 1e5)

    def points(self) -> Floats:
        return steps(-SWING_V, SWING_V, 23)[:, np.newaxis]

    def probes(self) -> list[str]:
        return ["out_x", "out"]

    def law(self, points: Floats) -> Floats:
        return np.hstack([np.zeros(points.shape), -points])

    @staticmethod
    def gain_and_offset_v(readings: Floats) -> tuple[float, float]:
        """Of out = gain (offset - minus), over the middle half of the swing."""
        minus, out = readings[len(readings) // 4 : -(len(readings) // 4)].T
        slope, offset_v = np.polyfit(out, minus, 1)
        return float(f"{-1 / slope:.3g}"), round(float(offset_v), 6)

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        (gain, offset_v), x, (minus, out) = self.gain_and_offset_v(readings[0]), self.points()[:, 0], readings[0].T
        plots = (
            Plot(x, out, expected[0, :, 1], "input, V", "output, V"),
            Plot(out, 1e6 * minus, 1e6 * (offset_v - out / gain), "output, V", "inverting input, uV", formula="fit"),
        )
        return Characteristic(plots, {"open_loop_gain_db": 20 * np.log10(abs(gain)), "offset_v": offset_v})


class Tanh(Record):
    """amplitude_v tanh((u - offset_v) / scale_v) + middle_v."""

    amplitude_v: float = 0.48
    scale_v: float = 0.08
    offset_v: float = 0.0
    middle_v: float = 0.0

    @staticmethod
    def formula(u: Floats, amplitude_v: float, scale_v: float, offset_v: float, middle_v: float) -> Floats:
        return amplitude_v * np.tanh((u - offset_v) / scale_v) + middle_v

    def __call__(self, u: Floats) -> Floats:
        return self.formula(u, **self.model_dump())

    @classmethod
    def fit(cls, u: Floats, out: Floats) -> Self:
        start = cls().model_dump()
        found = scipy.optimize.curve_fit(cls.formula, u, out, list(start.values()))[0]
        return cls(**dict(zip(start, found.round(5).tolist(), strict=True)))


class PairSettings(Conditions):
    width_um: float = Field(default=INPUT.width_um, gt=0)
    length_um: float = Field(default=INPUT.length_um, gt=0)

    @property
    def size(self) -> Size:
        return Size("nmos", self.width_um, self.length_um)


class TanhBench(Sweep):
    """In weak inversion a pair follows tanh(u / V0), with V0 twice the thermal voltage times the slope factor."""

    circuit: Literal["tanh-pair"] = "tanh-pair"
    settings: PairSettings
    curve: Tanh = Tanh()

    title: ClassVar[str] = "MOS tanh pair"
    tolerance_v: ClassVar[float] = 0.02

    def calibrated(self) -> Self:
        return self.model_copy(update={"curve": Tanh.fit(self.points()[:, 0], self.measure()[:, 0])})

    def wire(self, net: Netlist, cells: Cells) -> None:
        net.place("out", cells.tanh_stage(self.settings.size), "input", "out", *SUPPLIES)

    def points(self) -> Floats:
        return steps(-0.3, 0.3, 41)[:, np.newaxis]

    def probes(self) -> list[str]:
        return ["out"]

    def law(self, points: Floats) -> Floats:
        return self.curve(points)

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        x, fit = self.points()[:, 0], Tanh.fit(self.points()[:, 0], readings[0, :, 0])
        figures = {"amplitude_v": fit.amplitude_v, "scale_v": fit.scale_v, "offset_v": fit.offset_v}
        figures["misfit_percent"] = 100 * float(np.abs(readings[0, :, 0] - fit(x)).max()) / fit.amplitude_v
        return Characteristic((Plot(x, readings[0], expected[0], "input, V", "output, V", formula="fit"),), figures)


def transconductance(u: Floats, sensed: Floats) -> float:
    return float(as_printed(-np.polyfit(u, sensed, 1)[0] / SENSE_OHM))


def sense_transconductor(net: Netlist, cells: Cells, out: str, plus: str, minus: str = GROUND) -> None:
    """`out` is minus the transconductor's current times `SENSE_OHM`."""
    net.place(f"{out}_gm", cells.transconductor, plus, minus, cells.inverting(net, out, SENSE_OHM), *SUPPLIES)


class TransconductorBench(Sweep):
    """Two transconductors on one input, with their pins swapped: a positive and a negative weight."""

    circuit: Literal["transconductor"] = "transconductor"
    siemens: float = 0.0

    title: ClassVar[str] = "MOS transconductor"
    tolerance_v: ClassVar[float] = 0.015
    sources: ClassVar[tuple[str, ...]] = ("plus", "minus")

    def calibrated(self) -> Self:
        return self.model_copy(update={"siemens": transconductance(2 * self.points()[:, 0], self.measure()[:, 0])})

    def wire(self, net: Netlist, cells: Cells) -> None:
        sense_transconductor(net, cells, "positive", "plus", "minus")
        sense_transconductor(net, cells, "negative", "minus", "plus")

    def points(self) -> Floats:
        return steps(-0.07, 0.07, 15)[:, np.newaxis] * [1, -1]

    def probes(self) -> list[str]:
        return ["positive", "negative"]

    def law(self, points: Floats) -> Floats:
        return np.outer(points[:, 0] - points[:, 1], [-1, 1]) * self.siemens * SENSE_OHM

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        x, micro = 2 * self.points()[:, 0], -1e6 / SENSE_OHM
        plot = Plot(x, micro * readings[0], micro * expected[0], "input, V", "output, uA", ("+g", "-g"), "fit")
        figures = {"transconductance_siemens": transconductance(x, readings[0, :, 0])}
        return Characteristic((plot,), figures | {"effective_bits": effective_bits(readings, expected)})
