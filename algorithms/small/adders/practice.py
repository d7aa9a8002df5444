"""The rows that a student practises on, and its distance from the teacher there."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from neurosil.algorithms.feedforward.network import Flags
from neurosil.algorithms.small.chances import class_chances
from neurosil.algorithms.small.students import Lesson, Student
from neurosil.core import ops
from neurosil.core.evaluate import answer
from neurosil.core.ranges import two_valued_columns
from neurosil.core.records import Floats, Ints

ROWS = 4000
# A row moves at most this part of the way to another; then it gets noise of this many standard deviations.
_BLEND, _JITTER = 0.4, 0.3
# Numeric outputs must also hold somewhat outside the rows seen, so this share of the rows is pulled outward.
_STRETCHED_SHARE = 0.25
#: Their inputs saturate at this many times the greatest departure from the mean, on either side.
_HEADROOM = 2.0
_MOST_DIRECTIONS, _LEAST_EMPHASIS = 3, 0.2


def softmax(scores: Floats) -> Floats:
    powers = np.exp(scores - scores.max(axis=0))
    return np.asarray(powers / powers.sum(axis=0))


@dataclass(frozen=True)
class Practice:
    """Samples are columns. `x` is the teacher's input less `centres`, over `spreads`."""

    x: Floats
    centres: Floats
    spreads: Floats
    #: The least and the greatest x that the circuit should take.
    ends: Floats
    two_valued: Flags
    scalable: Flags
    #: The teacher's outputs less `output_centres`, over `output_spreads`; or the probability of each class.
    targets: Floats
    output_centres: Floats
    output_spreads: Floats
    classifies: bool
    #: How much each numeric output's squared error counts, as a column.
    emphasis: Floats | float = 1.0

    @classmethod
    def of(cls, lesson: Lesson, rng: np.random.Generator) -> Self:
        real, last = lesson.inputs, lesson.teacher.output
        low, high = real.min(axis=0), real.max(axis=0)
        two_valued = two_valued_columns(real)
        centres, spreads = real.mean(axis=0), np.where(high > low, real.std(axis=0), 1.0)
        classifies, ends = isinstance(last, ops.Winner), np.array([low, high])
        ends = np.where(two_valued | classifies, ends, centres + _HEADROOM * (ends - centres))
        rows, origins = _rows_near(real, two_valued, rng, wide=not classifies)
        rows = rows.clip(*ends)
        if classifies:
            assert lesson.labels is not None
            chances, gain = class_chances(lesson.teacher, rows, lesson.labels[origins])
            targets, middle, size = chances.T.copy(), np.zeros(chances.shape[1]), np.full(chances.shape[1], 1 / gain)
        else:
            values = answer(lesson.teacher, rows).values
            middle, size = values.mean(axis=0), values.std(axis=0)
            size = np.where(size > 1e-9 * np.abs(middle), size, 1.0)
            targets = ((values - middle) / size).T.copy()
        x, ends = ((rows - centres) / spreads).T.copy(), (ends - centres) / spreads
        return cls(x, centres, spreads, ends, two_valued, lesson.scalable, targets, middle, size, classifies)

    @property
    def rows(self) -> Floats:
        """In the teacher's units."""
        return self.x.T * self.spreads + self.centres

    def balanced(self, student: Student) -> Self:
        """The worst output decides the loss, so those that this student gets most wrong count for more."""
        if self.classifies:
            return self
        outputs = (student.answer(self.rows).values - self.output_centres) / self.output_spreads
        errors = np.square(outputs.T - self.targets).mean(axis=1, keepdims=True) + 1e-30
        emphasis = self.emphasis * errors / errors.mean()
        return replace(self, emphasis=np.maximum(emphasis / emphasis.mean(), _LEAST_EMPHASIS))

    @cached_property
    def _entropy(self) -> float:
        return -float((self.targets * np.log(self.targets + 1e-300)).sum())

    def distance(self, outputs: Floats) -> float:
        """Per row: half the squared error, or the Kullback-Leibler divergence of the classes."""
        rows = outputs.shape[1]
        if not self.classifies:
            return float((self.emphasis * np.square(outputs - self.targets)).sum()) / (2 * rows)
        below = outputs - outputs.max(axis=0)
        return float(np.log(np.exp(below).sum(axis=0)).sum() - np.vdot(self.targets, below) - self._entropy) / rows

    def slopes(self, outputs: Floats) -> Floats:
        """Of the distance, by each output."""
        errors = (softmax(outputs) if self.classifies else outputs) - self.targets
        return np.asarray(self.emphasis * errors / outputs.shape[1])

    def directions(self, outputs: Floats) -> list[Floats]:
        """Vectors for each row whose outer products add up to the distance's second derivative by the outputs.

        With many outputs there is a single random one, which does so on average.
        """
        count, rows = outputs.shape
        if count <= _MOST_DIRECTIONS:
            picks: list[Floats] = [np.repeat(unit[:, np.newaxis], rows, axis=1) for unit in np.eye(count)]
        else:
            picks = [np.random.default_rng(0).choice([-1.0, 1.0], outputs.shape)]
        if self.classifies:
            p = softmax(outputs)
            picks = [root - p * root.sum(axis=0) for root in (np.sqrt(p) * pick for pick in picks)]
        return [pick * np.sqrt(self.emphasis / rows) for pick in picks]

    def regret(self, scores: Floats) -> float:
        """The share of right answers that is expected to be lost by picking the greatest of these scores."""
        picked = self.targets[scores.argmax(axis=0), np.arange(scores.shape[1])]
        return float((self.targets.max(axis=0) - picked).mean())


def _rows_near(real: Floats, two_valued: Flags, rng: np.random.Generator, *, wide: bool) -> tuple[Floats, Ints]:
    """Made-up rows, and the real row that each started from."""
    origins = np.resize(rng.permutation(len(real)), ROWS)
    base, other = real[origins], real[rng.integers(len(real), size=ROWS)]
    share, stretched = rng.uniform(0, _BLEND, (ROWS, 1)), rng.random((ROWS, 1)) < _STRETCHED_SHARE * wide
    moved = base + share * (other - base) + _JITTER * real.std(axis=0) * rng.normal(size=base.shape)
    moved += stretched * rng.uniform(0, _HEADROOM - 1, base.shape) * (base - real.mean(axis=0))
    return np.where(two_valued, np.where(rng.random(base.shape) < share, other, base), moved), origins
