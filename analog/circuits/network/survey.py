"""What a graph's values do on the calibration rows, which sets the circuit's scales, thresholds and clocks."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import chain

import numpy as np

from neurosil.analog.circuits.network.trajectory import trajectory
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.evaluate import Observer, Values, evaluate
from neurosil.core.functions import FUNCTIONS, ZERO_FIELD
from neurosil.core.graph import Graph
from neurosil.core.records import Floats


class Survey:
    def __init__(self, graph: Graph, rows: Floats) -> None:
        #: The largest magnitude of each node.
        self.peaks: dict[str, float] = defaultdict(float)
        self.inputs_are_bits = bool(np.isin(rows, (-1, 0, 1)).all())
        #: The most passes through each loop's body.
        self.passes: Counter[str] = Counter()
        self._decided = {node.inputs[0] for node in graph.walk() if _compares_with_zero(node)}
        self._decided |= {node.body[-1].name for node in graph.nodes if isinstance(node, ops.Settle)}
        self._winners = {node.inputs[0]: node for node in graph.walk() if isinstance(node, ops.Winner)}
        self._ends = {node.body[-1].name: node.name for node in graph.nodes if isinstance(node, ops.Loop)}
        self._margins: dict[tuple[str, str], float] = defaultdict(lambda: np.inf)
        self._ties: set[tuple[str, str]] = set()
        self._running: Counter[str] = Counter()
        self._in_pass: set[str] = set()
        self._see(ops.INPUT, rows)
        if not any(isinstance(node, ops.Relax) for node in graph.nodes):
            evaluate(graph, rows, observe=self._see)
            return
        # The float evaluator would also show its solver's rejected steps, which overshoot wildly.
        values = {ops.INPUT: rows}
        for node in graph.nodes:
            if isinstance(node, ops.Delay):
                raise UnsupportedError(f"Delay node '{node.name}' has no circuit in a graph that also has a Relax.")
            if isinstance(node, ops.Relax):
                values[node.name] = self._follow(node, values, graph.widths)
            else:
                values[node.name] = _Piece([node], graph.widths)(values, self._see)

    def dead_band(self, name: str, question: str = "zero") -> float:
        """Half the least margin by which the node's "zero" or "winner" is decided, if it can tie. Otherwise 0."""
        return self._margins[name, question] / 2 if (name, question) in self._ties else 0.0

    def _follow(self, loop: ops.Relax, values: Values, widths: dict[str, int]) -> Floats:
        """See a Relax at each point of its path, and give the last."""
        body, start = _Piece(loop.body, widths), values[loop.inputs[0]]
        path = trajectory(lambda u: body(values | {loop.name: u}) - u, start, loop.duration, rtol=1e-4)
        for state in chain([start], path):
            self._see(loop.name, state)
            body(values | {loop.name: state}, self._see)
        return state

    def _see(self, name: str, values: Floats) -> None:
        self.peaks[name] = max(self.peaks[name], float(np.abs(values).max()))
        if name in self._decided:
            self._see_margins((name, "zero"), np.abs(values))
        if winner := self._winners.get(name):
            ranked = np.sort(values if winner.pick == "min" else -values)
            self._see_margins((name, "winner"), ranked[:, 1:] - ranked[:, :1])
        if loop := self._ends.get(name):
            self._running[loop] += 1
            self.passes[loop] = max(self.passes[loop], self._running[loop])
            self._in_pass.discard(loop)
        elif name in self._in_pass:  # its state twice with no pass between: a run has ended
            self._running[name] = 0
        else:
            self._in_pass.add(name)

    def _see_margins(self, key: tuple[str, str], margins: Floats) -> None:
        self._margins[key] = min(self._margins[key], float(margins[margins > ZERO_FIELD].min(initial=np.inf)))
        # Whole numbers may tie on another row, even if these do not.
        if (margins <= ZERO_FIELD).any() or (margins == np.round(margins)).all():
            self._ties.add(key)


class _Piece:
    """Some nodes as a graph of their own, whose input is all that they read from outside, side by side."""

    def __init__(self, nodes: Sequence[ops.Node], widths: dict[str, int]) -> None:
        inner = [part for node in nodes for part in (node, *(node.body if isinstance(node, ops.Loop) else ()))]
        own = [node.name for node in inner]
        self._outer = list(dict.fromkeys(name for node in inner for name in node.inputs if name not in own))
        new = {name: f"v{k}" for k, name in enumerate([*self._outer, *own])}
        self._original = {new[name]: name for name in own}

        def renamed(node: ops.Node) -> ops.Node:
            body = {"body": tuple(map(renamed, node.body))} if isinstance(node, ops.Loop) else {}
            return node.model_copy(update={"name": new[node.name], "inputs": tuple(map(new.get, node.inputs)), **body})

        ends = np.cumsum([widths[name] for name in self._outer])
        parts = [
            ops.Take(name=new[name], inputs=(ops.INPUT,), indices=indices)
            for name, indices in zip(self._outer, np.split(np.arange(ends[-1]), ends[:-1]), strict=True)
        ]
        self._graph = Graph(input_width=ends[-1], nodes=(*parts, *map(renamed, nodes)))

    def __call__(self, values: Values, observe: Observer | None = None) -> Floats:
        def seen(name: str, value: Floats) -> None:
            if observe and name in self._original:
                observe(self._original[name], value)

        rows = np.hstack([values[name] for name in self._outer])
        return evaluate(self._graph, rows, observe=seen)[self._graph.output.name]


def _compares_with_zero(node: ops.Node) -> bool:
    return isinstance(node, ops.Map) and FUNCTIONS[node.function].threshold
