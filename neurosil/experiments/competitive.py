"""Chapter 8: competitive learning, maps, Sammon's projection, the vector codec and load profiles."""

from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from neurosil.algorithms.applications.compression import psnr
from neurosil.algorithms.applications.load import mape
from neurosil.algorithms.competitive.codec import VectorCodec, vector_ratio
from neurosil.algorithms.competitive.estimators import Codebook, KohonenMap, NeuralGas, VectorQuantiser
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.measures import METRICS, onto_sphere, quantisation_error, unit_length, winners
from neurosil.algorithms.competitive.profiles import ProfileForecaster, day_types, load_profiles, whole_days
from neurosil.algorithms.competitive.sammon import sammon
from neurosil.core.errors import InputError
from neurosil.core.records import Floats
from neurosil.experiments.common import Bench, experiment, listed, photographs, plane, show_grey
from neurosil.files.series import read_hourly
from neurosil.report.maps import draw_hits, draw_mesh, draw_points, draw_u_matrix

_SHAPES = ("gaussian", "rectangular")


def _online(shape: Any, steps: int, **settings: Any) -> KohonenMap:
    return KohonenMap(shape, steps=steps, standardise=False, **{"init": "random", **settings})


def _snapshots(network: Codebook, stream: Floats, start: Floats, stops: Any) -> list[Floats]:
    """The weights at the start, and after each number of rows in `stops`."""
    network.set_params(init=start, steps=len(stream), standardise=False)
    return [start, *(network.partial_fit(part).weights_ for part in np.split(stream, stops)[: len(stops)])]


def _mesh(axes: Any, x: Floats, weights: Floats, lattice: Lattice | None, title: str) -> None:
    draw_points(axes, x[:3000], size=2)
    draw_mesh(axes, weights, lattice)
    axes.set_title(title)


@experiment("exp-8.1.1-metrics", "Winner regions under four measures")
def metrics(bench: Bench) -> None:
    """A 5 x 5 map on a square about the origin, 2,500 steps. The rows are normalised by an extra coordinate; under
    "cosine" the weights are normalised too.
    """
    x, (ticks, grid) = np.random.default_rng(0).uniform(-1, 1, (2500, 2)), plane(-1, 1, 120)
    bench.figure.set_size_inches(13, 6)
    for normalised, row in enumerate(bench.figure.subplots(2, len(METRICS))):
        rows, probes = (onto_sphere(points, 2)[0] if normalised else points for points in (x, grid))
        for axes, metric in zip(row, METRICS, strict=True):
            network = _online((5, 5), len(x), metric=metric, radius=(2.5, 0.3)).fit(rows)
            places, regions = network.weights_[:, :2] * (1 + normalised), network.predict(probes)
            homes = network.predict(onto_sphere(places, 2)[0] if normalised else places)
            inside = np.bincount(homes, minlength=25)[np.unique(regions)]
            crowded, title = metric == "dot" and not normalised, f"{metric}, {'normalised' if normalised else 'raw'}"
            if normalised or metric != "cosine":
                bench.claim(
                    f"{title}: neurons in a region",
                    "0 to 4" if crowded else "1 in each of 25",
                    f"{inside.min()} to {inside.max()} in each of {len(inside)}",
                    inside.max() > 1 if crowded else len(inside) == 25 and (inside == 1).all(),
                )
            axes.pcolormesh(ticks, ticks, (7 * regions % 20).reshape(len(ticks), -1), cmap="tab20", alpha=0.5)
            draw_mesh(axes, places)
            axes.set_title(title)


