"""The float networks against published results.

    python benchmarks/published.py DATA

DATA is a folder with nist-strd/, proben1/ (with published-results.csv), cmu/two-spirals.data and load/COMED_hourly.csv.
"""

import csv
import sys
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from neurosil.algorithms import CascadeClassifier, MLPRegressor
from neurosil.algorithms.applications.load import LoadForecaster, mape
from neurosil.algorithms.optimise import LevenbergMarquardt, minimise
from neurosil.files.formats import read_data
from neurosil.files.series import read_hourly

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
import nist


def certified(data: Path) -> None:
    missed = []
    for name in nist.MODELS:
        objective, starts, answer = nist.problem(data / f"nist-strd/{name}.dat")
        ends = (minimise(objective, start, LevenbergMarquardt()).weights for start in starts)
        missed += [f"{name} from start {k}" for k, end in enumerate(ends, 1) if not np.allclose(end, answer, 1e-6, 0)]
    print(
        f"NIST: 6 digits from {2 * len(nist.MODELS) - len(missed)} of {2 * len(nist.MODELS)} starts. Missed: {missed}"
    )


def pivot_error(path: Path, published: dict[str, str], seed: int) -> float:
    """The report's pivot network on the file's raw columns. The error is 100 times the mean squared one."""
    header = [int(line.partition("=")[2]) for line in path.read_text().splitlines()[:7]]
    inputs = header[0] + header[1]
    parts = np.split(np.loadtxt(path, skiprows=7), np.cumsum(header[4:6]))
    train, validation, (x, d) = ((part[:, :inputs], part[:, inputs:]) for part in parts)
    hidden = [int(size) for size in published["hidden"].split("+") if size != "0"]
    settings = {"trainer": "rprop", "shortcuts": True, "init": "small", "standardise": False, "patience": 200}
    mlp = MLPRegressor(
        hidden, "softsign", max_iter=3000, random_state=seed, output=published["output_units"], **settings
    )
    return 100 * float(np.square(mlp.fit(*train, *validation).predict(x) - d).mean())


def proben1(data: Path) -> None:
    with (data / "proben1/published-results.csv").open() as file:
        rows = [row for row in csv.DictReader(file) if row["network"] == "pivot"]
    gaps = []
    for row in rows:
        path, mean, sd = data / f"proben1/{row['problem']}.dt", float(row["test_mean"]), float(row["test_sd"])
        ours = np.mean(Parallel(-1)(delayed(pivot_error)(path, row, seed) for seed in range(10)))
        gaps.append((ours - mean) / sd)
        print(
            f"  {row['problem']:10} ours {ours:6.3f}  published {mean:5.2f} +- {sd:.2f}  {gaps[-1]:+.1f} sd", flush=True
        )
    print(
        f"PROBEN1: {sum(gap <= 1 for gap in gaps)} of {len(gaps)} within one deviation; the worst is {max(gaps):+.1f}"
    )


def spirals(data: Path) -> None:
    table = read_data(data / "cmu/two-spirals.data")
    x, y = np.column_stack([table.numbers(0), table.numbers(1)]), table.columns[2]
    runs = [CascadeClassifier(random_state=seed).fit(x, y) for seed in range(20)]
    sizes = [run.n_hidden_ for run in runs]
    print(
        f"Spirals: {sum(run.score(x, y) == 1 for run in runs)} of 20 solved; "
        f"{min(sizes)} to {max(sizes)} neurons, mean {np.mean(sizes)}"
    )


def load(data: Path) -> None:
    series, start = read_hourly(data / "load/COMED_hourly.csv")
    for name, forecaster in {"9-15-10-1": LoadForecaster(), "linear": LoadForecaster([()])}.items():
        forecast = forecaster.fit(series[:-8760], start).predict(series, start)
        print(f"COMED, {name}: MAPE {mape(series[-8760:], forecast[-8761:-1]):.3f}%")


if __name__ == "__main__":
    for check in (certified, spirals, load, proben1):
        check(Path(sys.argv[1]))
