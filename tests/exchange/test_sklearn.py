import numpy as np
import pytest
from skl2onnx import to_onnx
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.compose import TransformedTargetRegressor, make_column_transformer
from sklearn.datasets import load_wine
from sklearn.decomposition import PCA
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.feature_selection import SelectKBest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LinearRegression, LogisticRegression, PoissonRegressor, Ridge, RidgeClassifier
from sklearn.model_selection import GridSearchCV
from sklearn.neural_network import MLPClassifier, MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import (
    MaxAbsScaler,
    MinMaxScaler,
    OneHotEncoder,
    PolynomialFeatures,
    RobustScaler,
    StandardScaler,
)
from sklearn.svm import SVC, LinearSVC

import neurosil
from neurosil import InputError, algorithms

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning", "ignore:An ill-conditioned")
FRAME, CLASSES = load_wine(return_X_y=True, as_frame=True)
X = FRAME.to_numpy(np.float32)
TARGETS = {
    "words": np.array(["rosé", "red", "white"])[CLASSES],
    "two": np.where(CLASSES == 1, 7, -2),
    "number": 100 * X[:, 0] + X[:, 12],
    "numbers": X[:, [0, 12]] * X[:, [1]],
}
SMALL = {"hidden_layer_sizes": (6, 6), "max_iter": 30, "random_state": 0, "learning_rate_init": 0.02}
CASES = [
    (make_pipeline(StandardScaler(), MLPClassifier(**SMALL)), "words"),
    (make_pipeline(MinMaxScaler(), MLPClassifier(**SMALL, activation="logistic")), "two"),
    (make_pipeline(RobustScaler(), MLPRegressor(**SMALL, activation="tanh")), "numbers"),
    (make_pipeline(StandardScaler(), PCA(4, whiten=True), LogisticRegression()), "words"),
    (make_pipeline(MaxAbsScaler(), LogisticRegression()), "two"),
    (make_pipeline(StandardScaler(), SelectKBest(k=5), RidgeClassifier()), "two"),
    (
        make_pipeline(make_column_transformer((StandardScaler(), [3, 1]), ("passthrough", [9])), RidgeClassifier()),
        "words",
    ),
    (make_pipeline(SimpleImputer(), Ridge()), "number"),
    (LinearRegression(), "numbers"),
    (make_pipeline(StandardScaler(), KMeans(4, random_state=0)), "two"),
    (PCA(3), "two"),
]
LIVE_ONLY = [
    (make_pipeline(StandardScaler(), LinearSVC()), "words"),
    (LinearDiscriminantAnalysis(), "words"),
    (GridSearchCV(make_pipeline(MinMaxScaler(clip=True), Ridge()), {"ridge__alpha": [1, 2]}, cv=2), "number"),
    (TransformedTargetRegressor(Ridge(), transformer=StandardScaler()), "numbers"),
    (make_pipeline(StandardScaler(), algorithms.LVQClassifier(random_state=0)), "words"),
]


def assert_same_answers(model, fitted, x):
    found = np.array(neurosil.predict(model, x).rows)
    wanted = (fitted.predict(x) if hasattr(fitted, "predict") else fitted.transform(x)).reshape(len(x), -1)
    if found.dtype.kind == "U":
        assert found.tolist() == wanted.astype(str).tolist()
    else:
        assert np.abs(found - wanted).max() <= 1e-5 * np.ptp(wanted)


@pytest.mark.parametrize(("estimator", "target"), CASES + LIVE_ONLY)
def test_a_live_estimator_saves_as_a_model_that_answers_alike(estimator, target, tmp_path):
    fitted = clone(estimator).fit(X, TARGETS[target])
    neurosil.save(fitted, tmp_path / "m.npz", X[::2])
    assert_same_answers(tmp_path / "m.npz", fitted, X)


@pytest.mark.parametrize(("estimator", "target"), CASES)
def test_what_skl2onnx_writes_answers_alike(estimator, target):
    fitted = clone(estimator).fit(X, TARGETS[target])
    assert_same_answers(to_onnx(fitted, X), fitted, X)


def test_an_input_for_each_column_is_matched_by_name():
    frame = FRAME[["hue", "ash", "proline"]].astype("f")
    columns = make_column_transformer((StandardScaler(), ["proline", "hue"]), (MinMaxScaler(), ["ash"]))
    fitted = make_pipeline(columns, MLPClassifier(**SMALL)).fit(frame, CLASSES)
    found = neurosil.predict(to_onnx(fitted, frame), FRAME).rows
    assert np.ravel(found).tolist() == fitted.predict(frame).astype(str).tolist()


@pytest.mark.parametrize("drop", [None, "first"])
def test_a_pipelines_one_hot_codes_become_categories(drop, tmp_path):
    colour = np.where(CLASSES % 2, "red", np.where(X[:, 0] > 13, "white", None))
    frame = FRAME[["hue", "ash"]].assign(colour=colour, year=2000 + CLASSES // 2, old=X[:, 1] > 2)
    coded = make_pipeline(SimpleImputer(strategy="most_frequent"), OneHotEncoder(drop=drop))
    parts = (OneHotEncoder(), ["year"]), (StandardScaler(), ["ash", "old"]), (coded, ["colour"])
    fitted = make_pipeline(make_column_transformer(*parts), Ridge()).fit(frame, X[:, 0])
    saved = neurosil.save(fitted, tmp_path / "m.npz", frame)
    assert saved.interface.input_names[2:4] == ["colour=red", "colour=white"]
    frame.astype({"year": float}).to_csv(tmp_path / "t.csv", index=False)
    np.testing.assert_allclose(np.ravel(neurosil.predict(saved, tmp_path / "t.csv").rows), fitted.predict(frame))


def test_a_pipeline_keeps_its_column_names_and_its_imputer():
    scaled = make_pipeline(SimpleImputer(strategy="constant", fill_value=3), StandardScaler())
    fitted = make_pipeline(make_column_transformer((scaled, ["hue", "ash", "proline"])), Ridge()).fit(FRAME, CLASSES)
    rows = FRAME.iloc[:9, ::-1].assign(hue=[np.nan, *range(8)], note="new")
    np.testing.assert_allclose(np.ravel(neurosil.predict(fitted, rows).rows), fitted.predict(rows[FRAME.columns]))
    with pytest.raises(InputError, match="no column 'ash'"):
        neurosil.predict(fitted, rows.drop(columns="ash"))


@pytest.mark.parametrize(
    ("estimator", "message"),
    [
        (make_pipeline(PolynomialFeatures(), PCA(2), RandomForestClassifier(2)), "PolynomialFeatures is not.*Forest"),
        (make_pipeline(StandardScaler(), PoissonRegressor()), "PoissonRegressor is not supported"),
        (SVC(kernel="linear", max_iter=50), "SVC is not supported"),
    ],
)
def test_each_step_that_is_not_supported_is_named(estimator, message):
    with pytest.raises(InputError, match="has not been fitted"):
        neurosil.predict(estimator, X)
    with pytest.raises(InputError, match=message):
        neurosil.predict(clone(estimator).fit(X, CLASSES), X)


def test_the_check_catches_an_estimator_that_is_not_what_it_seems():
    class Doubling(Ridge):
        def predict(self, X):
            return 2 * super().predict(X)

    with pytest.raises(InputError, match="differs from scikit-learn"):
        neurosil.predict(Doubling().fit(X, CLASSES), X)