@experiment("exp-8.1.3-dimension", "Disorder against iterations")
def dimension(bench: Bench) -> None:
    """A 30 x 30 map, the dot product, and 3,000 rows uniform in +-1. The radius falls from 10 to 2."""
    lattice, stops, curves = Lattice(30, 30), np.arange(300, 3001, 300), {}
    for axes, size in zip(bench.axes(2), (3, 200), strict=True):
        rng = np.random.default_rng(0)
        x, start = rng.uniform(-1, 1, (stops[-1], size)), rng.uniform(-1, 1, (len(lattice), size))
        for name, rows, first in (("raw", x, start), ("normalised", unit_length(x), unit_length(start))):
            network = KohonenMap((30, 30), radius=(10, 2), metric="dot")
            curves[size, name] = [lattice.disorder(w) for w in _snapshots(network, rows, first, stops)]
            axes.plot([0, *stops], curves[size, name], label=name)
        axes.set(title=f"N = {size}", xlabel="iteration", ylabel="disorder", ylim=0)
        axes.legend()
    raw, unit = curves[3, "raw"], curves[3, "normalised"]
    bench.claim("N = 3, raw: first and last disorder", "it does not fall", listed(raw[::10]), raw[-1] >= raw[0])
    bench.claim("N = 3, normalised", "it falls", listed(unit[::10]), unit[-1] < unit[0])
    ends = curves[200, "raw"][-1], curves[200, "normalised"][-1]
    bench.claim("N = 200: last disorder, raw and normalised", "close", listed(ends), max(ends) < 1.25 * min(ends))


@experiment("exp-8.1.4-conscience", "Disorder against dimension")
def conscience(bench: Bench) -> None:
    """An 8 x 8 map, the dot product, and rows uniform in +-1: 5,000 iterations where the book has 20,000."""
    sizes, cases = (3, 6, 15, 50), ("raw", "normalised", "raw, pmin 0.75")
    table = np.empty((len(sizes), len(cases)))
    for i, size in enumerate(sizes):
        x = np.random.default_rng(0).uniform(-1, 1, (5000, size))
        for j, (rows, least) in enumerate([(x, 0), (unit_length(x), 0), (x, 0.75)]):
            network = _online((8, 8), len(x), metric="dot", conscience=least).fit(rows)
            table[i, j] = network.lattice_.disorder(network.weights_)
    for size, row in zip(sizes, table, strict=True):
        best, found = cases[1 if size < 10 else 2], cases[row.argmin()]
        bench.claim(f"N = {size}: least disorder", best, f"{found} ({listed(row)})", found == best)
    worst = [cases[k] for k in table.argmax(axis=1)]
    bench.claim("most disorder at each N", "raw", ", ".join(worst), set(worst) == {"raw"})
    axes = bench.axes()
    axes.semilogx(sizes, table, "o-", label=list(cases))
    axes.set_xticks(sizes, map(str, sizes))
    axes.minorticks_off()
    axes.set(xlabel="dimension N", ylabel="disorder", ylim=0)
    axes.legend()


@experiment("exp-8.2.5-fifteen-clusters", "Comparing the algorithms")
def clusters(bench: Bench) -> None:
    """Fifteen unit squares, at random places of a 6 x 6 grid of pitch 1.5. All four algorithms take the book's
    schedules, the same random start and the same 100,000 rows; the map is 6 x 10. E0 = 1 / 24.
    """
    compare_on_clusters(bench, 0)


def compare_on_clusters(bench: Bench, seed: int) -> None:
    rng, stops = np.random.default_rng(seed), np.arange(5000, 100_001, 5000)
    centres = 1.5 * np.column_stack(np.divmod(rng.permutation(36)[:15], 6)) + 0.5
    stream, held = (centres[rng.integers(15, size=n)] + rng.uniform(-0.5, 0.5, (n, 2)) for n in (stops[-1], 6000))
    start = rng.uniform(0, 8.5, (60, 2))
    networks = {
        "neural gas": NeuralGas(60),
        "winner takes all": VectorQuantiser(60),
        "Kohonen": KohonenMap((6, 10), radius=(2, 0.01)),
        "soft competition": VectorQuantiser(60, "soft"),
    }
    runs = {name: _snapshots(network, stream, start, stops) for name, network in networks.items()}
    excess = np.array([[quantisation_error(held, w) for w in run] for run in runs.values()]) * 24 - 1
    bench.claim(
        f"last (E - E0) / E0 of {', '.join(runs)}",
        "the gas is lowest",
        listed(excess[:, -1]),
        excess[:, -1].argmin() == 0,
    )
    reached = [stops[row[1:] < 0.5][0] if row[1:].min() < 0.5 else np.inf for row in excess]
    bench.claim(
        "iterations to come within 50% of E0",
        "the gas is fastest",
        ", ".join(f"{k:.0f}" if k < np.inf else "never" for k in reached),
        reached[0] < min(reached[1:]),
    )
    shares = np.bincount(winners(runs["neural gas"][-1], centres), minlength=15)
    bench.exactly("clusters with four of the gas's neurons", 15, int((shares == 4).sum()))
    bench.figure.set_size_inches(13, 5.6)
    panels = bench.figure.subplot_mosaic("abee;cdee")
    for key, k in zip("abcd", (0, 1, 3, 16), strict=True):
        _mesh(panels[key], held, runs["neural gas"][k], None, f"neural gas, {5000 * k:,} iterations")
    panels["e"].semilogy([0, *stops], np.maximum(excess.T, 1e-3), label=list(runs))
    panels["e"].set(xlabel="iteration", ylabel="(E - E0) / E0")
    panels["e"].legend()


