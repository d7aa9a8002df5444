"""SPICE text, built with PySpice. This is the only module that imports it, as it is GPL-3.

ngspice accepts much that is wrong: it makes 0 ohm a milliohm, takes negative parts, and ignores letter case.
So every value and name is checked here.
"""

import math
import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Literal

from PySpice.Spice.Netlist import Circuit, SubCircuit

from neurosil.core.errors import InputError
from neurosil.core.records import Floats

GROUND = "0"


def number(value: float) -> str:
    """Plain exponents: to SPICE, 1M is a thousandth."""
    if not math.isfinite(value):
        raise InputError(f"A circuit cannot hold the value {value}.")
    return f"{value:.10g}"


def _positive(name: str, value: float) -> str:
    if not value > 0:
        raise InputError(f"Part {name} would have the value {value:g}; only positive parts can be built.")
    return number(value)


def _nodes(*names: str) -> tuple[str, ...]:
    for name in names:
        if not re.fullmatch(r"[a-z0-9_]+", name) or name == "gnd":
            raise InputError(f"{name!r} cannot name a SPICE node.")
    return names


def _corners(times_s: Floats, values: Floats) -> str:
    points = [f"{number(t)} {number(v)}" for t, v in zip(times_s, values, strict=True)]
    return "PWL(" + "\n+ ".join(" ".join(points[k : k + 4]) for k in range(0, len(points), 4)) + ")"


def _assignments(values: Mapping[str, float]) -> str:
    return " ".join(f"{name}={number(value)}" for name, value in zip(_nodes(*values), values.values(), strict=True))


class Netlist:
    """A circuit or, given pins, a subcircuit."""

    def __init__(self, name: str = "", pins: Sequence[str] = (), note: str = "") -> None:
        self.name, self.note = name, note
        self._parts = SubCircuit(name, *_nodes(*pins)) if pins else Circuit("")
        self._cells: dict[str, Netlist] = {}
        self._cards: dict[str, str] = {}

    def resistor(self, name: str, a: str, b: str, ohm: float) -> None:
        self._parts.R(name, *_nodes(a, b), _positive(f"R{name}", ohm))

    def capacitor(self, name: str, a: str, b: str, farad: float) -> None:
        self._parts.C(name, *_nodes(a, b), _positive(f"C{name}", farad))

    def voltage(self, name: str, node: str, volts: float) -> None:
        self._parts.V(name, *_nodes(node), GROUND, number(volts))

    def current(self, name: str, into: str, ampere: float) -> None:
        self._parts.I(name, GROUND, *_nodes(into), number(ampere))

    def pulse(
        self,
        node: str,
        *,
        delay_s: float,
        edge_s: float,
        high_s: float,
        period_s: float,
        volts: tuple[float, float] = (0, 1),
    ) -> None:
        """A control signal. `volts` are its levels at rest and in the pulse."""
        values = " ".join(map(number, (*volts, delay_s, edge_s, edge_s, high_s, period_s)))
        self._parts.V(node, *_nodes(node), GROUND, f"PULSE({values})")

    def sine(self, node: str, amplitude_v: float, hertz: float, degrees: float) -> None:
        values = " ".join(map(number, (0, amplitude_v, hertz, 0, 0, degrees)))
        self._parts.V(node, *_nodes(node), GROUND, f"SIN({values})")

    def piecewise(self, node: str, times_s: Floats, volts: Floats) -> None:
        self._parts.V(node, *_nodes(node), GROUND, _corners(times_s, volts))

    def piecewise_current(self, into: str, times_s: Floats, amperes: Floats) -> None:
        self._parts.I(into, GROUND, *_nodes(into), _corners(times_s, amperes))

    def copy_voltage(self, name: str, out: str, source: str, gain: float) -> None:
        self._parts.VCVS(name, *_nodes(out, GROUND, source, GROUND), number(gain))

    def voltage_law(self, name: str, out: str, expression: str) -> None:
        self._parts.B(name, *_nodes(out), GROUND, v=expression)

    def current_law(self, name: str, into: str, expression: str) -> None:
        self._parts.B(name, GROUND, *_nodes(into), i=expression)

    def switch(self, name: str, a: str, b: str, control: str, on_ohm: float) -> None:
        """Closed while `control` is above 0.5 V."""
        self._parts.model(name, "sw", vt=0.5, vh=0.1, ron=_positive(name, on_ohm), roff="1e12")
        self._parts.S(name, *_nodes(a, b, control, GROUND), model=name)

    def model(self, name: str, kind: Literal["nmos", "pmos", "npn"], parameters: Mapping[str, float]) -> None:
        """A device model. It is written once, at the top level, however many cells use it."""
        if name not in self._cards:
            card = " ".join([".model", *_nodes(name), kind, _assignments(parameters)])
            self._cards[name] = textwrap.fill(card, 120, subsequent_indent="+ ", break_on_hyphens=False) + "\n"

    def mosfet(self, name: str, terminals: Sequence[str], model: str, parameters: Mapping[str, float]) -> None:
        """`terminals` are drain, gate, source and bulk."""
        self._parts.M(name, *_nodes(*terminals), model=f"{model} {_assignments(parameters)}")

    def bipolar(self, name: str, collector: str, base: str, emitter: str, model: str) -> None:
        self._parts.Q(name, *_nodes(collector, base, emitter), model=model)

    def temperature(self, celsius: float) -> None:
        self._cards[".temp"] = f".temp {number(celsius)}\n"

    def place(self, name: str, cell: Netlist, *nodes: str) -> None:
        self._cards |= cell._cards
        for inner in cell._cells.values():
            self._cells.setdefault(inner.name, inner)
        self._cells.setdefault(cell.name, cell)
        self._parts.X(name, cell.name, *_nodes(*nodes))

    @property
    def cells(self) -> list[str]:
        return [f"{cell.note} (subcircuit {cell.name})" for cell in self._cells.values()]

    def _own_lines(self) -> str:
        return "".join(f"{line}\n" for line in str(self._parts).splitlines() if not line.startswith(".title"))

    def __str__(self) -> str:
        cells = "".join(f"* {cell.note}\n{cell._own_lines()}\n" for cell in self._cells.values())
        return cells + self._own_lines() + "".join(self._cards.values())
