"""Fuzzy networks, and the three ways to learn their rules."""

import itertools
import pickle
import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import solve_ivp
from scipy.interpolate import RegularGridInterpolator
from scipy.optimize import approx_fprime
from scipy.stats import norm
from sklearn.datasets import load_iris, load_wine, make_friedman1
from sklearn.neighbors import KNeighborsRegressor
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurosil.algorithms import FuzzyClassifier, FuzzyRegressor, FuzzySystem
from neurosil.algorithms.fuzzy.clusters import Clusters
from neurosil.algorithms.fuzzy.identification import PlantModel, first_network
from neurosil.algorithms.fuzzy.network import FuzzyNetwork
from neurosil.algorithms.fuzzy.parsing import parse
from neurosil.algorithms.fuzzy.table import Table, partition
from neurosil.algorithms.fuzzy.training import FuzzyCost, train
from neurosil.algorithms.optimise import METHODS, ConstantRate, Descent, OnLine, Stop, gradient_flow
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.core.interface import NumberColumn

RNG = np.random.default_rng(0)
X, NEW = RNG.uniform(-1, 1, (60, 2)), RNG.uniform(-1, 1, (40, 2))
D = np.sin(2 * X[:, 0]) + X[:, 1] ** 2
NET = FuzzyNetwork.of(RNG.uniform(-1, 1, (4, 2)), RNG.uniform(0.5, 1.2, (4, 2)), RNG.normal(size=4))
WAYS = ("gradient", "cluster", "table")
EXPERT = """
input a
    low = gaussian(-1, 0.8)
    high = gaussian(1, 0.6)
input b
    near = gaussian(0, 0.5)
output y
    up = gaussian(2, 1)
if a is low then y is -1
if a is high and b is near then y is up
"""


def strengths(network, x):
    return np.exp(-(((x[:, None] - network.centres) / network.widths) ** 2)).prod(axis=2)


def expert_output(x):
    low, high = np.exp(-(((x[:, 0] + 1) / 0.8) ** 2)), np.exp(-(((x[:, 0] - 1) / 0.6) ** 2) - 4 * x[:, 1] ** 2)
    return (2 * high - low) / (high + low)


@pytest.mark.book("10.1.1-fuzzy-network")
def test_the_network_is_the_centre_average_of_gaussian_products_and_is_its_graph():
    y = strengths(NET, NEW)
    assert_allclose(NET(NEW), y @ NET.consequents / y.sum(axis=1, keepdims=True))
    rows = np.vstack([NEW, 1e4 * NEW, NET.centres])
    assert_allclose(FuzzyNetwork.of(NET.centres, NET.widths, [3] * 4)(rows), 3)
    assert_allclose(answer(NET.to_graph(), rows).values, NET(rows))
    assert len(FuzzyCost(NET, X, D).start) == 4 * (2 * 2 + 1)


@pytest.mark.book("10.1.1-gradient")
@pytest.mark.parametrize(("entropy", "logarithms"), list(itertools.product([False, True], repeat=2)))
def test_the_gradient_is_that_of_finite_differences(entropy, logarithms):
    network = FuzzyNetwork.of(NET.centres, np.where(np.eye(4, 2), np.inf, NET.widths), np.eye(4)[:, :2] + 0.1)
    cost = FuzzyCost(network, X, np.c_[D > 0, D <= 0], decay=0.3, entropy=entropy, logarithms=logarithms)
    w = cost.start + 0.01
    assert_allclose(cost.gradient(w), approx_fprime(w, cost.value, 1e-7), rtol=1e-4, atol=1e-4)
    assert_allclose(sum(g(w) for g in cost.pattern_gradients()), cost.gradient(w), atol=1e-10)
    if not entropy:
        jacobian = approx_fprime(w, lambda v: cost.network(v)(X).ravel(), 1e-7)
        assert_allclose(cost.gauss_newton(w), jacobian.T @ jacobian + 0.3 * np.eye(len(w)), atol=1e-4)
    error, g = NET.cost_and_gradient(X[:1], D[:1, None])
    assert (error, g.consequents.sum()) == pytest.approx(((e := NET(X[:1]).item() - D[0]) ** 2 / 2, e))


