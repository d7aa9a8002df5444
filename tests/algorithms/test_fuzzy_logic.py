"""Fuzzy sets, their operations, and inference."""

import itertools

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.integrate import quad
from scipy.interpolate import RegularGridInterpolator

import neurosil
from neurosil.algorithms import FuzzySystem
from neurosil.algorithms.fuzzy import logic, sets
from neurosil.algorithms.fuzzy.rules import Settings, from_matrices
from neurosil.algorithms.fuzzy.table import partition
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import answer
from neurosil.experiments.fuzzy import GRIDS, MATRICES
from neurosil.report.fuzzy import control_surface, memberships

X = np.linspace(-4, 6, 1001)
MU = np.linspace(0, 1, 11)
A, B = np.array([0.0, 0, 1, 1]), np.array([0.0, 1, 0, 1])
PLANE = np.random.default_rng(0).uniform(-0.2, 1.2, (200, 2))
SETS = """
input a
    low = falling(0, 1)
    high = rising(0, 1)
    box = crisp(0.2, 0.6)
input b
    low = falling(0, 1)
    high = rising(0, 1)
    box = crisp(0.5, 1)
output y from 0 to 10
    small = triangle(0, 2, 4)
    large = triangle(3, 8, 9)
"""
GAP = SETS + "if a is box then y is small\nif a is box and b is high then y is large\nif b is box then y is 5\n"


def strength(premise, setting=""):
    return FuzzySystem(f"{SETS}{setting}\nif {premise} then y is small").strengths(PLANE)[:, 0]


@pytest.mark.book("9.1.1-fuzzy-set")
def test_a_sampled_system_is_a_grid_and_a_matrix_for_each_variable():
    system = FuzzySystem(from_matrices(GRIDS, MATRICES, Settings("minimum")))
    for ours, book in zip(system.base.matrices(GRIDS), MATRICES, strict=True):
        assert_allclose(ours, book)
    rows = list(itertools.product(*GRIDS[:2]))
    expected = np.minimum(np.array(MATRICES[0])[:, :, None], np.array(MATRICES[1])[:, None]).reshape(3, -1)
    assert_allclose(system.strengths(rows).T, expected)
    with pytest.raises(InputError, match="between 0 and 1"):
        from_matrices([[0, 1], [0, 1]], [[[0, 2]], [[0, 1]]])
    with pytest.raises(InputError, match="one row per rule"):
        from_matrices(GRIDS, [MATRICES[0][:2], *MATRICES[1:]])


@pytest.mark.book("9.1.2-set-properties")
def test_centres_supports_and_normality():
    shape = sets.triangle(1.5, 2, 2.5)
    assert (shape.centre, shape.support, shape.width, shape.normal) == (2, (1.5, 2.5), 0.5, True)
    plateaus = sets.Trapezoid(0, 1, 3, 4), sets.rising(0, 1), sets.falling(1, 2), sets.points(0, 1, 1, 1, 2, 0)
    assert [shape.centre for shape in plateaus] == [1] * 4
    low = sets.points(0, 0, 1, 0, 2, 0.5, 3, 0)
    assert (low.centre, low.support, low.normal) == (2, (1, 3), False)


@pytest.mark.book("9.1.2-set-operations")
def test_the_operations_obey_de_morgan_and_the_truth_tables():
    p, q = np.meshgrid(MU, MU)
    no = logic.complement
    assert_allclose(no(logic.union(p, q)), logic.intersection(no(p), no(q)))
    assert_allclose(no(logic.intersection(p, q)), logic.union(no(p), no(q)))
    assert_array_equal([logic.intersection(A, B), logic.union(A, B), no(A)], [[0, 0, 0, 1], [0, 1, 1, 1], [1, 1, 0, 0]])


@pytest.mark.book("9.1.2-hedges")
def test_hedges_undo_each_other_and_apply_from_the_inside():
    plain = PLANE[:, 0].clip(0, 1)
    assert_allclose(strength("a is very somewhat high"), plain)
    assert_allclose([strength("a is very high"), strength("a is somewhat high")], [plain**2, plain**0.5])
    assert_allclose([strength("a is not very high"), strength("a is very not high")], [1 - plain**2, (1 - plain) ** 2])


