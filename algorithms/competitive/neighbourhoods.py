"""The strategies of the on-line loop: each unit's share G of a step, and handicaps for units that win too often.

A neighbourhood is called with the units' `separations` from the row, the winner, and the current width.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Protocol

import numpy as np

from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.core.records import Floats

type Neighbourhood = Callable[[Floats, int, float], Floats]
#: G from the squared distances to the winner and the radius.
type Profile = Callable[[Floats, float], Floats]

# A width of 0 is read as this, which leaves the winner alone without dividing by zero.
_NARROWEST = 1e-100
_LEAST_EXPONENT = np.array(-230.0)
_CACHED_DISTANCES = 1 << 23


def _decay(exponents: Floats) -> Floats:
    """exp, in place. It is several times slower where it would underflow, so it stops at 1e-100."""
    return np.exp(np.maximum(exponents, _LEAST_EXPONENT, out=exponents), out=exponents)


def gaussian(squares: Floats, radius: float) -> Floats:
    """G = exp(-d**2 / (2 lambda**2))."""
    return _decay(squares * (-0.5 / max(radius, _NARROWEST) ** 2))


def rectangular(squares: Floats, radius: float) -> Floats:
    """G = 1 if d <= lambda, else 0."""
    return (squares <= radius * radius * (1 + 1e-12)).astype(float)


PROFILES: dict[str, Profile] = {"gaussian": gaussian, "rectangular": rectangular}


def winner_alone(distances: Floats, winner: int, width: float) -> Floats:
    """Winner takes all: G = 1 for the winner, else 0."""
    shares = np.zeros(len(distances))
    shares[winner] = 1.0
    return shares


@dataclass
class OnLattice:
    """Kohonen's map: d is the distance on the lattice."""

    lattice: Lattice
    profile: Profile = gaussian
    _squares: dict[int, Floats] = field(default_factory=dict, repr=False)

    def __call__(self, distances: Floats, winner: int, width: float) -> Floats:
        if (squares := self._squares.get(winner)) is None:
            squares = self.lattice.squares_from(np.array([winner]))[0]
            if len(self._squares) * len(squares) < _CACHED_DISTANCES:
                self._squares[winner] = squares
        return self.profile(squares, width)


@dataclass
class AmongWeights:
    """The map as the book words it: d = |W_i - W_w|. `weights` is the array that is being trained."""

    weights: Floats
    profile: Profile = gaussian

    def __call__(self, distances: Floats, winner: int, width: float) -> Floats:
        return self.profile(np.square(self.weights - self.weights[winner]).sum(axis=1), width)


def soft(distances: Floats, winner: int, temperature: float) -> Floats:
    """Soft competition: G = P(i) = exp(-|x - W_i|**2 / T) / sum_j exp(-|x - W_j|**2 / T)."""
    shares = _decay((distances[winner] - distances) / max(temperature, _NARROWEST))
    return shares / shares.sum()


@dataclass
class Stochastic:
    """Stochastic relaxation: G = 1 with the chance P(i) of `soft`, drawn for each unit."""

    rng: np.random.Generator

    def __call__(self, distances: Floats, winner: int, temperature: float) -> Floats:
        return (soft(distances, winner, temperature) > self.rng.random(len(distances))).astype(float)


@dataclass
class ByRank:
    """Neural gas: G = exp(-m / lambda), where the nearest unit has rank m = 0.

    If `truncated`, only the nearest K = 3 lambda units are sorted and moved.
    """

    truncated: bool = False

    def __call__(self, distances: Floats, winner: int, width: float) -> Floats:
        # Even untruncated, ranks past 40 lambda need no sorting: their shares are under the precision of a float.
        count = math.ceil((3 if self.truncated else 40) * width)
        if count <= 1:
            return winner_alone(distances, winner, width)
        if 2 * count < len(distances) > 100:
            nearest = np.flatnonzero(distances <= np.partition(distances, count - 1)[count - 1])
            order = nearest[distances[nearest].argsort(kind="stable")[:count]]
        else:
            order = distances.argsort(kind="stable")[:count]
        shares = np.zeros(len(distances))
        shares[order] = np.exp(np.arange(0.0, -len(order), -1) / width)
        return shares


class Handicap(Protocol):
    def apply(self, distances: Floats) -> Floats: ...

    def record(self, winner: int, shares: Floats) -> None: ...


class Conscience:
    """Only units with a potential p >= pmin compete. The winner's falls by pmin; the others gain 1/n, up to 1."""

    def __init__(self, units: int, least: float = 0.75) -> None:
        self.potentials, self.least = np.ones(units), least

    def apply(self, distances: Floats) -> Floats:
        # If all are tired, the most rested compete.
        return np.where(self.potentials >= min(self.least, self.potentials.max()) - 1e-9, distances, np.inf)

    def record(self, winner: int, shares: Floats) -> None:
        tired = self.potentials[winner] - self.least
        self.potentials = np.minimum(self.potentials + 1 / len(shares), 1.0)
        self.potentials[winner] = tired


class Activity:
    """Busy units seem farther away: they rank by p |x - W|, with p += (G - p) / tau and tau = 20 n."""

    def __init__(self, units: int) -> None:
        self.potentials = np.full(units, 1 / units)

    def apply(self, distances: Floats) -> Floats:
        return np.square(self.potentials) * distances

    def record(self, winner: int, shares: Floats) -> None:
        self.potentials += (shares - self.potentials) / (20 * len(shares))
