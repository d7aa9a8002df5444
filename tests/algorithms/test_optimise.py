import math
import random
from functools import partial

import nist
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import optimize
from scipy.linalg import expm

from neurosil import InputError
from neurosil.algorithms import optimise as opt
from neurosil.algorithms.optimise import Descent, Function, LeastSquares, Stop, global_search, line_search, minimise
from neurosil.algorithms.optimise.problem import Problem

from support import shared

book = pytest.mark.book
M = np.random.default_rng(0).normal(size=(9, 4))
H, CENTRE, START = M.T @ M, np.array([1.0, -2, 0.5, 3]), np.zeros(4)
BOWL = LeastSquares(lambda w: M @ (w - CENTRE), lambda w: M)
ROSENBROCK = Function(optimize.rosen, optimize.rosen_der)
PARABOLA = Function(lambda w: 2 * (w[0] - 1) ** 2, lambda w: 4 * (w - 1))
WELL = Function(lambda w: (w[0] ** 2 - 1) ** 2 - 0.3 * w[0], lambda w: 4 * w * (w**2 - 1) - 0.3)
SLOPE = Function(lambda w: 1e6 - w[0], lambda w: -np.ones(1))
NAMES = [name for name in opt.METHODS if name != "online"]


class Exact:
    """The exact line search on BOWL."""

    def start(self):
        return lambda point, p: point.moved(-(point.gradient @ p) / (p @ H @ p) * p)


def path(objective, start, method, cycles):
    points = []
    minimise(objective, start, method, Stop(cycles, tolerance=0), watch=points.append)
    return np.array([point.w for point in points])


def steps(objective, start, rule, cycles):
    return np.diff(path(objective, [start], Descent(step=rule), cycles)[:, 0])


@book("2.5.1-descent-loop")
@pytest.mark.parametrize("name", NAMES)
def test_every_method_finds_the_minimum_of_a_bowl(name):
    result = minimise(BOWL, START, opt.METHODS[name](0.02), Stop(3000))
    np.testing.assert_allclose(result.weights, CENTRE, atol=1e-3)
    if name in ("lbfgs", "bfgs", "dfp", "newton", "cg", "steepest", "scg", "lm"):
        assert (np.diff(result.history) <= 1e-12).all()
        assert result.reason in ("converged", "no step lowers the cost")


@pytest.mark.parametrize("name", [name for name in NAMES if name != "newton"])
def test_every_method_keeps_bounds_and_finds_scipys_bounded_minimum(name):
    expected = optimize.lsq_linear(M, M @ CENTRE, (-1, 1.5), tol=1e-14).x
    result = minimise(BOWL, START, opt.METHODS[name](0.02), Stop(3000), bounds=(-1, 1.5))
    np.testing.assert_allclose(result.weights, expected, atol=5e-3)


@pytest.mark.parametrize(
    "direction",
    [opt.Steepest(), opt.Newton(), opt.BFGS(), opt.DFP(), opt.LimitedBFGS(), opt.ConjugateGradient("descent")],
    ids=str,
)
@pytest.mark.parametrize(
    "search",
    [opt.CubicSearch(), opt.ParabolaSearch(), opt.BracketSearch(line_search.fibonacci_search)],
    ids=["cubic", "parabola", "bracket"],
)
def test_directions_and_searches_combine_freely(direction, search):
    np.testing.assert_allclose(minimise(BOWL, START, Descent(direction, search), Stop(400)).weights, CENTRE, atol=1e-4)


@book("2.5.1-descent-loop")
@pytest.mark.parametrize(
    ("stop", "rate", "reason"),
    [
        (Stop(3), 0.01, "cycle limit"),
        (Stop(goal=1), 0.01, "goal reached"),
        (Stop(gradient_norm=1), 0.01, "small gradient"),
        (Stop(5000, tolerance=1e-6), 0.01, "converged"),
        (Stop(seconds=-1), 0.01, "time limit"),
        (Stop(), 100, "diverged"),
    ],
)
def test_a_run_says_why_it_stopped_and_its_weights_are_finite(stop, rate, reason):
    result = minimise(BOWL, START, Descent(step=opt.ConstantRate(rate)), stop)
    assert result.reason == reason
    assert BOWL.value(result.weights) == min(result.history)


@book("1.4-early-stopping")
def test_early_stopping_returns_the_best_weights_and_never_steers():
    errors, method = iter([9, 5, 3, 4, 3.5, 6, 1]), Descent(step=opt.ConstantRate(1))
    result = minimise(SLOPE, [0.0], method, Stop(patience=3), validation=lambda w: next(errors))
    assert (result.weights, result.effort.cycles, result.reason) == ([2], 5, "validation error stopped falling")
    assert result.history == minimise(SLOPE, [0.0], method, Stop(5)).history