@pytest.mark.book("10.1.1-backprop-training")
def test_training_reaches_least_squares_and_on_line_steps_are_steepest_descent():
    y = strengths(NET, X)
    best, (residual,), *_ = np.linalg.lstsq(y / y.sum(axis=1, keepdims=True), D)
    frozen = train(FuzzyCost(NET, X, D, ["consequents"]), Descent(step=ConstantRate(0.05)), Stop(3000))[0]
    assert_allclose(frozen.consequents[:, 0], best, rtol=1e-4)
    for name in ("lbfgs", "lm"):
        assert train(FuzzyCost(NET, X, D), METHODS[name](0), Stop(60))[1].cost < residual / 20
    one_cycle = train(FuzzyCost(NET, X, D), OnLine(0.02, seed=None), Stop(1))[0]
    assert_allclose(NET.adapted(X, D, 0.02)(NEW), one_cycle(NEW))
    assert_array_equal(NET.adapted(X, D, 0.1, 0).widths, NET.widths)
    assert NET.adapted(X, D, 0.1, 5, narrowest=0.2).widths.min() >= 0.2
    with pytest.raises(InputError, match="diverged"):
        NET.adapted(X, D, 1e12)


@pytest.mark.book("10.1.1-gradient-flow")
def test_clocked_steps_tend_to_the_flow_whose_error_falls_as_the_squared_gradient():
    cost, alpha = FuzzyCost(NET, X, D), 0.05
    end, later = gradient_flow(cost, cost.start, [1, 1.0001], alpha)
    slope = (cost.value(later) - cost.value(end)) / 1e-4
    assert slope == pytest.approx(-alpha * np.square(cost.gradient(end)).sum(), rel=1e-2)
    exact = solve_ivp(lambda _, w: -alpha * cost.gradient(w), (0, 1), cost.start, rtol=1e-8, atol=1e-10).y[:, -1]
    runs = [train(cost, Descent(step=ConstantRate(alpha / n)), Stop(n))[1] for n in (50, 500)]
    coarse, fine = (np.abs(run.weights - exact).max() for run in runs)
    assert fine < min(coarse / 8, 0.01)


@pytest.mark.book("10.1.2-identification")
@pytest.mark.parametrize(("K", "m"), [(1, 0), (2, 2), (0, 1), (0, 0)])
def test_a_model_that_is_the_plant_reproduces_it_in_both_forms(K, m):
    rng = np.random.default_rng(1)
    f = FuzzyNetwork.of(rng.normal(size=(5, K + 2 * m + 2)), 1.5, rng.normal(size=5))
    x, d = np.vstack([np.zeros((2, 2)), X]), [0.0, 0.0]
    for n in range(2, len(x)):
        d.append(f([[*(d[n - k] for k in range(1, K + 1)), *np.ravel([x[n - k] for k in range(m + 1)])]]).item())
    for form in ("parallel", "series-parallel"):
        model = PlantModel(K, m, 5, form, expert=f).fit(X, d[2:])
        for y in (model.one_step(X, d[2:]), model.free_run(X), answer(model.to_graph(), X).values[:, 0]):
            assert_allclose(y, d[2:], atol=1e-9)


@pytest.mark.book("10.1.2-identification")
def test_both_forms_learn_a_plant_on_line():
    x, d = np.random.default_rng(2).uniform(-1, 1, 900), [0.0]
    for now in x:
        d.append(0.4 * d[-1] + 0.6 * np.sin(2 * now))
    forms = ("parallel", "series-parallel")
    runs = [PlantModel(model=form).fit(x[:700], d[1:701]).free_run(x)[700:] for form in forms]
    assert max(np.std(y - d[701:]) for y in runs) < 0.25 * np.std(d)
    assert np.abs(runs[0] - runs[1]).max() > 1e-3


@pytest.mark.book("10.1.2-init-from-data")
def test_the_first_samples_become_rules():
    network = first_network(np.c_[X, np.ones(60)], D, 10)
    assert_array_equal(np.c_[network.centres[:, :2], network.consequents], np.c_[X, D][:10])
    assert_allclose(network.widths[3], [*np.ptp(X[:10], axis=0) / 20, 1])
    for sigma in (1e-3, 1e-200):
        assert_allclose(FuzzyNetwork.from_samples(X, D, sigma)(X)[:, 0], D)


@pytest.mark.book("10.1.2-init-from-rules")
def test_an_experts_rules_come_first_and_alone_are_the_experts_system():
    expert = FuzzySystem(EXPERT).network
    assert_allclose(first_network(X, D, 2, expert)(NEW)[:, 0], expert_output(NEW))
    mixed = first_network(X, D, 7, expert)
    assert_array_equal(mixed.widths[:2], [[0.8, np.inf], [0.6, 0.5]])
    assert_allclose(np.c_[mixed.centres, mixed.widths][2:], np.c_[X[:5], np.tile(np.ptp(X[:5], axis=0) / 10, (5, 1))])
    assert mixed.adapted(X, D, 0.01).widths[0, 1] == np.inf


