"""Building a graph from another tool's steps.

Those tools spell a layer in many steps: scale, multiply, add, normalise, reshape. All of these are linear, so they
gather in a `Signal`, and become one node only when something that is not linear needs their value.
"""

from __future__ import annotations  # or `dataclass` would evaluate the annotations, which loads scipy.sparse

import math
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal, Self

import numpy as np
import scipy
from numpy.typing import ArrayLike

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.functions import FunctionName
from neurosil.core.graph import MAX_NODES, MAX_WIDTH, Graph
from neurosil.core.ops import INPUT, Node
from neurosil.core.records import Floats, Ints

MAX_WEIGHTS = 20_000_000
# The inputs as the user has them. The graph's own input is these after the model's scaler.
_RAW = "raw"
# Quantised weights and their biases fit in a word of 24 bits.
_FINEST_BITS = 22


class TooLargeError(InputError):
    """The model is past a limit of size."""


def require_size(count: float, limit: int, things: str) -> None:
    if count > limit:
        raise TooLargeError(f"it needs {count:,.0f} {things}, and the limit is {limit:,}")


@dataclass(frozen=True, eq=False)
class Signal:
    """bias + the sum of matrix @ node, over the nodes named in `terms`."""

    terms: dict[str, scipy.sparse.csr_array]
    bias: Floats
    #: With quantised weights, the step of which each row's weights are whole multiples.
    step: Floats | None = None

    @classmethod
    def of(cls, name: str, width: int) -> Self:
        require_size(width, MAX_WIDTH, "values in one layer")
        return cls({name: scipy.sparse.eye_array(width, format="csr")}, np.zeros(width))

    def __len__(self) -> int:
        return len(self.bias)

    @property
    def weights(self) -> int:
        return sum(matrix.nnz for matrix in self.terms.values())

    def through(self, matrix: Any) -> Signal:
        matrix = scipy.sparse.csr_array(matrix)
        return Signal({name: matrix @ term for name, term in self.terms.items()}, matrix @ self.bias)

    def take(self, indices: ArrayLike) -> Signal:
        rows = np.asarray(indices).ravel()
        require_size(len(rows), MAX_WIDTH, "values in one layer")
        require_size(sum(np.diff(term.indptr)[rows].sum() for term in self.terms.values()), MAX_WEIGHTS, "weights")
        terms = {name: term[rows] for name, term in self.terms.items()}
        return Signal(terms, self.bias[rows], None if self.step is None else self.step[rows])

    def __mul__(self, gain: ArrayLike) -> Signal:
        gains = np.broadcast_to(np.asarray(gain, float), len(self))
        scaled = self.through(scipy.sparse.diags_array(gains))
        return scaled if self.step is None else replace(scaled, step=self.step * np.where(gains, gains, 1))

    def __add__(self, other: Signal | ArrayLike) -> Signal:
        if not isinstance(other, Signal):
            return replace(self, bias=self.bias + np.asarray(other, float))
        both = {name: self.terms[name] + term for name, term in other.terms.items() if name in self.terms}
        return Signal(self.terms | other.terms | both, self.bias + other.bias)

    def __sub__(self, other: Signal | ArrayLike) -> Signal:
        return self + (other * -1 if isinstance(other, Signal) else -np.asarray(other, float))

    def picks(self) -> tuple[str, Ints, Floats] | None:
        """If each value is one element of one node, times a gain: that node, the elements and the gains."""
        live = [(name, term) for name, term in self.terms.items() if term.nnz]
        if len(live) != 1 or (np.diff(live[0][1].indptr) != 1).any():
            return None
        name, term = live[0]
        return name, term.indices.astype(np.int64), term.data

    def raw_columns(self) -> Ints | None:
        """The columns, if this is some of the user's inputs with nothing done to them."""
        picked = self.picks()
        return picked[1] if picked and picked[0] == _RAW and (picked[2] == 1).all() and not self.bias.any() else None


