"""The data sheet and the C header that go with a design's Verilog."""

import re
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from neurosil.core.interface import CategoryColumn, Classes, Memory, NumberColumn, Quantities, TableInterface
from neurosil.hdl.manifest import DigitalManifest


def c_string(text: str) -> str:
    """A literal of the text's UTF-8. Octal escapes leave no quote, line end, trigraph or comment mark in it."""
    plain = re.compile(rb"[\w ()\[\]=.,:+-]")
    codes = text.encode(errors="backslashreplace")
    return '"' + "".join(chr(code) if plain.match(bytes([code])) else f"\\{code:03o}" for code in codes) + '"'


def markdown_text(text: str) -> str:
    """A code span, in which nothing is markup, that cannot end early or break a table."""
    shown = "".join(char if char.isprintable() and char not in "`|" else f"\\u{ord(char):04x}" for char in text)
    return f"`{shown or ' '}`"


def _render(template: str, design: DigitalManifest) -> bytes:
    environment = Environment(
        loader=PackageLoader("neurosil.hdl", "."),
        undefined=StrictUndefined,
        trim_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(c=c_string, text=markdown_text)
    return environment.get_template(template).render(design=design, **_columns(design)).encode()


def _columns(design: DigitalManifest) -> dict[str, Any]:
    """What stands on both sides of the circuit. A design whose beats are no columns, such as commands, has none."""
    interface = design.interface if design.input.beats else None
    columns: tuple[NumberColumn | CategoryColumn, ...] = ()
    if isinstance(interface, TableInterface):
        columns = interface.columns
    return {
        "columns": columns,
        "memory": interface if isinstance(interface, Memory) else None,
        "labels": interface.labels if isinstance(interface, Classes) and design.tail == "winner" else (),
        "targets": interface.targets if isinstance(interface, Quantities) else (),
        "softmax": interface.softmax if isinstance(interface, Quantities) else None,
    }


def takeaway_files(design: DigitalManifest) -> dict[str, bytes]:
    return {"datasheet.md": _render("datasheet.txt", design), f"{design.top}.h": _render("c_header.txt", design)}
