import re
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import solve_ivp
from sklearn.datasets import load_wine

from neurosil.algorithms import Hopfield, MLPClassifier
from neurosil.analog import decks
from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.analog.circuits.sc_hopfield import ScHopfield
from neurosil.analog.circuits.sc_integrator import IntegratorSettings, ScIntegrator
from neurosil.analog.devices import Clocks, Devices
from neurosil.analog.netlist import Netlist
from neurosil.analog.synthesis import synthesise
from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import answer

from support import DIGITS, affine, chain, damage, ngspice_only, standardised

pytestmark = ngspice_only
RNG = np.random.default_rng(0)
SMALL = Dynamics(weights=RNG.normal(size=(4, 4)), bias=RNG.normal(size=4), gain=1.5, duration=6)


def run(circuit, rows):
    volts = circuit.input_volts(np.asarray(rows, float))
    result = decks.check(circuit, decks.write_deck(circuit, volts), volts)
    assert result.problems == []
    return result


def parts(circuit, letter):
    """(node, node, value) of each such part outside the subcircuits, read back from the deck's text."""
    text = re.sub(r"(?s)\.subckt.*?\.ends", "", str(circuit.netlist()))
    return [(a, b, float(value)) for a, b, value in re.findall(rf"(?m)^{letter}\S+ (\S+) (\S+) (\S+)$", text)]


@pytest.mark.book("6.2.4-circuit-synthesis")
def test_analysis_of_the_deck_gives_back_the_scaled_network():
    circuit = RcHopfield.design(SMALL, Devices())
    signed, total = np.zeros((4, 4)), np.zeros(4)
    for a, b, ohm in parts(circuit, "R"):
        total[int((a if b == "0" else b)[1])] += 1 / ohm
        if b != "0":
            signed[int(b[1]), int(a[1])] = (-1 if a.endswith("_n") else 1) / ohm
    s = circuit.input_scale_v
    np.testing.assert_allclose(signed / total[:, np.newaxis], s * SMALL.weights, rtol=1e-4)
    np.testing.assert_allclose([ampere for *_, ampere in parts(circuit, "I")] / total, s * SMALL.bias, rtol=1e-4)
    np.testing.assert_allclose([farad for *_, farad in parts(circuit, "C")] / total, 1e-6, rtol=1e-4)


@pytest.mark.book("6.2.4-circuit-synthesis")
def test_with_ideal_amplifiers_ngspice_ends_where_the_networks_equation_does():
    dynamics = Dynamics((SMALL.weights + SMALL.weights.T) / 2, SMALL.bias, 1.5, 25)
    circuit, start = RcHopfield.design(dynamics, Devices.at("ideal")), [1.0, -1, 1, 1]
    end = solve_ivp(lambda _, u: -u + dynamics.weights @ np.tanh(1.5 * u) + dynamics.bias, (0, 25), start, rtol=1e-9).y[
        :, -1
    ]
    np.testing.assert_allclose(run(circuit, [start]).measured.readings[0, -1] / circuit.input_scale_v, end, atol=1e-4)


@pytest.mark.book("6.2.4-circuit", "6.2.4-switched-capacitor")
def test_the_digits_in_rc_and_in_switched_capacitors():
    graph, (probes, source) = Hopfield().fit(DIGITS).to_graph(), damage(DIGITS, 10, 5)
    rc, sc = (synthesise(graph, probes, circuit) for circuit in ("rc", "sc"))
    continuous = run(rc, probes)
    assert continuous.marginal == 0
    assert continuous.max_error_v < 1e-3
    np.testing.assert_array_equal(rc.answer(continuous.measured.readings).values, DIGITS[source])
    # Each probe takes ngspice seconds here. benchmarks/acceptance.py runs all ten.
    np.testing.assert_array_equal(sc.answer(run(sc, probes[7:8]).measured.readings).values, DIGITS[7:8])


@pytest.mark.book("6.2.4-switched-capacitor")
def test_the_switched_capacitor_network_takes_euler_steps():
    circuit, probe = ScHopfield.design(SMALL, Devices.at("ideal")), np.array([1.0, 1, -1, 1])
    states = run(circuit, [probe]).measured.readings[0] * circuit.amplifier_gain_per_v / SMALL.gain
    u = probe + 0.25 * SMALL.bias
    for state in states:
        np.testing.assert_allclose(state, u, atol=2e-3)
        u = u + 0.25 * (-u + SMALL.weights @ np.tanh(SMALL.gain * u) + SMALL.bias)


