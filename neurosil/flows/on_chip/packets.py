"""The packets that drive a learning machine, and the bench's vectors made of them."""

from collections.abc import Mapping, Sequence

import numpy as np

from neurosil.core.records import Floats
from neurosil.digital.learning.machine import Command, Machine, Op
from neurosil.digital.learning.reference import Reference
from neurosil.testbenches.vectors import Vectors, stress_codes

type Packet = list[int]
#: What cocotb spends on a beat, and Icarus on a clock of one lane, in clocks of the serial engine.
BEAT_EFFORT, _LANE_EFFORT = 10, 0.3
_STRESS_PACKETS, _STRESS_SAMPLES = 6, 2


def load_start(machine: Machine) -> Packet:
    return [Command.LOAD, *np.concatenate([matrix.start for matrix in machine.learned], axis=None).tolist()]


def commands(machine: Machine, command: Command, values: Mapping[str, Floats]) -> list[Packet]:
    """One for each row of the named `values`."""
    taken = [step.out for step in machine.programs[command] if step.op == Op.RECEIVE and step.out]
    codes = np.hstack([vector.format.encode(values[vector.name]) for vector in taken])
    return [[command, *row] for row in codes.tolist()]


def _stress_packets(machine: Machine) -> list[Packet]:
    """Each loads all the weights first, so it needs no history. They are read back after every sample."""
    order = [Command.LOAD, *[Command.LEARN, Command.READ] * _STRESS_SAMPLES, Command.RECALL]
    sizes = [1 + machine.words_in(command) for command in order]
    codes = stress_codes(machine.values.low, machine.values.high, sum(sizes), _STRESS_PACKETS)
    # Large codes saturate nearly everything, which would hide a wrong product.
    codes[-1] >>= machine.values.bits - machine.values.frac_bits
    codes[:, np.cumsum(sizes) - sizes] = order
    return list(codes.tolist())


def machine_vectors(machine: Machine, packets: Sequence[Packet]) -> tuple[Vectors, dict[str, int]]:
    """The packets, which must start with a LOAD and then a LEARN, run in order in one simulation.

    Also returns what saturated in them.
    """
    reference, stress = Reference(machine), _stress_packets(machine)
    expected = [reference.answer(packet) for packet in packets]
    saturated = dict(reference.saturated)
    stress.insert(0, packets[0])  # so that the first sample can be timed alone
    expected += [reference.answer(packet) for packet in stress]
    clocks = sum(machine.clocks(Command(packet[0])) for packet in packets) * (1 + _LANE_EFFORT * machine.lanes)
    beats = sum(map(len, packets)) + sum(map(len, expected[: len(packets)]))
    vectors = Vectors(
        inputs=[*packets, *stress],
        rows=len(packets),
        expected=expected,
        output_lengths=list(map(len, expected)),
        batch=len(packets),
        stall_cycles=machine.clocks(Command.LEARN) + 100,
        effort=int((clocks + BEAT_EFFORT * beats) / len(packets)),
        singles=[len(packets), 1],
    )
    return vectors, saturated
