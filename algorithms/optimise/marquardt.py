"""Levenberg-Marquardt."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg.lapack import dposv

from neurosil.algorithms.optimise.problem import Cycle, Point
from neurosil.core.records import Floats

_NEAR_ONE, _ROUNDING = 0.05, 1e-15


@dataclass(frozen=True)
class LevenbergMarquardt:
    """dw = -inverse(J'J + nu D) g. Each cycle tries nu / factor, then nu, then larger and larger nu, until E falls.

    nu starts at `damping` times the largest entry of J'J. D is the largest diagonal of J'J so far, which suits
    parameters of very different sizes; or if not `scaled`, I as in the book. With `gauss_newton`, nu = 0 is tried first
    whenever the last fall was within 5% of the predicted one.
    """

    damping: float = 100.0
    factor: float = 3.0
    scaled: bool = True
    gauss_newton: bool = True

    def start(self) -> Cycle:
        nu, faithful, largest = 0.0, False, np.zeros(1)

        def cycle(point: Point) -> Point | None:
            nonlocal nu, faithful, largest
            g, matrix = point.gradient, point.problem.objective.gauss_newton(point.w)
            point.problem.effort.matrices += 1
            if not (g.any() and np.isfinite(matrix).all()):
                return None
            largest = np.maximum(largest, matrix.diagonal())
            metric = np.where(largest > 0, largest, 1.0) if self.scaled else np.ones(len(g))
            if point.problem.bounds:
                free = ~point.blocked(-point.raw_gradient)
                matrix = np.where(np.outer(free, free), matrix, np.diag(metric * ~free))
            nu = nu or self.damping * float((matrix.diagonal() / metric).max()) or 1.0
            trying = 0.0 if faithful else nu / self.factor
            while trying < 1e300:
                step = _solve(matrix, trying * metric, g)
                if step is not None:
                    trial = point.moved(step)
                    if np.array_equal(trial.w, point.w):
                        return None
                    # Near the minimum the cost is flat to rounding long before the weights are right.
                    if trial.cost <= point.cost * (1 + _ROUNDING):
                        predicted = float(step @ g + step @ matrix @ step / 2)
                        faithful = (
                            self.gauss_newton and abs(trial.cost - point.cost - predicted) < -_NEAR_ONE * predicted
                        )
                        nu = trying or nu
                        return trial
                trying = trying * self.factor or nu / self.factor or nu
            return None

        return cycle


def _solve(matrix: Floats, damping: Floats, g: Floats) -> Floats | None:
    """None if the matrix is singular to rounding."""
    damped = matrix.copy()
    damped.flat[:: len(g) + 1] += damping
    _, step, info = dposv(damped.T, -g, lower=True, overwrite_a=True)
    return None if info else np.asarray(step)
