"""The separating networks, their learning laws, and the circuits that run them."""

import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.integrate import quad, solve_ivp
from scipy.signal import lfilter, lsim

from neurosil.algorithms.hebbian import delays, laws, mixing
from neurosil.algorithms.hebbian.circuit import DivergenceError, HighPass, Schedule, Separator, capacitor_rate
from neurosil.algorithms.hebbian.delays import DelayedSeparator
from neurosil.algorithms.hebbian.mixing import performance_index
from neurosil.core.errors import InputError

from support import differences

close = np.testing.assert_allclose
A = np.array([[1, 0.6], [0.4, 1]])
# Every level of one source with every level of the other: exactly independent, so a mean over them is the true mean.
GRID = np.stack(np.meshgrid(np.linspace(-1, 1, 6), [-1.0, 1]), axis=2).reshape(-1, 2)
W, SAMPLE = np.eye(3) + 0.3 * np.random.default_rng(0).normal(size=(3, 3)), np.array([0.5, -1.2, 0.8])
TAPS = np.array([[[0, 0.3], [0.25, 0]], [[0, 0.2], [-0.15, 0]], [[0, -0.1], [0.1, 0]]])


def sines(t):
    return np.array([np.sin(31 * t), np.sin(50 * t)]).T


def mixed_sines(t):
    return sines(t) @ A.T


def at_rest(law, x=GRID @ A.T, **faults):
    """The weights at which slow learning ends, and the outputs as columns."""
    w = Separator(law, Schedule(1), **faults).continuous(lambda _: x, [0, 2000]).final_weights
    return w, law.unmixing(w) @ x.T


def mean_fg(y):
    return y**3 @ np.tanh(y).T / y.shape[1]


@pytest.mark.book("7.3.1-mixing-model")
def test_the_performance_index_runs_from_a_scaled_permutation_to_an_even_mixture():
    assert performance_index(np.array([[0, -3, 0], [0, 0, 0.1], [2, 0, 0]]), np.eye(3), [1, 5, 9]) == 0
    assert performance_index(np.ones((3, 3)), np.eye(3)) == 1
    close(performance_index(np.eye(2), A, [1, 0.1]), (0.06 + 0.25 + 0.4 + 0.6) / 4)
    close(mixing.matched_correlations(GRID, GRID[:, ::-1] * [-2, 3]), 1)


@pytest.mark.book("7.3.1-recurrent-network")
@pytest.mark.parametrize(
    ("w12", "w21", "lagging", "clocked"), [(0.6, 0.4, True, True), (2, -1, True, False), (2, 1, False, False)]
)
def test_real_summers_settle_exactly_when_their_condition_holds(w12, w21, lagging, clocked):
    w, x = np.array([[0, w12], [w21, 0]]), np.array([1.0, -0.7])
    y = mixing.feedforward_of(w) @ x
    close(y + w @ y, x)
    assert mixing.loop_settles(w) == np.allclose(mixing.lagging_loop(w, x, 60), y) == lagging
    assert mixing.loop_settles(w, clocked=True) == np.allclose(mixing.clocked_loop(w, x, 100), y) == clocked


@pytest.mark.book("7.3.1-two-source-solution")
@settings(max_examples=20)
@given(st.integers(0, 2**32 - 1))
def test_both_closed_forms_separate_and_have_reciprocal_loop_gains(seed):
    a = np.random.default_rng(seed).normal(size=(2, 2))
    direct, swapped = mixing.two_source_weights(a), mixing.two_source_weights(a, swapped=True)
    close(np.linalg.solve(np.eye(2) + direct, a), a * np.eye(2), atol=1e-9)
    close(np.linalg.solve(np.eye(2) + swapped, a), a * (1 - np.eye(2)), atol=1e-9)
    close(direct[0, 1] * direct[1, 0] * swapped[0, 1] * swapped[1, 0], 1)


