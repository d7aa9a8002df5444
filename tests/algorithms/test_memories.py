"""Storage rules, the Hamming network and the BAM."""

from itertools import permutations, product

import numpy as np
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy.linalg import hadamard
from scipy.spatial.distance import cdist
from scipy.stats import norm
from sklearn.exceptions import ConvergenceWarning

from neurosil import InputError
from neurosil.algorithms import BAM, Hamming, Hopfield
from neurosil.algorithms.recurrent import storage
from neurosil.algorithms.recurrent.bam import continuity_mismatch, multiplicities
from neurosil.algorithms.recurrent.hamming import maxnet
from neurosil.algorithms.recurrent.hopfield import CapacityWarning
from neurosil.core.evaluate import answer

from support import DIGITS, damage

book = pytest.mark.book
pytestmark = pytest.mark.filterwarnings("ignore::neurosil.algorithms.recurrent.hopfield.CapacityWarning")
seeds = st.integers(0, 9999)


def signs(seed, *shape):
    return np.random.default_rng(seed).choice([-1.0, 1.0], shape)


@book("6.2.1-hamming-distance")
def test_the_distance_in_either_coding():
    expected = np.rint(49 * cdist(DIGITS, DIGITS, "hamming"))
    np.testing.assert_array_equal(storage.hamming_distances(DIGITS, DIGITS > 0), expected)


@book("6.2.1-crosstalk")
def test_crosstalk_predicts_the_bits_that_one_step_flips():
    x = signs(0, 15, 40)
    flipped = Hopfield("hebb", max_sweeps=1).fit(x).recall(x).states != x
    assert flipped.any()
    np.testing.assert_array_equal(storage.crosstalk(x) > 39 / 40 + 1e-9, flipped)


@book("6.2.1-capacity")
def test_the_bit_error_is_a_normal_tail_and_few_patterns_are_nearly_all_exact():
    assert storage.bit_error_rate(0.2) == pytest.approx(norm.sf(1, scale=0.2**0.5))
    x = signs(0, int(storage.error_free_capacity(500)), 500)
    assert len(x) == 40
    assert (Hopfield("hebb").fit(x).predict(x) >= 0).mean() > 0.85


@book("6.2.2-projection-iterative")
@book("6.2.2-delta-projection")
@pytest.mark.parametrize("rule", ["iterative", "delta"])
def test_a_rule_with_no_inverse_gives_the_projector_in_any_order(rule):
    x = np.random.default_rng(0).permutation([*DIGITS, -DIGITS[0]])
    np.testing.assert_allclose(Hopfield(rule).fit(x).weights_, DIGITS.T @ np.linalg.pinv(DIGITS.T), atol=1e-8)


def test_the_delta_rule_warns_when_it_runs_out_of_sweeps():
    with pytest.warns(ConvergenceWarning, match="after 2 sweeps"):
        weights = storage.delta_projection(DIGITS, sweeps=2)
    assert not np.allclose(DIGITS @ weights.T, DIGITS)


@book("6.2.2-lp-learning")
@pytest.mark.parametrize("rule", ["lp", "lp-symmetric"])
def test_a_linear_programme_makes_every_pattern_stable_or_says_why_not(rule):
    x = signs(3, 7, 16)
    w = Hopfield(rule).fit(x).weights_
    assert (x * (x @ w.T)).min() > 1 - 1e-6
    assert not w.diagonal().any()
    assert np.allclose(w, w.T) == (rule == "lp-symmetric")
    with pytest.raises(InputError, match="differ in one bit"):
        Hopfield(rule).fit([x[0], damage(x, 1, 1)[0][0]])


@book("6.2.3-spurious")
def test_the_fixed_points_of_three_orthogonal_patterns():
    x = hadamard(8)[[1, 2, 4]]
    found = Hopfield().fit(x).fixed_points()
    kinds = dict(zip(map(tuple, found.states), found.reason, strict=True))
    assert [kinds[tuple(sign * row)] for sign in (1, -1) for row in x] == ["stored"] * 3 + ["negative"] * 3
    assert {kinds[tuple(np.sign(mix @ x))] for mix in np.array(list(product((1, -1), repeat=3)))} == {"mixture"}
    every = np.array(list(product((1, -1), repeat=8)))
    assert len(kinds) == (every * (every @ x.T @ x) >= 0).all(axis=1).sum()


@book("L9-hopfield")
def test_the_lectures_network_is_hebbs_in_whole_numbers():
    x, probes = signs(0, 4, 20), signs(1, 200, 20)
    lecture, hebb = (Hopfield(rule).fit(x) for rule in ("lecture", "hebb"))
    np.testing.assert_array_equal(lecture.weights_, sum(np.outer(row, row) - np.eye(20) for row in x))
    np.testing.assert_array_equal(lecture.recall(probes).states, hebb.recall(probes).states)


@pytest.mark.parametrize("rule", storage.RULES)
@pytest.mark.parametrize("bias", [False, True])
def test_each_rule_is_its_graph(rule, bias):
    memory, probes = Hopfield(rule, bias=bias).fit(signs(3, 3, 14)), signs(1, 100, 14)
    np.testing.assert_array_equal(answer(memory.to_graph(), probes).values, memory.recall(probes).states)


