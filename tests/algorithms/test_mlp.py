import numpy as np
import pytest
from scipy.optimize import approx_fprime
from sklearn.datasets import load_diabetes, load_wine
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurosil.algorithms import MLPClassifier, MLPRegressor, PNNClassifier
from neurosil.algorithms.feedforward.network import SLOPES, Network, cross_entropy, squared_error
from neurosil.core.evaluate import answer

from support import standardised


@parametrize_with_checks([MLPClassifier(hidden=4, max_iter=60), MLPRegressor(hidden=4, max_iter=60), PNNClassifier()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("activation", SLOPES)
@pytest.mark.parametrize("cost", [squared_error, cross_entropy])
def test_the_gradient_matches_finite_differences(activation, cost):
    rng, network = np.random.RandomState(0), Network((3, 4, 3, 2), activation)
    x, d, start = rng.normal(size=(3, 9)), np.eye(2)[:, rng.randint(2, size=9)], network.random_start(rng)
    numeric = approx_fprime(start, lambda p: network.objective(p, x, d, cost, 0.3)[0], 1e-7)
    np.testing.assert_allclose(network.objective(start, x, d, cost, 0.3)[1], numeric, atol=1e-5)


def test_with_no_hidden_layer_it_is_ridge_regression():
    x, y = standardised(load_diabetes)
    ours = MLPRegressor(hidden=(), weight_decay=20).fit(x, y)
    np.testing.assert_allclose(ours.predict(x), Ridge(alpha=20).fit(x, y).predict(x), atol=0.2)


def test_the_defaults_learn_xor():
    x = [[0, 0], [0, 1], [1, 0], [1, 1]]
    assert MLPClassifier().fit(x, list("abba")).predict(x).tolist() == list("abba")


def test_the_defaults_fit_a_clean_curve_closely_and_noisy_data_no_worse_than_a_line():
    x = np.linspace(0, 6000, 200)[:, np.newaxis]
    assert MLPRegressor().fit(x[::2], np.sin(x[::2, 0] / 1000)).score(x[1::2], np.sin(x[1::2, 0] / 1000)) > 0.999
    x, y = load_diabetes(return_X_y=True)
    assert cross_val_score(MLPRegressor(), x, y).mean() > cross_val_score(LinearRegression(), x, y).mean() - 0.02


@pytest.mark.parametrize("activation", SLOPES)
def test_the_graph_is_the_estimator_on_unscaled_data(activation):
    x, y = load_wine(return_X_y=True)
    classifier = MLPClassifier((6, 4), activation, weight_decay=0.1).fit(x, y)
    assert classifier.score(x, y) > 0.97
    np.testing.assert_array_equal(answer(classifier.to_graph(), x).winner, classifier.predict(x))
    regressor = MLPRegressor(5, activation, weight_decay=0.1).fit(x[:, 2:], x[:, :2])
    np.testing.assert_allclose(answer(regressor.to_graph(), x[:, 2:]).values, regressor.predict(x[:, 2:]), rtol=1e-9)
