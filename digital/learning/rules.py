"""Each learning rule as steps of the machine. They differ only in where a and b come from.

| rule | a_j | b_j |
| --- | --- | --- |
| delta, back-propagation, an RBF's outputs | rate delta_j | 0 |
| Hebb | rate y_j | forgetting a_j |
| Oja | rate y_j | a_j y_j |
| Kohonen, an RBF's centres | rate G_j | a_j |
"""

from collections.abc import Sequence
from functools import cache
from typing import Literal

import numpy as np
from pydantic import Field

from neurosil.core.errors import InputError
from neurosil.core.functions import FunctionName
from neurosil.core.records import Floats, Record
from neurosil.digital import finishes
from neurosil.digital.formats import MAX_BITS, Format
from neurosil.digital.learning.machine import Command, Machine, Matrix, Op, Step, Vector
from neurosil.digital.network import Finish, Sums

type Squash = Literal["tanh", "sigmoid", "linear"]
MAX_WEIGHTS, MAX_WIDTH, MAX_SIDE = 1 << 16, 1024, 32
_TABLE_BITS = 10


class Words(Record):
    """Inputs, weights and outputs are signed, of `bits` bits, and saturate at 2**integer_bits."""

    bits: int = Field(default=16, ge=6, le=MAX_BITS)
    integer_bits: int = Field(default=3, ge=1, le=12)
    lanes: Literal[1, 2, 4, 8, 16, 32, 64] = 4

    @property
    def values(self) -> Format:
        if self.integer_bits >= self.bits:
            raise InputError(f"A word of {self.bits} bits has no room for a sign and {self.integer_bits} integer bits.")
        return Format(bits=self.bits, frac_bits=self.bits - 1 - self.integer_bits, signed=True)

    @property
    def gains(self) -> Format:
        return Format(bits=self.bits, frac_bits=self.bits - 1, signed=True)

    @property
    def integers(self) -> Format:
        return Format(bits=self.bits, frac_bits=0, signed=True)


def require_size(shapes: Sequence[tuple[int, int]]) -> None:
    """`shapes` are the neurons and the inputs of each layer."""
    if (widest := max(map(max, shapes))) > MAX_WIDTH:
        raise InputError(f"A layer would have {widest:,} neurons, or weights a neuron; the limit is {MAX_WIDTH:,}.")
    if (count := sum(neurons * inputs for neurons, inputs in shapes)) > MAX_WEIGHTS:
        raise InputError(f"The block would have {count:,} weights; the limit is {MAX_WEIGHTS:,}.")


@cache  # so that layers alike share one table
def _finish(frac_bits: int, out: Format, function: FunctionName, gain: float) -> Finish:
    peak = MAX_WIDTH << 2 * out.bits + 1
    sums = Sums("a step", "x", "affine", frac_bits, 0 if function == "decay" else -peak, peak, peak)
    if function == "linear":
        return Finish(frac_bits - out.frac_bits, out.low, out.high)
    return finishes.tabulated(sums, function, gain, out, min(out.bits, _TABLE_BITS))


