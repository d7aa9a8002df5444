"""Chapter 11: a generated design beside the neural machines of 1996."""

from itertools import pairwise

import numpy as np

from neurosil.core.errors import HardwareError
from neurosil.core.progress import Progress
from neurosil.digital.standalone import ArrayBlock
from neurosil.experiments.common import Bench, experiment
from neurosil.flows.digital import DigitalDesign
from neurosil.flows.on_chip.learning import learning_block
from neurosil.flows.synthesis import SynthOptions, synthesise
from neurosil.hdl.designs import array_rtl
from neurosil.report.chips import CHIPS_OF_1996, Machine, ranked
from neurosil.report.costs import speed
from neurosil.results import Synthesised
from neurosil.testbenches.vectors import Vectors

NETTALK = (203, 120, 26)
_ARRAY, _BATCH = ArrayBlock(rows=4, columns=4, bits=6), 8


def _tiles(array: ArrayBlock) -> Vectors:
    """Both layers' products for a batch, as packets of a tile of weights and its inputs. Zeros pad the edges."""
    rng, side, packets = np.random.default_rng(0), array.rows, []
    for inputs, outputs in pairwise(NETTALK):
        codes = rng.integers(array.operands.low, array.operands.high + 1, (inputs, outputs + _BATCH))
        weights = np.pad(codes[:, :outputs], [(0, -inputs % side), (0, -outputs % side)])
        x = np.pad(codes[:, outputs:].T, [(0, 0), (0, -inputs % side)])
        packets += [
            np.vstack([weights[r : r + side, c : c + side], x[:, r : r + side]])
            for c in range(0, outputs, side)
            for r in range(0, inputs, side)
        ]
    return Vectors(
        inputs=[packet.ravel().tolist() for packet in packets],
        rows=len(packets),
        expected=[array.answer(packet).ravel().tolist() for packet in packets],
        output_lengths=[_BATCH * side] * len(packets),
        input_lanes=side,
        output_lanes=side,
        stall_cycles=1000,
        effort=20 * (side + _BATCH),
    )


def _routed(design: DigitalDesign, progress: Progress) -> Synthesised:
    result = synthesise(design, SynthOptions(family="ice40", part="hx8k"), progress)[0]
    if result.problems:
        raise HardwareError(result.problems[0])
    return result


@experiment("exp-11.2-chips", "The chips of 1996 beside a generated design")
def chips(bench: Bench) -> None:
    """Both designs are routed on an iCE40HX8K, which cannot hold 203-120-26's 27,480 weights of 6 bits. So for recall
    they stream through a 4x4 array, as SYNAPSE-1's came from outside, with 8 samples to a tile; adding the tiles'
    sums and the activations are left to a host and not timed. Learning is the back-propagation block on iris.
    """
    tiles, connections = _tiles(_ARRAY), sum(a * b for a, b in pairwise(NETTALK))
    array = _routed(DigitalDesign.of(array_rtl(_ARRAY), tiles), bench.progress)
    assert array.routed and array.routed.clock_mhz and array.cycles_per_sample
    clocks = array.cycles_per_sample * tiles.rows / _BATCH
    mcps = connections * array.routed.clock_mhz / clocks
    settings = {"samples": 8, "checks": 1, "lanes": 1}
    learner = _routed(learning_block("backprop", settings, None, {}, bench.progress)[0], bench.progress)
    assert learner.routed and learner.mcups

    recall, learning = ([rate for chip in CHIPS_OF_1996 if (rate := getattr(chip, key))] for key in ("mcps", "mcups"))
    for what, rates, ours, how in (
        ("recall, MCPS", recall, mcps, f"{clocks:,.0f} clocks a sample at {array.routed.clock_mhz:g} MHz"),
        ("learning, MCUPS", learning, learner.mcups, f"one lane at {learner.routed.clock_mhz:g} MHz"),
    ):
        span = f"{speed(min(rates))} to {speed(max(rates))}"
        bench.claim(f"{what}, within the table's span", span, f"{speed(ours)}: {how}", min(rates) <= ours <= max(rates))

    own = Machine("generated: 4x4 array", "", mcps=mcps), Machine("generated: learning block", "", mcups=learner.mcups)
    machines, axes = ranked(*own), bench.axes()
    bench.figure.set_size_inches(7.5, 5)
    for key, marker, label in (("mcps", "o", "recall, MCPS"), ("mcups", "x", "learning, MCUPS")):
        axes.plot([getattr(machine, key) or np.nan for machine in machines], range(len(machines)), marker, label=label)
    for place in map(machines.index, own):
        axes.axhspan(place - 0.5, place + 0.5, color="#e8f0fa")
    axes.set(xscale="log", xlabel="millions a second")
    axes.set_yticks(range(len(machines)), [machine.name for machine in machines])
    axes.grid(axis="y", color="#eeeeee")
    axes.legend(loc="lower right")
