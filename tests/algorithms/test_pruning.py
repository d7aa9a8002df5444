from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosil.algorithms.feedforward import pruning, sensitivity
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import ConstantRate, Descent, Stop
from neurosil.algorithms.optimise.problem import Problem

from support import differences, random_network

book = pytest.mark.book
RNG = np.random.default_rng(0)
X, D = RNG.normal(size=(30, 3)), RNG.normal(size=(30, 1))


def cost(network, x=X, d=D):
    return np.square(network(x) - d).sum() / 2


def least_squares(x):
    return Network.layered((x.shape[1], 1)).without([0]).with_parameters(np.linalg.lstsq(x, D)[0].ravel())


@book("3.2-trial-removal", "3.2-magnitude")
def test_the_two_baselines():
    network, x = Network.layered((3, 1)).with_layers([[0.5, -0.1, 9, 0.3]]), X * [1, 0, 1]
    d = network(x)
    assert pruning.trial_saliencies(network, x, d)[:3] == pytest.approx(
        [30 * 0.25 / 2, 0.01 * np.square(x[:, 0]).sum() / 2, 0]
    )
    assert pruning.try_removal(network, x, d, 0, 0.1) is network
    assert pruning.try_removal(network, x, d, 2, 0.1).weights.tolist() == [0.5, -0.1, 0, 0.3]
    assert pruning.remove_least(network, pruning.magnitudes(network, x, d), 2).weights.tolist() == [0.5, 0, 9, 0]


@book("3.2-neuron-removal")
@settings(max_examples=50)
@given(st.integers(0, 999), st.booleans())
def test_dropping_disconnected_neurons_changes_no_output(seed, shortcuts):
    network = random_network((3, 5, 4, 2), "sigmoid", shortcuts=shortcuts, seed=seed)
    network = network.without(np.random.default_rng(seed).random(len(network.weights)) < 0.6).without(
        network.links[0][0, 1:]
    )
    smaller = pruning.drop_disconnected(network)
    assert smaller.sizes[1] < 5
    np.testing.assert_allclose(smaller(X), network(X), atol=1e-12)


@book("3.2.1-mozer")
def test_relevance_is_the_smoothed_derivative_by_a_gate():
    network, mozer = random_network((3, 2, 1)), pruning.Mozer()
    objective = NetworkCost(network, X, D)
    for _ in range(5):
        mozer(Problem(objective).at(network.parameters))
    by_gate = -differences(lambda gates: objective.value(gates * network.parameters), np.ones(11))
    np.testing.assert_allclose(mozer.relevance, by_gate * (1 - 0.8**5), atol=1e-6)
    np.testing.assert_allclose(mozer.of_neurons(network)[0], mozer.relevance[9:])


@book("3.2.1-karnin")
def test_karnins_sensitivity_tends_to_the_true_cost_of_removal():
    start, karnin, x = Network.layered((2, 1)).without([0]).with_parameters([0, 3]), pruning.Karnin(), X[:, :2] * [1, 0]
    network = train(NetworkCost(start, x, D), Descent(step=ConstantRate(2e-4)), Stop(3000), watch=karnin)[0]
    assert karnin.relevance == pytest.approx([cost(start, x) - cost(network, x), 0], rel=0.01)


@book("3.2.1-obd")
def test_obd_is_exact_for_orthogonal_inputs():
    x = np.linalg.qr(X)[0] * [1, 2, 3]
    network = least_squares(x)
    rises = [cost(network.without([link]), x) - cost(network, x) for link in (1, 2, 3)]
    np.testing.assert_allclose(pruning.obd_saliencies(network, x, D), rises)
    assert pruning.surgery(network.parameters, np.linalg.inv(x.T @ x))[1] == pytest.approx(min(rises))


