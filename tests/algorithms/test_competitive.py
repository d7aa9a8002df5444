"""The rules of chapter 8, and the estimators built from them."""

import pickle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.spatial.distance import cdist
from scipy.special import softmax
from scipy.stats import special_ortho_group, variation
from sklearn.base import clone
from sklearn.cluster import KMeans
from sklearn.datasets import load_digits, load_iris, load_wine
from sklearn.preprocessing import normalize
from sklearn.utils.estimator_checks import parametrize_with_checks

from neurosil.algorithms import KohonenMap, NeuralGas, VectorQuantiser, WinnerClassifier
from neurosil.algorithms.competitive import measures
from neurosil.algorithms.competitive import neighbourhoods as hoods
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.training import Geometric, Learner, batch_map
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer

from support import differences

book = pytest.mark.book
X, W = np.random.default_rng(0).random((200, 3)), np.random.default_rng(1).random((12, 3))
GRID = Lattice(3, 4)
PLAIN = {"standardise": False, "shuffle": False}


def learner(neighbourhood, rate=0.3, width=1.0, start=W, **options):
    rate = None if rate is None else Geometric(rate, rate)
    return Learner(start.copy(), neighbourhood, rate, Geometric(width, width), 1, **options)


def trained(neighbourhood, x=X, **options):
    (taught := learner(neighbourhood, **options)).present(x)
    return taught.weights


def running_means(start, x):
    won = [[] for _ in start]
    centres = start.copy()
    for row in x:
        won[k := cdist([row], centres).argmin()].append(row)
        centres[k] = np.mean(won[k], axis=0)
    return centres


@book("8.1-kohonen-rule")
@book("8.2.4-power-schedule")
def test_a_step_shortens_each_neighbours_distance_by_its_own_rate_and_leaves_the_rest():
    rates = np.linspace(0.1, 0.9, 12)
    taught = Learner(W.copy(), hoods.OnLattice(GRID, hoods.rectangular), Geometric(rates, 0.01), Geometric(1, 1), 9)
    (winner,) = taught.present(X[:1])
    assert winner == cdist(X[:1], W).argmin()
    near = cdist(GRID.positions, GRID.positions)[winner] <= 1
    assert_allclose(cdist(X[:1], taught.weights)[0], cdist(X[:1], W)[0] * (1 - rates * near))
    assert_array_equal(taught.weights[~near], W[~near])
    assert_allclose(Geometric(10, 0.01)(np.arange(51) / 50), np.geomspace(10, 0.01, 51))
    assert_allclose(Geometric(rates, 0.01)(np.arange(51) / 50), np.geomspace(rates, 0.01, 51))


@book("8.2-wtm")
@settings(max_examples=40)
@given(
    st.integers(0, 99),
    st.sampled_from(measures.METRICS),
    st.sampled_from([0.0, 0.05, 0.98, 1.0]),
    st.sampled_from([0.0, 1e6]),
    st.integers(1, 80),
)
def test_the_loop_is_the_books_rule_applied_row_by_row(seed, metric, rate, offset, count):
    rng, offset = np.random.default_rng(seed), offset * (metric == "euclidean")
    x, w = offset + rng.normal(size=(count, 5)), offset + rng.normal(size=(12, 5))
    found = trained(hoods.OnLattice(GRID), x, rate=rate, width=0.8, start=w, metric=metric)
    low, high = np.vstack([x, w]).min(axis=0), np.vstack([x, w]).max(axis=0)
    for row in x:
        winner = (w @ row).argmax() if metric == "dot" else cdist([row], w, metric).argmin()
        shares = np.exp(-cdist(GRID.positions, GRID.positions, "sqeuclidean")[winner] / (2 * 0.8**2))
        w += rate * shares[:, np.newaxis] * (row - w)
    assert_allclose(found, w, atol=1e-8, rtol=0)
    assert ((low - 1e-8 <= found) & (found <= high + 1e-8)).all()


def test_one_unit_that_jumps_to_every_row_stays_finite():
    assert_allclose(trained(hoods.winner_alone, rate=1.0, start=W[:1]), X[-1:])


@book("8.1-som-energy")
@book("8.2.4-neural-gas")
@pytest.mark.parametrize("gas", [False, True])
def test_the_summed_update_descends_the_energy(gas):
    x, squares = X[:30], cdist(GRID.positions, GRID.positions, "sqeuclidean")
    rule = hoods.ByRank() if gas else hoods.OnLattice(GRID)
    frozen = np.exp(-squares[cdist(x, W).argmin(axis=1)] / 8)

    def cost(flat):
        w = flat.reshape(W.shape)
        return measures.energy(x, w, np.exp(-cdist(x, w).argsort().argsort() / 2) if gas else frozen)

    summed = sum(trained(rule, row[np.newaxis], rate=0.1, width=2.0) - W for row in x)
    assert_allclose(summed.ravel(), -0.1 * np.ravel(differences(cost, W.ravel())), atol=1e-7)


