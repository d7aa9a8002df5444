"""The tasks of a sweep. Each depends on its arguments alone, so it can run anywhere and be kept."""

import hashlib
import math
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np

from neurosil.analog import decks
from neurosil.analog.variation.figures import measure_power_w
from neurosil.core.errors import InputError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.interface import Memory
from neurosil.core.model import Model
from neurosil.core.progress import SILENT
from neurosil.core.records import Floats, Record, pack
from neurosil.digital import area, reference
from neurosil.digital.network import read_packets
from neurosil.digital.schedule import schedule
from neurosil.files.source import Source
from neurosil.flows.analog import AnalogDesign, design_analog
from neurosil.flows.comparison import Noting, trained_or_loaded
from neurosil.flows.dataset import Dataset, Part
from neurosil.flows.digital import MAX_ROWS, choose_formats, some_rows
from neurosil.flows.options import AnalogOptions, DataOptions, DigitalOptions
from neurosil.flows.scores import score
from neurosil.flows.yields import Questions, monte_carlo, study_of
from neurosil.hdl import yosys
from neurosil.results import Rows
from neurosil.sweep_results import Measures

_CHOOSING_ROWS, _YIELD_ROWS, _POWER_ROWS = decks.MOST_STEPS, 500, 4
#: What --circuit calls these.
_AS_OPTION = {"network": "opamp", "mos-opamp-network": "opamp", "mos-rc": "rc"}


class Subject(Record):
    """A trained model with its rows, which all its points share."""

    model: Model
    #: Of the training, validation and test rows.
    inputs: tuple[Floats, ...]
    truths: tuple[Floats | None, ...]
    rows: Rows
    notes: list[str]

    @classmethod
    def prepare(cls, data: Source | None, model: Any, training: dict[str, Any], options: DataOptions) -> Self:
        """Train or load it, as `compare` does."""
        noting = Noting(SILENT)
        built, dataset = trained_or_loaded(data, model, training, options, noting)
        parts = dataset.train, dataset.validation, dataset.test
        if any(part.truth is None for part in parts):
            raise InputError("A sweep weighs accuracy, so it needs DATA with the model's target column.")
        inputs, truths = tuple(part.inputs for part in parts), tuple(part.truth for part in parts)
        return cls(model=built, inputs=inputs, truths=truths, rows=dataset.rows, notes=noting.notes)

    @cached_property
    def fingerprint(self) -> str:
        digest = hashlib.sha256(pack(self.model))
        for array in map(np.asarray, (*self.inputs, *self.truths)):
            digest.update(repr(array.shape).encode() + array.tobytes())
        return digest.hexdigest()

    @cached_property
    def model_fingerprint(self) -> str:
        return self.model.fingerprint

    @property
    def dataset(self) -> Dataset:
        train, validation, test = map(Part, self.inputs, self.truths, strict=True)
        return Dataset(train, validation, test, self.rows)

    @property
    def choosing(self) -> Part:
        """The rows that points are chosen on. For a memory, other probes than its test's, and as many."""
        dataset = self.dataset
        most = self.rows.test if isinstance(self.model.interface, Memory) else _CHOOSING_ROWS
        return some_rows(self.model, dataset.validation if len(dataset.validation) else dataset.train, most)

    def scores(self, hardware: Answer, part: Part) -> tuple[float | None, float | None]:
        """The hardware's, and the float model's."""
        interface, exact = self.model.interface, answer(self.model.graph, part.inputs)
        return score(interface, hardware, part.truth), score(interface, exact, part.truth)


@dataclass(frozen=True)
class _Cost:
    luts: int
    memory_bits: int
    latency_cycles: int
    interval_cycles: int


