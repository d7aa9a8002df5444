from itertools import product

import numpy as np
import pytest
from scipy.cluster.vq import vq
from sklearn.datasets import make_blobs
from sklearn.neighbors import NearestCentroid

from neurosil.algorithms import LVQClassifier, MLPRegressor
from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.rules import competitive, generalisation, local, neurons
from neurosil.algorithms.rules.critic import ActorCritic
from neurosil.algorithms.rules.local import learn

from support import differences

book = pytest.mark.book
RNG = np.random.default_rng(0)
X, W = RNG.normal(size=(20, 3)), np.array([[0.5, -0.2, 0.1]])
BITS = np.array(list(product([0, 1], repeat=2)))
ONE_AND_BITS = np.column_stack([np.ones(4), BITS])


@book("1.1-mcculloch-pitts")
def test_threshold_neurons_make_gates():
    assert neurons.threshold_layer([[-1, 1, 1], [0, 1, 1]])(BITS).T.tolist() == [[0, 0, 0, 1], [0, 1, 1, 1]]


@book("1.1-task-types")
def test_a_linear_neuron_predicts_an_autoregression():
    series = [1.0, 0.3]
    for _ in range(28):
        series.append(1.2 * series[-1] - 0.9 * series[-2])
    x, d = neurons.prediction_pairs(series, 2)
    assert len(d) == 28
    np.testing.assert_allclose(
        MLPRegressor((), weight_decay=0, standardise=False).fit(x, d).network_.weights, [0, 1.2, -0.9], atol=1e-5
    )


@book("1.2.3-recurrent")
def test_recurrent_structures():
    np.testing.assert_allclose(
        neurons.run_recurrent(X[:3], X[3], 4, "linear")[-1], np.linalg.matrix_power(X[:3], 4) @ X[3]
    )
    np.testing.assert_allclose(
        neurons.run_recurrent(np.hstack([X[:2], np.zeros((2, 2))]), [5, 5], X), np.tanh(X @ X[:2].T)
    )


@book("1.3.1-delta-rule")
def test_the_delta_rule_descends_the_squared_error():
    d = RNG.normal(size=20)
    step = learn(local.delta, W, X, d, activation="tanh", rate=0.1, cumulative=True).weights - W
    np.testing.assert_allclose(
        step[0], -0.1 * differences(lambda w: np.square(np.tanh(X @ w) - d).sum() / 2, W[0]), atol=1e-8
    )
    limit = 2 / np.linalg.eigvalsh(X.T @ X)[-1]
    np.testing.assert_allclose(
        learn(local.delta, W, X, d, rate=0.9 * limit, sweeps=300, cumulative=True).weights[0], np.linalg.lstsq(X, d)[0]
    )
    unstable = learn(local.delta, W, X, d, rate=9 * limit, sweeps=300, cumulative=True)
    assert (unstable.reason, np.isfinite(unstable.weights).all()) == ("diverged", True)


@book("1.3.1-perceptron")
def test_the_perceptron_rule_keeps_novikoffs_bound_and_fails_on_xor():
    result = learn(local.widrow_hoff, np.zeros(3), ONE_AND_BITS, [0, 0, 0, 1], activation="step", sweeps=99)
    assert result.reason == "converged"
    assert sum(result.history) <= 3 * 17  # R**2 = 3, and (-3, 2, 2) has the margin 1 / sqrt(17)
    assert (result.weights == result.weights.round()).all()
    assert neurons.threshold_layer(result.weights)(BITS).ravel().tolist() == [0, 0, 0, 1]
    assert (
        learn(local.widrow_hoff, np.zeros(3), ONE_AND_BITS, [0, 1, 1, 0], activation="step", sweeps=99).reason
        == "cycle limit"
    )


@book("1.3.1-widrow-hoff")
def test_widrow_hoff_can_zero_the_present_error():
    assert learn(local.widrow_hoff, W, X[:1], [7], rate=1 / (X[0] @ X[0])).weights @ X[0] == pytest.approx(7)


@book("1.3.3-hebb", "1.3.3-anti-hebb")
@pytest.mark.parametrize(("rule", "sign"), [(local.hebb, 1), (local.anti_hebb, -1)])
def test_hebbian_growth_is_geometric(rule, sign):
    assert learn(rule, W, X[:1], rate=0.1, sweeps=6).weights @ X[0] == pytest.approx(
        W @ X[0] * (1 + sign * 0.1 * X[0] @ X[0]) ** 6
    )


@book("1.3.3-hebb-supervised", "1.3.3-hebb-forgetting", "1.3.3-sejnowski")
def test_hebbian_variants():
    keys, d = np.linalg.qr(X[:3])[0], X[3:6, :2]
    np.testing.assert_allclose(keys @ learn(local.supervised_hebb, np.zeros((2, 3)), keys, d).weights.T, d)
    np.testing.assert_allclose(
        learn(local.forgetting_hebb(0.5), W, [[1, 0.5, 2]], rate=0.05, sweeps=400).weights, [[2, 1, 4]]
    )
    np.testing.assert_allclose(
        local.covariance_step(X + 5, X[:, :1] ** 2, 0.1), 0.1 * np.cov(X[:, 0] ** 2, X.T, bias=True)[:1, 1:]
    )


