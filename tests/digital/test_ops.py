"""Quotients, products, delays, curves and continuous loops against their formulas, and then in Icarus."""

import math
import subprocess
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.linalg import expm
from scipy.special import expit

from neurosil.algorithms.recurrent.continuous import driven_graph
from neurosil.core import ops
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.passes import pair_products
from neurosil.core.ranges import measure_ranges
from neurosil.digital import reference
from neurosil.digital.curves import activation
from neurosil.digital.formats import Format
from neurosil.digital.network import Sums
from neurosil.digital.program import ArrayShape
from neurosil.digital.quantise import HEADROOM, clocked, quantise
from neurosil.digital.schedule import schedule
from neurosil.flows.digital import euler_step
from neurosil.flows.stimuli import network_vectors
from neurosil.hdl.designs import network_rtl
from neurosil.testbenches import simulation

from support import chain, fixed, icarus_only, in_icarus, light_stress

pytestmark = light_stress
SUMS = Sums("sums", "input", "affine", 20, -(1 << 26), 1 << 26, 1 << 26)


@icarus_only
def test_every_4_bit_quotient_is_rounded_as_the_true_one_is():
    parts = [ops.Take(name=name, inputs=("input",), indices=np.array([k])) for k, name in enumerate("xd")]
    graph = Graph(input_width=2, nodes=[*parts, ops.Divide(name="q", inputs=("x", "d"), on_zero=-1.5)])
    network = fixed(graph, [[-8, 2], [7, 2]], 6, {"input": 4}, headroom=1)  # quotients beyond 4 saturate
    pairs = [(x, d) for x in range(-8, 8) for d in range(-8, 8)]
    eighths = [min(max(math.floor(Fraction(8 * x, d) + Fraction(1, 2)), -32), 31) if d else -12 for x, d in pairs]
    assert np.ravel(in_icarus(network, pairs).outputs).tolist() == eighths
    assert reference.run(network, np.array([[7, 1], [7, 2]])).saturated["q"].tolist() == [True, False]


@given(st.lists(st.lists(st.integers(0, 3), min_size=1, max_size=9), min_size=1, max_size=4))
def test_a_product_becomes_pairs_with_the_same_value(groups):
    x = [2.0, -3.0, 5.0, 7.0]
    graph = pair_products(chain(4, (ops.Reduce, {"fold": "product", "groups": groups})))
    assert all(len(group) == 2 for node in graph.nodes for group in getattr(node, "groups", ()))
    assert answer(graph, [x]).values[0].tolist() == [math.prod(x[i] for i in group) for group in groups]


@icarus_only
def test_an_integrator_never_forgets_and_starts_from_its_initial_value():
    nodes = [
        ops.Delay(name="held", inputs=("total",), initial=np.array([5.0])),
        ops.Take(name="both", inputs=("input", "held")),
        ops.Reduce(name="total", inputs=("both",), fold="sum", groups=[[0, 1]]),
    ]
    steps = np.random.default_rng(0).integers(-8, 8, (200, 1))
    network = fixed(Graph(input_width=1, nodes=nodes), steps, 12, {"input": 4}, headroom=1)
    totals = network.readout.format.decode(np.array(in_icarus(network, steps).outputs))
    assert totals.ravel().tolist() == (5 + steps.cumsum()).tolist()


CURVES = {
    "tanh": (np.tanh, -1, 1),
    "sigmoid": (expit, 0, 1),
    "softsign": (lambda u: u / (1 + abs(u)), -1, 1),
    "decay": (lambda u: np.exp(-u.clip(0)), 0, 1),
    "sine": (lambda u: np.sin(math.tau * u), -1, 1),
    "root": (lambda u: u.clip(0) ** 0.5, 0, 4),
    "inverse_root": (lambda u: u.clip(1e-9) ** -0.5, 0, 2),
}


@pytest.mark.parametrize("bits", [4, 8, 12, 16])
@pytest.mark.parametrize("function", CURVES)
def test_a_curve_is_within_a_code_and_a_half_everywhere(function, bits):
    (formula, *limits), rng = CURVES[function], np.random.default_rng(0)
    out = Format.covering(*limits, bits, slack_codes=1)
    finish = activation(SUMS, function, math.tau if function == "sine" else 1.0, out, bits + 2)
    sums = (rng.choice([-1, 1], 20_000) * 2 ** rng.uniform(0, 26, 20_000)).astype(int)
    exact = np.clip(formula(sums / 2**20) * 2**out.frac_bits, out.low, out.high)
    assert np.abs(reference.finish_codes(sums, finish) - exact).max() <= 1.5