@experiment("exp-8.3-square-map", "Unfolding of a map")
def square_map(bench: Bench) -> None:
    """A 20 x 20 map from a random start, with 20,000 rows. The radius falls from 10 to 0.7."""
    rng, lattice, stops = np.random.default_rng(0), Lattice(20, 20), (300, 6000, 20_000)
    x = rng.random((stops[-1], 2))
    run = _snapshots(KohonenMap((20, 20), radius=(10, 0.7), rate=(0.5, 0.02)), x, rng.random((400, 2)), stops)
    for axes, weights, k in zip(bench.axes(4), run, (0, *stops), strict=True):
        _mesh(axes, x, weights, lattice, f"{k:,} iterations")
    disorder, errors = [lattice.disorder(w) for w in run], [quantisation_error(x[:3000], w) for w in run]
    bench.claim("disorder", "falls", listed(disorder), disorder[-1] < disorder[0] / 2)
    bench.claim("quantisation error", "falls", listed(errors), errors[-1] == min(errors))
    twisted = lattice.topographic_error(run[-1], x[:3000])
    bench.claim("topographic error at the end", "an even grid", f"{twisted:.1%}", twisted < 0.01)


@experiment("exp-8.3-circle-triangle", "Neighbourhood shape")
def circle_triangle(bench: Bench) -> None:
    """10 x 10 maps with 8,000 steps. Both neighbourhoods take the same radius, which falls from 5 to 0.5."""
    x, panels = np.random.default_rng(0).uniform(-1, 1, (16_000, 2)), iter(bench.axes(4))
    shapes = {"disc": x[np.hypot(*x.T) < 1], "triangle": x[2 * np.abs(x[:, 0]) < 1 - x[:, 1]]}
    for name, rows in shapes.items():
        maps = [_online((10, 10), 8000, neighbourhood=shape).fit(rows) for shape in _SHAPES]
        disorder = [network.lattice_.disorder(network.weights_) for network in maps]
        bench.claim(
            f"{name}: disorder, Gaussian and rectangular",
            "the first is clearly lower",
            listed(disorder),
            disorder[0] < 0.9 * disorder[1],
        )
        for network in maps:
            _mesh(next(panels), rows, network.weights_, network.lattice_, network.neighbourhood)


@experiment("exp-8.3-chain-in-square", "A chain filling a square")
def chain_in_square(bench: Bench) -> None:
    """Chains of 100 neurons with 15,000 steps. Both neighbourhoods take the same radius, which falls from 20 to 0.1."""
    x = np.random.default_rng(0).random((15_000, 2))
    chains = [_online(100, len(x), neighbourhood=shape, radius=(20, 0.1), rate=(0.5, 0.02)).fit(x) for shape in _SHAPES]
    lengths = [chain.lattice_.edge_lengths(chain.weights_).sum() for chain in chains]
    errors = [chain.quantisation_error(x) for chain in chains]
    bench.claim("length, Gaussian and rectangular", "the first winds more", listed(lengths), lengths[0] > lengths[1])
    bench.claim("quantisation error", "the first is lower", listed(errors), errors[0] < errors[1])
    for axes, chain in zip(bench.axes(2), chains, strict=True):
        _mesh(axes, x, chain.weights_, chain.lattice_, chain.neighbourhood)