@pytest.mark.book("10.2-one-rule-per-sample")
def test_one_rule_per_sample_is_nadaraya_watson_regression():
    kernels = norm.pdf(NEW[:, None], X, 0.4 / 2**0.5).prod(axis=2)
    nearest = KNeighborsRegressor(1).fit(X, D).predict(NEW)
    for sigma, expected in ((0.4, kernels @ D / kernels.sum(axis=1)), (1e-6, nearest), (1e9, D.mean())):
        assert_allclose(FuzzyNetwork.from_samples(X, D, sigma)(NEW)[:, 0], expected)


@pytest.mark.book("10.2-cluster-learning")
def test_clusters_keep_the_sums_and_means_of_their_members():
    small = Clusters(1).learn([0, 1, 5, 1.5, 4], [1, 2, 3, 4, 5])
    assert_allclose(np.c_[small.centres, small.sums, small.counts], [[2.5 / 3, 7, 3], [4.5, 8, 2]])
    g = np.exp(-((2 - np.array([2.5 / 3, 4.5])) ** 2) / 4)
    assert small.network(2)([2]).item() == pytest.approx(g @ [7, 8] / (g @ [3, 2]))
    clusters = Clusters(0.5).learn(X[:25], D[:25]).learn(X[25:], D[25:])
    assert_allclose([clusters.counts.sum(), clusters.sums.sum()], [60, D.sum()])
    assert_allclose(clusters.counts @ clusters.centres, X.sum(axis=0))
    assert_allclose(Clusters(0).learn(X, D).network(0.3)(NEW), FuzzyNetwork.from_samples(X, D, 0.3)(NEW))
    assert_allclose(Clusters(99).learn(X, D).network(0.3)(NEW), D.mean())


@pytest.mark.book("10.2-cluster-forgetting")
def test_old_samples_fade_geometrically_and_unused_clusters_go():
    long, endless = (Clusters(0.5, memory).learn(X, D).network(0.3)(NEW) for memory in (1e12, None))
    assert_allclose(long, endless)
    clusters = Clusters(1, memory=10).learn([9, *[0] * 300], np.zeros(301))
    assert len(clusters.counts) == 1
    errors = [1 - clusters.learn([0], [1]).network(1)([0]).item() for _ in range(20)]
    assert_allclose(errors, 0.9 ** np.arange(1, 21))


TICKS = np.array([-1, -0.6, 0, 0.2, 1])
A, B, Y = partition("a", TICKS), partition("b", [-1, 0, 1]), partition("y", np.arange(-3, 4))


@pytest.mark.book("10.3-table-partition")
def test_a_partition_sums_to_one_with_at_most_two_sets_at_a_time():
    mu = A.memberships(np.linspace(-3, 3, 301))
    assert list(A.sets) == ["L2", "L1", "CE", "P1", "P2"]
    assert_allclose(mu.sum(axis=0), 1)
    assert np.count_nonzero(mu, axis=0).max() == 2
    assert_array_equal(A.memberships(TICKS), np.eye(5))


@pytest.mark.book("10.3-table-rules")
def test_a_sample_offers_the_rule_of_its_nearest_centres():
    for (a, b), d in zip(X, D, strict=True):
        ((cell, held),) = Table([A, B], [Y]).learn([[a, b]], [d]).cells.items()
        assert cell == (np.abs(TICKS - a).argmin(), round(b) + 1)
        assert Y.sets[held[0][0]].centre == round(d)
        assert held[0][1] >= 0.5**3


@pytest.mark.book("10.3-table-degree")
def test_the_highest_degree_wins_in_any_order_and_no_trust_wins_nothing():
    assert Table([A, B], [Y]).learn(X, D).cells == Table([A, B], [Y]).learn(X[::-1], D[::-1]).cells
    rows, targets = [[0.05, 0.1], [0, 0], [0, 0], [1, 1]], [1.2, 2, -2, 0]
    for trust, best in (([1, 0, 0.5, 0], ("P1", pytest.approx(0.75 * 0.9 * 0.8))), ([1, 1, 1, 0], ("P2", 1))):
        assert Table([A, B], [Y]).learn(rows, targets, trust).cells == {(2, 1): {0: best}}


