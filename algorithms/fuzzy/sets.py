"""Fuzzy sets on a line: their membership functions, centres, widths and supports."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.core.errors import InputError
from neurosil.core.records import Floats

#: Less than this on a straight edge is 0, so that rounding does not decide whether a rule fires at a set's foot.
FOOT = 1e-9

type Conversion = Callable[[float], float]


class FuzzySet(ABC):
    """The pairs (x, mu(x)) with 0 <= mu <= 1. Call it for mu."""

    #: The smallest x of greatest membership; for a set that is open to the left, the finite end of its plateau.
    centre: float
    #: sigma for a bell, and half the base for a set with straight edges.
    width: float

    def __call__(self, x: ArrayLike) -> Floats:
        with np.errstate(all="ignore"):
            return self.formula(np.asarray(x, float), *self.parameters)

    @staticmethod
    @abstractmethod
    def formula(x: Floats, *parameters: Any) -> Floats: ...

    @property
    @abstractmethod
    def parameters(self) -> tuple[Any, ...]: ...

    @property
    @abstractmethod
    def knots(self) -> tuple[float, ...]:
        """Finite points, between which mu is monotonic."""

    @property
    def support(self) -> tuple[float, float]:
        """The ends of {x: mu(x) > 0}."""
        return -math.inf, math.inf

    @property
    def normal(self) -> bool:
        return bool(self(self.centre) == 1)

    @abstractmethod
    def converted(self, place: Conversion, length: Conversion) -> Self:
        """The same set in other units."""


@dataclass(frozen=True)
class Bell(FuzzySet):
    """mu = exp(-|(x - centre) / width|**(2 b)). With b = 1 it is the book's Gaussian, which has no factor 1/2."""

    centre: float
    width: float
    b: float = 1.0

    def __post_init__(self) -> None:
        if not (math.isfinite(self.centre) and 0 < self.width < math.inf and 0 < self.b < math.inf):
            raise InputError("A bell needs a finite centre, and a positive width and exponent.")

    @staticmethod
    def formula(x: Floats, *parameters: Any) -> Floats:
        return np.exp(-_bell_argument(x, *parameters))

    @property
    def parameters(self) -> tuple[float, ...]:
        return self.centre, self.width, self.b

    @property
    def knots(self) -> tuple[float, ...]:
        return self.centre - 2 * self.width, self.centre, self.centre + 2 * self.width

    def converted(self, place: Conversion, length: Conversion) -> Self:
        return replace(self, centre=place(self.centre), width=length(self.width))


class RationalBell(Bell):
    """mu = 1 / (1 + |(x - centre) / width|**(2 b))."""

    @staticmethod
    def formula(x: Floats, *parameters: Any) -> Floats:
        return 1 / (1 + _bell_argument(x, *parameters))


def _bell_argument(x: Floats, centre: Floats, width: Floats, b: Floats) -> Floats:
    square = np.square((x - centre) / width)
    return square if isinstance(b, float) and b == 1 else square**b


@dataclass(frozen=True)
class Trapezoid(FuzzySet):
    """mu = max(0, min((x - a) / (b - a), 1, (d - x) / (d - c))).

    A vertical edge belongs to the set. With a = b = -inf or c = d = inf the set is open on that side.
    """

    a: float
    b: float
    c: float
    d: float

    def __post_init__(self) -> None:
        if not (self.a <= self.b <= self.c <= self.d and self.b < math.inf and self.c > -math.inf):
            raise InputError("The corners of a set must be given from left to right.")
        if (self.a == -math.inf) != (self.b == -math.inf) or (self.c == math.inf) != (self.d == math.inf):
            raise InputError("An edge cannot be infinitely long. For a set with an open side, use rising or falling.")

    @classmethod
    def symmetric(cls, centre: float, top: float, slope: float) -> Self:
        """The book's form: a top of this width, and feet 1 / slope beyond it."""
        return cls(centre - top / 2 - 1 / slope, centre - top / 2, centre + top / 2, centre + top / 2 + 1 / slope)

    @staticmethod
    def formula(x: Floats, *parameters: Any) -> Floats:
        a, rise, d, fall = parameters
        # An open side, and a point on a vertical edge, give NaN, which fmin passes over.
        mu = np.fmin(np.fmin((x - a) / rise, (d - x) / fall), 1.0)
        return np.maximum(mu, 0.0) * (mu > FOOT)

    @property
    def parameters(self) -> tuple[float, ...]:
        return self.a, abs(self.b - self.a), self.d, abs(self.d - self.c)

    @property
    def knots(self) -> tuple[float, ...]:
        return tuple(filter(math.isfinite, (self.a, self.b, self.c, self.d))) or (0.0,)

    @property
    def centre(self) -> float:  # type: ignore[override]
        return self.b if math.isfinite(self.b) else self.knots[0]

    @property
    def width(self) -> float:  # type: ignore[override]
        """An open set has the width of the triangle that its one edge would make."""
        return (self.knots[-1] - self.knots[0]) / (2 if len(self.knots) == 4 else 1)

    @property
    def support(self) -> tuple[float, float]:
        return self.a, self.d

    def converted(self, place: Conversion, length: Conversion) -> Self:
        return type(self)(*map(place, (self.a, self.b, self.c, self.d)))