class _Writer:
    """Collects steps. Each method that computes returns the vector that will hold the result."""

    def __init__(self, words: Words) -> None:
        self.words, self.steps = words, list[Step]()
        self.one = 1 << words.values.frac_bits

    def matrix(self, name: str, start: Floats, held_in: Format | None = None) -> Matrix:
        held_in = held_in or self.words.values
        return Matrix(name, held_in.encode(start), held_in)

    def constant(self, name: str, value: float, held_in: Format) -> Vector:
        return Vector(name, 0, held_in, tuple(held_in.encode(np.array([value])).tolist()))

    def receive(self, name: str, size: int, held_in: Format | None = None, *, biased: bool = False) -> Vector:
        self.steps.append(
            Step(Op.RECEIVE, out := Vector(name, size, held_in or self.words.values, (self.one,) * biased))
        )
        return out

    def compute(
        self,
        op: Op,
        name: str,
        first: Matrix | Vector,
        second: Vector,
        *,
        to: Format | None = None,
        through: FunctionName = "linear",
        gain: float = 1.0,
        biased: bool = False,
    ) -> Vector:
        """`first` is W or a, and `second` is x. The exact result goes through(gain * result) into the format `to`."""
        held_in, matrix = to or self.words.values, first if isinstance(first, Matrix) else None
        frac_bits = second.format.frac_bits + (0 if op == Op.SUBTRACT else first.format.frac_bits)
        out = Vector(name, len(matrix.start) if matrix else second.size, held_in, (self.one,) * biased)
        scalars = first if isinstance(first, Vector) else None
        self.steps.append(Step(op, out, second, scalars, None, matrix, _finish(frac_bits, held_in, through, gain)))
        return out

    def back(self, name: str, matrix: Matrix, a: Vector, size: int, *, at_winner: bool = False) -> Vector:
        out = Vector(name, size, matrix.format)
        finish = _finish(matrix.format.frac_bits + a.format.frac_bits, out.format, "linear", 1.0)
        self.steps.append(Step(Op.BACK, out, a=a, matrix=matrix, finish=finish, at_winner=at_winner))
        return out

    def gain(self, name: str, factor: Vector, x: Vector) -> Vector:
        return self.compute(Op.MULTIPLY, name, factor, x, to=self.words.gains)

    def update(self, matrix: Matrix, x: Vector, a: Vector, b: Vector | None = None, *, at_winner: bool = False) -> None:
        self.steps.append(Step(Op.UPDATE, None, x, a, b, matrix, at_winner=at_winner))

    def delta(self, error: Vector, y: Vector, function: Squash) -> Vector:
        """error f', where f' is 1 - y**2 for tanh and y - y**2 for the sigmoid."""
        if function == "linear":
            return error
        square = self.compute(Op.MULTIPLY, f"{y.name}_squared", y, y)
        top = y if function == "sigmoid" else self.constant("one", 1.0, y.format)
        slope = self.compute(Op.SUBTRACT, f"{y.name}_slope", top, square)
        return self.compute(Op.MULTIPLY, f"{y.name}_delta", error, slope)

    def machine(self, recall: Sequence[Step], answer: Vector, learned: Sequence[Matrix]) -> Machine:
        """Learning takes all its words first. Its answer comes last, and is that of the weights before the update."""
        send, words = Step(Op.SEND, x=answer), self.words
        loaded = Step(Op.SEND, x=self.constant("zero", 0.0, words.values))
        programs = {
            Command.RECALL: (*recall, send),
            Command.LEARN: (*sorted(self.steps, key=lambda step: step.op != Op.RECEIVE), send),
            Command.LOAD: (*(Step(Op.LOAD, matrix=matrix) for matrix in learned), loaded),
            Command.READ: tuple(Step(Op.READ, matrix=matrix) for matrix in learned),
        }
        widest = max(matrix.start.shape[1] for matrix in learned)
        return Machine(words.values, words.gains, min(words.lanes, 1 << (widest - 1).bit_length()), programs)


def back_propagation(words: Words, layers: Sequence[Floats], functions: Sequence[Squash]) -> Machine:
    """dW_ji = rate delta_j x_i, with delta = f'(u) (d - y) at the outputs and f'(u) sum_k delta_k W_kj before them.

    Each layer has its biases in the last column. A single layer learns by the delta rule.
    """
    writer = _Writer(words)
    matrices = [writer.matrix(f"layer{k}", start) for k, start in enumerate(layers, start=1)]
    signals = [writer.receive("inputs", layers[0].shape[1] - 1, biased=True)]
    for k, (matrix, function) in enumerate(zip(matrices, functions, strict=True), start=1):
        hidden = k < len(matrices)
        name = f"hidden{k}" if hidden else "outputs"
        signals.append(writer.compute(Op.DOT, name, matrix, signals[-1], through=function, biased=hidden))
    recall = list(writer.steps)
    targets, rate = writer.receive("targets", signals[-1].size), writer.receive("rate", 1, words.gains)
    error = writer.compute(Op.SUBTRACT, "errors", targets, signals[-1])
    for k in reversed(range(len(matrices))):
        x, y = signals[k : k + 2]
        delta = writer.delta(error, y, functions[k])
        if k:  # through the weights that gave the error, so before they move
            error = writer.back(f"{x.name}_errors", matrices[k], delta, x.size)
        writer.update(matrices[k], x, writer.gain(f"{y.name}_gains", rate, delta))
    return writer.machine(recall, signals[-1], matrices)


