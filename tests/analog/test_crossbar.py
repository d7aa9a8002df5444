import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosil.analog import decks
from neurosil.analog.circuits.crossbar import CrossbarSettings, column_currents
from neurosil.analog.ngspice import run_decks
from neurosil.analog.synthesis import synthesise
from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError

from support import affine, chain, ngspice_only

RNG = np.random.default_rng(0)
WEIGHTS, BIAS, ROWS = RNG.uniform(-50, 50, (5, 9)), RNG.normal(size=5), RNG.normal(size=(4, 9))


def nodal_currents(siemens, volts, row_ohm, column_ohm):
    """Kirchhoff's laws at every junction, as one dense system."""
    (m, n), size = siemens.shape, siemens.size
    on_row, on_column = np.arange(2 * size).reshape(2, m, n)
    matrix, driven = np.zeros((2 * size, 2 * size)), np.zeros(2 * size)
    branches = [
        (on_row, on_column, siemens),
        (on_row[:, :-1], on_row[:, 1:], 1 / row_ohm),
        (on_column[:-1], on_column[1:], 1 / column_ohm),
    ]
    for a, b, g in branches:
        for i, j, sign in ((a, a, 1), (b, b, 1), (a, b, -1), (b, a, -1)):
            matrix[i, j] += sign * g
    matrix[on_row[:, 0], on_row[:, 0]] += 1 / row_ohm
    matrix[on_column[-1], on_column[-1]] += 1 / column_ohm
    driven[on_row[:, 0]] = volts / row_ohm
    return np.linalg.solve(matrix, driven)[on_column[-1]] / column_ohm


@given(st.integers(1, 7), st.integers(1, 7), st.floats(0.01, 1e4), st.floats(0.01, 1e4), st.integers(0, 99))
def test_the_reduction_obeys_kirchhoffs_laws(m, n, row_ohm, column_ohm, seed):
    rng = np.random.default_rng(seed)
    siemens, volts = rng.uniform(1e-5, 1e-3, (m, n)) * (rng.random((m, n)) < 0.8), rng.normal(size=m)
    found = column_currents(siemens, volts, row_ohm, column_ohm)
    np.testing.assert_allclose(found, nodal_currents(siemens, volts, row_ohm, column_ohm), rtol=0, atol=1e-12)


def test_perfect_wires_give_the_plain_product():
    np.testing.assert_allclose(column_currents(np.abs(WEIGHTS.T), ROWS, 0, 0), ROWS @ np.abs(WEIGHTS.T))


@pytest.mark.parametrize(("siemens", "ohm"), [([[-1.0]], 1), ([[np.nan]], 1), ([[1.0]], -1), ([[1.0] * 300], 100)])
def test_an_array_that_cannot_be_solved_is_refused(siemens, ohm):
    with pytest.raises(InputError):
        column_currents(np.array(siemens), np.ones(1), ohm, ohm)


@ngspice_only
@pytest.mark.parametrize("from_rows", [True, False])
def test_an_array_with_unequal_wires_matches_ngspice_from_each_side(from_rows):
    siemens, volts = np.random.default_rng(1).uniform(1e-4, 1e-3, (3, 5)), ROWS[0, : 3 if from_rows else 5]
    ends = [[f"r{i}_0" for i in range(3)], [f"c3_{j}" for j in range(5)]]
    driven, sensed = ends if from_rows else ends[::-1]
    lines = ["* array", *(f"V{node} {node} 0 {v}" for node, v in zip(driven, volts, strict=True))]
    lines += [f"V{node} {node} 0 0\nH{node} i{node} 0 V{node} 1" for node in sensed]
    for (i, j), g in np.ndenumerate(siemens):
        lines += [f"Rr{i}{j} r{i}_{j} r{i}_{j + 1} 1", f"Rc{i}{j} c{i}_{j} c{i + 1}_{j} 50"]
        lines += [f"Rg{i}{j} r{i}_{j + 1} c{i}_{j} {1 / g}"]
    ((_, waveforms),) = run_decks(["\n".join([*lines, ".tran 1u 5u", ".end\n"]).encode()], limit_s=30)
    # Seen from the columns' ends, the array is mirrored in its other diagonal.
    ours = (
        column_currents(siemens, volts, 1, 50)
        if from_rows
        else column_currents(siemens[::-1, ::-1].T, volts[::-1], 50, 1)[::-1]
    )
    np.testing.assert_allclose(ours, waveforms.at([f"i{node}" for node in sensed], np.array([2e-6]))[0], rtol=1e-9)


def error(weights=WEIGHTS, level="ideal", **settings):
    """Of a layer in ngspice, as a share of its largest output."""
    rows, bias = ROWS[:, : weights.shape[1]], BIAS[: len(weights)]
    circuit = synthesise(
        chain(rows.shape[1], affine(weights, bias)), rows, "crossbar", level, CrossbarSettings(**settings)
    )
    exact = rows @ weights.T + bias
    return np.abs(decks.solve(circuit, rows).values - exact).max() / np.abs(exact).max()


@ngspice_only
@pytest.mark.parametrize(("weights", "tile"), [(WEIGHTS, 8), (WEIGHTS, 3), (WEIGHTS, None), (WEIGHTS[:1, :1], 2)])
def test_tiles_of_any_size_give_the_whole_product(weights, tile):
    assert error(weights, tile=tile) < 1e-4


@ngspice_only
def test_wires_cost_more_on_larger_tiles_and_converters_half_a_step():
    assert 0 < 2 * error(wire_ohm=50, tile=4) < error(wire_ohm=50, tile=16)
    assert error(converter_bits=12) < 0.002 < error(converter_bits=8) < 0.02 < error(converter_bits=3)


@ngspice_only
def test_a_layer_of_six_bit_weights_with_current_summing_and_analog_sigmoids():
    step = np.abs(WEIGHTS / 50).max() / 31
    graph = chain(9, affine(step * np.round(WEIGHTS / 50 / step), BIAS), (ops.Map, {"function": "sigmoid"}))
    found = decks.solve(synthesise(graph, ROWS, "crossbar"), ROWS).values
    np.testing.assert_allclose(found, 1 / (1 + np.exp(-ROWS @ WEIGHTS.T / 50 - BIAS)), atol=0.02)


def test_settings_that_would_be_lost_are_refused():
    with pytest.raises(InputError, match="--wire-ohm needs --circuit crossbar"):
        synthesise(chain(9, affine(WEIGHTS)), ROWS, crossbar=CrossbarSettings(wire_ohm=2))
    with pytest.raises(UnsupportedError, match="no weighted sums"):
        synthesise(chain(9, (ops.Distance, {"centres": WEIGHTS})), ROWS, "crossbar")
