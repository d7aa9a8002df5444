"""Networks with one Gaussian on each training row: the density estimate, the PNN and the GRNN."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist
from scipy.special import logsumexp

from neurosil.algorithms.optimise import Result
from neurosil.algorithms.settings import check_choice, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, input_scaling_nodes
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import row_chunks
from neurosil.core.graph import Graph
from neurosil.core.interface import column_scaling
from neurosil.core.passes import subtract_smallest_exponent
from neurosil.core.records import Floats

_MOST_ROWS_LEFT_OUT = 1000


def _gain(sigma: float) -> float:
    """1 / (2 sigma**2), kept finite and positive for absurd widths."""
    return 0.5 / min(max(sigma, 1e-100), 1e100) ** 2


def parzen_log_density(observations: Floats, sigma: float, x: Floats) -> Floats:
    """The log of f(x) = sum_k exp(-|x - x_k|**2 / (2 sigma**2)) / (p (2 pi)**(N/2) sigma**N)."""
    count, inputs = observations.shape
    sums = [
        logsumexp(-_gain(sigma) * cdist(x[rows], observations, "sqeuclidean"), axis=1)
        for rows in row_chunks(len(x), count)
    ]
    return np.concatenate(sums) - np.log(count) - inputs * np.log(np.sqrt(2 * np.pi) * sigma)


def _kernel_means(distances: Floats, sigma: float, d: Floats) -> Floats:
    """sum_k d_k h_k / sum_k h_k. Distances are measured from the least, so that far from all data it is not 0/0."""
    h = distances - distances.min(axis=1, keepdims=True)
    h *= -_gain(sigma)
    # Below the floor exp is slow, and its result is nothing beside the nearest kernel's 1.
    np.exp(np.maximum(h, -600, out=h), out=h)
    return h @ d / h.sum(axis=1, keepdims=True)


def left_out_errors(x: Floats, d: Floats, sigmas: ArrayLike) -> Floats:
    """For each width, the mean squared error of rows predicted from all the others. At most 1,000 rows take a turn."""
    left_out, widths = np.unique(np.linspace(0, len(x) - 1, _MOST_ROWS_LEFT_OUT).astype(int)), np.ravel(sigmas)
    errors = np.zeros(len(widths))
    for chunk in row_chunks(len(left_out), len(x)):
        rows = left_out[chunk]
        distances = cdist(x[rows], x, "sqeuclidean")
        distances[np.arange(len(rows)), rows] = np.inf
        errors += [np.square(_kernel_means(distances, sigma, d) - d[rows]).sum() for sigma in widths]
    return errors / len(left_out)


def choose_width(x: Floats, d: Floats) -> tuple[float, float]:
    """The sigma of least `left_out_errors` on a logarithmic grid, and that error.

    It also ranks subsets of the inputs.
    """
    spread = float(np.sqrt(x.var(axis=0).sum()))
    if spread == 0:
        return 1.0, np.inf
    errors = left_out_errors(x, d, grid := spread * np.geomspace(1 / 128, 1, 15))
    # Of widths that score alike, the widest is the smoothest and needs the shortest words.
    return float(grid[errors <= 1.01 * errors.min() + 1e-6 * d.var(axis=0).sum()][-1]), float(errors.min())


def _range_scaling(x: Floats) -> Patterns:
    span = np.ptp(x, axis=0)
    return column_scaling(x)[0], np.where(span > 0, span, 1.0)


_SCALINGS = {
    "none": lambda x: (np.zeros(x.shape[1]), np.ones(x.shape[1])),
    "standard": column_scaling,
    "range": _range_scaling,
}


class _Kernels(Supervised):
    """sigma: the kernels' width, or "auto" for `choose_width`.
    scaling: of the columns: none, standard or range. "auto" is the one of least leave-one-out error; but none if a
        sigma is given, which is then in the inputs' own units.

    Learned: `centres_` (the scaled rows), `sigma_`, `scaling_`.
    """

    sigma: float | Literal["auto"]
    scaling: str

    def _fit(self, x: Floats, d: Floats, X_val: ArrayLike | None, d_val: Floats | None) -> None:
        check_choice("scaling", self.scaling, ("auto", *_SCALINGS))
        names = [self.scaling] if self.scaling != "auto" else list(_SCALINGS) if self.sigma == "auto" else ["none"]
        trials, seen = [], list[Floats]()
        for name in names:
            offset, scale = _SCALINGS[name](x)
            # Scalings that differ only by a common factor, to a few percent, give the same network.
            if not any(np.ptp(np.log(scale / other)) < 0.05 for other in seen):
                seen.append(scale)
                trials.append(
                    (name, *(choose_width((x - offset) / scale, d) if self.sigma == "auto" else (self.sigma, 0.0)))
                )
        self.scaling_, sigma, error = min(trials, key=lambda trial: trial[2])
        check_positive("sigma", sigma)
        self.sigma_ = float(sigma)
        super()._fit(x, d, None, None)
        self._keep(Result(self.centres_, error, "rows stored", [trial[2] for trial in trials]))

    def _input_scaling(self, x: Floats) -> Patterns:
        return _SCALINGS[self.scaling_](x)

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        order = np.argsort(d.argmax(axis=1), kind="stable") if isinstance(self, Classifier) else np.arange(len(x))
        self.centres_, self.targets_ = x[order], d[order]

    def _means(self, x: Floats) -> Floats:
        chunks = (cdist(x[rows], self.centres_, "sqeuclidean") for rows in row_chunks(len(x), 4 * len(self.centres_)))
        return np.vstack([_kernel_means(distances, self.sigma_, self.targets_) for distances in chunks])

    def _kernel_nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        scaling, source = input_scaling_nodes(gain, shift)
        distances = ops.Distance(name="distances", inputs=(source,), centres=self.centres_)
        return [
            *scaling,
            distances,
            ops.Map(name="kernels", inputs=("distances",), function="decay", gain=_gain(self.sigma_)),
        ]


@dataclass(eq=False, repr=False)
class PNNClassifier(Classifier, _Kernels):
    __doc__ = f"""The probabilistic network: s_c = sum over class c of exp(-|x - x_k|**2 / (2 sigma**2)).

    priors: one per class, which makes P(c|x) proportional to prior_c s_c / p_c. By default it is to s_c.
    losses: L[a][c], the cost of answering a for c. The answer has the least sum_c L[a][c] P(c|x).
    {_Kernels.__doc__}"""

    sigma: float | Literal["auto"] = "auto"
    scaling: str = "auto"
    priors: ArrayLike | None = None
    losses: ArrayLike | None = None

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        super()._learn(x, d, validation)
        counts, classes = d.sum(axis=0), d.shape[1]
        priors = counts if self.priors is None else np.asarray(self.priors, float)
        losses = 1 - np.eye(classes) if self.losses is None else np.asarray(self.losses, float)
        if (
            priors.shape != (classes,)
            or not (priors > 0).all()
            or losses.size != classes**2
            or not np.isfinite(losses).all()
        ):
            raise InputError(
                f"Give {classes} positive priors and {classes} x {classes} losses, in the order of the classes."
            )
        self.class_weights_, self.gains_ = (
            priors / counts / (priors / counts).max(),
            losses.max() - losses.reshape(classes, -1),
        )

    def _posterior(self, x: Floats) -> Floats:
        weighted = self._means(x) * self.class_weights_
        return weighted / weighted.sum(axis=1, keepdims=True)

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._posterior(self._scaled(X))

    def _outputs(self, x: Floats) -> Floats:
        return self._posterior(x) @ self.gains_.T

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        groups = tuple(tuple(np.flatnonzero(member).tolist()) for member in self.targets_.T)
        nodes = [
            *self._kernel_nodes(gain, shift),
            ops.Reduce(name="sums", inputs=("kernels",), fold="sum", groups=groups),
        ]
        if self.priors is None and self.losses is None:
            return nodes
        return [
            *nodes,
            ops.Affine(
                name="gains", inputs=("sums",), weights=self.gains_ * self.class_weights_, bias=np.zeros(len(groups))
            ),
        ]

    def to_graph(self) -> Graph:
        return subtract_smallest_exponent(super().to_graph())


@dataclass(eq=False, repr=False)
class GRNNRegressor(Regressor, _Kernels):
    __doc__ = f"""y = sum_k d_k h_k / sum_k h_k, with h_k = exp(-|x - x_k|**2 / (2 sigma**2)).

    {_Kernels.__doc__}"""

    sigma: float | Literal["auto"] = "auto"
    scaling: str = "auto"

    def _outputs(self, x: Floats) -> Floats:
        return self._means(x)

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        return [
            *self._kernel_nodes(gain, shift),
            ops.Affine(
                name="weighted", inputs=("kernels",), weights=self.targets_.T, bias=np.zeros(self.targets_.shape[1])
            ),
            ops.Reduce(name="total", inputs=("kernels",), fold="sum", groups=(tuple(range(len(self.centres_))),)),
            ops.Divide(name="outputs", inputs=("weighted", "total")),
        ]

    def to_graph(self) -> Graph:
        return subtract_smallest_exponent(super().to_graph())
