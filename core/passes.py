"""Named rewrites of a graph. Each returns a new graph, or the same one where it does not apply."""

import math
from collections.abc import Sequence
from itertools import pairwise

import numpy as np

from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.ops import INPUT, Node
from neurosil.core.records import Floats

#: The amplifier gain and the running time, in time constants, of a continuous Hopfield network.
RECALL_GAIN = 4.0
RECALL_DURATION = 8.0
#: The clock period, in time constants, of a clocked circuit that stands in for a Relax.
EULER_STEP = 0.25
#: The name of a first node that only scales the inputs.
INPUT_SCALING = "scaled_input"


def subtract_smallest_exponent(graph: Graph) -> Graph:
    """Measure each distance from the row's least one, where kernels are only summed, then compared or divided.

    All sums shrink by one factor, so the answer stays. But the nearest kernel is now 1: without this, a row far
    from every centre has all its kernels round to zero, in fixed point at once and in floats soon after.
    """
    nodes = graph.nodes
    for k, (distances, kernels) in enumerate(pairwise(nodes), start=1):
        if (
            isinstance(distances, ops.Distance)
            and isinstance(kernels, ops.Map)
            and (kernels.function, kernels.inputs) == ("decay", (distances.name,))
            and _common_factor_cancels(kernels.name, nodes[k + 1 :])
        ):
            source, count = distances.name, len(distances.centres)
            least = ops.Reduce(name=f"{source}_least", inputs=(source,), fold="min", groups=(tuple(range(count)),))
            both = ops.Take(name=f"{source}_and_least", inputs=(source, least.name))
            pairs = tuple((j, count) for j in range(count))
            excess = ops.Reduce(name=f"{source}_excess", inputs=(both.name,), fold="difference", groups=pairs)
            shifted = kernels.model_copy(update={"inputs": (excess.name,)})
            return Graph(
                input_width=graph.input_width, nodes=(*nodes[:k], least, both, excess, shifted, *nodes[k + 1 :])
            )
    return graph


def _common_factor_cancels(name: str, later: Sequence[Node]) -> bool:
    scaled = {name}
    for node in later:
        if not scaled.intersection(node.inputs):
            continue
        linear = (isinstance(node, ops.Affine) and not node.bias.any()) or (
            isinstance(node, ops.Reduce) and node.fold == "sum"
        )
        if linear:
            scaled.add(node.name)
        elif not (isinstance(node, ops.Winner | ops.Divide) and scaled.issuperset(node.inputs)):
            return False
    return bool(later) and later[-1].name not in scaled


def without_input_scaling(graph: Graph) -> tuple[Graph, Floats, Floats]:
    """Take off a first node that only scales each input. Returns the rest, and the gains and shifts that it needs."""
    first, *rest = graph.nodes
    if first.name != INPUT_SCALING or not isinstance(first, ops.Affine):
        return graph, np.ones(graph.input_width), np.zeros(graph.input_width)
    nodes = (
        node.model_copy(update={"inputs": tuple(INPUT if name == first.name else name for name in node.inputs)})
        for node in rest
    )
    return Graph(input_width=graph.input_width, nodes=tuple(nodes)), first.weights.diagonal(), first.bias


def continuous_recall(weights: Floats, bias: Floats, gain: float, duration: float) -> Graph:
    """tau du/dt = -u + W tanh(gain u) + b from u = probe, then the signs of u."""
    body = (
        ops.Map(name="activity", inputs=("state",), function="tanh", gain=gain),
        ops.Affine(name="field", inputs=("activity",), weights=weights, bias=bias),
    )
    state = ops.Relax(name="state", inputs=(INPUT,), body=body, duration=duration)
    return Graph(input_width=len(bias), nodes=(state, ops.Map(name="pattern", inputs=("state",), function="sign")))


def relax_discrete_recall(graph: Graph) -> Graph:
    """Turn a discrete Hopfield loop into the continuous network that has, at high gain, the same stable corners.

    That is another dynamical system: the two recall at similar rates, but not alike on every probe.
    """
    match graph.nodes:
        case (ops.Settle(body=(ops.Affine() as field, ops.Map(function="sign") as sign)) as loop,) if field.inputs == (
            loop.name,
        ) and sign.inputs == (field.name,):
            # The signs do not depend on the weights' scale, but the loop gain does.
            scale = float(np.linalg.norm(field.weights, 2)) or 1.0
            return continuous_recall(field.weights / scale, field.bias / scale, RECALL_GAIN, RECALL_DURATION)
    return graph


def discretise(graph: Graph) -> Graph:
    """Replace each Relax by Euler steps, u <- u + EULER_STEP (body(u) - u), for clocked circuits."""

    def stepped(node: Node) -> Node:
        if not isinstance(node, ops.Relax):
            return node
        width = graph.widths[node.name]
        both = ops.Take(name=f"{node.name}_and_drive", inputs=(node.name, node.body[-1].name))
        blend = np.hstack([(1 - EULER_STEP) * np.eye(width), EULER_STEP * np.eye(width)])
        step = ops.Affine(name=f"{node.name}_next", inputs=(both.name,), weights=blend, bias=np.zeros(width))
        limit = math.ceil(node.duration / EULER_STEP)
        return ops.Settle(name=node.name, inputs=node.inputs, body=(*node.body, both, step), limit=limit)

    return Graph(input_width=graph.input_width, nodes=tuple(map(stepped, graph.nodes)))
