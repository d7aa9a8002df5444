"""The float meaning of a graph."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.functions import FUNCTIONS
from neurosil.core.graph import Graph
from neurosil.core.ops import INPUT, Node
from neurosil.core.records import Floats, Ints

type Values = dict[str, NDArray[Any]]
type Observer = Callable[[str, Floats], None]

_ELEMENTS_AT_ONCE = 1 << 21


@dataclass(frozen=True)
class Answer:
    """What a network says for each row, in float or in hardware."""

    #: The graph's readout, one row per sample.
    values: Floats
    #: The index that a final Winner picked.
    winner: Ints | None = None
    #: Whether a final Settle came to rest.
    settled: NDArray[np.bool_] | None = None

    @classmethod
    def of(cls, values: Floats, pick: str | None) -> Answer:
        """With the winner among the values, if `pick` is "min" or "max"."""
        return cls(values, None if pick is None else values.argmax(axis=1) if pick == "max" else values.argmin(axis=1))

    def take(self, rows: slice | Ints) -> Answer:
        return Answer(
            self.values[rows],
            None if self.winner is None else self.winner[rows],
            None if self.settled is None else self.settled[rows],
        )


def finite_rows(rows: ArrayLike, width: int) -> Floats:
    x = np.asarray(rows, dtype=float)
    if x.ndim != 2 or x.shape[1] != width or not len(x):
        raise InputError(f"The network takes rows of {width} values, but got an array of shape {x.shape}.")
    bad = np.argwhere(~np.isfinite(x))
    if len(bad):
        row, column = bad[0]
        raise InputError(f"Row {row + 1}, input {column + 1} is {x[row, column]}; inputs must be finite.")
    return x


def row_chunks(rows: int, elements_per_row: int) -> Iterator[slice]:
    """Slices of rows small enough that a wide layer's values stay within a few tens of megabytes."""
    size = max(1, _ELEMENTS_AT_ONCE // elements_per_row)
    return (slice(start, start + size) for start in range(0, rows, size))


def evaluate(graph: Graph, rows: ArrayLike, keep: Sequence[str] = (), observe: Observer | None = None) -> Values:
    """Return the values of the nodes in `keep` (the output by default), one row per sample.

    A Settle's flag is kept as "NAME.settled". Where the graph has a Delay, the rows are one sequence.
    `observe` sees every value that a node takes, in each pass of a loop too.
    """
    x = finite_rows(rows, graph.input_width)
    delays = [node for node in graph.nodes if isinstance(node, ops.Delay)]
    chunks = row_chunks(len(x), _ELEMENTS_AT_ONCE if delays else sum(graph.widths.values()))
    held = {node.name: node.initial[np.newaxis] for node in delays}
    kept: dict[str, list[Floats]] = {name: [] for name in keep or [graph.output.name]}
    for chunk in chunks:
        values = {INPUT: x[chunk], **held}
        _run(graph.nodes, values, observe or (lambda name, value: None))
        held = {node.name: values[node.inputs[0]] for node in delays}
        for name, parts in kept.items():
            parts.append(values[name])
    return {name: np.concatenate(parts) for name, parts in kept.items()}


def answer(graph: Graph, rows: ArrayLike) -> Answer:
    output = graph.output
    flag = [f"{output.name}.settled"] if isinstance(output, ops.Settle) else []
    values = evaluate(graph, rows, [graph.readout, output.name, *flag])
    winner = values[output.name].argmax(axis=1) if isinstance(output, ops.Winner) else None
    return Answer(values[graph.readout], winner, values[flag[0]] if flag else None)


def _run(nodes: Sequence[Node], values: Values, observe: Observer) -> Floats:
    for node in nodes:
        values[node.name] = _apply(node, values, observe)
        observe(node.name, values[node.name])
    return values[nodes[-1].name]


def _apply(node: Node, values: Values, observe: Observer) -> Floats:
    if isinstance(node, ops.Delay):
        return values[node.name]
    x: Floats = values[node.inputs[0]]
    match node:
        case ops.Take():
            joined = np.hstack([values[name] for name in node.inputs])
            return joined if node.indices is None else joined[:, node.indices]
        case ops.Affine():
            return np.asarray(x @ node.weights.T + node.bias)
        case ops.Distance():
            total = np.zeros((len(x), len(node.centres)))
            for i, coordinate in enumerate(node.centres.T):
                gap = np.abs(x[:, i, np.newaxis] - coordinate)
                term = gap * gap if node.metric == "squared" else gap
                total += term if node.weights is None else term * node.weights[:, i]
            return total
        case ops.Map():
            return FUNCTIONS[node.function].apply(node.gain * x)
        case ops.Round():
            codes = np.ldexp(x, node.frac_bits)
            codes = np.rint(codes) if node.ties == "even" else np.floor(codes + 0.5)
            return np.asarray(np.ldexp(np.clip(codes, node.low, node.high), -node.frac_bits))
        case ops.Lookup():
            return look_up(x.astype(np.int64), node).astype(float)
        case ops.Reduce():
            return fold_groups(x, node.fold, node.groups)
        case ops.Divide():
            divisor = values[node.inputs[1]]
            return np.asarray(np.where(divisor == 0, node.on_zero, x / np.where(divisor == 0, 1.0, divisor)))
        case ops.Winner():
            index = x.argmax(axis=1) if node.pick == "max" else x.argmin(axis=1)
            one_hot: Floats = (index[:, np.newaxis] == np.arange(x.shape[1])).astype(float)
            return one_hot
        case ops.Settle():
            return _settle(node, x, values, observe)
        case ops.Relax():
            return _relax(node, x, values, observe)


def look_up(codes: Ints, node: ops.Lookup) -> Ints:
    wires = enumerate(zip(node.elements.T, node.bits.T, strict=True))
    addresses = sum((codes[:, elements] >> bits & 1) << place for place, (elements, bits) in wires)
    return np.asarray(node.entries[np.arange(len(node.entries)), addresses])


def fold_groups(x: NDArray[Any], fold: str, groups: Sequence[Sequence[int]]) -> NDArray[Any]:
    """A Reduce of floats or of integers."""
    ufuncs = {"sum": np.add, "difference": np.subtract, "product": np.multiply, "min": np.minimum, "max": np.maximum}
    starts = np.cumsum([0, *map(len, groups[:-1])])
    ufunc: Any = ufuncs[fold]
    return np.asarray(ufunc.reduceat(x[:, [i for group in groups for i in group]], starts, axis=1))


def _settle(node: ops.Settle, state: Floats, values: Values, observe: Observer) -> Floats:
    turns = [slice(None)] if node.order is None else [slice(i, i + 1) for i in node.order]
    for _ in range(node.limit):
        before, state = state, state.copy()
        for turn in turns:
            values[node.name] = state
            observe(node.name, state)
            proposed = _run(node.body, values, observe)[:, turn]
            state[:, turn] = np.where(proposed == 0, state[:, turn], proposed) if node.hold_on_zero else proposed
        values[f"{node.name}.settled"] = settled = (state == before).all(axis=1)
        if settled.all():
            break
    return state


def _relax(node: ops.Relax, start: Floats, values: Values, observe: Observer) -> Floats:
    from scipy.integrate import solve_ivp  # slow to import, and most graphs have no Relax

    def slope(_: float, flat: Floats) -> Floats:
        values[node.name] = state = flat.reshape(start.shape)
        observe(node.name, state)
        return (_run(node.body, values, observe) - state).ravel()

    solution = solve_ivp(slope, (0, node.duration), start.ravel(), t_eval=[node.duration], rtol=1e-7, atol=1e-9)
    if not solution.success:
        raise InputError(f"Relax node '{node.name}' cannot be integrated: {solution.message}")
    return np.asarray(solution.y[:, -1]).reshape(start.shape)
