"""Opening an ONNX file that nobody has vouched for."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from google.protobuf.message import DecodeError
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from neurosil.core.errors import InputError
from neurosil.exchange.signals import MAX_WEIGHTS, require_size

MAX_ONNX_NODES = 10_000
#: What NumPy, SciPy and pydantic raise on shapes, indices and types that make no sense.
NONSENSE = (ValueError, TypeError, LookupError, ArithmeticError, AttributeError)


def parse(content: bytes) -> onnx.ModelProto:
    try:
        model = onnx.load_model_from_string(content)
    except DecodeError, UnicodeDecodeError:
        model = onnx.ModelProto()
    if not (model.graph.node and model.graph.output and model.opset_import):
        raise InputError("it is not an ONNX model, or is damaged")
    require_size(len(model.graph.node), MAX_ONNX_NODES, "ONNX nodes")
    return model


def load_weights(graph: onnx.GraphProto, folder: Path | None) -> None:
    """Check every tensor's size, and bring in those that lie in a second file."""
    tensors = [*graph.initializer, *(a.t for node in graph.node for a in node.attribute if a.HasField("t"))]
    require_size(sum(math.prod(map(abs, tensor.dims)) for tensor in tensors), MAX_WEIGHTS, "weights")
    for tensor in tensors:
        if tensor.data_location == onnx.TensorProto.EXTERNAL:
            tensor.raw_data = _outside_bytes(tensor, folder)
            tensor.data_location = onnx.TensorProto.DEFAULT
            del tensor.external_data[:]


def _outside_bytes(tensor: onnx.TensorProto, folder: Path | None) -> bytes:
    entries = {entry.key: entry.value for entry in tensor.external_data}
    name = entries.get("location", "")
    if folder is None:
        raise InputError(f"its weights are in {name!r}; give the path of its file")
    try:
        path = (folder / name).resolve()
        if not path.is_relative_to(folder.resolve()):
            raise InputError(f"it asks for weights from {name!r}, which is outside its own folder")
        if not path.is_file():
            raise InputError(f"its weights are in {name!r}, which must lie beside it")
        most = 8 * math.prod(map(abs, tensor.dims))
        with path.open("rb") as file:
            file.seek(int(entries.get("offset", 0)))
            length = int(entries.get("length", math.prod(tensor.dims) * _item_bytes(tensor)))
            content = file.read(min(max(length, 0), most))
    except InputError:
        raise
    except (OSError, ValueError, TypeError, KeyError, OverflowError, RuntimeError) as error:
        raise InputError(f"its weights in {name!r} cannot be read") from error
    if len(content) != length:
        raise InputError(f"its file of weights, {name!r}, is cut short")
    return content


def _item_bytes(tensor: onnx.TensorProto) -> int:
    return int(helper.tensor_dtype_to_np_dtype(tensor.data_type).itemsize)


def to_array(tensor: onnx.TensorProto) -> NDArray[Any]:
    try:
        return np.asarray(numpy_helper.to_array(tensor))
    except (ValueError, TypeError, KeyError, AssertionError, IndexError) as error:
        raise InputError(f"its tensor {tensor.name!r} is damaged") from error


def needed_nodes(given: Sequence[onnx.NodeProto], outputs: list[str]) -> list[onnx.NodeProto]:
    wanted, nodes = set(outputs), []
    for node in reversed(given):
        if wanted.intersection(node.output):
            wanted.update(filter(None, node.input))
            nodes.append(node)
    return nodes[::-1]


def drop_stray_transposes(graph: onnx.GraphProto) -> bool:
    """Old Keras converters put a Transpose on each side of a dense layer's batch norm, as an image would need.

    No runtime can run that: the norm then finds the batch where its channels should be. Returns whether any was found.
    """
    makers = {name: node for node in graph.node for name in node.output}
    found = False
    for after in graph.node:
        norm = makers.get(after.input[0]) if after.op_type == "Transpose" and after.input else None
        before = makers.get(norm.input[0]) if norm and norm.op_type == "BatchNormalization" and norm.input else None
        if before and before.op_type == "Transpose" and not before.attribute and not after.attribute:
            before.op_type = after.op_type = "Identity"
            found = True
    return found
