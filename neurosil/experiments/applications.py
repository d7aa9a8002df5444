"""Chapter 4: recognition, compression, interpolation, identification and forecasting."""

import numpy as np
from matplotlib.font_manager import FontProperties, findfont
from PIL import Image, ImageDraw, ImageFont
from scipy.signal import butter, lfilter, sawtooth

from neurosil.algorithms import MLPRegressor
from neurosil.algorithms.applications import invariance
from neurosil.algorithms.applications.compression import Codec, padded, psnr, quadtree
from neurosil.algorithms.applications.dynamics import Narx
from neurosil.algorithms.applications.interpolation import ImageRegenerator, WaveformInterpolator
from neurosil.algorithms.applications.load import LoadForecaster, choose_days, day_code, mape
from neurosil.core.errors import InputError
from neurosil.core.records import Floats
from neurosil.experiments.common import Bench, experiment, listed, photographs, show_grey
from neurosil.files.series import read_hourly

_YEAR_H = 8760


@experiment("exp-4.1-letters", "Invariant recognition")
def letters(bench: Bench) -> None:
    """Twelve Latin, Greek and Cyrillic letters in a 48 x 48 frame, one example each; tested at random places,
    sizes and angles, with 30% of the ink missing.
    """
    font, glyphs = ImageFont.truetype(findfont(FontProperties(family="DejaVu Sans", weight="bold")), 30), []
    for letter in "AEFJLPRS\u03bb\u03be\u0416\u042e":
        ImageDraw.Draw(image := Image.new("1", (48, 48))).text((24, 24), letter, 1, font, anchor="mm")
        glyphs.append(np.array(image))
    rng, truth = np.random.default_rng(0), np.arange(360) % len(glyphs)
    seen = [
        invariance.resample(
            glyphs[k], rng.uniform(0.85, 1.4) * invariance.rotation(rng.uniform(0, 2 * np.pi)), rng.uniform(-4, 4, 2)
        )
        for k in truth
    ]
    seen = [image & (rng.random(image.shape) > 0.3) for image in seen]
    (answers, certain), (raw, _) = (
        invariance.InvariantClassifier(order=order).fit(glyphs, np.arange(len(glyphs))).decide(seen)
        for order in ("TSR", "")
    )
    right = answers == truth
    bench.claim("correct", "over 90%", f"{right.mean():.1%}", right.mean() > 0.9)
    bench.claim("without the preprocessor", "far fewer", f"{np.mean(raw == truth):.1%}", np.mean(raw == truth) < 0.5)
    accepted = right[certain].mean()
    bench.claim(
        "correct among accepted answers",
        "more",
        f"{accepted:.1%}, with {1 - certain.mean():.1%} rejected",
        accepted > right.mean(),
    )
    rows = [glyphs, seen[:12], [invariance.normalise(image) for image in seen[:12]]]
    show_grey(bench.axes(), 255 - 255 * np.block(rows), "learned; seen; normalised")
    bench.figure.set_size_inches(9, 3)


@experiment("exp-4.2-compression", "Image compression", takes="an image to train on")
def compression(bench: Bench) -> None:
    """scikit-learn's two photographs in grey: the temple to train on and the flower unseen. 8 x 8
    frames and 8-bit codes.
    """
    (detailed, smooth), scores, axes = photographs(bench), {}, bench.axes(3)
    frames = quadtree(detailed, lambda _: True, 8)[2]
    energy = np.linalg.svd(frames - frames.mean(axis=0), compute_uv=False) ** 2
    for panel, q, book in zip(axes[1:], (5, 3), ((26.1, 27.8), (25.2, 26.5)), strict=True):
        codec = Codec(q, largest=8).fit(detailed)
        restored = [codec.decode(codec.encode(image)) for image in (detailed, smooth)]
        scores[q] = own, other = psnr(detailed, restored[0]), psnr(smooth, restored[1])
        bound = psnr(0, np.sqrt(energy[q:].sum() / frames.size))
        bench.claim(
            f"q = {q}: PSNR, and the SVD's bound",
            f"{book[0]}; close to the bound",
            listed([own, bound], ".2f"),
            own > bound - 0.2,
        )
        bench.claim(f"q = {q}: PSNR of the smoother, unseen image", f"{book[1]}; higher", f"{other:.2f}", other > own)
        show_grey(panel, restored[0], f"64-{q}-64, {own:.1f} dB")
    bench.claim(
        "q = 5 beats q = 3", "by 0.9 dB", f"by {scores[5][0] - scores[3][0]:.2f} dB", scores[5][0] > scores[3][0]
    )
    saved = 1 - 64 * len(quadtree(detailed, Codec.test)[0]) / padded(detailed, 32).size
    bench.claim("frames that the split removes", "up to 30%", f"{saved:.0%}", saved > 0.1)
    show_grey(axes[0], detailed, "original")