def join(parts: Sequence[Signal]) -> Signal:
    """End to end."""
    require_size(sum(map(len, parts)), MAX_WIDTH, "values in one layer")
    require_size(sum(part.weights for part in parts), MAX_WEIGHTS, "weights")
    widths = {name: term.shape[1] for part in parts for name, term in part.terms.items()}
    terms = {
        name: scipy.sparse.vstack(
            [p.terms.get(name, scipy.sparse.csr_array((len(p), width))) for p in parts], format="csr"
        )
        for name, width in widths.items()
    }
    return Signal(terms, np.concatenate([part.bias for part in parts]))


def _is_short_binary(values: Floats, reach: float) -> bool:
    """The values need no rounding in a word that reaches that far."""
    codes = np.ldexp(values, _FINEST_BITS - math.frexp(reach)[1])
    return bool((codes == np.rint(codes)).all())


class Builder:
    """Turns signals into nodes. `input` is the user's columns, and the graph gets (column - offset) / scale."""

    def __init__(self, width: int) -> None:
        self.input = Signal.of(_RAW, width)
        self.offsets, self.scales, self.fills = np.zeros(width), np.ones(width), np.full(width, np.nan)
        self._scaling_is_open = np.ones(width, bool)
        self._nodes: dict[str, Node] = {}
        self._weights = 0
        self._built: dict[Signal, Signal] = {}
        #: What went into each Map.
        self._arguments: dict[str, Signal] = {}

    def keep_unscaled(self, inputs: ArrayLike) -> None:
        """The interface cannot scale a one-hot code."""
        self._scaling_is_open[np.asarray(inputs, int)] = False

    def latest(self, x: Signal) -> Signal:
        """A signal that has become a node is read from that node, and not worked out again."""
        return self._built.get(x, x)

    def linear(self, x: Signal, weights: Any, step: Floats | None = None) -> Signal:
        """weights @ x. Quantised weights are whole multiples of `step`, which has a value for each row."""
        x = self._absorb_scaler(self.latest(x))
        sources = sum(term.shape[1] for term in x.terms.values())
        picked = x.picks()
        if step is not None:
            if not picked or np.ptp(picked[2]):  # folding anything into these weights would unquantise them
                x = self._settle(x)
            return replace(x.through(weights), step=step * (picked[2][0] if picked and not np.ptp(picked[2]) else 1))
        # Two layers in a row are one, unless a bottleneck between them makes two the cheaper.
        if not picked and (x.step is not None or weights.shape[0] * sources > x.weights + math.prod(weights.shape)):
            x = self._settle(x)
        return x.through(weights)

    def map(self, x: Signal, function: FunctionName) -> Signal:
        out = self.add(ops.Map, function, [x], len(x), function=function)
        self._arguments[next(iter(out.terms))] = x
        return out

    def round(self, x: Signal, step: Floats, zero: Floats, low: int, high: int, *, floor: bool = False) -> Signal:
        """(clip(round(x / step + zero), low, high) - zero) * step. Halves go to even, or else all goes down."""
        if (argument := self.argument_of(x, "relu")) is not None and not np.ptp(zero) and zero[0] == round(zero[0]):
            x, low = argument, max(low, int(zero[0]))  # the clip does a ReLU's work
        if low >= high:
            raise InputError("it leaves only one code")
        # What a binary point cannot do of the step is left to a multiplier, on each side.
        frac_bits = 1 - math.frexp(step.min())[1]
        rest, shift = np.ldexp(step, frac_bits), np.ldexp(zero, -frac_bits)
        fields = {"frac_bits": frac_bits, "low": low, "high": high, "ties": "up" if floor else "even"}
        scaled = x * (1 / rest) + (shift - floor * 2.0 ** -(frac_bits + 1))
        return (self.add(ops.Round, "round", [scaled], len(x), **fields) - shift) * rest

    def narrowed(self, x: Signal, low: float, high: float) -> Signal | None:
        """x clipped, if it has just been rounded and the limits are among its codes."""
        picked = x.picks()
        node = self._nodes.get(picked[0]) if picked else None
        if not picked or not isinstance(node, ops.Round) or np.ptp(picked[2]) or np.ptp(x.bias) or picked[2][0] < 0:
            return None
        ends = np.clip(
            np.ldexp((np.array([low, high]) - x.bias[0]) / picked[2][0], node.frac_bits), node.low, node.high
        )
        if not np.allclose(ends, codes := np.rint(ends), 0, 1e-6) or codes[0] >= codes[1]:
            return None
        fields = {"frac_bits": node.frac_bits, "low": int(codes[0]), "high": int(codes[1]), "ties": node.ties}
        return Signal({self._append(ops.Round, "round", node.inputs, **fields): x.terms[node.name]}, x.bias)

    def argument_of(self, x: Signal, *functions: FunctionName) -> Signal | None:
        """u, if x is just one of these functions of u."""
        picked = x.picks()
        if not picked or (picked[2] != 1).any() or x.bias.any() or picked[0] not in self._arguments:
            return None
        node, argument = self._nodes[picked[0]], self._arguments[picked[0]]
        assert isinstance(node, ops.Map)
        if node.function not in functions:
            return None
        return argument if np.array_equal(picked[1], np.arange(len(argument))) else argument.take(picked[1])

    def scores(self, x: Signal) -> Signal:
        """The cheapest values that rank as those of x do."""
        if len(x) == 2 and (z := self.argument_of(x.take([1]), "sigmoid")) is not None:
            total = x.take([0]) + x.take([1])
            if not total.weights and total.bias[0] == 1:  # 1 - p and p
                return z.take([0, 0]) * [-0.5, 0.5]
        if (z := self.argument_of(x, "sigmoid", "tanh", "softsign")) is not None:
            return z
        common = [name for name, term in x.terms.items() if not (term[1:] - term[:-1]).nnz]
        if not 0 < len(common) < len(x.terms):
            return x
        # Such as the squared length of the input, which each squared distance holds.
        rest = Signal({name: term for name, term in x.terms.items() if name not in common}, x.bias)
        return rest - rest.through(np.full((1, len(x)), 1 / len(x))).take(np.zeros(len(x), int))

    def add(self, op: type[Node], stem: str, inputs: Sequence[Signal], width: int, **fields: Any) -> Signal:
        return Signal.of(self._append(op, stem, [self._node(x) for x in inputs], **fields), width)

    def graft(self, x: Signal, graph: Graph) -> Signal:
        """The readout of a feedforward graph that is given x."""
        values = {INPUT: x}
        for node in graph.nodes:
            if isinstance(node, ops.Loop | ops.Delay):
                raise InputError("only a feedforward network can be imported")
            inputs, fields = [values[name] for name in node.inputs], dict(node)
            if isinstance(node, ops.Affine):
                values[node.name] = self.linear(inputs[0], node.weights) + node.bias
            else:
                del fields["name"], fields["inputs"], fields["op"]
                stem = node.function if isinstance(node, ops.Map) else node.op
                values[node.name] = self.add(type(node), stem, inputs, graph.widths[node.name], **fields)
        return values[graph.readout]

    def finish(self, x: Signal, pick: Literal["min", "max"] | None = None) -> Graph:
        """The graph of x, or of its winner, without the nodes that it does not need."""
        last = self._node(x)
        if pick or last == INPUT:
            last = self._append(ops.Winner, "winner", [last], pick=pick) if pick else self._take([last])
        needed = {last}
        for node in reversed(self._nodes.values()):
            needed.update(node.inputs if node.name in needed else ())
        names, counts, nodes = {INPUT: INPUT}, Counter[str](), []
        for node in (node for node in self._nodes.values() if node.name in needed):
            counts[stem := node.name.rstrip(string.digits)] += 1
            names[node.name] = f"{stem}{counts[stem]}"
            nodes.append(
                node.model_copy(update={"name": names[node.name], "inputs": tuple(map(names.get, node.inputs))})
            )
        return Graph(input_width=len(self.input), nodes=tuple(nodes))

    def _append(self, op: type[Node], stem: str, inputs: Sequence[str], **fields: Any) -> str:
        require_size(len(self._nodes) + 1, MAX_NODES, "nodes or more")
        name = f"{stem}{len(self._nodes)}"
        self._nodes[name] = op(name=name, inputs=tuple(inputs), **fields)
        return name

    def _take(self, inputs: Sequence[str], indices: Ints | None = None) -> str:
        return self._append(ops.Take, "wires", inputs, indices=indices)

    def _affine(self, source: str, weights: scipy.sparse.csr_array, bias: Floats, *, quantised: bool = False) -> str:
        self._weights += math.prod(weights.shape)
        require_size(self._weights, MAX_WEIGHTS, "weights or more")
        if not (np.isfinite(weights.data).all() and np.isfinite(bias).all()):
            raise InputError("it has weights that are infinite or not numbers")
        return self._append(ops.Affine, "sum", [source], weights=weights.toarray(), bias=bias, quantised=quantised)

    def _absorb_scaler(self, x: Signal) -> Signal:
        """A model's own scaler moves out of the graph: folded into short weights, it would leave most of them zero."""
        picked = x.picks()
        if not picked or picked[0] != _RAW or x.step is not None:
            return x
        _, columns, gains = picked
        if (gains <= 0).any() or len(set(columns)) < len(columns):
            return x
        scales, offsets = 1 / gains, -x.bias / gains + 0.0
        as_settled = (self.scales[columns] == scales) & (self.offsets[columns] == offsets)
        if not (self._scaling_is_open[columns] | as_settled).all():
            return x
        self._scaling_is_open[columns] = False
        self.scales[columns], self.offsets[columns] = scales, offsets
        self._built[x] = Signal.of(INPUT, len(self.input)).take(columns)
        return self._built[x]

    def _settle(self, x: Signal) -> Signal:
        return Signal.of(self._node(x), len(x))

    def _node(self, given: Signal) -> str:
        x = self._absorb_scaler(self.latest(given))
        if _RAW in x.terms:
            self._scaling_is_open[:] = False
            raw = (Signal.of(INPUT, len(self.input)) * self.scales + self.offsets).through(x.terms[_RAW])
            rest = Signal({name: term for name, term in x.terms.items() if name != _RAW}, x.bias)
            x = replace(rest + raw, step=x.step if (self.scales == 1).all() else None)
        terms = {name: term for name, term in x.terms.items() if term.nnz} or dict([next(iter(x.terms.items()))])
        matrix = scipy.sparse.hstack(list(terms.values()), format="csr")
        if (np.diff(matrix.indptr) == 1).all() and (matrix.data == 1).all() and not x.bias.any():
            whole = len(terms) == 1 and np.array_equal(matrix.indices, np.arange(matrix.shape[1]))
            name = next(iter(terms)) if whole else self._take(list(terms), matrix.indices.astype(np.int64))
        else:
            source = next(iter(terms)) if len(terms) == 1 else self._take(list(terms))
            name = self._affine(source, matrix, x.bias) if x.step is None else self._quantised(source, matrix, x)
        self._built[given] = Signal.of(name, len(x))
        return name

    def _quantised(self, source: str, matrix: scipy.sparse.csr_array, x: Signal) -> str:
        """One node if the weights are binary fractions as they stand. Else their codes, then a multiplier for each."""
        assert x.step is not None
        reach = float(np.abs(matrix.data).max(initial=0))
        if not np.ptp(np.abs(x.step)) and math.frexp(abs(x.step[0]))[0] == 0.5 and _is_short_binary(x.bias, reach):
            return self._affine(source, matrix, x.bias, quantised=True)
        codes = (scipy.sparse.diags_array(1 / x.step) @ matrix).rint()
        sums = self._affine(source, codes, np.zeros(len(x)), quantised=True)
        return self._affine(sums, scipy.sparse.diags_array(x.step, format="csr"), x.bias)
