"""From whatever the user calls a model, and the rows that they have for it, to a `Model` and its `Dataset`."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.interface import CategoryColumn, Classes, Column, NumberColumn, Quantities
from neurosil.core.model import Model
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.exchange.imported import Imported, code_widths
from neurosil.exchange.scaling import balance_inputs, standardise_outputs
from neurosil.files import columns
from neurosil.files.formats import read_data
from neurosil.files.output import check_model_path, write_model
from neurosil.files.source import InMemory, Source, as_source, read_bytes
from neurosil.files.table import Table
from neurosil.flows.binding import Binding, ColumnOptions, bind, labels_for
from neurosil.flows.dataset import (
    Dataset,
    Indices,
    Part,
    assumed_dataset,
    assumed_rows,
    dataset_for,
    share_rows,
    table_part,
)
from neurosil.flows.fields import Markers
from neurosil.flows.options import DataOptions, File, checked
from neurosil.results import Exported

_CHECKED_ROWS, _FEWEST_CHECKED_ROWS = 200, 50
_OTHER_TOOLS = (".pt", ".pth", ".h5", ".keras", ".pb", ".tflite", ".pkl", ".pickle", ".joblib", ".safetensors")


@contextmanager
def _importing(model: Any) -> Iterator[None]:
    try:
        yield
    except InputError as error:
        name = model if isinstance(model, str | PathLike) else f"this {type(model).__name__}"
        raise InputError(f"Cannot import {name}: {str(error).rstrip('.')}.") from error


def _open(model: Any) -> Model | Imported:
    """The importers' libraries are slow to load, so each is loaded only for its own kind of model."""
    if isinstance(model, Model):
        return model
    path = Path(model) if isinstance(model, str | PathLike) else None
    if path and path.suffix.lower() in _OTHER_TOOLS:
        raise InputError(f"{path} is in another tool's own format. Export the model from that tool as ONNX.")
    if hasattr(model, "to_graph") or (path and path.suffix.lower() in (".txt", ".rules")):
        from neurosil.flows.rules import read_rules
        from neurosil.flows.saving import as_model

        return as_model(read_rules(path) if path else model)
    if path and path.suffix.lower() != ".onnx":
        return Model.load(path)
    content = read_bytes(path) if path else model.SerializeToString() if hasattr(model, "SerializeToString") else None
    with _importing(model), np.errstate(all="ignore"):
        if content is None:
            from neurosil.exchange.sklearn_import import read_estimator

            return read_estimator(model)
        from neurosil.exchange.onnx_import import read_onnx

        return read_onnx(content, path and path.parent)


def model_and_rows(
    model: Any, data: Source | None, options: DataOptions, chosen: ColumnOptions, progress: Progress
) -> tuple[Model, Dataset]:
    """`model` is a saved model, an ONNX file or a scikit-learn object."""
    opened = _open(model)
    if isinstance(opened, Model):
        return opened, dataset_for(opened, data, options, progress)
    if data is None and options.test:
        raise InputError("Give the rows as DATA. Signal ranges cannot be set from the test rows.")
    if data is None:
        plain = _without_rows(model, opened, options, chosen.task, progress)
        dataset = assumed_dataset(plain.interface, options, progress)
        return plain, dataset

    table = read_data(data, progress, options.missing)
    binding = bind(opened, table, chosen, progress)
    targets = [] if opened.unsupervised else binding.targets
    known = np.flatnonzero(columns.labelled_rows(table, targets))
    if not len(known):
        targets, known = [], np.arange(len(table.lines))
    classes = len(targets) == 1 and columns.infer_task(table, targets[0]) == "classify"
    strata = np.array(columns.read_labels(table, targets[0]))[known] if classes else np.zeros(len(known))
    parts = share_rows(table, known, strata, options)
    calibration = known[np.concatenate(parts[:2])]
    described, x = _checked_columns(model, opened, table, binding, calibration, progress)
    labels = _own_labels(opened, chosen.task)
    if targets:
        outputs = answer(opened.graph, x[:_CHECKED_ROWS]).values
        labels = labels_for(opened, table, targets, chosen.task, outputs, progress)
    else:
        progress.note(
            "There is no target to score against, so the hardware is compared with the float model's outputs."
        )
    built = _model(opened, described, labels, table, targets, x, progress)
    assert isinstance(built.interface, Classes | Quantities)
    rows = table_part(built.interface, replace(table, targets=()) if table.targets else table, progress)
    train, validation, test = (rows.take(part) for part in parts)
    if options.test:
        test = table_part(built.interface, read_data(options.test, progress, options.missing), progress)
    elif targets:
        progress.note("If the model was trained on these rows, the scores are too good. --test takes unseen ones.")
    return built, Dataset.of(train, validation, test)


class _PredictOptions(ColumnOptions):
    missing: Markers = ()


def rows_to_answer(data: Any, given: Mapping[str, Any], progress: Progress) -> Source:
    source, missing = as_source(data), checked(_PredictOptions, given).missing
    return InMemory(read_data(source, progress, missing), str(source)) if missing else source


def for_prediction(model: Any, data: Any, given: Mapping[str, Any], progress: Progress) -> tuple[Model, Source]:
    """The model, and the rows that it is to answer. One that has no labels of its own gives its raw outputs."""
    opened, source = _open(model), rows_to_answer(data, given, progress)
    if isinstance(opened, Model):
        return opened, source
    table = read_data(source, progress)
    binding = bind(opened, table, checked(_PredictOptions, given), progress)
    described, _ = _checked_columns(model, opened, table, binding, np.arange(len(table.lines)), progress)
    targets = binding.targets if (opened.labels or opened.output_names) and not opened.unsupervised else []
    return _model(opened, described, opened.labels, table, targets, None, SILENT), InMemory(table, str(source))


