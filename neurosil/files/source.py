"""Where rows come from: a file, standard input, or an array or DataFrame that is already in Python."""

import sys
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Any

from neurosil.core.errors import InputError

MAX_FILE_BYTES = 256 << 20


@dataclass(frozen=True, eq=False)
class InMemory:
    #: The bytes of a file, or the Python object.
    content: Any
    name: str

    def __str__(self) -> str:
        return self.name


type Source = Path | InMemory


def as_source(data: Any, name: str = "the data") -> Source:
    """A path of - is standard input."""
    if isinstance(data, InMemory):
        return data
    if not isinstance(data, str | PathLike):
        return InMemory(data, name)
    if str(data) != "-":
        return Path(data)
    return InMemory(_within_limit("Standard input", sys.stdin.buffer.read(MAX_FILE_BYTES + 1)), "standard input")


def _within_limit(name: object, content: bytes) -> bytes:
    if len(content) > MAX_FILE_BYTES:
        raise InputError(f"{name} is larger than the limit of {MAX_FILE_BYTES >> 20} MB.")
    return content


def read_bytes(source: Source) -> bytes:
    if isinstance(source, InMemory):
        return bytes(source.content)
    try:
        with source.open("rb") as file:
            size = source.stat().st_size
            # A read allots all that it is asked for. A pipe does not tell its size.
            content = file.read(min(size or MAX_FILE_BYTES, MAX_FILE_BYTES) + 1)
    except (OSError, ValueError) as error:
        raise InputError(f"Cannot read {source}: {getattr(error, 'strerror', error)}.") from error
    return _within_limit(source, content)
