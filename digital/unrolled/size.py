"""What a graph would take unrolled, judged before any work; and from that, which engine suits it."""

from dataclasses import dataclass
from typing import Literal

import numpy as np

from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.graph import Graph
from neurosil.core.ops import Node
from neurosil.digital.program import ArrayShape
from neurosil.digital.quantise import clocked

#: An operation is the logic of one weight: at 8 bits, a little more than one adder.
MAX_OPERATIONS = 60_000
#: Updates of a loop's state that follow one another. Each takes a few stages.
MAX_UPDATES = 256
#: With no choice by the user, up to so many operations are unrolled, and from so many weights an array is used.
SMALL_OPERATIONS, LARGE_WEIGHTS = 256, 8192
_ARRAY = ArrayShape(8, 8)
_ACTIVATION, _PRODUCT, _QUOTIENT = 4, 8, 32


def operations(graph: Graph, node: Node) -> int:
    """For a node of a `clocked` graph."""
    width, inputs = graph.widths[node.name], graph.widths[node.inputs[0]]
    match node:
        case ops.Affine():
            return max(width, int(np.count_nonzero(node.weights)))
        case ops.Distance():
            return (1 if node.weights is None else 2) * node.centres.size + _PRODUCT * inputs
        case ops.Reduce():
            return _PRODUCT * width if node.fold == "product" else sum(map(len, node.groups))
        case ops.Map() | ops.Round() | ops.Winner():
            return _ACTIVATION * width
        case ops.Lookup():
            return node.bits.size
        case ops.Divide():
            return _QUOTIENT * width
        case ops.Settle():
            # While one element is updated, all the others wait in registers.
            waiting = 0 if node.order is None else width * width
            return node.limit * (waiting + sum(operations(graph, inner) for inner in node.body))
    return width


def truth_tables(graph: Graph) -> ops.Lookup | None:
    """A node that no other engine can build."""
    return next((node for node in graph.walk() if isinstance(node, ops.Lookup)), None)


def _total(graph: Graph) -> int:
    return graph.input_width + sum(operations(graph, node) for node in graph.nodes)


def require_unrollable(graph: Graph) -> None:
    """Refuse a graph that is too large or too long to unroll, naming the node that makes it so."""
    graph = clocked(graph)
    if (total := _total(graph)) > MAX_OPERATIONS:
        node = max(graph.nodes, key=lambda node: operations(graph, node))
        sweeps = f", with logic for each of {node.limit:,} sweeps" if isinstance(node, ops.Settle) else ""
        raise UnsupportedError(
            f"Unrolled, the network takes {total:,} operations, and the limit is {MAX_OPERATIONS:,}. Node "
            f"'{node.name}' takes {operations(graph, node):,} of them{sweeps}. --arch serial would fit."
        )
    for node in graph.nodes:
        if isinstance(node, ops.Settle):
            updates = node.limit * (1 if node.order is None else len(node.order))
            if updates > MAX_UPDATES:
                raise UnsupportedError(
                    f"Node '{node.name}' may update its state {updates:,} times in a row, and an unrolled loop "
                    f"takes at most {MAX_UPDATES}. --arch serial would fit."
                )


@dataclass(frozen=True)
class Choice:
    arch: Literal["serial", "systolic", "unrolled"]
    reason: str

    def __str__(self) -> str:
        return f"Chose the {self.arch} engine: {self.reason}. --arch picks another."


def choose_engine(graph: Graph) -> Choice:
    """The graph alone decides, so that other word lengths never change a design's ports.

    The serial engine takes whatever the others do not suit, so the choice never causes a refusal.
    """
    timed = clocked(graph)
    if tables := truth_tables(graph):
        return Choice("unrolled", f"node '{tables.name}' is made of truth tables")
    for node in timed.nodes:
        if isinstance(node, ops.Settle | ops.Delay):
            habit = "repeats until it comes to rest" if isinstance(node, ops.Settle) else "waits for the sample before"
            return Choice("serial", f"node '{node.name}' {habit}")
    total = _total(timed)
    if total <= SMALL_OPERATIONS:
        return Choice(
            "unrolled", f"{total:,} operations are few enough to have logic of their own, for a sample a clock"
        )
    weights = cells = 0
    for node in timed.nodes:
        if isinstance(node, ops.Affine | ops.Distance):
            outputs, inputs = timed.widths[node.name], timed.widths[node.inputs[0]]
            cells += (outputs + -outputs % _ARRAY.columns) * (inputs + -inputs % _ARRAY.rows)
            if isinstance(node, ops.Affine):
                weights += int(np.count_nonzero(node.weights))
            elif node.weights is None:
                weights += node.centres.size
    # An array multiplies the zeros in its tiles too, and leaves every other kind of node to one neuron.
    if weights >= LARGE_WEIGHTS and 2 * weights >= max(total, cells):
        return Choice("systolic", f"its {weights:,} weights would take one neuron as many clocks for each sample")
    if weights >= LARGE_WEIGHTS or total >= 2 * LARGE_WEIGHTS:
        return Choice("serial", f"{total:,} operations are too many to unroll, and they would leave an array idle")
    return Choice("serial", f"{total:,} operations are too many to unroll, and too few to need an array")
