"""`--shrink`: try smaller networks by both routes, and put the cheapest that meets the budget in the model's place."""

import contextlib
from dataclasses import dataclass, field, replace
from typing import Literal

import numpy as np

from neurosil.algorithms.small.adders.search import search_adders
from neurosil.algorithms.small.students import OFF_THE_EDGE, Lesson, Student, Verdict
from neurosil.algorithms.small.tables.search import search_tables
from neurosil.algorithms.supervised import one_thread
from neurosil.core import ops
from neurosil.core.costs import connections
from neurosil.core.errors import BudgetError, UnsupportedError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.interface import Classes, NumberColumn, Quantities
from neurosil.core.model import SHRUNK, Model
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Ints
from neurosil.digital.network import FixedNetwork
from neurosil.digital.quantise import quantise
from neurosil.digital.reference import fixed_answer
from neurosil.digital.unrolled.area import estimate_luts
from neurosil.digital.unrolled.design import circuit_of
from neurosil.exchange.imported import code_widths
from neurosil.flows.dataset import Dataset, Part, split
from neurosil.flows.digital import MAX_ROWS, choose_formats
from neurosil.flows.expected_loss import LossGauge, class_gauge, number_gauge
from neurosil.flows.options import DigitalOptions
from neurosil.flows.scores import against_float
from neurosil.flows.stand_in import MODEL_FILE, StandIn
from neurosil.results import Shrunk, Trial

type Route = Literal["tables", "adders", "original"]
_TASK, _MOST_ROWS = "Shrinking", 16_000
# A larger original takes seconds to size up. That is done only if it might be the smallest, at a LUT for each weight.
_MOST_CONNECTIONS = 1500


@dataclass(frozen=True)
class _Tried:
    route: Route
    luts: int
    loss: float
    #: A student, or the original in fixed point.
    network: Student | FixedNetwork


@dataclass
class _Judge:
    gauge: LossGauge
    lesson: Lesson
    budget: float
    progress: Progress
    route: Route = "tables"
    tried: list[_Tried] = field(default_factory=list)

    @property
    def best(self) -> _Tried | None:
        passing = (each for each in self.tried if each.loss <= self.budget)
        return min(passing, key=lambda each: (each.luts, each.loss), default=None)

    def luts(self, network: FixedNetwork) -> int:
        circuit = circuit_of(network, tail_only=network.tail == "winner")
        return estimate_luts(circuit.live_cells(), self.lesson.lut_inputs)

    def __call__(self, student: Student) -> Verdict:
        codes = student.graph.nodes[0]
        assert isinstance(codes, ops.Round)
        student = replace(student, shifts=student.shifts + self.lesson.scalable * OFF_THE_EDGE / 2.0**codes.frac_bits)
        luts, loss = self.luts(quantise(student.graph, {}, 1)[0]), self.gauge(student.answer)
        self.tried.append(_Tried(self.route, luts, loss, student))
        self.progress.step(_TASK)
        return Verdict(luts, loss, self.budget, self.best.luts if self.best else None)


def _labels(model: Model, rows: Part) -> Ints:
    """The model's own answer stands in where there is no label, or one of a class that it lacks."""
    said = answer(model.graph, rows.inputs).winner
    assert said is not None
    return said if rows.truth is None else np.where(rows.truth < 0, said, rows.truth).astype(np.int64)


