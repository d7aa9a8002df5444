"""A table: named columns of cells, and the numbers that they hold."""

import unicodedata
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import cached_property
from itertools import islice

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.records import Floats
from neurosil.files.cells import (
    LARGEST_NUMBER,
    decimal_marks,
    is_missing,
    is_number,
    lacks_number,
    plain_numbers,
    shared_unit,
    to_number,
)
from neurosil.files.source import Source
from neurosil.files.storage import Numbers, holds

_UNIT_SAMPLE = 1000
_TRUTHS = {"false": "0", "true": "1"}


def name_key(name: str) -> str:
    """Names match whatever their letter case and spacing."""
    return " ".join(name.casefold().replace("_", " ").split())


@dataclass(frozen=True)
class Table:
    path: Source
    #: The header, or "column 1" and so on if the table is not `named`.
    names: list[str]
    named: bool
    columns: list[Sequence[str]]
    #: Each row's line in the file.
    lines: Sequence[int]
    #: What a format says of itself: its target columns, their task, and whether each row is to train, validate or test.
    targets: tuple[int, ...] = ()
    task: str | None = None
    parts: list[str] | None = None
    #: Where each column stood before empty ones were dropped, and then how many there were.
    places: tuple[int, ...] = ()
    #: Further cells that mean "not measured", such as -200.
    missing: tuple[str, ...] = ()

    def summary(self, detail: str = "") -> str:
        facts = [f"{len(self.lines):,} rows", f"{len(self.names):,} columns", detail, "" if self.named else "no header"]
        return f"Read {self.path.name}: {', '.join(filter(None, facts))}."

    def without(self, markers: Sequence[str]) -> Table:
        """The markers become missing cells. One that is a number does so however it is written: -200 or -200,0."""
        if set(markers) <= set(self.missing):
            return self
        words = {marker.casefold() for marker in markers if not is_number(marker)}
        columns = [
            ["" if cell.casefold() in words else cell for cell in cells]
            if words and not isinstance(cells, Numbers) and any(cell.casefold() in words for cell in cells)
            else cells
            for cells in self.columns
        ]
        return replace(self, columns=columns, missing=tuple(dict.fromkeys([*self.missing, *markers])))

    def words(self, column: int) -> list[str]:
        """The empty string where a cell is missing."""
        cells = list(self.columns[column])
        gone = {cell for cell in set(cells) if is_missing(cell) or cell in self.missing}
        return ["" if cell in gone else cell for cell in cells]

    def find(self, wanted: str | int) -> int:
        """A column's index, from its name or its number from 1."""
        text = unicodedata.normalize("NFC", str(wanted).strip())
        found = self.matching(text)
        if len(found) > 1:
            raise InputError(f"{self.path} has {len(found)} columns named {text!r}. Rename them, or give a number.")
        if found:
            return found[0]
        if text.isdecimal() and len(text) < 9 and 1 <= int(text) <= len(self.names):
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
        row = list(self.columns[column]).index(cell)
        return f"{self.path}, {self.place(row)}, column {self.names[column]!r}"

    def place(self, row: int) -> str:
        return f"{'row' if isinstance(self.lines, range) else 'line'} {self.lines[row]}"

    def is_numeric(self, column: int) -> bool:
        """Mostly numbers. The odd word among them is a fault for `numbers` to name, and no reason for categories."""
        if (plain := self._plain[column]) is not None:
            return not np.isnan(plain).all()
        counts = {cell: n for cell, n in Counter(self.columns[column]).items() if not lacks_number(cell)}
        # Codes such as 1a and 2a are words. Measurements have many values, or decimals.
        unit = self.unit(column)
        if unit and (len(counts) > 10 or not unit.isalpha() or any("." in cell or "," in cell for cell in counts)):
            return True
        numeric = {cell: n for cell, n in counts.items() if is_number(cell)}
        # A few levels such as 2, 3, 4 and "5 or more" are categories, if each word is common.
        levels = len(counts) <= 10 and all(n > 1 for n in counts.values()) and len(numeric) < len(counts)
        return 2 * sum(numeric.values()) > sum(counts.values()) and not levels

    def is_truth(self, column: int) -> bool:
        """Of true and false. These are categories to learn from, and 1 and 0 to a model that wants numbers."""
        return all(cell.lower() in _TRUTHS or is_missing(cell) for cell in self.columns[column])

    def unit(self, column: int) -> str:
        """What every number of the column is written with, such as mm, $ or %."""
        if self._plain[column] is not None:
            return ""
        cells = (cell for cell in self.columns[column] if not lacks_number(cell))
        return shared_unit(islice(cells, _UNIT_SAMPLE))[0]

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return decimal_marks(cell for cells in self.columns if not isinstance(cells, Numbers) for cell in cells)

    @cached_property
    def _plain(self) -> list[Floats | None]:
        """The columns that are ordinary numbers throughout, which is most, and need no look at each cell."""
        commas = any(is_number(cell) for cells in self.columns if holds(cells, ",") for cell in cells if "," in cell)
        # Where numbers have commas, 3.750 may be thousands.
        return [None if commas and holds(cells, ".") else plain_numbers(cells) for cells in self.columns]

    def numbers(self, column: int) -> Floats:
        """NaN where a value is missing."""
        if column not in self._numbers:
            values = self._worded_numbers(column) if (plain := self._plain[column]) is None else plain
            markers = [to_number(marker, "." if "." in marker else ",") for marker in self.missing if is_number(marker)]
            self._numbers[column] = (
                np.where(np.isin(values, np.array(markers, float)), np.nan, values) if markers else values
            )
        return self._numbers[column]

    @cached_property
    def _numbers(self) -> dict[int, Floats]:
        return {}

    def _worded_numbers(self, column: int) -> Floats:
        cells = [cell for cell in dict.fromkeys(self.columns[column]) if not lacks_number(cell)]
        unit, bare = shared_unit(cells) if self.unit(column) else ("", {})
        bare = {cell: _TRUTHS[cell.lower()] for cell in cells} if self.is_truth(column) else bare
        bare = bare or dict(zip(cells, cells, strict=True))
        marks = decimal_marks(bare.values())
        if not marks and any("," in text or "." in text for text in bare.values()):
            marks = self._decimal_marks
            if len(marks) != 1 and (cell := next((c for c in cells if "," in c and is_number(bare[c])), None)):
                raise InputError(
                    f"{self.where(column, cell)}: the comma in {cell!r} may mark decimals or thousands. "
                    "Save the numbers with decimal points and no thousands separator."
                )
        values = {cell: to_number(text, "," if marks == {","} else ".") for cell, text in bare.items()}
        for cell, value in values.items():
            if value is None or abs(value) > LARGEST_NUMBER:
                raise InputError(
                    f"{self.where(column, cell)}: {cell!r} is not a usable number. Correct it, or empty the cell."
                )
        numbers = np.array([values.get(cell, np.nan) for cell in self.columns[column]], float)
        return numbers / 100 if unit == "%" else numbers
