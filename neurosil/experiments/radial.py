"""Chapter 5: radial networks."""

import time

import numpy as np

from neurosil.algorithms import MLPRegressor, RBFClassifier, RBFRegressor
from neurosil.algorithms.optimise import METHODS
from neurosil.algorithms.radial.centres import random_centres
from neurosil.algorithms.radial.layer import RadialLayer, interpolate, output_weights, separable
from neurosil.algorithms.radial.selection import RadialCost, grow_and_prune
from neurosil.core.records import Floats
from neurosil.experiments.common import Bench, experiment, listed, plane


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


@experiment("exp-5.1-regularisation", "Too many basis functions")
def regularisation(bench: Bench) -> None:
    """One Gaussian of width 0.07 on each of 25 samples of a sine, with noise of deviation 0.25."""
    x, dense = (np.linspace(0, 1, count)[:, np.newaxis] for count in (25, 300))
    d = np.sin(2 * np.pi * x) + np.random.default_rng(0).normal(0, 0.25, x.shape)
    ridges = np.geomspace(1e-7, 100, 19)
    fits = [interpolate(x, d, 0.07, ridge=ridge) for ridge in ridges]
    train = [_rms(layer(x) @ w - d) for layer, w, _ in fits]
    test = [_rms(layer(dense) @ w - np.sin(2 * np.pi * dense)) for layer, w, _ in fits]
    conditions, best = [fit[2] for fit in fits], int(np.argmin(test))
    bench.claim("training error", "rises with lambda", listed(train[::6]), (np.diff(train) > 0).all())
    bench.claim("test error", "least inside", listed([test[0], test[best], test[-1]]), 0 < best < len(ridges) - 1)
    bench.claim("condition number", "falls", listed(conditions[::6]), (np.diff(conditions) < 0).all())
    curves, errors = bench.axes(2)
    curves.plot(x, d, "k.", label="samples")
    for k in (0, best):
        curves.plot(dense, fits[k][0](dense) @ fits[k][1], label=f"lambda = {ridges[k]:.1g}")
    curves.set(xlabel="x", ylabel="y")
    errors.semilogx(ridges, np.column_stack([train, test]), label=["training", "against the sine"])
    errors.set(xlabel="lambda", ylabel="RMS error")
    curves.legend()
    errors.legend()


@experiment("exp-5.2-basis-shapes", "Radial units and their boundaries")
def basis_shapes(bench: Bench) -> None:
    """A disc of radius 1 against the ring around it. Linear programming tries every weight of the one unit."""
    ticks, points = plane(-2, 2, 40)
    for axes, basis in zip(bench.axes(4), ("gaussian", "inverse-multiquadric", "multiquadric", "cubic"), strict=True):
        heights = RadialLayer.of([[0, 0]], 1.0, basis)(points).reshape(len(ticks), -1)
        bench.figure.colorbar(axes.contourf(ticks, ticks, heights, 12), shrink=0.6)
        axes.set(title=basis, aspect="equal", xlabel="x1", ylabel="x2")
    signs, ones = np.where(np.linalg.norm(points, axis=1) < 1, 1, -1), np.ones((len(points), 1))
    radial = RadialLayer.of([[0, 0]], 1.0)(points)
    bench.exactly("one radial unit separates them", True, separable(np.hstack([ones, radial]), signs))
    bench.exactly("one sigmoid unit separates them", False, separable(np.hstack([ones, points]), signs))


@experiment("exp-5.3.3-rbf-vs-hrbf", "Round against stretched units")
def rbf_against_hrbf(bench: Bench) -> None:
    """Three classes of two Gaussian clusters in ten dimensions, each axis with a deviation from 0.2 to 3. Both
    networks train centres, widths and weights by gradient, on 600 rows, and are tested on 2,400.
    """
    rng, sizes = np.random.default_rng(0), (3, 6, 12, 24)
    means, spreads = rng.normal(0, 0.6, (6, 10)), np.exp(rng.uniform(np.log(0.2), np.log(3), (6, 10)))
    cluster = rng.integers(6, size=3000)
    x, y = rng.normal(means[cluster], spreads[cluster]), cluster % 3

    def error(norm: str, units: int) -> float:
        network = RBFClassifier(units, norm=norm, max_iter=40).fit(x[:600], y[:600])
        return 100 * (1 - network.score(x[600:], y[600:]))

    plain, stretched = (np.array([error(norm, units) for units in sizes]) for norm in ("euclidean", "diagonal"))
    both = f"{listed(stretched)}% against {listed(plain)}%"
    bench.claim(f"HRBF's error with {listed(sizes, 'd')} units", "lower than RBF's", both, (stretched < plain).all())
    enough = next((units for units, e in zip(sizes, stretched, strict=True) if e <= plain[-1]), np.inf)
    bench.claim("units for RBF's last error", "120 against 160", f"{enough} against {sizes[-1]}", enough < sizes[-1])
    axes = bench.axes()
    axes.plot(sizes, np.column_stack([plain, stretched]), "o-", label=["RBF", "HRBF"])
    axes.set(xlabel="units", ylabel="test error, %", ylim=0)
    axes.legend()


