"""Named rewrites of a graph. Each returns a new graph, or the same one where it does not apply."""

import math
from collections.abc import Callable, Sequence
from itertools import count, pairwise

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
            source, units = distances.name, len(distances.centres)
            least = ops.Reduce(name=f"{source}_least", inputs=(source,), fold="min", groups=(tuple(range(units)),))
            both = ops.Take(name=f"{source}_and_least", inputs=(source, least.name))
            pairs = tuple((j, units) for j in range(units))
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


def discretise(graph: Graph, step: float = EULER_STEP) -> Graph:
    """Replace each Relax by Euler steps, u <- u + step (body(u) - u), for clocked circuits."""
    fresh = _namer(graph)

    def stepped(node: Node) -> Node:
        if not isinstance(node, ops.Relax):
            return node
        width = graph.widths[node.name]
        both = ops.Take(name=fresh(node.name, "and_drive"), inputs=(node.name, node.body[-1].name))
        blend = np.hstack([(1 - step) * np.eye(width), step * np.eye(width)])
        after = ops.Affine(name=fresh(node.name, "next"), inputs=(both.name,), weights=blend, bias=np.zeros(width))
        limit = math.ceil(node.duration / step)
        return ops.Settle(name=node.name, inputs=node.inputs, body=(*node.body, both, after), limit=limit)

    return Graph(input_width=graph.input_width, nodes=tuple(map(stepped, graph.nodes)))


def pair_products(graph: Graph) -> Graph:
    """Make each product a tree of products of two factors. A pair that several groups share is multiplied once."""
    fresh = _namer(graph)

    def paired(node: Node) -> Sequence[Node]:
        if not (isinstance(node, ops.Reduce) and node.fold == "product"):
            return [node]
        nodes: list[Node] = []
        source, width, groups = node.inputs[0], graph.widths[node.inputs[0]], [sorted(g) for g in node.groups]
        while (sizes := set(map(len, groups))) != {2}:
            if sizes == {1}:
                return [*nodes, ops.Take(name=node.name, inputs=(source,), indices=np.ravel(groups))]
            pairs: dict[tuple[int, ...], int] = {}
            groups = [
                [pairs.setdefault(pair, width + len(pairs)) for pair in zip(g[::2], g[1::2], strict=False)]
                + g[len(g) & ~1 :]
                for g in groups
            ]
            products = fresh(node.name, "pairs")
            nodes.append(ops.Reduce(name=products, inputs=(source,), fold="product", groups=tuple(pairs)))
            kept = sorted({i for group in groups for i in group})
            if kept[0] < width:
                nodes.append(
                    ops.Take(name=fresh(node.name, "factors"), inputs=(source, products), indices=np.array(kept))
                )
            place = {i: k for k, i in enumerate(kept)}
            source, width, groups = nodes[-1].name, len(kept), [[place[i] for i in group] for group in groups]
        return [*nodes, node.model_copy(update={"inputs": (source,), "groups": tuple(map(tuple, groups))})]

    return _rewritten(graph, paired)


def sines_in_turns(graph: Graph) -> Graph:
    """Give each sine its angle in turns, so that a circuit can drop the whole ones and hold a single period."""
    fresh, nodes = _namer(graph), {node.name: node for node in graph.walk()}

    def only_sine_of(source: Node | None) -> ops.Map | None:
        match graph.readers(source.name) if isinstance(source, ops.Affine) and not source.quantised else None:
            case [ops.Map(function="sine") as sine] if source is not graph.output and not _ends_a_loop(graph, source):
                return sine
        return None

    def turned(node: Node) -> Sequence[Node]:
        if isinstance(node, ops.Affine) and (sine := only_sine_of(node)):
            gain = sine.gain / math.tau
            return [node.model_copy(update={"weights": gain * node.weights, "bias": gain * node.bias})]
        if not (isinstance(node, ops.Map) and node.function == "sine"):
            return [node]
        if only_sine_of(nodes.get(node.inputs[0])):
            return [node.model_copy(update={"gain": math.tau})]
        turns = ops.Map(
            name=fresh(node.name, "turns"), inputs=node.inputs, function="linear", gain=node.gain / math.tau
        )
        return [turns, node.model_copy(update={"inputs": (turns.name,), "gain": math.tau})]

    return _rewritten(graph, turned)


def _ends_a_loop(graph: Graph, node: Node | None) -> bool:
    return any(isinstance(loop, ops.Loop) and loop.body[-1] is node for loop in graph.nodes)


def _rewritten(graph: Graph, rewrite: Callable[[Node], Sequence[Node]]) -> Graph:
    def scope(nodes: Sequence[Node]) -> tuple[Node, ...]:
        inner = (n.model_copy(update={"body": scope(n.body)}) if isinstance(n, ops.Loop) else n for n in nodes)
        return tuple(new for node in inner for new in rewrite(node))

    return Graph(input_width=graph.input_width, nodes=scope(graph.nodes))


def _namer(graph: Graph) -> Callable[[str, str], str]:
    """Makes legal node names that the graph does not have yet."""
    taken = set(graph.widths)

    def fresh(stem: str, role: str) -> str:
        names = (f"{stem[:48]}_{role}{k if k > 1 else ''}" for k in count(1))
        taken.add(name := next(name for name in names if name not in taken))
        return name

    return fresh
