"""CSV in which users' text stays text."""

import csv
import re
from collections.abc import Sequence
from typing import TextIO


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. A sign alone, or on a number, is harmless."""
    return f"'{cell}" if re.match(r"[\t\r]|\s*(?:[=@]|[-+](?![0-9.]*(?:e[-+]?[0-9]+)?\Z))", cell) else cell


def write_csv(file: TextIO, rows: Sequence[Sequence[str | float | None]]) -> None:
    plain, quoting = (csv.writer(file, lineterminator="\n", quoting=how) for how in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL))
    words = {cell for row in rows for cell in row if isinstance(cell, str)}
    texts: dict[str | float | None, str] = {word: _as_text(word) for word in words}
    # A reader may take any of these for the end of a cell, which csv does not foresee.
    odd = {word for word in words if re.search("[\r\t;]", word)}
    for row in rows:
        (plain if odd.isdisjoint(row) else quoting).writerow(map(texts.get, row, row, strict=True))