@pytest.mark.book("9.2-rules")
def test_with_crisp_sets_a_rule_fires_exactly_inside_its_box():
    a, b = PLANE.T
    assert_array_equal(strength("a is box and b is box"), (a >= 0.2) & (a <= 0.6) & (b >= 0.5) & (b <= 1))
    assert_array_equal(sets.crisp(0.2, 0.6)([0.2, 0.6]), 1)


@pytest.mark.book("9.2-incomplete-rules")
@pytest.mark.parametrize("conjunction", logic.CONJUNCTIONS)
def test_an_omitted_input_is_the_set_of_everything(conjunction):
    assert_allclose(strength("a is high", f"conjunction = {conjunction}"), PLANE[:, 0].clip(0, 1))
    base = FuzzySystem(SETS + "if a is high then y is small").base
    assert_array_equal(base.completed(base.rules[0])[1](1e9 * X), 1)


@pytest.mark.book("9.2-or-rules")
def test_a_rule_with_or_splits_into_rules_whose_largest_strength_is_the_union():
    a, b = PLANE.clip(0, 1).T
    base = FuzzySystem(SETS + "if a is high and b is low or a is low and (b is high or b is low) then y is small").base
    parts = FuzzySystem(type(base)(base.inputs, base.outputs, tuple(base.rules[0].split()))).strengths(PLANE)
    assert_allclose(parts.T, [a * (1 - b), (1 - a) * b, (1 - a) * (1 - b)])
    assert_allclose(FuzzySystem(base).strengths(PLANE)[:, 0], parts.max(axis=1))
    with pytest.raises(InputError, match="limit of 1000"):
        strength(" and ".join(["(a is low or b is low)"] * 60), "fallback = nearest")


@pytest.mark.book("9.3-implications")
@pytest.mark.parametrize("name", logic.IMPLICATIONS)
def test_an_implication_has_its_truth_table_and_gives_the_centroid_that_quadrature_does(name):
    apply, conjunctive = logic.IMPLICATIONS[name].apply, name in ("minimum", "product")
    assert_array_equal(apply(A, B), [0, 0, 0, 1] if conjunctive else [1, 1, 0, 1])
    assert_allclose(apply(1.0, MU), MU)
    assert apply(0.6, 0.3) == pytest.approx({"minimum": 0.3, "product": 0.18, "arithmetic": 0.7}.get(name, 0.4))
    rules = "if a is low then y is small\nif a is high then y is large\nif b is high then y is large with 0.5"
    system = FuzzySystem(f"{SETS}implication = {name}\ndefuzzifier = centroid\n{rules}")
    y = np.linspace(0, 10, 20001)
    small, large = np.interp(y, [0, 2, 4], [0, 1, 0]), np.interp(y, [3, 8, 9], [0, 1, 0])
    mu = (np.max if conjunctive else np.min)([apply(0.3, small), apply(0.7, large), apply(0.45, large)], axis=0)
    assert system(0.7, 0.9) == pytest.approx(np.trapezoid(mu * y) / np.trapezoid(mu), abs=1e-4)
    grid, shape = system.output_set([[0.7, 0.9]])
    assert_allclose(shape[0], np.interp(grid, y, mu), atol=1e-3)


@pytest.mark.book("9.3-antecedent")
def test_a_premise_is_the_product_or_the_least_of_its_memberships():
    a, b = PLANE.clip(0, 1).T
    assert_allclose(strength("a is high and b is high"), a * b)
    assert_allclose(strength("a is high and b is high", "conjunction = minimum"), np.minimum(a, b))


