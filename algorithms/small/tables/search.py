"""The tables route: grow a network until it is good enough, then prune it until it is not."""

import numpy as np

from neurosil.algorithms.small.students import Judge, Lesson, Student, Verdict
from neurosil.algorithms.small.tables.network import Ballot
from neurosil.algorithms.small.tables.sizing import TABLES_TO_START, grow, narrow, new_trainer, prune, score_top

_FIRST_SWEEPS, _GROWTH_SWEEPS, _MENDING_SWEEPS = 20, 10, 4
# Each step takes off this share of the LUTs. So many failures in a row end the search.
_PRUNED_SHARE, _PATIENCE = 0.1, 3
_MOST_GROWTH, _MOST_TABLES = 4, 1000


def _student(ballot: Ballot) -> Student:
    voters, tables = np.count_nonzero(ballot.votes, axis=1), len(ballot.tables_in_use)
    summary = (
        f"{tables} truth table{'s' * (tables != 1)} of {ballot.wires.shape[1]} inputs, on input codes of "
        f"{ballot.coding.width} bits; each class counts up to {voters.max()} votes, for a score from 0 to {ballot.top}"
    )
    return Student(ballot.graph(), ballot.coding.gains, ballot.coding.shifts, summary)


def search_tables(lesson: Lesson, judge: Judge, seed: int = 0) -> None:
    assert lesson.labels is not None
    classes, each = lesson.teacher.widths[lesson.teacher.output.name], TABLES_TO_START[lesson.lut_inputs]
    trainer = new_trainer(
        lesson.inputs, lesson.labels, classes, np.random.default_rng(seed), lesson.lut_inputs, teacher=lesson.teacher,
        scalable=lesson.scalable,
    )  # fmt: skip
    ballot = trainer.ballot

    def mended() -> Verdict:
        narrow(trainer, score_top(ballot))
        trainer.sweep(_MENDING_SWEEPS)
        return judge(_student(ballot))

    grow(trainer, each, _FIRST_SWEEPS)
    verdict, most = mended(), min(_MOST_GROWTH * each, _MOST_TABLES // classes)
    while not verdict.passes and (each := 2 * each) <= most:
        grow(trainer, each, _GROWTH_SWEEPS)
        verdict = mended()
    failures = 0
    while failures < _PATIENCE and len(ballot.tables_in_use) > 1:
        prune(trainer, max(1, round(_PRUNED_SHARE * verdict.luts)))
        verdict = mended()
        failures = 0 if verdict.passes else failures + 1
