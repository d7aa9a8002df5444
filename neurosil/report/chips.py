"""The neural machines that the book lists in 1996, to set a design beside."""

from typing import NamedTuple


class Machine(NamedTuple):
    name: str
    kind: str
    weight_bits: str = ""
    #: Millions of connections a second in recall, and of connection updates a second in learning.
    mcps: float | None = None
    mcups: float | None = None


CHIPS_OF_1996 = (
    Machine("ANZA Plus", "coprocessor", "", 1.5, 1.5),
    Machine("TRW Mark IV", "neurocomputer", "21", 5, 5),
    Machine("KOBOLD, 128 processors", "coprocessor", "", None, 122),
    Machine("RAP, 40 processors", "ring", "", 558.3, 102.1),
    Machine("RAP, 256 processors", "ring", "", None, 567),
    Machine("SNAP, 64 processors", "linear systolic", "float", None, 302),
    Machine("CNAPS, 512 processors", "processor array", "", 5800, 1950),
    Machine("SYNAPSE-1 (learning estimated)", "systolic", "16", 5100, 2000),
    Machine("NI1000 (operations, not connections)", "RBF coprocessor", "", 16_500),
    Machine("AT&T, 256 neurons", "analog", "4", 80_000),
    Machine("Bellcore, 32 neurons", "analog", "5", 100),
    Machine("ETANN, 8 chips (theoretical)", "analog", "6", 16_000),
    Machine("Korea Telecom", "pulse-coded", "8", 200_000),
)


def ranked(*ours: Machine) -> list[Machine]:
    """By recall speed, or by learning speed where that is all that is known."""
    return sorted([*CHIPS_OF_1996, *ours], key=lambda machine: machine.mcps or machine.mcups or 0)
