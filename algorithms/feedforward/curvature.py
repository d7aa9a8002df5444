"""Jacobians and second derivatives of a network, for the squared cost. Samples are columns."""

import numpy as np

from neurosil.algorithms.feedforward.network import Network, Signals
from neurosil.core.evaluate import row_chunks
from neurosil.core.records import Floats


def _with_ones(v: Floats) -> Floats:
    return np.vstack([np.ones_like(v[:1]), v])


def _outer(delta: Floats, v: Floats) -> Floats:
    """delta_i v_j for each link of a layer and each sample."""
    return (delta[:, np.newaxis] * v).reshape(-1, v.shape[1])


def output_jacobian(network: Network, signals: Signals, output: int) -> Floats:
    """dy/dW of one output: a row for each link and a column for each sample."""
    seed = np.zeros_like(signals.outputs[-1])
    seed[output] = 1
    deltas = network.backward(signals, {len(network.activations): seed})
    return np.vstack([_outer(delta, _with_ones(v)) for delta, v in zip(deltas, signals.inputs, strict=True)])


def gauss_newton(network: Network, all_signals: Signals) -> Floats:
    """J'J over the parameters. It is summed over a few samples at a time, so J is never held whole."""
    count = len(network.weights)
    total = np.zeros((count, count))
    shallow = len(network.activations) == 2 and network.activations[1].is_identity
    for samples in row_chunks(all_signals.outputs[0].shape[1], count):
        signals = all_signals.in_double(samples)
        if shallow:
            _add_shallow(network, signals, total)
        else:
            for output in range(network.sizes[-1]):
                jacobian = output_jacobian(network, signals, output)
                total += jacobian @ jacobian.T
    return network.gather(network.gather(total).T)


def _add_shallow(network: Network, signals: Signals, total: Floats) -> None:
    """With one hidden layer and linear outputs, dy_m/dW1_jk = W2_mj (f'_j x_k). The bracket is the same for every
    output, so its Gram matrix is formed once, and the outputs only weight its blocks.
    """
    x, v = map(_with_ones, signals.inputs)
    shared = _outer(network.slope(signals, 0), x)
    fan_out = np.repeat(signals.layers[1][:, network.sources[1][1]], len(x), axis=1)
    split = len(shared)
    total[:split, :split] += (shared @ shared.T) * (fan_out.T @ fan_out)
    across = (fan_out.T[:, :, np.newaxis] * (shared @ v.T)[:, np.newaxis]).reshape(split, -1)
    total[:split, split:] += across
    total[split:, :split] += across.T
    block = v @ v.T
    for start in range(split, len(total), len(v)):
        total[start : start + len(v), start : start + len(v)] += block


def hessian_diagonal(network: Network, x: Floats, d: Floats, *, positive: bool = False) -> Floats:
    """d2E/dW**2 for each parameter, from rows x and targets d, by back-propagating q = d2E/du**2:

        output: q = f'**2 + f'' (y - d)      hidden: q_i = f'**2 sum_j W_ji**2 q_j + f'' sum_j W_ji delta_j
        h_ij = sum over patterns of q_i v_j**2

    Exact for one hidden layer without ties; otherwise cross terms are left out. `positive` drops the f'' terms.
    """
    signals, depth = network.forward(x.T), len(network.activations)
    errors, bends, q = {depth: signals.outputs[-1] - d.T}, {depth: np.ones_like(d.T, float)}, []
    network.backward(signals, errors)
    for layer in reversed(range(depth)):
        q.append(network.slope(signals, layer) ** 2 * bends[layer + 1])
        if not positive:
            q[-1] += network.slope(signals, layer, order=2) * errors[layer + 1]
        for k, columns in network.sources[layer].items():
            bends[k] = bends.get(k, 0) + np.square(signals.layers[layer][:, columns].T) @ q[-1]
    return network.gather(network.link_sums(q[::-1], [np.square(v) for v in signals.inputs]))