@pytest.mark.book("7.3.2-decorrelation-rule")
def test_the_descent_of_output_power_decorrelates_but_does_not_separate():
    outputs = differences(lambda w: np.linalg.solve(np.eye(3) + w.reshape(3, 3), SAMPLE), W.ravel())
    close(mixing.output_sensitivity(W, SAMPLE), outputs.reshape(3, 3, 3), atol=1e-8)
    w, y = at_rest(laws.DECORRELATION)
    close([w[0, 1] - w[1, 0], y[0] @ y[1]], 0, atol=1e-6)
    assert performance_index(mixing.feedforward_of(w), A) > 0.05


@pytest.mark.book("7.3.2-herault-jutten")
def test_herault_jutten_comes_to_rest_at_the_closed_form():
    close(at_rest(laws.HeraultJutten())[0], [[0, 0.6], [0.4, 0]], atol=1e-5)


@pytest.mark.book("7.3.2-nonlinearities")
@pytest.mark.parametrize("name", laws.SHAPES)
def test_a_function_is_odd_and_so_uncorrelated_with_any_of_an_independent_signal(name):
    known = {"cube": 1 / 8, "fifth": 1 / 32, "signed-square": 1 / 4, "linear": 0.5, "sign": 1, "arctan": math.atan(0.5)}
    known |= {"tanh": math.tanh(0.5), "tanh10": math.tanh(5), "3tanh10": 3 * math.tanh(5)}
    close(laws.SHAPES[name](np.array([0.5, -0.5])), [known[name], -known[name]])
    close(laws.HeraultJutten(name, "arctan").slope(np.zeros((2, 2)), GRID.T), 0, atol=1e-15)


def test_super_gaussian_sources_need_the_functions_exchanged():
    peaked = np.array([-3.0, -0.2, -0.1, 0, 0, 0.1, 0.2, 3])
    x = np.stack(np.meshgrid(peaked, peaked), axis=2).reshape(-1, 2) @ A.T
    right, wrong = (at_rest(laws.CichockiMoszczynski(*pair), x)[0] for pair in (("tanh", "cube"), ("cube", "tanh")))
    assert performance_index(right, A) < 1e-4
    assert performance_index(wrong, A) > 0.5


@pytest.mark.book("7.3.2-rate-schedule")
def test_a_schedule_is_continuous_and_has_the_stated_integral():
    rate = Schedule(20, 0.5, 0.3)
    close(rate(np.array([0, 0.5, 0.5 + 1e-9, 0.8])), [20, 20, 20, 20 / math.e])
    close(quad(rate, 0, 0.5)[0] + quad(rate, 0.5, np.inf)[0], 20 * 0.8)
    close([Schedule(5, decay_s=2)(2), Schedule(5)(1e9)], [5 / math.e, 5])


@pytest.mark.book("7.3.2-dc-removal")
@pytest.mark.parametrize("order", [1, 2])
def test_the_law_sees_the_outputs_through_a_high_pass(order):
    t, seen = np.arange(300) * 1e-3, []
    x = mixed_sines(t) + 1
    watching = laws.HeraultJutten(f=lambda y: seen.append(y[0, 0]) or y, g=lambda y: seen.append(y[0, 0]) or y)
    Separator(watching, Schedule(0), HighPass(0.05, order, only_g=True)).clocked(x, 1e-3)
    expected = x[:, 0]
    for _ in range(order):
        expected = lsim(([0.05, 0], [0.05, 1]), expected, t, interp=False)[1]
    close(seen[::2], x[:, 0])
    close(seen[1::2], expected, atol=1e-9)
    # With f = 1, a weight is the integral of the step response: exp(-t / tau), or (1 - t / tau) exp(-t / tau).
    summing = Separator(laws.HeraultJutten(np.ones_like, "linear"), Schedule(1e-6), HighPass(0.05, order))
    found = summing.continuous(lambda _: np.ones(2), [0, 0.1], rtol=1e-12).final_weights[0, 1]
    close(found, 1e-6 * (0.05 * (1 - math.exp(-2)) if order == 1 else 0.1 * math.exp(-2)), 1e-5)


