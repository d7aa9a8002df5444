"""What an engine stores: its instructions, its weights and the neuron's settings. `schedule` writes it."""

import math
import re
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from neurosil.core.errors import InputError
from neurosil.digital.formats import Format
from neurosil.digital.network import Finish

#: Clocks from the issue of a neuron's last term until its result can be read back, and what its options add.
NEURON_LATENCY, WEIGHER_LATENCY, INTERPOLATOR_LATENCY = 5, 1, 4
#: Samples that share one load of the array's weights, unless the array has more rows than this.
ARRAY_BATCH = 16
MAX_ARRAY_SIDE, MAX_BATCH = 64, 256
#: The top two bits of a beat that is a weight. An input has 00 or 11 there, whichever way it is extended.
WEIGHT_MARK = 0b01

#: The words of a memory, each with a note on what it is.
type Words = list[tuple[tuple[int], str]]


class Kind(IntEnum):
    """What an instruction does."""

    RUN = 0  # feed the neuron `length` words from `source` on, with weights from `weight` on
    HOLD = 1  # feed it the word at `source`, `length` times
    RECALL = 2  # feed it the word at `source` or, in the first sample after a reset, its bias
    STATUS = 3  # feed it 1 if the last loop came to rest
    TILE = 4  # stream `length` memory rows from `source` on through the array, each against a tile from `weight` on
    FLUSH = 5  # wait for the array's sums to drain, then let it run empty for `length` clocks
    WAIT = 6  # idle for `length` clocks
    LOOP = 7  # go back to `source` if the state changed, until `repeats` sweeps are done
    HALT = 8


class Term(IntEnum):
    """What the neuron makes of one input x and its weight w."""

    PLAIN = 0
    PRODUCT = 1
    SQUARED_GAP = 2
    ABSOLUTE_GAP = 3
    PAIR = 4  # x times the x before it


class Combine(IntEnum):
    """How it joins a term to those before."""

    ADD = 0
    SUBTRACT = 1
    MIN = 2
    MAX = 3
    REPLACE = 4  # of two terms, a proposal and the state, keep the first and flag a change
    REPLACE_UNLESS_ZERO = 5
    DIVIDE = 6  # the first term over the second, which is repeated for each step of the division


class Instruction(NamedTuple):
    kind: Kind
    setting: int = 0
    source: int = 0
    weight: int = 0
    length: int = 1
    #: These mark the first and last instruction of one output, which starts at biases[bias] and goes to `target`.
    first: bool = False
    last: bool = False
    target: int = 0
    bias: int = 0
    #: A TILE or FLUSH also starts to drain this many columns of the sums before it, from `bias` and `target` on.
    repeats: int = 0
    note: str = ""


@dataclass(frozen=True)
class Setting:
    """How the neuron treats one layer."""

    name: str
    term: Term
    combine: Combine
    finish: Finish
    #: Give the position of the least or greatest term, not its value.
    position: bool = False
    #: Multiply each term by its scale.
    scaled: bool = False
    #: A dividend moves left by `lift` bits, and a quotient has `quotient_bits` beside its sign.
    lift: int = 0
    quotient_bits: int = 0
    #: What the array's cells make of x and w, if the layer is theirs.
    on_array: Term = Term.PRODUCT


@dataclass(frozen=True)
class NeuronSize:
    """Signed widths."""

    #: An input that is multiplied, and its weight.
    operand_bits: int
    weight_bits: int
    sum_bits: int
    result_bits: int
    position_bits: int = 1


@dataclass(frozen=True)
class ArrayShape:
    rows: int
    columns: int

    def __post_init__(self) -> None:
        if not (1 <= self.rows <= MAX_ARRAY_SIDE and 1 <= self.columns <= MAX_ARRAY_SIDE):
            raise InputError(f"An array has from 1 to {MAX_ARRAY_SIDE} rows and columns, not {self}.")

    @classmethod
    def parse(cls, text: str) -> ArrayShape:
        """ROWSxCOLUMNS, or one of two shapes with a name.

        In `lineN` each of N processors has an input of its own, and hands the sum on to its neighbour. In `ringN` each
        has outputs of its own: inputs go round, one way, and the results come back to the head for the next layer.
        """
        match = re.fullmatch(r"(?:([0-9]{1,9})x|(line|ring):?)([0-9]{1,9})", "".join(text.lower().split()))
        if not match:
            raise InputError(
                f"Give the array's shape as ROWSxCOLUMNS, such as 8x8, or as line8 or ring8, not {text!r}."
            )
        rows, name, count = match.groups()
        return cls(int(count), 1) if name == "line" else cls(int(rows or 1), int(count))

    @property
    def batch(self) -> int:
        """A tile takes `rows` clocks to load, so fewer samples than that would leave gaps."""
        return max(ARRAY_BATCH, self.rows)

    @property
    def drain_delay(self) -> int:
        """Clocks that a column's read must lag by, for the last vector to have passed down the array."""
        return self.rows + 1

    @property
    def latency(self) -> int:
        """Clocks from a vector's entry until its sums leave."""
        return self.rows + self.columns

    def __str__(self) -> str:
        return f"{self.rows}x{self.columns}"


