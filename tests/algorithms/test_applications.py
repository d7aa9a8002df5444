import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import ndimage, signal
from scipy.interpolate import CubicSpline, RegularGridInterpolator
from sklearn.metrics import mean_absolute_percentage_error

from neurosil import InputError
from neurosil.algorithms import MLPRegressor, Network
from neurosil.algorithms.applications import compression, dynamics, interpolation, invariance, load
from neurosil.algorithms.applications.control import ReferenceLoop
from neurosil.core.evaluate import answer
from neurosil.files.series import read_hourly

from support import shared

book = pytest.mark.book
RNG = np.random.default_rng(0)
ELL, TEE = np.zeros((2, 48, 48), int)
ELL[12:34, 18:23] = ELL[29:34, 18:30] = TEE[12:36, 22:27] = TEE[12:17, 17:32] = 1
PICTURE = np.clip(128 + 500 * ndimage.gaussian_filter(RNG.normal(size=(70, 90)), 3), 0, 255)


def moved(image, angle, zoom):
    return np.roll(invariance.resample(image, invariance.rotation(angle) / zoom), (3, -2), (0, 1))


@book("4.1.1-translation", "4.1.2-scaling", "4.1.3-rotation")
def test_each_block_does_its_part():
    np.testing.assert_allclose(ndimage.center_of_mass(invariance.centre(ELL)), 23.5, atol=0.5)
    np.testing.assert_array_equal(invariance.centre(np.roll(ELL, (5, -7), (0, 1))), invariance.centre(ELL))
    disc = np.hypot(*np.mgrid[:48, :48] - 23.5)
    assert disc[invariance.resize(disc < 7) > 0].mean() == pytest.approx(12, abs=0.5)
    tilted = invariance.centre(moved(ELL, 0.6, 1))
    top, angle = np.linalg.eigh(np.cov(np.nonzero(tilted)[::-1]))[1][:, -1], invariance.principal_angle(tilted)
    assert abs(top @ [np.cos(angle), np.sin(angle)]) == pytest.approx(1, abs=1e-3)
    (txx, txy), (_, tyy) = np.cov(np.nonzero(invariance.align(tilted))[::-1])
    assert txx > tyy > 10 * abs(txy)
    with pytest.raises(InputError, match="have a set pixel"):
        invariance.centre(0 * ELL)


@book("4.1-preprocessor", "4.1.4-classifier")
def test_moved_copies_are_recognised():
    def overlap(a, b):
        return max((a & pose).sum() / (a | pose).sum() for pose in (b, b[::-1, ::-1]))

    copies = [moved(shape, angle, zoom) for shape in (ELL, TEE) for angle, zoom in ((1, 0.8), (3, 1.2), (5, 1))]
    for copy in map(invariance.normalise, copies[:3]):
        assert overlap(copy, invariance.normalise(ELL)) > overlap(copy, invariance.normalise(TEE)) + 0.15
    assert (
        "".join(invariance.InvariantClassifier().fit([ELL, TEE], ["L", "T"]).predict([ELL, TEE, *copies])) == "LTLLLTTT"
    )


@book("4.1.5-interpreter")
def test_doubtful_answers_are_rejected():
    leaders, certain = invariance.interpret(np.array([[0.9, 0.1], [0.8, 0.9], [0.0, 0.4]]))
    assert (leaders.tolist(), certain.tolist()) == ([0, 1, 1], [True, False, False])


@book("4.2.1-autoencoder")
def test_a_linear_autoencoder_finds_the_singular_subspace():
    frames = RNG.normal(size=(50, 6)) * [3, 2, 1, 0.5, 0.3, 0.1]
    (first, second), top = compression.autoencoder(frames, 2, bias=False).layers(), np.linalg.svd(frames)[2][:2]
    np.testing.assert_allclose(second[:, 1:] @ first[:, 1:], top.T @ top, atol=1e-3)


@book("4.2.2-mse", "4.2.2-psnr", "4.2.2-compression-ratio")
def test_measures_of_a_codec():
    assert compression.mse(np.array([0, 10], np.uint8), np.array([3, 6], np.uint8)) == 12.5
    assert (compression.psnr(PICTURE, PICTURE + 1), compression.psnr(PICTURE, PICTURE)) == (
        pytest.approx(48.13, abs=0.005),
        np.inf,
    )
    assert compression.compression_ratio(4096, 64, 5) == pytest.approx(12.8 * 4096 / (4096 + 64))


