"""Drawing imperfect chips of a design."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from pydantic import Field

from neurosil.analog.circuits.base import Circuit
from neurosil.analog.variation.parts import Part, Path, with_values
from neurosil.analog.variation.twins import parts_of
from neurosil.core.records import Floats, Record


class Imperfections(Record):
    #: Percent. Every resistor and capacitor is its value times exp(mismatch z), with z normal, so none turns negative.
    mismatch: float = Field(default=0.0, ge=0, le=100)
    #: Millivolts, the standard deviation of each amplifier's input offset.
    offset: float = Field(default=0.0, ge=0, le=1000)
    #: Millivolts RMS, on each sample of an input and each reading of an output.
    noise: float = Field(default=0.0, ge=0, le=1000)
    #: Percent. With age each weight has lost a share of its own, evenly spread from none to this.
    drift: float = Field(default=0.0, ge=0, lt=100)
    #: Percent of the weights. Half of them are open, and half are as strong as the strongest of their table.
    stuck: float = Field(default=0.0, ge=0, le=100)

    @property
    def present(self) -> list[str]:
        return [name for name in Imperfections.model_fields if getattr(self, name)]

    def only(self, name: str) -> Self:
        return self.model_copy(update={other: 0.0 for other in self.present if other != name})


_STREAMS = ("mismatch", "offset", "noise", "drift", "stuck", "reading")


@dataclass(frozen=True)
class Lot:
    """Chips by number. A chip's draws depend on the seed and its number alone, and each imperfection has its own.

    So any chip can be drawn again for ngspice, and lots that differ in one setting can be compared chip by chip.
    """

    design: Circuit
    volts: Floats
    imperfections: Imperfections
    seed: int = 0

    @cached_property
    def parts(self) -> list[Part]:
        return parts_of(self.design)

    def _draws(self, stream: str, chips: Sequence[int], *shapes: tuple[int, ...], normal: bool = True) -> list[Floats]:
        """For each shape an array with a leading axis of chips."""
        ends = np.cumsum([np.prod(shape, dtype=int) for shape in shapes])
        table = np.empty((len(chips), ends[-1]))
        for chip, row in zip(chips, table, strict=True):
            rng = np.random.default_rng([self.seed, _STREAMS.index(stream), chip])
            (rng.standard_normal if normal else rng.random)(out=row)
        pieces = np.split(table, ends[:-1], axis=1)
        return [piece.reshape(len(chips), *shape) for piece, shape in zip(pieces, shapes, strict=True)]

    def _values(self, chips: Sequence[int]) -> dict[Path, Floats]:
        given = self.imperfections
        values = {part.path: np.broadcast_to(part.values, (len(chips), *part.values.shape)) for part in self.parts}

        def draws(stream: str, parts: list[Part], normal: bool = True) -> list[tuple[Part, Floats]]:
            if not (getattr(given, stream) and parts):
                return []
            shapes = [part.values.shape for part in parts]
            return list(zip(parts, self._draws(stream, chips, *shapes, normal=normal), strict=True))

        weights = [part for part in self.parts if part.is_weight]
        for part, luck in draws("stuck", weights, normal=False):
            faulty = np.where(luck < given.stuck / 200, 0.0, np.sign(part.values) * part.strongest)
            values[part.path] = np.where(luck < given.stuck / 100, faulty, values[part.path])
        for part, age in draws("drift", weights, normal=False):
            left = 1 - age * given.drift / 100
            values[part.path] = values[part.path] * (1 / left if part.unit == "ohm" else left)
        for part, z in draws("mismatch", [part for part in self.parts if part.unit != "v"]):
            values[part.path] = values[part.path] * np.exp(z * (given.mismatch / 100))
        for part, z in draws("offset", [part for part in self.parts if part.unit == "v"]):
            values[part.path] = values[part.path] + z * (given.offset / 1e3)
        return values

    def batch(self, chips: Sequence[int]) -> Circuit:
        """One circuit for them all. A table is shaped (chip, row, column), and a list (chip, 1, part)."""
        values = self._values(chips).items()
        return with_values(self.design, {path: x[:, np.newaxis] if x.ndim == 2 else x for path, x in values})

    def chip(self, number: int) -> Circuit:
        return with_values(self.design, {path: x[0] for path, x in self._values([number]).items()})

    def _noisy(self, stream: str, chips: Sequence[int], volts: Floats) -> Floats:
        if not self.imperfections.noise:
            return volts
        return volts + self.imperfections.noise / 1e3 * self._draws(stream, chips, volts.shape[1:])[0]

    def inputs(self, chips: Sequence[int]) -> Floats:
        """Shaped (chip, vector, input)."""
        volts = np.broadcast_to(self.volts, (len(chips), *self.volts.shape))
        return self.design.devices.clip(self._noisy("noise", chips, volts))

    def as_read(self, chips: Sequence[int], volts: Floats) -> Floats:
        """Node voltages shaped (chip, vector, probe), with the noise of reading them."""
        return self._noisy("reading", chips, volts)