@dataclass(frozen=True)
class Layout:
    """Working memory is rows of `lanes` words, so that the array can read a whole row in a clock.

    A row takes up a power of two of addresses; the low bits of an address are then its lane.
    """

    lanes: int

    @property
    def lane_bits(self) -> int:
        return (self.lanes - 1).bit_length()

    def addresses(self, first_row: int, count: int) -> np.ndarray:
        row, lane = np.divmod(np.arange(count), self.lanes)
        return np.asarray((first_row + row << self.lane_bits) + lane)

    def rows_for(self, count: int) -> int:
        return math.ceil(count / self.lanes)


@dataclass(frozen=True)
class Program:
    """Addresses begin with those of the inputs, and then those of the outputs."""

    array: ArrayShape | None
    batch: int
    layout: Layout
    memory_rows: int
    input_format: Format
    input_addresses: np.ndarray
    output_addresses: np.ndarray
    output_bits: int
    size: NeuronSize
    settings: list[Setting]
    instructions: list[Instruction]
    bias_bits: int
    biases: Words
    #: The neuron's weights, the scales that go with them in a weighted distance, and the weights of each array column.
    weights: Words
    scales: Words
    columns: list[Words]
    #: Where each layer's results go.
    addresses: dict[str, np.ndarray]
    #: The biases and weights can be written through the input port.
    reloadable: bool = False

    @property
    def name(self) -> str:
        if self.array is None:
            return "serial engine"
        if self.array.rows == self.batch == 1:
            return f"serial engine, {self.array.columns} neuron(s)"
        return f"systolic engine, {self.array} array, batches of up to {self.batch}"

    @property
    def stores(self) -> list[Words]:
        """The memories that a reload fills, in its order."""
        return [self.biases, self.weights, *self.columns]

    @property
    def input_bits(self) -> int:
        """The input port needs this many. Two bits at the top tell a weight from an input."""
        bits = self.input_format.bits
        return 2 + max(bits, self.bias_bits, self.size.weight_bits) if self.reloadable else bits

    def compute_cycles(self, samples: int, sweeps: int | None = None) -> int:
        """Clocks for which a batch holds the engine. Each loop makes `sweeps` sweeps, or all that it may."""
        starts, clock, drained = [], 0, 0
        for instruction in self.instructions:
            starts.append(clock)
            if instruction.kind == Kind.LOOP:
                top = starts[instruction.source]
                clock = top + (clock + 1 - top) * min(sweeps or instruction.repeats, instruction.repeats)
            elif instruction.kind in (Kind.TILE, Kind.FLUSH):
                if instruction.repeats or instruction.kind == Kind.FLUSH:
                    clock = max(clock, drained)
                    drained = clock + instruction.repeats * samples
                clock += instruction.length * (max(self.layout.lanes, samples) if instruction.kind == Kind.TILE else 1)
            else:
                clock += instruction.length * (samples if instruction.kind <= Kind.STATUS else 1)
        return clock + 1

    def cycles(self, samples: int = 1, sweeps: int | None = None) -> int:
        """Clocks from a lone batch's first input word to its last output word, with no gap or stall."""
        # A short batch starts one clock late, when the engine sees that no more input follows.
        streaming = samples * (len(self.input_addresses) + len(self.output_addresses)) + (samples < self.batch)
        return streaming + self.compute_cycles(samples, sweeps)

    def interval(self, sweeps: int | None = None) -> int:
        """Clocks from one full batch to the next. Receiving, computing and sending overlap, so the slowest sets it."""
        beats = max(len(self.input_addresses), len(self.output_addresses))
        return max(self.batch * beats, self.compute_cycles(self.batch, sweeps))
