import csv
import math
import re
import tracemalloc
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import stats

from neurosil.analog import decks
from neurosil.analog.circuits.crossbar import CrossbarSettings
from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.analog.circuits.ota_hopfield import OtaHopfield
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.analog.circuits.sc_hopfield import ScHopfield
from neurosil.analog.circuits.sc_integrator import IntegratorSettings, ScIntegrator
from neurosil.analog.devices import Devices
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.analog.synthesis import synthesise
from neurosil.analog.transistors.synthesis import synthesise_transistors
from neurosil.analog.variation import series, twins
from neurosil.analog.variation.chips import Imperfections, Lot
from neurosil.analog.variation.corners import Corner, corners_of, measure_at
from neurosil.analog.variation.figures import measure_figures, phase_margin
from neurosil.analog.variation.replay import choose_chips, compare_chip, replay
from neurosil.analog.variation.trials import Study, designed_answer, interval, last_readings
from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.graph import Graph

from support import affine, chain, ngspice_only

RNG = np.random.default_rng(0)
ROWS = RNG.uniform(-1, 1, (3, 3))
LOOP = Dynamics(weights=RNG.normal(size=(3, 3)), bias=RNG.normal(size=3), gain=1.5, duration=1.5)
TANH = (ops.Map, {"function": "tanh"})
MLP = chain(3, affine(RNG.normal(size=(3, 3)), RNG.normal(size=3)), TANH, affine(RNG.normal(size=(2, 3))))
RBF = chain(3, (ops.Distance, {"centres": ROWS[:2] / 2}), (ops.Map, {"function": "decay"}), affine([[1.0, -2.0]]))
ELMAN = Graph(
    input_width=3,
    nodes=(
        ops.Delay(name="state", inputs=("hidden",), initial=np.zeros(2)),
        ops.Take(name="both", inputs=(ops.INPUT, "state")),
        ops.Affine(name="sums", inputs=("both",), weights=RNG.normal(size=(2, 5)), bias=np.zeros(2)),
        ops.Map(name="hidden", inputs=("sums",), function="tanh"),
    ),
)
CIRCUITS = {
    "mlp": lambda: synthesise(MLP, ROWS),
    "rbf": lambda: synthesise(RBF, ROWS),
    "elman": lambda: synthesise(ELMAN, ROWS),
    "crossbar": lambda: synthesise(MLP, ROWS, "crossbar", crossbar=CrossbarSettings(wire_ohm=50)),
    "rc": lambda: RcHopfield.design(LOOP, Devices()),
    "sc": lambda: ScHopfield.design(LOOP, Devices()),
    "ota": lambda: OtaHopfield.design(LOOP, Devices()),
}
EVERYTHING = Imperfections(mismatch=10, offset=10, noise=5, drift=10, stuck=10)


def lot_of(circuit, rows=ROWS, seed=0, **imperfections):
    return Lot(circuit, circuit.input_volts(np.asarray(rows, float)), Imperfections(**imperfections), seed)


def amplifier():
    """One inverting op-amp, whose gain is a ratio of two resistors."""
    return synthesise(chain(1, affine([[-1.0]])), np.ones((1, 1)))


def gain_of(amplifier):
    layer = amplifier.layers[0]
    return abs(layer.feedback_ohm[0] / layer.input_ohm[0, 0])


def gain_study(trials, limit, **imperfections):
    """A chip passes if the logarithm of its gain is within the limit."""
    lot = lot_of(amplifier(), [[0.5]], **imperfections)
    return Study(lot, trials, lambda answer: abs(math.log(answer.values[0, 0] / -0.5)), limit)


@ngspice_only
@pytest.mark.parametrize("name", CIRCUITS)
def test_ngspice_bears_out_the_twin_on_a_chip_with_every_imperfection(name):
    lot = replace(lot_of(CIRCUITS[name]()), imperfections=EVERYTHING)
    outcome = compare_chip(Study(lot, 1, lambda _: 0.0, 0), 3, designed_answer(lot), len(ROWS))
    assert outcome.errors_v.max() < (5e-3 if name == "ota" else 1e-3)
    assert np.abs(last_readings(lot, [3]) - lot.design.equations(lot.volts)[:, -1]).max() > 0.02


@ngspice_only
def test_an_integrator_that_is_driven_to_a_rail_comes_back_as_the_twin_says():
    designed = CIRCUITS["sc"]()
    circuit, volts = designed.model_copy(update={"load_f": 4 * designed.load_f}), np.array([[2.0, -2.0, 1.5]])
    expected = circuit.equations(volts)
    assert np.abs(expected[0, 0]).max() == 2.3 > np.abs(expected[0, -1]).min()
    np.testing.assert_allclose(
        decks.measure(circuit, decks.write_deck(circuit, volts), volts).readings, expected, atol=1e-3
    )


@pytest.mark.parametrize("name", CIRCUITS)
def test_a_chip_is_the_same_in_any_batch_and_on_its_own(name):
    lot = replace(lot_of(CIRCUITS[name]()), imperfections=EVERYTHING)
    alone = lot.chip(2).equations(lot.inputs([2])[0])[:, -1]
    np.testing.assert_allclose(last_readings(lot, range(4))[2], alone, atol={"rc": 1e-3, "ota": 5e-3}.get(name, 1e-6))