@pytest.mark.book("10.3-table-build")
def test_a_cell_holds_one_rule_and_an_expert_competes_by_degree():
    premises = [rule.premise for rule in Table([A, B], [Y]).learn(X, D).rule_base().rules]
    assert len(premises) == len(set(premises)) == len({(np.abs(TICKS - a).argmin(), round(b)) for a, b in X})
    rules = parse(
        "if a is CE and (b is CE or b is P1) then y is L3 with 0.7\nif a is CE then y is CE", [A, B], [Y]
    ).rules
    table = Table([A, B], [Y]).learn([[0, 0.1], [0, 0.6]], [1, 1]).enter(rules[:1])
    assert table.cells == {(2, 1): {0: ("P1", 0.9)}, (2, 2): {0: ("L3", 0.7)}}
    with pytest.raises(InputError, match="Line 2: a rule in a table names one set of every input"):
        table.enter(rules[1:])


@pytest.mark.book("10.3-table-defuzzify")
def test_a_full_table_interpolates_its_cells_and_steers_a_plant():
    nodes, values = np.array(list(itertools.product(TICKS, [-1, 0, 1]))), np.arange(15) * 3 % 7 - 3.0
    system = FuzzySystem(Table([A, B], [Y]).learn(nodes, values).rule_base())
    assert_array_equal(system.predict(nodes), values)
    assert_allclose(system.predict(NEW), RegularGridInterpolator((TICKS, [-1, 0, 1]), values.reshape(5, 3))(NEW))
    controller = FuzzySystem(Table([B], [Y]).learn([-1, 0, 1], [2, 0, -2]).rule_base())
    states = controller.steer(lambda x, u: x + u / 4, 2, lambda x: abs(x[0]) < 0.1)
    assert_allclose(states[:, 0], [2, 1.5, 1, 0.5, 0.25, 0.125, 0.0625])
    with pytest.raises(InputError, match="limit of 5 steps"):
        controller.steer(lambda x, u: x - u, 2, lambda x: abs(x[0]) < 0.1, limit=5)


QUICK = {"n_rules": 2, "decay": 1.0, "max_iter": 15, "radius": 1.0, "sigma": 1.0, "regions": 5}


@parametrize_with_checks([kind(way, **QUICK) for kind in (FuzzyClassifier, FuzzyRegressor) for way in WAYS])
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize("way", WAYS)
def test_default_settings_fit_unscaled_tables_and_the_text_and_the_graph_say_the_same(way):
    x, y = load_wine(return_X_y=True, as_frame=True)
    classifier = FuzzyClassifier(way).fit(x[::2], y[::2])
    assert classifier.score(x[1::2], y[1::2]) > 0.88
    units, columns = [1e-6, 3e5], ["gap (m)", "if"]
    table, load = pd.DataFrame(X * units + [0, 1e7], columns=columns), pd.Series(1e3 + 1e-2 * D, name="load")
    regressor = FuzzyRegressor(way).fit(table, load)
    new = pd.DataFrame(NEW * units + [0, 1e7], columns=columns)
    truth = 1e3 + 1e-2 * (np.sin(2 * NEW[:, 0]) + NEW[:, 1] ** 2)
    assert regressor.score(new, truth) > (0.99 if way == "gradient" else 0.8)
    assert re.search(r'if "gap \(m\)" is \w+ and "if" is \w+ then load is', regressor.rules_text())
    for estimator, rows in ((classifier, x), (regressor, new)):
        rows = pd.concat([rows, rows.mean() + (rows - rows.mean()) * 1e3])
        system = FuzzySystem(estimator.rules_text())
        assert system == estimator.system_ == pickle.loads(pickle.dumps(estimator)).system_
        assert_array_equal(system.predict(rows).astype(float), estimator.predict(rows))
        assert_allclose(answer(estimator.to_graph(), rows).values, system.outputs(rows), atol=1e-6, rtol=0)
    far = regressor.predict(pd.DataFrame([[1e300, -1e300], [-1, 1e9]], columns=columns))
    assert np.abs(far - load.mean()).max() < 3 * np.ptp(load)


def test_gradient_learning_beats_a_linear_fit_with_few_rules():
    x, y = make_friedman1(600, noise=0.5, random_state=0)
    fitted = FuzzyRegressor().fit(x[:300], y[:300], x[300:400], y[300:400])
    assert fitted.score(x[400:], y[400:]) > 0.93
    assert len(fitted.system_.base.rules) <= 8


