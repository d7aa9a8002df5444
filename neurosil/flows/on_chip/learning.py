"""`block` for the learning machines: teach one in the simulator, and set it beside the same rule in float."""

from collections.abc import Mapping
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from neurosil.block_results import Checkpoint, Figure, Learned
from neurosil.core.errors import InputError
from neurosil.core.progress import Progress
from neurosil.digital.learning.machine import Command, Machine
from neurosil.flows.digital import MAX_ROWS, DigitalDesign
from neurosil.flows.on_chip.courses import (
    BackpropCourse,
    Course,
    DeltaCourse,
    HebbCourse,
    KohonenCourse,
    OjaCourse,
    RadialCourse,
)
from neurosil.flows.on_chip.examples import fitted_on
from neurosil.flows.on_chip.lesson import Lesson, Samples, Weights
from neurosil.flows.on_chip.packets import Packet, commands, load_start, machine_vectors
from neurosil.flows.on_chip.supervised import Layered, Radial
from neurosil.flows.on_chip.unsupervised import Hebb, Kohonen, Oja
from neurosil.flows.options import checked
from neurosil.hdl.learning import learning_rtl

LESSONS: dict[str, tuple[type[Course], type[Lesson[Any]]]] = {
    "backprop": (BackpropCourse, Layered),
    "delta": (DeltaCourse, Layered),
    "rbf": (RadialCourse, Radial),
    "kohonen": (KohonenCourse, Kohonen),
    "hebb": (HebbCourse, Hebb),
    "oja": (OjaCourse, Oja),
}
#: The bench holds all its words in memory, and sends some ten thousand a second.
MAX_WORDS = 10_000_000


def _in_float(lesson: Lesson[Any], start: Weights, samples: Samples, marks: list[int]) -> list[Weights]:
    """The weights after each mark's number of samples."""
    path = [start]
    with np.errstate(all="ignore"):
        for first, last in pairwise(marks):
            path.append(lesson.learn(path[-1], {name: rows[first:last] for name, rows in samples.items()}))
            if not all(np.abs(matrix).max() < 1e30 for matrix in path[-1]):
                raise InputError(
                    f"At a rate of {samples['rate'][0, 0]:.3g} the weights grow without bound, even in float. "
                    "Set a lower rate."
                )
    return path


def _packets(machine: Machine, lesson: Lesson[Any], samples: Samples, marks: list[int]) -> list[Packet]:
    learning, packets = commands(machine, Command.LEARN, samples), [load_start(machine)]
    for first, last in pairwise(marks):
        packets += [*learning[first:last], [Command.READ]]
    return packets + commands(machine, Command.RECALL, {"inputs": lesson.data.test.inputs})


def _decoded(machine: Machine, words: list[int]) -> Weights:
    ends = np.cumsum([matrix.start.size for matrix in machine.learned])
    parts = np.split(machine.values.decode(np.array(words)), ends[:-1])
    return [part.reshape(matrix.start.shape) for part, matrix in zip(parts, machine.learned, strict=True)]


def learning_block(
    name: str, settings: Mapping[str, Any], data: Any, options: Mapping[str, Any], progress: Progress
) -> tuple[DigitalDesign, Learned]:
    kind, lesson_kind = LESSONS[name]
    course = checked(kind, settings)
    model, dataset, rng = fitted_on(data, course, options, progress)
    lesson = lesson_kind(course, model, replace(dataset, test=dataset.test.at_most(MAX_ROWS)), rng)
    title, start, machine = lesson.prepare()
    marks = np.linspace(0, course.samples, min(course.checks, course.samples) + 1).astype(int).tolist()
    if (words := course.samples * machine.words_in(Command.LEARN) + len(marks) * machine.connections) > MAX_WORDS:
        raise InputError(
            f"The run would move {words:,} words; the limit is {MAX_WORDS:,}. Set fewer samples or checks."
        )
    passes = [rng.permutation(len(dataset.train)) for _ in range(0, course.samples, len(dataset.train))]
    samples = lesson.samples(np.concatenate(passes)[: course.samples])
    if course.samples < len(dataset.train):
        progress.note(f"Only {course.samples} of {len(dataset.train)} training rows are shown. Set samples for more.")
    exact = _in_float(lesson, start, samples, marks)

    packets = _packets(machine, lesson, samples, marks)
    vectors, saturated = machine_vectors(machine, packets)
    test = lesson.data.test.inputs
    for key, rows in {**samples, "inputs": np.vstack([samples["inputs"], test])}.items():
        if clipped := int(machine.values.overflowing_rows(rows).sum()):
            saturated[key] = clipped
    design = DigitalDesign.of(learning_rtl(machine, name, title, lesson.interface), vectors)
    digital, run = design.simulate(progress)

    path: list[Weights | None] = [None] * len(marks)
    on_chip, final = {}, None
    if run.outputs is not None:
        read = [
            _decoded(machine, out) for sent, out in zip(packets, run.outputs, strict=True) if sent == [Command.READ]
        ]
        sent = machine.programs[Command.RECALL][-1].x
        assert sent
        path = [[matrix.format.decode(matrix.start) for matrix in machine.learned], *read]
        on_chip = lesson.figures(read[-1], sent.format.decode(np.array(run.outputs[-len(test) :])))
        final = {matrix.name: values.tolist() for matrix, values in zip(machine.learned, read[-1], strict=True)}
    before, after = (lesson.figures(weights, lesson.answers(weights, test)) for weights in (start, exact[-1]))
    batch = lesson.batch_figures()
    return design, Learned(
        digital=digital,
        block=name,
        samples=course.samples,
        test_rows=len(test),
        figures={
            key: Figure(chip=on_chip.get(key), same_rule=after[key], trained=batch.get(key), start=before[key])
            for key in after
        },
        cost=lesson.cost_name,
        curve=[
            Checkpoint(samples=mark, chip=lesson.cost(chip) if chip else None, same_rule=lesson.cost(weights))
            for mark, chip, weights in zip(marks, path, exact, strict=True)
        ],
        updates=machine.updates,
        clocks_per_sample=digital.latency_cycles,
        weights=final,
        saturated=saturated,
    )
