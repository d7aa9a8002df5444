"""An ONNX file as a graph: trace its nodes in order, and list everything that cannot be read."""

import inspect
import math
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper

from neurosil.core.errors import InputError
from neurosil.core.graph import MAX_WIDTH
from neurosil.core.interface import CategoryColumn, Column, NumberColumn
from neurosil.core.labels import label_text
from neurosil.core.records import Floats, Record
from neurosil.exchange import onnx_file, onnx_oracle, onnx_shapes  # noqa: F401 - onnx_shapes adds its readers
from neurosil.exchange.imported import Imported, Reading, code_widths, describe_inputs, finish_graphs
from neurosil.exchange.onnx_curves import fuse_curves
from neurosil.exchange.onnx_nodes import READERS
from neurosil.exchange.onnx_quantised import QONNX_DOMAINS
from neurosil.exchange.onnx_values import Array, Choice, Coded, Normalised, Scene, Tensor, Value, tensor
from neurosil.exchange.signals import MAX_WEIGHTS, Builder, TooLargeError, join, require_size

#: The key of the metadata in which our own exports keep a `Description`.
METADATA = "neurosil"
_DOMAINS = ("", "ai.onnx", "ai.onnx.ml", *QONNX_DOMAINS)
_NUMBER_TYPES = (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.INT64, TensorProto.INT32, TensorProto.UINT8)
_LABEL_TYPES = (TensorProto.INT64, TensorProto.INT32, TensorProto.STRING, TensorProto.BOOL)
# A free batch is traced with a size that few layers have. A larger fixed one is an accident of export, and is freed.
_TRACED_BATCH, _LARGEST_FIXED_BATCH = 3, 1024
_MOST_NAMES = 3


class Description(Record):
    columns: tuple[Column, ...]
    named: bool
    outputs: tuple[str, ...]


@dataclass(frozen=True)
class _Input:
    name: str
    kind: int
    #: Of one sample. The batch is None where it is free, and there may be no axis for it at all.
    shape: tuple[int, ...]
    batch: int | None
    has_batch_axis: bool

    @classmethod
    def of(cls, info: onnx.ValueInfoProto) -> _Input:
        given = info.type.tensor_type
        if given.elem_type not in _NUMBER_TYPES:
            kind = (
                TensorProto.DataType.Name(given.elem_type) if given.elem_type in TensorProto.DataType.values() else "?"
            )
            raise InputError(f"its input {info.name!r} has the type {kind}; export it with 32-bit floats")
        sizes = [max(dimension.dim_value, 0) for dimension in given.shape.dim]
        if len(sizes) == 1 and sizes[0]:
            return cls(info.name, given.elem_type, (sizes[0],), 1, False)
        if not sizes or not all(sizes[1:]):
            raise InputError(f"its input {info.name!r} has no fixed size; only the batch may be free")
        batch = sizes[0] if 0 < sizes[0] <= _LARGEST_FIXED_BATCH else None
        return cls(info.name, given.elem_type, tuple(sizes[1:]), batch, True)

    def shape_for(self, batch: Any) -> tuple[Any, ...]:
        return (batch, *self.shape) if self.has_batch_axis else self.shape


