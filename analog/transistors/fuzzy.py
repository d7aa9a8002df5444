"""Benches of the membership circuit and the defuzzifier."""

from typing import Any, ClassVar, Literal, Self, get_args

import numpy as np
from pydantic import Field, field_validator, model_validator

from neurosil.analog.characteristic import Characteristic, Plot
from neurosil.analog.decks import SpiceRun
from neurosil.analog.devices import as_printed
from neurosil.analog.netlist import Netlist
from neurosil.analog.transistors.base import Conditions, Sweep, steps
from neurosil.analog.transistors.cells import SUPPLIES, UNIT_A, Cells
from neurosil.analog.transistors.process import VDD_V
from neurosil.core.records import Floats

Shape = Literal["s", "z", "triangle", "trapezoid", "off"]

MEMBERSHIP_SWING_V = 0.4
#: The pair itself takes this much of an edge's width, and rounds its corners. The resistor gives the rest.
_PAIR_WIDTH_V = 0.22
#: Where the middle of an edge can lie, with room for the tails below and the load above.
_EDGES_V = (0.0, 0.7)


class MembershipSettings(Conditions):
    shape: Shape = "trapezoid"
    #: The middle of the shape's top. An S or a Z has the edge that a triangle would have there.
    position_v: float = 0.35
    left_v: float = Field(default=0.4, ge=0.3, le=0.6)
    right_v: float = Field(default=0.4, ge=0.3, le=0.6)
    top_v: float = Field(default=0.15, ge=0)
    #: Sets the shape by its two high bits, and the position by the low three. If those are zero, the shape is off.
    word: int | None = Field(default=None, ge=0, le=31)

    @field_validator("shape", mode="before")
    @classmethod
    def _any_case(cls, shape: Any) -> Any:
        return shape.lower() if isinstance(shape, str) else shape

    @model_validator(mode="after")
    def _within_the_supply(self) -> Self:
        if self.word is not None and (self.shape, self.position_v) != ("trapezoid", 0.35):
            raise ValueError("give word, or shape and position_v, not both")
        for middle in self.edges_v:
            if middle is not None and not _EDGES_V[0] <= round(middle, 9) <= _EDGES_V[1]:
                raise ValueError(
                    f"the middle of an edge would lie at {middle:.3g} V, outside {_EDGES_V[0]:g} to {_EDGES_V[1]:g} V; "
                    "move position_v or narrow the shape"
                )
        return self

    @property
    def chosen(self) -> tuple[Shape, float]:
        if self.word is None:
            return self.shape, self.position_v
        shape, place = divmod(self.word, 8)
        return get_args(Shape)[shape] if place else "off", 0.35 + 0.025 * (place - 4)

    @property
    def edges_v(self) -> tuple[float | None, float | None]:
        """The middles of the rising and the falling edge, where the shape has them."""
        shape, position_v = self.chosen
        top_v = self.top_v if shape == "trapezoid" else 0.0
        return (
            None if shape in ("z", "off") else position_v - (top_v + self.left_v) / 2,
            None if shape in ("s", "off") else position_v + (top_v + self.right_v) / 2,
        )


class MembershipBench(Sweep):
    """Checked against the straight-sided shape. Nothing is fitted."""

    circuit: Literal["membership"] = "membership"
    settings: MembershipSettings

    title: ClassVar[str] = "membership circuit"
    tolerance_v: ClassVar[float] = 0.15 * MEMBERSHIP_SWING_V

    def wire(self, net: Netlist, cells: Cells) -> None:
        settings = self.settings
        ohm = as_printed((np.array([settings.left_v, settings.right_v]) - _PAIR_WIDTH_V) / (2 * UNIT_A))
        cell = cells.membership(ohm[0], ohm[1], MEMBERSHIP_SWING_V / (2 * UNIT_A))
        for node, middle in zip(("left", "right"), settings.edges_v, strict=True):
            net.voltage(node, node, middle or 0.0)
        enables = ["vss" if middle is None else "bias" for middle in settings.edges_v]
        net.place("shape", cell, "input", "left", "right", *enables, "out", *SUPPLIES)

    def points(self) -> Floats:
        return steps(-0.3, 1.0, 53)[:, np.newaxis]

    def probes(self) -> list[str]:
        return ["out"]

    def law(self, points: Floats) -> Floats:
        (left, right), short = self.settings.edges_v, np.zeros(points.shape)
        if left is not None:
            short += np.clip(0.5 - (points - left) / self.settings.left_v, 0, 1)
        if right is not None:
            short += np.clip(0.5 + (points - right) / self.settings.right_v, 0, 1)
        return VDD_V - MEMBERSHIP_SWING_V * short

    @staticmethod
    def membership(volts: Floats) -> Floats:
        return 1 - (VDD_V - volts) / MEMBERSHIP_SWING_V

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        measured, formula = self.membership(readings[0]), self.membership(expected[0])
        figures = {
            "worst_error_percent": 100 * float(np.abs(measured - formula).max()),
            "rms_error_percent": 100 * float(np.sqrt(np.mean((measured - formula) ** 2))),
        }
        return Characteristic((Plot(self.points()[:, 0], measured, formula, "input, V", "membership"),), figures)


