"""The threshold neuron, the two recurrent structures, and a series as a set of patterns."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.network import Network
from neurosil.core.errors import InputError
from neurosil.core.records import Floats


def threshold_layer(weights: ArrayLike) -> Network:
    """McCulloch-Pitts neurons: y = 1 if W [1; x] > 0, and else 0."""
    matrix = np.atleast_2d(weights)
    return Network.layered((matrix.shape[1] - 1, len(matrix)), output="step").with_layers([matrix])


def run_recurrent(
    weights: ArrayLike, start: ArrayLike, inputs: ArrayLike | int, activation: str | Activation = "tanh"
) -> Floats:
    """s(k+1) = f(W [x(k); s(k)]) for each row x(k), where s is the outputs and then the hidden neurons.

    With a number of steps for `inputs` there is no x, which is the one-layer feedback network. Returns s(1), s(2), ...
    """
    rows = np.zeros((inputs, 0)) if isinstance(inputs, int) else np.asarray(inputs, float)
    f, states = Activation.of(activation), [np.asarray(start, float)]
    for x in rows:
        states.append(f(np.asarray(weights, float) @ np.concatenate([x, states[-1]])))
    return np.array(states[1:])


def prediction_pairs(series: ArrayLike, window: int) -> tuple[Floats, Floats]:
    """Inputs x(k-1), ..., x(k-N) and targets x(k): T - N pairs, which turn prediction into approximation."""
    values = np.asarray(series, float)
    if not 0 < window < len(values):
        raise InputError(f"A window of {window} does not fit a series of {len(values)} values.")
    return sliding_window_view(values[:-1], window)[:, ::-1].copy(), values[window:]
