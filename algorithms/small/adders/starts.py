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
MOST_WEIGHTS, _MOST_NEURONS = 12_000, 200
_MOST_DISTILLED_WEIGHTS, _FEWEST_NEURONS = 450, 16
_MARQUARDT_CYCLES, _BFGS_CYCLES = 80, 200


def linear_start(practice: Practice, price: float) -> Network:
    return refitted(Network.layered((len(practice.x), len(practice.targets))), practice, price / 100, 8)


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
    if not functions or sum(m.size for m in matrices) > MOST_WEIGHTS or sum(sizes[1:-1]) > _MOST_NEURONS:
        return None
    network = Network.layered(sizes, functions).with_layers(matrices)
    return network.without((network.weights == 0) & ~network.is_bias)


def distilled_start(practice: Practice, rng: np.random.Generator) -> Network:
    """One hidden layer, trained on the teacher's outputs. Rectifiers are the cheapest, but numbers need a curve."""
    inputs, outputs, rows = len(practice.x), len(practice.targets), practice.x.T
    hidden = int(np.clip(_MOST_DISTILLED_WEIGHTS // (inputs + outputs + 1), _FEWEST_NEURONS, 2 * _FEWEST_NEURONS))
    blank = Network.layered((inputs, hidden, outputs), "relu" if practice.classifies else "tanh")
    cost, decay = (CrossEntropy(), 0.1) if practice.classifies else (Squared(), 1e-3)
    start = INITIALISERS["scaled"](blank, rng, rows)
    objective = NetworkCost(start, rows, practice.targets.T, cost, [WeightDecay(decay)], single=True)
    if practice.classifies or len(blank.weights) > _MOST_DISTILLED_WEIGHTS + outputs:
        return train(objective, "lbfgs", Stop(_BFGS_CYCLES))[0]
    return train(objective, "lm", Stop(_MARQUARDT_CYCLES))[0]
