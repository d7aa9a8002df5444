"""Wall time of each command, from the shell and from Python, on a small table and on a large one.

python benchmarks/commands.py
"""

import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial

import numpy as np
from sklearn.datasets import make_classification

import neurosil

CALLS = {
    "train t.csv -o m.npz": lambda: neurosil.train("t.csv", "m.npz"),
    "predict m.npz t.csv": lambda: neurosil.predict("m.npz", "t.csv"),
    "verilog m.npz --data t.csv -o v": lambda: neurosil.verilog("m.npz", "v", data="t.csv"),
    "spice m.npz --data t.csv -o s": lambda: neurosil.spice("m.npz", "s", data="t.csv"),
    "simulate v": lambda: neurosil.simulate("v"),
    "simulate s": lambda: neurosil.simulate("s"),
    "compare t.csv -o c": lambda: neurosil.compare("t.csv", "c"),
}


def seconds(call: Callable[[], object]) -> float:
    start = time.perf_counter()
    call()
    return time.perf_counter() - start


def shell(line: str) -> None:
    subprocess.run([sys.executable, "-m", "neurosil", *line.split()], check=True, capture_output=True)


def main() -> None:
    print(f"--help: {seconds(partial(shell, '--help')):.2f} s")
    _ = neurosil.compare  # Python's times leave the imports out
    for rows in (300, 30_000):
        x, y = make_classification(rows, 20, n_informative=8, n_classes=4, random_state=0)
        np.savetxt("t.csv", np.column_stack([x, y]), delimiter=",", fmt="%.6g")
        for line, call in CALLS.items():
            print(
                f"{rows:6} rows  {line:34} shell {seconds(partial(shell, line)):6.2f} s  Python {seconds(call):6.2f} s"
            )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        main()
