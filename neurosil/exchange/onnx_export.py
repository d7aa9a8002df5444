"""A feedforward model as ONNX. It takes rows in the user's units, and gives labels or values in theirs."""

from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import answer
from neurosil.core.interface import Classes, Quantities, TableInterface
from neurosil.core.model import Model
from neurosil.core.ops import INPUT, Node
from neurosil.core.records import Floats
from neurosil.exchange import onnx_file, onnx_oracle
from neurosil.exchange.imported import input_scaling
from neurosil.exchange.onnx_import import METADATA, Description
from neurosil.exchange.onnx_nodes import FUNCTION_NODES

PRODUCER = "neurosil"
_OPSET, _IR_VERSION = 17, 8
_CHECKED_ROWS, _TOLERANCE = 200, 1e-3


class _Writer:
    def __init__(self) -> None:
        self.nodes: list[onnx.NodeProto] = []
        self.constants: list[onnx.TensorProto] = []

    def __call__(self, kind: str, *inputs: Any, named: str = "", **attributes: Any) -> str:
        """Add a node. An input is a tensor's name, or numbers."""
        names = [each if isinstance(each, str) else self._constant(each) for each in inputs]
        name = named or f"{kind}.{len(self.nodes)}"
        self.nodes.append(helper.make_node(kind, names, [name], name, **attributes))
        return name

    def _constant(self, values: Any) -> str:
        array, name = np.asarray(values), f"Constant.{len(self.constants)}"
        self.constants.append(
            numpy_helper.from_array(array.astype(np.float32) if array.dtype.kind == "f" else array, name)
        )
        return name

    def function(self, name: str, x: str) -> str:
        def bend(gate: str) -> str:
            return self("Sub", self("Mul", x, gate), self("Relu", x))

        def half_of_one_plus(value: str) -> str:
            return self("Mul", self("Add", value, 1.0), 0.5)

        def cubic() -> str:
            return self("Mul", self("Add", x, self("Mul", self("Pow", x, 3.0), 0.044715)), np.sqrt(2 / np.pi))

        composed: dict[str, Callable[[], str]] = {
            "gelu_bend": lambda: bend(half_of_one_plus(self("Erf", self("Mul", x, 0.5**0.5)))),
            "fast_gelu_bend": lambda: bend(half_of_one_plus(self("Tanh", cubic()))),
            "silu_bend": lambda: bend(self("Sigmoid", x)),
            "mish_bend": lambda: bend(self("Tanh", self("Softplus", x))),
            "hardswish_bend": lambda: bend(self("HardSigmoid", x, alpha=1 / 6)),
            "softplus_bend": lambda: self("Sub", self("Softplus", x), self("Relu", x)),
            "linear": lambda: x,
            "step": lambda: self("Relu", self("Sign", x)),
            "root": lambda: self("Sqrt", self("Relu", x)),
            "inverse_root": lambda: self("Reciprocal", self("Sqrt", self("Max", x, 1e-37))),
            "gaussian": lambda: self("Exp", self("Neg", self("Mul", x, x))),
            "decay": lambda: self("Exp", self("Neg", self("Relu", x))),
        }
        kinds: dict[str, str] = {function: kind for kind, function in FUNCTION_NODES.items()}
        if name not in composed and name not in kinds:
            raise UnsupportedError(f"The function {name} has no ONNX form.")
        return composed[name]() if name in composed else self(kinds[name], x)

    def reduce(self, fold: str, x: str, axis: int, *, keep: bool) -> str:
        if fold == "sum":
            return self("ReduceSum", x, [axis], keepdims=int(keep))
        return self(
            {"product": "ReduceProd", "min": "ReduceMin", "max": "ReduceMax"}[fold], x, axes=[axis], keepdims=int(keep)
        )

    def node(self, node: Node, inputs: list[str], width: int) -> str:
        """`width` is that of the first input."""
        x = inputs[0]
        match node:
            case ops.Take():
                x = self("Concat", *inputs, axis=1) if len(inputs) > 1 else x
                return x if node.indices is None else self("Gather", x, node.indices, axis=1)
            case ops.Affine():
                return self("Gemm", x, node.weights, node.bias, transB=1)
            case ops.Distance():
                gaps = self("Sub", self("Unsqueeze", x, [1]), node.centres)
                terms = self("Mul", gaps, gaps) if node.metric == "squared" else self("Abs", gaps)
                return self.reduce(
                    "sum", terms if node.weights is None else self("Mul", terms, node.weights), 2, keep=False
                )
            case ops.Map():
                return self.function(node.function, x if node.gain == 1 else self("Mul", x, node.gain))
            case ops.Round():
                codes = self("Mul", x, 2.0**node.frac_bits)
                codes = self("Round", codes) if node.ties == "even" else self("Floor", self("Add", codes, 0.5))
                return self("Mul", self("Clip", codes, float(node.low), float(node.high)), 2.0**-node.frac_bits)
            case ops.Lookup():
                codes = self("Gather", x, node.elements, axis=1)
                halves = (self("Floor", self("Mul", codes, 0.5 ** (node.bits + k))) for k in (0, 1))
                bits = self("Sub", next(halves), self("Mul", next(halves), 2.0))
                count, size = node.entries.shape
                places = self(
                    "Add",
                    self("MatMul", bits, 2.0 ** np.arange(node.bits.shape[1])),
                    size * np.arange(count, dtype=float),
                )
                return self("Gather", node.entries.ravel().astype(float), self("Cast", places, to=TensorProto.INT64))
            case ops.Reduce(fold="sum" | "difference"):
                matrix = np.zeros((width, len(node.groups)))
                for k, group in enumerate(node.groups):
                    np.add.at(matrix[:, k], list(group), [1] + [1 if node.fold == "sum" else -1] * (len(group) - 1))
                return self("MatMul", x, matrix)
            case ops.Reduce() if len(set(map(len, node.groups))) == 1:
                return self.reduce(node.fold, self("Gather", x, node.groups, axis=1), 2, keep=False)
            case ops.Reduce():
                parts = [
                    self.reduce(node.fold, self("Gather", x, group, axis=1), 1, keep=True) for group in node.groups
                ]
                return self("Concat", *parts, axis=1)
            case ops.Divide():
                return self("Where", self("Equal", inputs[1], 0.0), node.on_zero, self("Div", *inputs))
            case ops.Winner():
                hot = self("Equal", self(f"Arg{node.pick.title()}", x, axis=1), np.arange(width))
                return self("Cast", hot, to=TensorProto.FLOAT)
        raise UnsupportedError(
            f"Node '{node.name}' is a {type(node).__name__}. Only feedforward networks export to ONNX."
        )


