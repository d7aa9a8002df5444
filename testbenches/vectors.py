"""vectors.json: what the bench sends, and what it must see."""

from typing import Self

import numpy as np
from pydantic import Field, model_validator

from neurosil.core.records import Ints, Record

#: The reset test spoils one stress vector and checks two more.
FEWEST_STRESS_VECTORS = 4


class Reload(Record):
    """Beats that replace a design's weights, and what the first stress vectors must then give."""

    beats: list[int]
    expected: list[list[int]]


class Vectors(Record):
    """Each packet is a flat list of values, `lanes` of them to a beat."""

    #: The first `rows` packets are real data, and the rest stress vectors.
    inputs: list[list[int]]
    rows: int = Field(ge=0)
    #: Empty where outputs are only collected.
    expected: list[list[int]]
    output_lengths: list[int]
    output_names: list[str] = Field(default_factory=list)
    input_lanes: int = Field(default=1, ge=1)
    output_lanes: int = Field(default=1, ge=1)
    #: Rows come in whole multiples of this when the work is shared out.
    batch: int = Field(default=1, ge=1)
    #: The design answers this many rows together; the interval is measured between such groups. By default, `batch`.
    group: int | None = Field(default=None, ge=1)
    #: The design remembers. The rows are one sequence from a reset, and the stress vectors another.
    sequence: bool = False
    #: Rows that came before these, for messages.
    skipped_rows: int = 0
    #: With no beat for this many clocks, the design has stalled.
    stall_cycles: int = Field(ge=1)
    #: Roughly what a packet costs to simulate, in clocks of the serial engine. Sets shares and time limits.
    effort: int = Field(ge=1)
    #: Packets that are also sent alone, and for each the exact sums that the engine must form, by address.
    singles: list[int] = Field(default_factory=list)
    probe_names: list[str] = Field(default_factory=list)
    probe_addresses: list[int] = Field(default_factory=list)
    probe_sums: list[list[int]] = Field(default_factory=list)
    probe_sample_bits: int = 1
    #: The last of these puts back the weights that the design began with.
    reloads: list[Reload] = Field(default_factory=list)

    @model_validator(mode="after")
    def _lists_agree(self) -> Self:
        count = len(self.inputs)
        if len(self.output_lengths) != count or len(self.expected) not in (0, count) or self.rows > count:
            raise ValueError("inputs, expected and output_lengths must have one entry per packet")
        return self

    def only_rows(self, start: int, stop: int) -> Vectors:
        stop = min(stop, self.rows)
        lists = {name: getattr(self, name)[start:stop] for name in ("inputs", "expected", "output_lengths")}
        return self.model_copy(
            update={**lists, "rows": stop - start, "skipped_rows": start, "probe_sums": [], "reloads": []}
        )

    def asking(self, inputs: list[list[int]]) -> Vectors:
        """Other rows for the same design, whose outputs are only collected."""
        lists = {"inputs": inputs, "expected": [], "output_lengths": self.output_lengths[:1] * len(inputs)}
        return self.model_copy(
            update={**lists, "rows": len(inputs), "batch": len(inputs) if self.sequence else self.batch}
        )


def stress_codes(low: int, high: int, width: int, count: int) -> Ints:
    """All lowest, all highest, then by turns random mixtures of the two and uniform codes; one row is all zeros."""
    rng = np.random.default_rng(0)
    codes = rng.integers(low, high, (count, width), endpoint=True)
    codes[2::2] = rng.choice([low, high], codes[2::2].shape)
    codes[0], codes[1], codes[4:5] = low, high, 0
    return codes
