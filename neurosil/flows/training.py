"""`train`: from a file to a saved model."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.core.interface import Classes, Column, Memory, NumberColumn, Quantities, column_scaling
from neurosil.core.model import Model
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.files import columns
from neurosil.files.formats import PARTS, read_data
from neurosil.files.output import check_model_path, write_model
from neurosil.files.patterns import read_patterns
from neurosil.files.source import Source, as_source
from neurosil.files.table import Table
from neurosil.flows.dataset import Dataset, Indices, Part, memory_dataset, require_rows, split, table_part
from neurosil.flows.estimators import fit_graph, keeps_units
from neurosil.flows.options import NETWORKS, DataOptions, File, TrainOptions, checked, share_out
from neurosil.flows.scores import METRICS, score
from neurosil.results import FloatResult, Trained


def train(data: Any, out: File, *, progress: Progress = SILENT, **options: Any) -> Trained:
    """Train a network on a table or on patterns, save it as `out`, and score it on the test rows.

    Options: network, target, ignore, task, hidden, settings (a dict), test, seed, noise, probes.
    """
    for_training, for_data = share_out(options, TrainOptions, DataOptions)
    training, data_options = checked(TrainOptions, for_training), checked(DataOptions, for_data)
    check_model_path(Path(out))
    model, dataset = fit(as_source(data), training, data_options, progress)
    write_model(Path(out), model)
    return summarise(model, dataset)


def summarise(model: Model, dataset: Dataset) -> Trained:
    def scored(part: Part) -> float | None:
        return score(model.interface, answer(model.graph, part.inputs), part.truth) if len(part) else None

    task, result = model.interface.task, FloatResult(score=scored(dataset.test), train_score=scored(dataset.train))
    return Trained(
        network=model.network, task=task, model=model.fingerprint, metric=METRICS[task], rows=dataset.rows, float=result
    )


def fit(
    path: Source, options: TrainOptions, data: DataOptions, progress: Progress, *, needs_test: bool = False
) -> tuple[Model, Dataset]:
    if "recall" in NETWORKS[options.network]:
        return _fit_memory(path, options, data, progress)
    table = read_data(path, progress, data.missing)
    interface, parts = _describe(table, options, data, progress, needs_test=needs_test)
    rows = table_part(interface, table, progress)
    train_part, validation, test = (rows.take(part) for part in parts)
    if data.test:
        test = table_part(interface, read_data(data.test, progress), progress)
        if test.truth is None:
            raise InputError(f"{data.test} lacks the target column, so it cannot be scored.")

    def patterns(part: Part) -> tuple[Floats, Floats]:
        assert part.truth is not None
        if isinstance(interface, Classes):
            return part.inputs, part.truth
        return part.inputs, (part.truth - [t.offset for t in interface.targets]) / [t.scale for t in interface.targets]

    model = Model(
        network=options.network,
        graph=fit_graph(options, interface.task, data.seed, progress, *patterns(train_part), patterns(validation)),
        interface=interface,
        train_rows=train_part.hashes(),
        validation_rows=validation.hashes(),
    )
    return model, Dataset.of(train_part, validation, test)


def _choose_columns(table: Table, options: TrainOptions) -> tuple[list[int], list[int]]:
    """The candidates for inputs, and the targets."""
    ignored = table.find_all(options.ignore)
    usable = [k for k in range(len(table.names)) if k not in ignored]
    targets = table.find_all(options.target) or [k for k in table.targets if k in usable] or usable[-1:]
    inputs = [k for k in usable if k not in targets and k not in table.targets]
    if not inputs:
        raise InputError(f"{table.path} has no column left for inputs. For patterns, give --network hopfield.")
    for k in (k for k in usable if len(table.matching(table.names[k])) > 1):
        raise InputError(f"{table.path} has more than one column named {table.names[k]!r}. Rename them.")
    return inputs, targets


def _split_rows(
    table: Table, rows: Indices, strata: NDArray[Any], data: DataOptions, *, needs_test: bool, progress: Progress
) -> Sequence[Indices]:
    """Indices into `rows`. A file's own split stands, unless it leaves a comparison with nothing to test on."""
    if table.parts and (data.test or not needs_test or "test" in table.parts):
        parts = [np.flatnonzero(np.array(table.parts)[rows] == name) for name in PARTS]
        progress.note(
            "Using the file's own split: {} rows to train, {} to validate, {} to test.".format(*map(len, parts))
        )
    else:
        require_rows(table.path, len(rows))
        parts = list(split(strata, data.seed, with_test=data.test is None))
    if len(np.unique(strata[parts[0]])) < len(np.unique(strata)):
        raise InputError(f"{table.path} has too few training rows: some class or target has none.")
    return parts


