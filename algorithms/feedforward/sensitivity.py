"""How a network's outputs depend on its inputs, and which inputs it can do without."""

import warnings
from collections.abc import Callable
from typing import Literal

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.settings import check_choice
from neurosil.core.records import Floats, Ints


def input_jacobians(network: Network, x: Floats) -> Floats:
    """S_ki = dy_k/dx_i for each row, shaped (row, k, i). For one hidden layer, diag(f'(u2)) W2 diag(f'(u1)) W1."""
    signals, jacobians = network.forward(x.T), []
    for seed in np.eye(network.sizes[-1]):
        errors = {0: np.zeros(x.T.shape), len(network.activations): np.outer(seed, np.ones(len(x)))}
        network.backward(signals, errors)
        jacobians.append(errors[0].T)
    return np.stack(jacobians, axis=1)


def sensitivities(
    network: Network,
    x: Floats,
    norm: Literal["euclidean", "absolute", "maximum"] = "euclidean",
    scaling: Literal["none", "range", "relative"] = "none",
) -> Floats:
    """S_ki over the rows, as sqrt(mean S**2), mean |S| or max |S|.

    "range" first multiplies by the range of x_i over that of y_k, and "relative" by x_i / y_k. Zero denominators are
    skipped, with a warning.
    """
    check_choice("norm", norm, ("euclidean", "absolute", "maximum"))
    check_choice("scaling", scaling, ("none", "range", "relative"))
    s = np.ma.array(np.abs(input_jacobians(network, x)))
    if scaling != "none":
        above, below = (a if scaling == "relative" else np.ptp(a, axis=0, keepdims=True) for a in (x, network(x)))
        if not below.all():
            warnings.warn(f"Skipped {(below == 0).sum()} zero denominator(s).", stacklevel=2)
        s = s * np.abs(above)[:, np.newaxis] / np.ma.masked_equal(np.abs(below), 0)[:, :, np.newaxis]
    combined = (
        s.max(axis=0) if norm == "maximum" else s.mean(axis=0) if norm == "absolute" else (s**2).mean(axis=0) ** 0.5
    )
    return np.asarray(combined.filled(0))


def important_inputs(importance: Floats, gap: float = 0.25, ceiling: float = 0.5) -> Ints:
    """Sort F_i = max_k S_ki and cut at the largest step, if that is over `gap` times the largest F.

    Only inputs under `ceiling` times the largest F can go, or one dominant input would push out all the others.
    """
    order = np.argsort(-importance, kind="stable")
    ranked = importance[order]
    steps = -np.diff(ranked) * (ranked[1:] < ceiling * ranked[0])
    return np.sort(order[: steps.argmax() + 1] if len(steps) and steps.max() > gap * ranked[0] else order)


def prune_inputs(
    fit: Callable[[Floats], Network], x: Floats, gap: float = 0.25, ceiling: float = 0.5
) -> tuple[Ints, Network]:
    """Train, rank, drop and train again until no input goes. `fit` trains on the columns that it is given."""
    kept = np.arange(x.shape[1])
    while True:
        network = fit(x[:, kept])
        still = important_inputs(sensitivities(network, x[:, kept], scaling="range").max(axis=0), gap, ceiling)
        if len(still) == len(kept):
            return kept, network
        kept = kept[still]


def noise_sensitivity(network: Network, x: Floats) -> float:
    """R = (1/N) sum over rows of |J|_F**2: the power of the outputs' change per unit of small input noise."""
    return float(np.square(input_jacobians(network, x)).sum() / x.shape[1])


def jacobian_penalised_cost(network: Network, x: Floats, d: Floats, alpha: float) -> float:
    """L = sum |d - y|**2 + alpha R. Training with input noise of variance alpha / N minimises it with no Jacobians."""
    return float(np.square(network(x) - d.reshape(len(x), -1)).sum()) + alpha * noise_sensitivity(network, x)
