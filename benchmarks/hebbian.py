"""Hebbian estimators beside scikit-learn's, on one thread, with the quality that each reaches.

    OPENBLAS_NUM_THREADS=1 python benchmarks/hebbian.py [--stiff]

Everything has its default settings. Times are of the processor, interleaved: the best of five for PCA, and the sum
over twenty mixtures for separation. --stiff adds the amplitude sweep of `exp-7.3.3-three-sources` as a differential
equation in real time, which takes a few minutes.
"""

import sys
import time
import warnings

import numpy as np
from scipy.signal import lfilter, sawtooth
from sklearn.datasets import load_digits, load_iris, load_sample_image
from sklearn.decomposition import PCA, FastICA, IncrementalPCA
from sklearn.feature_extraction.image import extract_patches_2d
from threadpoolctl import threadpool_limits

from neurosil.algorithms import BlindSeparation, HebbianPCA
from neurosil.algorithms.hebbian.circuit import DivergenceError, Schedule, Separator
from neurosil.algorithms.hebbian.laws import LAWS
from neurosil.algorithms.hebbian.mixing import matched_correlations, performance_index
from neurosil.core.errors import InputError
from neurosil.experiments.hebbian import RATIOS, SEPARATED, THREE_MIXING, three_amplitudes, three_waves


def seconds(model, x) -> float:
    start = time.process_time()
    model.fit(x)
    return time.process_time() - start


def components() -> None:
    rng, grey = np.random.default_rng(0), load_sample_image("china.jpg").mean(axis=2)
    tables = {
        "iris": (load_iris().data, 2),
        "digits": (load_digits().data, 8),
        "image frames": (extract_patches_2d(grey, (8, 8), max_patches=50_000, random_state=0).reshape(-1, 64), 8),
        "wide table": (rng.normal(size=(5000, 400)) / np.arange(1, 401) @ rng.normal(size=(400, 400)), 20),
    }
    print("data, shape, components: our ms; time of IncrementalPCA and of PCA over ours; error over exact PCA's in dB")
    for name, (x, k) in tables.items():
        models = HebbianPCA(k), IncrementalPCA(k), PCA(k)
        times = np.min([[seconds(model, x) for model in models] for _ in range(5)], axis=0)
        least = np.square(np.linalg.svd(x - x.mean(axis=0), compute_uv=False)[k:]).sum()
        errors = [10 * np.log10(np.square(m.inverse_transform(m.transform(x)) - x).sum() / least) for m in models[:2]]
        print(
            f"{name}, {x.shape}, {k}: {1000 * times[0]:.1f}; {times[1] / times[0]:.1f}, {times[2] / times[0]:.2f}; "
            f"ours {errors[0]:.4f}, IncrementalPCA {errors[1]:.4f}"
        )


def source(rng: np.random.Generator, rows: int) -> np.ndarray:
    t, pitch = np.arange(rows), rng.uniform(0.05, 1)
    kinds = [
        lambda: np.sin(pitch * t),
        lambda: np.sign(np.sin(pitch * t + 1)),
        lambda: sawtooth(pitch * t),
        lambda: rng.random(rows),
        lambda: rng.laplace(size=rows),
        lambda: rng.exponential(size=rows),
        lambda: lfilter([1], [1, -1.4, 0.7], rng.normal(size=rows)) * np.maximum(np.sin(pitch * t / 30), 0) ** 2,
    ]
    signal = kinds[rng.integers(len(kinds))]()
    return signal / signal.std()


def separation() -> None:
    print("sources, rows: our ms; FastICA's time over ours; median crosstalk of the worst source in dB; failures of 20")
    for n, rows in ((2, 2000), (2, 200_000), (5, 20_000), (20, 50_000)):
        rng, times, found = np.random.default_rng(rows + n), [], []
        for seed in range(20):
            s = np.column_stack([source(rng, rows) for _ in range(n)])
            x, models = s @ rng.normal(size=(n, n)), (BlindSeparation(random_state=seed), FastICA(random_state=seed))
            times.append([seconds(model, x) for model in models])
            found.append([matched_correlations(s, model.transform(x)).min() for model in models])
        ours, theirs = np.sum(times, axis=0)
        crosstalk, failures = 10 * np.log10(1 - np.median(found, axis=0) ** 2), np.less(found, 0.99).sum(axis=0)
        print(
            f"{n}, {rows}: {50 * ours:.1f}; {theirs / ours:.1f}; ours {crosstalk[0]:.1f}, FastICA {crosstalk[1]:.1f}; "
            f"ours {failures[0]}, FastICA {failures[1]}"
        )


def stiff_index(name: str, ratio: float, rate: float) -> float:
    law, amplitudes = LAWS[name]("cube", "tanh10"), three_amplitudes(ratio)
    mixing, circuit = THREE_MIXING * amplitudes, Separator(law, Schedule(rate, 0.5, 1 / 8))
    try:
        run = circuit.continuous(lambda t: mixing @ three_waves(t), [0, 1.2], rtol=1e-4, max_evaluations=600_000)
    except InputError as error:
        print(f"  {error}")
        return np.inf if isinstance(error, DivergenceError) else np.nan
    return float(performance_index(law.unmixing(run.final_weights), mixing, np.sqrt([1 / 2, 1, 1 / 3])))


def stiff_sweep() -> None:
    for name in ("herault-jutten", "cichocki-recurrent", "cichocki-moszczynski"):
        for ratio in RATIOS:
            for rate in (20, 100):
                index = stiff_index(name, ratio, rate)
                print(f"{name}, ratio {ratio:g}, rate {rate}/s: performance index {index:.3f}", flush=True)
                if index < SEPARATED:
                    break
            else:
                break


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    with threadpool_limits(1):
        components()
        separation()
        if "--stiff" in sys.argv:
            stiff_sweep()
