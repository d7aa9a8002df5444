"""Subcircuits of transistors, resistors and capacitors. The last three pins of each are bias, vdd and vss."""

import math
import re
import zlib
from functools import cached_property

import numpy as np

from neurosil.analog.netlist import GROUND, Netlist
from neurosil.analog.transistors import process as sizes
from neurosil.analog.transistors.process import INPUT, MIRROR, NPN, SINK, TRIODE, VDD_V, VSS_V, Process, Size

SUPPLIES = ("bias", "vdd", "vss")
#: What one `SINK` draws with its gate on the bias line.
UNIT_A = 1e-6
#: The reference is this many units, which makes the bias line stiff.
_REFERENCE_UNITS = 40
#: The tanh stage's amplitude is its tail current times this.
TANH_OHM = 2.4e5
_TANH_UNITS = 2
#: The degeneration of the transconductor, and its tails.
GM_OHM, _GM_UNITS = 1e5, 4
#: Across each feedback resistor, against the pole that the op-amp's input makes with it.
LEAD_F = 1e-13
_DIFFUSION_UM = 0.29


def foreign_parts(deck: str) -> list[str]:
    """The parts of a deck that no chip could hold: behavioural and controlled sources, and ideal switches."""
    return re.findall(r"(?im)^[ \t]*([^mqrcvix*+.\s]\S*)", deck.partition("\n")[2])


