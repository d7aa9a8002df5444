import json
from pathlib import Path

import numpy as np
import onnxruntime
import pandas as pd
import pytest
from onnx import helper, numpy_helper
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from typer.testing import CliRunner

import neurosil
from neurosil import InputError
from neurosil.cli.commands import app

from support import DIGITS, Notes, icarus_only, light_stress

pytestmark = light_stress
X, Y = load_wine(return_X_y=True)
FRAME = pd.DataFrame(X, columns=[f"c{k}" for k in range(13)])
NAMES = np.array(["Barolo", "Grignolino", "barbera"])[Y]


def network(y=Y, last="Softmax"):
    """A linear model on unscaled columns, as a deep-learning tool would write it; and its logits."""
    scaler, fitted = make_pipeline(StandardScaler(), LogisticRegression()).fit(X, y)
    weights = fitted.coef_ / scaler.scale_
    bias = fitted.intercept_ - weights @ scaler.mean_
    nodes = [helper.make_node("Gemm", ["x", "w", "b"], ["z"], transB=1), helper.make_node(last, ["z"], ["y"])]
    x, y = helper.make_tensor_value_info("x", 1, [None, 13]), helper.make_tensor_value_info("y", 1, None)
    constants = [numpy_helper.from_array(np.float32(v), k) for k, v in (("w", weights), ("b", bias))]
    graph = helper.make_graph(nodes, "g", [x], [y], constants)
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)]), X @ weights.T + bias


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "net.onnx").write_bytes(network()[0].SerializeToString())


def run(line, **options):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False, **options)


@icarus_only
def test_inputs_alone_compare_the_hardware_with_the_float_outputs():
    FRAME.to_csv("rows.csv", index=False)
    done = run("compare rows.csv --model net.onnx --on digital -o out --json")
    result = json.loads(done.stdout)
    assert (done.exit_code, result["float"]["score"], sum(result["rows"].values())) == (0, None, len(X))
    assert (result["digital"]["mismatches"], result["digital"]["agreement"]) == (0, 1)
    assert "Checked the import against onnxruntime" in done.stderr
    # The columns differ a thousandfold in size, and still share short words.
    assert max(result["digital"]["word_lengths"].values()) <= 11
    exact = softmax(network()[1], axis=1)
    np.testing.assert_allclose(neurosil.predict("out/model.npz", FRAME.iloc[:, ::-1]).rows, exact, atol=1e-5)
    np.testing.assert_allclose(neurosil.predict("out/digital", X[::20]).rows, exact[::20], atol=0.03)


@pytest.mark.parametrize(("options", "said"), [("", "from -3 to 3"), ("--input-range 0,255", "evenly from 0 to 255")])
def test_with_no_data_the_assumed_range_is_stated(options, said):
    done = run(f"verilog net.onnx -o v --bits 8 {options}")
    assert done.exit_code == 0
    assert said in done.stderr
    design = json.loads(Path("v/design.json").read_text())
    held_in = design["input"]["format"]
    for column in design["interface"]["columns"]:
        reach = column["scale"] * 2.0 ** (held_in["bits"] - 1 - held_in["frac_bits"])
        assert column["offset"] - reach < (0 if options else -3) < (255 if options else 3) < column["offset"] + reach


@pytest.mark.parametrize(
    ("data", "options"),
    [
        ((X, Y), {}),
        ((X, np.eye(3)[Y]), {}),
        (np.column_stack([X, Y + 1]), {}),
        (np.column_stack([Y, X]), {}),
        (np.column_stack([X, Y])[Y != 1], {}),
        (pd.concat([pd.DataFrame({"id": 7 * np.arange(len(Y)), "kind": NAMES}), FRAME], axis=1), {}),
        (FRAME.assign(truth=Y, batch=Y % 2), {"target": "truth", "ignore": "batch"}),
    ],
    ids=["pair", "one-hot", "from one", "first", "class absent", "id and words", "named"],
)
def test_the_largest_output_picks_from_the_sorted_labels(data, options):
    result = neurosil.verilog("net.onnx", "v", data=data, bits=12, **options)
    assert (result.metric, result.float_score, result.estimated_score) == ("accuracy", 1, 1)


