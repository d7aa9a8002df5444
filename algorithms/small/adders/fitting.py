"""How the distance from the teacher bends with each weight and signal, and refitting with that knowledge."""

from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.core.records import Floats, Ints

#: Past so many free weights, only those of one neuron make up for each other.
_MOST_JOINT_WEIGHTS = 600
_REUSES, _HALVINGS = 3, 6
# Enough damping hides the rounding of single precision, which is twice as fast.
_DAMPING, _DAMPING_FOR_SINGLE = 0.03, 1e-4


@dataclass
class Block:
    """Links whose weights make up for each other, and the inverse of the distance's Hessian over them."""

    links: Ints
    inverse: Floats

    def pin(self, weights: Floats, k: int, value: float) -> None:
        """Optimal Brain Surgeon, for any value: set the weight of `links[k]`, and move the error onto the rest."""
        row = self.inverse[k].copy()
        weights[self.links] += (value - weights[self.links[k]]) / row[k] * row
        weights[self.links[k]] = value
        self.inverse -= np.outer(row / row[k], row)
        self.inverse[k] = self.inverse[:, k] = 0


@dataclass(frozen=True)
class Sensitivities:
    """Noise of variance v raises the distance by v / 2 times these, for each layer's inputs and for its sums."""

    inputs: list[Floats]
    sums: list[Floats]


def outputs_of(network: Network, practice: Practice) -> Floats:
    return network.forward(practice.x).outputs[-1]


def distance_of(network: Network, practice: Practice) -> float:
    return practice.distance(outputs_of(network, practice))


def sensitivities(network: Network, practice: Practice) -> Sensitivities:
    signals, depth = network.forward(practice.x), len(network.activations)
    inputs, sums = [np.full(size, 1e-12) for size in network.sizes[:-1]], [np.full(n, 1e-12) for n in network.sizes[1:]]
    for direction in practice.directions(signals.outputs[-1]):
        errors = {0: np.zeros_like(practice.x), depth: direction}
        for layer, delta in enumerate(network.backward(signals, errors)):
            inputs[layer] += np.square(errors[layer]).sum(axis=1)
            sums[layer] += np.square(delta).sum(axis=1)
    return Sensitivities(inputs, sums)


def blocks(network: Network, practice: Practice, price: float) -> list[Block]:
    """The Gauss-Newton Hessian is damped, since it holds only for moves that are small beside the price's root."""
    signals, free = network.forward(practice.x), network.present & ~network.fixed
    ones, depth = np.ones((1, practice.x.shape[1])), len(network.activations)
    damping = _DAMPING * np.sqrt(price)
    dtype = np.float32 if damping > _DAMPING_FOR_SINGLE else np.float64
    deltas = [network.backward(signals, {depth: pick}) for pick in practice.directions(signals.outputs[-1])]
    neurons = [
        (links[free[links]], read, free[links], [each[layer][i].astype(dtype) for each in deltas])
        for layer, read in enumerate(np.vstack([ones, v]).astype(dtype) for v in signals.inputs)
        for i, links in enumerate(network.links[layer])
        if free[links].any()
    ]
    groups = [neurons] if 0 < free.sum() <= _MOST_JOINT_WEIGHTS else [[neuron] for neuron in neurons]
    found = []
    for group in groups:
        links = np.concatenate([neuron[0] for neuron in group])
        hessian = damping * np.eye(len(links))
        for k in range(len(deltas)):
            jacobian = np.vstack([read[used] * delta[k] for _, read, used, delta in group])
            hessian += jacobian @ jacobian.T
        if len(group) > 1:
            _stiffen_rectifiers(hessian, links, network)
        found.append(Block(links, np.linalg.inv(hessian)))
    return found


def _stiffen_rectifiers(hessian: Floats, links: Ints, network: Network) -> None:
    """Outgoing weights can undo any scaling of a rectifier, so that to first order even scaling it to zero is free."""
    for layer, activation in zip(network.links, network.activations, strict=True):
        for incoming in layer if activation.function == "relu" else ():
            own = np.flatnonzero(np.isin(links, incoming))
            weights = network.weights[links[own]]
            pull = hessian[np.ix_(own, own)] @ weights
            hessian[np.ix_(own, own)] += np.outer(pull, pull) / (pull @ weights + 1e-300)


def with_weights(network: Network, weights: Floats) -> Network:
    return network.with_parameters(weights[network.parameter_links])


def refitted(network: Network, practice: Practice, price: float, cycles: int) -> Network:
    """Gauss-Newton steps, until a cycle gains less than a LUT is worth. Each Hessian serves for a few."""
    for _ in range(cycles):
        network, gain = descended(network, practice, blocks(network, practice, price))
        if gain < price / 4:
            break
    return network


def descended(network: Network, practice: Practice, curvature: list[Block]) -> tuple[Network, float]:
    """The network after a few steps with one Hessian, and the fall in distance."""
    weights, signals = network.weights, network.forward(practice.x)
    first = distance = practice.distance(signals.outputs[-1])
    for _ in range(_REUSES):
        errors = {len(network.activations): practice.slopes(signals.outputs[-1])}
        gradient, step = network.link_sums(network.backward(signals, errors), signals.inputs), np.zeros(len(weights))
        for block in curvature:
            step[block.links] = block.inverse @ gradient[block.links]
        for halvings in range(_HALVINGS):
            trial = network.forward(practice.x, moved := weights - step / 2**halvings)
            if (nearer := practice.distance(trial.outputs[-1])) < distance:
                weights, signals, distance = moved, trial, nearer
                break
        else:
            break
    return with_weights(network, weights), first - distance