def _describe(
    table: Table, options: TrainOptions, data: DataOptions, progress: Progress, *, needs_test: bool = False
) -> tuple[Classes | Quantities, Sequence[Indices]]:
    """Choose the target, the task and the split. The parts index the rows that have a target."""
    inputs, targets = _choose_columns(table, options)
    names, labels = [table.names[k] for k in targets], [columns.read_labels(table, k) for k in targets]
    rows = np.flatnonzero([all(row) for row in zip(*labels, strict=True)])
    if not len(rows):
        raise InputError(f"{table.path} has no row with a value for {names[0]!r}.")
    own_task = None if options.target else table.task
    task = options.task or own_task or ("regress" if len(targets) > 1 else columns.infer_task(table, targets[0]))
    if task == "classify":
        if len(targets) > 1:
            raise InputError("A classifier has one target.")
        classes = columns.class_names(table, targets[0], [labels[0][row] for row in rows])
        strata = np.array([columns.word_key(labels[0][row]) for row in rows])
        guessed = table.is_numeric(targets[0]) and not (options.task or own_task)
        progress.note(
            f"Task: classify {names[0]!r}, {len(classes)} classes."
            + " --task regress would fit numbers instead." * guessed
        )
    else:
        values, strata = np.column_stack([table.numbers(k) for k in targets])[rows], np.zeros(len(rows))
        if not np.ptp(values, axis=0).any():
            raise InputError(f"The target {names[0]!r} has one value only, so there is nothing to learn.")
        progress.note(f"Task: regress {', '.join(map(repr, names))}.")
    parts = _split_rows(table, rows, strata, data, needs_test=needs_test, progress=progress)

    def in_units(column: Any) -> Any:
        unscaled = keeps_units(options) and isinstance(column, NumberColumn)
        return column.model_copy(update={"offset": 0.0, "scale": 1.0}) if unscaled else column

    described: list[Column] = [
        in_units(c) for k in inputs if (c := columns.describe_input(table, k, rows[parts[0]], progress))
    ]
    if not described:
        raise InputError(f"{table.path} has no column that can serve as an input.")
    shared: dict[str, Any] = {
        "columns": described,
        "named": table.named,
        "layout": table.names,
        "missing": table.missing,
    }
    if task == "classify":
        return Classes(**shared, target=names[0], labels=classes), parts
    scaling = zip(names, *column_scaling(values[parts[0]]), strict=True)
    return Quantities(
        **shared, targets=tuple(in_units(NumberColumn(name=n, offset=o, scale=s)) for n, o, s in scaling)
    ), parts


def _fit_memory(path: Source, options: TrainOptions, data: DataOptions, progress: Progress) -> tuple[Model, Dataset]:
    if len(options.target) > 1 or options.task:
        raise InputError("A memory takes no --task, and at most one --target: the column that names its patterns.")
    patterns = read_patterns(path, next(iter(options.target), None), options.ignore, progress=progress)
    distinct = np.sort(np.unique(patterns.bits, axis=0, return_index=True)[1])
    repeats = len(patterns.bits) - len(distinct)
    height, width = patterns.shape
    progress.note(
        f"Task: recall {len(distinct)} patterns of {height}x{width} bits."
        + (f" Left out {repeats} repeat(s)." if repeats else "")
    )
    memory = Memory(
        patterns=patterns.bits[distinct], labels=tuple(patterns.labels[k] for k in distinct), shape=patterns.shape
    )
    graph = fit_graph(options, "recall", data.seed, progress, memory.patterns.astype(float))
    return Model(network=options.network, graph=graph, interface=memory), memory_dataset(
        memory, memory.patterns, data, progress
    )
