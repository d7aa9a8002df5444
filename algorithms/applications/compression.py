"""Lossy image compression by an n-q-n network, with larger blocks where the picture is flat."""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.initialisers import bottou
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import Stop
from neurosil.algorithms.supervised import one_thread
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

#: Whether a block must be cut.
type Test = Callable[[Floats], bool]
#: Top, left and side.
type Leaf = tuple[int, int, int]


def mse(original: ArrayLike, restored: ArrayLike) -> float:
    """The mean of (x - x_hat)**2 over all values."""
    return float(np.square(np.asarray(original, float) - restored).mean())


def psnr(original: ArrayLike, restored: ArrayLike, bits: int = 8) -> float:
    """10 log10((2**bits - 1)**2 / MSE) in dB."""
    error = mse(original, restored)
    return 10 * math.log10((2**bits - 1) ** 2 / error) if error else math.inf


def compression_ratio(frames: int, n: int, q: int, data_bits: int = 8, weight_bits: int = 8) -> float:
    """Kr = p n T / (p q T + q n t), counting the decoder's weights. It tends to n / q."""
    return frames * n * data_bits / (frames * q * data_bits + q * n * weight_bits)


def autoencoder(
    frames: Floats, q: int, activation: str = "linear", *, bias: bool = True, cycles: int = 500, seed: int = 0
) -> Network:
    """h = f(A x) and x_hat = B h, trained on 1/2 sum (x - x_hat)**2. If f is linear,
    h comes to span the principal subspace.
    """
    network = Network.layered((frames.shape[1], q, frames.shape[1]), activation)
    network = bottou(network if bias else network.without(network.is_bias), np.random.default_rng(seed), 0.3)
    with one_thread():
        return train(NetworkCost(network, frames, frames), "lbfgs", Stop(cycles, patience=20, progress=1e-6))[0]


def deviation_test(levels: float = 10, tolerance: float = 0.05) -> Test:
    """Cut if more than the share `tolerance` of the pixels are over `levels` from the block's mean."""
    return lambda block: bool((np.abs(block - block.mean()) > levels).mean() > tolerance)


def contrast_test(threshold: float) -> Test:
    """Cut unless max - min is below the threshold."""
    return lambda block: bool(np.ptp(block) >= threshold)


def padded(image: ArrayLike, side: int) -> Floats:
    """Edges repeated, up to a multiple of `side`."""
    pixels = np.asarray(image, float)
    if pixels.ndim != 2 or not pixels.size or not np.isfinite(pixels).all():
        raise InputError(f"An image must be a table of finite grey levels, not an array of shape {pixels.shape}.")
    return np.pad(pixels, [(0, -length % side) for length in pixels.shape], "edge")