def test_a_high_pass_rescues_the_separation_of_signals_with_a_mean():
    x = mixed_sines(np.arange(4000) * 5e-3) + np.array([1, -0.5])
    filtered, plain = (
        Separator(laws.HeraultJutten(), Schedule(1, 8, 3), high_pass).clocked(x, 5e-3).final_weights
        for high_pass in (HighPass(0.5), None)
    )
    close(filtered, A - np.eye(2), atol=0.02)
    assert np.abs(plain - (A - np.eye(2))).max() > 0.1


@pytest.mark.parametrize(
    ("law", "weak"),
    [
        pytest.param(laws.CichockiRecurrent(), 0.01, marks=pytest.mark.book("7.3.3-cichocki-recurrent")),
        pytest.param(laws.CichockiDybala(), 1, marks=pytest.mark.book("7.3.4-cichocki-dybala")),
        (laws.CichockiDybala(layers=1), 1),
        (laws.CichockiFeedforward(), 0.01),
        (laws.CichockiMoszczynski(), 1e-4),
        (laws.CichockiAmariYang(), 1),
        (laws.CichockiAmariYang(as_printed=True), 1),
    ],
    ids=str,
)
def test_a_cichocki_law_separates_and_levels_its_outputs(law, weak):
    w, y = at_rest(law, GRID * [1, weak] @ A.T)
    close(mean_fg(y), np.eye(2), atol=1e-4)
    assert performance_index(law.unmixing(w), A, [1, weak]) < 1e-4


def test_each_law_is_its_formula():
    y, one = SAMPLE[:, np.newaxis], np.eye(3)
    fg, inverse = mean_fg(y), np.linalg.inv(W)
    for law, expected in {
        laws.HeraultJutten(): fg - np.diag(fg.diagonal()),
        laws.CichockiRecurrent(): fg - one,
        laws.CichockiFeedforward(): W @ (one - fg) @ W,
        laws.CichockiMoszczynski(): (one - fg) @ W,
        laws.CichockiDybala(): one - fg,
        laws.CichockiAmariYang(as_printed=True): (one - fg) @ inverse,
        laws.Cardoso(alpha=0.3, beta=0.8): (one - y @ y.T - 0.3 * fg + 0.8 * fg.T) @ W,
    }.items():
        close(law.slope(W, y), expected)
    close(laws.CichockiDybala().unmixing(W), W @ W)
    close(laws.CichockiMoszczynski(semi_implicit=True).advance(W, 0.2, y), np.linalg.solve(one + 0.2 * fg, 1.2 * W))


@pytest.mark.book("7.3.3-integrator-realisation")
def test_the_clocked_circuit_approaches_the_equation_in_proportion_to_its_period():
    def slope(t, w):
        y = np.linalg.solve(np.eye(2) + w.reshape(2, 2), mixed_sines(t))
        return 5 * (np.outer(y**3, np.tanh(y)) - np.eye(2)).ravel()

    exact = solve_ivp(slope, (0, 0.2), np.zeros(4), rtol=1e-9, atol=1e-11).y[:, -1].reshape(2, 2)
    circuit = Separator(laws.CichockiRecurrent(), Schedule(5))
    close(circuit.continuous(mixed_sines, [0, 0.2]).final_weights, exact, atol=1e-4)
    coarse, fine = (circuit.clocked(mixed_sines(np.arange(n) * 0.2 / n), 0.2 / n).final_weights for n in (400, 800))
    close(np.abs(coarse - exact).max() / np.abs(fine - exact).max(), 2, 0.05)


@pytest.mark.parametrize("name", laws.LAWS)
def test_every_law_runs_alike_clocked_and_continuous(name):
    t, circuit = np.arange(500) * 2e-4, Separator(laws.LAWS[name](), Schedule(5, 0.05, 0.1), HighPass(0.1))
    clocked, continuous = circuit.clocked(mixed_sines(t), 2e-4), circuit.continuous(mixed_sines, t[::50])
    assert np.abs(clocked.weights[-1] - clocked.weights[0]).max() > 0.03
    close(clocked.weights[::50], continuous.weights, atol=3e-3)
    close(clocked.outputs[::50], continuous.outputs, atol=5e-3)


