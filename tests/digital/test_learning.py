"""The learning machine: its reference against closed forms, and its Verilog against the reference."""

import subprocess
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosil.digital.learning import rules
from neurosil.digital.learning.machine import Command
from neurosil.digital.learning.pulse import PulseNeuron
from neurosil.digital.learning.reference import Reference
from neurosil.flows.on_chip.packets import commands, load_start, machine_vectors
from neurosil.hdl.learning import learning_rtl, pulse_rtl
from neurosil.testbenches import simulation

from support import differences, icarus_only

FINE = rules.Words(bits=24)


def after_one_sample(machine, **values):
    """The answer, and the weights then."""
    chip = Reference(machine)
    (packet,) = commands(machine, Command.LEARN, {name: np.atleast_2d(value) for name, value in values.items()})
    return np.array(chip.answer(packet)), machine.values.decode(np.array(chip.answer([Command.READ])))


@settings(max_examples=20)
@given(
    st.lists(st.integers(1, 5), min_size=2, max_size=4),
    st.sampled_from(["tanh", "sigmoid", "linear"]),
    st.integers(0, 99),
)
def test_a_step_of_back_propagation_descends_the_squared_error(sizes, function, seed):
    rng, f = np.random.default_rng(seed), {"tanh": np.tanh, "sigmoid": lambda u: 1 / (1 + np.exp(-u))}.get(function)
    layers = [rng.uniform(-0.5, 0.5, (n, m + 1)) for m, n in pairwise(sizes)]
    x, d, start = rng.uniform(-1, 1, sizes[0]), rng.uniform(-1, 1, sizes[-1]), np.concatenate(layers, axis=None)

    def error(flat):
        y = x
        for layer in layers:
            y, flat = flat[: layer.size].reshape(layer.shape) @ np.append(y, 1), flat[layer.size :]
            y = f(y) if f else y
        return np.square(y - d).sum() / 2

    machine = rules.back_propagation(FINE, layers, [function] * len(layers))
    moved = after_one_sample(machine, inputs=x, targets=d, rate=0.25)[1]
    # The activation tables are good to about 1%.
    assert (start - moved) / 0.25 == pytest.approx(differences(error, start), abs=0.02 if f else 1e-4)


def test_hebb_and_oja_take_their_steps():
    w, x = np.array([[0.5, -0.25, 1.0]]), np.array([1.0, 2.0, 0.75])
    y = 0.75
    for machine, expected in (
        (rules.hebb(FINE, w, "linear", 0.0), w + 0.125 * y * x),
        (rules.hebb(FINE, w, "linear", 0.5), w + 0.125 * y * (x - 0.5 * w)),
        (rules.oja(FINE, w), w + 0.125 * y * (x - y * w)),
    ):
        assert after_one_sample(machine, inputs=x, rate=0.125)[1].tolist() == expected[0].tolist()


def test_a_map_pulls_the_first_of_two_equal_winners_and_its_neighbours():
    w, places = np.array([[2.0, 0], [0, 1], [1, 0], [-2, -2]]), np.array([[0.0, 0], [1, 0], [0, 1], [1, 1]])
    x = np.array([0.5, 0.5])
    place, moved = after_one_sample(rules.kohonen(FINE, w, places), inputs=x, rate=0.5, sharpness=0.5)
    assert place.tolist() == [1, 0]
    assert moved == pytest.approx((w + 0.5 * np.exp([[-0.5], [0], [-1], [-0.5]]) * (x - w)).ravel(), abs=1e-4)


def test_a_radial_network_moves_its_outputs_and_the_nearest_centre():
    centres, readout, x = np.array([[0.0, 0], [1, 1]]), np.array([[0.5, -1, 0.25]]), np.array([1.0, 0.5])
    units = np.append(np.exp(-np.array([1.25, 0.25]) / 2), 1)
    machine = rules.radial(FINE, centres, 1.0, readout)
    y, moved = after_one_sample(machine, inputs=x, targets=1.0, rate=0.5, centre_rate=0.25)
    assert machine.values.decode(y) == pytest.approx(readout @ units, abs=0.01)
    assert moved == pytest.approx([0, 0, 1, 0.875, *(readout[0] + 0.5 * (1 - readout @ units) * units)], abs=0.01)


def test_a_weight_saturates_and_is_counted():
    machine = rules.hebb(rules.Words(bits=8), np.array([[7.0]]), "tanh", 0.0)
    packets = [load_start(machine), *commands(machine, Command.LEARN, {"inputs": [[4.0]], "rate": [[0.5]]}), [3]]
    vectors, saturated = machine_vectors(machine, packets)
    assert (vectors.expected[2], saturated) == ([127], {"weights": 1})


