"""Principal components, exactly and by the rules of Oja and Sanger. Rows of x have zero mean; W has a row a neuron."""

from collections.abc import Callable

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.optimise import Result
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

#: From the number of neurons to a matrix of 0 and 1. Row i marks the neurons whose share of x neuron i subtracts.
type Rule = Callable[[int], Floats]

_MOMENTUM = 0.7
_LONGEST_STEP = 0.5
# A power under this share of the total is lost in the rounding of R.
_ROUNDING = 1e-14


def exact_pca(x: Floats, k: int) -> tuple[Floats, Floats]:
    """The k largest eigenvalues of R = X'X / p, and W, whose rows are their unit eigenvectors. Then y = W x."""
    values, vectors = np.linalg.eigh(x.T @ x / len(x))
    return values[::-1][:k], vectors.T[::-1][:k]


def reconstruction(r: Floats, w: Floats) -> Floats:
    """R W' (W R W')^-1, which takes y = W x to the best linear estimate of x. For principal components it is W'."""
    return r @ w.T @ np.linalg.pinv(w @ r @ w.T, hermitian=True)


def sanger(k: int) -> Floats:
    """dW = eta (y x' - tril(y y') W). The rows tend to the eigenvectors, in order."""
    return np.tri(k)


def oja(k: int) -> Floats:
    """dW = eta (y x' - y y' W). One neuron, dw = eta y (x - y w), finds the first eigenvector.

    Several find an orthonormal basis of the principal subspace.
    """
    return np.ones((k, k))


RULES: dict[str, Rule] = {"sanger": sanger, "oja": oja}


def _presented(w: Floats, x: Floats, subtracted: Floats) -> tuple[Floats, Floats]:
    """y as a column, and for each neuron what is left of x."""
    y = (w @ x)[:, np.newaxis]
    return y, x - subtracted @ (y * w)


def oja_rates(x: Floats, steps: int, gamma: float = 0.5) -> Floats:
    """eta(k) = 0.5 / (<x'x> k**gamma) for k = 1 to `steps`. The book has gamma from 0.5 to under 1."""
    return 0.5 / np.square(x).sum(axis=1).mean() / np.arange(1, steps + 1) ** gamma


def learn(rule: Rule, weights: ArrayLike, x: Floats, rates: Floats) -> Floats:
    """The book's recursion: one step for each rate, going round the rows of x."""
    w = np.array(weights, float, ndmin=2)
    subtracted = rule(len(w))
    with np.errstate(all="ignore"):
        for k, rate in enumerate(rates):
            y, left = _presented(w, x[k % len(x)], subtracted)
            w += rate * y * left
    if not np.isfinite(w).all():
        raise InputError("The weights overflowed. Lower the rates.")
    return w


def learn_self_paced(rule: Rule, w: Floats, power: Floats, x: Floats, slowing: Floats) -> None:
    """One step for each row, with a rate for each neuron. It changes w and `power` in place.

    Each of Sanger's neurons runs Oja's rule on a deflated input, so it takes Oja's rate from that input's running
    mean power: eta_i = 1 / (slowing power_i). With one rate for all, weak components would barely move. No rate
    exceeds 0.5 over the present power, so an outlier cannot throw the weights out.
    """
    subtracted = rule(len(w))
    for row, slow in zip(x, slowing, strict=True):
        y, left = _presented(w, row, subtracted)
        now = np.vecdot(left, left)[:, np.newaxis] + y * y
        power += 0.01 * (now - power)
        w += y / (np.maximum(slow * power, 2 * now) + 1e-300) * left


def lost_share(w: Floats, outputs: Floats) -> float:
    """<|x - W'y|**2> / <|x|**2>, given `outputs` = <y y'> / <|x|**2>."""
    return float(1 - 2 * outputs.trace() + np.vdot(outputs, w @ w.T))


def learn_averaged(rule: Rule, weights: Floats, r: Floats, max_iter: int, tol: float) -> Result:
    """Follow the rule's mean over all patterns, W R - tril(W R W') W for Sanger's, with momentum.

    Each neuron's rate is 1 / <y**2>. It stops once no mean change, at that rate, is longer than `tol`.
    The history is the `lost_share`.
    """
    w, velocity, subtracted = weights.copy(), np.zeros_like(weights), rule(len(weights))
    total = np.trace(r) or 1.0
    result = Result(w, 1.0)
    for _ in range(max_iter):
        correlation = w @ r / total
        outputs = correlation @ w.T
        change = correlation - (subtracted * outputs) @ w
        power, length = outputs.diagonal(), np.sqrt(np.vecdot(change, change))
        result.cost = lost_share(w, outputs)
        result.history.append(result.cost)
        result.effort.cycles += 1
        if (length <= tol * power + _ROUNDING).all():
            result.reason = "converged"
            break
        # Neurons that all subtract each other feel the strongest one's power, and so must share its rate.
        felt = power if rule is sanger else power.sum()
        velocity *= _MOMENTUM
        velocity += change / np.maximum(felt + _ROUNDING, length / _LONGEST_STEP)[:, np.newaxis]
        w += velocity
    return result
