"""SkyWater's sky130 models of the 1.8 V transistors, read from the user's copy.

Only the size bins in use are kept, reduced to plain numbers. A deck then stands alone, and ngspice loads it in
milliseconds: through the library's own subcircuits, a few hundred transistors take a minute and gigabytes.
"""

import ast
import math
import operator
import re
from collections.abc import Callable, Iterable, Mapping
from pathlib import Path
from typing import get_args

from neurosil.analog.transistors.process import SIZES, Card, Corner, Polarity, Process, Size, size_error
from neurosil.core.errors import InputError

_DEVICES: dict[Polarity, str] = {"nmos": "sky130_fd_pr__nfet_01v8", "pmos": "sky130_fd_pr__pfet_01v8"}
#: Where the files lie in a flat folder, in an open_pdks installation, and in SkyWater's repository.
_FOLDERS = ("", "libs.ref/sky130_fd_pr/spice", "libs.tech/ngspice/parameters", "cells/?fet_01v8", "models/parameters")
#: Where those begin, from $PDK_ROOT, from a checkout of skywater-pdk, and from the `sky130` Python package.
_ROOTS = ("", "sky130A", "sky130B", "libraries/sky130_fd_pr/latest", "sky130_fd_pr", "src/sky130_fd_pr")
_MOST_BYTES = 16 << 20
_ASSIGNMENT = re.compile(r"\b(\w+)\s*=\s*(\{[^{}]*\}|'[^']*'|[^\s{}']+)")
_LIMITS = ("wmin", "wmax", "lmin", "lmax")
#: The switches of the library's own Monte Carlo. Mismatch is drawn by us, so that a seed repeats it.
_NOMINAL = {"mc_mm_switch": "0", "mc_pr_switch": "0", "mult": "1", "l": "1", "w": "1"}
_OPERATORS: dict[type, Callable[..., float]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.Div: operator.truediv,
    ast.USub: operator.neg,
    ast.UAdd: operator.pos,
}


def load(path: Path, corner: Corner = "tt", sizes: Iterable[Size] = SIZES) -> Process:
    """`path` is the PDK's folder, or a file or folder within it, such as libs.tech/ngspice/sky130.lib.spice."""
    root, sizes = _root(path), list(sizes)
    if corner not in (found := corners(path)):
        raise InputError(f"The models in {path} have no corner {corner}, only {', '.join(found)}.")
    cards: dict[str, Card] = {}
    for polarity, device in _DEVICES.items():
        files = [_file(root, name) for name in ("lod.spice", f"{device}__mismatch.corner.spice")]
        files.append(models := _file(root, f"{device}__{corner}.pm3.spice"))
        statements = [statement for file in files for statement in _statements(file)]
        try:
            cards |= {card.name: card for card in _cards(statements, polarity, sizes)}
        except InputError:
            raise
        except (KeyError, ValueError, SyntaxError, ArithmeticError, RecursionError) as error:
            raise InputError(f"{models} is damaged, or is not a sky130 model file: cannot read {error}.") from error
    return Process(name="sky130", corner=corner, cards=tuple(cards.values()))


def corners(path: Path) -> list[Corner]:
    root = _root(path)
    return [
        corner
        for corner in get_args(Corner)
        if all(_find(root, f"{device}__{corner}.pm3.spice") for device in _DEVICES.values())
    ]


def _root(path: Path) -> Path:
    if not (path := path.expanduser()).exists():
        raise InputError(f"The PDK {path} does not exist.")
    folder, typical = path.resolve() if path.is_dir() else path.resolve().parent, f"{_DEVICES['nmos']}__tt.pm3.spice"
    # From within the library, its top is at most three folders up.
    for root in [*(folder / below for below in _ROOTS), *folder.parents[:3]]:
        if _find(root, typical):
            return root
    raise InputError(f"{path} is not a sky130 PDK: it has no {typical}. Give $PDK_ROOT, or a folder with that file.")


def _find(root: Path, name: str) -> Path | None:
    return next((file for folder in _FOLDERS for file in root.glob(str(Path(folder, name))) if file.is_file()), None)


def _file(root: Path, name: str) -> Path:
    if not (file := _find(root, name)):
        raise InputError(f"The PDK in {root} lacks the file {name}.")
    return file


def _statements(file: Path) -> list[str]:
    """In lower case, without comments, and with continued lines joined."""
    try:
        if file.stat().st_size > _MOST_BYTES:
            raise InputError(f"{file} is larger than the limit of {_MOST_BYTES >> 20} MB for a model file.")
        lines = [line.strip() for line in file.read_text("latin-1").lower().splitlines()]
    except OSError as error:
        raise InputError(f"Cannot read {file}: {error.strerror}.") from error
    return "\n".join(line for line in lines if line and line[0] != "*").replace("\n+", " ").splitlines()


def _cards(statements: list[str], polarity: Polarity, sizes: list[Size]) -> Iterable[Card]:
    known = {name: text for line in statements if line.startswith(".param") for name, text in _ASSIGNMENT.findall(line)}
    known |= _NOMINAL
    bins = []
    for line in statements:
        if model := re.match(rf"\.model\s+({_DEVICES[polarity]}__model)\.(\d+)\s+{polarity}", line):
            limits = dict(re.findall(r"\b([lw]m(?:in|ax))\s*=\s*(\S+)", line[:400]))
            wmin, wmax, lmin, lmax = (round(float(limits[name]) * 1e6, 6) for name in _LIMITS)
            outline = Card(
                name=f"{model[1]}_{model[2]}",
                polarity=polarity,
                widths_um=(wmin, wmax),
                lengths_um=(lmin, lmax),
                parameters={},
                mismatch_v_um=0,
            )
            bins.append((outline, line))
    if not bins:
        raise ValueError("any model")
    for size in (size for size in sizes if size.polarity == polarity):
        card, line = next((pair for pair in bins if pair[0].covers(size)), (None, ""))
        if card is None:
            raise size_error(size, [card.widths_um for card, _ in bins], [card.lengths_um for card, _ in bins])
        texts = {name: text for name, text in _ASSIGNMENT.findall(line) if name not in _LIMITS}
        slope = re.search(r"\w+__vth0_slope\d*\b", texts["vth0"])
        yield card.model_copy(
            update={
                "parameters": {name: _value(text, known) for name, text in texts.items()},
                "mismatch_v_um": _value(slope[0] if slope else f"{_DEVICES[polarity]}__vth0_slope", known),
            }
        )


def _value(text: str, known: Mapping[str, str]) -> float:
    """Work out a SPICE expression, with every random draw at its mean."""

    def worked(node: ast.expr) -> float:
        match node:
            case ast.Constant(value=int() | float() as value) if math.isfinite(value):
                return float(value)
            case ast.Name(id=name):
                return _value(known[name], known)
            case ast.BinOp(left=left, op=op, right=right) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](worked(left), worked(right))
            case ast.UnaryOp(op=op, operand=operand) if type(op) in _OPERATORS:
                return _OPERATORS[type(op)](worked(operand))
            case ast.Call(func=ast.Name(id="sqrt"), args=[argument]):
                return math.sqrt(worked(argument))
            case ast.Call(func=ast.Name(id="agauss" | "gauss"), args=[mean, *_]):
                return worked(mean)
        raise ValueError(repr(text[:80]))

    return worked(ast.parse(text.strip("{}' "), mode="eval").body)