def machine_of(rule, **words):
    rng, words = np.random.default_rng(0), rules.Words(**words)

    def weights(*shape):
        return rng.uniform(-1, 1, shape)

    places = np.array([[column, row] for row in range(2) for column in range(3)], float)
    return {
        "deep": lambda: rules.back_propagation(
            words, [weights(5, 3), weights(3, 6), weights(2, 4)], ["tanh", "sigmoid", "linear"]
        ),
        "delta": lambda: rules.back_propagation(words, [weights(1, 2)], ["sigmoid"]),
        "oja": lambda: rules.oja(words, weights(1, 1)),
        "kohonen": lambda: rules.kohonen(words, weights(6, 3), places),
        "radial": lambda: rules.radial(words, weights(3, 5), 1.5, weights(2, 4)),
    }[rule]()


def bench_of(machine):
    """Random samples, with all the weights read back after each."""
    rng, packets = np.random.default_rng(1), [load_start(machine)]
    for _ in range(4):
        small = 1 << machine.values.frac_bits
        packets += [[Command.LEARN, *rng.integers(small, size=machine.words_in(Command.LEARN)).tolist()], [3]]
    return machine_vectors(machine, [*packets, [Command.RECALL, *packets[1][1 : 1 + machine.words_in(0)]]])[0]


@icarus_only
@pytest.mark.parametrize(
    ("rule", "words"),
    [
        pytest.param("deep", {"bits": 24, "lanes": 2}, marks=pytest.mark.book("11.2.1-backprop-engine")),
        pytest.param("kohonen", {"bits": 11, "lanes": 1}, marks=pytest.mark.book("11.2.1-som-engine")),
    ],
)
def test_the_verilog_has_the_reference_s_weights_after_every_sample_in_the_stated_clocks(rule, words):
    machine = machine_of(rule, **words)
    vectors = bench_of(machine)
    run = simulation.simulate([learning_rtl(machine, "chip", rule).verilog.encode()], "chip", vectors)
    assert run.problems == []
    assert run.outputs == vectors.expected[: vectors.rows]
    assert run.outputs[2] != run.outputs[4]
    assert run.singles[1][1][-1] + 1 == machine.clocks(Command.LEARN)
    assert run.cycles == sum(machine.clocks(packet[0]) for packet in vectors.inputs[: vectors.rows])


@icarus_only
def test_the_bench_finds_an_update_that_rounds_down():
    machine = machine_of("delta", bits=12)
    verilog = learning_rtl(machine, "chip", "delta").verilog
    assert (broken := verilog.replace("_product + 1024)", "_product + 0)")) != verilog
    assert "where the reference has" in simulation.simulate([broken.encode()], "chip", bench_of(machine)).problems[0]


@pytest.mark.needs("yosys", "verilator")
@pytest.mark.parametrize("rule", ["deep", "oja", "kohonen", "radial", "pulse"])
def test_yosys_finds_no_latch_or_loop_and_verilator_no_error(rule, tmp_path):
    rtl = pulse_rtl(PulseNeuron(3, 8, 64)) if rule == "pulse" else learning_rtl(machine_of(rule, bits=6), "chip", rule)
    (tmp_path / "chip.v").write_text(rtl.verilog)
    script = "read_verilog chip.v; proc; check -assert; select -assert-none t:$dlatch t:$adlatch t:$dlatchsr"
    for command in (["yosys", "-q", "-p", script], ["verilator", "--lint-only", "-Wno-fatal", "chip.v"]):
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)


@settings(max_examples=10)
@given(st.integers(1, 9), st.integers(2, 16), st.integers(0, 99))
def test_pulse_counts_are_unbiased_and_spread_as_independent_streams_do(synapses, bits, seed):
    neuron, rng = PulseNeuron(synapses, bits, 256), np.random.default_rng(seed)
    packets = rng.integers(neuron.operands.low, neuron.operands.high + 1, (200, synapses + 1, 2))
    terms = neuron.operands.decode(packets[:, 1:]).prod(axis=2)
    errors = neuron.answers(packets)[:, -1] / 256 - terms.sum(axis=1)
    spread = np.sqrt((1 - terms**2).sum(axis=1).mean() / 256)
    assert abs(errors.mean()) < spread / 2
    assert np.sqrt(np.square(errors).mean()) == pytest.approx(spread, rel=0.35)
