"""Columns of cells that take little memory. A million separate strings would take eight times the file's size."""

from collections.abc import Iterator, Sequence
from functools import cached_property
from itertools import chain
from typing import Any

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.records import Floats

MAX_ROWS, MAX_COLUMNS, MAX_CELLS = 5_000_000, 100_000, 50_000_000


def require_table_size(name: object, rows: int, columns: int) -> None:
    if columns > MAX_COLUMNS:
        raise InputError(f"{name} has {columns:,} columns, and the limit is {MAX_COLUMNS:,}.")
    fitting = min(MAX_ROWS, MAX_CELLS // max(columns, 1))
    if rows > fitting:
        raise InputError(
            f"{name} has about {rows:,} rows of {columns:,} columns. The limits are {MAX_ROWS:,} rows and "
            f"{MAX_CELLS:,} cells, so {fitting:,} of its rows would fit."
        )


class _Lazy(Sequence[str]):
    """The separate strings are made, and kept, only for a caller that picks single cells."""

    @cached_property
    def _cells(self) -> list[str]:
        return list(self)

    def __getitem__(self, index: Any) -> Any:
        return self._cells[index]


class Packed(_Lazy):
    """Blocks of cells, each joined into one string by a character that no text file holds."""

    def __init__(self) -> None:
        self.blocks: list[str] = []
        self._count = 0

    def extend(self, cells: Sequence[str]) -> None:
        self.blocks.append("\0".join(cells))
        self._count += len(cells)

    def __len__(self) -> int:
        return self._count

    def __iter__(self) -> Iterator[str]:
        return chain.from_iterable(block.split("\0") for block in self.blocks)


class Numbers(_Lazy):
    """A column that never was text."""

    def __init__(self, values: Floats) -> None:
        self.values = values

    def __len__(self) -> int:
        return len(self.values)

    def __iter__(self) -> Iterator[str]:
        return map(number_text, self.values.tolist())


def number_text(value: float) -> str:
    """Never with three decimals, which could pass for thousands."""
    text = "" if np.isnan(value) else repr(value).removesuffix(".0")
    return text + "0" if text[-4:-3] == "." else text


def blocks(cells: Sequence[str]) -> list[str]:
    return cells.blocks if isinstance(cells, Packed) else ["\0".join(cells)]


def holds(cells: Sequence[str], character: str) -> bool:
    return not isinstance(cells, Numbers) and any(character in block for block in blocks(cells))