@book("4.2.3-quadtree", "4.2.3-contrast-split")
@given(st.integers(0, 120))
def test_leaves_tile_the_image_and_pass_their_test(threshold):
    pixels, covered = compression.padded(PICTURE, 32), np.zeros((96, 96))
    for top, left, side in compression.quadtree(PICTURE, compression.contrast_test(threshold))[0]:
        covered[top : top + side, left : left + side] += 1
        assert side == 8 or np.ptp(pixels[top : top + side, left : left + side]) < threshold
    assert (covered == 1).all()
    loose, strict = (
        len(compression.quadtree(PICTURE, compression.deviation_test(r))[0]) for r in (threshold + 9, threshold)
    )
    assert loose <= strict


@book("4.2.3-quadtree")
def test_flat_and_busy_images_are_the_extremes():
    for image, side in ((np.ones((64, 64)), 32), (np.indices((64, 64)).sum(axis=0) % 2 * 255, 8)):
        assert {leaf[2] for leaf in compression.quadtree(image, compression.deviation_test())[0]} == {side}


@book("4.2.3-bilinear")
def test_enlarging_is_scipys_interpolation():
    centres, frame = 4 * np.arange(8) + 1.5, PICTURE[:8, :8]
    expected = RegularGridInterpolator((centres, centres), frame, bounds_error=False, fill_value=None)(
        tuple(np.mgrid[:32, :32])
    )
    np.testing.assert_allclose(compression.enlarge(frame, 32), expected)
    ramp = np.add.outer(np.arange(64.0), 0.5 * np.arange(32))
    _, cuts, frames = compression.quadtree(ramp, lambda block: block[0, 0] == 0)
    np.testing.assert_allclose(compression.reassemble(frames, cuts, ramp.shape, 32), ramp, atol=1e-12)


@book("4.2.3-codec")
def test_the_codec_is_lossless_with_nothing_dropped_and_close_with_little_kept():
    identity = Network.layered((64, 64, 64), "linear").with_layers([np.eye(64, 65, 1)] * 2)
    whole = compression.Codec(64, largest=8, code_bits=None, network=identity)
    np.testing.assert_allclose(whole.decode(whole.encode(PICTURE)), PICTURE, atol=1e-9)
    codec = compression.Codec(q=6).fit(PICTURE)
    assert compression.psnr(PICTURE.T, codec.decode(codec.encode(PICTURE.T))) > 33
    assert codec.ratio(codec.encode(np.tile(PICTURE, (8, 8)))) == pytest.approx(64 / 6, rel=0.15)


@book("4.3-pao-expansion", "4.3.1-waveform-interpolator")
def test_the_interpolator_beats_lines_and_splines():
    assert interpolation.cyclic_expansion([1, 2, 3]).tolist() == [[1, 2, 2, 6, 3, 3]]
    t = np.arange(33)
    known, unseen = (
        np.sin(rates[:, np.newaxis] * t) for rates in (np.linspace(0.2, 0.3, 20), RNG.uniform(0.2, 0.3, 9))
    )
    error = np.abs(interpolation.WaveformInterpolator(hidden=6).fit(known).predict(unseen[:, ::8]) - unseen).max()
    assert error < 0.2 * np.abs(CubicSpline(t[::8], unseen[:, ::8], axis=1)(t) - unseen).max()


@book("4.3.2-image-regeneration")
def test_lost_pixels_are_restored_whatever_they_hold():
    mask = RNG.random((8, 8)) < 0.25
    regenerator, lost = interpolation.ImageRegenerator(mask).fit(PICTURE.T), np.tile(mask, (9, 12))[:70, :90]
    restored = regenerator.restore(np.where(lost, np.nan, PICTURE))
    np.testing.assert_array_equal(restored, regenerator.restore(PICTURE))
    assert compression.mse(PICTURE, restored) < 0.2 * compression.mse(
        PICTURE, np.where(lost, ndimage.uniform_filter(PICTURE, 8), PICTURE)
    )


U = RNG.uniform(-1, 1, 80)


@book("4.4.1-state-model", "4.4.1-delay-structures")
def test_linear_systems_are_scipys():
    a, b, c = np.array([[0.5, 0.2], [-0.3, 0.8]]), np.array([1, 0.5]), np.array([2.0, 1])
    found = dynamics.simulate_plant(lambda x, u: a @ x + b * u, lambda x, u: c @ x + 3 * u, [0, 0], U)
    np.testing.assert_allclose(found, signal.dlsim((a, b[:, np.newaxis], c, 3, 1), U)[1][:, 0])
    split, join = Network.layered((1, 2)).with_layers([[0, 1]]), Network.layered((2, 1)).with_layers([[0, 0.5, -0.3]])
    u = U[:, np.newaxis]
    np.testing.assert_allclose(
        dynamics.feedforward_system(split, join, u, [0, 2])[:, 0], signal.lfilter([0.5, 0, -0.3], 1, U)
    )
    np.testing.assert_allclose(
        dynamics.feedback_system(split, join, u, [1, 3])[:, 0], signal.lfilter([1], [1, -0.5, 0, 0.3], U)
    )


