"""From a table's columns to a graph's inputs and targets."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.interface import (
    CategoryColumn,
    Classes,
    Column,
    NumberColumn,
    Quantities,
    TableInterface,
    column_scaling,
)
from neurosil.core.labels import label_text
from neurosil.core.progress import Progress
from neurosil.core.records import Floats, Ints
from neurosil.files.bookkeeping import bookkeeping
from neurosil.files.cells import to_number
from neurosil.files.storage import require_table_size
from neurosil.files.table import Table

MAX_CATEGORIES = 100
MAX_CLASSES = 1000
# Loggers write these where nothing was measured.
_USUAL_MARKERS = (-99, -200, -999, -9999, -99999)
_NUMBER_WITH_UNIT = re.compile(r"[-+(]?[$€£]? ?[-+]?[0-9][0-9.,]* ?[^0-9]{0,6}")


def word_key(word: str) -> str:
    """'Adelie' and 'adelie.' are one word. Short codes such as a and A, or Aa and AA, are not."""
    return " ".join(unicodedata.normalize("NFKC", word).casefold().split()).removesuffix(".") if len(word) > 2 else word


def _spellings(words: Iterable[str]) -> list[str]:
    """Each distinct word in its commonest spelling, the most frequent first."""
    spelled: dict[str, str] = {}
    for word, _ in Counter(words).most_common():
        spelled.setdefault(word_key(word), word)
    return list(spelled.values())


def _number_key(word: str) -> str:
    return word if (value := to_number(word, ".")) is None else label_text(value)


def _indices(words: Sequence[str], known: Sequence[str]) -> Ints:
    """-1 for a word that is not known."""
    index = {word_key(word): k for k, word in enumerate(known)}
    # 8, 8.0 and 08 are one.
    index = {_number_key(word): k for k, word in enumerate(known)} | index
    found = {word: index.get(word_key(word), index.get(_number_key(word), -1)) for word in set(words)}
    return np.array([found[word] for word in words], np.int64)


def read_labels(table: Table, column: int) -> list[str]:
    """The empty string where the label is missing. 8 and 8.0 are one label."""
    if not table.is_numeric(column):
        return table.words(column)
    values, places = np.unique(table.numbers(column), return_inverse=True)
    labels = [label_text(value) if value == value else "" for value in values.tolist()]
    return list(map(labels.__getitem__, places.tolist()))


def distinct_labels(table: Table, column: int) -> list[str]:
    """In the order in which NumPy and scikit-learn number classes."""
    names = _spellings(filter(None, read_labels(table, column)))
    return sorted(names, key=float) if table.is_numeric(column) else sorted(names)


def labelled_rows(table: Table, targets: Sequence[int]) -> NDArray[np.bool_]:
    labelled = np.ones(len(table.lines), bool)
    for k in targets:
        labelled &= ~np.isnan(table.numbers(k)) if table.is_numeric(k) else list(map(bool, table.words(k)))
    return labelled


def commonest(table: Table, column: int, rows: NDArray[np.intp], categories: Sequence[str]) -> str:
    found = _indices(table.words(column), categories)[rows]
    return categories[int(np.bincount(found[found >= 0], minlength=1).argmax())]


def _note_marker(name: str, seen: Floats, progress: Progress) -> None:
    least, rest = seen.min(), seen[seen > seen.min()]
    if least in _USUAL_MARKERS and len(rest) and len(seen) - len(rest) > 1 and rest.min() > least / 2:
        progress.note(
            f"Column {name!r} has {least:g} far below its other values. "
            f"If that means 'not measured', give --missing {least:g}."
        )


def infer_task(table: Table, column: int) -> Literal["classify", "regress"]:
    """Text, or a few often repeated integers, is a class."""
    if not table.is_numeric(column):
        return "classify"
    values = table.numbers(column)
    levels, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    few = len(levels) <= 2 or (len(levels) <= 20 and counts.mean() >= 3)
    # More than that are classes only if they are numbered through and none is rare; ages and counts have thin tails.
    numbered = len(levels) <= 100 and levels[0] in (0, 1) and np.ptp(levels) == len(levels) - 1
    even = counts.min() >= max(5, counts.mean() / 3)
    return "classify" if (levels == np.round(levels)).all() and (few or (numbered and even)) else "regress"


def class_names(table: Table, column: int, labels: Sequence[str]) -> tuple[str, ...]:
    names, where = _spellings(labels), f"The target {table.names[column]!r} in {table.path}"
    if len(names) < 2:
        raise InputError(
            f"{where} has only one class, {names[0]!r}, so there is nothing to learn. Name another with --target."
        )
    if len(names) > MAX_CLASSES or (len(names) > 20 and 2 * len(names) > len(labels)):
        raise InputError(
            f"{where} has {len(names):,} different values in {len(labels):,} rows, too many for classes. "
            "Name another with --target."
        )
    return tuple(sorted(names, key=float) if table.is_numeric(column) else sorted(names, key=word_key))


def describe_input(table: Table, column: int, train: NDArray[np.intp], progress: Progress) -> Column | None:
    """How a column becomes inputs, learned from the training rows alone. None if it is left out."""
    name, reason = table.names[column], bookkeeping(table, column)
    if not reason and table.is_numeric(column):
        numbers = table.numbers(column)[train]
        if len(seen := numbers[~np.isnan(numbers)]):
            _note_marker(name, seen, progress)
            offset, scale = column_scaling(seen[:, np.newaxis])
            return NumberColumn(name=name, offset=offset[0], scale=scale[0], fill=float(np.median(seen)))
        reason = "it is empty"
    elif not reason:
        words = list(filter(None, map(table.words(column).__getitem__, train.tolist())))
        categories = _spellings(words)
        odd = next((word for word in categories if word.strip("0123456789.,+- ")), None)  # 18.00.00 has no unit
        if odd and len(categories) > 10 and all(_NUMBER_WITH_UNIT.fullmatch(word) for word in categories):
            raise InputError(
                f"{table.where(column, odd)}: {odd!r} has a unit that not all the column has. Remove the units, "
                "or --ignore the column."
            )
        if 1 < len(categories) <= min(MAX_CATEGORIES, max(5, len(words) // 2)):
            return CategoryColumn(name=name, categories=tuple(sorted(categories, key=word_key)), fill=categories[0])
        reason = {0: "it is empty", 1: "it has one value only"}.get(
            len(categories), f"it is text with {len(categories)} different values, like a name"
        )
    progress.note(f"Left out column {name!r}: {reason}.")
    return None


def require_column(table: Table, name: str) -> int:
    if not table.matching(name):
        raise InputError(
            f"{table.path} has no column {name!r}, which the model needs. "
            f"Its columns are: {', '.join(table.names[:20])}."
        )
    return table.find(name)


def as_model_reads(interface: TableInterface, table: Table) -> Table:
    """With the model's markers of missing cells. Where position counts, a column that is empty keeps its place."""
    table = table.without(interface.missing)
    if table.named or not table.places or len(table.names) in (len(interface.layout), table.places[-1]):
        return table
    if table.places[-1] not in (len(interface.layout), len(interface.columns)):
        return table
    cells = dict(zip(table.places, table.columns, strict=False))
    restored = [cells.get(k, [""] * len(table.lines)) for k in range(table.places[-1])]
    return replace(table, names=[f"column {k + 1}" for k in range(len(restored))], columns=restored, places=())