@book("6.3-hamming")
@book("L9-hamming")
@given(seeds, st.sampled_from(["plain", "floreen"]), st.sampled_from([None, 0, 3]), st.integers(1, 6))
def test_the_nearest_pattern_wins_unless_it_is_tied_or_too_far(seed, kind, limit, count):
    x, y, probes = signs(seed, count, 10), signs(seed + 1, count, 4), signs(seed + 2, 30, 10)
    network, distances = Hamming(kind, limit).fit(x, y), np.rint(10 * cdist(probes, x, "hamming"))
    np.testing.assert_allclose(10 * network.scores(probes), 10 - distances)
    least, found = distances.min(axis=1), network.recall(probes)
    tied, far = (distances == least[:, None]).sum(axis=1) > 1, least > (10 if limit is None else limit)
    assert found.reason == np.where(far, "too far", np.where(tied, "tie", "stored")).tolist()
    np.testing.assert_array_equal(found.states, y[distances.argmin(axis=1)] * ~(tied | far)[:, None])
    np.testing.assert_array_equal(answer(network.to_graph(), probes).values, found.states)


@book("6.3-maxnet")
@book("6.3-maxnet-floreen")
@given(st.lists(st.integers(1, 200), min_size=2, max_size=30))
def test_maxnet_keeps_a_sole_maximum_and_reports_a_tie(scores):
    expected = np.argmax(scores) if scores.count(max(scores)) == 1 else -1
    (plain, _), (floreen, steps) = maxnet(scores), maxnet(scores, "floreen")
    assert plain[0] == floreen[0] == expected
    assert steps <= len(scores)


@book("6.3-maxnet-perturbed")
def test_unequal_inhibition_breaks_ties_and_spares_a_leader():
    for order in permutations(range(4)):
        winners = maxnet([[0.9, 0.3, 0.9, 0.5], [0.9, 0.3, 0.91, 0.5]], "perturbed", np.array(order))[0]
        assert winners.tolist() == [min(0, 2, key=order.index), 2]


@pytest.mark.parametrize("count", [2, 3, 6])
def test_a_perturbed_hamming_network_and_its_graph_break_ties_alike(count):
    x, probes = signs(count, count, 8), np.array(list(product((1, -1), repeat=8)))
    network, distances = Hamming("perturbed").fit(x), cdist(probes, x, "hamming")
    found = network.recall(probes)
    np.testing.assert_array_equal(distances[np.arange(256), found.match], distances.min(axis=1))
    assert set(found.reason) == {"stored"}
    np.testing.assert_array_equal(answer(network.to_graph(), probes).values, found.states)


@book("6.4.1-bam")
@given(seeds)
def test_bam_recall_lowers_the_energy_and_ends_at_rest(seed):
    x, y, a, b = signs(seed, 4, 9), signs(seed + 1, 4, 6), signs(seed + 2, 20, 9), signs(seed + 3, 20, 6)
    memory, w = BAM("plain").fit(x, y), sum(map(np.outer, x, y, strict=True))
    end_a, end_b = np.hsplit(memory.recall(a, b).states, [9])
    assert (end_b * (end_a @ w) >= 0).all()
    assert (end_a * (end_b @ w.T) >= 0).all()
    moved = (end_a != a).any(axis=1) | (end_b != b).any(axis=1)
    assert (memory.energy(end_a, end_b) < -np.einsum("ki,ij,kj->k", a, w, b))[moved].all()


@book("6.4.2-continuity")
def test_the_noise_term_and_the_mismatch():
    x, y = signs(0, 4, 9), signs(1, 4, 6)
    np.testing.assert_allclose(x @ BAM("plain").fit(x, y).weights_, (9 - 18 * cdist(x, x, "hamming")) @ y, atol=1e-9)
    assert continuity_mismatch(x, x) == 0
    assert continuity_mismatch([[1, 1], [1, -1]], [[1, 1, 1, 1], [-1, -1, -1, -1]]) == 0.5


@book("6.4.2-multiple-training")
def test_multiple_training_makes_strict_minima_where_it_can_and_warns_where_not():
    mended = 0
    for seed in range(40):
        x, y = signs(seed, 3, 9), signs(100 + seed, 3, 9)
        if (counts := multiplicities(x, y)).max() > 1:
            w = sum(q * np.outer(a, b) for q, a, b in zip(counts, x, y, strict=True))
            assert min((y * (x @ w)).min(), (x * (y @ w.T)).min()) > 0
            mended += 1
    assert mended > 5
    with pytest.warns(CapacityWarning, match="of the 12 pairs are not stable"):
        BAM("multiple").fit(signs(0, 12, 9), signs(1, 12, 9))


@book("6.4.3-augmented-bam")
@given(seeds, st.integers(1, 25))
def test_an_augmented_bam_recalls_any_number_of_pairs_both_ways(seed, count):
    x, y = signs(seed, count, 14), signs(seed + 1, count, 12)
    assume(len(np.unique(x, axis=0)) == len(np.unique(y, axis=0)) == count)
    memory = BAM().fit(x, y)
    assert memory.recall(x).match.tolist() == memory.recall(y=y).match.tolist() == list(range(count))
    assert len(memory.forward_.keys) == (y * (x @ x.T @ y) <= 0).any(axis=1).sum()


@pytest.mark.parametrize("rule", ["plain", "multiple", "augmented"])
def test_a_bam_is_its_graph(rule):
    memory, probes = BAM(rule, split=8).fit(signs(0, 6, 18)), signs(1, 300, 18)
    found, graphs = memory.recall(probes[:, :8], probes[:, 8:]), answer(memory.to_graph(), probes)
    np.testing.assert_array_equal(graphs.values, found.states)
    np.testing.assert_array_equal(graphs.settled, [reason != "step limit" for reason in found.reason])
