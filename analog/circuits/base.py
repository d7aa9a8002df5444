"""What every circuit offers, so that one piece of code writes, runs and checks them all."""

from abc import abstractmethod
from typing import ClassVar

import numpy as np
from numpy.typing import NDArray

from neurosil.analog.devices import Devices
from neurosil.analog.netlist import Netlist
from neurosil.core.evaluate import Answer
from neurosil.core.records import Floats, Record

#: Signals reach the rails at this many times the largest value seen. Measured inputs have longer tails than sums do.
HEADROOM, INPUT_HEADROOM = 1.5, 2.0


class Circuit(Record):
    """A deck applies input vectors one after another, each for `slot_s`."""

    devices: Devices
    slot_s: float
    #: Volts per unit of the graph's input.
    input_scale_v: float = 1.0

    title: ClassVar[str]
    #: How far ngspice may be from `equations`.
    tolerance_v: ClassVar[float] = 1e-3
    #: For circuits that are read once they have settled. Following each edge closely takes six times as long,
    #: and the readings are the same.
    options: ClassVar[str] = "method=gear reltol=1e-4 trtol=200 chgtol=1e-11"

    @abstractmethod
    def netlist(self) -> Netlist:
        """The parts."""

    @abstractmethod
    def drive(self, net: Netlist, volts: Floats) -> None:
        """Add the sources that apply these vectors."""

    @abstractmethod
    def probes(self) -> list[str]:
        """The nodes that are checked, those nearest the input first."""

    @abstractmethod
    def read_times(self) -> Floats:
        """When they are checked, from the start of a slot."""

    @abstractmethod
    def equations(self, volts: Floats) -> Floats:
        """The probes' voltages by the circuit's equations, shaped (vector, read time, probe)."""

    @abstractmethod
    def longest_step_s(self) -> float:
        """The limit on ngspice's time step."""

    @abstractmethod
    def effort_s(self) -> float:
        """About how long ngspice takes for one vector. A formula, so that equal inputs give equal files."""

    @property
    def in_time(self) -> bool:
        """Whether a vector leaves something behind for the next, so that they must run in order, in one deck."""
        return False

    def solver_options(self) -> str:
        return self.options

    def layer_values(self, readings: Floats) -> dict[str, Floats]:
        """Outputs of the graph's nodes, in its units and by their names."""
        return {}

    def answer(self, readings: Floats) -> Answer:
        """The network's answer, from readings shaped like `equations`."""
        return Answer(readings[:, -1])

    def predictable(self, volts: Floats, expected: Floats) -> NDArray[np.bool_]:
        """For each vector and read time, whether two correct solvers must agree there."""
        return np.ones(expected.shape[:2], bool)

    def input_volts(self, rows: Floats) -> Floats:
        return self.devices.clip(np.round(rows * self.input_scale_v, 6))

    def input_encoding(self) -> str:
        return f"volts = {self.input_scale_v:g} * x, clipped to +-{self.devices.swing_v:g}"


def staircase(net: Netlist, node: str, levels: Floats, hold_s: float, edge_s: float) -> None:
    """Each level in turn, reached `edge_s` after the start of its turn."""
    starts = np.arange(len(levels)) * hold_s
    before = np.concatenate([[0.0], levels[:-1]])
    # ngspice searches a source's points on every step, so leave out those that change nothing.
    changes = (levels != before) | (starts == 0)
    times, volts = np.column_stack([starts, starts + edge_s]), np.column_stack([before, levels])
    net.piecewise(node, times[changes].ravel(), volts[changes].ravel())
