import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.cluster.vq import kmeans2
from scipy.interpolate import RBFInterpolator
from scipy.spatial import cKDTree
from scipy.spatial.distance import pdist
from scipy.stats import entropy, multivariate_normal, ortho_group
from sklearn.datasets import load_wine, make_friedman1
from sklearn.kernel_ridge import KernelRidge

from neurosil import InputError
from neurosil.algorithms import RBFClassifier, RBFRegressor
from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.optimise import METHODS
from neurosil.algorithms.radial import centres as c
from neurosil.algorithms.radial.layer import BASES, RadialLayer, interpolate, output_weights, separable
from neurosil.algorithms.radial.rbf import CENTRES
from neurosil.algorithms.radial.selection import (
    RadialCost,
    ResourceAllocating,
    grow_and_prune,
    orthogonal_least_squares,
    respond,
)
from neurosil.core.evaluate import answer

from support import differences

book = pytest.mark.book
RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-2, 2, (40, 2)), RNG.uniform(-2, 2, (15, 2))
D = np.column_stack([np.sin(X[:, 0]) * X[:, 1], np.cos(X[:, 1])])
LAYER = RadialLayer.of(X[:6], 1.1)
BLOBS = np.array([[-6.0, 0], [6, 0], [0, 8]])
STREAM = RNG.normal(BLOBS[RNG.integers(3, size=3000)], [1.0, 0.5])


@book("5.2-basis-functions")
def test_each_basis_is_the_books_up_to_a_power_of_sigma_and_is_round():
    sigma, point = 2.0, np.array([[1.0, 2, 2]])  # r = 3
    forms = {"gaussian": np.exp(-9 / 8), "inverse-multiquadric": sigma / 13**0.5, "multiquadric": 13**0.5 / sigma}
    forms |= {"linear": 3 / sigma, "cubic": 27 / sigma**3, "quintic": 243 / sigma**5}
    for basis, value in forms.items():
        layer = RadialLayer.of([[1, 1, 1]], sigma, basis)
        np.testing.assert_allclose(layer(1 + np.vstack([point, point @ ortho_group.rvs(3, random_state=0)])), value)
    assert forms["gaussian"] == pytest.approx(np.exp(-(point**2) / 8).prod())


@book("5.2-rbf-network")
def test_the_network_is_its_double_sum_and_its_bias_far_away():
    w, layer = RNG.normal(size=(7, 2)), RadialLayer.of(X[:6], widths := np.linspace(0.5, 2, 6))
    loops = [w[0] + sum(w[j + 1] * np.exp(-sum((x - X[j]) ** 2) / 2 / widths[j] ** 2) for j in range(6)) for x in NEW]
    np.testing.assert_allclose(respond(layer, w, NEW), loops)
    np.testing.assert_array_equal(respond(layer, w, np.full((1, 2), 1e3))[0], w[0])


@book("5.2-hrbf")
def test_a_weighted_norm_gives_a_normal_densitys_shape():
    q = np.array([[1.0, 0.4], [-0.3, 0.7]])
    normal = multivariate_normal(X[0], np.linalg.inv(q.T @ q))
    np.testing.assert_allclose(RadialLayer(X[:1], q[None])(NEW)[:, 0], normal.pdf(NEW) / normal.pdf(X[0]))
    for norm in ("diagonal", "full"):
        np.testing.assert_allclose(LAYER.with_norm(norm)(NEW), LAYER(NEW))


@book("5.1-phi-separability")
def test_two_gaussians_make_xor_separable():
    x, signs, ones = np.array([[0.0, 0], [1, 1], [0, 1], [1, 0]]), [1, 1, -1, -1], np.ones((4, 1))
    assert not separable(np.hstack([ones, x]), signs)
    assert separable(np.hstack([ones, RadialLayer.of(x[:2], 1)(x)]), signs)


@book("5.1-exact-interpolation")
def test_interpolation_is_scipys_and_reports_its_condition():
    layer, w, condition = interpolate(X, D, 0.5)
    np.testing.assert_allclose(layer(X) @ w, D, atol=1e-9)
    scipys = RBFInterpolator(X, D, kernel="gaussian", epsilon=1 / (0.5 * 2**0.5), degree=-1)
    np.testing.assert_allclose(layer(NEW) @ w, scipys(NEW), atol=1e-7)
    assert condition == pytest.approx(np.linalg.cond(layer(X)))
    with pytest.raises(InputError, match="distinct rows"):
        interpolate(X[[0, 0, 1]], D[:3], 0.5)


