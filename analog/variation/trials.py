"""Monte Carlo on the circuit's equations: the yield, its causes, and the tolerance that it needs."""

import bisect
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import scipy

from neurosil.analog.variation.chips import Imperfections, Lot
from neurosil.analog.variation.series import DECADES
from neurosil.analog.variation.twins import twin_of
from neurosil.core.errors import InputError
from neurosil.core.evaluate import Answer
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats

CONFIDENCE = 0.95
# Small enough for the processor's cache, and large enough to hide the cost of a NumPy call.
_NUMBERS_PER_BATCH = 1 << 18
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


@dataclass(frozen=True)
class Study:
    """A chip passes if the `loss` of its answer is at most `max_loss`."""

    lot: Lot
    trials: int
    loss: Callable[[Answer], float]
    max_loss: float

    def answers(self, progress: Progress = SILENT, task: str = "Drawing chips") -> Iterator[Answer]:
        lot = self.lot
        numbers = sum(part.values.size for part in lot.parts) + 8 * len(lot.volts) * len(lot.design.probes())
        size = max(1, _NUMBERS_PER_BATCH // numbers)
        for first in range(0, self.trials, size):
            progress.step(task, first, self.trials)
            chips = range(first, min(first + size, self.trials))
            for readings in lot.as_read(chips, last_readings(lot, chips)):
                yield lot.design.answer(readings[:, np.newaxis])

    def losses(self) -> Floats:
        return np.fromiter(map(self.loss, self.answers()), float)

    def given(self, imperfections: Imperfections) -> "Study":
        return replace(self, lot=replace(self.lot, imperfections=imperfections))

    def with_mismatch(self, percent: float) -> "Study":
        return self.given(self.lot.imperfections.model_copy(update={"mismatch": percent}))

    def loosest_mismatch(self, share: float, progress: Progress = SILENT) -> float | None:
        """The most mismatch, beside the other imperfections, at which the whole interval lies above this yield."""
        fewest = bisect.bisect_left(range(self.trials + 1), share, key=lambda passed: interval(passed, self.trials)[0])
        if fewest > self.trials:
            needed = int(np.ceil(np.log((1 - CONFIDENCE) / 2) / np.log(share)))
            raise InputError(
                f"{self.trials} chips cannot show a yield of {100 * share:g}%, even if all pass. "
                f"Give --trials {needed} or more."
            )

        def falls_short(percent: float) -> bool:
            failed = 0
            for answer in self.with_mismatch(percent).answers(progress, f"Trying {percent:g}% mismatch"):
                failed += self.loss(answer) > self.max_loss
                if failed > self.trials - fewest:
                    return True
            return False

        found = bisect.bisect_left(TOLERANCES, True, key=falls_short)
        return TOLERANCES[found - 1] if found else None
