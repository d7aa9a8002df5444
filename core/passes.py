"""Named rewrites of a graph. Each returns a new graph, or the same one where it does not apply."""

import math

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


def subtract_smallest_exponent(graph: Graph) -> Graph:
    """Measure each distance from the row's least one, where kernels are only summed and compared.

    All sums shrink by one factor, so the winner stays. But the nearest kernel is now 1: without this, a row far
    from every centre has all its kernels round to zero, in fixed point at once and in floats soon after.
    """
    match graph.nodes:
        case (*front, ops.Map(function="decay") as kernels, ops.Reduce(fold="sum") as sums, ops.Winner() as winner) if (
            sums.inputs == (kernels.name,)
            and winner.inputs == (sums.name,)
            and any(isinstance(node, ops.Distance) and node.name == kernels.inputs[0] for node in front)
        ):
            source, count = kernels.inputs[0], graph.widths[kernels.name]
            least = ops.Reduce(name=f"{source}_least", inputs=(source,), fold="min", groups=(tuple(range(count)),))
            both = ops.Take(name=f"{source}_and_least", inputs=(source, least.name))
            pairs = tuple((k, count) for k in range(count))
            excess = ops.Reduce(name=f"{source}_excess", inputs=(both.name,), fold="difference", groups=pairs)
            shifted = kernels.model_copy(update={"inputs": (excess.name,)})
            return Graph(input_width=graph.input_width, nodes=(*front, least, both, excess, shifted, sums, winner))
    return graph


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
