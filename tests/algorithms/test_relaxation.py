"""The continuous Hopfield network, and the problems that it solves."""

from itertools import combinations, permutations, product

import numpy as np
import pytest
from scipy.optimize import linprog, minimize
from scipy.spatial.distance import cdist

from neurosil import InputError
from neurosil.algorithms.recurrent import problems
from neurosil.algorithms.recurrent.continuous import ContinuousNetwork, rc_parameters
from neurosil.core import ops

from support import differences

book = pytest.mark.book
RNG = np.random.default_rng(0)
HALF = np.triu(RNG.normal(size=(5, 5)), 1)
W, B = HALF + HALF.T, RNG.normal(size=5)


def corners(count, low=0.0):
    return np.array(list(product((low, 1.0), repeat=count)))


def solved(graph, inputs):
    assert any(isinstance(node, ops.Relax) for node in graph.nodes)
    return problems.solve(graph, inputs)


@book("6.1-continuous")
def test_uncoupled_neurons_decay_symmetric_ones_settle_and_others_may_not():
    u = ContinuousNetwork(0 * W, B, tau=2).trajectory(np.ones(5), [1, 3])
    np.testing.assert_allclose(u, B + (1 - B) * np.exp([[-0.5], [-1.5]]), atol=1e-6)
    u, rested = ContinuousNetwork(W, B, gain=200).settle(corners(5, -1))
    assert rested.all()
    assert (np.sign(np.sign(u) @ W + B) == np.sign(u)).all()
    assert not ContinuousNetwork(np.array([[2.0, -3], [3, 2]]), np.zeros(2)).settle(np.ones((1, 2)))[1][0]


@book("6.1-energy")
@pytest.mark.parametrize("unipolar", [False, True])
def test_the_motion_is_down_the_energys_gradient(unipolar):
    network, u = ContinuousNetwork(W, B, 1.5, unipolar, tau=2), np.linspace(-0.6, 0.7, 5)
    np.testing.assert_allclose(2 * network.slope(u), -differences(network.energy, network.outputs(u)), atol=1e-6)
    assert np.diff(network.energy(network.outputs(network.trajectory(u, np.linspace(0, 20))))).max() < 1e-9


@book("6.2.4-circuit-approx")
def test_the_small_leak_design_is_off_by_the_loading():
    parts = W / 1e5, np.full(5, 1e3), np.full(5, 1e-9), B / 1e3
    (weights, bias, tau), exact = rc_parameters(*parts, small_leak=True), rc_parameters(*parts)
    np.testing.assert_allclose([*weights, bias, tau], [*W / 100, B, [1e-6] * 5])
    loading = 1 + np.abs(W).sum(axis=1) / 100
    np.testing.assert_allclose([*exact[0].T, *exact[1:]], np.array([*weights.T, bias, tau]) / loading)


@book("6.2.4-energy-design")
def test_the_energy_is_the_cost_at_every_corner():
    h, v = W + np.diag(B), corners(5)
    energy = ContinuousNetwork.minimising(h, B[::-1], 10).energy(v, high_gain=True)
    assert np.ptp(np.einsum("ki,ij,kj->k", v, h, v) / 2 + v @ B[::-1] - energy) < 1e-12


@book("6.2.4-adc")
def test_the_converter_gets_every_code_but_only_from_rest():
    bits = solved(problems.converter(), np.arange(16)[:, None]) > 0.5
    assert (bits @ [1, 2, 4, 8]).tolist() == list(range(16))
    network, drive = problems.converter_network()
    at_seven = ContinuousNetwork(network.weights, network.bias + 7 * drive[:, 0], 10, unipolar=True)
    assert corners(4)[at_seven.energy(corners(4), high_gain=True).argmin()].tolist() == [1, 1, 1, 0]
    assert (at_seven.trajectory([-1, -1, -1, 1], [20])[0] > 0).tolist() == [False, False, False, True]


def cities(seed, count):
    points = np.random.default_rng(seed).random((count, 2))
    return cdist(points, points)


def length(distances, tour):
    return distances[tour, np.roll(tour, 1)].sum()