@book("8.1.1-distance-measures")
def test_the_measures_are_scipys_and_equal_lengths_make_the_dot_product_euclidean():
    for ours, theirs in {"euclidean": "sqeuclidean", "cityblock": "minkowski", "chebyshev": "chebyshev"}.items():
        assert_allclose(
            measures.separations(X, W, ours), cdist(X, W, theirs, **{"p": 1} if ours == "cityblock" else {})
        )
    assert_array_equal(measures.winners(X, W, "dot"), (X @ W.T).argmax(axis=1))
    assert_array_equal(measures.winners(X, normalize(W), "dot"), cdist(X, normalize(W)).argmin(axis=1))
    assert_array_equal(measures.winners(X, W, "cosine"), cdist(X, W, "cosine").argmin(axis=1))


@given(
    st.integers(0, 99), st.sampled_from([1e-30, 1e-20, 1.0, 1e18, 1e100]), st.sampled_from([0, 1e3, 1e8]), st.booleans()
)
def test_the_quick_search_finds_the_exact_winner_and_the_lowest_of_a_tie(seed, scale, gap, ties):
    rng = np.random.default_rng(seed)
    points = rng.integers(0, 3, (90, 4)) if ties else rng.normal(size=(90, 4))
    x, w = np.split(scale * (points + gap * rng.integers(0, 2, (90, 1))), [60])
    assert_array_equal(measures.winners(x, w), cdist(x, w, "sqeuclidean").argmin(axis=1))


@book("8.1.2-normalise-scale")
def test_scaling_to_unit_length_is_scikit_learns_and_refuses_a_zero_row():
    assert_allclose(measures.unit_length(X), normalize(X))
    with pytest.raises(InputError, match="Row 2 is all zeros"):
        measures.unit_length([[1, 2], [0, 0]])


@book("8.1.2-normalise-augment")
def test_an_extra_coordinate_gives_unit_length_and_loses_nothing():
    rows, longest = measures.onto_sphere(7 * X)
    assert_allclose(np.linalg.norm(rows, axis=1), 1)
    assert_allclose(rows[:, :-1] * longest, 7 * X)
    with pytest.raises(InputError, match="over the limit"):
        measures.onto_sphere(8 * X, longest)


@book("8.1.2-norm-concentration")
def test_the_length_of_a_long_vector_concentrates():
    assert measures.length_moments(200, 1 / 2, 1 / 12, 0, 1 / 80) == pytest.approx((8.161, 1 / 15), abs=5e-4)
    lengths = np.linalg.norm(np.random.default_rng(0).exponential(size=(4000, 400)), axis=1)
    mean, variance = measures.length_moments(400, 1, 1, 2, 9)
    assert (mean, variance) == (pytest.approx(lengths.mean(), rel=0.003), pytest.approx(lengths.var(), rel=0.08))


@book("8.1.3-disorder-measure")
def test_disorder_is_the_variation_of_the_edge_lengths():
    sheet = W.reshape(3, 4, 3)
    lengths = np.concatenate([np.linalg.norm(np.diff(sheet, axis=k), axis=2).ravel() for k in (0, 1)])
    moved = 5 * W @ special_ortho_group.rvs(3, random_state=0) + 2
    assert_allclose([GRID.disorder(W), GRID.disorder(moved)], variation(lengths))
    assert GRID.disorder(GRID.positions) == 0


@book("8.1.4-conscience")
def test_a_conscience_of_0_changes_nothing_and_of_1_makes_the_units_take_turns():
    plain, idle, strict = (
        learner(hoods.winner_alone, handicap=handicap).present(X[:192])
        for handicap in (None, hoods.Conscience(12, 0), hoods.Conscience(12, 1))
    )
    assert_array_equal(idle, plain)
    assert (np.sort(strict.reshape(-1, 12)) == np.arange(12)).all()


@book("8.1.4-conscience")
@book("8.2.5-gas-activity")
@pytest.mark.parametrize(
    ("network", "cure"), [(VectorQuantiser(4), {"conscience": True}), (NeuralGas(4, reach=0), {"activity": True})]
)
def test_a_handicap_revives_a_unit_far_from_the_data(network, cure):
    network = clone(network).set_params(init=np.vstack([W[:3], [5, 5, 5]]), standardise=False)
    assert 3 not in network.fit(X).labels_
    assert 3 in network.set_params(**cure).fit(X).labels_


