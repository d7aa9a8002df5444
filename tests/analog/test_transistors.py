import numpy as np
import pytest
from scipy.constants import Boltzmann, elementary_charge
from scipy.signal import lfilter

from neurosil.algorithms import Hopfield
from neurosil.algorithms.fuzzy import sets
from neurosil.analog import decks
from neurosil.analog.transistors.amplifiers import PairSettings, TanhBench
from neurosil.analog.transistors.cells import foreign_parts
from neurosil.analog.transistors.process import VDD_V, generic
from neurosil.analog.transistors.synthesis import synthesise_transistors
from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import answer
from neurosil.core.passes import continuous_recall
from neurosil.flows.analog_blocks import design_block

from support import affine, chain, damage, ngspice_only, shared

pytestmark = ngspice_only


@pytest.fixture(params=["generic", "sky130"])
def pdk(request):
    return shared("sky130") if request.param == "sky130" else None


def checked(circuit, volts):
    """Run the deck, which must be of real parts and follow its equations."""
    deck = decks.write_deck(circuit, volts)
    assert foreign_parts(deck.decode()) == []
    run = decks.check(circuit, deck, volts)
    assert run.problems == []
    return run


def bench(name, **settings):
    block = design_block(name, settings)
    run = checked(block, block.test_input())
    return block, run.measured.readings, block.characteristic(run).figures


def test_behavioural_and_controlled_parts_are_found_in_a_deck():
    deck = "Bench title\n* Ecomment\n.subckt a x\n  b1 x 0 v=1\n.ends\nE1 a 0 b 0 2\n"
    deck += "R1 a 0 1\n+ g=1\ng2 a 0 b 0 1\nS1 a b c 0 s"
    assert foreign_parts(deck) == ["b1", "E1", "g2", "S1"]


@pytest.mark.book("11.1.1-synapse")
def test_the_row_multiplies_in_four_quadrants(pdk):
    block, readings, figures = bench("multiplier", pdk=pdk)
    y1, y2, w1, w2 = block.points().T
    assert {(np.sign(y), np.sign(w)) for y, w in zip(y1 - y2, w1 - w2, strict=True)} >= {
        (1, 1),
        (1, -1),
        (-1, 1),
        (-1, -1),
    }
    formula = ((w1 - w2) * (y1 - y2) + 0.08 * 0.04) / 0.16
    worst = np.abs(readings[0, :, 0] - formula).max()
    assert worst < 1e-3
    assert figures["effective_bits"] == pytest.approx(np.log2(0.16 / (2 * worst)))
    assert np.corrcoef(readings[0, :, 1], formula)[0, 1] < -0.9995


@pytest.mark.book("11.1.1-neuron")
def test_the_neurons_slope_follows_the_thermal_voltage():
    for celsius in (-20, 27, 100):
        _, readings, figures = bench("bipolar-neuron", temperature_c=celsius)
        (base, out), thermal_v = readings[0].T, Boltzmann * (celsius + 273.15) / elementary_charge
        np.testing.assert_allclose(
            out, figures["formula_amplitude_v"] * np.tanh(base / (2 * thermal_v)), atol=0.05 * out.max()
        )
        assert figures["thermal_v"] == pytest.approx(thermal_v, rel=0.04)


@pytest.mark.book("11.1.1-neuron")
def test_the_mos_pair_is_a_tanh_with_a_slope_factor(pdk):
    figures = bench("tanh-pair", pdk=pdk)[2]
    assert figures["misfit_percent"] < 1
    assert figures["amplitude_v"] == pytest.approx(2e-6 * 240e3, rel=0.05)
    assert 1.1 < figures["scale_v"] / (2 * 0.02586) < 1.8


