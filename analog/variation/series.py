"""Values that can be bought or laid out, and the list of a circuit's parts."""

import csv
import io
import re
from collections import defaultdict
from typing import Literal

import numpy as np

from neurosil.analog.circuits.base import Circuit
from neurosil.analog.devices import as_printed
from neurosil.analog.variation.parts import with_values
from neurosil.analog.variation.twins import parts_of
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

type Series = Literal["e24", "e96", "unit"]

#: IEC 60063. E96 follows its formula; E24 is older and does not.
DECADES = {
    "e24": np.array([10, 11, 12, 13, 15, 16, 18, 20, 22, 24, 27, 30, 33, 36, 39, 43, 47, 51, 56, 62, 68, 75, 82, 91])
    / 10,
    "e96": np.round(10 ** (np.arange(96) / 96), 2),
}
_KINDS = {"R": ("resistor", "ohm"), "C": ("capacitor", "F")}


def nearest(values: Floats, series: str) -> Floats:
    """The nearest by ratio. A sign stays, and so does zero, which is no part."""
    steps, size = np.append(DECADES[series], 10.0), np.where(values != 0, np.abs(values), 1.0)
    decade = 10 ** np.floor(np.log10(size))
    chosen = steps[np.searchsorted(np.sqrt(steps[:-1] * steps[1:]), size / decade)]
    return as_printed(np.sign(values) * chosen * decade)


def rounded[C: Circuit](circuit: C, series: Series, unit_f: float) -> C:
    """The circuit with standard parts, or with capacitors that are whole numbers of one unit."""
    parts = [part for part in parts_of(circuit) if part.unit in ("ohm", "f")]
    if not any(part.is_weight and (part.unit == "f" or series != "unit") for part in parts):
        kinds = "capacitors" if series == "unit" else "resistors or capacitors"
        raise InputError(f"The series {series} is for weights that are {kinds}. Those of this {circuit.title} are not.")
    values = {part.path: part.values for part in parts}
    if series != "unit":
        # A weight is a ratio, so a summer's inputs first follow its feedback resistor, and are then rounded once.
        for path in (path for path in values if path[-1] == "input_ohm"):
            feedback = values[*path[:-1], "feedback_ohm"]
            values[path] = values[path] * (nearest(feedback, series) / feedback)[:, np.newaxis]
        return with_values(circuit, {path: nearest(exact, series) for path, exact in values.items()})
    for part in (part for part in parts if part.unit == "f"):
        units = np.round(part.values / unit_f)
        if not (units.any() if part.is_weight else units.all()):
            raise InputError(
                f"A unit of {unit_f * 1e15:g} fF is too large: {part.path[-1]} needs "
                f"{np.abs(part.values).max() * 1e15:.3g} fF at most. Lower --unit-capacitor."
            )
        values[part.path] = as_printed(units * unit_f)
    return with_values(circuit, values)


def standard_parts[C: Circuit](circuit: C, series: Series, unit_f: float) -> tuple[C, bytes]:
    """The rounded circuit, and its parts list."""
    circuit = rounded(circuit, series, unit_f)
    return circuit, parts_list(circuit, unit_f if series == "unit" else None)


def parts_list(circuit: Circuit, unit_f: float | None = None) -> bytes:
    """A CSV file with a line for each value and each kind of cell. It is read from the netlist, so it misses none."""
    names = defaultdict[tuple[str, float, str], list[str]](list)
    top_level = re.sub(r"(?s)\.subckt.*?\.ends", "", str(circuit.netlist()))
    for name, last in re.findall(r"(?m)^([RCX]\S+) .* (\S+)$", top_level):
        if name[0] in _KINDS:
            kind, unit = _KINDS[name[0]]
            names[kind, float(last), unit].append(name)
        else:
            names[last, 0.0, ""].append(name)
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["part", "value", "unit", "unit_capacitors", "count", "names"])
    for (kind, value, unit), found in sorted(names.items()):
        units = value / unit_f if unit_f and unit == "F" else 0
        whole = round(units) if units and abs(units - round(units)) < 1e-5 * units else ""
        writer.writerow([kind, f"{value:g}" if unit else "", unit, whole, len(found), " ".join(found)])
    return text.getvalue().encode()
