"""Kohonen maps beside MiniSom and somoclu, on one thread; then the ranking of the fifteen-cluster experiment.

    python -m venv PEERS
    PEERS/bin/pip install numpy setuptools wheel minisom
    PEERS/bin/pip install --no-build-isolation somoclu
    python benchmarks/maps.py PEERS/bin/python

somoclu needs a C++ compiler. If it finds nvcc on the PATH but no cuBLAS, it installs without its library; hide nvcc.
All take the same start, and the same radius in each step. A time is the least processor time of several alternating
runs, and includes our checks of the input and the labelling of the rows. Errors are mean distances to the winner.
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np

ROUNDS, EPOCHS, RATE = 3, 10, 0.5


def radius(side, done):
    """MiniSom's linear_decay_to_one."""
    return side / 4 + done * (1 - side / 4)


def ours(kind, x, start, side):
    from neurosil.algorithms import KohonenMap

    network = KohonenMap((side, side), init=start, standardise=False, epochs=EPOCHS)
    if kind == "batch":
        network.set_params(radius=lambda done: radius(side, done * (EPOCHS - 1) / EPOCHS))
    else:
        schedules = {"radius": lambda done: radius(side, done), "rate": lambda done: RATE * (1 - done)}
        network.set_params(steps=2 * len(x), shuffle=False, **schedules)
    return lambda: network.fit(x).weights_


def minisom(kind, x, start, side):
    from minisom import MiniSom

    decays = {"sigma_decay_function": "linear_decay_to_one"}
    decays["decay_function"] = (lambda *_: 1.0) if kind == "batch" else "linear_decay_to_zero"
    network = MiniSom(side, side, x.shape[1], radius(side, 0), RATE, **decays)
    weights = network.get_weights()
    weights[:] = start.reshape(weights.shape)

    def run():
        network.train_batch_offline(x, EPOCHS) if kind == "batch" else network.train(x, 2 * len(x))
        return weights.reshape(start.shape)

    return run


def somoclu(kind, x, start, side):
    from somoclu import Somoclu

    # Its Gaussian has the deviation std_coeff * radius. It stops at the radius, here 3 deviations, which saves time.
    network, rows = Somoclu(side, side, start.astype(np.float32), std_coeff=1 / 3), x.astype(np.float32)
    first, last = 3 * radius(side, 0), 3 * radius(side, (EPOCHS - 1) / EPOCHS)

    def run():
        network.train(rows, EPOCHS, radius0=first, radiusN=last, scale0=1.0, scaleN=1.0)
        return network.codebook.reshape(start.shape).astype(float)

    return run


def work(tool, kind, folder):
    """In a process of its own, and for a peer in the peers' environment."""
    task = np.load(Path(folder, "task.npz"))
    prepare = {f.__name__: f for f in (ours, minisom, somoclu)}[tool]
    prepare(kind, task["x"][:50], task["start"][:36].copy(), 6)()  # what is done once in a process is not timed
    run = prepare(kind, task["x"], task["start"], int(task["side"]))
    began = time.process_time()
    weights = run()
    np.savez(Path(folder, f"{tool}.npz"), seconds=time.process_time() - began, weights=weights)


def race(python, kind, name, x, side):
    from neurosil.algorithms.competitive.lattice import Lattice
    from neurosil.algorithms.competitive.measures import quantisation_error

    tools = ["ours", "minisom", "somoclu"][: 3 if kind == "batch" else 2]
    seconds, weights = dict.fromkeys(tools, np.inf), {}
    environment = os.environ | {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    # Otherwise glibc hands MiniSom's temporary arrays back to the system at each step, and slows it severalfold.
    environment |= {"MALLOC_MMAP_THRESHOLD_": str(1 << 25), "MALLOC_TRIM_THRESHOLD_": str(1 << 28)}
    with tempfile.TemporaryDirectory() as folder:
        np.savez(
            Path(folder, "task.npz"), x=x, start=x[np.random.default_rng(0).permutation(len(x))[: side**2]], side=side
        )
        for tool in tools * ROUNDS:
            argv = [sys.executable if tool == "ours" else python, __file__, tool, kind, folder]
            subprocess.run(argv, env=environment, check=True)
            with np.load(Path(folder, f"{tool}.npz")) as result:
                seconds[tool], weights[tool] = min(seconds[tool], float(result["seconds"])), result["weights"]
    ratio, apart = (
        min(seconds[tool] for tool in tools[1:]) / seconds["ours"],
        np.abs(weights["ours"] - weights["minisom"]),
    )
    print(f"{kind} {side}x{side}, {name}: {ratio:.1f} times as fast; weights within {apart.max():.0e} of MiniSom's")
    for tool, w in weights.items():
        error, twisted = quantisation_error(x, w, squared=False), Lattice(side, side).topographic_error(w, x)
        print(f"    {tool:8} {seconds[tool]:7.3f} s, error {error:.4g}, topographic error {twisted:.1%}", flush=True)


def main(python):
    from matplotlib.figure import Figure
    from sklearn.datasets import load_digits

    from neurosil.core.progress import SILENT
    from neurosil.experiments.common import Bench
    from neurosil.experiments.competitive import compare_on_clusters

    rng = np.random.default_rng(0)
    tasks = [
        ("digits", load_digits().data, 20),
        ("3,000 x 4 uniform", rng.random((3000, 4)), 8),
        ("1,000 x 200 uniform", rng.random((1000, 200)), 30),
    ]
    for kind in ("batch", "online"):
        for task in tasks:
            race(python, kind, *task)
    for seed in range(5):
        compare_on_clusters(bench := Bench(Figure(), None, SILENT), seed)
        print(f"fifteen clusters, seed {seed}: " + "; ".join(f"{claim.what}: {claim.ours}" for claim in bench.claims))


if __name__ == "__main__":
    if len(sys.argv) not in (2, 4):
        sys.exit(__doc__)
    (main if len(sys.argv) == 2 else work)(*sys.argv[1:])
