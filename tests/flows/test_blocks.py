"""`block` for the blocks that learn or count pulses, from the table to the printed comparison."""

import json

import numpy as np
import pytest
from sklearn.datasets import load_iris

import neurosil
from neurosil.cli import blocks as printing

from support import icarus_only, write_csv

pytestmark = icarus_only


def near_float(result, tolerance):
    assert result.passed
    assert [point.chip for point in result.curve] == pytest.approx([p.same_rule for p in result.curve], rel=tolerance)
    assert result.curve[-1].chip < 0.7 * result.curve[0].chip


@pytest.mark.book("11.2.1-backprop-engine")
def test_back_propagation_learns_iris_as_float_does(tmp_path, capsys):
    result = neurosil.block("back propagation", tmp_path, settings={"samples": 200, "hidden": 3, "rate": 0.2})
    near_float(result, 0.05)
    accuracy = result.figures["accuracy"]
    assert accuracy.start < 0.7 < 0.85 < accuracy.chip == pytest.approx(accuracy.same_rule, abs=0.02)
    manifest = json.loads((tmp_path / "design.json").read_text())
    assert manifest["updates_per_clock"] == (3 * 5 + 3 * 4) / result.clocks_per_sample
    assert json.loads((tmp_path / "results.json").read_text())["weights"] == result.weights
    printing.block(result)
    assert f"{accuracy.chip:.1%}" in capsys.readouterr().out
    with pytest.raises(neurosil.InputError, match="holds a block"):
        neurosil.predict(tmp_path, load_iris().data)


@pytest.mark.book("11.2.1-som-engine")
def test_a_map_unfolds_over_a_square_as_float_does(tmp_path):
    result = neurosil.block("SOM", tmp_path, settings={"samples": 250, "shape": "3x3", "checks": 3})
    near_float(result, 0.05)
    assert result.figures["distortion"].chip == pytest.approx(result.figures["distortion"].same_rule, rel=0.05)
    # Unfolded, every cell of the mesh turns the same way.
    mesh = np.reshape(result.weights["weights"], (3, 3, 2))
    turns = np.linalg.det(np.stack([np.diff(mesh, axis=0)[:, 1:], np.diff(mesh, axis=1)[1:]], axis=2))
    assert (turns > 0).all() or (turns < 0).all()


@pytest.mark.book("11.2.1-rbf-engine")
def test_a_radial_network_learns_a_user_s_table_as_float_does(tmp_path):
    points = np.random.default_rng(0).normal(size=(100, 2)) / 3 + np.tile([[1, 1], [1, -1], [-1, -1], [-1, 1]], (25, 1))
    rows = [["same" if x * y > 0 else "differ", 500 + 100 * x, y] for x, y in points]
    table = write_csv(tmp_path / "Xor.csv", [["signs", "x", "y"], *rows])
    result = neurosil.block("rbf", tmp_path / "out", data=table, target="signs", settings={"samples": 120, "units": 8})
    near_float(result, 0.05)
    assert result.figures["accuracy"].chip == result.figures["accuracy"].same_rule >= 0.9


@pytest.mark.parametrize(("name", "settings"), [("oja", {}), ("hebb", {"forgetting": 0.25, "lanes": 2})])
def test_the_hebbian_rules_turn_to_the_first_component(tmp_path, name, settings):
    result = neurosil.block(name, tmp_path, settings={"samples": 100, **settings})
    near_float(result, 0.02)
    (weights,) = np.array(result.weights["weights"])
    first = np.linalg.eigh(np.corrcoef(load_iris().data.T))[1][:, -1]
    assert abs(weights @ first) / np.linalg.norm(weights) > 0.98
    assert (abs(np.linalg.norm(weights) - 1) < 0.05) == (name == "oja")


@pytest.mark.book("11.2.3-pulse")
def test_the_error_of_pulse_counts_falls_as_the_root_of_the_length(tmp_path):
    result = neurosil.block("pulse", tmp_path, settings={"length": 256})
    assert result.passed
    assert result.digital.latency_cycles == 1 + 5 + 256 + 5
    clocks, errors = np.array([(each.clocks, each.error) for each in result.lengths]).T
    assert np.polyfit(np.log(clocks), np.log(errors), 1)[0] == pytest.approx(-0.5, abs=0.1)
    assert errors == pytest.approx([each.expected_error for each in result.lengths], rel=0.25)
    assert result.lengths[0].score < result.lengths[-1].score


@pytest.mark.parametrize(
    ("name", "given", "message"),
    [
        ("backprop", {"settings": {"lanes": 3}}, "lanes: Input should be 1, 2, 4"),
        ("backprop", {"settings": {"hidden": "1000,1000"}}, "weights; the limit is 65,536"),
        ("kohonen", {"settings": {"shape": "40x40"}}, "less than or equal to 32"),
        ("oja", {"settings": {"bits": 8, "integer_bits": 8}}, "no room for a sign"),
        ("oja", {"settings": {"rate": 1}}, "grow without bound, even in float"),
        ("oja", {"settings": {"samples": 10**6, "checks": 10**6}, "data": np.eye(12)}, "fewer samples or checks"),
        ("hebb", {"settings": {"hidden": 2}}, "no setting 'hidden'"),
        ("pulse", {"settings": {"length": 100}}, "a power of two"),
        ("delta", {"target": "colour"}, "colour"),
        ("neuron", {"data": "iris.csv"}, "Only these blocks take data"),
    ],
)
def test_a_bad_request_is_refused_and_writes_nothing(tmp_path, name, given, message):
    with pytest.raises(neurosil.InputError, match=message):
        neurosil.block(name, tmp_path / "out", **given)
    assert not (tmp_path / "out").exists()