@experiment("exp-8.3-chain-on-curves", "A chain following curves")
def chain_on_curves(bench: Bench) -> None:
    """Chains of 40 neurons take 5,000 steps on one period of a sine, an arc and an S, with noise of 0.02."""
    rng, t = np.random.default_rng(0), np.linspace(-1, 1, 1000)
    curves = {
        "sine": (t, 0.5 * np.sin(np.pi * t)),
        "arc": (np.sin(2.5 * t), np.cos(2.5 * t)),
        "S": (-0.5 * np.sin(1.3 * np.pi * t), 0.5 * np.sign(t) * (1 - np.cos(1.3 * np.pi * t))),
    }
    for axes, (name, coordinates) in zip(bench.axes(3), curves.items(), strict=True):
        curve = np.column_stack(coordinates)
        x = curve + rng.normal(0, 0.02, curve.shape)
        chain = _online(40, 5000, radius=(20, 0.3), rate=(0.5, 0.05)).fit(x)
        along = winners(chain.weights_, curve)
        ordered, farthest = abs(np.sign(np.diff(along)).sum()), np.hypot(*(chain.weights_ - curve[along]).T).max()
        bench.claim(
            name,
            "the chain traces it",
            f"{ordered} of 39 links in order; all neurons within {farthest:.3f}",
            ordered == 39 and farthest < 0.05,
        )
        _mesh(axes, x, chain.weights_, chain.lattice_, name)


@experiment("exp-8.4-sammon-clusters", "Five clusters, 4-D to 2-D")
def sammon_clusters(bench: Bench) -> None:
    """15 points of deviation 0.1 around each vertex of a regular simplex with edges of 1.41."""
    vertices, labels = np.linalg.svd(np.eye(5) - 0.2)[0][:, :4], np.arange(75) % 5
    layout = sammon(vertices[labels] + np.random.default_rng(0).normal(0, 0.1, (75, 4)))
    nearest = cdist(layout.points, layout.points).argsort(axis=1)[:, 1]
    bench.exactly(
        "points whose nearest neighbour in the plane is of their cluster", 75, int(sum(labels[nearest] == labels))
    )
    bench.claim("stress", "falls", listed([layout.history[0], layout.stress]), layout.stress < layout.history[0])
    points, history = bench.axes(2)
    draw_points(points, layout.points, labels, 20)
    history.plot(layout.history)
    history.set(xlabel="iteration", ylabel="stress", ylim=0)


