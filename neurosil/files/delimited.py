"""Delimited text as people save it, to a table."""

import contextlib
import csv
import io
import unicodedata
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import chain, islice

from neurosil.core.errors import InputError
from neurosil.core.progress import Progress
from neurosil.files.cells import is_number
from neurosil.files.layout import Batch, Block, Row, batch_size, tabulate
from neurosil.files.source import Source
from neurosil.files.storage import require_table_size
from neurosil.files.table import Table

#: A row's cells as they were written, and the line on which it ends.
type _Record = tuple[list[str], int]
_SAMPLE_ROWS, _SAMPLE_CHARACTERS = 200, 1 << 20
_LONGEST_LINE, _PIECE_CHARACTERS = 1 << 22, 1 << 16
# A piece of a wider table has so few lines that its columns would be mostly overhead.
_WIDEST_CUT = 500
_BLANKS = [char for char in map(chr, range(128)) if char.isspace() and char != "\n"]
_DELIMITERS = {"\t": "tabs", ";": "semicolons", ",": "commas", "|": "bars", " ": "blanks"}


def _pieces(source: Source, text: str) -> Iterator[str]:
    """Whole lines, a few at a time, since a StringIO takes four bytes for each character."""
    start = 0
    while start < len(text):
        stop = text.find("\n", start + _PIECE_CHARACTERS) + 1 or len(text)
        if stop - start > _LONGEST_LINE + _PIECE_CHARACTERS:
            raise InputError(f"{source} has a line that is longer than the limit of {_LONGEST_LINE:,} characters.")
        yield text[start:stop]
        start = stop


def _records(source: Source, text: str, delimiter: str, line: int = 1) -> Iterator[_Record]:
    """A blank as the delimiter stands for any run of blanks and tabs."""
    lines: Iterator[str] = chain.from_iterable(map(io.StringIO, _pieces(source, text)))
    if delimiter == " ":
        lines = (line.replace("\t", " ").strip() for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    return ((cells, line - 1 + reader.line_num) for cells in reader)


def _rows(records: Iterable[_Record], delimiter: str, line: int = 1) -> Iterator[Row]:
    for given, last_line in records:
        if last_line > line and _has_swallowed_rows(given, delimiter):
            raise csv.Error(f"the cell that starts in line {line} runs on into the next rows")
        cells = list(map(str.strip, given))
        if any(cells):
            yield Row(line, cells)
        line = last_line + 1


def _block(line: int, columns: list[list[str]]) -> Block | None:
    """Of lines that follow each other, unless one is empty."""
    filled = columns and (all(columns[0]) or all(map(any, zip(*columns, strict=True))))
    return Block(range(line, line + len(columns[0])), columns) if filled else None


def _stripped(columns: Iterable[Iterable[str]]) -> list[list[str]]:
    return [list(map(str.strip, column)) for column in columns]


def _parsed_batches(records: Iterator[_Record], delimiter: str, width: int, line: int = 1) -> Iterator[Batch]:
    while some := list(islice(records, batch_size(width))):
        given, last_lines = zip(*some, strict=True)
        even = last_lines[-1] == line + len(some) - 1 and len(set(map(len, given))) == 1
        block = _block(line, _stripped(zip(*given, strict=True))) if even else None
        yield block or list(_rows(some, delimiter, line))
        line = last_lines[-1] + 1


def _cut(piece: str, delimiter: str, width: int, line: int) -> Block | None:
    """Lines with no quotation mark, if each has `width` cells. Cutting all at once is three times as fast as `csv`."""
    count, cells = piece.count("\n"), piece.replace("\n", f"{delimiter}\n{delimiter}").split(delimiter)
    if cells.pop() or len(cells) != count * (width + 1) or cells[width :: width + 1].count("\n") != count:
        return None
    columns = [cells[k :: width + 1] for k in range(width)]
    bare = piece.isascii() and not any(blank in piece for blank in _BLANKS if blank != delimiter)
    return _block(line, columns if bare else _stripped(columns))


def _batches(source: Source, text: str, delimiter: str, width: int) -> Iterator[Batch]:
    if '"' in text or delimiter == " " or width > _WIDEST_CUT:
        yield from _parsed_batches(_records(source, text, delimiter), delimiter, width)
        return
    line = 1
    for piece in _pieces(source, text):
        block = _cut(piece, delimiter, width, line) if len(piece) < 2 * _PIECE_CHARACTERS else None
        yield from (
            [block] if block else _parsed_batches(_records(source, piece, delimiter, line), delimiter, width, line)
        )
        line += piece.count("\n")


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
            rows.extend(islice(_rows(_records(source, sample, delimiter), delimiter), _SAMPLE_ROWS))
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
        table = tabulate(source, _batches(source, text, delimiter, width), progress)
    except csv.Error as error:
        raise InputError(f"{source} cannot be read as a table: {error}. Is a quotation mark left open?") from error
    progress.note(table.summary(f"parted by {_DELIMITERS[delimiter]}" if width > 1 else ""))
    return table