@experiment("exp-5.3.5-grow-prune", "Growing and pruning from three sizes")
def grow_prune(bench: Bench) -> None:
    """200 random points of (x1**2 - x2**2) sin(x1 / 2) on [-3, 3] squared, to a mean squared error of 0.02."""
    rng = np.random.default_rng(0)
    x = rng.uniform(-3, 3, (200, 2))
    d = (x[:, :1] ** 2 - x[:, 1:] ** 2) * np.sin(x[:, :1] / 2)
    (sizes, errors), ends = bench.axes(2), []
    for start in (1, 10, 26):
        layer = RadialLayer.of(random_centres(x, start, rng), 1.5)
        history = np.array(grow_and_prune(layer, output_weights(layer, x, d, 0.1), x, d, 0.02)[2])
        cycles = 25 * np.arange(1, len(history) + 1)
        sizes.plot(cycles, history[:, 0], ".-", label=f"from {start}")
        errors.semilogy(cycles, history[:, 1], ".-")
        ends.append(history[-1])
    units, last = np.transpose(ends)
    bench.claim("the last errors", "similar", listed(last), last.max() < 3 * last.min())
    bench.claim("the last sizes", "similar", listed(units), units.max() <= 1.5 * units.min())
    sizes.set(xlabel="cycle", ylabel="units", ylim=0)
    errors.set(xlabel="cycle", ylabel="mean squared error")
    sizes.legend()


def _wave(x: Floats) -> Floats:
    along = x.sum(axis=1) / np.sqrt(x.shape[1])
    return along + 0.5 * np.sin(3 * along)


@experiment("exp-5.4-rbf-vs-mlp", "Radial against sigmoid networks")
def rbf_against_mlp(bench: Bench) -> None:
    """The target is s + sin(3s) / 2 along the diagonal s of a cube, from 400 random rows. Back-propagation is descent
    with momentum for 2,000 cycles. The times are of this run.
    """
    rng = np.random.default_rng(0)
    x, networks = rng.uniform(-2, 2, (400, 1)), {"RBF": RBFRegressor(10), "MLP": MLPRegressor(10, trainer="momentum")}
    networks["MLP"].set_params(max_iter=2000, weight_decay=0, rate=0.1)
    seconds = []
    for network in networks.values():
        began = time.process_time()
        network.fit(x, _wave(x))
        seconds.append(time.process_time() - began)
    bench.claim("time, MLP over RBF", "about 10", f"{seconds[1] / seconds[0]:.0f}", seconds[1] > 5 * seconds[0])

    cost = RadialCost(
        RadialLayer.of(np.linspace(-2, 2, 6)[:, np.newaxis], 0.7), x, _wave(x)[:, np.newaxis], frozen=True
    )
    ends = [cost.minimum(rng.normal(0, 5, (7, 1)), METHODS["bfgs"](0), 300)[2].cost for _ in range(4)]
    bench.claim("output cost from four starts", "one minimum", listed(ends, ".6g"), np.ptp(ends) < 1e-6 * ends[0])

    wide = np.linspace(-6, 6, 241)[:, np.newaxis]
    beyond = wide[np.abs(wide[:, 0]) > 2]
    outside = [_rms(network.predict(beyond) - _wave(beyond)) for network in networks.values()]
    bench.claim("error outside the data, RBF and MLP", "RBF's is larger", listed(outside), outside[0] > outside[1])
    flags = networks["RBF"].novel(x).sum(), networks["RBF"].novel([[-20], [20]]).sum()
    bench.claim("flagged as novel: of 400 known, of 2 far", "0, 2", listed(flags, "d"), flags == (0, 2))

    def units_needed(inputs: int) -> int:
        rows = rng.uniform(-2, 2, (400, inputs))
        return len(RBFRegressor(200, "ols", goal=0.005).fit(rows, _wave(rows)).layer_.q)

    needed = [units_needed(inputs) for inputs in (1, 2, 3, 4)]
    bench.claim("units for 1 to 4 inputs", "grow quickly", listed(needed, "d"), needed[-1] > 4 * needed[0])
    curves, growth = bench.axes(2)
    curves.axvspan(-2, 2, color="0.92", label="data")
    curves.plot(wide, _wave(wide), "k:", label="target")
    for name, network in networks.items():
        curves.plot(wide, network.predict(wide), label=name)
    curves.set(xlabel="x", ylabel="y")
    curves.legend()
    growth.bar(["1", "2", "3", "4"], needed)
    growth.set(xlabel="inputs", ylabel="units for 99.5% of the variance")
