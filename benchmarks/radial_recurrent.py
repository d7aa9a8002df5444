"""The radial and recurrent networks: accuracy on public data, and speed against the usual ways, on one thread.

    python benchmarks/radial_recurrent.py DATA [NAME ...]

DATA is a folder with handwriting/{pendigits,optdigits}.{tra,tes} and load/COMED_hourly.csv.
"""

import sys
import time
from collections.abc import Callable
from itertools import permutations
from multiprocessing import get_context
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.neighbors import KernelDensity

from neurosil.algorithms import ElmanRegressor, Hopfield, PNNClassifier
from neurosil.algorithms.applications.load import mape
from neurosil.algorithms.radial.layer import RadialLayer
from neurosil.algorithms.radial.selection import orthogonal_least_squares
from neurosil.algorithms.recurrent.problems import find_tour
from neurosil.algorithms.supervised import one_thread
from neurosil.files.formats import read_data
from neurosil.files.series import read_hourly


def timed(job: Callable[[], Any], repeats: int = 3) -> tuple[float, Any]:
    best = np.inf
    for _ in range(repeats):
        began, result = time.process_time(), job()
        best = min(best, time.process_time() - began)
    return best, result


def labelled(path: Path) -> tuple[Any, Any]:
    table = read_data(path)
    values = np.column_stack([table.numbers(k) for k in range(len(table.names))])
    return values[:, :-1], values[:, -1].astype(int)


def kernel_density_classes(pnn: PNNClassifier, rows: Any, rtol: float) -> Callable[[], Any]:
    """The same network from scikit-learn's parts. Building the trees is not timed."""
    scaled, members = (rows - pnn.input_offset_) / pnn.input_scale_, pnn.targets_.T > 0
    trees = [KernelDensity(bandwidth=pnn.sigma_, rtol=rtol).fit(pnn.centres_[member]) for member in members]
    return lambda: (np.transpose([t.score_samples(scaled) for t in trees]) + np.log(members.sum(axis=1))).argmax(axis=1)


def pnn(data: Path) -> None:
    for name in ("pendigits", "optdigits"):
        train, (x, y) = (labelled(data / f"handwriting/{name}.{part}") for part in ("tra", "tes"))
        network = PNNClassifier().fit(*train)
        ours, answers = timed(lambda network=network, x=x: network.predict(x))
        print(f"PNN, {name}: {np.mean(answers == y):.2%} in {ours:.2f} s, scaling {network.scaling_}")
        for rtol in (0, 1e-2, 0.5):  # the peer may cut corners, as long as it stays as accurate
            theirs, answers = timed(kernel_density_classes(network, x, rtol), 1)
            print(f"  KernelDensity, rtol {rtol}: {np.mean(answers == y):.2%}, {theirs / ours:.1f} times as long")


def greedy_refit(f: Any, d: Any, count: int) -> list[int]:
    """One `lstsq` for each choice takes the chosen columns out of the target and of all candidates at once.

    A refit for every candidate would be thousands of times slower.
    """
    order, both = list[int](), np.column_stack([d, f])
    for _ in range(count):
        rest = both - f[:, order] @ np.linalg.lstsq(f[:, order], both)[0]
        lengths = np.einsum("ij,ij->j", rest[:, 1:], rest[:, 1:])
        order.append(int(np.where(lengths > 1e-9, (rest[:, 0] @ rest[:, 1:]) ** 2 / (lengths + 1e-30), 0).argmax()))
    return order


def ols(_: Path) -> None:
    x = np.random.default_rng(0).uniform(-2, 2, (5000, 4))
    f, d = RadialLayer.of(x, 1.0)(x), np.sin(x[:, 0] * x[:, 1]) + x[:, 2] * np.cos(x[:, 3])
    ours, found = timed(lambda: orthogonal_least_squares(f, d, 100))
    theirs, order = timed(lambda: greedy_refit(f, d, 100), 1)
    print(f"OLS, 100 of 5,000: {ours:.2f} s; lstsq {theirs / ours:.0f} times as long; same: {order == found.order}")


def bare_loop(weights: Any, probes: Any) -> Any:
    """Synchronous recall with no checks and no verdict."""
    states = []
    for state in probes:
        for _ in range(32):
            before, state = state, np.sign(weights @ state + 1e-9 * state)
            if (state == before).all():
                break
        states.append(state)
    return np.array(states)


def hopfield(_: Path) -> None:
    rng = np.random.default_rng(0)
    for neurons, count in ((49, 10), (256, 30), (1024, 100)):
        memory = Hopfield(zero_diagonal=True).fit(rng.choice([-1, 1], (count, neurons)))
        probes = memory.patterns_[np.arange(2000) % count] * rng.choice([-1.0, 1], (2000, neurons), p=[0.15, 0.85])
        ours, states = timed(lambda m=memory, p=probes: m.recall(p).states)
        each = timed(lambda m=memory, p=probes: [m.recall([probe]) for probe in p], 1)[0]
        bare, expected = timed(lambda m=memory, p=probes: bare_loop(m.weights_, p), 1)
        print(
            f"Hopfield, {neurons} neurons, 2,000 probes: {ours:.3f} s; recall() on each {each / ours:.0f} times as "
            f"long, a bare NumPy loop {bare / ours:.1f}; same: {np.array_equal(states, expected)}"
        )


def predict_many() -> None:
    x = np.random.default_rng(0).normal(size=(110_000, 16))
    seconds = timed(lambda: PNNClassifier().fit(x[:10_000], x[:10_000].argmax(axis=1)).predict(x[10_000:]), 1)[0]
    peak = int(Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
    print(f"PNN, 100,000 rows against 10,000: {seconds:.1f} s, {peak:.0f} MB at most")


def memory(_: Path) -> None:
    (process := get_context("spawn").Process(target=predict_many)).start()
    process.join()


def salesman(_: Path) -> None:
    tours = np.array([(0, *rest) for rest in permutations(range(1, 10))], np.int8)
    ratios, shares = [], []
    for seed in range(20):  # the constants were chosen on other problems
        points = np.random.default_rng(seed).random((10, 2))
        found = find_tour(distances := cdist(points, points), 200)
        ratios.append(found.length / distances[tours, np.roll(tours, 1, axis=1)].sum(axis=1).min())
        shares.append(found.valid_share)
    within, best = (int((np.array(ratios) < bound).sum()) for bound in (1.1, 1 + 1e-9))
    print(f"Salesman: {within} of 20 within 10%, {best} optimal, worst {max(ratios):.3f}; valid {np.mean(shares):.0%}")


def elman(data: Path) -> None:
    series = read_hourly(data / "load/COMED_hourly.csv")[0]
    for seed in range(3):
        network = ElmanRegressor(random_state=seed).fit(series[:-8761, np.newaxis], series[1:-8760])
        error = mape(series[-8760:], network.predict(series[:-1, np.newaxis])[-8760:])
        print(f"Elman, COMED's last year, seed {seed}: MAPE {error:.3f}%")


if __name__ == "__main__":
    with one_thread():
        for check in (pnn, ols, hopfield, memory, salesman, elman):
            if check.__name__ in sys.argv[2:] or len(sys.argv) == 2:
                check(Path(sys.argv[1]))
