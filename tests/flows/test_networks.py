"""Each kind of network through `train`, a model file, and `predict`."""

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes, load_iris, load_wine

import neurosil
from neurosil import algorithms as a

from support import Notes, damage, icarus_only, sklearn_csv, write_csv


@pytest.mark.parametrize(
    ("network", "settings", "loader", "worst"),
    [
        ("grnn", {}, load_diabetes, 65),  # the target's deviation is 77
        ("rbf", {"centres": "ols", "basis": "cubic"}, load_diabetes, 70),
        ("pineda", {"max_iter": 20}, load_iris, 0.85),
        ("pnn", {"scaling": "range", "priors": [1, 1, 2]}, load_wine, 0.8),
    ],
)
def test_a_network_of_tables_trains_and_predicts(tmp_path, network, settings, loader, worst):
    data = sklearn_csv(tmp_path / "data.csv", loader)
    result = neurosil.train(data, tmp_path / "m.npz", network=network, settings=settings)
    assert result.float.score < worst if result.metric == "rmse" else result.float.score > worst
    assert len(neurosil.predict(tmp_path / "m.npz", data).rows) == len(loader().data)


@pytest.mark.parametrize(
    "estimator", [a.PNNClassifier(), a.RBFClassifier(), a.GRNNRegressor(), a.ElmanRegressor(2)], ids=str
)
def test_a_saved_estimator_answers_as_it_did(tmp_path, estimator):
    x, y = load_wine(return_X_y=True)
    neurosil.save(estimator.fit(x, y), tmp_path / "m.npz", x)
    found = neurosil.predict(tmp_path / "m.npz", write_csv(tmp_path / "rows.csv", x))
    np.testing.assert_allclose(np.array(found.rows, float)[:, 0], estimator.predict(x), atol=1e-9)


@icarus_only
@pytest.mark.parametrize(
    ("network", "settings"),
    [("hamming", {}), ("hamming", {"maxnet": "perturbed"}), ("bam", {})],
)
def test_a_memory_trains_predicts_and_runs_in_icarus(tmp_path, network, settings):
    patterns = hadamard(16)[[3, 5, 14]]
    data, out = write_csv(tmp_path / "patterns.csv", patterns), tmp_path / "out"
    result = neurosil.compare(data, out, network=network, settings=settings, on=["digital"], noise=4, probes=12)
    assert result.passed
    assert result.digital.score == result.float.score > 0.8
    probes = write_csv(tmp_path / "probes.csv", damage(patterns, 3, 1)[0].astype(int))
    assert [row[:-1] for row in neurosil.predict(out / "model.npz", probes).rows] == patterns.tolist()


@pytest.mark.parametrize("network", ["elman", "rtrn", "rcc"])
def test_a_sequence_is_never_shuffled(tmp_path, network):
    x = np.random.default_rng(0).normal(size=300)
    y = lfilter([0, 0.5], [1, -0.5], x)  # the present input says nothing
    settings, notes = {"max_new_units": 4} if network == "rcc" else {"hidden": 2}, Notes()
    data = write_csv(tmp_path / "filter.csv", [["x", "y"], *zip(x, y, strict=True)])
    result = neurosil.train(data, tmp_path / "m.npz", network=network, settings=settings, progress=notes)
    last = write_csv(tmp_path / "last.csv", [["x"], *x[240:, None]])
    errors = np.ravel(neurosil.predict(tmp_path / "m.npz", last).rows) - y[240:]
    assert result.float.score == pytest.approx(np.sqrt(np.mean(errors**2)))
    assert result.float.score < 0.8 * y.std()
    assert "the test rows are the last" in notes.text


def test_a_series_on_its_own_is_forecast_one_row_ahead(tmp_path):
    wave = np.sin(0.5 * np.arange(201))
    data = write_csv(tmp_path / "wave.csv", [["level"], *wave[:-1, None]])
    neurosil.train(data, tmp_path / "m.npz", network="elman", hidden=3)
    found = neurosil.predict(tmp_path / "m.npz", data)
    assert found.columns == ["level +1"]
    np.testing.assert_allclose(np.ravel(found.rows)[-20:], wave[-20:], atol=0.05)
