import os
import subprocess
import tempfile
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest
from hypothesis import Phase, assume, given, settings
from hypothesis import strategies as st

from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.digital import reference
from neurosil.digital.sums import TooWideError
from neurosil.digital.unrolled import matrices, source
from neurosil.digital.unrolled.design import unroll
from neurosil.digital.unrolled.size import choose_engine, require_unrollable
from neurosil.digital.unrolled.values import signed_digits
from neurosil.flows.unrolled import unrolled_design
from neurosil.hdl.unrolled import core_verilog, pipeline_verilog
from neurosil.testbenches import simulation
from neurosil.testbenches.vectors import stress_codes

from support import affine, chain, fixed, graphs, icarus_only

EXAMPLES = int(os.environ.get("NEUROSIL_EXAMPLES", "40"))
RELU, TANH, SIGN = ((ops.Map, {"function": name}) for name in ("relu", "tanh", "sign"))
PIPELINE = (
    "network dut (.clk(clk), .rst(rst), .s_axis_tdata(x), .s_axis_tvalid(1'b1), .m_axis_tready(1'b1), .m_axis_tdata(y))"
)


def outputs_of(design, codes):
    """A row on every clock, from a plain harness: that starts far sooner than cocotb."""
    bits, out = design.input.lane_bits, design.output
    words = [sum(code % (1 << bits) << k * bits for k, code in enumerate(row)) for row in codes.tolist()]
    harness = [
        f"module harness; reg clk = 0, rst = 1; reg [{design.input.bits - 1}:0] x; wire [{out.bits - 1}:0] y;",
        f"{PIPELINE if design.stages else 'core dut (x, y)'};",
        'task tick; begin #1 clk = 1; #1 clk = 0; $display("%h", y); end endtask',
        "initial begin tick; rst = 0;",
        *(f"x = {design.input.bits}'h{word:x}; tick;" for word in words),
        "tick;" * (design.stages - 1) + "end endmodule",
    ]
    with tempfile.TemporaryDirectory() as folder:
        verilog = pipeline_verilog(design) if design.stages else core_verilog(design)
        Path(folder, "all.v").write_text(verilog + "\n".join(harness))
        subprocess.run(["iverilog", "-g2005", "all.v"], cwd=folder, check=True, timeout=120)
        lines = subprocess.check_output(["vvp", "-n", "a.out"], cwd=folder, text=True, timeout=120).split()
    lanes = [[int(line, 16) >> k * out.lane_bits for k in range(out.lanes)] for line in lines[-len(codes) :]]
    half = 1 << out.lane_bits - 1
    return [[(lane + half) % (2 * half) - half for lane in row] for row in lanes]


def extremes(network, count=40):
    return stress_codes(network.input_format.low, network.input_format.high, network.input_width, count)


def require_same_bits(network, codes, **form):
    assert outputs_of(unroll(network, **form), codes) == reference.run(network, codes).packets.tolist()


def normal(*shape):
    return np.random.default_rng(shape).normal(size=shape)


def classifier():
    graph = chain(3, affine(normal(4, 3), normal(4)), TANH, affine(normal(3, 4), normal(3)), (ops.Winner, {}))
    return fixed(graph, normal(50, 3), 5)


def recurrent():
    nodes = [
        ops.Delay(name="self", inputs=("hidden",), initial=np.array([0.5, -0.25])),
        ops.Delay(name="before", inputs=("input",), initial=np.ones(2)),
        ops.Take(name="all", inputs=("input", "before", "self")),
        ops.Affine(name="sums", inputs=("all",), weights=normal(2, 6) / 2, bias=normal(2)),
        ops.Map(name="hidden", inputs=("sums",), function="tanh"),
        ops.Affine(name="out", inputs=("hidden",), weights=normal(1, 2), bias=np.zeros(1)),
    ]
    return fixed(Graph(input_width=2, nodes=nodes), normal(50, 2), 5)


