"""Levenberg-Marquardt."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dpotrf, dpotrs

from neurosil.algorithms.optimise.problem import Cycle, Point
from neurosil.core.records import Floats

_NEAR_ONE, _ROUNDING = 0.05, 1e-15
# A fit counts as tight once the cost is this share of the first one.
_TIGHT = 0.01


@dataclass(frozen=True)
class LevenbergMarquardt:
    """dw = -inverse(J'J + nu D) g. Each cycle tries nu / factor, then larger and larger nu, until E falls.

    nu starts at `damping` times the largest entry of J'J, and rises by `rise` after a failure. D is the largest
    diagonal of J'J so far, which suits parameters of very different sizes; or if not `scaled`, I as in the book.
    With `gauss_newton`, nu = 0 is tried first whenever the last fall was within 5% of the predicted one.

    A tight fit creeps along a curved valley. There each step gets up to `corrections` that bend it back to the floor:
    the same equations again, with the residuals found at the step's end. They need no new J.
    """

    damping: float = 10.0
    factor: float = 3.0
    rise: float = 2.0
    scaled: bool = True
    gauss_newton: bool = True
    corrections: int = 2

    def start(self) -> Cycle:
        nu, faithful, largest, first_cost = 0.0, False, np.zeros(1), 0.0

        def cycle(point: Point) -> Point | None:
            nonlocal nu, faithful, largest, first_cost
            problem, first_cost = point.problem, first_cost or point.cost
            g, matrix = point.gradient, problem.objective.gauss_newton(point.w)
            problem.effort.matrices += 1
            if not (g.any() and np.isfinite(matrix).all()):
                return None
            tight = self.corrections and point.cost < _TIGHT * first_cost and not problem.bounds
            pull_back = problem.objective.pull_back(point.w) if tight else None
            largest = np.maximum(largest, matrix.diagonal())
            metric = np.where(largest > 0, largest, 1.0) if self.scaled else np.ones(len(g))
            if problem.bounds:
                free = ~point.blocked(-point.raw_gradient)
                matrix = np.where(np.outer(free, free), matrix, np.diag(metric * ~free))
            nu = nu or self.damping * float((matrix.diagonal() / metric).max()) or 1.0
            trying = 0.0 if faithful else nu / self.factor
            while trying < 1e300:
                if solve := _solver(matrix, trying * metric):
                    trial = point.moved(step := -solve(g))
                    if np.array_equal(trial.w, point.w):
                        return None
                    predicted = float(step @ g + step @ matrix @ step / 2)
                    fidelity = abs(trial.cost - point.cost - predicted) < -_NEAR_ONE * predicted
                    for _ in range(self.corrections if pull_back and not fidelity and trial.cost < np.inf else 0):
                        assert pull_back
                        problem.effort.gradients += 1
                        bent = point.moved(step := step - solve(pull_back(trial.w) + trying * metric * step))
                        if not bent.cost < trial.cost:
                            break
                        trial = bent
                    # Near the minimum the cost is flat to rounding long before the weights are right.
                    if trial.cost <= point.cost * (1 + _ROUNDING):
                        faithful, nu = self.gauss_newton and fidelity, trying or nu
                        return trial
                trying = trying * self.rise or nu / self.factor or nu
            return None

        return cycle


def _solver(matrix: Floats, damping: Floats) -> Callable[[Floats], Floats] | None:
    """None if the damped matrix is singular to rounding."""
    damped = matrix.copy()
    damped.flat[:: len(damping) + 1] += damping
    factor, info = dpotrf(damped.T, lower=True, overwrite_a=True, clean=False)
    return None if info else lambda right: dpotrs(factor, right, lower=True)[0]