class Cells:
    """The cells in one process. With `mismatch_seed`, each transistor of a subcircuit gets its own threshold."""

    def __init__(self, process: Process, mismatch_seed: int | None = None) -> None:
        self.process, self.mismatch_seed = process, mismatch_seed

    def new(self, name: str, pins: str, note: str) -> Netlist:
        process = f"{self.process.name} {self.process.corner}"
        return Netlist(name, (*pins.split(), *SUPPLIES), f"transistor {note}; {process}")

    def mos(self, net: Netlist, name: str, size: Size, drain: str, gate: str, source: str, count: int = 1) -> None:
        """`count` devices in parallel, with their bulk on a rail."""
        card, width, diffusion = self.process.card(size), size.width_um * 1e-6, _DIFFUSION_UM * 1e-6
        # Without the junctions' areas a switch would have no stray capacitance.
        area, perimeter = width * diffusion, 2 * (width + diffusion)
        values = {"w": width, "l": size.length_um * 1e-6, "m": count, "nrd": 0, "nrs": 0}
        values |= {"ad": area, "as": area, "pd": perimeter, "ps": perimeter}
        if self.mismatch_seed is not None:
            draw = np.random.default_rng([self.mismatch_seed, zlib.crc32(f"{net.name} {name}".encode())]).normal()
            values["delvto"] = draw * card.mismatch_v_um / math.sqrt(count * size.width_um * size.length_um)
        net.model(card.name, card.polarity, card.parameters)
        net.mosfet(name, (drain, gate, source, "vss" if size.polarity == "nmos" else "vdd"), card.name, values)

    def powered(self) -> Netlist:
        """An empty circuit with its supplies, and one reference current from which every cell takes its bias."""
        net = Netlist()
        net.voltage("vdd", "vdd", VDD_V)
        net.voltage("vss", "vss", VSS_V)
        net.current("reference", "bias", _REFERENCE_UNITS * UNIT_A)
        self.mos(net, "reference", SINK, "bias", "bias", "vss", _REFERENCE_UNITS)
        return net

    def _mirror(self, cell: Netlist, diode: str, out: str, size: Size = MIRROR) -> None:
        self.mos(cell, "diode", size, diode, diode, "vdd")
        self.mos(cell, "copy", size, out, diode, "vdd")

    @cached_property
    def opamp(self) -> Netlist:
        cell = self.new("mos_opamp", "plus minus out", "op-amp: two stages, Miller-compensated")
        self.mos(cell, "tail", SINK, "tail", "bias", "vss", 4)
        self.mos(cell, "minus", INPUT, "left", "minus", "tail")
        self.mos(cell, "plus", INPUT, "right", "plus", "tail")
        self._mirror(cell, "left", "right")
        # The same current density as the mirror, or the op-amp would have an offset by design.
        self.mos(cell, "drive", MIRROR, "out", "right", "vdd", 16)
        self.mos(cell, "load", SINK, "out", "bias", "vss", 32)
        cell.resistor("zero", "right", "miller", 8e3)
        cell.capacitor("miller", "miller", "out", 1e-12)
        return cell

    def inverting(self, net: Netlist, out: str, feedback_ohm: float, feedback_f: float = LEAD_F) -> str:
        """An op-amp with its feedback. Returns the virtual ground."""
        net.resistor(f"{out}_feedback", f"{out}_x", out, feedback_ohm)
        net.capacitor(f"{out}_feedback", f"{out}_x", out, feedback_f)
        net.place(out, self.opamp, GROUND, f"{out}_x", out, *SUPPLIES)
        return f"{out}_x"

    def tanh_pair(self, size: Size = INPUT) -> Netlist:
        """Sends I tanh((plus - minus) / V0) out of `out`."""
        cell = self.new("tanh_pair", "plus minus out", "tanh pair in weak inversion, with a current mirror")
        self.mos(cell, "tail", SINK, "tail", "bias", "vss", _TANH_UNITS)
        self.mos(cell, "plus", size, "left", "plus", "tail")
        self.mos(cell, "minus", size, "out", "minus", "tail")
        self._mirror(cell, "left", "out")
        return cell

    def tanh_stage(self, size: Size = INPUT) -> Netlist:
        """out = A tanh(u / V0), able to drive resistors."""
        cell = self.new("tanh_stage", "u out", "tanh stage: the pair, and an op-amp that makes its current a voltage")
        cell.place("pair", self.tanh_pair(size), GROUND, "u", self.inverting(cell, "out", TANH_OHM), *SUPPLIES)
        return cell

    def degenerated_pair(
        self, cell: Netlist, name: str, gates: tuple[str, str], drains: tuple[str, str], ohm: float, units: int, on: str
    ) -> None:
        """Two tails, with their gates on `on`, and a resistor between the sources that makes the pair linear."""
        for side, gate, drain in zip("ab", gates, drains, strict=True):
            self.mos(cell, f"{name}_tail_{side}", SINK, f"{name}_{side}", on, "vss", units)
            self.mos(cell, f"{name}_{side}", INPUT, drain, gate, f"{name}_{side}", 4)
        cell.resistor(name, f"{name}_a", f"{name}_b", ohm)

    @cached_property
    def transconductor(self) -> Netlist:
        """Sends g (plus - minus) out of `out`. Swap the inputs for a negative weight."""
        cell = self.new("mos_transconductor", "plus minus out", "transconductor: a degenerated pair and a mirror")
        self.degenerated_pair(cell, "pair", ("plus", "minus"), ("left", "out"), GM_OHM, _GM_UNITS, "bias")
        self._mirror(cell, "left", "out")
        return cell

    @cached_property
    def multiplier(self) -> Netlist:
        """With i1 and i2 at one voltage, their currents differ by K (W/L)(w1 - w2)(y1 - y2).

        Each signal meets each gate once, with opposite signs, so the terms in y squared cancel.
        """
        cell = self.new("mos_multiplier", "y1 y2 w1 w2 i1 i2", "multiplier: four MOSFETs in the triode region")
        for signal, gate, line in (("y1", "w1", "i1"), ("y2", "w2", "i1"), ("y1", "w2", "i2"), ("y2", "w1", "i2")):
            self.mos(cell, f"{signal}_{gate}", TRIODE, signal, gate, line)
        return cell

    def quad_amplifier(self, net: Netlist, out: str, control: tuple[str, str], count: int = 1) -> tuple[str, str]:
        """An op-amp fed back through `count` multipliers, as a resistor R set by `control`: out = R (i1 - i2).

        Returns the lines that take i1 and i2.
        """
        lines = f"{out}_i1", f"{out}_i2"
        for k in range(count):
            net.place(f"{out}_feedback{k}", self.multiplier, GROUND, out, *control, *lines, *SUPPLIES)
        net.place(out, self.opamp, *lines, out, *SUPPLIES)
        # The long channels are slow, so at high frequencies these close the loop in their place.
        net.capacitor(f"{out}_lead", lines[1], out, 2e-12)
        net.capacitor(f"{out}_balance", lines[0], GROUND, 2e-12)
        return lines

    def switch(self, units: int = 4) -> Netlist:
        """Its halves are the same size, so that the charges that they inject partly cancel."""
        cell = self.new(f"mos_switch{units}", "a b on on_n", "switch: a transmission gate")
        self.mos(cell, "n", sizes.SWITCH_N, "a", "on", "b", units)
        self.mos(cell, "p", sizes.SWITCH_P, "a", "on_n", "b", units)
        return cell

    def gate(self, net: Netlist, name: str, a: str, b: str, clock: str, units: int = 4) -> None:
        """A switch that closes with a `clock` of `drive_clock`."""
        net.place(name, self.switch(units), a, b, clock, f"{clock}_n", *SUPPLIES)

    def winner_take_all(self, count: int) -> Netlist:
        """Its nodes are inputs and outputs. `compete` lets them discharge each other; `restore_n` pulls them up."""
        nodes = [f"n{k}" for k in range(count)]
        cell = self.new("mos_wta", " ".join([*nodes, "compete", "restore_n"]), f"winner-take-all of {count} nodes")
        self.mos(cell, "compete", sizes.SWITCH_N, "common", "compete", "vss", 3 * count)
        for node in nodes:
            cell.capacitor(node, node, "vss", 1e-12)
            self.mos(cell, f"{node}_up", sizes.PULL_UP, node, "restore_n", "vdd", 4)
            for rival in nodes:
                if rival != node:
                    self.mos(cell, f"{node}_by_{rival}", sizes.DISCHARGE, node, rival, "common")
        return cell

    def membership(self, left_ohm: float, right_ohm: float, load_ohm: float) -> Netlist:
        """`out` is at vdd between the edges, and drops by 2 `UNIT_A` `load_ohm` beyond either.

        An edge is centred on its reference. It works with its `_on` pin at the bias, and is gone with it at vss.
        """
        cell = self.new("mos_membership", "x left right left_on right_on out", "membership function: two edges")
        self.degenerated_pair(cell, "rising", ("x", "left"), ("vdd", "out"), left_ohm, 1, "left_on")
        self.degenerated_pair(cell, "falling", ("x", "right"), ("out", "vdd"), right_ohm, 1, "right_on")
        cell.resistor("load", "vdd", "out", load_ohm)
        return cell

    def defuzzifier(self, count: int) -> Netlist:
        """`out` settles where sum mu_k (c_k - out) = 0, the centre of gravity. Each mu_k is a current.

        In weak inversion a pair's transconductance is in proportion to its tail current, so nothing has to divide.
        """
        pins = " ".join(f"mu{k} c{k}" for k in range(count))
        cell = self.new("mos_defuzzifier", f"{pins} out", f"defuzzifier: {count} pairs that pull one node")
        for k in range(count):
            self.mos(cell, f"mu{k}", SINK, f"mu{k}", f"mu{k}", "vss")
            self.mos(cell, f"tail{k}", SINK, f"tail{k}", f"mu{k}", "vss")
            self.mos(cell, f"centre{k}", INPUT, "left", f"c{k}", f"tail{k}")
            self.mos(cell, f"out{k}", INPUT, "out", "out", f"tail{k}")
        self._mirror(cell, "left", "out", sizes.LONG_MIRROR)
        return cell

    @cached_property
    def bipolar_pair(self) -> Netlist:
        """Its collector currents differ by alpha I tanh((b1 - b2) / 2 Vt), for a tail of one unit."""
        cell = self.new("bipolar_pair", "b1 b2 c1 c2", "tanh pair of generic npn devices")
        cell.model("generic_npn", "npn", NPN)
        self.mos(cell, "tail", SINK, "tail", "bias", "vss")
        cell.bipolar("1", "c1", "b1", "tail", "generic_npn")
        cell.bipolar("2", "c2", "b2", "tail", "generic_npn")
        return cell


def drive_clock(net: Netlist, node: str, *, delay_s: float, edge_s: float, high_s: float, period_s: float) -> None:
    """A clock from rail to rail, and its complement."""
    for name, volts in ((node, (VSS_V, VDD_V)), (f"{node}_n", (VDD_V, VSS_V))):
        net.pulse(name, delay_s=delay_s, edge_s=edge_s, high_s=high_s, period_s=period_s, volts=volts)
