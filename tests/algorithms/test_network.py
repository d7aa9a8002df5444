import tracemalloc
from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit
from scipy.stats import kstest
from sklearn.linear_model import Ridge

from neurosil import InputError
from neurosil.algorithms.feedforward import costs, curvature, initialisers, penalties, prototypes, sensitivity, sizing
from neurosil.algorithms.feedforward.activations import TRAINABLE, Activation
from neurosil.algorithms.feedforward.flow_graph import Branch, FlowGraph
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import Stop
from neurosil.core.evaluate import answer

from support import differences, random_network

book = pytest.mark.book
RNG = np.random.default_rng(0)
X, D = RNG.normal(size=(12, 3)), RNG.normal(size=(12, 2))


@st.composite
def networks(draw):
    """Of any depth and activations, with shortcuts and absent, tied and fixed weights."""
    units = st.sampled_from([*TRAINABLE, Activation("sigmoid", 2, 1.5, -0.5)])
    hidden = draw(st.lists(st.integers(1, 4), max_size=3))
    network = Network.layered(
        (3, *hidden, 2), [draw(units) for _ in hidden], draw(units | st.just("linear")), shortcuts=draw(st.booleans())
    )
    rng = np.random.default_rng(draw(st.integers(0, 999)))
    network, links = initialisers.uniform(network, rng), rng.permutation(np.flatnonzero(~network.is_bias))
    return network.without(links[:1]).fix(links[1:2]).tie(links[2:5]) if draw(st.booleans()) else network


@book("2.1-activations")
@pytest.mark.parametrize("name", TRAINABLE)
def test_activations_have_their_derivatives(name):
    f, u = Activation.of(name, beta=1.7), np.linspace(-2.05, 2, 9)
    np.testing.assert_allclose(f.derivative(u, f(u)), differences(f, u).diagonal(), atol=1e-8)
    np.testing.assert_allclose(
        f.derivative(u, f(u), 2), differences(lambda v: f.derivative(v, f(v)), u).diagonal(), atol=1e-7
    )
    np.testing.assert_allclose(Activation.of("bipolar", 1.7)(u), 2 * expit(1.7 * u) - 1)


@book("1.2.1-single-layer", "1.2.2-multilayer")
def test_layers_are_their_matrices_and_a_masked_link_has_no_effect():
    single, deep = random_network((3, 2), output="sigmoid"), random_network((3, 4, 2), "linear")
    for neuron, (bias, *weights) in enumerate(single.layers()[0]):
        np.testing.assert_allclose(single(X)[:, neuron], expit(X @ weights + bias))
    first, second = deep.layers()
    np.testing.assert_allclose(
        deep(X), X @ (second[:, 1:] @ first[:, 1:]).T + second[:, 1:] @ first[:, 0] + second[:, 0]
    )
    masked = train(NetworkCost(single.without([single.link(1, 1, 2)]), X, D), stop=Stop(5))[0]
    assert (masked(X) == masked(X + np.array([0, 5, 0]))).all(axis=0).tolist() == [True, False]


@book("2.3-backprop", "2.4-shared-weights")
@settings(max_examples=60)
@given(networks(), st.sampled_from(list(costs.COSTS.values())), st.sampled_from(list(penalties.PENALTIES.values())))
def test_any_gradient_matches_finite_differences(network, cost, penalty):
    d = np.eye(2)[(D[:, 0] > 0).astype(int)] if cost == costs.CrossEntropy() else 2 * D
    objective, w = NetworkCost(network, X, d, cost.at(0.4), [penalty(0.3)]), network.parameters
    np.testing.assert_allclose(objective.gradient(w), differences(objective.value, w), rtol=1e-5, atol=1e-5)


