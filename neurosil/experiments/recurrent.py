"""Chapter 6: memories, and trained recurrent networks."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from scipy.optimize import approx_fprime

from neurosil import flows
from neurosil.algorithms import BAM, ElmanClassifier, Hamming, Hopfield, RCCClassifier, RTRNClassifier
from neurosil.algorithms.optimise import Stop, minimise
from neurosil.algorithms.recurrent.continuous import ContinuousNetwork
from neurosil.algorithms.recurrent.hopfield import CapacityWarning
from neurosil.algorithms.recurrent.pineda import SteadyStateCost
from neurosil.algorithms.recurrent.storage import bipolar, bit_error_rate, crosstalk
from neurosil.core.records import Floats
from neurosil.experiments.common import Bench, descent, draw_histories, experiment, listed, plane
from neurosil.files.patterns import read_patterns


@contextmanager
def _overloading() -> Iterator[None]:
    with warnings.catch_warnings(action="ignore", category=CapacityWarning):
        yield


def _flipped(rows: Any, flips: int, rng: np.random.Generator) -> Floats:
    return np.where(rng.random(rows.shape).argsort(axis=1) < flips, -1.0, 1.0) * rows


@experiment("exp-6.1-phase-portrait", "Energy of two coupled neurons")
def phase_portrait(bench: Bench) -> None:
    """W12 = W21 = 1, a gain of 1.6 and no bias. Sixteen runs start on a circle."""
    network, angles = ContinuousNetwork(1 - np.eye(2), np.zeros(2), 1.6), np.arange(16) * np.pi / 8 + 0.2
    states = network.trajectory(np.column_stack([np.cos(angles), np.sin(angles)]), np.linspace(0, 25, 250))
    v, (ticks, points) = network.outputs(states), plane(-0.999, 0.999, 201)
    energies, landscape = network.energy(v), network.energy(points)
    rise, above = np.diff(energies, axis=0).max(), energies[-1].max() - landscape.min()
    bench.claim("largest rise of E along a run", "none", f"{max(rise, 0):.1g}", rise < 1e-9)
    bench.claim("last E above the grid's least", "0", f"{max(above, 0):.1g}", above < 1e-4)
    axes = bench.axes()
    axes.contour(ticks, ticks, landscape.reshape(len(ticks), -1), 30, colors="0.75", linewidths=0.6)
    axes.plot(v[:, :, 0], v[:, :, 1], "C0", linewidth=1)
    axes.plot(*v[-1].T, "C1o")
    axes.set(aspect="equal", xlabel="V1", ylabel="V2")


@experiment("exp-6.2.1-capacity", "Hebbian capacity (table 6.1)")
@_overloading()
def capacity(bench: Bench) -> None:
    """Random patterns in 600 neurons. A pattern is held if recall from it ends with under 3% of its bits wrong."""
    rng, n = np.random.default_rng(0), 600
    table = {0.105: 0.001, 0.138: 0.0036, 0.185: 0.01, 0.37: 0.05}
    measured = []
    for load, book in table.items():
        sets = rng.choice([-1.0, 1.0], (24, round(load * n), n))
        measured.append(np.mean([crosstalk(x) > (n - 1) / n for x in sets]))
        ours = np.array([bit_error_rate(load), measured[-1]])
        bench.claim(f"bit error at p/N = {load}: formula, one step", book, listed(ours), np.allclose(ours, book, 0.2))

    def held(load: float) -> float:
        x = rng.choice([-1, 1], (round(load * n), n))
        return float(((Hopfield("hebb").fit(x).recall(x).states != x).mean(axis=1) < 0.03).mean())

    loads = np.arange(0.08, 0.225, 0.02)
    shares = [held(load) for load in loads]
    edge = shares[1], shares[3], shares[6]
    bench.claim("held at 0.10, 0.14, 0.20", "collapse near 0.14", listed(edge), edge[0] > 0.95 > edge[1] > 2 * edge[2])
    (errors, recall), dense = bench.axes(2), np.linspace(0.08, 0.4)
    errors.semilogy(dense, bit_error_rate(dense), label="formula")
    errors.plot(list(table), measured, "o", label="one step")
    errors.set(xlabel="p / N", ylabel="bit error")
    errors.legend()
    recall.plot(loads, shares, "o-")
    recall.set(xlabel="p / N", ylabel="share of patterns held")


@experiment("exp-6.2.3-digits", "Ten digits of 7 x 7 pixels")
@_overloading()
def digits(bench: Bench) -> None:
    """These bitmaps stand in for the book's. Recall is synchronous, from 2,000 probes with 8 wrong pixels."""
    x, source = read_patterns(Path(flows.__file__).with_name("digits.txt")).bits, np.arange(2000) % 10
    probes = _flipped(x[source], 8, np.random.default_rng(0))
    memories = {name: Hopfield(name).fit(x) for name in ("hebb", "projection", "delta")}
    for (name, memory), book in zip(memories.items(), (0, 10, 10), strict=True):
        bench.exactly(f"clean digits held, {name}", book, int((memory.predict(x) == np.arange(10)).sum()))
    for zeroed, book in ((False, 78), (True, 93)):
        share = 100 * np.mean(Hopfield(zero_diagonal=zeroed).fit(x).predict(probes) == source)
        what = f"restored, projection with {'no' if zeroed else 'its'} diagonal"
        bench.claim(what, f"about {book}%", f"{share:.1f}%", abs(share - book) < 3)
    rows = {"stored": x, "probe": probes[:10]} | {name: memories[name].recall(probes[:10]).states for name in memories}
    bench.figure.set_size_inches(8, 4.4)
    axes, tiles = bench.figure.subplots(), np.reshape(list(rows.values()), (-1, 10, 7, 7))
    framed = np.pad(tiles, [(0, 0), (0, 0), (1, 1), (1, 1)], constant_values=-1)
    axes.imshow(framed.swapaxes(1, 2).reshape(-1, 90), cmap="gray_r")
    axes.set(xticks=[], yticks=4 + 9 * np.arange(len(rows)), yticklabels=list(rows))
    axes.grid(False)


