"""Search directions. With s = w(k) - w(k-1) and z = g(k) - g(k-1)."""

from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.linalg import eigh

from neurosil.algorithms.optimise.problem import Point
from neurosil.core.records import Floats


@dataclass(frozen=True)
class Steepest:
    """p = -g."""

    def start(self) -> Callable[[Point], Floats]:
        return lambda point: -point.gradient


@dataclass(frozen=True)
class Newton:
    """p = -inverse(H) g. Where H is not positive definite, its eigenvalues count by their size, so p still descends."""

    def start(self) -> Callable[[Point], Floats]:
        def direction(point: Point) -> Floats:
            point.problem.effort.matrices += 1
            values, vectors = eigh(np.nan_to_num(point.problem.objective.hessian(point.w)))
            sizes = np.maximum(np.abs(values), 1e-10 * np.abs(values).max() or 1.0)
            return np.asarray(-vectors @ (vectors.T @ point.gradient / sizes))

        return direction


@dataclass(frozen=True)
class BFGS:
    """p = -V g, from V = I:  V <- V + (1 + z'Vz / s'z) s s' / s'z - (s z'V + V z s') / s'z. Skipped if s'z <= 0."""

    @staticmethod
    def update(v: Floats, s: Floats, z: Floats) -> Floats:
        vz, sz = v @ z, s @ z
        half = np.outer(s, (0.5 * (1 + z @ vz / sz) * s - vz) / sz)
        return np.asarray(v + half + half.T)

    def start(self) -> VariableMetric:
        return VariableMetric(self.update)


@dataclass(frozen=True)
class DFP(BFGS):
    """As BFGS, with V <- V + s s' / s'z - V z z'V / z'Vz. It suffers more from an inexact line search."""

    @staticmethod
    def update(v: Floats, s: Floats, z: Floats) -> Floats:
        vz = v @ z
        return np.asarray(v + np.outer(s, s) / (s @ z) - np.outer(vz, vz) / (z @ vz))


class VariableMetric:
    """One run of BFGS or DFP. `metric` is V, which tends to the inverse Hessian."""

    def __init__(self, update: Callable[[Floats, Floats, Floats], Floats]) -> None:
        self.update, self.metric = update, np.eye(0)
        self.before: Point | None = None

    def __call__(self, point: Point) -> Floats:
        if self.before is None:
            self.metric = np.eye(len(point.w))
        elif (s := point.w - self.before.w) @ (z := point.gradient - self.before.gradient) > 0:
            self.metric = self.update(self.metric, s, z)
        self.before = point
        return -self.metric @ point.gradient


@dataclass(frozen=True)
class LimitedBFGS:
    """BFGS from the last `memory` pairs (s, z) and V = I s'z / z'z, so that no matrix is stored."""

    memory: int = 16

    def start(self) -> Callable[[Point], Floats]:
        pairs: deque[tuple[Floats, Floats, float]] = deque(maxlen=self.memory)
        before: Point | None = None

        def direction(point: Point) -> Floats:
            nonlocal before
            if before and (sz := float((s := point.w - before.w) @ (z := point.gradient - before.gradient))) > 0:
                pairs.append((s, z, sz))
            before, p = point, -point.gradient
            if not pairs:
                return p / (np.linalg.norm(p) or 1.0)
            shares = []
            for s, z, sz in reversed(pairs):
                shares.append(s @ p / sz)
                p -= shares[-1] * z
            p *= pairs[-1][2] / (pairs[-1][1] @ pairs[-1][1])
            for (s, z, sz), share in zip(pairs, reversed(shares), strict=True):
                p += (share - z @ p / sz) * s
            return p

        return direction


@dataclass(frozen=True)
class ConjugateGradient:
    """p = -g + beta p(k-1), restarted every n cycles.

    beta = g'z / |g(k-1)|**2 for "polak-ribiere", or g'z / -p(k-1)'g(k-1) for "descent".
    """

    variant: Literal["polak-ribiere", "descent"] = "polak-ribiere"

    def start(self) -> Callable[[Point], Floats]:
        cycles, old, p = 0, np.zeros(0), np.zeros(0)

        def direction(point: Point) -> Floats:
            nonlocal cycles, old, p
            g = point.gradient
            if cycles % len(g):
                p = -g + g @ (g - old) / (old @ old if self.variant == "polak-ribiere" else -p @ old) * p
            else:
                p = -g
            cycles, old = cycles + 1, g
            return p

        return direction
