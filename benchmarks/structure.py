"""Every network on every engine through Yosys and Verilator's lint. A latch, a loop or a lint error is a fault.

python benchmarks/structure.py
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
from scipy.linalg import hadamard

import neurosil
from neurosil.flows.options import NETWORKS
from neurosil.hdl.lint import lint
from neurosil.hdl.yosys import synthesise

ENGINES = {"serial": {"arch": "serial"}, "2x3": {"array": "2x3"}, "unrolled": {"arch": "unrolled"}}


def main(out: Path) -> int:
    x, faults = np.random.default_rng(0).uniform(-2, 2, (60, 2)), 0
    tables = {"recall": hadamard(8)[[3, 5]], "regress": (x, np.sin(x[:, 0]) * x[:, 1]), "classify": (x, x[:, 0] > 0)}
    for network, tasks in NETWORKS.items():
        data = next((table for task, table in tables.items() if task in tasks), x)
        neurosil.train(data, model := out / f"{network}.npz", network=network)
        for engine, options in ENGINES.items():
            folder = out / f"{network}-{engine}"
            try:
                neurosil.verilog(model, folder, data=data, bits=6, **options)
            except neurosil.InputError as error:
                print(f"{network}, {engine}: refused. {error}", flush=True)
                continue
            sources = [(folder / "network.v").read_bytes()]
            problems = synthesise(sources, "network", (), folder).problems
            problems += lint(sources, "network", folder / "lint").errors
            faults += len(problems)
            print(f"{network}, {engine}: {problems or 'clean'}", flush=True)
    return faults


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(bool(main(Path(scratch))))
