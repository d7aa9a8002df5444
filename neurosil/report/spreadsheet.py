"""CSV in which users' text stays text."""

import csv
import re
from collections.abc import Iterable, Sequence
from typing import TextIO


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. A sign alone, or on a number, is harmless."""
    return f"'{cell}" if re.match(r"[\t\r]|\s*(?:[=@]|[-+](?![0-9.]*(?:e[-+]?[0-9]+)?\Z))", cell) else cell


def write_csv(file: TextIO, rows: Iterable[Sequence[str | float | None]]) -> None:
    plain, quoting = (csv.writer(file, lineterminator="\n", quoting=how) for how in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    for row in rows:
        # A reader may take any of these for the end of a cell, which csv does not foresee.
        writer = quoting if any(isinstance(cell, str) and re.search("[\r\t;]", cell) for cell in row) else plain
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)
