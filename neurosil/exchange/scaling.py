"""Moving scale between a graph and its interface. The float model stays the same, and its words get shorter."""

from collections.abc import Sequence

import numpy as np

from neurosil.core import ops
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.interface import CategoryColumn, Column
from neurosil.core.ops import INPUT, Node
from neurosil.core.records import Floats
from neurosil.exchange.imported import code_widths


def _is_free(node: Node) -> bool:
    return isinstance(node, ops.Affine) and not node.quantised


def balance_inputs(graph: Graph, columns: Sequence[Column], x: Floats) -> tuple[Graph, list[Column]]:
    """All inputs share one format, and so do a layer's weights, though one column may be grams and the next years.

    So each column is centred, and scaled until it fills as much of the one format as its weights do of the other.
    """
    readers = [node for node in graph.readers(INPUT) if isinstance(node, ops.Affine) and _is_free(node)]
    if len(readers) < len(graph.readers(INPUT)):
        return graph, list(columns)
    widths = code_widths(columns)
    is_code = np.repeat([isinstance(column, CategoryColumn) for column in columns], widths)
    constant = np.ptp(x, axis=0) == 0
    offsets = np.where(is_code, 0.0, np.where(constant, x[0], x.mean(axis=0)))
    reach = np.abs(x - offsets).max(axis=0)
    weight = np.abs(np.vstack([node.weights for node in readers])).max(axis=0)
    effect = np.where(constant, 0.0, reach * weight)
    if not effect.any():
        return graph, list(columns)
    weight = np.where(weight > 0, weight, 1e-6 * effect.max() / np.where(constant, 1.0, reach))
    # A column that is constant in these rows may not be in others, and gets the room of a usual one.
    reach = np.where(constant, np.median(effect[effect > 0]) / weight, reach)
    scales = np.where(is_code, 1.0, np.sqrt(reach * effect.max() / weight))

    def rescaled(node: Node) -> Node:
        if not isinstance(node, ops.Affine) or node.inputs != (INPUT,):
            return node
        weights, bias = node.weights * scales, node.bias + node.weights @ offsets
        return ops.Affine(name=node.name, inputs=node.inputs, weights=weights, bias=bias)

    moved = [
        column
        if isinstance(column, CategoryColumn)
        else column.model_copy(
            update={
                "offset": float(column.offset + offsets[k] * column.scale),
                "scale": float(column.scale * scales[k]),
            }
        )
        for column, k in zip(columns, np.cumsum(widths) - 1, strict=True)
    ]
    return Graph(input_width=graph.input_width, nodes=tuple(map(rescaled, graph.nodes))), moved


def standardise_outputs(graph: Graph, x: Floats) -> tuple[Graph, Floats, Floats]:
    """A graph whose outputs, times the scales and plus the offsets, are those of this one."""
    last, width = graph.output, graph.widths[graph.output.name]
    if not (isinstance(last, ops.Affine) and _is_free(last)):
        return graph, np.zeros(width), np.ones(width)
    values = answer(graph, x).values
    offsets, spread = values.mean(axis=0), values.std(axis=0)
    scales = np.where(spread > 1e-9 * np.abs(offsets), spread, 1.0)
    weights, bias = last.weights / scales[:, np.newaxis], (last.bias - offsets) / scales
    scaled = ops.Affine(name=last.name, inputs=last.inputs, weights=weights, bias=bias)
    return Graph(input_width=graph.input_width, nodes=(*graph.nodes[:-1], scaled)), offsets, scales
