"""Which process a design uses, and which circuit of transistors a graph becomes."""

from collections.abc import Iterable
from pathlib import Path

from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.analog.transistors import sky130
from neurosil.analog.transistors.networks import MosHopfield, MosMlp
from neurosil.analog.transistors.process import SIZES, Corner, Process, Size, generic
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

MOST_SECONDS_PER_VECTOR = 120


def load_process(pdk: Path | None, corner: Corner = "tt", more_sizes: Iterable[Size] = ()) -> Process:
    """sky130 from `pdk`, or else the generic models."""
    return sky130.load(pdk, corner, [*SIZES, *more_sizes]) if pdk else generic(corner)


def synthesise_transistors(
    graph: Graph, rows: Floats, circuit: str | None = None, pdk: Path | None = None, corner: Corner = "tt"
) -> MosMlp | MosHopfield:
    """Size every part for the typical corner, and build it at `corner`. This runs ngspice, to measure the cells."""
    if circuit not in (None, "opamp", "rc"):
        raise UnsupportedError(f"The transistor level has the circuits opamp and rc, not {circuit}.")
    typical, built = load_process(pdk), load_process(pdk, corner)
    design: MosMlp | MosHopfield
    try:
        if circuit == "rc" or (circuit is None and isinstance(graph.nodes[0], ops.Loop)):
            design = MosHopfield.design(Dynamics.of(graph), typical)
        else:
            design = MosMlp.design(graph, rows, typical)
    except UnsupportedError as error:
        raise UnsupportedError(f"The transistor level builds multilayer and Hopfield networks. {error}") from error
    if design.effort_s() > MOST_SECONDS_PER_VECTOR:
        raise UnsupportedError(
            f"ngspice would need about {design.effort_s():.0f} s for each input of this network in transistors; "
            f"the limit is {MOST_SECONDS_PER_VECTOR} s. Use --level macromodel."
        )
    return design if corner == "tt" else design.at(built)
