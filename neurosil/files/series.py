"""An hourly series from a user's table."""

import contextlib
from datetime import datetime
from pathlib import Path

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.files.formats import read_data

_DATES, _CLOCKS = ("%Y-%m-%d", "%Y/%m/%d", "%m/%d/%Y", "%d/%m/%Y", "%d.%m.%Y", "%d-%m-%Y"), (" %H:%M", " %H:%M:%S")


def read_hourly(path: Path, progress: Progress = SILENT) -> tuple[Floats, np.datetime64]:
    """A table of times and, in its last column, values: one value per hour, and the first hour.

    Rows may come in any order. Repeated hours are averaged and missing ones interpolated, as clock changes make both.
    """
    table = read_data(path, progress)
    if len(table.names) < 2:
        raise InputError(f"{path} needs a column of times and a column of values.")
    cells, readings = [cell.replace("T", " ") for cell in table.columns[0]], []
    for form in (date + clock for date in _DATES for clock in _CLOCKS):
        with contextlib.suppress(ValueError):
            readings.append(np.array([datetime.strptime(cell, form) for cell in cells], "datetime64[h]"))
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
