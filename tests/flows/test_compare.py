import json
import re
import shutil

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.datasets import load_diabetes, load_iris, load_wine

import neurosil
from neurosil import InputError
from neurosil.algorithms import CascadeClassifier, MLPClassifier, MLPRegressor, PNNClassifier
from neurosil.flows.dataset import split

from support import DIGITS, Notes, light_stress, shared, sklearn_csv, write_csv

pytestmark = [pytest.mark.needs("iverilog", "ngspice"), light_stress]


@pytest.fixture(scope="module")
def iris(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iris é")
    neurosil.compare(sklearn_csv(folder / "iris.csv", load_iris), folder / "out", seed=3, arch="serial")
    return folder


def test_penguins(tmp_path):
    neurosil.compare(shared("csv/penguins.csv"), tmp_path, target="species")
    result = json.loads((tmp_path / "results.json").read_text())
    assert result["rows"] == {"train": 206, "validation": 69, "test": 69}
    assert result["float"]["score"] >= 0.95
    assert (result["digital"]["mismatches"], result["digital"]["vectors"], result["analog"]["vectors"]) == (0, 69, 69)
    assert all(abs(result[side]["score"] - result["float"]["score"]) * 69 < 2.01 for side in ("digital", "analog"))


def test_an_8_bit_pnn_on_wine(tmp_path):
    data = sklearn_csv(tmp_path / "wine.csv", load_wine)
    result = neurosil.compare(data, tmp_path / "out", network="pnn", bits=8, on="digital")
    assert result.passed
    assert abs(result.float.score - result.digital.score) * result.rows.test < 1.01


def test_the_rtl_recalls_the_digits_as_its_reference_does(tmp_path):
    result = neurosil.compare(
        write_csv(tmp_path / "digits.csv", DIGITS), tmp_path / "out", network="hopfield", probes=10, on="digital"
    )
    assert (result.metric, result.rows.test, result.digital.mismatches) == ("recall", 10, 0)
    assert result.digital.score == result.float.score > 0.8
    labels = [
        row[-1]
        for row in neurosil.predict(
            tmp_path / "out/digital", write_csv(tmp_path / "p.csv", [DIGITS[4], -DIGITS[4]])
        ).rows
    ]
    assert labels == ["5", "matches no stored pattern"]


def test_a_regression_is_scored_in_the_targets_units(tmp_path):
    data = sklearn_csv(tmp_path / "d.csv", load_diabetes)
    lines = data.read_text().splitlines(keepends=True)
    data.write_text("".join(lines[:-60]))
    (test := tmp_path / "test.csv").write_text("".join([lines[0], *lines[-60:]]))
    result, truth = neurosil.compare(data, tmp_path / "out", test=test), load_diabetes().target[-60:]
    outputs = {
        name: np.ravel(neurosil.predict(tmp_path / "out" / name, test).rows)
        for name in ("model.npz", "digital", "analog")
    }
    for side, found in zip((result.float, result.digital, result.analog), outputs.values(), strict=True):
        assert side.score == pytest.approx(np.sqrt(np.mean((found - truth) ** 2)))
    gap = np.sqrt(np.mean((outputs["digital"] - outputs["model.npz"]) ** 2)) / outputs["model.npz"].std()
    assert result.digital.loss == pytest.approx(100 * gap)
    assert result.digital.loss <= 1
    assert result.float.score < 0.8 * truth.std()


def test_equal_inputs_give_equal_bytes_and_no_local_path(iris, tmp_path):
    neurosil.compare(iris / "iris.csv", tmp_path, seed=3, arch="serial")
    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*") if path.is_file()]
    assert {"report.html", "results.json", "model.npz", "digital/network.v", "analog/circuit.cir"} <= set(
        map(str, written)
    )
    for name in written:
        assert (tmp_path / name).read_bytes() == (iris / "out" / name).read_bytes(), name
        assert str(iris.parent).encode() not in (tmp_path / name).read_bytes()


def test_a_loaded_model_is_never_scored_on_rows_that_it_has_seen(iris, tmp_path):
    header, *lines = (iris / "iris.csv").read_text().splitlines(keepends=True)
    (tmp_path / "reversed.csv").write_text("".join([header, *reversed(lines)]))
    first = json.loads((iris / "out/results.json").read_text())
    again = neurosil.compare(
        tmp_path / "reversed.csv", tmp_path / "a", model=iris / "out/model.npz", on="analog", seed=9
    )
    assert (again.rows.model_dump(), again.float.score) == (first["rows"], first["float"]["score"])
    neurosil.train(iris / "iris.csv", tmp_path / "all.npz", test=iris / "iris.csv")
    with pytest.raises(InputError, match="Give unseen rows with --test"):
        neurosil.compare(iris / "iris.csv", tmp_path / "b", model=tmp_path / "all.npz")


def test_test_rows_do_not_shape_the_design(iris, tmp_path):
    header = (iris / "iris.csv").read_text().splitlines()[0]
    (wild := tmp_path / "wild.csv").write_text(f"{header}\n900,3,1,1,setosa\n5,3,1,0.2,setosa\n")
    result = neurosil.compare(iris / "iris.csv", tmp_path / "a", test=wild)
    neurosil.compare(iris / "iris.csv", tmp_path / "b", test=iris / "iris.csv", on="digital")
    assert (tmp_path / "a/digital/network.v").read_bytes() == (tmp_path / "b/digital/network.v").read_bytes()
    assert (result.digital.saturated_rows["input"], result.analog.clipped_rows) == (1, 1)


@pytest.mark.parametrize(
    ("name", "pattern", "replacement", "where"),
    [
        (
            "digital/network.v",
            r"(weights\[6\] = -?\d+'sd)(\d+)",
            lambda m: f"{m[1]}{int(m[2]) ^ 1}",
            r"row 1: .* sum1\[1\]",
        ),
        (
            "analog/circuit.cir",
            r"(Rsum1_3_input_2 \S+ \S+ )(\S+)",
            lambda m: f"{m[1]}{1.02 * float(m[2])}",
            "row 1, node sum1_3",
        ),
    ],
)
def test_simulate_says_where_an_edited_design_parts(iris, tmp_path, name, pattern, replacement, where):
    path = shutil.copytree(iris / "out", tmp_path / "out") / name
    assert neurosil.simulate(path.parent).passed
    path.write_text(re.sub(pattern, replacement, path.read_text(), count=1))
    (side,) = neurosil.simulate(path.parent).backends.values()
    assert re.match(where, side.problems[0])


def test_an_edited_synapse_of_a_memory_is_found(tmp_path):
    neurosil.train(write_csv(tmp_path / "p.csv", DIGITS[:2, :14]), tmp_path / "m.npz", network="hopfield")
    neurosil.spice(tmp_path / "m.npz", tmp_path / "rc", probes=4)
    deck = tmp_path / "rc/circuit.cir"
    deck.write_text(re.sub(r"(Ru5_v5 \S+ \S+ )(\S+)", lambda m: f"{m[1]}{1.1 * float(m[2])}", deck.read_text()))
    assert "node u5" in neurosil.simulate(tmp_path / "rc").analog.problems[0]


def test_predict_matches_columns_by_name_or_by_position(iris, tmp_path):
    data, model = load_iris(), iris / "out/model.npz"
    expected = neurosil.predict(model, iris / "iris.csv").rows
    assert (np.ravel(expected) == data.target_names[data.target]).mean() > 0.94
    names = [name.upper() for name in reversed(data.feature_names)]
    assert neurosil.predict(model, write_csv(tmp_path / "a.csv", [names, *data.data[:, ::-1]])).rows == expected
    assert neurosil.predict(model, write_csv(tmp_path / "b.csv", data.data)).rows == expected
    assert neurosil.predict(model, write_csv(tmp_path / "c.csv", data.data[:1])).rows == expected[:1]
    with pytest.raises(InputError, match="no column 'petal width"):
        neurosil.predict(model, write_csv(tmp_path / "d.csv", [names[1:], [1, 2, 3]]))


def test_an_untidy_table_is_used_and_what_was_done_is_said(tmp_path):
    rows = [
        [k, f"bird {k}", "NA" if k == 3 else k % 7, ["red", "Red ", "blue"][k % 3], "" if k == 5 else "ab"[k % 3 == 2]]
        for k in range(40)
    ]
    data = write_csv(
        tmp_path / "t.csv", [["id", "name", "size", "colour", "kind"], *rows, [40, "x", 1, "blue", "rare"]]
    )
    result = neurosil.train(data, tmp_path / "m.npz", progress=(notes := Notes()))
    assert sum(result.rows.model_dump().values()) == 40
    assert len(neurosil.Model.load(tmp_path / "m.npz").interface.input_names) == 3
    for phrase in (
        "'id': it numbers the rows",
        "'name': it is text",
        "size (1)",
        "1 row(s) with no target, the first at line 7",
    ):
        assert phrase in notes.text
    neurosil.predict(
        tmp_path / "m.npz", write_csv(tmp_path / "n.csv", [["size", "colour"], [1, "green"]]), progress=notes
    )
    assert "'green' was not seen in training" in notes.text


@pytest.mark.book("1.4-data-split")
@given(st.lists(st.integers(0, 2), min_size=5, max_size=80), st.integers(0, 99), st.booleans())
def test_a_split_is_a_partition_that_trains_on_every_class(labels, seed, with_test):
    train, validation, test = split(np.array(labels), seed, with_test=with_test)
    assert sorted([*train, *validation, *test]) == list(range(len(labels)))
    assert {labels[k] for k in train} == set(labels)
    assert (len(validation) > 0, len(test) > 0) == (True, with_test)


@pytest.mark.parametrize(
    "estimator", [MLPClassifier(4), CascadeClassifier(), PNNClassifier(), MLPRegressor(3)], ids=str
)
def test_an_estimator_fitted_in_python_is_saved_and_answers_the_same(tmp_path, estimator):
    x, y = load_wine(return_X_y=True)
    neurosil.save(estimator.fit(x[::2], y[::2]), tmp_path / "m.npz", x[::2])
    data = write_csv(tmp_path / "wine.csv", np.column_stack([x, y]))
    np.testing.assert_allclose(
        np.ravel(neurosil.predict(tmp_path / "m.npz", data).rows).astype(float), estimator.predict(x), atol=1e-9
    )
    if isinstance(estimator, MLPClassifier):
        result = neurosil.compare(data, tmp_path / "out", model=tmp_path / "m.npz", bits=8)
        assert (result.rows.test, result.float.score) == (89, estimator.score(x[1::2], y[1::2]))
        assert result.digital.agreement > 0.97