@book("2.2-gradient-flow")
def test_the_gradient_flow_is_a_matrix_exponential():
    np.testing.assert_allclose(
        opt.gradient_flow(BOWL, START, [0.3], rate=0.5)[0], CENTRE - expm(-0.15 * H) @ CENTRE, atol=1e-7
    )


@book("2.5.2-steepest-descent")
def test_steepest_descent_turns_at_right_angles():
    moves = np.diff(path(BOWL, START, Descent(opt.Steepest(), Exact()), 4), axis=0)
    np.testing.assert_allclose((moves[1:] * moves[:-1]).sum(axis=1), 0, atol=1e-12)


@book("2.5.2-momentum")
def test_momentum_multiplies_a_steady_step_and_guards_the_cost():
    assert steps(SLOPE, 0.0, opt.Momentum(0.1, 0.9), 200)[-1] == pytest.approx(0.1 / (1 - 0.9))
    history = np.array(minimise(ROSENBROCK, [-1.2, 1], Descent(step=opt.Momentum(1e-3, 0.99)), Stop(500)).history)
    assert 1 < (history[1:] / history[:-1]).max() < 1.05


@book("2.5.3-newton")
def test_newton_solves_a_quadratic_in_one_step_and_descends_on_a_ridge():
    np.testing.assert_allclose(ROSENBROCK.hessian(CENTRE), optimize.rosen_hess(CENTRE), rtol=1e-7, atol=1e-6)
    np.testing.assert_allclose(path(BOWL, START, Descent(opt.Newton()), 1)[1], CENTRE, atol=1e-7)
    assert minimise(WELL, [0.1], Descent(opt.Newton())).weights[0] > 1


@book("2.5.3-bfgs", "2.5.3-dfp")
@pytest.mark.parametrize("kind", [opt.BFGS, opt.DFP])
def test_a_variable_metric_becomes_the_inverse_hessian(kind):
    s, z = CENTRE, H @ CENTRE
    updated = kind.update(np.eye(4), s, z)
    np.testing.assert_allclose(updated @ z, s)
    assert np.linalg.eigvalsh(updated).min() > 0
    direction, step, point = kind().start(), Exact().start(), Problem(BOWL).at(START)
    for _ in range(4):
        point = step(point, direction(point))
    direction(point)
    np.testing.assert_allclose(direction.metric, np.linalg.inv(H), atol=1e-9)


@book("2.5.5-conjugate-gradient", "2.5.3-dfp", "2.7-scg")
def test_conjugate_methods_take_the_same_conjugate_steps_on_a_quadratic():
    reference = path(BOWL, START, Descent(opt.ConjugateGradient(), Exact()), 4)
    moves = np.diff(reference, axis=0)
    np.testing.assert_allclose(np.triu(moves @ H @ moves.T, 1), 0, atol=1e-10)
    np.testing.assert_allclose(reference[-1], CENTRE)
    for direction in (opt.ConjugateGradient("descent"), opt.BFGS(), opt.DFP(), opt.LimitedBFGS()):
        np.testing.assert_allclose(path(BOWL, START, Descent(direction, Exact()), 4), reference, atol=1e-9)
    np.testing.assert_allclose(path(BOWL, START, opt.ScaledConjugateGradient(), 4), reference, atol=1e-5)


@book("2.7-scg")
def test_moller_solves_rosenbrock():
    assert (
        minimise(ROSENBROCK, [-1.2, 1], opt.ScaledConjugateGradient(), Stop(200, goal=1e-10)).reason == "goal reached"
    )


@book("2.5.4-levenberg-marquardt")
def test_marquardt_runs_from_descent_to_gauss_newton():
    nu = 1e8 * H.diagonal().max() / 3
    step = path(BOWL, START, opt.LevenbergMarquardt(damping=1e8, scaled=False), 2)
    np.testing.assert_allclose(step[1], -BOWL.gradient(START) / nu, rtol=1e-5)
    np.testing.assert_allclose(step[2], CENTRE)  # a linear model is faithful, so the second step is undamped


@book("2.5.4-levenberg-marquardt")
def test_marquardt_survives_two_equal_unscaled_columns():
    x = np.tile(np.arange(4.0)[:, np.newaxis] * 1e8, 2)
    result = minimise(LeastSquares(lambda w: x @ w - np.arange(4), lambda w: x), [0.0, 0], opt.LevenbergMarquardt())
    np.testing.assert_allclose(x @ result.weights, np.arange(4), atol=1e-9)