@book("1.3.3-oja", "1.3.3-oja-nonlinear")
def test_ojas_rule_finds_the_top_eigenvector_at_unit_length():
    x = X * [1, 3, 1]
    w = learn(local.oja, W, x, rate=1e-3, sweeps=600, cumulative=True).weights[0]
    assert (abs(w @ np.linalg.eigh(x.T @ x)[1][:, -1]), w @ w) == pytest.approx((1, 1))
    step, u = learn(local.oja, w, x[:1], activation=Activation("tanh")).weights[0] - w, w @ x[0]
    np.testing.assert_allclose(step, (np.eye(3) - np.outer(w, w)) @ x[0] * np.tanh(u) / np.cosh(u) ** 2)


@book("1.3.2-critic")
def test_the_critic_learns_a_markov_chains_values_and_the_actor_a_task():
    chances, rewards = np.array([[0.2, 0.8], [0.6, 0.4]]), np.array([1.0, -0.5])
    learner, state = ActorCritic(2, discount=0.5, critic_rate=0.003), 0
    for _ in range(15_000):
        learner.act(np.eye(2)[state])
        learner.reinforce(rewards[state], np.eye(2)[state := int(RNG.random() > chances[state, 0])])
    np.testing.assert_allclose(learner.values, np.linalg.solve(np.eye(2) - 0.5 * chances, rewards), atol=0.06)
    learner = ActorCritic(3)
    for x in RNG.normal(size=(2000, 3)):
        learner.reinforce(float(learner.act(x)[0] * np.sign(x[0] - x[2])), None)
    assert np.mean([learner.act(x)[0] == np.sign(x[0] - x[2]) for x in X]) >= 0.95
    steady = ActorCritic(1, trace=0.8, noise=0)
    for _ in range(5):
        steady.act(np.ones(1))
    assert steady.eligibility == pytest.approx(1 - 0.8**5)


@book("1.3.4-wta", "1.3.4-wtm", "1.3.4-voronoi")
def test_competition():
    x = np.array([[1, 0], [0, 1], [0.8, 0.6], [-0.6, 0.8]])
    start = np.array([[1, 0], [0, 1], [0, -1.0]])
    weights, wins = competitive.compete(start, x, "mean")
    np.testing.assert_allclose(weights, [x[::2].mean(axis=0), x[1::2].mean(axis=0), [0, -1]])
    assert wins.tolist() == [2, 2, 0]
    np.testing.assert_allclose(competitive.compete(start, x, spread=1e-3)[0], competitive.compete(start, x)[0])
    np.testing.assert_allclose(competitive.compete(start, x[:1], 0.5, spread=1)[0][1], [0.5 / np.e, 1 - 0.5 / np.e])
    np.testing.assert_array_equal(competitive.voronoi_cells(X[:5], X), vq(X, X[:5])[0])


@book("1.3.4-lvq")
@pytest.mark.parametrize(("label", "factor", "schedule"), [(0, 0.9, "linear"), (1, 1.1, "exponential")])
def test_lvq(label, factor, schedule):
    codebook = np.array([[1.0, 1], [9, 9]])
    competitive.lvq_step(codebook, np.array([0, 1]), np.zeros(2), label, 0.1)
    np.testing.assert_allclose(codebook, [[factor, factor], [9, 9]])
    x, y = make_blobs(90, centers=[[0, 0], [9, 0], [0, 9]], random_state=0)
    np.testing.assert_array_equal(
        LVQClassifier(1, schedule=schedule).fit(x, y).predict(x + 1), NearestCentroid().fit(x, y).predict(x + 1)
    )


@book("1.4-vc-dimension")
def test_a_neuron_shatters_one_point_more_than_it_has_inputs():
    h = generalisation.neuron_vc_dimension(3)
    # Cover's count for five points in general position is 30.
    assert [generalisation.separable_labellings(X[:count]) for count in (h, h + 1)] == [16, 30]


@book("1.4-vc-confidence", "1.4-capacity-selection")
def test_confidence_intervals():
    eps0, eps1 = generalisation.confidence_intervals(5000, 40, 0.0, alpha=0.02)
    assert (generalisation.deviation_chance(5000, 40, eps0), eps1) == pytest.approx((0.02, 2 * eps0**2))
    assert generalisation.confidence_intervals(50_000, 40, 0.1) < generalisation.confidence_intervals(5000, 40, 0.1)
    assert generalisation.choose_capacity(5000, [(2, 0.4), (50, 0.1), (20, 0.1), (2000, 0.0)]) == 2
