"""Delimited text as people save it, to named columns of cells."""

import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cached_property
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.files.cells import (
    LARGEST_NUMBER,
    decimal_marks,
    is_missing,
    is_number,
    lacks_number,
    plain_numbers,
    to_number,
)
from neurosil.files.text import read_text

_SAMPLE_ROWS, _MOST_REMARKS = 200, 100
_TOTALS = {"total", "totals", "total:", "grand total", "sum", "mean", "average"}


def name_key(name: str) -> str:
    """Names match whatever their letter case and spacing."""
    return " ".join(name.casefold().replace("_", " ").split())


@dataclass(frozen=True)
class Table:
    path: Path
    #: The header, or "column 1" and so on if the table is not `named`.
    names: list[str]
    named: bool
    columns: list[Sequence[str]]
    #: Each row's line in the file.
    lines: list[int]
    #: What a format says of itself: its target columns, their task, and whether each row is to train, validate or test.
    targets: tuple[int, ...] = ()
    task: str | None = None
    parts: list[str] | None = None

    def find(self, wanted: str | int) -> int:
        """A column's index, from its name or its number from 1."""
        text = unicodedata.normalize("NFC", str(wanted).strip())
        found = self.matching(text)
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named {text!r}. Rename them, or give a number.")
        if found:
            return found[0]
        if text.isdecimal() and 1 <= int(text) <= len(self.names):
            return int(text) - 1
        close = get_close_matches(text, self.names, 1) if self.named else []
        known = ", ".join(self.names[:20]) + (", ..." if len(self.names) > 20 else "")
        hint = (
            f"Its columns are: {known}."
            if self.named
            else f"It has no header; give a number from 1 to {len(self.names)}."
        )
        raise InputError(
            f"{self.path} has no column {text!r}. " + (f"Did you mean {close[0]!r}? " if close else "") + hint
        )

    def find_all(self, wanted: Iterable[str | int]) -> list[int]:
        """As `find`. An item that names no column may be several, parted by commas."""
        items = [[item] if self.matching(str(item)) else str(item).split(",") for item in wanted]
        return list(dict.fromkeys(self.find(name) for names in items for name in names))

    @cached_property
    def _by_key(self) -> dict[str, list[int]]:
        columns: dict[str, list[int]] = {}
        for k, name in enumerate(self.names):
            columns.setdefault(name_key(name), []).append(k)
        return columns

    def matching(self, name: str) -> list[int]:
        alike = self._by_key.get(name_key(name), [])
        return [k for k in alike if self.names[k] == name] or alike

    def where(self, column: int, cell: str) -> str:
        return f"{self.path}, line {self.lines[self.columns[column].index(cell)]}, column {self.names[column]!r}"

    def is_numeric(self, column: int) -> bool:
        """Mostly numbers. The odd word among them is a fault for `numbers` to name, and no reason for categories."""
        if self._plain[column] is not None:
            return True
        counts = {cell: n for cell, n in Counter(self.columns[column]).items() if not lacks_number(cell)}
        numeric = {cell: n for cell, n in counts.items() if is_number(cell)}
        # A few levels such as 2, 3, 4 and "5 or more" are categories, if each word is common.
        levels = len(counts) <= 10 and all(n > 1 for n in counts.values()) and len(numeric) < len(counts)
        return 2 * sum(numeric.values()) > sum(counts.values()) and not levels

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks({cell for column in self.columns for cell in column})

    @cached_property
    def _plain(self) -> list[Floats | None]:
        """The columns that are ordinary numbers throughout, which is most, and need no look at each cell."""
        if any(is_number(cell) for column in self.columns if "," in "".join(column) for cell in column if "," in cell):
            return [None] * len(self.columns)  # 3.750 may be thousands here
        return [plain_numbers(column) for column in self.columns]

    def numbers(self, column: int) -> Floats:
        """NaN where a value is missing."""
        if (plain := self._plain[column]) is not None:
            return plain
        cells = [cell for cell in dict.fromkeys(self.columns[column]) if not lacks_number(cell)]
        marks = decimal_marks(cells)
        if not marks and any("," in cell or "." in cell for cell in cells):
            marks = self._decimal_marks
            if len(marks) != 1 and (cell := next((c for c in cells if "," in c and is_number(c)), None)):
                raise InputError(
                    f"{self.where(column, cell)}: the comma in {cell!r} may mark decimals or thousands. "
                    "Save the numbers with decimal points and no thousands separator."
                )
        values = {cell: to_number(cell, "," if marks == {","} else ".") for cell in cells}
        for cell, value in values.items():
            if value is None or abs(value) > LARGEST_NUMBER:
                raise InputError(
                    f"{self.where(column, cell)}: {cell!r} is not a usable number. Correct it, or empty the cell."
                )
        return np.array([values.get(cell, np.nan) for cell in self.columns[column]], float)


class _Row(NamedTuple):
    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """The number of cells up to the last filled one."""
        return next(k for k in range(len(self.cells), 0, -1) if self.cells[k - 1])


def _rows(text: str, delimiter: str) -> Iterator[_Row]:
    """Rows with something in them. A blank as the delimiter stands for any run of blanks and tabs."""
    lines = io.StringIO(text) if delimiter != " " else (line.replace("\t", " ").strip() for line in io.StringIO(text))
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    for cells in reader:
        cells = [cell.strip() for cell in cells]
        if any(cells):
            yield _Row(reader.line_num, cells)


