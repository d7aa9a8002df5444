"""The trained recurrent networks."""

import numpy as np
import pytest
from scipy.signal import dlsim, lfilter
from sklearn.base import clone, is_classifier

from neurosil import algorithms as a
from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.recurrent.pineda import SteadyStateCost, steady_state
from neurosil.algorithms.recurrent.rcc import RecurrentCorrelation, self_loops
from neurosil.algorithms.recurrent.realtime import Recurrence, SequenceCost
from neurosil.core.evaluate import answer

from support import differences

book = pytest.mark.book
RNG = np.random.default_rng(0)
X, D = RNG.normal(size=(25, 2)), RNG.uniform(-0.5, 0.5, (25, 2))
LINEAR, TANH = Activation("linear"), Activation("tanh")
BITS = RNG.integers(2, size=(500, 1))


def weights(network):
    return np.random.default_rng(1).uniform(-0.5, 0.5, network.size)


@book("6.5.1-rtrn")
@book("6.6.1-elman")
@pytest.mark.parametrize("output", [None, LINEAR])
def test_linear_neurons_make_a_state_space_system(output):
    network = Recurrence(2, 3, 2, LINEAR, output)
    first, second = network.split(w := weights(network))
    b, feedback, c = first[:, :3], first[:, 3:], second[:, 1:]
    expected = dlsim((feedback, b, c @ feedback, c @ b, 1), np.column_stack([np.ones(25), X]))[1] + second[:, 0]
    np.testing.assert_allclose(network.run(w, X), expected, atol=1e-12)


@book("6.5.2-rtrl")
@book("6.6.2-elman-learning")
@pytest.mark.parametrize("output", [None, LINEAR, Activation("sigmoid")])
@pytest.mark.parametrize("pieces", [{}, {"piece": 7, "warm_up": 3, "first": 2}])
def test_real_time_sensitivities_give_the_gradient(output, pieces):
    network = Recurrence(2, 3, 2, TANH, output)
    cost, w = SequenceCost(network, X, D, 0.1, **pieces), weights(network)
    np.testing.assert_allclose(cost.gradient(w), differences(cost.value, w), atol=1e-6)


@book("6.5.2-rtrl")
def test_small_steps_on_line_add_up_to_the_gradient():
    network = Recurrence(2, 3, 2, TANH, None)
    w = weights(network)
    gradient = differences(lambda w: np.square(network.run(w, X) - D).sum() / 2, w)
    np.testing.assert_allclose((w - network.learn_on_line(w, X, D, 1e-7)) / 1e-7, gradient, atol=1e-3)


def test_pieces_count_each_step_once_and_forget_nothing_within_their_warm_up():
    network = Recurrence(2, 3, 2, TANH, LINEAR)
    errors = np.square(network.run(w := weights(network), X) - D)
    for first in (0, 3, 20):
        assert SequenceCost(network, X, D, 0, 6, 25, first).value(w) == pytest.approx(errors[first:].sum() / 2)


@pytest.mark.parametrize("kind", [a.RTRNClassifier, a.ElmanClassifier])
@pytest.mark.parametrize("settings", [{}, {"trainer": "online", "rate": 0.05, "max_iter": 40}], ids=["lm", "online"])
def test_delayed_xor_is_learned(kind, settings):
    target = np.ravel(np.roll(BITS, 1) ^ np.roll(BITS, 2))
    network = kind(6, **settings).fit(BITS[:300], target[:300])
    assert (network.predict(BITS) == target)[300:].all()


@book("6.6.3-rcc")
def test_a_self_loop_latches_or_oscillates_and_has_its_gradient():
    kick = np.eye(1, 8)
    latch, swing, static = self_loops(np.array([[3.0, 5], [3, -5], [3, 0]]), kick)
    np.testing.assert_allclose([latch, swing, static], [[1] * 8, [1, -1] * 4, kick[0]], atol=0.01)
    pool, w = RecurrentCorrelation(X.T, D.T, 3), RNG.normal(size=9)
    np.testing.assert_allclose(pool.gradient(w), differences(pool.value, w), atol=1e-7)


@book("6.6.3-rcc")
def test_recurrent_cascade_correlation_learns_a_flip_flop():
    pulses = np.random.default_rng(0).choice([-1, 0, 1], 400, p=[0.08, 0.84, 0.08])
    pulses[0] = 1
    held = pulses[np.maximum.accumulate(np.where(pulses != 0, np.arange(400), 0))]
    network = a.RCCClassifier(3).fit(pulses[:300, None], held[:300])
    assert (network.predict(pulses[:, None]) == held).all()


SEQUENTIAL = [a.ElmanRegressor(3), a.RTRNRegressor(3), a.RCCRegressor(5, cand_epochs=30)]
SEQUENTIAL += [a.ElmanClassifier(3, "sigmoid"), a.RTRNClassifier(3, "bipolar"), a.RCCClassifier(2, cand_epochs=30)]


@pytest.mark.parametrize("estimator", SEQUENTIAL, ids=str)
def test_a_network_learns_a_filter_and_is_its_graph(estimator):
    x = np.random.default_rng(0).normal(50, 10, (300, 1))
    y = lfilter([0.3], [1, -0.7], x[:, 0] - 50)
    y = y > 0 if is_classifier(estimator) else 100 + y
    fitted = clone(estimator).fit(x[:200], y[:200])
    assert fitted.score(x, y) > 0.85  # the present input alone explains half
    found = answer(fitted.to_graph(), x)
    np.testing.assert_allclose(found.winner if is_classifier(estimator) else found.values[:, 0], fitted.predict(x))


@pytest.mark.parametrize("estimator", SEQUENTIAL[:3], ids=str)
def test_held_out_rows_stop_a_network_from_learning_noise(estimator):
    x, y = np.random.default_rng(0).normal(size=(2, 400, 3))
    assert clone(estimator).fit(x[:100], y[:100, 0]).score(x[100:], y[100:, 0]) > -0.2


@book("6.7-recurrent-backprop")
def test_the_adjoint_network_gives_the_gradient_of_the_steady_state():
    cost = SteadyStateCost(~np.eye(5, dtype=bool), [3, 4], RNG.normal(size=(4, 5)), D[:4])
    w = RNG.uniform(-0.4, 0.4, 20)
    np.testing.assert_allclose(cost.gradient(w), differences(cost.value, w, 1e-4), atol=1e-6)
    np.testing.assert_allclose(sum(part(w) for part in cost.pattern_gradients()), cost.gradient(w), atol=1e-9)


@book("6.7-recurrent-backprop")
def test_a_chain_is_back_propagation_and_an_oscillator_is_reported():
    chain = SteadyStateCost(np.eye(3, k=-1, dtype=bool), [2], np.array([[0.8, 0, 0]]), np.array([[0.3]]))
    expected = differences(lambda w: (np.tanh(w[1] * np.tanh(w[0] * np.tanh(0.8))) - 0.3) ** 2 / 2, [1.5, -0.7])
    np.testing.assert_allclose(chain.gradient(np.array([1.5, -0.7])), expected, atol=1e-8)
    assert not steady_state(-4 * np.roll(np.eye(3), 1, axis=0), np.array([[0.1, 0, 0]]))[1][0]
