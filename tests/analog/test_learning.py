import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosil.algorithms import BAM
from neurosil.algorithms.hebbian.circuit import Schedule, Separator, capacitor_rate
from neurosil.algorithms.hebbian.laws import HeraultJutten
from neurosil.analog import decks
from neurosil.analog.learning.bam import BamSettings
from neurosil.analog.learning.separator import INTEGRATING_F, UPDATE_V
from neurosil.core.errors import InputError
from neurosil.flows.analog_blocks import design_block

from support import ngspice_only

FAST = {"sine_hz": 250, "square_hz": 155, "rate_per_s": 120, "hold_s": 0.04, "decay_s": 0.02, "clocks": 500}


@ngspice_only
@pytest.mark.book("7.3.3-integrator-realisation")
def test_the_integrators_in_ngspice_take_eulers_steps_and_separate_the_sources():
    block = design_block("separator", FAST)
    assert capacitor_rate(block.settings.sampling_f, INTEGRATING_F, 2e-4, UPDATE_V) == pytest.approx(120, rel=1e-5)
    run = decks.check(block, decks.write_deck(block, block.test_input()), block.test_input())
    assert run.problems == []
    t = np.arange(500) * 2e-4
    sources = np.column_stack([np.sin(2 * np.pi * 250 * t), np.sign(np.sin(2 * np.pi * 155 * t + 0.3))])
    ideal = Separator(HeraultJutten(), Schedule(120, 0.04, 0.02)).clocked(sources @ [[1, 0.4], [0.6, 1]], 2e-4)
    readings = run.measured.readings[0]
    np.testing.assert_allclose(readings[:, 2:], ideal.weights[:, [0, 1], [1, 0]], atol=2e-3)
    np.testing.assert_allclose(readings[-1, 2:], [0.6, 0.4], rtol=0.05)
    np.testing.assert_allclose(readings[-50:, :2], sources[-50:], atol=0.05)


@ngspice_only
def test_a_wrong_capacitor_in_the_separator_is_caught():
    block = design_block("separator", FAST | {"clocks": 12})
    deck = decks.write_deck(block, block.test_input())
    wrong = deck.replace(b"w12_x w12 1e-10", b"w12_x w12 2e-10")
    assert wrong != deck
    assert "where the circuit equations have" in decks.check(block, wrong, block.test_input()).problems[0]


@pytest.mark.parametrize(
    ("name", "settings", "message"),
    [
        ("separator", {"clock_hz": 1e6, "clocks": 9}, "Set clock_hz to"),
        ("separator", {"a12": 0.99, "a21": 0.99, "clocks": 2000}, "would latch|diverged"),
        ("separator", {"level": "transistor"}, "no transistor level"),
        ("bam", {"pairs": "++/+-,+/+-"}, "same lengths"),
        ("bam", {"pairs": "+x/+-"}, "pairs like"),
        ("bam", {"round": 3}, "no option 'round'"),
    ],
)
def test_a_circuit_that_cannot_learn_is_refused(name, settings, message):
    with pytest.raises(InputError, match=message):
        design_block(name, settings)


@settings(max_examples=20)
@given(
    st.integers(1, 6),
    st.integers(1, 6),
    st.integers(1, 4),
    st.sampled_from(["-+", "01"]),
    st.sampled_from([",", "; ", " "]),
)
def test_pairs_read_the_same_however_they_are_typed(n, m, count, symbols, between):
    bits = np.random.default_rng(n * m).integers(2, size=(count, n + m))
    rows = ["".join(symbols[bit] for bit in row) for row in bits]
    read = BamSettings(pairs=between.join(f"{row[:n]} / {row[n:]}" for row in rows))
    assert read.sides == (n, m)
    np.testing.assert_array_equal(read.patterns, 2 * bits - 1)


@ngspice_only
@pytest.mark.book("11.1.2-ota-bam")
@pytest.mark.book("11.1.2-bam-learning")
def test_the_bam_charges_its_weights_to_hebbs_and_recalls_from_either_side():
    block = design_block("bam", {"rounds": 24, "memory_rounds": 4})
    run = decks.check(block, decks.write_deck(block, block.test_input()), block.test_input())
    assert run.problems == []
    weights, products, signs = block.learned(run.measured.readings)
    a, b = np.hsplit(pairs := block.settings.patterns, 2)
    assert weights.shape == (5, 5)
    np.testing.assert_allclose(weights, products, atol=0.05 * np.abs(products).max())
    # The synapses add to the training currents, so the nodes are not quite +-1 V and the weights are only near these.
    hebbs = BAM(rule="plain").fit(a, b).weights_
    np.testing.assert_array_equal(np.sign(weights), np.sign(hebbs))
    assert np.corrcoef(weights.ravel(), hebbs.ravel())[0, 1] > 0.99
    np.testing.assert_array_equal(signs, np.vstack([pairs, pairs]))
