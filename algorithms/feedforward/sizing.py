"""How large a network needs to be: counts, bounds and constructions. N inputs, K hidden neurons, M outputs."""

import itertools
import math
from collections.abc import Callable, Iterable

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.network import Network


def regions(hyperplanes: int, dimensions: int) -> int:
    """The most regions that m hyperplanes cut: R(m, N) = sum of C(m, i) for i = 0..N."""
    return sum(math.comb(hyperplanes, i) for i in range(dimensions + 1))


def segments(hyperplanes: int, dimensions: int) -> int:
    """The most pieces that they cut each other into: A(m, N) = m R(m - 1, N - 1)."""
    return hyperplanes and hyperplanes * regions(hyperplanes - 1, dimensions - 1)


def fewest_hyperplanes(clusters: int, dimensions: int) -> int:
    """The least m with R(m, N) >= clusters: a lower bound on the first hidden layer."""
    return next(m for m in itertools.count() if regions(m, max(dimensions, 1)) >= clusters)


def weight_count(inputs: int, hidden: int, outputs: int) -> int:
    """K (N + 1) + M (K + 1)."""
    return hidden * (inputs + 1) + outputs * (hidden + 1)


def vc_bounds(inputs: int, hidden: int, outputs: int, base: float = 2) -> tuple[int, float]:
    """2 floor(K/2) N <= h <= 2 Nw (1 + log Nn), for Nw weights and Nn neurons."""
    return 2 * (hidden // 2) * inputs, 2 * weight_count(inputs, hidden, outputs) * (
        1 + math.log(hidden + outputs, base)
    )


def patterns_needed(weights: int, *, sigmoidal: bool = True) -> int:
    """10 h, with h about Nw for threshold neurons and 2 Nw for sigmoidal ones."""
    return 10 * weights * (2 if sigmoidal else 1)


def first_hidden_size(inputs: int, outputs: int) -> int:
    """sqrt(N M)."""
    return round(math.sqrt(inputs * outputs))


def kolmogorov_size(inputs: int) -> int:
    """2N + 1 units can represent any continuous function."""
    return 2 * inputs + 1


def kolmogorov_network(inputs: int, outputs: int, activation: str = "tanh") -> Network:
    """z_k = sum_j A_kj psi(x_j + b_kj) + B_k for k = 1..2N+1, and y_i = sum_k C_ik g(z_k) + D_i.

    That is a masked network with one psi neuron per pair (k, j), whose input weight is fixed at 1.
    """
    units = kolmogorov_size(inputs)
    network = Network.layered((inputs, units * inputs, units, outputs), activation)
    first, second = network.links[0][:, 1:], network.links[1][:, 1:]
    own_input, own_unit = (
        np.tile(np.eye(inputs, dtype=bool), (units, 1)),
        np.repeat(np.eye(units, dtype=bool), inputs, axis=1),
    )
    return network.without(np.concatenate([first[~own_input], second[~own_unit]])).fix(first[own_input], 1.0)


def pulses(edges: ArrayLike, heights: ArrayLike, beta: float) -> Network:
    """The sum of heights_k [f(beta (x - a_k)) - f(beta (x - b_k))], for rows (a, b) of `edges` and the sigmoid f."""
    places = np.ravel(edges)
    hidden = beta * np.column_stack([-places, np.ones(len(places))])
    network = Network.layered((1, len(places), 1), "sigmoid")
    return network.with_layers([hidden, np.concatenate([[0], np.outer(np.asarray(heights), [1, -1]).ravel()])])


def bump(low: ArrayLike, high: ArrayLike, beta: float) -> Network:
    """About 1 inside the box from `low` to `high`: a ridge along each axis,
    and a threshold that only their crossing passes.
    """
    count = np.size(low)
    hidden = beta * np.column_stack([-np.concatenate([low, high]), np.tile(np.eye(count), (2, 1))])
    output = beta * np.concatenate([[0.5 - count], np.ones(count), -np.ones(count)])
    return Network.layered((count, 2 * count, 1), "sigmoid", "sigmoid").with_layers([hidden, output])


def smallest_passing(sizes: Iterable[int], error_of: Callable[[int], float], acceptable: float) -> int | None:
    """Train each size in turn, smallest first, and return the first whose error is acceptable; None if none is."""
    return next((size for size in sorted(sizes) if error_of(size) <= acceptable), None)
