"""A network's unrolled circuit, with the layout of its ports and its MyHDL."""

from dataclasses import dataclass

from neurosil.core.errors import UnsupportedError
from neurosil.digital.blocks.signals import byte_aligned
from neurosil.digital.formats import signed_bits
from neurosil.digital.network import FixedNetwork
from neurosil.digital.unrolled.cells import Circuit, count_adders
from neurosil.digital.unrolled.lowering import lower
from neurosil.digital.unrolled.pipeline import assign_stages
from neurosil.digital.unrolled.source import Datapath, write_datapath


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
    datapath: Datapath
    input: Bus
    output: Bus
    #: Registers on the way from input to output. A core has none.
    stages: int
    adders: int

    @property
    def statements(self) -> int:
        """What a simulator runs for each sample."""
        return sum(len(stage.variables) + len(stage.registers) for stage in self.datapath.stages)

    @property
    def latency(self) -> int:
        """Clocks from a sample's beat in to its beat out, both counted."""
        return self.stages + 1


def circuit_of(network: FixedNetwork, *, tail_only: bool = False) -> Circuit:
    return lower(network, byte_aligned(network.input_format.bits), tail_only=tail_only)


def unroll(network: FixedNetwork, *, clocked: bool = True, tail_only: bool = False) -> Unrolled:
    """The pipeline, or if not `clocked` the same logic with no register. With `tail_only` it gives a class alone."""
    if tail_only and network.tail != "winner":
        raise UnsupportedError("The network picks no class, so its circuit cannot give one alone.")
    if network.delays and not clocked:
        raise UnsupportedError(f"Node '{network.delays[0].name}' keeps a state, so its circuit needs a clock.")
    inputs = Bus(network.input_width, byte_aligned(network.input_format.bits))
    circuit = circuit_of(network, tail_only=tail_only)
    widest = max(lane.cell.bits + (not lane.signed) for lane in circuit.outputs)
    if not tail_only:
        widest = max(widest, signed_bits(network.readout.format.low, network.readout.format.high))
    outputs, cells = Bus(len(circuit.outputs), byte_aligned(widest)), circuit.live_cells()
    stage_of = assign_stages(cells) if clocked else dict.fromkeys(cells, 0)
    datapath = write_datapath(circuit, stage_of, outputs.lane_bits, clocked=clocked)
    return Unrolled(datapath, inputs, outputs, len(datapath.stages) * clocked, count_adders(cells))