@book("2.5.4-levenberg-marquardt")
def test_marquardt_reaches_nists_certified_parameters():
    reached = []
    for name in nist.MODELS:
        objective, starts, certified = nist.problem(shared(f"nist-strd/{name}.dat"))
        reached += [
            np.allclose(minimise(objective, start, opt.LevenbergMarquardt()).weights, certified, 1e-6, 0)
            for start in starts
        ]
    assert len(reached) == 36
    assert sum(reached) >= 34


@book("2.6.1-constant-rate")
@pytest.mark.parametrize(("share", "stable"), [(0.98, True), (1.02, False)])
def test_a_constant_rate_is_stable_below_two_over_the_top_eigenvalue(share, stable):
    end = path(BOWL, START, Descent(step=opt.ConstantRate(share * 2 / np.linalg.eigvalsh(H)[-1])), 500)[-1]
    assert (BOWL.value(end) < 1e-6) == stable


@book("2.6.2-adaptive-rate")
def test_the_adaptive_rate_counts_its_rises_and_cuts():
    w = path(PARABOLA, [0.0], Descent(step=opt.AdaptiveRate(0.45)), 12)[:, 0]
    worse = (w[1:] - 1) ** 2 > 1.04 * (w[:-1] - 1) ** 2
    assert 0 < worse.sum() < 11
    np.testing.assert_allclose(np.diff(w) / (4 - 4 * w[:-1]), 0.45 * np.cumprod([1, *np.where(worse, 0.7, 1.05)[:-1]]))
    assert steps(PARABOLA, 0.0, opt.AdaptiveRate(1, undo=True), 1) == [0]


@book("2.6.3-wolfe")
def test_wolfe_accepts_scipys_step_and_names_the_bad_ones():
    start = Problem(ROSENBROCK).at(np.array([-1.2, 1]))
    p = -start.gradient
    good = optimize.line_search(optimize.rosen, optimize.rosen_der, start.w, p)[0]
    assert [line_search.Wolfe().verdict(start, p, t, start.moved(t * p)) for t in (1e-9, good, 1)] == [
        "too short",
        "good",
        "too long",
    ]


@book("2.6.3-bracket-searches")
@pytest.mark.parametrize(
    ("shrink", "most"),
    [(line_search.bisection, 44), (line_search.golden_section, 32), (line_search.fibonacci_search, 32)],
)
def test_bracket_searches_enclose_scipys_minimum(shrink, most):
    calls = []
    low, high = shrink(lambda t: calls.append(t) or math.exp(t) - 3 * t, 0, 2, 1e-6)
    assert low <= optimize.minimize_scalar(lambda t: math.exp(t) - 3 * t, tol=1e-12).x <= high <= low + 1e-6
    assert len(calls) <= most


@book("2.6.3-parabola", "2.6.3-cubic-search")
@given(st.floats(0.1, 5), st.floats(0.1, 5))
def test_interpolation_is_exact_on_its_own_polynomial(a2, a3):
    def trials(curve, *places):
        return [(t, curve(t)) for t in places]

    parabola, cubic = np.polynomial.Polynomial([4, -1, a2]), np.polynomial.Polynomial([4, -1, -a2, a3])
    assert line_search.parabola_minimum(trials(parabola, 0, 1, 3)) == pytest.approx(1 / (2 * a2))
    assert line_search.cubic_minimum(4, -1, trials(parabola, 1)) == pytest.approx(1 / (2 * a2))
    assert line_search.cubic_minimum(4, -1, trials(cubic, 1, 0.4)) == pytest.approx(cubic.deriv().roots().max())


@book("2.6.3-cubic-search")
def test_the_cubic_search_needs_one_fit_on_a_quadratic():
    result = minimise(PARABOLA, [0.0], Descent(), Stop(1))
    assert (result.weights[0], result.effort.costs) == (pytest.approx(1), 3)


@book("2.6.4-delta-delta")
def test_delta_delta_moves_each_rate_down_its_own_slope():
    first, second = steps(PARABOLA, 0.0, opt.DeltaDelta(0.1, gain=1e-3), 2)
    by_rate = optimize.approx_fprime([0.1], lambda rate: PARABOLA.value(0 - rate * PARABOLA.gradient(np.zeros(1))))[0]
    assert second / (4 - 4 * first) == pytest.approx(0.1 - 1e-3 * by_rate)


@book("2.6.4-delta-bar-delta")
def test_delta_bar_delta_adds_while_steady_and_cuts_on_a_turn():
    np.testing.assert_allclose(steps(SLOPE, 0.0, opt.DeltaBarDelta(0.1, add=0.01), 4), [0.1, 0.11, 0.12, 0.13])
    first, second = steps(PARABOLA, 0.0, opt.DeltaBarDelta(0.4, cut=0.25), 2)
    assert second / (4 - 4 * first) == pytest.approx(0.3)


