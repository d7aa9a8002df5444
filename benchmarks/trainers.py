"""Time to the same training error, beside SciPy, pyrenn and scikit-learn: one thread, the median of five seeds.

    pip install '.[benchmarks]'
    OPENBLAS_NUM_THREADS=1 python benchmarks/trainers.py DATA

DATA is a folder with proben1/building1.dt and handwriting/pendigits.tra. Every network has one layer of tanh neurons.
A peer is stopped at `PATIENCE` times our median, so a ratio past that is a lower bound. Without the
variable OpenBLAS starts its workers again in each forked run, which doubles our shortest times.
"""

import contextlib
import io
import multiprocessing
import resource
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyrenn
from scipy.optimize import least_squares
from sklearn import neural_network
from threadpoolctl import threadpool_limits

from neurosil.algorithms import MLPClassifier, MLPRegressor, Network
from neurosil.algorithms.feedforward.curvature import output_jacobian
from neurosil.algorithms.feedforward.initialisers import uniform

PATIENCE = 10


@dataclass(frozen=True)
class Task:
    name: str
    x: np.ndarray
    d: np.ndarray
    hidden: int
    #: The mean squared error to reach, and for classes the mean cross-entropy.
    mse: float
    log_loss: float | None = None

    def start(self, seed: int) -> Network:
        """Weights in +-0.5, as pyrenn draws them."""
        return uniform(
            Network.layered((self.x.shape[1], self.hidden, self.d.shape[1])), np.random.default_rng(seed), 0.5
        )


class Reached(Exception):
    """Stops a peer at the goal."""


def our_marquardt(task: Task, seed: int) -> bool:
    settings = {"trainer": "lm", "init": "keep", "max_iter": 5000, "goal": task.mse * task.d.shape[1] / 2}
    return MLPRegressor(network=task.start(seed), **settings).fit(task.x, task.d).stop_reason_ == "goal reached"


def scipy_marquardt(method: str) -> Callable[[Task, int], bool]:
    def run(task: Task, seed: int) -> bool:
        network, columns = task.start(seed), np.ascontiguousarray(task.x.T)

        def residuals(w: np.ndarray) -> np.ndarray:
            r = (network.forward(columns, w).outputs[-1] - task.d.T).ravel()
            if np.square(r).mean() <= task.mse:
                raise Reached
            return r

        def jacobian(w: np.ndarray) -> np.ndarray:
            signals = network.forward(columns, w)
            return np.hstack([output_jacobian(network, signals, k) for k in range(task.d.shape[1])]).T

        least_squares(
            residuals, network.weights, jacobian, method=method, x_scale=1.0, ftol=1e-15, xtol=1e-15, gtol=1e-15
        )
        return False

    return run


def pyrenn_marquardt(task: Task, seed: int) -> bool:
    np.random.seed(seed)
    net = pyrenn.CreateNN([task.x.shape[1], task.hidden, task.d.shape[1]])
    with contextlib.redirect_stdout(io.StringIO()):
        net = pyrenn.train_LM(task.x.T, task.d.T, net, k_max=5000, E_stop=task.mse * task.d.size)
    return bool(net["ErrorHistory"][-1] <= task.mse * task.d.size)


def our_default(task: Task, seed: int) -> bool:
    settings = {"max_iter": 5000, "random_state": seed, "standardise": False}
    if task.log_loss:
        mlp = MLPClassifier(task.hidden, goal=task.log_loss, **settings).fit(task.x, task.d.argmax(axis=1))
    else:
        mlp = MLPRegressor(task.hidden, goal=task.mse * task.d.shape[1] / 2, **settings).fit(task.x, task.d)
    return mlp.stop_reason_ == "goal reached"


