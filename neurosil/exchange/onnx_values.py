"""What an ONNX tensor is while a model is being read: a constant, a function of the inputs, or a decision."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.records import Floats
from neurosil.exchange.imported import Softmax
from neurosil.exchange.signals import MAX_WEIGHTS, Builder, Signal, join, require_size

type Array = NDArray[Any]


@dataclass(frozen=True)
class Tensor:
    """`shape` is that of a whole batch, whose samples lie one after another. `signal` is one sample's values."""

    signal: Signal
    shape: tuple[int, ...]


@dataclass(frozen=True)
class Coded:
    """A constant that is made of whole multiples of `step`."""

    values: Array
    step: Array


@dataclass(frozen=True)
class Normalised:
    """The softmax of a tensor."""

    tensor: Tensor
    softmax: Softmax


@dataclass(frozen=True)
class Choice:
    """The label of the greatest or least score. `shown` is the ONNX tensor that holds the scores, if one does."""

    scores: Signal
    softmax: Softmax | None
    pick: Literal["min", "max"]
    labels: Array
    shown: str | None = None


type Value = Array | Coded | Tensor | Normalised | Choice


def constant(value: Value | None, what: str = "its parameters") -> Array:
    if isinstance(value, Coded):
        return value.values
    if not isinstance(value, np.ndarray):
        raise InputError(f"{what} must be constant")
    return value


def is_constant(*values: Value | None) -> bool:
    return all(isinstance(value, np.ndarray | Coded) for value in values)


def tensor(value: Value | None) -> Tensor:
    if isinstance(value, Normalised):
        raise InputError("a softmax is read only as the last step before the outputs or the label")
    if isinstance(value, Choice):
        raise InputError("nothing but a list of labels may follow an ArgMax")
    if not isinstance(value, Tensor):
        raise InputError("its first input must depend on the model's inputs")
    return value


def common_shape(*shapes: Sequence[int]) -> tuple[int, ...]:
    shape = np.broadcast_shapes(*map(tuple, shapes))
    require_size(math.prod(shape), MAX_WEIGHTS, "values in one tensor")
    return shape


@dataclass
class Scene:
    """What the reader of every node may use. The model is traced on a batch of `batch` samples."""

    builder: Builder
    batch: int
    opset: int
    #: The node being read: the names of its inputs, and its number of outputs.
    inputs: Sequence[str] = field(default_factory=list)
    outputs: int = 1

    def per_sample(self, values: Array | Sequence[float] | float, shape: tuple[int, ...]) -> Floats:
        """A constant as each sample meets it."""
        rows = np.broadcast_to(np.asarray(values, float), shape).reshape(self.batch, -1)
        if np.isnan(rows).any():
            raise InputError("it has parameters that are not numbers")
        if (rows != rows[0]).any():
            raise InputError("it treats the samples of a batch differently")
        return np.array(rows[0])

    def rearranged(self, tensors: Sequence[Tensor], move: Callable[..., Array]) -> Tensor:
        """Apply a NumPy function that only moves elements. It is given their numbers, to see where each one goes."""
        signal = tensors[0].signal if len(tensors) == 1 else join([each.signal for each in tensors])
        samples = len(signal) * np.arange(self.batch)[:, np.newaxis]
        starts = np.cumsum([0, *(len(each.signal) for each in tensors)])
        numbers = [
            (samples + start + np.arange(len(t.signal))).reshape(t.shape)
            for t, start in zip(tensors, starts, strict=False)
        ]
        moved = np.asarray(move(*numbers))
        if not moved.size:
            raise InputError("it selects nothing")
        rows = moved.reshape(self.batch, -1) - samples if moved.size % self.batch == 0 else None
        if rows is None or (rows != rows[0]).any() or rows.min() < 0 or rows.max() >= len(signal):
            raise InputError("it mixes the samples of a batch")
        unmoved = np.array_equal(rows[0], np.arange(len(signal)))
        return Tensor(signal if unmoved else signal.take(rows[0]), moved.shape)

    def spread(self, value: Value, shape: tuple[int, ...]) -> Signal:
        x = tensor(value)
        return x.signal if x.shape == shape else self.rearranged([x], lambda ids: np.broadcast_to(ids, shape)).signal

    def groups(self, x: Tensor, axes: Sequence[int]) -> Array:
        """For each result of a reduction over `axes`, the elements of one sample that it gathers."""
        size = math.prod(x.shape[axis] for axis in axes)
        numbers = np.moveaxis(np.arange(math.prod(x.shape)).reshape(x.shape), axes, range(-len(axes), 0))
        groups = numbers.reshape(-1, size)
        if np.ptp(groups // len(x.signal), axis=1).any():
            raise InputError("it mixes the samples of a batch")
        return groups[: len(groups) // self.batch]

    def whole_sample(self, x: Tensor, axes: Sequence[int]) -> Signal:
        if len(self.groups(x, axes)) != 1:
            raise InputError("it must work over all the values of a sample")
        return x.signal
