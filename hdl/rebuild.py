"""rebuild.py: a design's MyHDL block, with its parameters written out as Python."""

import dataclasses
from collections.abc import Callable, Mapping, Sequence
from enum import Enum
from importlib import metadata
from typing import Any

import numpy as np
from pydantic import BaseModel

from neurosil.hdl.manifest import DigitalManifest

_LINE = 110
_SCRIPT = '''"""{top}.v as a MyHDL block. It needs neurosil {version}, which wrote it.

    from rebuild import {top}         # instantiate it in a MyHDL design of your own, and convert that
    python rebuild.py > copy.v        # or print the same Verilog again
"""

import myhdl
{imports}

from neurosil.hdl.convert import to_verilog

PARAMETERS = {parameters}

HEADER = {header}


@myhdl.block
def {top}(clk, rst, s_axis, m_axis):
    """Each stream has the signals tdata ({in_bits} bits in, {out_bits} out), tvalid, tready and tlast."""
    return {block}(clk, rst, s_axis, m_axis, **PARAMETERS)


if __name__ == "__main__":
    print(to_verilog("{top}", HEADER, {block}, {in_bits}, {out_bits}, **PARAMETERS), end="")
'''


class _Writer:
    """Values as the expressions that make them. Strings go through ascii(), so users' names stay text."""

    def __init__(self) -> None:
        self.modules: dict[str, str] = {}

    def name(self, thing: Any) -> str:
        module = thing.__module__
        return f"{self.modules.setdefault(module, module.removeprefix('neurosil.').replace('.', '_'))}.{thing.__name__}"

    def expression(self, value: Any, indent: str = "") -> str:
        if isinstance(value, Enum):
            return f"{self.name(type(value))}.{value.name}"
        if isinstance(value, np.generic):
            value = value.item()
        if value is None or isinstance(value, int | float | str):
            return ascii(value)
        inner = indent + "    "
        if isinstance(value, np.ndarray):
            self.modules["numpy"] = "numpy"
            shape = f".reshape({value.shape})" * (value.size == 0)
            return f"numpy.array({self.expression(value.tolist(), indent)}, {value.dtype.name!r}){shape}"
        if (fields := _fields(value)) is not None:
            items = [f"{name}={self.expression(item, inner)}" for name, item in fields.items()]
            return _enclosed(f"{self.name(type(value))}(", items, ")", indent)
        if isinstance(value, Mapping):
            items = [f"{self.expression(key)}: {self.expression(item, inner)}" for key, item in value.items()]
            return _enclosed("{", items, "}", indent)
        if not isinstance(value, list | tuple):
            raise TypeError(f"A block's parameter of type {type(value).__name__} cannot be written as Python.")
        items = [self.expression(item, inner) for item in value]
        if isinstance(value, list):
            return _enclosed("[", items, "]", indent)
        return f"({items[0]},)" if len(items) == 1 else _enclosed("(", items, ")", indent)


def _fields(value: Any) -> dict[str, Any] | None:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value) if field.init}
    if isinstance(value, BaseModel):
        return {name: getattr(value, name) for name in type(value).model_fields}
    return value._asdict() if hasattr(value, "_asdict") else None


def _enclosed(opening: str, items: list[str], closing: str, indent: str) -> str:
    """On one line if they fit; else as many to a line as do."""
    lines = [""]
    for item in items:
        if lines[-1] and len(lines[-1]) + len(item) + len(indent) > _LINE:
            lines.append("")
        lines[-1] += f" {item},"
    if len(lines) == 1:
        return opening + lines[0][1:-1] + closing
    return opening + "".join(f"\n{indent}   {line}" for line in lines) + f"\n{indent}{closing}"


def rebuild_script(
    design: DigitalManifest, header: Sequence[str], block: Callable[..., Any], parameters: Mapping[str, Any]
) -> str:
    writer = _Writer()
    written = {"block": writer.name(block), "parameters": writer.expression(parameters)}
    return _SCRIPT.format(
        **written,
        header=writer.expression(list(header)),
        imports="\n".join(
            f"import {module}" + f" as {alias}" * (alias != module) for module, alias in sorted(writer.modules.items())
        ),
        top=design.top,
        version=metadata.version("neurosil"),
        in_bits=design.input.tdata_bits,
        out_bits=design.output.tdata_bits,
    )
