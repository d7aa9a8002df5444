"""Stages that keep a state on capacitors: for Delay, Settle and Relax. Each state is read through a buffer."""

from typing import Literal

import numpy as np

from neurosil.analog import cells
from neurosil.analog.circuits.macromodels import Shelf
from neurosil.analog.circuits.network.stages import AnyStatic, Stage
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.core.records import Floats, Ints

#: For each control node, when its switches close and open again, in rows of two.
type Windows = dict[str, Floats]
#: Of a tick, the share that is left between one switch's opening and the next one's closing.
GAP = 0.2


class Store(Stage):
    """`sources` give the next state, and `starts` the first."""

    starts: tuple[str, ...]
    hold_f: Floats
    leakage_a: Floats

    def droop_v(self, seconds: float) -> Floats:
        return np.asarray(self.leakage_a * seconds / self.hold_f)

    def _place_state(self, net: Netlist, shelf: Shelf, j: int, out: str) -> None:
        swing_v = shelf.devices.swing_v
        self._place_capacitor(net, j, f"{out}held")
        net.place(f"{out}load", cells.switch(shelf.devices), self.starts[j], f"{out}held", f"{self.name}_load")
        buffer = shelf.cell("linear", 1.0, 1.0, 0.0, self.offset_v[j], -swing_v, swing_v)
        net.place(out, buffer, f"{out}held", GROUND, out)

    def _place_capacitor(self, net: Netlist, j: int, node: str) -> None:
        net.capacitor(node, node, GROUND, self.hold_f[j])
        if self.leakage_a[j]:
            net.current(node, node, -self.leakage_a[j])


class SampleAndHold(Store):
    """Two in a row, so that the loop is never closed: the first captures, and the second then takes over."""

    #: Which of the clock's turns moves each element.
    turns: Ints

    def place(self, net: Netlist, shelf: Shelf) -> None:
        switch, swing_v = cells.switch(shelf.devices), shelf.devices.swing_v
        follower = shelf.cell("linear", 1.0, 1.0, 0.0, 0.0, -swing_v, swing_v)
        for j, out in enumerate(self.outputs):
            net.place(f"{out}capture", switch, self.sources[j], f"{out}next", f"{self.name}_capture")
            self._place_capacitor(net, j, f"{out}next")
            net.place(f"{out}copy", follower, f"{out}next", GROUND, f"{out}copy")
            net.place(f"{out}move", switch, f"{out}copy", f"{out}held", f"{self.name}_move{self.turns[j]}")
            self._place_state(net, shelf, j, out)


class Delays(SampleAndHold):
    """Captures at the end of a slot, and moves at the start of the next."""

    kind: Literal["delays"] = "delays"

    def windows(self, slot_starts_s: Floats, slot_s: float, tick_s: float) -> Windows:
        window = tick_s * np.array([0, 1 - GAP])
        return {
            f"{self.name}_load": window[np.newaxis] + tick_s,
            f"{self.name}_capture": slot_starts_s + slot_s - tick_s + window,
            f"{self.name}_move0": slot_starts_s[1:] + window,
        }


class Loop(Store):
    body: tuple[AnyStatic, ...]
    #: Until then the state follows `starts`.
    start_s: float = 0.0


class Clocked(Loop, SampleAndHold):
    """Each clock waits for the body, captures its output, and moves the elements whose turn it is."""

    kind: Literal["clocked"] = "clocked"
    sweeps: int
    period_s: float = 0.0

    @property
    def turn_count(self) -> int:
        return int(self.turns.max()) + 1

    @property
    def clock_count(self) -> int:
        return self.sweeps * self.turn_count

    @property
    def running_s(self) -> float:
        return self.clock_count * self.period_s

    def windows(self, slot_starts_s: Floats, slot_s: float, tick_s: float) -> Windows:
        ends = (slot_starts_s + self.start_s + self.period_s * np.arange(1, self.clock_count + 1)).reshape(-1, 1)
        moves = ends + tick_s * np.array([-1, -GAP])
        return {
            f"{self.name}_load": slot_starts_s + np.array([0, self.start_s]),
            f"{self.name}_capture": moves - tick_s,
            **{f"{self.name}_move{turn}": moves[turn :: self.turn_count] for turn in range(self.turn_count)},
        }


class Relaxing(Loop):
    """The body's output charges the state through a resistor: RC du/dt = body(u) - u, while a switch is closed."""

    kind: Literal["relaxing"] = "relaxing"
    charging_ohm: Floats
    #: In time constants, and in seconds.
    duration: float
    running_s: float

    def place(self, net: Netlist, shelf: Shelf) -> None:
        for j, out in enumerate(self.outputs):
            net.resistor(f"{out}charge", self.sources[j], f"{out}next", self.charging_ohm[j])
            net.place(f"{out}run", cells.switch(shelf.devices), f"{out}next", f"{out}held", f"{self.name}_run")
            self._place_state(net, shelf, j, out)

    def windows(self, slot_starts_s: Floats, slot_s: float, tick_s: float) -> Windows:
        return {
            f"{self.name}_load": slot_starts_s + np.array([0, self.start_s - GAP * tick_s]),
            f"{self.name}_run": slot_starts_s + self.start_s + np.array([0, self.running_s]),
        }
