"""Step rules that need no line search. Those with a rate per weight read the direction as minus the slope S."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.optimise.problem import Point
from neurosil.core.records import Floats

type Step = Callable[[Point, Floats], Point]
_ZERO = np.zeros(1)


@dataclass(frozen=True)
class ConstantRate:
    """dw = rate p. The rate may be one number, or one per weight (see `Network.fan_in_rates`)."""

    rate: float | Floats = 0.01

    def start(self) -> Step:
        return lambda point, p: point.moved(self.rate * p)


@dataclass(frozen=True)
class Momentum:
    """dw(k) = rate p + momentum dw(k-1). A step that multiplies E by `guard` or more is dropped, and dw forgotten."""

    rate: float = 0.01
    momentum: float = 0.9
    guard: float = 1.05

    def start(self) -> Callable[[Point, Floats], Point | None]:
        last = _ZERO

        def step(point: Point, p: Floats) -> Point | None:
            nonlocal last
            # With nothing left to forget, the same step would be dropped for ever.
            for change in (self.rate * p + self.momentum * last, self.rate * p):
                trial = point.moved(change)
                if trial.cost - point.cost < (self.guard - 1) * abs(point.cost):
                    last = trial.w - point.w
                    return trial
            return None

        return step


@dataclass(frozen=True)
class AdaptiveRate:
    """dw = rate p. The rate is multiplied by `cut` if the error grew more than `allowed` times, and else by `rise`.

    With `root` the error is the square root of the cost. With `undo` a step that led to a cut is taken back.
    """

    rate: float = 0.01
    allowed: float = 1.04
    cut: float = 0.7
    rise: float = 1.05
    root: bool = False
    undo: bool = False

    def start(self) -> Step:
        rate = self.rate

        def step(point: Point, p: Floats) -> Point:
            nonlocal rate
            trial = point.moved(rate * p)
            worse = trial.cost > self.allowed ** (2 if self.root else 1) * point.cost
            rate *= self.cut if worse else self.rise
            return point if worse and self.undo else trial

        return step


@dataclass(frozen=True)
class DeltaDelta:
    """rate_i <- max(0, rate_i + gain S(k) S(k-1)), which is descent on dE/d rate_i = -S(k) S(k-1); dw = -rate S."""

    rate: float = 0.01
    gain: float = 1e-5

    def start(self) -> Step:
        rates, last = _ZERO + self.rate, _ZERO

        def step(point: Point, p: Floats) -> Point:
            nonlocal rates, last
            rates, last = np.maximum(rates + self.gain * p * last, 0), p
            return point.moved(rates * p)

        return step


@dataclass(frozen=True)
class DeltaBarDelta:
    """A rate grows by `add` while S keeps the sign of its running mean, and loses the share `cut` when it turns.

    mean <- (1 - memory) S + memory mean;  dw = -rate S.
    """

    rate: float = 0.01
    add: float = 0.001
    cut: float = 0.2
    memory: float = 0.7

    def start(self) -> Step:
        rates, mean = _ZERO + self.rate, _ZERO

        def step(point: Point, p: Floats) -> Point:
            nonlocal rates, mean
            rates = np.where(p * mean < 0, rates * (1 - self.cut), rates + self.add * (p * mean > 0))
            mean = (1 - self.memory) * p + self.memory * mean
            return point.moved(rates * p)

        return step


def _secant(slope: Floats, before: Floats, limit: float) -> Floats:
    """S(k) / (S(k-1) - S(k)): the multiple of the last step that reaches the minimum of a parabola."""
    return np.asarray(np.divide(slope, before - slope, out=np.full(slope.shape, limit), where=before != slope))


@dataclass(frozen=True)
class Quickprop:
    """dw = -eta S + alpha dw(k-1), with S = dE/dw + decay w and b = S(k) / (S(k-1) - S(k)).

    alpha is b, or `growth` where b exceeds that or leads uphill. eta is `rate`, or 0 just after an overshoot.
    """

    rate: float = 0.01
    growth: float = 1.75
    decay: float = 1e-4

    def start(self) -> Step:
        last, before = _ZERO, _ZERO

        def step(point: Point, p: Floats) -> Point:
            nonlocal last, before
            slope = self.decay * point.w - p
            b = _secant(slope, before, self.growth)
            alpha = np.where((b > self.growth) | (slope * last * b > 0), self.growth, b)
            last, before = alpha * last - self.rate * (slope * last <= 0) * slope, slope
            return point.moved(last)

        return step


@dataclass(frozen=True)
class SimpleQuickprop:
    """dw = min(b, growth) dw(k-1), or -rate S where the last step was zero.

    A slope that grows without turning makes b lead uphill; the `guard` takes `growth` there.
    """

    rate: float = 0.01
    growth: float = 1.75
    guard: bool = True

    def start(self) -> Step:
        last, before = _ZERO, _ZERO

        def step(point: Point, p: Floats) -> Point:
            nonlocal last, before
            b = np.minimum(_secant(-p, before, self.growth), self.growth)
            b = np.where(self.guard & (p * last * b < 0), self.growth, b)
            last, before = np.where(last == 0, self.rate * p, b * last), -p
            return point.moved(last)

        return step


@dataclass(frozen=True)
class Rprop:
    """dw = -rate sgn S. Each rate is multiplied by `rise` while S keeps its sign and by `cut` when it turns.

    With `rest`, a weight whose slope has just turned stays still for one cycle, as in Riedmiller's own form.
    """

    rate: float = 0.1
    rise: float = 1.2
    cut: float = 0.5
    least: float = 1e-6
    most: float = 50.0
    rest: bool = False

    def start(self) -> Step:
        rates, last, factors = _ZERO + self.rate, _ZERO, np.array([self.cut, 1.0, self.rise])

        def step(point: Point, p: Floats) -> Point:
            nonlocal rates, last
            signs = np.sign(np.nan_to_num(p))
            kept = signs * last
            rates = np.clip(rates * factors[kept.astype(int) + 1], self.least, self.most)
            last = signs * (kept >= 0) if self.rest else signs
            return point.moved(rates * last)

        return step
