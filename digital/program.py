"""What an engine stores: its instructions, its weights and the neuron's settings. `schedule` writes it."""

import math
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from neurosil.core.errors import InputError
from neurosil.digital.formats import Format
from neurosil.digital.network import Finish

#: Clocks from the issue of a neuron's last term until its result can be read back.
NEURON_LATENCY = 5
#: Samples that share one load of the array's weights.
ARRAY_BATCH = 16
MAX_ARRAY_SIDE = 64


class Kind(IntEnum):
    """What an instruction does."""

    RUN = 0  # feed the neuron `length` words from `source` on, with weights from `weight` on
    DRAIN = 1  # feed it the array's finished sum of column `source`
    STATUS = 2  # feed it 1 if the last loop came to rest
    TILE = 3  # load the array from `weight` on, and stream memory row `source` of each sample through it
    FLUSH = 4  # let the array run empty for `length` clocks
    WAIT = 5  # idle for `length` clocks
    LOOP = 6  # go back to `source` if the state changed, until `bias` sweeps are done
    HALT = 7


class Term(IntEnum):
    """What the neuron makes of one input x and its weight w."""

    PLAIN = 0
    PRODUCT = 1
    SQUARED_GAP = 2
    ABSOLUTE_GAP = 3


class Combine(IntEnum):
    """How it joins a term to those before."""

    ADD = 0
    SUBTRACT = 1
    MIN = 2
    MAX = 3
    REPLACE = 4  # of two terms, a proposal and the state, keep the first and flag a change
    REPLACE_UNLESS_ZERO = 5


class Instruction(NamedTuple):
    kind: Kind
    setting: int = 0
    source: int = 0
    weight: int = 0
    length: int = 1
    #: These mark the first and last instruction of one output, whose sum starts at `bias` and goes to `target`.
    first: bool = False
    last: bool = False
    target: int = 0
    bias: int = 0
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
    def parse(cls, text: str) -> "ArrayShape":
        rows, _, columns = (part.strip() for part in text.lower().partition("x"))
        if not (rows.isdecimal() and columns.isdecimal()):
            raise InputError(f"Give the array's shape as ROWSxCOLUMNS, such as 8x8, not {text!r}.")
        return cls(int(rows), int(columns))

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
    array: ArrayShape | None
    layout: Layout
    memory_rows: int
    input_format: Format
    input_addresses: np.ndarray
    output_addresses: np.ndarray
    output_bits: int
    size: NeuronSize
    settings: list[Setting]
    instructions: list[Instruction]
    #: The neuron's weights, and the rows of the array's tiles, each with a note on what it is.
    weights: list[tuple[tuple[int, ...], str]]
    tiles: list[tuple[tuple[int, ...], str]]
    #: Where each layer's results go.
    addresses: dict[str, np.ndarray]

    @property
    def batch(self) -> int:
        return ARRAY_BATCH if self.array else 1

    def cycles(self, samples: int = 1, sweeps: int | None = None) -> int:
        """Clocks from a batch's first input word to its last output word, with no gap or stall.

        Each loop makes `sweeps` sweeps, or as many as its limit allows.
        """
        clocks: list[int] = []
        for instruction in self.instructions:
            if instruction.kind == Kind.LOOP:
                repeats = min(sweeps or instruction.bias, instruction.bias)
                clocks[instruction.source :] = [repeats * n for n in clocks[instruction.source :]]
                clocks.append(repeats)
            elif instruction.kind == Kind.TILE:
                clocks.append(max(instruction.length, samples))
            else:
                clocks.append(instruction.length * (samples if instruction.kind <= Kind.STATUS else 1))
        # A short batch starts one clock late, when the engine sees that no more input follows.
        streaming = samples * (len(self.input_addresses) + len(self.output_addresses)) + (samples < self.batch)
        return streaming + sum(clocks)
