"""The words of the rule language, and a text cut into statements of them."""

import json
import re
from collections.abc import Iterator
from typing import NamedTuple

from neurosil.algorithms.fuzzy.logic import HEDGES
from neurosil.core.errors import InputError

MOST_CHARACTERS = 32 << 20

KEYWORDS = frozenset({"if", "is", "and", "or", "then", "with", "from", "default", *HEDGES})
_WORD = r"[^\W\d]\w*(?:-\w+)*"
_TOKEN = re.compile(
    r"\s*(?:(?P<comment>#.*|//.*|[.;]\s*(?:#.*|//.*)?$)"
    r"|(?P<number>[-+]?(?:(?:[0-9]+(?:\.[0-9]+)?|\.[0-9]+)(?:e[-+]?[0-9]+)?|(?a:inf))(?!\w)(?:\.(?![0-9]))?)"
    rf'|(?P<word>{_WORD})|(?P<quoted>"(?:[^"\\]|\\.)*+")|(?P<mark>[(),=:])|(?P<stray>\w+|\S))',
    re.IGNORECASE,
)
# A statement runs on over a line break that stands before one of the first, or after one of the second.
_JOINS_BACK, _JOINS_ON = {"and", "or", "then", "with", ")"}, {"if", "and", "or", "then", "(", ","}


class Token(NamedTuple):
    #: "number", "word" or "quoted"; for a keyword or a mark, itself in lower case.
    kind: str
    text: str
    line: int


def _tokens(text: str, line: int) -> Iterator[Token]:
    for match in _TOKEN.finditer(text.rstrip()):
        kind = match.lastgroup or ""
        found = match[kind]
        if kind == "stray":
            problem = "a quotation mark is not closed" if found == '"' else f"{shown(found)} cannot stand here"
            raise InputError(f"Line {line}: {problem}. An unusual name goes in straight double quotes.")
        if kind == "quoted":
            try:
                found = json.loads(found, strict=False)
            except ValueError as error:
                raise InputError(f"Line {line}: in a quoted name, write a backslash as \\\\.") from error
        elif kind == "mark" or found.lower() in KEYWORDS:
            kind = found.lower()
        if kind != "comment":
            yield Token(kind, found, line)


def statements(text: str) -> Iterator[list[Token]]:
    if len(text) > MOST_CHARACTERS:
        raise InputError(f"The rules are longer than the limit of {MOST_CHARACTERS:,} characters.")
    current: list[Token] = []
    for number, line in enumerate(re.split(r"\r\n?|\n", text.lstrip("\ufeff")), start=1):
        tokens = list(_tokens(line, number))
        if tokens and current:
            runs_on = tokens[0].kind in _JOINS_BACK or (current[-1].kind in _JOINS_ON and tokens[0].kind != "if")
            if not runs_on:
                yield current
                current = []
        current += tokens
    if current:
        yield current


def shown(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:40] + "...")


def spelled(name: str) -> str:
    """A name as it must be written to be read back."""
    plain = re.fullmatch(_WORD, name) and name.lower() not in KEYWORDS and name.lower().split("-")[0] != "inf"
    return name if plain else json.dumps(name, ensure_ascii=False)
