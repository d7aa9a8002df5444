"""Recognising shapes wherever they lie, whatever their size and angle.

Images are square and binary. x runs along columns and y along rows, from the centre of the frame.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.validation import check_is_fitted

from neurosil.algorithms.feedforward.mlp import MLPClassifier
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints


def _ink(image: ArrayLike) -> Floats:
    """The (x, y) of each set pixel."""
    pixels = np.asarray(image)
    if pixels.ndim != 2 or len(set(pixels.shape)) != 1 or not (pixels > 0).any():
        raise InputError(
            "An image must be square and have a set pixel. "
            f"This one has the shape {pixels.shape} and {(pixels > 0).sum()} set."
        )
    return np.argwhere(pixels > 0)[:, ::-1].astype(float) - (len(pixels) - 1) / 2


def resample(image: ArrayLike, matrix: ArrayLike, shift: ArrayLike = (0, 0)) -> Ints:
    """g(p) = f(matrix p + shift), by the nearest pixel. Looking backwards leaves no holes in an enlarged stroke."""
    framed = np.pad(np.asarray(image) > 0, 1)
    size = len(framed) - 2
    source = _ink(np.ones((size, size))) @ np.transpose(matrix) + shift + (size - 1) / 2
    columns, rows = np.clip(np.floor(source + 0.5 + 1e-9), -1, size).astype(int).T + 1
    return np.asarray(framed[rows, columns].reshape(size, size), np.int64)


def centre(image: ArrayLike) -> Ints:
    """Block T: f_T(x, y) = f(x + x_m, y + y_m), for the centre of gravity (x_m, y_m)."""
    return resample(image, np.eye(2), _ink(image).mean(axis=0))


def resize(image: ArrayLike, share: float = 0.25) -> Ints:
    """Block S: f_TS(x, y) = f_T(S x, S y), with S = mean radius / (share N)."""
    radius = np.linalg.norm(_ink(image), axis=1).mean()
    return resample(image, (radius / (share * len(np.asarray(image))) or 1.0) * np.eye(2))


def principal_angle(image: ArrayLike) -> float:
    """theta = atan2(2 Txy, Txx - Tyy) / 2, the direction of largest variance, from the second moments T."""
    (txx, txy), (_, tyy) = _ink(image).T @ _ink(image)
    return float(np.arctan2(2 * txy, txx - tyy) / 2)


def rotation(angle: float) -> Floats:
    return np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])


def align(image: ArrayLike) -> Ints:
    """Block R: turn the `principal_angle` onto the x axis. That leaves two poses, half a turn apart."""
    return resample(image, rotation(principal_angle(image)))


def normalise(image: ArrayLike, order: str = "TSR") -> Ints:
    """The blocks in this order. Scaling first keeps a large shape in the frame, and a small one from the pixel grid."""
    blocks: dict[str, Callable[[ArrayLike], Ints]] = {"T": centre, "S": resize, "R": align}
    if not set(order) <= set(blocks):
        raise InputError(f"The order is made of the letters T, S and R, not {order!r}.")
    result = np.asarray(np.asarray(image) > 0, np.int64)
    for letter in order:
        result = blocks[letter](result)
    return result


def interpret(outputs: Floats, margin: float = 0.2, floor: float = 0.5) -> tuple[Ints, NDArray[np.bool_]]:
    """Each row's leader, and whether it is certain: y1 - y2 >= margin and y1 >= floor, for the two largest outputs."""
    second, first = np.sort(outputs, axis=1)[:, -2:].T
    return outputs.argmax(axis=1), (first - second >= margin) & (first >= floor)


@dataclass(eq=False, repr=False)
class InvariantClassifier(ClassifierMixin, BaseEstimator):
    """An MLP with a sigmoid output per class, on the pixels of `normalise`d images. One example of a class is enough.

    Each example is learned in both poses, and as seen at `turns` angles, since the pixel grid distorts each a little.
    Learned: `mlp_`. Its graph takes the normalised pixels, row after row.
    """

    hidden: int = 20
    order: str = "TSR"
    turns: int = 8
    margin: float = 0.2
    floor: float = 0.5
    random_state: int | None = 0

    def _pixels(self, images: Any) -> Floats:
        return np.array([normalise(image, self.order).ravel() for image in images], float)

    def fit(self, X: Any, y: ArrayLike) -> Self:
        rotates = "R" in self.order
        angles = np.linspace(0, np.pi / 2, self.turns if rotates else 1, endpoint=False)
        pixels = self._pixels(
            resample(normalise(image, self.order), rotation(angle)) for image in X for angle in angles
        )
        poses = [pixels, pixels[:, ::-1]] if rotates else [pixels]
        self.mlp_ = MLPClassifier(
            self.hidden, weight_decay=0.01, output="sigmoid", trainer="lbfgs", random_state=self.random_state
        )
        self.mlp_.fit(np.vstack(poses), np.tile(np.repeat(y, len(angles)), len(poses)))
        self.classes_ = self.mlp_.classes_
        return self

    def decide(self, X: Any) -> tuple[NDArray[Any], NDArray[np.bool_]]:
        """The leading class of each image, and whether it is certain."""
        check_is_fitted(self)
        leaders, certain = interpret(self.mlp_.network_(self._pixels(X)), self.margin, self.floor)
        return self.classes_[leaders], certain

    def predict(self, X: Any) -> NDArray[Any]:
        return self.decide(X)[0]

    def to_graph(self) -> Graph:
        return self.mlp_.to_graph()