@experiment("exp-4.3.1-damped-sine", "Interpolating a transient")
def damped_sine(bench: Bench) -> None:
    """exp(-alpha t) sin(omega t), with alpha from 10 to 20 and omega from 50 to 100: an 8 x 10 grid,
    then 100 random pairs.
    """
    t, rng = np.arange(128) / 1000, np.random.default_rng(0)
    grid = np.stack(np.meshgrid(np.linspace(10, 20, 8), np.linspace(50, 100, 10)), axis=2).reshape(-1, 2)
    known, unseen = (
        np.exp(-pairs[:, :1] * t) * np.sin(pairs[:, 1:] * t)
        for pairs in (grid, rng.uniform([10, 50], [20, 100], (100, 2)))
    )
    interpolator = WaveformInterpolator().fit(known)
    bench.exactly("weights", 3026, len(interpolator.mlp_.network_.weights))
    for name, records in {"training": known, "unseen": unseen}.items():
        worst = np.abs(interpolator.predict(records[:, ::8]) - records).max()
        bench.claim(f"largest error on {name} records", "under 0.1", f"{worst:.4f}", worst < 0.1)
    axes = bench.axes()
    axes.plot(
        1000 * t, np.column_stack([unseen[0], interpolator.predict(unseen[0, ::8])[0]]), label=["true", "restored"]
    )
    axes.lines[1].set_linestyle("--")
    axes.plot(1000 * t[::8], unseen[0, ::8], "ko", label="given")
    axes.set(xlabel="time, ms")
    axes.legend()


@experiment("exp-4.3.2-regeneration", "Regular damage", takes="an image to train on")
def regeneration(bench: Bench) -> None:
    """A 54-15-64 network; 10 pixels of each frame are black.

    It trains on the temple photograph, and the flower is unseen.
    """
    mask = np.random.default_rng(0).permutation(64).reshape(8, 8) < 10
    (own, other), axes = photographs(bench), bench.axes(3)
    regenerator = ImageRegenerator(mask).fit(own)
    for name, image in {"training": own, "unseen": other[140:268, 250:378]}.items():
        damaged = image * ~mask[np.ix_(*(np.arange(length) % 8 for length in image.shape))]
        before, after = psnr(image, damaged), psnr(image, restored := regenerator.restore(damaged))
        bench.claim(
            f"PSNR of the {name} image, damaged and restored",
            "the damage vanishes",
            listed([before, after]),
            after > before + 10,
        )
    for panel, picture, title in zip(
        axes, (image, damaged, restored), ("unseen image", "damaged", "restored"), strict=True
    ):
        show_grey(panel, picture, title)