def read_onnx(content: bytes, folder: Path | None) -> Imported:
    """`folder` is the only place where a second file of weights may lie."""
    model = onnx_file.parse(content)
    graph = model.graph
    onnx_file.load_weights(graph, folder)
    mended = onnx_file.drop_stray_transposes(graph)
    labelled = [output.name for output in graph.output if output.type.tensor_type.elem_type in _LABEL_TYPES]
    outputs = labelled[:1] or [output.name for output in graph.output]
    values: dict[str, Value] = {given.name: onnx_file.to_array(given) for given in graph.initializer}
    as_written = onnx_file.needed_nodes(list(graph.node), outputs)
    nodes = onnx_file.needed_nodes(fuse_curves(as_written, values), outputs)
    problems: dict[str, list[str]] = defaultdict(list)
    for node in nodes:
        if problem := _unsupported(node):
            problems[problem].append(_title(node))
    try:
        inputs = [_Input.of(info) for info in graph.input if info.name not in values]
        scene = _scene(model, inputs, values)
    except InputError:
        _refuse(problems)
        raise
    own = _exported_columns(model, scene.builder)
    _trace(scene, nodes, outputs, values, problems)
    _refuse(problems)
    if missing := [name for name in outputs if name not in values]:
        raise InputError(f"nothing that can be read gives its output {missing[0]!r}")

    results, builder = [values[name] for name in outputs], scene.builder
    labels: tuple[str, ...] | None
    match results:
        case [Choice() as choice]:
            signal, softmax, labels = choice.scores, choice.softmax, tuple(map(label_text, choice.labels.tolist()))
            if choice.labels.ndim != 1 or len(set(labels)) != len(labels):
                raise InputError("it gives two classes the same label")
            pick, outputs = choice.pick, [*outputs, *filter(None, [choice.shown])]
        case [Normalised() as last]:
            signal, softmax, labels, pick = last.tensor.signal, last.softmax, None, "max"
        case _:
            signals = [builder.latest(tensor(result).signal) for result in results]
            signal, softmax, labels, pick = join(signals) if len(signals) > 1 else signals[0], None, None, "max"
    numbers, classifier = finish_graphs(builder, signal, pick)
    source = _runnable(model, as_written, inputs, outputs)
    # skl2onnx makes an input of each column of a DataFrame.
    names = [str(each.name) for each in inputs] if 1 < len(inputs) == len(builder.input) else None
    names = [column.name for column in own.columns] if own else names
    codes = {column.name: column for column in own.columns if isinstance(column, CategoryColumn)} if own else {}
    return Imported(
        network="onnx",
        oracle=onnx_oracle.oracle_name(source),
        run_source=partial(_run_source, source, inputs, labels),
        graph=numbers,
        softmax=softmax,
        classifier=classifier,
        labels=labels,
        **describe_inputs(builder, names, codes, named=own.named if own else names is not None),
        output_names=own.outputs if own and len(own.outputs) == (1 if labels else len(signal)) else None,
        unsupervised=pick == "min" and labels == tuple(map(str, range(len(signal)))),
        notes=("Left out the Transpose nodes around its batch norms, with which no runtime can run it.",) * mended,
    )


def _exported_columns(model: onnx.ModelProto, builder: Builder) -> Description | None:
    """What our own exports say of themselves. It also gives the builder their fills and one-hot codes."""
    try:
        text = next((entry.value for entry in model.metadata_props if entry.key == METADATA), "")
        found = Description.model_validate_json(text)
    except ValueError:
        return None
    widths = code_widths(found.columns)
    if sum(widths) != len(builder.input) or 0 in widths or len({c.name for c in found.columns}) < len(widths):
        return None
    if any(isinstance(c, CategoryColumn) and c.fill not in c.categories for c in found.columns):
        return None
    builder.fills = np.repeat([c.fill if isinstance(c, NumberColumn) else np.nan for c in found.columns], widths)
    builder.keep_unscaled(np.flatnonzero(np.isnan(builder.fills)))
    return found


def _title(node: onnx.NodeProto) -> str:
    return repr((node.name or next(iter(node.output), ""))[:60])


@cache
def _attributes_of(reader: Callable[..., Any]) -> set[str]:
    return {name for name, each in inspect.signature(reader).parameters.items() if each.kind == each.KEYWORD_ONLY}


def _unsupported(node: onnx.NodeProto) -> str | None:
    if node.op_type not in READERS or node.domain not in _DOMAINS:
        return f"{node.op_type}{f' of {node.domain}' * (node.domain not in _DOMAINS)} is not supported"
    unknown = [str(a.name) for a in node.attribute if a.name.lower() not in _attributes_of(READERS[node.op_type])]
    return f"{node.op_type}'s attribute {', '.join(unknown)} is not supported" if unknown else None


def _refuse(problems: dict[str, list[str]]) -> None:
    def where(titles: list[str]) -> str:
        more = f" and {len(titles) - _MOST_NAMES} more" * (len(titles) > _MOST_NAMES)
        return f"node{'s' * (len(titles) > 1)} {', '.join(titles[:_MOST_NAMES])}{more}"

    if problems:
        raise InputError("; ".join(f"{problem} ({where(titles)})" for problem, titles in problems.items()))


def _scene(model: onnx.ModelProto, inputs: Sequence[_Input], values: dict[str, Value]) -> Scene:
    """Also puts the inputs, end to end, among the values."""
    if len({each.name for each in inputs}) < len(inputs):
        raise InputError("two of its inputs have one name")
    if len({each.batch for each in inputs}) != 1:
        raise InputError("its inputs have batches of different sizes" if inputs else "it has no input")
    widths, batch = [math.prod(each.shape) for each in inputs], inputs[0].batch or _TRACED_BATCH
    require_size(sum(widths), MAX_WIDTH, "inputs")
    require_size(batch * sum(widths), MAX_WEIGHTS, "values in one batch")
    builder = Builder(sum(widths))
    for each, end, width in zip(inputs, np.cumsum(widths), widths, strict=True):
        values[each.name] = Tensor(builder.input.take(np.arange(end - width, end)), each.shape_for(batch))
    opset = max((given.version for given in model.opset_import if given.domain in ("", "ai.onnx")), default=1)
    return Scene(builder, batch, opset)


