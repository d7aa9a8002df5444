"""From a rounded network to a graph in whole numbers. Every sum is exact, and every narrowing saturates."""

from collections import defaultdict
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.algorithms.small.adders.sizing import Sizes
from neurosil.algorithms.small.students import Student
from neurosil.core import ops
from neurosil.core.evaluate import evaluate
from neurosil.core.functions import FUNCTIONS, FunctionName
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

#: A sum saturates this part of its range beyond the values seen.
_HEADROOM = 0.2
#: A table has at most so many entries on either side of its steepest part.
_REACH = 2**12
#: Hardware keeps every bit of a weight up to this.
_GREATEST_WEIGHT = 2**22


@dataclass(frozen=True)
class _Codes:
    """Signal j has the code floor((element places[j] of the node `name` - zeros[j]) / steps[j]), up to tops[j]."""

    name: str
    places: Ints
    zeros: Floats
    steps: Floats
    tops: Floats


class _Builder:
    def __init__(self, rows: Floats) -> None:
        self.rows, self.nodes = rows, list[ops.Node]()

    def add(self, kind: Any, name: str, *inputs: str, **settings: Any) -> str:
        self.nodes.append(kind(name=name, inputs=inputs, **settings))
        return name

    def graph(self) -> Graph:
        return Graph(input_width=self.rows.shape[1], nodes=tuple(self.nodes))

    def terms(self, name: str, codes: _Codes, digits: Floats) -> tuple[Floats, Floats, Floats]:
        """Add a node of the codes with their low bits dropped. `digits` is indexed by digit, neuron and signal.

        Returns the node's values, each neuron's weights on them, and the greatest that each can be.
        """
        digit, neuron, signal = np.nonzero(digits)
        values = digits[digit, neuron, signal]
        divisors = np.maximum(1 / np.abs(values), 1)
        pairs, term = np.unique(np.column_stack([signal, divisors]), axis=0, return_inverse=True)
        pairs = pairs if len(pairs) else np.array([[0.0, 1.0]])
        read, weights = pairs[:, 0].astype(int), np.zeros((digits.shape[1], len(pairs)))
        np.add.at(weights, (neuron, term.ravel()), values * divisors)
        weights = weights.clip(-_GREATEST_WEIGHT, _GREATEST_WEIGHT)
        gains, shifting = 1 / (codes.steps[read] * pairs[:, 1]), np.zeros((len(pairs), len(codes.places)))
        shifting[np.arange(len(pairs)), codes.places[read]] = gains
        # Less a half, rounding to nearest is rounding down, which takes no logic.
        bias = -codes.zeros[read] * gains - 0.5
        self.add(ops.Affine, f"{name}_shifted", codes.name, weights=shifting, bias=bias, quantised=True)
        tops = codes.tops[read] // pairs[:, 1]
        self.add(ops.Round, name, f"{name}_shifted", frac_bits=0, low=0, high=max(1, int(tops.max())), ties="up")
        return evaluate(self.graph(), self.rows)[name].T, weights, tops

    def activations(
        self, name: str, sums: Floats, function: FunctionName, units: Floats, drops: Ints, steps: Floats
    ) -> _Codes:
        """Add the activations of the last node, whose values are `sums`. Neurons of one size share their nodes."""
        source, groups = self.nodes[-1].name, defaultdict[tuple[Any, ...], list[int]](list)
        zeros, tops = np.zeros(len(sums)), np.zeros(len(sums))
        for i, seen in enumerate(np.ldexp(sums, -drops[:, np.newaxis])):
            room = _HEADROOM * np.ptp(seen) + 1
            if function == "relu":
                tops[i] = 2 ** np.ceil(np.log2(max(np.quantile(seen, 0.999), 1) + 1)) - 1
                groups[int(drops[i]), 0, int(tops[i])].append(i)
                continue
            steepest = np.clip(0, seen.min(), seen.max())
            first, last = np.clip([seen.min() - room, seen.max() + room], steepest - _REACH, steepest + _REACH)
            indices = np.arange(int(first), int(last) + 1)
            arguments = units[i] * np.ldexp(indices, drops[i])
            low, high, least, most = _table_ends(function, arguments, indices, steps[i])
            zeros[i] = _table_zero(least, most)
            tops[i], zeros[i] = most - zeros[i], zeros[i] * steps[i]
            groups[int(drops[i]), low, high, float(units[i]), -int(np.log2(steps[i])), least, most].append(i)
        parts = []
        for k, ((drop, low, high, *curve), members) in enumerate(groups.items()):
            part = self.add(ops.Take, f"{name}_sum{k}", source, indices=np.array(members))
            part = self.add(ops.Round, f"{name}_held{k}", part, frac_bits=-drop, low=low, high=high, ties="up")
            if curve:
                gain, frac_bits, low, high = curve
                part = self.add(ops.Map, f"{name}_curve{k}", part, function=function, gain=gain)
                part = self.add(ops.Round, f"{name}_out{k}", part, frac_bits=frac_bits, low=low, high=high, ties="up")
            parts.append(part)
        steps = np.ldexp(1.0, drops) if function == "relu" else steps
        places = np.argsort([i for members in groups.values() for i in members])
        return _Codes(self.add(ops.Take, name, *parts), places, zeros, steps, tops)


