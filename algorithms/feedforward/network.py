"""A multilayer network as a function of one flat parameter vector, with its gradient."""

from collections.abc import Callable
from dataclasses import dataclass
from itertools import pairwise
from typing import TypeAlias

import numpy as np

from neurosil.core.functions import FUNCTIONS, FunctionName
from neurosil.core.records import Floats

#: Takes the outputs and the targets; gives the summed cost and its derivative by each output.
Cost: TypeAlias = Callable[[Floats, Floats], tuple[float, Floats]]
Layer: TypeAlias = tuple[Floats, Floats]

#: f'(u) of each trainable activation, given u and y = f(u).
SLOPES: dict[FunctionName, Callable[[Floats, Floats], Floats]] = {
    "tanh": lambda u, y: 1 - y * y,
    "sigmoid": lambda u, y: y * (1 - y),
    "relu": lambda u, y: np.sign(y),
    "gaussian": lambda u, y: -2 * u * y,
    "linear": lambda u, y: np.ones_like(y),
}


def squared_error(outputs: Floats, targets: Floats) -> tuple[float, Floats]:
    """E = 1/2 sum (y - d)**2."""
    error = outputs - targets
    return 0.5 * float(np.vdot(error, error)), error


def cross_entropy(scores: Floats, one_hot: Floats) -> tuple[float, Floats]:
    """E = -sum d log softmax(y)."""
    shifted = scores - scores.max(axis=0)
    weights = np.exp(shifted)
    totals = weights.sum(axis=0)
    return float(np.log(totals).sum() - np.vdot(one_hot, shifted)), weights / totals - one_hot


@dataclass(frozen=True)
class Network:
    """Layers of `sizes` neurons, inputs first. The output layer is linear.

    Samples are columns here: sums over a layer's few neurons then run along whole rows, which is much faster.
    """

    sizes: tuple[int, ...]
    activation: FunctionName

    def layers(self, parameters: Floats) -> list[Layer]:
        """Each layer's weights and bias, as views of `parameters`."""
        layers, start = [], 0
        for inputs, neurons in pairwise(self.sizes):
            end = start + inputs * neurons
            layers.append((parameters[start:end].reshape(neurons, inputs), parameters[end : end + neurons]))
            start = end + neurons
        return layers

    def random_start(self, rng: np.random.RandomState) -> Floats:
        """Weights of variance 1 / fan-in, which start standardised inputs off on the activation's slope."""
        spreads = [np.full((inputs + 1) * neurons, inputs**-0.5) for inputs, neurons in pairwise(self.sizes)]
        return np.asarray(rng.normal(scale=np.concatenate(spreads)))

    def forward(self, layers: list[Layer], x: Floats) -> tuple[list[Floats], list[Floats]]:
        """Each layer's sums u, and the signals y that enter it. The last sums are the outputs."""
        sums: list[Floats] = []
        signals: list[Floats] = []
        for weights, bias in layers:
            signals.append(FUNCTIONS[self.activation].apply(sums[-1]) if sums else x)
            sums.append(weights @ signals[-1])
            sums[-1] += bias[:, np.newaxis]
        return sums, signals

    def objective(self, parameters: Floats, x: Floats, d: Floats, cost: Cost, decay: float) -> tuple[float, Floats]:
        """(E + decay/2 sum W**2) per sample, and its gradient by back-propagation. Biases do not decay."""
        layers = self.layers(parameters.astype(x.dtype))
        sums, signals = self.forward(layers, x)
        total, delta = cost(sums[-1], d)
        gradient = np.empty_like(parameters)
        for k, (weight_slope, bias_slope) in reversed(list(enumerate(self.layers(gradient)))):
            weights = layers[k][0]
            total += 0.5 * decay * float(np.vdot(weights, weights))
            weight_slope[:] = delta @ signals[k].T + decay * weights
            bias_slope[:] = delta.sum(axis=1)
            if k:
                delta = (weights.T @ delta) * SLOPES[self.activation](sums[k - 1], signals[k])
        return total / x.shape[1], gradient / x.shape[1]
