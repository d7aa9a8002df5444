"""The search for an unmixing matrix at Newton's rates, and out of false optima. Signals have one column per sample."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from neurosil.algorithms.hebbian.laws import Shape
from neurosil.algorithms.hebbian.mixing import dependence
from neurosil.algorithms.hebbian.scores import Scores
from neurosil.algorithms.optimise import Result
from neurosil.core.records import Floats

#: From the outputs to Newton's step, and the information that one sample gives about each entry of it.
type Newton = Callable[[Floats], tuple[Floats, Floats]]

_LONGEST_STEP = 0.4
_ROUGH_SAMPLES_PER_OUTPUT, _ROUGH_STEPS = 500, 40
_TRIAL_TURNS = np.array([[[np.cos(a), np.sin(a)], [-np.sin(a), np.cos(a)]] for a in np.arange(16) * np.pi / 32])


def spread_sample(y: Floats, count: int) -> Floats:
    """At most `count` columns from all over y. Steps of the golden ratio fall in with no period of a signal."""
    if y.shape[1] <= count:
        return y
    return y.take((np.arange(count) * 0.6180339887498949 % 1 * y.shape[1]).astype(int), axis=1)


def _cumulant_step(y: Floats) -> tuple[Floats, Floats]:
    """Cardoso's rule for white outputs, F' - F, with f = -skewness y**2 / 2 - kurtosis y**3 / 6 and g = y.

    That f is far less exact than a fitted one, but has no false optima.
    """
    squares = y * y
    third, fourth = y @ squares.T / y.shape[1], y @ (squares * y).T / y.shape[1]
    skewness, kurtosis = third.diagonal(), fourth.diagonal() - 3
    products, contrast = third * (skewness / 2) + fourth * (kurtosis / 6), skewness**2 / 2 + kurtosis**2 / 6 + 1e-6
    stiffness = contrast + contrast[:, np.newaxis]
    return (products.T - products) / stiffness, stiffness


def _fitted_step(y: Floats) -> tuple[Floats, Floats]:
    """The natural gradient, I - F, with fitted f and g = y. Near a solution the entries ij and ji of F depend on those
    of the step alone, through [[<f_i'>, 1], [1, <f_j'>]], and Newton's step divides by that.
    """
    scores = Scores.of(y)
    slope = 1 + scores.contrast
    determinant = np.outer(slope, slope) - 1
    step = (scores.products.T - slope * scores.products) / determinant
    np.fill_diagonal(step, 0)
    return step, determinant / slope


def _descend(z: Floats, start: Floats, newton: Newton, tidy: Shape, max_iter: int, tol: float) -> Result:
    """W <- tidy(W + step W) on the white signals z. An entry of the step is cut while it swings to and fro.

    It stops when none is over `tol`, or a third of what the samples can resolve. The history is the largest.
    """
    n, samples = z.shape
    result, gain, last = Result(start, 0.0), np.ones((n, n)), np.zeros((n, n))
    for _ in range(max_iter):
        step, stiffness = newton(result.weights.astype(z.dtype) @ z)
        gain = np.where(step * last < -0.5 * last * last, gain / 2, np.minimum(1.2 * gain, 1))
        last, step = step, gain * step
        result.history.append(float(np.abs(step).max()))
        step *= _LONGEST_STEP / max(result.history[-1], _LONGEST_STEP)
        result.weights = tidy(result.weights + step @ result.weights)
        if (np.abs(step) <= np.maximum(tol, 0.3 / np.sqrt(samples * stiffness))).all():
            result.reason = "converged"
            break
    return result


def unit_rows(w: Floats) -> Floats:
    return w / np.sqrt(np.vecdot(w, w))[:, np.newaxis]


def refine(z: Floats, start: Floats, max_iter: int, tol: float) -> Result:
    """From a rough separation of the white signals z to an exact one. The outputs need not stay uncorrelated,
    for over a finite time true sources never quite are.
    """
    return _descend(z, start, _fitted_step, unit_rows, max_iter, tol)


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

    The angle's variance is 1 / (samples * the sum of their contrasts). For true Gaussians that product is near 50,
    and grows with the number of outputs among which the search can choose.
    """
    for part in (spread_sample(x.T, 2000), x.T):
        y = unmixing @ (part - mean[:, np.newaxis])
        contrast = Scores.of(y / (y.std(axis=1, keepdims=True) + 1e-12)).contrast
        pair = np.argsort(contrast)[:2]
        if len(pair) < 2 or contrast[pair].sum() * y.shape[1] > 100 + 10 * len(y):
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
        return _descend(z, start, _cumulant_step, nearest_rotation, _ROUGH_STEPS, 0.02).weights
    whitening = axes / np.sqrt(powers) @ axes.T
    rough = _descend(whitening @ sample, start, _cumulant_step, nearest_rotation, _ROUGH_STEPS, 0.02)
    return nearest_rotation(rough.weights @ whitening)
