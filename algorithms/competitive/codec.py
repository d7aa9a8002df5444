"""Image compression by vector quantisation: each frame is replaced by the index of its winning unit."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import clone

from neurosil.algorithms.applications.compression import padded
from neurosil.algorithms.competitive.estimators import Codebook, codebook_graph, quick_gas
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.measures import winners
from neurosil.algorithms.competitive.training import batch_map
from neurosil.algorithms.settings import check_count
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints


def vector_ratio(frames: int, pixels: int, units: int, pixel_bits: int = 8, weight_bits: int = 8) -> float:
    """Kr = Nr N T / (Nr log2(n) + n N t), for Nr frames of N pixels and n units."""
    return frames * pixels * pixel_bits / (frames * math.log2(units) + units * pixels * weight_bits)


@dataclass(frozen=True)
class Quantised:
    """An image of this `shape`, as one index for each frame, row after row."""

    indices: Ints
    shape: tuple[int, ...]


@dataclass
class VectorCodec:
    """For grey images of 0 to 255, of any size. Frames at the edge are filled by repeating the last pixels.

    units: the size of the codebook. frame: a side, or a height and a width.
    network: any competitive estimator, which then sets the size itself; by default a neural gas.
    passes: of Lloyd's algorithm afterwards, which move each unit to the mean of its frames.
    Learned: `codebook`, in whole grey levels, so that 8 bits hold each weight.
    """

    units: int = 256
    frame: int | tuple[int, int] = 4
    network: Codebook | None = None
    passes: int = 10
    codebook: Floats | None = None

    def _sides(self) -> tuple[int, int]:
        height, width = self.frame if isinstance(self.frame, tuple | list) else (self.frame, self.frame)
        check_count("frame", height)
        check_count("frame", width)
        return height, width

    def _trained(self) -> Floats:
        if self.codebook is None:
            raise InputError("The codec has no codebook yet. Call fit first.")
        return self.codebook

    def frames(self, image: ArrayLike) -> Floats:
        (height, width), pixels = self._sides(), padded(image, math.lcm(*self._sides()))
        if pixels.min() < 0 or pixels.max() > 255:
            raise InputError(f"Grey levels must be from 0 to 255, but go from {pixels.min():g} to {pixels.max():g}.")
        down, across = (math.ceil(length / side) for length, side in zip(np.shape(image), (height, width), strict=True))
        tiles = pixels[: down * height, : across * width].reshape(down, height, across, width)
        return tiles.swapaxes(1, 2).reshape(down * across, -1)

    def fit(self, *images: ArrayLike) -> Self:
        check_count("units", self.units)
        check_count("passes", self.passes, 0)
        frames = np.vstack([self.frames(image) for image in images])
        network = quick_gas(self.units, len(frames)) if self.network is None else clone(self.network)
        centres = network.fit(frames).cluster_centers_
        centres = batch_map(centres, frames, Lattice(1, len(centres)), [0.0] * self.passes)
        self.codebook = np.clip(np.rint(centres), 0, 255)
        return self

    def encode(self, image: ArrayLike) -> Quantised:
        return Quantised(winners(self.frames(image), self._trained()), np.shape(image))

    def decode(self, quantised: Quantised) -> Floats:
        (height, width), (rows, columns) = self._sides(), quantised.shape
        tiles = self._trained()[quantised.indices].reshape(math.ceil(rows / height), -1, height, width)
        return tiles.swapaxes(1, 2).reshape(len(tiles) * height, -1)[:rows, :columns]

    def ratio(self, quantised: Quantised) -> float:
        """The true ratio for 8-bit pixels: it counts the codebook, whole bits for each index, and the filled edges."""
        index_bits = (len(self._trained()) - 1).bit_length()
        return 8 * math.prod(quantised.shape) / (len(quantised.indices) * index_bits + 8 * self._trained().size)

    def to_graph(self) -> Graph:
        """The encoder: from a frame's pixels to its index."""
        return codebook_graph(self._trained())
