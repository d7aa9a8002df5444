import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris

import neurosil
from neurosil import InputError
from neurosil.files.formats import read_data
from neurosil.files.netteach import apply_constraints, read_structure
from neurosil.files.series import read_hourly

from support import light_stress, shared, sklearn_csv

pytestmark = light_stress
STRUCTURE = """{NeuralNetwork:   % XOR
  {Layer:[INP] n = 2 bias = 1 fun=Sigm[1] :Layer}
  {layer:[1]   N=4 bias = 1 fun=Bip[0.5]  :Layer}
  {Layer:[2]   n = 1 bias = 0 fun=Lin  :Layer}
}"""
SIGNALS = """{NetworkSignals:
{Inp: 0 0 Dest: 0}
{Inp: 0 1
  Dest: 1 } % two lines
{inp:1 0 dest:1}
{Inp: 1 1 Dest: 0}
NetworkSignals}"""
CONSTRAINTS = (
    "{EqXconstr:\n W[1][1][1] = W[1][2][2]  % tied\n w[1][1][2]=W[1][2][1]=W[2][1][1]\n W[2][1][2] = 0.5\nEqXconstr}"
)
PROBEN = (
    "bool_in=0\nreal_in=1\nbool_out=2\nreal_out=0\n"
    "training_examples=2\nvalidation_examples=1\ntest_examples=1\n0 1 0\n1 0 1\n.9 0 1\n.1 1 0\n"
)
CMU = (
    "; a comment\n$SETUP\nPROTOCOL: IO;\nOFFSET: 0;\n$TRAIN\n-, 0.5 => 1.5, 2;\n+, 1 => 3, 4; "
    "more\n$TEST\n+, 2 => 5, 6;\n"
)
SERIES = (
    "$SETUP\nNseries: 2;\ntrain: for i = begin to end\n series[2,i] => "
    "series[1,i];\n$DATA\n[begin]\n+, 1;\n-, 2;\n[end]\n"
)


def saved(tmp_path, text, name="file"):
    (tmp_path / name).write_text(text)
    return tmp_path / name


@pytest.mark.book("A-netteach", "A-constraints")
@pytest.mark.parametrize("trainer", ["bfgs", "cg"])
def test_netteachs_three_files_train_a_constrained_network(tmp_path, trainer):
    files = {"structure": saved(tmp_path, STRUCTURE, "x.net"), "constraints": saved(tmp_path, CONSTRAINTS, "x.eqx")}
    result = neurosil.train(
        saved(tmp_path, SIGNALS), tmp_path / "m.npz", settings={**files, "trainer": trainer, "bounds": [-6, 6]}
    )
    assert (result.rows.train, result.float.score) == (4, None)
    first, activation, second = neurosil.Model.load(tmp_path / "m.npz").graph.nodes
    assert first.weights[0, 0] == first.weights[1, 1]
    assert first.weights[0, 1] == first.weights[1, 0] == second.weights[0, 0]
    assert (second.weights[0, 1], activation.function, activation.gain) == (0.5, "tanh", 0.5)
    assert max(np.abs(part).max() for node in (first, second) for part in (node.weights, node.bias)) <= 6
    np.testing.assert_allclose(
        neurosil.predict(tmp_path / "m.npz", tmp_path / "file").rows, [[0], [1], [1], [0]], atol=0.01
    )


@pytest.mark.book("A-constraints")
@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("W[3][1][1] = 1", "no weight W.3"),
        ("W[1][1] = 2", "Expected"),
        ("W[2][1][2] = 0.7", "already fixed"),
        ("W[1][1][0] = 1", "no bias"),
    ],
)
def test_a_bad_constraint_is_named_by_its_line(tmp_path, line, message):
    network = read_structure(saved(tmp_path, STRUCTURE.replace("bias = 1", "bias = 0", 1)))
    with pytest.raises(InputError, match=f"line 5: .*{message}"):
        apply_constraints(saved(tmp_path, CONSTRAINTS.replace("\nEqX", f"\n{line}\nEqX")), network)


@pytest.mark.book("B-cascor")
@pytest.mark.parametrize(
    ("text", "rows", "task", "parts"),
    [
        (PROBEN, ["0 1", "1 2", ".9 2", ".1 1"], "classify", "train train validation test"),
        (CMU, ["-1 0.5 1.5 2", "1 1 3 4", "1 2 5 6"], "regress", "train train test"),
        (SERIES, ["1 +", "2 -"], "classify", "train train"),
        ("{NetworkSignals: {Inp: 1 2 Dest := Inp} NetworkSignals}", ["1 2 1 2"], "regress", "train"),
    ],
)
def test_each_format_gives_its_rows_task_and_split(tmp_path, text, rows, task, parts):
    table = read_data(saved(tmp_path, text))
    assert ([" ".join(row) for row in zip(*table.columns, strict=True)], table.task, table.parts) == (
        rows,
        task,
        parts.split(),
    )


@settings(max_examples=300)
@given(
    st.sampled_from([PROBEN, CMU, SERIES, SIGNALS, STRUCTURE]),
    st.integers(0, 200),
    st.integers(0, 6),
    st.text("01 ,;=>\n{}[]$-", max_size=3),
)
def test_a_damaged_file_is_read_or_refused_clearly(tmp_path_factory, text, place, length, patch):
    path = saved(tmp_path_factory.getbasetemp(), text[:place] + patch + text[place + length :])
    try:
        found = read_structure(path).sizes if text == STRUCTURE else read_data(path).lines
    except InputError as error:
        found = str(error)
    assert found


def test_proben1_is_trained_on_its_own_split(tmp_path):
    settings = {"trainer": "rprop", "shortcuts": True, "patience": 50}
    result = neurosil.train(shared("proben1/cancer1.dt"), tmp_path / "m.npz", hidden=(4, 2), settings=settings)
    assert result.rows.model_dump() == {"train": 350, "validation": 175, "test": 174}
    assert result.float.score > 0.96
    assert len(read_data(shared("proben1/building1.dt")).targets) == 3


def test_a_cascade_learns_the_two_spirals_from_their_file(tmp_path):
    result = neurosil.train(
        shared("cmu/two-spirals.data"), tmp_path / "m.npz", network="cascade", settings={"maxNewUnits": 30}
    )
    assert (result.rows.train, result.float.train_score) == (194, 1)
    assert read_data(shared("cmu/xor.data")).columns[2] == ("-", "+", "+", "-")


@pytest.mark.needs("iverilog", "ngspice")
@pytest.mark.parametrize("network", ["cascade", "functional-link", "sigma-pi", "perceptron", "lvq", "cuts"])
def test_each_network_trains_saves_and_reaches_the_hardware_that_it_has(tmp_path, network):
    data, model = sklearn_csv(tmp_path / "iris.csv", load_iris), tmp_path / "m.npz"
    assert neurosil.train(data, model, network=network).float.score > 0.8
    result = neurosil.compare(data, tmp_path / "out", model=model)
    assert result.passed
    assert result.digital.loss * 30 / 100 < 2.01  # test rows


@pytest.mark.parametrize("form", ["2024-02-{:02d}T{:02d}:00:00", "2/{}/2024 {}:00", "{}/2/2024 {}:00"])
def test_an_hourly_series_is_put_in_order_and_mended(tmp_path, form):
    hours = [*range(47, 30, -1), *range(30), 5]
    lines = [f"{form.format(1 + hour // 24, hour % 24)},{100 + hour}" for hour in hours]
    series, start = read_hourly(saved(tmp_path, "\n".join(["time,load", *lines])))
    assert (series.tolist(), str(start)) == (list(range(100, 148)), "2024-02-01T00")
