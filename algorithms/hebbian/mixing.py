"""Mixtures x = A s, how well a network undoes them, and the feedback loop y = x - W y.

Signals have one row per sample. Where a matrix may have leading axes, they count separate networks.
"""

import numpy as np
import scipy
from numpy.typing import ArrayLike

from neurosil.core.errors import InputError
from neurosil.core.records import Floats


def performance_index(unmixing: Floats, mixing: Floats, deviations: ArrayLike = 1.0) -> Floats:
    """0 if y = B x is the sources in some order and scale, and 1 if every output has all alike.

    With G = |B A diag(deviations of s)|, PI = [sum_i (sum_j G_ij / max_j G_ij - 1) + the same of G'] / (2 n (n - 1)).
    """
    g = np.abs(unmixing @ mixing * np.atleast_1d(deviations)[..., np.newaxis, :])
    n = g.shape[-1]
    excess = sum((g.sum(axis) / g.max(axis) - 1).sum(axis=-1) for axis in (-1, -2))
    return np.asarray(excess) / (2 * n * max(n - 1, 1))


def matched_correlations(sources: Floats, outputs: Floats) -> Floats:
    """For each source, its |correlation| with an output of its own, under the best pairing."""
    n = sources.shape[1]
    table = np.abs(np.corrcoef(sources.T, outputs.T)[:n, n:])
    return table[scipy.optimize.linear_sum_assignment(table, maximize=True)]


def dependence(outputs: Floats) -> Floats:
    """For each pair of outputs, the largest |correlation| among their values and their magnitudes.

    It needs no sources. Independent signals give 0; two like sources in equal parts give 0.2 to 1, though uncorrelated.
    """
    n, centred = outputs.shape[-1], np.array(outputs.mT, order="C")
    centred -= centred.mean(axis=-1, keepdims=True)
    magnitudes = np.abs(centred)
    features = np.concatenate([centred, magnitudes - magnitudes.mean(axis=-1, keepdims=True)], axis=-2)
    products = features @ features.mT
    power = products.diagonal(axis1=-2, axis2=-1).copy()
    # A square wave's magnitude barely varies, so the faintest crosstalk would otherwise count as full dependence.
    power[..., n:] += 0.1 * power[..., :n]
    size = np.sqrt(np.where(power > 0, power, 1))
    table = np.abs(products) / size[..., np.newaxis] / size[..., np.newaxis, :]
    return table.reshape(*table.shape[:-2], 2, n, 2, n).max(axis=(-4, -2)) * (1 - np.eye(n))


def independence(outputs: Floats) -> float:
    """From 0 to 1: one less the mean, over the outputs, of the largest `dependence` on another.

    Chance alone costs about 2 / sqrt(rows).
    """
    return float(1 - dependence(outputs).max(axis=1).mean())


def feedforward_of(recurrent: Floats) -> Floats:
    """(I + Wr)^-1: the matrix by which the settled loop y = x - Wr y multiplies x."""
    return np.asarray(np.linalg.inv(np.eye(recurrent.shape[-1]) + recurrent))


def recurrent_of(feedforward: Floats) -> Floats:
    """Wr = W^-1 - I."""
    return np.linalg.inv(feedforward) - np.eye(feedforward.shape[-1])


def feedforward_slope(feedforward: Floats, recurrent_slope: Floats) -> Floats:
    """dW/dt = -W (dWr/dt) W, which turns any recurrent rule into a feedforward one."""
    return -feedforward @ recurrent_slope @ feedforward


def output_sensitivity(w: Floats, x: Floats) -> Floats:
    """dy_k / dW_ij = -Q_ki y_j with Q = (I + W)^-1, indexed [k, i, j]."""
    q = feedforward_of(w)
    return -np.multiply.outer(q, q @ x)


def loop_settles(w: Floats, *, clocked: bool = False) -> bool:
    """Whether real summers reach (I + W)^-1 x, for every one of the matrices given.

    Lagging ones do if all eigenvalues of I + W have positive real parts; clocked ones need all of W's under 1 in size.
    """
    values = np.linalg.eigvals(w)
    return bool((np.abs(values) < 1 if clocked else values.real > -1).all())


def lagging_loop(w: Floats, x: Floats, time_constants: float) -> Floats:
    """y after tau dy/dt = -y + x - W y has run from rest for so many time constants."""
    system = np.block([[-np.eye(len(w)) - w, x[:, np.newaxis]], [np.zeros(len(w) + 1)]])
    return scipy.linalg.expm(system * time_constants)[:-1, -1]


def clocked_loop(w: Floats, x: Floats, clocks: int) -> Floats:
    """y after y[k+1] = x - W y[k] has run from rest for so many clocks."""
    y = np.zeros(len(w))
    for _ in range(clocks):
        y = x - w @ y
    return y


def two_source_weights(mixing: ArrayLike, *, swapped: bool = False) -> Floats:
    """W12 = a12 / a22 and W21 = a21 / a11 give y = (a11 s1, a22 s2).

    Swapped, W12 = a11 / a21 and W21 = a22 / a12 give y = (a12 s2, a21 s1). A loop settles only if W12 W21 < 1.
    """
    a = np.asarray(mixing, float)
    if a.shape != (2, 2):
        raise InputError(f"The closed form is for a 2 x 2 mixing matrix, not one of shape {a.shape}.")
    a = a[:, ::-1] if swapped else a
    if not a.diagonal().all():
        raise InputError("This solution does not exist: an input has none of the source that its output should keep.")
    return a / a.diagonal() - np.eye(2)