def estimate_digital(subject: Subject, options: DigitalOptions) -> Measures:
    quantised, rows = choose_formats(subject.model, subject.dataset, options, SILENT), subject.choosing
    network = quantised.network
    run = reference.run(network, reference.encode_rows(network, rows.inputs))
    if quantised.arch == "unrolled":
        cost = _Cost(*area.of_unrolled(network), interval_cycles=1)
    else:
        program = schedule(network, options.shape, 1 if options.neurons else options.batch)
        sweeps = math.ceil(run.sweeps.mean())
        interval = math.ceil(program.interval(sweeps) / program.batch)
        cost = _Cost(area.program_luts(program), area.memory_bits(program), program.cycles(1, sweeps), interval)
    own, exact = subject.scores(read_packets(run.packets, network.readout.format, network.tail), rows)
    figures = {f"estimated_{name}": value for name, value in vars(cost).items()}
    return Measures(built=quantised.arch, estimated_score=own, float_score=exact, **figures)


def count_logic(subject: Subject, options: DigitalOptions) -> Measures:
    quantised = choose_formats(subject.model, subject.dataset, options, SILENT)
    design = quantised.design(subject.model, some_rows(subject.model, subject.choosing, 1), options)
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        mapped = yosys.synthesise(design.sources, design.manifest.top, ["ice40"], Path(scratch))
    return Measures(synthesised_luts=mapped.cells["ice40"].luts, problems=tuple(mapped.problems))


def confirm_digital(subject: Subject, options: DigitalOptions) -> Measures:
    model, dataset = subject.model, subject.dataset
    test = some_rows(model, dataset.test, MAX_ROWS)
    design = choose_formats(model, dataset, options, SILENT).design(model, test, options)
    result, run = design.on(options.simulator).simulate(SILENT)
    own, exact = subject.scores(design.decode(run.outputs), test) if run.outputs else (None, None)
    return Measures(
        simulated_score=own,
        test_float_score=exact,
        simulated_rows=result.vectors,
        simulated_latency_cycles=result.latency_cycles,
        simulated_interval_cycles=result.interval_cycles,
        problems=tuple(result.problems),
    )


def _on_rows(subject: Subject, options: AnalogOptions, most: int) -> tuple[AnalogDesign, Part]:
    """The design with so many of the choosing rows as its vectors, however slow ngspice would be on them."""
    rows = some_rows(subject.model, subject.choosing, most)
    circuit = design_analog(subject.model, subject.dataset, rows.take(np.arange(1)), options)[0].circuit
    return AnalogDesign.of(circuit, circuit.input_volts(rows.inputs), subject.model, rows.truth), rows


def estimate_analog(subject: Subject, options: AnalogOptions) -> Measures:
    design, rows = _on_rows(subject, options, len(subject.choosing))
    circuit = design.circuit
    own, exact = subject.scores(circuit.answer(circuit.equations(design.reference.volts)), rows)
    few = some_rows(subject.model, rows, min(_POWER_ROWS, decks.deck_size(circuit)))
    return Measures(
        built=_AS_OPTION.get(circuit.circuit, circuit.circuit),
        estimated_score=own,
        float_score=exact,
        estimated_latency_s=circuit.slot_s,
        simulated_power_w=measure_power_w(circuit, circuit.input_volts(few.inputs)),
    )


def estimate_yield(subject: Subject, options: AnalogOptions, asked: Questions) -> Measures:
    study, _ = study_of(_on_rows(subject, options, _YIELD_ROWS)[0], asked)
    return Measures(estimated_yield=float(np.mean(study.losses() <= study.max_loss)))


def confirm_analog(subject: Subject, options: AnalogOptions) -> Measures:
    design, test = design_analog(subject.model, subject.dataset, subject.dataset.test, options)
    result, run = design.simulate(SILENT)
    own, exact = subject.scores(design.circuit.answer(run.measured.readings), test)
    return Measures(
        simulated_score=own, test_float_score=exact, simulated_rows=result.vectors, problems=tuple(result.problems)
    )


def confirm_yield(subject: Subject, options: AnalogOptions, asked: Questions) -> Measures:
    found = monte_carlo(design_analog(subject.model, subject.dataset, subject.dataset.test, options)[0], asked, SILENT)
    return Measures(
        estimated_test_yield=found.yield_rate, replayed_chips=len(found.replay.chips), problems=tuple(found.problems)
    )
