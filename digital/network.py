"""A network in integers. The bit-true reference and every engine execute this same data."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal, TypeAlias

import numpy as np

from neurosil.core.evaluate import Answer
from neurosil.core.records import Ints
from neurosil.digital.formats import Format

Fold: TypeAlias = Literal["affine", "squared", "absolute", "sum", "difference", "min", "max", "argmin", "argmax"]
WEIGHTED_FOLDS = ("affine", "squared", "absolute")


@dataclass(frozen=True)
class Finish:
    """What becomes of an exact sum: drop `shift` bits, halves upward; clamp to [low, high]; then look it up.

    A negative shift appends zeros. `table[0]` belongs to `low`.
    """

    shift: int
    low: int
    high: int
    table: Ints | None = None
    #: Clamping at `low` is the activation (ReLU), and no overflow.
    rectifies: bool = False
    #: The model itself rounds and clamps here, so that neither end is an overflow. It may round halves to even.
    given: bool = False
    to_even: bool = False


@dataclass(frozen=True)
class Sums:
    """Exact integer sums over one source: a row of `weights` (or of centres) or a group for each."""

    name: str
    source: str
    fold: Fold
    frac_bits: int
    #: The provable range of the results, and a bound on the size of anything summed on the way.
    low: int
    high: int
    peak: int
    weights: Ints = field(default_factory=lambda: np.zeros((0, 0), np.int64))
    weight_frac_bits: int = 0
    bias: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    groups: tuple[tuple[int, ...], ...] = ()

    @property
    def width(self) -> int:
        return len(self.weights) or len(self.groups)

    def only(self, i: int) -> "Sums":
        return replace(self, weights=self.weights[i : i + 1], bias=self.bias[i : i + 1], groups=self.groups[i : i + 1])


@dataclass(frozen=True)
class Layer:
    """A node, or a node and the activation that follows it: the only place where bits are dropped."""

    name: str
    format: Format
    sums: Sums
    finish: Finish


@dataclass(frozen=True)
class Wiring:
    """A Take of sources that share a binary point. It costs nothing."""

    name: str
    format: Format
    sources: tuple[str, ...]
    indices: Ints


@dataclass(frozen=True)
class Loop:
    """A Settle. `start` and the last layer of `body` both have the state's format."""

    name: str
    format: Format
    start: Layer
    body: tuple[Layer | Wiring, ...]
    limit: int
    order: Ints | None
    hold_on_zero: bool


Step: TypeAlias = Layer | Wiring | Loop


@dataclass(frozen=True)
class FixedNetwork:
    input_width: int
    input_format: Format
    steps: tuple[Step, ...]
    #: The step whose values are sent out.
    readout: Layer | Loop
    #: One more word follows them: the index that the last step picked, or 1 if the last step came to rest.
    tail: Literal["winner", "settled"] | None

    def layers(self) -> Iterator[Layer]:
        for step in self.steps:
            inner = (step.start, *step.body) if isinstance(step, Loop) else (step,)
            yield from (layer for layer in inner if isinstance(layer, Layer))

    @property
    def output_names(self) -> list[str]:
        width = (self.readout.start if isinstance(self.readout, Loop) else self.readout).sums.width
        return [f"{self.readout.name}[{i}]" for i in range(width)] + ([self.tail] if self.tail else [])


def read_packets(packets: Ints, values: Format, tail: str | None) -> Answer:
    """The meaning of output packets, one per row."""
    return Answer(
        values.decode(packets[:, :-1] if tail else packets),
        packets[:, -1] if tail == "winner" else None,
        packets[:, -1] == 1 if tail == "settled" else None,
    )
