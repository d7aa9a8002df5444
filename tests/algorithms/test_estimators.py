"""One contract for every supervised estimator."""

import numpy as np
import pytest
from sklearn.base import clone, is_classifier
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurosil import algorithms as a
from neurosil.core.evaluate import answer

QUICK = {"weight_decay": 0.1, "max_iter": 40}
TRAINED = [
    a.MLPClassifier(hidden=4, **QUICK),
    a.MLPRegressor(hidden=4, **QUICK),
    a.CascadeClassifier(max_new_units=2),
    a.CascadeRegressor(max_new_units=2),
    a.FunctionalLinkClassifier(harmonics=1, **QUICK),
    a.FunctionalLinkRegressor(**QUICK),
    a.SigmaPiClassifier(hidden=3, **QUICK),
    a.SigmaPiRegressor(hidden=3, **QUICK),
    a.Perceptron(max_iter=8),
    a.LVQClassifier(max_iter=4),
    a.SeparationClassifier(directions=5),
    a.TableClassifier(2, sweeps=3, made_up_rows=1500),
    a.RBFClassifier(),
    a.RBFRegressor(),
    a.PinedaClassifier(hidden=1, max_iter=12),
    a.PinedaRegressor(hidden=1, max_iter=12),
]


@parametrize_with_checks([*TRAINED, a.PNNClassifier(), a.GRNNRegressor(), a.PaoExpansion(harmonics=1)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("estimator", [*TRAINED, a.Perceptron("delta"), a.Perceptron("widrow-hoff")], ids=str)
def test_an_estimator_is_tuned_in_a_pipeline_keeps_its_history_and_is_its_graph(estimator):
    x, y = load_iris(return_X_y=True)
    x, y = (x * [1, 100, 1, 0.01], y) if is_classifier(estimator) else (x[:, 1:], x[:, 0])
    grid = {f"{type(estimator).__name__.lower()}__random_state": [0, 1]}
    rows = np.random.default_rng(0).permutation(150)
    assert GridSearchCV(make_pipeline(StandardScaler(), estimator), grid, cv=2).fit(x[rows], y[rows]).best_score_ > 0.7
    fitted = clone(estimator).fit(x, y)
    assert fitted.stop_reason_
    assert min(fitted.history_) <= fitted.history_[0] < np.inf
    found = answer(fitted.to_graph(), x)
    np.testing.assert_allclose(
        found.winner if is_classifier(estimator) else found.values[:, 0], fitted.predict(x), rtol=1e-7
    )