@book("5.1-tikhonov")
@book("5.2-regularised-ls")
def test_a_ridge_gives_kernel_ridge_regression_with_all_centres_and_a_zero_gradient_with_few():
    layer, w, _ = interpolate(X, D, 0.5, ridge=0.3)
    np.testing.assert_allclose(layer(NEW) @ w, KernelRidge(0.3, kernel="rbf", gamma=2).fit(X, D).predict(NEW))
    np.testing.assert_allclose(w, (D - layer(X) @ w) / 0.3)
    np.testing.assert_allclose(output_weights(layer, X, D, 0.3, bias=False)[1:], w, atol=1e-8)

    def cost(w):
        return np.square(w[0] + LAYER(X) @ w[1:] - D[:, 0]).sum() + 0.3 * w[1:] @ LAYER(X[:6]) @ w[1:]

    np.testing.assert_allclose(differences(cost, output_weights(LAYER, X, D[:, 0], 0.3)[:, 0]), 0, atol=1e-6)


@book("5.3.1-svd-weights")
def test_the_weights_are_least_squares_even_with_repeated_centres():
    g = np.column_stack([np.ones(len(X)), LAYER(X)])
    np.testing.assert_allclose(output_weights(LAYER, X, D), best := np.linalg.lstsq(g, D)[0])
    twice = RadialLayer.of(X[[*range(6), 0]], 1.1)
    np.testing.assert_allclose(respond(twice, output_weights(twice, X, D), X), g @ best, atol=1e-9)


@book("5.3.3-iterative-weights")
@pytest.mark.parametrize("method", ["bfgs", "cg", "scg"])
def test_a_minimiser_reaches_the_least_squares_cost(method):
    least = np.linalg.lstsq(np.column_stack([np.ones(len(X)), LAYER(X)]), D)[1].sum() / 2
    result = RadialCost(LAYER, X, D, frozen=True).minimum(np.zeros((7, 2)), METHODS[method](0), 500)[2]
    assert result.cost == pytest.approx(least, rel=1e-6)


@book("5.3.1-random-centres")
@book("L10-width-isotropic")
def test_random_centres_are_distinct_rows_with_one_width():
    settings = {"width_factor": 1, "standardise": False}
    layer = RBFRegressor(10, "random", **settings).fit(np.vstack([X, X]), np.vstack([D, D])).layer_
    assert len({tuple(t) for t in layer.centres} & {tuple(x) for x in X}) == 10
    np.testing.assert_allclose(1 / layer.q, pdist(layer.centres).max() / 20**0.5)


@book("5.3.2-kmeans-online")
def test_with_a_rate_of_one_over_its_wins_a_centre_is_their_mean():
    means = [STREAM[cKDTree(BLOBS).query(STREAM)[1] == k].mean(axis=0) for k in range(3)]
    np.testing.assert_allclose(c.online_kmeans(BLOBS, STREAM, None), means, atol=1e-9)


@book("5.3.2-kmeans-batch")
def test_batch_kmeans_is_scipys_and_reports_an_empty_cluster():
    centres, history, empty = c.batch_kmeans(np.vstack([X[:5], [99, 99]]), X)
    np.testing.assert_allclose(centres, [*kmeans2(X, X[:5], 100, minit="matrix")[0], [99, 99]])
    assert (np.diff(history) <= 0).all()
    assert empty.tolist() == [5]


@book("5.3.2-extrema-init")
def test_a_sine_gets_centres_at_its_peaks():
    x = np.linspace(0, 2 * np.pi, 41)[:, None]
    centres = c.extrema_centres(x, np.sin(x[:, 0]), 5)[:, 0]
    np.testing.assert_allclose(np.sort(centres[:2]), [np.pi / 2, 3 * np.pi / 2])
    assert np.diff(np.sort(centres)).min() > 1


@book("5.3.2-dead-centres")
@pytest.mark.parametrize(("remedy", "moves"), [("none", False), ("rank", True), ("conscience", True)])
def test_a_remedy_brings_a_far_centre_into_the_data(remedy, moves):
    last = c.online_kmeans(np.vstack([BLOBS[:2], [40, -40]]), STREAM, lambda done: np.full(len(done), 0.2), remedy)[2]
    assert np.abs(last).max() < 10 if moves else last.tolist() == [40, -40]


