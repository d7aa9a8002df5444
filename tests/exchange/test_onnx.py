import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

import neurosil
from neurosil import InputError
from neurosil.core.evaluate import answer
from neurosil.core.interface import NumberColumn, Quantities
from neurosil.digital import reference
from neurosil.exchange import onnx_nodes
from neurosil.exchange.imported import input_scaling
from neurosil.exchange.onnx_export import write_onnx
from neurosil.exchange.onnx_import import read_onnx

from support import fixed, graphs, icarus_only, in_icarus, shared

RNG = np.random.default_rng(0)
X = RNG.normal(size=(60, 4)).astype(np.float32)
# Square, so that a missed transpose would still fit.
CONSTANTS = {name: RNG.normal(size=shape) for name, shape in {"W": (4, 4), "V": (4, 3), "b": 4, "c": 4}.items()}
CONSTANTS |= {"U": RNG.normal(size=(2, 2)), "var": RNG.uniform(0.5, 2, 4), "zero": 0.0, "one": 1.0, "half": 0.5}


def node(text, **attributes):
    """'y = Gemm x W'."""
    outputs, _, rest = text.partition("=")
    kind, *inputs = rest.split()
    domain = {"Quant": "qonnx.custom_op.general", "BipolarQuant": "qonnx.custom_op.general", "Scaler": "ai.onnx.ml"}
    return helper.make_node(kind, inputs, outputs.split(), domain=domain.get(kind), **attributes)


def model(*nodes, shape=("n", 4), opset=17, **constants):
    nodes = [node(each) if isinstance(each, str) else each for each in nodes]
    arrays = {name: np.asarray(value) for name, value in (CONSTANTS | constants).items()}
    tensors = [numpy_helper.from_array(a.astype("f") if a.dtype == float else a, name) for name, a in arrays.items()]
    x, y = helper.make_tensor_value_info("x", TensorProto.FLOAT, shape), helper.make_empty_tensor_value_info("y")
    opsets = [helper.make_opsetid("", opset), helper.make_opsetid("ai.onnx.ml", 1)]
    return helper.make_model(helper.make_graph(nodes, "g", [x], [y], tensors), opset_imports=opsets, ir_version=9)


def runtime(proto, x):
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(proto if isinstance(proto, bytes) else proto.SerializeToString(), options)
    return session.run(None, {session.get_inputs()[0].name: x})


def outputs(proto, x=X):
    return np.array(neurosil.predict(proto, x).rows)


def imported(proto):
    return read_onnx(proto.SerializeToString(), None)


def assert_close(ours, theirs):
    assert np.abs(ours - theirs.reshape(ours.shape)).max() <= 1e-5 * np.ptp(theirs)