@book("4.4.1-narx", "4.4.2-series-parallel")
def test_identification_recovers_a_linear_plant_and_its_graph_runs_free():
    def plant(u):
        return signal.lfilter([0, 1, 0.4, 0.1], [1, -0.9, 0.3], u)

    model = dynamics.Narx(2, 3, MLPRegressor((), weight_decay=0, standardise=False)).fit(U, plant(U))
    np.testing.assert_allclose(model.mlp.network_.weights, [0, 0.9, -0.3, 1, 0.4, 0.1], atol=1e-5)
    np.testing.assert_allclose(model.free_run(U[::-1]), plant(U[::-1]), atol=1e-4)
    np.testing.assert_allclose(answer(model.to_graph(), U[:, np.newaxis]).values[:, 0], model.free_run(U), atol=1e-12)


LOOP = ReferenceLoop(
    lambda y: y[:, 0] * y[:, 1] * (y[:, 0] + 2.5) / (1 + y[:, 0] ** 2 + y[:, 1] ** 2), 2, lambda d: d @ [0.6, 0.2], 2
)
R = np.sin(2 * np.pi * np.arange(400) / 25)


@book("4.4.3-direct-control")
def test_direct_control_follows_the_reference():
    exact = LOOP.run(LOOP.law(LOOP.plant), R)
    np.testing.assert_allclose(exact.y, signal.lfilter([1], [1, -0.6, -0.2], R), atol=1e-12)
    assert np.abs(LOOP.run(LOOP.direct(R), R).y - exact.d)[25:].max() < 0.1


@book("4.4.3-indirect-control")
def test_indirect_control_learns_an_unknown_plant_and_reports_divergence():
    run = LOOP.run(LOOP.law(lambda y: 0.5 * y[:, 0]), R)
    np.testing.assert_allclose(run.y - run.d, LOOP.plant(run.states[:, :2]) - 0.5 * run.states[:, 0], atol=1e-12)
    run, _ = LOOP.indirect(np.tile(R, 2)[:650])
    assert not run.diverged
    assert np.abs(run.y - run.d)[-100:].max() < 0.1
    assert ReferenceLoop(lambda y: 3 * y[:, 0], 1, LOOP.model, 2).indirect(R, 100, 100)[0].diverged


@book("4.5.1-day-code", "4.5.1-load-features", "4.5.2-mape")
def test_the_forecasters_inputs_and_its_measure():
    week = np.arange("2024-01-01", "2024-01-08", dtype="datetime64[D]")  # from a Monday
    assert load.day_code(week).tolist() == [[1, 0], *[[1, 1]] * 4, [0, 0], [0, 1]]
    assert load.day_code(week, 1, ["2024-01-02"]).ravel().tolist() == [1, 0, 1, 1, 1, 0, 0]
    x, y, times = load.LoadForecaster().features(np.arange(100.0), "2024-01-01")
    assert (y[0] - x[0, 0] - [0, *x[0, 1:7]]).tolist() == [1, 24, 25, 48, 49, 72, 73]
    assert (x.shape[1], str(times[0])) == (9, "2024-01-04T01")
    assert load.mape(U + 2, U[::-1]) == pytest.approx(100 * mean_absolute_percentage_error(U + 2, U[::-1]))
    with pytest.raises(InputError, match="value 2"):
        load.mape([1, 0], [1, 1])


@book("4.5.1-forecaster")
def test_the_forecaster_beats_a_linear_model_on_the_last_year_of_comed():
    series, start = read_hourly(shared("load/COMED_hourly.csv"))
    year, errors = series[-8760:], []
    for hidden in ([()], [(), (15, 10)]):
        days = load.choose_days(series[:-8760], start, per_season=200)
        errors.append(
            load.mape(
                year, load.LoadForecaster(hidden).fit(series[:-8760], start, days).predict(series, start)[-8761:-1]
            )
        )
    assert errors[1] < 1.0 < errors[0] < load.mape(year, series[-8761:-1])