@book("5.3.2-darken-moody")
def test_the_rate_searches_then_converges():
    assert c.darken_moody(0.4, 1e-9)(np.array([0, 1e-9, 1])) == pytest.approx([0.4, 0.2, 0.4e-9])


@book("5.3.2-adaptive-kmeans")
def test_adaptive_kmeans_sets_its_rate_by_entropy_and_wakes_when_the_data_moves():
    assert c.AdaptiveKMeans(BLOBS, np.ones(3)).rate == pytest.approx(0)
    assert c.AdaptiveKMeans(BLOBS, np.array([1.0, 2, 5])).rate == pytest.approx(1 - entropy([1, 2, 5], base=3))
    learner = c.AdaptiveKMeans(BLOBS + 0.5, np.full(3, 1e-3), alpha=0.995).partial_fit(STREAM)
    assert learner.rate < 0.03
    assert learner.partial_fit(STREAM[:1] + 30).rate > 0.2


@book("L10-kohonen-centres")
def test_a_kohonen_layer_orders_its_centres_and_with_no_neighbours_is_kmeans():
    line = np.random.default_rng(1).random((3000, 1))
    rate = c.darken_moody(0.3, 0.2)
    assert abs(np.sign(np.diff(c.online_kmeans(line[:6], line, rate, "chain")[:, 0])).sum()) == 5
    np.testing.assert_allclose(c.online_kmeans(X[:6], X, rate, "chain", reach=0), c.online_kmeans(X[:6], X, rate))


@book("5.3.2-width-nearest")
@book("5.3.2-width-p-nearest")
@book("L10-width-knn")
@given(st.integers(0, 999), st.integers(1, 3), st.floats(0.01, 100))
def test_neighbour_widths_are_means_of_distances_and_scale_with_the_data(seed, count, scale):
    centres = np.random.default_rng(seed).normal(size=(8, 3))
    gaps = np.sort(np.linalg.norm(centres - centres[:, None], axis=2), axis=1)[:, 1 : count + 1]
    np.testing.assert_allclose(c.neighbour_widths(scale * centres, count), scale * np.sqrt((gaps**2).mean(axis=1)))
    np.testing.assert_allclose(c.neighbour_widths(centres, count, "arithmetic"), gaps.mean(axis=1))
    assert c.neighbour_widths(centres[[0, 0, 1]]).min() > 0


@book("L10-width-explicit")
def test_given_centres_and_widths_stay():
    layer = RBFRegressor(centres=X[:3], widths=[0.5, 1, 2], standardise=False).fit(X, D).layer_
    assert (layer.centres.tolist(), (1 / layer.q).tolist()) == (X[:3].tolist(), [0.5, 1, 2])
    with pytest.raises(InputError, match="one for each of the 3 units"):
        RBFRegressor(centres=X[:3], widths=[0.5, 0]).fit(X, D)


@book("5.3.3-probabilistic")
def test_the_joint_update_is_the_printed_one_and_when_normalised_finds_the_variances():
    t, f = X[:3].copy(), np.ones((3, 2))
    for k, x in enumerate(X, start=1):
        a, phi = 0.7 / k, np.exp(-((x - t) ** 2 / f).sum(axis=1, keepdims=True) / 2)
        t, f = (t + a * (phi * x - t)) / (1 - a + a * phi), (f + a * (phi * (x - t) ** 2 - f)) / (1 - a + a * phi)
    layer = c.probabilistic_units(X[:3], X, normalised=False, floor=0)
    np.testing.assert_allclose([layer.centres, layer.q**-2], [t, f])
    layer = c.probabilistic_units(BLOBS + 0.3, np.tile(STREAM, (3, 1)))
    np.testing.assert_allclose([layer.centres, 1 / layer.q], [BLOBS, [[1, 0.5]] * 3], atol=0.2)


@book("5.3.3-probabilistic-rbf")
def test_the_plain_form_is_a_kmeans_step():
    layer, phi = c.probabilistic_units(BLOBS, np.array([[5.0, 0]]), plain=True), np.exp(-0.5)
    np.testing.assert_allclose(layer.centres, [BLOBS[0], [6 - 0.7 * phi / (0.3 + 0.7 * phi), 0], BLOBS[2]])
    assert (layer.q == 1).all()


