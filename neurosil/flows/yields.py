"""`simulate` with a designer's questions: the yield of imperfect chips, the corners, and speed and power."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from neurosil.analog import decks
from neurosil.analog.variation.chips import Imperfections, Lot
from neurosil.analog.variation.corners import corners_of, measure_at
from neurosil.analog.variation.figures import measure_figures
from neurosil.analog.variation.parts import with_values
from neurosil.analog.variation.replay import replay
from neurosil.analog.variation.trials import Study, designed_answer, interval
from neurosil.analog.variation.twins import built_in
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import Answer
from neurosil.core.interface import Interface
from neurosil.core.parallel import HERE, WorkerOptions, Workers
from neurosil.core.progress import Progress
from neurosil.core.records import Floats
from neurosil.flows.analog import AnalogDesign
from neurosil.flows.scores import METRICS, against_float, departure, relative_error, score
from neurosil.yield_results import Cause, CornerResult, Examined, MonteCarlo

_TRIALS, _MISMATCH, _TRIALS_PER_CAUSE = 1000, 1.0, 200


class Questions(Imperfections, WorkerOptions):
    trials: int | None = Field(default=None, ge=1, le=1_000_000)
    #: In percent.
    target_yield: float | None = Field(default=None, gt=0, lt=100)
    max_loss: float = Field(default=1.0, ge=0)
    seed: int = Field(default=0, ge=0, lt=2**32)
    corners: bool = False
    #: For the process corners of a sky130 design.
    pdk: Path | None = None
    measure: bool = False
    #: Roughly the processor time that ngspice may take for each of the replay, the corners and the measurements.
    spice_seconds: float = Field(default=10.0, gt=0)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.target_yield and self.mismatch:
            raise ValueError("--target-yield finds the mismatch, so give it or --mismatch, not both")
        if self.pdk and not self.corners:
            raise ValueError("--pdk needs --corners")
        if (self.jobs or self.scheduler) and not self.draws_chips:
            raise ValueError("--jobs and --scheduler share out the chips of --trials, and none were asked for")
        if self.model_fields_set - {"corners", "measure"} and not (self.draws_chips or self.corners or self.measure):
            raise ValueError(f"{min(self.model_fields_set)} has no effect without --trials, --corners or --measure")
        return self

    @property
    def names_imperfections(self) -> bool:
        return bool(self.target_yield or self.model_fields_set & Imperfections.model_fields.keys())

    @property
    def draws_chips(self) -> bool:
        return self.trials is not None or self.names_imperfections


@dataclass(frozen=True)
class Judge:
    """Sets an answer beside that of the circuit as designed."""

    interface: Interface
    designed: Answer
    truth: Floats | None

    def loss(self, answer: Answer) -> float:
        """With no labels, each row that changes its answer counts as lost."""
        loss = against_float(self.interface, answer, self.designed, self.truth)["loss"]
        return round(departure(self.interface, answer, self.designed), 9) if loss is None else loss

    def loss_and_score(self, answer: Answer) -> tuple[float, float]:
        return self.loss(answer), score(self.interface, answer, self.truth) or 0.0

    def loss_and_change(self, answer: Answer) -> tuple[float, float]:
        return self.loss(answer), relative_error(answer.values, self.designed.values)


def _interface(design: AnalogDesign) -> Interface:
    if design.manifest.interface is None:
        raise UnsupportedError(f"This {design.circuit.title} is a block, not a network, so it has no accuracy to lose.")
    return design.manifest.interface


def examine(designs: Sequence[AnalogDesign], asked: Questions, progress: Progress) -> Examined | None:
    """The answers, for a folder's analog design. None if nothing was asked."""
    if not (asked.draws_chips or asked.corners or asked.measure):
        return None
    if not designs:
        raise InputError("Yield, corners and measurements are for an analog design, and this folder has none.")
    design = designs[0]
    if asked.corners:
        _interface(design)  # refuse before anything is simulated
    circuit, volts = design.circuit, design.reference.volts
    with Workers(asked) as workers:
        chips = monte_carlo(design, asked, progress, workers) if asked.draws_chips else None
    return Examined(
        monte_carlo=chips,
        figures=measure_figures(circuit, volts, asked.spice_seconds, progress) if asked.measure else None,
        corners=_corners(design, asked, progress) if asked.corners else None,
    )


def study_of(design: AnalogDesign, asked: Questions) -> tuple[Study, Judge]:
    given = Imperfections(**asked.model_dump(include=set(Imperfections.model_fields)))
    lot = Lot(design.circuit, design.reference.volts, given, asked.seed)
    judge = Judge(_interface(design), designed_answer(lot), design.reference.truth)
    return Study(lot, asked.trials or _TRIALS, judge.loss, asked.max_loss), judge


