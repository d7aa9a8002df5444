"""The learning laws of the separating networks. Below, F = f(y) g(y)'.

Here y has one *column* per sample, and a law gives its mean over them. Leading axes count separate networks.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np

from neurosil.algorithms.hebbian.mixing import feedforward_of, feedforward_slope
from neurosil.algorithms.settings import check_choice
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

type Shape = Callable[[Floats], Floats]

#: The book's odd functions. A convex f with a concave g suits sub-Gaussian sources (sines, square waves, uniform
#: noise); exchange them for super-Gaussian ones such as speech.
SHAPES: dict[str, Shape] = {
    "cube": lambda y: y * y * y,
    "fifth": lambda y: y * np.square(y * y),
    "signed-square": lambda y: y * np.abs(y),
    "linear": lambda y: y,
    "tanh": np.tanh,
    "arctan": np.arctan,
    "sign": np.sign,
    "tanh10": lambda y: np.tanh(10 * y),
    "3tanh10": lambda y: 3 * np.tanh(10 * y),
}
_identity = cache(np.eye)


def shape(name: str, given: str | Shape) -> Shape:
    if callable(given):
        return given
    check_choice(name, given, SHAPES)
    return SHAPES[given]


def _mean_product(a: Floats, b: Floats) -> Floats:
    return a * b.mT if a.shape[-1] == 1 else a @ b.mT / a.shape[-1]


@dataclass(frozen=True)
class Law(ABC):
    """f and g are names in `SHAPES`, or functions. The weights w are what the integrators hold."""

    f: str | Shape = "cube"
    g: str | Shape = "tanh"

    def start(self, n: int) -> Floats:
        """The weights for which y = x."""
        return np.eye(n)

    def integrators(self, n: int) -> Floats:
        """1 for each weight that exists."""
        return np.ones((n, n))

    def unmixing(self, w: Floats) -> Floats:
        """The B of y = B x."""
        return w

    def _shaped(self, y: Floats, y_for_g: Floats | None) -> tuple[Floats, Floats]:
        return shape("f", self.f)(y), shape("g", self.g)(y if y_for_g is None else y_for_g)

    def slope(self, w: Floats, y: Floats, y_for_g: Floats | None = None) -> Floats:
        """dw/dt over eta. g may be given a filtered copy of y."""
        return self._slope(w, _mean_product(*self._shaped(y, y_for_g)), y)

    def advance(self, w: Floats, h: float, y: Floats, y_for_g: Floats | None = None) -> Floats:
        """One clock of a delaying integrator, which is Euler's step: w + h slope, with h = eta T."""
        return w + h * self.slope(w, y, y_for_g)

    @abstractmethod
    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats: ...


def _shortfall(fg: Floats) -> Floats:
    return _identity(fg.shape[-1]) - fg


@dataclass(frozen=True)
class CichockiRecurrent(Law):
    """dW/dt = eta (F - I) in the loop y = x - W y. The self-feedback brings all outputs to one level."""

    def start(self, n: int) -> Floats:
        return np.zeros((n, n))

    def unmixing(self, w: Floats) -> Floats:
        return feedforward_of(w)

    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats:
        return -_shortfall(fg)


@dataclass(frozen=True)
class HeraultJutten(CichockiRecurrent):
    """dW_ij/dt = eta f(y_i) g(y_j) for i != j, in the loop y = x - W y with no self-feedback."""

    def integrators(self, n: int) -> Floats:
        return 1 - _identity(n)

    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats:
        return fg * self.integrators(w.shape[-1])


#: dW_ij/dt = eta y_i y_j, the descent of each output's power. It is symmetric, so it only decorrelates.
DECORRELATION = HeraultJutten("linear", "linear")


@dataclass(frozen=True)
class CichockiFeedforward(Law):
    """dW/dt = eta W (I - F) W with y = W x: `CichockiRecurrent` without the loop."""

    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats:
        return feedforward_slope(w, -_shortfall(fg))


@dataclass(frozen=True)
class CichockiMoszczynski(Law):
    """dW/dt = eta (I - F) W, the natural gradient. Its course depends on W A alone, however badly A is scaled.

    semi_implicit: clock it by W <- (1 + h)(W - h f g'W / (1 + h g'f)). No simple circuit does that, but it takes
        rates at which Euler's step overflows.
    """

    semi_implicit: bool = False

    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats:
        return _shortfall(fg) @ w

    def advance(self, w: Floats, h: float, y: Floats, y_for_g: Floats | None = None) -> Floats:
        if not self.semi_implicit:
            return super().advance(w, h, y, y_for_g)
        if y.shape[-1] != 1:
            raise InputError("The semi-implicit step takes one sample at a time.")
        f, g = self._shaped(y, y_for_g)
        return (1 + h) * (w - h * f * (g.mT @ w) / (1 + h * g.mT @ f))


@dataclass(frozen=True)
class CichockiDybala(Law):
    """dH/dt = eta (I - F), a local rule. y = H H x through two like layers, or y = H x through one."""

    layers: int = 2

    def unmixing(self, w: Floats) -> Floats:
        return np.linalg.matrix_power(w, self.layers)

    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats:
        return _shortfall(fg)


@dataclass(frozen=True)
class CichockiAmariYang(Law):
    """dW/dt = eta (I - F) (W')^-1, the ordinary gradient. `as_printed` takes the book's W^-1, which is no gradient."""

    as_printed: bool = False

    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats:
        return _shortfall(fg) @ np.linalg.inv(w if self.as_printed else w.mT)


@dataclass(frozen=True)
class Cardoso(Law):
    """dW/dt = eta (I - y y' - alpha F + beta F') W. The first two terms whiten, and the others rotate."""

    alpha: float = 1.0
    beta: float = 1.0

    def _slope(self, w: Floats, fg: Floats, y: Floats) -> Floats:
        return _shortfall(_mean_product(y, y) + self.alpha * fg - self.beta * fg.mT) @ w


LAWS: dict[str, type[Law]] = {
    "herault-jutten": HeraultJutten,
    "cichocki-recurrent": CichockiRecurrent,
    "cichocki-feedforward": CichockiFeedforward,
    "cichocki-moszczynski": CichockiMoszczynski,
    "cichocki-dybala": CichockiDybala,
    "cichocki-amari-yang": CichockiAmariYang,
    "cardoso": Cardoso,
}
