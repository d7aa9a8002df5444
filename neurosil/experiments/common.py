"""What the experiments share: their register, their claims, and a few data sets and plots."""

import inspect
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from sklearn.datasets import load_sample_image

from neurosil.algorithms.feedforward.initialisers import uniform
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import Descent, Method, Result, Stop
from neurosil.algorithms.optimise.rates import ConstantRate
from neurosil.core.progress import Progress
from neurosil.core.records import Floats
from neurosil.files.images import read_grey
from neurosil.results import Claim


@dataclass
class Bench:
    figure: Figure
    #: The user's own file, if the experiment takes one.
    data: Path | None
    progress: Progress
    claims: list[Claim] = field(default_factory=list)

    def axes(self, count: int = 1) -> Any:
        self.figure.set_size_inches(1.4 + 3.6 * count if count < 4 else 13, 3.9)
        return self.figure.subplots(1, count)

    def claim(self, what: str, book: object, ours: object, reproduced: object) -> None:
        self.claims.append(Claim(what=what, book=str(book), ours=str(ours), reproduced=bool(reproduced)))

    def exactly(self, what: str, book: object, ours: object) -> None:
        self.claim(what, book, ours, book == ours)


@dataclass(frozen=True)
class Experiment:
    title: str
    setup: str
    takes: str
    run: Callable[[Bench], None]


EXPERIMENTS: dict[str, Experiment] = {}


def experiment(name: str, title: str, takes: str = "") -> Callable[[Callable[[Bench], None]], None]:
    """Register a function.

    Its docstring says what stands in for the book's lost data, and `takes` what --data may be.
    """

    def register(run: Callable[[Bench], None]) -> None:
        setup = " ".join((inspect.getdoc(run) or "").split()) + (f" --data may name {takes}." if takes else "")
        EXPERIMENTS[name] = Experiment(title, setup, takes, run)

    return register


def listed(values: Iterable[Any], form: str = ".3g") -> str:
    return ", ".join(format(value, form) for value in values)


def seeded(network: Network, seed: int, spread: float = 1.0) -> Network:
    return uniform(network, np.random.default_rng(seed), spread)


def descent(rate: float) -> Method:
    return Descent(step=ConstantRate(rate))


def fitted(
    network: Network, x: Floats, d: Floats, trainer: str | Method, cycles: int, goal: float = 0.0
) -> tuple[Network, Result]:
    return train(NetworkCost(network, x, d), trainer, Stop(cycles, goal))


def cycles_to(result: Result, goal: float) -> float:
    """Infinite if the goal was not reached."""
    return next((k for k, cost in enumerate(result.history) if cost <= goal), np.inf)


def cycle_count(cycles: float, limit: int) -> str:
    return f"{cycles:.0f}" if np.isfinite(cycles) else f"over {limit}"


def two_spirals(per_class: int = 97) -> tuple[Floats, Floats]:
    """The first points of the standard benchmark, with the targets +-1."""
    i = np.arange(per_class)
    arm = 6.5 * (104 - i[:, np.newaxis]) / 104 * np.column_stack([np.sin(i * np.pi / 16), np.cos(i * np.pi / 16)])
    return np.vstack([arm, -arm]), np.repeat([1.0, -1.0], per_class)


def plane(low: float, high: float, count: int = 80) -> tuple[Floats, Floats]:
    """The ticks of a square grid, and its points row after row."""
    ticks = np.linspace(low, high, count)
    return ticks, np.stack(np.meshgrid(ticks, ticks), axis=2).reshape(-1, 2)


def draw_regions(axes: Any, decide: Callable[[Floats], Any], x: Floats, d: Floats, reach: float) -> None:
    ticks, points = plane(-reach, reach, 160)
    axes.contourf(
        ticks, ticks, (decide(points) > 0).reshape(len(ticks), -1), [-0.5, 0.5, 1.5], colors=["#dbe6f4", "#f9e2cf"]
    )
    axes.scatter(*x.T, c=np.where(np.ravel(d) > 0, "#c25a10", "#1f5fa8"), s=10)
    axes.set(aspect="equal", xlabel="x1", ylabel="x2")


def draw_histories(axes: Any, results: dict[str, Result], *, log_cycles: bool = False) -> None:
    for name, result in results.items():
        axes.plot(np.arange(len(result.history)) + log_cycles, result.history, label=name, linewidth=1.2)
    axes.set(xlabel="cycle", ylabel="cost E", yscale="log", xscale="log" if log_cycles else "linear")
    axes.legend()


def show_grey(axes: Any, image: Floats, title: str) -> None:
    axes.imshow(image, cmap="gray", vmin=0, vmax=255)
    axes.set(title=title)
    axes.axis("off")


def photographs(bench: Bench) -> tuple[Floats, Floats]:
    """A detailed image to train on, and a smoother one."""
    temple, flower = (load_sample_image(name) @ [0.299, 0.587, 0.114] for name in ("china.jpg", "flower.jpg"))
    return read_grey(bench.data) if bench.data else temple, flower
