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

#: First prices, which suit a budget of about one: times the square of the classes, and times the weights per output.
_CLASS_PRICE, _NUMBER_PRICE = 9e-3, 1.2e-5
_LONGEST_STRIDE, _SHORTEST_STRIDE = 16.0, 1.25
#: A start gets fewer tries the more weights it has, so that the time stays bounded.
_TRIES, _FEWEST_TRIES, _CLASS_WEIGHTS, _NUMBER_WEIGHTS = 7, 2, 2000, 12_000


def search_adders(lesson: Lesson, judge: Judge, seed: int = 0) -> None:
    """Show the judge students with no hidden layer, then some with the teacher's layers or a layer of their own."""
    rng = np.random.default_rng(seed)
    with one_thread():
        practice = Practice.of(lesson, rng)
        search = _Search(practice, judge)
        search.home_in(linear_start(practice, search.first_price(len(practice.x) * len(practice.targets))))
        start = teacher_start(lesson.teacher, practice) or distilled_start(practice, rng)
        search.home_in(refitted(start, practice, search.first_price(len(start.parameters)), 2))


def student_at(network: Network, practice: Practice, price: float) -> Student:
    sizes, network, coded = sized(fewer_weights(network, practice, price), practice, price)
    return student_of(*rounded(network, coded, price, sizes.grid), sizes, coded, practice.rows)


@dataclass
class _Search:
    practice: Practice
    judge: Judge
    #: The LUTs of the cheapest student that has passed.
    best: float = np.inf

    def first_price(self, weights: int) -> float:
        outputs = len(self.practice.targets)
        return _CLASS_PRICE / max(outputs, 3) ** 2 if self.practice.classifies else _NUMBER_PRICE * outputs / weights

    def home_in(self, start: Network) -> None:
        weights, allowed = len(start.parameters), _CLASS_WEIGHTS if self.practice.classifies else _NUMBER_WEIGHTS
        price, tries = self.first_price(weights), min(_TRIES, max(_FEWEST_TRIES, allowed // weights))
        ladder, floor = Ladder(self.practice, [start]), distance_of(start, self.practice)
        passed, failed, practice = 0.0, np.inf, self.practice
        for left in reversed(range(tries + 1)):
            if not left:  # the spare try is for a student that is nearly its start
                if self.best < np.inf or len(start.sizes) == 2:
                    return
                price /= _LONGEST_STRIDE
            student = student_at(ladder.best(price), practice, price)
            verdict, practice = self.judge(student), practice.balanced(student)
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
