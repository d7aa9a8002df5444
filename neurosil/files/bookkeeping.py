"""Columns that only tell the rows apart. In a sorted file they would give the class away."""

import re

import numpy as np

from neurosil.files.table import Table, name_key

_ROW_NUMBER_NAMES = {"index", "idx", "row", "no", "no.", "nr", "#"}
_ID_NAME = re.compile(r"(?i:(?:row|.*[ _.-])?id)|.*[a-z](?:Id|ID)")
_MONTH = "(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]{0,6}\\.?"
_DAY = "[0-3]?[0-9](?:st|nd|rd|th|\\.)?"
_DATE = re.compile(
    r"(?:[a-z]{3,9},? )?"
    r"(?:[12][0-9]{3}([-/.])[01]?[0-9]\1[0-3]?[0-9]|(?!00)[0-3]?[0-9]([-/.])(?!00)[0-3]?[0-9]\2(?:[12][0-9])?[0-9]{2}"
    rf"|{_DAY}[-/ ]{_MONTH},?[-/ ][0-9]{{2,4}}|{_MONTH} {_DAY},? [0-9]{{4}}"
    r"|(?:19|20)[0-9]{2}(?:0[1-9]|1[0-2])(?:0[1-9]|[12][0-9]|3[01]))"
    r"(?:,?[ t][0-9]{1,2}[:.][0-9]{2}.{0,24})?",
    re.IGNORECASE,
)
# Days as a spreadsheet counts them, and Unix seconds and milliseconds. Only a column's name can tell these.
_DATE_NAME = re.compile(r"\b(?:date|day|datum|datetime|timestamp)\b")
_COUNTED_DATES = ((2e4, 7e4), (3e8, 4e9), (3e11, 4e12))


def bookkeeping(table: Table, column: int) -> str | None:
    """Why this is such a column, if it is."""
    return (
        "it holds dates"
        if _holds_dates(table, column)
        else "it numbers the rows"
        if _numbers_rows(table, column)
        else None
    )


def _holds_dates(table: Table, column: int) -> bool:
    if _DATE.fullmatch(next(filter(None, table.columns[column]), "")):
        words = list(filter(None, table.words(column)))
        return sum(map(bool, map(_DATE.fullmatch, words))) > 0.9 * len(words)
    if not (_DATE_NAME.search(name_key(table.names[column])) and table.is_numeric(column)):
        return False
    least, greatest = np.fmin.reduce(table.numbers(column)), np.fmax.reduce(table.numbers(column))
    return any(first < least and greatest < last for first, last in _COUNTED_DATES)


def _numbers_rows(table: Table, column: int) -> bool:
    name = table.names[column]
    # pandas writes its index with no name, and rows may have been dropped since they were numbered.
    may_skip = _ID_NAME.fullmatch(name) or name_key(name) in ("unnamed: 0", "column 1")
    if not (table.named and (may_skip or name_key(name) in _ROW_NUMBER_NAMES) and table.is_numeric(column)):
        return False
    numbers = np.sort(table.numbers(column))
    steps = np.diff(numbers)
    distinct = may_skip and len(steps) >= 4 and np.mean(steps > 0) >= 0.9
    return bool((numbers == np.round(numbers)).all() and (distinct or (steps == 1).all()))