@experiment("exp-6.3-connections", "Hamming against Hopfield")
def connections(bench: Bench) -> None:
    """Ten random patterns of 100 bits, and 300 probes at each level of noise."""
    rng, source, levels = np.random.default_rng(0), np.arange(300) % 10, np.arange(0, 50, 5)
    x = rng.choice([-1, 1], (10, 100))
    hopfield, hamming = Hopfield("hebb").fit(x), Hamming().fit(x)
    bench.exactly("Hopfield's weights", 10_000, hopfield.weights_.size)
    bench.exactly("Hamming's weights", 1_100, hamming.patterns_.size + len(hamming.patterns_) ** 2)
    probes = [_flipped(x[source], flips, rng) for flips in levels.tolist()]
    shares = np.array([[np.mean(net.predict(rows) == source) for net in (hamming, hopfield)] for rows in probes])
    lead = shares[:, 0] - shares[:, 1]
    bench.claim("Hamming's lead in recall: least, most", "never behind", listed([min(lead), max(lead)]), min(lead) >= 0)
    axes = bench.axes()
    axes.plot(levels, shares, "o-", label=["Hamming", "Hopfield"])
    axes.set(xlabel="wrong bits of 100", ylabel="share recalled")
    axes.legend()


@experiment("exp-6.4.2-bam", "Three pairs in a BAM")
@_overloading()
def three_pairs(bench: Bench) -> None:
    """The book's pairs and matrices."""
    x, y = (
        bipolar(np.array([[int(bit) for bit in word] for word in words.split()]))
        for words in ("100111000 011100111 101011011", "111000010 100000001 010100101")
    )
    printed = {
        "plain": "-1 3 1 1 -1 -1 1 1 -1; 1 -3 -1 -1 1 1 -1 -1 1; -1 -1 -3 1 -1 -1 1 -3 3; 3 -1 1 -3 -1 -1 -3 1 -1",
        "multiple": "-1 5 3 1 -1 -1 1 3 -3; 1 -5 -3 -1 1 1 -1 -3 3; -1 -3 -5 1 -1 -1 1 -5 5; 5 -1 1 -5 -3 -3 -5 1 -1",
    }
    plain, corrected = memories = [BAM(rule).fit(x, y) for rule in printed]
    for axes, memory, rows in zip(bench.axes(2), memories, printed.values(), strict=True):
        book = np.array([row.split() for row in rows.split(";")], float)[[0, 1, 2, 3, 0, 0, 1, 2, 2]]
        bench.exactly(f"entries of the {memory.rule} W as printed", 81, int((memory.weights_ == book).sum()))
        bench.figure.colorbar(axes.imshow(memory.weights_, cmap="RdBu_r", vmin=-5, vmax=5))
        axes.set(title=f"{memory.rule} W", xlabel="bit of y", ylabel="bit of x")
        axes.grid(False)
    end_x, end_y = np.split(plain.recall(x[1]).states[0], 2)
    bench.exactly("y recalled from x2", [1, -1, -1, -1, 1, 1, -1, -1, 1], end_y.tolist())
    energies = [int(plain.energy(end_x, end_y)), int(plain.energy(x[1], y[1]))]
    bench.exactly("its energy, and the stored pair's", [-75, -71], energies)
    bench.exactly("times that each pair is counted", [2, 2, 1], corrected.counts_.tolist())
    bench.exactly("pairs that the corrected W recalls", [0, 1, 2], corrected.predict(x).tolist())


