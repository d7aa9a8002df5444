"""Chapter 2: costs, trainers and global search."""

import random
from itertools import pairwise, product

import numpy as np

from neurosil.algorithms.feedforward.costs import Hampel, Logarithmic, Squared
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import (
    AdaptiveRate,
    Descent,
    Function,
    Method,
    Momentum,
    Result,
    Stop,
    anneal,
    jog,
    minimise,
)
from neurosil.algorithms.optimise.global_search import starting_temperature
from neurosil.algorithms.optimise.problem import Point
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


@experiment("exp-2.2-error-surface", "Two-weight error surface")
def error_surface(bench: Bench) -> None:
    """One tanh neuron, y = tanh(w x + b), on six points of two overlapping classes; descent from two starts."""
    x, d = np.array([[-3.0], [-1], [-0.3], [0.3], [1], [3]]), np.array([-1.0, -1, 1, -1, 1, 1])
    cost, axes = NetworkCost(Network.layered((1, 1), output="tanh"), x, d), bench.axes()
    ticks, points = plane(-6, 14, 70)
    surface = np.array([cost.value(point) for point in points])
    bench.figure.colorbar(
        axes.contourf(ticks, ticks, surface.reshape(len(ticks), -1), 20, cmap="Greys"), label="cost E"
    )
    ends = []
    for start in ([-1.0, -1.0], [4.0, 5.5]):
        path = list[Point]()
        ends.append(minimise(cost, start, descent(0.2), Stop(3000), watch=path.append))
        axes.plot(*np.array([point.w for point in path]).T, marker="o", markevery=[0], linewidth=2)
    axes.set(xlabel="bias b", ylabel="weight w")
    bench.claim("one start reaches the global minimum", "yes", f"E = {ends[0].cost:.3f}", ends[0].cost <= surface.min())
    away = np.linalg.norm(ends[1].weights) > np.hypot(4, 5.5) and ends[1].cost > ends[0].cost
    bench.claim("another runs off along a valley", "yes", f"E = {ends[1].cost:.3f} at {listed(ends[1].weights)}", away)


@experiment("exp-2.2-robust-costs", "Influence curves")
def robust_costs(bench: Bench) -> None:
    """A line through 60 noisy points, of which 8 are gross outliers."""
    (shape, influence, fit), r = bench.axes(3), np.linspace(-5, 5, 201)
    x = np.linspace(-1, 1, 60)[:, np.newaxis]
    d = (
        2 * x
        + np.random.default_rng(0).normal(0, 0.2, x.shape)
        + 8 * (np.arange(60) % 3 == 0)[:, np.newaxis] * (x > 0.2)
    )
    errors = {}
    for name, cost in {"squared": Squared(), "log": Logarithmic(), "Hampel": Hampel()}.items():
        line = train(NetworkCost(Network.layered((1, 1)), x, d, cost), "bfgs")[0]
        errors[name] = float(np.sqrt(np.mean(np.square(line(x) - 2 * x))))
        shape.plot(r, [cost(np.array([value]), np.zeros(1))[0] for value in r], label=name)
        influence.plot(r, cost(r, 0 * r)[1])
        fit.plot(x, line(x))
    fit.plot(x, d, "k.", markersize=3)
    for axes, across, up in ((shape, "error r", "cost"), (influence, "error r", "dE/dr"), (fit, "x", "y")):
        axes.set(xlabel=across, ylabel=up)
    shape.legend()
    for name in ("log", "Hampel"):
        bench.claim(
            f"RMS miss of the true line, {name} and squared",
            "smaller",
            listed([errors[name], errors["squared"]]),
            errors[name] < errors["squared"],
        )


@experiment("exp-2.5.2-momentum", "Leaving a local minimum")
def momentum(bench: Bench) -> None:
    """One weight starts at -0.7 in a double well, with the rate 0.02 and a momentum of 0.9."""
    curve = np.polynomial.Polynomial([1.0, -0.07, -0.5, 0, 2.5])
    well, (shape, history), results = Function(lambda w: curve(w[0]), lambda w: curve.deriv()(w)), bench.axes(2), {}
    shape.plot(w := np.linspace(-0.75, 0.75, 200), curve(w), "k", linewidth=1)
    for name, method in {"plain": descent(0.02), "momentum": Descent(step=Momentum(0.02, 0.9))}.items():
        path = list[Point]()
        results[name] = minimise(well, [-0.7], method, Stop(150), watch=path.append)
        shape.plot([point.w[0] for point in path], results[name].history, ".", markersize=4)
    shape.set(xlabel="weight", ylabel="cost E")
    draw_histories(history, results)
    history.set(yscale="linear")
    plain, carried = (results[name].weights[0] for name in results)
    bench.claim("plain descent stays in the near well", "yes", f"w = {plain:.2f}", plain < 0)
    bench.claim("momentum reaches the deep well", "yes", f"w = {carried:.2f}", carried > 0)
    rises = int((np.diff(results["momentum"].history) > 0).sum())
    bench.claim("E rises at times", "yes", f"in {rises} cycles", rises)