@book("8.2.5-gas-activity")
def test_equal_potentials_keep_the_ranks_and_an_idle_one_decays():
    activity, squares = hoods.Activity(12), cdist(X[:1], W, "sqeuclidean")[0]
    assert_array_equal(activity.apply(squares).argsort(), squares.argsort())
    for _ in range(50):
        activity.record(0, np.eye(12)[0])
    assert_allclose(activity.potentials[1:], (1 - 1 / 240) ** 50 / 12)
    assert_allclose(np.sqrt(activity.apply(squares)), activity.potentials * np.sqrt(squares))


@book("8.2-quantisation-error")
def test_the_quantisation_error_is_the_inertia_per_row_and_a_batch_of_radius_0_is_lloyds():
    kmeans = KMeans(12, init=X[:12], n_init=1, tol=0).fit(X)
    assert measures.quantisation_error(X, kmeans.cluster_centers_) == pytest.approx(kmeans.inertia_ / len(X))
    plain = measures.quantisation_error(X, kmeans.cluster_centers_, squared=False)
    assert plain == pytest.approx(kmeans.transform(X).min(axis=1).mean())
    found = batch_map(np.vstack([X[:12], [9, 9, 9]]), X, Lattice(1, 13), [0] * 40)
    assert_allclose(found, [*kmeans.cluster_centers_, [9, 9, 9]])


@book("8.2-wta")
@book("8.2.1-kohonen-gaussian")
@book("8.2.1-kohonen-rectangular")
@book("8.2.3-soft-competition")
@pytest.mark.parametrize(
    "network",
    [
        VectorQuantiser(12),
        VectorQuantiser(12, "soft", temperature=1e-12),
        VectorQuantiser(12, "stochastic", temperature=0),
        NeuralGas(12, reach=0),
        KohonenMap(12, radius=0),
        KohonenMap((3, 4), radius=0.01),
        KohonenMap((3, 4), radius=0.99, neighbourhood="rectangular"),
    ],
    ids=str,
)
def test_every_rule_narrows_to_running_mean_k_means(network):
    network = clone(network).set_params(init=W, rate="mean", steps=len(X), **PLAIN)
    assert_allclose(network.fit(X).cluster_centers_, running_means(W, X))


@book("8.2.1-kohonen-rectangular")
@pytest.mark.parametrize(("hexagonal", "moved"), [(False, 5), (True, 7)])
def test_a_radius_of_1_moves_the_winner_and_its_neighbours(hexagonal, moved):
    rule = hoods.OnLattice(Lattice(3, 4, hexagonal), hoods.rectangular)
    assert (trained(rule, W[5:6] + 0.001) != W).any(axis=1).sum() == moved


@book("8.2.1-kohonen-rectangular")
def test_the_books_own_wording_measures_the_radius_between_weights():
    network = KohonenMap((3, 4), radius=0.4, neighbourhood="rectangular", distance_on="weights", init=W, rate=0.2)
    w = W.copy()
    for row in X:
        near = cdist(w, w)[cdist([row], w).argmin()] <= 0.4
        w[near] += 0.2 * (row - w[near])
    assert_allclose(network.set_params(steps=len(X), **PLAIN).fit(X).weights_, w)


@book("8.2.1-kohonen-gaussian")
@pytest.mark.parametrize("training", ["batch", "online"])
def test_a_chain_sorts_scalar_data(training):
    steps = np.diff(KohonenMap(10, training=training, init="random").fit(X[:, :1]).weights_[:, 0])
    assert abs(np.sign(steps).sum()) == 9


@pytest.mark.parametrize("training", ["batch", "online"])
def test_the_map_is_minisoms_from_the_same_start_and_schedule(training):
    minisom = pytest.importorskip("minisom")
    x = load_digits().data[:300]
    rate = "asymptotic_decay" if training == "online" else lambda *_: 1.0
    theirs = minisom.MiniSom(5, 7, 64, sigma=2, learning_rate=0.5, decay_function=rate)
    theirs.get_weights()[:] = x[:35].reshape(5, 7, 64)
    ours = KohonenMap((5, 7), init=x[:35], standardise=False, epochs=3)
    if training == "online":
        theirs.train(x, 1000)
        ours.set_params(radius=lambda k: 2 / (1 + 2 * k), rate=lambda k: 0.5 / (1 + 2 * k), steps=1000, shuffle=False)
    else:
        theirs.train_batch_offline(x, 3)
        ours.set_params(radius=lambda k: 2 / (1 + 2 * k * 2 / 3))
    assert_allclose(ours.fit(x).cluster_centers_, theirs.get_weights().reshape(35, 64), atol=1e-10)
    assert ours.topographic_error(x) == theirs.topographic_error(x)
    assert ours.quantisation_error(x, squared=False) == pytest.approx(theirs.quantization_error(x))


