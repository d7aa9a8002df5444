"""A model from elsewhere, before it has met a table, and the check of it against its source."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.interface import CategoryColumn, Column, NumberColumn, Quantities
from neurosil.core.records import Floats, Ints
from neurosil.exchange.signals import Builder, Signal

type Softmax = Literal["plain", "log"]
# A misread model is wrong by a good part of its range. The source's own 32-bit rounding stays far below these.
_OF_RANGE, _OF_PEAK, _UNDERFLOW = 1e-3, 1e-5, 1e-30
# Rounding may tip a threshold or a tie, in a few rows.
_TIPPED_ROWS = 0.02


@dataclass(frozen=True)
class Reading:
    """What the source says for some rows: its numbers, where it shows them, and the index of its label."""

    values: Floats | None
    winner: Ints | None = None


@dataclass(frozen=True)
class Imported:
    network: str
    #: What the import is checked against, in words, and a function from the user's rows to what that says.
    oracle: str
    run_source: Callable[[Floats], Reading]
    #: The source's numbers, but for a last `softmax`.
    graph: Graph
    softmax: Softmax | None
    #: A graph that ends in the winner among those numbers. `labels` are there if the source itself gives a label.
    classifier: Graph
    labels: tuple[str, ...] | None
    #: With the model's own scaler, imputer and one-hot codes. Their names mean something only if it is `named`.
    columns: tuple[Column, ...]
    named: bool
    #: The columns for whose missing cells the model has no value of its own.
    unfilled: frozenset[str]
    output_names: tuple[str, ...] | None = None
    #: It gives clusters or components, about which a table's target says nothing.
    unsupervised: bool = False
    notes: tuple[str, ...] = ()

    @property
    def outputs(self) -> int:
        return self.graph.widths[self.graph.output.name]

    def check(self, x: Floats) -> float | None:
        """Refuse if the graphs and the source part on these rows, which are as the graphs take them.

        Returns their greatest difference as a share of the outputs' range, or None if the source shows only labels.
        """
        offsets, scales = input_scaling(self.columns)
        rows = (x * scales + offsets).astype(np.float32).astype(float)  # so that a 32-bit source gets the same numbers
        theirs, x = self.run_source(rows), (rows - offsets) / scales
        error, wrong = None, np.zeros(len(rows), bool)
        with np.errstate(all="ignore"):
            found = answer(self.graph, x)
            if not np.isfinite(found.values).all():
                raise InputError("its outputs are not finite")
            if theirs.values is not None:
                outputs = (NumberColumn(name=""),) * self.outputs
                ours = Quantities(columns=(), named=False, layout=(), targets=outputs, softmax=self.softmax).decide(
                    found
                )
                if ours.shape != theirs.values.shape:
                    raise InputError(f"it has {self.outputs} outputs here, and another number in {self.oracle}")
                gaps, span = np.abs(ours - theirs.values).max(axis=1), float(np.ptp(theirs.values))
                wrong = ~(gaps <= _OF_RANGE * span + _OF_PEAK * np.abs(found.values).max() + _UNDERFLOW)
                error = float(gaps.max()) / (span or 1.0)
            if theirs.winner is not None:
                picked = answer(self.classifier, x)
                assert picked.winner is not None
                ours_best, their_best = (picked.values[np.arange(len(x)), k] for k in (picked.winner, theirs.winner))
                # A saturated sigmoid ties in the source where its argument does not, so a tie is judged on either side.
                apart = np.abs(ours_best - their_best) > _OF_RANGE * np.ptp(picked.values)
                if theirs.values is not None and theirs.values.shape == picked.values.shape:
                    first, second = (theirs.values[np.arange(len(x)), k] for k in (picked.winner, theirs.winner))
                    apart &= first != second
                wrong |= apart
        if wrong.mean() > _TIPPED_ROWS * any(map(_has_steps, self.graph.nodes)):
            raise InputError(f"the import differs from {self.oracle} on {wrong.sum()} of {len(rows)} sample rows")
        return error


def code_widths(columns: Sequence[Column]) -> list[int]:
    return [len(column.categories) if isinstance(column, CategoryColumn) else 1 for column in columns]


def input_scaling(columns: Sequence[Column]) -> tuple[Floats, Floats]:
    """The offset and the scale of each of a graph's inputs."""
    pairs = [(0.0, 1.0) if isinstance(column, CategoryColumn) else (column.offset, column.scale) for column in columns]
    offsets, scales = np.repeat(pairs, code_widths(columns), axis=0).T
    return offsets, scales


def describe_inputs(
    builder: Builder, names: Sequence[str] | None, codes: Mapping[str, CategoryColumn], *, named: bool
) -> dict[str, Any]:
    """The fields of `Imported` that are about its columns. A code's fill is empty if the model has none."""
    columns, unfilled, k = list[Column](), set(), 0
    for name in names or [f"x{k + 1}" for k in range(len(builder.input))]:
        offset, scale, fill = builder.offsets[k], builder.scales[k], builder.fills[k]
        if code := codes.get(name):
            columns.append(code.model_copy(update={"fill": code.fill or code.categories[0]}))
        elif np.isfinite([offset, scale]).all() and scale > 0 and not np.isinf(fill):
            columns.append(NumberColumn(name=name, offset=offset, scale=scale, fill=offset if np.isnan(fill) else fill))
        else:
            raise InputError("it scales or fills its inputs with values that are not finite")
        unfilled.update([name] * (not code.fill if code else bool(np.isnan(fill))))
        k += len(code.categories) if code else 1
    return {"columns": tuple(columns), "named": named, "unfilled": frozenset(unfilled)}


def _has_steps(node: ops.Node) -> bool:
    return isinstance(node, ops.Round | ops.Winner) or (isinstance(node, ops.Map) and node.function in ("step", "sign"))


def finish_graphs(builder: Builder, x: Signal, pick: Literal["min", "max"] = "max") -> tuple[Graph, Graph]:
    """The graph of x, and that of its winner. A lone output picks one of two classes by its sign, or as a sigmoid."""
    graph = builder.finish(x)
    if len(x) == 1:
        x = (builder.argument_of(x, "sigmoid", "tanh") or x).take([0, 0]) * [-0.5, 0.5]
    return graph, builder.finish(builder.scores(x), pick)
