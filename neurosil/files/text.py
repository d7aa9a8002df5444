"""Reading a user's text file."""

from pathlib import Path

from bs4 import UnicodeDammit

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
    """UTF-8, UTF-16 with its mark, or Windows-1252, with plain line ends."""
    # A table is mostly digits, which gives a statistical guess nothing to go on: it has taken valid UTF-8 for Korean.
    text = UnicodeDammit(read_bytes(path), user_encodings=["utf-8", "windows-1252"]).unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{path} is not a text file. Save it as CSV.")
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text.lstrip("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