@book("2.3-backprop", "2.5.4-levenberg-marquardt", "3.5-input-sensitivity")
@settings(max_examples=60)
@given(networks())
def test_any_jacobian_matches_finite_differences_and_the_graph_is_the_network(network):
    objective, w = NetworkCost(network, X, D), network.parameters
    jacobian = differences(lambda p: network.with_parameters(p)(X).ravel(), w)
    np.testing.assert_allclose(objective.gauss_newton(w), jacobian.T @ jacobian, atol=1e-6)
    elsewhere = (network.with_parameters(w / 2)(X) - D).ravel()
    np.testing.assert_allclose(objective.pull_back(w)(w / 2), jacobian.T @ elsewhere, atol=1e-6)
    np.testing.assert_allclose(
        sum(part(w) for part in objective.pattern_gradients()), objective.gradient(w), atol=1e-10
    )
    np.testing.assert_allclose(
        sensitivity.input_jacobians(network, X)[3], differences(lambda x: network([x])[0], X[3]), atol=1e-7
    )
    np.testing.assert_allclose(answer(network.to_graph(), X).values, network(X), atol=1e-12)


@book("3.2.1-hessian-diagonal")
@pytest.mark.parametrize(
    ("hidden", "output", "shortcuts"), list(product(["tanh", "gaussian"], ["linear", "sigmoid"], [False, True]))
)
def test_the_hessians_diagonal_is_exact_for_one_hidden_layer(hidden, output, shortcuts):
    network = random_network((3, 4, 2), hidden, output, shortcuts=shortcuts)
    exact = differences(NetworkCost(network, X, D).gradient, network.parameters).diagonal()
    np.testing.assert_allclose(curvature.hessian_diagonal(network, X, D), exact, atol=1e-6)
    np.testing.assert_allclose(
        curvature.hessian_diagonal(network, X, D, positive=True),
        curvature.gauss_newton(network, network.forward(X.T)).diagonal(),
    )


def test_the_gauss_newton_matrix_needs_no_whole_jacobian():
    network, x = random_network((20, 14, 1)), RNG.normal(size=(20, 40_000))
    tracemalloc.start()
    curvature.gauss_newton(network, network.forward(x))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 0.5 * x.shape[1] * len(network.weights) * 8


def best_constant(values, cost, start=0.0):
    network = Network.layered((1, 1)).without([1]).with_parameters([start])
    return train(NetworkCost(network, np.zeros((len(values), 1)), values, cost), "bfgs")[0].weights[0]


@book("2.2-cost-squared", "2.2-cost-l1", "2.2-cost-power")
def test_each_cost_has_its_own_best_constant():
    values = np.array([0, 0.1, 0.2, 0.3, 2])
    assert [
        best_constant(values, cost) for cost in (costs.Squared(), costs.Absolute(), costs.Power(12))
    ] == pytest.approx([0.52, 0.2, 1], abs=0.01)
    linear = train(NetworkCost(Network.layered((3, 2)), X, D))[0]
    np.testing.assert_allclose(
        linear.layers()[0], np.linalg.lstsq(np.column_stack([np.ones(12), X]), D)[0].T, atol=1e-6
    )


@book("2.2-cost-karayiannis")
def test_the_blended_cost_moves_from_squared_to_absolute():
    blend, zero = costs.Karayiannis(beta=4), np.zeros(1)
    assert blend.at(0)(D, 0 * D)[0] == pytest.approx(np.square(D).sum() / 2)
    for r in (0.0, -0.3, 5000.0):
        assert -1e-9 <= abs(r) - blend.at(1)(zero + r, zero)[0] <= np.log(2) / 4 + 1e-9
    assert best_constant(np.array([0, 0.1, 0.2, 0.3, 20]), costs.Karayiannis(50)) == pytest.approx(0.2, abs=0.03)


@book("2.2-cost-log", "2.2-cost-hampel")
def test_robust_costs_limit_the_pull_of_outliers():
    r = np.linspace(0, 5, 5001)
    assert r[costs.Logarithmic()(r, 0 * r)[1].argmax()] == pytest.approx(np.sqrt(2), abs=1e-3)
    pull = costs.Hampel(1, 3)(r, 0 * r)[1]
    assert np.abs(np.diff(pull)).max() < 0.002
    assert best_constant(np.array([0.1, -0.3, 0.5, 80]), costs.Hampel()) == pytest.approx(0.1)


