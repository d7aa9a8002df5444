"""What a graph's values do on the calibration rows, which sets the circuit's scales, thresholds and clocks."""

from collections import Counter, defaultdict
from itertools import chain

import numpy as np

from neurosil.analog.circuits.network.trajectory import trajectory
from neurosil.core import ops
from neurosil.core.evaluate import Observer, Values, evaluate
from neurosil.core.functions import FUNCTIONS, ZERO_FIELD
from neurosil.core.graph import Graph
from neurosil.core.records import Floats


class Survey:
    def __init__(self, graph: Graph, rows: Floats) -> None:
        #: The largest magnitude of each node.
        self.peaks: dict[str, float] = defaultdict(float)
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
        relaxing = [node for node in graph.nodes if isinstance(node, ops.Relax)]
        # A solver's rejected steps overshoot wildly, so what it tries says nothing of a Relax's range.
        unseen = {inner.name for node in relaxing for inner in (node, *node.body)}
        kept = [ops.INPUT, *(node.name for node in graph.nodes)] if relaxing else []
        values = evaluate(graph, rows, kept, lambda name, value: None if name in unseen else self._see(name, value))
        for node in relaxing:
            self._follow(node, values)

    def dead_band(self, name: str, question: str = "zero") -> float:
        """Half the least margin by which the node's "zero" or "winner" is decided, if it can tie. Otherwise 0."""
        return self._margins[name, question] / 2 if (name, question) in self._ties else 0.0

    def _follow(self, loop: ops.Relax, values: Values) -> None:
        """See a Relax at each point of its path, through its body as a graph of its own."""
        inner = {node.name for node in loop.body} | {loop.name}
        outer = list(dict.fromkeys(name for node in loop.body for name in node.inputs if name not in inner))
        given = {loop.name: values[loop.inputs[0]], **{name: values[name] for name in outer}}
        ends = np.cumsum([value.shape[1] for value in given.values()])
        names = {name: f"v{k}" for k, name in enumerate([*given, *(node.name for node in loop.body)])}
        parts = [
            ops.Take(name=names[name], inputs=(ops.INPUT,), indices=indices)
            for name, indices in zip(given, np.split(np.arange(ends[-1]), ends[:-1]), strict=True)
        ]
        renamed = [
            node.model_copy(update={"name": names[node.name], "inputs": tuple(names[name] for name in node.inputs)})
            for node in loop.body
        ]
        body, original = Graph(input_width=ends[-1], nodes=(*parts, *renamed)), {v: k for k, v in names.items()}
        start, *fixed = given.values()

        def drive(state: Floats, observe: Observer | None = None) -> Floats:
            return evaluate(body, np.hstack([state, *fixed]), observe=observe)[body.output.name]

        for state in chain([start], trajectory(lambda u: drive(u) - u, start, loop.duration, rtol=1e-4)):
            drive(state, lambda name, value: self._see(original[name], value))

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


def _compares_with_zero(node: ops.Node) -> bool:
    return isinstance(node, ops.Map) and FUNCTIONS[node.function].threshold