@pytest.mark.parametrize("name", CIRCUITS)
def test_mismatch_reaches_every_resistor_and_capacitor_and_turns_none_negative(name):
    def values(circuit):
        text = re.sub(r"(?s)\.subckt.*?\.ends", "", str(circuit.netlist()))
        found = re.findall(r"(?m)^([RC]\S+) \S+ \S+ (\S+)$", text)
        return {part: float(value) for part, value in found if not re.search("stray|row|column", part)}

    circuit = CIRCUITS[name]()
    lot = lot_of(circuit, mismatch=60)
    designed, drawn = values(circuit), values(lot.chip(0))
    assert all(0 < drawn[part] != designed[part] for part in designed)
    assert np.isfinite(last_readings(lot, range(5))).all()


def test_the_yield_of_a_resistor_ratio_is_that_of_the_normal_distribution():
    passed = (gain_study(4000, 0.1, mismatch=5).losses() <= 0.1).sum()
    low, high = interval(passed, 4000)
    assert low < 2 * stats.norm.cdf(0.1 / (0.05 * math.sqrt(2))) - 1 < high


def test_offset_and_noise_have_the_spread_of_their_closed_forms():
    def spread_v(**imperfections):
        lot = lot_of(amplifier(), [[0.0]], **imperfections)
        return lot.as_read(range(2000), last_readings(lot, range(2000))).std()

    gain = gain_of(amplifier())
    assert spread_v(offset=3) == pytest.approx((1 + gain) * 3e-3, rel=0.05)  # by the noise gain
    assert spread_v(noise=3) == pytest.approx(math.hypot(gain, 1) * 3e-3, rel=0.05)  # at the input, and at the output


def test_weights_drift_down_and_stick_at_their_rates():
    circuit = CIRCUITS["rc"]()
    left = circuit.synapse_ohm / lot_of(circuit, drift=20).batch(range(300)).synapse_ohm
    assert (left.min(), left.mean(), left.max()) == pytest.approx((0.8, 0.9, 1.0), abs=0.005)
    stuck, least = lot_of(circuit, stuck=20).batch(range(1000)).synapse_ohm, np.abs(circuit.synapse_ohm).min()
    others = np.abs(stuck[:, np.abs(circuit.synapse_ohm) > least])
    assert ((others == 0).mean(), (others == least).mean()) == pytest.approx((0.1, 0.1), abs=0.015)


def test_a_seed_repeats_its_chips():
    first, again, other = (gain_study(20, 0, mismatch=5, seed=seed).losses() for seed in (1, 1, 2))
    assert first.tolist() == again.tolist() != other.tolist()


def test_memory_stays_flat_over_many_trials():
    lot, peaks = lot_of(CIRCUITS["mlp"](), RNG.normal(size=(100, 3)), mismatch=5), []
    for trials in (200, 2000):
        tracemalloc.start()
        Study(lot, trials, lambda _: 0.0, 0).losses()
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < 1.5 * peaks[0]


@pytest.mark.parametrize(("passed", "trials"), [(0, 10), (3, 10), (10, 10), (990, 1000)])
def test_the_interval_is_scipys_exact_one(passed, trials):
    assert interval(passed, trials) == pytest.approx(stats.binomtest(passed, trials).proportion_ci())


def test_the_loosest_tolerance_is_just_under_the_closed_form():
    exact = 100 * 0.1 / (math.sqrt(2) * stats.norm.ppf(0.95))
    assert 0.8 * exact < gain_study(500, 0.1).loosest_mismatch(0.9) <= exact
    assert gain_study(50, 1e-6).loosest_mismatch(0.9) is None
    with pytest.raises(InputError, match="--trials 368 or more"):
        gain_study(100, 0.1).loosest_mismatch(0.99)


def test_the_replay_takes_chips_from_both_sides_of_the_limit_and_the_worst():
    assert choose_chips(np.array([0, 0, 9, 1.2, 0.9, 3, 0.5]), 1.0, 4) == ([4, 3, 2, 0], 2)


@ngspice_only
def test_a_twin_that_is_wrong_fails_the_replay(monkeypatch):
    study = gain_study(3, 0.1, mismatch=5)
    assert replay(study, study.losses(), 1).problems == []
    kind = type(study.lot.design)
    right = twins.TWINS[kind]
    monkeypatch.setitem(twins.TWINS, kind, replace(right, solve=lambda *given: 1.01 * right.solve(*given)))
    assert "3 of 3 vectors" in replay(study, study.losses(), 1).problems[0]


def test_a_circuit_with_no_twin_is_refused_by_name():
    with pytest.raises(UnsupportedError, match=r"switched-capacitor integrator.* has no twin"):
        twins.parts_of(ScIntegrator.design(IntegratorSettings()))


