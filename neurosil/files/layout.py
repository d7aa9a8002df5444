"""Finding the table among the rows of a file or a sheet: its header, and the titles and footnotes around it."""

from collections import Counter, deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from typing import NamedTuple

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.progress import Progress
from neurosil.files.cells import is_missing, is_number, lacks_number, to_number
from neurosil.files.source import Source
from neurosil.files.storage import Packed, require_table_size
from neurosil.files.table import Table, name_key

_SAMPLE_ROWS, _MOST_REMARKS, _SAMPLE_CELLS, _BATCH_CELLS = 200, 100, 20_000, 5_000
_TOTALS = {"total", "totals", "total:", "grand total", "sum", "mean", "average"}


class Row(NamedTuple):
    """A row with something in it."""

    line: int
    cells: list[str]

    @property
    def filled(self) -> list[str]:
        return [cell for cell in self.cells if cell]

    @property
    def reach(self) -> int:
        """The number of cells up to the last filled one."""
        return next(k for k in range(len(self.cells), 0, -1) if self.cells[k - 1])


@dataclass(frozen=True)
class Block:
    """Rows with the same number of cells, column by column. Most of a long file passes in this form, for speed."""

    lines: Sequence[int]
    columns: list[list[str]]

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Row]:
        return (Row(line, cells) for line, *cells in zip(self.lines, *self.columns, strict=True))


type Batch = list[Row] | Block


