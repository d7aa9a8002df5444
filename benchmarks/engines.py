"""The serial and systolic engines: multiplier use, generation time, and the bit-true reference beside Icarus.

    python benchmarks/engines.py

Times are processor time. Icarus's is that of its child processes, less the time for a short run, which is mostly
cocotb's start.
"""

import os
import time
from itertools import pairwise

import numpy as np

from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.ranges import measure_ranges
from neurosil.digital import reference
from neurosil.digital.program import ArrayShape
from neurosil.digital.quantise import HEADROOM, quantise
from neurosil.digital.schedule import schedule
from neurosil.flows.stimuli import network_vectors
from neurosil.hdl.designs import network_rtl
from neurosil.testbenches import simulation


def classifier(sizes, rows):
    """A random 8-bit tanh network, and input codes for it."""
    rng, nodes, source = np.random.default_rng(0), [], "input"
    for k, (inputs, outputs) in enumerate(pairwise(sizes)):
        weights, bias = rng.normal(size=(outputs, inputs)) / inputs**0.5, rng.normal(size=outputs) / 4
        nodes.append(ops.Affine(name=f"sum{k}", inputs=(source,), weights=weights, bias=bias))
        nodes.append(ops.Map(name=(source := f"hidden{k}"), inputs=(f"sum{k}",), function="tanh"))
    nodes[-1] = ops.Winner(name="winner", inputs=(nodes[-2].name,))
    graph, x = Graph(input_width=sizes[0], nodes=nodes), rng.normal(size=(rows, sizes[0]))
    network, _ = quantise(graph, measure_ranges(graph, x, HEADROOM), 8)
    return network, reference.encode_rows(network, x)


def simulated(network, program, codes):
    """The run, which must agree with the reference, and the seconds that it took."""
    source = network_rtl(network, program).verilog.encode()
    vectors = network_vectors(network, program, codes).only_rows(0, len(codes))
    before = sum(os.times()[2:4])
    run = simulation.simulate([source], "network", vectors.model_copy(update={"batch": len(codes)}))
    assert not run.problems, run.problems
    return run, sum(os.times()[2:4]) - before


def multiplier_use():
    print("203-120-26, in Icarus: shape, batch, clocks per batch, multipliers busy, and the same for one batch alone")
    network, codes = classifier((203, 120, 26), 32)
    for shape, batch in (("8x8", 16), ("ring8", 1)):
        program = schedule(network, array := ArrayShape.parse(shape), batch)
        run, _ = simulated(network, program, codes[: 2 * batch])
        ideal = batch * (203 * 120 + 120 * 26) / (array.rows * array.columns)
        steady, alone = run.paced_cycles, run.cycles - run.paced_cycles
        print(f"  {shape:6} {batch:3} {steady:7} {ideal / steady:7.1%} {ideal / alone:7.1%}")


def generation_time():
    print("203-120-26, schedule and Verilog: shape, seconds, milliseconds per cell")
    network, _ = classifier((203, 120, 26), 32)
    for side in (8, 16, 32):
        start = time.process_time()
        network_rtl(network, schedule(network, ArrayShape(side, side)))
        seconds = time.process_time() - start
        print(f"  {side}x{side} {seconds:6.1f} {1000 * seconds / side**2:6.1f}")


def reference_speed():
    print("64-32-10 at 8 bits: rows a second")
    network, codes = classifier((64, 32, 10), 10_000)
    times = []
    for _ in range(5):
        start = time.process_time()
        reference.run(network, codes)
        times.append(time.process_time() - start)
    ours = len(codes) / min(times)
    print(f"  bit-true reference {ours:,.0f}")
    for array, rows in ((None, 100), (ArrayShape(8, 8), 320)):
        program = schedule(network, array)
        few = 2 * program.batch if array else 1
        theirs = (rows - few) / (
            simulated(network, program, codes[:rows])[1] - simulated(network, program, codes[:few])[1]
        )
        print(f"  Icarus, {program.name}: {theirs:,.0f}; the reference is {ours / theirs:,.0f} times as fast")


if __name__ == "__main__":
    multiplier_use()
    generation_time()
    reference_speed()
