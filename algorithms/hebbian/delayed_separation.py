"""Blind separation of channels whose crosstalk arrives late, or filtered."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg import toeplitz
from sklearn.base import BaseEstimator
from sklearn.exceptions import ConvergenceWarning
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.hebbian.delays import is_stable, mix, solved_taps, unmix
from neurosil.algorithms.hebbian.mixing import dependence
from neurosil.algorithms.hebbian.scores import Scores
from neurosil.algorithms.roles import Separating
from neurosil.algorithms.settings import check_count, check_positive
from neurosil.algorithms.supervised import input_scaling_nodes, one_thread
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import finite_rows
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

#: The limit of channels times delays. The test of stability costs its cube.
MAX_STATES = 512


@dataclass(eq=False, repr=False)
class DelayedSeparation(BaseEstimator, Separating):
    """Undoes x_i = s_i + sum_j a_ij * s_j, where each a_ij is a causal FIR filter. Rows are samples, in order.

    Each channel must be nearest to a source of its own. Output i is that source as channel i hears it, in the
    channel's units and less its mean. The taps follow the mean over the rows of the rule in `DelayedSeparator`,
    with g(y) = y and f fitted to each output, and no step may make the network unstable.

    delays: the longest, in samples. max_iter, tol: the most steps, and the mean f(y) g(y) that counts as rest.

    Learned: `taps_` (for standardised channels), `mean_`, `scale_`, `history_`, `stop_reason_`, `n_iter_`.
    """

    delays: int = 10
    max_iter: int = 300
    tol: float = 1e-3

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        check_count("delays", self.delays, 0)
        check_count("max_iter", self.max_iter)
        check_positive("tol", self.tol, or_zero=True)
        x = validate_data(self, X, dtype=np.float64, ensure_min_features=2, ensure_min_samples=2 * self.delays + 2)
        if x.shape[1] * self.delays > MAX_STATES:
            raise InputError(f"{x.shape[1]} channels times {self.delays} delays is over the limit of {MAX_STATES}.")
        if len(constant := np.flatnonzero(np.ptp(x, axis=0) == 0)):
            raise InputError(f"Channel {constant[0] + 1} is constant, so it has no source of its own.")
        if np.linalg.eigvalsh(np.corrcoef(x.T))[0] < 1e-12:
            raise InputError("A channel is a copy or a sum of others, so it has no source of its own.")
        self.mean_, self.scale_ = x.mean(axis=0), x.std(axis=0)
        with one_thread():
            self._learn((x - self.mean_) / self.scale_)
        if self.stop_reason_ != "converged":
            warnings.warn(
                f"The taps had not settled after {self.n_iter_} steps. The crosstalk may be too strong or too late.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def _learn(self, x: Floats) -> None:
        taps, h = np.zeros((self.delays + 1, x.shape[1], x.shape[1])), 0.5
        last, self.history_, self.stop_reason_ = taps, list[float](), "cycle limit"
        for _ in range(self.max_iter):
            rule, step = _mean_rule(np.ascontiguousarray(unmix(taps, x).T), self.delays)
            self.history_.append(float(np.abs(rule).max()))
            if self.history_[-1] <= self.tol:
                self.stop_reason_ = "converged"
                break
            h, last = h / 2 if np.vdot(rule, last) < 0 else min(1.2 * h, 1.0), step
            step = step * min(h, 0.2 / np.abs(step).max())
            while not is_stable(taps + step):
                step /= 2
            taps = taps + step
        self.taps_, self.n_iter_ = taps, len(self.history_)

    def transform(self, X: ArrayLike) -> Floats:
        """The rows are one recording, and the network starts from rest."""
        check_is_fitted(self)
        x = validate_data(self, X, dtype=np.float64, reset=False)
        return unmix(self.taps_, (x - self.mean_) / self.scale_) * self.scale_

    def inverse_transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return mix(self.taps_, finite_rows(X, self.n_features_in_) / self.scale_) * self.scale_ + self.mean_

    def score(self, X: ArrayLike, y: object = None) -> float:
        """From 0 to 1: one less the mean, over the outputs, of the largest `mixing.dependence` on another
        at any of the delays.
        """
        outputs, n = self.transform(X), self.n_features_in_
        lags = range(min(self.delays + 1, len(outputs)))
        links = np.max(
            [dependence(np.hstack([outputs[k:], outputs[: len(outputs) - k]]))[:n, n:] for k in lags], axis=0
        )
        return float(1 - (np.maximum(links, links.T) * (1 - np.eye(n))).max(axis=1).mean())

    def to_graph(self) -> Graph:
        """One delay line holds the past outputs. The loop through the k = 0 taps is solved beforehand."""
        check_is_fitted(self)
        n, (q, feedback) = self.n_features_in_, solved_taps(self.taps_)
        nodes, reads = input_scaling_nodes(1 / self.scale_, -self.mean_ / self.scale_)
        if self.delays:
            nodes += [
                ops.Delay(name="past", inputs=("line",), initial=np.zeros(n * self.delays)),
                ops.Take(name="heard", inputs=(reads, "past")),
            ]
            reads = "heard"
        nodes.append(ops.Affine(name="sources", inputs=(reads,), weights=np.hstack([q, feedback]), bias=np.zeros(n)))
        if self.delays:
            nodes.append(ops.Take(name="line", inputs=("sources", "past"), indices=np.arange(n * self.delays)))
        nodes.append(ops.Affine(name="outputs", inputs=("sources",), weights=np.diag(self.scale_), bias=np.zeros(n)))
        return Graph(input_width=n, nodes=tuple(nodes))


def _mean_rule(y: Floats, delays: int) -> tuple[Floats, Floats]:
    """<f(y_i(n)) y_j(n - k)> for standardised outputs, one per row of y; and the change of the taps that cancels it."""
    (n, count), deviation = y.shape, y.std(axis=1, keepdims=True) + 1e-12
    y = y / deviation
    f = Scores.of(y).evened(y)
    rule = np.array([f[:, k:] @ y[:, : count - k].T for k in range(delays + 1)]) * (1 - np.eye(n)) / count
    own = np.array([np.vecdot(y[:, k:], y[:, : count - k]) for k in range(delays + 1)]) / count
    # Neighbouring samples of sound are alike, so the taps pull on each other. Dividing by that evens their pace.
    steps = [np.linalg.solve(toeplitz(own[:, j]) + 1e-3 * np.eye(delays + 1), rule[..., j]) for j in range(n)]
    return rule, np.stack(steps, axis=2) * deviation / deviation.T
