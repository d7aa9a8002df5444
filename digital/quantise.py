"""Decide every format, integer weight and table of a graph, once."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Literal

import numpy as np

from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.functions import FUNCTIONS
from neurosil.core.graph import Graph
from neurosil.core.ops import INPUT, Node
from neurosil.core.passes import EULER_STEP, discretise, pair_products, sines_in_turns
from neurosil.core.ranges import Ranges
from neurosil.digital import curves, finishes
from neurosil.digital.formats import MAX_BITS, Format
from neurosil.digital.network import Delay, Finish, FixedNetwork, Layer, Loop, Step, Sums, Wiring
from neurosil.digital.program import ArrayShape
from neurosil.digital.sums import (
    Source,
    TooWideError,
    affine_sums,
    check_width,
    copy_sums,
    distance_sums,
    free_affine_sums,
    group_sums,
    quotient_sums,
    weighted,
    with_free_centres,
)

#: Formats reach this many times the largest value seen, before rounding up to a power of two.
HEADROOM = 1.5
MAX_WEIGHTS, MAX_NODES = 1_000_000, 1_000
#: An array stores whole tiles, with zeros where a layer does not fill them.
MAX_TILE_WEIGHTS = 2_000_000
_LINES = ("linear", "relu")


def require_fit(graph: Graph, array: ArrayShape | None, batch: int | None = None) -> None:
    """Refuse, before any search, what the serial engine or this array cannot hold."""
    graph = clocked(graph)
    for node in graph.nodes:
        if isinstance(node, ops.Delay) and batch not in (None, 1):
            raise UnsupportedError(f"Node '{node.name}' carries each sample into the next, so the batch must be 1.")
    with suppress(TooWideError):  # that depends on the real ranges
        quantise(graph, defaultdict(lambda: (-1.0, 1.0)), 2)
    layers = [
        (graph.widths[node.name], graph.widths[node.inputs[0]])
        for node in graph.walk()
        if isinstance(node, ops.Affine | ops.Distance)
    ]
    if array:
        stored = (
            sum(-(-outputs // array.columns) * -(-inputs // array.rows) for outputs, inputs in layers)
            * array.rows
            * array.columns
        )
        if stored > MAX_TILE_WEIGHTS:
            raise UnsupportedError(
                f"In tiles of {array} the weights take {stored:,} words, and the limit is {MAX_TILE_WEIGHTS:,}. "
                "A smaller --array, or --arch serial, would fit."
            )


def clocked(graph: Graph, step: float = EULER_STEP) -> Graph:
    """The graph that digital hardware executes, with Euler steps of `step` time constants. Refuses one too large."""
    weights = 0
    for node in graph.walk():
        match node:
            case ops.Affine(weights=matrix) | ops.Distance(centres=matrix):
                weights += matrix.size
    if weights > MAX_WEIGHTS:
        raise UnsupportedError(f"The network has {weights:,} weights; a digital design takes at most {MAX_WEIGHTS:,}.")
    if (nodes := len(graph.widths) - 1) > MAX_NODES:
        raise UnsupportedError(f"The network has {nodes:,} nodes; a digital design takes at most {MAX_NODES:,}.")
    return sines_in_turns(pair_products(discretise(graph, step)))


def quantise(
    graph: Graph, ranges: Ranges, bits: int, widths: Mapping[str, int] | None = None, *, reloadable: bool = False
) -> tuple[FixedNetwork, dict[str, int]]:
    """Give every word of a `clocked` graph `bits` bits, except those named in `widths` and those that came quantised.

    Also returns each word length that there was to choose: "input", a node's name for its output,
    "NODE.weights", "NODE.scales" for a distance's weights, and "NODE.table" for the fineness of an activation.
    If `reloadable`, the sums have room for any other weights of the same format.
    """
    if not 1 <= bits <= MAX_BITS:
        raise InputError(f"The word length must be from 1 to {MAX_BITS} bits, not {bits}.")
    quantiser = _Quantiser(graph, ranges, bits, widths or {}, reloadable)
    return quantiser.network(), quantiser.chosen


class _Quantiser:
    def __init__(self, graph: Graph, ranges: Ranges, bits: int, widths: Mapping[str, int], reloadable: bool) -> None:
        self.reloadable = reloadable
        self.graph, self.ranges, self.default_bits, self.widths = graph, ranges, bits, widths
        self.chosen: dict[str, int] = {}
        self.sources: dict[str, Source] = {}
        #: Formats that are not free: a loop's last node has that of its state.
        self.forced: dict[str, Format] = {}

    def network(self) -> FixedNetwork:
        graph = self.graph
        match graph.readers(INPUT):
            case [ops.Round() as given]:
                input_format = _format_of(given)
            case _:
                input_format = self._calibrated(INPUT)
        self._declare(INPUT, graph.input_width, input_format)
        delays = {node.name: (node, self._hold(node)) for node in graph.nodes if isinstance(node, ops.Delay)}
        steps = self._steps([node for node in graph.nodes if node.name not in delays])
        readout = next((step for step in steps if step.name == graph.readout), None)
        if readout is None or isinstance(readout, Wiring):  # values are sent from one block of memory
            readout = self._exact(
                f"{graph.readout}.out", copy_sums(f"{graph.readout}.out", self.sources[graph.readout])
            )
            steps.insert(len(steps) - isinstance(graph.output, ops.Winner), readout)
        tails: dict[type, Literal["winner", "settled"]] = {ops.Winner: "winner", ops.Settle: "settled"}
        held = tuple(self._delay(node, held_in) for node, held_in in delays.values())
        tail = tails.get(type(graph.output))
        return FixedNetwork(graph.input_width, input_format, tuple(steps), readout, tail, held)

    def _hold(self, node: ops.Delay) -> Format:
        """A delay is read before its source has a format, so it has one of its own."""
        least, greatest = self.ranges[node.name]
        match next((other for other in self.graph.nodes if other.name == node.inputs[0]), None):
            case ops.Map(function=function) if limits := FUNCTIONS[function].limits:
                least, greatest = min(limits[0], node.initial.min()), max(limits[1], node.initial.max())
        held_in = Format.covering(least, greatest, self._bits(node.name), slack_codes=1)
        self._declare(node.name, len(node.initial), held_in)
        return held_in

    def _delay(self, node: ops.Delay, held_in: Format) -> Delay:
        sums = copy_sums(f"{node.name}.next", self.sources[node.inputs[0]])
        update = Layer(sums.name, held_in, sums, finishes.rounded_to(sums, held_in))
        return Delay(node.name, held_in, held_in.encode(node.initial), update)

    def _bits(self, word: str, extra: int = 0) -> int:
        self.chosen[word] = self.widths.get(word, self.default_bits + extra)
        return self.chosen[word]

    def _calibrated(self, name: str) -> Format:
        return Format.covering(*self.ranges[name], self._bits(name), slack_codes=1)

    def _declare(self, name: str, width: int, held_in: Format) -> None:
        self.sources[name] = Source(name, width, held_in.frac_bits, held_in.low, held_in.high)

    def _steps(self, nodes: Sequence[Node]) -> list[Step]:
        steps: list[Step] = []
        unfinished: dict[str, Sums] = {}
        for node in nodes:
            if isinstance(node, ops.Distance) and node.inputs != (INPUT,):
                node = self._make_room_for_centres(node, steps)
            match node:
                case ops.Take():
                    steps += self._take(node)
                case ops.Winner():
                    steps += self._winner(node)
                case ops.Settle():
                    steps.append(self._loop(node))
                case ops.Divide():
                    steps.append(self._divide(node))
                case ops.Map() | ops.Round():
                    steps.append(self._activate(node, unfinished.get(node.inputs[0]) or self._sums(node)))
                case _ if self._feeds_only_an_activation(node, nodes):
                    unfinished[node.name] = self._sums(node)
                case _:
                    steps.append(self._round(node.name, self._sums(node)))
        return steps

    def _make_room_for_centres(self, node: ops.Distance, steps: list[Step]) -> ops.Distance:
        """Centres share their source's binary point, which is too coarse for them if the source is, say, 0 or 1."""
        x, name = self.sources[node.inputs[0]], f"{node.name}.source"
        least, greatest = self.ranges[x.name]
        span = min(least, node.centres.min()), max(greatest, node.centres.max())
        frac_bits = Format.covering(*span, self._bits(f"{node.name}.weights")).frac_bits
        if frac_bits <= x.frac_bits:
            return node
        steps.append(self._exact(name, copy_sums(name, x), frac_bits))
        return node.model_copy(update={"inputs": (name,)})

    def _feeds_only_an_activation(self, node: Node, scope: Sequence[Node]) -> bool:
        match self.graph.readers(node.name):
            case [ops.Map() as reader]:
                return any(reader is other for other in scope) and not _is_scaled_line(reader)
            case [ops.Round() as reader]:
                return any(reader is other for other in scope)
        return False

    def _sums(self, node: Node) -> Sums:
        x = self.sources[node.inputs[0]]
        match node:
            case ops.Affine(quantised=True):  # the low bits that no weight uses are dropped again
                return affine_sums(node.name, x, node.weights, node.bias, MAX_BITS)
            case ops.Affine():
                kind = free_affine_sums if self.reloadable else affine_sums
                return kind(node.name, x, node.weights, node.bias, self._bits(f"{node.name}.weights"))
            case ops.Distance():
                sums = distance_sums(node.name, x, node.centres, node.metric)
                if node.weights is None:
                    return with_free_centres(sums, x) if self.reloadable else sums
                return weighted(sums, x, node.weights, self._bits(f"{node.name}.scales"))
            case ops.Lookup():
                return Sums(node.name, x.name, "lookup", frac_bits=0, low=0, high=1, peak=1, tables=node)
            case ops.Reduce():
                return group_sums(node.name, x, node.fold, node.groups)
            case ops.Map() if _is_scaled_line(node):
                gains = node.gain * np.eye(x.width)
                return affine_sums(node.name, x, gains, np.zeros(x.width), self._bits(f"{node.name}.weights"))
            case ops.Map() | ops.Round():
                return copy_sums(node.name, x)
        raise UnsupportedError(f"Node '{node.name}' has no digital circuit.")

    def _must_be_narrow(self, name: str) -> bool:
        """Only values bound for a multiplier or a port are rounded. Scores are compared exactly."""
        return name == self.graph.output.name or any(
            isinstance(reader, ops.Affine | ops.Distance | ops.Loop)
            or (isinstance(reader, ops.Reduce) and reader.fold == "product")
            or (isinstance(reader, ops.Map) and _is_scaled_line(reader))
            or (isinstance(reader, ops.Take) and self._must_be_narrow(reader.name))
            for reader in self.graph.readers(name)
        )

    def _layer(self, name: str, out: Format, sums: Sums, finish: Finish) -> Layer:
        self._declare(name, sums.width, out)
        return Layer(name, out, sums, finish)

    def _exact(self, name: str, sums: Sums, frac_bits: int | None = None) -> Layer:
        zeros = 0 if frac_bits is None else frac_bits - sums.frac_bits
        check_width(name, sums.peak << zeros)
        out = Format.holding(sums.low << zeros, sums.high << zeros, sums.frac_bits + zeros)
        return self._layer(name, out, sums, Finish(-zeros, out.low, out.high))

    def _narrow(self, name: str, *, may_be_negative: bool, at_least: float = 0.0) -> Format:
        least, greatest = self.ranges[name]
        # A value that was never negative on the rows seen may still be, on others.
        least = min(least, -greatest / 2 or -1.0) if may_be_negative else 0.0
        return Format.covering(least, greatest or at_least, self._bits(name), slack_codes=1)

    def _divide(self, node: ops.Divide) -> Layer:
        x, divisor = (self.sources[name] for name in node.inputs)
        out = self.forced.get(node.name) or self._narrow(
            node.name, may_be_negative=min(x.low, divisor.low, node.on_zero) < 0
        )
        sums = quotient_sums(node.name, x, divisor, node.on_zero, out)
        return self._layer(node.name, out, sums, finishes.rounded_to(sums, out))

    def _round(self, name: str, sums: Sums, *, rectifies: bool = False) -> Layer:
        out = self.forced.get(name)
        if out is None:
            low, high = (max(sums.low, 0), max(sums.high, 0)) if rectifies else (sums.low, sums.high)
            out = Format.holding(low, high, sums.frac_bits)
            if self._must_be_narrow(name) and out.bits > self._bits(name):
                narrow = self._narrow(name, may_be_negative=low < 0, at_least=float(rectifies))
                # Bits finer than the sum's own, or above its provable range, would carry nothing.
                frac_bits = min(max(narrow.frac_bits, out.frac_bits - (out.bits - narrow.bits)), out.frac_bits)
                out = Format(bits=narrow.bits, frac_bits=frac_bits, signed=narrow.signed)
        return self._layer(name, out, sums, finishes.rounded_to(sums, out, rectifies=rectifies))

    def _activate(self, node: ops.Map | ops.Round, sums: Sums) -> Layer:
        if isinstance(node, ops.Round):
            if node.name in self.forced:
                raise UnsupportedError(f"Node '{node.name}' ends a loop, so it cannot have a format of its own.")
            return self._layer(node.name, _format_of(node), sums, finishes.as_given(sums, node, _format_of(node)))
        function, name = FUNCTIONS[node.function], node.name
        if node.function in _LINES:
            return self._round(name, sums, rectifies=node.function == "relu")
        if function.limits and function.threshold:
            out = self.forced.get(name) or Format.holding(int(function.limits[0]), 1, 0)
            return self._layer(name, out, sums, finishes.threshold(node.function, out))
        limits = (-1.0, 1.0) if node.function == "sine" else function.limits or (0.0, self.ranges[name][1] or 1.0)
        out = self.forced.get(name) or Format.covering(*limits, self._bits(name), slack_codes=1)
        index_bits = self._bits(f"{name}.table", finishes.EXTRA_INDEX_BITS)
        return self._layer(name, out, sums, curves.activation(sums, node.function, node.gain, out, index_bits))

    def _take(self, node: ops.Take) -> list[Layer | Wiring]:
        parts = [self.sources[name] for name in node.inputs]
        frac_bits = max(part.frac_bits for part in parts)
        steps: list[Layer | Wiring] = []
        for k, part in enumerate(parts):
            if part.frac_bits != frac_bits:
                aligned = f"{node.name}.part{k}"
                steps.append(self._exact(aligned, copy_sums(aligned, part), frac_bits))
                parts[k] = self.sources[aligned]
        joined = Format.holding(min(part.low for part in parts), max(part.high for part in parts), frac_bits)
        indices = np.arange(sum(part.width for part in parts)) if node.indices is None else node.indices
        name = f"{node.name}.joined" if node.name in self.forced else node.name
        steps.append(Wiring(name, joined, tuple(part.name for part in parts), indices))
        self._declare(name, len(indices), joined)
        if node.name in self.forced:
            steps.append(self._round(node.name, copy_sums(node.name, self.sources[name])))
        return steps

    def _winner(self, node: ops.Winner) -> list[Layer]:
        x, name = self.sources[node.inputs[0]], f"{node.name}.index"
        index = self._exact(
            name, group_sums(name, x, "argmax" if node.pick == "max" else "argmin", (tuple(range(x.width)),))
        )
        if node is self.graph.output and not self.graph.readers(node.name):
            return [index]
        # Element j is hot where index - j is zero.
        gaps = affine_sums(node.name, self.sources[name], np.ones((x.width, 1)), -np.arange(float(x.width)), 2)
        out = self.forced.get(node.name) or Format.holding(0, 1, 0)
        hot = self._layer(node.name, out, gaps, Finish(0, -1, 1, out.encode(np.array([0.0, 1.0, 0.0]))))
        if node is self.graph.output:  # a delay reads it, and the index must still come last
            return [index, hot, self._exact(f"{name}.out", copy_sums(f"{name}.out", self.sources[name]))]
        return [index, hot]

    def _loop(self, node: ops.Settle) -> Loop:
        state = self.forced[node.body[-1].name] = self._calibrated(node.name)
        initial = copy_sums(f"{node.name}.start", self.sources[node.inputs[0]])
        start = replace(self._layer(node.name, state, initial, finishes.rounded_to(initial, state)), name=initial.name)
        body = tuple(step for step in self._steps(node.body) if not isinstance(step, Loop))
        if node.order is not None and len(body) > 1:
            raise UnsupportedError(f"Node '{node.name}' updates one element at a time, so its body must be one layer.")
        return Loop(node.name, state, start, body, node.limit, node.order, node.hold_on_zero)


def _format_of(node: ops.Round) -> Format:
    return Format.holding(node.low, max(node.high, 0), node.frac_bits)


def _is_scaled_line(node: ops.Map) -> bool:
    """A table absorbs a gain. ReLU and the identity have no table, so theirs takes a multiplication."""
    return node.function in _LINES and node.gain != 1
