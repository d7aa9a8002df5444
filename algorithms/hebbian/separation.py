"""Blind separation of instantaneous mixtures, for signals of any scale, offset and distribution."""

import warnings
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.exceptions import ConvergenceWarning

from neurosil.algorithms.hebbian.adaptive import (
    Scores,
    escaping,
    fitted_scores,
    nearest_rotation,
    rotate,
    rough_rotation,
)
from neurosil.algorithms.hebbian.laws import LAWS, SHAPES, Law
from neurosil.algorithms.hebbian.linear import LinearTransformer, check_components
from neurosil.algorithms.hebbian.mixing import independence
from neurosil.algorithms.hebbian.whitening import White
from neurosil.algorithms.optimise import Result
from neurosil.algorithms.settings import check_choice, check_count, check_positive
from neurosil.algorithms.supervised import generator, one_thread
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

MAX_CHANNELS = 256


@dataclass(eq=False, repr=False)
class BlindSeparation(LinearTransformer):
    """Finds independent sources s from mixtures x = A s + offset, one column per channel. At most one may be Gaussian.

    The inputs are whitened, and then a learning law follows its mean over the rows, so their order does not matter.
    Each output has zero mean and unit variance on the training rows. Outputs come in the order of the channels that
    they are strongest in, with the sign that they have there.

    n_components: sources. None is as many as there are linearly independent channels.
    rule: "auto" is Cardoso's with a rate for each pair of outputs (`adaptive.rotate`); or a name in `laws.LAWS`.
    f, g: "auto" fits f to each output and takes g(y) = y. A named rule also takes names in `laws.SHAPES`.
    max_iter, tol: the most steps, and the change that counts as rest.
    memory: `partial_fit` learns from this many of the latest rows, and so follows a mixture that drifts.

    Learned: `components_` (the unmixing matrix), `mixing_`, `mean_`, `history_` (the largest change in each step),
    `stop_reason_`, `n_iter_`.
    """

    n_components: int | None = None
    rule: str = "auto"
    f: str = "auto"
    g: str = "auto"
    max_iter: int = 500
    tol: float = 1e-3
    memory: int = 50_000
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        x = self._rows(X, ensure_min_samples=2)
        self._check(x)
        if (x[0] == x[-1]).all() and (x == x[0]).all():
            raise InputError("Every channel is constant, so there is nothing to separate.")
        self._learn(x, None)
        if self.n_components and len(self.components_) < self.n_components:
            raise InputError(
                f"n_components is {self.n_components}, but only {len(self.components_)} of the channels are linearly "
                "independent."
            )
        if self.stop_reason_ != "converged":
            warnings.warn(
                f"The outputs had not settled after {self.n_iter_} steps. The channels may be no mixture of "
                "independent sources, or more than one source may be Gaussian.",
                ConvergenceWarning,
                stacklevel=2,
            )
        return self

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Go on from the present weights, so that each source keeps its output.

        Until the rows span all channels (during a silent opening, say) there are fewer outputs.
        """
        first = not hasattr(self, "components_")
        x = self._rows(X, reset=first)
        self._check(x)
        if first:
            return self._learn(x, None)
        return self._learn(np.vstack([self._latest, x])[-max(self.memory, len(x)) :], self.components_)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The outputs' `mixing.independence`, from 0 to 1."""
        return independence(self._centred(X) @ self.components_.T)

    def _check(self, x: Floats) -> None:
        check_components(self.n_components, x.shape[1])
        check_choice("rule", self.rule, ("auto", *LAWS))
        check_choice("f", self.f, ("auto", *SHAPES))
        check_choice("g", self.g, ("auto", *SHAPES))
        check_count("max_iter", self.max_iter)
        check_positive("tol", self.tol, or_zero=True)
        check_count("memory", self.memory, 2)
        if (self.f == "auto") != (self.g == "auto") or (self.rule == "auto" and self.f != "auto"):
            raise InputError("Name f and g together, and with them a rule other than auto.")
        if x.shape[1] > MAX_CHANNELS:
            raise InputError(f"BlindSeparation takes at most {MAX_CHANNELS} channels, not {x.shape[1]}.")

    def _learn(self, x: Floats, before: Floats | None) -> Self:
        self._latest = x[-self.memory :].copy()
        with one_thread():
            white = White.of(x, self.n_components)
            n = len(white.signals)
            if before is not None and n < len(before):
                # A pause in a stream teaches nothing, and must not undo what was learned.
                return self
            going_on = before is not None and n == len(before)
            result = self._separate(white.signals, before @ white.back if going_on else None)
        w = result.weights / np.linalg.norm(result.weights, axis=1, keepdims=True)
        mixing = white.back @ np.linalg.inv(w)
        order, signs = (np.arange(n), np.ones(n)) if going_on else _by_channel(mixing / white.scale[:, np.newaxis])
        self.components_, self.mixing_ = signs[:, np.newaxis] * (w @ white.forth)[order], signs * mixing[:, order]
        self.mean_, self.scale_ = white.mean, white.scale
        self.history_, self.stop_reason_, self.n_iter_ = result.history, result.reason, len(result.history)
        return self

    def _separate(self, z: Floats, before: Floats | None) -> Result:
        """From the unmixing matrix `before` of the white signals z, or else from a random one."""
        if len(z) == 1:
            return Result(np.ones((1, 1)) if before is None else before, 0.0, "converged", [0.0])
        start = nearest_rotation(
            generator(self.random_state).normal(size=(len(z), len(z))) if before is None else before
        )
        if self.rule != "auto":
            law = LAWS[self.rule]() if self.f == "auto" else LAWS[self.rule](self.f, self.g)
            return escaping(lambda w: _follow(law, z, w, self.max_iter, self.tol, fitted=self.f == "auto"), z, start)
        # Single precision resolves far finer angles than any number of samples does, in half the time.
        z = z.astype(np.float32)
        start = rough_rotation(z, start) if before is None else start
        return escaping(lambda w: rotate(z, w, fitted_scores, self.max_iter, self.tol), z, start)


def _by_channel(mixing: Floats) -> tuple[Floats, Floats]:
    """The order and signs that put each source where it is strongest."""
    channels, order = linear_sum_assignment(np.square(mixing), maximize=True)
    return order, np.where(mixing[channels, order] < 0, -1.0, 1.0)


def _follow(law: Law, z: Floats, turn: Floats, max_iter: int, tol: float, *, fitted: bool) -> Result:
    """Euler's steps along the law's mean over the white signals turn z, shortened whenever they overshoot."""
    w, h, last = law.start(len(z)), 0.2, np.zeros((len(z), len(z)))
    result = Result(turn, 0.0)
    for _ in range(max_iter):
        y = result.weights @ z
        if fitted:
            deviation = np.linalg.norm(result.weights, axis=1, keepdims=True)
            f = Scores.of(y / deviation).evened(y / deviation) * deviation
            law = replace(law, f=lambda _, f=f: f, g="linear")
        slope = law.slope(w, y)
        result.history.append(float(np.abs(slope).max()))
        if result.history[-1] <= tol / 10:
            result.reason = "converged"
            break
        h, last = h / 2 if np.vdot(slope, last) < 0 else min(1.1 * h, 2.0), slope
        w = w + min(h, 0.1 / result.history[-1]) * slope
        result.weights = law.unmixing(w) @ turn
    return result
