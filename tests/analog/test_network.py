"""Graphs as circuits, in ngspice. The expected values are the float graph's, or a closed form."""

from typing import get_args

import numpy as np
import pytest
from hypothesis import Phase, given, settings

from neurosil.analog import decks
from neurosil.analog.circuits.macromodels import Flaws
from neurosil.analog.circuits.network.lowering import design_network
from neurosil.analog.devices import Devices
from neurosil.analog.manifest import Reference
from neurosil.analog.ngspice import run_decks
from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import answer
from neurosil.core.functions import FunctionName
from neurosil.core.graph import Graph
from neurosil.core.records import pack, unpack

from support import affine, chain, graphs, ngspice_only

pytestmark = ngspice_only
IDEAL, REAL = Devices.at("ideal"), Devices.at("macromodel")
ROWS = np.random.default_rng(0).normal(size=(6, 4))
CENTRES = np.random.default_rng(1).normal(size=(3, 4))
GROUPS = ((0, 1, 2, 3, 1), (2,), (3, 0))
#: A one-bit memory: the next state is half the state plus the input.
ECHO = Graph(
    input_width=1,
    nodes=(
        ops.Delay(name="past", inputs=("now",), initial=[0.8]),
        ops.Take(name="both", inputs=("past", "input")),
        ops.Affine(name="now", inputs=("both",), weights=[[0.5, 1.0]], bias=[0.0]),
    ),
)


def in_ngspice(graph, rows, devices=IDEAL, flaws=None):
    return decks.solve(design_network(graph, np.asarray(rows, float), devices, flaws), rows)


def assert_follows_float(graph, rows, devices=IDEAL, share=1e-3):
    exact = answer(graph, rows).values
    found = in_ngspice(graph, rows, devices).values
    np.testing.assert_allclose(found, exact, rtol=0, atol=share * (np.abs(exact).max() or 1.0))


@pytest.mark.parametrize("function", get_args(FunctionName))
def test_each_function_has_its_stage(function):
    rows = np.abs(ROWS) + 0.1 if function == "inverse_root" else ROWS
    # The bends are small beside the activation that they are a part of.
    share = 3e-3 if function == "gelu_bend" else 1e-3
    assert_follows_float(chain(4, (ops.Map, {"function": function, "gain": 1.7})), rows, share=share)


@pytest.mark.parametrize(
    "step",
    [
        (ops.Distance, {"centres": CENTRES}),
        (ops.Distance, {"centres": CENTRES, "weights": CENTRES**2}),
        (ops.Distance, {"centres": CENTRES, "weights": CENTRES**2, "metric": "absolute"}),
        *((ops.Reduce, {"fold": fold, "groups": GROUPS}) for fold in ("sum", "difference", "product", "min", "max")),
        (ops.Round, {"frac_bits": 2, "low": -3, "high": 4}),
        (ops.Take, {"indices": [3, 3, 0]}),
        affine(np.zeros((2, 4))),
    ],
)
@pytest.mark.parametrize(("devices", "share"), [(IDEAL, 1e-3), (REAL, 5e-3)])
def test_each_op_has_its_circuit(step, devices, share):
    assert_follows_float(chain(4, step), ROWS, devices, share)


@pytest.mark.book("11.1.4-defuzzifier")
def test_the_divider_forms_a_centre_of_gravity_and_has_an_answer_when_no_rule_fires():
    centres, strengths = np.linspace(-5, 5, 25), np.random.default_rng(0).random((3, 25)) * [[1], [0.01], [0]]
    nodes = (
        ops.Affine(name="moment", inputs=("input",), weights=[centres], bias=[0.0]),
        ops.Affine(name="mass", inputs=("input",), weights=np.ones((1, 25)), bias=[0.0]),
        ops.Divide(name="centre", inputs=("moment", "mass"), on_zero=0.25),
    )
    found = in_ngspice(Graph(input_width=25, nodes=nodes), strengths).values[:, 0]
    np.testing.assert_allclose(found, [*(np.average(centres, weights=row) for row in strengths[:2]), 0.25], atol=1e-3)


@pytest.mark.parametrize("count", [1, 2, 5, 7])
@pytest.mark.parametrize("pick", ["min", "max"])
def test_the_winner_take_all_gives_a_tie_to_the_lowest_index_in_spite_of_offsets(count, pick):
    rows = np.random.default_rng(count).integers(3, size=(12, count))
    found = in_ngspice(chain(count, (ops.Winner, {"pick": pick})), rows, REAL).winner
    np.testing.assert_array_equal(found, getattr(rows, f"arg{pick}")(axis=1))


