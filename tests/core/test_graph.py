import numpy as np
import pytest
from hypothesis import given, settings
from scipy.linalg import expm
from scipy.signal import lfilter
from scipy.spatial.distance import cdist
from scipy.special import expit

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer, evaluate
from neurosil.core.graph import Graph
from neurosil.core.passes import EULER_STEP, discretise, subtract_smallest_exponent
from neurosil.core.records import pack, unpack

from support import affine, chain, graphs

X = np.random.default_rng(0).normal(size=(7, 3))


def output(graph, rows):
    return evaluate(graph, rows)[graph.output.name]


@pytest.mark.parametrize(
    ("function", "formula"),
    [
        ("linear", lambda u: u),
        ("relu", lambda u: u * (u > 0)),
        ("step", lambda u: np.heaviside(u, 0)),
        ("sign", np.sign),
        ("sigmoid", expit),
        ("tanh", lambda u: 2 * expit(2 * u) - 1),
        ("gaussian", lambda u: np.e ** -(u**2)),
    ],
)
def test_a_map_applies_its_function_after_its_gain(function, formula):
    x = np.array([[-800, -1.5, 0, 0.25, 800]])
    np.testing.assert_allclose(
        output(chain(5, (ops.Map, {"function": function, "gain": 2})), x), formula(2 * x), atol=1e-15
    )


@pytest.mark.parametrize(("metric", "name"), [("squared", "sqeuclidean"), ("absolute", "cityblock")])
def test_distances_are_scipys(metric, name):
    centres, weights = X[:2] + 1, np.array([1.0, 2.0, 0.5])
    graph = chain(3, (ops.Distance, {"centres": centres, "metric": metric, "weights": np.tile(weights, (2, 1))}))
    np.testing.assert_allclose(output(graph, X), cdist(X, centres, name, w=weights))


@pytest.mark.parametrize(
    ("fold", "expected"),
    [("sum", [9, 3]), ("difference", [-5, 3]), ("product", [24, 3]), ("min", [2, 3]), ("max", [4, 3])],
)
def test_reduce_folds_each_group(fold, expected):
    assert output(chain(3, (ops.Reduce, {"fold": fold, "groups": [[0, 1, 2], [1]]})), [[2, 3, 4]]).tolist() == [
        expected
    ]


def test_divide_has_a_stated_result_for_zero():
    nodes = [
        ops.Take(name="last", inputs=["input"], indices=[1]),
        ops.Divide(name="q", inputs=["input", "last"], on_zero=7),
    ]
    assert output(Graph(input_width=2, nodes=nodes), [[3, 2], [3, 0]]).tolist() == [[1.5, 1], [7, 7]]


def test_the_lowest_index_wins_a_tie():
    assert output(chain(3, (ops.Winner, {})), [[1, 5, 5]]).tolist() == [[0, 1, 0]]
    assert output(chain(3, (ops.Winner, {"pick": "min"})), [[2, 2, 5]]).tolist() == [[1, 0, 0]]


def test_a_delay_makes_a_recursive_filter():
    nodes = [
        ops.Delay(name="before", inputs=["y"], initial=[0.0]),
        ops.Take(name="both", inputs=["input", "before"]),
        ops.Affine(name="y", inputs=["both"], weights=[[1, 0.5]], bias=[0.0]),
    ]
    np.testing.assert_allclose(
        output(Graph(input_width=1, nodes=nodes), X[:, :1])[:, 0], lfilter([1], [1, -0.5], X[:, 0])
    )


def linear_relaxation(matrix):
    body = [ops.Affine(name="drive", inputs=["u"], weights=matrix, bias=np.zeros(3))]
    return Graph(input_width=3, nodes=[ops.Relax(name="u", inputs=["input"], body=body, duration=2)])


def test_relax_follows_the_matrix_exponential_and_its_discretisation_eulers_rule():
    matrix = 0.4 * X[:3]
    np.testing.assert_allclose(output(linear_relaxation(matrix), X), X @ expm(2 * (matrix - np.eye(3))).T, atol=1e-6)
    steps = np.linalg.matrix_power(np.eye(3) + EULER_STEP * (matrix - np.eye(3)), round(2 / EULER_STEP))
    np.testing.assert_allclose(output(discretise(linear_relaxation(matrix)), X), X @ steps.T)


@pytest.mark.parametrize(
    ("order", "state", "settled"), [(None, [-1, -1], False), ([0, 1], [-1, 1], True), ([1, 0], [1, -1], True)]
)
def test_update_order_is_part_of_the_model(order, state, settled):
    body = [ops.Affine(name="field", inputs=["s"], weights=[[0.0, -1], [-1, 0]], bias=[0.0, 0])]
    found = answer(
        Graph(input_width=2, nodes=[ops.Settle(name="s", inputs=["input"], body=body, limit=5, order=order)]), [[1, 1]]
    )
    assert (found.values.tolist(), found.settled.tolist()) == ([state], [settled])


def test_subtracting_the_smallest_exponent_keeps_winners_and_rescues_far_rows():
    graph = chain(
        1,
        (ops.Distance, {"centres": [[0.0], [1.0]]}),
        (ops.Map, {"function": "decay"}),
        (ops.Reduce, {"fold": "sum", "groups": [[0], [1]]}),
        (ops.Winner, {}),
    )
    rows = [[0.2], [0.9], [100.0]]
    assert answer(graph, rows).winner.tolist() == [0, 1, 0]  # the last is 0 against 0
    assert answer(subtract_smallest_exponent(graph), rows).winner.tolist() == [0, 1, 1]


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ([affine([[1, 2]])], r"'n0' has weights \(1, 2\) and bias \(1,\) for 3 inputs"),
        ([affine([[1, 2, np.nan]])], "not finite"),
        ([(ops.Take, {"indices": [3]})], "'n0' selects outside its 3 elements"),
        ([(ops.Reduce, {"fold": "sum", "groups": [[]]})], "'n0' has a group that is empty"),
        ([(ops.Divide, {})], "'n0' takes 2 input"),
        (
            [(ops.Settle, {"limit": 1, "body": [ops.Take(name="t", inputs=["n0"], indices=[0])]})],
            "body of another width",
        ),
        (
            [(ops.Settle, {"limit": 1, "order": [0, 0, 1], "body": [ops.Take(name="t", inputs=["n0"])]})],
            "each element once",
        ),
        (
            [(ops.Settle, {"limit": 1, "body": [ops.Take(name="t", inputs=["later"])]})],
            "reads 'later', which is not defined",
        ),
        ([(ops.Settle, {"limit": 1, "body": [ops.Take(name="n0", inputs=["input"])]})], "repeats an earlier name"),
    ],
)
def test_the_verifier_names_the_node_and_the_fault(steps, message):
    with pytest.raises(ValueError, match=message):
        chain(3, *steps)


def test_a_name_cannot_hold_code():
    with pytest.raises(ValueError, match="should match pattern"):
        ops.Take(name="a\nendmodule", inputs=["input"])


def test_a_nan_is_refused_with_its_row():
    with pytest.raises(InputError, match="Row 2, input 1 is nan"):
        evaluate(chain(1, affine([[1]])), [[0], [np.nan]])


@settings(max_examples=60)
@given(graphs())
def test_any_graph_is_the_same_after_saving(tmp_path_factory, case):
    graph, rows = case
    path = tmp_path_factory.getbasetemp() / "graph.npz"
    path.write_bytes(pack(graph))
    loaded = unpack(Graph, path)
    assert pack(loaded) == path.read_bytes()
    np.testing.assert_array_equal(output(loaded, rows), output(graph, rows))
