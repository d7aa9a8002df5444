"""Knowing an activation that an exporter has spelled out in several nodes, such as GELU or x * sigmoid(x).

Each exporter and opset has its own spelling. So we match no patterns: we run those nodes on a grid, and see which
curve comes out.
"""

import contextlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np
import onnx
from onnx import helper
from scipy import special

from neurosil.core.bends import ACTIVATIONS
from neurosil.core.functions import FUNCTIONS
from neurosil.exchange.onnx_file import NONSENSE, to_array
from neurosil.exchange.onnx_nodes import reads
from neurosil.exchange.onnx_values import Array, Scene, Tensor, Value, tensor

_GRID = np.sinh(np.linspace(-8, 8, 401))
_SIZE = 1 + np.abs(_GRID)
_CURVES: dict[Any, Array] = {name: apply(_GRID) for name, (apply, _) in ACTIVATIONS.items()}
_CURVES["softsign"] = FUNCTIONS["softsign"].apply(_GRID)
_ELEMENTWISE: dict[str, Callable[..., Array]] = {
    "Add": lambda a, b: a + b,
    "Sub": lambda a, b: a - b,
    "Mul": lambda a, b: a * b,
    "Div": lambda a, b: a / b,
    "Pow": lambda a, b: a**b,
    "Greater": lambda a, b: a > b,
    "Where": np.where,
    "Neg": lambda x: -x,
    "Abs": abs,
    "Sqrt": lambda x: np.sqrt(x),
    "Erf": lambda x: special.erf(x),
    "Tanh": lambda x: np.tanh(x),
    "Sigmoid": lambda x: special.expit(x),
    "HardSigmoid": lambda x, alpha=0.2, beta=0.5: np.clip(alpha * x + beta, 0, 1),
    "Softplus": ACTIVATIONS["softplus_bend"][0],
    "Mish": ACTIVATIONS["mish_bend"][0],
    "HardSwish": ACTIVATIONS["hardswish_bend"][0],
    "Swish": lambda x, alpha=1.0: x * special.expit(alpha * x),
    "Gelu": lambda x, approximate=b"none": ACTIVATIONS["fast_gelu_bend" if approximate == b"tanh" else "gelu_bend"][0](
        x
    ),
}
_KIND, _LONGEST_SPELLING = "Known curve", 8


def fuse_curves(nodes: Sequence[onnx.NodeProto], constants: Mapping[str, Any]) -> list[onnx.NodeProto]:
    """The nodes, but one that completes a known curve reads that curve's argument directly."""
    numbers = {name: np.float64(value.item()) for name, value in constants.items() if _is_one_number(value)}
    #: For each tensor, the earlier ones of which it is a function alone, and that function's values on the grid.
    curves: dict[str, dict[str, Array]] = {}
    fused = list(nodes)
    for k, node in enumerate(nodes):
        with contextlib.suppress(*NONSENSE), np.errstate(all="ignore"):
            attributes = {each.name: helper.get_attribute_value(each) for each in node.attribute}
            if node.op_type == "Constant" and _is_one_number(value := to_array(attributes["value"])):
                numbers[node.output[0]] = np.float64(value.item())
            if node.op_type not in _ELEMENTWISE or node.domain not in ("", "ai.onnx"):
                continue
            apply = partial(_ELEMENTWISE[node.op_type], **attributes)
            varying = {name: {**curves.get(name, {}), name: _GRID} for name in node.input if name not in numbers}
            if not varying:
                numbers[node.output[0]] = np.float64(apply(*map(numbers.get, node.input)))
                continue
            first, *others = varying.values()
            roots = [root for root in first if all(root in other for other in others)][-_LONGEST_SPELLING:]
            curves[node.output[0]] = {
                root: apply(*(varying[name][root] if name in varying else numbers[name] for name in node.input))
                for root in roots
            }
            for root, values in reversed(curves[node.output[0]].items()):
                for name in (name for name, curve in _CURVES.items() if (abs(values - curve) < 1e-6 * _SIZE).all()):
                    fused[k] = helper.make_node(_KIND, [root], node.output, node.name, curve=name)
    return fused


def _is_one_number(value: Array) -> bool:
    return value.size == 1 and value.ndim < 2 and value.dtype.kind in "iuf"


@reads(_KIND)
def _curve(scene: Scene, value: Value, *, curve: bytes) -> Value:
    x, name = tensor(value), next(name for name in _CURVES if name.encode() == curve)
    signal = scene.builder.map(x.signal, name)
    return Tensor(signal + scene.builder.map(x.signal, "relu") if name in ACTIVATIONS else signal, x.shape)
