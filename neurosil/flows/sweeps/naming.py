"""A point in words, and the command that builds it again."""

import shlex
from collections.abc import Iterator, Mapping
from os import PathLike, fspath
from pathlib import Path
from typing import Any

import numpy as np

from neurosil.flows.sweeps.grid import Choice, Hardware

_PHRASES = {
    "batch": "batch {}",
    "neurons": "{} neurons",
    "bits": "{} bits",
    "max_loss": "loss {:g}",
    "tile": "tile {}",
    "wire_ohm": "{:g} ohm wires",
    "converter_bits": "{}-bit converters",
    "mismatch": "{:g}% mismatch",
    "offset": "{:g} mV offset",
    "drift": "{:g}% drift",
    "stuck": "{:g}% stuck",
}
_REPEATED = ("target", "ignore", "missing")


def _typed(value: Any) -> str | None:
    """As it is typed in a command. None for what only Python can give."""
    if isinstance(value, PathLike):
        return str(fspath(value))
    if isinstance(value, list | tuple):
        parts = [None if isinstance(part, list | tuple) else _typed(part) for part in value]
        return None if None in parts else ",".join(map(str, parts)) + "," * (len(parts) < 2)
    if isinstance(value, float):
        return repr(float(value))
    return str(value) if isinstance(value, str | int | np.integer | None) else None


def _settings(choice: Choice) -> list[str]:
    return [f"{key}={_typed(value) or '...'}" for key, value in choice.get("settings", {}).items()]


def own_options(network: Choice, hardware: Hardware) -> Choice:
    flat = {
        **network,
        "hidden": ",".join(map(str, network.get("hidden", ()))),
        "settings": " ".join(_settings(network)),
    }
    return {name: value for name, value in flat.items() if value} | hardware.options | hardware.tolerances


def network_name(name: str, network: Choice) -> str:
    return " ".join(filter(None, [name, ",".join(map(str, network.get("hidden", ()))), *_settings(network)]))


def design_name(kind: str | None, hardware: Hardware) -> str:
    given = hardware.options | hardware.tolerances
    kind = kind or given.get("arch") or given.get("circuit") or hardware.backend
    head = f"{kind} {given.get('array', '8x8')}" if kind == "systolic" else kind
    return ", ".join([head, *(phrase.format(given[name]) for name, phrase in _PHRASES.items() if name in given)])


def group_name(hardware: Hardware) -> str:
    """A level is a way to model a circuit, and a series is what one can buy. Neither is a cost to trade."""
    if hardware.backend == "digital":
        return "digital"
    series = hardware.options.get("series")
    return f"analog, {hardware.options.get('level', 'macromodel')}" + f", {series} parts" * bool(series)


def _path(value: Any) -> str | None:
    """A name that starts with a dash must not pass for an option."""
    text = _typed(value) if isinstance(value, str | PathLike) else None
    return f"./{text}" if text and text.startswith("-") and text != "-" else text


def _words(options: Mapping[str, Any]) -> Iterator[str | None]:
    for name, value in options.items():
        flag = f"--{name.replace('_', '-')}"
        if name == "settings":
            for key, setting in value.items():
                yield from ("--set", None if (text := _typed(setting)) is None else f"{key}={text}")
        elif name in _REPEATED:
            for item in [value] if isinstance(value, str | int | float) else value:
                yield from (flag, _typed(item))
        elif name == "hidden":
            yield from (flag, ",".join(map(str, value)))
        elif name in ("model", "test"):
            yield from (flag, _path(value))
        else:
            yield from (flag, _typed(int(value) if isinstance(value, float) and value.is_integer() else value))


def _python(name: str, value: Any) -> str:
    """An object that cannot be written out goes by the name of its argument."""
    if isinstance(value, Mapping):
        return "{" + ", ".join(f"{key!r}: {_python(key, each)}" for key, each in value.items()) + "}"
    if isinstance(value, PathLike):
        return repr(fspath(value))
    is_rows = name in ("data", "test") and not isinstance(value, str)
    return name if is_rows or _typed(value) is None else repr(value)


def command(data: Any, folder: Path, for_compare: Mapping[str, Any], for_simulate: Mapping[str, Any]) -> str:
    """For the shell; or for Python, if the sweep was given an object that only Python has."""
    analog = folder / "analog"
    lines = [["compare", *([] if data is None else [_path(data)]), "-o", _path(folder), *_words(for_compare)]]
    if for_simulate:
        lines.append(["simulate", _path(analog), *_words(for_simulate)])
    if not any(None in words for words in lines):
        return " && ".join(shlex.join(["neurosil", *map(str, words)]) for words in lines)

    def call(function: str, first: list[str], options: Mapping[str, Any]) -> str:
        return f"neurosil.{function}({', '.join([*first, *(f'{n}={_python(n, v)}' for n, v in options.items())])})"

    calls = [call("compare", ["None" if data is None else _python("data", data), repr(str(folder))], for_compare)]
    return "; ".join(calls + [call("simulate", [repr(str(analog))], for_simulate)] * bool(for_simulate))
