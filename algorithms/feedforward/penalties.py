"""Penalties that are added to the cost. Those on weights spare the biases."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.network import Network, Signals
from neurosil.core.records import Floats


class Penalty(ABC):
    @abstractmethod
    def value(self, network: Network, weights: Floats, signals: Signals) -> float: ...

    @abstractmethod
    def gradient(self, network: Network, weights: Floats, signals: Signals) -> Floats:
        """For every link."""

    def stiffness(self, network: Network, weights: Floats) -> Floats:
        """A stand-in for the second derivative of each link that is never negative, for Levenberg-Marquardt."""
        return np.zeros(len(weights))


@dataclass(frozen=True)
class WeightDecay(Penalty):
    """gamma/2 sum W**2. Its gradient, like those of its subclasses, is `stiffness` times W."""

    gamma: float

    def value(self, network: Network, weights: Floats, signals: Signals) -> float:
        return self.gamma / 2 * self._size(network, weights * ~network.is_bias)

    def _size(self, network: Network, weights: Floats) -> float:
        return float(weights @ weights)

    def stiffness(self, network: Network, weights: Floats) -> Floats:
        return np.where(network.is_bias, 0.0, self.gamma)

    def gradient(self, network: Network, weights: Floats, signals: Signals) -> Floats:
        return self.stiffness(network, weights) * weights

    def shrink(self, network: Network, rate: float, threshold: float = 0.0) -> Network:
        """The book's separate step, W <- W (1 - rate stiffness). Weights that end below `threshold` are removed."""
        weights = network.weights * (1 - rate * self.stiffness(network, network.weights))
        small = (np.abs(weights) < threshold) & ~network.is_bias & ~network.fixed
        return network.with_parameters(weights[network.parameter_links]).without(small)


@dataclass(frozen=True)
class WeightElimination(WeightDecay):
    """gamma/2 sum W**2 / (1 + W**2), which shrinks small weights and spares large ones."""

    def _size(self, network: Network, weights: Floats) -> float:
        return float((weights**2 / (1 + weights**2)).sum())

    def stiffness(self, network: Network, weights: Floats) -> Floats:
        return np.asarray(self.gamma * ~network.is_bias / (1 + weights**2) ** 2)


@dataclass(frozen=True)
class NeuronElimination(WeightDecay):
    """gamma/2 sum Q / (1 + Q), with Q the sum of a neuron's squared weights, which removes whole weak neurons.

    The update `as_printed` in the book has the extra factor 1 + 2 (Q - W**2). It is not this gradient: use it
    only to `shrink`.
    """

    as_printed: bool = False

    def _size(self, network: Network, weights: Floats) -> float:
        q = np.concatenate([np.square(matrix).sum(axis=1) for matrix in network.layers(weights)])
        return float((q / (1 + q)).sum())

    def stiffness(self, network: Network, weights: Floats) -> Floats:
        squares = np.square(weights * ~network.is_bias)
        q = np.concatenate([np.repeat(matrix.sum(axis=1), matrix.shape[1]) for matrix in network.layers(squares)])
        return np.asarray(self.gamma * ~network.is_bias * (1 + 2 * self.as_printed * (q - squares)) / (1 + q) ** 2)


@dataclass(frozen=True)
class Chauvin(Penalty):
    """mu sum e(D**2) over hidden neurons and patterns, with de/d(D**2) = 1 / (1 + D**2)**n for n = 0, 1 or 2.

    D is a neuron's output less its mean over the patterns or, if not `centred`, the output itself.
    """

    mu: float
    n: int = 1
    centred: bool = True

    def _centre(self, v: Floats) -> Floats:
        return v - v.mean(axis=1, keepdims=True) if self.centred else v

    def value(self, network: Network, weights: Floats, signals: Signals) -> float:
        squares = (np.square(self._centre(v)) for v in signals.outputs[1:-1])
        return self.mu * sum(
            float((np.log1p(s) if self.n == 1 else s / (1 + s) ** (self.n // 2)).sum()) for s in squares
        )

    def gradient(self, network: Network, weights: Floats, signals: Signals) -> Floats:
        changes = {k: self._centre(v) for k, v in enumerate(signals.outputs[1:-1], start=1)}
        errors = {k: self._centre(2 * self.mu * change / (1 + change**2) ** self.n) for k, change in changes.items()}
        return network.link_sums(network.backward(signals, errors), signals.inputs)


PENALTIES: dict[str, Callable[[float], Penalty]] = {
    "decay": WeightDecay,
    "weight-elimination": WeightElimination,
    "neuron-elimination": NeuronElimination,
    "chauvin": Chauvin,
}
