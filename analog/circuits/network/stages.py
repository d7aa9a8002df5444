"""Rows of like parts with no memory. Each gives its netlist, and its settled outputs from the voltages that it reads.

For a batch of chips, the equations also take tables shaped (chip, row, column) and lists shaped (chip, 1, part).
"""

from abc import abstractmethod
from collections.abc import Callable
from typing import Annotated, Literal

import numpy as np
from pydantic import Field, field_validator

from neurosil.analog.circuits.crossbar import reduce_array
from neurosil.analog.circuits.macromodels import LAWS, Flaws, Shelf
from neurosil.analog.devices import Devices, conductances
from neurosil.analog.netlist import Netlist
from neurosil.core.records import Floats, Record

type Transfer = Callable[[Floats], Floats]


def per_vector(values: Floats) -> Floats:
    """One value for each part, shaped to meet voltages of (vector, part)."""
    return np.atleast_2d(values)


class Stage(Record):
    name: str
    #: The nodes that it reads.
    sources: tuple[str, ...]
    #: Of the amplifier behind each output.
    offset_v: Floats

    @property
    def outputs(self) -> list[str]:
        return [f"{self.name}_{j}" for j in range(self.offset_v.shape[-1])]


class Static(Stage):
    @abstractmethod
    def place(self, net: Netlist, shelf: Shelf) -> None: ...

    @abstractmethod
    def transfer(self, devices: Devices) -> Transfer:
        """From the sources' voltages to the outputs'."""

    @abstractmethod
    def gain(self) -> float:
        """About the most that an output moves for a volt on every source."""

    def lag_s(self, devices: Devices) -> float:
        """An op-amp stage is slower than its op-amp by its noise gain."""
        return (1 + self.gain()) * devices.lag_s

    def slewing_s(self, devices: Devices, flaws: Flaws) -> float:
        return 2 * devices.swing_v / flaws.slew_v_per_s

    @abstractmethod
    def resistor_count(self) -> int: ...


class Summers(Static):
    """Inverting op-amp summers. With gain A, each settles at (offset S - sum(G v)) / (Gf + S / A), S = Gf + sum G."""

    kind: Literal["summers"] = "summers"
    #: A row for each summer and a column for each source. Zero is no part.
    input_ohm: Floats
    feedback_ohm: Floats

    def place(self, net: Netlist, shelf: Shelf) -> None:
        for out, row, feedback, offset in zip(
            self.outputs, self.input_ohm, self.feedback_ohm, self.offset_v, strict=True
        ):
            for k in np.flatnonzero(row):
                net.resistor(f"{out}in{k}", self.sources[k], f"{out}x", row[k])
            net.resistor(f"{out}back", f"{out}x", out, feedback)
            net.place(out, shelf.opamp(offset), f"{out}x", out)

    def transfer(self, devices: Devices) -> Transfer:
        inputs, feedback = conductances(self.input_ohm).swapaxes(-1, -2), per_vector(1 / self.feedback_ohm)
        total = feedback + inputs.sum(axis=-2, keepdims=True)
        load = feedback + total / devices.gain
        gains, rest = -inputs / load, per_vector(self.offset_v) * total / load
        return lambda volts: devices.clip(volts @ gains + rest)

    def gain(self) -> float:
        return float((conductances(self.input_ohm).sum(axis=1) * self.feedback_ohm).max())

    def resistor_count(self) -> int:
        return int(np.count_nonzero(self.input_ohm))


