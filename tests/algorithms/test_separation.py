"""The estimators that separate signals they know nothing about."""

from itertools import combinations_with_replacement

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.signal import lfilter, sawtooth
from sklearn.datasets import load_wine
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurosil.algorithms.hebbian.delayed_separation import DelayedSeparation
from neurosil.algorithms.hebbian.delays import mix
from neurosil.algorithms.hebbian.laws import LAWS
from neurosil.algorithms.hebbian.mixing import independence, matched_correlations
from neurosil.algorithms.hebbian.scores import Scores
from neurosil.algorithms.hebbian.separation import BlindSeparation, GaussianSourcesWarning
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer

close = np.testing.assert_allclose
A = np.array([[1, 0.6], [0.4, 1]])
KINDS = {
    "sine": lambda rng, t: np.sin(rng.uniform(0.05, 1) * t),
    "square": lambda rng, t: np.sign(np.sin(rng.uniform(0.05, 1) * t + 1)),
    "saw": lambda rng, t: sawtooth(rng.uniform(0.05, 1) * t),
    "uniform": lambda rng, t: rng.random(len(t)),
    "laplace": lambda rng, t: rng.laplace(size=len(t)),
    "student": lambda rng, t: rng.standard_t(3, len(t)),
    "clicks": lambda rng, t: rng.normal(size=len(t)) * (rng.random(len(t)) < 0.05),
    "no kurtosis": lambda rng, t: rng.random(len(t)) < 0.2113,
    "voice": lambda rng, t: (
        lfilter([1], [1, -1.4, 0.7], rng.normal(size=len(t))) * np.maximum(np.sin(t / rng.uniform(40, 120)), 0) ** 2
    ),
    "gaussian": lambda rng, t: rng.normal(size=len(t)),
}


def sources(*kinds, rows=4000, seed=0):
    rng = np.random.default_rng(seed)
    s = np.column_stack([KINDS[kind](rng, np.arange(rows)) for kind in kinds]).astype(float)
    return (s - s.mean(axis=0)) / s.std(axis=0)


def worst(s, model, x):
    return matched_correlations(s, model.transform(x)).min()


@pytest.mark.filterwarnings("ignore:.*Gaussian")
@parametrize_with_checks([BlindSeparation()])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("kinds", list(combinations_with_replacement(KINDS, 2))[:-1], ids=" and ".join)
@settings(max_examples=3)
@given(seed=st.integers(0, 2**32 - 1))
def test_the_defaults_separate_any_two_sources_at_any_scale_and_offset(kinds, seed):
    s, rng = sources(*kinds, seed=seed), np.random.default_rng(seed)
    x = (s @ rng.normal(size=(2, 2)) + 1000 * rng.normal(size=2)) * 10 ** rng.uniform(-9, 9, 2)
    assert worst(s, BlindSeparation().fit(x), x) > 0.99


@pytest.mark.parametrize("rule", LAWS)
def test_every_rule_separates_with_a_fitted_f_and_with_the_books(rule):
    for s, shapes in ((sources("laplace", "sine"), {}), (sources("saw", "square"), {"f": "cube", "g": "tanh"})):
        x = 500 * s @ A.T + 7
        model = BlindSeparation(rule=rule, **shapes).fit(x)
        assert worst(s, model, x) > 0.995
        close(model.transform(x).std(axis=0), 1)


def test_ten_sources_separate_across_ten_orders_of_magnitude():
    s = sources(*KINDS, rows=20_000)
    x = s * np.logspace(0, -10, 10) @ np.random.default_rng(0).normal(size=(10, 10))
    assert worst(s, BlindSeparation().fit(x), x) > 0.99


@pytest.mark.parametrize("rows", [100, 10_000])
def test_outputs_have_unit_variance_come_in_the_channels_order_and_are_the_graphs(rows):
    s = sources("square", "sine", rows=rows)
    x = s @ A.T * [1, 1000] + [5, -9]
    for seed in range(4):
        y = (model := BlindSeparation(random_state=seed).fit(x)).transform(x)
        assert (np.mean(y * s, axis=0) > 0.99).all()
    close([*y.mean(axis=0), *y.var(axis=0)], [0, 0, 1, 1], atol=1e-9)
    close(model.inverse_transform(y), x)
    close(answer(model.to_graph(), x).values, y, atol=1e-9)


def test_a_16_bit_recording_with_a_silent_opening_and_a_click_separates():
    s = np.vstack([np.zeros((3000, 2)), sources("voice", "voice", rows=20_000)])
    x = np.rint(1500 * s @ A.T).astype(np.int16)
    damaged = x.copy()
    damaged[9000] = 32767, -32768
    assert worst(s, BlindSeparation().fit(x), x) > 0.999
    assert worst(s, BlindSeparation().fit(damaged), x) > 0.995


@pytest.mark.parametrize("size", [20, 1e4])
def test_a_glitch_is_ignored_but_a_spike_that_is_a_source_is_not(size):
    s = sources("sine", "uniform")
    x = s @ A.T
    assert worst(s, BlindSeparation().fit(np.vstack([x, [size, -0.3 * size]])), x) > 0.998
    s[7, 1] = size
    assert worst(s, BlindSeparation().fit(s @ A.T), s @ A.T) > 0.995


def test_sources_that_are_correlated_over_a_short_record_come_out_whole():
    t = np.linspace(0, 8, 2000)
    s = np.column_stack([np.sin(2 * t), np.sign(np.sin(3 * t))])
    assert abs(np.corrcoef(s.T)[0, 1]) > 0.08
    assert worst(s, BlindSeparation().fit(s @ A.T), s @ A.T) > 0.9995


