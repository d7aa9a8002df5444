import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_wine, make_blobs
from sklearn.linear_model import LinearRegression, Ridge
from sklearn.model_selection import cross_val_score

from neurosil.algorithms import MLPClassifier, MLPRegressor
from neurosil.algorithms.feedforward.activations import TRAINABLE
from neurosil.algorithms.feedforward.costs import COSTS
from neurosil.algorithms.feedforward.initialisers import INITIALISERS
from neurosil.algorithms.feedforward.penalties import PENALTIES
from neurosil.algorithms.optimise import METHODS
from neurosil.core.evaluate import answer

from support import standardised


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


@pytest.mark.parametrize("activation", TRAINABLE)
def test_the_graph_is_the_estimator_on_unscaled_data(activation):
    x, y = load_wine(return_X_y=True)
    classifier = MLPClassifier((6, 4), activation, weight_decay=0.1).fit(x, y)
    assert classifier.score(x, y) > 0.97
    np.testing.assert_array_equal(answer(classifier.to_graph(), x).winner, classifier.predict(x))
    regressor = MLPRegressor(5, activation, weight_decay=0.1).fit(x[:, 2:], x[:, :2])
    np.testing.assert_allclose(answer(regressor.to_graph(), x[:, 2:]).values, regressor.predict(x[:, 2:]), rtol=1e-9)


@pytest.mark.parametrize(
    "changes",
    [
        *(
            {"trainer": name, "weight_decay": 0.1, "max_iter": 20 if name in ("online", "newton") else 200}
            for name in METHODS
        ),
        *({"init": name} for name in INITIALISERS if name != "keep"),
        *({"penalty": name} for name in PENALTIES),
        *({"cost": name, "weight_decay": 0.01} for name in COSTS),
        {"output": "sigmoid", "shortcuts": True, "hidden": (3, 2), "activation": ["tanh", "softsign"]},
        {"noise": 0.1, "bounds": (-2, 2), "max_iter": 50},
        {"patience": 10, "starts": 2, "jogs": 1},
    ],
    ids=str,
)
def test_every_part_trains_a_classifier(changes):
    x, y = make_blobs(60, centers=[[0, 0], [5, 0], [0, 5]], random_state=0)
    classifier = MLPClassifier(**{"hidden": 4, **changes}).fit(x, y)
    assert classifier.score(x, y) >= 0.93
    np.testing.assert_array_equal(answer(classifier.to_graph(), x).winner, classifier.predict(x))


@pytest.mark.parametrize("method", ["obs", "obd", "magnitude", "trial", "mozer", "karnin"])
def test_pruning_removes_its_share_and_keeps_the_fit(method):
    x, y = load_wine(return_X_y=True)
    pruned = MLPClassifier(6, weight_decay=0.1, prune=method, prune_share=0.7).fit(x, y)
    assert np.count_nonzero(pruned.network_.weights) <= 0.31 * 105 + 3
    assert pruned.score(x, y) > 0.97


def test_a_wild_rate_gives_finite_weights_and_a_reason():
    regressor = MLPRegressor(trainer="constant", rate=1e6, weight_decay=0).fit(*load_diabetes(return_X_y=True))
    assert (regressor.stop_reason_, np.isfinite(regressor.network_.weights).all()) == ("diverged", True)


def test_bounded_outputs_reach_any_targets():
    x = np.linspace(0, 1, 50)[:, np.newaxis]
    regressor = MLPRegressor(3, output="sigmoid", weight_decay=0).fit(x, 900 + 40 * x[:, 0] ** 2)
    np.testing.assert_allclose(answer(regressor.to_graph(), x).values, 900 + 40 * x**2, atol=0.3)