def test_an_integrator_ramps_leaks_and_stops_at_its_rail():
    eta = capacitor_rate(1e-12, 1e-10, 1e-3, input_v=1, weight_v=2)
    silence, law = np.zeros((100, 2)), laws.CichockiDybala()
    close(Separator(law, Schedule(eta)).clocked(silence, 1e-3).weights[:, 0, 0], 1 + 0.005 * np.arange(100))
    railed = Separator(law, Schedule(eta), rail=1.2)
    close(railed.clocked(silence, 1e-3).final_weights, 1.2 * np.eye(2))
    close(railed.continuous(lambda _: silence[0], [0, 0.1], method="RK45").final_weights, 1.2 * np.eye(2), atol=1e-5)
    leaky = Separator(laws.HeraultJutten(), Schedule(eta), leak_s=0.01, offset=0.1).clocked(silence, 1e-3)
    close(leaky.final_weights, 0.1 * eta * 0.01 * (1 - 0.9**100) * (1 - np.eye(2)))
    w, y = at_rest(laws.CichockiRecurrent(), leak_s=50, offset=0.03)
    close(mean_fg(y) - np.eye(2), w / 50 - 0.03, atol=1e-5)


def test_divergence_is_an_error_alone_and_nan_in_a_sweep():
    circuit, x = Separator(laws.CichockiMoszczynski(), Schedule(20)), mixed_sines(np.arange(100) * 1e-3)
    with pytest.raises(DivergenceError, match="Lower the rate"):
        circuit.clocked(100 * x, 1e-3)
    with pytest.raises(DivergenceError):
        Separator(laws.CichockiMoszczynski(), Schedule(20)).continuous(lambda _: np.zeros(2), [0, 10])
    both = circuit.clocked(np.stack([x, 100 * x], axis=1), 1e-3)
    close(both.outputs[:, 0], circuit.clocked(x, 1e-3).outputs)
    assert np.isnan(both.final_weights[1]).all()
    with pytest.raises(InputError, match="finite"):
        circuit.clocked([[0, np.nan]], 1e-3)
    with pytest.raises(InputError, match=r"only .* s in 5 evaluations"):
        circuit.continuous(mixed_sines, [0, 1], max_evaluations=5)


@pytest.mark.book("7.3.4-feedforward-network")
def test_a_loop_has_a_feedforward_twin():
    loop, change = mixing.recurrent_of(W), np.outer(SAMPLE, [1, 2, 3])
    close(np.linalg.solve(np.eye(3) + loop, SAMPLE), W @ SAMPLE)
    moving = differences(lambda t: np.linalg.inv(np.eye(3) + loop + t * change), [0.0])[..., 0]
    close(mixing.feedforward_slope(W, change), moving, atol=1e-7)


@pytest.mark.book("7.3.4-cichocki-feedforward")
def test_the_converted_law_takes_the_recurrent_laws_path():
    loop, twin = (
        Separator(law, Schedule(5)).continuous(mixed_sines, np.linspace(0, 0.3, 7), rtol=1e-8).weights
        for law in (laws.CichockiRecurrent(), laws.CichockiFeedforward())
    )
    close(np.linalg.inv(np.eye(2) + loop), twin, atol=1e-5)


@pytest.mark.book("7.3.4-cichocki-moszczynski")
@pytest.mark.parametrize(
    "law", [laws.CichockiMoszczynski(), laws.CichockiMoszczynski(semi_implicit=True), laws.Cardoso()], ids=str
)
def test_an_equivariant_law_takes_one_path_whatever_the_mixture(law):
    paths = [
        Separator(law, Schedule(5)).clocked(sines(np.arange(200) * 1e-3) @ a.T, 1e-3, A @ np.linalg.inv(a)).weights @ a
        for a in (A, np.array([[3, 1e-4], [-2, 5e-4]]))
    ]
    close(*paths, atol=1e-9)


@pytest.mark.book("7.3.4-cichocki-amari-yang")
def test_the_amari_yang_law_descends_the_negative_log_likelihood():
    def cost(w):
        return ((w.reshape(3, 3) @ SAMPLE) ** 4).sum() / 4 - np.linalg.slogdet(w.reshape(3, 3))[1]

    slope = laws.CichockiAmariYang("cube", "linear").slope(W, (W @ SAMPLE)[:, np.newaxis])
    close(slope.ravel(), -differences(cost, W.ravel()), atol=1e-7)