def _table_ends(function: FunctionName, arguments: Floats, indices: Ints, step: float) -> tuple[int, int, int, int]:
    """The first and last index that a table needs, and its least and greatest code."""
    # The code for exactly one would take a bit of its own.
    table = np.minimum(np.floor(FUNCTIONS[function].apply(arguments) / step + 0.5), max(1 / step - 1, 1))
    changes = np.flatnonzero(np.diff(table))
    first, last = (changes[0], changes[-1] + 1) if len(changes) else (0, 1)
    return int(indices[first]), int(indices[last]), int(table.min()), int(max(table.max(), table.min() + 1))


def _table_zero(least: int, most: int) -> int:
    """The code that the circuit stores as zero. Low bits are dropped for free only when counted from there."""
    round_number = min(least, 0) and -(1 << (~least).bit_length())
    return round_number if (most - round_number).bit_length() == (most - least).bit_length() else least


def student_of(network: Network, digits: Floats, sizes: Sizes, practice: Practice, rows: Floats) -> Student:
    """`rows` are the practice rows in the teacher's units. Each bias is set so that its sum is right on average."""
    columns, bits = sizes.columns, int(sizes.columns.bits.max())
    finest = columns.span / 2**bits
    gains = np.ldexp(columns.span, -columns.bits) / columns.steps / practice.spreads
    shifts = columns.low - finest / 2 - (columns.starts * practice.spreads + practice.centres) * gains
    gains, shifts = np.where(practice.scalable, gains, 1.0), np.where(practice.scalable, shifts, 0.0)
    builder, lowest = _Builder(rows * gains + shifts), round(columns.low / finest)
    name = builder.add(
        ops.Round, "codes", ops.INPUT, frac_bits=-int(np.log2(finest)), low=lowest, high=lowest + 2**bits - 1, ties="up"
    )
    steps, width = np.ldexp(columns.span, -columns.bits), len(gains)
    codes = _Codes(name, np.arange(width), np.full(width, columns.low), steps, np.exp2(columns.bits) - 1)
    *hidden, wanted = network.forward(practice.x).sums
    for layer, aim in enumerate(hidden):
        terms, weights, _ = builder.terms(f"terms{layer + 1}", codes, digits[:, network.links[layer][:, 1:]])
        sums, units, drops = weights @ terms, sizes.units[layer], sizes.drops[layer]
        # Halves round upward, which adds half a step of the sum on average.
        bias = ((aim / units[:, np.newaxis] - sums).mean(axis=1) - (drops > 0) / 2).round()
        builder.add(ops.Affine, f"sums{layer + 1}", f"terms{layer + 1}", weights=weights, bias=bias, quantised=True)
        function, steps = network.activations[layer].function, sizes.steps[layer]
        codes = builder.activations(f"hidden{layer + 1}", sums + bias[:, np.newaxis], function, units, drops, steps)
    terms, weights, tops = builder.terms("terms", codes, digits[:, network.links[-1][:, 1:]])
    sums, units = weights @ terms, sizes.units[-1]
    summary = _summary(network, digits, columns.bits)
    if practice.classifies:
        bias = _best_bias(sums, (wanted / units[:, np.newaxis] - sums).mean(axis=1), practice)
        builder.add(ops.Affine, "scores", "terms", weights=weights, bias=bias, quantised=True)
        builder.add(ops.Winner, "winner", "scores")
        return Student(builder.graph(), gains, shifts, summary)
    builder.add(ops.Affine, "sums", "terms", weights=weights, bias=np.zeros(len(weights)), quantised=True)
    low, high = int((weights.clip(max=0) @ tops).min()), int((weights.clip(min=0) @ tops).max())
    builder.add(ops.Round, "outputs", "sums", frac_bits=0, low=low, high=max(high, 1), ties="up")
    offsets = (practice.targets - units[:, np.newaxis] * sums).mean(axis=1)
    output_shifts = practice.output_centres + offsets * practice.output_spreads
    return Student(builder.graph(), gains, shifts, summary, units * practice.output_spreads, output_shifts)


def _best_bias(sums: Floats, near: Floats, practice: Practice) -> Floats:
    """Whole biases, moved a step at a time while that loses fewer answers."""
    bias = (near - near[0]).round()
    least = practice.regret(sums + bias[:, np.newaxis])
    for _ in range(3):
        for move in np.vstack([np.eye(len(bias)), -np.eye(len(bias))]):
            if (regret := practice.regret(sums + (bias + move)[:, np.newaxis])) < least:
                bias, least = bias + move, regret
    return np.asarray(bias)


def _summary(network: Network, digits: Floats, bits: Ints) -> str:
    read = digits[:, network.links[0][:, 1:]].any(axis=(0, 1))
    widths = "-".join(map(str, sorted({bits[read].min(initial=bits.max()), bits[read].max(initial=1)})))
    hidden = " and ".join(map(str, network.sizes[1:-1])) or "no"
    return (
        f"adders on {read.sum()} of {len(bits)} inputs of {widths} bits, with {hidden} hidden neuron"
        f"{'s' * (hidden != '1')} and {digits.any(axis=0).sum()} weights of {np.count_nonzero(digits)} signed digits"
    )