def test_a_pairs_offset_repeats_by_seed_and_halves_at_four_times_the_area():
    def shifts(seed, **size):
        block = TanhBench(**dict(design) | {"settings": PairSettings(mismatch_seed=seed, **size)})
        pair = str(block.netlist()).split(".subckt tanh_pair")[1].splitlines()
        plus, minus = (float(line.split("delvto=")[1]) for line in pair[2:4])
        return minus - plus

    design = TanhBench.design(generic(), PairSettings())
    small, large = (np.array([shifts(seed, width_um=w, length_um=1) for seed in range(50)]) for w in (1, 4))
    assert small.std() == pytest.approx(np.sqrt(2) * 4e-3, rel=0.25)
    np.testing.assert_allclose(large, small / 2, rtol=1e-6)
    # In ngspice, the other transistors add their own offsets.
    seed = int(np.abs(small).argmax())
    drawn = TanhBench.design(generic(), PairSettings(mismatch_seed=seed, width_um=1, length_um=1))
    assert drawn.curve.offset_v == pytest.approx(small[seed], rel=0.35)


def test_the_transconductor_gives_either_sign_near_one_over_its_resistor(pdk):
    _, readings, figures = bench("transconductor", pdk=pdk)
    # The mirror adds both halves' currents, and the pair's own resistance takes a little off.
    assert 0.6 * 2 / 1e5 < figures["transconductance_siemens"] < 2 / 1e5
    np.testing.assert_allclose(readings[0, :, 0], readings[0, ::-1, 1], atol=1e-4)


def test_the_opamp_has_gain_and_next_to_no_offset(pdk):
    figures = bench("opamp", pdk=pdk)[2]
    assert figures["open_loop_gain_db"] > 66
    assert abs(figures["offset_v"]) < 1e-4


def test_a_slow_corner_raises_the_switchs_resistance_and_every_switch_injects_charge():
    fast, slow = (bench("switch", corner=corner)[2] for corner in ("ff", "ss"))
    assert 500 < fast["most_on_ohm"] < slow["most_on_ohm"] / 1.3
    assert 1e-16 < fast["most_injected_coulomb"] < 5e-15


def test_the_integrator_of_transistors_follows_the_ideal_sum(pdk):
    block, readings, _ = bench("sc-integrator", pdk=pdk, clocks=12, signal_hz=1e5)
    np.testing.assert_allclose(readings[0, :, 0], lfilter([0.1], [1, -1], block.test_input()[0]), atol=3e-4)


@pytest.mark.book("11.1.3-wta")
def test_the_winner_is_the_largest_input(pdk):
    block = design_block("wta", {"inputs": 8, "pdk": pdk})
    volts = np.vstack([block.test_input()[5], 0.1 + 0.04 * np.random.default_rng(0).permuted([range(8)] * 2, axis=1)])
    high = checked(block, volts).measured.readings[:, 0] > VDD_V - 0.1
    np.testing.assert_array_equal(high, np.eye(8)[volts.argmax(axis=1)])


@pytest.mark.book("11.1.3-wta")
def test_a_smaller_gap_takes_longer_and_mismatch_can_beat_it():
    wide, narrow = (bench("wta", inputs=2, gap_v=gap_v)[2] for gap_v in (0.02, 1e-4))
    assert narrow["decision_s"] > wide["decision_s"]
    block = design_block("wta", {"inputs": 2, "gap_v": 1e-5, "mismatch_seed": 0})
    run = decks.check(block, decks.write_deck(block, block.test_input()), block.test_input())
    assert block.characteristic(run).figures["resolved_percent"] == 50
    assert run.problems


@pytest.mark.book("11.1.4-membership")
@pytest.mark.parametrize(
    ("settings", "shape"),
    [
        ({"shape": "off"}, np.ones_like),
        ({"shape": "S", "position_v": 0.6}, sets.rising(0.2, 0.6)),
        ({"shape": "z", "right_v": 0.6}, sets.falling(0.35, 0.95)),
        ({"shape": "triangle", "left_v": 0.6}, sets.triangle(-0.25, 0.35, 0.75)),
        ({"word": 0b11_110}, lambda x: np.interp(x, [-0.075, 0.325, 0.475, 0.875], [0, 1, 1, 0])),
    ],
)
def test_each_membership_shape_follows_the_float_one(pdk, settings, shape):
    block, readings, _ = bench("membership", pdk=pdk, **settings)
    error = block.membership(readings[0, :, 0]) - shape(block.points()[:, 0])
    assert np.abs(error).max() < 0.15
    assert np.abs(error).mean() < 0.05