def hopfield(weights, limit, order=None):
    body = [
        ops.Affine(name="field", inputs=("n0",), weights=weights, bias=np.zeros(len(weights))),
        ops.Map(name="spin", inputs=("field",), function="sign"),
    ]
    return chain(len(weights), (ops.Settle, {"body": body, "limit": limit, "order": order, "hold_on_zero": True}))


@icarus_only
@settings(max_examples=EXAMPLES, phases=[Phase.generate])
@given(graphs(), st.integers(0, 1000), st.booleans())
def test_random_graphs_and_formats_give_the_same_bits_in_icarus(case, seed, clocked):
    (graph, rows), rng = case, np.random.default_rng(seed)
    longest, words = rng.choice([3, 9, 24]), [name + part for name in graph.widths for part in ("", ".weights")]
    widths = {word: int(rng.integers(1, longest + 1)) for word in words}
    try:
        network = fixed(graph, rows, int(longest), widths, headroom=rng.choice([0.3, 1.5]))
    except TooWideError:
        assume(False)
    codes = np.vstack([reference.encode_rows(network, rows), extremes(network)])
    require_same_bits(network, codes, clocked=clocked or bool(network.delays))


@icarus_only
@pytest.mark.parametrize("function", ["sigmoid", "softsign", "gaussian", "sine", "root", "inverse_root", "step"])
def test_an_activation_is_right_for_every_code(function):
    network = fixed(chain(1, (ops.Map, {"function": function})), [[-9.0], [9.0]], 12, {"input": 11})
    require_same_bits(network, np.arange(-1024, 1024)[:, np.newaxis])


@icarus_only
def test_a_quotient_is_right_for_every_pair_of_codes():
    nodes = [
        ops.Take(name="above", inputs=("input",), indices=np.array([0])),
        ops.Take(name="below", inputs=("input",), indices=np.array([1])),
        ops.Divide(name="ratio", inputs=("above", "below"), on_zero=-1.5),
    ]
    network = fixed(Graph(input_width=2, nodes=nodes), [[-3.0, 2.0], [3.0, -2.0]], 5)
    require_same_bits(network, np.mgrid[-16:16, -16:16].reshape(2, -1).T)


@icarus_only
def test_a_model_that_rounds_halves_to_even_does_so_in_the_circuit():
    given_format = ops.Round, {"frac_bits": 0, "low": -64, "high": 63}
    quarter = ops.Affine, {"weights": np.array([[0.25], [-0.75]]), "bias": np.zeros(2), "quantised": True}
    network = fixed(chain(1, given_format, quarter, (ops.Round, {"frac_bits": 0, "low": -20, "high": 21})), [[1.0]], 8)
    codes = np.arange(-64, 64)[:, np.newaxis]
    assert outputs_of(unroll(network), codes) == np.clip(np.rint(codes * [0.25, -0.75]), -20, 21).tolist()


@icarus_only
@pytest.mark.parametrize("order", [None, np.array([2, 0, 3, 1])], ids=["together", "in turn"])
def test_a_hopfield_network_is_right_from_all_sixteen_states(order):
    pattern, states = np.array([1.0, -1, -1, 1]), 2.0 * np.mgrid[:2, :2, :2, :2].reshape(4, -1).T - 1
    network = fixed(hopfield(np.outer(pattern, pattern) - np.eye(4), 3, order), states, 3)
    require_same_bits(network, reference.encode_rows(network, states))


@icarus_only
@pytest.mark.parametrize("classes", [2, 17, 33])
def test_the_core_alone_picks_the_first_of_the_greatest(classes):
    network = fixed(chain(classes, (ops.Winner, {})), normal(20, classes), 3)
    codes = np.vstack([extremes(network), np.eye(classes, dtype=int)])
    design = unroll(network, clocked=False, tail_only=True)
    assert outputs_of(design, codes) == codes.argmax(axis=1, keepdims=True).tolist()


