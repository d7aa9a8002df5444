"""What signals and weights cost in LUTs, and how fine they should be at a given price."""

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.small.adders.fitting import sensitivities
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.core.records import Floats

#: At its best step, a signal's rounding noise is worth this many times the LUTs of one more bit.
NOISE_SHARE = 1 / np.log(4)
#: Each signed digit of a weight is about so many bits below the one before.
DIGIT_SPACING = 3.0
#: A curve's table takes a LUT for so many entries.
ENTRIES_PER_LUT = 25.0


def best_step(price: float, sensitivity: Floats, luts_per_bit: Floats | float = 1.0) -> Floats:
    """The step s that minimises sensitivity s**2 / 24 - price luts_per_bit log2(s)."""
    return np.asarray(np.sqrt(24 * NOISE_SHARE * price * luts_per_bit / sensitivity))


def weight_luts(network: Network, practice: Practice, price: float) -> tuple[Floats, float]:
    """Roughly what each link will cost, and what the neurons will besides.

    An adder takes a LUT for each bit by which its term stands above the step of the sum.
    """
    signals, felt = network.forward(practice.x), sensitivities(network, practice)
    luts, besides = np.zeros(len(network.weights)), 0.0
    for layer, (matrix, cost) in enumerate(zip(network.layers(), network.layers(luts), strict=True)):
        steps = best_step(price, felt.sums[layer])
        bits = np.log2(1 + np.abs(matrix[:, 1:]) * np.ptp(signals.inputs[layer], axis=1) / steps[:, np.newaxis])
        cost[:, 1:] = bits + NOISE_SHARE
        if layer == 0:  # flags share a table
            cost[:, 1:][:, practice.two_valued] /= 3
        if layer < len(network.activations) - 1:
            levels = 1 + np.ptp(signals.sums[layer], axis=1) / steps
            is_table = network.activations[layer].function != "relu"
            besides += float((np.log2(levels) + is_table * levels / (8 * ENTRIES_PER_LUT)).sum())
    return luts * network.present, besides