def test_a_coarse_curve_is_a_table_and_a_fine_one_is_segments():
    coarse, fine = (activation(SUMS, "tanh", 1.0, Format.covering(-1, 1, n, slack_codes=1), n + 2) for n in (5, 12))
    assert coarse.segments is None
    assert len(coarse.table) < 2**7
    assert fine.table is None
    assert len(fine.segments.bases) < 2**14 / 50


@icarus_only
def test_even_and_growing_segments_and_a_table_share_one_neuron():
    functions = ("tanh", "softsign", "sine", "root", "inverse_root", "sigmoid")
    nodes = [ops.Map(name=name, inputs=("input",), function=name) for name in functions]
    graph = Graph(input_width=1, nodes=[*nodes, ops.Take(name="all", inputs=functions)])
    network = fixed(
        graph, [[0.25], [20]], 11, {"input": 16, "sigmoid": 4, "sigmoid.table": 6, "sine_turns.weights": 14}
    )
    kinds = {layer.finish.segments and layer.finish.segments.octave_bits is None for layer in network.layers()}
    assert kinds == {None, True, False}
    x = np.geomspace(0.25, 20, 40)[:, np.newaxis]
    found = network.readout.format.decode(np.array(in_icarus(network, reference.encode_rows(network, x)).outputs))
    np.testing.assert_allclose(
        found[:, :5], np.hstack([np.tanh(x), x / (1 + x), np.sin(x), x**0.5, x**-0.5]), atol=0.02
    )


@icarus_only
def test_a_stiff_driven_loop_gets_a_step_short_enough_to_follow_its_closed_form():
    feedback, x = np.array([[-11.0, 2], [1, -3]]), np.random.default_rng(0).uniform(-1, 1, (6, 2))
    graph = driven_graph([], np.hstack([feedback, np.eye(2)]), np.zeros(2), 1.0, [])
    slope = feedback - np.eye(2)  # steps of a quarter would diverge
    exact = x @ np.linalg.solve(slope, expm(slope) - np.eye(2)).T
    stepped = clocked(graph, euler_step(graph, x, 2.0))
    network, _ = quantise(stepped, measure_ranges(stepped, x, HEADROOM), 14)
    packets = np.array(in_icarus(network, reference.encode_rows(network, x), stress=False).outputs)
    np.testing.assert_allclose(network.readout.format.decode(packets[:, :2]), exact, atol=0.04 * exact.std())


@icarus_only
@pytest.mark.needs("yosys")
def test_yosys_reads_every_kind_of_block_as_icarus_does(tmp_path):
    rng = np.random.default_rng(0)
    centres, widths, x = rng.normal(size=(2, 4)), rng.uniform(0.1, 1, (2, 2)), rng.normal(size=(6, 2))
    nodes = [
        ops.Delay(name="past", inputs=("waves",), initial=np.array([0.5, -0.5])),
        ops.Take(name="both", inputs=("input", "past")),
        ops.Distance(name="near", inputs=("both",), centres=centres),
        ops.Distance(name="far", inputs=("input",), centres=centres[:, :2], weights=widths),
        ops.Map(name="radii", inputs=("far",), function="root"),
        ops.Divide(name="ratios", inputs=("near", "radii")),
        ops.Affine(name="angles", inputs=("ratios",), weights=rng.normal(size=(2, 2)), bias=np.ones(2)),
        ops.Map(name="waves", inputs=("angles",), function="sine"),
        ops.Reduce(name="beats", inputs=("waves",), fold="product", groups=[[0, 1], [0, 0, 1]]),
    ]
    network = fixed(Graph(input_width=2, nodes=nodes), x, 7, reloadable=True)
    program = schedule(network, ArrayShape(3, 2))
    assert any(layer.finish.segments for layer in network.layers())
    (tmp_path / "network.v").write_text(network_rtl(network, program).verilog)
    script = (
        "read_verilog network.v; synth -top network -noalumacc -run :fine; opt -full -purge; check -assert; "
        "select -assert-none t:$*latch*; rename -hide w:probe_*; write_verilog -noattr netlist.v"
    )
    subprocess.run(["yosys", "-q", "-p", script], cwd=tmp_path, check=True, capture_output=True, timeout=300)
    netlist = b"`timescale 1ns/1ps\n" + (tmp_path / "netlist.v").read_bytes()
    run = simulation.simulate(
        [netlist], "network", network_vectors(network, program, reference.encode_rows(network, x))
    )
    assert (run.problems, len(run.outputs)) == ([], 6)
