"""Removing weights and neurons. A saliency estimates, for each parameter, the rise in E if it were removed."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
from scipy.linalg import lstsq, qr, svdvals

from neurosil.algorithms.feedforward.curvature import gauss_newton, hessian_diagonal
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import NetworkCost
from neurosil.algorithms.optimise.problem import Objective, Point
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

type Saliency = Callable[[Network, Floats, Floats], Floats]


def magnitudes(network: Network, x: Floats, d: Floats) -> Floats:
    """|W|."""
    return np.abs(network.parameters)


def removal_costs(objective: Objective, w: Floats) -> Floats:
    """E(W_i = 0) - E, by trial: exact, at one evaluation per weight."""
    places = np.arange(len(w))
    return np.array([objective.value(np.where(places == i, 0.0, w)) for i in places]) - objective.value(w)


def trial_saliencies(network: Network, x: Floats, d: Floats) -> Floats:
    return removal_costs(NetworkCost(network, x, d), network.parameters)


def try_removal(network: Network, x: Floats, d: Floats, link: int, allowed_rise: float) -> Network:
    """The network without this link, or as it was if E would rise by more than is allowed."""
    smaller = network.without([link])
    before, after = (NetworkCost(each, x, d).value(each.parameters) for each in (network, smaller))
    return smaller if after - before <= allowed_rise else network


def obd_saliencies(network: Network, x: Floats, d: Floats, *, positive: bool = True) -> Floats:
    """Optimal Brain Damage: h_ii W**2 / 2, from `hessian_diagonal`."""
    return hessian_diagonal(network, x, d, positive=positive) * network.parameters**2 / 2


class Mozer:
    """Pass to `train` as `watch`. The relevance of a link is -dE/d alpha = -W dE/dW for a gate alpha on it, smoothed:

        rho <- 0.8 rho + 0.2 (-W dE/dW)

    A squared cost makes that vanish at a minimum, so watch the training, or use the absolute cost.
    """

    def __init__(self) -> None:
        self.relevance = np.zeros(1)

    def __call__(self, point: Point) -> None:
        self.relevance = 0.8 * self.relevance - 0.2 * point.w * point.raw_gradient

    def of_neurons(self, network: Network) -> list[Floats]:
        """For each hidden layer, the sum over each neuron's outgoing links."""
        blank = replace(network, weights=np.zeros(len(network.weights)))
        layers = list(zip(network.layers(blank.spread(self.relevance)), network.sources, strict=True))
        hidden = range(1, len(network.sizes) - 1)
        return [np.vstack([matrix[:, read[k]] for matrix, read in layers if k in read]).sum(axis=0) for k in hidden]


class Karnin:
    """Pass to `train` as `watch`. S = -[sum over cycles of dE/dW dW] Wf / (Wf - W0), with no extra pass.

    A weight that ends where it began is tried directly.
    """

    def __init__(self) -> None:
        self.ends: list[Point] = []
        self.fall = np.zeros(1)

    def __call__(self, point: Point) -> None:
        if self.ends:
            self.fall = self.fall - self.ends[-1].raw_gradient * (point.w - self.ends[-1].w)
        self.ends[1:] = [point]
        _ = point.raw_gradient  # now, while the forward pass is at hand

    @property
    def relevance(self) -> Floats:
        first, last = self.ends[0], self.ends[-1]
        still = last.w == first.w
        estimate = self.fall * last.w / np.where(still, 1.0, last.w - first.w)
        return np.where(still, removal_costs(last.problem.objective, last.w), estimate) if still.any() else estimate


SALIENCIES: dict[str, Saliency] = {"magnitude": magnitudes, "trial": trial_saliencies, "obd": obd_saliencies}


def remove_least(network: Network, saliencies: Floats, count: int) -> Network:
    """Remove the `count` parameters of least saliency."""
    return network.without(network.parameter_links[np.argsort(saliencies, kind="stable")[:count]])


def surgery(w: Floats, inverse: Floats) -> tuple[int, float, Floats, Floats]:
    """One step of Optimal Brain Surgeon, from the inverse Hessian: the weight i of least L = W_i**2 / (2 [H^-1]_ii).

    Returns i, L, the weights after dW = -(W_i / [H^-1]_ii) H^-1 e_i, and the inverse Hessian of those that remain.
    A weight that is gone has a row of zeros there.
    """
    diagonal = inverse.diagonal()
    rises = np.divide(w * w, 2 * diagonal, out=np.full(len(w), np.inf), where=diagonal > 0)
    i = int(rises.argmin())
    share = inverse[i] / (diagonal[i] or 1.0)
    moved, smaller = w - w[i] * share, inverse - np.outer(share, inverse[i])
    moved[i] = smaller[i] = smaller[:, i] = 0
    return i, float(rises[i]), moved, smaller


