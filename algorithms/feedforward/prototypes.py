"""Networks that start from prototypes on the unit sphere: each hidden neuron is active on a cap around its own."""

import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.network import Network
from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Ints


def project_on_sphere(x: ArrayLike, radius: float) -> Floats:
    """[x / r, sqrt(1 - |x|**2 / r**2)]. The radius must be at least the length of every row."""
    scaled = np.asarray(x, float) / radius
    rest = 1 - np.square(scaled).sum(axis=1)
    if rest.min() < -1e-9:
        raise InputError(f"Row {rest.argmin() + 1} is longer than the radius {radius:g}.")
    return np.column_stack([scaled, np.sqrt(np.maximum(rest, 0))])


def _caps(prototypes: Floats, alpha: float) -> Floats:
    """W_ij = alpha p_ij and W_i0 = -alpha beta_i, where beta_i is the cosine of half the angle to the nearest other."""
    units = prototypes / np.linalg.norm(prototypes, axis=1, keepdims=True)
    nearest = (units @ units.T - 3 * np.eye(len(units))).max(axis=1)
    beta = np.clip(np.sqrt(np.clip((1 + nearest) / 2, 0, 1)), 1e-3, 1 - 1e-6)
    return alpha * np.column_stack([-beta, units])


def prototype_classifier(prototypes: Floats, classes: Ints, alpha: float = 1.1, gamma: float = 1.1) -> Network:
    """A sigmoid output per class, with the weight gamma from its own prototypes and a bias of -1."""
    members = classes == np.arange(classes.max() + 1)[:, np.newaxis]
    network = Network.layered((prototypes.shape[1], len(prototypes), len(members)), "sigmoid", "sigmoid")
    return network.with_layers([_caps(prototypes, alpha), np.column_stack([-np.ones(len(members)), gamma * members])])


def learn_prototype_values(
    x: Floats, d: Floats, count: int, rng: Generator, sweeps: int = 10, rate: float = 0.3
) -> tuple[Floats, Floats]:
    """From `count` random rows: where the nearest prototype's value F_i is not d, p_i += xi (x - p_i), F_i += xi (d -
    F_i).

    xi falls linearly from `rate` to 0.
    """
    chosen = rng.choice(len(x), count, replace=False)
    prototypes, values = x[chosen].astype(float), d[chosen].astype(float)
    for xi, k in zip(np.linspace(rate, 0, sweeps * len(x)), rng.integers(len(x), size=sweeps * len(x)), strict=True):
        i = np.square(prototypes - x[k]).sum(axis=1).argmin()
        if values[i] != d[k]:
            prototypes[i] += xi * (x[k] - prototypes[i])
            values[i] += xi * (d[k] - values[i])
    return prototypes, values


def prototype_regressor(prototypes: Floats, values: Floats, alpha: float = 6.0) -> Network:
    """One linear output whose weights are the prototypes' values, with no bias."""
    network = Network.layered((prototypes.shape[1], len(prototypes), 1), "sigmoid")
    return network.with_layers([_caps(prototypes, alpha), np.concatenate([[0.0], values])])
