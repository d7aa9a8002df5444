"""Other weights for a design that was built to take them at run time."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints
from neurosil.digital.formats import Format
from neurosil.digital.network import FixedNetwork, Layer, Loop, Step, Sums, Wiring
from neurosil.digital.program import WEIGHT_MARK, Program


def reload_beats(program: Program) -> list[int]:
    """The words for the input port that give a design of the same layout this program's biases and weights."""
    bits = 8 * -(-program.input_bits // 8) - 2
    return [WEIGHT_MARK << bits | code & (1 << bits) - 1 for words in program.stores for (code,), _ in words]


def with_weights_of(network: FixedNetwork, graph: Graph) -> FixedNetwork:
    """The same formats and tables, with the weights of a `clocked` graph that differs in nothing else."""
    nodes = {node.name: node for node in graph.walk()}

    def retrained(sums: Sums) -> Sums:
        weight_format, bias_format = _formats(sums)
        match nodes.get(sums.name):
            case ops.Affine(weights=weights, bias=bias) if weights.shape == sums.weights.shape:
                sums = replace(sums, bias=_encoded(sums.name, bias, bias_format))
            case ops.Distance(centres=weights) if weights.shape == sums.weights.shape:
                pass
            case _:
                raise InputError(f"The new network has no node '{sums.name}' of the design's kind and size.")
        return replace(sums, weights=_encoded(sums.name, weights, weight_format))

    return _changed(network, retrained)


def with_extreme_weights(network: FixedNetwork) -> FixedNetwork:
    """Random weights and biases from the whole of their formats. Each layer's first neuron has the lowest of all."""
    rng = np.random.default_rng(0)

    def codes(held_in: Format, like: Ints) -> Ints:
        drawn = rng.integers(held_in.low, held_in.high, like.shape, endpoint=True)
        drawn[:1] = held_in.low
        return drawn

    def scrambled(sums: Sums) -> Sums:
        weight_format, bias_format = _formats(sums)
        return replace(sums, weights=codes(weight_format, sums.weights), bias=codes(bias_format, sums.bias))

    return _changed(network, scrambled)


def _formats(sums: Sums) -> tuple[Format, Format]:
    return (
        Format(bits=sums.free_weight_bits, frac_bits=sums.weight_frac_bits, signed=True),
        Format(bits=sums.free_bias_bits or 1, frac_bits=sums.frac_bits, signed=True),
    )


def _encoded(name: str, values: Floats, held_in: Format) -> Ints:
    if (size := np.abs(values).max()) > (reach := -held_in.low * 2.0**-held_in.frac_bits):
        raise InputError(
            f"Node '{name}' now has a weight or bias of size {size:.4g}; the design holds up to {reach:g}."
        )
    return held_in.encode(values)


def _changed(network: FixedNetwork, change: Callable[[Sums], Sums]) -> FixedNetwork:
    def inner(step: Layer | Wiring) -> Layer | Wiring:
        return replace(step, sums=change(step.sums)) if isinstance(step, Layer) and step.sums.free_weight_bits else step

    def outer(step: Step) -> Step:
        return replace(step, body=tuple(map(inner, step.body))) if isinstance(step, Loop) else inner(step)

    steps = tuple(map(outer, network.steps))
    readout = next(step for step in steps if step.name == network.readout.name and not isinstance(step, Wiring))
    return replace(network, steps=steps, readout=readout)