@pytest.mark.filterwarnings("ignore:Hebb")
@pytest.mark.parametrize("kind", ["rc", "sc"])
def test_a_probe_balanced_between_two_patterns_is_no_false_alarm(kind):
    patterns = np.array([[1] * 8, [1] * 4 + [-1] * 4])
    probes = [[1, 1, 1, 1, 1, 1, -1, -1], patterns[0]]
    assert run(synthesise(Hopfield().fit(patterns).to_graph(), patterns, kind), probes).marginal == 1


@pytest.mark.parametrize(("gain", "parasitic_f"), [(1000, 5e-14), (100, 5e-14), (1000, 1e-12)])
def test_the_integrator_follows_its_finite_gain_formula_for_200_clocks(gain, parasitic_f):
    circuit = ScIntegrator.design(IntegratorSettings(gain=gain, parasitic_f=parasitic_f))
    x = circuit.test_input()
    found, y, k = run(circuit, x).measured.readings.ravel(), [0.0], 0.1
    for sample in x[0]:
        y.append(((1 + 1 / gain) * y[-1] + k * sample) / (1 + (1 + k + parasitic_f / 1e-11) / gain))
    assert len(found) == 200
    assert np.abs(found - y[1:]).max() < 0.5e-3
    assert np.abs(found - k * np.cumsum(x)).max() > 2e-3  # the infinite-gain formula would not do


@pytest.mark.parametrize(
    ("change", "message"), [({"clock_hz": 1e8}, "cannot settle"), ({"amplitude_v": 2}, "swings only")]
)
def test_an_integrator_that_cannot_work_is_refused(change, message):
    with pytest.raises(InputError, match=message):
        ScIntegrator.design(IntegratorSettings(**change))


def test_overlapping_clocks_are_refused():
    with pytest.raises(ValueError, match="positive gap"):
        Clocks(period_s=1e-6, gap_s=-1e-8, edge_s=5e-9)


@pytest.mark.parametrize("activation", ["tanh", "relu", "sigmoid", "gaussian"])
def test_the_ideal_opamp_network_is_the_float_network(activation):
    x, y = standardised(load_wine)
    graph = MLPClassifier((6, 4), activation, weight_decay=0.1).fit(x, y).to_graph()
    circuit, exact = synthesise(graph, x, level="ideal"), answer(graph, x[::8])
    found = circuit.answer(run(circuit, x[::8]).measured.readings)
    np.testing.assert_allclose(found.values, exact.values, atol=1e-3 * np.abs(exact.values).max())
    np.testing.assert_array_equal(found.winner, exact.winner)


@settings(max_examples=12)
@given(st.integers(0, 1000), st.sampled_from([0.001, 1, 50]), st.sampled_from(["tanh", "relu", "linear"]))
def test_any_weights_give_real_parts_and_outputs_inside_the_rails(seed, size, function):
    rng = np.random.default_rng(seed)
    first = affine(size * rng.normal(size=(3, 2)) * (rng.random((3, 2)) < 0.7), rng.normal(size=3))
    graph = chain(2, first, (ops.Map, {"function": function, "gain": 2}), affine(size * rng.normal(size=(1, 3))))
    rows = rng.normal(size=(6, 2))
    circuit = synthesise(graph, rows)
    assert all(1e3 <= ohm <= 1e8 for *_, ohm in parts(circuit, "R"))
    overdriven = np.vstack([100 * rows, rows])
    assert np.abs(run(circuit, overdriven).measured.readings).max() <= circuit.devices.swing_v + 1e-6


def test_a_deck_runs_in_plain_ngspice(tmp_path):
    circuit = RcHopfield.design(SMALL, Devices())
    (tmp_path / "c.cir").write_bytes(decks.write_deck(circuit, np.zeros((1, 4))))
    done = subprocess.run(
        ["ngspice", "-b", "c.cir"], cwd=tmp_path, capture_output=True, text=True, timeout=60, check=True
    )
    assert "v(u3)" in done.stdout


@pytest.mark.parametrize("ohm", [0, -5, np.nan, np.inf])
def test_a_part_that_cannot_exist_never_reaches_a_deck(ohm):
    with pytest.raises(InputError):
        Netlist().resistor("a", "x", "y", ohm)


def test_what_has_no_circuit_is_refused_by_name():
    with pytest.raises(UnsupportedError, match="'n0', a Distance, is not the loop of a Hopfield"):
        synthesise(chain(1, (ops.Distance, {"centres": [[0.0]]})), np.ones((1, 1)), "rc")
