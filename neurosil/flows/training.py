"""`train`: from a file to a saved model."""

import warnings
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.interface import Classes, Memory, NumberColumn, Quantities, column_scaling
from neurosil.core.model import Model
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import first_problem
from neurosil.files import columns
from neurosil.files.output import check_model_path, write_model
from neurosil.files.patterns import read_patterns
from neurosil.files.table import Table, read_table
from neurosil.flows.dataset import Dataset, Indices, memory_dataset, require_rows, split, table_part
from neurosil.flows.options import DataOptions, File, TrainOptions, checked, share_out
from neurosil.flows.scores import METRICS, score
from neurosil.results import FloatResult, Trained

#: The estimator in `neurosil.algorithms` for each network and task.
NETWORKS = {
    "mlp": {"classify": "MLPClassifier", "regress": "MLPRegressor"},
    "pnn": {"classify": "PNNClassifier"},
    "hopfield": {"recall": "Hopfield"},
}


def train(data: File, out: File, *, progress: Progress = SILENT, **options: Any) -> Trained:
    """Train a network on a table or on patterns, save it as `out`, and score it on the test rows.

    Options: network, target, ignore, task, hidden, settings (a dict), test, seed, noise, probes.
    """
    for_training, for_data = share_out(options, TrainOptions, DataOptions)
    training, data_options = checked(TrainOptions, for_training), checked(DataOptions, for_data)
    check_model_path(Path(out))
    model, dataset = fit(Path(data), training, data_options, progress)
    write_model(Path(out), model)
    return summarise(model, dataset)


def summarise(model: Model, dataset: Dataset) -> Trained:
    task, test = model.interface.task, dataset.test
    result = FloatResult(score=score(model.interface, answer(model.graph, test.inputs), test.truth))
    return Trained(
        network=model.network, task=task, model=model.fingerprint, metric=METRICS[task], rows=dataset.rows, float=result
    )


def load_model(model: File | Model) -> Model:
    if isinstance(model, Model):
        return model
    if Path(model).suffix.lower() == ".onnx":
        raise InputError(f"{model}: ONNX models are not read. Give a model that 'neurosil train' saved.")
    return Model.load(Path(model))


def fit(path: Path, options: TrainOptions, data: DataOptions, progress: Progress) -> tuple[Model, Dataset]:
    if "recall" in NETWORKS[options.network]:
        return _fit_memory(path, options, data, progress)
    table = read_table(path, progress)
    interface, parts = _describe(table, options, data, progress)
    rows = table_part(interface, table, progress)
    train_part, validation, test = (rows.take(part) for part in parts)
    if data.test:
        test = table_part(interface, read_table(data.test, progress), progress)
        if test.truth is None:
            raise InputError(f"{data.test} lacks the target column, so it cannot be scored.")
    assert train_part.truth is not None
    targets = train_part.truth
    if isinstance(interface, Quantities):
        targets = (targets - [t.offset for t in interface.targets]) / [t.scale for t in interface.targets]
    model = Model(
        network=options.network,
        graph=_fit_graph(options, interface.task, data.seed, progress, train_part.inputs, targets),
        interface=interface,
        train_rows=train_part.hashes(),
        validation_rows=validation.hashes(),
    )
    return model, Dataset.of(train_part, validation, test)


def _describe(
    table: Table, options: TrainOptions, data: DataOptions, progress: Progress
) -> tuple[Classes | Quantities, tuple[Indices, ...]]:
    """Choose the target, the task and the split. The parts index the rows that have a target."""
    ignored = table.find_all(options.ignore)
    usable = [k for k in range(len(table.names)) if k not in ignored]
    targets = table.find_all(options.target) or usable[-1:]
    if not set(usable) - set(targets):
        raise InputError(f"{table.path} has no column left for inputs. For patterns, give --network hopfield.")
    for k in (k for k in usable if len(table.matching(table.names[k])) > 1):
        raise InputError(f"{table.path} has more than one column named {table.names[k]!r}. Rename them.")
    labels = columns.read_labels(table, targets[0])
    labelled = np.flatnonzero(
        [all(row) for row in zip(labels, *(columns.read_labels(table, k) for k in targets[1:]), strict=True)]
    )
    require_rows(table.path, len(labelled))
    task = options.task or ("regress" if len(targets) > 1 else columns.infer_task(table, targets[0]))
    names = [table.names[k] for k in targets]
    if task == "classify":
        if len(targets) > 1:
            raise InputError("A classifier has one target.")
        classes = columns.class_names(table, targets[0], [labels[row] for row in labelled])
        strata = np.array([columns.word_key(labels[row]) for row in labelled])
        progress.note(
            f"Task: classify {names[0]!r}, {len(classes)} classes. --task regress would fit numbers instead."
            if table.is_numeric(targets[0])
            else f"Task: classify {names[0]!r}, {len(classes)} classes."
        )
    else:
        values, strata = np.column_stack([table.numbers(k) for k in targets])[labelled], np.zeros(len(labelled))
        if not np.ptp(values, axis=0).all():
            raise InputError(
                f"The target {names[np.ptp(values, axis=0).argmin()]!r} has one value only, "
                "so there is nothing to learn."
            )
        progress.note(f"Task: regress {', '.join(map(repr, names))}.")
    parts = split(strata, data.seed, with_test=data.test is None)
    if len(np.unique(strata[parts[0]])) < len(np.unique(strata)):
        raise InputError(f"{table.path} has too few rows to train on each of its {len(np.unique(strata))} classes.")
    described = (columns.describe_input(table, k, labelled[parts[0]], progress) for k in usable if k not in targets)
    inputs = tuple(column for column in described if column)
    if not inputs:
        raise InputError(f"{table.path} has no column that can serve as an input.")
    shared: dict[str, Any] = {"columns": inputs, "named": table.named, "layout": tuple(table.names)}
    if task == "classify":
        return Classes(**shared, target=names[0], labels=classes), parts
    scaling = zip(names, *column_scaling(values[parts[0]]), strict=True)
    return Quantities(**shared, targets=tuple(NumberColumn(name=n, offset=o, scale=s) for n, o, s in scaling)), parts


def _fit_memory(path: Path, options: TrainOptions, data: DataOptions, progress: Progress) -> tuple[Model, Dataset]:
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
    graph = _fit_graph(options, "recall", data.seed, progress, memory.patterns)
    return Model(network=options.network, graph=graph, interface=memory), memory_dataset(
        memory, memory.patterns, data, progress
    )


def _fit_graph(options: TrainOptions, task: str, seed: int, progress: Progress, *rows: Any) -> Graph:
    from neurosil import algorithms  # scikit-learn is slow to import, and only training needs it

    network = options.network
    if task not in NETWORKS[network]:
        raise InputError(f"A {network} network cannot {task}. Choose another --network, or another --task.")
    estimator = getattr(algorithms, NETWORKS[network][task])()
    known = estimator.get_params()
    settings = {**({"hidden": options.hidden} if options.hidden is not None else {}), **options.settings}
    if unknown := [key for key in settings if key not in known]:
        raise InputError(f"A {network} network has no setting {unknown[0]!r}. Its settings are: {', '.join(known)}.")
    estimator.set_params(**{**({"random_state": seed} if "random_state" in known else {}), **settings})
    progress.step("Training")
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        try:
            graph: Graph = estimator.fit(*rows).to_graph()
        except ValidationError as error:
            raise InputError(f"Bad setting: {first_problem(error)}.") from error
        except ValueError as error:
            raise InputError(str(error)) from error
    progress.step("Training", 1, 1)
    for warning in caught:
        progress.note(str(warning.message))
    return graph
