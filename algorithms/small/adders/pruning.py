"""Removing the neurons and weights that are not worth their LUTs."""

from dataclasses import dataclass, field

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.pruning import drop_disconnected, without_neuron
from neurosil.algorithms.small.adders.fitting import blocks, distance_of, refitted, sensitivities, with_weights
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.algorithms.small.adders.prices import weight_luts

_NEURON_SHARE, _WEIGHT_SHARE, _ROUNDS = 0.15, 0.3, 12


@dataclass
class Ladder:
    """A network with fewer and fewer neurons. Rungs are added only when a price calls for them."""

    practice: Practice
    rungs: list[Network] = field(default_factory=list)

    def best(self, price: float) -> Network:
        totals: list[float] = []
        while len(totals) - int(np.argmin(totals or [0])) <= 2:
            if len(totals) == len(self.rungs):
                if max(self.rungs[-1].sizes[1:-1], default=1) == 1:
                    break
                self.rungs.append(refitted(_fewer_neurons(self.rungs[-1], self.practice), self.practice, price, 4))
            luts, besides = weight_luts(rung := self.rungs[len(totals)], self.practice, price)
            totals.append(distance_of(rung, self.practice) + price * (luts.sum() + besides))
        return self.rungs[int(np.argmin(totals))]


def _fewer_neurons(network: Network, practice: Practice) -> Network:
    """Remove those that the rest of their layer can best stand in for, and let it do so by least squares."""
    felt, outputs = sensitivities(network, practice).inputs, network.forward(practice.x).outputs
    count, inverses, means = max(1, int(_NEURON_SHARE * sum(network.sizes[1:-1]))), {}, {}
    for layer in range(1, len(outputs) - 1):
        covariance, means[layer] = np.atleast_2d(np.cov(outputs[layer])), outputs[layer].mean(axis=1)
        inverses[layer] = np.linalg.inv(covariance + np.diag(1e-4 * covariance.diagonal() + 1e-12))
    for _ in range(count):
        rises = {k: felt[k] / inverse.diagonal() for k, inverse in inverses.items() if len(inverse) > 1}
        layer = min(rises, key=lambda k: rises[k].min())
        neuron, inverse = int(rises[layer].argmin()), inverses[layer]
        # The neuron is its mean, less these multiples of the others' departures from theirs.
        shares, matrices = inverse[neuron] / inverse[neuron, neuron], [matrix.copy() for matrix in network.layers()]
        outgoing = matrices[layer][:, 1 + neuron].copy()
        matrices[layer] += np.outer(outgoing, np.concatenate([[shares @ means[layer]], -shares]))
        network = without_neuron(network.with_layers(matrices), layer, neuron)
        kept = np.arange(len(inverse)) != neuron
        inverses[layer] = (inverse - np.outer(shares, inverse[neuron]))[np.ix_(kept, kept)]
        felt[layer], means[layer] = felt[layer][kept], means[layer][kept]
    return network


def fewer_weights(network: Network, practice: Practice, price: float) -> Network:
    """Optimal Brain Surgeon in rounds. One that proves dearer than predicted is undone, and the next is smaller."""
    share = _WEIGHT_SHARE
    for _ in range(_ROUNDS):
        worth, weights = price * weight_luts(network, practice, price)[0], network.weights.copy()
        gone: list[int] = []
        for block in blocks(network, practice, price):
            for _ in range(max(1, int(share * len(block.links)))):
                limits = 2 * block.inverse.diagonal() * worth[block.links]
                ratios = np.divide(weights[block.links] ** 2, limits, out=np.ones(len(limits)), where=limits > 0)
                if ratios[k := int(ratios.argmin())] >= 1:
                    break
                block.pin(weights, k, 0.0)
                gone.append(int(block.links[k]))
        if not gone:
            break
        smaller = refitted(drop_disconnected(with_weights(network, weights).without(gone)), practice, price, 2)
        if distance_of(smaller, practice) - distance_of(network, practice) < 1.5 * worth[gone].sum():
            network = smaller
        elif len(gone) == 1:
            break
        else:
            share = len(gone) / len(network.parameters) / 3
    return network
