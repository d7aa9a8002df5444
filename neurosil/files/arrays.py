"""Arrays and DataFrames, in Python or in .npy and .npz files, to a table."""

import io
import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.records import DAMAGED_ARCHIVE
from neurosil.files.source import Source
from neurosil.files.storage import Numbers, require_table_size
from neurosil.files.table import Table
from neurosil.files.workbook import cell_text

_INPUT_KEYS = ("x", "data", "inputs", "features", "images", "arr0")
_TARGET_KEYS = ("y", "target", "targets", "label", "labels", "arr1")
_PART_KEYS = {"train": "train", "val": "validation", "valid": "validation", "validation": "validation", "test": "test"}


def _column(source: Source, values: NDArray[Any]) -> Sequence[str]:
    if values.dtype.kind in "iuf":
        with np.errstate(invalid="ignore", over="ignore"):
            return Numbers(values.astype(float))
    if values.dtype.kind in "cV":
        raise InputError(f"{source} holds values of the type {values.dtype}, which are neither real numbers nor text.")
    cells = values.astype(str) if values.dtype.kind == "M" else values
    return ["" if text == "NaT" else text for text in map(cell_text, cells.tolist())]


def _columns(source: Source, data: Any) -> tuple[list[str] | None, list[NDArray[Any]]]:
    """The names, if there are any, and the columns. Each sample is flattened, as an image is by a network."""
    if hasattr(data, "to_frame") and data.name is not None:
        data = data.to_frame()
    if hasattr(data, "columns") or isinstance(data, Mapping):
        items = list(data.items()) if hasattr(data, "items") else [(name, data[name]) for name in data.columns]
        names, columns = [name for name, _ in items], [np.asarray(values) for _, values in items]
        if any(column.ndim != 1 for column in columns):
            raise InputError(f"{source} must have one value for each row in each column.")
        return None if names == list(range(len(names))) else list(map(cell_text, names)), columns
    try:
        if hasattr(data, "toarray"):
            require_table_size(source, *data.shape)
        array = np.asarray(data.toarray() if hasattr(data, "toarray") else data)
    except InputError:
        raise
    except (ValueError, TypeError, RuntimeError) as error:
        raise InputError(f"{source} is not a table: its rows must be equally long.") from error
    if not array.ndim:
        raise InputError(f"{source} is not a table. Give a file, an array, a DataFrame, or a pair (X, y) of them.")
    if array.dtype.names:
        return _columns(source, {name: array[name] for name in array.dtype.names})
    require_table_size(source, len(array), math.prod(array.shape[1:]))
    return None, list(array.reshape(len(array), math.prod(array.shape[1:])).T)


def from_python(source: Source, data: Any) -> Table:
    """One table, or a pair of inputs and targets."""
    is_pair = isinstance(data, tuple) and len(data) == 2
    names, columns = _columns(source, data[0] if is_pair else data)
    named, inputs = names is not None, len(columns)
    names = [(names and names[k]) or (f"x{k + 1}" if is_pair else f"column {k + 1}") for k in range(inputs)]
    task = None
    if is_pair:
        given, targets = _columns(source, data[1])
        if (
            len(targets) > 1
            and all(np.isin(each, (0, 1)).all() for each in targets)
            and (np.sum(targets, axis=0) == 1).all()
        ):
            given, targets, task = (
                ["class"],
                [np.array(given or range(len(targets)))[np.argmax(targets, axis=0)]],
                "classify",
            )
        names += given or (["y"] if len(targets) == 1 else [f"y{k + 1}" for k in range(len(targets))])
        columns += targets
    if len(lengths := set(map(len, columns))) > 1:
        raise InputError(f"{source} has columns of different lengths: {min(lengths)} and {max(lengths)} rows.")
    if not inputs or not len(columns[0]):
        raise InputError(f"{source} has no rows.")
    require_table_size(source, len(columns[0]), len(columns))
    cells = [_column(source, column) for column in columns]
    return Table(source, names, named, cells, range(1, len(cells[0]) + 1), tuple(range(inputs, len(names))), task)


def load_arrays(source: Source, content: bytes) -> Any:
    """The array of an .npy, or a dict of those in an .npz."""
    try:
        loaded = np.load(io.BytesIO(content), allow_pickle=False)
        return loaded if isinstance(loaded, np.ndarray) else {key: np.asarray(loaded[key]) for key in loaded}
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{source} is damaged, or holds Python objects, which are never unpickled.") from error


def from_archive(source: Source, arrays: Mapping[str, NDArray[Any]]) -> Table:
    """One array; X and y; x_train, y_train, x_test and so on; or a column under each name."""
    if "manifest" in arrays:
        raise InputError(f"{source} is a saved model, not a table.")
    if len(arrays) == 1:
        return from_python(source, *arrays.values())
    by_key = {key.lower().replace("_", ""): array for key, array in arrays.items()}

    def pair(part: str) -> list[NDArray[Any]]:
        spellings = [
            [k for key in keys for k in (key + part, part + key) if k in by_key] for keys in (_INPUT_KEYS, _TARGET_KEYS)
        ]
        return [by_key[found[0]] for found in spellings if found] if spellings[0] else []

    if (len(whole := pair("")) == 2 and len(arrays) == 2) or (whole and whole[0].ndim > 1):
        return from_python(source, tuple(whole) if len(whole) == 2 else whole[0])
    parts = {name: found for key, name in _PART_KEYS.items() if len(found := pair(key)) == 2}
    if not parts:
        if any(array.ndim != 1 for array in arrays.values()):
            raise InputError(f"{source} holds {', '.join(arrays)}. Name the inputs X and the targets y.")
        return from_python(source, arrays)
    try:
        joined = tuple(np.concatenate(side) for side in zip(*parts.values(), strict=True))
        roles = [name for name, (x, y) in parts.items() for _ in zip(x, y, strict=True)]
    except (ValueError, TypeError) as error:
        raise InputError(f"{source}: the shapes of its parts do not fit each other.") from error
    return replace(from_python(source, joined), parts=roles if "train" in parts else None)
