"""A sheet of an .xlsx workbook, to a table."""

import datetime
import io
import re
import unicodedata
import zipfile
from collections.abc import Iterator
from functools import reduce
from itertools import islice
from typing import Any

from neurosil.core.errors import InputError
from neurosil.core.progress import Progress
from neurosil.files.layout import Row, batch_size, tabulate
from neurosil.files.source import Source
from neurosil.files.storage import number_text
from neurosil.files.table import Table, name_key

#: A workbook's cells are all held at once, in several forms.
MAX_WORKBOOK_CELLS = 10_000_000
_COLUMN = re.compile(rb"""\sr=["']([A-Za-z]{1,9})[0-9]""")
_ROW = re.compile(rb"""\sr=["'][A-Za-z]{0,9}([0-9]{1,12})["']""")
_ANY_CELL = re.compile(rb"[<:]c[\s/>]")
_FILLED_CELL = re.compile(rb"<(?:\w{1,20}:)?c(?:\s[^<>]*[^/<>])?>")


def _require_extent(source: Source, archive: zipfile.ZipFile) -> None:
    """The reader allots the whole rectangle up to the last cell, so one stray cell could ask for any amount."""
    for name in archive.namelist():
        if b"sheetData" in (content := archive.read(name)):
            cells = b"".join(_FILLED_CELL.findall(content))
            # A cell need not give its place. It then follows the one before, in a row that may give its own.
            unplaced = cells.count(b"<") > cells.count(b"r=")
            longest = max(len(_ANY_CELL.findall(row)) for row in content.split(b"row>")) if unplaced else 0
            cells = content if unplaced else cells
            letters = max(set(_COLUMN.findall(cells)), key=lambda found: (len(found), found.upper()), default=b"A")
            columns = reduce(lambda number, letter: 26 * number + letter - 64, letters.upper(), 0)
            rows = max(map(int, set(_ROW.findall(cells))), default=1)
            if (rows + content.count(b"row>") * unplaced) * (columns + longest) > MAX_WORKBOOK_CELLS:
                raise InputError(
                    f"{source} has a sheet that reaches to {letters.decode()}{rows}, and the limit is "
                    f"{MAX_WORKBOOK_CELLS:,} cells. Delete stray cells, or save the table as CSV."
                )


def cell_text(value: Any) -> str:
    if isinstance(value, float):
        return number_text(value)
    if isinstance(value, datetime.datetime) and value.time() == datetime.time():
        value = value.date()
    text = value.decode("utf-8", "replace") if isinstance(value, bytes) else "" if value is None else str(value)
    return unicodedata.normalize("NFC", text.replace("\0", "")).strip()


def read_workbook(
    source: Source, content: bytes, archive: zipfile.ZipFile, wanted: str | None, progress: Progress
) -> Table:
    """By default, the first visible sheet that is at least half as large as any: notes often come before the data."""
    from python_calamine import CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

    _require_extent(source, archive)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == SheetTypeEnum.WorkSheet]
        if wanted is None:
            names = [sheet.name for sheet in sheets if sheet.visible == SheetVisibleEnum.Visible]
        else:
            names = [sheet.name for sheet in sheets if name_key(sheet.name) == name_key(wanted)]
        loaded = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        sizes = [sheet.height * sheet.width for sheet in loaded]
        chosen = next((sheet for sheet, size in zip(loaded, sizes, strict=True) if 2 * size >= max(sizes)), None)
        cells = chosen.to_python(skip_empty_area=False) if chosen else []
    except KeyboardInterrupt, SystemExit, MemoryError:
        raise
    except BaseException as error:  # a panic of the reader is no Exception
        raise InputError(f"{source} is not an .xlsx workbook, or is damaged.") from error
    listed = ", ".join(repr(sheet.name) for sheet in sheets)
    if chosen is None:
        raise InputError(
            f"{source} has no {'visible sheet' if wanted is None else f'sheet {wanted!r}'}. Its sheets: {listed}."
        )

    def rows() -> Iterator[Row]:
        for line, values in enumerate(cells, start=1):
            if any(texts := list(map(cell_text, values))):
                yield Row(line, texts)

    filled, size = rows(), batch_size(max(chosen.width, 1))
    table = tabulate(source, iter(lambda: list(islice(filled, size)), []), progress)
    others = f" Its sheets are {listed}; to read another, add #NAME to the file's name." * (sum(map(bool, sizes)) > 1)
    progress.note(table.summary(f"in sheet {chosen.name!r}") + others)
    return table
