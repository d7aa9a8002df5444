"""Readers of the ONNX nodes that only make constants, move elements or look up labels."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial

import numpy as np
import onnx
from onnx import helper

from neurosil.core.errors import InputError
from neurosil.exchange.onnx_file import to_array
from neurosil.exchange.onnx_nodes import reads
from neurosil.exchange.onnx_values import (
    Array,
    Choice,
    Coded,
    Normalised,
    Scene,
    Tensor,
    Value,
    common_shape,
    constant,
    is_constant,
    tensor,
)
from neurosil.exchange.signals import MAX_WEIGHTS, require_size


def _moved(scene: Scene, value: Value, move: Callable[[Array], Array]) -> Value:
    if isinstance(value, Coded):
        return Coded(move(value.values), move(value.step))
    return np.asarray(move(value)) if isinstance(value, np.ndarray) else scene.rearranged([tensor(value)], move)


def _reshaped(scene: Scene, value: Value, move: Callable[[Array], Array]) -> Value:
    """The order of the elements stays, so it is all one to a softmax or a label."""
    if isinstance(value, Normalised):
        return replace(value, tensor=scene.rearranged([value.tensor], move))
    return value if isinstance(value, Choice) else _moved(scene, value, move)


def _shape_of(value: Value) -> tuple[int, ...]:
    return constant(value).shape if is_constant(value) else tensor(getattr(value, "tensor", value)).shape


def _whole_numbers(value: Value | None, attribute: Sequence[int] = ()) -> list[int]:
    """Later opsets give as an input what earlier ones gave as an attribute."""
    return list(attribute) if value is None else [int(n) for n in constant(value).ravel()]


@reads("Constant")
def _constant(
    scene: Scene,
    *,
    value: onnx.TensorProto | None = None,
    value_float: float | None = None,
    value_floats: Sequence[float] | None = None,
    value_int: int | None = None,
    value_ints: Sequence[int] | None = None,
) -> Value:
    (given,) = (each for each in (value, value_float, value_floats, value_int, value_ints) if each is not None)
    return to_array(given) if isinstance(given, onnx.TensorProto) else np.array(given)


@reads("ConstantOfShape")
def _filled(scene: Scene, shape: Value, *, value: onnx.TensorProto | None = None) -> Value:
    return np.broadcast_to(0.0 if value is None else to_array(value).item(), common_shape(_whole_numbers(shape)))


@reads("Shape")
def _shape(scene: Scene, x: Value, *, start: int = 0, end: int | None = None) -> Value:
    return np.array(_shape_of(x)[start:end], np.int64)


@reads("Identity")
def _identity(scene: Scene, x: Value) -> Value:
    return x


@reads("Dropout")
def _dropout(
    scene: Scene,
    x: Value,
    rate: Value | None = None,
    training: Value | None = None,
    *,
    ratio: float = 0.5,
    seed: int = 0,
) -> Value:
    if training is not None and constant(training).any():
        raise InputError("it is in training mode; export after model.eval()")
    return x


@reads("Cast")
def _cast(scene: Scene, x: Value, *, to: int, saturate: int = 1) -> Value:
    """`saturate` is for 8-bit floats, which are refused."""
    kind = helper.tensor_dtype_to_np_dtype(to)
    if isinstance(x, Choice):
        return replace(x, labels=x.labels if kind.kind == "O" else x.labels.astype(kind))
    if kind in (np.float32, np.float64) and not isinstance(x, np.ndarray):
        return x
    if not is_constant(x):
        raise InputError(f"a cast to {kind} would change the values")
    return constant(x).astype(kind)


@reads("Reshape")
def _reshape(scene: Scene, x: Value, shape: Value, *, allowzero: int = 0) -> Value:
    sizes = _whole_numbers(shape)
    return _reshaped(
        scene, x, lambda a: a.reshape([n or (0 if allowzero else a.shape[k]) for k, n in enumerate(sizes)])
    )


@reads("Flatten")
def _flatten(scene: Scene, x: Value, *, axis: int = 1) -> Value:
    return _reshaped(scene, x, lambda a: a.reshape(math.prod(a.shape[:axis]), -1))


@reads("Squeeze")
def _squeeze(scene: Scene, x: Value, listed: Value | None = None, *, axes: Sequence[int] = ()) -> Value:
    return _reshaped(scene, x, partial(np.squeeze, axis=tuple(_whole_numbers(listed, axes)) or None))


@reads("Unsqueeze")
def _unsqueeze(scene: Scene, x: Value, listed: Value | None = None, *, axes: Sequence[int] = ()) -> Value:
    return _reshaped(scene, x, partial(np.expand_dims, axis=tuple(_whole_numbers(listed, axes))))


@reads("Transpose")
def _transpose(scene: Scene, x: Value, *, perm: Sequence[int] | None = None) -> Value:
    return _moved(scene, x, partial(np.transpose, axes=perm))


@reads("Expand")
def _expand(scene: Scene, x: Value, shape: Value) -> Value:
    return _moved(scene, x, lambda a: np.broadcast_to(a, common_shape(a.shape, _whole_numbers(shape))))


@reads("Concat")
def _concat(scene: Scene, *parts: Value, axis: int) -> Value:
    require_size(sum(math.prod(_shape_of(part)) for part in parts), MAX_WEIGHTS, "values in one tensor")
    if is_constant(*parts):
        return np.concatenate([constant(part) for part in parts], axis)
    nothing = next(tensor(part) for part in parts if not is_constant(part)).signal.take([0]) * 0

    def as_tensor(part: Value) -> Tensor:
        if not is_constant(part):
            return tensor(part)
        values = scene.per_sample(constant(part), constant(part).shape)
        return Tensor(nothing.take(np.zeros(len(values), int)) + values, constant(part).shape)

    return scene.rearranged([as_tensor(part) for part in parts], lambda *arrays: np.concatenate(arrays, axis))


@reads("Gather")
def _gather(scene: Scene, x: Value, indices: Value, *, axis: int = 0) -> Value:
    if isinstance(indices, Choice):
        return replace(indices, labels=constant(x, "the labels").squeeze()[indices.labels])
    chosen, shape = constant(indices, "its indices"), _shape_of(x)
    require_size(math.prod(shape) // max(shape[axis], 1) * chosen.size, MAX_WEIGHTS, "values in one tensor")
    return _moved(scene, x, partial(np.take, indices=chosen, axis=axis))


@reads("ArrayFeatureExtractor")
def _extract(scene: Scene, x: Value, indices: Value) -> Value:
    return _gather(scene, x, indices if isinstance(indices, Choice) else constant(indices).ravel(), axis=-1)


@reads("Slice")
def _slice(
    scene: Scene,
    x: Value,
    *given: Value | None,
    starts: Sequence[int] = (),
    ends: Sequence[int] = (),
    axes: Sequence[int] = (),
) -> Value:
    starts, ends, axes, steps = map(_whole_numbers, [*given, *[None] * 4], (starts, ends, axes, ()), strict=False)
    cuts = [slice(None)] * len(_shape_of(x))
    for axis, *cut in zip(axes or range(len(starts)), starts, ends, steps or [1] * len(starts), strict=True):
        cuts[axis] = slice(*cut)
    return _moved(scene, x, lambda a: a[tuple(cuts)])


@reads("Split")
def _split(
    scene: Scene,
    x: Value,
    listed: Value | None = None,
    *,
    axis: int = 0,
    split: Sequence[int] = (),
    num_outputs: int = 0,
) -> tuple[Value, ...]:
    length = _shape_of(x)[axis]
    sizes = _whole_numbers(listed, split) or [math.ceil(length / scene.outputs)] * scene.outputs
    parts = np.split(np.arange(length), np.cumsum(sizes)[:-1])
    return tuple(_gather(scene, x, part, axis=axis) for part in parts)