def brain_surgeon(
    network: Network,
    x: Floats,
    d: Floats,
    *,
    count: int | None = None,
    limit: float | None = None,
    inverse: Floats | None = None,
) -> Network:
    """Repeat `surgery` on a trained network, with no retraining: `count` times, or while L is under `limit` (0.1 E).

    H is J'J + 1e-6 I, formed afresh after every twentieth of the weights. Or give its `inverse`, such as BFGS's V.
    """
    if limit is None:
        limit = np.inf if count is not None else 0.1 * NetworkCost(network, x, d).value(network.parameters)
    left = len(network.parameters) if count is None else min(count, len(network.parameters))
    while left:
        w, gone, batch = network.parameters, [], left
        if inverse is None:
            values, vectors = np.linalg.eigh(gauss_newton(network, network.forward(x.T)))
            inverse, batch = (vectors / (np.maximum(values, 0) + 1e-6)) @ vectors.T, min(left, 1 + len(w) // 20)
        for _ in range(batch):
            i, rise, moved, inverse = surgery(w, inverse)
            if not rise < limit:
                left = 0
                break
            w, left = moved, left - 1
            gone.append(i)
        network, inverse = network.with_parameters(w).without(network.parameter_links[gone]), None
    return network


def prune(
    network: Network,
    x: Floats,
    d: Floats,
    method: str | Saliency,
    share: float,
    retrain: Callable[[Network], Network],
    rounds: int = 5,
) -> Network:
    """Remove `share` of the parameters in `rounds` equal parts, retraining after each.

    `method` is "obs" or a saliency.
    """
    start = len(network.parameters)
    for k in range(1, rounds + 1):
        count = len(network.parameters) - max(1, round(start * (1 - share * k / rounds)))
        if method == "obs":
            network = brain_surgeon(network, x, d, count=count)
        else:
            network = remove_least(
                network, (SALIENCIES[method] if isinstance(method, str) else method)(network, x, d), count
            )
        network = retrain(network)
    return network


def without_neuron(network: Network, layer: int, neuron: int, constant: float = 0.0) -> Network:
    """Delete a neuron of v(layer), counted from 0, and add its `constant` output to the biases that it fed."""
    weights, present = network.weights.copy(), network.present.copy()
    kept = np.ones(len(weights), bool)
    kept[network.links[layer - 1][neuron]] = False
    for links, read in zip(network.links, network.sources, strict=True):
        if layer in read:
            outgoing = links[:, read[layer]][:, neuron]
            weights[links[:, 0]] += constant * weights[outgoing]
            present[links[:, 0]] |= constant * weights[outgoing] != 0
            kept[outgoing] = False
    sizes = tuple(size - (k == layer) for k, size in enumerate(network.sizes))
    return replace(
        network,
        sizes=sizes,
        weights=weights[kept],
        present=present[kept],
        fixed=network.fixed[kept],
        groups=network.groups[kept],
    )


def drop_disconnected(network: Network) -> Network:
    """Delete each hidden neuron that has no outgoing weights or no incoming ones. The outputs do not change."""
    while True:
        layers = network.layers()
        for layer in (k for k in range(1, len(layers)) if network.sizes[k] > 1):
            outgoing = np.vstack(
                [m[:, read[layer]] for m, read in zip(layers, network.sources, strict=True) if layer in read]
            )
            idle = np.flatnonzero(~outgoing.any(axis=0) | ~layers[layer - 1][:, 1:].any(axis=1))
            if len(idle):
                constant = network.activations[layer - 1](layers[layer - 1][idle[:1], 0])
                network = without_neuron(network, layer, int(idle[0]), float(constant[0]))
                break
        else:
            return network


def reduce_by_svd(network: Network, x: Floats, d: Floats, condition: float = 1e6) -> Network:
    """For one hidden layer and linear outputs: keep as many neurons as V = [1, v] has singular values above
    s_max / condition, and solve the output weights by least squares. Pivoted QR says which neurons to keep.
    """
    if len(network.sizes) != 3 or network.shortcuts or not network.activations[1].is_identity:
        raise InputError("Reduction by SVD needs one hidden layer, linear outputs and no shortcuts.")
    hidden = network.forward(x.T).outputs[1].T
    values = svdvals(np.column_stack([np.ones(len(x)), hidden]))
    order = qr(hidden - hidden.mean(axis=0), mode="r", pivoting=True)[1]
    count = max(1, int((values > values[0] / condition).sum()) - 1)
    for neuron in sorted(order[count:].tolist(), reverse=True):
        network = without_neuron(network, 1, neuron)
    solution = lstsq(np.column_stack([np.ones(len(x)), hidden[:, np.sort(order[:count])]]), d.reshape(len(x), -1))[0]
    return network.with_layers([network.layers()[0], solution.T])


def train_with_svd(
    network: Network,
    x: Floats,
    d: Floats,
    retrain: Callable[[Network], Network],
    conditions: Iterable[float] = (1e8, 1e6, 1e4, 1e3),
) -> Network:
    """Alternate training and `reduce_by_svd`.

    The limit falls gradually, since a random start is ill conditioned anyway.
    """
    for condition in conditions:
        network = reduce_by_svd(retrain(network), x, d, condition)
    return network