@pytest.mark.parametrize("order", [None, [2, 0, 1]])
def test_a_clocked_loop_keeps_its_update_order_holds_on_zero_and_knows_when_it_cycles(order):
    body = (
        ops.Affine(name="field", inputs=("state",), weights=np.eye(3) - 1, bias=np.zeros(3)),
        ops.Map(name="signs", inputs=("field",), function="sign"),
    )
    loop = ops.Settle(name="state", inputs=("input",), body=body, limit=3, order=order, hold_on_zero=True)
    graph, rows = Graph(input_width=3, nodes=(loop,)), [[1, 1, 1], [1, -1, 1], [-1, -1, -1]]
    found, exact = in_ngspice(graph, rows, REAL), answer(graph, rows)
    np.testing.assert_allclose(found.values, exact.values, atol=2e-3)
    assert found.settled.tolist() == ([True] * 3 if order else [False, True, False])


def test_a_sequence_runs_in_order_from_its_initial_state_past_the_size_of_an_ordinary_deck():
    rows, states = np.random.default_rng(0).normal(size=(90, 1)), [0.8]
    for (x,) in rows:
        states.append(0.5 * states[-1] + x)
    np.testing.assert_allclose(in_ngspice(ECHO, rows).values[:, 0], states[1:], atol=1e-4)
    np.testing.assert_allclose(in_ngspice(ECHO, rows[:1]).values[:, 0], states[1], atol=1e-4)
    with pytest.raises(InputError, match="at most 5,000 rows"):
        decks.solve(design_network(ECHO, rows, IDEAL), np.zeros((5001, 1)))


def test_leakage_makes_a_held_value_droop_by_its_charge():
    graph, rows = chain(1, (ops.Delay, {"initial": [0.0]})), np.ones((3, 1))
    circuit = design_network(graph, rows, REAL, Flaws(offset_v=0, leakage_a=1e-8))
    lost_v = (1 - decks.solve(circuit, rows).values[-1, 0]) * circuit.input_scale_v
    assert lost_v == pytest.approx(1e-8 * circuit.read_times()[0] / 20e-12, rel=0.15)


def test_an_offset_reaches_the_output_times_the_noise_gain():
    circuit = design_network(chain(2, affine([[-1.0, -1.0]])), np.array([[1.0, 0]]), REAL, Flaws(offset_v=2e-3))
    assert decks.solve(circuit, [0, 0]).values[0, 0] * circuit.input_scale_v == pytest.approx(3 * 2e-3, rel=1e-3)


def test_a_large_step_moves_the_output_at_the_slew_rate():
    circuit = design_network(chain(1, affine([[-1.0]])), np.ones((1, 1)), REAL, Flaws(slew_v_per_s=1e5))
    ((_, waveforms),) = run_decks([decks.write_deck(circuit, np.array([[2.0]]))], limit_s=30)
    early, late = waveforms.at(["n0_0"], np.array([2e-6, 12e-6]))[:, 0]
    assert (early - late) / 10e-6 == pytest.approx(1e5, rel=0.02)


def test_an_input_beyond_the_calibration_stops_at_the_rails():
    circuit = design_network(chain(4, (ops.Distance, {"centres": CENTRES})), 0.1 * ROWS, REAL)
    volts = circuit.input_volts(100 * ROWS)
    run = decks.check(circuit, decks.write_deck(circuit, volts), volts)
    assert run.problems == []
    assert np.abs(run.measured.readings).max() <= REAL.swing_v + 1e-6


def test_a_wrong_resistor_in_the_deck_is_found():
    circuit = design_network(ECHO, ROWS[:, :1], REAL)
    volts = circuit.input_volts(ROWS[:, :1])
    deck = decks.write_deck(circuit, volts).replace(b"Rnow_0back", b"Rextra now_0x now_0 1e6\nRnow_0back")
    assert "node now_0" in decks.check(circuit, deck, volts).problems[0]


@settings(max_examples=12, phases=[Phase.generate])
@given(graphs(continuous=True))
def test_any_smooth_graph_is_matched_at_the_ideal_level(case):
    graph, rows = case
    circuit, exact = design_network(graph, rows, IDEAL), answer(graph, rows[:3]).values
    full_scale = IDEAL.swing_v / circuit.taps[graph.readout].scale_v
    assert (np.abs(decks.solve(circuit, rows[:3]).values - exact) <= 1e-3 * full_scale).all()


@settings(max_examples=12, phases=[Phase.generate])
@given(graphs())
def test_any_graph_follows_its_circuit_equations_with_real_parts(case):
    graph, rows = case
    circuit = design_network(graph, rows, REAL)
    volts = circuit.input_volts(rows[:2])
    assert decks.check(circuit, decks.write_deck(circuit, volts), volts).problems == []


def test_a_stored_circuit_gives_the_same_deck(tmp_path):
    circuit, volts = design_network(ECHO, ROWS[:, :1], REAL), ROWS[:, :1]
    (tmp_path / "r.npz").write_bytes(pack(Reference(circuit=circuit, volts=volts)))
    assert decks.write_deck(unpack(Reference, tmp_path / "r.npz").circuit, volts) == decks.write_deck(circuit, volts)


def test_a_graph_past_the_limits_is_refused_at_once():
    with pytest.raises(UnsupportedError, match="the limits are 5,000 and 200,000"):
        design_network(chain(600, affine(np.ones((600, 600)))), np.ones((1, 600)), REAL)
