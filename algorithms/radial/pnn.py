"""The probabilistic neural network."""

from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.spatial.distance import cdist
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.settings import check_positive
from neurosil.core import ops
from neurosil.core.evaluate import row_chunks
from neurosil.core.graph import Graph
from neurosil.core.passes import subtract_smallest_exponent
from neurosil.core.records import Floats

_MOST_ROWS_LEFT_OUT = 1000


class PNNClassifier(ClassifierMixin, BaseEstimator):
    """One Gaussian on each training row, summed by class.

        s_c(x) = sum over the class's rows of exp(-|x - x_k|**2 / (2 sigma**2));   P(c|x) = s_c / sum s

    sigma: the kernels' width, or "auto" for the least leave-one-out Brier score on a logarithmic grid.
    Distances are taken in the inputs' own units, so scale the columns first.

    Learned: `centres_` (the rows, sorted by class), `class_starts_`, `sigma_`.
    """

    def __init__(self, sigma: float | Literal["auto"] = "auto") -> None:
        self.sigma = sigma

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        order = np.argsort(index, kind="stable")
        self.centres_ = x[order]
        self.class_starts_ = np.searchsorted(index[order], np.arange(len(self.classes_)))
        if self.sigma == "auto":
            self.sigma_ = self._choose_sigma(index[order])
        else:
            check_positive("sigma", self.sigma)
            self.sigma_ = float(self.sigma)
        return self

    def _choose_sigma(self, classes: NDArray[np.intp]) -> float:
        spread = float(np.sqrt(self.centres_.var(axis=0).sum()))
        if spread == 0:
            return 1.0
        grid = spread * np.geomspace(1 / 128, 1, 15)
        left_out = np.unique(np.linspace(0, len(classes) - 1, _MOST_ROWS_LEFT_OUT).astype(int))
        brier = np.zeros(len(grid))
        for chunk in row_chunks(len(left_out), len(classes)):
            rows = left_out[chunk]
            distances = cdist(self.centres_[rows], self.centres_, "sqeuclidean")
            distances[np.arange(len(rows)), rows] = np.inf
            truth = np.eye(len(self.classes_))[classes[rows]]
            brier += [np.square(self._posterior(distances, sigma) - truth).sum() for sigma in grid]
        # Of widths that score alike, the widest is the smoothest and needs the shortest words.
        return float(grid[brier <= 1.01 * brier.min() + 1e-3][-1])

    def _posterior(self, distances: Floats, sigma: float) -> Floats:
        # Measured from the nearest centre, so that far from all data the sums are not 0/0.
        excess = distances - distances.min(axis=1, keepdims=True)
        sums = np.add.reduceat(np.exp(excess * -_kernel_gain(sigma)), self.class_starts_, axis=1)
        return np.asarray(sums / sums.sum(axis=1, keepdims=True))

    def predict_proba(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=np.float64)
        chunks = row_chunks(len(x), len(self.centres_))
        return np.vstack(
            [self._posterior(cdist(x[rows], self.centres_, "sqeuclidean"), self.sigma_) for rows in chunks]
        )

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        index = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[index])

    def to_graph(self) -> Graph:
        check_is_fitted(self)
        members = np.split(np.arange(len(self.centres_)), self.class_starts_[1:])
        nodes = (
            ops.Distance(name="distances", inputs=(ops.INPUT,), centres=self.centres_),
            ops.Map(name="kernels", inputs=("distances",), function="decay", gain=_kernel_gain(self.sigma_)),
            ops.Reduce(
                name="scores", inputs=("kernels",), fold="sum", groups=tuple(tuple(m.tolist()) for m in members)
            ),
            ops.Winner(name="winner", inputs=("scores",)),
        )
        return subtract_smallest_exponent(Graph(input_width=self.n_features_in_, nodes=nodes))


def _kernel_gain(sigma: float) -> float:
    """1 / (2 sigma**2), kept finite and positive for absurd widths."""
    return 0.5 / min(max(sigma, 1e-100), 1e100) ** 2
