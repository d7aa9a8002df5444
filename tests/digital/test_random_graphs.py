import os

import numpy as np
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from neurosil.core.evaluate import answer
from neurosil.core.ranges import measure_ranges
from neurosil.digital import reference
from neurosil.digital.network import Loop
from neurosil.digital.program import ArrayShape
from neurosil.digital.quantise import clocked, quantise
from neurosil.digital.schedule import schedule
from neurosil.digital.sums import TooWideError
from neurosil.testbenches.vectors import stress_codes

from support import fixed, graphs, icarus_only, in_icarus

EXAMPLES = int(os.environ.get("NEUROSIL_EXAMPLES", "20"))
arrays = st.none() | st.builds(ArrayShape, st.integers(1, 5), st.integers(1, 4))


def with_random_formats(graph, rows, seed):
    graph, rng = clocked(graph), np.random.default_rng(seed)
    ranges = measure_ranges(graph, rows, headroom=rng.choice([0.3, 1.5]))  # the first makes much saturate
    longest = rng.choice([3, 9, 24])
    try:
        widths = {word: int(rng.integers(1, longest + 1)) for word in quantise(graph, ranges, 2)[1]}
        return quantise(graph, ranges, 2, widths, reloadable=seed % 4 == 1)[0]
    except TooWideError:
        assume(False)


@icarus_only
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(graphs(), st.integers(0, 1000), arrays)
def test_random_graphs_and_formats_give_the_same_bits_in_icarus(case, seed, array):
    graph, rows = case
    network = with_random_formats(graph, rows, seed)
    batch = [None, None, 1, 3, None][seed % 5] if not network.delays else None
    codes, program = reference.encode_rows(network, rows), schedule(network, array, batch)
    run = in_icarus(network, codes, array, batch)
    if not any(isinstance(step, Loop) for step in network.steps):
        assert run.singles[0][1][-1] + 1 == program.cycles()
        assert run.paced_cycles * program.batch == run.paced_rows * program.interval() > 0


@settings(max_examples=200)
@given(graphs(continuous=True))
def test_long_words_approach_the_float_graph(case):
    graph, rows = case
    try:
        network = fixed(graph, rows, 18)
    except TooWideError:
        assume(False)
    peak = max(max(-low, high) for low, high in measure_ranges(graph, rows, 1).values())
    error = reference.fixed_answer(network, rows).values - answer(graph, rows).values
    assert np.abs(error).max() < 0.005 * peak


@settings(max_examples=200)
@given(graphs(), st.integers(0, 1000))
def test_no_input_code_takes_a_sum_or_a_value_out_of_its_stated_range(case, seed):
    graph, rows = case
    network = with_random_formats(graph, rows, seed)
    codes = stress_codes(network.input_format.low, network.input_format.high, graph.input_width, 40)
    execution = reference.Execution(network, codes)
    for layer in network.layers():
        sums = execution.first_sums[layer.name]
        assert layer.sums.low <= sums.min() <= sums.max() <= layer.sums.high
        values = reference.finish_codes(sums, layer.finish)
        assert layer.format.low <= values.min() <= values.max() <= layer.format.high
