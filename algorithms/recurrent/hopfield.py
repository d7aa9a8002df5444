"""The Hopfield associative memory."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations, product
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.recurrent.continuous import ContinuousNetwork
from neurosil.algorithms.recurrent.storage import RULES, bipolar
from neurosil.algorithms.roles import Associative
from neurosil.algorithms.settings import check_choice, check_count, check_flag, check_positive
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.functions import FUNCTIONS, ZERO_FIELD
from neurosil.core.graph import Graph
from neurosil.core.interface import NO_MATCH
from neurosil.core.passes import RECALL_DURATION, RECALL_GAIN, continuous_recall
from neurosil.core.records import Floats, Ints

MAX_NEURONS = 4096
_MIXTURE_CANDIDATES, _MOST_ENUMERATED = 8, 20
_HEBBIAN = ("hebb", "lecture")
_sign = FUNCTIONS["sign"].apply


class CapacityWarning(UserWarning):
    """The memory is unlikely to hold its patterns."""


@dataclass(frozen=True)
class Recall:
    """The outcome for each probe."""

    states: Ints
    #: The stored pattern that the state came to rest on, or -1 where it matches no stored pattern.
    match: Ints
    nearest: Ints
    #: The Hamming distance to the nearest stored pattern.
    distance: Ints
    #: Empty for a state that came to rest, which `classify` names if it is no pattern.
    ending: NDArray[np.str_]
    classify: Callable[[Ints], str] = field(default=lambda state: "other state", repr=False)

    @classmethod
    def of(cls, final: Floats, patterns: Ints, ending: NDArray[np.str_], *classify: Callable[[Ints], str]) -> Self:
        distances = np.ceil((final.shape[1] - final @ patterns.T) / 2).astype(np.int64)
        nearest, distance = distances.argmin(axis=1), distances.min(axis=1)
        match = np.where((distance == 0) & (ending == ""), nearest, -1)
        return cls(final.astype(np.int64), match, nearest, distance, ending, *classify)

    @cached_property
    def reason(self) -> list[str]:
        """Each is "stored", or else: negative, mixture, other state, cycle, step limit, tie or too far."""
        reasons, kinds = np.where(self.match >= 0, "stored", self.ending).tolist(), dict[bytes, str]()
        for k in np.flatnonzero((self.match < 0) & (self.ending == "")):
            key = self.states[k].tobytes()
            reasons[k] = kinds[key] = kinds.get(key) or self.classify(self.states[k])
        return reasons

    def verdict(self, probe: int) -> str:
        if self.match[probe] >= 0:
            return f"pattern {self.match[probe]}"
        return f"{NO_MATCH} ({self.reason[probe]}; {self.distance[probe]} bits from pattern {self.nearest[probe]})"


def _factorised(weights: Floats, x: Floats) -> tuple[Floats, Floats, Floats] | None:
    """W' as left right + a diagonal, if few patterns made it by Hebb's rule or by projection.

    A sweep then goes through the p overlaps, and costs 2Np in place of N**2.
    """
    if 4 * len(x) > x.shape[1]:
        return None
    lefts: list[Floats] = [x.T, x.T / x.shape[1], np.asarray(np.linalg.pinv(x), float)]
    for left in lefts:
        rest = weights.T - left @ x
        if np.abs(rest - np.diag(rest.diagonal())).max() < 1e-14:
            return left, x, rest.diagonal().copy()
    return None


class Hopfield(BaseEstimator, Associative):
    """Stores rows of +-1 (or 0/1) and restores them from damaged copies. With the patterns as the columns of X:

    rule: "projection", W = X pinv(X), which holds correlated patterns; or "hebb", W = X X^T / N with a zero diagonal;
        or another of `storage.RULES`. bias: learn one as the weights from an extra input that is always 1.
    zero_diagonal: clear the projection's diagonal too, which widens the basins.
    mode: "synchronous", y <- sgn(W y); "asynchronous", one neuron at a time, in an order that `random_state` draws
        once, so that hardware can follow it; or "continuous", tau du/dt = -u + W tanh(gain u) / |W| from u = probe,
        for `duration` time constants, where |W| is the spectral norm. A neuron whose field is zero keeps its state.
    max_sweeps: the limit of discrete recall.

    Learned: `patterns_`, `weights_`, `bias_`, `order_`.
    """

    def __init__(
        self,
        rule: str = "projection",
        zero_diagonal: bool = False,
        mode: Literal["synchronous", "asynchronous", "continuous"] = "synchronous",
        max_sweeps: int = 32,
        gain: float = RECALL_GAIN,
        duration: float = RECALL_DURATION,
        random_state: int | None = 0,
        bias: bool = False,
    ) -> None:
        self.rule = rule
        self.zero_diagonal = zero_diagonal
        self.mode = mode
        self.max_sweeps = max_sweeps
        self.gain = gain
        self.duration = duration
        self.random_state = random_state
        self.bias = bias

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        check_choice("rule", self.rule, RULES)
        check_choice("mode", self.mode, ("synchronous", "asynchronous", "continuous"))
        check_flag("zero_diagonal", self.zero_diagonal)
        check_count("max_sweeps", self.max_sweeps)
        check_positive("gain", self.gain)
        check_positive("duration", self.duration)
        x = bipolar(validate_data(self, X))
        neurons = x.shape[1]
        if neurons > MAX_NEURONS:
            raise InputError(f"The patterns have {neurons:,} bits; the limit is {MAX_NEURONS:,}.")
        self.patterns_ = x.astype(np.int64)
        check_flag("bias", self.bias)
        matrix = RULES[self.rule](np.column_stack([x, np.ones(len(x))]) if self.bias else x)
        matrix[np.abs(matrix) < 1e-9] = 0  # rounding dust would become real parts
        self.weights_, self.bias_ = matrix[:neurons, :neurons], matrix[:neurons, neurons:].sum(axis=1)
        if self.zero_diagonal:
            np.fill_diagonal(self.weights_, 0)
        # A trace of self-feedback keeps the state of a neuron whose field is zero.
        self._leaning = self.weights_ + ZERO_FIELD * np.eye(neurons)
        self._levels = (self._leaning.sum(axis=1) - self.bias_) / 2
        self._factors = _factorised(self._leaning, x)
        self.order_ = check_random_state(self.random_state).permutation(neurons)
        self._warn_of_overload(x)
        return self

    def _warn_of_overload(self, x: Floats) -> None:
        count, neurons = x.shape
        problem = ""
        if self.rule not in _HEBBIAN:
            if np.linalg.matrix_rank(x) == neurons:
                problem = f"{count} patterns span all {neurons} dimensions, so the memory can correct nothing"
        elif count > 0.15 * neurons:
            problem = f"Hebb's rule holds about {0.15 * neurons:.1f} patterns in {neurons} neurons, not {count}"
        elif np.abs(np.triu(x @ x.T, 1)).max() > 0.8 * neurons:
            problem = "Two patterns are so alike that Hebb's rule may recall one for the other"
        if problem:
            warnings.warn(f"{problem}.", CapacityWarning, stacklevel=3)

    def energy(self, X: ArrayLike) -> Floats:
        """E = -1/2 y^T W y - b^T y of each row."""
        y = self._probes(X)
        return np.asarray(-0.5 * ((y @ self.weights_) * y).sum(axis=1) - y @ self.bias_)

    def recall(self, X: ArrayLike) -> Recall:
        probes = self._probes(X)
        final, ending = self._relax(probes) if self.mode == "continuous" else self._iterate(probes)
        return Recall.of(final, self.patterns_, ending, self._kind_of_false_memory)

    def fixed_points(self) -> Recall:
        """Every state that no neuron would change, with its kind: stored, negative, mixture or other state."""
        check_is_fitted(self)
        if (neurons := self.n_features_in_) > _MOST_ENUMERATED:
            raise InputError(f"All states can be tried for at most {_MOST_ENUMERATED} neurons, not {neurons}.")
        states = 2.0 * (np.arange(1 << neurons)[:, np.newaxis] >> np.arange(neurons) & 1) - 1
        states = states[(states * _sign(states @ self.weights_.T + self.bias_) >= 0).all(axis=1)]
        return Recall.of(states, self.patterns_, np.full(len(states), ""), self._kind_of_false_memory)

    def predict(self, X: ArrayLike) -> Ints:
        """The index of the pattern that each probe recalls, or -1 where it matches no stored pattern."""
        return self.recall(X).match

    def _probes(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return bipolar(validate_data(self, X, reset=False))

    def _sweep(self, on: NDArray[np.bool_]) -> NDArray[np.bool_]:
        """States are flags here, which are far quicker to compare. With y = 2 on - 1, W y + b > 0 is W on > level."""
        bits = on.astype(float)
        if self.mode == "synchronous" and self._factors:
            left, right, diagonal = self._factors
            return bits @ left @ right + bits * diagonal > self._levels
        if self.mode == "synchronous":
            return bits @ self._leaning.T > self._levels
        for i in self.order_:
            bits[:, i] = bits @ self._leaning[i] > self._levels[i]
        return bits > 0

    def _iterate(self, probes: Floats) -> tuple[Floats, NDArray[np.str_]]:
        final, ending, active = probes > 0, np.full(len(probes), "step limit"), np.arange(len(probes))
        now = earlier = final.copy()
        for sweeps_left in reversed(range(self.max_sweeps)):
            new = self._sweep(now)
            rested = (new == now).all(axis=1)
            cycling = ~rested & (new == earlier).all(axis=1)
            ending[active[rested]], ending[active[cycling]] = "", "cycle"
            if sweeps_left % 2:  # stop a cycle in the phase that the limit would, as the hardware does
                new[cycling] = now[cycling]
            final[active], moving = new, ~(rested | cycling)
            earlier, now, active = now[moving], new[moving], active[moving]
            if not len(active):
                break
        return 2.0 * final - 1, ending

    def continuous_network(self) -> ContinuousNetwork:
        scale = np.linalg.norm(self.weights_, 2) or 1.0
        return ContinuousNetwork(self.weights_ / scale, self.bias_ / scale, self.gain)

    def _relax(self, probes: Floats) -> tuple[Floats, NDArray[np.str_]]:
        return _sign(self.continuous_network().trajectory(probes, [self.duration])[0]), np.full(len(probes), "")

    def _kind_of_false_memory(self, state: Ints) -> str:
        overlaps = self.patterns_ @ state
        if overlaps.min() == -len(state):
            return "negative"
        # A mixture overlaps each of its parts strongly, so only the closest patterns need trying.
        closest = np.argsort(-np.abs(overlaps))[:_MIXTURE_CANDIDATES]
        for size in (3, 5):
            if len(closest) >= size:
                parts = self.patterns_[np.array(list(combinations(closest, size)))]
                signs = np.array(list(product((1, -1), repeat=size)))
                if (np.sign(signs @ parts.astype(float)) == state).all(axis=2).any():
                    return "mixture"
        return "other state"

    def to_graph(self) -> Graph:
        check_is_fitted(self)
        neurons = self.n_features_in_
        if self.mode == "continuous":
            network = self.continuous_network()
            return continuous_recall(network.weights, network.bias, self.gain, self.duration)
        weights, bias = self.weights_, self.bias_
        if self.rule == "hebb":  # N times these are whole numbers with the same signs, and keep ties in fixed point
            weights, bias = (np.rint((neurons + self.bias) * part) for part in (weights, bias))
        body = (
            ops.Affine(name="field", inputs=("state",), weights=weights, bias=bias),
            ops.Map(name="signs", inputs=("field",), function="sign"),
        )
        order = self.order_ if self.mode == "asynchronous" else None
        loop = ops.Settle(
            name="state", inputs=(ops.INPUT,), body=body, limit=self.max_sweeps, order=order, hold_on_zero=True
        )
        return Graph(input_width=neurons, nodes=(loop,))
