"""Tables whose rows have times."""

import contextlib
from collections.abc import Sequence
from dataclasses import replace
from datetime import datetime
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats, Ints
from neurosil.files.formats import read_data
from neurosil.files.table import Table

_DATES = (
    "%Y-%m-%d",
    "%Y/%m/%d",
    "%m/%d/%Y",
    "%d/%m/%Y",
    "%d.%m.%Y",
    "%d-%m-%Y",
    "%m/%d/%y",
    "%d/%m/%y",
    "%d %b %Y",
    "%d-%b-%Y",
    "%b %d, %Y",
)
_CLOCKS = (" %H:%M", " %H:%M:%S", " %H:%M:%S.%f", " %I:%M %p", " %I:%M:%S %p", "")


def _readings(cells: Sequence[str]) -> list[NDArray[np.datetime64]]:
    """The times under each spelling that fits all the cells."""
    readings = []
    for form in (date + clock for date in _DATES for clock in _CLOCKS):
        with contextlib.suppress(ValueError):
            times = [datetime.strptime(cell.replace("T", " ").removesuffix("Z"), form) for cell in cells]
            readings.append(np.array(times, "datetime64[us]"))
    return readings


def in_time_order(table: Table, progress: Progress) -> tuple[Table, Ints]:
    """Sorted by its first column of dates, if it has one; and where each row came from."""
    order = np.arange(len(table.lines))
    found = ((name, _readings(table.columns[k])) for k, name in enumerate(table.names) if not table.is_numeric(k))
    name, readings = next(((name, readings) for name, readings in found if readings), ("", []))
    if not readings:
        return table, order
    # Of day-first and month-first, the right reading is the one in which the rows lie closest in time.
    times = min(readings, key=lambda times: int(np.ptp(times.astype(np.int64))))
    if (times[1:] >= times[:-1]).all():
        return table, order
    # Rows of one date keep the file's direction, which matters where the clock has a column of its own.
    order = order[::-1] if (times[1:] <= times[:-1]).all() else np.argsort(times, kind="stable")
    progress.note(f"{table.path}: the rows are taken in the order of {name!r}.")
    rows = order.tolist()
    columns: list[Sequence[str]] = [[cells[k] for k in rows] for cells in map(list, table.columns)]
    parts = table.parts and [table.parts[k] for k in rows]
    return replace(table, columns=columns, lines=[table.lines[k] for k in rows], parts=parts), order


def read_hourly(path: Path, progress: Progress = SILENT) -> tuple[Floats, np.datetime64]:
    """A table of times and, in its last column, values: one value per hour, and the first hour.

    Rows may come in any order. Repeated hours are averaged and missing ones interpolated, as clock changes make both.
    """
    table = read_data(path, progress)
    if len(table.names) < 2:
        raise InputError(f"{path} needs a column of times and a column of values.")
    readings = [times.astype("datetime64[h]") for times in _readings(table.columns[0])]
    values = table.numbers(len(table.names) - 1)
    if not readings or np.isnan(values).all():
        raise InputError(f"{path} must start each row with a time, such as 2024-12-31 23:00, and end it with a number.")
    # Of day-first and month-first, the right reading is the one in which the hours follow each other.
    times = min(readings, key=lambda times: int(np.ptp(times.astype(int))))[~np.isnan(values)]
    hours, row_hour, counts = np.unique((times - times.min()).astype(int), return_inverse=True, return_counts=True)
    if hours[-1] >= 1.1 * len(hours) + 2:
        raise InputError(f"{path} is not hourly: it has values for {len(hours)} of its {hours[-1] + 1} hours.")
    if (missing := hours[-1] + 1 - len(hours)) or counts.max() > 1:
        progress.note(f"{path}: averaged {(counts > 1).sum()} repeated hour(s) and interpolated {missing} missing.")
    return np.interp(
        np.arange(hours[-1] + 1), hours, np.bincount(row_hour, values[~np.isnan(values)]) / counts
    ), times.min()
