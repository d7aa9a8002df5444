import math
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit
from sklearn.datasets import load_wine

from neurosil.algorithms import MLPClassifier, PNNClassifier
from neurosil.core import ops
from neurosil.core.errors import BudgetError, InputError, UnsupportedError
from neurosil.core.evaluate import answer
from neurosil.core.ranges import measure_ranges
from neurosil.digital import reference
from neurosil.digital.formats import Format
from neurosil.digital.network import Finish
from neurosil.digital.quantise import require_fit
from neurosil.digital.search import search_widths
from neurosil.digital.standalone import NeuronBlock

from support import affine, chain, fixed, standardised


def nearest(value, low, high):
    return min(max(math.floor(value + Fraction(1, 2)), low), high)


@given(st.integers(-(2**30), 2**30), st.integers(1, 24), st.integers(-8, 20), st.booleans())
def test_encoding_rounds_halves_up_and_saturates(numerator, bits, frac_bits, signed):
    low, high = (-(2 ** (bits - 1)), 2 ** (bits - 1) - 1) if signed else (0, 2**bits - 1)
    codes = Format(bits=bits, frac_bits=frac_bits, signed=signed).encode(np.array([numerator / 4096]))
    assert codes[0] == nearest(Fraction(numerator, 4096) * Fraction(2) ** frac_bits, low, high)


@given(st.integers(-(2**50), 2**50), st.integers(-8, 52))
def test_finishing_is_exact_rational_rounding(total, shift):
    codes = reference.finish_codes(np.array([total]), Finish(shift, -1000, 999))
    assert codes[0] == nearest(total / Fraction(2) ** shift, -1000, 999)


@pytest.mark.parametrize(
    ("activation", "formula"),
    [
        ("tanh", np.tanh),
        ("sigmoid", expit),
        ("gaussian", lambda u: np.exp(-u * u)),
        ("relu", lambda u: np.clip(u, 0, 4)),
    ],
)
def test_a_neuron_is_within_a_code_and_a_half_of_its_formula(activation, formula):
    neuron = NeuronBlock(activation=activation, bias=0.25)
    for x in range(-128, 128):
        code = neuron.answer(np.tile([x, -128], (16, 1)))[0, 0]
        assert code == pytest.approx(formula(0.25 - 16 * x / 128) * 2**neuron.output.frac_bits, abs=1.5)


def test_close_scores_and_ties_keep_the_float_class():
    graph = chain(2, affine([[0, 1], [0.25, 1], [0, -0.25]]), (ops.Winner, {}))
    rows = np.array([[1.0, 20], [0, 20]])  # scores (20, 20.25, -5) and (20, 20, -5)
    assert reference.fixed_answer(fixed(graph, rows, 6), rows).winner.tolist() == [1, 0]


def test_a_threshold_is_compared_at_full_width():
    graph = chain(2, affine([[1, 1]], [-3]), (ops.Map, {"function": "step"}))
    rows = np.array([[128.0, 128], [2, 1], [2, 2], [0, 0]])
    assert reference.fixed_answer(fixed(graph, rows, 8), rows).values.ravel().tolist() == [1, 0, 1, 0]


def test_an_overflow_saturates_and_is_counted_and_a_nan_is_refused():
    network = fixed(chain(2, affine([[1, 1]])), [[1, -1], [-1, 1], [0.5, 0]], 8)
    run = reference.run(network, reference.encode_rows(network, [[0.25, 0], [1, 1], [-1, -50]]))
    assert run.packets.ravel().tolist() == [16, 127, -128]
    assert run.saturated["n0"].tolist() == [False, True, True]
    with pytest.raises(InputError, match="Row 2"):
        reference.encode_rows(network, [[0, 0], [0, np.nan]])


@pytest.mark.parametrize("sigma", ["auto", 0.2])
def test_an_8_bit_pnn_stays_within_one_row_of_float(sigma):
    x, y = standardised(load_wine)
    pnn = PNNClassifier(sigma).fit(x[::2], y[::2])
    found = reference.fixed_answer(fixed(pnn.to_graph(), x[::2], 8), x[1::2]).winner
    assert (found != pnn.predict(x[1::2])).sum() <= 1


def test_the_search_meets_its_budget_with_words_of_their_own_lengths():
    x, y = standardised(load_wine)
    graph = MLPClassifier(weight_decay=1).fit(x, y).to_graph()
    ranges, exact = measure_ranges(graph, x, 1.5), answer(graph, x).values

    def loss(network):
        return np.abs(reference.fixed_answer(network, x).values - exact).max()

    (loose, short), (tight, long) = (search_widths(graph, ranges, loss, budget) for budget in (0.5, 0.005))
    assert loss(loose) <= 0.5
    assert loss(tight) <= 0.005
    assert len(set(short.values())) > 1
    assert all(short[word] < long[word] for word in short)
    with pytest.raises(BudgetError, match="The nearest is"):
        search_widths(graph, ranges, loss, 0)


def test_what_has_no_circuit_is_refused_by_name():
    body = [ops.Reduce(name="cubes", inputs=("n0",), fold="product", groups=[[0, 0, 1], [1]])]
    with pytest.raises(UnsupportedError, match="'n0' updates one element at a time"):
        require_fit(chain(2, (ops.Settle, {"body": body, "limit": 2, "order": np.arange(2)})), None)
