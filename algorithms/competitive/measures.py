"""How a winner is picked, how well a codebook fits, and the normalisations that the dot product needs."""

import math

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist

from neurosil.core.errors import InputError
from neurosil.core.evaluate import row_chunks
from neurosil.core.records import Floats, Ints

METRICS = ("euclidean", "dot", "cityblock", "chebyshev", "cosine")


def separations(x: Floats, weights: Floats, metric: str = "euclidean") -> Floats:
    """For each row and unit: sum (x - W)**2, -x'W, sum |x - W| or max |x - W|. The least wins under each.

    "cosine" is the dot product with weights of unit length.
    """
    if metric in ("dot", "cosine"):
        return -x @ (directions(weights) if metric == "cosine" else weights).T
    return cdist(x, weights, "sqeuclidean" if metric == "euclidean" else metric)


def _screened(x: Floats, weights: Floats) -> tuple[Ints, NDArray[np.bool_]]:
    """Each row's least |W|**2 - 2 x'W in single precision, and whether its lead is more than rounding can explain."""
    origin, found, sure = weights.mean(axis=0), np.empty(len(x), np.int64), np.empty(len(x), bool)
    squares = np.vecdot(weights - origin, weights - origin)
    columns = np.vstack([2 * (origin - weights).T, squares]).astype(np.float32)
    for rows in row_chunks(len(x), 16 * max(weights.shape)):
        points = np.ones((len(x[rows]), len(columns)), np.float32)
        np.subtract(x[rows], origin, out=points[:, :-1], casting="same_kind")
        table = points @ columns
        best = np.arange(len(table)), table.argmin(axis=1)
        least, table[best] = table[best], np.inf
        size = np.vecdot(points[:, :-1], points[:, :-1]) + 2 * squares.max() + 1e-30
        found[rows], sure[rows] = best[1], table.min(axis=1) - least > (len(columns) + 4) * 2.0**-23 * size
    return found, sure


def winners(x: Floats, weights: Floats, metric: str = "euclidean") -> Ints:
    """w = argmin_i d(x, W_i) for each row. The lowest index wins a tie."""
    found, sure = np.empty(len(x), np.int64), np.zeros(len(x), bool)
    if metric == "euclidean":
        with np.errstate(over="ignore", invalid="ignore"):
            found, sure = _screened(x, weights)
    doubtful = np.flatnonzero(~sure)
    for part in row_chunks(len(doubtful), len(weights)):
        found[doubtful[part]] = separations(x[doubtful[part]], weights, metric).argmin(axis=1)
    return found


def quantisation_error(x: Floats, weights: Floats, *, squared: bool = True) -> float:
    """E = (1/p) sum |x - W_w|**2, or the mean of |x - W_w|."""
    gaps = x - weights[winners(x, weights)]
    squares = np.vecdot(gaps, gaps)
    return float(np.mean(squares if squared else np.sqrt(squares)))


def energy(x: Floats, weights: Floats, shares: Floats) -> float:
    """E = 1/2 sum_k sum_i G_ki |x_k - W_i|**2. With G frozen, the Kohonen rule descends it."""
    return float((shares * separations(x, weights)).sum() / 2)


def principal_axes(x: Floats, count: int) -> tuple[Floats, Floats]:
    """The directions of most variance, as rows, and the deviation along each. Any that the data lacks are zero."""
    centred, axes = x - x.mean(axis=0), np.zeros((count, x.shape[1]))
    if len(x) < x.shape[1]:
        found = np.linalg.svd(centred, full_matrices=False)[2][:count]
    else:
        found = np.linalg.eigh(centred.T @ centred)[1].T[::-1][:count]
    # LAPACK's signs differ between machines.
    axes[: len(found)] = [axis * np.sign(axis[np.abs(axis).argmax()]) for axis in found]
    return axes, (centred @ axes.T).std(axis=0)


def directions(x: Floats) -> Floats:
    """x / |x| for each row; a row of zeros stays."""
    lengths = np.sqrt(np.vecdot(x, x))
    return x / np.where(lengths > 0, lengths, 1.0)[:, np.newaxis]


def unit_length(x: ArrayLike) -> Floats:
    """x / |x| for each row; a row of zeros is refused."""
    rows = np.asarray(x, float)
    if not (filled := rows.any(axis=1)).all():
        raise InputError(f"Row {filled.argmin() + 1} is all zeros, so it has no direction.")
    return directions(rows)


def onto_sphere(x: ArrayLike, longest: float | None = None) -> tuple[Floats, float]:
    """Rows of unit length that keep their size: x / longest, then sqrt(1 - sum x_j**2) as one more coordinate.

    Also returns `longest`, by default the length of the longest row, to be given again for later rows.
    """
    rows = np.asarray(x, float)
    lengths = np.linalg.norm(rows, axis=1)
    longest = (float(lengths.max()) or 1.0) if longest is None else longest
    if lengths.max() > longest:
        raise InputError(f"Row {lengths.argmax() + 1} has length {lengths.max():g}, over the limit of {longest:g}.")
    return np.column_stack([rows / longest, np.sqrt(1 - np.square(lengths / longest))]), longest


def length_moments(size: int, mean: float, variance: float, third: float, fourth: float) -> tuple[float, float]:
    """The mean sqrt(a N - b) and variance b of |x|, for a large number N of independent components.

    a = s2 + mu**2 and b = (4 mu**2 s2 - s2**2 + 4 mu mu3 + mu4) / (4 a), from a component's central moments.
    |x| strays eps from its mean with a chance of at most b / eps**2, so long vectors are all of nearly one length.
    """
    a = variance + mean**2
    b = (4 * mean**2 * variance - variance**2 + 4 * mean * third + fourth) / (4 * a)
    return math.sqrt(a * size - b), b
