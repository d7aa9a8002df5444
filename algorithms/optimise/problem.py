"""What a minimiser is given, and what it sees: an objective, with its bounds and a count of the work."""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.records import Floats

type Bounds = tuple[Floats | float, Floats | float]


class Objective(ABC):
    """A cost E(w). Its gradient is often asked for right after its value, for the very same array."""

    @abstractmethod
    def value(self, w: Floats) -> float: ...

    @abstractmethod
    def gradient(self, w: Floats) -> Floats: ...

    def hessian(self, w: Floats) -> Floats:
        """By central differences of the gradient, unless a subclass knows better."""
        sizes = 1e-5 * np.abs(w).clip(min=1)
        rows = np.array([self.gradient(w + step) - self.gradient(w - step) for step in np.diag(sizes)])
        rows /= 2 * sizes[:, np.newaxis]
        return np.asarray(rows + rows.T) / 2

    def gauss_newton(self, w: Floats) -> Floats:
        """J'J, where E is half the squared length of residuals with the Jacobian J."""
        raise InputError("Levenberg-Marquardt needs a cost that is a sum of squares.")

    def pull_back(self, w: Floats) -> Callable[[Floats], Floats] | None:
        """For a sum of squares, the function v -> J(w)' e(v), if it comes cheaply."""
        return None

    def pattern_gradients(self) -> Sequence[Callable[[Floats], Floats]]:
        """The gradient of each pattern's share of E."""
        raise InputError("On-line learning needs a cost that is a sum over patterns.")

    def begin_cycle(self, progress: float) -> bool:
        """Called as `progress` runs from 0 to 1. An objective that changes on the way does so here,
        and returns True.
        """
        return False


@dataclass
class Function(Objective):
    """Any function and its gradient."""

    f: Callable[[Floats], float]
    df: Callable[[Floats], Floats]

    def value(self, w: Floats) -> float:
        return float(self.f(w))

    def gradient(self, w: Floats) -> Floats:
        return np.asarray(self.df(w), float)


@dataclass
class LeastSquares(Objective):
    """E = 1/2 |e(w)|**2, g = J'e."""

    residuals: Callable[[Floats], Floats]
    jacobian: Callable[[Floats], Floats]

    def value(self, w: Floats) -> float:
        return 0.5 * float(np.square(self.residuals(w)).sum())

    def gradient(self, w: Floats) -> Floats:
        return np.asarray(self.jacobian(w).T @ self.residuals(w))

    def gauss_newton(self, w: Floats) -> Floats:
        jacobian = self.jacobian(w)
        return np.asarray(jacobian.T @ jacobian)

    def pull_back(self, w: Floats) -> Callable[[Floats], Floats]:
        jacobian = self.jacobian(w)
        return lambda v: jacobian.T @ self.residuals(v)


@dataclass
class Effort:
    """`cycles` is the book's nlc. A matrix is a Hessian or a J'J."""

    cycles: int = 0
    costs: int = 0
    gradients: int = 0
    matrices: int = 0

    def units(self, cost: float = 1, gradient: float = 1, matrix: float = 0) -> float:
        """The book's ncu: the work in forward passes, given what each kind of evaluation is worth."""
        return cost * self.costs + gradient * self.gradients + matrix * self.matrices


class Problem:
    """Methods reach the objective only through this, so all of them keep the bounds and count their work."""

    def __init__(self, objective: Objective, bounds: Bounds | None = None) -> None:
        self.objective, self.bounds, self.effort = objective, bounds, Effort()
        if bounds is not None and np.any(np.greater(bounds[0], bounds[1])):
            raise InputError("A lower bound lies above its upper bound.")

    def clip(self, w: Floats) -> Floats:
        return w if self.bounds is None else np.asarray(np.clip(w, *self.bounds))

    def at(self, w: Floats) -> Point:
        return Point(self, self.clip(w))


class Point:
    """Weights, whose cost and gradient are computed when first wanted."""

    def __init__(self, problem: Problem, w: Floats) -> None:
        self.problem, self.w = problem, w

    @cached_property
    def cost(self) -> float:
        """Infinite where the weights or the cost are not finite, so that any comparison rejects the point."""
        self.problem.effort.costs += 1
        value = self.problem.objective.value(self.w) if np.isfinite(self.w).all() else math.inf
        return value if math.isfinite(value) else math.inf

    @cached_property
    def raw_gradient(self) -> Floats:
        self.problem.effort.gradients += 1
        return self.problem.objective.gradient(self.w)

    @cached_property
    def gradient(self) -> Floats:
        """Zero for a weight that presses against its bound."""
        return -self.feasible(-self.raw_gradient) if self.problem.bounds else self.raw_gradient

    def blocked(self, direction: Floats) -> NDArray[np.bool_]:
        low, high = self.problem.bounds or (-np.inf, np.inf)
        return np.asarray(np.where(direction < 0, np.less_equal(self.w, low), np.greater_equal(self.w, high)))

    def feasible(self, direction: Floats) -> Floats:
        return np.where(self.blocked(direction), 0.0, direction) if self.problem.bounds else direction

    def moved(self, step: Floats) -> Point:
        return self.problem.at(self.w + step)


#: One cycle of a method: the next point, or None if it can find none.
type Cycle = Callable[[Point], Point | None]


class Method(Protocol):
    """Methods, directions and step rules are plain settings. `start` gives a function that holds one run's state."""

    def start(self) -> Cycle: ...


class Direction(Protocol):
    def start(self) -> Callable[[Point], Floats]: ...


class StepRule(Protocol):
    def start(self) -> Callable[[Point, Floats], Point | None]: ...
