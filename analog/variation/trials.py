"""Monte Carlo on the circuit's equations: the yield, its causes, and the tolerance that it needs."""

import bisect
import itertools
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import scipy
from numpy.typing import ArrayLike

from neurosil.analog.variation.chips import Imperfections, Lot
from neurosil.analog.variation.series import DECADES
from neurosil.analog.variation.twins import twin_of
from neurosil.core.errors import InputError
from neurosil.core.evaluate import Answer
from neurosil.core.parallel import HERE, Workers
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats

CONFIDENCE = 0.95
# Small enough for the processor's cache, and large enough to hide the cost of a NumPy call.
_NUMBERS_PER_BATCH = 1 << 18
# A worker's task must be long beside the time that it takes to send the circuit.
_BATCHES_PER_SHARE, _MOST_SHARES = 16, 1000
#: In percent, from 0.01 to 100, about a tenth apart.
TOLERANCES = [float(f"{step * 10.0**power:.2g}") for power in range(-2, 2) for step in DECADES["e24"]] + [100.0]


def interval(passed: int, trials: int) -> tuple[float, float]:
    """Clopper and Pearson's, which never covers less than it claims, even when every chip passes."""
    tail = (1 - CONFIDENCE) / 2
    low = scipy.special.betaincinv(passed, trials - passed + 1, tail) if passed else 0.0
    high = scipy.special.betaincinv(passed + 1, trials - passed, 1 - tail) if passed < trials else 1.0
    return float(low), float(high)


def last_readings(lot: Lot, chips: Sequence[int]) -> Floats:
    """The twin's voltages at the last read time, shaped (chip, vector, probe)."""
    return twin_of(lot.design).solve(lot.design, lot.batch(chips), lot.inputs(chips))


def designed_answer(lot: Lot) -> Answer:
    """By the same solver as the chips, so that a perfect chip loses exactly nothing."""
    return lot.design.answer(last_readings(replace(lot, imperfections=Imperfections()), [0])[0][:, np.newaxis])


def _batch_size(lot: Lot) -> int:
    numbers = sum(part.values.size for part in lot.parts) + 8 * len(lot.volts) * len(lot.design.probes())
    return max(1, _NUMBERS_PER_BATCH // numbers)


def _answers(lot: Lot, chips: range) -> Iterator[Answer]:
    size = _batch_size(lot)
    for first in range(0, len(chips), size):
        batch = chips[first : first + size]
        for readings in lot.as_read(batch, last_readings(lot, batch)):
            yield lot.design.answer(readings[:, np.newaxis])


def _measures(lot: Lot, measure: Callable[[Answer], ArrayLike], chips: range) -> Floats:
    return np.array([measure(answer) for answer in _answers(lot, chips)], float)


def _failures(study: Study, most: int, chips: range) -> int:
    """Counting stops past `most`."""
    failing = (answer for answer in _answers(study.lot, chips) if study.loss(answer) > study.max_loss)
    return sum(1 for _ in itertools.islice(failing, most + 1))


@dataclass(frozen=True)
class Study:
    """A chip passes if the `loss` of its answer is at most `max_loss`."""

    lot: Lot
    trials: int
    loss: Callable[[Answer], float]
    max_loss: float

    def _shares(self) -> list[range]:
        """The chips of each task. They are whole batches, and the same on any number of workers."""
        batch = _batch_size(self.lot)
        size = batch * max(_BATCHES_PER_SHARE, self.trials // (batch * _MOST_SHARES))
        return [range(first, min(first + size, self.trials)) for first in range(0, self.trials, size)]

    def measures(
        self,
        measure: Callable[[Answer], ArrayLike],
        progress: Progress = SILENT,
        task: str = "Drawing chips",
        workers: Workers = HERE,
    ) -> Floats:
        """Of each chip's answer, in the order of the chips."""
        shares, found = self._shares(), dict[int, Floats]()
        progress.step(task, 0, len(shares))
        for k, values in workers.run([partial(_measures, self.lot, measure, chips) for chips in shares]):
            found[k] = values
            progress.step(task, len(found), len(shares))
        return np.concatenate([found[k] for k in range(len(shares))])

    def losses(self) -> Floats:
        return self.measures(self.loss)

    def given(self, imperfections: Imperfections) -> Study:
        return replace(self, lot=replace(self.lot, imperfections=imperfections))

    def with_mismatch(self, percent: float) -> Study:
        return self.given(self.lot.imperfections.model_copy(update={"mismatch": percent}))

    def loosest_mismatch(self, share: float, progress: Progress = SILENT, workers: Workers = HERE) -> float | None:
        """The most mismatch, beside the other imperfections, at which the whole interval lies above this yield."""
        fewest = bisect.bisect_left(range(self.trials + 1), share, key=lambda passed: interval(passed, self.trials)[0])
        if fewest > self.trials:
            needed = int(np.ceil(np.log((1 - CONFIDENCE) / 2) / np.log(share)))
            raise InputError(
                f"{self.trials} chips cannot show a yield of {100 * share:g}%, even if all pass. "
                f"Give --trials {needed} or more."
            )

        def falls_short(percent: float) -> bool:
            study, most, failed = self.with_mismatch(percent), self.trials - fewest, list[int]()
            tasks = [partial(_failures, study, most, chips) for chips in self._shares()]
            for _, count in workers.run(tasks, enough=lambda: sum(failed) > most):
                failed.append(count)
                progress.step(f"Trying {percent:g}% mismatch", len(failed), len(tasks))
            return sum(failed) > most

        found = bisect.bisect_left(TOLERANCES, True, key=falls_short)
        return TOLERANCES[found - 1] if found else None
