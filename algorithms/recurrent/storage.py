"""Rules that store patterns in a Hopfield memory, and what it then holds. Patterns are rows of +-1."""

import warnings
from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy import sparse
from scipy.optimize import linprog
from scipy.special import erfc
from sklearn.exceptions import ConvergenceWarning

from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Ints


def bipolar(patterns: NDArray[np.generic]) -> Floats:
    """Rows of +-1 from rows of +-1 or of 0/1."""
    on = patterns == 1
    if not ((on | (patterns == -1)).all() or (on | (patterns == 0)).all()):
        found = ", ".join(f"{value:g}" for value in np.unique(patterns)[:5].astype(float))
        raise InputError(f"Patterns must hold only -1 and 1, or only 0 and 1, but these hold {found}.")
    return 2.0 * on - 1


def hamming_distances(first: ArrayLike, second: ArrayLike) -> Ints:
    """(N - x.y) / 2 between each row of one set and each of the other, in either coding."""
    x, y = (bipolar(np.atleast_2d(np.asarray(rows))) for rows in (first, second))
    return ((x.shape[1] - x @ y.T) / 2).astype(np.int64)


def lecture(x: Floats) -> Floats:
    """w_ij = sum_k x_i x_j with a zero diagonal: whole numbers."""
    return x.T @ x - len(x) * np.eye(x.shape[1])


def hebb(x: Floats) -> Floats:
    """W = X X' / N with a zero diagonal."""
    return lecture(x) / x.shape[1]


def projection(x: Floats) -> Floats:
    """W = X pinv(X), which solves W X = X."""
    return np.linalg.pinv(x) @ x


def iterative_projection(x: Floats) -> Floats:
    """From W = 0, for each pattern outside the span so far: e = W x - x;  W += e e' / (x'x - x'W x)."""
    w = np.zeros((x.shape[1], x.shape[1]))
    for pattern in x:
        e = w @ pattern - pattern
        if (remainder := -pattern @ e) > 1e-9 * len(pattern):
            w += np.outer(e, e) / remainder
    return w


def delta_projection(x: Floats, rate: float = 0.8, tolerance: float = 1e-10, sweeps: int = 10_000) -> Floats:
    """From W = 0, cycle over the patterns with W += (rate / N)(x - W x) x', until the errors are under `tolerance`."""
    w = np.zeros((x.shape[1], x.shape[1]))
    for _ in range(sweeps):
        for pattern in x:
            w += rate / len(pattern) * np.outer(pattern - w @ pattern, pattern)
        if np.abs(x @ w.T - x).max() < tolerance:
            break
    else:
        warnings.warn(
            f"The delta rule had not settled after {sweeps:,} sweeps. The rule projection gives its limit at once.",
            ConvergenceWarning,
            stacklevel=2,
        )
    return w


def linear_programme(x: Floats, *, symmetric: bool = False) -> Floats:
    """Weights with x_i sum_j W_ij x_j >= 1 for every pattern and neuron, and a zero diagonal.

    The book takes any solution. We take the one whose largest weight is least, which keeps the basins wide.
    """
    n = x.shape[1]
    margins = sparse.block_diag([sparse.coo_array(x[:, [i]] * x) for i in range(n)], "csc")
    rows, columns = np.nonzero(np.triu(np.ones((n, n)), 1) if symmetric else 1 - np.eye(n))
    terms = margins[:, rows * n + columns] + (margins[:, columns * n + rows] if symmetric else 0 * margins[:, rows])
    # Equally: weights within +-1 and the largest margin, one for each neuron unless symmetry ties them together.
    owners = np.ones((len(x) * n, 1)) if symmetric else sparse.kron(sparse.eye_array(n), np.ones((len(x), 1)))
    count = owners.shape[1]
    solution = linprog(
        [0] * len(rows) + [-1] * count,
        sparse.hstack([-terms, owners]),
        np.zeros(len(x) * n),
        bounds=[(-1, 1)] * len(rows) + [(0, None)] * count,
    )
    if not solution.success or solution.x[len(rows) :].min() < 1e-7:
        raise InputError("No weights make all these patterns stable. Two of them may differ in one bit only.")
    w = np.zeros((n, n))
    w[rows, columns] = solution.x[: len(rows)]
    return (w + w.T if symmetric else w) / solution.x[len(rows) :, np.newaxis]


RULES: dict[str, Callable[[Floats], Floats]] = {
    "projection": projection,
    "hebb": hebb,
    "lecture": lecture,
    "iterative": iterative_projection,
    "delta": delta_projection,
    "lp": linear_programme,
    "lp-symmetric": lambda x: linear_programme(x, symmetric=True),
}


def crosstalk(x: Floats) -> Floats:
    """C_i of each stored pattern under Hebb's rule: minus x_i times the other patterns' share of its field.

    The bit flips if C > (N - 1) / N.
    """
    return (x.shape[1] - 1) / x.shape[1] - x * (x @ hebb(x))


def bit_error_rate(load: ArrayLike) -> Floats:
    """P(C > 1) = erfc(sqrt(N / (2p))) / 2 for random patterns at the load p / N. Errors avalanche above 0.138."""
    return erfc(np.sqrt(0.5 / np.asarray(load, float))) / 2


def error_free_capacity(neurons: int) -> float:
    """N / (2 ln N) random patterns."""
    return neurons / (2 * np.log(neurons))