@book("2.4-adjoint-graph")
def test_the_adjoint_graph_handles_skips_slopes_sharing_and_feedback():
    tanh, k, injected = Activation("tanh"), np.array([0.7, 1.3, -0.4, 0.3]), [0.8, 0, 0, 0]
    graph = FlowGraph([Branch(0, 1, 0), Branch(1, 2, 1, tanh), Branch(2, 3, 2), Branch(0, 3, 2), Branch(3, 1, 3)])
    np.testing.assert_allclose(
        graph.gradient(k, injected, [0, 0, 0, 1]), differences(lambda p: graph.signals(p, injected)[3], k), atol=1e-8
    )
    network = Network.layered((1, 1, 1)).with_layers([[0, 0.7], [0, -0.4]])
    chain = FlowGraph([Branch(0, 1, 0, tanh), Branch(1, 2, 1)])
    by_layers = NetworkCost(network, [[0.8]], [1.0]).gradient(network.parameters)[1::2]
    np.testing.assert_allclose(chain.gradient([0.7, -0.4], [0.8, 0, 0], [0, 0, network([[0.8]])[0, 0] - 1]), by_layers)


@book("2.4-shared-weights", "2.6.1-constant-rate")
@pytest.mark.parametrize("trainer", ["lm", "bfgs", "cg", "rprop", "online"])
def test_constraints_hold_exactly_after_training(trainer):
    start = random_network((3, 4, 2)).tie([1, 6, 20]).fix([2], 0.5).bounded(-0.6, 0.6)
    network, result = train(NetworkCost(start, X, 3 * D), trainer, Stop(30))
    assert network.weights[1] == network.weights[6] == network.weights[20] != start.weights[1]
    assert (network.weights[2], np.abs(network.weights).max()) == (0.5, 0.6)
    assert result.cost < result.history[0]
    assert set(Network.layered((2, 4, 1)).fan_in_rates()) == {0.5, 0.25}


@book("3.2.2-weight-decay")
def test_weight_decay_is_ridge_regression_and_shrinks_geometrically():
    decay = penalties.WeightDecay(2.0)
    network = train(NetworkCost(Network.layered((3, 2)), X, D, penalties=[decay]), "lm")[0]
    np.testing.assert_allclose(network(X), Ridge(2.0).fit(X, D).predict(X), atol=1e-7)
    np.testing.assert_allclose(
        decay.shrink(decay.shrink(network, 0.1), 0.1).layers()[0][:, 1:], 0.64 * network.layers()[0][:, 1:]
    )
    assert decay.shrink(network, 0.1, threshold=99).present.tolist() == network.is_bias.tolist()


@book("3.2.2-weight-elimination", "3.2.2-neuron-elimination")
def test_elimination_shrinks_small_weights_and_spares_large_ones():
    network = Network.layered((1, 2)).with_layers([[[0, 1e-3], [0, 1e3]]])
    for penalty in (penalties.WeightElimination(1), penalties.NeuronElimination(1)):
        np.testing.assert_allclose(penalty.shrink(network, 0.1).weights, [0, 0.9e-3, 0, 1e3], rtol=1e-6)
    pair = Network.layered((2, 1)).with_layers([[0, 1, 2]])
    np.testing.assert_allclose(
        penalties.NeuronElimination(1, as_printed=True).shrink(pair, 1).weights, [0, 1 - 9 / 36, 2 * (1 - 3 / 36)]
    )


@book("3.2.2-chauvin")
@pytest.mark.parametrize(("n", "centred"), list(product([0, 1, 2], [True, False])))
def test_the_activity_penalty(n, centred):
    network, penalty = random_network((3, 3, 2, 2)), penalties.Chauvin(0.5, n, centred)
    objective = NetworkCost(network, X, D, penalties=[penalty])
    np.testing.assert_allclose(
        objective.gradient(network.parameters), differences(objective.value, network.parameters), atol=1e-6
    )
    constant = network.without(network.links[0][:, 1:].ravel())
    assert (penalty.value(constant, constant.weights, constant.forward(X.T)) < 1e-20) == centred