@book("8.2.2-stochastic-relaxation")
@book("8.2.3-soft-competition")
def test_soft_shares_are_a_softmax_and_stochastic_ones_are_drawn_from_it():
    squares = 1e4 + cdist(X[:1], W, "sqeuclidean")[0]
    chances, winner, draw = softmax(-squares / 0.2), squares.argmin(), hoods.Stochastic(np.random.default_rng(0))
    assert_allclose(hoods.soft(squares, winner, 0.2), chances)
    assert_allclose(hoods.soft(squares, winner, 1e12), 1 / 12)
    assert_allclose(np.mean([draw(squares, winner, 0.2) for _ in range(4000)], axis=0), chances, atol=0.025)


@book("8.2.3-soft-competition")
def test_soft_competition_gives_each_unit_a_rate_that_starts_at_1():
    w, gathered = W.copy(), np.zeros(12)
    for row, temperature in zip(X, np.geomspace(1, 1e-5, len(X) + 1), strict=False):
        shares = softmax(-cdist([row], w, "sqeuclidean")[0] / temperature)
        w += (shares / (1 + gathered))[:, np.newaxis] * (row - w)
        gathered += shares
    assert_allclose(VectorQuantiser(12, "soft", init=W, steps=len(X), **PLAIN).fit(X).weights_, w, atol=1e-9)


@book("8.2.4-neural-gas")
def test_a_very_wide_gas_gathers_at_the_mean():
    assert_allclose(trained(hoods.ByRank(), rate=None, width=1e9), [X.mean(axis=0)] * 12, atol=1e-6)


@book("8.2.5-truncated-gas")
@given(st.integers(1, 300), st.floats(0.01, 120), st.integers(0, 9))
def test_truncation_drops_only_shares_under_exp_minus_3(units, reach, seed):
    squares = np.random.default_rng(seed).integers(0, 50, units).astype(float)
    ranks = squares.argsort(kind="stable").argsort()
    full, cut = (hoods.ByRank(truncated)(squares, squares.argmin(), reach) for truncated in (False, True))
    assert_allclose(full, np.exp(-ranks / reach), atol=1e-17)
    assert_allclose(cut, np.where(ranks < 3 * reach, full, 0))
    assert (full - cut <= np.exp(-3) + 1e-15).all()


@book("8.3-map-topologies")
@pytest.mark.parametrize(
    ("lattice", "inside", "neighbours", "edges"),
    [(Lattice(1, 9), 4, 2, 8), (Lattice(5, 7), 17, 4, 2 * 35 - 12), (Lattice(5, 7, True), 17, 6, 30 + 4 * 13)],
)
def test_lattices_have_their_neighbours_at_distance_1(lattice, inside, neighbours, edges):
    assert ((lattice.edges == inside).sum(), len(lattice.edges)) == (neighbours, edges)
    assert_allclose(lattice.edge_lengths(lattice.positions), 1)
    assert_allclose(lattice.u_matrix(3 * lattice.positions), np.full((lattice.rows, lattice.columns), 3))


@pytest.mark.parametrize("lattice", [Lattice(*sides, six) for sides in ((11, 7), (7, 11)) for six in (False, True)])
def test_a_codebook_that_is_its_own_lattice_has_no_topographic_error(lattice):
    x = lattice.positions + np.random.default_rng(0).uniform(-0.2, 0.2, (77, 2))
    assert lattice.topographic_error(lattice.positions, x) == 0
    assert lattice.topographic_error(np.random.default_rng(0).permutation(lattice.positions), x) > 0.7


def test_the_u_matrix_shows_a_ridge():
    assert_allclose(Lattice(1, 4).u_matrix(np.array([[0.0], [1], [11], [12]])), [[1, 5.5, 5.5, 1]])


@parametrize_with_checks(
    [
        KohonenMap((2, 3), epochs=3),
        NeuralGas(3, steps=30),
        VectorQuantiser(3, "stochastic", steps=30),
        WinnerClassifier(KohonenMap((3, 3), epochs=5)),
    ]
)
def test_scikit_learns_contract(estimator, check):
    check(estimator)


