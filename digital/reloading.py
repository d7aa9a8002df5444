"""Other weights for a design that was built to take them at run time."""

import hashlib
from collections.abc import Callable
from dataclasses import replace
from typing import Self

import numpy as np

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.ranges import measure_ranges
from neurosil.core.records import Floats, Ints, Record
from neurosil.digital.formats import Format
from neurosil.digital.network import FixedNetwork, Layer, Loop, Step, Sums, Wiring
from neurosil.digital.program import WEIGHT_MARK, Program
from neurosil.digital.quantise import clocked
from neurosil.digital.schedule import schedule

# Above any real code.
_FIRST_LABEL = 1 << 61


class FreeNode(Record):
    name: str
    weights: Format
    bias: Format


class WeightMap(Record):
    """weights.json: how a network's weights become the beats that load them."""

    #: Their weights, row by row, and then their biases make one list.
    nodes: list[FreeNode]
    #: For each beat, its place in that list, or -1 if it never changes.
    places: list[int]
    #: The beats for the weights that the design was built with.
    beats: list[int]
    code_bits: int
    #: A digest of all else in the graph.
    structure: str
    euler_step: float
    #: The least and greatest value of each node that the design can hold.
    reach: dict[str, tuple[float, float]]

    @classmethod
    def of(cls, graph: Graph, network: FixedNetwork, program: Program, euler_step: float) -> Self:
        """Numbers go through the scheduler in place of the weights, to see where each ends up."""
        nodes, count = [], 0

        def labelled(sums: Sums) -> Sums:
            nonlocal count
            labels = _FIRST_LABEL + count + np.arange(sums.weights.size + sums.bias.size)
            nodes.append(_free_node(sums))
            count += len(labels)
            weights, bias = np.split(labels, [sums.weights.size])
            return replace(sums, weights=weights.reshape(sums.weights.shape), bias=bias)

        labels = _codes(schedule(_changed(network, labelled), program.array, program.batch))
        return cls(
            nodes=nodes,
            places=[max(label - _FIRST_LABEL, -1) for label in labels],
            beats=reload_beats(program),
            code_bits=_code_bits(program),
            structure=_structure(graph, nodes),
            euler_step=euler_step,
            reach={
                step.name: tuple(step.format.decode(np.array([step.format.low - 1, step.format.high + 1])))
                for step in (*network.steps, *network.layers(), *network.delays)
                if step.name in graph.widths
            },
        )

    def beats_for(self, graph: Graph, rows: Floats) -> list[int]:
        """The beats for a graph that differs only in its weights. Refuses one that would saturate on `rows`."""
        graph = clocked(graph, self.euler_step)
        if _structure(graph, self.nodes) != self.structure:
            raise InputError("The model must have the design's layers, sizes and activations. Only weights can change.")
        found, codes = {node.name: node for node in graph.walk()}, list[int]()
        for free in self.nodes:
            match found[free.name]:
                case ops.Affine(weights=weights, bias=bias):
                    codes += _encoded(free.name, weights, free.weights) + _encoded(free.name, bias, free.bias)
                case ops.Distance(centres=centres):
                    codes += _encoded(free.name, centres, free.weights)
        for name, (least, greatest) in measure_ranges(graph, rows, 1.0).items():
            low, high = self.reach.get(name, (least, greatest))
            if least < low or greatest > high:
                raise InputError(
                    f"Node '{name}' runs from {least:.4g} to {greatest:.4g}; the design holds {low:g} to {high:g}."
                )
        pairs = zip(self.places, self.beats, strict=True)
        return [beat if place < 0 else _marked(codes[place], self.code_bits) for place, beat in pairs]


def reload_beats(program: Program) -> list[int]:
    """The words for the input port that give a design of the same layout this program's biases and weights."""
    bits = _code_bits(program)
    return [_marked(code, bits) for code in _codes(program)]


def with_extreme_weights(network: FixedNetwork) -> FixedNetwork:
    """Random weights and biases from the whole of their formats. Each layer's first neuron has the lowest of all."""
    rng = np.random.default_rng(0)

    def codes(held_in: Format, like: Ints) -> Ints:
        drawn = rng.integers(held_in.low, held_in.high, like.shape, endpoint=True)
        drawn[:1] = held_in.low
        return drawn

    def scrambled(sums: Sums) -> Sums:
        free = _free_node(sums)
        return replace(sums, weights=codes(free.weights, sums.weights), bias=codes(free.bias, sums.bias))

    return _changed(network, scrambled)


def _codes(program: Program) -> list[int]:
    return [code for words in program.stores for (code,), _ in words]


def _code_bits(program: Program) -> int:
    """All of the port's whole bytes, below the mark."""
    return 8 * -(-program.input_bits // 8) - 2


def _marked(code: int, bits: int) -> int:
    return WEIGHT_MARK << bits | code & (1 << bits) - 1


def _free_node(sums: Sums) -> FreeNode:
    return FreeNode(
        name=sums.name,
        weights=Format(bits=sums.free_weight_bits, frac_bits=sums.weight_frac_bits, signed=True),
        bias=Format(bits=sums.free_bias_bits or 1, frac_bits=sums.frac_bits, signed=True),
    )


def _structure(graph: Graph, free: list[FreeNode]) -> str:
    names, digest = {node.name for node in free}, hashlib.sha256(str(graph.widths).encode())
    for node in graph.walk():
        for field, value in node:
            if isinstance(value, np.ndarray):
                digest.update(b"free" if node.name in names else value.tobytes())
            elif field != "body":
                digest.update(repr(value).encode())
    return digest.hexdigest()[:16]


def _encoded(name: str, values: Floats, held_in: Format) -> list[int]:
    if (size := np.abs(values).max()) > (reach := -held_in.low * 2.0**-held_in.frac_bits):
        raise InputError(f"Node '{name}' has a weight or bias of size {size:.4g}; the design holds up to {reach:g}.")
    return list(held_in.encode(values).ravel().tolist())


def _changed(network: FixedNetwork, change: Callable[[Sums], Sums]) -> FixedNetwork:
    def inner(step: Layer | Wiring) -> Layer | Wiring:
        return replace(step, sums=change(step.sums)) if isinstance(step, Layer) and step.sums.free_weight_bits else step

    def outer(step: Step) -> Step:
        return replace(step, body=tuple(map(inner, step.body))) if isinstance(step, Loop) else inner(step)

    steps = tuple(map(outer, network.steps))
    readout = next(step for step in steps if step.name == network.readout.name and not isinstance(step, Wiring))
    return replace(network, steps=steps, readout=readout)