class Cells(Static):
    """out = amplitude_v * law(gain_per_v * (a + offset_v), gain_per_v * b, setting), within `low_v` and `high_v`.

    `sources` holds every a, then every b.
    """

    kind: Literal["cells"] = "cells"
    law: str
    gain_per_v: Floats
    amplitude_v: Floats
    setting: Floats
    low_v: float
    high_v: float

    @field_validator("law")
    @classmethod
    def _known(cls, law: str) -> str:
        if law not in LAWS:
            raise ValueError(f"there is no cell {law!r}")
        return law

    def place(self, net: Netlist, shelf: Shelf) -> None:
        for j, out in enumerate(outputs := self.outputs):
            values = (self.gain_per_v[j], self.amplitude_v[j], self.setting[j], self.offset_v[j])
            net.place(
                out, shelf.cell(self.law, *values, self.low_v, self.high_v), *self.sources[j :: len(outputs)], out
            )

    def transfer(self, devices: Devices) -> Transfer:
        gain, amplitude, setting, offset = map(
            per_vector, (self.gain_per_v, self.amplitude_v, self.setting, self.offset_v)
        )
        law, count = LAWS[self.law].apply, len(self.sources) // 2

        def through(volts: Floats) -> Floats:
            first, second = gain * (volts[..., :count] + offset), gain * volts[..., count:]
            unlimited = amplitude * law(first, second, setting)
            return np.clip(unlimited, self.low_v, self.high_v)

        return through

    def gain(self) -> float:
        return float(np.abs(self.gain_per_v * self.amplitude_v).max())

    def lag_s(self, devices: Devices) -> float:
        return devices.lag_s

    def slewing_s(self, devices: Devices, flaws: Flaws) -> float:
        return 0.0

    def resistor_count(self) -> int:
        return 0


class Tile(Static):
    """One crossbar. The sources drive its rows, and an op-amp holds the end of each column at ground."""

    kind: Literal["tile"] = "tile"
    #: A row for each source. Zero is no part.
    cell_ohm: Floats
    feedback_ohm: Floats
    #: Of each segment of wire.
    row_ohm: float = Field(ge=0)
    column_ohm: float = Field(ge=0)

    def place(self, net: Netlist, shelf: Shelf) -> None:
        on_row, last = list(self.sources), len(self.sources) - 1
        for j, out in enumerate(self.outputs):
            for i, ohm in enumerate(self.cell_ohm[:, j]):
                if self.row_ohm:
                    net.resistor(f"{out}row{i}", on_row[i], f"{out}r{i}", self.row_ohm)
                    on_row[i] = f"{out}r{i}"
                on_column = f"{out}c{i}" if self.column_ohm else f"{out}x"
                if self.column_ohm:
                    below = f"{out}x" if i == last else f"{out}c{i + 1}"
                    net.resistor(f"{out}column{i}", on_column, below, self.column_ohm)
                if ohm:
                    net.resistor(f"{out}cell{i}", on_row[i], on_column, ohm)
            net.resistor(f"{out}back", f"{out}x", out, self.feedback_ohm[j])
            net.place(out, shelf.opamp(self.offset_v[j]), f"{out}x", out)

    def transfer(self, devices: Devices) -> Transfer:
        """The columns' currents leave through the feedback resistors, and each end stands at offset - out / A."""
        siemens = conductances(self.cell_ohm)
        reduced = [reduce_array(one, self.row_ohm, self.column_ohm) for one in siemens.reshape(-1, *siemens.shape[-2:])]
        transfer, admittance = (
            np.reshape(parts, (*siemens.shape[:-2], *parts[0].shape)) for parts in zip(*reduced, strict=True)
        )
        feedback = np.eye(siemens.shape[-1]) / per_vector(self.feedback_ohm)
        ohm = np.linalg.inv(feedback + (feedback + admittance) / devices.gain)
        gains, rest = -transfer @ ohm, per_vector(self.offset_v) @ (feedback + admittance) @ ohm
        return lambda volts: devices.clip(volts @ gains + rest)

    def gain(self) -> float:
        return float((conductances(self.cell_ohm).sum(axis=0) * self.feedback_ohm).max())

    def resistor_count(self) -> int:
        # Each junction of the wires is a node of its own, which costs ngspice far more than a resistor does.
        return self.cell_ohm.size * (8 if self.row_ohm or self.column_ohm else 1)


type AnyStatic = Annotated[Summers | Cells | Tile, Field(discriminator="kind")]
