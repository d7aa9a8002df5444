"""A reader for each kind of ONNX node that computes.

A reader takes the scene, then the node's inputs. Its keyword-only parameters are the attributes that it honours, in
lower case, so any other attribute is refused by that very signature.
"""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any, Literal

import numpy as np
from scipy import sparse

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.functions import FunctionName
from neurosil.exchange import activations
from neurosil.exchange.imported import Softmax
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
from neurosil.exchange.signals import MAX_WEIGHTS, Signal, join, require_size

READERS: dict[str, Callable[..., Any]] = {}


def reads[Reader: Callable[..., Any]](*kinds: str) -> Callable[[Reader], Reader]:
    def register(reader: Reader) -> Reader:
        READERS.update(dict.fromkeys(kinds, reader))
        return reader

    return register


def _elementwise(
    scene: Scene,
    a: Value,
    b: Value,
    fold: Callable[[Array, Array], Array],
    with_constant: Callable[[Signal, Array], Signal],
    with_signal: Callable[[Signal, Signal], Signal],
) -> Value:
    """An operation whose operands commute."""
    shape = common_shape(*(constant(v).shape if is_constant(v) else tensor(v).shape for v in (a, b)))
    if is_constant(a, b):
        return np.asarray(fold(constant(a), constant(b)))
    a, b = (b, a) if is_constant(a) else (a, b)
    if is_constant(b):
        return Tensor(with_constant(scene.spread(a, shape), scene.per_sample(constant(b), shape)), shape)
    return Tensor(with_signal(scene.spread(a, shape), scene.spread(b, shape)), shape)


def _paired(scene: Scene, fold: str, a: Signal, b: Signal) -> Signal:
    groups = tuple((k, k + len(a)) for k in range(len(a)))
    both = scene.builder.add(ops.Take, "wires", [a, b], 2 * len(a))
    return scene.builder.add(ops.Reduce, fold, [both], len(a), fold=fold, groups=groups)


@reads("Add")
def add(scene: Scene, a: Value, b: Value) -> Value:
    return _elementwise(scene, a, b, np.add, Signal.__add__, Signal.__add__)


@reads("Sum")
def _sum(scene: Scene, *values: Value) -> Value:
    return reduce(partial(add, scene), values)


@reads("Mul")
def multiply(scene: Scene, a: Value, b: Value) -> Value:
    return _elementwise(scene, a, b, np.multiply, Signal.__mul__, partial(_paired, scene, "product"))


@reads("Neg")
def _negate(scene: Scene, x: Value) -> Value:
    return np.asarray(-constant(x)) if is_constant(x) else multiply(scene, x, np.array(-1.0))


@reads("Sub")
def subtract(scene: Scene, a: Value, b: Value) -> Value:
    return add(scene, a, _negate(scene, b))


@reads("Div")
def _divide(scene: Scene, a: Value, b: Value) -> Value:
    if is_constant(a, b):
        common_shape(constant(a).shape, constant(b).shape)
        return np.asarray(constant(a) / constant(b)).astype(constant(a).dtype)
    if is_constant(b):
        return multiply(scene, a, np.asarray(1 / constant(b).astype(float)))
    shape = common_shape(tensor(a).shape, tensor(b).shape)
    operands = [scene.spread(a, shape), scene.spread(b, shape)]
    return Tensor(scene.builder.add(ops.Divide, "quotient", operands, len(operands[0])), shape)


@reads("Reciprocal")
def _reciprocal(scene: Scene, x: Value) -> Value:
    return np.asarray(1 / constant(x, "its input"))


@reads("Pow")
def _power(scene: Scene, x: Value, exponent: Value) -> Value:
    common_shape(constant(x, "its base").shape, constant(exponent).shape)
    return np.asarray(constant(x) ** constant(exponent))