def _correlation(words: Words, start: Floats, function: Squash, forgetting: float | None) -> Machine:
    writer = _Writer(words)
    weights, x = writer.matrix("weights", start), writer.receive("inputs", start.shape[1])
    y = writer.compute(Op.DOT, "outputs", weights, x, through=function)
    recall = list(writer.steps)
    a = writer.gain("gains", writer.receive("rate", 1, words.gains), y)
    factor = y if forgetting is None else writer.constant("forgetting", forgetting, words.gains)
    writer.update(weights, x, a, None if forgetting == 0 else writer.gain("decays", factor, a))
    return writer.machine(recall, y, [weights])


def hebb(words: Words, start: Floats, function: Squash, forgetting: float) -> Machine:
    """dW_ji = rate y_j (x_i - forgetting W_ji)."""
    return _correlation(words, start, function, forgetting)


def oja(words: Words, start: Floats) -> Machine:
    """dW_ji = rate y_j (x_i - y_j W_ji), for linear neurons."""
    return _correlation(words, start, "linear", None)


def kohonen(words: Words, start: Floats, places: Floats) -> Machine:
    """dW_j = rate G_j (x - W_j), with G_j = exp(-sharpness |place_j - place of the winner|**2).

    The answer is the winner's place, in whole numbers. A Gaussian of radius r has a sharpness of 1 / (2 r**2).
    """
    writer, whole = _Writer(words), words.integers
    weights, lattice = writer.matrix("weights", start), writer.matrix("lattice", places, whole)
    x = writer.receive("inputs", start.shape[1])
    # Only the winner matters, which is picked from the exact sums. So they are not kept.
    writer.steps.append(Step(Op.DISTANCE, x=x, matrix=weights))
    place = writer.back("place", lattice, writer.constant("unit", 1.0, whole), places.shape[1], at_winner=True)
    recall = list(writer.steps)
    rate, sharpness = writer.receive("rate", 1, words.gains), writer.receive("sharpness", 1)
    squares = writer.compute(Op.DISTANCE, "lattice_squares", lattice, place, to=whole)
    shares = writer.compute(Op.MULTIPLY, "shares", sharpness, squares, to=words.gains, through="decay")
    a = writer.gain("gains", rate, shares)
    writer.update(weights, x, a, a)
    return writer.machine(recall, place, [weights])


def radial(words: Words, centres: Floats, width: float, readout: Floats) -> Machine:
    """y = W [phi; 1], with phi_j = exp(-|x - t_j|**2 / (2 width**2)).

    Each sample gives dW = rate (d - y) [phi; 1]', and moves the nearest centre by centre_rate (x - t).
    """
    writer = _Writer(words)
    points, weights = writer.matrix("centres", centres), writer.matrix("weights", readout)
    x = writer.receive("inputs", centres.shape[1])
    units = writer.compute(Op.DISTANCE, "units", points, x, through="decay", gain=0.5 / width**2, biased=True)
    y = writer.compute(Op.DOT, "outputs", weights, units)
    recall = list(writer.steps)
    targets, rate = writer.receive("targets", y.size), writer.receive("rate", 1, words.gains)
    writer.update(weights, units, writer.gain("gains", rate, writer.compute(Op.SUBTRACT, "errors", targets, y)))
    pull = writer.receive("centre_rate", 1, words.gains)
    writer.update(points, x, pull, pull, at_winner=True)
    return writer.machine(recall, y, [points, weights])
