"""From a table's columns to a graph's inputs and targets."""

import re
import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.interface import CategoryColumn, Classes, Column, NumberColumn, Quantities, column_scaling
from neurosil.core.progress import Progress
from neurosil.core.records import Floats, Ints
from neurosil.files.cells import is_missing, is_number
from neurosil.files.table import Table, name_key

MAX_CATEGORIES = 100
MAX_CLASSES = 1000
_ROW_NUMBER_NAMES = {"id", "index", "row", "rowid", "no", "#", "unnamed: 0", "column 1"}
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


def _indices(words: Sequence[str], known: Sequence[str]) -> Ints:
    """-1 for a word that is not known."""
    index = {word_key(word): k for k, word in enumerate(known)}
    found = {word: index.get(word_key(word), -1) for word in set(words)}
    return np.array([found[word] for word in words], np.int64)


def read_labels(table: Table, column: int) -> list[str]:
    """The empty string where the label is missing. 8 and 8.0 are one label."""
    cells = table.columns[column]
    if not table.is_numeric(column):
        return ["" if is_missing(cell) else cell for cell in cells]
    return ["" if np.isnan(value) else f"{value + 0:.15g}" for value in table.numbers(column)]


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
    name, cells = table.names[column], table.columns[column]
    if table.is_numeric(column):
        numbers = table.numbers(column)
        seen = numbers[train][~np.isnan(numbers[train])]
        # In a sorted file the row number would give the class away.
        counts_rows = table.named and name_key(name) in _ROW_NUMBER_NAMES and (np.diff(numbers) == 1).all()
        if len(seen) and not counts_rows:
            offset, scale = column_scaling(seen[:, np.newaxis])
            return NumberColumn(name=name, offset=offset[0], scale=scale[0], fill=float(np.median(seen)))
        reason = "it numbers the rows" if counts_rows else "it is empty"
    else:
        words = [cells[row] for row in train if not is_missing(cells[row])]
        categories = _spellings(words)
        if len(categories) > 10 and all(_NUMBER_WITH_UNIT.fullmatch(word) for word in categories):
            odd = next(word for word in categories if not is_number(word))
            raise InputError(
                f"{table.where(column, odd)}: {odd!r} is a number with a unit. Remove the units, "
                "or --ignore the column."
            )
        if words and len(categories) <= min(MAX_CATEGORIES, max(5, len(words) // 2)):
            return CategoryColumn(name=name, categories=tuple(sorted(categories, key=word_key)), fill=categories[0])
        reason = (
            f"it is text with {len(categories)} different values, like a name or a date" if words else "it is empty"
        )
    progress.note(f"Left out column {name!r}: {reason}.")
    return None


def locate(interface: Classes | Quantities, table: Table) -> tuple[list[int], list[int] | None]:
    """The table's columns that hold the model's inputs, and those that hold its targets if it has them."""
    inputs = [column.name for column in interface.columns]
    targets = [interface.target] if isinstance(interface, Classes) else [target.name for target in interface.targets]
    if interface.named and table.named:
        has_targets = all(table.matching(name) for name in targets)
        if missing := [name for name in inputs if not table.matching(name)]:
            raise InputError(
                f"{table.path} has no column {missing[0]!r}, which the model needs. Its columns are: "
                f"{', '.join(table.names[:20])}."
            )
        return [table.find(name) for name in inputs], [table.find(name) for name in targets] if has_targets else None
    layouts = [list(interface.layout), [name for name in interface.layout if name not in targets], inputs]
    for layout in layouts:
        if len(layout) == len(table.names):
            return [layout.index(name) for name in inputs], [layout.index(name) for name in targets] if targets[
                0
            ] in layout else None
    raise InputError(
        f"{table.path} has {len(table.names)} columns, but the model takes {len(inputs)} inputs, "
        f"or the {len(interface.layout)} columns of its training table."
    )


def encode_inputs(interface: Classes | Quantities, table: Table, progress: Progress) -> Floats:
    parts, filled = [], []
    for spec, column in zip(interface.columns, locate(interface, table)[0], strict=True):
        if isinstance(spec, NumberColumn):
            numbers = table.numbers(column)
            missing = np.isnan(numbers)
            parts.append((np.where(missing, spec.fill, numbers)[:, np.newaxis] - spec.offset) / spec.scale)
        else:
            cells = table.columns[column]
            missing = np.array([is_missing(cell) for cell in cells])
            index = np.where(missing, spec.categories.index(spec.fill), _indices(cells, spec.categories))
            parts.append(index[:, np.newaxis] == np.arange(len(spec.categories)))
            if (index < 0).any():
                cell = cells[int(index.argmin())]
                progress.note(
                    f"{table.where(column, cell)}: {cell!r} was not seen in training. "
                    f"{(index < 0).sum()} such cell(s) count as no category."
                )
        if missing.any():
            filled.append(f"{spec.name} ({missing.sum()})")
    if filled:
        progress.note(
            f"{table.path}: missing cells take the training median or commonest category: {', '.join(filled)}."
        )
    return np.hstack(parts).astype(float)


def read_truth(interface: Classes | Quantities, table: Table, targets: list[int]) -> tuple[Floats, NDArray[np.bool_]]:
    """Each row's class index (-1 for a class that the model lacks) or target values, and whether it has them."""
    if isinstance(interface, Classes):
        labels = read_labels(table, targets[0])
        return _indices(labels, interface.labels).astype(float), np.array([bool(label) for label in labels])
    values = np.column_stack([table.numbers(column) for column in targets])
    return values, np.asarray(~np.isnan(values).any(axis=1))