@book("2.8.1-quickprop", "2.8.1-quickprop-simple")
def test_quickprop_jumps_to_the_bottom_of_a_parabola():
    assert steps(PARABOLA, 0.0, opt.Quickprop(0.4, decay=0), 2).sum() == pytest.approx(1)
    assert steps(PARABOLA, 0.0, opt.SimpleQuickprop(0.15), 2).sum() == pytest.approx(1)
    np.testing.assert_allclose(steps(SLOPE, 0.0, opt.Quickprop(1, decay=0), 3), [1, 2.75, 1 + 1.75 * 2.75])
    assert [steps(WELL, 0.1, opt.SimpleQuickprop(guard=guard), 2)[1] > 0 for guard in (True, False)] == [True, False]


@book("2.8.2-rprop")
def test_rprop_sees_only_signs_and_keeps_its_limits():
    scaled = Function(lambda w: 1e4 * BOWL.value(w), lambda w: 1e4 * BOWL.gradient(w))
    np.testing.assert_array_equal(
        *(path(objective, START, Descent(step=opt.Rprop()), 40) for objective in (BOWL, scaled))
    )
    np.testing.assert_allclose(steps(SLOPE, 0.0, opt.Rprop(), 50), np.minimum(0.1 * 1.2 ** np.arange(50), 50))
    assert np.abs(steps(PARABOLA, 0.3, opt.Rprop(least=0.01), 60)).min() == pytest.approx(0.01)


@book("2.9-complexity-unit")
@pytest.mark.parametrize("name", ["bfgs", "scg", "rprop"])
def test_the_effort_is_what_the_objective_saw(name):
    costs, gradients = [], []
    counting = Function(
        lambda w: costs.append(1) or optimize.rosen(w), lambda w: gradients.append(1) or optimize.rosen_der(w)
    )
    effort = minimise(counting, [-1.2, 1], opt.METHODS[name](0), Stop(12)).effort
    assert (effort.cycles, effort.units(1, 2)) == (12, len(costs) + 2 * len(gradients))


LOCAL = partial(minimise, WELL, method=Descent(step=opt.ConstantRate(0.02)))


@book("2.10-multistart", "2.10-jog-weights")
def test_multistart_and_jogs_leave_the_shallow_well():
    deep = optimize.minimize_scalar(lambda w: WELL.value([w]), (0.5, 2)).x
    assert opt.multistart(LOCAL, [[-1.0], [0.5], [-2.0]]).weights[0] == pytest.approx(deep, abs=1e-5)
    assert opt.jog(LOCAL, np.array([-1.0]), 0).weights == pytest.approx(LOCAL([-1.0]).weights)
    assert opt.jog(LOCAL, np.array([-1.0]), 2, jogs=10).weights[0] == pytest.approx(deep, abs=1e-5)


@book("2.10-annealing")
def test_annealing_samples_boltzmanns_distribution_and_finds_the_deep_well():
    energies, visits = np.array([0.0, 1, 2.5]), []

    def move(state, cost, rng):
        visits.append(state)
        return (other := rng.randrange(3)), energies[other]

    opt.anneal(move, 0, 0.0, 1.5, 30_000, most_levels=1)
    np.testing.assert_allclose(
        np.bincount(visits) / len(visits), np.exp(-energies / 1.5) / np.exp(-energies / 1.5).sum(), atol=0.015
    )
    start = np.array([-1.0])
    found = opt.anneal(
        global_search.gaussian_move(WELL, 0.3),
        start,
        WELL.value(start),
        1,
        50,
        cooling=0.8,
        finish=lambda w: (LOCAL(w).weights, LOCAL(w).cost),
    )
    assert found.state == pytest.approx(LOCAL([1.0]).weights, abs=1e-5)


@book("2.10-annealing-tuning")
def test_annealing_options():
    rng, move, start = random.Random(0), global_search.gaussian_move(BOWL, 1), CENTRE
    assert np.mean([global_search.accepts(1, 2, rng.random()) for _ in range(20_000)]) == pytest.approx(
        math.exp(-0.5), abs=0.01
    )
    assert not global_search.accepts(2, 2, 0.0, linear=True)
    temperature = global_search.starting_temperature(move, start, 0.0, 0.4, moves=400)
    assert opt.anneal(move, start, 0.0, temperature, 5000, most_levels=1).levels[0][1] == pytest.approx(0.4, abs=0.05)
    assert opt.anneal(move, start, 0.0, 1e9, 5000, most_levels=1, enough_accepted=30).levels[0][2] == 30


def test_what_a_method_cannot_do_is_said():
    with pytest.raises(InputError, match="sum of squares"):
        minimise(ROSENBROCK, [0.0, 0], opt.LevenbergMarquardt())
    with pytest.raises(InputError, match="not finite at the starting point"):
        minimise(BOWL, START + np.nan, Descent())
