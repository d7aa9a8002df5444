"""Hebbian learning of one linear neuron, seen as the descent of an energy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.integrate import solve_ivp

from neurosil.core.records import Floats


def hebb_change(
    w: Floats, x: ArrayLike, rate: float, x0: Floats | float = 0.0, y0: float = 0.0, theta: float = 0.0
) -> Floats:
    """dw = eta (y - y0)(x - x0) with y = theta + w'x, averaged over the rows of x."""
    rows = np.atleast_2d(np.asarray(x, float))
    return rate * (theta + rows @ w - y0) @ (rows - x0) / len(rows)


def covariance(x: Floats) -> Floats:
    """C = (1/p) sum (x - m)(x - m)' over the p rows."""
    centred = x - x.mean(axis=0)
    return centred.T @ centred / len(x)


@dataclass(frozen=True)
class AveragedHebb:
    """The Hebb rule averaged over patterns of covariance C. k1 and k2 stand for its offsets."""

    c: Floats
    k1: float = 0.0
    k2: float = 0.0

    def slope(self, w: Floats) -> Floats:
        """dw/dt = C w + k1 + (k2 / N) sum w, which is -grad E."""
        return self.c @ w + self.k1 + self.k2 * w.mean()

    def energy(self, w: Floats) -> float:
        """E = -w'C w / 2 - k1 sum w - k2 (sum w)**2 / (2 N). The first term is minus half the output's variance."""
        return float(-w @ self.c @ w / 2 - self.k1 * w.sum() - self.k2 * w.sum() * w.mean() / 2)

    def path(self, start: Floats, times: Floats) -> Floats:
        """w at each time, one per row, from w(0) = start. Nothing bounds it."""
        return solve_ivp(lambda _, w: self.slope(w), (0, times[-1]), start, t_eval=times, rtol=1e-9, atol=1e-12).y.T
