"""A learning machine as data: its vectors and weights, where they lie, and the steps of each command."""

from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum
from functools import cached_property
from itertools import accumulate

from neurosil.core.records import Ints
from neurosil.digital.formats import Format, signed_bits
from neurosil.digital.network import Finish


class Command(IntEnum):
    """The first word that the host sends."""

    RECALL = 0
    LEARN = 1
    LOAD = 2
    READ = 3


class Op(IntEnum):
    """x is a step's vector, a its scalars and W its matrix. A single scalar serves for all."""

    RECEIVE = 0  # out comes from the host
    SEND = 1  # x goes to the host
    LOAD = 2  # W comes from the host, row after row
    READ = 3  # W goes to the host
    UPDATE = 4  # W_ji += a_j x_i - b_j W_ji
    DOT = 5  # out_j = sum_i W_ji x_i
    DISTANCE = 6  # out_j = sum_i (x_i - W_ji)**2; the first j of the least becomes the winner
    BACK = 7  # out_i = sum_j a_j W_ji
    MULTIPLY = 8  # out_i = a_i x_i
    SUBTRACT = 9  # out_i = a_i - x_i


# Clocks from a step's last term until the next step may start. Steps never overlap, so none needs a bypass.
UPDATE_DRAIN, RESULT_DRAIN = 3, 7


@dataclass(frozen=True, eq=False)
class Vector:
    name: str
    size: int
    format: Format
    #: Constants that follow the `size` variable words, such as the 1 that a bias multiplies.
    tail: tuple[int, ...] = ()

    def __len__(self) -> int:
        return self.size + len(self.tail)


@dataclass(frozen=True, eq=False)
class Matrix:
    name: str
    #: The codes at power-up, a row per neuron.
    start: Ints
    format: Format


@dataclass(frozen=True)
class Step:
    op: Op
    out: Vector | None = None
    x: Vector | None = None
    a: Vector | None = None
    b: Vector | None = None
    matrix: Matrix | None = None
    finish: Finish | None = None
    #: W is only the winner's row.
    at_winner: bool = False

    @property
    def rows(self) -> int:
        return 1 if self.at_winner or self.matrix is None else len(self.matrix.start)

    @property
    def columns(self) -> int:
        if self.matrix is not None and self.op != Op.BACK:
            return int(self.matrix.start.shape[1])
        return len(self.x) if self.out is None and self.x else self.out.size if self.out else 0

    @property
    def drain(self) -> int:
        return 0 if self.op < Op.UPDATE else UPDATE_DRAIN if self.op == Op.UPDATE else RESULT_DRAIN

    def __str__(self) -> str:
        parts = (self.out, self.matrix, self.a, self.x)
        return f"{self.op.name.lower()} {', '.join(part.name for part in parts if part is not None)}"


@dataclass(frozen=True, eq=False)
class Machine:
    """Each lane holds every `lanes`-th word of a vector or of a row of weights. Spare words are zero, and stay so."""

    #: Of inputs and weights; and of a and b, which lie between -1 and 1.
    values: Format
    gains: Format
    lanes: int
    programs: Mapping[Command, tuple[Step, ...]]

    @cached_property
    def steps(self) -> list[Step]:
        return [step for command in Command for step in self.programs[command]]

    @property
    def learned(self) -> list[Matrix]:
        return [step.matrix for step in self.programs[Command.READ] if step.matrix]

    def groups(self, words: int) -> int:
        """The addresses that so many words take in each lane."""
        return -(-words // self.lanes)

    @cached_property
    def vectors(self) -> dict[Vector, int]:
        """Each vector's first address in a lane."""
        used = dict.fromkeys(v for step in self.steps for v in (step.out, step.x, step.a, step.b) if v is not None)
        return dict(zip(used, accumulate((self.groups(len(v)) for v in used), initial=0), strict=False))

    @cached_property
    def matrices(self) -> dict[Matrix, int]:
        used = dict.fromkeys(step.matrix for step in self.steps if step.matrix)
        sizes = (len(matrix.start) * self.groups(matrix.start.shape[1]) for matrix in used)
        return dict(zip(used, accumulate(sizes, initial=0), strict=False))

    @property
    def sum_bits(self) -> int:
        """No codes can overflow it: the largest term is the square of a gap across the whole range."""
        terms = max(max(matrix.start.shape) for matrix in self.matrices)
        return signed_bits(terms << 2 * self.values.bits)

    def words_in(self, command: Command) -> int:
        """After the command's own word."""
        return sum(s.rows * s.columns for s in self.programs[command] if s.op in (Op.RECEIVE, Op.LOAD))

    def clocks(self, command: Command) -> int:
        """From the command's word to the last word of its answer, which is also the interval between commands."""
        return 1 + sum(1 + self._busy(step) + step.drain for step in self.programs[command])

    def _busy(self, step: Step) -> int:
        rows, columns = step.rows, step.columns
        match step.op:
            case Op.SEND | Op.READ:
                return 2 * rows * columns
            case Op.UPDATE | Op.DOT | Op.DISTANCE:
                return rows * self.groups(columns)
            case Op.BACK:  # the lanes sum side by side, and hand in their results one by one
                return (rows - 1) * self.groups(columns) + columns
            case _:
                return rows * columns

    @property
    def updates(self) -> int:
        """The weights that one sample rewrites."""
        return sum(s.rows * s.columns for s in self.programs[Command.LEARN] if s.op == Op.UPDATE)

    @property
    def connections(self) -> int:
        return sum(matrix.start.size for matrix in self.learned)
