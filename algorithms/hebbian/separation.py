"""Blind separation of instantaneous mixtures, for signals of any scale, offset and distribution."""

import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.optimize import linear_sum_assignment
from sklearn.exceptions import ConvergenceWarning

from neurosil.algorithms.hebbian.adaptive import (
    escaping,
    nearest_rotation,
    refine,
    rough_rotation,
    unit_rows,
    unresolved_pair,
)
from neurosil.algorithms.hebbian.laws import LAWS, SHAPES, Law
from neurosil.algorithms.hebbian.linear import LinearTransformer, check_components
from neurosil.algorithms.hebbian.mixing import independence
from neurosil.algorithms.hebbian.scores import Scores
from neurosil.algorithms.hebbian.whitening import White, tamed
from neurosil.algorithms.optimise import Result
from neurosil.algorithms.roles import Separating
from neurosil.algorithms.settings import check_choice, check_count, check_positive
from neurosil.algorithms.supervised import generator, one_thread
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

MAX_CHANNELS = 256


class GaussianSourcesWarning(UserWarning):
    """Every rotation of two Gaussian signals is as independent as any other, so no score shows that they are mixed."""


@dataclass(eq=False, repr=False)
class BlindSeparation(LinearTransformer, Separating):
    """Finds independent sources s from mixtures x = A s + offset, one column per channel. At most one may be Gaussian.

    The inputs are whitened, and then a learning law follows its mean over the rows, which may come in any order.
    Each output has zero mean and unit variance on the training rows. Outputs come in the order of the channels that
    they are strongest in, with the sign that they have there.

    n_components: sources. None is as many as there are linearly independent channels.
    rule: a name in `laws.LAWS`; or "auto", which is Cardoso's law and then the natural gradient, both at Newton's
        rates for each pair of outputs.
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
        self._learn(x, going_on=False)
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
        elif pair := unresolved_pair(self.components_, x, self.mean_):
            warnings.warn(
                f"Outputs {pair[0] + 1} and {pair[1] + 1} may still be mixtures: they are too close to Gaussian for "
                f"{len(x)} rows to tell them apart.",
                GaussianSourcesWarning,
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
        rows = x if first else np.vstack([self._latest, x])[-max(self.memory, len(x)) :]
        return self._learn(rows, going_on=not first)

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

    def _learn(self, x: Floats, *, going_on: bool) -> Self:
        self._latest = x[-self.memory :].copy()
        with one_thread():
            white = White.of(x, self.n_components)
            n = len(white.signals)
            if going_on and n < len(self.components_):
                # A pause in a stream teaches nothing, and must not undo what was learned.
                return self
            going_on = going_on and n == len(self.components_)
            start = self.components_ @ white.back if going_on else generator(self.random_state).normal(size=(n, n))
            result = self._separate(white.signals, start)
        w = unit_rows(result.weights)
        mixing = white.back @ np.linalg.inv(w)
        # Each source goes to the former output, or else the channel, in which it is strongest.
        heard = self.components_ @ mixing if going_on else mixing / white.scale[:, np.newaxis]
        places, order = linear_sum_assignment(np.square(heard), maximize=True)
        signs = np.where(heard[places, order] < 0, -1.0, 1.0)
        self.components_, self.mixing_ = signs[:, np.newaxis] * (w @ white.forth)[order], signs * mixing[:, order]
        self.mean_, self.scale_ = white.mean, white.scale
        self.history_, self.stop_reason_, self.n_iter_ = result.history, result.reason, len(result.history)
        return self

    def _separate(self, z: Floats, start: Floats) -> Result:
        if len(z) == 1:
            return Result(start, 0.0, "converged", [0.0])
        calm, taming = tamed(z)
        untaming = np.linalg.inv(taming)
        start = nearest_rotation(start @ untaming)
        result = escaping(self._descent(calm), calm, rough_rotation(calm, start) if self.rule == "auto" else start)
        if calm is z:
            return result
        # Wild samples that belong to a source show best how to keep it out of the other outputs, but heeding a glitch
        # mixes the sources. So an output heeds them only where that barely changes it on the other samples.
        w = unit_rows(result.weights @ taming)
        order = np.argsort(-np.abs(w @ z).max(axis=1))
        heeding = self._descent(z)(np.linalg.qr(w[order].T)[0].T).weights
        likeness = np.abs(unit_rows(result.weights) @ unit_rows(heeding @ untaming).T)
        rows, twins = linear_sum_assignment(likeness, maximize=True)
        return replace(result, weights=np.where(likeness[rows, twins, np.newaxis] > 0.998, heeding[twins], w))

    def _descent(self, z: Floats) -> Callable[[Floats], Result]:
        if self.rule == "auto":
            # Single precision resolves far finer angles than any number of samples does, in half the time.
            return partial(refine, z.astype(np.float32), max_iter=self.max_iter, tol=self.tol)
        law = LAWS[self.rule]() if self.f == "auto" else LAWS[self.rule](self.f, self.g)
        return partial(_follow, law, z, max_iter=self.max_iter, tol=self.tol, fitted=self.f == "auto")


def _fitted_f(deviation: Floats, y: Floats) -> Floats:
    """<f(y) y> is the output's variance, so the laws that level their outputs bring it to 1."""
    return Scores.of(y / deviation).evened(y / deviation) * deviation


def _follow(law: Law, z: Floats, turn: Floats, max_iter: int, tol: float, *, fitted: bool) -> Result:
    """Euler's steps along the law's mean over the white signals turn z, shortened whenever they overshoot."""
    w, h, last = law.start(len(z)), 0.2, np.zeros((len(z), len(z)))
    result = Result(turn, 0.0)
    for _ in range(max_iter):
        y = result.weights @ z
        if fitted:
            deviation = np.linalg.norm(result.weights, axis=1, keepdims=True)
            law = replace(law, f=partial(_fitted_f, deviation), g="linear")
        slope = law.slope(w, y)
        result.history.append(float(np.abs(slope).max()))
        if result.history[-1] <= tol / 10:
            result.reason = "converged"
            break
        h, last = h / 2 if np.vdot(slope, last) < 0 else min(1.1 * h, 2.0), slope
        w = w + min(h, 0.1 / result.history[-1]) * slope
        result.weights = law.unmixing(w) @ turn
    return result