def _walk(shape: tuple[int, ...], largest: int, smallest: int, cut: Callable[[Leaf], bool]) -> Iterator[Leaf]:
    def leaves(top: int, left: int, side: int) -> Iterator[Leaf]:
        if side > smallest and cut((top, left, side)):
            for down, right in np.ndindex(2, 2):
                yield from leaves(top + down * side // 2, left + right * side // 2, side // 2)
        else:
            yield top, left, side

    if largest % smallest or (largest // smallest).bit_count() != 1:
        raise InputError(f"The largest block, {largest}, must be the smallest, {smallest}, times a power of two.")
    for top in range(0, shape[0], largest):
        for left in range(0, shape[1], largest):
            yield from leaves(top, left, largest)


def quadtree(
    image: ArrayLike, test: Test, largest: int = 32, smallest: int = 8
) -> tuple[list[Leaf], list[bool], Floats]:
    """Cut blocks into quadrants while they fail the test.

    Returns the leaves, the split map (one bit per decision), and each leaf averaged down to one smallest frame.
    """
    pixels, cuts = padded(image, largest), list[bool]()

    def block(top: int, left: int, side: int) -> Floats:
        return pixels[top : top + side, left : left + side]

    def cut(leaf: Leaf) -> bool:
        cuts.append(test(block(*leaf)))
        return cuts[-1]

    leaves = list(_walk(pixels.shape, largest, smallest, cut))
    frames = [
        block(*leaf).reshape(smallest, -1, smallest, leaf[2] // smallest).mean(axis=(1, 3)).ravel() for leaf in leaves
    ]
    return leaves, cuts, np.array(frames)


def enlarge(frame: Floats, side: int) -> Floats:
    """f = (1-t)(1-u) f1 + t(1-u) f2 + t u f3 + (1-t) u f4. Samples sit at their cells' centres;
    the rim is extrapolated.
    """
    size = len(frame)
    places = (np.arange(side) + 0.5) * size / side - 0.5
    below = np.clip(np.floor(places), 0, size - 2).astype(int)
    t = (places - below)[:, np.newaxis]
    weights = (1 - t) * np.eye(size)[below] + t * np.eye(size)[below + 1]
    return np.asarray(weights @ frame @ weights.T)


def reassemble(frames: Floats, cuts: list[bool], shape: tuple[int, ...], largest: int) -> Floats:
    """The reverse of `quadtree`."""
    smallest, decisions = math.isqrt(frames.shape[1]), iter(cuts)
    image = padded(np.zeros(shape), largest)
    for (top, left, side), frame in zip(
        _walk(image.shape, largest, smallest, lambda _: next(decisions)), frames, strict=True
    ):
        image[top : top + side, left : left + side] = enlarge(frame.reshape(smallest, smallest), side)
    return image[: shape[0], : shape[1]]


@dataclass(frozen=True)
class Compressed:
    """Hidden value j of a frame is low[j] + step[j] code."""

    codes: Floats
    low: Floats
    step: Floats
    cuts: list[bool]
    shape: tuple[int, ...]


@dataclass
class Codec:
    """Split, encode, decode and reassemble grey images of 0 to 255. Train it on the most detailed image at hand.

    q: values kept of each frame. largest: the side of the largest block; `frame` turns the split off.
    code_bits: the length of each kept value, or None to keep it exact. Learned: `network`.
    """

    q: int = 5
    frame: int = 8
    largest: int = 32
    test: Test = deviation_test()  # noqa: RUF009 - a function is immutable
    activation: str = "linear"
    code_bits: int | None = 8
    network: Network | None = None

    def _trained(self) -> Network:
        if self.network is None:
            raise InputError("The codec has no network yet. Call fit first.")
        return self.network

    def fit(self, image: ArrayLike) -> Self:
        self.network = autoencoder(
            quadtree(image, self.test, self.largest, self.frame)[2] / 128 - 1, self.q, self.activation
        )
        return self

    def encode(self, image: ArrayLike) -> Compressed:
        _, cuts, frames = quadtree(image, self.test, self.largest, self.frame)
        hidden = self._trained().forward(frames.T / 128 - 1).outputs[1].T
        low, span = hidden.min(axis=0), np.ptp(hidden, axis=0)
        step = np.where(span > 0, span, 1.0) / (2 ** (self.code_bits or 1) - 1)
        return Compressed(
            np.rint((hidden - low) / step) if self.code_bits else (hidden - low) / step,
            low,
            step,
            cuts,
            np.shape(image),
        )

    def decode(self, compressed: Compressed) -> Floats:
        decoder = self._trained().layers()[1]
        frames = (compressed.low + compressed.step * compressed.codes) @ decoder[:, 1:].T + decoder[:, 0]
        return np.clip(reassemble(128 * (frames + 1), compressed.cuts, compressed.shape, self.largest), 0, 255)

    def ratio(self, compressed: Compressed) -> float:
        """The true ratio for 8-bit pixels: it counts the codes, the split map,
        and the decoder and the scales as 32-bit floats.
        """
        floats = self._trained().layers()[1].size + 2 * len(compressed.low)
        return (
            8
            * math.prod(compressed.shape)
            / (compressed.codes.size * (self.code_bits or 64) + len(compressed.cuts) + 32 * floats)
        )

    def to_graph(self) -> Graph:
        """From a frame's pixels / 128 - 1 to their restoration."""
        return self._trained().to_graph()
