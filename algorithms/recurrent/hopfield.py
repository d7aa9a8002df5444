"""The Hopfield associative memory."""

import warnings
from dataclasses import dataclass
from itertools import combinations, product
from typing import Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.integrate import solve_ivp
from sklearn.base import BaseEstimator
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.settings import check_choice, check_count, check_flag, check_positive
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.functions import FUNCTIONS
from neurosil.core.graph import Graph
from neurosil.core.interface import NO_MATCH
from neurosil.core.passes import RECALL_DURATION, RECALL_GAIN, continuous_recall
from neurosil.core.records import Floats, Ints

MAX_NEURONS = 4096
_MIXTURE_CANDIDATES = 8
_sign = FUNCTIONS["sign"].apply


class CapacityWarning(UserWarning):
    """The memory is unlikely to hold its patterns."""


@dataclass(frozen=True)
class Recall:
    """The outcome for each probe."""

    states: Ints
    #: The stored pattern that the state came to rest on, or -1 where it matches no stored pattern.
    match: Ints
    #: "stored", or why there is no match: "negative", "mixture", "other state", "cycle" or "step limit".
    reason: list[str]
    nearest: Ints
    #: The Hamming distance to the nearest stored pattern.
    distance: Ints

    def verdict(self, probe: int) -> str:
        if self.match[probe] >= 0:
            return f"pattern {self.match[probe]}"
        return f"{NO_MATCH} ({self.reason[probe]}; {self.distance[probe]} bits from pattern {self.nearest[probe]})"


