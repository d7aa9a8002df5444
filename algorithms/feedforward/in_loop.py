"""Training with one chip in the loop, which learns that chip's own errors."""

from collections.abc import Callable, Sequence

import numpy as np

from neurosil.algorithms.feedforward.network import Network, Signals
from neurosil.algorithms.settings import check_count, check_positive
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

_MOMENTUM = 0.8


def train_in_loop(
    network: Network,
    run_chip: Callable[[Sequence[Floats], Floats], Sequence[Floats]],
    x: Floats,
    d: Floats,
    cycles: int = 300,
    rate: float = 0.1,
) -> Network:
    """Lower the squared error of the chip's outputs. Returns the weights with which the chip did best.

    `run_chip(layers, x)` programs the chip and reads every layer's outputs. Back-propagation takes those outputs and
    the nominal weights, as the true ones are unknown. The weights are kept in full, so that steps finer than the
    chip's own add up.
    """
    check_count("cycles", cycles)
    check_positive("rate", rate)
    if network.shortcuts:
        raise InputError("Training in the loop takes a network without shortcuts.")
    best, least, step = network, np.inf, np.zeros(len(network.parameters))
    for _ in range(cycles):
        layers = network.layers()
        outputs = [x.T, *(measured.T for measured in run_chip(layers, x))]
        sums = [layer[:, 1:] @ v + layer[:, :1] for layer, v in zip(layers, outputs, strict=False)]
        error = outputs[-1] - d.T
        if (cost := np.square(error).sum()) < least:
            best, least = network, cost
        deltas = network.backward(Signals(layers, outputs[:-1], sums, outputs), {len(layers): error})
        step = _MOMENTUM * step - rate / len(x) * network.gather(network.link_sums(deltas, outputs[:-1]))
        network = network.with_parameters(network.parameters + step)
    return best