def _trace(
    scene: Scene,
    nodes: Sequence[onnx.NodeProto],
    outputs: Sequence[str],
    values: dict[str, Value],
    problems: dict[str, list[str]],
) -> None:
    """A node that fails has no value, and what depends on it is passed over."""
    last_reader = {name: k for k, node in enumerate(nodes) for name in node.input}
    sizes: dict[str, int] = {}
    for k, node in enumerate(nodes):
        if _unsupported(node) or not all(name in values for name in node.input if name):
            continue
        given = [values[name] if name else None for name in node.input]
        given = [replace(v, signal=scene.builder.latest(v.signal)) if isinstance(v, Tensor) else v for v in given]
        scene.inputs, scene.outputs = list(node.input), len(node.output)
        try:
            attributes = {each.name.lower(): helper.get_attribute_value(each) for each in node.attribute}
            with np.errstate(all="ignore"):
                made = READERS[node.op_type](scene, *given, **attributes)
        except TooLargeError:
            raise
        except onnx_file.NONSENSE as error:
            reason = str(error) if isinstance(error, InputError) else "its inputs or attributes do not fit together"
            problems[f"{node.op_type}: {reason}"].append(_title(node))
            continue
        for name, value in zip(node.output, made if isinstance(made, tuple) else [made], strict=False):
            values[name], sizes[name] = value, _size(value)
        # Constants are folded and layers gathered as we go, and a small file could make either grow without end.
        for name in node.input:
            if last_reader[name] == k and name in sizes and name not in outputs:
                del sizes[name], values[name]
        require_size(sum(sizes.values()), 2 * MAX_WEIGHTS, "values at once")


def _size(value: Value) -> int:
    if isinstance(value, Tensor):
        return value.signal.weights
    return value.values.size if isinstance(value, Coded) else value.size if isinstance(value, np.ndarray) else 0


def _runnable(
    model: onnx.ModelProto, nodes: Sequence[onnx.NodeProto], inputs: Sequence[_Input], outputs: Sequence[str]
) -> onnx.ModelProto:
    """The nodes that were read and no others, so that nothing unchecked reaches a runtime."""
    try:
        graph = helper.make_graph(
            nodes,
            "source",
            [helper.make_tensor_value_info(i.name, i.kind, i.shape_for(i.batch or "batch")) for i in inputs],
            [helper.make_empty_tensor_value_info(name) for name in outputs],
            list(model.graph.initializer),
        )
        # The oldest format in which weights need not be listed as inputs, up to one that every runtime reads.
        return helper.make_model(graph, opset_imports=model.opset_import, ir_version=min(max(model.ir_version, 4), 10))
    except onnx_file.NONSENSE as error:
        raise InputError("its names are damaged") from error


def _run_source(
    source: onnx.ModelProto, inputs: Sequence[_Input], labels: tuple[str, ...] | None, rows: Floats
) -> Reading:
    batch, ends = inputs[0].batch or len(rows), np.cumsum([math.prod(each.shape) for each in inputs])
    padded = np.resize(rows, (math.ceil(len(rows) / batch), batch, rows.shape[1]))
    feeds = [
        {
            each.name: part.reshape(each.shape_for(batch)).astype(helper.tensor_dtype_to_np_dtype(each.kind))
            for each, part in zip(inputs, np.split(block, ends[:-1], axis=1), strict=True)
        }
        for block in padded
    ]

    def by_row(batches: Sequence[Array]) -> Array:
        if any(np.size(values) % batch for values in batches):
            raise InputError("its outputs are not one for each sample")
        return np.concatenate([np.reshape(values, (batch, -1)) for values in batches])[: len(rows)]

    outputs = [by_row(batches) for batches in zip(*onnx_oracle.run(source, feeds), strict=True)]
    if labels is None:
        return Reading(np.hstack(outputs).astype(float))
    index, found = {label: k for k, label in enumerate(labels)}, list(map(label_text, outputs[0].ravel().tolist()))
    if len(found) != len(rows) or not index.keys() >= set(found):
        raise InputError("it gives labels that it does not list")
    return Reading(outputs[1].astype(float) if len(outputs) > 1 else None, np.array([index[label] for label in found]))