def test_a_shape_that_the_supply_cannot_hold_is_refused():
    with pytest.raises(InputError, match=r"an edge would lie at -0\.275 V"):
        design_block("membership", {"position_v": 0})
    with pytest.raises(InputError, match="not both"):
        design_block("membership", {"word": 9, "shape": "z"})


@pytest.mark.book("11.1.4-defuzzifier")
def test_the_defuzzifier_gives_the_centre_average_even_of_weak_rules():
    block, readings, _ = bench("defuzzifier", full_scale_v=0.3, offset_v=0.1)
    value, memberships = (readings[0, :, 0] - 0.1) / 0.3, block.memberships()
    centres = [np.average(np.linspace(-1, 1, 25), weights=row) for row in memberships[:-1]]
    np.testing.assert_allclose(value[:7], centres[:7], atol=0.07)
    np.testing.assert_allclose(value[7:-1], centres[7:], atol=0.12)
    assert abs(value[-1]) < 0.15


def small_mlp(function):
    rng = np.random.default_rng(1)
    layers = [affine(rng.normal(size=shape), rng.normal(size=shape[0])) for shape in ((3, 2), (2, 3))]
    return chain(2, layers[0], (ops.Map, {"function": function, "gain": 1.5}), layers[1]), rng.normal(size=(8, 2))


@pytest.mark.parametrize("function", ["tanh", "sigmoid"])
def test_an_mlp_of_transistors_gives_the_float_outputs(pdk, function):
    graph, rows = small_mlp(function)
    circuit = synthesise_transistors(graph, rows, pdk=pdk)
    found = circuit.answer(checked(circuit, circuit.input_volts(rows)).measured.readings).values
    exact = answer(graph, rows).values
    np.testing.assert_allclose(found, exact, atol=0.025 * np.abs(exact).max())


def test_a_corner_changes_the_devices_but_not_the_parts():
    graph, rows = small_mlp("tanh")
    typical, slow = (synthesise_transistors(graph, rows, corner=corner) for corner in ("tt", "ss"))
    np.testing.assert_array_equal(typical.layers[0].summers.input_ohm, slow.layers[0].summers.input_ohm)
    assert "vth0=0.54" in str(slow.netlist())
    checked(slow, slow.input_volts(rows[:2]))


def test_a_hopfield_network_of_transistors_mends_its_patterns(pdk):
    patterns = np.array([[1, 1, 1, 1, -1, -1, -1, -1], [1, -1, 1, -1, 1, -1, 1, -1]])
    probes, source = damage(patterns, 2, flips=1)
    circuit = synthesise_transistors(Hopfield().fit(patterns).to_graph(), probes, pdk=pdk)
    run = checked(circuit, circuit.input_volts(probes))
    assert run.marginal == 0
    np.testing.assert_array_equal(circuit.answer(run.measured.readings).values, patterns[source])


def test_what_has_no_circuit_of_transistors_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="'n1' is a relu"):
        synthesise_transistors(*small_mlp("relu"))
    with pytest.raises(UnsupportedError, match="opamp and rc, not sc"):
        synthesise_transistors(*small_mlp("tanh"), circuit="sc")
    with pytest.raises(UnsupportedError, match="Lower the gain to 7"):
        synthesise_transistors(continuous_recall(np.eye(2), np.zeros(2), 50, 4), np.eye(2))


def test_a_hopfield_network_keeps_the_small_weights_of_the_projection_rule():
    patterns = np.random.default_rng(0).choice([-1, 1], (3, 16))
    probes, source = damage(patterns, 60, flips=2)
    circuit = synthesise_transistors(Hopfield().fit(patterns).to_graph(), probes)
    recalled = circuit.answer(circuit.equations(circuit.input_volts(probes))).values
    assert (recalled == patterns[source]).all(axis=1).mean() > 0.97