@experiment("exp-6.4.3-tank", "A picture and its caption")
@_overloading()
def tank(bench: Bench) -> None:
    """Five pairs of 288 and 280 bits, each a common background with an eighth of its bits changed. Each of the 100
    probes has 15 wrong bits.
    """
    rng, source = np.random.default_rng(0), np.arange(100) % 5
    x, y = (_flipped(np.tile(rng.choice([-1, 1], n), (5, 1)), n // 8, rng) for n in (288, 280))
    probes, thresholds = _flipped(x[source], 15, rng), np.arange(5, 200, 10)
    plain = np.mean(BAM("plain").fit(x, y).predict(probes) == source)
    shares = np.array([np.mean(BAM(eps=eps).fit(x, y).predict(probes) == source) for eps in thresholds.tolist()])
    window = thresholds[shares == 1]
    bench.claim("recalled by the plain BAM", "fails", f"{plain:.0%}", plain < 0.5)
    inside = len(window) and thresholds[0] < window[0] and window[-1] < thresholds[-1]
    bench.claim("eps that recalls all", "30 to 110", f"{window[0]} to {window[-1]}" if len(window) else "none", inside)
    axes = bench.axes()
    axes.plot(thresholds, shares, "o-", label="augmented")
    axes.axhline(plain, color="C1", label="plain")
    axes.set(xlabel="eps", ylabel="share recalled")
    axes.legend()


@experiment("exp-6.7-adjoint", "Small recurrent networks")
def adjoint(bench: Bench) -> None:
    """Both of the book's graphs are fully wired here, and learn three random patterns by plain descent. The networks
    for sequences learn the XOR of the two inputs before the present one, from 300 steps, and are tested on 200 more.
    """
    rng, results = np.random.default_rng(0), {}
    for name, inputs, outputs in (("five", [1, 1, 0, 1, 0], [3, 4]), ("three", [1, 1, 1], [0, 1, 2])):
        theta, d = rng.uniform(-1, 1, (3, len(inputs))) * inputs, rng.uniform(-0.6, 0.6, (3, len(outputs)))
        cost = SteadyStateCost(~np.eye(len(inputs), dtype=bool), outputs, theta, d)
        start = rng.uniform(-0.3, 0.3, cost.wiring.sum())
        error = np.abs(cost.gradient(start) - approx_fprime(start, cost.value, 1e-6)).max()
        bench.claim(f"{name} neurons: gradient less finite differences", "0", f"{error:.1g}", error < 1e-4)
        results[f"{name} neurons"] = result = minimise(cost, start, descent(0.1), Stop(100))
        ends = result.history[0], result.history[-1]
        bench.claim(f"{name} neurons: first and last E", "falls", listed(ends), (np.diff(result.history) < 0).all())
    bits = rng.integers(2, size=(500, 1))
    target = np.ravel(np.roll(bits, 1) ^ np.roll(bits, 2))
    networks = {"RTRN": RTRNClassifier(4), "Elman": ElmanClassifier(5), "RCC": RCCClassifier(6, cand_epochs=40)}
    right = {
        name: np.mean((network.fit(bits[:300], target[:300]).predict(bits) == target)[300:])
        for name, network in networks.items()
    }
    for name in ("RTRN", "Elman"):
        bench.claim(f"delayed XOR, {name}", "(added) learns it", f"{right[name]:.0%}", right[name] == 1)
    costs, sequences = bench.axes(2)
    draw_histories(costs, results)
    sequences.bar(list(right), list(right.values()))
    sequences.set(ylabel="delayed XOR, share right")
