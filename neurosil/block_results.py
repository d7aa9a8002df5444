"""What `block` returns for the blocks that are set beside a float run. It is also their results.json."""

from neurosil.core.records import Record
from neurosil.results import Checked


class Figure(Record):
    """A measure on the test rows."""

    #: From the simulator's outputs. None if it gave none.
    chip: float | None
    #: The same rule in float, from the same start, with the same samples in the same order.
    same_rule: float
    #: The network as `train` fits it, on all training rows at once.
    trained: float | None
    #: Before learning.
    start: float


class Checkpoint(Record):
    """The cost on the training rows of the weights after so many samples."""

    samples: int
    chip: float | None
    same_rule: float


class Learned(Checked):
    block: str
    samples: int
    test_rows: int
    figures: dict[str, Figure]
    cost: str
    curve: list[Checkpoint]
    #: The weights that each sample rewrites, and the clocks that it takes, counted in simulation.
    updates: int
    clocks_per_sample: int | None
    #: As the simulator sent them after the last sample, in scaled units. A bias is the last of its row.
    weights: dict[str, list[list[float]]] | None
    #: For each signal that reached the end of its range, the number of times that it did.
    saturated: dict[str, int]


class StreamLength(Record):
    clocks: int
    #: The RMS difference from the exact sum of the same codes, whose terms lie between -1 and 1.
    error: float
    #: What independent streams would give: the root of the mean of sum(1 - (x w)**2) / clocks.
    expected_error: float
    score: float


class Pulsed(Checked):
    metric: str
    test_rows: int
    float_score: float
    #: Empty if the simulator gave no outputs.
    lengths: list[StreamLength]
