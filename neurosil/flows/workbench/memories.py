"""The workbench's patterns and models: from files, from the page, and back to files."""

import base64
import tempfile
import zipfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from neurosil.core.errors import InputError
from neurosil.core.interface import Memory
from neurosil.core.model import Model
from neurosil.core.progress import Progress
from neurosil.core.records import Record, pack
from neurosil.files import images
from neurosil.files.patterns import Patterns, read_patterns
from neurosil.files.source import InMemory
from neurosil.flows.options import DataOptions, TrainOptions
from neurosil.flows.training import fit

MAX_SIDE, MAX_NEURONS, MAX_PATTERNS, MAX_NAME = 32, 256, 64, 60
# A linear programme's time grows steeply with this product, and the page cannot stop it.
_MOST_PROGRAMME_TERMS = 50_000

#: A picture, row after row. 1 is ink.
type Bits = Annotated[str, Field(pattern=r"^[01]+$", max_length=MAX_NEURONS)]


def to_row(bits: str) -> list[int]:
    return [1 if bit == "1" else -1 for bit in bits]


def to_bits(row: Any) -> str:
    return "".join("1" if value > 0 else "0" for value in row)


def _require_size(name: object, count: int, height: int, width: int) -> None:
    if max(height, width) > MAX_SIDE or height * width > MAX_NEURONS or count > MAX_PATTERNS:
        raise InputError(
            f"{name} has {count} pattern(s) of {height}x{width} pixels. The workbench takes {MAX_PATTERNS} patterns "
            f"of {MAX_NEURONS} pixels, with {MAX_SIDE} a side; 'neurosil compare' takes more."
        )


class Drawn(Record):
    name: str = Field(max_length=MAX_NAME)
    bits: Bits


class Drawing(Record):
    """The patterns as the page holds them."""

    rows: int = Field(ge=1)
    columns: int = Field(ge=2)
    patterns: list[Drawn] = Field(min_length=1)

    @model_validator(mode="after")
    def _fits(self) -> Self:
        _require_size("The drawing", len(self.patterns), self.rows, self.columns)
        if any(len(pattern.bits) != self.rows * self.columns for pattern in self.patterns):
            raise ValueError(f"each pattern should have {self.rows}x{self.columns} pixels")
        return self

    @classmethod
    def of(cls, name: object, found: Patterns | Memory) -> Self:
        bits = found.bits if isinstance(found, Patterns) else found.patterns
        _require_size(name, len(bits), *found.shape)
        if found.shape[1] < 2:
            raise InputError(f"{name} has patterns that are one pixel wide. The workbench needs two.")
        drawn = [Drawn(name=label[:MAX_NAME], bits=to_bits(row)) for label, row in zip(found.labels, bits, strict=True)]
        return cls(rows=found.shape[0], columns=found.shape[1], patterns=drawn)

    @property
    def names(self) -> list[str]:
        return [" ".join(pattern.name.split()) or str(k) for k, pattern in enumerate(self.patterns, start=1)]

    def _as_file(self, names: Sequence[str]) -> InMemory:
        """The colon keeps a name such as XO from passing for a row of pixels."""
        lines = []
        for name, pattern in zip(names, self.patterns, strict=True):
            pixels = pattern.bits.replace("1", "#").replace("0", ".")
            lines += [f"{name}:", *(pixels[k : k + self.columns] for k in range(0, len(pixels), self.columns)), ""]
        return InMemory("\n".join(lines).encode(errors="replace"), "The drawing")

    def text(self) -> bytes:
        """A file of patterns. It is read back, so that what is saved is what was drawn."""
        file, read = self._as_file(self.names), None
        with suppress(InputError):
            read = read_patterns(file)
        if read and (read.labels, [*map(to_bits, read.bits)]) == (self.names, [each.bits for each in self.patterns]):
            return bytes(file.content)
        raise InputError(
            "A file of patterns cannot keep these names. Shorten any that is longer than its picture, and take "
            "#, %, ; and : off their ends."
        )


class Storing(Record):
    drawing: Drawing
    rule: str = "projection"
    mode: Literal["synchronous", "asynchronous", "continuous"] = "synchronous"
    bias: bool = False
    zero_diagonal: bool = False

    def model(self, progress: Progress) -> Model:
        """As `train` fits it. The patterns go in by number, so that any name will do."""
        drawing, names = self.drawing, self.drawing.names
        terms = len(names) * (drawing.rows * drawing.columns) ** 2
        if self.rule.startswith("lp") and terms > _MOST_PROGRAMME_TERMS:
            raise InputError(
                f"For the rule {self.rule}, patterns times pixels squared may be {_MOST_PROGRAMME_TERMS:,} here, "
                f"and is {terms:,}. 'neurosil train' takes more."
            )
        options = TrainOptions(network="hopfield", settings=self.model_dump(exclude={"drawing"}))
        numbered = drawing._as_file([str(k) for k in range(len(names))])
        model, _ = fit(numbered, options, DataOptions(), progress)
        assert isinstance(model.interface, Memory)
        named = {
            "labels": tuple(names[int(k)] for k in model.interface.labels),
            "shape": (drawing.rows, drawing.columns),
        }
        return model.model_copy(update={"interface": model.interface.model_copy(update=named)})


@contextmanager
def on_disk(files: Sequence[tuple[str, bytes]]) -> Iterator[Path]:
    """The page's file, or a folder of its images, for the readers that take a path. Errors name only the file."""
    names = [Path(name).name for name, _ in files]
    if not files or (len(files) > 1 and not all(name.lower().endswith(images.SUFFIXES) for name in names)):
        raise InputError("Choose one file of patterns, one model, or several images.")
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        folder = Path(scratch, "The selection")
        folder.mkdir()
        for name, (_, content) in zip(names, files, strict=True):
            try:
                with (folder / name).open("xb") as file:
                    file.write(content)
            except (OSError, ValueError) as error:
                raise InputError(f"Cannot take the file {name!r}: {getattr(error, 'strerror', error)}.") from error
        try:
            yield folder / names[0] if len(files) == 1 else folder
        except InputError as error:
            raise InputError(str(error).replace(f"{folder}/", "").replace(f"{scratch}/", "")) from error


def load_memory(path: Path) -> tuple[Model, Drawing]:
    model = Model.load(path)
    if model.network != "hopfield" or not isinstance(model.interface, Memory):
        raise InputError(f"{path} holds a {model.network} network. The workbench takes a hopfield one.")
    return model, Drawing.of(path, model.interface)


def encoded(model: Model) -> str:
    """The page keeps the model, so the server keeps nothing."""
    return base64.b64encode(pack(model)).decode()


def _is_model(path: Path) -> bool:
    """An .npz may also be an array of patterns."""
    with suppress(OSError, zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        return "manifest.npy" in archive.namelist()
    return False


def opened(path: Path) -> dict[str, Any]:
    """What the page gets for a file of patterns, or for a model, whose weights then stand."""
    if _is_model(path):
        model, drawing = load_memory(path)
        return {"drawing": drawing.model_dump(), "model": encoded(model)}
    return {"drawing": Drawing.of(path, read_patterns(path)).model_dump(), "model": None}