def _choose_delimiter(text: str) -> str:
    """The one that cuts the most rows to a common width and, of those, finds the most numbers."""

    def merit(delimiter: str) -> tuple[int, int]:
        try:
            rows = list(islice(_rows(text[: 1 << 22], delimiter), _SAMPLE_ROWS))
        except csv.Error:  # a long row is one overlong field to the wrong delimiter
            return 0, 0
        widths = Counter(len(row.cells) for row in rows)
        if not widths or widths.most_common(1)[0][0] == 1:
            return 0, 0
        return widths.most_common(1)[0][1], sum(is_number(cell) for row in rows[:20] for cell in row.cells)

    return max("\t;,| ", key=merit)


def _is_header(first: list[str], rest: list[_Row]) -> bool:
    if len(first) > 2 and [cell for cell in first if cell] in (
        [str(k) for k in range(n)] for n in (len(first), len(first) - 1)
    ):
        return bool(rest)  # pandas numbers the columns that have no names
    below = [[row.cells[k] for row in rest[:_SAMPLE_ROWS] if k < len(row.cells)] for k in range(len(first))]
    numeric = [
        k for k, cells in enumerate(below) if 2 * sum(map(is_number, cells)) > sum(not lacks_number(c) for c in cells)
    ]
    if numeric:
        has_word = any(not (is_number(first[k]) or lacks_number(first[k])) for k in numeric)
        return has_word or _has_numbers_as_names(first, below, numeric)
    return not any(map(is_number, first)) and not any(cell in cells for cell, cells in zip(first, below, strict=True))


def _has_numbers_as_names(first: list[str], below: list[list[str]], numeric: list[int]) -> bool:
    """Such as wavelengths: the numbers rise along the row, and its words head columns that never hold them."""
    numbers = [to_number(first[k], ".") for k in numeric]
    words = [k for k in range(len(first)) if k not in numeric and not is_missing(first[k])]
    rising = len(numbers) > 4 and None not in numbers and bool((np.diff(np.array(numbers, float)) > 0).all())
    return rising and bool(words) and all(first[k] not in below[k] for k in words) and len(below[0]) >= 20


def _body(path: Path, rows: list[_Row], progress: Progress) -> tuple[list[_Row], int]:
    """The header and the data, without the text above and below them, and their number of columns."""
    usual = Counter(len(row.cells) for row in reversed(rows)).most_common(1)[0][0]
    width = max(row.reach for row in rows if len(row.cells) == usual)

    def fits(row: _Row) -> bool:
        return row.reach <= width <= len(row.cells)

    def is_remark(row: _Row) -> bool:
        """A title or a footnote, which a spreadsheet pads with empty cells."""
        return not is_number(row.filled[0]) and (
            len(row.filled) == 1 < width or (not fits(row) and 2 * len(row.filled) <= width)
        )

    def is_title(k: int) -> bool:
        above_header = not fits(rows[k]) and _is_header(rows[k + 1].cells[:width], rows[k + 2 : k + _SAMPLE_ROWS])
        return is_remark(rows[k]) or above_header

    def is_footnote(k: int) -> bool:
        """A word that the table uses higher up is a label on a row of missing cells."""
        word = rows[k].filled[0]
        return (is_remark(rows[k]) or name_key(word) in _TOTALS) and not any(word in row.cells for row in rows[:k])

    start, stop = 0, len(rows)
    while start < min(stop - 1, _MOST_REMARKS) and is_title(start):
        start += 1
    while stop > max(start + 1, len(rows) - _MOST_REMARKS) and is_footnote(stop - 1):
        stop -= 1
    if skipped := rows[:start] + rows[stop:]:
        progress.note(
            f"{path}: skipped as a title, a total or a footnote: "
            f"line {', '.join(str(row.line) for row in skipped[:10])}."
        )
    rows = rows[start:stop]
    for row in rows:
        if not fits(row):
            raise InputError(f"{path}, line {row.line}: {len(row.cells)} cells, where the table has {width} columns.")
    return rows, width


def read_table(path: Path, progress: Progress = SILENT) -> Table:
    return parse_table(path, read_text(path), progress)


def parse_table(path: Path, text: str, progress: Progress) -> Table:
    text = unicodedata.normalize("NFC", text)
    try:
        rows = list(_rows(text, _choose_delimiter(text)))
    except csv.Error as error:
        raise InputError(f"{path} cannot be read as a table: {error}. Is a quotation mark left open?") from error
    if not rows:
        raise InputError(f"{path} has no rows.")
    rows, width = _body(path, rows, progress)
    first = rows[0].cells[:width]
    named = _is_header(first, rows[1 : _SAMPLE_ROWS + 1])
    if named:
        rows = [row for row in rows if row.cells[:width] != first]  # files joined end to end repeat it
        first[0] = first[0].removeprefix("# ")
    if not rows:
        raise InputError(f"{path} has a header but no rows.")
    columns = list(zip(*(row.cells[:width] for row in rows), strict=True))
    kept = [k for k in range(width) if any(columns[k]) or (named and first[k])]
    names = [first[k] if named and first[k] else f"column {n}" for n, k in enumerate(kept, start=1)]
    return Table(path, names, named, [columns[k] for k in kept], [row.line for row in rows])
