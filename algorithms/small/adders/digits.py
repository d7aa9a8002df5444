"""Rounding weights to a few signed powers of two.

A weight counts steps of its sum per step of its input. A digit below one reads the input with its low bits dropped,
so its adder is that much narrower.
"""

from dataclasses import dataclass, replace

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.small.adders.fitting import Block, blocks, descended
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.algorithms.small.adders.prices import DIGIT_SPACING, NOISE_SHARE
from neurosil.core.records import Floats, Ints

_MOST_DIGITS, _ROUNDS = 6, 6
#: The part of a LUT that a flag takes for each bit of its weight, in a table that it shares with five others.
_FLAG_SHARE = 0.2


def signed_digits(values: Floats, bits: Floats) -> tuple[Floats, Floats]:
    """Row k has each value's kth digit and its LUTs, for inputs of `bits` bits. Row 0 is no digit at all."""
    digits, luts = np.zeros((2, _MOST_DIGITS + 1, len(values)))
    rest, finest = values.copy(), np.exp2(1 - bits)
    for k in range(1, _MOST_DIGITS + 1):
        size = np.abs(rest)
        place = np.floor(np.log2(np.maximum(size / 0.75, finest)))
        digits[k] = np.where(size > finest / 2, np.copysign(np.exp2(place), rest), 0)
        luts[k] = np.where(place < 0, bits + place + NOISE_SHARE, bits)
        rest -= digits[k]
    luts[1, bits == 1] = _FLAG_SHARE * (1 + np.log2(1 + np.abs(values[bits == 1])))
    luts[2:, bits == 1] = _FLAG_SHARE / 2
    return digits, luts


def best_rounding(values: Floats, bits: Floats, stiffness: Floats) -> tuple[Floats, Floats]:
    """The digits that cost least, where an error e counts as stiffness e**2 LUTs; and that cost."""
    digits, luts = signed_digits(values, bits)
    totals = luts.cumsum(axis=0) + stiffness * np.square(values - digits.cumsum(axis=0))
    return digits * (np.arange(len(digits))[:, np.newaxis] <= totals.argmin(axis=0)), totals.min(axis=0)


def _usual_luts(values: Floats, bits: Floats, stiffness: Floats) -> Floats:
    """What a value of about this size costs when it has no luck."""
    leading = np.log2(np.abs(values) + 1e-9)
    places = leading - DIGIT_SPACING * np.arange(_MOST_DIGITS)[:, np.newaxis]
    luts = np.maximum(bits + np.minimum(places + NOISE_SHARE, 0), 0) * np.where(bits == 1, _FLAG_SHARE, 1)
    return np.asarray(np.minimum(luts, stiffness * np.exp2(2 * places)).sum(axis=0))


@dataclass(frozen=True)
class Grid:
    """For each link, the weight that counts as one, and the bits of its input."""

    ones: Floats
    bits: Floats


def rounded(network: Network, practice: Practice, price: float, grid: Grid) -> tuple[Network, Floats]:
    """The network with all weights but the biases rounded, and their digits, a column for each link.

    Weights are rounded one at a time, and those still free make up for each error. Between rounds they are refitted.
    """
    digits = signed_digits(network.weights / grid.ones * network.fixed, grid.bits)[0]
    for left in range(_ROUNDS, 0, -1):
        if not (network.present & ~network.fixed & ~network.is_bias).any():
            break
        curvature = blocks(network, practice, price)
        weights, fixed = descended(network, practice, curvature)[0].weights.copy(), network.fixed.copy()
        for block in curvature:
            waiting = np.flatnonzero(~network.is_bias[block.links])
            alone = np.linalg.inv(block.inverse).diagonal().astype(float)
            for _ in range(-(-len(waiting) // left)):
                k, chosen = _next(block, waiting, alone[waiting], weights, price, grid)
                link, waiting = block.links[k], waiting[waiting != k]
                digits[:, link], fixed[link] = chosen, True
                block.pin(weights, k, chosen.sum() * grid.ones[link])
        network = replace(network, weights=weights, fixed=fixed)
    return descended(network, practice, blocks(network, practice, price))[0], digits


def _next(block: Block, waiting: Ints, alone: Floats, weights: Floats, price: float, grid: Grid) -> tuple[int, Floats]:
    """The weight that gains most by being rounded now, and its digits. `alone` is the Hessian's diagonal."""
    links = block.links[waiting]
    values, bits, scale = weights[links] / grid.ones[links], grid.bits[links], grid.ones[links] ** 2 / (2 * price)
    helped = 1 / np.maximum(block.inverse.diagonal()[waiting], 1 / alone)
    digits, now = best_rounding(values, bits, scale * helped)
    best = int((now - _usual_luts(values, bits, scale * alone)).argmin())
    return int(waiting[best]), digits[:, best]
