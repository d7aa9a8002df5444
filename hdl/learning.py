"""The Verilog and the manifest of a learning machine, and of the pulse-coded neuron."""

from neurosil.core.interface import Interface
from neurosil.digital.blocks.signals import byte_aligned
from neurosil.digital.learning.chip import learning_chip
from neurosil.digital.learning.machine import Command, Machine, Op, Step
from neurosil.digital.learning.pulse import PulseNeuron, pulse_neuron
from neurosil.hdl.designs import Rtl, convert
from neurosil.hdl.manifest import DigitalManifest, Port


def _words(step: Step) -> str:
    what = step.matrix or step.out or step.x
    assert what
    count = f"{step.rows} rows of {step.columns}" if step.matrix else step.columns
    return f"{what.name} ({count}, x 2^{-what.format.frac_bits})"


def _by_command(machine: Machine, *moving: Op) -> str:
    return " ".join(
        f"{command.value} {command.name}: {', '.join(_words(s) for s in steps if s.op in moving) or 'nothing'}."
        for command, steps in machine.programs.items()
    )


def learning_rtl(machine: Machine, top: str, rule: str, interface: Interface | None = None) -> Rtl:
    tdata_bits = byte_aligned(machine.values.bits)
    manifest = DigitalManifest(
        top=top,
        sources=(f"{top}.v",),
        engine=f"{rule}, learning on chip in {machine.lanes} lane(s)",
        input=Port(
            prefix="s_axis",
            tdata_bits=tdata_bits,
            format=machine.values,
            packing="A command's number, then its codes, one per beat. A bias is the last of its row. "
            + _by_command(machine, Op.RECEIVE, Op.LOAD),
            tlast="on the last beat of a command, or of the last of several",
        ),
        output=Port(
            prefix="m_axis",
            tdata_bits=tdata_bits,
            format=machine.values,
            packing="Each command's answer, as two's-complement numbers of the full width. "
            + _by_command(machine, Op.SEND, Op.READ),
            tlast="on the last beat of the answer to a command that came with tlast",
        ),
        input_encoding="x is (value - offset) / scale for a number, and 1 or 0 for each category; "
        "then code = clip(floor(x * 2^frac_bits + 0.5)).",
        interface=interface,
        connections=machine.connections,
        updates_per_clock=machine.updates / machine.clocks(Command.LEARN),
    )
    clocks = ", ".join(f"{command.name} {machine.clocks(command)}" for command in Command)
    timing = f"Clocks from one command to the next: {clocks}. A reset keeps the weights."
    return convert(manifest, timing, learning_chip, machine=machine)


def pulse_rtl(neuron: PulseNeuron) -> Rtl:
    manifest = DigitalManifest(
        top="pulse",
        sources=("pulse.v",),
        engine=f"pulse-coded neuron of {neuron.synapses} synapses, with streams of {neuron.length} clocks",
        input=Port(
            prefix="s_axis",
            tdata_bits=2 * byte_aligned(neuron.bits),
            lanes=2,
            format=neuron.operands,
            packing=f"A seed in lane 0; then {neuron.synapses} beats, each an input (lane 0) and its weight (lane 1).",
            tlast="ignored; beats are counted",
        ),
        output=Port(
            prefix="m_axis",
            tdata_bits=byte_aligned(neuron.counts.bits),
            format=neuron.counts,
            packing=f"The count after L = {', '.join(map(str, neuron.lengths))} clocks. Over L, it estimates the sum.",
            tlast="on the last count",
        ),
        connections=neuron.synapses,
    )
    return convert(manifest, f"A sum takes {neuron.clocks} clocks.", pulse_neuron, neuron=neuron)