def _logistic_map() -> tuple[Floats, Floats]:
    x = np.linspace(0, 1, 50)[:, np.newaxis]
    return x, 4 * x * (1 - x)


@experiment("exp-2.6.2-adaptive-rate", "Rate history")
def adaptive_rate(bench: Bench) -> None:
    """A 1-5-1 network learns the logistic map, from the cautious rate 0.001, with the book's constants."""
    start, (x, d), path = seeded(Network.layered((1, 5, 1)), 0), _logistic_map(), list[Point]()
    adaptive = train(NetworkCost(start, x, d), Descent(step=AdaptiveRate(0.001)), Stop(8000, 0.05), watch=path.append)[
        1
    ]
    fixed = fitted(start, x, d, descent(0.001), 30_000, 0.05)[1]
    rates = [np.linalg.norm(b.w - a.w) / np.linalg.norm(a.gradient) for a, b in pairwise(path)]
    cycles, late = [cycles_to(result, 0.05) for result in (adaptive, fixed)], rates[100:]
    bench.claim("the rate first climbs", "yes", f"to {max(rates[:100]):.3g}", max(rates[:100]) > 3 * rates[0])
    bench.claim(
        "then it cycles; largest over least", "about 7", f"{max(late) / min(late):.1f}", 3 < max(late) / min(late) < 15
    )
    bench.claim("cycles, adaptive and fixed", "several times fewer", listed(cycles, ".0f"), 3 * cycles[0] < cycles[1])
    costs, steps = bench.axes(2)
    draw_histories(costs, {"adaptive": adaptive, "fixed": fixed}, log_cycles=True)
    steps.plot(rates[:400], linewidth=1)
    steps.set(xlabel="cycle", ylabel="rate")


def _race(
    network: Network, x: Floats, d: Floats, trainers: dict[str, str | Method], goal: float, limit: int, seeds: int
) -> dict[str, list[Result]]:
    return {
        name: [fitted(seeded(network, seed), x, d, trainer, limit, goal)[1] for seed in range(seeds)]
        for name, trainer in trainers.items()
    }


def _medians(race: dict[str, list[Result]], goal: float) -> list[float]:
    return [float(np.median([cycles_to(result, goal) for result in results])) for results in race.values()]


@experiment("exp-2.9-logistic", "The logistic map (table 2.2)")
def logistic(bench: Bench) -> None:
    """A 1-5-1 network of sigmoids with a linear output, 50 even samples and the rate 0.01; medians of five starts."""
    trainers: dict[str, str | Method] = {"BFGS": "bfgs", "Moller": "scg", "constant rate": descent(0.01)}
    race = _race(Network.layered((1, 5, 1), "sigmoid"), *_logistic_map(), trainers, 0.01, 12_000, 5)
    table = {
        0.1: (25, 107, 1044),
        0.05: (28, 497, 30408),
        0.03: (32, 683, 57093),
        0.02: (37, 1011, 241557),
        0.01: (39, 4718, 2548570),
    }
    for goal, book in table.items():
        bfgs, moller, plain = ours = _medians(race, goal)
        shown = ", ".join(cycle_count(count, 12_000) for count in ours)
        bench.claim(f"cycles to E = {goal}: BFGS < Moller < constant", listed(book, "d"), shown, bfgs < moller < plain)
    bench.claim(
        "constant rate over BFGS at 0.01",
        "over 100 times",
        f"{min(plain, 12_000) / bfgs:.0f} times or more",
        min(plain, 12_000) > 100 * bfgs,
    )
    draw_histories(bench.axes(), {name: results[0] for name, results in race.items()}, log_cycles=True)


@experiment("exp-2.9-parity", "Five-bit parity")
def parity(bench: Bench) -> None:
    """A 5-5-1 network of tanh neurons with a linear output, codes +-1 and the goal E = 0.05; medians over those of
    nine starts that succeed.
    """
    x = np.array(list(product([-1.0, 1.0], repeat=5)))
    trainers: dict[str, str | Method] = {"BFGS": "bfgs", "Moller": "scg", "constant rate": descent(0.005)}
    race = _race(Network.layered((5, 5, 1)), x, x.prod(axis=1), trainers, 0.05, 5000, 9)
    solved = {
        name: [result for result in results if result.cost <= 0.05] or results[:1] for name, results in race.items()
    }
    bfgs, moller, plain = ours = _medians(solved, 0.05)
    bench.claim(
        "cycles: BFGS < Moller < constant",
        "253, 642, 18451",
        ", ".join(cycle_count(n, 5000) for n in ours),
        bfgs < moller < plain,
    )
    successes = [sum(result.cost <= 0.05 for result in results) for results in race.values()]
    bench.claim("starts that succeed, of nine", "each can", listed(successes, "d"), all(successes))
    draw_histories(bench.axes(), {name: results[0] for name, results in solved.items()}, log_cycles=True)


