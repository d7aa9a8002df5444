"""Chapter 1: competition and generalisation."""

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import Stop
from neurosil.algorithms.rules.competitive import compete
from neurosil.algorithms.rules.generalisation import choose_capacity, confidence_intervals, separable_labellings
from neurosil.experiments.common import Bench, experiment, listed, seeded


@experiment("exp-1.3.4-wta", "Four competing neurons, eight vectors")
def wta(bench: Bench) -> None:
    """The book's vectors, rate 0.05 and 320 presentations. One neuron starts near each group and one far from all."""
    x = np.array([[0.97, 0.2], [1, 0], [-0.72, 0.7], [-0.67, 0.74], [-0.8, 0.6], [0, -1], [0.2, -0.97], [-0.3, -0.95]])
    angles = np.radians([160, 245, -25, 75])
    start = np.column_stack([np.cos(angles), np.sin(angles)])
    weights, wins = compete(start, np.tile(x, (40, 1)))
    printed = ("-0.7314, 0.6786", "0.0276, -0.9790", "0.9904, -0.0656")
    for k, (group, book) in enumerate(zip((x[2:5], x[5:], x[:2]), printed, strict=True)):
        mean = group.mean(axis=0)
        bench.claim(
            f"W{k + 1} is its group's mean", listed(mean), listed(weights[k]), np.abs(weights[k] - mean).max() < 0.03
        )
        bench.claim(
            f"W{k + 1} as printed",
            book,
            listed(weights[k]),
            np.abs(weights[k] - np.array(book.split(","), float)).max() < 0.03,
        )
    bench.exactly("wins of the fourth neuron", 0, int(wins[3]))
    axes = bench.axes()
    for points, marker, name in ((x, "o", "vectors"), (start, "s", "start"), (weights, "x", "end")):
        axes.plot(*points.T, marker, label=name, fillstyle="none")
    axes.set(aspect="equal", xlabel="x1", ylabel="x2")
    axes.legend(loc="center")


@experiment("exp-1.4-shattering", "Capacity of a two-input neuron")
def shattering(bench: Bench) -> None:
    """Every labelling of a triangle and of a square is tried by linear programming."""
    shapes = {8: np.array([[0, 0], [1, 0], [0.5, 1]]), 14: np.array([[0, 0], [1, 1], [0, 1], [1, 0]])}
    for axes, (book, points) in zip(bench.axes(2), shapes.items(), strict=True):
        found = separable_labellings(points)
        bench.exactly(f"separable labellings of {len(points)} points", book, found)
        axes.scatter(*points.T, c=["#c25a10"] * 2 + ["#1f5fa8"] * (len(points) - 2), s=90)
        axes.set(
            title=f"{found} of {2 ** len(points)} labellings can be separated", aspect="equal", xticks=[], yticks=[]
        )


@experiment("exp-1.4-capacity-curve", "Error against VC dimension")
def capacity_curve(bench: Bench) -> None:
    """Thresholded polynomials of rising degree, so h = degree + 1, on 3,000 points of a noisy striped line."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, 3000)
    d = np.sign(np.sin(7 * x + 0.5)) * rng.choice([1, -1], len(x), p=[0.95, 0.05])
    capacities = np.arange(2, 40, 2)
    fits = (np.polynomial.Chebyshev.fit(x, d, h - 1)(x) for h in capacities.tolist())
    # A larger model contains the smaller ones, so its best error is no worse.
    errors = np.minimum.accumulate([np.mean(np.sign(y) != d) for y in fits])
    widths = np.array(
        [confidence_intervals(len(x), int(h), error)[1] for h, error in zip(capacities, errors, strict=True)]
    )
    best = choose_capacity(len(x), list(zip(capacities, errors, strict=True)))
    bench.claim("the training error falls", "yes", listed(errors[[0, -1]]), errors[-1] < errors[0])
    bench.claim("the confidence interval grows", "yes", listed(widths[[0, -1]]), widths[-1] > widths[0])
    bench.claim("their sum is least inside the range", "yes", f"at h = {capacities[best]}", 0 < best < len(errors) - 1)
    axes = bench.axes()
    axes.plot(
        capacities,
        np.column_stack([errors, widths, errors + widths]),
        label=["training error", "eps1", "guaranteed error"],
    )
    axes.set(xlabel="VC dimension h", ylabel="error rate")
    axes.legend()


@experiment("exp-1.4-overtraining", "Error against training time")
def overtraining(bench: Bench) -> None:
    """Networks of 3 and 25 hidden neurons learn 25 noisy points of a sine by BFGS; medians of five starts."""
    rng = np.random.default_rng(0)
    x, held = (rng.uniform(-3, 3, (count, 1)) for count in (25, 300))
    d, truth = (np.sin(points) + rng.normal(0, 0.3, points.shape) for points in (x, held))
    rises = []
    for axes, hidden in zip(bench.axes(2), (3, 25), strict=True):
        starts = (seeded(Network.layered((1, hidden, 1)), seed) for seed in range(5))
        runs = [train(NetworkCost(start, x, d), "bfgs", Stop(300), validation=(held, truth))[1] for start in starts]
        rises.append(np.median([run.validation_history[-1] / min(run.validation_history) for run in runs]))
        axes.loglog(1 + np.arange(len(runs[0].history)), np.divide(runs[0].history, len(x)), label="training")
        axes.loglog(
            1 + np.arange(len(runs[0].history)), np.divide(runs[0].validation_history, len(held)), label="validation"
        )
        axes.set(title=f"{hidden} hidden neurons", xlabel="cycle", ylabel="cost per point")
        axes.legend()
    falling = all((np.diff(run.history) <= 0).all() for run in runs)
    bench.claim("the training error keeps falling", "yes", "yes" if falling else "no", falling)
    bench.claim(
        "last over least validation error, 3 and 25 neurons", "grows with size", listed(rises), 1 <= rises[0] < rises[1]
    )
