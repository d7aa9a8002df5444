"""Benches of the book's synapse and neuron, which are built of four-MOSFET multipliers and resistors."""

from typing import ClassVar, Literal, Self

import numpy as np
import scipy

from neurosil.analog.characteristic import Characteristic, Plot
from neurosil.analog.decks import SpiceRun
from neurosil.analog.devices import as_printed
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.analog.transistors.amplifiers import SENSE_OHM, sense_transconductor, transconductance
from neurosil.analog.transistors.base import Sweep, effective_bits, steps
from neurosil.analog.transistors.cells import SUPPLIES, UNIT_A, Cells
from neurosil.analog.transistors.process import NPN_GAIN, VDD_V
from neurosil.core.records import Floats

#: The difference of the gate voltages in a feedback quad, and the largest weight.
CONTROL_V = 0.16
# The gates sit as high as the supply allows, to keep every device in the triode region.
_GATES_V = VDD_V - CONTROL_V / 2
_WEIGHTS, _INPUTS = 5, 9
# A second synapse on the row, held still, shows that the currents add.
_SECOND_WEIGHT_V, _SECOND_INPUT_V = 0.08, 0.04
_OUTPUT_QUADS = 4


def _constant_pair(net: Netlist, name: str, middle_v: float, difference_v: float) -> tuple[str, str]:
    net.voltage(f"{name}1", f"{name}1", middle_v + difference_v / 2)
    net.voltage(f"{name}2", f"{name}2", middle_v - difference_v / 2)
    return f"{name}1", f"{name}2"


class SynapseBench(Sweep):
    """i = g sum_i (vw1 - vw2)(vy1 - vy2) / (vc1 - vc2), with quads of one size. Only g is fitted."""

    circuit: Literal["multiplier"] = "multiplier"
    siemens: float = 0.0

    title: ClassVar[str] = "row of four-MOSFET multipliers"
    tolerance_v: ClassVar[float] = 0.015
    hold_s: ClassVar[float] = 2e-5
    sources: ClassVar[tuple[str, ...]] = ("y1", "y2", "w1", "w2")

    def calibrated(self) -> Self:
        return self.model_copy(update={"siemens": transconductance(*self.measure().T)})

    def wire(self, net: Netlist, cells: Cells) -> None:
        lines = cells.quad_amplifier(net, "row", _constant_pair(net, "control", _GATES_V, CONTROL_V))
        net.place("swept", cells.multiplier, *self.sources, *lines, *SUPPLIES)
        held = (
            *_constant_pair(net, "held_y", 0, _SECOND_INPUT_V),
            *_constant_pair(net, "held_w", _GATES_V, _SECOND_WEIGHT_V),
        )
        net.place("held", cells.multiplier, *held, *lines, *SUPPLIES)
        sense_transconductor(net, cells, "sensed", "row")

    def points(self) -> Floats:
        y, w = (
            grid.ravel() for grid in np.meshgrid(steps(-0.04, 0.04, _INPUTS), steps(-1, 1, _WEIGHTS) * CONTROL_V / 2)
        )
        return np.column_stack([y, -y, _GATES_V + w, _GATES_V - w])

    def probes(self) -> list[str]:
        return ["row", "sensed"]

    def law(self, points: Floats) -> Floats:
        y1, y2, w1, w2 = points.T
        row = ((w1 - w2) * (y1 - y2) + _SECOND_WEIGHT_V * _SECOND_INPUT_V) / CONTROL_V
        return np.outer(row, [1, -self.siemens * SENSE_OHM])

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        y1, y2, w1, w2 = self.points().T
        names = tuple(f"weight {w:+.2f} V" for w in (w1 - w2)[::_INPUTS])
        measured, formula = (values[0].reshape(_WEIGHTS, _INPUTS, 2).T for values in (readings, expected))
        x, micro = (y1 - y2)[:_INPUTS], -1e6 / SENSE_OHM
        plots = (
            Plot(x, measured[0], formula[0], "input, V", "row, V", names),
            Plot(x, micro * measured[1], micro * formula[1], "input, V", "output, uA"),
        )
        figures = {
            "effective_bits": effective_bits(measured[0], formula[0]),
            "with_transconductor_bits": effective_bits(measured[1], formula[1]),
        }
        return Characteristic(plots, figures)


class BipolarNeuronBench(Sweep):
    """v = alpha Rt Ib tanh(Rg i / 2 Vt). The MOS resistors Rg and Rt are fitted; the thermal voltage Vt is not."""

    circuit: Literal["bipolar-neuron"] = "bipolar-neuron"
    input_ohm: float = 0.0
    amplitude_v: float = 0.0

    title: ClassVar[str] = "tanh neuron with a generic npn pair"
    tolerance_v: ClassVar[float] = 0.01
    hold_s: ClassVar[float] = 2e-5
    sources: ClassVar[tuple[str, ...]] = ("into_base_i1", "into_base_i2")

    @property
    def thermal_v(self) -> float:
        return float(
            scipy.constants.Boltzmann
            * (scipy.constants.zero_Celsius + self.settings.temperature_c)
            / scipy.constants.elementary_charge
        )

    def calibrated(self) -> Self:
        base, out = self.measure().T
        shape = np.tanh(base / (2 * self.thermal_v))
        found = as_printed(np.array([np.polyfit(2 * self.points()[:, 0], base, 1)[0], np.polyfit(shape, out, 1)[0]]))
        return self.model_copy(update={"input_ohm": float(found[0]), "amplitude_v": float(found[1])})

    def wire(self, net: Netlist, cells: Cells) -> None:
        control = _constant_pair(net, "control", _GATES_V, CONTROL_V)
        cells.quad_amplifier(net, "base", control)
        first, second = cells.quad_amplifier(net, "out", control, _OUTPUT_QUADS)
        # A collector draws its current out of a line, so the pair is crossed over.
        net.place("pair", cells.bipolar_pair, "base", GROUND, second, first, *SUPPLIES)

    def points(self) -> Floats:
        return steps(-1e-7, 1e-7, 21)[:, np.newaxis] * [1, -1]

    def probes(self) -> list[str]:
        return ["base", "out"]

    def law(self, points: Floats) -> Floats:
        base = self.input_ohm * (points[:, 0] - points[:, 1])
        return np.column_stack([base, self.amplitude_v * np.tanh(base / (2 * self.thermal_v))])

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        (base, out), middle = readings[0].T, len(readings[0]) // 2
        near = slice(middle - 3, middle + 4)
        figures = {
            "input_ohm": self.input_ohm,
            "amplitude_v": self.amplitude_v,
            "formula_amplitude_v": NPN_GAIN / (NPN_GAIN + 1) * self.input_ohm / _OUTPUT_QUADS * UNIT_A,
            "thermal_v": float(np.polyfit(np.arctanh(out[near] / self.amplitude_v), base[near], 1)[0]) / 2,
            "effective_bits": effective_bits(out, expected[0, :, 1]),
        }
        return Characteristic(
            (Plot(2e6 * self.points()[:, 0], out, expected[0, :, 1], "input, uA", "output, V"),), figures
        )
