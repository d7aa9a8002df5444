"""The hardware figures of docs/benchmarks.md.

    python benchmarks/acceptance.py DATA

DATA is a folder with csv/penguins.csv and handwriting/pendigits.tra and .tes.
"""

import sys
import tempfile
import time
from importlib import resources
from pathlib import Path

import numpy as np
from sklearn.datasets import load_wine

import neurosil
from neurosil.report import wording


def main(data: Path, out: Path) -> None:
    wine, digits = out / "wine.csv", Path(str(resources.files("neurosil.flows") / "digits.txt"))
    np.savetxt(wine, np.column_stack(load_wine(return_X_y=True)), delimiter=",", fmt="%g")
    pen = data / "handwriting/pendigits"
    jobs = {
        "penguins": (data / "csv/penguins.csv", {"target": "species", "arch": "serial"}),
        "pendigits": (f"{pen}.tra", {"test": f"{pen}.tes", "hidden": 32, "array": "8x8", "on": "digital"}),
        "wine, 8-bit PNN": (wine, {"network": "pnn", "bits": 8, "on": "digital"}),
        "7x7 digits, RC": (digits, {"network": "hopfield"}),
    }
    for name, (path, options) in jobs.items():
        start = time.perf_counter()
        result = neurosil.compare(path, out / name, **options)
        print(f"\n{name}: {time.perf_counter() - start:.0f} s; {result.digital.word_lengths}")
        print(*(" | ".join(row) for row in wording.side_by_side(result)), *wording.verdict(result), sep="\n")

    print("\nOne probe of each digit, 5 pixels flipped, in both Hopfield circuits")
    model = neurosil.Model.load(out / "7x7 digits, RC/model.npz")
    flips = np.random.default_rng(0).random((10, 49)).argsort(axis=1) < 5
    np.savetxt(out / "probes.csv", np.where(flips, -1, 1) * model.interface.patterns, delimiter=",", fmt="%d")
    for circuit in ("rc", "sc"):
        neurosil.spice(model, out / circuit, circuit=circuit, test=out / "probes.csv")
        recalled = [row[-1] for row in neurosil.predict(out / circuit, out / "probes.csv").rows]
        print(circuit, recalled, wording.check(circuit, neurosil.simulate(out / circuit).analog))
    print("\nIntegrator:", wording.check("analog", neurosil.block("sc-integrator", out / "integrator").analog))


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(sys.argv[1]), Path(scratch))