@icarus_only
def test_a_matrix_of_long_weights_is_right_when_it_is_solved_in_tiles(monkeypatch):
    monkeypatch.setattr(matrices, "_TILE_DIGITS", 40)
    monkeypatch.setattr(matrices, "_TILE_INPUTS", 4)
    network = fixed(chain(9, affine(normal(5, 9), normal(5)), (ops.Winner, {})), normal(20, 9), 24)
    require_same_bits(network, extremes(network))


@icarus_only
def test_sums_of_single_bits_come_from_tables_and_are_right_for_every_input():
    flags = np.indices([2] * 8).reshape(8, -1).T
    network = fixed(chain(8, affine(normal(3, 8), normal(3)), (ops.Winner, {})), flags, 6, {"input": 1})
    assert len(unroll(network).datapath.tables) == 3
    require_same_bits(network, flags)


@icarus_only
@pytest.mark.parametrize("make", [classifier, recurrent])
def test_the_bench_passes_with_gaps_stalls_and_resets_at_the_stated_pace(make):
    network = make()
    codes = reference.encode_rows(network, normal(30, network.input_width))
    rtl, vectors = unrolled_design(network, codes)
    run = simulation.simulate([rtl.verilog.encode()], "network", vectors)
    assert run.problems == []
    assert run.outputs == reference.run(network, codes).packets.tolist()
    (latency,) = {received[-1] - sent[0] + 1 for sent, received in run.singles.values()}
    assert f"last beat out: {latency} clocks. Interval: 1 clock." in rtl.verilog
    assert run.cycles == latency + len(codes) - 1


@pytest.mark.needs("yosys", "verilator", "iverilog", "vvp")
def test_yosys_finds_no_latch_or_loop_verilator_no_error_and_the_netlist_passes_the_bench(tmp_path):
    network = recurrent()
    rtl, vectors = unrolled_design(network, reference.encode_rows(network, normal(10, 2)))
    for top, verilog in ("core", core_verilog(unroll(classifier(), clocked=False))), ("network", rtl.verilog):
        (tmp_path / "design.v").write_text(verilog)
        banned = "t:$_DLATCH*" + " t:$_*DFF*" * (top == "core")
        script = f"synth -noabc -top {top}; check -assert; select -assert-none {banned}; write_verilog netlist.v"
        for command in ["yosys", "-q", "-p", script], ["verilator", "--lint-only"]:
            subprocess.run([*command, "design.v"], cwd=tmp_path, check=True, capture_output=True, timeout=120)
    netlist = b"`timescale 1ns/1ps\n" + (tmp_path / "netlist.v").read_bytes()
    assert simulation.simulate([netlist], "network", vectors).problems == []


@given(st.integers(-(2**70), 2**70))
def test_signed_digits_add_up_and_no_two_are_neighbours(number):
    digits = list(signed_digits(number))
    assert sum(digits) == number
    assert all(abs(digit).bit_count() == 1 for digit in digits)
    assert all(abs(b) >= 4 * abs(a) for a, b in pairwise(digits))


def test_shared_terms_save_a_third_of_the_adders():
    network = fixed(chain(16, affine(normal(16, 16)), (ops.Winner, {})), normal(20, 16), 8)
    weights = next(network.layers()).sums.weights
    unshared = sum(len(list(signed_digits(int(weight)))) for weight in weights.flat) - len(weights)
    assert unroll(network).adders < 2 / 3 * unshared


def test_equal_networks_give_equal_bytes():
    assert pipeline_verilog(unroll(classifier())) == pipeline_verilog(unroll(classifier()))


@pytest.mark.parametrize(
    ("graph", "message"),
    [
        (chain(300, RELU, affine(np.ones((300, 300)))), "Node 'n1' takes 90,000"),
        (hopfield(np.ones((40, 40)), 100), "Node 'n0' takes .* each of 100 sweeps"),
        (hopfield(np.ones((3, 3)), 100, np.arange(3)), "Node 'n0' may update its state 300 times"),
    ],
)
def test_too_large_a_graph_is_refused_by_the_node_that_makes_it_so(graph, message):
    with pytest.raises(UnsupportedError, match=message):
        require_unrollable(graph)


