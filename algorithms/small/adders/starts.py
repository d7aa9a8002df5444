"""The float networks that students start from."""

import numpy as np

from neurosil.algorithms.feedforward.activations import TRAINABLE
from neurosil.algorithms.feedforward.costs import CrossEntropy, Squared
from neurosil.algorithms.feedforward.initialisers import INITIALISERS
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.penalties import WeightDecay
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import Stop
from neurosil.algorithms.small.adders.fitting import refitted
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.core import ops
from neurosil.core.graph import Graph

#: A larger teacher is imitated by a smaller network, which bounds the search's time.
_MOST_WEIGHTS, _MOST_NEURONS, _MOST_INPUTS = 8000, 200, 128
_MOST_DISTILLED_WEIGHTS, _FEWEST_NEURONS = 450, 16
_MARQUARDT_CYCLES, _BFGS_CYCLES = 80, 200


def linear_start(practice: Practice, price: float) -> Network:
    return refitted(_blank(practice, (), "linear"), practice, price / 10, 8)


def _blank(practice: Practice, hidden: tuple[int, ...], function: str) -> Network:
    """Of too many inputs it reads those that, one after another, explain most of the targets by least squares."""
    network = Network.layered((len(practice.x), *hidden, len(practice.targets)), function)
    if len(practice.x) <= _MOST_INPUTS:
        return network
    rest, unread = practice.x - practice.x.mean(axis=1, keepdims=True), np.ones(len(practice.x), bool)
    sizes, overlaps, basis = np.square(rest).sum(axis=1), rest @ practice.targets.T, rest[:0]
    for _ in range(_MOST_INPUTS):
        j = int(np.where(unread, np.square(overlaps).sum(axis=1) / (sizes + 1e-3), -1).argmax())
        new = (rest[j] - basis @ rest[j] @ basis) / np.sqrt(sizes[j] + 1e-3)
        shares, basis, unread[j] = rest @ new, np.vstack([basis, new]), False
        sizes, overlaps = np.maximum(sizes - shares**2, 0), overlaps - np.outer(shares, practice.targets @ new)
    return network.without(network.links[0][:, 1:][:, unread].ravel())


def teacher_start(teacher: Graph, practice: Practice) -> Network | None:
    """The teacher in the units of the practice rows, if it is a plain chain of layers. Its own rounding is left out."""
    # What the next layer reads is `matrix` @ [1, the outputs of the last one].
    matrix, source = np.column_stack([practice.centres, np.diag(practice.spreads)]), ops.INPUT
    matrices, functions = [], list[str]()
    for node in teacher.nodes:
        if node.inputs != (source,):
            return None
        match node:
            case ops.Affine():
                matrix = node.weights @ matrix
                matrix[:, 0] += node.bias
            case ops.Map(function="linear"):
                matrix = node.gain * matrix
            case ops.Map(function="sigmoid" | "tanh") if practice.classifies and node.name == teacher.readout:
                pass  # it cannot change the winner
            case ops.Map() if node.function in TRAINABLE:
                matrices.append(node.gain * matrix)
                functions.append(node.function)
                matrix = np.eye(len(matrix), len(matrix) + 1, 1)
            case _ if not isinstance(node, ops.Round) and not (node is teacher.output and practice.classifies):
                return None
        source = node.name
    matrix[:, 0] -= practice.output_centres
    matrices.append(matrix / practice.output_spreads[:, np.newaxis])
    sizes = (len(practice.x), *map(len, matrices))
    too_large = sum(m.size for m in matrices) > _MOST_WEIGHTS or sum(sizes[1:-1]) > _MOST_NEURONS
    if not functions or too_large or sizes[0] > _MOST_INPUTS:
        return None
    network = Network.layered(sizes, functions).with_layers(matrices)
    return network.without((network.weights == 0) & ~network.is_bias)


def distilled_start(practice: Practice, rng: np.random.Generator) -> Network:
    """One hidden layer, trained on the teacher's outputs. Rectifiers are the cheapest, but numbers need a curve."""
    inputs, outputs, rows = len(practice.x), len(practice.targets), practice.x.T
    hidden = int(np.clip(_MOST_DISTILLED_WEIGHTS // (inputs + outputs + 1), _FEWEST_NEURONS, 2 * _FEWEST_NEURONS))
    blank = _blank(practice, (hidden,), "relu" if practice.classifies else "tanh")
    cost, decay = (CrossEntropy(), 0.05) if practice.classifies else (Squared(), 1e-3)
    start = INITIALISERS["scaled"](blank, rng, rows)
    objective = NetworkCost(start, rows, practice.targets.T, cost, [WeightDecay(decay)], single=True)
    if practice.classifies or len(blank.weights) > _MOST_DISTILLED_WEIGHTS + outputs:
        return train(objective, "lbfgs", Stop(_BFGS_CYCLES))[0]
    return train(objective, "lm", Stop(_MARQUARDT_CYCLES))[0]
