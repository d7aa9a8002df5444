"""The Hebbian energy, principal components and their codec."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.linalg import expm
from sklearn.datasets import load_breast_cancer, load_digits, load_iris, load_wine
from sklearn.decomposition import PCA
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurosil.algorithms.applications.compression import psnr
from neurosil.algorithms.hebbian import components
from neurosil.algorithms.hebbian.codec import PCACodec
from neurosil.algorithms.hebbian.components import learn, oja, oja_rates, sanger
from neurosil.algorithms.hebbian.energy import AveragedHebb, covariance, hebb_change
from neurosil.algorithms.hebbian.pca import HebbianPCA
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.files.images import read_grey

from support import differences, shared

close = np.testing.assert_allclose
RNG = np.random.default_rng(0)
X = RNG.normal(size=(500, 4)) * [3, 2, 1, 0.3] @ np.linalg.qr(RNG.normal(size=(4, 4)))[0]
X -= X.mean(axis=0)
R = np.cov(X.T, bias=True)
VALUES, VECTORS = np.linalg.eigh(R)[0][::-1], np.linalg.eigh(R)[1].T[::-1]
W = 0.3 * RNG.normal(size=(3, 4))


@pytest.mark.book("7.1-hebb-rule")
def test_the_hebb_rule_follows_the_covariance_and_grows_without_bound():
    x, w = X + np.array([1, 2, 3, 4]), W[0]
    close(hebb_change(w, x, 0.1, x.mean(axis=0), y0=0.7, theta=0.2), 0.1 * R @ w)
    close(hebb_change(np.array([1.0, 2]), [3, 4], 0.5, x0=1, y0=2, theta=1), [10, 15])
    for _ in range(60):
        w = w + hebb_change(w, x, 0.1, x.mean(axis=0))
    assert np.linalg.norm(w) > 1e10
    assert abs(w @ VECTORS[0]) / np.linalg.norm(w) > 0.9999


@pytest.mark.book("7.1-hebb-averaged-dynamics")
def test_the_averaged_rule_is_a_linear_system():
    close(covariance(X + 5), R)
    system = np.zeros((5, 5))
    system[:4, :4], system[:4, 4] = R - 2 / 4, 0.5
    close(AveragedHebb(R, 0.5, -2).path(W[0], np.array([0, 0.4]))[1], (expm(0.4 * system) @ [*W[0], 1])[:4], 1e-6)


@pytest.mark.book("7.1-hebb-energy")
def test_the_averaged_rule_descends_its_energy():
    hebb = AveragedHebb(R, 0.5, -2)
    close(differences(hebb.energy, W[0]), -hebb.slope(W[0]), 1e-6)
    assert (np.diff([hebb.energy(w) for w in hebb.path(W[0], np.linspace(0, 0.5, 30))]) < 0).all()
    close(-2 * AveragedHebb(R).energy(W[0]), np.var(X @ W[0]))


@pytest.mark.book("7.2.1-pca-transform")
def test_exact_components_are_scikit_learns():
    (values, w), peer = components.exact_pca(X, 3), PCA(3).fit(X)
    close(values, peer.explained_variance_ * 499 / 500)
    close(np.abs(w @ peer.components_.T), np.eye(3), atol=1e-9)


@pytest.mark.book("7.2.1-pca-reconstruction")
def test_the_best_reconstruction_is_the_regression_of_x_on_y():
    close(components.reconstruction(R, W), np.linalg.lstsq(X @ W.T, X)[0].T)
    back = components.reconstruction(R, VECTORS[:2])
    close(back, VECTORS[:2].T, atol=1e-12)
    close(np.square(X - X @ VECTORS[:2].T @ back.T).sum(axis=1).mean(), VALUES[2:].sum())


@pytest.mark.book("7.2.2-oja-rule")
def test_ojas_neuron_finds_the_first_eigenvector_at_unit_length():
    w = learn(oja, W[0], X, oja_rates(X, 5000))[0]
    close([np.linalg.norm(w), abs(w @ VECTORS[0]), np.var(X @ w) / VALUES[0]], 1, atol=0.005)
    for vector in VECTORS:
        close(np.mean([learn(oja, vector, row[np.newaxis], [1.0])[0] for row in X], axis=0), vector, atol=1e-12)


@pytest.mark.book("7.2.2-oja-rate")
def test_ojas_rate_makes_learning_blind_to_the_scale_of_the_data():
    close(oja_rates(X, 16, 0.75)[[0, 15]], 0.5 / VALUES.sum() / np.array([1, 8]))
    close(*(learn(oja, W[0], x, oja_rates(x, 300)) for x in (X, 1000 * X)))
    with pytest.raises(InputError, match="overflowed"):
        learn(oja, W[0], 1000 * X, oja_rates(X, 300))


@pytest.mark.book("7.2.3-oja-subspace")
def test_several_oja_neurons_span_the_subspace_without_being_eigenvectors():
    for w in (learn(oja, W[:2], X, oja_rates(X, 5000)), HebbianPCA(2, "oja").fit(X).weights_):
        close(w.T @ w, VECTORS[:2].T @ VECTORS[:2], atol=0.02)
        assert np.abs(w @ VECTORS.T).max() < 0.995


@pytest.mark.book("7.2.3-sanger-rule")
def test_sangers_three_forms_agree_and_find_the_eigenvectors_in_order():
    x, y, stepped = X[0], W @ X[0], learn(sanger, W, X, [0.1])
    close(stepped, W + 0.1 * (np.outer(y, x) - np.tril(np.outer(y, y)) @ W))
    for i in range(3):
        close(stepped[i], W[i] + 0.1 * y[i] * (x - y[:i] @ W[:i] - y[i] * W[i]))
        close(stepped[i], [W[i, j] + 0.1 * y[i] * (x[j] - W[: i + 1, j] @ y[: i + 1]) for j in range(4)])
    close(learn(sanger, W[0], X, [0.01] * 50), learn(oja, W[0], X, [0.01] * 50))
    close(np.abs(learn(sanger, W, X, oja_rates(X, 10_000)) @ VECTORS.T), np.eye(3, 4), atol=0.05)


@parametrize_with_checks([HebbianPCA(), HebbianPCA(mode="online", standardise=True, max_iter=2)])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("load", [load_iris, load_wine, load_breast_cancer, load_digits])
def test_the_defaults_give_exact_pca_of_an_unscaled_table(load):
    x = load().data
    k = min(x.shape[1], 10)
    ours, peer = HebbianPCA(k).fit(x), PCA(k, svd_solver="full").fit(x)
    close(np.abs(ours.weights_ @ peer.components_.T), np.eye(k), atol=2e-3)
    close(ours.explained_variance_ratio_, peer.explained_variance_ratio_, 1e-5)
    close(ours.score(x), peer.explained_variance_ratio_.sum())
    close(ours.history_[-1], 1 - ours.score(x), atol=1e-6)
    close(ours.inverse_transform(ours.transform(x)), peer.inverse_transform(peer.transform(x)), atol=5e-3)
    close(answer(ours.to_graph(), x).values, ours.transform(x), atol=1e-8)


@settings(max_examples=40)
@given(st.integers(0, 2**32 - 1), st.integers(2, 40), st.integers(1, 9), st.booleans())
def test_any_table_keeps_the_variance_that_its_singular_values_allow(seed, rows, columns, standardise):
    rng = np.random.default_rng(seed)
    rank, k = rng.integers(1, columns + 1, 2)
    x = (rng.normal(size=(rows, rank)) @ rng.normal(size=(rank, columns)) + 1e4) * 10 ** rng.uniform(-9, 9)
    x[:, 1:2] = 0.1
    pca = HebbianPCA(k, standardise=standardise).fit(x)
    centred = (x - x[0]) - (x - x[0]).mean(axis=0)
    energy = np.linalg.svd(centred / np.where(standardise * centred.std(0) > 0, centred.std(0), 1))[1] ** 2
    close(pca.score(x), energy[:k].sum() / energy.sum(), 1e-6)
    close(pca.components_ @ pca.mixing_, np.eye(k), atol=1e-9)


@pytest.mark.parametrize(("mode", "error"), [("averaged", 1e-3), ("online", 0.1)])
def test_learning_in_pieces_finds_the_same_components(mode, error):
    pca, x = HebbianPCA(2, mode=mode), np.tile(X, (6, 1)) + 100
    for piece in np.split(x, [1, 2, 5, *range(200, 3000, 200)]):
        pca.partial_fit(piece)
    close(pca.mean_, 100)
    close(pca.covariance_, R)
    close(np.abs(pca.components_ @ VECTORS.T), np.eye(2, 4), atol=error)


def test_an_outlier_does_not_throw_the_online_weights_out():
    weights = HebbianPCA(3, mode="online", max_iter=2).fit(np.vstack([X, [1e6, 0, 0, 0]])).weights_
    close(np.abs(weights[0]), [1, 0, 0, 0], atol=0.01)
    assert np.linalg.norm(weights, axis=1).max() < 1.5


def test_bad_settings_are_named_and_an_early_stop_is_admitted():
    for setting in ({"n_components": 5}, {"rule": "hebb"}, {"mode": "batch"}, {"gamma": 1}, {"max_iter": 0}):
        with pytest.raises(InputError, match=next(iter(setting))):
            HebbianPCA(**setting).fit(X)
    with pytest.raises(InputError, match="at most 4096 columns"):
        HebbianPCA().fit(np.ones((2, 5000)))
    with pytest.raises(InputError, match="2 outputs"):
        HebbianPCA().fit(X).inverse_transform(X)
    with pytest.raises(InputError, match="only 16 pixels"):
        PCACodec(17, frame=4)
    with pytest.warns(ConvergenceWarning, match="max_iter"):
        HebbianPCA(max_iter=3).fit(X)


@pytest.mark.parametrize(("mode", "q"), [("online", 2), ("online", 8), ("averaged", 16)])
def test_sangers_rule_is_within_a_fifth_of_a_decibel_of_exact_pca_on_the_camera(mode, q):
    image = read_grey(shared("images/camera.png"))
    frames = image.reshape(64, 8, 64, 8).transpose(0, 2, 1, 3).reshape(-1, 64)
    peer, ours = PCA(q, svd_solver="full").fit(frames), HebbianPCA(q, mode=mode).fit(frames)
    restored = (frames - ours.mean_) @ ours.weights_.T @ ours.weights_ + ours.mean_
    assert psnr(frames, restored) > psnr(frames, peer.inverse_transform(peer.transform(frames))) - 0.2


@pytest.mark.parametrize("shape", [(1, 1), (3, 50), (37, 21), (40, 40)])
def test_the_codec_takes_any_size_and_loses_nothing_with_every_component(shape):
    image = np.random.default_rng(0).uniform(0, 255, shape)
    whole, part = (PCACodec(q, frame=4, code_bits=None).fit(image) for q in (16, 3))
    close(whole.decode(whole.encode(image)), image, atol=1e-8)
    assert part.decode(part.encode(image)).shape == shape
    flat = np.full(shape, 77.0)
    close((codec := PCACodec().fit(flat)).decode(codec.encode(flat)), flat)
