"""Principal component analysis by a layer of linear Hebbian neurons."""

import math
import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.exceptions import ConvergenceWarning

from neurosil.algorithms.hebbian.components import RULES, learn_averaged, learn_self_paced, lost_share
from neurosil.algorithms.hebbian.linear import LinearTransformer, check_components
from neurosil.algorithms.roles import Unsupervised, numbered
from neurosil.algorithms.settings import check_choice, check_count, check_flag, check_positive, check_share
from neurosil.algorithms.supervised import generator, one_thread
from neurosil.core.errors import InputError
from neurosil.core.interface import Components, TableInterface
from neurosil.core.records import Floats

#: The covariance of this many columns takes 128 MB.
MAX_COLUMNS = 4096
_AVERAGED_STEPS, _ONLINE_STEPS = 5000, 30_000


@dataclass(eq=False, repr=False)
class HebbianPCA(LinearTransformer, Unsupervised):
    """The directions in which the data varies most.

    n_components: neurons. None is two, or one for a single column.
    rule: "sanger" finds the components in order; "oja" finds some basis of the space that they span.
    mode: "averaged" follows the rule's mean over all rows seen so far, until no change is over `tol`.
        "online" takes a step for each row, as a chip would, at the rate `rate` / (input power * step**`gamma`).
    standardise: give each column unit variance first, for columns in different units.
    max_iter: the most averaged steps, or the sweeps of an on-line `fit`. None is 5,000, or enough for 30,000 steps.

    Learned: `weights_` as the rule left them; `components_`, the same made exactly orthonormal in order (and then
    divided by the deviations, if `standardise`); `mixing_`, `mean_`, `explained_variance_` (a mean over the rows),
    `explained_variance_ratio_`, `history_` (the share of the variance lost), `stop_reason_`, `n_iter_`.
    """

    n_components: int | None = None
    rule: str = "sanger"
    mode: str = "averaged"
    standardise: bool = False
    rate: float = 0.5
    gamma: float = 0.5
    max_iter: int | None = None
    tol: float = 1e-5
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        x, rng = self._rows(X), generator(self.random_state)
        self._start(x, rng)
        sweeps = self.max_iter or min(math.ceil(_ONLINE_STEPS / len(x)), 1000)
        return self._learn(x, rng, sweeps)

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Go on from the present weights. On line, each row is presented once, in the order given."""
        first = not hasattr(self, "components_")
        x = self._rows(X, reset=first)
        if first:
            self._start(x, generator(self.random_state))
        return self._learn(x, None, 1)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """The share of the rows' variance about the learned mean that the components keep, from 0 to 1."""
        centred = self._centred(X)
        total = np.square(centred / self._units()).sum()
        return float(np.square(centred @ self.components_.T).sum() / total) if total else 1.0

    def interface(self, table: TableInterface, offsets: Floats, scales: Floats) -> Components:
        return Components(
            **dict(table),
            targets=numbered("component", len(self.components_)),
            mixing=self.mixing_ / scales[:, np.newaxis],
            mean=(self.mean_ - offsets) / scales,
            units=scales / self._units(),
        )

    def _start(self, x: Floats, rng: np.random.Generator) -> None:
        n = x.shape[1]
        check_components(self.n_components, n)
        check_choice("rule", self.rule, RULES)
        check_choice("mode", self.mode, ("averaged", "online"))
        check_flag("standardise", self.standardise)
        check_positive("rate", self.rate)
        check_share("gamma", self.gamma)
        check_positive("tol", self.tol, or_zero=True)
        if self.max_iter is not None:
            check_count("max_iter", self.max_iter)
        if n > MAX_COLUMNS:
            raise InputError(f"HebbianPCA takes at most {MAX_COLUMNS} columns, not {n}.")
        self.weights_ = np.linalg.qr(rng.normal(size=(n, self.n_components or min(n, 2))))[0].T.copy()
        self.n_samples_seen_, self.mean_, self.covariance_ = 0, x[0].copy(), np.zeros((n, n))
        self._steps, self._power = 0, np.zeros((len(self.weights_), 1))
        self.history_: list[float] = []

    def _units(self) -> Floats:
        return self.scale_ if self.standardise else np.ones_like(self.scale_)

    def _add_moments(self, x: Floats) -> None:
        """Measured from the mean so far, a large offset costs no digits and a constant column gives exactly zero."""
        centred, self.n_samples_seen_ = x - self.mean_, self.n_samples_seen_ + len(x)
        share, shift = len(x) / self.n_samples_seen_, np.ones(len(x)) @ centred / len(x)
        self.covariance_ += share * (centred.T @ centred / len(x) - self.covariance_ - share * np.outer(shift, shift))
        self.mean_ = self.mean_ + share * shift
        variance = self.covariance_.diagonal()
        self.scale_ = np.sqrt(np.where(variance > 0, variance, 1.0))

    def _learn(self, x: Floats, rng: np.random.Generator | None, sweeps: int) -> Self:
        with one_thread():
            self._add_moments(x)
            units = self._units()
            r = self.covariance_ / np.outer(units, units)
            if self.mode == "averaged":
                self._follow_the_mean(r)
            else:
                rows = (x - self.mean_) / units
                for _ in range(sweeps):
                    self._sweep(rows if rng is None else rng.permutation(rows), r)
            basis, triangle = np.linalg.qr(self.weights_.T)
            basis *= np.where(triangle.diagonal() < 0, -1, 1)
            self.explained_variance_ = np.maximum(np.vecdot(basis.T @ r, basis.T), 0)
        self.components_, self.mixing_ = basis.T / units, basis * units[:, np.newaxis]
        self.explained_variance_ratio_ = self.explained_variance_ / (np.trace(r) or 1.0)
        self.n_iter_ = len(self.history_)
        return self

    def _follow_the_mean(self, r: Floats) -> None:
        result = learn_averaged(RULES[self.rule], self.weights_, r, self.max_iter or _AVERAGED_STEPS, self.tol)
        self.weights_, self.history_, self.stop_reason_ = result.weights, result.history, result.reason
        if result.reason != "converged":
            warnings.warn(
                f"The components had not settled after {len(result.history)} steps. Raise max_iter.",
                ConvergenceWarning,
                stacklevel=4,
            )

    def _sweep(self, rows: Floats, r: Floats) -> None:
        slowing = (self._steps + 1 + np.arange(len(rows))) ** self.gamma / self.rate
        learn_self_paced(RULES[self.rule], self.weights_, self._power, rows, slowing)
        self._steps, self.stop_reason_ = self._steps + len(rows), "end of the schedule"
        self.history_.append(lost_share(self.weights_, self.weights_ @ r @ self.weights_.T / (np.trace(r) or 1.0)))
