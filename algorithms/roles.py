"""What a saved model must know of a network beyond its graph. One with none of these roles classifies or regresses."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import ClassVar

from neurosil.core.graph import Graph
from neurosil.core.interface import Codebook, Components, NumberColumn, Sources, TableInterface
from neurosil.core.records import Floats, Ints


class Unsupervised(ABC):
    """It learns with no target, so it says itself what its outputs mean."""

    #: It is judged by distances in the units of its data, so a column's scale may not be moved out of its graph.
    measures_distance: ClassVar[bool] = False

    @abstractmethod
    def interface(self, table: TableInterface, offsets: Floats, scales: Floats) -> Codebook | Components | Sources:
        """For a graph that takes (x - offsets) / scales where this network took x."""


def numbered(name: str, count: int) -> tuple[NumberColumn, ...]:
    return tuple(NumberColumn(name=f"{name}{k + 1}") for k in range(count))


class Separating(Unsupervised):
    """Its outputs are the sources that its inputs are a mixture of."""

    @abstractmethod
    def to_graph(self) -> Graph: ...

    def interface(self, table: TableInterface, offsets: Floats, scales: Floats) -> Sources:
        graph = self.to_graph()
        return Sources(**dict(table), targets=numbered("source", graph.widths[graph.output.name]))


class Associative:
    """It stores patterns of bits, which are never scaled."""

    patterns_: Ints

    @property
    def recalls_its_inputs(self) -> bool:
        return True


class Readable(ABC):
    """What it learned can be written as rules."""

    @abstractmethod
    def rules_text(
        self, inputs: Sequence[str | NumberColumn] | None = None, outputs: Sequence[str | NumberColumn] | None = None
    ) -> str: ...
