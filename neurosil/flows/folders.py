"""Reading back what neurosil wrote: a saved model, and the JSON files of a design folder."""

import json
from pathlib import Path
from typing import TypeVar

from pydantic import ValidationError

from neurosil.core.errors import InputError
from neurosil.core.model import Model
from neurosil.core.records import Record, first_problem
from neurosil.files.text import read_bytes
from neurosil.flows.options import File

MANIFEST = "design.json"
R = TypeVar("R", bound=Record)


def to_json(record: Record, indent: int | None = 2) -> bytes:
    return record.model_dump_json(indent=indent).encode() + b"\n"


def from_json(kind: type[R], path: Path) -> R:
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
        except (ValueError, KeyError, TypeError):
            kind = None
        if kind not in ("digital", "analog"):
            raise InputError(f"{manifest} is damaged, or is not a neurosil design.")
        designs[kind] = manifest.parent
    if not designs:
        raise InputError(f"{folder} is not a design folder: it has no {MANIFEST}.")
    return designs


def load_model(model: File | Model) -> Model:
    if isinstance(model, Model):
        return model
    if Path(model).suffix.lower() == ".onnx":
        raise InputError(f"{model}: ONNX models are not read. Give a model that 'neurosil train' saved.")
    return Model.load(Path(model))
