"""Readers of the nodes that carry number formats: QONNX's, and ONNX's own quantise and dequantise pair."""

import numpy as np
from onnx import helper

from neurosil.core.errors import InputError
from neurosil.digital.formats import MAX_BITS
from neurosil.exchange.onnx_nodes import multiply, reads, subtract
from neurosil.exchange.onnx_values import (
    Array,
    Coded,
    Scene,
    Tensor,
    Value,
    common_shape,
    constant,
    is_constant,
    tensor,
)

QONNX_DOMAINS = ("qonnx.custom_op.general", "finn.custom_op.general", "onnx.brevitas")
_ROUNDINGS = {"ROUND": np.rint, "HALF_EVEN": np.rint, "FLOOR": np.floor, "CEIL": np.ceil, "DOWN": np.trunc}


def code_range(bits: Array, signed: int, narrow: int) -> tuple[int, int]:
    if bits.size != 1 or bits.item() not in range(1, 33):
        raise InputError("its bit width must be one whole number from 1 to 32")
    count = 1 << int(bits.item())
    return (-count // 2 + narrow, count // 2 - 1) if signed else (0, count - 1 - narrow)


def quant(x: Array, step: Array, zero: Array, bits: Array, signed: int, narrow: int, rounding: str) -> Array:
    """QONNX's Quant on numbers. One signed bit is +-1."""
    if rounding.upper() not in _ROUNDINGS:
        raise InputError(f"rounding_mode={rounding} is not read")
    (low, high), codes = code_range(bits, signed, narrow), x / step + zero
    codes = (
        np.where(codes >= 0, 1, -1)
        if signed and bits.item() == 1
        else _ROUNDINGS[rounding.upper()](np.clip(codes, low, high))
    )
    return np.asarray((codes - zero) * step, x.dtype)


def _coded(values: Array, step: Array, zero: Array) -> Value:
    """The values are worked out again in full precision, so that they are exact multiples of the step."""
    step = np.broadcast_to(step.astype(float), values.shape)
    return Coded(np.rint(values / step) * step, step) if (zero == np.rint(zero)).all() else values


def _rounded(
    scene: Scene, x: Tensor, step: Array, zero: Array, limits: tuple[int, int], *, floor: bool = False
) -> Tensor:
    steps, zeros = scene.per_sample(step, x.shape), scene.per_sample(zero, x.shape)
    if not (np.isfinite(steps) & (steps > 0)).all():
        raise InputError("its scale must be positive")
    if limits[1] - limits[0] >= 1 << MAX_BITS:
        raise InputError(f"it has more than {MAX_BITS} bits")
    return Tensor(scene.builder.round(x.signal, steps, zeros, *limits, floor=floor), x.shape)


@reads("Quant", "IntQuant")
def _quant(
    scene: Scene, x: Value, *given: Value, signed: int = 1, narrow: int = 0, rounding_mode: bytes = b"ROUND"
) -> Value:
    (step, zero, bits), rounding = map(constant, given), rounding_mode.decode(errors="replace").upper()
    if is_constant(x):
        common_shape(constant(x).shape, step.shape, zero.shape)
        return _coded(quant(constant(x), step, zero, bits, signed, narrow, rounding), step, zero)
    limits = code_range(bits, signed, narrow)
    if signed and bits.item() == 1 and not zero.any():
        return _bipolar(scene, x, step)
    if rounding not in ("ROUND", "HALF_EVEN", "FLOOR"):
        raise InputError(f"rounding_mode={rounding} is not read; ROUND and FLOOR are")
    return _rounded(scene, tensor(x), step, zero, limits, floor=rounding == "FLOOR")


@reads("BipolarQuant")
def _bipolar(scene: Scene, x: Value, step: Value) -> Value:
    if is_constant(x):
        return _quant(scene, x, step, np.array(0.0), np.array(1))
    negative = scene.builder.map(tensor(x).signal * -1, "step")
    return multiply(scene, Tensor(negative * -2 + 1, tensor(x).shape), step)


def _along(value: Value | None, axis: int, dimensions: int) -> Array:
    """A scale or a zero point, which may have a value for each index along an axis."""
    values = np.array(0) if value is None else constant(value)
    return values.reshape(()) if values.size == 1 else values.reshape(-1, *[1] * (dimensions - 1 - axis % dimensions))


@reads("QuantizeLinear")
def _quantise(
    scene: Scene,
    x: Value,
    scale: Value,
    origin: Value | None = None,
    *,
    axis: int = 1,
    saturate: int = 1,
    output_dtype: int = 0,
) -> Value:
    kind = helper.tensor_dtype_to_np_dtype(output_dtype or 2) if origin is None else constant(origin).dtype
    if kind.kind not in "iu":
        raise InputError(f"codes of type {kind} are not read")
    shape, limits = constant(x).shape if is_constant(x) else tensor(x).shape, (np.iinfo(kind).min, np.iinfo(kind).max)
    step, zero = (_along(value, axis, len(shape)) for value in (scale, origin))
    if is_constant(x):
        return np.asarray(np.clip(np.rint(constant(x) / step) + zero, *limits), kind)
    if np.ptp(zero):
        raise InputError("a signal may have only one zero point")
    # The zero point is added after rounding, so it only moves the limits.
    shift = int(zero.flat[0])
    values = _rounded(scene, tensor(x), step, np.array(0), (limits[0] - shift, limits[1] - shift))
    return subtract(scene, multiply(scene, values, np.asarray(1 / step.astype(float))), np.array(-shift))


@reads("DequantizeLinear")
def _dequantise(scene: Scene, x: Value, scale: Value, origin: Value | None = None, *, axis: int = 1) -> Value:
    shape = constant(x).shape if is_constant(x) else tensor(x).shape
    step, zero = (_along(value, axis, len(shape)).astype(float) for value in (scale, origin))
    values = multiply(scene, subtract(scene, x, zero), step)
    return _coded(constant(values), step, zero) if is_constant(x) else values
