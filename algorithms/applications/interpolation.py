"""Restoring what was not sampled, or was lost."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from neurosil.algorithms.applications.compression import padded
from neurosil.algorithms.feedforward.mlp import MLPRegressor
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats


def cyclic_expansion(x: ArrayLike) -> Floats:
    """(x1, x1 x2, x2, x2 x3, ..., xn, xn x1) of each row."""
    rows = np.atleast_2d(np.asarray(x, float))
    return np.stack([rows, rows * np.roll(rows, -1, axis=1)], axis=2).reshape(len(rows), -1)


@dataclass
class WaveformInterpolator:
    """An MLP from the `cyclic_expansion` of every `step`-th sample to the whole record.

    The signal must be smooth, and the sparse samples must meet the Nyquist condition. Learned: `mlp_`.
    """

    step: int = 8
    hidden: int = 18
    cycles: int = 1500

    def fit(self, records: ArrayLike) -> Self:
        full = np.asarray(records, float)
        self.mlp_ = MLPRegressor(self.hidden, weight_decay=0, max_iter=self.cycles, standardise=False, trainer="lbfgs")
        self.mlp_.fit(cyclic_expansion(full[:, :: self.step]), full)
        return self

    def predict(self, sparse: ArrayLike) -> Floats:
        return self.mlp_.predict(cyclic_expansion(sparse))

    def to_graph(self) -> Graph:
        """From the expanded samples to the record."""
        return self.mlp_.to_graph()


class ImageRegenerator:
    """Fills in pixels that are lost at the same places of every frame: those set in the square mask `damaged`.

    An MLP learns from one clean image to give the whole frame from the pixels that are left. Learned: `mlp_`.
    """

    _MOST_FRAMES = 3000

    def __init__(self, damaged: ArrayLike, hidden: int = 15) -> None:
        self.damaged, self.hidden = np.asarray(damaged, bool), hidden
        if self.damaged.ndim != 2 or len(set(self.damaged.shape)) != 1 or self.damaged.all():
            raise InputError("The mask of damaged pixels must be square, and leave some pixels.")

    def fit(self, image: ArrayLike) -> Self:
        # Frames at every offset are as good as those of the grid, and far more.
        windows = sliding_window_view(padded(image, len(self.damaged)), self.damaged.shape)
        stride = int(np.ceil(np.sqrt(windows.shape[0] * windows.shape[1] / self._MOST_FRAMES)))
        frames = windows[::stride, ::stride].reshape(-1, self.damaged.size)
        self.mlp_ = MLPRegressor(self.hidden, weight_decay=1.0, max_iter=300).fit(
            frames[:, ~self.damaged.ravel()], frames
        )
        return self

    def restore(self, image: ArrayLike) -> Floats:
        """The pixels that were not damaged stay as they are."""
        side, (height, width) = len(self.damaged), np.shape(image)
        lost = np.tile(self.damaged, (height // side + 1, width // side + 1))[:height, :width]
        # Padding repeats the edge, so a lost pixel there must not carry its value into the frame.
        pixels = padded(np.where(lost, np.asarray(image, float)[~lost].mean(), image), side)
        grid = pixels.reshape(-1, side, pixels.shape[1] // side, side).swapaxes(1, 2)
        guesses = self.mlp_.predict(grid[:, :, ~self.damaged].reshape(-1, (~self.damaged).sum()))
        return np.where(lost, guesses.reshape(grid.shape).swapaxes(1, 2).reshape(pixels.shape)[:height, :width], image)

    def to_graph(self) -> Graph:
        """From a frame's good pixels to the whole frame."""
        return self.mlp_.to_graph()