def _extreme(fold: Literal["min", "max"], scene: Scene, *values: Value) -> Value:
    def limited(x: Signal, limit: Array) -> Signal:
        return activations.clip(scene.builder, x, *((limit, np.inf) if fold == "max" else (-np.inf, limit)))

    of_constants = np.maximum if fold == "max" else np.minimum
    return reduce(lambda a, b: _elementwise(scene, a, b, of_constants, limited, partial(_paired, scene, fold)), values)


READERS.update(Max=partial(_extreme, "max"), Min=partial(_extreme, "min"))


def _transposed(value: Value) -> Value:
    return Coded(value.values.T, value.step.T) if isinstance(value, Coded) else constant(value, "the weights").T


@reads("MatMul")
def matmul(scene: Scene, a: Value, b: Value) -> Tensor:
    if is_constant(a):  # weights times a column
        column = tensor(b)
        if len(column.shape) == 1:
            return matmul(scene, column, _transposed(a))
        swap = partial(np.swapaxes, axis1=-1, axis2=-2)
        return scene.rearranged([matmul(scene, scene.rearranged([column], swap), _transposed(a))], swap)
    x, weights = tensor(a), constant(b, "one of its factors").astype(float)
    if weights.ndim not in (1, 2) or x.shape[-1] != len(weights) or not weights.size:
        raise InputError(f"it multiplies shapes that do not fit, {x.shape[1:]} for a sample and {weights.shape}")
    repeats = len(scene.groups(x, [-1]))
    require_size(repeats * weights.size, MAX_WEIGHTS, "weights")
    step = None
    if isinstance(b, Coded):
        steps = b.step.reshape(len(weights), -1)
        step = np.tile(steps[0], repeats) if (steps == steps[0]).all() else None
    matrix = sparse.csr_array(weights.reshape(len(weights), -1).T)
    matrix = matrix if repeats == 1 else sparse.kron(sparse.eye_array(repeats), matrix, format="csr")
    return Tensor(scene.builder.linear(x.signal, matrix, step), (*x.shape[:-1], *weights.shape[1:]))


@reads("Gemm")
def _gemm(
    scene: Scene,
    a: Value,
    b: Value,
    c: Value | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transa: int = 0,
    transb: int = 0,
    broadcast: int = 1,  # before opset 7 it allowed what is now the rule
) -> Value:
    def turned(value: Value) -> Value:
        return _transposed(value) if is_constant(value) else scene.rearranged([tensor(value)], np.transpose)

    product = matmul(scene, turned(a) if transa else a, turned(b) if transb else b)
    scaled = multiply(scene, product, np.array(alpha))
    return scaled if c is None else add(scene, scaled, multiply(scene, c, np.array(beta)))


@reads("BatchNormalization")
def _batch_norm(
    scene: Scene,
    x: Value,
    *parameters: Value,
    epsilon: float = 1e-5,
    momentum: float = 0.9,  # for training only
    spatial: int = 1,
    training_mode: int = 0,
    is_test: int = 1,
) -> Value:
    shape = tensor(x).shape
    if training_mode or not is_test or scene.outputs > 1:
        raise InputError("it is in training mode; export after model.eval()")
    if not spatial and len(shape) > 2:
        raise InputError("spatial=0 is not read")
    gain, shift, mean, variance = (constant(p).astype(float).reshape(-1, *[1] * (len(shape) - 2)) for p in parameters)
    if len(shape) < 2 or len(gain) != shape[1]:
        raise InputError(f"it has {len(gain)} channels, for an input of shape {shape}")
    gain = gain / np.sqrt(variance + epsilon)
    return add(scene, multiply(scene, x, gain), shift - mean * gain)


def _each(x: Value, apply: Callable[[Signal], Signal]) -> Tensor:
    return Tensor(apply(tensor(x).signal), tensor(x).shape)


def function(name: FunctionName, scene: Scene, x: Value) -> Value:
    if name == "root" and is_constant(x):
        return np.asarray(np.sqrt(constant(x)))
    return _each(x, lambda u: scene.builder.map(u, name))


