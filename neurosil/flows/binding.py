"""Which columns of a table an imported model reads, and what its outputs mean there."""

from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.interface import CategoryColumn
from neurosil.core.progress import Progress
from neurosil.core.records import Floats, Record
from neurosil.exchange.imported import Imported
from neurosil.files import columns
from neurosil.files.bookkeeping import bookkeeping
from neurosil.files.table import Table, name_key
from neurosil.flows.fields import Columns

_TARGET_NAMES = {"class", "label", "target", "y"}
# Outputs that were fitted to 0 and 1 stay above this, and logits do not.
_LOGIT = -0.5


class ColumnOptions(Record):
    """A saved model knows all this. An imported one may need telling."""

    target: Columns = ()
    ignore: Columns = ()
    task: Literal["classify", "regress"] | None = None


@dataclass(frozen=True)
class Binding:
    inputs: list[int]
    targets: list[int]


def bind(model: Imported, table: Table, options: ColumnOptions, progress: Progress) -> Binding:
    ignored = table.find_all(options.ignore)
    targets = table.find_all(options.target) or [k for k in table.targets if k not in ignored]
    free = [k for k in range(len(table.names)) if k not in {*ignored, *targets, *table.targets}]
    if model.named and table.named:
        inputs = [columns.require_column(table, column.name) for column in model.columns]
        rest = [k for k in free if k not in inputs and not bookkeeping(table, k)]
        known = [k for name in model.output_names or () for k in table.matching(name)]
        called = [k for k in rest if name_key(table.names[k]) in _TARGET_NAMES]
        return Binding(inputs, targets or known or called[:1] or (rest if len(rest) in _target_counts(model) else []))
    width = len(model.columns)
    for k in list(free):
        if len(free) > width and (reason := bookkeeping(table, k)):
            progress.note(f"Left out column {table.names[k]!r}: {reason}.")
            free.remove(k)
    if not targets and len(free) - width in _target_counts(model):
        targets = [_likeliest_target(model, table, free)] if len(free) == width + 1 else free[width:]
        free = [k for k in free if k not in targets]
    if len(free) != width:
        hint = " Name the target with --target, and leave others out with --ignore." * (len(free) > width)
        raise InputError(f"The model takes {width} inputs, but {table.path} has {len(free)} columns for them.{hint}")
    span = f"{table.names[free[0]]!r}" + f" to {table.names[free[-1]]!r}" * (width > 1)
    progress.note(f"The model's inputs are the {width} column(s) {span}, in that order.")
    return Binding(free, targets)


def _target_counts(model: Imported) -> tuple[int, ...]:
    return (1,) if model.labels else (1, model.outputs)


def _likeliest_target(model: Imported, table: Table, free: list[int]) -> int:
    """The last column, unless another is plainly the target. Digit tables, for one, put their labels first."""

    def could_be_classes(column: int) -> bool:
        count = len(set(columns.read_labels(table, column)) - {""})
        return 1 < count <= max(2, model.outputs) and columns.infer_task(table, column) == "classify"

    coded = any(isinstance(column, CategoryColumn) for column in model.columns)
    words = [k for k in free if not (coded or table.is_numeric(k) or table.is_truth(k))]
    called = [k for k in free if name_key(table.names[k]) in _TARGET_NAMES - {"y"}]
    if len(words) == 1 or len(called) == 1:
        return words[0] if len(words) == 1 else called[0]
    classifies = (model.labels or model.softmax) and not model.unsupervised
    return free[0] if classifies and could_be_classes(free[0]) and not could_be_classes(free[-1]) else free[-1]


def labels_for(
    model: Imported, table: Table, targets: list[int], task: str | None, outputs: Floats, progress: Progress
) -> tuple[str, ...] | None:
    """The label of each output, or None if the outputs are to be regressed. `outputs` are those on some rows."""
    name, count = repr(table.names[targets[0]]), max(2, model.outputs)
    if task == "regress" or len(targets) > 1:
        return _regressed(model, table, targets, progress)
    found = columns.distinct_labels(table, targets[0])
    numeric = table.is_numeric(targets[0])
    numbered = tuple(map(str, range(count)))
    if model.labels and (numeric or model.labels != numbered):
        return model.labels
    if model.outputs == 1 and not model.labels:
        last = model.graph.output
        squashed = isinstance(last, ops.Map) and last.function in ("sigmoid", "tanh")
        decides = len(found) == 2 and (not numeric or squashed or _are_logits(found, outputs))
        if not (decides or task == "classify" or not numeric):
            return _regressed(model, table, targets, progress)
    labels: Any = found if len(found) == count else None
    for first in (0, 1):  # some classes may be absent from these rows
        if labels is None and set(found) <= set(numbers := tuple(map(str, range(first, first + count)))):
            labels = numbers
    if labels is None:
        raise InputError(
            f"The model tells {count} classes apart, but the column {name} of {table.path} has {len(found):,} values. "
            "Name the target with --target, or --ignore this column."
        )
    rule = (
        "The largest output picks from" if model.outputs > 1 else "The output, if above its middle, picks the last of"
    )
    progress.note(f"Task: classify {name}. {rule}: {', '.join(labels[:20])}{', ...' * (count > 20)}.")
    return tuple(labels)


def _are_logits(found: list[str], outputs: Floats) -> bool:
    return found in (["0", "1"], ["-1", "1"]) and bool(np.quantile(outputs, 0.1) < _LOGIT)


def _regressed(model: Imported, table: Table, targets: list[int], progress: Progress) -> tuple[str, ...] | None:
    if model.labels or len(targets) != model.outputs:
        gives = "a label" if model.labels else f"{model.outputs} output(s)"
        raise InputError(f"The model gives {gives}, which cannot be set against {len(targets)} column(s) of numbers.")
    progress.note(f"Task: regress {', '.join(repr(table.names[k]) for k in targets[:20])}.")
    return None
