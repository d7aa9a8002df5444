"""A network's unrolled circuit, with the layout of its ports and its MyHDL."""

from dataclasses import dataclass

from neurosil.core.errors import UnsupportedError
from neurosil.digital.blocks.signals import byte_aligned
from neurosil.digital.formats import signed_bits
from neurosil.digital.network import FixedNetwork
from neurosil.digital.unrolled.cells import count_adders
from neurosil.digital.unrolled.lowering import lower
from neurosil.digital.unrolled.pipeline import assign_stages
from neurosil.digital.unrolled.source import core_source, pipeline_source


@dataclass(frozen=True)
class Bus:
    """A whole sample. Lane 0 is in the low bits."""

    lanes: int
    lane_bits: int

    @property
    def bits(self) -> int:
        return self.lanes * self.lane_bits


@dataclass(frozen=True)
class Unrolled:
    #: MyHDL that defines the block `datapath`.
    source: str
    input: Bus
    output: Bus
    #: Registers on the way from input to output. A core has none.
    stages: int
    adders: int
    #: Statements that a simulator runs for each sample.
    statements: int

    @property
    def latency(self) -> int:
        """Clocks from a sample's beat in to its beat out, both counted."""
        return self.stages + 1


def unroll(network: FixedNetwork, *, clocked: bool = True, tail_only: bool = False) -> Unrolled:
    """The pipeline, or if not `clocked` the same logic with no register. With `tail_only` it gives a class alone."""
    if tail_only and network.tail != "winner":
        raise UnsupportedError("The network picks no class, so its circuit cannot give one alone.")
    if network.delays and not clocked:
        raise UnsupportedError(f"Node '{network.delays[0].name}' keeps a state, so its circuit needs a clock.")
    inputs = Bus(network.input_width, byte_aligned(network.input_format.bits))
    circuit = lower(network, inputs.lane_bits, tail_only=tail_only)
    widest = max(lane.cell.bits + (not lane.signed) for lane in circuit.outputs)
    if not tail_only:
        widest = max(widest, signed_bits(network.readout.format.low, network.readout.format.high))
    outputs, cells = Bus(len(circuit.outputs), byte_aligned(widest)), circuit.live_cells()
    if clocked:
        stage_of = assign_stages(cells)
        source, stages = pipeline_source(circuit, stage_of, outputs.lane_bits), max(stage_of.values()) + 1
    else:
        source, stages = core_source(circuit, outputs.lane_bits), 0
    return Unrolled(source, inputs, outputs, stages, count_adders(cells), source.count(" = ") // 2)
