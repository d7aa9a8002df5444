import json

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression

import neurosil
from neurosil.algorithms.small.students import Lesson
from neurosil.algorithms.small.tables import search, sizing
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.model import Model
from neurosil.flows.expected_loss import class_gauge

from support import DIGITS, Notes, affine, chain, icarus_only, write_csv


@pytest.fixture(autouse=True)
def small_pool(monkeypatch):
    monkeypatch.setattr(
        search, "new_trainer", lambda *args, **given: sizing.new_trainer(*args, **given, pool_rows=9000)
    )


@pytest.fixture
def table(tmp_path):
    """Whole numbers, which fall on the edges of codes; a category; and a class that needs both."""
    rng = np.random.default_rng(0)
    a, b, kind = rng.integers(17, size=300), rng.integers(17, size=300), rng.choice(["x", "y", "z"], 300)
    label = np.where(kind == "x", "p", np.where((a > 7) == (b > 7), "q", "r"))
    return write_csv(tmp_path / "rows.csv", [["a", "b", "kind", "label"], *zip(a, b, kind, label, strict=True)])


@icarus_only
def test_the_shrunk_model_is_saved_verified_and_reported(tmp_path, table):
    out = tmp_path / "out"
    result = neurosil.compare(table, out, on="digital", hidden=8, shrink=True, max_loss=3)
    digital, shrunk = result.digital, result.digital.shrunk
    assert result.passed and digital.loss <= 3 and not digital.saturated_rows
    assert (digital.score, digital.agreement) == (shrunk.chosen.score, pytest.approx(shrunk.chosen.agreement))
    passing = [trial for trial in shrunk.trials if trial.expected_loss <= 3]
    assert shrunk.chosen.luts == passing[0].luts < passing[-1].luts / 10
    assert {trial.route for trial in shrunk.trials} == {"tables", "adders", "original"}
    page = (out / "report.html").read_text()
    assert "The design is a new model" in page and "What --shrink tried" in page

    saved = out / "digital" / shrunk.file
    answers = neurosil.predict(saved, table).rows
    assert neurosil.predict(out / "digital", table).rows == answers
    again = neurosil.verilog(saved, tmp_path / "again", data=table)
    assert (again.vectors, again.estimated_score) == (digital.vectors, digital.score)  # it knows its training rows
    assert (tmp_path / "again/network.v").read_bytes() == (out / "digital/network.v").read_bytes()
    assert json.loads((out / "digital/design.json").read_text())["output"]["beats"] == ["winner"]


def test_test_rows_have_no_part_in_the_choice(tmp_path):
    x = np.random.default_rng(0).normal(size=(260, 3))
    y = (x[:, 0] + x[:, 1] / 2 > 0).astype(int)
    fitted, rows = LogisticRegression().fit(x[:200], y[:200]), (x[:200], y[:200])
    one, other = (
        neurosil.verilog(fitted, tmp_path / name, data=rows, test=test, shrink=True, lut_inputs=4, max_loss=4)
        for name, test in (("one", (x[200:], y[200:])), ("other", (3 * x[200:], 1 - y[200:])))
    )
    assert one.estimated_score > 0.9 and other.estimated_score < 0.2
    assert (tmp_path / "one/network.v").read_bytes() == (tmp_path / "other/network.v").read_bytes()


@icarus_only
def test_a_regression_keeps_its_units(tmp_path):
    x = np.random.default_rng(0).uniform(10, 20, (300, 3))
    table = write_csv(tmp_path / "rows.csv", [list("abcy"), *np.c_[x, 500 + 30 * x[:, 0] + 4 * (x[:, 1] - 15) ** 2]])
    result = neurosil.compare(table, tmp_path / "out", on="digital", hidden=4, shrink=True, max_loss=4)
    assert result.passed and result.digital.shrunk.chosen.route == "adders" and result.digital.loss < 4
    exact, small = (
        np.array(neurosil.predict(tmp_path / "out" / name, table).rows) for name in ("model.npz", "digital")
    )
    assert 0 < np.sqrt(np.mean(np.square(small - exact))) < 0.04 * exact.std()


def test_a_budget_that_nothing_meets_is_told_with_the_nearest(tmp_path):
    x = np.random.default_rng(0).normal(size=(60, 2))
    neurosil.train((x, np.sin(x[:, 0]) + x[:, 1]), model := tmp_path / "model.npz", hidden=2)
    with pytest.raises(neurosil.BudgetError, match=r"The nearest is expected to lose .* LUTs"):
        neurosil.verilog(model, tmp_path / "out", data=(x, np.sin(x[:, 0]) + x[:, 1]), shrink=True, max_loss=0)
    assert not (tmp_path / "out").exists()


def test_the_gauge_counts_a_known_share_of_spoilt_answers():
    rng = np.random.default_rng(0)
    x = rng.normal(size=(3000, 2)) + np.outer(labels := np.arange(3000) % 2, [20, 0])
    teacher = chain(2, affine([[0, 0], [1, 0]], [0, -10]), (ops.Winner, {}))
    gauge = class_gauge(
        Lesson(teacher, x[:1500], labels[:1500], np.ones(2, bool)), x[1500:], labels[1500:], 0, seen=False
    )

    def spoilt(rows):  # a normal variable passes 1.645 one time in twenty
        said = answer(teacher, rows)
        return Answer(said.values, said.winner ^ (rows[:, 1] > 1.645))

    assert gauge(lambda rows: answer(teacher, rows)) == 0
    assert gauge(spoilt) == pytest.approx(5, abs=1)


@pytest.mark.parametrize(
    ("options", "problem"),
    [
        ({"shrink": True, "bits": 4}, "no --bits"),
        ({"shrink": True, "arch": "serial"}, "unrolled design"),
        ({"shrink": True, "lut_inputs": 5}, "4 or 6"),
        ({"lut_inputs": 4}, "needs --shrink"),
        ({"shrink": True}, "hopfield network does not"),
    ],
)
def test_what_cannot_be_shrunk_is_refused(tmp_path, options, problem):
    with pytest.raises(InputError, match=problem):
        neurosil.compare(DIGITS[:3], tmp_path / "out", network="hopfield", **options)


@icarus_only
def test_tables_are_a_network_of_their_own(tmp_path, table):
    notes, out = Notes(), tmp_path / "out"
    result = neurosil.compare(table, out, network="tables", settings={"code_bits": 5}, progress=notes)
    assert result.passed and result.digital.score == result.float.score > 0.8  # guessing gives a third
    assert result.analog is None and "no analog circuit" in notes.text
    assert isinstance(Model.load(out / "model.npz").graph.nodes[0], ops.Round)
    with pytest.raises(InputError, match="need --arch unrolled"):
        neurosil.verilog(out / "model.npz", tmp_path / "serial", data=table, arch="serial")
    neurosil.export(out / "model.npz", tmp_path / "tables.onnx")  # which checks the file in onnxruntime
