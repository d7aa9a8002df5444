"""Settling on an engine; and an unrolled design with its bench vectors."""

import numpy as np

from neurosil.core.errors import UnsupportedError
from neurosil.core.graph import Graph
from neurosil.core.interface import Interface
from neurosil.core.progress import Progress
from neurosil.core.records import Ints
from neurosil.digital import reference
from neurosil.digital.network import FixedNetwork
from neurosil.digital.quantise import require_fit
from neurosil.digital.unrolled.design import unroll
from neurosil.digital.unrolled.size import choose_engine, require_unrollable, truth_tables
from neurosil.flows.options import DigitalOptions
from neurosil.hdl.designs import Rtl
from neurosil.hdl.unrolled import unrolled_rtl
from neurosil.testbenches.vectors import Vectors, stress_codes

# A sample takes one clock, so stress vectors are cheap. There must also be enough to fill the pipeline.
_STRESS_VECTORS, _SINGLES = 60, 3
# What cocotb spends on two beats and on a lane, and Icarus on a statement, in clocks of the serial engine.
_BEATS_EFFORT, _LANE_EFFORT, _STATEMENT_EFFORT = 20, 0.2, 0.05


def with_engine(graph: Graph, options: DigitalOptions, progress: Progress) -> DigitalOptions:
    """The options, with an engine chosen if none of them implies one. Refuses what that engine cannot hold."""
    if (tables := truth_tables(graph)) and options.names_engine and options.arch != "unrolled":
        raise UnsupportedError(f"Node '{tables.name}' is made of truth tables, which need --arch unrolled.")
    require_fit(graph, options.shape, options.batch)
    if options.arch == "unrolled":
        require_unrollable(graph)
    if options.names_engine:
        return options
    choice = choose_engine(graph)
    progress.note(str(choice))
    return options.model_copy(update={"arch": choice.arch})


def unrolled_design(
    network: FixedNetwork,
    codes: Ints,
    interface: Interface | None = None,
    model: str | None = None,
    *,
    tail_only: bool = False,
) -> tuple[Rtl, Vectors]:
    """The vectors are the rows of input `codes`, then stress vectors."""
    design, held_in, rows = unroll(network, tail_only=tail_only), network.input_format, len(codes)
    stress = stress_codes(held_in.low, held_in.high, network.input_width, _STRESS_VECTORS + design.stages)
    expected = np.vstack([reference.run(network, part).packets for part in (codes, stress)])[:, -design.output.lanes :]
    lanes = design.input.lanes + design.output.lanes
    vectors = Vectors(
        inputs=np.vstack([codes, stress]).tolist(),
        rows=rows,
        expected=expected.tolist(),
        output_lengths=[design.output.lanes] * len(expected),
        output_names=network.output_names[-design.output.lanes :],
        input_lanes=design.input.lanes,
        output_lanes=design.output.lanes,
        batch=rows if network.delays else 2,
        group=1,
        sequence=bool(network.delays),
        stall_cycles=design.latency + 100,
        effort=int(_BEATS_EFFORT + _LANE_EFFORT * lanes + _STATEMENT_EFFORT * design.statements),
        singles=[*range(min(_SINGLES, rows)), *range(rows, rows + _SINGLES)],
    )
    return unrolled_rtl(network, design, interface, model), vectors
