"""Chapter 7: principal components and blind separation."""

from typing import Any

import numpy as np
from sklearn.datasets import load_sample_image

from neurosil.algorithms.applications.compression import psnr, quadtree
from neurosil.algorithms.hebbian import delays, laws
from neurosil.algorithms.hebbian.circuit import Schedule, Separator
from neurosil.algorithms.hebbian.codec import PCACodec
from neurosil.algorithms.hebbian.components import exact_pca
from neurosil.algorithms.hebbian.mixing import matched_correlations, performance_index, two_source_weights
from neurosil.core.errors import InputError
from neurosil.core.records import Floats
from neurosil.experiments.common import Bench, experiment, listed
from neurosil.files.images import read_grey

TWO_MIXING = np.array([[1, 0.6], [0.4, 1]])
THREE_MIXING = np.array([[0.65, -0.61, 0.62], [0.91, 0.90, -0.33], [0.59, 0.76, -0.95]])
FIVE_MIXING = np.array(
    [
        [0.70, 0.15, -0.22, 0.12, -0.48],
        [-0.92, -0.90, 0.27, -0.93, -0.69],
        [-0.40, -0.91, 1.00, -0.78, 0.50],
        [-0.88, 0.99, 0.10, 0.10, 0.29],
        [0.84, -0.33, 0.82, -0.26, -0.51],
    ]
)
#: Of the strongest source's amplitude to the weakest's.
RATIOS = np.array([1, 3, 10, 30, 100, 1e3, 1e4, 1e6, 1e8, 1e10, 1e12, 1e14, 1e16])
#: The performance index under which sources count as separated.
SEPARATED = 0.02


def two_waves(t: Floats) -> Floats:
    return np.array([np.sin(2 * np.pi * 50 * t), np.sign(np.sin(2 * np.pi * 31 * t + 0.3))]).T


def three_waves(t: Floats | float) -> Floats:
    return np.array([np.sin(2 * np.pi * 310 * t), np.sign(np.sin(2 * np.pi * 173 * t)), 457 * t % 1 * 2 - 1]).T


def three_amplitudes(ratio: Floats | float) -> Floats:
    return np.power.outer(ratio, [0, -0.5, -1])


def _stack(axes: Any, times: Floats, signals: Floats, title: str, name: str) -> None:
    """Each signal on a line of its own, scaled to fill it."""
    peaks = np.abs(signals).max(axis=0)
    axes.plot(1000 * times, 0.42 * signals / peaks - np.arange(len(peaks)), linewidth=0.8)
    axes.set_yticks(-np.arange(len(peaks)), [f"{name}{k}\n±{peak:.2g}" for k, peak in enumerate(peaks, 1)])
    axes.set(title=title, xlabel="time, ms")
    axes.locator_params(axis="x", nbins=4)


@experiment("exp-7.2-pca-image", "Image compression by principal components", takes="an image")
def pca_image(bench: Bench) -> None:
    """scikit-learn's photograph of a temple in grey, in 8 x 8 frames with 8-bit codes. Sanger's rule takes one step
    for each frame, 30,000 in all. The ratio counts the basis.
    """
    image = read_grey(bench.data) if bench.data else load_sample_image("china.jpg") @ [0.299, 0.587, 0.114]
    frames, counts = quadtree(image, lambda _: True, 8)[2], (2, 4, 8)
    energy = np.maximum(exact_pca(frames - frames.mean(axis=0), 64)[0], 0)
    exact = [psnr(0, np.sqrt(energy[k:].sum() / 64)) for k in counts]
    quality, ratios, axes = [], [], bench.axes(3)
    for panel, k in zip(axes, counts, strict=True):
        codec = PCACodec(k, mode="online").fit(image)
        restored = codec.decode(compressed := codec.encode(image))
        quality.append(psnr(image, restored))
        ratios.append(codec.ratio(compressed))
        panel.imshow(restored, cmap="gray", vmin=0, vmax=255)
        panel.set(title=f"K = {k}: {quality[-1]:.1f} dB, ratio {ratios[-1]:.1f}", xticks=[], yticks=[])
    bench.figure.set_size_inches(12, 3.4)
    bench.claim("ratio with 2 components", 28, f"{ratios[0]:.1f}", 26 < ratios[0] < 32)
    bench.claim("PSNR with 2, 4 and 8", "rises", listed(quality, ".2f"), (np.diff(quality) > 0).all())
    bench.claim("ratio with 2, 4 and 8", "falls", listed(ratios), (np.diff(ratios) < 0).all())
    bench.claim("PSNR of exact PCA", "about the same", listed(exact, ".2f"), (np.subtract(exact, quality) < 0.2).all())


