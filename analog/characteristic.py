"""A circuit that stands alone on its own bench, and what that bench shows of it."""

from abc import abstractmethod
from dataclasses import dataclass

from neurosil.analog.circuits.base import Circuit
from neurosil.analog.decks import SpiceRun
from neurosil.core.records import Floats


@dataclass(frozen=True)
class Plot:
    """Curves over one axis. `measured` is ngspice's and `expected` the formula's, both with a column per curve."""

    x: Floats
    measured: Floats
    expected: Floats | None
    x_label: str
    y_label: str
    names: tuple[str, ...] = ()
    formula: str = "formula"
    #: Whether the measured points lie on a curve.
    joined: bool = True


@dataclass(frozen=True)
class Characteristic:
    plots: tuple[Plot, ...]
    #: A name ends in its unit, if it has one.
    figures: dict[str, float]


class Block(Circuit):
    @abstractmethod
    def test_input(self) -> Floats:
        """The vectors of its bench."""

    @abstractmethod
    def characteristic(self, run: SpiceRun) -> Characteristic:
        """From a run of `test_input`."""
