"""The transistor level and the circuits that learn, at full size, in ngspice.

    python benchmarks/transistors.py [--pdk PATH] [networks] [cells] [corners] [wta] [learning]

With no part named, all run, which takes about five minutes. Without --pdk the devices are the generic ones. Every deck
of transistors is also searched for behavioural and controlled sources. The ngspice is the first on PATH.
"""

import argparse
import tempfile
from pathlib import Path
from typing import get_args

import numpy as np
from sklearn.datasets import load_iris, load_wine

import neurosil
from neurosil.analog.blocks import CELLS
from neurosil.analog.netlist import GROUND
from neurosil.analog.transistors import sky130
from neurosil.analog.transistors.cells import SUPPLIES, Cells, foreign_parts
from neurosil.analog.transistors.process import Corner
from neurosil.analog.transistors.synthesis import load_process
from neurosil.analog.variation.figures import phase_margin

#: Three patterns of 16 bits, drawn at random.
PATTERNS = np.random.default_rng(0).choice([-1, 1], (3, 16))


def parts(deck: Path) -> str:
    text = deck.read_text()
    return f"{len(foreign_parts(text))} behavioural or controlled sources"


def compare(label, data, out, **options) -> None:
    result = neurosil.compare(data, out, on="analog", level="transistor", **options).analog
    print(
        f"{label}: float {result.float_score:.1%}, transistors {result.score:.1%} on {result.vectors} rows; "
        f"{1e3 * result.max_error_v:.2f} mV from the equations, {result.mismatches} mismatches, "
        f"{result.marginal_vectors} checked in part; {1e6 * result.seconds_per_vector:.3g} us a row; "
        f"{parts(out / 'analog' / 'circuit.cir')}"
    )


def block(name, out, **settings):
    result = neurosil.block(name, out, settings=settings).analog
    figures = ", ".join(f"{figure} {value:g}" for figure, value in result.figures.items())
    return result, f"{'FAILS; ' * bool(result.problems)}{figures}"


def stability(pdk, corner) -> str:
    cells = Cells(load_process(pdk, corner))
    net = cells.powered()
    net.place("opamp", cells.opamp, GROUND, "minus", "out", *SUPPLIES)
    degrees, unity_hz = phase_margin(net)
    return f"unity gain at {unity_hz / 1e6:.1f} MHz, phase margin {degrees:.0f} degrees"


def networks(pdk, out) -> None:
    compare("iris", load_iris(return_X_y=True), out / "iris", pdk=pdk)
    compare("wine", load_wine(return_X_y=True), out / "wine", pdk=pdk)
    compare("Hopfield, stored patterns", PATTERNS, out / "clean", network="hopfield", noise=0, probes=3, pdk=pdk)
    compare("Hopfield, 10% flipped", PATTERNS, out / "noisy", network="hopfield", probes=30, pdk=pdk)


def cells(pdk, out) -> None:
    for name in CELLS:
        print(f"{name}: {block(name, out / name, level='transistor', pdk=pdk)[1]}; {parts(out / name / 'circuit.cir')}")
    print("opamp:", stability(pdk, "tt"))


def corners(pdk, out) -> None:
    for corner in (sky130.corners(pdk) if pdk else get_args(Corner))[1:]:
        compare(f"iris, {corner}", load_iris(return_X_y=True), out / corner, pdk=pdk, corner=corner)
        print(f"  opamp: {stability(pdk, corner)}")
        for name in CELLS:
            shorter = {"clocks": 50} if name == "sc-integrator" else {}
            print(f"  {name}: {block(name, out / name, pdk=pdk, corner=corner, **shorter)[1]}")


def wta(pdk, out) -> None:
    """Matched devices part any gap in time. What a chip resolves is set by mismatch."""
    for inputs in (2, 4, 8, 16):
        print(f"{inputs} inputs, matched:", block("wta", out / "wta", pdk=pdk, inputs=inputs)[1])
    for inputs in (2, 4, 8):
        print(f"{inputs} inputs, matched:", block("wta", out / "wta", pdk=pdk, inputs=inputs, gap_v=1e-4)[1])
        for gap_v in (0.02, 0.01, 0.005):
            chips = [block("wta", out / "wta", pdk=pdk, inputs=inputs, gap_v=gap_v, mismatch_seed=k) for k in range(3)]
            share = np.mean([result.figures["resolved_percent"] for result, _ in chips])
            print(f"{inputs} inputs, 3 mismatched chips, {1e3 * gap_v:g} mV: {share:.0f}% resolved")


def learning(pdk, out) -> None:
    for name in ("separator", "bam"):
        result, figures = block(name, out / name)
        print(f"{name}: {figures}; {1e3 * result.max_error_v:.2f} mV from its reference")


if __name__ == "__main__":
    known = {part.__name__: part for part in (networks, cells, corners, wta, learning)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pdk", type=Path)
    parser.add_argument("parts", nargs="*", metavar="PART")
    given = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for name in given.parts or known:
            known[name](given.pdk, Path(scratch))