@book("6.2.4-tsp")
def test_on_tours_the_books_energy_is_the_length():
    distances, tours = cities(0, 6), [RNG.permutation(6) for _ in range(10)]
    v = np.array([np.eye(6)[tour].T.ravel() for tour in tours])
    energies = problems.salesman_network(distances).energy(v, high_gain=True)
    assert np.ptp(energies - [500 * length(distances, tour) for tour in tours]) < 1e-9


@book("6.2.4-tsp")
@pytest.mark.parametrize(("seed", "count"), [(0, 3), (0, 4), (1, 5), (2, 7), (3, 8)])
def test_the_salesman_finds_a_short_valid_tour(seed, count):
    distances = 1000 * cities(seed, count)
    found = problems.find_tour(distances, 20)
    assert sorted(found.best) == list(range(count))
    assert found.length == pytest.approx(length(distances, found.best))
    assert found.length <= 1.05 * min(length(distances, [0, *rest]) for rest in permutations(range(1, count)))
    assert 0 < found.valid_share <= 1


def test_runs_that_end_invalid_give_no_tour_and_bad_distances_are_refused():
    assert problems.find_tour(cities(0, 6), 5, duration=0.01) == problems.Tours(None, np.inf, 0)
    with pytest.raises(InputError, match="symmetric"):
        problems.find_tour(np.triu(cities(0, 6)))


@book("6.2.4-bipartition")
@pytest.mark.parametrize("seed", range(3))
def test_the_halves_have_the_least_cut(seed):
    upper = np.triu(np.random.default_rng(seed).random((10, 10)) < 0.35, 1)
    adjacency, s = 1.0 * (upper + upper.T), corners(10, -1)

    def cut(signs):
        return adjacency[signs > 0][:, signs < 0].sum()

    energies = problems.bipartition_network(adjacency).energy(s, high_gain=True)
    assert np.ptp(energies - [2 * cut(row) + 0.5 * row.sum() ** 2 for row in s]) < 1e-9
    halves = problems.find_bipartition(adjacency)
    assert halves.sum() == 0
    assert cut(halves) == min(cut(np.isin(range(10), half) - 0.5) for half in combinations(range(10), 5))


@book("6.2.4-lp-qp")
@pytest.mark.parametrize("h", [np.zeros((2, 2)), np.array([[0.5, 0.1], [0.1, 0.3]])])
def test_a_programme_misses_by_the_order_of_one_over_mu(h):
    a, b, c = np.array([[1.0, 2], [3, 1], [-1, 0], [0, -1]]), np.array([4.0, 6, 0, 0]), np.array([-2.0, -2])
    constraint = {"type": "ineq", "fun": lambda v: b - a @ v}
    best = minimize(lambda v: v @ h @ v / 2 + c @ v, [0, 0], constraints=constraint, tol=1e-12).x
    coarse, fine = (np.abs(solved(problems.programme(a, b, h, mu, 10), c) - best).max() for mu in (10, 100))
    assert fine < 0.01
    assert coarse / fine == pytest.approx(10, rel=0.1)


@book("6.2.4-minimax")
def test_minimax_fits_a_chebyshev_line():
    t = np.linspace(-1, 1, 5)
    a, b = np.kron([[1], [-1]], np.column_stack([t, np.ones(5)])), np.kron([-1, 1], np.exp(t))
    best = linprog([0, 0, 1], np.column_stack([a, -np.ones(10)]), -b, bounds=(None, None)).x
    np.testing.assert_allclose(solved(*problems.minimax([(a, b)])), best, atol=0.01)
    # |v - 1| + |2v + 4| is least at v = -2.
    two_terms = problems.minimax([([[1], [-1]], [-1, 1]), ([[2], [-2]], [4, -4])])
    np.testing.assert_allclose(solved(*two_terms), [-2, 3, 0], atol=0.02)


@book("6.2.4-decomposition")
@pytest.mark.parametrize("samples", [8, 9])
def test_a_signal_is_decomposed_and_transformed(samples):
    x, basis = RNG.normal(size=samples), RNG.normal(size=(samples, 3))
    np.testing.assert_allclose(solved(problems.decomposition(basis), x), np.linalg.lstsq(basis, x)[0], atol=1e-5)
    spectrum = np.fft.rfft(x)
    expected = [*spectrum.real, *spectrum.imag[1 : (samples + 1) // 2]]
    np.testing.assert_allclose(solved(problems.decomposition(problems.fourier_basis(samples)), x), expected, atol=1e-5)
