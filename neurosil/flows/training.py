"""`train`: from a file to a saved model."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosil.algorithms.settings import check_count
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.interface import Classes, Memory, NumberColumn, Quantities, TableInterface, column_scaling
from neurosil.core.model import Model
from neurosil.core.passes import without_input_scaling
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.files import columns
from neurosil.files.bookkeeping import bookkeeping
from neurosil.files.formats import PARTS, read_data
from neurosil.files.output import check_model_path, write_model
from neurosil.files.patterns import read_patterns
from neurosil.files.source import Source, as_source
from neurosil.files.table import Table
from neurosil.flows.dataset import Dataset, Indices, Part, memory_dataset, require_rows, split, table_part
from neurosil.flows.estimators import fit_estimator, keeps_units, setting
from neurosil.flows.options import NETWORKS, SEQUENCE_NETWORKS, DataOptions, File, TrainOptions, checked, share_out
from neurosil.flows.rules import learned_rules
from neurosil.flows.scores import METRICS, score
from neurosil.flows.sequences import later_name, with_later_values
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
        network=model.network,
        task=task,
        model=model.fingerprint,
        metric=METRICS[task],
        rows=dataset.rows,
        float=result,
        rules=model.rules,
    )


def fit(
    path: Source,
    options: TrainOptions,
    data: DataOptions,
    progress: Progress,
    *,
    needs_test: bool = False,
    admit: Callable[[TableInterface], None] = lambda interface: None,
) -> tuple[Model, Dataset]:
    """`admit` may refuse a table's columns before any time goes into training."""
    if "recall" in NETWORKS[options.network]:
        return _fit_memory(path, options, data, progress)
    table = read_data(path, progress, data.missing)
    test_table = read_data(data.test, progress, data.missing) if data.test else None
    supervised = bool({"classify", "regress"} & NETWORKS[options.network].keys())
    if options.network in SEQUENCE_NETWORKS:
        options, names, ahead = _looking_ahead(table, options, progress) if supervised else (options, [], 0)
        table, test_table = (
            with_later_values(table, names, ahead, progress),
            test_table and with_later_values(test_table, names, ahead, progress),
        )

    def encoded(interface: TableInterface, progress: Progress) -> Dataset:
        rows = table_part(interface, table, progress)
        train_part, validation, test = (rows.take(part) for part in parts)
        if test_table and (test := table_part(interface, test_table, progress)).truth is None:
            raise InputError(f"{data.test} lacks the target column, so it cannot be scored.")
        return Dataset.of(train_part, validation, test)

    describe = _describe if supervised else _describe_inputs_alone
    described, parts = describe(table, options, data, progress, needs_test=needs_test)
    admit(described)
    dataset = encoded(described, progress)
    if isinstance(described, Classes | Quantities):
        graph, interface, rules = _learn_targets(described, dataset, options, data.seed, progress)
    else:
        (graph, interface), rules = _learn_inputs(described, dataset, options, data.seed, progress), None
    if interface is not described:
        dataset = encoded(interface, SILENT)
    return Model(
        network=options.network,
        graph=graph,
        interface=interface,
        train_rows=dataset.train.hashes(),
        validation_rows=dataset.validation.hashes(),
        rules=rules,
    ), dataset


def _learn_targets(
    described: Classes | Quantities, dataset: Dataset, options: TrainOptions, seed: int, progress: Progress
) -> tuple[Graph, Classes | Quantities, str | None]:
    patterns = [_patterns(described, part) for part in (dataset.train, dataset.validation)]
    estimator, graph = fit_estimator(options, seed, progress, described, *patterns)
    bare, interface = described.absorbing(graph)
    return bare, interface, learned_rules(estimator, described)


def _patterns(interface: Classes | Quantities, part: Part) -> tuple[Floats, Floats]:
    assert part.truth is not None
    if isinstance(interface, Quantities):
        return part.inputs, (part.truth - [t.offset for t in interface.targets]) / [t.scale for t in interface.targets]
    return part.inputs, part.truth


def _learn_inputs(
    described: TableInterface, dataset: Dataset, options: TrainOptions, seed: int, progress: Progress
) -> tuple[Graph, Classes | Quantities]:
    estimator, graph = fit_estimator(options, seed, progress, None, [dataset.train.inputs])
    bare, inputs = described.absorbing(graph)
    _, gains, shifts = without_input_scaling(graph)
    offsets, scales = (-shifts / gains, 1 / gains) if bare is not graph else (0 * shifts, np.ones(len(gains)))
    return bare, estimator.interface(inputs, offsets, scales)


def _looking_ahead(table: Table, options: TrainOptions, progress: Progress) -> tuple[TrainOptions, list[str], int]:
    """With the setting `ahead`, the targets are inputs too, and are learned from so many rows later.

    It is 1 by default for a series on its own, which has no other numbers to learn from.
    """
    inputs, targets = _choose_columns(table, options, may_be_empty=True)
    alone = table.is_numeric(targets[0]) and not any(table.is_numeric(k) and not bookkeeping(table, k) for k in inputs)
    check_count("ahead", ahead := setting(options, "ahead", int(alone)), least=0)
    names = [table.names[k] for k in targets]
    if ahead:
        progress.note(f"Forecasting {', '.join(map(repr, names))} {ahead} row(s) ahead.")
        options = options.model_copy(update={"target": tuple(later_name(name, ahead) for name in names)})
    return options, names, ahead