@pytest.mark.book("9.4-fuzzy-system")
def test_one_firing_rule_gives_its_centre_and_none_is_reported_or_falls_back():
    rows = [[0.4, 0], [0.9, 0.8], [-0.3, -1]]
    assert_array_equal(FuzzySystem(GAP).predict(rows[:2]), [2, 5])
    with pytest.raises(InputError, match=r"Row 3: no rule gives 'y' a value at a = -0\.3, b = -1"):
        FuzzySystem(GAP).predict(rows)
    assert_array_equal(FuzzySystem(GAP.replace("to 10", "to 10 default -1")).predict(rows), [2, 5, -1])
    assert_allclose(FuzzySystem(GAP + "fallback = nearest").predict(rows), [2, 5, 2], atol=0.2)
    for implication in logic.IMPLICATIONS:
        with pytest.raises(InputError, match="Row 1"):
            FuzzySystem(f"{SETS}defuzzifier = centroid\nimplication = {implication}\nif a is box then y is small")(0, 0)


@pytest.mark.book("9.4.1-gaussian")
@pytest.mark.book("9.4.1-bell-exponential")
def test_the_exponential_bells_pass_through_one_over_e():
    assert_allclose(sets.gaussian(1, 0.5)(X), np.exp(-4 * (X - 1) ** 2))
    for b in (0.3, 1, 2.5):
        assert_allclose(sets.Bell(1, 0.5, b)([0.5, 1, 1.5, 2]), [1 / np.e, 1, 1 / np.e, np.exp(-(4**b))])
    assert_allclose(sets.Bell(1, 0.5, 5000)([0.49, 0.51, 1.49, 1.51, 1e9]), [0, 1, 1, 0, 0], atol=1e-12)


@pytest.mark.book("9.4.1-bell-rational")
def test_the_rational_bell_has_its_slope_at_one_half():
    bell = sets.RationalBell(1, 0.5, 3)
    assert_allclose(bell([0.5, 1.5]), 0.5)
    assert (bell(0.5 + 1e-6) - bell(0.5 - 1e-6)) / 2e-6 == pytest.approx(3 / (2 * 0.5))


@pytest.mark.book("9.4.1-triangular")
def test_triangles_interpolate_and_sum_to_one():
    assert_allclose(sets.triangle(0.25, 1, 1.75)(X), np.interp(X, [0.25, 1, 1.75], [0, 1, 0]), atol=1e-12)
    assert_allclose(sum(sets.triangle(c - 1, c, c + 1)(X) for c in range(-4, 7)), 1)
    assert_array_equal(sets.triangle(0, 0, 2)([-1e-9, 0, 1]), [0, 1, 0.5])


@pytest.mark.book("9.4.1-trapezoidal")
def test_the_trapezoid_has_its_area_and_narrows_to_a_triangle():
    assert quad(sets.Trapezoid.symmetric(1, 2, 4), -2, 4, points=[-0.25, 0, 2, 2.25])[0] == pytest.approx(2 + 1 / 4)
    assert sets.Trapezoid.symmetric(1, 0, 4) == sets.triangle(0.75, 1, 1.25)


@pytest.mark.book("9.4.2-centre-average")
@pytest.mark.book("9.4.2-weighted-centre-average")
def test_the_centre_averages_are_weighted_means():
    text = SETS + "if a is low then y is small\nif b is high then y is large\n"
    assert FuzzySystem(text)(0.2, 0.6) == pytest.approx(np.average([2, 8], weights=[0.8, 0.6]))
    weighted = FuzzySystem(text + "defuzzifier = width-weighted")
    assert weighted(0.2, 0.6) == pytest.approx(np.average([2, 8], weights=[0.8 / 2, 0.6 / 3]))
    alike = FuzzySystem(text.replace("(3, 8, 9)", "(5, 8, 9)") + "defuzzifier = width-weighted")
    assert alike(0.2, 0.6) == pytest.approx(FuzzySystem(text)(0.2, 0.6))


