"""What a cell of a table means: a number in either decimal convention, a missing value, or text."""

import contextlib
import re
from collections.abc import Iterable, Sequence
from itertools import islice
from typing import Annotated

import numpy as np
from pydantic import FailFast, TypeAdapter, ValidationError

from neurosil.core.records import Floats
from neurosil.files.storage import Numbers, blocks, holds

LARGEST_NUMBER = 1e100
_SPREADSHEET_ERRORS = {"#n/a", "#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"}
_MISSING = {"", "na", "n/a", "<na>", "nan", "null", "?", *_SPREADSHEET_ERRORS}
# Among numbers these mean nothing was measured. Among words they may be a category.
_NO_NUMBER = _MISSING | {"-", "--", ".", "none", "\N{EN DASH}", "\N{EM DASH}"}
_NANS = {spelled: "nan" for cell in _NO_NUMBER for spelled in (cell, cell.upper(), cell.title())}
_JSON_FLOATS = TypeAdapter[list[float]](Annotated[list[float], FailFast()])
_GROUPING = " '\N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{RIGHT SINGLE QUOTATION MARK}"


def _pattern(point: str, group: str) -> re.Pattern[str]:
    whole = rf"(?:[0-9]+|[1-9][0-9]{{0,2}}(?:[{group}{_GROUPING}][0-9]{{3}})+)"
    return re.compile(rf"[-+\N{{MINUS SIGN}}]?(?:{whole}(?:[{point}][0-9]*)?|[{point}][0-9]+)(?:[eE][-+]?[0-9]+)?")


_NUMBER = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_WITH_UNIT = re.compile(
    r"(?P<sign>[-+]?)(?P<before>[$€£¥]?) ?(?P<number>[-+\N{MINUS SIGN}]?[0-9.,' ]{0,30}[0-9])"
    r"\s?(?P<after>[^\d\s.,+-]\D{0,7}|)"
)
_NARROW = {wide: wide - 0xFEE0 for wide in range(0xFF01, 0xFF5F)}
_PLAIN = {
    point: str.maketrans({point: ".", "\N{MINUS SIGN}": "-", **dict.fromkeys(group + _GROUPING)})
    for point, group in (".,", ",.")
}


def is_missing(cell: str) -> bool:
    return cell.lower() in _MISSING


def lacks_number(cell: str) -> bool:
    return cell.lower() in _NO_NUMBER


def is_number(cell: str) -> bool:
    cell = _usual_form(cell)
    return bool(_NUMBER["."].fullmatch(cell) or _NUMBER[","].fullmatch(cell))


def _usual_form(cell: str) -> str:
    """Accountants write -5 as (5) or 5-, and East Asian keyboards have wide digits."""
    cell = cell if cell.isascii() else cell.translate(_NARROW)
    if cell.endswith(")") and cell.startswith("("):
        return "-" + cell[1:-1]
    return "-" + cell[:-1] if cell.endswith("-") else cell


def shared_unit(cells: Iterable[str]) -> tuple[str, dict[str, str]]:
    """The unit or currency that every one of these cells has, if there is one, and each cell's number without it."""
    units, numbers = set(), {}
    for cell in cells:
        found = _WITH_UNIT.fullmatch(_usual_form(cell))
        if not found:
            return "", {}
        units.add(found["before"] + found["after"])
        numbers[cell] = found["sign"] + found["number"]
    return (units.pop(), numbers) if len(units) == 1 and all(map(is_number, numbers.values())) else ("", {})


def to_number(cell: str, point: str) -> float | None:
    cell = _usual_form(cell)
    return float(cell.translate(_PLAIN[point])) if _NUMBER[point].fullmatch(cell) else None


def _floats(block: str) -> Floats:
    """Most numbers are written as JSON has them, and pydantic reads that three times as fast as `float` does."""
    listed = "," + block.replace("\0", ",") + ","
    if ",," in listed:  # twice, for empty cells that follow each other
        listed = listed.replace(",,", ",NaN,").replace(",,", ",NaN,")
    with contextlib.suppress(ValidationError):
        if values := _JSON_FLOATS.validate_json(f"[{listed[1:-1]}]", strict=True):
            return np.fromiter(values, float, len(values))
    cells = block.split("\0")
    return np.fromiter(map(float, map(_NANS.get, cells, cells, strict=True)), float, len(cells))


def plain_numbers(cells: Sequence[str]) -> Floats | None:
    """The values, if every cell is missing or an ordinary number, with no separator of thousands."""
    if isinstance(cells, Numbers):
        values = cells.values
    else:
        comma = holds(cells, ",")
        if holds(cells, "_") or (comma and (holds(cells, ".") or decimal_marks(islice(cells, 1000)) != {","})):
            return None
        try:
            values = np.concatenate([_floats(block.replace(",", ".") if comma else block) for block in blocks(cells)])
        except ValueError:
            return None
    return None if (np.abs(values) > LARGEST_NUMBER).any() else values


def decimal_marks(cells: Iterable[str]) -> set[str]:
    """The marks that some cell can only have meant as decimal: 1,5 tells, and 1,500 does not."""
    marks = set[str]()
    for cell in cells:
        if len(marks) == 2:
            break
        fits = [point for point in ".," if to_number(cell, point) is not None] if "." in cell or "," in cell else []
        if len(fits) == 1:
            marks.add(fits[0])
    return marks
