"""The uses of a Hopfield network, in ngspice at the macromodel level, against brute force, SciPy and NumPy."""

from itertools import combinations, permutations

import numpy as np
import pytest
from scipy.integrate import solve_ivp
from scipy.optimize import linprog, minimize

from neurosil.algorithms.recurrent import problems
from neurosil.algorithms.recurrent.continuous import ContinuousNetwork, rc_parameters
from neurosil.analog import decks
from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.analog.circuits.ota_hopfield import OtaHopfield
from neurosil.analog.devices import Devices
from neurosil.analog.ngspice import run_decks
from neurosil.analog.synthesis import synthesise

from support import ngspice_only

pytestmark = ngspice_only
A, B = np.array([[1.0, 2], [3, 1], [-1, 0], [0, -1]]), np.array([4.0, 6, 0, 0])


def solve(graph, rows):
    rows = np.atleast_2d(rows).astype(float)
    return decks.solve(synthesise(graph, rows), rows).values


@pytest.mark.book("6.2.4-adc")
def test_the_converter_gets_all_16_codes():
    bits = solve(problems.converter(), np.arange(16)[:, np.newaxis])
    np.testing.assert_allclose(bits, np.arange(16)[:, np.newaxis] >> np.arange(4) & 1, atol=0.01)


@pytest.mark.book("6.2.4-tsp")
def test_the_salesman_finds_the_shortest_tour_of_five_cities():
    rng = np.random.default_rng(0)
    cities = rng.random((5, 2))
    distances = np.linalg.norm(cities[:, np.newaxis] - cities, axis=2)
    starts = (np.arctanh(2 / 5 - 1) + rng.normal(0, 0.5, (3, 25))) / 3
    on = solve(problems.salesman(distances), starts).reshape(-1, 5, 5) > 0.5
    tours = [grid.argmax(axis=0) for grid in on if np.array_equal(grid.T.astype(int) @ grid, np.eye(5))]

    def shortest(orders):
        return min(distances[order, np.roll(order, 1)].sum() for order in orders)

    assert shortest(tours) == pytest.approx(shortest(permutations(range(5))))


@pytest.mark.book("6.2.4-bipartition")
def test_the_bipartition_cuts_the_fewest_edges():
    rng = np.random.default_rng(1)
    upper = np.triu(rng.random((8, 8)) < 0.45, 1)
    edges = (upper + upper.T).astype(float)
    sides = solve(problems.bipartition_network(edges, mu=1).to_graph(), rng.normal(0, 0.1, (4, 8))) > 0
    halves = [np.isin(range(8), half) for half in combinations(range(8), 4)]
    assert min(side @ edges @ ~side for side in sides if side.sum() == 4) == min(h @ edges @ ~h for h in halves)


@pytest.mark.book("6.2.4-lp-qp")
def test_a_linear_and_a_quadratic_programme():
    c = np.array([-3.0, -2.5])
    np.testing.assert_allclose(solve(problems.programme(A, B), c)[0], linprog(c, A, B).x, atol=0.02)
    limits = {"type": "ineq", "fun": lambda v: B - A @ v}
    best = minimize(lambda v: v @ v / 2 + c @ v, np.zeros(2), constraints=limits).x
    np.testing.assert_allclose(solve(problems.programme(A, B, np.eye(2)), c)[0], best, atol=0.02)


@pytest.mark.book("6.2.4-minimax")
def test_minimax_finds_where_two_lines_cross():
    # max(v - 1, 3 - v) is least at v = 2, where it is 1.
    np.testing.assert_allclose(solve(*problems.minimax([([[1.0], [-1.0]], [-1.0, 3.0])]))[0], [2, 1], atol=0.02)


@pytest.mark.book("6.2.4-decomposition")
def test_the_decomposition_is_the_fourier_transform():
    x = np.random.default_rng(0).normal(size=(2, 8))
    spectrum = np.fft.rfft(x)
    found = solve(problems.decomposition(problems.fourier_basis(8)), x)
    np.testing.assert_allclose(found, np.hstack([spectrum.real, spectrum.imag[:, 1:-1]]), atol=0.01)


@pytest.mark.book("6.2.4-energy-design")
def test_a_circuit_made_from_a_cost_rests_where_no_one_bit_lowers_it():
    rng = np.random.default_rng(2)
    root, c = rng.normal(size=(5, 5)), rng.normal(size=5) - 2
    h = root @ root.T
    for v in solve(ContinuousNetwork.minimising(h, c, gain=20).to_graph(), rng.normal(0, 0.1, (2, 5))).round():
        assert all(v @ h @ v / 2 + c @ v < w @ h @ w / 2 + c @ w for w in np.abs(v - np.eye(5)))


@pytest.mark.book("6.2.4-circuit-approx")
def test_the_small_r_design_overstates_a_weight_by_the_loading():
    deck = b"* one neuron\nV1 v 0 1\nR1 v u 100k\nR2 u 0 10k\nC1 u 0 1n\n.tran 1u 200u uic\n.end\n"
    ((_, waveforms),) = run_decks([deck], limit_s=30)
    claimed = rc_parameters(np.array([[1e-5]]), np.array([1e4]), np.array([1e-9]), np.zeros(1), small_leak=True)[0]
    assert waveforms.at(["u"], np.array([2e-4 - 1e-9]))[0, 0] == pytest.approx(claimed[0, 0] / 1.1, rel=1e-4)


@pytest.mark.book("11.1.2-ota-hopfield")
def test_the_transconductance_network_follows_its_equation_and_its_energy_never_rises():
    rng = np.random.default_rng(3)
    w, bias, start = rng.normal(size=(5, 5)), 0.1 * rng.normal(size=5), rng.normal(0, 0.2, (1, 5))
    w = (w + w.T) / np.linalg.norm(w + w.T, 2)
    circuit = OtaHopfield.design(Dynamics(w, bias, 2.0, 4), Devices.at("ideal"))
    volts = circuit.input_volts(start)
    run = decks.check(circuit, decks.write_deck(circuit, volts), volts)
    times, y = 1e6 * (circuit.read_times() - circuit.load_s), run.measured.readings[0]
    exact = solve_ivp(lambda _, y: w @ y + bias - np.arctanh(y) / 2, (0, 8.1), volts[0], t_eval=times, rtol=1e-9).y.T
    assert run.problems == []
    np.testing.assert_allclose(y, exact, atol=2e-3)
    energy = -((y @ w) * y).sum(axis=1) / 2 - y @ bias + (y * np.arctanh(y) + np.log(1 - y**2) / 2).sum(axis=1) / 2
    assert energy[-1] < energy[0] - 0.01
    assert np.diff(energy).max() < 1e-6
