"""Sammon's mapping, the vector codec, fault location, load profiles and the drawings."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from matplotlib.figure import Figure
from numpy.testing import assert_allclose, assert_array_equal
from scipy.cluster.vq import vq
from scipy.spatial.distance import pdist
from scipy.stats import special_ortho_group, zscore
from sklearn.cluster import KMeans
from sklearn.datasets import load_iris
from sklearn.neighbors import KNeighborsClassifier

from neurosil.algorithms import KohonenMap, NeuralGas, WinnerClassifier
from neurosil.algorithms.applications.compression import mse, psnr
from neurosil.algorithms.competitive.codec import VectorCodec, vector_ratio
from neurosil.algorithms.competitive.diagnosis import HEALTHY, FaultLocator
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.profiles import ProfileForecaster, day_types, load_profiles, whole_days
from neurosil.algorithms.competitive.sammon import Stress, sammon
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.experiments import faults
from neurosil.files.images import read_grey
from neurosil.report.maps import draw_mesh, map_figure

from support import differences, ngspice_only, shared

book = pytest.mark.book
X, Y = np.random.default_rng(0).normal(size=(14, 4)), np.random.default_rng(1).normal(size=(14, 2))
TURN = special_ortho_group.rvs(4, random_state=0)


@book("8.4-sammon-stress")
def test_stress_is_0_for_a_copy_1_for_a_point_and_blind_to_rigid_motion():
    stress, wanted = Stress(X), pdist(X)
    assert stress(Y) == pytest.approx(np.sum((wanted - pdist(Y)) ** 2 / wanted) / wanted.sum())
    assert_allclose([stress(X @ TURN + 3), stress(0 * Y), stress(Y[:, ::-1] + 5)], [0, 1, stress(Y)], atol=1e-12)
    assert Stress([[0, 0], [1, 1]], "cityblock")(np.array([[0.0], [2.0]])) == 0


@book("8.4-sammon-newton")
def test_sammons_derivatives_match_finite_differences():
    stress = Stress(X)
    first, second = stress.derivatives(Y)
    assert_allclose(first.ravel(), np.ravel(differences(lambda y: stress(y.reshape(Y.shape)), Y.ravel())), atol=1e-8)
    nudges = 1e-4 * np.eye(Y.size).reshape(-1, *Y.shape)
    assert_allclose(second.ravel(), [(stress(Y + h) - 2 * stress(Y) + stress(Y - h)) / 1e-8 for h in nudges], atol=1e-5)


@book("8.4-sammon-newton")
@pytest.mark.parametrize(("init", "scale"), [("pca", 1e-12), ("random", 1e9)])
def test_a_plane_in_four_dimensions_is_laid_flat_again(init, scale):
    layout = sammon(scale * Y @ TURN[:2], init=init)
    assert layout.stress < 1e-8
    assert (np.diff(layout.history) < 0).all()
    assert_allclose(pdist(layout.points) / scale, pdist(Y), atol=1e-3)


def test_sammon_keeps_duplicates_together_and_takes_odd_sizes():
    layout = sammon(np.vstack([X, X[:3]]), 3)
    assert_array_equal(layout.points[:3], layout.points[-3:])
    assert layout.stress < layout.history[0]
    assert [sammon(x).stress < 1e-9 for x in (X[:1], X[:2], X[:, :1], np.ones((5, 3)))] == [True] * 4
    with pytest.raises(InputError, match="takes 5,000 points, not 5,001"):
        sammon(np.zeros((5001, 2)))


def picture(rows, columns):
    return np.random.default_rng(0).integers(0, 256, (rows, columns)).astype(float)


@book("8.5.1-vq-image-codec")
@book("8.5.1-compression-ratio")
def test_the_codec_is_scipys_quantiser_and_its_ratio_is_that_of_the_packed_bits():
    image = picture(32, 48)
    codec = VectorCodec(8, (2, 4)).fit(image)
    frames = [image[i : i + 2, j : j + 4].ravel() for i in range(0, 32, 2) for j in range(0, 48, 4)]
    coded, (indices, distances) = codec.encode(image), vq(frames, codec.codebook)
    assert_array_equal(coded.indices, indices)
    assert_array_equal(answer(codec.to_graph(), frames).winner, indices)
    assert mse(image, codec.decode(coded)) == pytest.approx(np.mean(distances**2) / 8)
    assert_array_equal(codec.codebook, codec.codebook.astype(np.uint8))
    packed = np.packbits(np.unpackbits(indices.astype(np.uint8)[:, np.newaxis], axis=1)[:, -3:])
    assert_allclose([codec.ratio(coded), vector_ratio(192, 8, 8)], image.size / (packed.size + codec.codebook.size))
    assert [vector_ratio(4096, 16, units) for units in (64, 256, 512)] == [16, 8, 5.12]


@settings(max_examples=25)
@given(st.integers(1, 13), st.integers(1, 13), st.integers(1, 5), st.integers(1, 5))
def test_an_image_of_any_size_comes_back_whole_from_a_codebook_of_its_own_frames(rows, columns, height, width):
    image, codec = picture(rows, columns), VectorCodec(frame=(height, width))
    codec.codebook = codec.frames(image)
    assert_array_equal(codec.decode(codec.encode(image)), image)


def test_the_codec_matches_k_means_on_a_photograph_of_odd_size():
    image = read_grey(shared("images/camera.png"))[100:303, 150:351]
    codec = VectorCodec(32).fit(image)
    rival = VectorCodec(codebook=KMeans(32, n_init=1, random_state=0).fit(codec.frames(image)).cluster_centers_)
    ours, theirs = (psnr(image, each.decode(each.encode(image))) for each in (codec, rival))
    assert ours > theirs - 0.2


def test_the_codec_names_what_is_wrong():
    with pytest.raises(InputError, match="Call fit first"):
        VectorCodec().encode(picture(4, 4))
    with pytest.raises(InputError, match="from 0 to 255, but go from 0 to 4000"):
        VectorCodec().fit([[0, 4000]])
    with pytest.raises(InputError, match="table of finite grey levels"):
        VectorCodec().fit(np.zeros((4, 4, 3)))


@book("8.5.2-fault-detection")
def test_the_diagnosis_is_the_nearest_labelled_unit():
    x, y = load_iris(return_X_y=True)
    classifier = WinnerClassifier().fit(x[::2], y[::2])
    centres = classifier.codebook_ * classifier.input_scale_ + classifier.input_offset_
    nearest = KNeighborsClassifier(1, metric="seuclidean", metric_params={"V": x[::2].var(axis=0)})
    assert_array_equal(classifier.predict(x), nearest.fit(centres, classifier.codebook_classes_).predict(x))
    assert_array_equal(answer(classifier.to_graph(), x).winner, classifier.predict(x))
    assert classifier.score(x[1::2], y[1::2]) > 0.88
    assert set(WinnerClassifier(NeuralGas(1, steps=200)).fit(x, y).predict(x)) == {0, 1, 2}


def nodal_analysis(factors):
    """Each part of the ladder joins a node to the next, or to ground."""
    links = np.array([np.eye(5)[j // 2] - j % 2 * np.eye(5, k=1)[j // 2] for j in range(9)])
    ohms = np.multiply(factors, list(faults.LADDER.values()))
    return np.array([np.linalg.solve(links.T / row @ links, [1e-3, 0, 0, 0, 0]) for row in ohms])


@book("8.5.2-fault-signature")
def test_one_example_locates_a_fault_of_any_size_in_a_linear_circuit():
    (nominal,), names = nodal_analysis(np.ones((1, 9))), list(faults.LADDER)
    learned = nodal_analysis(1 - 0.5 * np.eye(9))
    locator = FaultLocator(nominal).fit(learned, names)
    assert_allclose(locator.signatures(learned)[0], (learned[0] - nominal) / np.linalg.norm(learned[0] - nominal))
    for size in (0.01, 0.8, 1.3, 100):
        volts = nodal_analysis(1 + (size - 1) * np.eye(9))
        assert_allclose(locator.signatures(volts), np.sign(1 - size) * locator.signatures(learned), atol=1e-9)
        assert locator.predict(volts).tolist() == names
    assert locator.predict([nominal, nominal * 1.0001]).tolist() == [HEALTHY] * 2
    with pytest.raises(InputError, match="fault in R9 moves the voltages by less"):
        FaultLocator(nominal).fit([learned[0], nominal], ["R1", "R9"])


@ngspice_only
def test_ngspice_gives_the_ladders_voltages_and_the_filters_responses():
    factors = np.random.default_rng(0).uniform(0.3, 3, (3, 9))
    assert_allclose(faults.ladder_volts(factors), nodal_analysis(factors), rtol=1e-7)
    factors = np.vstack([np.ones(4), 1 + 999 * np.eye(4), 1 - 0.999 * np.eye(4)])
    s = 2j * np.pi * faults.FREQUENCIES_HZ
    z1, z2, z3, z4 = (
        factors.T[:, :, np.newaxis] * np.array([10e3 + 0 * s, 10e3 + 0 * s, 1 / (22e-9 * s), 1 / (10e-9 * s)])[:, None]
    )
    gain = z3 * z4 / (z1 * z2 + z3 * (z1 + z2) + z3 * z4)
    expected = np.abs([gain, (1 - gain * (z2 + z4) / z4) / z1])
    assert_allclose(faults.filter_responses(factors), expected, rtol=0.006)


@book("8.5.3-load-profile")
def test_profiles_are_z_scores_of_days_that_start_at_four():
    days, dates = whole_days(np.arange(100.0) ** 2, "2024-02-28T22")
    assert (days[:, 0].tolist(), dates.astype(str).tolist()) == (
        [36, 900, 2916],
        ["2024-02-29", "2024-03-01", "2024-03-02"],
    )
    assert_allclose(load_profiles(days)[0], zscore(days, axis=1))
    assert not load_profiles(np.full((1, 24), 0.1))[0].any()
    halves, dates = whole_days(np.arange(200.0), "1960-01-01T02:30", 3, 48)
    assert (halves[:, 0].tolist(), str(dates[0])) == ([1, 49, 97, 145], "1960-01-01")
    assert np.array(day_types(["2024-01-04", "2024-12-25"], ["2024-12-25"])).T.tolist() == [[0, 3], [11, 7]]
    with pytest.raises(InputError, match="holds a whole day"):
        whole_days(np.ones(24), "2024-01-01T05")


@book("8.5.3-load-forecast")
def test_a_forecast_is_the_weighted_mean_of_the_classes_of_like_days():
    days = np.random.default_rng(0).normal(100, 10, (31, 24))
    forecaster = ProfileForecaster(KohonenMap((2, 3)), ["2025-05-01"]).fit(days.ravel(), "2024-01-01T04")
    classes, centres = forecaster.map_.predict(zscore(days, axis=1)), forecaster.map_.cluster_centers_
    thursday, sunday = (np.average(centres, 0, np.bincount(classes[k::7], minlength=6)) for k in (3, 6))
    assert_allclose(forecaster.profiles(["2025-01-02", "2025-07-03", "2025-05-01"]), [thursday, thursday, sunday])
    assert_allclose(forecaster.predict(["2025-01-02"], [50], [2]), [50 + 2 * thursday])
    assert len(set(forecaster.regions(4))) == 4
    exact = ProfileForecaster(KohonenMap(1)).fit(days[0], "2024-01-01T04")
    assert_allclose(exact.predict("2024-01-01", *load_profiles(days[:1])[1:]), days[:1])


@book("8.3-map-topologies")
def test_the_mesh_joins_lattice_neighbours():
    draw_mesh(axes := Figure().subplots(), Y[:3], Lattice(1, 3))
    assert_allclose(axes.collections[0].get_segments(), [Y[:2], Y[1:3]])


def test_the_figure_has_its_panels_and_keeps_labels_as_text():
    x, labels = X[:, :3], np.array(["$\\a$", "_b"] * 7)
    figure = map_figure(network := KohonenMap((2, 3), "hexagonal").fit(x), x, labels)
    assert_allclose(figure.axes[1].collections[0].get_array(), network.lattice_.u_matrix(network.weights_).ravel())
    assert [text.get_text() for text in figure.legends[0].texts] == ["$\\a$", "_b"]
    figure.savefig(io.BytesIO())
    assert len(map_figure(NeuralGas(3, steps=30).fit(x[:, :1]), x[:, :1]).axes) == 2
    with pytest.raises(InputError, match="14 rows, but 3 labels"):
        map_figure(network, x, labels[:3])
