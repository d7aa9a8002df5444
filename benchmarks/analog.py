"""Every network in ngspice: the support table of docs/analog.md.

    OPENBLAS_NUM_THREADS=1 python benchmarks/analog.py [SECONDS [NETWORK ...]]

The macromodel level goes through `compare --on analog` with its defaults. At the ideal level the same design's
voltages, unrounded, are set beside the float outputs. SECONDS is --spice-seconds, which limits the rows.
"""

import sys
import tempfile
from importlib import resources
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris, load_wine

import neurosil
from neurosil.analog.circuits.hopfield import Dynamics, HopfieldCircuit
from neurosil.core.evaluate import answer, evaluate
from neurosil.core.passes import relax_discrete_recall
from neurosil.core.progress import SILENT
from neurosil.files.patterns import read_patterns
from neurosil.files.source import as_source
from neurosil.flows.analog import design_analog
from neurosil.flows.options import AnalogOptions, DataOptions, TrainOptions
from neurosil.flows.training import fit


def jobs():
    """Each network with a circuit, the name of its data, and the data."""
    for name, (x, y) in {"iris": load_iris(return_X_y=True), "wine": load_wine(return_X_y=True)}.items():
        for network in ("mlp", "pca"):
            for circuit in ("opamp", "crossbar"):
                yield network, circuit, name, x if network == "pca" else (x, y)
        for network in ("rbf", "fuzzy", "som", "pnn"):
            yield network, "opamp", name, x if network == "som" else (x, y)
    bits = np.random.default_rng(0).integers(2, size=500)
    delayed_xor = bits[3:, np.newaxis].astype(float), bits[1:-2] ^ bits[:-3]
    for network in ("elman", "rtrn"):
        yield network, "opamp", "delayed XOR", delayed_xor
    path = Path(str(resources.files("neurosil.flows") / "digits.txt"))
    yield "hamming", "opamp", "7x7 digits", path
    for circuit in ("rc", "ota", "sc", "opamp"):
        yield "hopfield", circuit, "7x7 digits", path
    # A BAM pairs each pattern's halves. Some of the ten share a half, and with five it recalls only 59% in float.
    yield "bam", "opamp", "three 7x7 digits", read_patterns(as_source(path)).bits[:3]


def ideal_error(network, circuit_name, data, seconds):
    """In percent of the largest float output, and the rows that it is taken over."""
    model, dataset = fit(as_source(data), TrainOptions(network=network), DataOptions(), SILENT, needs_test=True)
    options = AnalogOptions(circuit=circuit_name, level="ideal", spice_seconds=seconds)
    design, rows = design_analog(model, dataset, dataset.test, options)
    result, run = design.simulate(SILENT)
    assert not result.mismatches, result.problems
    circuit, readings = design.circuit, run.measured.readings
    if isinstance(circuit, HopfieldCircuit):  # these solve the continuous network, whose outputs are tanh(gain u)
        states = evaluate(relax_discrete_recall(model.graph), rows.inputs, ["state"])["state"]
        exact = np.tanh(Dynamics.of(model.graph).gain * states)
        found = readings[:, -1] if circuit_name == "ota" else np.tanh(circuit.amplifier_gain_per_v * readings[:, -1])
    else:
        exact, found = answer(model.graph, rows.inputs).values, circuit.layer_values(readings)[model.graph.readout]
    errors = 100 * np.abs(found - exact).max(axis=1) / np.abs(exact).max()
    clipped = np.array([design.clipped_rows(row[np.newaxis]) for row in rows.inputs], bool)
    beyond = f"; {errors[clipped].max():.2f} on {clipped.sum()} with an input beyond the rails" if clipped.any() else ""
    return f"{errors[~clipped].max():.4f} ({(~clipped).sum()}){beyond}"


def main(out, seconds=60.0, *networks):
    print("network | circuit | data | ideal: error % (rows) | macromodel: float, analog, loss (rows) | s per row")
    for k, (network, circuit, name, data) in enumerate(jobs()):
        if networks and network not in networks:
            continue
        error = ideal_error(network, circuit, data, float(seconds))
        options = {"network": network, "circuit": circuit, "spice_seconds": float(seconds)}
        result = neurosil.compare(data, out / str(k), on="analog", **options)
        assert result.passed, result.analog.problems
        analog = result.analog
        print(
            f"{network} | {circuit} | {name} | {error} | {result.metric} {analog.float_score:.4f}, "
            f"{analog.score:.4f}, {analog.loss:.2f} ({analog.vectors}, {analog.marginal_vectors} marginal) | "
            f"{analog.seconds_per_vector:.2g}",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch), *sys.argv[1:])
