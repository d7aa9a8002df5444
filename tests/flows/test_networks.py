"""Each kind of network through `train`, a model file, and `predict`."""

import numpy as np
import pytest
from scipy.io import wavfile
from scipy.linalg import hadamard
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from sklearn.datasets import load_diabetes, load_iris, load_wine
from sklearn.decomposition import PCA
from typer.testing import CliRunner

import neurosil
from neurosil import InputError
from neurosil import algorithms as a
from neurosil.cli.commands import app
from neurosil.core.model import Model

from support import Notes, damage, icarus_only, light_stress, sklearn_csv, write_csv

pytestmark = light_stress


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


@pytest.mark.parametrize("form", ["2024-{m:02}-{d:02}", "{d}/{m}/2024 6:00", "{m}/{d}/24"])
def test_dates_put_a_sequence_in_order(tmp_path, form):
    rows = [[form.format(m=1 + k // 28, d=1 + k % 28), np.sin(0.5 * k)] for k in range(84)]
    order, answers = np.random.default_rng(0).permutation(84), []
    for name, given in (("clean", rows), ("mixed", [rows[k] for k in order])):
        data = write_csv(tmp_path / f"{name}.csv", [["day", "level"], *given])
        neurosil.train(data, tmp_path / "m.npz", network="elman", hidden=2, settings={"max_iter": 5})
        answers.append(np.ravel(neurosil.predict(tmp_path / "m.npz", data).rows))
    np.testing.assert_array_equal(answers[0][order], answers[1])


@pytest.mark.parametrize("standardise", [True, False])
def test_pca_keeps_the_variance_that_scikit_learn_keeps(tmp_path, standardise):
    x, settings = load_wine().data[:, :5], {} if standardise else {"standardise": False}
    known, new = (write_csv(tmp_path / f"{k}.csv", part) for k, part in enumerate((x[::2], x[1::2])))
    result = neurosil.train(known, tmp_path / "m.npz", network="pca", hidden=3, settings=settings, test=new)
    scaled = x[1::2] / (x[::2].std(axis=0) if standardise else 1)
    best = PCA(3).fit(scaled).explained_variance_ratio_.sum()
    assert result.metric == "variance"
    assert best - (0.08 if standardise else 0.003) < result.float.score < best + 0.003
    assert neurosil.predict(tmp_path / "m.npz", new).columns == ["component1", "component2", "component3"]


def test_a_saved_map_and_pca_are_scored_as_they_score_themselves(tmp_path):
    x = load_wine().data
    new = write_csv(tmp_path / "new.csv", x[1::2])
    for estimator, sign in ((a.NeuralGas(4), -1), (a.HebbianPCA(), 1), (a.HebbianPCA(standardise=True), 1)):
        neurosil.save(estimator.fit(x[::2]), tmp_path / "m.npz", x[::2])
        design = neurosil.verilog(tmp_path / "m.npz", tmp_path / "out", data=x[::2], test=new, bits=8)
        assert design.float_score == pytest.approx(sign * estimator.score(x[1::2]))


@icarus_only
@pytest.mark.parametrize(("network", "hidden"), [("som", (2, 3)), ("gas", 6)])
def test_a_codebook_names_the_nearest_unit_and_is_scored_by_its_distance(tmp_path, network, hidden):
    data, out = sklearn_csv(tmp_path / "iris.csv", load_iris), tmp_path / "out"
    result = neurosil.compare(data, out, network=network, hidden=hidden, target="target", on="digital")
    assert (result.metric, result.passed) == ("distortion", True)
    assert result.digital.loss == pytest.approx(100 * (result.digital.score / result.float.score - 1))
    assert result.digital.loss < 1
    interface = Model.load(out / "model.npz").interface
    offsets, scales = np.array([(column.offset, column.scale) for column in interface.columns]).T
    distances = cdist((load_iris().data - offsets) / scales, interface.centres, "sqeuclidean")
    assert neurosil.predict(out / "model.npz", data).rows == [[str(k + 1)] for k in distances.argmin(axis=1)]
    assert result.float.score == pytest.approx(distances.min(axis=1).mean(), rel=0.4)


@pytest.mark.parametrize(("dtype", "scale", "middle"), [("i2", 9000, 0), ("f4", 0.3, 0), ("u1", 40, 128)])
def test_a_wav_file_is_separated_into_a_wav_file(tmp_path, dtype, scale, middle):
    t = np.arange(4000)
    sources = np.column_stack([np.sin(0.05 * t), np.sign(np.sin(0.013 * t))])
    mixed, model, out = tmp_path / "mixed.WAV", tmp_path / "m.npz", tmp_path / "apart.wav"
    wavfile.write(mixed, 8000, (middle + scale * sources @ [[1, 0.6], [0.7, 1]]).astype(dtype))
    assert neurosil.train(mixed, model, network="separation").float.score > 0.85
    for _ in range(2):
        assert CliRunner().invoke(app, ["predict", str(model), str(mixed), "-o", str(out)]).exit_code == 0
    rate, apart = wavfile.read(out)
    assert (rate, np.abs(apart).max()) == (8000, 29490)
    assert np.corrcoef(apart.T, sources.T)[[0, 1], [2, 3]].min() > 0.999
    with pytest.raises(InputError, match="neurosil did not write it"):
        neurosil.predict(model, mixed, mixed)
    mixed.write_bytes(mixed.read_bytes()[:30])
    with pytest.raises(InputError, match="damaged"):
        neurosil.predict(model, mixed)


@pytest.mark.parametrize("loader", [load_iris, load_diabetes])
def test_learned_rules_are_a_model_of_their_own_and_a_start_for_another(tmp_path, loader):
    data, rules = sklearn_csv(tmp_path / "data.csv", loader), tmp_path / "rules.txt"
    result = neurosil.train(data, tmp_path / "m.npz", network="fuzzy", hidden=3)
    rules.write_text(result.rules)
    first, second = (neurosil.predict(model, data) for model in (tmp_path / "m.npz", rules))
    assert first.columns == second.columns == ["target"]
    assert first.rows == second.rows or np.allclose(first.rows, second.rows, rtol=1e-4)
    again = neurosil.train(data, tmp_path / "m.npz", network="fuzzy", settings={"rules": rules, "n_rules": 0})
    assert again.float.score == pytest.approx(result.float.score, rel=0.1)


def test_times_of_day_with_dots_are_categories_and_not_numbers_with_units(tmp_path):
    data = write_csv(tmp_path / "t.csv", [["time", "y"], *([f"{k % 24:02}.00.00", k % 24 + 0.5] for k in range(240))])
    neurosil.train(data, tmp_path / "m.npz", hidden=2, settings={"max_iter": 5})
    assert len(Model.load(tmp_path / "m.npz").interface.columns[0].categories) == 24
