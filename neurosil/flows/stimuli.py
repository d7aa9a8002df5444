"""Bench vectors for each digital design, with the bit-true reference's answers."""

import numpy as np

from neurosil.core.records import Ints
from neurosil.digital import reference
from neurosil.digital.formats import unsigned_bits
from neurosil.digital.network import FixedNetwork
from neurosil.digital.program import Program
from neurosil.digital.reloading import reload_beats, with_extreme_weights
from neurosil.digital.schedule import schedule
from neurosil.digital.standalone import ArrayBlock, NeuronBlock
from neurosil.testbenches.vectors import FEWEST_STRESS_VECTORS, Reload, Vectors, stress_codes

# Stress vectors pass four times, so a slow design gets few. The most is two batches and a part of a third.
_STRESS_EFFORT, _MOST_STRESS_VECTORS = 50_000, 40
_SINGLE_ROWS, _SINGLE_STRESS, _RELOADED_STRESS = 3, 12, 3
# What Icarus spends on a clock of one array cell, and cocotb on one beat, in clocks of the serial engine.
_CELL_EFFORT, _BEAT_EFFORT = 0.05, 10


def network_vectors(network: FixedNetwork, program: Program, codes: Ints) -> Vectors:
    """The rows of input `codes`, then stress vectors."""
    run = reference.run(network, codes)
    clocks = program.interval(int(np.ceil(run.sweeps.mean()))) / program.batch
    cells = program.array.rows * program.array.columns if program.array else 0
    effort = int(clocks * (1 + _CELL_EFFORT * cells) + _BEAT_EFFORT * (network.input_width + run.packets.shape[1]))
    count = int(np.clip(_STRESS_EFFORT // effort, FEWEST_STRESS_VECTORS, _MOST_STRESS_VECTORS))
    stress = stress_codes(network.input_format.low, network.input_format.high, network.input_width, count)
    inputs = np.vstack([codes, stress])
    expected = np.vstack([run.packets, reference.run(network, stress).packets])
    singles = [*range(min(_SINGLE_ROWS, len(codes))), *range(len(codes), len(codes) + min(count, _SINGLE_STRESS))]
    # With delays, these are the beginnings of two sequences.
    alone = [reference.Execution(network, part) for part in (codes[:_SINGLE_ROWS], stress[:_SINGLE_STRESS])]
    layers = list(network.layers())
    return Vectors(
        inputs=inputs.tolist(),
        rows=len(codes),
        expected=expected.tolist(),
        output_lengths=[expected.shape[1]] * len(inputs),
        output_names=network.output_names,
        batch=len(codes) if network.delays else 2 * program.batch,
        group=program.batch,
        sequence=bool(network.delays),
        stall_cycles=program.cycles(program.batch) + 100,
        effort=effort,
        singles=singles,
        probe_names=[f"{layer.sums.name}[{j}]" for layer in layers for j in range(layer.sums.width)],
        probe_addresses=[address for layer in layers for address in program.addresses[layer.name].tolist()],
        probe_sums=np.vstack([np.hstack([part.first_sums[layer.name] for layer in layers]) for part in alone]).tolist(),
        probe_sample_bits=unsigned_bits(program.batch - 1),
        reloads=[
            Reload(
                beats=reload_beats(schedule(other, program.array, program.batch)),
                expected=reference.run(other, stress[:_RELOADED_STRESS]).packets.tolist(),
            )
            for other in ((with_extreme_weights(network), network) if network.reloadable else ())
        ],
    )


def _block_vectors(block: NeuronBlock | ArrayBlock, lanes: int, shortest: int, longest: int, effort: int) -> Vectors:
    """Random packets of any length stand for the rows. The extreme ones have the greatest length."""
    codes, rng = block.operands, np.random.default_rng(1)
    rows = int(np.clip(4 * _STRESS_EFFORT // effort, 8, 200))
    packets = [
        rng.integers(codes.low, codes.high + 1, (beats, lanes)) for beats in rng.integers(shortest, longest + 1, rows)
    ]
    count = max(FEWEST_STRESS_VECTORS, rows // 10)
    packets += list(stress_codes(codes.low, codes.high, longest * lanes, count).reshape(count, longest, lanes))
    answers = [block.answer(packet) for packet in packets]
    return Vectors(
        inputs=[packet.ravel().tolist() for packet in packets],
        rows=rows,
        expected=[answer.ravel().tolist() for answer in answers],
        output_lengths=[answer.size for answer in answers],
        input_lanes=lanes,
        output_lanes=answers[0].shape[1],
        stall_cycles=1000,
        effort=effort,
        singles=[0],
    )


def neuron_vectors(neuron: NeuronBlock) -> Vectors:
    return _block_vectors(neuron, 2, 1, neuron.inputs, _BEAT_EFFORT * (neuron.inputs + 2))


def array_vectors(array: ArrayBlock) -> Vectors:
    beats = 2 * array.rows + 2
    effort = int(beats * (2 * _BEAT_EFFORT + 4 * _CELL_EFFORT * array.rows * array.columns))
    return _block_vectors(array, max(array.rows, array.columns), array.rows + 1, beats, effort)
