"""Training for parts that are not what they were designed to be."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.costs import Cost
from neurosil.algorithms.feedforward.network import Network, Signals
from neurosil.algorithms.feedforward.penalties import Penalty, WeightDecay
from neurosil.algorithms.optimise import METHODS, Objective, Stop, minimise
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

#: Rows are repeated, each time on another chip, until there are this many samples for each weight, within limits.
#: With fewer, the network learns the draws.
_SAMPLES_PER_WEIGHT, _FEWEST_SAMPLES, _MOST_SAMPLES = 15, 3000, 30_000
_ROUNDS, _STOP = 8, Stop(50, patience=4, progress=1e-3)
_STRONGEST_DECAY = 0.01


@dataclass(frozen=True)
class _Draws:
    """A layer's errors, with a column for each sample."""

    weights: Floats
    gains: Floats
    inverters: Floats


class MismatchCost(Objective):
    """A network's mean cost over chips whose parts each have the relative error `sigma`.

    A neuron computes u = g (sum_j W_j k_j v_j + sigma e sqrt(sum_j (W_j k_j v_j)**2)). The root stands for the
    independent errors of all its weights, with one normal draw e. The gain g is its feedback part. k_j is 1 for a
    negative weight; a positive one reads v_j through an inverter, which has two parts more.
    Every sample has draws of its own, and they stay fixed, so the cost is smooth and any minimiser takes it.
    """

    def __init__(
        self,
        network: Network,
        x: Floats,
        d: Floats,
        cost: Cost,
        penalties: Sequence[Penalty],
        sigma: float,
        seed: int = 0,
        dtype: type = np.float32,
    ) -> None:
        wanted = min(max(_SAMPLES_PER_WEIGHT * len(network.weights), _FEWEST_SAMPLES), _MOST_SAMPLES)
        self.copies, rng = math.ceil(wanted / len(x)), np.random.default_rng(seed)
        self.x: Floats = np.tile(x.T.astype(dtype), self.copies)
        self.d: Floats = np.tile(d.T.astype(dtype), self.copies)
        self.network, self.cost, self.penalties = network, cost, penalties

        def normal(rows: int, spread: float) -> Floats:
            return (spread * rng.standard_normal((rows, self.x.shape[1]))).astype(dtype)

        spread = math.sqrt(math.expm1(sigma**2))  # of exp(sigma z), beside its mean
        self.draws = [
            _Draws(normal(neurons, spread), np.exp(normal(neurons, sigma)), np.exp(normal(links, math.sqrt(2) * sigma)))
            for neurons, links in (matrix.shape for matrix in network.links)
        ]
        for draws in self.draws:
            draws.inverters[0] = 1  # the bias has a reference of each sign
        self.clean, self._last = self.x[:, : len(x)], (b"", 0.0, np.empty(0))

    def value(self, w: Floats) -> float:
        return self._both(w)[0]

    def gradient(self, w: Floats) -> Floats:
        return self._both(w)[1]

    def _both(self, w: Floats) -> tuple[float, Floats]:
        if self._last[0] != w.tobytes():
            network, weights = self.network, self.network.spread(w)
            value, gradient = self._on_chips(weights)
            clean: Signals = network.forward(self.clean, weights)
            for penalty in self.penalties:
                value += penalty.value(network, weights, clean)
                gradient += penalty.gradient(network, weights, clean)
            self._last = w.tobytes(), value, network.gather(gradient)
        return self._last[1:]

    def _on_chips(self, weights: Floats) -> tuple[float, Floats]:
        network, outputs, passes = self.network, [self.x], []
        for layer, matrix in enumerate(network.layers(weights.astype(self.x.dtype))):
            draws = self.draws[layer]
            plain = np.vstack([np.ones_like(self.x[:1]), *(outputs[k] for k in network.sources[layer])])
            # Each weight reads one of the two signals, by its sign.
            v, split = np.vstack([plain, plain * draws.inverters]), np.hstack([matrix.clip(max=0), matrix.clip(min=0)])
            root = np.sqrt(np.square(split) @ np.square(v) + 1e-12)
            u = draws.gains * (split @ v + draws.weights * root)
            passes.append((matrix, split, v, root, u))
            outputs.append(network.activations[layer](u))
        value, error = self.cost(outputs[-1], self.d)
        gradient, errors = np.empty(len(weights)), {len(passes): error}
        for layer, (matrix, split, v, root, u) in reversed(list(enumerate(passes))):
            draws, links = self.draws[layer], matrix.shape[1]
            delta = errors[layer + 1] * network.activations[layer].derivative(u, outputs[layer + 1], 1) * draws.gains
            spread = delta * draws.weights / root
            by_split = delta @ v.T + split * (spread @ np.square(v).T)
            network.layers(gradient)[layer][:] = np.where(matrix > 0, by_split[:, links:], by_split[:, :links])
            if layer:
                by_v = split.T @ delta + v * (np.square(split).T @ spread)
                by_plain = by_v[:links] + by_v[links:] * draws.inverters
                for k, columns in network.sources[layer].items():
                    errors[k] = errors.get(k, 0) + by_plain[columns]
        return value / self.copies, gradient / self.copies


def robust(network: Network, x: Floats, d: Floats, cost: Cost, percent: float, decay: float, seed: int) -> Network:
    """Retrain a trained network for this much mismatch."""
    if percent > 100:
        raise InputError(f"mismatch is in percent, up to 100, not {percent:g}.")
    # The errors restrain the fit themselves, and a decay would keep neurons from saturating, which hides errors.
    penalties = [WeightDecay(min(decay, _STRONGEST_DECAY))]
    fits = [network.parameters]
    for turn in range(_ROUNDS):
        objective = MismatchCost(network, x, d, cost.at(1.0), penalties, percent / 100, seed + turn)
        fits.append(minimise(objective, fits[-1], METHODS["lbfgs"](1.0), _STOP, bounds=network.bounds).weights)
    # Each round has new draws and learns a little of them, which the mean of the later rounds evens out.
    return network.with_parameters(np.mean(fits[1 + _ROUNDS // 2 :], axis=0))
