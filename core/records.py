"""Immutable, validated records that hold arrays, and their storage as one .npz with no pickle."""

import io
import json
import lzma
import tokenize
import zipfile
import zlib
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray
from pydantic import (
    BaseModel,
    ConfigDict,
    PlainSerializer,
    PlainValidator,
    SerializationInfo,
    ValidationError,
    ValidationInfo,
)

from neurosil.core.errors import InputError

FORMAT = 1
MAX_UNPACKED_BYTES = 1 << 30
_MAX_MANIFEST_BYTES = 64 << 20
#: What zipfile and NumPy raise on a corrupt file. It may promise any size, so MemoryError is among them.
DAMAGED_ARCHIVE = (
    *(ValueError, LookupError, TypeError, EOFError, RuntimeError, OSError, OverflowError, MemoryError),
    *(SyntaxError, tokenize.TokenError, zipfile.BadZipFile, zlib.error, lzma.LZMAError),
)


def _to_array(dtype: type, value: Any, info: ValidationInfo) -> NDArray[Any]:
    if isinstance(value, str):  # each stored array serves once, or a small file could fill any memory with copies
        value = (info.context or {}).pop(value, None)
    given = np.asarray(value)
    if given.size and not np.can_cast(given.dtype, dtype, "same_kind"):
        raise ValueError(f"expected an array of {dtype.__name__}")
    array: NDArray[Any] = given.astype(dtype, order="C")
    if not np.isfinite(array).all():
        raise ValueError("holds a value that is not finite")
    array.setflags(write=False)
    return array


def _from_array(array: NDArray[Any], info: SerializationInfo) -> Any:
    if info.context is None:
        return array.tolist()
    key = f"array{len(info.context)}"
    info.context[key] = array
    return key


type Floats = Annotated[
    NDArray[np.float64], PlainValidator(partial(_to_array, np.float64)), PlainSerializer(_from_array)
]
type Ints = Annotated[NDArray[np.int64], PlainValidator(partial(_to_array, np.int64)), PlainSerializer(_from_array)]


class Record(BaseModel):
    """Data that is decided once and then only read."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True)


def pack(record: Record) -> bytes:
    """Return an .npz of the record's arrays and a JSON manifest of the rest. Equal records give equal bytes."""
    arrays: dict[str, Any] = {}
    manifest = {"format": FORMAT, "kind": type(record).__name__, **record.model_dump(mode="json", context=arrays)}
    buffer = io.BytesIO()
    np.savez_compressed(buffer, manifest=np.frombuffer(json.dumps(manifest).encode(), np.uint8), **arrays)
    return buffer.getvalue()


def unpack[R: Record](kind: type[R], path: Path) -> R:
    """Read what `pack` wrote."""
    not_ours = f"{path} is not a neurosil {kind.__name__.lower()} file, or is damaged"
    try:
        with zipfile.ZipFile(path) as archive:
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_BYTES:
                raise InputError(f"{path} unpacks to more than the limit of {MAX_UNPACKED_BYTES >> 20} MB.")
            if archive.getinfo("manifest.npy").file_size > _MAX_MANIFEST_BYTES:
                raise InputError(f"{path} has a manifest of more than the limit of {_MAX_MANIFEST_BYTES >> 20} MB.")
        with np.load(path, allow_pickle=False) as stored:
            arrays = {key: np.asarray(stored[key]) for key in stored}
        manifest = dict(json.loads(arrays["manifest"].tobytes()))
        version, stored_kind = manifest.pop("format"), manifest.pop("kind")
        if version != FORMAT:
            raise InputError(f"{path} has format {version}, but this neurosil reads format {FORMAT}. Upgrade neurosil.")
        if stored_kind != kind.__name__:
            raise InputError(f"{not_ours}.")
        return kind.model_validate(manifest, context=arrays)
    except InputError:
        raise
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from error
    except ValidationError as error:
        raise InputError(f"{not_ours}: {first_problem(error)}") from error
    except DAMAGED_ARCHIVE as error:
        raise InputError(f"{not_ours}.") from error


def first_problem(error: ValidationError) -> str:
    """One line from pydantic's long report."""
    problem = error.errors()[0]
    where = ".".join(map(str, problem["loc"]))
    message = problem["msg"].removeprefix("Value error, ")
    return f"{where}: {message}" if where else message