@experiment("exp-8.5.1-image", "Image compression by a codebook", takes="an image to train on")
def image(bench: Bench) -> None:
    """The middle 256 x 256 pixels of scikit-learn's two photographs in grey: the temple to train on and the flower
    unseen. A neural gas learns 4 x 4 frames.
    """
    own, unseen = (
        picture[tuple(slice(max(side // 2 - 128, 0), side // 2 + 128) for side in picture.shape)]
        for picture in photographs(bench)
    )
    original, *panels = bench.axes(3)
    for axes, units in zip(panels, (256, 512), strict=True):
        codec = VectorCodec(units).fit(own)
        restored = [codec.decode(codec.encode(picture)) for picture in (own, unseen)]
        scores, ratio = (psnr(own, restored[0]), psnr(unseen, restored[1])), vector_ratio(4096, 16, units)
        bench.exactly(f"{units} neurons: compression ratio", 8.0, ratio)
        bench.claim(
            f"{units} neurons: PSNR, trained and unseen", "26.2, 26.7; alike", listed(scores), np.ptp(scores) < 1.5
        )
        show_grey(axes, restored[0], f"{units} neurons, {scores[0]:.1f} dB")
    show_grey(original, own, "original")


def _synthetic_load(holidays: list[str]) -> tuple[Floats, np.datetime64]:
    """Two peaks a day: the morning's comes later and lower on days off, and the evening's follows the sunset."""
    start, rng = np.datetime64("1990-01-01T04"), np.random.default_rng(0)
    day, hour = np.arange(5 * 365)[:, np.newaxis], np.arange(4, 28)
    kind = day_types(start.astype("datetime64[D]") + day.astype("timedelta64[D]"), holidays)[1]
    winter, rest = np.cos(2 * np.pi * day / 365.25), np.array([0, 0, 0, 0, 0, 0.5, 0.9, 1.3])[kind]
    morning = (0.3 - 0.16 * rest) * np.exp(-np.square((hour - 10 - 1.5 * rest) / 4))
    evening = (0.25 + 0.05 * winter) * np.exp(-np.square((hour - 19 + 1.2 * winter) / 3))
    load = 12_000 * (1 + 0.15 * winter - 0.06 * rest) * (1 + morning + evening)
    return (load * rng.normal(1, 0.02, day.shape) * rng.normal(1, 0.01, load.shape)).ravel(), start


@experiment("exp-8.5.3-load", "Load profiles", takes="a table of times and hourly loads")
def load(bench: Bench) -> None:
    """A 10 x 10 map learns all but the last year, which is then forecast. The Polish data is lost, so the load is five
    years of two daily peaks that move with the season and the kind of day, with 1% noise. Each day's mean and deviation
    are taken as known, for the baseline too: a linear forecast from the profiles of one day and one week before.
    """
    dates = () if bench.data else ("01-01", "05-01", "05-03", "08-15", "11-01", "11-11", "12-25", "12-26")
    holidays = [f"{year}-{date}" for year in range(1990, 1995) for date in dates]
    series, start = read_hourly(bench.data, bench.progress) if bench.data else _synthetic_load(holidays)
    days, when = whole_days(series, start)
    if len(days) < 2 * 365:
        raise InputError(f"{bench.data} has {len(days)} days. The experiment needs a year to learn and one to test on.")
    forecaster = ProfileForecaster(holidays=holidays).fit(days[:-365].ravel(), when[0] + np.timedelta64(4, "h"))
    (profiles, means, deviations), network = load_profiles(days), forecaster.map_
    forecast = forecaster.predict(when[-365:], means[-365:], deviations[-365:])
    before = np.column_stack([profiles[6:-1], profiles[:-7], np.ones(len(days) - 7)])
    linear = before[-365:] @ np.linalg.lstsq(before[:-365], profiles[7:-365])[0]
    errors = [mape(days[-365:], found) for found in (forecast, linear * deviations[-365:, None] + means[-365:, None])]
    bench.claim("MAPE in %, the map and a linear forecast", "1.5, 2.5", listed(errors), errors[0] < errors[1])
    kinds = np.maximum(day_types(when[:-365], holidays)[1] - 4, 0)
    votes = np.array([np.bincount(network.labels_[kinds == kind], minlength=100) for kind in range(4)])
    pure = votes.max(axis=0).sum() / votes.sum()
    bench.claim("days in an area of their own kind", "four areas", f"{pure:.0%}", pure > 0.95)
    thursdays = np.repeat(np.arange(100), forecaster.counts_[0, 3])
    spread = [network.lattice_.positions[units].std(axis=0) for units in (thursdays, network.labels_)]
    bench.claim(
        "spread on the map of January's Thursdays, and of all days",
        "neighbouring classes",
        listed(np.linalg.norm(spread, axis=1)),
        np.linalg.norm(spread[0]) < np.linalg.norm(spread[1]) / 2,
    )
    areas, week = bench.axes(2)
    bench.figure.set_size_inches(12, 4.6)
    draw_u_matrix(areas, network.lattice_, network.weights_)
    names = np.array(["working day", "Saturday", "Sunday", "holiday"])
    draw_hits(areas, network.lattice_, network.labels_, names[kinds])
    areas.legend(loc="upper center", bbox_to_anchor=(0.5, 0), ncols=4, markerscale=3, columnspacing=0.5)
    week.plot(np.column_stack([days[-365:-358].ravel(), forecast[:7].ravel()]), label=["load", "forecast"])
    week.lines[1].set_linestyle("--")
    week.set(xlabel=f"hours from {when[-365]} 04:00", ylabel="load")
    week.legend(loc="upper center", bbox_to_anchor=(0.5, 1.1), ncols=2)