@pytest.mark.parametrize("way", WAYS)
def test_tiny_constant_and_repeated_tables_are_learned(way):
    corners = [[0, 0, 7], [0, 1, 7], [1, 0, 7], [1, 1, 7]]
    assert list(FuzzyClassifier(way).fit(corners, list("abba")).predict(corners)) == list("abba")
    assert_allclose(FuzzyRegressor(way).fit(X, np.full(60, 1.2345678e-7)).predict(NEW), 1.2345678e-7, rtol=1e-5)
    assert_allclose(FuzzyRegressor(way).fit(np.ones((30, 2)), np.arange(30) % 3).predict(NEW), 1, atol=1)
    rare = FuzzyClassifier(way).fit(X, ["rare", *np.where(X[1:, 0] > 0, "p", "n")])
    assert rare.score(NEW, np.where(NEW[:, 0] > 0, "p", "n")) > 0.85


@pytest.mark.parametrize("way", WAYS)
def test_partial_fit_goes_on_learning_and_takes_new_classes(way):
    x = np.random.default_rng(3).uniform(-1, 1, (700, 2))
    d = np.sin(2 * x[:, 0]) + x[:, 1] ** 2
    regressor = FuzzyRegressor(way, n_rules=6, radius=0.4, sigma=0.4, regions=7).partial_fit(x[:12], d[:12])
    before = regressor.score(X, D)
    assert regressor.partial_fit(x[12:], d[12:]).score(X, D) > max(before, 0.9)
    x, y = load_iris(return_X_y=True)
    classifier = FuzzyClassifier(way, **QUICK).partial_fit(x[:100], y[:100], [0, 1, 2])
    order = np.random.default_rng(0).permutation(150)
    assert classifier.partial_fit(x[order], y[order]).score(x, y) > 0.85
    with pytest.raises(InputError, match="class 7 is not among"):
        classifier.partial_fit(x[:1], [7])
    with pytest.raises(InputError, match="at least 10 typical rows"):
        FuzzyRegressor(way).partial_fit(X[:1], D[:1])


def test_an_experts_rules_start_each_method():
    table = pd.DataFrame({"B": X[:, 1], "a": X[:, 0]})
    kept = FuzzyRegressor(rules=EXPERT, n_rules=0, decay=1e9).fit(table, D)
    assert_allclose(kept.predict(table), expert_output(X), atol=1e-4)
    assert FuzzyRegressor(rules=EXPERT).fit(table, D).score(table, D) > 0.95
    whole = EXPERT.replace("low then", "low and b is near then")
    seeded = FuzzyRegressor("cluster", whole, radius=99, sigma=1).fit(X, D).system_.network
    assert (len(seeded.weights), seeded.weights.sum()) == (2, 62)
    regions = "input a\nl = falling(0, 1)\nh = rising(0, 1)\noutput y\nif a is h then y is 9"
    assert_allclose(FuzzyRegressor("table", regions).fit([[0], [0.9]], [1, 2]).predict([[0], [1]]), [1, 9])
    signs = 'input a\nhigh = gaussian(1, 1)\noutput sign: "1"\nif a is high then sign is "1"'
    assert FuzzyClassifier(rules=signs).fit(table, 1 * (table.a > 0)).score(table, 1 * (table.a > 0)) > 0.95
    with pytest.raises(InputError, match="need Gaussian sets"):
        FuzzyRegressor(rules=regions).fit([[0], [1]], [1, 2])
    with pytest.raises(InputError, match="no column 'b'"):
        FuzzyRegressor(rules=EXPERT).fit(table.rename(columns={"B": "c"}), D)


@pytest.mark.parametrize("way", WAYS)
def test_rules_print_in_the_units_that_the_columns_had_before_scaling(way):
    fitted = FuzzyRegressor(way, **QUICK).fit(X, D)
    text = fitted.rules_text([NumberColumn(name="t", offset=20, scale=5), "u"], [NumberColumn(name="w", scale=100)])
    assert_allclose(
        FuzzySystem(text).predict({"t": 20 + 5 * NEW[:, 0], "u": NEW[:, 1]}), 100 * fitted.predict(NEW), atol=0.01
    )


@pytest.mark.parametrize(
    "setting", [{"method": "x"}, {"n_rules": 0}, {"regions": 4}, {"sigma": 0}, {"memory": 1}, {"rules": 3}], ids=str
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=f"^{next(iter(setting))} must"):
        FuzzyRegressor(**{"method": "cluster"} | setting).fit(X, D)
