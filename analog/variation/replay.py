"""The twin's chips, drawn again and run in ngspice."""

import itertools
from dataclasses import dataclass
from functools import partial

import numpy as np

from neurosil.analog import decks
from neurosil.analog.variation.trials import Study, designed_answer, last_readings
from neurosil.analog.variation.twins import twin_of
from neurosil.core.evaluate import Answer
from neurosil.core.parallel import HERE, Workers
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats, Ints, Record

_FEWEST_CHIPS, _MOST_CHIPS, _FEWEST_VECTORS = 8, 20, 3
_SLOW_VECTOR_S = 1.0
_TASK = "Replaying chips in ngspice"
#: The share of vectors, and of verdicts, that may differ. A loop that starts near a watershed magnifies the step
#: error of either solver, and a chip on the limit can fail by one tie.
_MOST_STRAY_VECTORS, _MOST_STRAY_VERDICTS = 0.05, 0.15


class Replay(Record):
    #: Their numbers, and how many of them were chosen for lying closest to the limit.
    chips: list[int]
    marginal_chips: int
    #: A chip's verdict takes ngspice's voltages for the vectors that it ran, and the twin's for any others.
    same_verdicts: int
    vectors: int
    #: Those with every probe within the tolerance.
    same_vectors: int
    tolerance_v: float
    median_error_v: float
    max_error_v: float

    @property
    def problems(self) -> list[str]:
        vectors, verdicts = self.vectors - self.same_vectors, len(self.chips) - self.same_verdicts
        if vectors <= _MOST_STRAY_VECTORS * self.vectors and verdicts <= _MOST_STRAY_VERDICTS * len(self.chips):
            return []
        return [
            f"ngspice does not bear out the yield: {vectors} of {self.vectors} vectors are more than "
            f"{self.tolerance_v * 1e3:g} mV from the twin (at worst {self.max_error_v * 1e3:.3g} mV), "
            f"and {verdicts} of {len(self.chips)} chips get another verdict"
        ]


def choose_chips(losses: Floats, max_loss: float, count: int) -> tuple[list[int], int]:
    """Half are the closest to the limit, from both sides; then the worst, and then any. Also the count of the first."""
    order = np.argsort(np.abs(losses - max_loss), kind="stable")
    sides = itertools.zip_longest(order[losses[order] <= max_loss][:count], order[losses[order] > max_loss][:count])
    closest = [int(chip) for pair in sides for chip in pair if chip is not None][: (count + 1) // 2]
    return list(dict.fromkeys([*closest, int(losses.argmax()), *range(min(count, len(losses)))]))[:count], len(closest)


def _choose_vectors(answer: Answer, designed: Answer, count: int, seed: int) -> Ints:
    """Half are those that the imperfections changed most, as they decide the verdict. The rest are random."""
    change = np.abs(answer.values - designed.values).max(axis=1)
    if answer.winner is not None:
        change += (answer.winner != designed.winner) * change.max()
    order, half = np.argsort(-change, kind="stable"), (count + 1) // 2
    return np.sort(
        np.concatenate([order[:half], np.random.default_rng(seed).permutation(order[half:])[: count - half]])
    )


def replay(
    study: Study, losses: Floats, seconds: float, progress: Progress = SILENT, workers: Workers = HERE
) -> Replay:
    """Spend about `seconds` in ngspice, on whole chips if that is enough and otherwise on some vectors of each."""
    lot, design = study.lot, study.lot.design
    runs = int(seconds / design.effort_s())
    chips, marginal = choose_chips(losses, study.max_loss, min(max(runs // len(lot.volts), _FEWEST_CHIPS), _MOST_CHIPS))
    fewest = _FEWEST_VECTORS if design.effort_s() < _SLOW_VECTOR_S else 1
    count, designed = min(max(runs // len(chips), fewest), len(lot.volts)), designed_answer(lot)
    errors, same = [], 0
    progress.step(_TASK, 0, len(chips))
    for k, outcome in workers.run([partial(compare_chip, study, number, designed, count) for number in chips]):
        errors.append(outcome.errors_v)
        same += (outcome.loss <= study.max_loss) == bool(losses[chips[k]] <= study.max_loss)
        progress.step(_TASK, len(errors), len(chips))
    error, tolerance_v = np.concatenate(errors), twin_of(design).tolerance_v or design.tolerance_v
    return Replay(
        chips=chips,
        marginal_chips=marginal,
        same_verdicts=same,
        vectors=len(error),
        same_vectors=int((error <= tolerance_v).sum()),
        tolerance_v=tolerance_v,
        median_error_v=float(np.median(error)),
        max_error_v=float(error.max()),
    )


@dataclass(frozen=True)
class Outcome:
    #: With ngspice's voltages in place of the twin's.
    loss: float
    errors_v: Floats


def compare_chip(study: Study, number: int, designed: Answer, vectors: int) -> Outcome:
    lot, twin = study.lot, last_readings(study.lot, [number])

    def answer(readings: Floats) -> Answer:
        return lot.design.answer(lot.as_read([number], readings)[0][:, np.newaxis])

    chosen = np.arange(vectors) if lot.design.in_time else _choose_vectors(answer(twin), designed, vectors, number)
    chip, volts, spice = lot.chip(number), lot.inputs([number])[0][chosen], twin.astype(float)
    spice[0, chosen] = decks.measure(chip, decks.write_deck(chip, volts), volts).readings[:, -1]
    return Outcome(study.loss(answer(spice)), np.abs(spice - twin)[0, chosen].max(axis=1))