@experiment("exp-4.4.2-wiener", "A Butterworth filter followed by a cube")
def wiener(bench: Bench) -> None:
    """A sixth-order low-pass at 0.2 of Nyquist. A 24-25-1 model learns 6,000 steps of uniform noise in +-1."""

    def plant(u: Floats) -> Floats:
        return lfilter(*butter(6, 0.2), u) ** 3

    u, k = np.random.default_rng(0).uniform(-1, 1, 6000), np.arange(200)
    model = Narx(12, 12, MLPRegressor(25, weight_decay=0.1, max_iter=800)).fit(u, plant(u))
    signals = {
        "triangle": 0.6 * sawtooth(2 * np.pi * (k / 50 + 0.25), 0.5),
        "damped sine": 0.7 * np.exp(-k / 100) * np.sin(k / 5),
    }
    for axes, (name, u) in zip(bench.axes(2), signals.items(), strict=True):
        y = plant(u)
        step, free = (
            np.sqrt(np.mean(np.square(found - y))) / y.std() for found in (model.one_step(u, y), model.free_run(u))
        )
        bench.claim(
            f"{name}: RMS error over the output's deviation",
            "the plots nearly coincide",
            f"{step:.1%} (running free {free:.0%})",
            step < 0.1,
        )
        axes.plot(k, y, label="plant")
        axes.plot(k, model.one_step(u, y), "--", label="model, one step")
        axes.set(title=name, xlabel="step")
    axes.legend()


def _synthetic_load() -> tuple[Floats, np.datetime64]:
    hours, start = np.arange(2 * _YEAR_H), np.datetime64("1993-01-01T00")
    day, working = 2 * np.pi * hours / 24, day_code(start + hours.astype("timedelta64[h]"), 1)[:, 0]
    shape = 1 + 0.12 * working - (0.1 + 0.06 * working) * np.cos(day - 0.7) - 0.06 * np.cos(2 * day - 2)
    seasons = 1 + 0.2 * np.cos(2 * np.pi * hours / _YEAR_H)
    return 14_000 * shape * seasons * np.random.default_rng(0).normal(1, 0.01, len(hours)), start


@experiment("exp-4.5.2-load", "Hourly load forecasting", takes="a table of times and hourly loads")
def load(bench: Bench) -> None:
    """An 8-15-10-1 network learns 40 days a season, and forecasts the last year. The Polish data is lost, so the load
    is made of daily, weekly and seasonal cycles with 1% noise.
    """
    series, start = read_hourly(bench.data, bench.progress) if bench.data else _synthetic_load()
    if len(series) < _YEAR_H + 24 * 60:
        raise InputError(
            f"{bench.data} has {len(series)} hours. The experiment needs a year to test on, and 60 days before it."
        )
    past, year, times = series[:-_YEAR_H], series[-_YEAR_H:], start + np.arange(len(series)).astype("timedelta64[h]")
    days = choose_days(past, start)
    forecast = (
        LoadForecaster(code_bits=1, mlp=MLPRegressor(max_iter=200, trainer="lbfgs"))
        .fit(past, start, days)
        .predict(series, start)[:-1]
    )
    learned = np.isin(times.astype("datetime64[D]"), days) & ~np.isnan(forecast)
    training, test = mape(series[learned], forecast[learned]), mape(year, forecast[-_YEAR_H:])
    bench.claim("MAPE in %, training and test", "1.32, 1.29; alike", listed([training, test]), test < 1.25 * training)
    naive = [mape(year, series[-_YEAR_H - lag : -lag]) for lag in (1, 24)]
    bench.claim("repeating the last hour, and yesterday's", "worse", listed(naive), test < min(naive))
    errors = 100 * (forecast[-_YEAR_H:] / year - 1)
    bench.claim("errors within 1%", "most", f"{np.mean(np.abs(errors) < 1):.0%}", np.mean(np.abs(errors) < 1) > 0.5)
    histogram, by_day, scatter = bench.axes(3)
    histogram.hist(errors, np.linspace(-5, 5, 51))
    histogram.set(xlabel="error, %", ylabel="hours")
    noon = np.flatnonzero(times[-_YEAR_H:].astype(int) % 24 == 12)
    for working, name in enumerate(("weekend", "working day")):
        chosen = noon[day_code(times[-_YEAR_H:][noon], 1)[:, 0] == working]
        by_day.plot(chosen / 24, year[chosen], ".", markersize=3, label=name)
    by_day.set(xlabel="day of the test year", ylabel="load at noon")
    by_day.legend()
    scatter.plot(year[:-1], year[1:], ".", markersize=1)
    scatter.locator_params(nbins=4)
    scatter.set(xlabel="load at hour t", ylabel="load at hour t + 1")
