"""Homing in on the highest price at which a student still passes."""

from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.small.adders.digits import rounded
from neurosil.algorithms.small.adders.fitting import distance_of, refitted
from neurosil.algorithms.small.adders.graphs import student_of
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.algorithms.small.adders.pruning import Ladder, fewer_weights
from neurosil.algorithms.small.adders.sizing import sized
from neurosil.algorithms.small.adders.starts import distilled_start, linear_start, teacher_start
from neurosil.algorithms.small.students import Judge, Lesson, Student, Verdict
from neurosil.algorithms.supervised import one_thread

#: First prices, in nats and in half the squared standard deviations of an output. Both suit a budget of about one.
_CLASS_PRICE, _NUMBER_PRICE = 1e-3, 5e-8
_LONGEST_STRIDE, _SHORTEST_STRIDE = 16.0, 1.25
_TRIES = 7


def search_adders(lesson: Lesson, judge: Judge, seed: int = 0) -> None:
    """Show the judge students with no hidden layer, then some with the teacher's layers or a layer of their own."""
    rng = np.random.default_rng(seed)
    with one_thread():
        practice = Practice.of(lesson, rng)
        price = _CLASS_PRICE if practice.classifies else _NUMBER_PRICE * len(practice.targets)
        search = _Search(practice, judge)
        search.home_in(linear_start(practice, price), price)
        start = teacher_start(lesson.teacher, practice) or distilled_start(practice, rng)
        search.home_in(refitted(start, practice, price, 2), price)


def student_at(network: Network, practice: Practice, price: float) -> Student:
    rows = practice.x.T * practice.spreads + practice.centres
    sizes, network, practice = sized(fewer_weights(network, practice, price), practice, price)
    return student_of(*rounded(network, practice, price, sizes.grid), sizes, practice, rows)


@dataclass
class _Search:
    practice: Practice
    judge: Judge
    #: The LUTs of the cheapest student that has passed.
    best: float = np.inf

    def home_in(self, start: Network, price: float) -> None:
        ladder, floor = Ladder(self.practice, [start]), distance_of(start, self.practice)
        passed, failed = 0.0, np.inf
        for _ in range(_TRIES):
            verdict = self.judge(student_at(ladder.best(price), self.practice, price))
            self.best = min(self.best, verdict.best_luts or np.inf, verdict.luts if verdict.passes else np.inf)
            if verdict.passes:
                passed = price
            elif verdict.luts >= self.best * (1.2 if passed else 1) or price * verdict.luts < floor / 10:
                return
            else:
                failed = price
            price *= self._stride(verdict)
            if not passed < price < failed:
                price = float(np.sqrt(passed * failed))
            if failed < 1.05 * passed:
                return

    def _stride(self, verdict: Verdict) -> float:
        """The distance grows about as the price does, and a numeric loss as the root of the distance."""
        ratio = (0.97 * verdict.budget / max(verdict.loss, 1e-12)) ** (1.5 if self.practice.classifies else 2)
        ends = (_SHORTEST_STRIDE, _LONGEST_STRIDE) if verdict.passes else (1 / _LONGEST_STRIDE, 1 / _SHORTEST_STRIDE)
        return float(np.clip(ratio, *ends))
