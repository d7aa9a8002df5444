from collections import defaultdict
from itertools import pairwise

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

from neurosil.algorithms.feedforward.mlp import MLPClassifier
from neurosil.algorithms.small.adders import practice, search, search_adders
from neurosil.algorithms.small.adders.digits import best_rounding
from neurosil.algorithms.small.adders.fitting import Block
from neurosil.algorithms.small.adders.starts import teacher_start
from neurosil.algorithms.small.students import Lesson, Verdict
from neurosil.core import ops
from neurosil.core.evaluate import answer
from neurosil.core.records import pack
from neurosil.digital.quantise import quantise
from neurosil.digital.reference import fixed_answer
from neurosil.digital.unrolled.area import estimate_luts
from neurosil.digital.unrolled.lowering import lower

from support import affine, chain, fixed, standardised


@pytest.fixture(autouse=True)
def _few_rows(monkeypatch):
    monkeypatch.setattr(practice, "ROWS", 600)


def in_integers(student):
    return quantise(student.graph, defaultdict(lambda: (-1.0, 1.0)), 2)[0]


def luts(network):
    return estimate_luts(lower(network, 24, tail_only=network.tail == "winner").live_cells())


def searched(teacher, rows, budget, labels=None, scalable=None, best_luts=None):
    """Each student with its verdict: the percentage of classes that differ, or the error in percent of the spread."""
    seen, exact = [], answer(teacher, rows)

    def judge(student):
        said = student.answer(rows)
        if exact.winner is None:
            loss = (
                np.sqrt(np.square(said.values - exact.values).mean(axis=0)) / (exact.values.std(axis=0) + 1e-9)
            ).max()
        else:
            loss = np.mean(said.winner != exact.winner)
        seen.append((student, Verdict(luts(in_integers(student)), 100 * loss, budget, best_luts)))
        return seen[-1][1]

    labels = answer(teacher, rows).winner if labels is None else labels
    search_adders(Lesson(teacher, rows, labels, np.ones(rows.shape[1], bool) if scalable is None else scalable), judge)
    return seen


def cheapest(seen):
    return min((pair for pair in seen if pair[1].passes), key=lambda pair: pair[1].luts)


def perceptron(sizes, function, rng, *ending):
    steps = []
    for inputs, neurons in pairwise(sizes):
        steps += [affine(rng.normal(size=(neurons, inputs)) / inputs**0.5, rng.normal(size=neurons) / 2)]
        steps += [(ops.Map, {"function": function, "gain": 1.5})]
    return chain(sizes[0], *steps[:-1], *ending)


@settings(max_examples=15)
@given(
    sizes=st.lists(st.integers(1, 4), min_size=3, max_size=4),
    function=st.sampled_from(["relu", "tanh", "sigmoid", "softsign", "gaussian"]),
    pick=st.sampled_from([None, "min", "max"]),
    budget=st.sampled_from([0.0, 2.0, 1000.0]),
    seed=st.integers(0, 1000),
)
def test_the_circuit_gives_exactly_what_a_student_does(sizes, function, pick, budget, seed):
    rng = np.random.default_rng(seed)
    teacher = perceptron(sizes, function, rng, *([(ops.Winner, {"pick": pick})] if pick else []))
    kinds = [rng.normal(size=50), rng.integers(2, size=50), np.ones(50), rng.normal(3, 2, 50)]
    rows, scalable = np.transpose([kinds[k] for k in rng.integers(4, size=sizes[0])]), rng.random(sizes[0]) < 0.7
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(search, "_TRIES", 1)
        patch.setattr(practice, "ROWS", 100)
        seen = searched(teacher, rows.astype(float), budget, scalable=scalable)
    for student, _ in seen:
        assert (student.gains > 0).all()
        assert (student.gains[~scalable] == 1).all()
        assert not student.shifts[~scalable].any()
        inputs = np.vstack([rows, 30 * rng.normal(size=rows.shape)]) * student.gains + student.shifts
        exact, circuit = answer(student.graph, inputs), fixed_answer(in_integers(student), inputs)
        np.testing.assert_array_equal(circuit.values, exact.values)
        np.testing.assert_array_equal(circuit.winner, exact.winner)


