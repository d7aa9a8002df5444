from itertools import product

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.preprocessing import PolynomialFeatures

from neurosil.algorithms import (
    CascadeClassifier,
    CascadeRegressor,
    FunctionalLinkRegressor,
    PaoExpansion,
    SeparationClassifier,
)
from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.cascade import Correlation
from neurosil.algorithms.feedforward.sigma_pi import SigmaPiCost, sigma_pi

from support import differences, random_network

book = pytest.mark.book
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (60, 3))
D = np.column_stack([np.sin(3 * X[:, 0]) * X[:, 1], X[:, 2] ** 2])
XOR = np.array(list(product([-1.0, 1], repeat=2)))


@book("3.3-cascade-correlation")
def test_the_candidates_climb_the_covariance_with_the_error():
    units, w = [Activation("tanh"), Activation("gaussian"), Activation("tanh")], RNG.normal(size=9)
    pool = Correlation(X.T, D.T, units)
    by_numpy = sum(
        np.abs(np.cov(unit(X @ row), D.T)[0, 1:]).sum() for unit, row in zip(units, w.reshape(3, 3), strict=True)
    )
    assert -pool.value(w) * np.square(D).sum() == pytest.approx(59 * by_numpy)
    np.testing.assert_allclose(pool.gradient(w), differences(pool.value, w), atol=1e-8)


@book("3.3-cascade-correlation")
def test_a_cascade_freezes_its_neurons_and_its_error_never_rises():
    small, large = (CascadeRegressor(max_new_units=count, error_index_threshold=0).fit(X, D) for count in (3, 6))
    for before, after in zip(small.network_.layers()[:3], large.network_.layers(), strict=False):
        np.testing.assert_array_equal(before, after)
    assert (np.diff(large.history_) < 0).all()
    assert len(large.network_.weights) == 6 * 4 + 15 + 2 * (4 + 6)
    assert np.square((large.predict(X) - D) / D.std(axis=0)).sum() / 2 == pytest.approx(large.history_[-1])


@book("B-cascor")
@pytest.mark.parametrize(
    "changes",
    [
        {"trainer": "quickprop", "cand_new_type": "sigmoid"},
        {"cand_new_type": ["gaussian", "asigmoid", "varsigmoid"], "sig_min": -2.0, "ntrials": 2},
        {"out_type": "linear", "error_measure": "index"},
        {"out_type": "varsigmoid", "out_sig_max": 1.5, "trainer": "bfgs", "bias": False, "cand_new_type": "gaussian"},
    ],
)
def test_the_cascor_programs_settings_solve_xor(changes):
    cascade = CascadeClassifier(**changes).fit(XOR, XOR.prod(axis=1))
    assert (cascade.score(XOR, XOR.prod(axis=1)), cascade.stop_reason_) == (1, "goal reached")


@book("B-cascor")
def test_validation_rows_stop_a_cascade_on_noise():
    noise = RNG.normal(size=60)
    cascade = CascadeRegressor(val_patience=3).fit(X[:30], noise[:30], X[30:], noise[30:])
    assert cascade.stop_reason_ == "validation error stopped falling"
    assert cascade.n_hidden_ == np.argmin(cascade.validation_history_) == len(cascade.history_) - 4


@book("3.3-constructive-separation")
@settings(max_examples=30)
@given(st.integers(0, 999), st.integers(1, 4))
def test_successive_cuts_learn_any_distinct_rows(seed, width):
    rng = np.random.default_rng(seed)
    x = np.unique(rng.integers(0, 4, (25, width)), axis=0)
    y = rng.integers(3, size=len(x))
    cuts = SeparationClassifier().fit(x, y)
    assert cuts.score(x, y) == 1
    assert len(cuts.cuts_) - 1 <= len(x) - 1


@book("3.4.1-pao-functional")
def test_harmonics_fit_what_they_span():
    assert PaoExpansion(order=1, harmonics=2).fit_transform(X).shape[1] == 3 * 5
    x = np.vstack([X, [-1, -1, -1], [1, 1, 1]])
    d = np.cos(2 * np.pi * x[:, 0]) - 2 * np.sin(np.pi * x[:, 2]) + x[:, 1] ** 3
    np.testing.assert_allclose(
        FunctionalLinkRegressor(order=1, powers=3, harmonics=2, weight_decay=0).fit(x, d).predict(x), d, atol=1e-3
    )


@book("3.4.1-pao-tensor")
@pytest.mark.parametrize("distinct", [False, True])
def test_products_are_scikit_learns(distinct):
    expected = PolynomialFeatures(3, interaction_only=distinct, include_bias=False).fit_transform(X)
    np.testing.assert_allclose(PaoExpansion(3, distinct).fit_transform(X), expected)
    assert (0, 1) not in PaoExpansion(2, distinct, threshold=0.1).fit(XOR).terms_


@book("3.4.2-sigma-pi")
def test_sigma_pi_units():
    tanh, line = Activation("tanh"), Activation("linear")
    cost = SigmaPiCost(X, D, 3, tanh, Activation("gaussian"), decay=0.2)
    w = RNG.normal(size=cost.size)
    np.testing.assert_allclose(cost.gradient(w), differences(cost.value, w), atol=1e-6)
    plain = random_network((3, 3, 2))
    np.testing.assert_allclose(
        sigma_pi(plain.layers()[0], np.eye(4)[[0, 0, 0]], plain.layers()[1], tanh, line, X), plain(X)
    )
    np.testing.assert_allclose(
        sigma_pi(np.eye(4)[[1]], np.eye(4)[[2]], np.eye(2)[[1]], line, line, X)[:, 0], X[:, 0] * X[:, 1]
    )