@book("5.3.4-gradient")
@book("L10-hybrid-output")
@pytest.mark.parametrize("norm", ["euclidean", "diagonal", "full"])
@pytest.mark.parametrize("basis", BASES)
def test_the_gradient_of_every_parameter(norm, basis):
    rng, output = np.random.default_rng(2), Activation("sigmoid" if basis == "gaussian" else "linear")
    cost = RadialCost(RadialLayer.of(NEW[:3], 2.0, basis).with_norm(norm), X, D, output, ridge=0.1)
    w = cost.pack(rng.normal(size=(4, 2)))
    w += rng.normal(0, 0.05, w.shape)
    np.testing.assert_allclose(cost.gradient(w), differences(cost.value, w), rtol=1e-5, atol=1e-5)


@book("5.3.5-grow-prune")
def test_growing_keeps_the_output_and_pruning_changes_it_by_less_than_the_threshold():
    w = np.array([[0.1], [1], [0.01], [-1], [2], [1], [-2]])
    d = respond(LAYER, w, X) + np.linspace(-1, 1, len(X))[:, None]
    for useless, units, change in ((0, 8, 1e-12), (0.02, 7, 0.02)):
        layer, after, _ = grow_and_prune(LAYER, w, X, d, 0, reviews=2, cycles=0, useless=useless)
        assert len(layer.q) == units
        assert np.abs(respond(layer, after, NEW) - respond(LAYER, w, NEW)).max() < change
        np.testing.assert_allclose(layer.centres[-2:], X[[0, -1]])


@book("5.3.5-platt")
def test_a_new_unit_makes_its_row_exact_and_keeps_its_distance():
    network, sizes = ResourceAllocating(2.0, 0.6, 10, moves_centres=False), [0]
    for count in range(1, len(X) + 1):
        layer, w = network.fit(X[:count], D[:count])
        if len(layer.q) > sizes[-1]:
            np.testing.assert_allclose(respond(layer, w, X[count - 1 : count]), D[count - 1 : count])
        sizes.append(len(layer.q))
    assert sizes == sorted(sizes)
    assert 5 < sizes[-1] < 40
    assert pdist(layer.centres).min() > 0.6


@book("5.3.6-gram-schmidt")
@book("5.3.6-error-reduction")
@book("5.3.6-ols")
@given(st.integers(0, 999))
def test_orthogonal_least_squares_is_greedy_refitting(seed):
    rng = np.random.default_rng(seed)
    f, d = rng.normal(size=(20, 9))[:, [*range(9), 3]], rng.normal(size=(20, 2))
    found = orthogonal_least_squares(f, d)

    def left(columns):
        return np.square(d - f[:, columns] @ np.linalg.lstsq(f[:, columns], d)[0]).sum() / np.square(d).sum()

    assert len(found.order) == 9
    for k in range(9):
        best = min(left([*found.order[:k], j]) for j in range(10))
        assert (left(found.order[: k + 1]), 1 - sum(found.shares[: k + 1])) == pytest.approx((best, best))
    np.testing.assert_allclose(found.q @ found.a, f[:, found.order], atol=1e-9)
    np.testing.assert_allclose(np.triu(found.q.T @ found.q, 1), 0, atol=1e-9)
    np.testing.assert_allclose(found.weights, np.linalg.lstsq(f[:, found.order], d)[0], atol=1e-9)
    assert orthogonal_least_squares(f, d, tolerance=left(found.order[:4]) + 1e-9).order == found.order[:4]


@book("5.4-novelty")
def test_rows_beyond_three_widths_are_novel():
    assert RadialLayer.of([[0.0]], 2).novel(np.array([[0], [5.9], [6.1]])).tolist() == [False, False, True]
    x, y = load_wine(return_X_y=True)
    network = RBFClassifier().fit(x, y)
    assert not network.novel(x).any()
    assert network.novel(x + 100 * x.std(axis=0)).all()


WAYS = [{"centres": name} for name in CENTRES] + [{"basis": name} for name in BASES]
WAYS += [{"widths": name} for name in ("nearest", "p-nearest", "knn")] + [{"output": "sigmoid"}]
WAYS += [{"norm": name, "max_iter": 10} for name in ("euclidean", "diagonal", "full")]


@pytest.mark.parametrize("settings", WAYS, ids=str)
def test_every_way_of_training_generalises_and_is_its_graph(settings):
    x, y = make_friedman1(300, 5, random_state=0)
    network = RBFRegressor(**settings).fit(100 * x[:200], y[:200])
    assert network.score(100 * x[200:], y[200:]) > 0.7
    np.testing.assert_allclose(answer(network.to_graph(), 100 * x).values[:, 0], network.predict(100 * x), rtol=1e-7)