@pytest.mark.parametrize("function", ["tanh", "relu"])
def test_a_regression_meets_its_budget_on_new_rows_in_half_the_luts(function):
    rng = np.random.default_rng(1)
    teacher = perceptron((5, 5, 3, 2), function, rng)
    rows, new = np.dstack([rng.normal(size=(2, 500, 4)), rng.integers(2, size=(2, 500))])
    student, verdict = cheapest(searched(teacher, rows, 1.0, scalable=np.arange(5) < 4))
    exact = answer(teacher, new).values

    def error(values):
        return (np.sqrt(np.square(values - exact).mean(axis=0)) / exact.std(axis=0)).max()

    plain = next(
        n for n in (fixed(teacher, rows, b) for b in range(6, 16)) if error(fixed_answer(n, new).values) < 0.01
    )
    assert error(student.answer(new).values) < 0.012
    assert verdict.luts < luts(plain) / 2


def test_iris_takes_a_few_luts_and_the_same_seed_gives_the_same_students():
    rows, labels = standardised(load_iris)
    teacher = MLPClassifier(6, weight_decay=0.25).fit(rows, labels).to_graph()
    first, again = (searched(teacher, rows, 1.5, labels) for _ in range(2))
    student, verdict = cheapest(first)
    assert verdict.luts <= 30
    assert np.mean(student.answer(rows).winner == labels) > 0.95
    assert [pack(student.graph) for student, _ in first] == [pack(student.graph) for student, _ in again]


def test_a_teacher_that_is_no_perceptron_is_imitated():
    """The nearest of four centres, where opposite corners are one class: no line parts them."""
    corners = np.array([[1.0, 1], [-1, -1], [1, -1], [-1, 1]])
    nearer = ops.Reduce, {"fold": "min", "groups": ((0, 1), (2, 3))}
    teacher = chain(2, (ops.Distance, {"centres": corners}), nearer, (ops.Winner, {"pick": "min"}))
    rows = np.tile(corners, (50, 1)) + np.random.default_rng(0).normal(0, 0.4, (200, 2))
    student, _ = cheapest(searched(teacher, rows, 2.0, np.tile([0, 0, 1, 1], 50)))
    assert student.answer(corners).winner.tolist() == [0, 0, 1, 1]


def test_an_impossible_budget_ends_near_the_teacher_unless_another_route_has_passed():
    rng = np.random.default_rng(2)
    teacher, rows = perceptron((3, 2, 1), "tanh", rng), rng.normal(size=(100, 3))
    assert min(verdict.loss for _, verdict in searched(teacher, rows, 0.0)) < 0.2
    assert len(searched(teacher, rows, 0.0, best_luts=5)) <= 2


def test_a_perceptron_is_taken_over_with_its_gains_and_last_activation():
    rng = np.random.default_rng(3)
    teacher = perceptron((3, 4, 2), "tanh", rng, (ops.Map, {"function": "sigmoid"}))
    drill = practice.Practice.of(Lesson(teacher, rng.normal(5, 2, (40, 3)), None, np.ones(3, bool)), rng)
    np.testing.assert_allclose(teacher_start(teacher, drill)(drill.x.T), drill.targets.T, atol=1e-9)


def test_pinning_a_weight_moves_the_others_as_least_squares_would():
    rng = np.random.default_rng(0)
    x, weights = rng.normal(size=(30, 4)), rng.normal(size=4)
    y, block = x @ weights, Block(np.arange(4), np.linalg.inv(x.T @ x))
    block.pin(weights, 0, 0.5)
    block.pin(weights, 1, -2.0)
    np.testing.assert_allclose(weights, [0.5, -2, *np.linalg.lstsq(x[:, 2:], y - x[:, :2] @ [0.5, -2])[0]])


@pytest.mark.parametrize(("stiffness", "digits"), [(0.01, []), (1, [8]), (20, [8, -1]), (1000, [8, -1, 0.25])])
def test_a_weight_gets_the_digits_that_are_worth_their_luts(stiffness, digits):
    found = best_rounding(np.array([7.25]), np.array([6.0]), np.array([stiffness]))[0]
    assert found[found != 0].tolist() == digits