@dataclass(frozen=True)
class Sampled(FuzzySet):
    """Memberships on a grid, joined by straight lines. The first and the last hold outward."""

    grid: tuple[float, ...]
    values: tuple[float, ...]

    def __post_init__(self) -> None:
        if len(self.grid) != len(self.values) or len(self.grid) < 2:
            raise InputError("A sampled set needs at least two points, each with its membership.")
        if not all(-math.inf < left < right < math.inf for left, right in pairwise(self.grid)):
            raise InputError("The points of a sampled set must be finite, and rise from left to right.")
        if not all(0 <= value <= 1 for value in self.values) or not any(self.values):
            raise InputError("Memberships must lie between 0 and 1, and one must be above 0.")

    @staticmethod
    def formula(x: Floats, *parameters: Any) -> Floats:
        return np.interp(x, *parameters)

    @property
    def parameters(self) -> tuple[Any, ...]:
        return self.grid, self.values

    @property
    def knots(self) -> tuple[float, ...]:
        return self.grid

    @property
    def centre(self) -> float:  # type: ignore[override]
        top = np.equal(self.values, max(self.values))
        return self.grid[top.argmin() - 1 if top[0] else top.argmax()]

    @property
    def width(self) -> float:  # type: ignore[override]
        low, high = self.support
        return (min(high, self.grid[-1]) - max(low, self.grid[0])) / 2

    @property
    def support(self) -> tuple[float, float]:
        inside, edges = np.flatnonzero(self.values), (-math.inf, *self.grid, math.inf)
        return edges[inside[0]], edges[inside[-1] + 2]

    def converted(self, place: Conversion, length: Conversion) -> Self:
        return replace(self, grid=tuple(map(place, self.grid)))


def gaussian(centre: float, width: float) -> Bell:
    """mu = exp(-((x - centre) / width)**2)."""
    return Bell(centre, width)


def triangle(left: float, peak: float, right: float) -> Trapezoid:
    """With feet at peak +- d, mu = max(0, 1 - |x - peak| / d)."""
    return Trapezoid(left, peak, peak, right)


def rising(foot: float, top: float) -> Trapezoid:
    return Trapezoid(foot, top, math.inf, math.inf)


def falling(top: float, foot: float) -> Trapezoid:
    return Trapezoid(-math.inf, -math.inf, top, foot)


def crisp(low: float, high: float) -> Trapezoid:
    """1 from low to high, both included, and 0 elsewhere."""
    return Trapezoid(low, low, high, high)


def singleton(value: float) -> Trapezoid:
    return crisp(value, value)


def points(*pairs: float) -> Sampled:
    """x, mu, x, mu and so on."""
    return Sampled(pairs[::2], pairs[1::2])


#: The set that completes a rule which omits an input.
EVERYTHING = crisp(-math.inf, math.inf)

#: As the rule language names them.
SHAPES: dict[str, Callable[..., FuzzySet]] = {
    "triangle": triangle,
    "trapezoid": Trapezoid,
    "rising": rising,
    "falling": falling,
    "crisp": crisp,
    "singleton": singleton,
    "gaussian": gaussian,
    "bell": Bell,
    "rational-bell": RationalBell,
    "points": points,
}
