"""Costs, summed over outputs and patterns. r = y - d."""

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from neurosil.core.records import Floats


def _log_cosh(x: Floats | float) -> Floats:
    return np.asarray(np.logaddexp(x, np.negative(x)) - math.log(2))


class Cost(ABC):
    @abstractmethod
    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        """E and dE/dy. Samples are columns."""

    def at(self, progress: float) -> Self:
        """The cost to use when this share of the training is done."""
        return self


@dataclass(frozen=True)
class Squared(Cost):
    """E = 1/2 sum r**2."""

    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        r = y - d
        return 0.5 * float(np.square(r).sum()), r


@dataclass(frozen=True)
class Absolute(Cost):
    """E = sum |r|."""

    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        return float(np.abs(y - d).sum()), np.sign(y - d)


@dataclass(frozen=True)
class Power(Cost):
    """E = sum r**(2k), which approaches minimax as k grows."""

    k: int = 2

    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        odd = (y - d) ** (2 * self.k - 1)
        return float((odd * (y - d)).sum()), 2 * self.k * odd


@dataclass(frozen=True)
class Karayiannis(Cost):
    """E = blend/2 sum r**2 + (1 - blend) sum ln cosh(beta r) / beta.

    With no `blend`, it falls from 1 to 0 in training.
    """

    beta: float = 10.0
    blend: float | None = None

    def at(self, progress: float) -> Self:
        return replace(self, blend=1 - progress) if self.blend is None else self

    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        r, blend = y - d, 1.0 if self.blend is None else self.blend
        value = blend * np.square(r) / 2 + (1 - blend) * _log_cosh(self.beta * r) / self.beta
        return float(value.sum()), blend * r + (1 - blend) * np.tanh(self.beta * r)


@dataclass(frozen=True)
class Logarithmic(Cost):
    """E = sum ln(1 + r**2 / 2), which damps outliers."""

    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        half = np.square(y - d) / 2
        return float(np.log1p(half).sum()), (y - d) / (1 + half)


@dataclass(frozen=True)
class Hampel(Cost):
    """dE/dr is r up to |r| = a, then c1 tanh(c2 (b - |r|)) sgn r, and 0 past b. c1 makes it continuous."""

    a: float = 1.0
    b: float = 3.0
    c2: float = 1.0

    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        size, c1 = np.abs(y - d), self.a / math.tanh(self.c2 * (self.b - self.a))
        room = self.c2 * (self.b - np.clip(size, self.a, self.b))
        value = np.minimum(size, self.a) ** 2 / 2 + c1 / self.c2 * (
            _log_cosh(self.c2 * (self.b - self.a)) - _log_cosh(room)
        )
        return float(value.sum()), np.where(size <= self.a, y - d, c1 * np.tanh(room) * np.sign(y - d))


@dataclass(frozen=True)
class CrossEntropy(Cost):
    """E = -sum d log softmax(y), for one-hot d."""

    def __call__(self, y: Floats, d: Floats) -> tuple[float, Floats]:
        # The floor keeps single precision clear of subnormal numbers, which are very slow.
        shifted = y - y.max(axis=0)
        shares = np.exp(np.maximum(shifted, -40))
        totals = shares.sum(axis=0)
        shares /= totals
        shares -= d
        return float(np.log(totals).sum() - np.vdot(d, shifted)), shares


COSTS: dict[str, Cost] = {
    "squared": Squared(),
    "absolute": Absolute(),
    "power": Power(),
    "karayiannis": Karayiannis(),
    "log": Logarithmic(),
    "hampel": Hampel(),
    "cross-entropy": CrossEntropy(),
}
