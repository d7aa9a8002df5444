"""Smooth relatives of the ReLU. Each is a ReLU plus a bend that dies away on both sides, which a table can hold."""

from collections.abc import Callable
from typing import Literal

import numpy as np

from neurosil.core.records import Floats

type BendName = Literal["gelu_bend", "fast_gelu_bend", "silu_bend", "softplus_bend", "mish_bend", "hardswish_bend"]


def _gelu(x: Floats) -> Floats:
    from scipy.special import ndtr  # slow to import

    return np.asarray(x * ndtr(x))


#: Each whole activation, and the range of its bend.
ACTIVATIONS: dict[BendName, tuple[Callable[[Floats], Floats], tuple[float, float]]] = {
    "gelu_bend": (_gelu, (-0.171, 0.0)),
    "fast_gelu_bend": (lambda x: x * (1 + np.tanh(np.sqrt(2 / np.pi) * (x + 0.044715 * x**3))) / 2, (-0.171, 0.0)),
    "silu_bend": (lambda x: x * (1 + np.tanh(x / 2)) / 2, (-0.279, 0.0)),
    "softplus_bend": (lambda x: np.logaddexp(x, 0.0), (0.0, 0.694)),
    "mish_bend": (lambda x: x * np.tanh(np.logaddexp(x, 0.0)), (-0.309, 0.0)),
    "hardswish_bend": (lambda x: x * np.clip(x / 6 + 0.5, 0.0, 1.0), (-0.375, 0.0)),
}


def bend(name: BendName, x: Floats) -> Floats:
    return ACTIVATIONS[name][0](x) - np.maximum(x, 0.0)