FORMS = {
    "gemm": model(node("h = Gemm x W b", transB=1, alpha=0.5, beta=2.0), "r = Tanh h", "y = Gemm r V"),
    "aliases": model(
        node("k = Constant", value=numpy_helper.from_array(np.float32(CONSTANTS["W"]))),
        "t = Transpose k",
        "w = Identity t",
        node("f = Cast x", to=TensorProto.FLOAT),
        "h = MatMul f w",
        "d = Dropout h",
        "y = Add b d",
    ),
    "norm": model(
        "h = MatMul x W", "r = Relu h", node("n = BatchNormalization r b c b var", epsilon=0.1), "y = MatMul n V"
    ),
    "skip": model("h = Gemm x W b", "r = Relu h", "s = Sub r x", node("j = Concat s h", axis=1), "y = Sigmoid j"),
    "scaler": model(
        node("s = Scaler x", offset=[1.0, 2, 3, 4], scale=[2.0, 1, 0.5, 9]), "h = MatMul s W", "y = Add h x"
    ),
    "view": model(
        "s = Shape x",
        "n = Gather s first",
        node("to = Concat n square", axis=0),
        "m = Reshape x to",
        "h = MatMul m U",
        node("t = Transpose h", perm=[0, 2, 1]),
        "y = Flatten t",
        first=[0],
        square=[2, 2],
    ),
    "flattened": model("h = MatMul x V", "y = Reshape h to", to=[-1, 1]),
    "parts": model(node("p q = Split x", axis=1), "m = Max p q", "s = Slice x i j i", "y = Mul m s", i=[1], j=[3]),
    "means": model("h = Tanh x", node("m = ReduceMean h", axes=[1]), "y = Sub h m"),
    "clip": model("h = MatMul x W", "y = Clip h zero one"),
    "old clip": model(node("y = Clip x", max=0.5), opset=9),
    "prelu": model("y = PRelu x b"),
    "log softmax": model("h = MatMul x V", "y = LogSoftmax h"),
    "softmax": model("h = MatMul x V", node("y = Softmax h", axis=1), opset=9),
    **{kind: model(node(f"y = {kind} x", alpha=0.3)) for kind in ("LeakyRelu", "Elu", "Celu", "Selu", "HardSigmoid")},
    **{
        kind: model("h = Mul x half", f"y = {kind} h", opset=20)
        for kind in ("Gelu", "Softplus", "Mish", "HardSwish", "Abs")
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_each_form_gives_what_onnxruntime_gives_and_exports_again(form, tmp_path):
    (theirs,) = runtime(FORMS[form], X)
    assert_close(outputs(FORMS[form]), theirs)
    neurosil.export(FORMS[form], tmp_path / "again.onnx")
    assert_close(runtime((tmp_path / "again.onnx").read_bytes(), X)[0], theirs)


@pytest.mark.parametrize("shape", [(1, 4), (7, 4), (789444, 4), (None, 4), ("", 4), (4,)])
def test_the_batch_may_be_anything(shape):
    assert_close(outputs(model("y = MatMul x W", shape=shape)), X @ CONSTANTS["W"])


def test_weights_may_stand_on_the_left_and_be_listed_as_inputs():
    proto = model(node("y = Gemm W x", transB=1), shape=(1, 4))
    proto.graph.input.append(helper.make_tensor_value_info("W", TensorProto.FLOAT, (4, 4)))
    assert_close(outputs(proto), X @ CONSTANTS["W"].T)


@pytest.mark.parametrize(
    "nodes",
    [
        ["s = Sigmoid x", "y = Mul x s"],
        ["d = Div x root", "e = Erf d", "a = Add e one", "m = Mul x a", "y = Mul m half"],
        ["a = Abs x", "d = Add a one", "y = Div x d"],
    ],
)
def test_a_spelled_out_activation_gets_a_digital_circuit(nodes):
    proto = model(*nodes, root=2**0.5)
    found = reference.fixed_answer(fixed(imported(proto).graph, X, 14), X).values
    assert np.abs(found - runtime(proto, X)[0]).max() < 5e-3


def test_a_scaler_stays_out_of_the_weights():
    found = imported(model("c1 = Sub x b", "s = Div c1 var", "y = MatMul s V"))
    np.testing.assert_allclose(input_scaling(found.columns), [CONSTANTS["b"], CONSTANTS["var"]], 1e-6)
    np.testing.assert_allclose(found.graph.output.weights, CONSTANTS["V"].T, 1e-6)


def test_all_that_is_unsupported_is_named_at_once():
    proto = model(
        node("a = Relu x", speed=1), node("s = Softmax x", axis=0), "e = Conv a W", "f = LSTM e W W", "y = Add f s"
    )
    with pytest.raises(InputError) as raised:
        outputs(proto)
    for part in ("Relu's attribute speed", "Conv is not supported (node 'e')", "LSTM is not", "Softmax: it mixes"):
        assert part in str(raised.value)


@pytest.mark.parametrize(
    ("proto", "message"),
    [
        (model("t = Transpose x", "y = Relu t"), "mixes the samples"),
        (model("s = Softmax x", "y = MatMul s V"), "softmax is read only as the last step"),
        (model(node("y = Cast x", to=TensorProto.INT32)), "cast to int32"),
        (model(node("y = BatchNormalization x b b b var", training_mode=1)), "training mode"),
        (model(node("y = ArgMax x", axis=1, select_last_index=1)), "select_last_index"),
        (model("y = MatMul x V", V=np.full((4, 3), np.nan)), "not numbers"),
        (model("y = MatMul x U"), "shapes that do not fit"),
        (model("y = Relu x", shape=("n", "m")), "no fixed size"),
        (model("y = ConstantOfShape huge", huge=[10**6, 10**6]), "the limit is 20,000,000"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_honoured_is_refused_with_the_cause(proto, message):
    with pytest.raises(InputError, match=message):
        outputs(proto)


def test_the_check_catches_a_misread_node(monkeypatch):
    monkeypatch.setitem(onnx_nodes.READERS, "Tanh", onnx_nodes.READERS["Softsign"])
    with pytest.raises(InputError, match="differs from onnxruntime"):
        outputs(FORMS["gemm"])


def test_weights_are_read_from_a_second_file_but_only_in_the_models_folder(tmp_path):
    folder = tmp_path / "model"
    folder.mkdir()
    path, weights = folder / "m.onnx", folder / "m.onnx.data"
    onnx.save(model("y = MatMul x W"), path, save_as_external_data=True, location=weights.name, size_threshold=0)
    assert_close(outputs(path), X @ CONSTANTS["W"])

    (tmp_path / "outside").write_bytes(weights.read_bytes())
    (folder / "link").symlink_to(tmp_path / "outside")
    (folder / "short").write_bytes(weights.read_bytes()[:9])
    places = dict.fromkeys(["../outside", str(tmp_path / "outside"), "link"], "outside its own folder")
    for place, message in (places | {"short": "cut short", "absent": "must lie beside it"}).items():
        proto = onnx.load(path, load_external_data=False)
        proto.graph.initializer[0].external_data[0].value = place
        (folder / "other.onnx").write_bytes(proto.SerializeToString())
        with pytest.raises(InputError, match=message):
            outputs(folder / "other.onnx")


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_file_is_read_or_refused_clearly(data):
    content = FORMS["norm"].SerializeToString()
    start = data.draw(st.integers(0, len(content)))
    stop = data.draw(st.sampled_from([start + 1, len(content)]))
    try:
        with np.errstate(all="ignore"):
            found = read_onnx(content[:start] + data.draw(st.binary(max_size=1)) + content[stop:], None)
    except InputError as error:
        assert str(error)
    else:
        assert found.graph.input_width == len(found.columns)


def quantised(step, **attributes):
    return model(
        "i = Quant x eighth zero six", "w = Quant W step zero four", "h = MatMul i w", "r = Relu h",
        node("a = Quant r quarter zero four", signed=0, **attributes), "v = Quant V step zero four", "y = MatMul a v",
        step=step, eighth=0.125, quarter=0.25, four=4.0, six=6.0,
    )  # fmt: skip


def by_hand(step, rounding):
    def on_grid(x, step, low, high, rounding=np.rint):
        return np.clip(rounding(x / step), low, high) * step

    hidden = on_grid(X, 0.125, -32, 31) @ on_grid(CONSTANTS["W"], step, -8, 7)
    return on_grid(hidden, 0.25, 0, 15, rounding) @ on_grid(CONSTANTS["V"], step, -8, 7)


@icarus_only
@pytest.mark.parametrize(("mode", "rounding"), [("ROUND", np.rint), ("FLOOR", np.floor)])
def test_qonnx_formats_are_kept_bit_for_bit_in_the_verilog(mode, rounding):
    graph = imported(quantised(0.25, rounding_mode=mode)).graph
    network = fixed(graph, X, 2, {graph.output.name: 16})  # the two bits apply to nothing that came with a format
    assert [network.input_format.bits, network.steps[1].format.bits] == [6, 4]
    assert np.ptp(network.steps[1].sums.weights) < 16
    run = in_icarus(network, reference.encode_rows(network, X))
    assert network.readout.format.decode(np.array(run.outputs)).tolist() == by_hand(0.25, rounding).tolist()


def test_a_scale_that_is_no_power_of_two_keeps_the_codes_and_gets_a_multiplier():
    assert_close(outputs(quantised(0.31)), by_hand(0.31, np.rint))
    codes = [n.weights for n in imported(quantised(0.31)).graph.nodes if getattr(n, "quantised", False)]
    assert codes[0].T.tolist() == np.clip(np.rint(CONSTANTS["W"] / 0.31), -8, 7).tolist()


def test_bipolar_zero_counts_as_plus():
    assert outputs(model("y = BipolarQuant x half"), [[-1, 0, 2, 0]]).tolist() == [[-0.5, 0.5, 0.5, 0.5]]


def test_onnxs_own_quantise_pair_is_read_as_one_format():
    proto = model(
        "q = QuantizeLinear x s z", "k = Clip q low high", "d = DequantizeLinear k s z", "w = DequantizeLinear codes s",
        "y = MatMul d w", s=0.11, z=np.int8(3), low=np.int8(-8), high=np.int8(7), codes=np.int8(9 * CONSTANTS["V"]),
    )  # fmt: skip
    assert_close(outputs(proto), runtime(proto, X)[0])
    assert [(n.low, n.high) for n in imported(proto).graph.nodes if n.op == "round"] == [(-11, 4)]


@settings(max_examples=25)
@given(graphs(continuous=True).filter(lambda drawn: all(node.op != "delay" for node in drawn[0].nodes)))
def test_any_feedforward_graph_exports(drawn):
    graph, rows = drawn
    columns, targets = (
        [NumberColumn(name=f"c{k}") for k in range(graph.widths[n])] for n in ("input", graph.output.name)
    )
    interface = Quantities(columns=columns, targets=targets, named=False, layout=())
    content = write_onnx(neurosil.Model(network="any", graph=graph, interface=interface))
    onnx.checker.check_model(content, full_check=True)
    exact = answer(graph, rows).values
    np.testing.assert_allclose(runtime(content, rows.astype("f"))[0], exact, atol=1e-4 * (1 + np.abs(exact).max()))


@pytest.mark.parametrize(
    ("name", "width"),
    [("hls4ml_three_layer_keras", 16), ("keras_131_sigmoid", 1), ("pytorch_784_logsoftmax", 784)],
)
def test_published_models_give_what_onnxruntime_gives(name, width):
    path, x = shared(f"onnx/{name}.onnx"), RNG.normal(size=(5, width)).astype("f")
    assert_close(outputs(path, x), np.vstack([runtime(path.read_bytes(), row[np.newaxis])[0] for row in x]))


def test_stray_transposes_around_a_batch_norm_are_dropped():
    bare, nodes = model("y = BatchNormalization x b c b var"), ["t = Transpose x", "n = BatchNormalization t b c b var"]
    assert_close(outputs(model(*nodes, "y = Transpose n", shape=(1, 4))), runtime(bare, X)[0])
