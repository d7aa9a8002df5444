"""Chapter 3: size, pruning, growth, expansion, inputs and noise."""

from itertools import product

import numpy as np
from sklearn.datasets import load_breast_cancer, load_digits

from neurosil.algorithms import CascadeClassifier, MLPClassifier, PaoExpansion
from neurosil.algorithms.feedforward import pruning
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.penalties import WeightDecay
from neurosil.algorithms.feedforward.sensitivity import input_jacobians, prune_inputs, sensitivities
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import Stop
from neurosil.core.errors import InputError
from neurosil.core.interface import column_scaling
from neurosil.core.records import Floats, Ints
from neurosil.experiments.common import (
    Bench,
    cycle_count,
    cycles_to,
    descent,
    draw_histories,
    draw_regions,
    experiment,
    fitted,
    listed,
    plane,
    seeded,
    two_spirals,
)
from neurosil.files.columns import class_names, read_labels
from neurosil.files.formats import read_data
from neurosil.flows.dataset import require_rows


@experiment("exp-3.1-overfitting", "Too many, enough and too few neurons")
def overfitting(bench: Bench) -> None:
    """40 noisy points of a curve with a few bends, fitted by Levenberg-Marquardt; medians of five starts."""
    x, fine = (np.linspace(-1, 1, count)[:, np.newaxis] for count in (40, 400))
    d, errors = np.sin(7 * x) + np.random.default_rng(0).normal(0, 0.2, x.shape), []
    for axes, hidden in zip(bench.axes(3), (2, 5, 20), strict=True):
        networks = [fitted(seeded(Network.layered((1, hidden, 1)), seed, 3), x, d, "lm", 300)[0] for seed in range(5)]
        misses = np.array([[np.std(network(x) - d), np.std(network(fine) - np.sin(7 * fine))] for network in networks])
        errors.append(np.median(misses, axis=0))
        axes.plot(x, d, "k.", fine, networks[np.argsort(misses[:, 1])[2]](fine), markersize=4)
        axes.set(title=f"{hidden} hidden neurons", xlabel="x", ylim=(-2, 2))
    on_points, between = np.transpose(errors)
    bench.claim("RMS training error with 2, 5, 20 neurons", "falls", listed(on_points), (np.diff(on_points) < 0).all())
    bench.claim("RMS miss of the true curve", "least at 5", listed(between), between.argmin() == 1)


@experiment("exp-3.2-boundary", "An oversized classifier")
def boundary(bench: Bench) -> None:
    """31 points of two overlapping normal classes, and 2,000 more to test on; medians of nine samples."""

    def sample(count: int, seed: int) -> tuple[Floats, Floats]:
        d = np.resize([1.0, -1.0], count)
        return np.random.default_rng(seed).normal(0.7 * d[:, np.newaxis], 1, (count, 2)), d

    (test, truth), (ticks, points), figures = sample(2000, 99), plane(-3, 3), []
    for axes, hidden in zip(bench.axes(2), ((50, 10), (2,)), strict=True):
        rows = []
        for seed in range(9):
            network = fitted(
                seeded(Network.layered((2, *hidden, 1), output="tanh"), seed), *sample(31, seed), descent(0.02), 1000
            )[0]
            signs = (network(points) > 0).reshape(len(ticks), -1)
            rows.append(
                [
                    100 * np.mean(np.sign(network(test)[:, 0]) != truth),
                    sum(np.diff(signs, axis=k).sum() for k in (0, 1)),
                ]
            )
        figures.append([len(network.weights), *np.median(np.array(rows, float), axis=0)])
        draw_regions(axes, network, *sample(31, seed), 3)
        axes.set(title="-".join(map(str, network.sizes)))
    (weights, *large), (_, *small) = figures
    bench.exactly("weights of 2-50-10-1", 671, weights)
    bench.claim(
        "length of the boundary, small and large", "smoother", listed([small[1], large[1]]), small[1] < large[1]
    )
    bench.claim("test error in %, small and large", "lower", listed([small[0], large[0]]), small[0] < large[0])


