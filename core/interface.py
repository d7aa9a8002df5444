"""What stands between users' columns and a graph: names, categories, scaling and labels.

Scaling stays here, not in the weights: folded into 8-bit weights, it would leave most of them zero.
"""

from typing import Annotated, Literal, Self

import numpy as np
from pydantic import Field

from neurosil.core.evaluate import Answer
from neurosil.core.graph import Graph
from neurosil.core.passes import without_input_scaling
from neurosil.core.records import Floats, Ints, Record

NO_MATCH = "matches no stored pattern"


class NumberColumn(Record):
    """The graph sees (value - offset) / scale. A missing input counts as `fill`."""

    kind: Literal["number"] = "number"
    name: str
    offset: float = 0.0
    scale: float = Field(default=1.0, gt=0)
    fill: float = 0.0


class CategoryColumn(Record):
    """The graph sees a one-hot code. A missing input counts as `fill`, and an unseen one as all zeros."""

    kind: Literal["category"] = "category"
    name: str
    categories: tuple[str, ...]
    fill: str


type Column = Annotated[NumberColumn | CategoryColumn, Field(discriminator="kind")]


class TableInterface(Record):
    columns: tuple[Column, ...]
    #: Whether the training table had a header, and its names in order, for matching columns by position.
    named: bool
    layout: tuple[str, ...]
    #: The cells that the user declared to mean "not measured", such as -200.
    missing: tuple[str, ...] = ()
    #: The rows are steps in time, so a column of dates sets their order.
    in_time: bool = False

    @property
    def input_names(self) -> list[str]:
        names = []
        for column in self.columns:
            if isinstance(column, CategoryColumn):
                names += [f"{column.name}={category}" for category in column.categories]
            else:
                names.append(column.name)
        return names

    def absorbing(self, graph: Graph) -> tuple[Graph, Self]:
        """Take over a graph's own scaling of its inputs, which would cost hardware a layer."""
        bare, gains, shifts = without_input_scaling(graph)
        scaled = self.scaled(gains, shifts)
        return (graph, self) if bare is graph or scaled is None else (bare, scaled)

    def scaled(self, gains: Floats, shifts: Floats) -> Self | None:
        """For a graph that reads gains * x + shifts where this one's reads x. None if a one-hot code would change."""
        columns, start = list[Column](), 0
        for column in self.columns:
            stop = start + (len(column.categories) if isinstance(column, CategoryColumn) else 1)
            if isinstance(column, NumberColumn):
                scale = column.scale / gains[start]
                columns.append(
                    column.model_copy(
                        update={"scale": float(scale), "offset": float(column.offset - shifts[start] * scale)}
                    )
                )
            elif (gains[start:stop] == 1).all() and not shifts[start:stop].any():
                columns.append(column)
            start = stop
        return self.model_copy(update={"columns": tuple(columns)}) if len(columns) == len(self.columns) else None


class Classes(TableInterface):
    task: Literal["classify"] = "classify"
    target: str
    labels: tuple[str, ...]

    def decide(self, answer: Answer) -> Ints:
        """Each row's index into `labels`."""
        assert answer.winner is not None  # Model checks that a classifier ends in a Winner
        return answer.winner


class Quantities(TableInterface):
    task: Literal["regress"] = "regress"
    targets: tuple[NumberColumn, ...]
    #: An imported model's last step. It changes no decision, so it stays outside the circuit.
    softmax: Literal["plain", "log"] | None = None

    def decide(self, answer: Answer) -> Floats:
        """The outputs in the targets' own units."""
        scales, offsets = np.array([(target.scale, target.offset) for target in self.targets]).T
        values = np.asarray(answer.values * scales + offsets)
        if self.softmax:
            values = values - np.logaddexp.reduce(values, axis=1, keepdims=True)
        return np.exp(values) if self.softmax == "plain" else values


# These three learn with no target. They answer as their bases do, but are scored on their own inputs.


class Codebook(Classes):
    task: Literal["cluster"] = "cluster"  # type: ignore[assignment]
    #: Each unit's centre, in the units of the graph's inputs.
    centres: Floats


class Components(Quantities):
    """mixing @ outputs + mean restores the graph's inputs. Errors count after they are multiplied by `units`."""

    task: Literal["reduce"] = "reduce"  # type: ignore[assignment]
    mixing: Floats
    mean: Floats
    units: Floats


class Sources(Quantities):
    task: Literal["separate"] = "separate"  # type: ignore[assignment]


Unsupervised = Codebook | Components | Sources


class Memory(Record):
    task: Literal["recall"] = "recall"
    #: One stored pattern of +-1 per row.
    patterns: Ints
    labels: tuple[str, ...]
    #: Height and width, for pictures.
    shape: tuple[int, int]

    @property
    def input_names(self) -> list[str]:
        return [f"bit{i + 1}" for i in range(self.patterns.shape[1])]

    def decide(self, answer: Answer) -> Ints:
        """The index of the stored pattern that each row came to rest on, or -1."""
        equal = np.sign(answer.values) @ self.patterns.T == self.patterns.shape[1]
        found = equal.any(axis=1) if answer.settled is None else equal.any(axis=1) & answer.settled
        return np.asarray(np.where(found, equal.argmax(axis=1), -1))


type Interface = Annotated[Classes | Quantities | Unsupervised | Memory, Field(discriminator="task")]


def column_scaling(x: Floats) -> tuple[Floats, Floats]:
    """Offsets and scales that standardise each column. Columns of 0 and 1 stay, so a rare flag is not blown up."""
    flags = ((x == 0) | (x == 1)).all(axis=0)
    constant = np.ptp(x, axis=0) == 0
    return np.where(flags, 0.0, x.mean(axis=0)), np.where(flags | constant, 1.0, x.std(axis=0))