@pytest.mark.book("9.4.2-fuzzy-approximator")
def test_a_full_grid_of_triangles_is_multilinear_interpolation():
    def g(a, b):
        return np.sin(3 * a) * np.exp(b)

    rows, errors = PLANE.clip(0, 1), []
    for count in (3, 5, 9):
        ticks = np.linspace(0, 1, count)
        a, b = partition("a", ticks), partition("b", ticks)
        cells = itertools.product(a.sets.items(), b.sets.items())
        text = "\n".join(f"if a is {i} and b is {j} then y is {g(p.centre, q.centre)}" for (i, p), (j, q) in cells)
        y = FuzzySystem("output y\n" + text, [a, b]).predict(rows)
        assert_allclose(y, RegularGridInterpolator((ticks, ticks), g(ticks[:, None], ticks))(rows), atol=1e-12)
        errors.append(np.mean((y - g(*rows.T)) ** 2))
    assert errors[0] > 8 * errors[1] > 64 * errors[2]


def test_inputs_come_by_position_or_by_name_and_stop_at_their_limits():
    text = "input a from 0 to 1\nm = gaussian(0, 1)\ninput b\nm = rising(0, 9)\noutput y\noutput z\n"
    text += "if a is m then y is 1 and z is 0\nif b is m then y is 0 and z is 2\n"
    system, y = FuzzySystem(text), 1 / (1 + np.e / 3)
    assert system(1, 3) == system(B=3, a=50) == pytest.approx([y, 2 - 2 * y])
    for table in (pd.DataFrame({"other": ["t"], "B": [3], "a": [1]}), {"a": 1, "b": [3]}, pd.DataFrame([[1, 3]])):
        assert_allclose(system.predict(table), [[y, 2 - 2 * y]])
    assert FuzzySystem(text + "outside = extend")(50, 3) == [0, 2]
    for rows, cause in (([[0, 0], [1, np.nan]], "Row 2, input 2"), ([1, 3], "rows of 2"), ({"a": 1}, "input 'b'")):
        with pytest.raises(InputError, match=cause):
            system.predict(rows)


def test_gaussian_rules_answer_where_every_strength_rounds_to_zero():
    head = "".join(f"input {name}\nl = gaussian(0, 1)\nm = gaussian(1, 1)\nh = gaussian(2, 1)\n" for name in "ab")
    rules = [f"if a is {p} and b is very {q} then y is {k}" for k, (p, q) in enumerate(itertools.product("lmh", "lmh"))]
    system, rows = FuzzySystem("\n".join([head, "output y", *rules])), [[-1e4, 1e4], [29.2, 2], [0.5, 0.5]]
    logs = [[-((a - i) ** 2) - 2 * (b - j) ** 2 for i in range(3) for j in range(3)] for a, b in rows]
    expected = [np.average(range(9), weights=np.exp(np.subtract(row, max(row)))) for row in logs]
    assert_allclose(system.predict(rows), expected)
    assert_allclose(answer(system.to_graph(), rows).values[:, 0], expected)
    assert np.isfinite(system(1e300, -1e300))


SHAPES = st.sampled_from(
    "triangle(0,0.3,1) triangle(0,0,0.5) trapezoid(0.1,0.3,0.5,0.9) rising(0.3,0.7) falling(0.3,0.5) crisp(0.3,0.7) "
    "crisp(-inf,inf) gaussian(0.5,0.4) bell(0.2,1,1.5) rational-bell(0.5,0.2,2) points(0,0.2,0.3,1,0.5,0,1,0.4)".split()
)
PREMISES = st.recursive(
    st.builds("{} is {}".format, st.sampled_from("ab"), st.sampled_from("pq")),
    lambda parts: (
        st.builds("({} {} {})".format, parts, st.sampled_from(["and", "or"]), parts)
        | st.builds("{} {}".format, st.sampled_from(["very", "somewhat"]), parts)
        | st.builds("{} and not a is q".format, parts)
    ),
    max_leaves=4,
)
WAYS = ["", "defuzzifier = width-weighted", *(f"defuzzifier = centroid\nimplication = {i}" for i in logic.IMPLICATIONS)]


