"""Each kind of network from a file to Icarus, with no code of its own on the way."""

import numpy as np
import pytest
from scipy.linalg import hadamard
from scipy.signal import lfilter

import neurosil
from neurosil import InputError

from support import icarus_only, light_stress, write_csv

pytestmark = [icarus_only, light_stress]


@pytest.fixture(scope="module")
def tables(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("tables"), np.random.default_rng(0)
    x, u, t = rng.uniform(-2, 2, (500, 2)), rng.normal(size=200), np.arange(400)
    rows = {
        "classes": [["a", "b", "side"], *([a, b, "up" if b > np.sin(2 * a) else "down"] for a, b in x)],
        "numbers": [["a", "b", "y"], *([a, b, np.sin(a) * b] for a, b in x[:100])],
        "points": [["a", "b", "c"], *([a, b, a + b * b] for a, b in x[:150])],
        "series": [["u", "y"], *zip(u, np.tanh(lfilter([0, 0.5], [1, -0.5], u)), strict=True)],
        "mixture": [["l", "r"], *np.column_stack([np.sin(0.2 * t), np.sign(np.sin(0.053 * t))]) @ [[1, 0.6], [0.7, 1]]],
        "patterns": hadamard(16)[[3, 5, 14]],
    }
    rows["few"], rows["few numbers"] = rows["classes"][:80], rows["numbers"][:50]
    return {name: write_csv(folder / f"{name}.csv", table) for name, table in rows.items()}


@pytest.mark.book("11.2.2-systolic")
@pytest.mark.parametrize(
    ("network", "table", "settings", "options"),
    [
        ("mlp", "classes", {"hidden": 4, "max_iter": 30}, {"array": "2x3"}),
        ("mlp", "numbers", {"hidden": 4, "max_iter": 30, "prune": "magnitude"}, {"neurons": 2}),
        ("cascade", "numbers", {"max_new_units": 2}, {}),
        ("functional-link", "numbers", {"harmonics": 1}, {}),
        ("sigma-pi", "numbers", {"max_iter": 30}, {}),
        ("rbf", "numbers", {"hidden": 6}, {"array": "ring3"}),
        ("pnn", "few", {"sigma": 0.3}, {"array": "2x8"}),
        ("grnn", "few numbers", {}, {}),
        ("hopfield", "patterns", {}, {"probes": 10}),
        ("hamming", "patterns", {}, {"probes": 10}),
        ("bam", "patterns", {}, {"probes": 10, "array": "line4"}),
        ("elman", "series", {"hidden": 2, "max_iter": 10}, {"array": "2x2"}),
        ("rtrn", "series", {"hidden": 2, "max_iter": 10}, {}),
        ("rcc", "series", {"max_new_units": 2}, {}),
        ("pca", "points", {}, {}),
        ("separation", "mixture", {}, {}),
        ("som", "points", {}, {"hidden": (2, 3), "array": "3x2"}),
        ("gas", "points", {}, {"hidden": 5}),
        ("fuzzy", "numbers", {}, {"hidden": 4}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_every_network_agrees_with_its_reference_and_keeps_its_budget(
    tmp_path, tables, network, table, settings, options
):
    result = neurosil.compare(tables[table], tmp_path, network=network, settings=settings, on="digital", **options)
    assert result.digital.problems == []
    assert (result.digital.vectors, result.digital.mismatches) == (result.rows.test, 0)
    assert result.digital.loss <= 1


def test_a_sequence_stays_in_order_when_it_is_cut_short_and_when_it_is_predicted(tmp_path, tables, monkeypatch):
    model, out = tmp_path / "m.npz", tmp_path / "out"
    neurosil.train(tables["series"], model, network="elman", hidden=2, settings={"max_iter": 10})
    monkeypatch.setattr("neurosil.flows.designs.MAX_ROWS", 25)
    design = neurosil.verilog(model, out, data=tables["series"], bits=12)
    assert design.vectors == 25
    assert design.estimated_score < 0.1  # from rows out of order it would be near the target's deviation, 0.45
    # A share of the work this small would hold one row, if a sequence could be shared out.
    monkeypatch.setattr("neurosil.testbenches.simulation._EFFORT_PER_SHARE", 1)
    exact, found = (neurosil.predict(source, tables["series"]).rows for source in (model, out))
    np.testing.assert_allclose(found, exact, atol=0.02)
    with pytest.raises(InputError, match="Node 'context' carries each sample into the next"):
        neurosil.verilog(model, out, data=tables["series"], batch=4)