def _lesson_and_gauge(model: Model, dataset: Dataset, lut_inputs: int, seed: int) -> tuple[Lesson, LossGauge]:
    interface, train, validation = model.interface, dataset.train, dataset.validation
    assert isinstance(interface, Classes | Quantities)
    # A model that records its training rows was not fitted to any validation row.
    seen = not (len(model.train_rows) and len(validation))
    if not len(validation):
        strata = _labels(model, train) if isinstance(interface, Classes) else np.zeros(len(train))
        train, validation = map(train.take, split(strata, seed, with_test=False)[:2])
    train, validation = train.at_most(_MOST_ROWS), validation.at_most(_MOST_ROWS // 4)
    scalable = np.repeat(
        [isinstance(column, NumberColumn) for column in interface.columns], code_widths(interface.columns)
    )
    if isinstance(interface, Quantities):
        lesson = Lesson(model.graph, train.inputs, None, scalable, lut_inputs)
        return lesson, number_gauge(interface, model.graph, validation.inputs)
    lesson = Lesson(model.graph, train.inputs, _labels(model, train), scalable, lut_inputs)
    seen = seen and train.truth is not None  # with no labels, the model's answers are the truth
    return lesson, class_gauge(lesson, validation.inputs, _labels(model, validation), seed, seen=seen)


def _stand_in(model: Model, dataset: Dataset, student: Student) -> StandIn:
    assert isinstance(model.interface, Classes | Quantities)
    interface = model.interface.scaled(student.gains, student.shifts)
    assert interface
    if isinstance(interface, Quantities):
        gains, shifts = np.broadcast_arrays(
            student.output_gains, student.output_shifts, np.ones(len(interface.targets))
        )[:2]
        targets = tuple(
            NumberColumn(name=old.name, scale=old.scale * gain, offset=old.offset + old.scale * shift)
            for old, gain, shift in zip(interface.targets, gains, shifts, strict=True)
        )
        interface = interface.model_copy(update={"targets": targets})
    made = StandIn(Model(network=SHRUNK, graph=student.graph, interface=interface), student)
    rows = made.dataset(dataset)
    seen = {"train_rows": rows.train.hashes(rescaled=True), "validation_rows": rows.validation.hashes(rescaled=True)}
    return replace(made, model=made.model.model_copy(update=seen))


def _trial(model: Model, test: Part, tried: _Tried) -> Trial:
    network, scores = tried.network, dict[str, float | None]()
    if len(test):
        said: Answer = (
            network.answer(test.inputs) if isinstance(network, Student) else fixed_answer(network, test.inputs)
        )
        scores = against_float(model.interface, said, answer(model.graph, test.inputs), test.truth)
    return Trial(
        route=tried.route,
        summary=network.summary if isinstance(network, Student) else "the original network, with short words",
        luts=tried.luts,
        expected_loss=tried.loss,
        score=scores.get("score"),
        loss=scores.get("loss"),
        agreement=scores.get("agreement"),
    )


def shrink(model: Model, dataset: Dataset, options: DigitalOptions, seed: int, progress: Progress) -> StandIn:
    """Test rows have no part in the choice. They only give each trial the score that the report shows."""
    assert options.budget is not None
    progress.step(_TASK)
    with one_thread():
        lesson, gauge = _lesson_and_gauge(model, dataset, options.lut_inputs, seed)
        judge = _Judge(gauge, lesson, options.budget, progress)
        if lesson.labels is not None:
            search_tables(lesson, judge, seed)
        judge.route = "adders"
        search_adders(lesson, judge, seed)
    nearest = min(judge.tried, key=lambda each: (each.loss, each.luts))
    missed = (
        f"No smaller network keeps the loss within {options.budget:g}. The nearest is expected to lose "
        f"{nearest.loss:.2g}, safety margin included, in about {nearest.luts:,} LUTs."
    )
    smaller = judge.best
    if not smaller or connections(model.graph) <= max(_MOST_CONNECTIONS, smaller.luts):
        with contextlib.suppress(BudgetError, UnsupportedError):
            unrolled = options.model_copy(update={"arch": "unrolled"})
            original = choose_formats(model, dataset, unrolled, SILENT).network
            # Its word lengths met the budget by a stricter rule than the gauge's.
            loss = min(judge.gauge(lambda rows: fixed_answer(original, rows)), options.budget)
            judge.tried.append(_Tried("original", judge.luts(original), loss, original))
    best = judge.best
    if best is None:
        raise BudgetError(f"{missed} Raise --max-loss, or leave out --shrink.")
    if not smaller:
        progress.note(missed)
    progress.step(_TASK, 1, 1)
    test, new = dataset.test.at_most(MAX_ROWS), best.network
    record = Shrunk(
        lut_inputs=options.lut_inputs,
        max_loss=options.budget,
        chosen=_trial(model, test, best),
        trials=[_trial(model, test, each) for each in sorted(judge.tried, key=lambda each: each.luts)],
        file=MODEL_FILE if isinstance(new, Student) else None,
    )
    return replace(_stand_in(model, dataset, new) if isinstance(new, Student) else StandIn(model), record=record)
