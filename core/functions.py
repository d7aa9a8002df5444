"""The elementwise functions that a `Map` node can name."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Literal

import numpy as np

from neurosil.core import bends
from neurosil.core.records import Floats

FunctionName = Literal[
    "linear",
    "relu",
    "step",
    "sign",
    "sigmoid",
    "tanh",
    "softsign",
    "gaussian",
    "decay",
    "sine",
    "root",
    "inverse_root",
    bends.BendName,
]

# A sum that is zero on paper comes out near 1e-16 in floats; `sign` must still call it a tie.
ZERO_FIELD = 1e-9


@dataclass(frozen=True)
class Function:
    apply: Callable[[Floats], Floats]
    #: The range of a function that levels off on both sides, or None.
    limits: tuple[float, float] | None = None
    #: The output depends on the argument's sign alone.
    threshold: bool = False


def _sign(x: Floats) -> Floats:
    return np.where(np.abs(x) > ZERO_FIELD, np.sign(x), 0.0)


FUNCTIONS: dict[FunctionName, Function] = {
    "linear": Function(lambda x: x),
    "relu": Function(lambda x: np.maximum(x, 0.0)),
    "step": Function(lambda x: (x > 0).astype(float), (0.0, 1.0), threshold=True),
    "sign": Function(_sign, (-1.0, 1.0), threshold=True),
    "sigmoid": Function(lambda x: 0.5 + 0.5 * np.tanh(0.5 * x), (0.0, 1.0)),
    "tanh": Function(np.tanh, (-1.0, 1.0)),
    "softsign": Function(lambda x: x / (1 + np.abs(x)), (-1.0, 1.0)),
    "root": Function(lambda x: np.sqrt(np.maximum(x, 0.0))),
    "inverse_root": Function(lambda x: np.maximum(x, 1e-300) ** -0.5),
    "sine": Function(np.sin),
    "gaussian": Function(lambda x: np.exp(-np.square(x)), (0.0, 1.0)),
    # The Gaussian of a distance that is already squared, and so never negative.
    "decay": Function(lambda x: np.exp(-np.maximum(x, 0.0)), (0.0, 1.0)),
    **{name: Function(partial(bends.bend, name), limits) for name, (_, limits) in bends.ACTIVATIONS.items()},
}
