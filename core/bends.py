"""Smooth relatives of the ReLU. Each is a ReLU plus a bend that dies away on both sides, which a table can hold."""

import math
from collections.abc import Callable
from typing import Literal

import numpy as np

from neurosil.core.records import Floats

# With `type`, it would stay one member of `FunctionName`, not six.
BendName = Literal["gelu_bend", "fast_gelu_bend", "silu_bend", "softplus_bend", "mish_bend", "hardswish_bend"]


def _gelu(x: Floats) -> Floats:
    from scipy.special import ndtr  # slow to import

    return np.asarray(x * ndtr(x))


def _fast_gelu(x: Floats) -> Floats:
    # In steps: mypy's time grows exponentially with the depth of a NumPy expression, and was minutes for this one.
    cubic: Floats = x + 0.044715 * x**3
    slope: Floats = np.tanh(math.sqrt(2 / math.pi) * cubic)
    return x * (1 + slope) / 2


#: Each whole activation, and the range of its bend.
ACTIVATIONS: dict[BendName, tuple[Callable[[Floats], Floats], tuple[float, float]]] = {
    "gelu_bend": (_gelu, (-0.171, 0.0)),
    "fast_gelu_bend": (_fast_gelu, (-0.171, 0.0)),
    "silu_bend": (lambda x: x * (1 + np.tanh(x / 2)) / 2, (-0.279, 0.0)),
    "softplus_bend": (lambda x: np.logaddexp(x, 0.0), (0.0, 0.694)),
    "mish_bend": (lambda x: x * np.tanh(np.logaddexp(x, 0.0)), (-0.309, 0.0)),
    "hardswish_bend": (lambda x: x * np.clip(x / 6 + 0.5, 0.0, 1.0), (-0.375, 0.0)),
}


def bend(name: BendName, x: Floats) -> Floats:
    return ACTIVATIONS[name][0](x) - np.maximum(x, 0.0)
