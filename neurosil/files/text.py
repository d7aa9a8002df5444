"""Reading a user's text file."""

from pathlib import Path

from charset_normalizer import from_bytes

from neurosil.core.errors import InputError

MAX_TEXT_BYTES = 256 << 20


def read_bytes(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_TEXT_BYTES + 1)
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from error
    if len(data) > MAX_TEXT_BYTES:
        raise InputError(f"{path} is larger than the limit of {MAX_TEXT_BYTES >> 20} MB.")
    return data


def read_text(path: Path) -> str:
    """The text, with plain line ends."""
    decoded = from_bytes(read_bytes(path)).best()
    if decoded is None or "\0" in (text := str(decoded)):
        raise InputError(f"{path} is not a text file. Save it as CSV.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