def write_onnx(model: Model) -> bytes:
    """One input, with a column for each category. A classifier gives `label` and `scores`, and others `output`."""
    interface, graph, write = model.interface, model.graph, _Writer()
    if not isinstance(interface, TableInterface):
        raise UnsupportedError("A memory has a loop. Only feedforward networks export to ONNX.")
    offsets, scales = input_scaling(interface.columns)
    tensors = {INPUT: write("Div", write("Sub", INPUT, offsets), scales)}
    for node in graph.nodes[: -1 if isinstance(graph.output, ops.Winner) else None]:
        inputs = [tensors.get(name, name) for name in node.inputs]
        tensors[node.name] = write.node(node, inputs, graph.widths[node.inputs[0]])
    x, width = tensors[graph.readout], graph.widths[graph.readout]
    outputs, names = [], list[str]()
    if isinstance(graph.output, ops.Winner):
        labels = np.array(interface.labels, object) if isinstance(interface, Classes) else np.arange(width)
        if all(
            str(label).removeprefix("-").isdecimal() and str(int(label)) == str(label) and len(str(label)) < 19
            for label in labels
        ):
            labels = labels.astype(np.int64)
        index = write(f"Arg{graph.output.pick.title()}", write("Identity", x, named="scores"), axis=1, keepdims=0)
        write("Gather", labels, index, named="label")
        outputs.append(helper.make_tensor_value_info("label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["rows"]))
        if isinstance(interface, Classes):
            names = [interface.target]
    else:
        if isinstance(interface, Quantities):
            x = write(
                "Add", write("Mul", x, [t.scale for t in interface.targets]), [t.offset for t in interface.targets]
            )
            x = (
                write("Softmax" if interface.softmax == "plain" else "LogSoftmax", x, axis=1)
                if interface.softmax
                else x
            )
            names = [target.name for target in interface.targets]
        write("Identity", x, named="output")
    outputs.append(helper.make_tensor_value_info("scores" if outputs else "output", TensorProto.FLOAT, ["rows", width]))
    source = helper.make_tensor_value_info(INPUT, TensorProto.FLOAT, ["rows", graph.input_width])
    exported = helper.make_model(
        helper.make_graph(write.nodes, model.network, [source], outputs, write.constants),
        opset_imports=[helper.make_opsetid("", _OPSET)],
        ir_version=_IR_VERSION,
        producer_name=PRODUCER,
    )
    described = Description(columns=interface.columns, named=interface.named, outputs=tuple(names))
    helper.set_model_props(exported, {METADATA: described.model_dump_json()})
    _check(model, exported, offsets, scales)
    return bytes(exported.SerializeToString())


def _check(model: Model, exported: onnx.ModelProto, offsets: Floats, scales: Floats) -> None:
    """ONNX has 32-bit floats, which a column such as a time in seconds can outgrow."""
    x = np.random.default_rng(0).normal(size=(_CHECKED_ROWS, len(offsets)))
    ours = answer(model.graph, x)
    values = model.interface.decide(ours) if isinstance(model.interface, Quantities) else ours.values
    (theirs,) = onnx_oracle.run(exported, [{INPUT: (x * scales + offsets).astype(np.float32)}])
    close = np.abs(theirs[-1] - values).max(axis=1) <= _TOLERANCE * np.ptp(values) + 1e-6 * np.abs(values).max()
    if close.mean() < 0.9:  # a few rows may tip a threshold
        raise InputError(
            f"In ONNX's 32-bit floats this model gives other outputs, on {(~close).sum()} of {len(x)} sample rows. "
            "Is a column far from zero for its spread?"
        )


def require_our_export(content: bytes) -> None:
    if onnx_file.parse(content).producer_name != PRODUCER:
        raise InputError("another program wrote it")