def _choose_columns(table: Table, options: TrainOptions, *, may_be_empty: bool = False) -> tuple[list[int], list[int]]:
    """The candidates for inputs, and the targets."""
    ignored = table.find_all(options.ignore)
    usable = [k for k in range(len(table.names)) if k not in ignored]
    targets = table.find_all(options.target) or [k for k in table.targets if k in usable] or usable[-1:]
    inputs = [k for k in usable if k not in targets and k not in table.targets]
    if not (inputs or may_be_empty):
        raise InputError(f"{table.path} has no column left for inputs. For patterns, give --network hopfield.")
    _require_distinct_names(table, usable)
    return inputs, targets


def _require_distinct_names(table: Table, used: list[int]) -> None:
    for k in (k for k in used if len(table.matching(table.names[k])) > 1):
        raise InputError(f"{table.path} has more than one column named {table.names[k]!r}. Rename them.")


def _split_rows(
    table: Table,
    rows: Indices,
    strata: NDArray[Any],
    options: TrainOptions,
    data: DataOptions,
    progress: Progress,
    *,
    needs_test: bool,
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
        if options.network in SEQUENCE_NETWORKS:
            parts = np.split(np.arange(len(rows)), np.cumsum([len(part) for part in parts[:2]]))
            progress.note("The rows are steps in time, so the test rows are the last. Each part starts from rest.")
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
    tasks = list(NETWORKS[options.network])
    own_task = own_task or ("regress" if tasks == ["regress"] and table.is_numeric(targets[0]) else None)
    task = options.task or own_task or ("regress" if len(targets) > 1 else columns.infer_task(table, targets[0]))
    if task == "classify":
        if len(targets) > 1:
            raise InputError("A classifier has one target.")
        classes = columns.class_names(table, targets[0], [labels[0][row] for row in rows])
        keys = {label: columns.word_key(label) for label in set(labels[0])}
        strata = np.array(list(map(keys.__getitem__, labels[0])))[rows]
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
    parts = _split_rows(table, rows, strata, options, data, progress, needs_test=needs_test)
    shared = _describe_inputs(table, inputs, rows[parts[0]], options, progress)
    if task == "classify":
        return Classes(**shared, target=names[0], labels=classes), parts
    scaling = zip(names, *column_scaling(values[parts[0]]), strict=True)
    outputs = tuple(_in_units(NumberColumn(name=n, offset=o, scale=s), options) for n, o, s in scaling)
    return Quantities(**shared, targets=outputs), parts


def _in_units(column: Any, options: TrainOptions) -> Any:
    unscaled = keeps_units(options) and isinstance(column, NumberColumn)
    return column.model_copy(update={"offset": 0.0, "scale": 1.0}) if unscaled else column


def _describe_inputs(
    table: Table, inputs: list[int], train: Indices, options: TrainOptions, progress: Progress
) -> dict[str, Any]:
    """The fields of a `TableInterface`."""
    described = [_in_units(c, options) for k in inputs if (c := columns.describe_input(table, k, train, progress))]
    if not described:
        raise InputError(f"{table.path} has no column that can serve as an input.")
    return {
        "columns": described,
        "named": table.named,
        "layout": table.names,
        "missing": table.missing,
        "in_time": options.network in SEQUENCE_NETWORKS,
    }


def _describe_inputs_alone(
    table: Table, options: TrainOptions, data: DataOptions, progress: Progress, *, needs_test: bool = False
) -> tuple[TableInterface, Sequence[Indices]]:
    """For a network with no target, whose outputs are known only once it has learned."""
    if options.task:
        raise InputError(f"A {options.network} network learns with no target, so it takes no --task.")
    left_out = {*table.find_all(options.ignore), *table.find_all(options.target), *table.targets}
    inputs, rows = [k for k in range(len(table.names)) if k not in left_out], np.arange(len(table.lines))
    _require_distinct_names(table, inputs)
    parts = _split_rows(table, rows, np.zeros(len(rows)), options, data, progress, needs_test=needs_test)
    shared = _describe_inputs(table, inputs, parts[0], options, progress)
    names = [repr(column.name) for column in shared["columns"]]
    listed = ", ".join(names[:12]) + ", ..." * (len(names) > 12)
    progress.note(f"Task: {next(iter(NETWORKS[options.network]))} {listed}. --target leaves a column of labels out.")
    return TableInterface(**shared), parts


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
    graph = fit_estimator(options, data.seed, progress, None, [memory.patterns.astype(float)])[1]
    return Model(network=options.network, graph=graph, interface=memory), memory_dataset(
        memory, memory.patterns, data, progress
    )