def monte_carlo(design: AnalogDesign, asked: Questions, progress: Progress, workers: Workers = HERE) -> MonteCarlo:
    study, judge = study_of(design, asked)
    loosest, problems = None, []
    if not asked.names_imperfections:
        progress.note(f"No imperfection was given, so the parts get {_MISMATCH:g}% mismatch.")
        study = study.with_mismatch(_MISMATCH)
    if judge.truth is None:
        progress.note("The design has no labels, so a chip is judged by how far its answers are from the design's.")
    if asked.target_yield:
        loosest = study.loosest_mismatch(asked.target_yield / 100, progress, workers)
        study = study.with_mismatch(loosest or 0.0)
        if loosest is None:
            problems.append(f"no tolerance, not even 0.01%, reaches a yield of {asked.target_yield:g}%")
    losses, scores = study.measures(judge.loss_and_score, progress, workers=workers).T
    passed, designed_score = int((losses <= study.max_loss).sum()), score(judge.interface, judge.designed, judge.truth)
    causes = _causes(study, judge, progress, workers)
    replayed = replay(study, losses, asked.spice_seconds, progress, workers)
    return MonteCarlo(
        trials=study.trials,
        seed=asked.seed,
        vectors=len(study.lot.volts),
        imperfections=study.lot.imperfections,
        max_loss=study.max_loss,
        yield_rate=passed / study.trials,
        interval=interval(passed, study.trials),
        mean_loss=losses.mean(),
        worst_loss=losses.max(),
        metric=None if designed_score is None else METRICS[judge.interface.task],
        designed_score=designed_score,
        mean_score=None if designed_score is None else scores.mean(),
        causes=causes,
        target_yield=asked.target_yield,
        loosest_mismatch=loosest,
        replay=replayed,
        problems=replayed.problems + problems,
    )


def _causes(study: Study, judge: Judge, progress: Progress, workers: Workers) -> list[Cause]:
    given, cures, causes = study.lot.imperfections, built_in(study.lot.design), []

    def add(name: str, losses_and_changes: Floats) -> None:
        losses, changes = losses_and_changes.T
        rate = None if name in cures else np.mean(losses <= study.max_loss)
        change = np.sqrt(np.square(changes).mean())
        causes.append(Cause(imperfection=name, yield_rate=rate, mean_loss=losses.mean(), output_change=change))

    def with_only(kept: str | None) -> Answer:
        values = {path: value for name in cures if name != kept for path, value in cures[name].items()}
        return designed_answer(replace(study.lot, design=with_values(study.lot.design, values)))

    for name in cures:
        add(name, np.array([replace(judge, designed=with_only(None)).loss_and_change(with_only(name))]))
    for name in given.present if cures or len(given.present) > 1 else ():
        alone = replace(study.given(given.only(name)), trials=min(study.trials, _TRIALS_PER_CAUSE))
        add(name, alone.measures(judge.loss_and_change, progress, f"Drawing chips with {name} alone", workers))
    # Luck can make a small imperfection gain a row, which must not rank it below a smaller one.
    return sorted(causes, key=lambda cause: (max(cause.mean_loss, 0), cause.output_change), reverse=True)


def _corners(design: AnalogDesign, asked: Questions, progress: Progress) -> list[CornerResult]:
    circuit, reference, corners = design.circuit, design.reference, corners_of(design.circuit, asked.pdk)
    if corners[0].process and corners[0].process == corners[-1].process:
        progress.note("There is only one process corner. For the others, give --pdk a copy of sky130 that has them.")
    count = max(3, int(asked.spice_seconds / circuit.effort_s() / (1 + len(corners))))
    count = min(count, len(reference.volts))
    rows = np.arange(count) if circuit.in_time else np.arange(count) * len(reference.volts) // count
    volts, results = reference.volts[rows], []
    nominal = decks.measure(circuit, decks.write_deck(circuit, volts), volts).readings
    judge = Judge(
        _interface(design), circuit.answer(nominal), None if reference.truth is None else reference.truth[rows]
    )
    for done, corner in enumerate(corners):
        progress.step("Simulating the corners", done, len(corners))
        readings = measure_at(circuit, corner, volts, asked.pdk)
        loss = judge.loss(circuit.answer(readings))
        shift_v = np.abs(readings - nominal)[:, -1].max()
        results.append(
            CornerResult(
                **vars(corner), vectors=len(rows), loss=loss, max_shift_v=shift_v, passed=loss <= asked.max_loss
            )
        )
    return results
