"""Reading a user's text file."""

import logging

from bs4 import UnicodeDammit

from neurosil.core.errors import InputError
from neurosil.files.source import Source, read_bytes

logging.getLogger("bs4.dammit").addHandler(logging.NullHandler())


def read_text(source: Source) -> str:
    return decode(source, read_bytes(source))


def decode(source: Source, content: bytes) -> str:
    """UTF-8, UTF-16 with its mark, or Windows-1252, with plain line ends."""
    # A table is mostly digits, which gives a statistical guess nothing to go on: it has taken valid UTF-8 for Korean.
    decoded = UnicodeDammit(content, user_encodings=["utf-8", "windows-1252"])
    text = decoded.unicode_markup
    if text is None or "\0" in text:
        raise InputError(f"{source} is not a text file: it has zero bytes. Save it as CSV or as .xlsx.")
    if decoded.contains_replacement_characters:  # different labels could become one
        raise InputError(f"{source} is in an encoding that is not known. Save it as UTF-8.")
    if not text or text.isspace():
        raise InputError(f"{source} is empty.")
    text = text.lstrip("\ufeff")
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text
