"""`save`: a network that was trained in Python, as a model that every command reads."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.roles import Associative, Unsupervised
from neurosil.core import ops
from neurosil.core.evaluate import finite_rows
from neurosil.core.graph import Graph
from neurosil.core.interface import Classes, Interface, Memory, NumberColumn, Quantities, TableInterface, column_scaling
from neurosil.core.labels import label_text
from neurosil.core.model import Model
from neurosil.core.passes import INPUT_SCALING, without_input_scaling
from neurosil.core.records import Floats
from neurosil.files.output import write_model
from neurosil.files.patterns import squarest
from neurosil.flows.dataset import Part
from neurosil.flows.importing import save_imported
from neurosil.flows.options import File


def save(network: Any, out: File, rows: ArrayLike | None = None) -> Model:
    """Save anything that has `to_graph()`: a fitted estimator, a `Network`, an application.

    Give the `rows` that it was trained on. They are then never scored as test rows, and the columns' scaling moves
    out of the first weights, where it would cost hardware many bits.
    """
    if not hasattr(network, "to_graph"):
        return save_imported(network, out, rows)
    write_model(Path(out), model := as_model(network, rows))
    return model


def as_model(network: Any, rows: ArrayLike | None = None) -> Model:
    graph: Graph = network.to_graph()
    x = np.zeros((0, graph.input_width)) if rows is None else finite_rows(rows, graph.input_width)
    offsets, scales = np.zeros(graph.input_width), np.ones(graph.input_width)
    if isinstance(network, Associative):
        x = x[:0]
    elif graph.nodes[0].name == INPUT_SCALING:
        graph, gains, shifts = without_input_scaling(graph)
        offsets, scales = -shifts / gains, 1 / gains
    elif (
        len(x)
        and not (isinstance(network, Unsupervised) and network.measures_distance)
        and all(isinstance(node, ops.Affine) for node in graph.readers(ops.INPUT))
    ):
        offsets, scales = column_scaling(x)
        graph = Graph(
            input_width=graph.input_width, nodes=tuple(_on_scaled_input(node, offsets, scales) for node in graph.nodes)
        )
    fills = np.median(x, axis=0) if len(x) else offsets
    name, interface = type(network).__name__.lower(), _interface(network, graph, offsets, scales, fills)
    return Model(network=name, graph=graph, interface=interface, train_rows=Part((x - offsets) / scales, None).hashes())


def _on_scaled_input(node: ops.Node, offsets: Floats, scales: Floats) -> ops.Node:
    if not isinstance(node, ops.Affine) or node.inputs != (ops.INPUT,):
        return node
    return ops.Affine(
        name=node.name, inputs=node.inputs, weights=node.weights * scales, bias=node.bias + node.weights @ offsets
    )


def _interface(network: Any, graph: Graph, offsets: Floats, scales: Floats, fills: Floats) -> Interface:
    # A Hamming network with outputs of its own is no memory of its inputs. It is saved as a map to numbers.
    if isinstance(network, Associative) and network.recalls_its_inputs:
        labels = tuple(str(k + 1) for k in range(len(network.patterns_)))
        return Memory(patterns=network.patterns_, labels=labels, shape=squarest(graph.input_width))
    named = hasattr(network, "feature_names_in_")
    names = list(network.feature_names_in_) if named else [f"x{k + 1}" for k in range(graph.input_width)]
    columns = tuple(
        NumberColumn(name=n, offset=o, scale=s, fill=f)
        for n, o, s, f in zip(names, offsets, scales, fills, strict=True)
    )
    shared: dict[str, Any] = {"columns": columns, "named": named, "in_time": graph.in_time}
    if isinstance(network, Unsupervised):
        return network.interface(TableInterface(**shared, layout=tuple(names)), offsets, scales)
    targets = list(getattr(network, "target_names_", []))
    if hasattr(network, "classes_"):
        labels = tuple(map(label_text, network.classes_.tolist()))
        (target,) = targets or ["class"]
        return Classes(**shared, layout=(*names, target), target=target, labels=labels)
    targets = targets or [f"y{k + 1}" for k in range(graph.widths[graph.output.name])]
    return Quantities(**shared, layout=(*names, *targets), targets=tuple(NumberColumn(name=name) for name in targets))
