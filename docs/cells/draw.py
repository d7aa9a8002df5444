"""Draw the schematics of this folder: python docs/cells/draw.py, with the `docs` extra installed.

Only the places are given here. The parts and what joins them are read from the cells' own subcircuits.
"""

from collections import defaultdict
from pathlib import Path

import schemdraw
from schemdraw import elements

from neurosil.analog.netlist import Netlist
from neurosil.analog.transistors.cells import Cells
from neurosil.analog.transistors.process import generic

CELLS = Cells(generic())
#: These gates are wired to their node. The others carry its name.
WIRED_GATES = ("Mdiode", "Mcopy", "Mdrive", "Mmu0", "Mmu1", "Mtail0", "Mtail1")
MIRROR = {"Mdiode": (0, 7, ">"), "Mcopy": (4, 7, "<")}
PAIR_WIRES = {"vdd": 8.2, "left": 5.7, "out": 5.7, "tail": 3, "vss": 0.5}


def degenerated(name, x):
    return {
        **{f"M{name}_a": (x, 4.3, "<"), f"M{name}_b": (x + 4, 4.3, ">"), f"R{name}": (x + 0.8, 3, x + 3.2, 3)},
        **{f"M{name}_tail_a": (x, 1.7, "<"), f"M{name}_tail_b": (x + 4, 1.7, ">")},
    }


def wta_node(k, x):
    first, second = (rival for rival in range(3) if rival != k)
    return {
        **{f"Mn{k}_up": (x + 1.5, 7, "<"), f"Cn{k}": (x + 4.2, 5.4, x + 4.2, 3.8)},
        **{f"Mn{k}_by_n{first}": (x, 4.3, "<"), f"Mn{k}_by_n{second}": (x + 3, 4.3, "<")},
    }


def rule(k, x):
    return {
        **{f"Mcentre{k}": (x, 3.6, "<"), f"Mout{k}": (x + 4, 3.6, ">")},
        **{f"Mmu{k}": (x - 1.6, 0.5, ">"), f"Mtail{k}": (x + 2, 0.5, "<")},
    }


#: For each: the subcircuit; a transistor's place and the side of its gate, or a part's two ends; each wire's height.
SCHEMATICS = {
    "opamp": (
        CELLS.opamp,
        MIRROR
        | {"Mminus": (0, 4.3, "<"), "Mplus": (4, 4.3, ">"), "Mtail": (2, 1.7, "<")}
        | {
            "Mdrive": (11, 7, "<"),
            "Mload": (11, 1.7, "<"),
            "Rzero": (6.8, 4.3, 8.8, 4.3),
            "Cmiller": (9, 4.3, 10.4, 4.3),
        },
        PAIR_WIRES | {"right": 5.7, "miller": 4.3, "out": 4.3},
    ),
    "tanh-pair": (
        CELLS.tanh_pair(),
        MIRROR | {"Mplus": (0, 4.3, "<"), "Mminus": (4, 4.3, ">"), "Mtail": (2, 1.7, "<")},
        PAIR_WIRES,
    ),
    "bipolar-pair": (
        CELLS.bipolar_pair,
        {"Q1": (0, 4.3, "<"), "Q2": (4, 4.3, ">"), "Mtail": (2, 1.7, "<")},
        {"tail": 3, "vss": 0.5, "c1": 5.7, "c2": 5.7},
    ),
    "transconductor": (CELLS.transconductor, MIRROR | degenerated("pair", 0), PAIR_WIRES | {"pair_a": 3, "pair_b": 3}),
    "multiplier": (
        CELLS.multiplier,
        {f"M{name}": (3 * k, 2, "<") for k, name in enumerate(("y1_w1", "y2_w2", "y1_w2", "y2_w1"))},
        {"y1": 4.3, "y2": 3.5, "i1": 0.7, "i2": 0.7},
    ),
    "switch": (CELLS.switch(), {"Mn": (0, 2, "<"), "Mp": (1.5, 2, ">")}, {"a": 3.3, "b": 0.7}),
    "wta": (
        CELLS.winner_take_all(3),
        wta_node(0, 0) | wta_node(1, 7.5) | wta_node(2, 15) | {"Mcompete": (9, 1.4, "<")},
        {"vdd": 8.2, "n0": 5.7, "n1": 5.7, "n2": 5.7, "common": 2.7},
    ),
    "membership": (
        CELLS.membership(1, 1, 1),
        degenerated("rising", 0) | degenerated("falling", 11) | {"Rload": (7.5, 8, 7.5, 5.9)},
        {"vdd": 8.2, "out": 5.7, "vss": 0.5} | {f"{edge}_{side}": 3 for edge in ("rising", "falling") for side in "ab"},
    ),
    "defuzzifier": (
        CELLS.defuzzifier(2),
        {"Mdiode": (0, 7, ">"), "Mcopy": (14, 7, "<")} | rule(0, 0) | rule(1, 10),
        {"vdd": 8.2, "left": 5.7, "out": 4.9, "tail0": 2.4, "tail1": 2.4, "mu0": 1.7, "mu1": 1.7, "vss": -0.7},
    ),
}


