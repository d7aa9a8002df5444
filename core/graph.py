"""The graph that every network becomes and both back ends read, and the verifier that defines a legal one."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.ops import INPUT, Node
from neurosil.core.records import Record

MAX_NODES, MAX_WIDTH = 5_000, 1_000_000


class Graph(Record):
    """Nodes in the order of evaluation. The first reads "input" and the last is the output."""

    input_width: int = Field(ge=1, le=MAX_WIDTH)
    nodes: tuple[Node, ...] = Field(min_length=1, max_length=MAX_NODES)

    @model_validator(mode="after")
    def _verify(self) -> Self:
        self.widths  # noqa: B018 - working out the widths is the verification
        return self

    @cached_property
    def widths(self) -> dict[str, int]:
        """The number of elements of the input and of each node, loop bodies included."""
        widths = {INPUT: self.input_width}
        _verify_scope(self.nodes, {INPUT}, widths, nested=False)
        for node in self.nodes:
            if isinstance(node, ops.Delay):
                _require(node, node.inputs[0] in {INPUT, *(n.name for n in self.nodes)}, "reads an unknown node")
                _require(node, widths[node.inputs[0]] == widths[node.name], "needs one initial value per element")
        return widths

    @property
    def output(self) -> Node:
        return self.nodes[-1]

    @property
    def readout(self) -> str:
        """The node whose values hardware presents: a final Winner's scores, or else the output."""
        return self.output.inputs[0] if isinstance(self.output, ops.Winner) else self.output.name

    @property
    def in_time(self) -> bool:
        """It carries each sample into the next, so its rows are steps in time."""
        return any(isinstance(node, ops.Delay) for node in self.nodes)

    def walk(self) -> Iterator[Node]:
        """Every node, each loop followed by its body."""
        for node in self.nodes:
            yield node
            if isinstance(node, ops.Loop):
                yield from node.body

    @cached_property
    def _readers(self) -> dict[str, list[Node]]:
        readers: dict[str, list[Node]] = {}
        for node in self.walk():
            for name in dict.fromkeys(node.inputs):
                readers.setdefault(name, []).append(node)
        return readers

    def readers(self, name: str) -> list[Node]:
        return list(self._readers.get(name, ()))


def _require(node: Node, condition: object, problem: str) -> None:
    if not condition:
        raise InputError(f"{type(node).__name__} node '{node.name}' {problem}.")


def _verify_scope(nodes: Sequence[Node], visible: set[str], widths: dict[str, int], *, nested: bool) -> None:
    for node in nodes:
        _require(node, node.name not in widths, "repeats an earlier name")
        _require(node, not (nested and isinstance(node, ops.Loop | ops.Delay)), "cannot stand inside a loop")
        arity = 2 if isinstance(node, ops.Divide) else 1
        _require(node, isinstance(node, ops.Take) or len(node.inputs) == arity, f"takes {arity} input(s)")
        if isinstance(node, ops.Delay):
            _require(node, node.initial.ndim == 1, "needs a vector of initial values")
            widths[node.name] = node.initial.size
        else:
            for name in node.inputs:
                _require(node, name in visible, f"reads '{name}', which is not defined before it")
            widths[node.name] = _width(node, [widths[name] for name in node.inputs])
        _require(node, widths[node.name] > 0, "has no elements")
        _require(node, widths[node.name] <= MAX_WIDTH, f"has more elements than the limit of {MAX_WIDTH:,}")
        visible.add(node.name)
        if isinstance(node, ops.Loop):
            _verify_scope(node.body, set(visible), widths, nested=True)
            _require(
                node, widths[node.body[-1].name] == widths[node.name], "has a body of another width than its state"
            )


def _width(node: Node, input_widths: list[int]) -> int:
    width = input_widths[0]
    match node:
        case ops.Take(indices=None):
            return sum(input_widths)
        case ops.Take(indices=np.ndarray() as indices):
            in_range = indices.ndim == 1 and ((indices >= 0) & (indices < sum(input_widths))).all()
            _require(node, in_range, f"selects outside its {sum(input_widths)} elements")
            return indices.size
        case ops.Affine(weights=weights, bias=bias):
            fits = bias.ndim == 1 and weights.shape == (bias.size, width)
            _require(node, fits, f"has weights {weights.shape} and bias {bias.shape} for {width} inputs")
            return bias.size
        case ops.Distance(centres=centres):
            _require(node, centres.shape[1:] == (width,), f"has centres {centres.shape} for {width} inputs")
            _require(node, node.weights is None or node.weights.shape == centres.shape, "needs a weight per coordinate")
            return len(centres)
        case ops.Reduce(groups=groups):
            legal = all(group and min(group) >= 0 and max(group) < width for group in groups)
            _require(node, legal, f"has a group that is empty or outside its {width} elements")
            return len(groups)
        case ops.Round():
            _require(node, node.low < node.high, "needs at least two codes")
        case ops.Divide():
            _require(node, input_widths[1] in (1, width), f"divides {width} elements by {input_widths[1]}")
        case ops.Settle(order=np.ndarray() as order):
            _require(node, np.array_equal(np.sort(order), np.arange(width)), "must update each element once a sweep")
    return width