def batch_size(width: int) -> int:
    return max(_MOST_REMARKS, _BATCH_CELLS // width)


def _columns_below(width: int, rest: list[Row]) -> tuple[list[list[str]], list[int]]:
    """The first cells of each column, and the columns that are mostly numbers."""
    rest = rest[: max(5, min(_SAMPLE_ROWS, _SAMPLE_CELLS // width))]
    below = [[row.cells[k] for row in rest if k < len(row.cells)] for k in range(width)]
    return below, [k for k, cells in enumerate(below) if _mostly_numbers(cells)]


def _mostly_numbers(cells: list[str]) -> bool:
    needed = (len(cells) - sum(map(lacks_number, cells))) // 2 + 1
    return len(list(islice(filter(is_number, cells), needed))) == needed


def _is_units(cells: list[str], rest: list[Row]) -> bool:
    """A second line of the header: it has words over numbers, and nothing that the columns hold further down."""
    below, numeric = _columns_below(len(cells), rest)
    filled = [k for k, cell in enumerate(cells) if not lacks_number(cell)]
    over_numbers = [cells[k] for k in filled if k in numeric]
    return (
        bool(over_numbers)
        and not any(char.isdigit() for cell in over_numbers for char in cell[:1])
        and not any(is_number(cells[k]) or cells[k] in below[k] for k in filled)
    )


def _is_header(first: list[str], rest: list[Row]) -> bool:
    if len(first) > 2 and [cell for cell in first if cell] in (
        [str(k) for k in range(n)] for n in (len(first), len(first) - 1)
    ):
        return bool(rest)  # pandas numbers the columns that have no names
    below, numeric = _columns_below(len(first), rest)
    if numeric:
        words = [k for k in numeric if not (is_number(first[k]) or lacks_number(first[k]))]
        numbers = [to_number(first[k], ".") for k in numeric if is_number(first[k])]
        # One word among numbers is a fault in the first row, unless those numbers are names, such as years.
        rising = None not in numbers and bool((np.diff(np.array(numbers, float)) > 0).all())
        named = len(words) >= len(numbers) or (rising and all(first[k] not in below[k] for k in range(len(first))))
        return bool(words and named) or _has_numbers_as_names(first, rest, below, numeric)
    return not any(map(is_number, first)) and not any(cell in cells for cell, cells in zip(first, below, strict=True))


def _has_numbers_as_names(first: list[str], rest: list[Row], below: list[list[str]], numeric: list[int]) -> bool:
    """Such as wavelengths: the numbers rise along the row, and its words head columns that never hold them."""
    numbers = [to_number(first[k], ".") for k in numeric]
    words = [k for k in range(len(first)) if k not in numeric and not is_missing(first[k])]
    rising = len(numbers) > 4 and None not in numbers and bool((np.diff(np.array(numbers, float)) > 0).all())
    return rising and bool(words) and all(first[k] not in below[k] for k in words) and len(rest) >= 20


class _Frame:
    """The shape of the table, as its first rows show it."""

    def __init__(self, top: list[Row]) -> None:
        #: Most rows have this many cells, and fill no more than `width` of them.
        self.usual = Counter(len(row.cells) for row in reversed(top)).most_common(1)[0][0]
        self.width = max(row.reach for row in top if len(row.cells) == self.usual)

    def fits(self, row: Row) -> bool:
        return len(row.cells) == self.usual or row.reach <= self.width <= len(row.cells)

    def block(self, source: Source, rows: Iterable[Row], header: list[str] | None) -> Block:
        """Each row at the usual length. Files joined end to end repeat the header, which is left out."""
        lines, body = [], []
        for row in rows:
            cells = row.cells
            if len(cells) != self.usual:
                if not self.fits(row):
                    raise InputError(
                        f"{source}, line {row.line}: {len(cells)} cells, where the table has {self.width} columns."
                    )
                cells = (cells + [""] * self.usual)[: self.usual]
            if cells != header:
                body.append(cells)
                lines.append(row.line)
        return Block(lines, list(map(list, zip(*body, strict=True))))

    def is_remark(self, row: Row) -> bool:
        """A title or a footnote, which a spreadsheet pads with empty cells."""
        filled = row.filled
        return not is_number(filled[0]) and (
            len(filled) == 1 < self.width or (not self.fits(row) and 2 * len(filled) <= self.width)
        )

    def titles(self, rows: list[Row]) -> int:
        def is_title(k: int) -> bool:
            if self.is_remark(rows[k]):
                return True
            # Text with a comma in it, or a label and its value. Either is shorter than the header that follows.
            is_short = not self.fits(rows[k]) or (
                len(rows[k].filled) < len(rows[k + 1].filled) and not is_number(rows[k].filled[0])
            )
            below = next(
                (j for j in range(k + 1, last + 1) if 2 * len(rows[j].filled) > self.width and self.fits(rows[j])), last
            )
            return is_short and _is_header(rows[below].cells[: self.width], rows[below + 1 : below + _SAMPLE_ROWS])

        last = min(len(rows) - 1, _MOST_REMARKS)
        return next((k for k in range(last) if not is_title(k)), last)

    def footnotes(self, rows: list[Row], top: list[Row]) -> int:
        def is_footnote(k: int) -> bool:
            """A word that the table uses higher up is a label on a row of missing cells."""
            word, line = rows[k].filled[0], rows[k].line
            above = (row for row in (*top, *rows) if row.line < line)
            return (self.is_remark(rows[k]) or name_key(word) in _TOTALS) and not any(
                word in row.cells for row in above
            )

        most = min(len(rows) - 1, _MOST_REMARKS)
        return next((count for count in range(most) if not is_footnote(-1 - count)), most)


def _names_rows(cells: list[str]) -> bool:
    """R and pandas write such a column with no cell at all in the header."""
    return len(set(cells)) == len(cells) and (all(map(str.isdecimal, cells)) or not any(map(is_number, cells)))


def tabulate(source: Source, batches: Iterator[Batch], progress: Progress) -> Table:
    """Only the first and the last rows are held as they are. Those between pass into the columns, batch by batch."""
    top, count = list[Row](), _SAMPLE_ROWS + 2 * _MOST_REMARKS
    while len(top) < count and (batch := next(batches, None)) is not None:
        top += batch
    top, beyond = top[:count], top[count:]
    if not top:
        raise InputError(f"{source} has no rows.")
    frame = _Frame(top)
    require_table_size(source, len(top), frame.usual)
    start = frame.titles(top)
    skipped, held = top[:start], top[start:]
    if len(held) > 2 and len(held[0].cells) == frame.usual - 1 and _names_rows([row.cells[0] for row in held[1:-1]]):
        held[0].cells.insert(0, "")
    first = (held[0].cells + [""] * frame.usual)[: frame.usual]
    named = _is_header(first[: frame.width], held[1 : _SAMPLE_ROWS + 1])
    if named and len(held) > 2 and _is_units(held[1].cells[: frame.width], held[2:]):
        progress.note(f"{source}: skipped line {held.pop(1).line}, as units or a second header.")
    columns, lines = [Packed() for _ in first], list[int]()

    def store(batch: Batch) -> None:
        if isinstance(batch, list) or len(batch.columns) != frame.usual or (named and first[0] in batch.columns[0]):
            batch = frame.block(source, batch, first if named else None)
        lines.extend(batch.lines)
        require_table_size(source, len(lines), frame.usual)
        for column, part in zip(columns, batch.columns, strict=False):
            column.extend(part)

    waiting = deque[Batch]([held + beyond])
    for batch in filter(None, batches):
        waiting.append(batch)
        while sum(map(len, waiting)) - len(waiting[0]) >= _MOST_REMARKS:
            store(waiting.popleft())
    held = list(chain.from_iterable(waiting))
    stop = len(held) - frame.footnotes(held, top)
    store(held[:stop])
    if skipped := skipped + held[stop:]:
        places = ", ".join(str(row.line) for row in skipped[:10])
        progress.note(f"{source}: skipped as a title, a total or a footnote: line {places}.")
    if not lines:
        raise InputError(f"{source} has a header but no rows.")
    return _without_empty_columns(source, [first[0].removeprefix("# "), *first[1:]] if named else None, columns, lines)


def _without_empty_columns(
    source: Source, header: list[str] | None, columns: Sequence[Packed], lines: list[int]
) -> Table:
    kept = [k for k, column in enumerate(columns) if (header and header[k]) or any(column)]
    names = [header[k] if header and header[k] else f"column {n}" for n, k in enumerate(kept, start=1)]
    return Table(source, names, bool(header), [columns[k] for k in kept], lines, places=(*kept, len(columns)))
