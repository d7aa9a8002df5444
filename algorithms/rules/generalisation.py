"""Vapnik-Chervonenkis bounds for p patterns and the capacity h."""

import math
from collections.abc import Sequence
from itertools import product

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.radial.layer import separable
from neurosil.core.errors import InputError

_MOST_POINTS = 16


def separable_labellings(points: ArrayLike) -> int:
    """How many of the 2**n labellings a threshold neuron can give. It shatters the points if it gives them all."""
    x = np.column_stack([np.ones(len(np.asarray(points))), points])
    if len(x) > _MOST_POINTS:
        raise InputError(f"Each labelling takes a linear program, so at most {_MOST_POINTS} points can be tried.")
    return sum(separable(x, signs) for signs in product((1, -1), repeat=len(x)))


def neuron_vc_dimension(inputs: int) -> int:
    """N + 1: the most points that a threshold neuron shatters."""
    return inputs + 1


def deviation_chance(patterns: int, capacity: float, deviation: float) -> float:
    """alpha = (2 p e / h)**h exp(-eps**2 p) bounds the chance that the true error is eps from the training error."""
    return math.exp(min(0.0, capacity * math.log(2 * patterns * math.e / capacity) - deviation**2 * patterns))


def confidence_intervals(
    patterns: int, capacity: float, training_error: float, alpha: float = 0.05, *, doubled: bool = False
) -> tuple[float, float]:
    """eps0 = sqrt((h/p)(ln(2p/h) + 1) - ln(alpha)/p) for large training errors v, and for small ones
    eps1 = eps0**2 (1 + sqrt(1 + v / eps0**2)). Vapnik's usual statement has eps1 `doubled`.
    """
    if not (0 < capacity < patterns and 0 < alpha < 1):
        raise InputError(f"The bound needs more patterns ({patterns}) than capacity ({capacity}), and 0 < alpha < 1.")
    square = capacity / patterns * (math.log(2 * patterns / capacity) + 1) - math.log(alpha) / patterns
    return math.sqrt(square), (1 + doubled) * square * (1 + math.sqrt(1 + training_error / square))


def guaranteed_error(patterns: int, capacity: float, training_error: float, alpha: float = 0.05) -> float:
    """v + eps1, which the true error stays under with the probability 1 - alpha."""
    return training_error + confidence_intervals(patterns, capacity, training_error, alpha)[1]


def choose_capacity(patterns: int, candidates: Sequence[tuple[float, float]], alpha: float = 0.05) -> int:
    """The index of the (h, training error) with the least guaranteed error."""
    return int(np.argmin([guaranteed_error(patterns, capacity, error, alpha) for capacity, error in candidates]))