def transistor(sheet, line, place):
    """Draws it, and returns its terminals as (node, point), the gate last."""
    name, drain, gate, source, *rest = line
    x, y, side = place
    if name[0] == "Q":
        kind, terminals, gate_side = elements.BjtNpn(), ("collector", "emitter", "base"), "<"
    else:
        p_type = "pmos" in rest[1]
        kind = (elements.AnalogPFet if p_type else elements.AnalogNFet)(offset_gate=False)
        terminals, gate_side = ("drain", "source", "gate"), ">"
        if name == "Mp":  # a switch has no up or down
            drain, source = source, drain
    kind = kind.theta(0) if side == gate_side else kind.theta(0).reverse()
    top = "source" if isinstance(kind, elements.AnalogPFet) else terminals[0]
    part = sheet.add(kind.anchor(top).at((x, y + 0.8)))
    return [(node, part.absanchors[pin]) for node, pin in zip((drain, source, gate), terminals, strict=True)]


def draw(cell: Netlist, places: dict, heights: dict) -> schemdraw.Drawing:
    sheet, ends = schemdraw.Drawing(show=False, canvas="svg"), defaultdict(list)
    sheet.config(bgcolor="white", inches_per_unit=0.3, fontsize=11, lw=1.3, margin=1)
    lines = [line.split() for line in str(cell).splitlines()]
    pins = next(line[2:] for line in lines if line[:1] == [".subckt"])

    def name(node, point, where):
        sheet.add(elements.Dot(open=True, radius=0.09).at(point).label(node, loc=where))

    for line in (line for line in lines if line and line[0][0] in "MQRC"):
        place = places[line[0]]
        if len(place) == 4:
            kind = elements.Resistor if line[0][0] == "R" else elements.Capacitor
            sheet.add(kind().endpoints(place[:2], place[2:]))
            terminals = [(line[1], place[:2]), (line[2], place[2:])]
        else:
            terminals = transistor(sheet, line, place)
            if line[0] not in WIRED_GATES:
                name(*terminals.pop(), "left" if place[2] == "<" else "right")
        for node, point in terminals:
            if node in heights:
                ends[node].append(point)
            else:
                name(node, point, "bottom")
    for node, points in ends.items():
        y, xs = heights[node], [round(point[0], 3) for point in points]
        on_left = node.startswith("mu")
        left, right = min(xs) - 0.7 * on_left, max(xs) + 0.7 * (node in pins and not on_left)
        sheet.add(elements.Line().endpoints((left, y), (right + 1e-3, y)))
        for x, point in zip(xs, points, strict=True):
            if abs(point[1] - y) > 1e-6:
                sheet.add(elements.Line().endpoints(point, (x, y)))
                if left < x < right or xs.count(x) > 1:
                    sheet.add(elements.Dot(radius=0.09).at((x, y)))
        if node in pins:
            name(node, (left if on_left else right, y), "left" if on_left else "right")
    return sheet


if __name__ == "__main__":
    for title, schematic in SCHEMATICS.items():
        draw(*schematic).save(str(Path(__file__).with_name(f"{title}.svg")))