@pytest.mark.filterwarnings("ignore:.*Gaussian")
@settings(max_examples=25)
@given(st.integers(0, 2**32 - 1), st.integers(3, 500), st.integers(1, 5))
def test_a_table_that_is_no_mixture_still_gives_unit_outputs_and_a_way_back(seed, rows, columns):
    rng = np.random.default_rng(seed)
    x = np.rint(rng.lognormal(size=(rows, columns)).cumprod(axis=1) ** rng.choice([0.3, 1, 2], columns))
    x[0, 0] = -1
    model = BlindSeparation(max_iter=30).fit(x)
    close(model.transform(x).std(axis=0), 1, 1e-6)
    close(model.inverse_transform(model.transform(x)), x, atol=1e-8 * x.max() + 1e-8)


def test_spare_channels_give_no_spare_outputs():
    s = sources("saw", "laplace")
    x = np.column_stack([s @ A.T, s.sum(axis=1) + 1e4, np.full(len(s), 0.1)])
    model = BlindSeparation().fit(x)
    assert model.components_.shape == (2, 4)
    close(model.inverse_transform(model.transform(x)), x, atol=1e-9)
    noisy = x[:, :3] + 0.01 * np.random.default_rng(0).normal(size=(len(x), 3))
    assert min(worst(s, model, x), worst(s, BlindSeparation(2).fit(noisy), noisy)) > 0.995
    with pytest.raises(InputError, match="only 2 of the channels"):
        BlindSeparation(3).fit(x)


def test_a_stream_keeps_its_outputs_through_a_pause_and_a_change_of_mixture():
    s, model = sources("uniform", "laplace", rows=3000), BlindSeparation(memory=2000)
    for piece in (np.zeros((1, 2)), np.zeros((9, 2)), *np.split(s @ A.T, [1, 4, *range(300, 3000, 300)])):
        model.partial_fit(piece)
    before = model.transform(s @ A.T)
    assert matched_correlations(s, before).min() > 0.99
    close(model.partial_fit(np.zeros((2000, 2))).transform(s @ A.T), before)
    moved = s @ [[1, 0.1], [0.9, 1]]
    for piece in np.split(moved, 6):
        model.partial_fit(piece)
    assert (np.mean(model.transform(moved) * before, axis=0) > 0.97).all()


@pytest.mark.filterwarnings("ignore:.*Gaussian")
def test_the_score_tells_separated_outputs_from_merely_uncorrelated_ones():
    for kind in ("uniform", "laplace", "square"):
        s = sources(kind, kind)
        assert BlindSeparation().fit(s @ A.T).score(s @ A.T) > 0.95
        assert independence(s @ [[1, 1], [-1, 1]]) < 0.8
    wine = load_wine().data
    assert independence(wine) + 0.2 < BlindSeparation().fit(wine).score(wine) < 1


@pytest.mark.filterwarnings("error")
def test_two_gaussian_sources_are_admitted_to_be_inseparable():
    BlindSeparation().fit(sources("gaussian", "uniform", "laplace"))
    with pytest.warns(GaussianSourcesWarning, match="Outputs [13] and [13]"):
        BlindSeparation().fit(sources("gaussian", "uniform", "gaussian"))


def test_the_fitted_score_of_a_known_density():
    # A Gaussian's score is y. A logistic density's is a tanh, with a Fisher information of pi**2 / 9.
    rng = np.random.default_rng(0)
    y = np.array([rng.normal(size=200_000), rng.logistic(size=200_000) * np.sqrt(3) / np.pi])
    close(Scores.of(y).contrast, [0, np.pi**2 / 9 - 1], atol=0.01)


def test_bad_settings_and_data_are_named():
    x = sources("saw", "laplace") @ A.T
    for setting, cause in (
        ({"n_components": 3}, "only 2 feature"),
        ({"rule": "ica"}, "herault-jutten"),
        ({"f": "cube", "g": "tanh"}, "a rule other than auto"),
        ({"rule": "cardoso", "f": "cube"}, "f and g together"),
    ):
        with pytest.raises(InputError, match=cause):
            BlindSeparation(**setting).fit(x)
    for model in (BlindSeparation(), DelayedSeparation()):
        with pytest.raises(InputError, match="constant"):
            model.fit(np.ones((50, 2)))
        with pytest.raises(InputError, match=r"256 channels|limit of 512"):
            model.fit(np.ones((50, 300)).cumsum(axis=0))
    with pytest.raises(InputError, match="a copy"):
        DelayedSeparation().fit(x[:, [0, 0]])
    for model in (BlindSeparation(rule="cardoso", max_iter=1), DelayedSeparation(max_iter=1)):
        with pytest.warns(ConvergenceWarning, match="had not settled"):
            model.fit(x)


@pytest.mark.parametrize("kinds", [("uniform", "uniform"), ("voice", "gaussian"), ("voice", "laplace", "uniform")])
def test_delayed_crosstalk_is_removed_whatever_the_sources(kinds):
    s, n = sources(*kinds, rows=12_000), len(kinds)
    taps = np.random.default_rng(0).uniform(-0.4, 0.4, (6, n, n)) / (n - 1) * (1 - np.eye(n))
    x = 300 * mix(taps, s) + 50
    model = DelayedSeparation().fit(x)
    y = model.transform(x)
    assert np.square(y / 300 - s).mean() < 0.005 < 0.1 < np.square((x - 50) / 300 - s).mean()
    assert model.score(x) > 0.95
    close(model.inverse_transform(y), x, atol=1e-8)


@pytest.mark.parametrize("delays", [0, 1, 4])
def test_the_delay_line_graph_is_the_estimator(delays):
    x = 30 * sources("uniform", "laplace") @ A.T + 2
    model = DelayedSeparation(delays).fit(x)
    close(answer(model.to_graph(), x[:60]).values, model.transform(x[:60]), atol=1e-9)