@book("3.6-jacobian-penalty", "3.6-noise-injection")
def test_noise_on_the_inputs_is_the_jacobian_penalty():
    network, noise = random_network((3, 4, 2)), RNG.normal(0, 1e-4, (4000, 12, 3))
    measured = (
        np.square(network((X + noise).reshape(-1, 3)).reshape(4000, 12, 2) - network(X)).sum() / 4000 / (3 * 1e-8)
    )
    assert sensitivity.noise_sensitivity(network, X) == pytest.approx(measured, rel=0.03)
    linear, alpha = random_network((3, 2)), 0.75
    noisy = NetworkCost(linear, np.tile(X, (2000, 1)), np.tile(D, (2000, 1)), noise=np.sqrt(alpha / 3))
    noisy.begin_cycle(0)
    assert noisy.value(linear.parameters) / 1000 == pytest.approx(
        sensitivity.jacobian_penalised_cost(linear, X, D, alpha), rel=0.02
    )
    np.testing.assert_allclose(train(noisy, "lm", Stop(8))[0](X), Ridge(12 * alpha / 3).fit(X, D).predict(X), atol=0.03)


@book("2.11.1-init-uniform", "2.11.1-init-bottou", "2.11.1-init-smieja", "2.11.1-init-nguyen-widrow")
def test_random_starts_have_their_distributions():
    blank = Network.layered((4, 625, 9))
    assert kstest(initialisers.uniform(blank, RNG, 0.5).weights, "uniform", (-0.5, 1)).pvalue > 0.01
    assert [matrix.var() for matrix in initialisers.bottou(blank, RNG).layers()] == pytest.approx(
        [2.38**2 / 12, 2.38**2 / 1875], rel=0.06
    )
    hidden, output = initialisers.smieja(blank, RNG).layers()
    np.testing.assert_allclose(
        [*np.linalg.norm(hidden[:, 1:], axis=1), *np.linalg.norm(output[:, 1:], axis=1) * 12.5], 1
    )
    assert (np.abs(hidden[:, 0]).max(), output[:, 0].any()) == (pytest.approx(1, abs=0.02), False)
    hidden, output = initialisers.nguyen_widrow(blank, RNG).layers()
    np.testing.assert_allclose(np.linalg.norm(hidden[:, 1:], axis=1), 5)
    assert (np.abs(hidden[:, 0]).max(), np.abs(output).max()) == pytest.approx((5, 0.5), rel=0.02)


@book("2.11.1-init-spherical", "2.11.1-init-diagnostics")
def test_spread_hyperplanes_show_no_fault_and_a_bad_start_shows_each():
    network, x = initialisers.spherical(Network.layered((2, 6, 1)), RNG), RNG.uniform(-1, 1, (99, 2))
    first = network.layers()[0]
    np.testing.assert_allclose(first[:, 0] / np.linalg.norm(first[:, 1:], axis=1), 0.5 / np.arange(1, 7))
    assert initialisers.diagnose(network, x) == initialisers.Diagnosis([], [], [], [], [])
    bad = Network.layered((1, 3, 1), "sigmoid", "sigmoid").with_layers([[[0, 1], [0, 2], [-50, 1]], [20, 0, 0, 0]])
    found = initialisers.diagnose(bad, np.array([[-1.0], [1]]), np.array([[1.0], [0]]))
    assert found == initialisers.Diagnosis([2], [(0, 1)], [0], [(0, 2), (1, 0)], [(1, 0)])


@book("2.11.2-init-hebb")
def test_the_hebbian_start_finds_the_principal_subspace():
    x = RNG.normal(size=(200, 4)) * [3, 2, 0.3, 0.2]
    w, top = initialisers.oja_subspace(x, 2, RNG, tolerance=1e-6), np.linalg.eigh(x.T @ x)[1][:, 2:]
    np.testing.assert_allclose(w @ w.T, top @ top.T, atol=0.02)
    wide = initialisers.hebbian(Network.layered((2, 7, 1)), RNG, x[:, :2]).layers()[0]
    np.testing.assert_allclose(wide.T @ wide, np.eye(3), atol=0.12)


