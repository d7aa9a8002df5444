"""Line searches along F(t) = E(w + t p)."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from neurosil.algorithms.optimise.problem import Point
from neurosil.core.records import Floats

type Search = Callable[[Point, Floats], Point | None]
type Trial = tuple[float, float]
_MOST_TRIALS = 40


@dataclass(frozen=True)
class Wolfe:
    """Accept t when F(t) - F(0) <= decrease t F'(0) and F'(t) >= curvature F'(0)."""

    decrease: float = 1e-4
    curvature: float = 0.9

    def verdict(self, start: Point, p: Floats, t: float, trial: Point) -> Literal["too long", "too short", "good"]:
        slope = start.gradient @ p
        if trial.cost > start.cost + self.decrease * t * slope or trial.cost >= start.cost:
            return "too long"
        return "too short" if trial.gradient @ trial.feasible(p) < self.curvature * slope else "good"


def cubic_minimum(a0: float, a1: float, trials: list[Trial]) -> float:
    """The minimum of a0 + a1 t + a2 t**2 + a3 t**3 through the last two trials; of a parabola if there is only one.

    With D(t) = F(t) - a0 - a1 t:  a3 = (D(s)/s**2 - D(t)/t**2) / (s - t),  t* = (-a2 + sqrt(a2**2 - 3 a3 a1)) / (3 a3).
    NaN if there is no minimum.
    """
    (t, bend_t), *earlier = ((t, (cost - a0 - a1 * t) / t / t) for t, cost in reversed(trials[-2:]))
    a3 = (earlier[0][1] - bend_t) / (earlier[0][0] - t) if earlier else 0.0
    a2 = bend_t - a3 * t
    # The same root, in a form that holds as a3 goes to zero.
    root = a2 * a2 - 3 * a3 * a1
    return -a1 / (a2 + math.sqrt(root)) if root >= 0 and a2 + math.sqrt(root) > 0 else math.nan


def parabola_minimum(trials: list[Trial]) -> float:
    """t2 - 1/2 [(t2-t1)**2 (E2-E3) - (t2-t3)**2 (E2-E1)] / [(t2-t1)(E2-E3) - (t2-t3)(E2-E1)] of the last three."""
    (t1, e1), (t2, e2), (t3, e3) = trials[-3:]
    left, right = (t2 - t1) * (e2 - e3), (t2 - t3) * (e2 - e1)
    return t2 - 0.5 * ((t2 - t1) * left - (t2 - t3) * right) / (left - right) if left != right else math.nan


@dataclass(frozen=True)
class CubicSearch:
    """Try t = 1, then `cubic_minimum` until `wolfe` holds. A step too short is doubled; a wild fit is bisected.

    Directions with no natural length, steepest descent and conjugate gradients, do better if the search will
    `remember` the last step and start from one that promises the same fall.
    """

    wolfe: Wolfe = Wolfe()
    remember: bool = False

    def propose(self, cost: float, slope: float, trials: list[Trial]) -> float:
        return cubic_minimum(cost, slope, trials)

    def start(self) -> Search:
        last_fall = 0.0

        def search(start: Point, p: Floats) -> Point | None:
            nonlocal last_fall
            slope = float(start.gradient @ p)
            t = 2 * last_fall / slope if self.remember and last_fall else 1.0
            low, high, best, trials = 0.0, math.inf, None, list[Trial]()
            for _ in range(_MOST_TRIALS):
                trial = start.moved(t * p)
                verdict = self.wolfe.verdict(start, p, t, trial)
                if verdict == "too long":
                    high = t
                else:
                    low, best, last_fall = t, trial, t * slope
                if verdict == "good" or high - low < 1e-3 * low or -t * slope < 1e-16 * abs(start.cost):
                    break
                trials.append((t, trial.cost))
                t = self.propose(start.cost, slope, trials)
                if high == math.inf:
                    t = min(t, 10 * low) if t > 2 * low else 2 * low
                else:
                    t = max(t, low + 0.01 * (high - low)) if low < t < high - 0.01 * (high - low) else (low + high) / 2
            return best

        return search


@dataclass(frozen=True)
class ParabolaSearch(CubicSearch):
    """As CubicSearch, but each new step is the `parabola_minimum` of three costs."""

    def propose(self, cost: float, slope: float, trials: list[Trial]) -> float:
        return parabola_minimum([(0.0, cost), *trials]) if len(trials) > 1 else math.nan


def bisection(f: Callable[[float], float], low: float, high: float, width: float) -> tuple[float, float]:
    """Compare two points just either side of the middle: about half the interval goes for two evaluations."""
    while high - low > width:
        middle, gap = (low + high) / 2, min((high - low) / 200, width / 4 + (high - low) / 1e3)
        low, high = (low, middle + gap) if f(middle - gap) <= f(middle + gap) else (middle - gap, high)
    return low, high


def _section(f: Callable[[float], float], low: float, high: float, ratios: list[float]) -> tuple[float, float]:
    """Keep each of `ratios` of the interval in turn, for one new evaluation each."""
    inner = low + ratios[0] * (high - low) if ratios else low
    inner_cost = f(inner)
    for ratio in ratios:
        other = high - ratio * (high - low) if inner > (low + high) / 2 else low + ratio * (high - low)
        (left, left_cost), (right, right_cost) = sorted([(inner, inner_cost), (other, f(other))])
        if left_cost <= right_cost:
            high, inner, inner_cost = right, left, left_cost
        else:
            low, inner, inner_cost = left, right, right_cost
    return low, high


def golden_section(f: Callable[[float], float], low: float, high: float, width: float) -> tuple[float, float]:
    """Keep 0.618034 of the interval per evaluation."""
    ratio = (math.sqrt(5) - 1) / 2
    return _section(f, low, high, [ratio] * math.ceil(math.log(width / (high - low), ratio)))


def fibonacci_search(f: Callable[[float], float], low: float, high: float, width: float) -> tuple[float, float]:
    """Keep Fib(m-1)/Fib(m) of the interval as m counts down, which is the least work for a given width."""
    numbers = [2, 3]
    while numbers[-1] < 2 * (high - low) / width:
        numbers.append(numbers[-1] + numbers[-2])
    return _section(f, low, high, [numbers[m - 1] / numbers[m] for m in range(len(numbers) - 1, 0, -1)])


@dataclass(frozen=True)
class BracketSearch:
    """Bracket a minimum by doubling or halving, then `shrink` the bracket to the share `width` of itself."""

    shrink: Callable[[Callable[[float], float], float, float, float], tuple[float, float]] = golden_section
    width: float = 1e-4

    def start(self) -> Search:
        t = 1.0

        def search(start: Point, p: Floats) -> Point | None:
            nonlocal t

            def cost(length: float) -> float:
                return start.moved(length * p).cost

            for _ in range(2 * _MOST_TRIALS):
                if (here := cost(t)) < start.cost:
                    break
                t /= 2
            else:
                return None
            while (further := cost(2 * t)) < here:
                t, here = 2 * t, further
            found = start.moved(sum(self.shrink(cost, 0.0, 2 * t, 2 * t * self.width)) / 2 * p)
            return found if found.cost <= here else start.moved(t * p)

        return search
