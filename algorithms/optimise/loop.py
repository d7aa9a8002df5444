"""The one training loop."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from neurosil.algorithms.optimise.problem import Bounds, Effort, Method, Objective, Point, Problem
from neurosil.core.errors import InputError
from neurosil.core.records import Floats


@dataclass(frozen=True)
class Stop:
    """When to stop. With tau = `tolerance`, a run has converged when all three hold:

    |E(k-1) - E(k)| <= tau (1 + |E|),   |w(k-1) - w(k)| <= sqrt(tau) (1 + |w|),   |g| <= tau**(1/3) (1 + |E|)
    """

    cycles: int = 1000
    #: A cost that is good enough.
    goal: float = -math.inf
    tolerance: float = 1e-16
    gradient_norm: float = 0.0
    seconds: float = math.inf
    #: Cycles in which the validation error, or else the cost, has not fallen by the share `progress` of itself.
    patience: int | None = None
    progress: float = 0.0

    def converged(self, before: Point, after: Point) -> bool:
        tau, size = self.tolerance, 1 + abs(after.cost)
        return bool(
            abs(before.cost - after.cost) <= tau * size
            and np.linalg.norm(after.w - before.w) <= math.sqrt(tau) * (1 + np.linalg.norm(after.w))
            and np.linalg.norm(after.gradient) <= tau ** (1 / 3) * size
        )


@dataclass
class Result:
    #: The best weights seen, by validation error if there is one. They are always finite.
    weights: Floats
    cost: float
    reason: str = "cycle limit"
    #: The cost, and the validation error, at the start and after each cycle.
    history: list[float] = field(default_factory=list)
    validation_history: list[float] = field(default_factory=list)
    effort: Effort = field(default_factory=Effort)


def minimise(
    objective: Objective,
    start: ArrayLike,
    method: Method,
    stop: Stop = Stop(),
    *,
    bounds: Bounds | None = None,
    validation: Callable[[Floats], float] | None = None,
    watch: Callable[[Point], None] | None = None,
) -> Result:
    """Repeat w <- w + eta p, as `method` chooses them, until `stop` says so.

    `validation` gives an error that is only watched, for early stopping. `watch` sees the start and each new point.
    """
    problem, cycle = Problem(objective, bounds), method.start()
    changing, deadline = objective.begin_cycle(0.0), time.monotonic() + stop.seconds
    before = point = problem.at(np.array(start, float))
    # An overflow is a rejected step or a reason to stop, and not worth a warning.
    with np.errstate(all="ignore"):
        if math.isinf(point.cost):
            raise InputError("The cost is not finite at the starting point.")
        result = Result(point.w, point.cost, effort=problem.effort)
        best = mark = math.inf
        marked_at = 0
        for k in range(stop.cycles + 1):
            problem.effort.cycles = k
            result.history.append(error := point.cost)
            if validation:
                result.validation_history.append(error := validation(point.w))
            # The costs of a changing objective cannot be compared, so its latest weights count.
            if error <= best or (changing and not validation):
                best, result.weights, result.cost = error, point.w, point.cost
            if k == 0 or error < mark - stop.progress * abs(mark):
                mark, marked_at = error, k
            if watch:
                watch(point)

            if point.cost <= stop.goal:
                result.reason = "goal reached"
            elif stop.gradient_norm and np.linalg.norm(point.gradient) <= stop.gradient_norm:
                result.reason = "small gradient"
            elif k and not changing and stop.converged(before, point):
                result.reason = "converged"
            elif stop.patience is not None and k - marked_at >= stop.patience:
                result.reason = "validation error stopped falling" if validation else "cost stopped falling"
            elif time.monotonic() > deadline:
                result.reason = "time limit"
            elif k < stop.cycles:
                if changing and objective.begin_cycle((k + 1) / stop.cycles):
                    point = problem.at(point.w)
                following = cycle(point) or (point if changing else None)
                if following and math.isfinite(following.cost):
                    before, point = point, following
                    continue
                result.reason = "diverged" if following else "no step lowers the cost"
            break
    return result


def gradient_flow(objective: Objective, start: ArrayLike, times: ArrayLike, rate: float = 1.0) -> Floats:
    """Learning in continuous time, dw/dt = -rate g(w). Returns the weights at each of `times`."""
    at = np.asarray(times, float)
    solution = solve_ivp(
        lambda _, w: -rate * objective.gradient(w), (0, at[-1]), start, "LSODA", at, rtol=1e-9, atol=1e-12
    )
    return np.asarray(solution.y.T)