@experiment("exp-7.3.1-two-sources", "Separating two sources")
def two_sources(bench: Bench) -> None:
    """The book has only the algebra. A 50 Hz sine and a 31 Hz square wave; f is the cube and g is tanh; the rate is
    20/s and decays after 0.5 s; the clock period is 0.2 ms.
    """
    sources, (weights, indices, waves) = two_waves(t := np.arange(10_000, dtype=np.float64) * 2e-4), bench.axes(3)
    runs = {}
    for name, kind in laws.LAWS.items():
        runs[name] = run = Separator(law := kind(), Schedule(20, 0.5, 1 / 3)).clocked(sources @ TWO_MIXING.T, 2e-4)
        index = performance_index(law.unmixing(run.weights), TWO_MIXING, sources.std(axis=0))
        bench.claim(f"{name}: performance index", "tends to 0", f"{index[-1]:.4f}", index[-1] < 0.004)
        indices.semilogy(t[250::500], index.reshape(-1, 500).mean(axis=1), label=name, linewidth=0.8)
    run, solution = runs["herault-jutten"], two_source_weights(TWO_MIXING)[[0, 1], [1, 0]]
    found = run.final_weights[[0, 1], [1, 0]]
    bench.claim("herault-jutten: W12, W21", listed(solution), listed(found, ".4f"), abs(found - solution).max() < 1e-3)
    weights.plot(t, run.weights[:, [0, 1], [1, 0]], label=["W12", "W21"], linewidth=1)
    weights.hlines(solution, 0, 2, "k", ":", linewidth=0.8)
    weights.set(title="Herault-Jutten weights", xlabel="time, s")
    weights.legend()
    indices.set(title="every law", xlabel="time, s", ylabel="performance index, mean over 0.1 s", ylim=(5e-4, 5))
    indices.legend(fontsize=7, ncols=2)
    _stack(waves, t[-500:], run.outputs[-500:], "Herault-Jutten outputs", "y")


def _limit(indices: Floats, no_index: str) -> tuple[float, str]:
    """The last of `RATIOS` before the first failure, and that in words. `no_index` says what a NaN means."""
    passed = int(np.cumprod(indices < SEPARATED).sum())
    limit = RATIOS[passed - 1] if passed else 0
    start = f"separates up to {limit:g}, " if passed else ""
    if passed == len(indices):
        return limit, start + "the largest tried"
    return limit, f"{start}{no_index if np.isnan(indices[passed]) else 'fails'} at {RATIOS[passed]:g}"


def _slow_learning(law: laws.Law, sources: Floats) -> float:
    """The performance index at which the law's mean over the samples comes to rest, or NaN if the solver gives up."""
    x = sources @ THREE_MIXING.T
    try:
        run = Separator(law, Schedule(20)).continuous(lambda _: x, [0, 50], rtol=1e-4, max_evaluations=5000)
    except InputError:
        return np.nan
    return float(performance_index(law.unmixing(run.final_weights), THREE_MIXING, sources.std(axis=0)))


@experiment("exp-7.3.3-three-sources", "Three sources of unequal amplitude")
def three_sources(bench: Bench) -> None:
    """A 310 Hz sine, a 173 Hz square wave and a 457 Hz sawtooth, with the amplitudes 1, 1 / sqrt(ratio) and
    1 / ratio; f is the cube and g is tanh(10 y). The book's law for the rate is lost. Clocked at 0.1 ms for 1.2 s,
    each law gets the better of the rates 20/s and 100/s, which decay after 0.5 s. Slow learning is the law's mean
    over 400 samples, followed by a stiff solver. Sources count as separated at a performance index under 0.02.
    Double precision itself loses a source at a ratio of about 1e15.
    """
    t, amplitudes = np.arange(12_000, dtype=np.float64) * 1e-4, three_amplitudes(RATIOS)
    sources = three_waves(t)[:, np.newaxis] * amplitudes
    x, deviations, (waves, clocked, slow) = sources @ THREE_MIXING.T, sources.std(axis=0), bench.axes(3)
    promised = {"herault-jutten": 100, "cichocki-recurrent": 1e10, "cichocki-moszczynski": 1e8, "cardoso": 1e8}
    for colour, (name, kind) in enumerate(laws.LAWS.items()):
        bench.progress.step(f"Sweeping {name}")
        law = kind("cube", "tanh10")
        runs = [Separator(law, Schedule(rate, 0.5, 1 / 8)).clocked(x, 1e-4) for rate in (20, 100)]
        index = np.fmin(*(performance_index(law.unmixing(r.final_weights), THREE_MIXING, deviations) for r in runs))
        limit, words = _limit(index, "diverges")
        book = f"up to {promised[name]:g}" if name in promised else "separates"
        bench.claim(f"{name}, clocked", book, words, limit >= promised.get(name, 1))
        clocked.loglog(RATIOS, np.nan_to_num(index, nan=1), f".-C{colour}", label=name, linewidth=1)
        if name == "cichocki-recurrent":
            outputs = runs[0].outputs[-150:, 1]
            _stack(waves, t[-150:], outputs, f"{name} at a ratio of 3", "y")
            levels = np.mean(np.abs(runs[0].outputs[-3000:, 1]) ** 3, axis=0) ** (1 / 3)
            bench.claim("its output levels at a ratio of 3", "equal", listed(levels), np.ptp(levels) < 0.05)
        if name in ("herault-jutten", "cichocki-recurrent", "cichocki-moszczynski"):
            index = np.array([_slow_learning(law, sources[::29, k][:400]) for k in np.flatnonzero(RATIOS <= 1e4)])
            limit, words = _limit(index, "the solver gives up")
            book = "up to 100" if name == "herault-jutten" else "a source too weak to see is recovered"
            bench.claim(f"{name}, slow learning", book, words, limit >= 100)
            slow.loglog(
                RATIOS[: len(index)],
                index,
                f"C{colour}",
                marker="osx+"[colour],
                fillstyle="none",
                label=name,
                linewidth=1,
            )
    for axes, title in ((clocked, "clocked (1: diverged)"), (slow, "slow learning")):
        axes.axhline(SEPARATED, color="k", linestyle=":", linewidth=0.8)
        axes.set(title=title, xlabel="amplitude ratio", ylabel="performance index", ylim=(1e-4, 30))
        axes.legend(fontsize=7, ncols=2, loc="upper center")