@pytest.mark.parametrize(
    "network", [NeuralGas(steps=300), *(KohonenMap((3, 4), metric=metric) for metric in measures.METRICS)], ids=str
)
def test_the_graph_gives_the_estimators_distances_and_winner(network):
    x = load_iris().data * [1, 100, 1, 0.01]
    graph = network.fit(x).to_graph()
    found, euclidean = answer(graph, x), getattr(network, "metric", "euclidean") == "euclidean"
    assert_array_equal(found.winner, network.predict(x))
    assert_allclose(found.values, network.transform(x) ** (2 if euclidean else 1), atol=1e-12)
    if euclidean:
        assert [type(node) for node in graph.nodes] == [ops.Affine, ops.Distance, ops.Winner]
        assert_array_equal(network.predict(network.cluster_centers_), np.arange(len(network.weights_)))


@pytest.mark.parametrize(("network", "most"), [(NeuralGas(), 1.05), (VectorQuantiser(), 1.05), (KohonenMap(), 1.8)])
def test_defaults_come_near_k_means_on_unscaled_data(network, most):
    x = load_wine().data
    scaled = (x - x.mean(axis=0)) / x.std(axis=0)
    inertia = KMeans(len(network.fit(x).weights_), n_init=3, random_state=0).fit(scaled).inertia_
    assert -network.score(x) < most * inertia / len(x)


@pytest.mark.parametrize(
    "network", [KohonenMap((2, 3)), KohonenMap(4, distance_on="weights", steps=50), NeuralGas(5, steps=50)]
)
@pytest.mark.parametrize("x", [[[3.0, 4.0]], [[3.0, 4.0]] * 9, [[1.0], [2.0]]])
def test_more_units_than_distinct_rows_is_no_error(network, x):
    centres = clone(network).fit(x).cluster_centers_
    assert ((np.min(x, axis=0) - 0.3 <= centres) & (centres <= np.max(x, axis=0) + 0.3)).all()


def test_values_whose_squares_overflow_are_refused():
    with pytest.raises(InputError, match="too large to square"):
        NeuralGas().fit(1e200 * X)


def test_a_stream_gives_the_same_weights_however_it_is_cut_even_row_by_row():
    x = np.random.default_rng(0).random((260, 3)) * [1, 1000, 0.01]
    whole, cut = (NeuralGas(6, steps=240).partial_fit(x[:200]).partial_fit(x[200:]), NeuralGas(6, steps=240))
    for part in np.split(x, [1, 2, 3, 50, 199, 200, 201, 202, 230]):
        cut = pickle.loads(pickle.dumps(cut.partial_fit(part)))
        assert len(cut.labels_) == len(part)
    assert_allclose(cut.cluster_centers_, whole.cluster_centers_)


def test_a_fitted_map_goes_on_at_its_last_rate():
    network = KohonenMap((3, 4), standardise=False).fit(X)
    before, winner = network.weights_, network.predict(X[:1])[0]
    assert_allclose(network.partial_fit(X[:1]).weights_[winner], before[winner] + 0.005 * (X[0] - before[winner]))


@pytest.mark.parametrize(
    ("network", "message"),
    [
        (KohonenMap((2, 3, 4)), "shape must be rows and columns"),
        (KohonenMap((0, 3)), "side of shape must be a whole number"),
        (KohonenMap((1000, 1000)), "may have 65,536 units"),
        (KohonenMap(radius=(3, 0)), "cannot go from 3 to 0"),
        (KohonenMap(radius="wide"), "radius must be auto, a number"),
        (KohonenMap(training="batch", rate=0.1), "no use for rate"),
        (KohonenMap(metric="l2"), "metric must be one of"),
        (KohonenMap(conscience=2), "conscience must be between 0 and 1"),
        (NeuralGas(rate=2), "rate must be at most 1"),
        (NeuralGas(rate=lambda k: 1 + k), "rate must stay between 0 and 1"),
        (NeuralGas(reach=lambda k: -k), "must stay at 0 or above"),
        (NeuralGas(steps=0), "steps must be a whole number"),
        (NeuralGas(init="pca"), "init must be rows, random"),
        (NeuralGas(init=W), r"16 rows of 3 finite numbers, not an array of shape \(12, 3\)"),
        (VectorQuantiser(rule="gas"), "rule must be one of"),
    ],
)
def test_a_bad_setting_is_named(network, message):
    with pytest.raises(InputError, match=message):
        network.fit(X)
