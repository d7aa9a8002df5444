"""Chapter 2: starting weights."""

from collections.abc import Callable

import numpy as np

from neurosil.algorithms.feedforward import initialisers
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.prototypes import project_on_sphere, prototype_classifier
from neurosil.algorithms.feedforward.sizing import regions, segments
from neurosil.algorithms.optimise import Result
from neurosil.algorithms.rules.competitive import LVQClassifier
from neurosil.core.records import Floats
from neurosil.experiments.common import (
    Bench,
    cycle_count,
    cycles_to,
    descent,
    draw_histories,
    experiment,
    fitted,
    listed,
    plane,
    seeded,
    two_spirals,
)

_SPIRAL_CYCLES, _STARTS = 600, 15


@experiment("exp-2.11.1-regions", "Three lines in a plane")
def three_lines(bench: Bench) -> None:
    """The formulas, and a count of the sign patterns that three lines in general position give on a grid."""
    lines, (ticks, points) = np.array([[0.3, 0, 1], [0.3, 0.87, -0.5], [0.3, -0.87, -0.5]]), plane(-2, 2, 300)
    cells = (points @ lines[:, 1:].T + lines[:, 0] > 0) @ [1, 2, 4]
    bench.exactly("regions R(3, 2)", 7, regions(3, 2))
    bench.exactly("regions counted", 7, len(np.unique(cells)))
    bench.exactly("segments A(3, 2)", 9, segments(3, 2))
    axes = bench.axes()
    axes.pcolormesh(ticks, ticks, cells.reshape(len(ticks), -1), cmap="Pastel2")
    axes.set(aspect="equal", xlabel="x1", ylabel="x2")


@experiment("exp-2.11.1-random-inits", "Random starts compared")
def random_inits(bench: Bench) -> None:
    """A 2-10-1 sigmoid network learns a smooth surface by 1,000 cycles of descent.

    The fixed range is +-1; medians of seven starts.
    """
    x = plane(-1, 1, 10)[1]
    d, network = np.sin(3 * x[:, 0]) * np.cos(2 * x[:, 1]), Network.layered((2, 10, 1), "sigmoid")
    runs: dict[str, list[Result]] = {}
    for name in ("uniform", "bottou", "smieja", "nguyen-widrow"):
        starts = (initialisers.INITIALISERS[name](network, np.random.default_rng(seed), x) for seed in range(7))
        runs[name] = sorted(
            (fitted(start, x, d, descent(0.004), 1000)[1] for start in starts), key=lambda run: run.cost
        )
    plain, *others = (results[3].cost for results in runs.values())
    for name, cost in zip(list(runs)[1:], others, strict=True):
        bench.claim(f"final E, {name} and the fixed range", "lower", listed([cost, plain]), cost < plain)
    bench.claim(
        "largest over least of the three", "about 1", f"{max(others) / min(others):.1f}", max(others) < 2 * min(others)
    )
    draw_histories(bench.axes(), {name: results[3] for name, results in runs.items()})


def _spiral_race(
    axes: object, starts: dict[str, Callable[[int], Network]], x: Floats, d: Floats, trainer: str
) -> list[float]:
    """The median cycles until E is a quarter of what an output of the targets' mean has."""
    goal = 0.25 * np.square(d - d.mean(axis=0)).sum() / 2
    runs = {
        name: sorted(
            (fitted(start(seed), x, d, trainer, _SPIRAL_CYCLES, goal)[1] for seed in range(_STARTS)),
            key=lambda run: (cycles_to(run, goal), run.cost),
        )[_STARTS // 2]
        for name, start in starts.items()
    }
    draw_histories(axes, runs)
    return [cycles_to(run, goal) for run in runs.values()]


@experiment("exp-2.11.2-hebb-spirals", "The Hebbian start")
def hebb_spirals(bench: Bench) -> None:
    """A 2-10-1 network on 100 points of the spirals, trained by Levenberg-Marquardt to a quarter of the first error;
    medians of 15.
    """
    x, d = two_spirals(50)
    network, x = Network.layered((2, 10, 1), output="tanh"), x / 3
    starts = {
        "Hebbian": lambda seed: initialisers.hebbian(network, np.random.default_rng(seed), x),
        "random": lambda seed: seeded(network, seed),
    }
    hebb, plain = counts = _spiral_race(bench.axes(), starts, x, d, "lm")
    bench.claim(
        "cycles, Hebbian and random",
        "several times fewer",
        ", ".join(cycle_count(n, _SPIRAL_CYCLES) for n in counts),
        2 * hebb < plain,
    )


@experiment("exp-2.11.3-prototype-spirals", "The prototype start")
def prototype_spirals(bench: Bench) -> None:
    """100 points of the spirals on the sphere; 20 sigmoid neurons and an output per class; alpha = gamma = 1. Moller's
    method runs to a quarter of the first error; medians of 15 starts.
    """
    points, signs = two_spirals(50)
    x, d, (places, history) = project_on_sphere(points, 7.0), np.eye(2)[(signs > 0).astype(int)], bench.axes(2)
    network = Network.layered((3, 20, 2), "sigmoid", "sigmoid")
    books = [LVQClassifier(10, standardise=False, random_state=seed).fit(x, signs) for seed in range(_STARTS)]
    starts = {
        "prototypes": lambda seed: prototype_classifier(books[seed].codebook_, books[seed].codebook_classes_, 1, 1),
        "Hebbian": lambda seed: initialisers.hebbian(network, np.random.default_rng(seed), x),
        "random": lambda seed: seeded(network, seed),
    }
    counts = _spiral_race(history, starts, x, d, "scg")
    shown = ", ".join(cycle_count(count, _SPIRAL_CYCLES) for count in counts)
    bench.claim("cycles: prototypes, Hebbian, random", "far fewer than Hebbian", shown, 2 * counts[0] < counts[1])
    places.scatter(*points.T, c=np.where(signs > 0, "#c25a10", "#1f5fa8"), s=8)
    places.plot(*(7 * books[0].codebook_[:, :2]).T, "kx")
    places.set(aspect="equal", title="prototypes", xlabel="x1", ylabel="x2")
