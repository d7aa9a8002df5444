"""Activations with their derivatives."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from neurosil.algorithms.settings import check_choice, check_positive
from neurosil.core.errors import InputError
from neurosil.core.functions import FUNCTIONS, FunctionName
from neurosil.core.records import Floats

type Derivative = Callable[[Floats, Floats], Floats]

#: f' and f'' in terms of the argument u and of y = f(u).
_DERIVATIVES: dict[FunctionName, tuple[Derivative, Derivative]] = {
    "tanh": (lambda u, y: 1 - y * y, lambda u, y: -2 * y * (1 - y * y)),
    "sigmoid": (lambda u, y: y * (1 - y), lambda u, y: y * (1 - y) * (1 - 2 * y)),
    "softsign": (lambda u, y: np.square(1 - np.abs(y)), lambda u, y: -2 * np.sign(y) * (1 - np.abs(y)) ** 3),
    "relu": (lambda u, y: np.sign(y), lambda u, y: np.zeros_like(y)),
    "gaussian": (lambda u, y: -2 * u * y, lambda u, y: (4 * u * u - 2) * y),
    "linear": (lambda u, y: np.ones_like(y), lambda u, y: np.zeros_like(y)),
}
TRAINABLE = (*_DERIVATIVES, "bipolar")


@dataclass(frozen=True)
class Activation:
    """y = amplitude f(beta u) + offset.

    f is sigmoid, 1 / (1 + exp(-u)); tanh; softsign, u / (1 + |u|); relu; gaussian, exp(-u**2); linear; or one of the
    thresholds step and sign, which have no gradient. The name "bipolar" stands for 2 sigmoid(u) - 1 = tanh(u / 2).
    """

    function: FunctionName
    beta: float = 1.0
    amplitude: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, given: str | Activation, beta: float = 1.0) -> Activation:
        if isinstance(given, Activation):
            return given
        check_choice("activation", given, (*TRAINABLE, "step", "sign"))
        check_positive("beta", beta)
        return cls("tanh", beta / 2) if given == "bipolar" else cls(given, beta)  # type: ignore[arg-type]

    @classmethod
    def sigmoid_between(cls, low: float, high: float) -> Activation:
        return cls("sigmoid", amplitude=high - low, offset=low)

    @cached_property
    def is_plain(self) -> bool:
        return (self.amplitude, self.offset) == (1, 0)

    @cached_property
    def is_identity(self) -> bool:
        return self == Activation("linear")

    @property
    def limits(self) -> tuple[float, float] | None:
        span = FUNCTIONS[self.function].limits
        return span and (self.amplitude * span[0] + self.offset, self.amplitude * span[1] + self.offset)

    def __call__(self, u: Floats) -> Floats:
        y = FUNCTIONS[self.function].apply(u if self.beta == 1 else self.beta * u)
        return y if self.is_plain else self.amplitude * y + self.offset

    def derivative(self, u: Floats, y: Floats, order: int = 1) -> Floats:
        """dy/du, or with order 2 the second derivative, given u and y."""
        if self.function not in _DERIVATIVES:
            raise InputError(f"A {self.function} activation has no gradient. Train it with the perceptron rule.")
        formula = _DERIVATIVES[self.function][order - 1]
        if self.is_plain and self.beta == 1:
            return formula(u, y)
        return self.amplitude * self.beta**order * formula(self.beta * u, (y - self.offset) / self.amplitude)
