"""Starting weights. Each takes a network and a random generator, and keeps the network's constraints.

nin is a layer's number of inputs, and Nh its number of neurons.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.random import Generator

from neurosil.algorithms.feedforward.network import Network
from neurosil.core.errors import InputError
from neurosil.core.records import Floats


def uniform(network: Network, rng: Generator, spread: float = 1.0) -> Network:
    """All weights uniform in +-spread."""
    return network.with_layers(rng.uniform(-spread, spread, matrix.shape) for matrix in network.layers())


def bottou(network: Network, rng: Generator, a: float = 2.38) -> Network:
    """Uniform in +-a / sqrt(nin). 2.38 suits the unipolar sigmoid, and sqrt(3) keeps a variance of 1."""
    return network.with_layers(rng.uniform(-a, a, m.shape) / np.sqrt(m.shape[1] - 1) for m in network.layers())


def _of_length(rng: Generator, shape: tuple[int, ...], length: float, bias: float) -> Floats:
    vectors = rng.uniform(-1, 1, (shape[0], shape[1] - 1))
    vectors *= length / np.linalg.norm(vectors, axis=1, keepdims=True)
    return np.column_stack([rng.uniform(-bias, bias, shape[0]), vectors])


def smieja(network: Network, rng: Generator) -> Network:
    """Each neuron's vector has the length 2 / sqrt(nin).

    Hidden biases are uniform in +-sqrt(nin) / 2, output ones 0.
    """
    roots = [np.sqrt(matrix.shape[1] - 1) for matrix in network.layers()]
    biases = [*(root / 2 for root in roots[:-1]), 0.0]
    return network.with_layers(
        _of_length(rng, m.shape, 2 / root, b) for m, root, b in zip(network.layers(), roots, biases, strict=True)
    )


def nguyen_widrow(network: Network, rng: Generator, factor: float = 1.0) -> Network:
    """Hidden vectors have the length B = factor Nh**(1/nin) and biases in +-B. Output weights are in +-0.5."""
    *hidden, output = network.layers()
    lengths = [factor * len(matrix) ** (1 / (matrix.shape[1] - 1)) for matrix in hidden]
    layers = [_of_length(rng, matrix.shape, length, length) for matrix, length in zip(hidden, lengths, strict=True)]
    return network.with_layers([*layers, rng.uniform(-0.5, 0.5, output.shape)])


def spherical(network: Network, rng: Generator, scale: float = 1.0, divisor: int | None = None) -> Network:
    """For two inputs in [-1, 1]: u_i = scale (r_i - x1 cos t_i - x2 sin t_i), so all neurons are active at the origin.

    r_i = 1 / (2 (i + 1)) and t_i = pi i / divisor, plus pi for even i; the divisor is Nh. Other weights are in +-0.1.
    """
    if network.sizes[0] != 2:
        raise InputError(f"The spherical start is for 2 inputs, not {network.sizes[0]}.")
    i = np.arange(network.sizes[1])
    angles = np.pi * i / (divisor or len(i)) + np.pi * (i % 2 == 0)
    first = scale * np.column_stack([0.5 / (i + 1), -np.cos(angles), -np.sin(angles)])
    return network.with_layers([first, *uniform(network, rng, 0.1).layers()[1:]])


def oja_subspace(x: Floats, neurons: int, rng: Generator, tolerance: float = 1e-3, sweeps: int = 100) -> Floats:
    """W <- W + eta (x - W h) h' with h = W'x, per pattern. The columns of W come to span the principal subspace.

    It stops when sum |h - W'W h|**2, or with as many neurons as inputs sum |x - W h|**2, is `tolerance` of sum |h|**2.
    """
    w, rate = rng.uniform(-0.1, 0.1, (x.shape[1], neurons)) / np.sqrt(neurons), 0.2 / np.square(x).sum(axis=1).max()
    for sweep in range(sweeps):
        for row in rng.permutation(x):
            h = row @ w
            w += rate / (1 + sweep / 5) * np.outer(row - w @ h, h)
        h = x @ w
        misfit = h - h @ w.T @ w if neurons < x.shape[1] else x - h @ w.T
        if np.square(misfit).sum() <= tolerance * np.square(h).sum():
            break
    return w


def hebbian(network: Network, rng: Generator, x: Floats) -> Network:
    """Each layer in turn is set by `oja_subspace` on what it reads, the bias input included."""
    for layer, size in enumerate(network.sizes[1:]):
        read, layers = network.forward(x.T).inputs[layer].T, network.layers()
        layers[layer] = oja_subspace(np.column_stack([np.ones(len(x)), read]), size, rng).T
        network = network.with_layers(layers)
    return network


#: Each takes the network, a generator and the training rows.
INITIALISERS: dict[str, Callable[[Network, Generator, Floats], Network]] = {
    "scaled": lambda network, rng, x: bottou(network, rng, np.sqrt(3)),
    "uniform": lambda network, rng, x: uniform(network, rng),
    "small": lambda network, rng, x: uniform(network, rng, 0.1),
    "bottou": lambda network, rng, x: bottou(network, rng),
    "smieja": lambda network, rng, x: smieja(network, rng),
    "nguyen-widrow": lambda network, rng, x: nguyen_widrow(network, rng),
    "spherical": lambda network, rng, x: spherical(network, rng),
    "hebb": hebbian,
    "keep": lambda network, rng, x: network,
}


@dataclass(frozen=True)
class Diagnosis:
    """Signs of a bad start. Neurons and rows are counted from 0."""

    #: First-layer neurons whose hyperplane has all the data on one side, and pairs that nearly coincide.
    missing: list[int]
    coincident: list[tuple[int, int]]
    #: Rows for which no first-layer sum is positive.
    inactive_rows: list[int]
    #: (layer, neuron) that are saturated on every row, and (row, output) saturated on the wrong side of the target.
    saturated: list[tuple[int, int]]
    opposed: list[tuple[int, int]]


def diagnose(
    network: Network, x: Floats, d: Floats | None = None, cosine: float = 0.999, margin: float = 0.02
) -> Diagnosis:
    """Saturated means within the share `margin` of the activation's range from one of its limits."""
    signals, first = network.forward(x.T), network.layers()[0]
    u, planes = signals.sums[0], first / np.maximum(np.linalg.norm(first, axis=1, keepdims=True), 1e-300)
    saturated, opposed = [], []
    for layer, (activation, y) in enumerate(zip(network.activations, signals.outputs[1:], strict=True)):
        if activation.limits:
            low, high = activation.limits
            at_limit = np.minimum(y - low, high - y) < margin * (high - low)
            saturated += [(layer, int(neuron)) for neuron in np.flatnonzero(at_limit.all(axis=1))]
            if d is not None and y is signals.outputs[-1]:
                opposed = [(int(k), int(m)) for k, m in np.argwhere(at_limit.T & (np.abs(y.T - d) > (high - low) / 2))]
    return Diagnosis(
        missing=np.flatnonzero((u.min(axis=1) > 0) | (u.max(axis=1) < 0)).tolist(),
        coincident=[(int(i), int(j)) for i, j in np.argwhere(np.triu(np.abs(planes @ planes.T) > cosine, 1))],
        inactive_rows=np.flatnonzero((u <= 0).all(axis=0)).tolist(),
        saturated=saturated,
        opposed=opposed,
    )
