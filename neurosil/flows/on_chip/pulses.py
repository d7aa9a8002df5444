"""`block pulse`: a linear network's sums as counts of pulses, and its score against the length of the streams."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from neurosil.block_results import Pulsed, StreamLength
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.progress import Progress
from neurosil.core.records import Ints, Record
from neurosil.digital.learning.pulse import MAX_PULSE_BITS, SHORTEST, PulseNeuron
from neurosil.flows.digital import MAX_ROWS, DigitalDesign
from neurosil.flows.on_chip.courses import DeltaCourse
from neurosil.flows.on_chip.examples import fitted_on
from neurosil.flows.on_chip.packets import BEAT_EFFORT
from neurosil.flows.options import checked
from neurosil.flows.scores import METRICS, score
from neurosil.hdl.learning import pulse_rtl
from neurosil.testbenches.vectors import FEWEST_STRESS_VECTORS, Vectors, stress_codes

# What Icarus spends on a clock of one synapse, in clocks of the serial engine.
_SYNAPSE_EFFORT = 0.5
MAX_PULSES = 10**9


class PulseSettings(Record):
    length: int = Field(default=1024, ge=SHORTEST, le=1 << 16)
    bits: int = Field(default=8, ge=2, le=MAX_PULSE_BITS)
    #: The most test rows to simulate. Each costs a stream for each output.
    rows: int = Field(default=100, ge=1, le=MAX_ROWS)

    @field_validator("length")
    @classmethod
    def _power_of_two(cls, length: int) -> int:
        if length & length - 1:
            raise ValueError("it should be a power of two")
        return length


def pulse_vectors(neuron: PulseNeuron, x: Ints, weights: Ints, rng: np.random.Generator) -> Vectors:
    """A sum for each row of `x` and the same row of `weights`, each with a seed of its own."""
    codes, beats = neuron.operands, neuron.synapses + 1
    seeds = rng.integers(codes.low, codes.high + 1, (len(x), 1, 2)) * [1, 0]
    stress = stress_codes(codes.low, codes.high, 2 * beats, FEWEST_STRESS_VECTORS).reshape(-1, beats, 2)
    packets = np.vstack([np.hstack([seeds, np.stack([x, weights], axis=2)]), stress])
    return Vectors(
        inputs=packets.reshape(len(packets), -1).tolist(),
        rows=len(x),
        expected=neuron.answers(packets).tolist(),
        output_lengths=[len(neuron.lengths)] * len(packets),
        output_names=[f"count after {length}" for length in neuron.lengths],
        input_lanes=2,
        stall_cycles=neuron.length + 100,
        effort=int(neuron.length * _SYNAPSE_EFFORT * beats + BEAT_EFFORT * (beats + len(neuron.lengths))),
        singles=[0],
    )


def pulse_block(
    settings: Mapping[str, Any], data: Any, options: Mapping[str, Any], progress: Progress
) -> tuple[DigitalDesign, Pulsed]:
    chosen = checked(PulseSettings, settings)
    model, dataset, rng = fitted_on(data, DeltaCourse(), options, progress)
    layer, test = model.graph.nodes[0], dataset.test.at_most(chosen.rows)
    assert isinstance(layer, ops.Affine)
    # A stream holds -1 to 1. Each input fills that range, and then the largest weight does.
    reach = np.maximum(np.abs(dataset.calibration).max(axis=0), 1.0)
    weights = np.column_stack([layer.weights * reach, layer.bias])
    if (pulses := len(test) * weights.size * chosen.length) > MAX_PULSES:
        raise InputError(f"The run would take {pulses:,} pulses; the limit is {MAX_PULSES:,}. Set fewer rows.")
    neuron, largest = PulseNeuron(weights.shape[1], chosen.bits, chosen.length), np.abs(weights).max() or 1.0
    held_in = neuron.operands
    x = held_in.encode(np.column_stack([test.inputs / reach, np.ones(len(test))])).repeat(len(weights), axis=0)
    w = np.tile(held_in.encode(weights / largest), (len(test), 1))
    design = DigitalDesign.of(pulse_rtl(neuron), pulse_vectors(neuron, x, w, rng))
    digital, run = design.simulate(progress)

    def scored(given: Answer) -> float:
        found = score(model.interface, given, test.truth)
        assert found is not None
        return found

    terms, lengths = held_in.decode(x) * held_in.decode(w), []
    for clocks, counts in zip(neuron.lengths, np.transpose(run.outputs or []), strict=bool(run.outputs)):
        values = (largest * counts / clocks).reshape(len(test), -1)
        lengths.append(
            StreamLength(
                clocks=clocks,
                error=np.sqrt(np.square(counts / clocks - terms.sum(axis=1)).mean()),
                expected_error=np.sqrt((1 - np.square(terms)).sum(axis=1).mean() / clocks),
                score=scored(Answer(values, values.argmax(axis=1))),
            )
        )
    return design, Pulsed(
        digital=digital,
        metric=METRICS[model.interface.task],
        test_rows=len(test),
        float_score=scored(answer(model.graph, test.inputs)),
        lengths=lengths,
    )