def scikit_learn(solver: str, rate: float = 1e-3) -> Callable[[Task, int], bool]:
    def run(task: Task, seed: int) -> bool:
        class Stopping(neural_network.MLPClassifier if task.log_loss else neural_network.MLPRegressor):
            def check(self, loss: float) -> None:
                if loss <= (task.log_loss or task.mse / 2):
                    raise Reached

            def _loss_grad_lbfgs(self, *arguments: object) -> tuple[float, np.ndarray]:
                loss, gradient = super()._loss_grad_lbfgs(*arguments)
                self.check(loss)
                return loss, gradient

            def _update_no_improvement_count(self, *arguments: object) -> None:
                self.check(self.loss_)

        settings = {
            "solver": solver,
            "learning_rate_init": rate,
            "alpha": 0,
            "tol": 0,
            "max_iter": 10**6,
            "max_fun": 10**6,
        }
        mlp = Stopping(hidden_layer_sizes=(task.hidden,), activation="tanh", random_state=seed, **settings)
        mlp.fit(task.x, task.d.argmax(axis=1) if task.log_loss else np.squeeze(task.d))
        return False

    return run


def median_seconds(run: Callable[[Task, int], bool], task: Task, limit: float = 10) -> float:
    """Each run is a forked process, since only that can be stopped inside a library. Infinite if the goal is missed."""

    def timed(seed: int, seconds: object) -> None:
        with contextlib.suppress(Reached):  # a new process is slow on its first pass through any code
            run(replace(task, x=task.x[:600], d=task.d[:600], mse=1e3, log_loss=task.log_loss and 1e3), seed)
        start = time.perf_counter()
        with contextlib.suppress(Reached):
            if not run(task, seed):
                return
        seconds.value = time.perf_counter() - start

    context, times = multiprocessing.get_context("fork"), []
    while len(times) < 5 and times.count(np.inf) < 3:
        process = context.Process(target=timed, args=(len(times), seconds := context.Value("d", np.inf)))
        process.start()
        process.join(limit + 0.2)
        process.kill()
        times.append(seconds.value)
    return float(np.median(times))


def tasks(data: Path) -> list[Task]:
    """Columns reach +-1 at most, so that pyrenn's own scaling changes nothing."""

    def unit(columns: np.ndarray) -> np.ndarray:
        centred = columns - columns.mean(axis=0)
        return centred / np.abs(centred).max(axis=0)

    x = np.random.default_rng(0).uniform(-1, 1, (300, 2))
    building = np.loadtxt(data / "proben1/building1.dt", skiprows=7)[:2104]
    pen = np.loadtxt(data / "handwriting/pendigits.tra", delimiter=",", skiprows=1)
    return [
        Task("small 2-12-1", unit(x), unit(np.sin(3 * x[:, :1]) * np.cos(2 * x[:, 1:])), 12, 1e-5),
        Task("building 14-16-3", unit(building[:, :14]), unit(building[:, 14:]), 16, 0.0135),
        Task("pendigits 16-16-10", unit(pen[:, :16]), np.eye(10)[pen[:, 16].astype(int)], 16, 0.01, 0.02),
    ]


def main(data: Path) -> None:
    x = np.random.default_rng(0).normal(size=(100_000, 30))
    mlp = MLPRegressor(32, weight_decay=0, trainer="lm", max_iter=2).fit(x, np.sin(x[:, 0]))
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss >> 10
    print(f"100,000 rows and {len(mlp.network_.weights):,} weights under Levenberg-Marquardt: {peak_mb} MB at most")
    races = {
        our_marquardt: {
            "SciPy lm": scipy_marquardt("lm"),
            "SciPy trf": scipy_marquardt("trf"),
            "pyrenn": pyrenn_marquardt,
        },
        our_default: {
            "lbfgs": scikit_learn("lbfgs"),
            "adam": scikit_learn("adam"),
            "adam at 0.01": scikit_learn("adam", 0.01),
        },
    }
    for task in tasks(data):
        for ours, peers in races.items():
            own = median_seconds(ours, task)
            ratios = {name: median_seconds(peer, task, PATIENCE * min(own, 10)) / own for name, peer in peers.items()}
            shown = ", ".join(
                f"{name} {f'{ratio:.1f}' if ratio < PATIENCE else f'over {PATIENCE}'}" for name, ratio in ratios.items()
            )
            print(f"{task.name:19} {ours.__name__:14} {own:6.3f} s; times as long: {shown}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(Path(sys.argv[1]))
