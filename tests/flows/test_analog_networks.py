"""A small run of each kind of network through `compare --on analog`. benchmarks/analog.py has the full one."""

import subprocess

import numpy as np
import pytest
from sklearn.datasets import load_iris

import neurosil
from neurosil.analog import decks
from neurosil.core.evaluate import answer
from neurosil.core.progress import SILENT
from neurosil.files.source import as_source
from neurosil.flows.analog import design_analog
from neurosil.flows.options import AnalogOptions, DataOptions, TrainOptions
from neurosil.flows.scores import departure
from neurosil.flows.training import fit

from support import DIGITS, ngspice_only

pytestmark = ngspice_only
X, Y = load_iris(return_X_y=True)
BITS = np.random.default_rng(0).integers(2, size=203)
DELAYED_XOR = BITS[3:, np.newaxis].astype(float), BITS[1:-2] ^ BITS[:-3]
PAIRS = np.random.default_rng(0).choice([-1, 1], (2, 12))


@pytest.mark.parametrize(
    ("network", "data", "hidden", "circuit"),
    [
        ("mlp", (X, Y), 3, "crossbar"),
        ("rbf", (X, Y), 5, None),
        ("pnn", (X[::6], Y[::6]), None, None),
        ("fuzzy", (X, Y), None, None),
        ("pca", X, None, None),
        ("gas", X, 6, None),
        ("hamming", DIGITS[:3], None, None),
        ("bam", PAIRS, None, None),
        ("rtrn", DELAYED_XOR, 3, None),
    ],
)
def test_a_few_rows_in_ngspice_stay_within_two_points_of_float(network, data, hidden, circuit, tmp_path):
    model, dataset = fit(as_source(data), TrainOptions(network=network, hidden=hidden), DataOptions(), SILENT)
    design, rows = design_analog(model, dataset, dataset.test, AnalogOptions(circuit=circuit, spice_seconds=0.2))
    result, run = design.simulate(SILENT)
    found, exact = design.circuit.answer(run.measured.readings), answer(model.graph, rows.inputs)
    assert result.problems == []
    assert departure(model.interface, found, exact) <= 2
    (tmp_path / "one.cir").write_bytes(decks.write_deck(design.circuit, design.reference.volts[:1]))
    plain = subprocess.run(["ngspice", "-b", "one.cir"], cwd=tmp_path, capture_output=True, timeout=120, check=True)
    assert f"v({design.circuit.probes()[-1]})".encode()[:15] in plain.stdout


def test_a_sequence_network_gets_the_first_test_rows_in_order_and_its_folder_runs_again(tmp_path):
    result = neurosil.compare(DELAYED_XOR, tmp_path, network="elman", on="analog", spice_seconds=0.7)
    assert result.passed
    assert 8 < result.analog.vectors < result.rows.test
    assert result.analog.score == result.analog.float_score > 0.8
    assert neurosil.simulate(tmp_path).analog.max_error_v == result.analog.max_error_v
