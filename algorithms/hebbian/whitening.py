"""Whitening that keeps a source which is 1e-10 of the others."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.linalg import qr

from neurosil.core.records import Floats


@dataclass(frozen=True)
class White:
    """Uncorrelated `signals` of unit variance, one per row: forth (x - mean). `back` undoes `forth`."""

    signals: Floats
    forth: Floats
    back: Floats
    mean: Floats
    #: Each column's standard deviation, or 1 if it is constant.
    scale: Floats

    @classmethod
    def of(cls, x: Floats, most: int | None = None) -> Self:
        """Directions that hold only rounding error are dropped, and then all but the `most` strongest."""
        centred = np.subtract(x.T, x[0, :, np.newaxis], order="C")
        centred -= (shift := centred.mean(axis=1, keepdims=True))
        covariance, mean = centred @ centred.T / len(x), x[0] + shift[:, 0]
        varies = covariance.diagonal() > 0
        scale = np.sqrt(np.where(varies, covariance.diagonal(), 1))
        _, powers, axes = np.linalg.svd(covariance / np.outer(scale, scale))
        sizes = np.sqrt(powers)
        if powers[-1] < 1e-8:
            # The covariance squares every ratio, and so has lost the weak directions. QR is slower, but does not.
            triangle = qr(centred.T / scale, mode="raw", check_finite=False, overwrite_a=True)[1]
            _, sizes, axes = np.linalg.svd(triangle / np.sqrt(len(x)), full_matrices=False)
        rounding = 1e-15 * np.abs(axes) @ (100 + varies * np.abs(mean) / scale)
        kept = np.flatnonzero(sizes > rounding)[:most]
        # Constant input still gives one output, of zeros.
        sizes, axes = (sizes[kept], axes[kept]) if len(kept) else (np.ones(1), axes[:1])
        forth = axes / sizes[:, np.newaxis] / scale
        return cls(forth @ centred, forth, (axes * scale).T * sizes, mean, scale)


def tamed(z: Floats) -> tuple[Floats, Floats]:
    """White signals z with their few wildest samples drawn in, and white again; and the matrix from z to them.

    One click in a recording can outweigh all its other samples in a fourth moment. Drawing it in along its own
    direction keeps what it says about a source that really is spiky.
    """
    forth = np.eye(len(z))
    for _ in range(4):  # each whitening shows how far out the samples that dominated the last one still are
        squared = np.einsum("ij,ij->j", z, z)
        if (squared.max() - len(z)) ** 2 < 0.3 * z.shape[1]:
            break
        limit = np.quantile(squared, 0.997, method="lower")
        if not 0 < 3 * limit < squared.max():
            break
        white = White.of((z * np.sqrt(limit / np.maximum(squared, limit))).T)
        if len(white.signals) < len(z):
            break
        z, forth = white.signals, white.forth @ forth
    return z, forth