@experiment("exp-7.3.4-five-sources", "Five badly scaled sources")
def five_sources(bench: Bench) -> None:
    """The book's sources, matrix, functions and rate. Ours are the start W = I and the semi-implicit step of 0.1 ms,
    with new noise at each. Correlations are over the last 0.2 s of 1.2 s.
    """
    t = np.arange(12_000, dtype=np.float64) * 1e-4
    waves = [np.sign(np.cos(155 * t)), np.sin(800 * t) * np.sin(60 * t), np.sin(300 * t + 6 * np.cos(60 * t))]
    noise = np.random.default_rng(0).uniform(-1, 1, len(t))
    sources = np.column_stack([*waves, np.sin(90 * t), noise]) * [1e-5, 1e-4, 1e-3, 1e-2, 1]
    x, law = sources @ FIVE_MIXING.T, laws.CichockiMoszczynski("signed-square", "3tanh10", semi_implicit=True)
    run, rate = Separator(law, Schedule(200, 0.25, 1 / 6)).clocked(x, 1e-4), Schedule(50, 0.25, 1 / 6)
    plain = Separator(laws.CichockiMoszczynski(law.f, law.g), rate).clocked(x, 1e-4)
    bench.exactly("condition number of A", "19.6728", f"{np.linalg.cond(FIVE_MIXING):.4f}")
    for what, outputs in {"each source's correlation": run.outputs, "with plain steps at 50/s": plain.outputs}.items():
        found = matched_correlations(sources[-2000:], outputs[-2000:])
        bench.claim(what, "all five separate", listed(found, ".4f"), found.min() > 0.99)
    peaks = np.abs(run.outputs[-2000:]).max(axis=0)
    bench.claim("output amplitudes", "near 1", listed(peaks, ".2f"), (np.abs(np.log2(peaks)) < 1).all())
    neuron = np.abs(np.corrcoef(sources[-2000:, 0], run.outputs[-2000:].T)[0, 1:]).argmax()
    largest = np.abs(run.final_weights).max(axis=1)
    bench.claim(
        "largest weight of the weakest source's neuron",
        "very large",
        f"{largest[neuron]:.2g}",
        largest.argmax() == neuron and largest[neuron] > 1e4,
    )
    before, after, weights = bench.axes(3)
    _stack(before, t[-1200:], x[-1200:], "mixtures", "x")
    _stack(after, t[-1200:], run.outputs[-1200:], "outputs", "y")
    weights.plot(t, run.weights[:, neuron], linewidth=0.8)
    weights.set(title=f"weights of y{neuron + 1}, the weakest source", xlabel="time, s")
    weights.set_yscale("symlog", linthresh=100)


@experiment("exp-7.3.5-convolutive", "Delayed crosstalk")
def convolutive(bench: Bench) -> None:
    """The book gives no data. Two uniform noises reach each other's channel through three taps; f is the cube and g
    is tanh; the rate is 0.005 a sample and decays after 10,000 of the 30,000 samples.
    """
    sources, taps = np.random.default_rng(0).uniform(-1, 1, (30_000, 2)), np.zeros((3, 2, 2))
    taps[:, 0, 1], taps[:, 1, 0] = [0.3, 0.2, -0.1], [0.25, -0.15, 0.1]
    x = delays.mix(taps, sources)
    run = delays.DelayedSeparator(2, Schedule(0.005, 10_000, 5000)).clocked(x)
    error = np.abs(run.final_weights - taps).max()
    bench.claim("largest error of a tap", "the taps tend to the mixing taps", f"{error:.4f}", error < 0.02)
    before, after = (10 * np.log10(np.var((y - sources)[-5000:]) / np.var(sources)) for y in (x, run.outputs))
    bench.claim("crosstalk in dB, before and after", "removed", listed([before, after]), after < before - 20)
    for axes, (i, j) in zip(bench.axes(2), ((0, 1), (1, 0)), strict=True):
        axes.plot(run.times_s[::20], run.weights[::20, :, i, j], label=["k = 0", "k = 1", "k = 2"], linewidth=0.8)
        axes.hlines(taps[:, i, j], 0, len(x), "k", ":", linewidth=0.8)
        axes.set(title=f"W{i + 1}{j + 1}(k)", xlabel="sample")
    axes.legend(ncols=3, loc=(0.2, 0.3))
