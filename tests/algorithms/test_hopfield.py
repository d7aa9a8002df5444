from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.integrate import odeint
from scipy.linalg import hadamard

from neurosil import InputError
from neurosil.algorithms import Hopfield
from neurosil.algorithms.recurrent.hopfield import CapacityWarning
from neurosil.core.evaluate import answer

from support import DIGITS, damage

pytestmark = pytest.mark.filterwarnings("ignore::neurosil.algorithms.recurrent.hopfield.CapacityWarning")
MODES = ["synchronous", "asynchronous", "continuous"]


@pytest.mark.book("6.2.2-hebb")
@pytest.mark.parametrize("mode", MODES[:2])
def test_hebb_restores_one_pattern_from_fewer_than_half_wrong_bits(mode):
    memory = Hopfield("hebb", mode=mode).fit(DIGITS[:1])
    np.testing.assert_allclose(memory.weights_, (np.outer(DIGITS[0], DIGITS[0]) - np.eye(49)) / 49)
    assert (memory.predict(damage(DIGITS[:1], 50, 23)[0]) == 0).all()


@pytest.mark.book("6.2.2-projection")
def test_the_projection_rule_gives_a_projector():
    weights = Hopfield().fit(np.vstack([DIGITS, -DIGITS[:1]])).weights_
    np.testing.assert_allclose(weights @ weights, weights.T, atol=1e-12)
    assert np.trace(weights) == pytest.approx(10)
    orthogonal = hadamard(8)[1:4]
    np.testing.assert_allclose(Hopfield().fit(orthogonal).weights_, orthogonal.T @ orthogonal / 8, atol=1e-12)


@pytest.mark.book("exp-6.2.3-digits")
def test_the_digit_experiment():
    assert (Hopfield("hebb").fit(DIGITS).predict(DIGITS) == -1).all()
    assert Hopfield().fit(DIGITS).predict(DIGITS).tolist() == list(range(10))
    probes, source = damage(DIGITS, 3000, 8)
    for zero_diagonal, share in ((False, 0.78), (True, 0.93)):
        assert (Hopfield(zero_diagonal=zero_diagonal).fit(DIGITS).predict(probes) == source).mean() == pytest.approx(
            share, abs=0.025
        )


@pytest.mark.book("6.2.3-recall-sync")
def test_a_cycle_and_a_step_limit_are_reported():
    assert Hopfield("hebb").fit([[1, -1]]).recall([[1, 1]]).reason == ["cycle"]
    assert Hopfield(max_sweeps=1).fit(DIGITS).recall(damage(DIGITS, 1, 3)[0]).reason == ["step limit"]


@pytest.mark.book("6.2.3-recall-async")
@given(st.integers(0, 10_000), st.sampled_from(["hebb", "projection"]))
def test_asynchronous_recall_lowers_the_energy_and_ends_at_rest(seed, rule):
    patterns, probes = np.random.default_rng(seed).choice([-1, 1], (2, 5, 14))
    memory = Hopfield(rule, mode="asynchronous", random_state=seed).fit(patterns)
    states = memory.recall(probes).states
    assert (states * (states @ memory.weights_) > -1e-9).all()
    moved = (states != probes).any(axis=1)
    assert (memory.energy(states)[moved] < memory.energy(probes)[moved]).all()


@pytest.mark.book("6.1-continuous")
def test_continuous_recall_follows_its_equation():
    memory, (probes, _) = Hopfield(mode="continuous", gain=3, duration=1.5).fit(DIGITS), damage(DIGITS, 10, 14)
    ends = [odeint(lambda u, _: -u + memory.weights_ @ np.tanh(3 * u), probe, [0, 1.5])[-1] for probe in probes]
    np.testing.assert_array_equal(memory.recall(probes).states, np.sign(ends))


@pytest.mark.book("L9-no-match")
def test_false_memories_match_no_stored_pattern_and_say_why():
    patterns = hadamard(64)[[3, 13, 38]]
    found = Hopfield("hebb").fit(patterns).recall([patterns[1], -patterns[1], np.sign(patterns.sum(axis=0))])
    assert found.match.tolist() == [1, -1, -1]
    assert found.reason == ["stored", "negative", "mixture"]
    assert found.verdict(2) == "matches no stored pattern (mixture; 16 bits from pattern 0)"


@pytest.mark.book("L9-no-match")
@pytest.mark.parametrize(
    ("patterns", "message"), [(DIGITS, "holds about 7.3"), (damage(DIGITS[:1], 2, 1)[0], "so alike")]
)
def test_an_overloaded_hebbian_memory_warns(patterns, message):
    with pytest.warns(CapacityWarning, match=message):
        Hopfield("hebb").fit(patterns)


@pytest.mark.parametrize(("rule", "mode", "limit"), list(product(["hebb", "projection"], MODES, [5, 6])))
def test_the_graph_is_the_estimator_with_ties_and_cycles(rule, mode, limit):
    patterns = np.random.default_rng(1).choice([-1, 1], (4, 9))
    memory = Hopfield(rule, zero_diagonal=True, mode=mode, max_sweeps=limit, duration=limit).fit(patterns)
    probes = np.array(list(product([-1, 1], repeat=9)))
    np.testing.assert_array_equal(answer(memory.to_graph(), probes).values, memory.recall(probes).states)


def test_zeros_and_ones_are_the_same_patterns_and_other_values_are_refused():
    np.testing.assert_array_equal(Hopfield().fit(DIGITS > 0).patterns_, DIGITS)
    with pytest.raises(InputError, match="these hold -1, 0, 1"):
        Hopfield().fit([[1, 0, -1]])