@settings(max_examples=120)
@given(
    st.tuples(SHAPES, SHAPES, SHAPES, SHAPES),
    st.tuples(PREMISES, PREMISES, PREMISES),
    st.sampled_from(WAYS),
    st.sampled_from(list(logic.CONJUNCTIONS)),
)
def test_any_system_is_its_graph_and_its_text(shapes, premises, way, conjunction):
    system = FuzzySystem(
        "input a from -0.1 to 1.1\np = {}\nq = {}\ninput b\np = {}\nq = {}\n".format(*shapes)
        + "output y from 0 to 10 default 7\ns = triangle(0, 2, 4)\nl = gaussian(6, 2)\n"
        + "output z from 0 to 1\nt = rising(0, 1)\n"
        + "if {} then y is s and z is t\nif {} then y is l with 0.5\nif {} then y is s\n".format(*premises)
        + f"{way}\nconjunction = {conjunction}\nresolution = 20\nfallback = nearest"
    )
    assert FuzzySystem(str(system)) == system
    rows = np.vstack([PLANE[:40], list(itertools.product([0, 0.3, 0.5, 0.7, 1], repeat=2))])
    # The graph's edges differ by 1e-9, which matters only where every rule is about as faint.
    strongest = system.strengths(rows).max(axis=1)
    rows = rows[(strongest == 0) | (strongest > 1e-3)]
    if len(rows):
        assert_allclose(answer(system.to_graph(), rows).values, system.outputs(rows), atol=1e-4)


def test_a_graph_is_refused_where_no_rule_may_fire_or_no_op_makes_the_set():
    with pytest.raises(UnsupportedError, match=r"no rule gives 'y' a value at a = .*fallback = nearest"):
        FuzzySystem(GAP).to_graph()
    with pytest.raises(UnsupportedError, match=r"at x = 0\.5\."):
        FuzzySystem(
            "input x\nl = falling(0, 0.5)\nh = rising(0.5, 1)\noutput y\nif x is l or x is h then y is 1"
        ).to_graph()
    with pytest.raises(UnsupportedError, match=r"multiple of 0\.5"):
        FuzzySystem("input x\nm = rational-bell(0, 1, 1.3)\noutput y\nif x is m then y is 1").to_graph()


def test_a_saved_system_keeps_its_column_names_and_classes(tmp_path):
    rules = (
        "if a is low then kind is cold\nif a is high and b is not box then kind is hot\nif b is box then kind is hot"
    )
    system = FuzzySystem(SETS.split("output")[0] + "output kind: hot, cold\n" + rules)
    model = neurosil.save(system, tmp_path / "model.npz")
    assert ([column.name for column in model.interface.columns], model.interface.labels) == (
        ["a", "b"],
        ("hot", "cold"),
    )
    assert (system(0.1, 0.1), system(0.9, 0.1)) == ("cold", "hot")
    assert_array_equal(system.classes_[answer(system.to_graph(), PLANE).winner], system.predict(PLANE))


def test_the_plots_show_the_sets_and_the_outputs_and_keep_names_as_text(tmp_path):
    system = FuzzySystem(GAP.replace(" b", ' "$\\\\b{$"').replace('"$\\\\b{$"ox', "box"))
    figure = memberships(system)
    assert [axes.get_xlabel() for axes in figure.axes] == ["a", "$\\b{$", "y"]
    y, mu = figure.axes[2].lines[1].get_data()
    assert_allclose(mu, np.interp(y, [3, 8, 9], [0, 1, 0]), atol=1e-9)
    surface = control_surface(system)
    assert surface.axes[0].collections[0].get_array().mask.any()
    a, y = control_surface(system, ["A"], held={"$\\b{$": 0}).axes[0].lines[0].get_data()
    assert_array_equal(y, np.where((a >= 0.2) & (a <= 0.6), 2, np.nan))
    for drawn in (figure, surface):
        drawn.savefig(tmp_path / "plot.svg")
    with pytest.raises(InputError, match="no input 'c'"):
        control_surface(system, ["a", "c"])
