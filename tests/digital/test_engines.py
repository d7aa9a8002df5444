"""Converted Verilog in Icarus. Every `in_icarus` also runs gaps, stalls, resets and extreme codes."""

from itertools import product

import numpy as np
import pytest
from sklearn.datasets import load_wine

import neurosil
from neurosil.algorithms import Hopfield, PNNClassifier
from neurosil.core import ops
from neurosil.digital import reference
from neurosil.digital.program import ArrayShape
from neurosil.digital.schedule import schedule

from support import affine, chain, fixed, icarus_only, in_icarus, standardised

pytestmark = icarus_only
ENGINES = [None, ArrayShape(1, 1), ArrayShape(2, 3), ArrayShape(4, 4)]


@pytest.mark.parametrize("array", ENGINES, ids=str)
def test_a_saturating_product_is_numpys_on_every_engine_in_the_scheduled_clocks(array):
    rng = np.random.default_rng(0)
    weights, x = rng.integers(-15, 16, (7, 3)), rng.integers(-16, 16, (32, 3))
    network = fixed(chain(3, affine(weights)), [[15, 15, 15], [-16, 0, 0]], 5, {"n0": 8}, headroom=1)
    step = 2**-network.readout.format.frac_bits
    expected = np.clip(np.floor(x @ weights.T / step + 0.5), -128, 127)
    run, program = in_icarus(network, x, array), schedule(network, array)
    np.testing.assert_array_equal(run.outputs, expected)
    assert run.singles[0][1][-1] + 1 == program.cycles()
    assert run.paced_cycles * program.batch == run.paced_rows * program.interval()
    assert run.cycles == program.cycles(program.batch) + run.paced_cycles


def test_a_layer_saturates_in_the_verilog():
    network = fixed(chain(2, affine([[1, 1]])), [[1, -1], [0.125, 0]], 8)
    assert in_icarus(network, [[127, 127], [-128, -128], [3, 4]]).outputs == [[127], [-128], [7]]


@pytest.mark.parametrize("array", [None, ArrayShape(4, 2)], ids=str)
def test_the_most_negative_codes_do_not_overflow_the_sum(array):
    weights = np.full((2, 16), -128)
    weights[1, 0] = 127
    network = fixed(chain(16, affine(weights), (ops.Winner, {})), np.full((1, 16), -128), 8, headroom=1)
    assert in_icarus(network, np.full((1, 16), -128), array).outputs == [
        [16 * 128 * 128, 15 * 128 * 128 - 127 * 128, 0]
    ]


@pytest.mark.parametrize("weights", [[[-1.0]], [[0.0]], [[0.0, -1.0]]])
def test_the_smallest_designs_are_legal(weights):
    width = len(weights[0])
    network = fixed(chain(width, affine(weights)), [[-1] * width], 1, headroom=1)
    assert len(in_icarus(network, [[0] * width, [-1] * width]).outputs) == 2


def test_a_3_bit_input_reaches_the_right_entries_of_a_wide_table():
    network = fixed(chain(1, (ops.Map, {"function": "tanh"})), [[-4], [3]], 12, {"input": 3}, headroom=1)
    codes = np.arange(-4, 4)[:, np.newaxis]
    np.testing.assert_array_equal(in_icarus(network, codes).outputs, np.rint(2048 * np.tanh(codes)))


@pytest.mark.parametrize("classes", [2, 16, 17, 33])
def test_every_class_has_an_index(classes):
    rows = np.eye(classes, dtype=int)
    run = in_icarus(fixed(chain(classes, (ops.Winner, {})), rows, 1, headroom=1), rows)
    assert [packet[-1] for packet in run.outputs] == list(range(classes))


@pytest.mark.filterwarnings("ignore:Hebb")
@pytest.mark.parametrize(
    ("mode", "array"), list(product(["synchronous", "asynchronous"], [None, ArrayShape(3, 2)])), ids=str
)
def test_a_4_neuron_memory_is_exact_on_all_16_states(mode, array):
    memory = Hopfield("hebb", mode=mode, max_sweeps=5).fit([[1, 1, -1, -1], [1, -1, 1, -1]])
    states = np.array(list(product([-1, 1], repeat=4)))
    network, found = fixed(memory.to_graph(), states, 3, {"input": 2, "state": 2}), memory.recall(states)
    run = in_icarus(network, states, array)
    assert [packet[:4] for packet in run.outputs] == found.states.tolist()
    assert [packet[4] for packet in run.outputs] == [reason != "cycle" for reason in found.reason]
    assert run.singles[0][1][-1] + 1 == schedule(network, array).cycles(sweeps=reference.run(network, states).sweeps[0])


def test_a_continuous_memory_recalls_in_clocked_form():
    patterns = np.array([[1, 1, 1, 1, -1, -1, -1, -1], [1, -1, 1, -1, 1, -1, 1, -1]])
    probes = patterns * np.where(np.eye(2, 8), -1, 1)
    network = fixed(Hopfield(mode="continuous").fit(patterns).to_graph(), probes, 8)
    assert in_icarus(network, reference.encode_rows(network, probes)).outputs == patterns.tolist()


def test_a_pnn_picks_the_float_class():
    x, y = standardised(load_wine)
    pnn = PNNClassifier().fit(x[::6], y[::6])
    network = fixed(pnn.to_graph(), x, 10)
    run = in_icarus(network, reference.encode_rows(network, x[1::18]), ArrayShape(2, 2))
    assert [packet[-1] for packet in run.outputs] == pnn.predict(x[1::18]).tolist()


@pytest.mark.parametrize(
    ("name", "settings"),
    [
        *(("neuron", {"activation": f, "bias": -0.3}) for f in ("step", "relu", "sigmoid", "tanh", "gaussian")),
        ("neuron", {"inputs": 1, "bits": 1, "activation": "linear"}),
        ("neuron", {"inputs": 40, "bits": 24, "activation": "linear"}),
        ("systolic", {}),
        ("systolic", {"rows": 1, "columns": 1, "bits": 1}),
        ("systolic", {"rows": 2, "columns": 5, "bits": 20}),
        ("systolic", {"rows": 5, "columns": 2, "bits": 3}),
    ],
    ids=str,
)
def test_blocks_pass_their_benches(tmp_path, name, settings):
    result = neurosil.block(name, tmp_path / "block", settings=settings).digital
    assert result.problems == []
    assert result.vectors >= 8