@pytest.mark.parametrize("last", ["Sigmoid", "Identity"])
def test_one_output_decides_between_two_classes(last):
    result = neurosil.verilog(network(Y == 0, last)[0], "v", data=(X, 1 * (Y == 0)), bits=12)
    assert (result.metric, result.float_score, result.estimated_score) == ("accuracy", 1, 1)


def test_outputs_far_from_zero_are_regressed_in_short_words():
    y = 1e6 + X[:, 0] * X[:, 1]
    result = neurosil.verilog(Ridge().fit(X, y), "v", data=(X, y), bits=10)
    assert result.metric == "rmse"
    assert result.estimated_score == pytest.approx(result.float_score, rel=0.1)


def test_test_rows_set_no_scale_and_no_fill():
    def interface(test):
        neurosil.verilog("net.onnx", "v", data=X, test=test, bits=8)
        return json.loads(Path("v/design.json").read_text())["interface"]

    assert interface(X[:9]) == interface(100 * X[:9])


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (X[:, :12], "takes 13 inputs, but the data has 12 columns"),
        (np.column_stack([X, Y, Y]), "Name the target with --target"),
        ((X, X[:, 0]), "tells 3 classes apart"),
        (FRAME.assign(c3="high"), "row 1, column 'c3': 'high' is not a usable number"),
    ],
)
def test_rows_that_do_not_fit_the_model_are_refused(data, message):
    with pytest.raises(InputError, match=message):
        neurosil.verilog("net.onnx", "v", data=data)


def test_predict_reads_standard_input_and_gives_raw_outputs():
    done = run("predict net.onnx - --ignore 1", input=FRAME.iloc[:3].to_csv())
    header, *rows = done.stdout.splitlines()
    assert header == "output1,output2,output3"
    np.testing.assert_allclose(np.loadtxt(rows, delimiter=","), softmax(network()[1][:3], axis=1), atol=1e-5)


def test_an_export_takes_the_users_units_and_comes_back_by_name():
    table = FRAME.assign(colour=np.where(X[:, 9] > 5, "dark", "pale"), kind=NAMES)
    neurosil.train(table, "m.npz", hidden=4)
    assert json.loads(run("export m.npz -o m.onnx --json").stdout)["inputs"][-2:] == ["colour=dark", "colour=pale"]
    own = neurosil.predict("m.npz", table)
    coded = np.column_stack([X, X[:, 9] > 5, X[:, 9] <= 5]).astype("f")
    assert (
        onnxruntime.InferenceSession("m.onnx").run(["label"], {"input": coded})[0].tolist()
        == np.ravel(own.rows).tolist()
    )
    assert neurosil.predict("m.onnx", table.iloc[:, ::-1]) == own
    assert run("export m.npz -o m.onnx").exit_code == 0
    assert "net.onnx exists and is not a neurosil model" in run("export m.npz -o net.onnx").stderr
    neurosil.train(DIGITS, "memory.npz", network="hopfield")
    assert "Only feedforward networks" in run("export memory.npz -o memory.onnx").stderr


def test_a_declared_marker_is_missing_in_training_and_stays_so():
    marked, empty = (
        FRAME.assign(c0=np.where(np.arange(len(X)) % 9, X[:, 0], v), y=X[:, 1] ** 2) for v in (-200, np.nan)
    )
    neurosil.train(marked, "plain.npz", hidden=2, progress=(notes := Notes()))
    assert "give --missing -200" in notes.text
    marked.to_csv("t.csv", sep=";", decimal=",", index=False)
    assert run("train t.csv --missing -200 --hidden 2 -o marked.npz").exit_code == 0
    neurosil.train(empty, "empty.npz", hidden=2)
    assert neurosil.predict("marked.npz", marked) == neurosil.predict("empty.npz", empty)


def test_an_empty_column_keeps_its_place_where_position_counts(tmp_path):
    neurosil.train(np.column_stack([X[:, :3], X[:, 3] + 0.5]), "m.npz", hidden=2)
    (tmp_path / "row.csv").write_text("13,,2.4,15.5\n")
    assert neurosil.predict("m.npz", "row.csv") == neurosil.predict("m.npz", [[13, np.nan, 2.4]])