RULES = 25
#: The centres lie within this of ground, where the pairs are linear. The output amplifier makes up for it.
_CENTRES_V = 0.02
#: The current for a membership of 1. Every rule also gets a trickle, so with none firing the output is their mean.
FULL_A, TRICKLE_A = 1e-7, 1e-11


class DefuzzifierSettings(Conditions):
    #: The output for the highest centre, and what is added to every output.
    full_scale_v: float = Field(default=0.4, ge=0.02, le=0.4)
    offset_v: float = Field(default=0.0, ge=-0.15, le=0.15)


class DefuzzifierBench(Sweep):
    """A bump of memberships moves across the rules, at full strength, then at a fiftieth of it. Last, no rule fires."""

    circuit: Literal["defuzzifier"] = "defuzzifier"
    settings: DefuzzifierSettings

    title: ClassVar[str] = "centre-of-gravity defuzzifier"
    #: A tenth of the range. The offset is that large only when next to no current flows.
    tolerance_v: ClassVar[float] = 0.08
    hold_s: ClassVar[float] = 0.5
    #: By default ngspice leaks a picoampere per volt across every junction.
    options: ClassVar[str] = "method=gear reltol=1e-4 gmin=1e-15 abstol=1e-14"
    sources: ClassVar[tuple[str, ...]] = tuple(f"into_mu{k}" for k in range(RULES))
    centres: ClassVar[Floats] = steps(-1, 1, RULES)
    _PLACES: ClassVar[Floats] = steps(-1, 1, 7)

    def wire(self, net: Netlist, cells: Cells) -> None:
        for k, centre in enumerate(self.centres):
            net.voltage(f"c{k}", f"c{k}", centre * _CENTRES_V)
        net.place(
            "gravity",
            cells.defuzzifier(RULES),
            *(f"{pin}{k}" for k in range(RULES) for pin in ("mu", "c")),
            "centre",
            *SUPPLIES,
        )
        # Non-inverting, since the pairs can drive no resistor. The far end of the divider sets the offset.
        gain = max(self.settings.full_scale_v / _CENTRES_V, 1.001)
        net.place("out", cells.opamp, "centre", "out_x", "out", *SUPPLIES)
        net.resistor("feedback", "out_x", "out", 1e4 * (gain - 1))
        net.resistor("divider", "out_x", "shift", 1e4)
        net.voltage("shift", "shift", -self.settings.offset_v / (gain - 1))

    def memberships(self) -> Floats:
        bumps = np.exp(-(((self.centres - self._PLACES[:, np.newaxis]) / 0.3) ** 2)).round(3)
        return np.vstack([bumps, bumps / 50, np.zeros(RULES)])

    def points(self) -> Floats:
        return FULL_A * self.memberships() + TRICKLE_A

    def probes(self) -> list[str]:
        return ["out"]

    def law(self, points: Floats) -> Floats:
        gravity = points @ self.centres / points.sum(axis=1)
        return np.asarray(self.settings.offset_v + self.settings.full_scale_v * gravity[:, np.newaxis])

    def characteristic(self, run: SpiceRun) -> Characteristic:
        readings, expected = run.measured.readings, run.expected
        measured, formula = (values[0, :-1, 0].reshape(2, -1).T for values in (readings, expected))
        strong, weak = 50 * np.abs(measured - formula).max(axis=0) / self.settings.full_scale_v
        plot = Plot(self._PLACES, measured, formula, "middle of the bump", "output, V", ("peak 1", "peak 0.02"))
        figures = {"worst_error_percent": strong, "weak_rules_error_percent": weak, "no_rule_v": readings[0, -1, 0]}
        return Characteristic((plot,), figures)
