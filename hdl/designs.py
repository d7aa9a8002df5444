"""The Verilog and the manifest of each kind of digital design."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from neurosil.core.interface import Interface, Quantities
from neurosil.digital.blocks.engine import engine
from neurosil.digital.blocks.signals import byte_aligned
from neurosil.digital.blocks.standalone import array_stream, neuron_stream
from neurosil.digital.formats import Format
from neurosil.digital.network import FixedNetwork, Layer
from neurosil.digital.program import Program
from neurosil.digital.standalone import ArrayBlock, NeuronBlock
from neurosil.hdl.convert import to_verilog
from neurosil.hdl.manifest import DigitalManifest, LayerFormats, Port
from neurosil.hdl.rebuild import rebuild_script
from neurosil.hdl.takeaway import takeaway_files

_TAILS = {
    "winner": " The last beat is the index of the winning class.",
    "settled": " The last beat is 1 if the state came to rest, and 0 if it reached the limit of sweeps.",
    None: "",
}
_RELOADING = "Extend it with zeros or its sign. A beat whose top two bits are 01 is the next word of weights.json."


@dataclass(frozen=True)
class Rtl:
    manifest: DigitalManifest
    verilog: str
    #: The Python that makes the same Verilog again.
    rebuild: str = ""

    def companions(self) -> dict[str, bytes]:
        return {**takeaway_files(self.manifest), "rebuild.py": self.rebuild.encode("ascii")}


def convert(manifest: DigitalManifest, timing: str, block: Callable[..., Any], **parameters: Any) -> Rtl:
    header = [*manifest.describe(), "", timing]
    widths = manifest.input.tdata_bits, manifest.output.tdata_bits
    verilog = to_verilog(manifest.top, header, block, *widths, **parameters)
    return Rtl(
        manifest.model_copy(update={"timing": timing}), verilog, rebuild_script(manifest, header, block, parameters)
    )


def _formats(layer: Layer) -> LayerFormats:
    sums, table = layer.sums, layer.finish.table
    weights = (
        Format.holding(int(sums.weights.min()), max(0, int(sums.weights.max())), sums.weight_frac_bits)
        if sums.weights.size
        else None
    )
    return LayerFormats(
        name=layer.name,
        weights=weights,
        sums=Format.holding(sums.low, sums.high, sums.frac_bits),
        table_entries=0 if table is None else len(table),
        segments=len(layer.finish.segments.bases) if layer.finish.segments else 0,
        output=layer.format,
    )


def network_manifest(
    network: FixedNetwork, engine: str, inputs: Port, outputs: Port, interface: Interface | None, model: str | None
) -> DigitalManifest:
    return DigitalManifest(
        top="network",
        sources=("network.v",),
        engine=engine,
        input=inputs,
        output=outputs,
        tail=network.tail,
        input_encoding=(
            "x is (value - offset) / scale for a number, 1 or 0 for each category, +-1 for a pattern's bit; "
            "then code = clip(floor(x * 2^frac_bits + 0.5)). A numeric output is code * 2^-frac_bits * scale + offset."
            + " The model's softmax is not in the circuit: the outputs are the scores that go into it."
            * bool(isinstance(interface, Quantities) and interface.softmax)
        ),
        model=model,
        interface=interface,
        layers=tuple(map(_formats, network.layers())),
    )


def network_rtl(
    network: FixedNetwork, program: Program, interface: Interface | None = None, model: str | None = None
) -> Rtl:
    manifest = network_manifest(
        network,
        engine=program.name,
        inputs=Port(
            prefix="s_axis",
            tdata_bits=byte_aligned(program.input_bits),
            format=network.input_format,
            packing=f"One code per beat, {network.input_width} beats per sample. "
            + (_RELOADING if program.reloadable else "Bits above the format are ignored."),
            tlast="ignored; beats are counted, so a frame may hold any number of samples",
            beats=tuple(interface.input_names) if interface else (),
        ),
        outputs=Port(
            prefix="m_axis",
            tdata_bits=byte_aligned(program.output_bits),
            format=network.readout.format,
            packing="One code per beat, as a two's-complement number of the full width." + _TAILS[network.tail],
            tlast="on the last beat of each sample",
            beats=tuple(network.output_names),
        ),
        interface=interface,
        model=model,
    )
    fewest, most = program.cycles(sweeps=1), program.cycles()
    timing = f"{most}" if fewest == most else f"{fewest} (one sweep) to {most}"
    pace = f"Back to back, {program.batch} sample(s) every {program.interval()} clocks at most."
    return convert(
        manifest,
        f"Latency of one sample, first beat in to last beat out: {timing} clocks. " + pace,
        engine,
        program=program,
    )


def neuron_rtl(neuron: NeuronBlock) -> Rtl:
    manifest = DigitalManifest(
        top="neuron",
        sources=("neuron.v",),
        engine=f"one {neuron.activation} neuron of up to {neuron.inputs} inputs, with a bias of {neuron.bias:g}",
        input=Port(
            prefix="s_axis",
            tdata_bits=2 * byte_aligned(neuron.bits),
            lanes=2,
            format=neuron.operands,
            packing="Each beat is an input (lane 0) and its weight (lane 1).",
            tlast="on the last term of a sum",
        ),
        output=Port(
            prefix="m_axis",
            tdata_bits=byte_aligned(neuron.size.result_bits),
            format=neuron.output,
            packing="One beat per sum, as a two's-complement number of the full width.",
            tlast="on every beat",
        ),
        connections=1,
        connections_per="input beat",
    )
    timing = "Takes one term per clock. The result is offered 5 clocks after the last."
    return convert(manifest, timing, neuron_stream, setting=neuron.setting, size=neuron.size, bias=neuron.bias_code)


def array_rtl(array: ArrayBlock) -> Rtl:
    shape = array.shape
    lanes = max(shape.rows, shape.columns)
    manifest = DigitalManifest(
        top="systolic",
        sources=("systolic.v",),
        engine=f"weight-stationary systolic array of {shape.rows} rows and {shape.columns} columns",
        input=Port(
            prefix="s_axis",
            tdata_bits=lanes * byte_aligned(array.bits),
            lanes=lanes,
            format=array.operands,
            packing=f"A packet is {shape.rows} beats, each a row of W, then one or more beats, each a vector x.",
            tlast="on the last vector of a packet",
        ),
        output=Port(
            prefix="m_axis",
            tdata_bits=shape.columns * byte_aligned(array.sums.bits),
            lanes=shape.columns,
            format=array.sums,
            packing="One beat per vector: lane c is the sum over r of x[r] * W[r][c].",
            tlast="on the last vector of a packet",
        ),
        connections=shape.rows * shape.columns,
        connections_per="output beat",
    )
    timing = f"Takes one beat per clock. A vector's sums are offered {shape.latency} clocks after it."
    return convert(manifest, timing, array_stream, shape=shape, bits=array.bits, sum_bits=array.sums.bits)
