"""Separation with f fitted to each output, so that nobody need know beforehand what the sources are like.

The best f for a source of density p is its score, -p'/p. Its least-squares fit by a few functions b needs no estimate
of p: the coefficients are <b b'>^-1 <db/dy> (Pham and Garat, 1997). Here y has one column per sample.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self, TypeAlias

import numpy as np

from neurosil.algorithms.hebbian.mixing import dependence
from neurosil.algorithms.optimise import Result
from neurosil.core.records import Floats

#: Chooses an f for each output, and gives <f(y) y'> and each one's contrast.
Fit: TypeAlias = Callable[[Floats], tuple[Floats, Floats]]

_TERMS = 5
# Keeps the fit finite for a signal of two or three levels, on which the functions coincide.
_RIDGE = 1 + np.diag([0, 1e-4, 1e-3, 1e-3, 1e-3])
_FLOOR = 1e-12 * np.eye(_TERMS)  # and for a silent one
_LONGEST_TURN = 0.4
_ROUGH_SAMPLES_PER_OUTPUT, _ROUGH_STEPS = 500, 40
_VALUES_IN_CACHE = 1 << 15
_TRIAL_TURNS = np.array([[[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in np.arange(16) * np.pi / 32])


def spread_sample(y: Floats, count: int) -> Floats:
    """At most `count` columns from all over y. Steps of the golden ratio fall in with no period of a signal."""
    if y.shape[1] <= count:
        return y
    return y.take((np.arange(count) * 0.6180339887498949 % 1 * y.shape[1]).astype(int), axis=1)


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


def fitted_scores(y: Floats) -> tuple[Floats, Floats]:
    scores = Scores.of(y)
    return scores.products, scores.contrast


def cumulant_scores(y: Floats) -> tuple[Floats, Floats]:
    """f = -skewness y**2 / 2 - kurtosis y**3 / 6. It is far less exact than a fitted f, but has no false optima."""
    squares = y * y
    third, fourth = squares @ y.T / y.shape[1], (squares * y) @ y.T / y.shape[1]
    skewness, kurtosis = third.diagonal(), fourth.diagonal() - 3
    return (third.T * (skewness / -2) + fourth.T * (kurtosis / -6)).T, skewness**2 / 2 + kurtosis**2 / 6 + 1e-6


def rotate(z: Floats, start: Floats, scores: Fit, max_iter: int, tol: float) -> Result:
    """Cardoso's rule on white signals z, averaged over them, with g(y) = y: dW = eta (F' - F) W.

    Each pair of outputs turns at Newton's rate, 1 / the sum of their contrasts, cut while its turns swing to and fro.
    It stops when no pair turns by more than `tol` radians, or than a third of what the samples can resolve.
    The history is the largest turn.
    """
    n, samples = z.shape
    result, identity = Result(start, 0.0), np.eye(n)
    gain, last = np.ones((n, n)), np.zeros((n, n))
    for _ in range(max_iter):
        products, contrast = scores(result.weights.astype(z.dtype) @ z)
        stiffness = contrast + contrast[:, np.newaxis]
        turn = (products.T - products) / stiffness
        gain = np.where(turn * last < -0.5 * last * last, gain / 2, np.minimum(1.2 * gain, 1))
        last, turn = turn, gain * turn
        result.history.append(float(np.abs(turn).max()))
        turn *= _LONGEST_TURN / max(result.history[-1], _LONGEST_TURN)
        # Cayley's form of the step keeps W orthogonal, so the rule's whitening term stays zero.
        result.weights = np.asarray(np.linalg.solve(identity - turn / 2, (identity + turn / 2) @ result.weights))
        if (np.abs(turn) <= np.maximum(tol, 0.3 / np.sqrt(samples * stiffness))).all():
            result.reason = "converged"
            break
    return result


def escaping(descend: Callable[[Floats], Result], z: Floats, start: Floats) -> Result:
    """Descend from the rotation `start`, and again from wherever dependent outputs can be turned to do far better.

    Two like sources in equal parts are an equilibrium of every law, and sources of a few levels have stable false ones.
    """
    sample, best = spread_sample(z, 2000), descend(start)
    for _ in range(len(z)):
        y = best.weights @ sample
        links = dependence(y.T)
        escape = _escape(y, links)
        if escape is None:
            break
        other = descend(nearest_rotation(escape @ best.weights))
        if np.square(dependence((other.weights @ sample).T)).sum() >= 0.99 * np.square(links).sum():
            break
        best = replace(other, history=best.history + other.history)
    return best


def unresolved_pair(unmixing: Floats, x: Floats, mean: Floats) -> list[int] | None:
    """The two most Gaussian outputs, if chance could have set the angle between them. x has one row per sample.

    The angle's variance is 1 / (samples * the sum of their contrasts). For true Gaussians that product is seldom 30.
    """
    for part in (spread_sample(x.T, 2000), x.T):
        y = unmixing @ (part - mean[:, np.newaxis])
        contrast = Scores.of(y / (y.std(axis=1, keepdims=True) + 1e-12)).contrast
        pair = np.argsort(contrast)[:2]
        if len(pair) < 2 or contrast[pair].sum() * y.shape[1] > 30:
            return None
    return sorted(pair.tolist())


def nearest_rotation(matrix: Floats) -> Floats:
    left, _, right = np.linalg.svd(matrix)
    return left @ right


def _escape(y: Floats, links: Floats) -> Floats | None:
    escape, free = np.eye(len(y)), np.ones(len(y), bool)
    for i in np.argsort(-links.max(axis=1)):
        pair = [i, links[i].argmax()]
        if links[*pair] > 0.1 and free[pair].all():
            trials = dependence((_TRIAL_TURNS @ y[pair]).mT)[:, 0, 1]
            if trials.min() < 0.7 * trials[0]:
                escape[np.ix_(pair, pair)], free[pair] = _TRIAL_TURNS[trials.argmin()], False
    return None if free.all() else escape


def rough_rotation(z: Floats, start: Floats) -> Floats:
    """A rotation that nearly separates z. Most steps go on this, and a sample of the columns does for it."""
    sample = spread_sample(z, _ROUGH_SAMPLES_PER_OUTPUT * len(z))
    sample = sample - sample.mean(axis=1, keepdims=True)
    powers, axes = np.linalg.eigh(sample @ sample.T / sample.shape[1])
    if powers[0] < 1e-3:  # the sample has missed a rare source
        return rotate(z, start, cumulant_scores, _ROUGH_STEPS, 0.02).weights
    whitening = axes / np.sqrt(powers) @ axes.T
    return nearest_rotation(rotate(whitening @ sample, start, cumulant_scores, _ROUGH_STEPS, 0.02).weights @ whitening)