def test_other_forms_that_cannot_be_built_are_refused(monkeypatch):
    with pytest.raises(UnsupportedError, match="'self' keeps a state"):
        unroll(recurrent(), clocked=False)
    with pytest.raises(UnsupportedError, match="picks no class"):
        unroll(recurrent(), tail_only=True)
    monkeypatch.setattr(source, "MAX_REGISTERS", 5)
    with pytest.raises(UnsupportedError, match="registers, and the limit is 5"):
        unroll(classifier())


@pytest.mark.parametrize(
    ("graph", "arch", "reason"),
    [
        (chain(4, affine(normal(8, 4)), RELU, affine(normal(3, 8))), "unrolled", "92 operations"),
        (chain(16, affine(normal(32, 16)), RELU), "serial", "too few to need an array"),
        (chain(203, affine(normal(120, 203)), RELU), "systolic", "24,360 weights"),
        (chain(900, affine(normal(900, 900) * (normal(900, 900) > 2))), "serial", "leave an array idle"),
        (hopfield(np.ones((3, 3)), 2), "serial", "'n0' repeats"),
        (chain(1, (ops.Delay, {"initial": np.zeros(1)}), SIGN), "serial", "'n0' waits"),
    ],
)
def test_the_engine_is_chosen_by_size_with_a_reason(graph, arch, reason):
    choice = choose_engine(graph)
    assert choice.arch == arch
    assert reason in str(choice)


@st.composite
def ballots(draw):
    """Tables that vote, and rows of codes. Wires repeat, tables may be constant, and codes may be signed."""
    rng, inputs = np.random.default_rng(draw(st.integers(0, 10**6))), draw(st.integers(1, 6))
    tables, classes, low = draw(st.integers(1, 30)), draw(st.integers(2, 11)), draw(st.sampled_from([0, -4]))
    lookup = {
        "elements": rng.integers(5, size=(tables, inputs)),
        "bits": rng.integers(4, size=(tables, inputs)),
        "entries": (rng.random((tables, 1 << inputs)) < rng.random((tables, 1))).astype(int),
    }
    votes = rng.choice(draw(st.sampled_from([[0, 1], [0, 0, 1, 1, -1, 2], [0, 0, 1, -3, 5, 7]])), (classes, tables))
    counting = ops.Affine, {"weights": votes, "bias": -votes.sum(axis=1) // 3, "quantised": True}
    scores = ops.Round, {"frac_bits": 0, "low": 0, "high": draw(st.sampled_from([1, 3, 5, 7, 15]))}
    winner = ops.Winner, {"pick": draw(st.sampled_from(["min", "max"]))}
    codes = ops.Round, {"frac_bits": 0, "low": low, "high": low + 7}
    return chain(5, codes, (ops.Lookup, lookup), counting, scores, winner), rng.integers(low, low + 8, (60, 5))


@icarus_only
@settings(max_examples=EXAMPLES // 2, phases=[Phase.generate])
@given(ballots(), st.booleans())
def test_voting_tables_give_what_counting_by_hand_does(ballot, clocked):
    graph, codes = ballot
    _, tables, votes, scores, winner = graph.nodes
    expected = []
    for row in codes.tolist():
        cast = [
            entries[
                sum((row[element] % 16 >> bit & 1) << k for k, (element, bit) in enumerate(zip(*wires, strict=True)))
            ]
            for entries, *wires in zip(tables.entries, tables.elements, tables.bits, strict=True)
        ]
        counts = np.clip(votes.weights @ cast + votes.bias, 0, scores.high).astype(int).tolist()
        expected.append([*counts, counts.index(max(counts) if winner.pick == "max" else min(counts))])
    network = fixed(graph, codes, 8)
    assert answer(graph, codes).winner.tolist() == [row[-1] for row in expected]
    assert reference.run(network, codes).packets.tolist() == expected
    design = unroll(network, clocked=clocked, tail_only=not clocked)
    assert outputs_of(design, codes) == [row[-design.output.lanes :] for row in expected]
