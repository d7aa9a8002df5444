"""What a smaller network may be expected to lose on new rows, judged from training and validation rows alone."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.mlp import MLPClassifier
from neurosil.algorithms.small.chances import class_chances
from neurosil.algorithms.small.made_up import Neighbourhoods
from neurosil.algorithms.small.students import Lesson
from neurosil.core import ops
from neurosil.core.evaluate import Answer, answer
from neurosil.core.graph import Graph
from neurosil.core.interface import Quantities
from neurosil.core.records import Floats, Ints
from neurosil.flows.scores import departure

type Answerer = Callable[[Floats], Answer]
type LossGauge = Callable[[Answerer], float]

# Copies are moved half as far as the rows that tables learn from. Further, they would favour what was taught so.
_COPIES, _REACH = 6000, 0.5
# Moving them also blurs a sharp boundary, which hides a loss. Past so many validation rows, they are moved ever less.
_FEW_ROWS = 300
# Where a student and the original differ, the original is less often right than its own scores say. Its regret counts
# by this share. A regret of one point is taken to miss the true loss by about so many points.
_REGRET_SHARE, _REGRET_DOUBT = 0.55, 0.5
#: The margin, in standard errors.
_MARGIN = 1.0
_FEWEST_NEURONS, _MOST_NEURONS, _MOST_YARDSTICK_ROWS = 8, 64, 6000


@dataclass(frozen=True)
class _Numbers:
    """The difference from float on validation rows. Its noise is judged by drawing them anew."""

    interface: Quantities
    rows: Floats
    exact: Answer

    def __call__(self, student: Answerer) -> float:
        said, rng = student(self.rows), np.random.default_rng(0)
        draws = rng.integers(len(self.rows), size=(30, len(self.rows)))
        spread = np.std([departure(self.interface, said.take(rows), self.exact.take(rows)) for rows in draws])
        return departure(self.interface, said, self.exact) + 2 * float(spread)


def number_gauge(interface: Quantities, teacher: Graph, validation: Floats) -> LossGauge:
    return _Numbers(interface, validation, answer(teacher, validation))


@dataclass(frozen=True)
class _Classes:
    """Two figures, weighted by their precision.

    The points lost on copies of the validation rows have little bias, but are noisy if those are few. The original's
    regret, which is what its own probabilities expect to lose by the student's choices, has little noise but a bias.
    """

    copies: Floats
    #: The validation row that each copy was made from, numbered from 0, and its class.
    origins: Ints
    labels: Ints
    #: Whether the original has each copy right.
    right: Floats
    #: Copies of all the rows, and what each choice on each of them would cost.
    others: Floats
    regrets: Floats

    def __call__(self, student: Answerer) -> float:
        copies = np.bincount(self.origins)
        lost = 100 * np.bincount(self.origins, self.right - (student(self.copies).winner == self.labels)) / copies
        # A few rows may all happen to be easy, so one that is half lost is always reckoned with.
        noise = (lost.var() + 50**2 / len(lost)) / len(lost)
        regret = 100 * _REGRET_SHARE * self.regrets[np.arange(len(self.others)), student(self.others).winner].mean()
        doubt = _REGRET_DOUBT**2 * regret
        trust = doubt / (doubt + noise)
        return float(max(trust * lost.mean() + (1 - trust) * regret + _MARGIN * np.sqrt(trust * noise), 0.0))


def _yardstick(lesson: Lesson, rows: Floats, seed: int) -> Ints:
    """The classes that a network like the teacher gives, if it has seen the training rows alone."""
    assert lesson.labels is not None
    teacher = lesson.teacher
    widest = max((teacher.widths[node.name] for node in teacher.walk() if isinstance(node, ops.Map)), default=0)
    like = MLPClassifier(hidden=(min(max(widest, _FEWEST_NEURONS), _MOST_NEURONS),), random_state=seed)
    some = np.random.default_rng(seed).permutation(len(lesson.labels))[:_MOST_YARDSTICK_ROWS]
    return np.asarray(like.fit(lesson.inputs[some], lesson.labels[some]).predict(rows))


def class_gauge(lesson: Lesson, rows: Floats, labels: Ints, seed: int, *, seen: bool) -> LossGauge:
    """`rows` are for validation. If the teacher may have `seen` them in training, it looks better there than it is."""
    assert lesson.labels is not None
    rng = np.random.default_rng([seed, 1])
    near = Neighbourhoods(np.vstack([lesson.inputs, rows]), np.concatenate([lesson.labels, labels]), rng)
    copies, origins = near.draw(_COPIES, rng, first=len(lesson.inputs), reach=_REACH * min(1, _FEW_ROWS / len(rows)))
    others, sources = near.draw(_COPIES, rng, reach=_REACH)
    truth = near.labels[origins]
    right = answer(lesson.teacher, copies).winner == truth
    if seen:
        right = min(right, _yardstick(lesson, copies, seed) == truth, key=np.sum)
    numbers = np.unique(origins, return_inverse=True)[1]
    chances = class_chances(lesson.teacher, others, near.labels[sources])[0]
    # Real rows are cleaner than their copies, so that the original may be surer of them.
    chances = chances**2 / np.square(chances).sum(axis=1, keepdims=True)
    regrets = chances.max(axis=1, keepdims=True) - chances
    return _Classes(copies, numbers, truth, np.asarray(right, float), others, regrets)
