"""A function f fitted to each output, so that nobody need know beforehand what the sources are like.

The best f for a source of density p is its score, -p'/p. Its least-squares fit by a few functions b needs no estimate
of p: the coefficients are <b b'>^-1 <db/dy> (Pham and Garat, 1997). Here y has one column per sample.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np

from neurosil.core.records import Floats

_TERMS = 5
# Keeps the fit finite for a signal of two or three levels, on which the functions coincide.
_RIDGE = 1 + np.diag([0, 1e-4, 1e-3, 1e-3, 1e-3])
_FLOOR = 1e-12 * np.eye(_TERMS)  # and for a silent one
_VALUES_IN_CACHE = 1 << 15


def _terms(y: Floats, steepness: Floats) -> Floats:
    """1, y, y**3, t and t**2 with t = tanh(a y). The cube serves flat densities, t peaked ones and t**2 skewed ones."""
    terms = np.empty((len(y), _TERMS, y.shape[1]), y.dtype)
    terms[:, 0], terms[:, 1] = 1, y
    np.multiply(y * y, y, out=terms[:, 2])
    np.square(np.tanh(steepness[:, np.newaxis] * y, out=terms[:, 3]), out=terms[:, 4])
    return terms


@dataclass(frozen=True)
class Scores:
    """The fitted score f_i of each of some outputs of zero mean and unit variance."""

    steepness: Floats
    coefficients: Floats
    #: <f'> - <f y>: 0 for a Gaussian, and the larger the easier an output is to tell from the others.
    contrast: Floats
    #: <f(y) y'>.
    products: Floats

    @classmethod
    def of(cls, y: Floats) -> Self:
        (n, samples), size = y.shape, max(_VALUES_IN_CACHE // len(y), 512)
        # tanh must bend where the bulk of the samples lie, which for spiky signals is far inside their deviation.
        steepness = 1.6 * samples / (np.abs(y).sum(axis=1) + 1e-6)
        gram, cross = np.zeros((n, _TERMS, _TERMS)), np.zeros((n * _TERMS, n))
        for first in range(0, samples, size):
            terms = _terms(part := y[:, first : first + size], steepness)
            gram += np.vecdot(terms[:, :, np.newaxis], terms[:, np.newaxis])  # several times faster than @ here
            cross += terms.reshape(n * _TERMS, -1) @ part.T
        gram /= samples
        slopes = np.zeros((n, _TERMS))
        slopes[:, 1], slopes[:, 2] = 1, 3 * gram[:, 1, 1]
        slopes[:, 3] = steepness * (1 - gram[:, 3, 3])
        slopes[:, 4] = 2 * steepness * (gram[:, 0, 3] - gram[:, 3, 4])
        coefficients = np.linalg.solve(gram * _RIDGE + _FLOOR, slopes[..., np.newaxis])[..., 0]
        products = (coefficients[:, np.newaxis] @ cross.reshape(n, _TERMS, n))[:, 0] / samples
        contrast = np.maximum(np.vecdot(coefficients, slopes) - products.diagonal(), 1e-6)
        return cls(steepness, coefficients, contrast, products)

    def evened(self, y: Floats) -> Floats:
        """y + (f(y) - y) / contrast. Its mean slope is at most 2 for any source, so one rate suits all outputs."""
        f = (self.coefficients[:, np.newaxis] @ _terms(y, self.steepness))[:, 0]
        return y + (f - y) / np.maximum(self.contrast, 0.1)[:, np.newaxis]