def test_values_round_to_the_published_series():
    values = np.array([4650, -9600, 0, 2.75e-12, 1e4, 8.5e5])
    assert series.nearest(values, "e24").tolist() == [4700, -10000, 0, 2.7e-12, 1e4, 8.2e5]
    assert series.nearest(values, "e96").tolist() == [4640, -9530, 0, 2.74e-12, 1e4, 8.45e5]


@settings(max_examples=50)
@given(st.floats(1e-15, 1e8), st.sampled_from([("e24", 0.075), ("e96", 0.016)]))
def test_rounding_stays_within_half_a_step_and_rounds_once(value, choice):
    name, half_step = choice
    once = series.nearest(np.array([value]), name)
    assert abs(math.log(once[0] / value)) < half_step
    assert series.nearest(once, name) == once


@pytest.mark.parametrize("name", ["mlp", "rbf", "rc"])
def test_the_parts_list_has_every_resistor_of_the_deck_at_a_standard_value(name):
    circuit, listed = series.standard_parts(CIRCUITS[name](), "e24", 0)
    rows = [row for row in csv.DictReader(listed.decode().splitlines()) if row["part"] == "resistor"]
    text = re.sub(r"(?s)\.subckt.*?\.ends", "", str(circuit.netlist()))
    in_deck = {part: float(value) for part, value in re.findall(r"(?m)^(R\S+) \S+ \S+ (\S+)$", text)}
    assert {part: float(row["value"]) for row in rows for part in row["names"].split()} == in_deck
    e24 = "1.0 1.1 1.2 1.3 1.5 1.6 1.8 2.0 2.2 2.4 2.7 3.0 3.3 3.6 3.9 4.3 4.7 5.1 5.6 6.2 6.8 7.5 8.2 9.1"
    assert {f"{value:e}"[:8] for value in in_deck.values()} <= {f"{step}00000" for step in e24.split()}


def test_capacitors_become_whole_units():
    exact = CIRCUITS["sc"]()
    circuit = series.rounded(exact, "unit", 5e-14)
    np.testing.assert_allclose(circuit.synapse_f / 5e-14, np.round(exact.synapse_f / 5e-14))
    with pytest.raises(InputError, match="Lower --unit-capacitor"):
        series.rounded(exact, "unit", 1e-10)
    with pytest.raises(InputError, match="weights that are capacitors"):
        series.rounded(CIRCUITS["rc"](), "unit", 5e-14)


@ngspice_only
def test_an_inverting_amplifier_has_the_settling_time_and_power_of_its_closed_form():
    circuit = amplifier()
    figures = measure_figures(circuit, np.array([[0.05]]), 1)
    # The noise gain divides the bandwidth. The source and the op-amp each carry 0.05 V over 10 kilohm.
    half_edge_s, lag_s = circuit.slot_s / 100, (1 + gain_of(circuit)) / (2 * math.pi * 1e7)
    assert figures.settling_s == pytest.approx(half_edge_s + math.log(100) * lag_s, rel=0.03)
    assert figures.power_w == pytest.approx(2.5 * 2 * 5e-6, rel=0.06)
    assert (figures.phase_margin_deg, figures.unity_gain_hz) == pytest.approx((90, 1e7), rel=0.002)


@ngspice_only
def test_a_second_pole_at_the_gain_bandwidth_leaves_52_degrees():
    net = Netlist()
    for source, node, gain, pole_hz in (("minus", "a", -1e4, 100), ("a", "b", 1, 1e6)):
        net.copy_voltage(node, f"{node}0", source, gain)
        net.resistor(node, f"{node}0", node, 1e3)
        net.capacitor(node, node, GROUND, 1 / (2e3 * math.pi * pole_hz))
    net.copy_voltage("out", "out", "b", 1)
    crossing = math.sqrt((math.sqrt(5) - 1) / 2)
    assert phase_margin(net) == pytest.approx((90 - math.degrees(math.atan(crossing)), crossing * 1e6), rel=0.002)


@ngspice_only
def test_transistors_draw_their_bias_currents_and_move_with_each_corner():
    circuit = synthesise_transistors(chain(1, affine([[-1.0]])), np.ones((1, 1)))
    volts = circuit.input_volts(np.array([[0.5], [-0.5]]))
    figures = measure_figures(circuit, volts, 1)
    # The op-amp's tail and load sink 4 and 32 microamperes from 1.8 V. The reference of 40 flows from ground.
    assert figures.power_w == pytest.approx(1.8 * 36e-6 + 0.75 * 40e-6, rel=0.15)
    assert 45 < figures.phase_margin_deg < 110
    corners = corners_of(circuit)
    assert len(set(corners)) == 5 * 2 * 2
    base = Corner("tt", 1.8, 27)
    moved = [base, replace(base, process="ss"), replace(base, supply_v=1.62), replace(base, celsius=125)]
    outputs = [measure_at(circuit, corner, volts)[0, 0, 0] for corner in moved]
    assert len(set(outputs)) == 4
    assert outputs == pytest.approx([outputs[0]] * 4, abs=5e-3)
    with pytest.raises(UnsupportedError, match="transistor level, has no twin"):
        twins.parts_of(circuit)