def _target_names(interface: TableInterface) -> list[str]:
    if isinstance(interface, Quantities):
        return [target.name for target in interface.targets]
    return [interface.target] if isinstance(interface, Classes) else []


def locate(interface: TableInterface, table: Table) -> tuple[list[int], list[int] | None]:
    """The table's columns that hold the model's inputs, and those that hold its targets if it has them."""
    inputs, targets = [column.name for column in interface.columns], _target_names(interface)
    if interface.named and table.named:
        has_targets = all(table.matching(name) for name in targets)
        found = [require_column(table, name) for name in inputs]
        # The targets of a pair (X, y) need no names.
        given = list(table.targets) if len(table.targets) == len(targets) else None
        return found, [table.find(name) for name in targets] if has_targets else given
    if table.targets and table.names != list(interface.layout) and len(table.names) - len(targets) == len(inputs):
        return list(range(len(inputs))), list(table.targets)  # wherever the training table had its targets
    layouts = [list(interface.layout), [name for name in interface.layout if name not in targets], inputs]
    for layout in layouts:
        place = {name: k for k, name in enumerate(layout)}
        if len(layout) == len(table.names) and place.keys() >= set(inputs):
            has_targets = place.keys() >= set(targets)
            return [place[name] for name in inputs], [place[name] for name in targets] if has_targets else None
    raise InputError(
        f"{table.path} has {len(table.names)} columns, but the model takes {len(inputs)} inputs, "
        f"or the {len(interface.layout)} columns of its training table."
    )


def encode_inputs(interface: TableInterface, table: Table, progress: Progress) -> Floats:
    table = as_model_reads(interface, table)
    return encode_columns(interface.columns, locate(interface, table)[0], table, progress)


def encode_columns(specs: Sequence[Column], places: Sequence[int], table: Table, progress: Progress) -> Floats:
    widths = [len(spec.categories) if isinstance(spec, CategoryColumn) else 1 for spec in specs]
    require_table_size(f"{table.path}, with its categories coded,", len(table.lines), sum(widths))
    x, filled = np.empty((len(table.lines), sum(widths))), []
    for spec, column, end, width in zip(specs, places, np.cumsum(widths), widths, strict=True):
        if isinstance(spec, NumberColumn):
            numbers = table.numbers(column)
            missing = np.isnan(numbers)
            if unit := table.unit(column):
                done = "as fractions" if unit == "%" else f"without their {unit!r}"
                progress.note(f"{table.path}: read the numbers of column {spec.name!r} {done}.")
            x[:, end - 1] = (np.where(missing, spec.fill, numbers) - spec.offset) / spec.scale
        else:
            cells = table.words(column)
            missing = np.array([not cell for cell in cells])
            index = np.where(missing, spec.categories.index(spec.fill), _indices(cells, spec.categories))
            x[:, end - width : end] = index[:, np.newaxis] == np.arange(width)
            if (index < 0).any():
                cell = cells[int(index.argmin())]
                progress.note(
                    f"{table.where(column, cell)}: {cell!r} was not seen in training. "
                    f"{(index < 0).sum()} such cell(s) count as no category."
                )
        if missing.any():
            fill = f"{spec.fill:.6g}" if isinstance(spec, NumberColumn) else repr(spec.fill)
            filled.append(f"{spec.name} ({missing.sum()}) with {fill}")
    if filled:
        listed = ", ".join(filled[:30]) + f", and {len(filled) - 30} more columns" * (len(filled) > 30)
        progress.note(f"{table.path}: filled the missing cells of {listed}.")
    return x


def read_truth(interface: Classes | Quantities, table: Table, targets: list[int]) -> tuple[Floats, NDArray[np.bool_]]:
    """Each row's class index (-1 for a class that the model lacks) or target values, and whether it has them."""
    if isinstance(interface, Classes):
        labels = read_labels(table, targets[0])
        return _indices(labels, interface.labels).astype(float), labelled_rows(table, targets)
    values = np.column_stack([table.numbers(column) for column in targets])
    return values, np.asarray(~np.isnan(values).any(axis=1))
