"""A network in integers. The bit-true reference and every engine execute this same data."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from neurosil.core.evaluate import Answer
from neurosil.core.ops import Lookup
from neurosil.core.records import Ints
from neurosil.digital.formats import Format

type Fold = Literal[
    "affine", "squared", "absolute", "sum", "difference", "min", "max", "argmin", "argmax", "product", "quotient",
    "lookup",
]  # fmt: skip
WEIGHTED_FOLDS = ("affine", "squared", "absolute")


@dataclass(frozen=True)
class Segments:
    """Straight lines, laid outward from the code `origin`. In segment k, 2**bits wide, at `along` into it, they give

        (bases[k] + (rises[k] * along >> bits)) >> guard_bits

    Segments are 2**width_bits wide. With `octave_bits` they grow: no octave of offsets has more than 2**octave_bits.
    A code's offset is code - origin, or below the origin the complement of that. Segments there begin at k = `below`.
    """

    bases: Ints
    rises: Ints
    guard_bits: int
    width_bits: int
    octave_bits: int | None = None
    origin: int = 0
    below: int = 0

    def locate(self, codes: Ints) -> tuple[Ints, Ints, Ints]:
        """k, along and bits for each code."""
        offsets = np.where(codes < self.origin, ~(codes - self.origin), codes - self.origin)
        bits, skipped = np.full_like(offsets, self.width_bits), self.below * (codes < self.origin)
        if self.octave_bits is not None:
            bits = np.maximum(bits, np.frexp(offsets)[1] - 1 - self.octave_bits)
            skipped += bits - self.width_bits << self.octave_bits
        return skipped + (offsets >> bits), np.asarray(offsets & (1 << bits) - 1), bits

    def starts(self, top: int) -> Ints:
        """The first offset of each segment, up to the one that holds `top`."""
        k = np.arange(self.locate(np.array([self.origin + top]))[0][0] + 1)
        if self.octave_bits is None:
            return k << self.width_bits
        doublings = np.maximum((k >> self.octave_bits) - 1, 0)
        return np.asarray(k - (doublings << self.octave_bits) << self.width_bits + doublings)


@dataclass(frozen=True)
class Finish:
    """What becomes of an exact sum: drop `shift` bits, halves upward; clamp to [low, high]; then look it up.

    A negative shift appends zeros. `table[0]` belongs to `low`. There may be `segments` in place of a table.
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
    segments: Segments | None = None
    #: The function repeats. `low` is 0 and `high` is all ones, and the higher bits are dropped in place of a clamp.
    wraps: bool = False
    #: The function never levels off, so that its greatest code is an overflow.
    unbounded: bool = False


@dataclass(frozen=True)
class Sums:
    """Exact integer sums over one source: a row of `weights` (or of centres) or a group for each.

    Each group of a product is a pair of the source's elements. Each group (i, j) of a quotient gives
    floor((source[i] << lift) / divisor[j]), clamped to [low, high], or its `bias` where the divisor is zero.
    """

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
    #: A weighted distance multiplies each squared or absolute gap by one of these.
    scales: Ints | None = None
    divisor: str | None = None
    lift: int = 0
    #: A lookup has these in place of weights and groups.
    tables: Lookup | None = None
    #: If not zero, the bounds hold for any weights and biases of so many signed bits, which may be loaded at run time.
    free_weight_bits: int = 0
    free_bias_bits: int = 0

    @property
    def width(self) -> int:
        return len(self.tables.entries) if self.tables else len(self.weights) or len(self.groups)

    def only(self, i: int) -> Sums:
        one = slice(i, i + 1)
        scales = None if self.scales is None else self.scales[one]
        return replace(self, weights=self.weights[one], bias=self.bias[one], groups=self.groups[one], scales=scales)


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


@dataclass(frozen=True)
class Delay:
    """State from one sample to the next. Any step may read it by `name`.

    It is `initial` after a reset. When a sample's steps are done, every delay's `update` is computed from that
    sample's values, and only then do the delays take the results, which have their format.
    """

    name: str
    format: Format
    initial: Ints
    update: Layer


type Step = Layer | Wiring | Loop


@dataclass(frozen=True)
class FixedNetwork:
    input_width: int
    input_format: Format
    steps: tuple[Step, ...]
    #: The step whose values are sent out.
    readout: Layer | Loop
    #: One more word follows them: the index that the last step picked, or 1 if the last step came to rest.
    tail: Literal["winner", "settled"] | None
    #: With any, rows are one sequence from a reset.
    delays: tuple[Delay, ...] = ()

    def layers(self) -> Iterator[Layer]:
        for step in self.steps:
            inner = (step.start, *step.body) if isinstance(step, Loop) else (step,)
            yield from (layer for layer in inner if isinstance(layer, Layer))
        yield from (delay.update for delay in self.delays)

    @property
    def reloadable(self) -> bool:
        return any(layer.sums.free_weight_bits for layer in self.layers())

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
