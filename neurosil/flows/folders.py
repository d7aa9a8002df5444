"""Reading back what neurosil wrote: the JSON files of a design folder."""

import json
from pathlib import Path

from pydantic import ValidationError

from neurosil.core.errors import InputError
from neurosil.core.records import Record, first_problem
from neurosil.files.source import read_bytes

MANIFEST = "design.json"


def to_json(record: Record, indent: int | None = 2) -> bytes:
    return record.model_dump_json(indent=indent).encode() + b"\n"


def from_json[R: Record](kind: type[R], path: Path) -> R:
    try:
        return kind.model_validate_json(read_bytes(path))
    except ValidationError as error:
        raise InputError(f"{path} is damaged, or from a newer neurosil: {first_problem(error)}.") from error


def find_designs(folder: Path) -> dict[str, Path]:
    """The design in `folder`, or those that `compare` wrote below it, by kind."""
    places = [folder] if (folder / MANIFEST).is_file() else [folder / "digital", folder / "analog"]
    designs = {}
    for manifest in (place / MANIFEST for place in places if (place / MANIFEST).is_file()):
        try:
            kind = json.loads(read_bytes(manifest))["kind"]
        except ValueError, KeyError, TypeError:
            kind = None
        if kind not in ("digital", "analog"):
            raise InputError(f"{manifest} is damaged, or is not a neurosil design.")
        designs[kind] = manifest.parent
    if not designs:
        raise InputError(f"{folder} is not a design folder: it has no {MANIFEST}.")
    return designs
