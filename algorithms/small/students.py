"""What a search for a smaller network is given, what it makes, and how it learns whether that is good enough."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosil.core.evaluate import Answer, answer
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

#: Whole-numbered data often lies exactly between two codes, where the last bit of a float would decide. This is added.
OFF_THE_EDGE = 3.1416e-5


@dataclass(frozen=True)
class Lesson:
    """A float network and its training rows. A teacher that ends in a Winner is a classifier."""

    teacher: Graph
    inputs: Floats
    #: Each row's class, or None for numeric outputs, where the teacher's own outputs are the aim.
    labels: Ints | None
    #: The inputs that may be scaled and shifted outside the circuit. A category's one-hot code may not.
    scalable: NDArray[np.bool_]
    #: The inputs of one LUT of the FPGA.
    lut_inputs: int = 6


@dataclass(frozen=True)
class Student:
    """A graph whose every number format is given, so that hardware computes exactly what it does.

    It reads `inputs * gains + shifts`. Its numeric outputs, times `output_gains` plus `output_shifts`, stand for the
    teacher's. All gains are positive.
    """

    graph: Graph
    gains: Floats
    shifts: Floats
    #: What it is, in words for the report.
    summary: str
    output_gains: Floats | float = 1.0
    output_shifts: Floats | float = 0.0

    def reads(self, inputs: Floats) -> Floats:
        return inputs * self.gains + self.shifts

    def means(self, said: Answer) -> Answer:
        """An answer of its graph in the teacher's units. Class scores have none."""
        return said if said.winner is not None else Answer(said.values * self.output_gains + self.output_shifts)

    def answer(self, inputs: Floats) -> Answer:
        return self.means(answer(self.graph, self.reads(inputs)))


@dataclass(frozen=True)
class Verdict:
    luts: int
    #: The expected loss on new rows, with a margin for the noise of that figure, and the most that is allowed.
    loss: float
    budget: float
    #: The LUTs of the cheapest student that has passed so far, by any route.
    best_luts: int | None = None

    @property
    def passes(self) -> bool:
        return self.loss <= self.budget


#: Scores a student and remembers it. A search shows it all that might be the best.
type Judge = Callable[[Student], Verdict]
