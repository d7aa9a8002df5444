"""Whole methods, and the names that estimators know them by."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.optimise import directions, rates
from neurosil.algorithms.optimise.line_search import CubicSearch, Wolfe
from neurosil.algorithms.optimise.marquardt import LevenbergMarquardt
from neurosil.algorithms.optimise.problem import Cycle, Direction, Method, Point, StepRule


@dataclass(frozen=True)
class Descent:
    """w <- w + eta p: any direction with any step rule. A direction that does not descend is started afresh."""

    direction: Direction = directions.Steepest()  # noqa: RUF009 - both are frozen
    step: StepRule = CubicSearch()  # noqa: RUF009

    def start(self) -> Cycle:
        choose, step = self.direction.start(), self.step.start()

        def attempt(point: Point) -> Point | None:
            p = point.feasible(choose(point))
            return step(point, p) if point.gradient @ p < 0 else None

        def cycle(point: Point) -> Point | None:
            nonlocal choose, step
            if following := attempt(point):
                return following
            choose, step = self.direction.start(), self.step.start()
            return attempt(point)

        return cycle


@dataclass(frozen=True)
class OnLine:
    """w <- w - rate g_k after each pattern k, in a new random order each cycle; with no `seed`, in their own order."""

    rate: float = 0.01
    seed: int | None = 0

    def start(self) -> Cycle:
        rng = np.random.default_rng(self.seed)

        def cycle(point: Point) -> Point:
            problem, w = point.problem, point.w
            gradients = problem.objective.pattern_gradients()
            for k in range(len(gradients)) if self.seed is None else rng.permutation(len(gradients)).tolist():
                w = problem.clip(w - self.rate * gradients[k](w))
            problem.effort.gradients += 1
            return problem.at(w)

        return cycle


@dataclass(frozen=True)
class ScaledConjugateGradient:
    """Moller's conjugate gradients, with no line search: eta = -p'g / (p'Hp + lambda |p|**2).

    p'Hp comes from a difference of gradients over a step of length `sigma`. lambda rises when the cost falls by less
    than a quarter of what this model predicts, and drops when it falls by more than three quarters.
    """

    sigma: float = 1e-4
    damping: float = 1e-6

    def start(self) -> Cycle:
        damping, p, moves = self.damping, np.zeros(0), 0
        bend: float | None = None

        def cycle(point: Point) -> Point | None:
            nonlocal damping, p, moves, bend
            g = point.gradient
            if not moves or not (p := point.feasible(p)) @ g < 0:
                p = -g
            length, promise = float(p @ p), float(-p @ g)
            if not promise > 0 or damping > 1e100:
                return None
            if bend is None:
                t = self.sigma / length**0.5
                bend = float(p @ (Point(point.problem, point.w + t * p).raw_gradient - point.raw_gradient)) / t
            if bend + damping * length <= 0:
                damping = -2 * bend / length
            curvature = bend + damping * length
            trial = point.moved(promise / curvature * p)
            fidelity = max(2 * curvature * (point.cost - trial.cost) / promise / promise, -1e3)
            if fidelity >= 0.75:
                damping = max(damping / 4, 1e-30)
            elif not fidelity >= 0.25:
                damping += curvature * (1 - fidelity) / length
            if not fidelity >= 0:
                return point
            moves, bend, new = moves + 1, None, trial.gradient
            p = -new + (new @ (new - g) / promise if moves % len(g) else 0.0) * p
            return trial

        return cycle


def _steepest(rule: Callable[[float], StepRule]) -> Callable[[float], Method]:
    return lambda rate: Descent(step=rule(rate))


#: Each takes a learning rate, which those that find their own steps ignore.
METHODS: dict[str, Callable[[float], Method]] = {
    "lbfgs": lambda _: Descent(directions.LimitedBFGS()),
    # A matrix update costs more than an evaluation, so these two repay a closer search.
    "bfgs": lambda _: Descent(directions.BFGS(), CubicSearch(Wolfe(curvature=0.1))),
    "dfp": lambda _: Descent(directions.DFP(), CubicSearch(Wolfe(curvature=0.1))),
    "newton": lambda _: Descent(directions.Newton()),
    "cg": lambda _: Descent(directions.ConjugateGradient(), CubicSearch(Wolfe(curvature=0.1), remember=True)),
    "steepest": lambda _: Descent(step=CubicSearch(remember=True)),
    "scg": lambda _: ScaledConjugateGradient(),
    # A network's weights are alike in size, and its J'J is singular, so an undamped step is never worth trying.
    "lm": lambda _: LevenbergMarquardt(damping=0.1, scaled=False, gauss_newton=False),
    "rprop": lambda _: Descent(step=rates.Rprop()),
    "constant": _steepest(rates.ConstantRate),
    "momentum": _steepest(rates.Momentum),
    "adaptive": _steepest(rates.AdaptiveRate),
    "delta-delta": _steepest(lambda rate: rates.DeltaDelta(rate, gain=rate**2 / 10)),
    "delta-bar-delta": _steepest(lambda rate: rates.DeltaBarDelta(rate, add=rate / 10)),
    "quickprop": _steepest(rates.Quickprop),
    "quickprop-simple": _steepest(rates.SimpleQuickprop),
    "online": OnLine,
}