class Hopfield(BaseEstimator):
    """Stores rows of +-1 (or 0/1) and restores them from damaged copies. With the patterns as the columns of X:

    rule: "projection", W = X pinv(X), which holds correlated patterns; or "hebb", W = X X^T / N with a zero diagonal.
    zero_diagonal: clear the projection's diagonal too, which widens the basins.
    mode: "synchronous", y <- sgn(W y); "asynchronous", one neuron at a time, in an order that `random_state` draws
        once, so that hardware can follow it; or "continuous", tau du/dt = -u + W tanh(gain u) / |W| from u = probe,
        for `duration` time constants, where |W| is the spectral norm. A neuron whose field is zero keeps its state.
    max_sweeps: the limit of discrete recall.

    Learned: `patterns_`, `weights_`, `order_`.
    """

    def __init__(
        self,
        rule: Literal["projection", "hebb"] = "projection",
        zero_diagonal: bool = False,
        mode: Literal["synchronous", "asynchronous", "continuous"] = "synchronous",
        max_sweeps: int = 32,
        gain: float = RECALL_GAIN,
        duration: float = RECALL_DURATION,
        random_state: int | None = 0,
    ) -> None:
        self.rule = rule
        self.zero_diagonal = zero_diagonal
        self.mode = mode
        self.max_sweeps = max_sweeps
        self.gain = gain
        self.duration = duration
        self.random_state = random_state

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        check_choice("rule", self.rule, ("projection", "hebb"))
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
        self.weights_ = x.T @ x / neurons if self.rule == "hebb" else np.linalg.pinv(x) @ x
        self.weights_[np.abs(self.weights_) < 1e-12] = 0  # the inverse's rounding dust would become real parts
        if self.rule == "hebb" or self.zero_diagonal:
            np.fill_diagonal(self.weights_, 0)
        self.order_ = check_random_state(self.random_state).permutation(neurons)
        self._warn_of_overload(x)
        return self

    def _warn_of_overload(self, x: Floats) -> None:
        count, neurons = x.shape
        problem = ""
        if self.rule == "projection":
            if np.linalg.matrix_rank(x) == neurons:
                problem = f"{count} patterns span all {neurons} dimensions, so the memory can correct nothing"
        elif count > 0.15 * neurons:
            problem = f"Hebb's rule holds about {0.15 * neurons:.1f} patterns in {neurons} neurons, not {count}"
        elif np.abs(np.triu(x @ x.T, 1)).max() > 0.8 * neurons:
            problem = "Two patterns are so alike that Hebb's rule may recall one for the other"
        if problem:
            warnings.warn(f"{problem}.", CapacityWarning, stacklevel=3)

    def energy(self, X: ArrayLike) -> Floats:
        """E = -1/2 y^T W y of each row."""
        y = self._probes(X)
        return np.asarray(-0.5 * ((y @ self.weights_) * y).sum(axis=1))

    def recall(self, X: ArrayLike) -> Recall:
        probes = self._probes(X)
        final, ending = self._relax(probes) if self.mode == "continuous" else self._iterate(probes)
        states = final.astype(np.int64)
        distances = (states.shape[1] - final @ self.patterns_.T).astype(np.int64) // 2
        nearest, distance = distances.argmin(axis=1), distances.min(axis=1)
        match = np.where((distance == 0) & (ending == ""), nearest, -1)
        reason = [
            "stored" if found >= 0 else str(end) or self._kind_of_false_memory(state)
            for found, end, state in zip(match, ending, states, strict=True)
        ]
        return Recall(states, match, reason, nearest, distance)

    def predict(self, X: ArrayLike) -> Ints:
        """The index of the pattern that each probe recalls, or -1 where it matches no stored pattern."""
        return self.recall(X).match

    def _probes(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return bipolar(validate_data(self, X, reset=False))

    def _sweep(self, y: Floats) -> Floats:
        y = y.copy()
        for neurons in [slice(None)] if self.mode == "synchronous" else self.order_:
            field = _sign(y @ self.weights_[neurons].T)
            y[:, neurons] = np.where(field == 0, y[:, neurons], field)
        return y

    def _iterate(self, y: Floats) -> tuple[Floats, NDArray[np.str_]]:
        ending = np.full(len(y), "step limit")
        active = np.arange(len(y))
        earlier = np.zeros_like(y)
        for sweeps_left in reversed(range(self.max_sweeps)):
            new = self._sweep(y[active])
            rested = (new == y[active]).all(axis=1)
            cycling = ~rested & (new == earlier[active]).all(axis=1)
            ending[active[rested]], ending[active[cycling]] = "", "cycle"
            if sweeps_left % 2:  # stop a cycle in the phase that the limit would, as the hardware does
                new[cycling] = y[active[cycling]]
            earlier[active], y[active] = y[active], new
            active = active[~(rested | cycling)]
            if not len(active):
                break
        return y, ending

    def _loop_weights(self) -> Floats:
        return np.asarray(self.weights_ / (np.linalg.norm(self.weights_, 2) or 1.0))

    def _relax(self, probes: Floats) -> tuple[Floats, NDArray[np.str_]]:
        weights = self._loop_weights()

        def slope(_: float, u: Floats) -> Floats:
            return np.asarray(np.tanh(self.gain * u.reshape(probes.shape)) @ weights.T).ravel() - u

        end = solve_ivp(slope, (0, self.duration), probes.ravel(), t_eval=[self.duration], rtol=1e-7, atol=1e-9)
        return _sign(end.y.reshape(probes.shape)), np.full(len(probes), "")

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
            return continuous_recall(self._loop_weights(), np.zeros(neurons), self.gain, self.duration)
        # N times Hebb's weights are whole numbers with the same signs of the field, and keep their ties in fixed point.
        weights = np.rint(neurons * self.weights_) if self.rule == "hebb" else self.weights_
        body = (
            ops.Affine(name="field", inputs=("state",), weights=weights, bias=np.zeros(neurons)),
            ops.Map(name="signs", inputs=("field",), function="sign"),
        )
        order = self.order_ if self.mode == "asynchronous" else None
        loop = ops.Settle(
            name="state", inputs=(ops.INPUT,), body=body, limit=self.max_sweeps, order=order, hold_on_zero=True
        )
        return Graph(input_width=neurons, nodes=(loop,))


def bipolar(patterns: NDArray[np.generic]) -> Floats:
    """Rows of +-1 from rows of +-1 or of 0/1."""
    if not (np.isin(patterns, (-1, 1)).all() or np.isin(patterns, (0, 1)).all()):
        found = ", ".join(f"{value:g}" for value in np.unique(patterns)[:5].astype(float))
        raise InputError(f"Patterns must hold only -1 and 1, or only 0 and 1, but these hold {found}.")
    return np.where(patterns == 1, 1.0, -1.0)
