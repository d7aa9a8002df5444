"""What the circuits of transistors share."""

from abc import abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
from pydantic import Field

from neurosil.analog import decks
from neurosil.analog.characteristic import Block
from neurosil.analog.circuits.base import Circuit, staircase
from neurosil.analog.devices import Devices
from neurosil.analog.netlist import Netlist
from neurosil.analog.transistors.cells import Cells
from neurosil.analog.transistors.process import SWING_V, Process
from neurosil.core.records import Floats, Record

DEVICES = Devices(level="transistor", swing_v=SWING_V)


class Conditions(Record):
    temperature_c: float = Field(default=27.0, ge=-55, le=150)
    #: Draws a threshold for each transistor. Without it they match exactly.
    mismatch_seed: int | None = Field(default=None, ge=0)


class TransistorCircuit(Circuit):
    process: Process
    settings: Conditions = Conditions()

    @property
    def cells(self) -> Cells:
        return Cells(self.process, self.settings.mismatch_seed)

    def netlist(self) -> Netlist:
        cells = self.cells
        net = cells.powered()
        net.temperature(self.settings.temperature_c)
        self.wire(net, cells)
        return net

    @abstractmethod
    def wire(self, net: Netlist, cells: Cells) -> None:
        """Add the parts to a circuit that has its supplies."""


class Sweep(TransistorCircuit, Block):
    """A static characteristic. Its one vector holds the levels of every source at each point, and each is read at rest.

    Where the formula has a constant of the process in it, `design` fits that to a first run.
    """

    hold_s: ClassVar[float] = 3e-6
    #: The nodes that the bench drives: by a current if the name begins with "into_".
    sources: ClassVar[tuple[str, ...]] = ("input",)

    @classmethod
    def design(cls, process: Process, settings: Any) -> Self:
        bench = cls(devices=DEVICES, slot_s=1, process=process, settings=settings)
        # The first point is held twice as long, while the supplies come up.
        return bench.model_copy(update={"slot_s": (len(bench.points()) + 1) * cls.hold_s}).calibrated()

    def calibrated(self) -> Self:
        return self

    def measure(self) -> Floats:
        """Run the bench. The readings are shaped (point, probe)."""
        volts = self.test_input()
        return np.asarray(decks.measure(self, decks.write_deck(self, volts), volts, as_written=True).readings[0])

    @abstractmethod
    def points(self) -> Floats:
        """Shaped (point, source)."""

    @abstractmethod
    def law(self, points: Floats) -> Floats:
        """Shaped (point, probe)."""

    def test_input(self) -> Floats:
        return self.points().reshape(1, -1)

    def drive(self, net: Netlist, volts: Floats) -> None:
        points, edge_s = volts.reshape(-1, len(self.sources)), self.hold_s / 20
        for node, levels in zip(self.sources, np.vstack([points[:1], points]).T, strict=True):
            if node.startswith("into_"):
                starts = np.arange(1, len(levels)) * self.hold_s
                times = np.column_stack([starts, starts + edge_s]).ravel()
                net.piecewise_current(node.removeprefix("into_"), times, np.repeat(levels, 2)[1:-1])
            else:
                staircase(net, node, levels, self.hold_s, edge_s)

    def read_times(self) -> Floats:
        return (np.arange(len(self.points()), dtype=np.float64) + 1.98) * self.hold_s

    def equations(self, volts: Floats) -> Floats:
        return np.stack([self.law(vector.reshape(-1, len(self.sources))) for vector in volts])

    def longest_step_s(self) -> float:
        return self.hold_s / 12

    def effort_s(self) -> float:
        return 0.02 * len(self.points())


def steps(least: float, most: float, count: int) -> Floats:
    return np.linspace(least, most, count).round(12)


def effective_bits(measured: Floats, expected: Floats) -> float:
    """The bits of a converter over the same range whose rounding errs as much as the worst point does."""
    return float(np.log2(np.ptp(expected) / (2 * np.abs(measured - expected).max())))