def save_imported(model: Any, out: File, rows: Any = None) -> Model:
    """`rows` are those that it was trained on."""
    opened = _open(model)
    if isinstance(opened, Model):
        built = opened
    elif rows is None:
        built = _without_rows(model, opened, DataOptions(), None, SILENT)
    else:
        table = read_data(as_source(rows))
        binding = bind(opened, table, ColumnOptions(), SILENT)
        described, x = _checked_columns(model, opened, table, binding, np.arange(len(table.lines)), SILENT)
        built = _model(
            opened, described, opened.labels, table, [] if opened.unsupervised else binding.targets, x, SILENT
        )
        assert isinstance(built.interface, Classes | Quantities)
        seen = Part(columns.encode_inputs(built.interface, table, SILENT), None)
        built = built.model_copy(update={"train_rows": seen.hashes()})
    write_model(Path(out), built)
    return built


def export(model: Any, out: File, *, progress: Progress = SILENT) -> Exported:
    """Write a feedforward model as the ONNX file `out`, after checking that file in onnxruntime."""
    if Path(out).suffix.lower() != ".onnx":
        raise InputError(f"The name of an ONNX file ends in .onnx, which {out} does not.")
    check_model_path(Path(out))
    opened = _open(model)
    built = opened if isinstance(opened, Model) else _without_rows(model, opened, DataOptions(), None, progress)
    write_model(Path(out), built)
    outputs = ["label", "scores"] if isinstance(built.graph.output, ops.Winner) else ["output"]
    return Exported(file=str(out), inputs=built.interface.input_names, outputs=outputs)


def _own_labels(model: Imported, task: str | None) -> tuple[str, ...] | None:
    return model.labels or (tuple(map(str, range(max(2, model.outputs)))) if task == "classify" else None)


def _check(given: Any, model: Imported, x: Floats, progress: Progress) -> None:
    """`x` is on the graph's scale."""
    widths = code_widths(model.columns)
    is_code = [isinstance(column, CategoryColumn) for column in model.columns]
    x = x[np.add.reduceat(x, np.cumsum(widths) - widths, axis=1)[:, is_code].all(axis=1)]  # no unseen categories
    if len(x) < _FEWEST_CHECKED_ROWS:
        x = np.vstack([x, assumed_rows(model.columns, DataOptions())[:_FEWEST_CHECKED_ROWS]])
    x = x[:: -(-len(x) // _CHECKED_ROWS)]
    with _importing(given):
        error = model.check(x)
    for note in model.notes:
        progress.note(note)
    found = "the labels agree" if error is None else f"the outputs differ by at most {error:.1g} of their range"
    progress.note(f"Checked the import against {model.oracle} on {len(x)} rows: {found}.")


def _without_rows(given: Any, model: Imported, options: DataOptions, task: str | None, progress: Progress) -> Model:
    described = model.columns
    x = assumed_rows(described, options)
    _check(given, model, x, progress)
    labels = _own_labels(model, task)
    return _model(model, described, labels, None, [], x if options.input_range else None, progress)


def _checked_columns(
    given: Any, model: Imported, table: Table, binding: Binding, rows: Indices, progress: Progress
) -> tuple[list[Column], Floats]:
    """The input columns with the model's own scaling, and these rows of them, on which the import is checked."""
    described = list[Column]()
    for own, column in zip(model.columns, binding.inputs, strict=True):
        changes: dict[str, Any] = {"name": table.names[column]}
        if own.name in model.unfilled and isinstance(own, CategoryColumn):
            changes["fill"] = columns.commonest(table, column, rows, own.categories)
        elif own.name in model.unfilled:
            if np.isnan(seen := table.numbers(column)[rows]).all():
                raise InputError(f"{table.path}: the column {changes['name']!r} is empty, and the model needs it.")
            changes["fill"] = float(np.nanmedian(seen))
        described.append(own.model_copy(update=changes))
    x = columns.encode_columns(described, binding.inputs, table, SILENT)[rows]
    _check(given, model, x, progress)
    return described, x


def _model(
    model: Imported,
    described: Sequence[Column],
    labels: tuple[str, ...] | None,
    table: Table | None,
    targets: Sequence[int],
    x: Floats | None,
    progress: Progress,
) -> Model:
    """With rows `x`, the scaling of inputs and outputs is chosen to suit short words."""
    graph: Graph = model.classifier if labels else model.graph
    count = 1 if labels else model.outputs
    layout = table.names if table else [column.name for column in described]
    if table and len(targets) == count:
        names = [table.names[k] for k in targets]
    else:
        stem = "cluster" if model.unsupervised else "label"
        names = list(model.output_names or ([stem] if labels else [f"output{k + 1}" for k in range(count)]))[:count]
        # A column of that name would be taken for the truth.
        names = [f"predicted {name}" if table and table.matching(name) else name for name in names]
        layout = [*layout, *names]
    offsets, scales = np.zeros(count), np.ones(count)
    if x is not None:
        if not labels and not model.softmax:
            graph, offsets, scales = standardise_outputs(graph, x)
        graph, described = balance_inputs(graph, described, x)
    named = table.named if table else model.named
    shared: dict[str, Any] = {"columns": described, "named": named, "layout": layout}
    shared["missing"] = table.missing if table else ()
    if labels:
        interface: Classes | Quantities = Classes(**shared, target=names[0], labels=labels)
    else:
        outputs = [NumberColumn(name=n, offset=o, scale=s) for n, o, s in zip(names, offsets, scales, strict=True)]
        interface = Quantities(**shared, targets=tuple(outputs), softmax=model.softmax)
        if model.softmax:
            progress.note(
                "The softmax changes no decision, so it is not built. A circuit gives the scores that go into it."
            )
    return Model(network=model.network, graph=graph, interface=interface)