@experiment("exp-3.2.1-obd-zip", "Optimal Brain Damage on handwritten digits")
def obd_digits(bench: Bench) -> None:
    """The postal codes are not public, so this is a 64-24-10 network on scikit-learn's digits,
    tested on every third.
    """
    x, y = load_digits(return_X_y=True)
    x, held = x / 16, np.arange(len(y)) % 3 == 0
    rows, targets = x[~held], np.eye(10)[y[~held]]

    def retrain(network: Network, cycles: int = 60) -> Network:
        return train(
            NetworkCost(network, rows, targets, penalties=[WeightDecay(0.02)], single=True), "lbfgs", Stop(cycles)
        )[0]

    def error(network: Network) -> float:
        return float(100 * np.mean(network(x[held]).argmax(axis=1) != y[held]))

    whole = retrained = retrain(seeded(Network.layered((64, 24, 10), output="sigmoid"), 0, 0.2), 300)
    counts, saliencies = np.linspace(1, 1 / 6, 6) * len(whole.weights), pruning.obd_saliencies(whole, rows, targets)
    curves = []
    for count in counts.round().astype(int):
        retrained = retrain(
            pruning.remove_least(
                retrained, pruning.obd_saliencies(retrained, rows, targets), len(retrained.parameters) - count
            )
        )
        curves.append([error(retrained), error(pruning.remove_least(whole, saliencies, len(saliencies) - count))])
    bench.claim(
        "test error in %, whole and with a third of the weights",
        "almost flat",
        listed([curves[0][0], curves[4][0]]),
        curves[4][0] < curves[0][0] + 1,
    )
    bench.claim("with a third, retrained and not", "lower", listed(curves[4]), curves[4][0] < curves[4][1])
    axes = bench.axes()
    axes.plot(counts, curves, "o-", label=["retrained", "not retrained"])
    axes.set(xlabel="weights left", ylabel="test error, %")
    axes.legend()


@experiment("exp-3.2.1-obs-valley", "Magnitude, OBD and OBS on two weights")
def obs_valley(bench: Bench) -> None:
    """The book's numbers are only in a figure.

    Here a linear neuron has H = [[1, 3], [3, 10]] and its minimum at (2, 1).
    """
    x, network = np.array([[1.0, 3.0], [0.0, 1.0]]), Network.layered((2, 1)).without([0]).with_parameters([2, 1])
    d, (ticks, points), axes = network(x), plane(-0.5, 3), bench.axes()
    pruned = {
        name: pruning.remove_least(network, pruning.SALIENCIES[name](network, x, d), 1) for name in ("magnitude", "obd")
    }
    pruned["obs"] = pruning.brain_surgeon(network, x, d, count=1)
    axes.contour(
        ticks, ticks, np.square(points @ x.T - d.T).sum(axis=1).reshape(len(ticks), -1) / 2, [0.2, 2, 5], colors="grey"
    )
    for (name, smaller), book in zip(pruned.items(), (5, 2, 0.2), strict=True):
        bench.exactly(f"rise of E under {name}", book, round(float(np.square(smaller(x) - d).sum() / 2), 4))
        axes.plot(*np.transpose([network.parameters, smaller.weights[1:]]), "o-", label=name)
    bench.exactly("where OBS ends", "0, 1.6", listed(pruned["obs"].weights[1:]))
    axes.set(xlabel="W1", ylabel="W2", aspect="equal")
    axes.legend()


@experiment("exp-3.3-two-spirals", "Cascade correlation on two spirals")
def cascade_spirals(bench: Bench) -> None:
    """The standard 194 points and the default settings; five runs."""
    x, d = two_spirals()
    runs = sorted((CascadeClassifier(random_state=seed).fit(x, d) for seed in range(5)), key=lambda run: run.n_hidden_)
    bench.exactly("runs with all 194 points right", 5, sum(run.score(x, d) == 1 for run in runs))
    counts = [run.n_hidden_ for run in runs]
    bench.claim("hidden neurons", "12 to 19, mean 15", listed(counts, "d"), np.mean(counts) <= 19)
    draw_regions(axes := bench.axes(), runs[0].predict, x, d, 7)
    axes.set(title=f"{counts[0]} hidden neurons")


