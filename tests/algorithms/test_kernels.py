import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.neighbors import KernelDensity, KNeighborsClassifier, KNeighborsRegressor

from neurosil import InputError
from neurosil.algorithms import GRNNRegressor, PNNClassifier
from neurosil.algorithms.radial.kernels import choose_width, left_out_errors, parzen_log_density
from neurosil.core.evaluate import answer

from support import shared, standardised

X, Y = standardised(load_wine)
NEW = X[::5] + np.random.default_rng(0).normal(size=X[::5].shape)


@pytest.mark.book("L11-pnn")
def test_probabilities_are_bayes_rule_on_kernel_densities():
    logs = [KernelDensity(bandwidth=1.3).fit(X[c == Y]).score_samples(NEW) + np.log((c == Y).sum()) for c in range(3)]
    np.testing.assert_allclose(
        PNNClassifier(1.3).fit(X, Y).predict_proba(NEW), softmax(np.transpose(logs), axis=1), atol=1e-9
    )


@pytest.mark.book("L11-pnn")
def test_the_limits_of_the_width_are_the_nearest_neighbour_and_the_class_frequencies():
    np.testing.assert_array_equal(
        PNNClassifier(1e-200).fit(X, Y).predict(NEW), KNeighborsClassifier(1).fit(X, Y).predict(NEW)
    )
    np.testing.assert_allclose(PNNClassifier(1e9).fit(X, Y).predict_proba(NEW[:1])[0], np.bincount(Y) / len(Y))


def test_the_graph_agrees_even_where_every_kernel_underflows():
    pnn, rows = PNNClassifier().fit(X, Y), np.vstack([NEW, 1000 * NEW])
    assert len(set(pnn.predict(1000 * NEW))) == 3
    np.testing.assert_array_equal(answer(pnn.to_graph(), rows).winner, pnn.predict(rows))


@pytest.mark.book("L11-parzen")
def test_the_density_is_scikit_learns_and_integrates_to_one():
    np.testing.assert_allclose(parzen_log_density(X, 1.3, NEW), KernelDensity(bandwidth=1.3).fit(X).score_samples(NEW))
    line = np.linspace(-8, 8, 801)
    assert np.trapezoid(np.exp(parzen_log_density(X[:, :1], 0.3, line[:, None])), line) == pytest.approx(1)


@pytest.mark.book("L11-pnn-priors")
def test_priors_replace_the_class_sizes():
    plain = PNNClassifier(2.0).fit(X, Y).predict_proba(NEW)
    np.testing.assert_allclose(PNNClassifier(2.0, priors=np.bincount(Y) / len(Y)).fit(X, Y).predict_proba(NEW), plain)
    twice = np.r_[: len(Y), np.flatnonzero(Y == 1)]
    first, second = (PNNClassifier(2.0, priors=[0.7, 0.1, 0.2]).fit(X[rows], Y[rows]) for rows in (slice(None), twice))
    np.testing.assert_allclose(first.predict_proba(NEW), second.predict_proba(NEW))
    assert (first.predict_proba(NEW)[:, 0] > plain[:, 0]).all()
    with pytest.raises(InputError, match="3 positive priors"):
        PNNClassifier(priors=[0.5, 0.5]).fit(X, Y)


@pytest.mark.book("L11-pnn-loss")
@pytest.mark.parametrize("cost", [1, 9])
def test_losses_move_the_threshold_as_bayes_rule_says(cost):
    # With kernels at -1 and 1 the odds are exp(2x). Missing class 1 costs `cost` times a false alarm.
    pnn = PNNClassifier(1.0, losses=[[0, cost], [1, 0]]).fit([[-1], [1]], [0, 1])
    rows = -np.log(cost) / 2 + np.array([[-1e-3], [1e-3]])
    assert pnn.predict(rows).tolist() == answer(pnn.to_graph(), rows).winner.tolist() == [0, 1]


@pytest.mark.book("L11-smoothing")
def test_leave_one_out_equals_refitting_and_ranks_noise_last():
    x, d = X[::6, :3], X[::6, 6:7]
    refits = [GRNNRegressor(0.8).fit(np.delete(x, k, 0), np.delete(d, k, 0)).predict(x[[k]]) for k in range(len(x))]
    assert left_out_errors(x, d, [0.8])[0] == pytest.approx(np.square(np.vstack(refits) - d).mean())
    noise = np.random.default_rng(0).normal(size=(len(X), 1))
    assert 1.5 * choose_width(X[:, 6:7], np.eye(3)[Y])[1] < choose_width(noise, np.eye(3)[Y])[1]


@pytest.mark.book("L11-grnn")
def test_the_grnn_runs_from_the_nearest_target_to_the_mean_and_is_finite_far_away():
    d, far = X[:, 0] ** 3, 1e4 * NEW
    nearest = KNeighborsRegressor(1).fit(X, d)
    np.testing.assert_allclose(GRNNRegressor(1e-200).fit(X, d).predict(NEW), nearest.predict(NEW))
    np.testing.assert_allclose(GRNNRegressor(1e9).fit(X, d).predict(NEW), d.mean())
    grnn = GRNNRegressor(1.0).fit(X, d)
    np.testing.assert_allclose(grnn.predict(far), nearest.predict(far))
    np.testing.assert_allclose(answer(grnn.to_graph(), [*NEW, *far]).values[:, 0], grnn.predict([*NEW, *far]))
    np.testing.assert_allclose(
        GRNNRegressor(1.3).fit(X, np.eye(3)[Y]).predict(NEW), PNNClassifier(1.3).fit(X, Y).predict_proba(NEW), atol=1e-9
    )


def test_the_scaling_is_chosen_too():
    """Standardising blows up the pixels at the rim, which are nearly always blank."""
    train, test = (np.loadtxt(shared(f"handwriting/optdigits.{part}")) for part in ("tra", "tes"))
    pnn = PNNClassifier().fit(train[:, :-1], train[:, -1])
    assert pnn.scaling_ != "standard"
    assert pnn.score(test[:, :-1], test[:, -1]) >= 0.97