@book("3.2.1-obs")
def test_obs_on_a_linear_model_is_a_refit_without_the_column():
    x = X @ RNG.normal(size=(3, 3))
    network = least_squares(x)
    refits = [cost(least_squares(np.delete(x, k, axis=1)), np.delete(x, k, axis=1)) for k in range(3)]
    for inverse in (None, np.linalg.inv(x.T @ x)):
        assert cost(pruning.brain_surgeon(network, x, D, count=1, inverse=inverse), x) == pytest.approx(min(refits))
    rise = min(refits) - cost(network, x)
    assert len(pruning.brain_surgeon(network, x, D, limit=0.99 * rise).parameters) == 3
    assert len(pruning.brain_surgeon(network, x, D, limit=1.01 * rise).parameters) < 3


def test_xor_survives_endless_second_order_training_and_surgery():
    x = np.array(list(product([-1.0, 1], repeat=2)))
    network, result = train(NetworkCost(random_network((2, 4, 1)), x, -x.prod(axis=1)), "lm", Stop(500, tolerance=0))
    pruned = pruning.brain_surgeon(network, x, -x.prod(axis=1), count=4)
    assert (result.cost < 1e-20, len(pruned.parameters)) == (True, 13)
    assert np.sign(pruned(x)).ravel().tolist() == [-1, 1, 1, -1]


@book("3.2.3-svd")
def test_svd_removes_a_duplicate_neuron_and_solves_the_outputs():
    first, second = random_network((3, 4, 1)).layers()
    network = Network.layered((3, 4, 1)).with_layers([first[[0, 1, 2, 0]], second])
    smaller = pruning.reduce_by_svd(network, X, network(X))
    assert smaller.sizes == (3, 3, 1)
    np.testing.assert_allclose(smaller(X), network(X), atol=1e-10)
    hidden = np.column_stack([np.ones(30), smaller.forward(X.T).outputs[1].T])
    np.testing.assert_allclose(pruning.reduce_by_svd(smaller, X, D).layers()[1].T, np.linalg.lstsq(hidden, D)[0])
    x = np.linspace(-1, 1, 40)[:, np.newaxis]
    reduced = pruning.train_with_svd(
        random_network((1, 12, 1)), x, x**2, lambda n: train(NetworkCost(n, x, x**2), stop=Stop(50))[0]
    )
    assert reduced.sizes[1] < 7
    assert np.abs(reduced(x) - x**2).max() < 0.02


@book("3.5-sensitivity-norms")
def test_sensitivity_norms_are_ordered_and_scaled_ones_ignore_units():
    network = random_network((3, 4, 2))
    absolute, euclidean, maximum = (
        sensitivity.sensitivities(network, X, norm) for norm in ("absolute", "euclidean", "maximum")
    )
    assert ((absolute < euclidean) & (euclidean < maximum)).all()
    rescaled = network.with_layers([network.layers()[0] / [1, 100, 1, 1], network.layers()[1]])
    for scaling in ("range", "relative"):
        np.testing.assert_allclose(
            sensitivity.sensitivities(rescaled, X * [100, 1, 1], scaling=scaling),
            sensitivity.sensitivities(network, X, scaling=scaling),
        )
    with pytest.warns(UserWarning, match="1 zero denominator"):
        assert (
            sensitivity.sensitivities(
                Network.layered((1, 1)).with_layers([[0, 2]]), np.array([[0.0], [3]]), scaling="relative"
            )
            == 1
        )


@book("3.5-input-pruning")
def test_useless_inputs_go_and_equal_ones_stay():
    assert sensitivity.important_inputs(np.ones(4)).tolist() == [0, 1, 2, 3]
    x = RNG.normal(size=(200, 5))
    d = np.tanh(x[:, 0] - x[:, 3]) + 0.7 * x[:, 4]
    kept, network = sensitivity.prune_inputs(
        lambda rows: train(NetworkCost(random_network((rows.shape[1], 3, 1)), rows, d), "lm", Stop(40))[0], x
    )
    assert (kept.tolist(), network.sizes[0]) == ([0, 3, 4], 3)