FUNCTION_NODES: dict[str, FunctionName] = {
    "Relu": "relu",
    "Sigmoid": "sigmoid",
    "Tanh": "tanh",
    "Softsign": "softsign",
    "Sign": "sign",
    "Sin": "sine",
    "Sqrt": "root",
}
READERS.update({kind: partial(function, name) for kind, name in FUNCTION_NODES.items()})


@reads("LeakyRelu")
def _leaky(scene: Scene, x: Value, *, alpha: float = 0.01) -> Value:
    return _each(x, lambda u: activations.leaky(scene.builder, u, alpha))


@reads("PRelu")
def _prelu(scene: Scene, x: Value, slope: Value) -> Value:
    return _each(x, lambda u: activations.leaky(scene.builder, u, scene.per_sample(constant(slope), tensor(x).shape)))


@reads("Abs")
def _abs(scene: Scene, x: Value) -> Value:
    return _leaky(scene, x, alpha=-1.0)


@reads("Clip")
def _clip(
    scene: Scene,
    x: Value,
    low: Value | None = None,
    high: Value | None = None,
    *,
    min: float = -np.inf,
    max: float = np.inf,
) -> Value:
    limits = [given if value is None else constant(value).item() for value, given in ((low, min), (high, max))]
    if is_constant(x):
        return np.asarray(np.clip(constant(x).astype(float), limits[0], limits[1]), constant(x).dtype)
    return _each(x, lambda u: scene.builder.narrowed(u, *limits) or activations.clip(scene.builder, u, *limits))


@reads("HardSigmoid")
def _hard_sigmoid(scene: Scene, x: Value, *, alpha: float = 0.2, beta: float = 0.5) -> Value:
    return _each(x, lambda u: activations.clip(scene.builder, u * alpha + beta, 0, 1))


@reads("Elu")
def _elu(scene: Scene, x: Value, *, alpha: float = 1.0) -> Value:
    return _each(x, lambda u: activations.elu(scene.builder, u, alpha))


@reads("Selu")
def _selu(scene: Scene, x: Value, *, alpha: float = 1.6732631921768188, gamma: float = 1.0507010221481323) -> Value:
    return _each(x, lambda u: activations.elu(scene.builder, u, alpha) * gamma)


@reads("Celu")
def _celu(scene: Scene, x: Value, *, alpha: float = 1.0) -> Value:
    if alpha <= 0:
        raise InputError("alpha must be positive")
    return _each(x, lambda u: activations.elu(scene.builder, u, alpha, 1 / alpha))


def _reduce(
    fold: str,
    scene: Scene,
    value: Value,
    listed: Value | None = None,
    *,
    axes: Sequence[int] = (),
    keepdims: int = 1,
    noop_with_empty_axes: int = 0,
) -> Value:
    x, axes = tensor(value), list(axes if listed is None else constant(listed).tolist())
    if not axes and noop_with_empty_axes:
        raise InputError("noop_with_empty_axes=1 is not read")
    axes = axes or list(range(len(x.shape)))
    groups, builder = scene.groups(x, axes), scene.builder
    kept = np.zeros(x.shape, bool).any(tuple(axes), keepdims=True)
    shape = (kept if keepdims else kept.squeeze(tuple(axes))).shape
    if fold in ("sum", "mean"):
        weights = np.full(groups.size, 1 / groups.shape[1] if fold == "mean" else 1.0)
        matrix = sparse.csr_array((weights, groups.ravel(), np.arange(0, groups.size + 1, groups.shape[1])))
        return Tensor(builder.linear(x.signal, matrix), shape)
    if fold == "squares":
        origin = np.zeros((1, groups.shape[1]))
        parts = [builder.add(ops.Distance, "length", [x.signal.take(group)], 1, centres=origin) for group in groups]
        return Tensor(join(parts), shape)
    return Tensor(builder.add(ops.Reduce, fold, [x.signal], len(groups), fold=fold, groups=groups.tolist()), shape)


