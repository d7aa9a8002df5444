"""Delimited text as people save it, to a table."""

import contextlib
import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterator
from itertools import chain, islice

from neurosil.core.errors import InputError
from neurosil.core.progress import Progress
from neurosil.files.cells import is_number
from neurosil.files.layout import Row, tabulate
from neurosil.files.source import Source
from neurosil.files.storage import require_table_size
from neurosil.files.table import Table

_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 1 << 20
_LONGEST_LINE = 1 << 22
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "blanks"}


def _pieces(source: Source, text: str) -> Iterator[io.StringIO]:
    """Whole lines, a few at a time, since a StringIO takes four bytes for each character."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _SAMPLE_CHARACTERS // 8) + 1 or len(text)
        if stop - start > _LONGEST_LINE + _SAMPLE_CHARACTERS // 8:
            raise InputError(f"{source} has a line that is longer than the limit of {_LONGEST_LINE:,} characters.")
        yield io.StringIO(text[start:stop])
        start = stop


def _rows(source: Source, text: str, delimiter: str) -> Iterator[Row]:
    """A blank as the delimiter stands for any run of blanks and tabs."""
    lines: Iterator[str] = chain.from_iterable(_pieces(source, text))
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    line = 1
    for given in reader:
        if reader.line_num > line and _has_swallowed_rows(given, delimiter):
            raise csv.Error(f"the cell that starts in line {line} runs on into the next rows")
        cells = list(map(str.strip, given))
        if any(cells):
            yield Row(line, cells)
        line = reader.line_num + 1


def _has_swallowed_rows(cells: list[str], delimiter: str) -> bool:
    """A quoted cell may have several lines, but not ones that are rows of the table."""
    inner = (line.split(delimiter) for cell in cells for line in cell.split("\n")[1:])
    return any(len(parts) == len(cells) > 1 and any(map(is_number, parts)) for parts in inner)


def _choose_delimiter(source: Source, text: str) -> tuple[str, int]:
    """The one that cuts the most rows to a common width and, of those, finds the most numbers; and that width."""
    sample = text[: text.find("\n", _SAMPLE_CHARACTERS) + 1 or _LONGEST_LINE]

    def merit(delimiter: str) -> tuple[int, int, int]:
        rows: list[Row] = []
        with contextlib.suppress(csv.Error):  # a long row is one overlong field to the wrong delimiter
            rows.extend(islice(_rows(source, sample, delimiter), _SAMPLE_ROWS))
        width, even = next(iter(Counter(len(row.cells) for row in rows).most_common(1)), (1, 0))
        return (
            (0, 0, 1) if width == 1 else (even, sum(is_number(c) for row in rows[:20] for c in row.cells[:200]), width)
        )

    merits = {delimiter: merit(delimiter) for delimiter in _DELIMITERS}
    best = max(merits, key=lambda delimiter: merits[delimiter][:2])
    return best, merits[best][2]


def parse_table(source: Source, text: str, progress: Progress) -> Table:
    text = unicodedata.normalize("NFC", text)
    delimiter, width = _choose_delimiter(source, text)
    require_table_size(source, text.count("\n") - text.count("\n\n") - 1, width)
    try:
        table = tabulate(source, _rows(source, text, delimiter), progress)
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table: {error}. Is a quotation mark left open?") from error
    progress.note(table.summary(f"parted by {_DELIMITERS[delimiter]}" if width > 1 else ""))
    return table
