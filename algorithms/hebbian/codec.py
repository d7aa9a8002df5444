"""Lossy image compression by principal components."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.applications.compression import Codec, quadtree
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.hebbian.pca import HebbianPCA
from neurosil.algorithms.settings import check_choice, check_count
from neurosil.core.errors import InputError


@dataclass
class PCACodec(Codec):
    """A `Codec` that sends y = W (x - mean) for each frame x, and restores W'y + mean. Sanger's rule learns W.

    q: components kept. largest: the side of the largest block, or 0 for plain frames with no split.
    mode, random_state: as in `HebbianPCA`.
    """

    largest: int = 0
    mode: str = "averaged"
    random_state: int | None = 0

    def __post_init__(self) -> None:
        check_count("frame", self.frame, 2)
        check_count("q", self.q)
        check_choice("activation", self.activation, ("linear",))
        if self.q > self.frame**2:
            raise InputError(f"q is {self.q}, but a frame has only {self.frame**2} pixels.")
        self.largest = self.largest or self.frame

    def fit(self, image: ArrayLike) -> Self:
        frames = quadtree(image, self.test, self.largest, self.frame)[2] / 128 - 1
        pca = HebbianPCA(self.q, mode=self.mode, random_state=self.random_state).fit(frames)
        encoder = np.column_stack([-pca.components_ @ pca.mean_, pca.components_])
        decoder = np.column_stack([pca.mean_, pca.mixing_])
        self.network = Network.layered((self.frame**2, self.q, self.frame**2), "linear").with_layers([encoder, decoder])
        return self