@experiment("exp-2.9-encoder", "Encoders (table 2.3)")
def encoder(bench: Bench) -> None:
    """Sigmoid neurons and one line search for both methods, to a mean squared error of 0.01; medians of 15 starts.
    The book gives no coding of the targets, and the order depends on it: 0 and 1 draw the variable metric into
        saturation.
    """
    trainers: dict[str, str | Method] = {"variable metric": "bfgs", "conjugate gradients": "cg"}
    for axes, (size, book) in zip(bench.axes(2), {10: "159, 547", 15: "239, 1134"}.items(), strict=True):
        network, goal, x = Network.layered((size, 5, size), "sigmoid", "sigmoid"), 0.01 * size**2 / 2, np.eye(size)
        for low in (0, 0.05):
            race = _race(network, x, low + (1 - 2 * low) * x, trainers, goal, 300, 15)
            ours = _medians(race, goal)
            what = f"{size}-5-{size}, targets {low:g} and {1 - low:g}: variable metric < conjugate gradients"
            bench.claim(what, book, ", ".join(cycle_count(count, 300) for count in ours), ours[0] < ours[1])
        draw_histories(axes, {name: sorted(results, key=lambda r: len(r.history))[7] for name, results in race.items()})
        axes.set(title=f"{size}-5-{size}, targets 0.05 and 0.95")


@experiment("exp-2.10-jog-spirals", "Jogging on two spirals")
def jog_spirals(bench: Bench) -> None:
    """A 2-10-1 network on 100 points of the spirals, trained by Levenberg-Marquardt until it stalls,
    then jogged by +-2.
    """
    x, d = two_spirals(50)
    start, stalls = seeded(Network.layered((2, 10, 1)), 0), list[Result]()

    def local(w: Floats) -> Result:
        stalls.append(
            train(NetworkCost(start.with_parameters(w), x / 3, d), "lm", Stop(1000, 0.05, patience=20, progress=0.02))[
                1
            ]
        )
        return stalls[-1]

    result = jog(local, start.parameters, 2.0, jogs=8)
    first, last = stalls[0].cost, result.cost
    bench.claim("E at the first stall, and after jogs", "falls", listed([first, last]), last < first)
    bench.claim("the last E", "about 0", f"{last:.3g}", last < 0.1)
    spikes = sum(after.history[0] > 2 * after.cost for after in stalls[1:])
    bench.claim(
        "jogs that give a spike and a recovery", "each", f"{spikes} of {len(stalls) - 1}", 0 < spikes == len(stalls) - 1
    )
    draw_histories(bench.axes(), {"with jogs": result})


@experiment("exp-2.10-annealing-graph", "Annealing a 500-node graph partition")
def annealing_graph(bench: Bench) -> None:
    """A random graph of mean degree 5. The cost is the edges cut,
    plus 0.05 times the squared difference of the halves.
    """
    n, rng = 500, np.random.default_rng(0)
    edges = np.triu(rng.random((n, n)) < 0.01, 1)
    # A partition, and each node's neighbours, are the bits of an integer.
    neighbours = [sum(1 << int(j) for j in np.flatnonzero(row)) for row in edges | edges.T]
    degrees, start = [mask.bit_count() for mask in neighbours], (1 << n // 2) - 1
    cut = float(edges[: n // 2, n // 2 :].sum())

    def move(state: int, cost: float, chance: random.Random) -> tuple[int, float]:
        i = int(chance.random() * n)
        leaving = 2 * (state >> i & 1) - 1
        gain = 2 * (state & neighbours[i]).bit_count() - degrees[i]
        return state ^ 1 << i, cost + leaving * gain + 0.2 * (1 - leaving * (2 * state.bit_count() - n))

    shares = (0.03, 0.4, 0.9)
    heat = [starting_temperature(move, start, cut, share) for share in shares]
    runs = [anneal(move, start, cut, temperature, 16 * n) for temperature in heat]
    cold, warm, hot = (run.cost for run in runs)
    bench.claim(
        "cost from an acceptance of 0.03, 0.4, 0.9",
        "no gain past 0.3",
        listed([cold, warm, hot], ".0f"),
        hot > 0.96 * warm and cold > warm,
    )
    coarse = anneal(move, start, cut, heat[1], 128 * n, cooling=0.6634)
    tails = [sum(tried for _, _, tried, cost in run.levels if cost < 1.01 * run.cost) for run in (coarse, runs[1])]
    bench.claim(
        "moves in the flat tail, (0.6634, 128 n) and (0.95, 16 n)",
        "nearly halved",
        listed(tails, ",d"),
        tails[1] < 0.7 * tails[0],
    )
    axes = bench.axes()
    for name, run in {"(0.95, 16 n), hot start": runs[2], "(0.95, 16 n)": runs[1], "(0.6634, 128 n)": coarse}.items():
        _, _, tried, costs = np.transpose(run.levels)
        axes.plot(np.cumsum(tried) / 1000, costs, ".-", label=name, markersize=3)
    axes.set(xlabel="thousands of moves", ylabel="cost")
    axes.legend()