@book("2.11.3-sphere-projection", "2.11.3-init-prototypes", "2.11.3-init-prototypes-regression")
def test_prototype_networks_answer_at_their_prototypes():
    points, classes = prototypes.project_on_sphere(X, 5), np.arange(12) % 3
    np.testing.assert_allclose([np.linalg.norm(points, axis=1), 5 * points[:, 0]], [np.ones(12), X[:, 0]])
    with pytest.raises(InputError, match="longer than the radius"):
        prototypes.project_on_sphere(X, 0.5)
    assert (
        prototypes.prototype_classifier(points, classes, 1e6, 2)(points).round().tolist() == np.eye(3)[classes].tolist()
    )
    np.testing.assert_allclose(prototypes.prototype_regressor(points, D[:, 0], 1e6)(points), D[:, :1], atol=1e-6)
    unmoved, _ = prototypes.learn_prototype_values(points, np.ones(12), 4, RNG)
    assert all((points == prototype).all(axis=1).any() for prototype in unmoved)
    _, (value,) = prototypes.learn_prototype_values(points, D[:, 0], 1, RNG, sweeps=300, rate=0.05)
    assert value == pytest.approx(D[:, 0].mean(), abs=0.1)


@book("2.11.1-hyperplane-counts")
@given(st.integers(1, 12), st.integers(1, 12))
def test_regions_follow_their_recursion(m, n):
    assert sizing.regions(m, n) == (2**m if m <= n else sizing.regions(m - 1, n) + sizing.regions(m - 1, n - 1))
    assert min(m, n) / 2 <= sizing.segments(m, n) / sizing.regions(m, n) <= min(m, 2 * n) / 2
    assert sizing.fewest_hyperplanes(sizing.regions(m, n), n) == m


@book("3.0-sigmoid-bump")
def test_sigmoids_make_pulses_and_bumps():
    x = np.linspace(-9, 12, 4001)
    assert np.trapezoid(sizing.pulses([[0.5, 2], [3, 4]], [1, 2], 4)(x[:, np.newaxis])[:, 0], x) == pytest.approx(3.5)
    np.testing.assert_allclose(
        sizing.bump([-1, -1], [1, 1], 30)([[0, 0], [0, 5], [5, 0], [5, 5]])[:, 0], [1, 0, 0, 0], atol=1e-5
    )


@book("3.0-kolmogorov")
def test_the_kolmogorov_network_sums_functions_of_one_variable():
    network = initialisers.uniform(sizing.kolmogorov_network(2, 1), RNG)
    assert (network.sizes, len(network.parameters)) == ((2, 10, 5, 1), 10 + 15 + 6)
    z = network.forward(np.array([[0.0, 0], [1, 0], [0, 2], [1, 2]]).T).sums[1]
    np.testing.assert_allclose(z[:, 0] + z[:, 3], z[:, 1] + z[:, 2])
    objective = NetworkCost(network, X[:, :2], D[:, 0])
    np.testing.assert_allclose(
        objective.gradient(network.parameters), differences(objective.value, network.parameters), atol=1e-6
    )


@book("3.1-vc-bounds", "3.1-sizing-rules", "3.2-size-sweep")
def test_sizing_rules():
    assert sizing.weight_count(16, 8, 4) == len(Network.layered((16, 8, 4)).weights) == 172
    assert sizing.vc_bounds(16, 4, 4) == (64, 2 * 88 * 4)
    assert (sizing.first_hidden_size(16, 4), sizing.patterns_needed(172)) == (8, 3440)
    errors = {8: 0.1, 2: 0.9, 4: 0.2}
    assert [sizing.smallest_passing(errors, errors.get, limit) for limit in (0.3, 0.05)] == [4, None]