_FOLDS = {"Sum": "sum", "Mean": "mean", "Max": "max", "Min": "min", "Prod": "product", "SumSquare": "squares"}
READERS.update({f"Reduce{kind}": partial(_reduce, fold) for kind, fold in _FOLDS.items()})


def _softmax(kind: Softmax, scene: Scene, value: Value, *, axis: int | None = None) -> Value:
    x = tensor(value)
    if scene.opset >= 13:
        axes = [-1 if axis is None else axis]
    else:  # the tensor was flattened from the axis on
        axes = list(range(len(x.shape)))[1 if axis is None else axis :]
    scene.whole_sample(x, axes)
    return Normalised(x, kind)


READERS.update(Softmax=partial(_softmax, "plain"), LogSoftmax=partial(_softmax, "log"))


@reads("Log")
def _log(scene: Scene, x: Value) -> Value:
    if not isinstance(x, Normalised) or x.softmax != "plain":
        raise InputError("a logarithm is read only after a softmax")
    return Normalised(x.tensor, "log")


def _choose(
    pick: Literal["min", "max"],
    scene: Scene,
    value: Value,
    *,
    axis: int = 0,
    keepdims: int = 1,
    select_last_index: int = 0,
) -> Value:
    if select_last_index:
        raise InputError("select_last_index=1 is not read; the lowest index wins a tie")
    x, softmax = (value.tensor, value.softmax) if isinstance(value, Normalised) else (tensor(value), None)
    if len(x.signal) < 2:
        raise InputError("it chooses among one value")
    return Choice(scene.whole_sample(x, [axis]), softmax, pick, np.arange(len(x.signal)), scene.inputs[0])


READERS.update(ArgMax=partial(_choose, "max"), ArgMin=partial(_choose, "min"))


@reads("Scaler")
def _scaler(scene: Scene, x: Value, *, offset: Sequence[float] = (0.0,), scale: Sequence[float] = (1.0,)) -> Value:
    return multiply(scene, subtract(scene, x, np.array(offset, float)), np.array(scale, float))


@reads("Imputer")
def _imputer(
    scene: Scene, x: Value, *, imputed_value_floats: Sequence[float], replaced_value_float: float = 0.0
) -> Value:
    columns = tensor(x).signal.raw_columns()
    if columns is None or not math.isnan(replaced_value_float):
        raise InputError("an imputer is read only as the first step, where it replaces NaN")
    scene.builder.fills[columns] = imputed_value_floats
    return x


def _linear_model(scene: Scene, x: Value, coefficients: Sequence[float], intercepts: Sequence[float]) -> Tensor:
    weights = np.array(coefficients, float).reshape(-1, tensor(x).shape[-1])
    return tensor(add(scene, matmul(scene, x, weights.T), np.array(intercepts or [0.0], float)))


@reads("LinearRegressor")
def _linear_regressor(
    scene: Scene,
    x: Value,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    targets: int = 1,  # the number of coefficients says the same
    post_transform: bytes = b"NONE",
) -> Value:
    if post_transform != b"NONE":
        raise InputError(f"post_transform={post_transform.decode(errors='replace')} is not read")
    return _linear_model(scene, x, coefficients, intercepts)


@reads("LinearClassifier")
def _linear_classifier(
    scene: Scene,
    x: Value,
    *,
    coefficients: Sequence[float],
    intercepts: Sequence[float] = (),
    classlabels_ints: Sequence[int] = (),
    classlabels_strings: Sequence[bytes] = (),
    multi_class: int = 0,
    post_transform: bytes = b"NONE",
) -> tuple[Value]:
    """Only the label is read, on which `multi_class` and `post_transform` have no effect."""
    scores, labels = _linear_model(scene, x, coefficients, intercepts).signal, classlabels_ints or classlabels_strings
    if len(labels) != max(2, len(scores)):
        raise InputError(f"it has {len(scores)} scores for {len(labels)} labels")
    return (Choice(scores, None, "max", np.array(labels, object)),)