@experiment("exp-3.4.1-term-counts", "Growth of product terms (table 3.1)")
def term_counts(bench: Bench) -> None:
    """Products of distinct inputs. The last row is N + C(N, 2) + C(N, 3); the book misprints it as 35 and 155."""
    counts = {
        n: tuple(len(PaoExpansion(order, distinct=True).fit(np.ones((1, n))).terms_) for order in (2, 3))
        for n in range(2, 11)
    }
    for n, book in {2: (3, 3), 4: (10, 14), 5: (15, 25), 10: (55, 175)}.items():
        bench.exactly(f"terms of {n} inputs, to order 2 and 3", book, counts[n])
    axes = bench.axes()
    axes.plot(list(counts), list(counts.values()), "o-", label=["to order 2", "to order 3"])
    axes.set(xlabel="inputs", ylabel="terms")
    axes.legend()


@experiment("exp-3.4.1-xor", "XOR with a product term")
def xor(bench: Bench) -> None:
    """tanh neurons and descent at the rate 0.2, to E = 0.01; the median of nine starts."""
    x = np.array(list(product([-1.0, 1.0], repeat=2)))
    d, runs = -x.prod(axis=1), {}
    cases = {
        "2-2-1": (x, (2,)),
        "with x1 x2": (PaoExpansion(distinct=True).fit_transform(x), ()),
        "one neuron": (x, ()),
    }
    for name, (inputs, hidden) in cases.items():
        blank = Network.layered((inputs.shape[1], *hidden, 1), output="tanh")
        fits = (fitted(seeded(blank, seed), inputs, d, descent(0.2), 1000, 0.01) for seed in range(9))
        runs[name] = sorted(fits, key=lambda fit: len(fit[1].history))[4]
    (layered, slow), (linked, fast), (_, alone) = runs.values()
    bench.exactly("weights, 2-2-1 and expanded", (9, 4), (len(layered.weights), len(linked.weights)))
    cycles = [cycles_to(result, 0.01) for result in (slow, fast)]
    bench.claim(
        "cycles, 2-2-1 and expanded",
        "both solve it; far fewer",
        listed(cycles, ".0f"),
        2 * cycles[1] < cycles[0] < np.inf,
    )
    bench.claim(
        "weights of 1, x1, x2, x1 x2",
        "the last negative and dominant",
        listed(linked.weights, ".2f"),
        -linked.weights[3] > np.abs(linked.weights[:3]).sum(),
    )
    bench.claim("one neuron without the product", "fails", f"E = {alone.cost:.2f}", alone.cost > 1)
    draw_histories(bench.axes(), {name: result for name, (_, result) in runs.items()}, log_cycles=True)


@experiment("exp-3.4.1-surface", "Surface fitting with 19 features")
def surface(bench: Bench) -> None:
    """A Gaussian hill on a slope, on a 15 x 15 grid, learned by conjugate gradients to 2% of its variance;
    medians of five.
    """
    x = plane(-1, 1, 15)[1]
    d = np.exp(-np.square(x - [0.2, 0]).sum(axis=1) * 0.7) + 0.5 * x[:, 0] * np.sin(2.5 * x[:, 1])
    crossed = [x * wave(np.pi * x[:, ::-1]) for wave in (np.sin, np.cos)]
    features, goal = (
        np.hstack([PaoExpansion(distinct=True, harmonics=3).fit_transform(x), *crossed]),
        0.01 * len(d) * d.var(),
    )
    blanks = {
        "2-15-1": (Network.layered((2, 15, 1)), x),
        "expanded": (Network.layered((features.shape[1], 1)), features),
    }
    runs = {
        name: sorted(
            (fitted(seeded(blank, seed), inputs, d, "cg", 2000, goal)[1] for seed in range(5)),
            key=lambda run: len(run.history),
        )[2]
        for name, (blank, inputs) in blanks.items()
    }
    bench.exactly("features", 19, features.shape[1])
    bench.exactly("weights", [61, 20], [len(blank.weights) for blank, _ in blanks.values()])
    slow, fast = (cycles_to(run, goal) for run in runs.values())
    bench.claim(
        "cycles, 2-15-1 and expanded",
        "several times fewer",
        ", ".join(cycle_count(n, 2000) for n in (slow, fast)),
        2 * fast < slow < np.inf,
    )
    draw_histories(bench.axes(), runs)