@pytest.mark.book("7.3.4-cardoso")
def test_cardosos_law_whitens_and_separates_only_with_its_rotating_terms():
    for strength in (1, 0):
        w, y = at_rest(laws.Cardoso(alpha=strength, beta=strength), GRID @ [[1, -0.9], [0.6, 1]])
        close(y @ y.T / len(GRID), np.eye(2), atol=1e-5)
        index = performance_index(w, np.array([[1, 0.6], [-0.9, 1]]))
        assert index < 1e-4 if strength else index > 0.1


@pytest.mark.book("7.3.5-convolutive-model")
def test_the_feedback_filters_have_the_stated_transfer_functions():
    s = np.random.default_rng(0).normal(size=(20_000, 2))
    x, w12, w21 = delays.mix(TAPS, s), -0.5 * TAPS[:, 0, 1], -0.5 * TAPS[:, 1, 0]
    close(x[:, 0], s[:, 0] + lfilter(TAPS[:, 0, 1], 1, s[:, 1]))
    close(delays.unmix(TAPS, x), s, atol=1e-12)
    first = lfilter([1], np.eye(5)[0] - np.convolve(w12, w21), x[:, 0] - lfilter(w12, 1, x[:, 1]))
    close(delays.unmix(-0.5 * TAPS, x)[:, 0], first, atol=1e-12)
    close(DelayedSeparator(2, Schedule(0)).clocked(x[:50], start=TAPS).outputs, s[:50], atol=1e-12)
    for gain in (1, 2, 3, 3.5, 5):
        zeros = np.roots(np.eye(5)[0] - gain**2 * np.convolve(TAPS[:, 0, 1], TAPS[:, 1, 0]))
        assert delays.is_stable(gain * TAPS) == (np.abs(zeros).max() < 1)


@pytest.mark.book("7.3.5-convolutive-rule")
def test_the_rule_for_delays_is_herault_juttens_on_each_tap():
    x, rate = mixed_sines(np.arange(200) * 1e-3), Schedule(20, 0.1, 0.1)
    plain = Separator(laws.HeraultJutten(), rate).clocked(x, 1e-3)
    close(DelayedSeparator(0, rate).clocked(x, 1e-3).weights[:, 0], plain.weights, atol=1e-12)
    run = DelayedSeparator(2, Schedule(0.01), gain=np.array([[0, 1], [3, 0]])).clocked(x)
    y, change = run.outputs, run.weights[101] - run.weights[100]
    close(change[:, 0, 1], 0.01 * y[100, 0] ** 3 * np.tanh(y[[100, 99, 98], 1]))
    close(change[:, 1, 0], 0.03 * y[100, 1] ** 3 * np.tanh(y[[100, 99, 98], 0]))


def test_the_delay_equation_agrees_with_the_method_of_steps():
    def slope(t, w, before):
        w, old = w.reshape(2, 2, 2), before(t - 0.05)
        y = outputs(t, w, old)
        return (20 * np.array([np.outer(y**3, np.tanh(y)), np.outer(y**3, np.tanh(old))]) * (1 - np.eye(2))).ravel()

    def outputs(t, w, old):
        return np.linalg.solve(np.eye(2) + w[0], mixed_sines(t) - w[1] @ old)

    first = solve_ivp(slope, (0, 0.05), np.zeros(8), args=[lambda _: np.zeros(2)], dense_output=True, rtol=1e-8)
    earlier = [lambda t: outputs(t, first.sol(t).reshape(2, 2, 2), np.zeros(2))]
    exact = solve_ivp(slope, (0.05, 0.1), first.y[:, -1], args=earlier, rtol=1e-8).y[:, -1]
    network = DelayedSeparator(1, Schedule(20))
    errors = [
        np.abs(network.continuous(mixed_sines, 0.1, 0.05, n).final_weights.ravel() - exact).max() for n in (40, 80)
    ]
    assert errors[1] < min(1e-4, errors[0] / 3)
    assert np.abs(exact[4:]).max() > 0.01