def _diagnosis_table(bench: Bench) -> tuple[Floats, Ints]:
    if bench.data is None:
        x, y = load_breast_cancer(return_X_y=True)
        return np.column_stack([x[:, 20:28], np.random.default_rng(0).normal(size=(len(x), 2))]), y
    table = read_data(bench.data, bench.progress)
    *inputs, target = range(len(table.names))
    labels = np.array(read_labels(table, target))
    require_rows(table.path, (labels != "").sum())
    class_names(table, target, labels[labels != ""].tolist())
    if not inputs or np.isnan(x := np.column_stack([table.numbers(k) for k in inputs])[labels != ""]).all(axis=0).any():
        raise InputError(f"{table.path} needs numbers in every column but the last.")
    return np.where(np.isnan(x), np.nanmedian(x, axis=0), x), np.unique(labels[labels != ""], return_inverse=True)[1]


@experiment("exp-3.5-breast-cancer", "Input pruning in diagnosis", takes="a table of numbers with the class last")
def input_pruning(bench: Bench) -> None:
    """Eight measurements of scikit-learn's breast cancer set and two columns of noise; ten splits of 70 to 30."""
    x, y = _diagnosis_table(bench)
    errors, removals = [], np.zeros(x.shape[1], int)
    for seed in range(10):
        held = np.random.default_rng(seed).permutation(len(y)) < 0.3 * len(y)
        offset, scale = column_scaling(x[~held])
        x = (x - offset) / scale

        def fit(rows: Floats, labels: Ints = y[~held]) -> Network:
            return MLPClassifier(4, weight_decay=3.0, standardise=False).fit(rows, labels).network_

        whole, (kept, smaller) = fit(x[~held]), prune_inputs(fit, x[~held], gap=0.1, ceiling=0.25)
        outputs = whole(x[held]), smaller(x[held][:, kept])
        errors.append([100 * np.mean(scores.argmax(axis=1) != y[held]) for scores in outputs])
        removals += ~np.isin(range(x.shape[1]), kept)
    gone, (before, after) = (np.flatnonzero(removals >= 5) + 1).tolist(), np.mean(errors, axis=0)
    what = "inputs removed in half the splits or more" + " (9 and 10 are noise)" * (not bench.data)
    bench.claim(what, "2 of 10", listed(gone, "d") or "none", gone if bench.data else {9, 10} <= set(gone))
    bench.claim(
        "mean test error in %, before and after", "6.19, 3.81; no worse", listed([before, after]), after <= before
    )
    axes, importance = bench.axes(), sensitivities(whole, x[~held], scaling="range").max(axis=0)
    axes.bar(
        np.arange(len(importance)) + 1,
        importance,
        color=np.where(np.isin(range(len(importance)), kept), "#1f5fa8", "#bbbbbb"),
    )
    axes.set(xlabel="input (grey: removed)", ylabel="importance")


@experiment("exp-3.6-noise", "Noise injection with three patterns")
def noise(bench: Bench) -> None:
    """A 2-5-1 network, clean and with normal noise of the same variance as the book's uniform +-0.5;
    medians of five.
    """
    x, d = np.tile([[0, 0], [0.5, 0.5], [1, 1]], (30, 1)), np.tile([0, 0.5, 0], 30)
    (ticks, points), slants = plane(0, 1, 30), []
    for axes, spread in zip(bench.axes(2), (0.0, 12**-0.5), strict=True):
        costs = (
            NetworkCost(seeded(Network.layered((2, 5, 1)), seed, 2), x, d, noise=spread, seed=seed) for seed in range(5)
        )
        networks = [train(cost, descent(0.002), Stop(2500))[0] for cost in costs]
        slants.append(np.median([np.abs(np.diff(input_jacobians(network, points))).mean() for network in networks]))
        axes.contour(ticks, ticks, networks[0](points).reshape(len(ticks), -1), 12)
        axes.plot(*x[:3].T, "ko", clip_on=False)
        axes.set(title="with noise" if spread else "clean", aspect="equal", xlabel="x1", ylabel="x2")
    bench.claim(
        "mean |dy/dx1 - dy/dx2|, clean and noisy",
        "clearly smaller with noise",
        listed(slants),
        2 * slants[1] < slants[0],
    )
