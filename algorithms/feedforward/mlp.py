"""Multilayer perceptrons for classes and for numbers."""

import math
from collections.abc import Sequence
from typing import Any, Literal, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.optimize import minimize
from scipy.special import softmax
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import threadpool_limits

from neurosil.algorithms.feedforward.network import SLOPES, Cost, Network, cross_entropy, squared_error
from neurosil.algorithms.settings import check_choice, check_count, check_positive
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.functions import FunctionName
from neurosil.core.graph import Graph
from neurosil.core.interface import column_scaling
from neurosil.core.records import Floats

# The weakest decay still keeps weights small enough for short words and ordinary resistors.
_DECAYS = (30.0, 10.0, 3.0, 1.0, 0.25, 0.05, 0.01, 0.002)
_FOLDS, _FEWEST_ROWS_TO_HOLD_OUT, _ENOUGH_HELD_OUT = 4, 40, 500
_SHAKE, _CLEARLY_WORSE = 0.3, 1.03
# A fit ends when an iteration lowers the cost by less than this.
_ROUGH, _FINE = 3e-6, 1e-7
MAX_WEIGHTS = 2_000_000


class _MLP(BaseEstimator):
    """Minimises E + weight_decay/2 sum W**2 by limited-memory BFGS, on standardised inputs.

    hidden: the number of neurons in each hidden layer.
    activation: tanh, sigmoid, relu, gaussian or linear.
    weight_decay: a number, or "auto" to choose it on held-out rows before fitting all of them.
    max_iter: the most iterations of each fit.

    Learned: `weights_` and `biases_` (per layer, for the inputs as given), `weight_decay_`, `n_iter_`.
    """

    def __init__(
        self,
        hidden: Sequence[int] | int = (16,),
        activation: FunctionName = "tanh",
        weight_decay: float | Literal["auto"] = "auto",
        max_iter: int = 400,
        random_state: int | None = 0,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.weight_decay = weight_decay
        self.max_iter = max_iter
        self.random_state = random_state

    def _fit(self, X: Floats, targets: Floats, cost: Cost) -> None:
        hidden = tuple(np.atleast_1d(self.hidden).tolist())
        for neurons in hidden:
            check_count("hidden", neurons)
        check_choice("activation", self.activation, SLOPES)
        check_count("max_iter", self.max_iter)
        self.network_ = Network((X.shape[1], *hidden, targets.shape[1]), self.activation)
        count = sum(a * b for a, b in zip(self.network_.sizes, self.network_.sizes[1:], strict=False))
        if count > MAX_WEIGHTS:
            raise InputError(f"The network would have {count:,} weights; the limit is {MAX_WEIGHTS:,}.")
        rng = check_random_state(self.random_state)
        start = self.network_.random_start(rng)
        offset, scale = column_scaling(X)
        order = rng.permutation(len(X))
        # Single precision more than halves the time, and the decay ends training long before its rounding matters.
        x, d = (np.ascontiguousarray(a[order].T, np.float32) for a in ((X - offset) / scale, targets))
        # The products are too small to share out, and one thread gives the same sums on any number of cores.
        with threadpool_limits(1):
            if self.weight_decay == "auto":
                self.weight_decay_, start = self._choose_decay(start, x, d, cost)
            else:
                check_positive("weight_decay", self.weight_decay, or_zero=True)
                self.weight_decay_ = self.weight_decay
            layers = self.network_.layers(self._minimise(start, x, d, cost, self.weight_decay_, _FINE))
        self.weights_, self.biases_ = [weights for weights, _ in layers], [bias for _, bias in layers]
        self.weights_[0] = self.weights_[0] / scale
        self.biases_[0] = self.biases_[0] - self.weights_[0] @ offset

    def _minimise(
        self, start: Floats, x: NDArray[Any], d: NDArray[Any], cost: Cost, decay: float, tolerance: float
    ) -> Floats:
        options = {"maxiter": self.max_iter, "ftol": tolerance, "gtol": 1e-5}
        result = minimize(self.network_.objective, start, (x, d, cost, decay), "L-BFGS-B", jac=True, options=options)
        self.n_iter_ = int(result.nit)
        return np.asarray(result.x)

    def _choose_decay(self, start: Floats, x: NDArray[Any], d: NDArray[Any], cost: Cost) -> tuple[float, Floats]:
        """Weaken the decay while the held-out cost falls. Returns the best decay, and parameters to go on from."""
        rows = x.shape[1]
        if rows < _FEWEST_ROWS_TO_HOLD_OUT:
            return _DECAYS[-2], start
        # One quarter of a small table is too noisy a judge, so the quarters take turns until enough rows have voted.
        turns = min(_FOLDS, math.ceil(_FOLDS * _ENOUGH_HELD_OUT / rows))
        folds = [np.arange(rows) % _FOLDS == k for k in range(turns)]
        fits = [np.zeros_like(start)] * turns
        tried: list[tuple[float, float, Floats]] = []
        for decay in _DECAYS:
            # Each fit goes on from the last, shaken so that the neurons which a strong decay silenced can return.
            fits = [
                self._minimise(fit + _SHAKE * start, x.compress(~held, 1), d.compress(~held, 1), cost, decay, _ROUGH)
                for fit, held in zip(fits, folds, strict=True)
            ]
            held_out = sum(
                self.network_.objective(fit, x[:, held], d[:, held], cost, 0.0)[0]
                for fit, held in zip(fits, folds, strict=True)
            )
            tried.append((held_out, decay, fits[0]))
            best = min(tried, key=lambda trial: trial[0])
            if held_out > _CLEARLY_WORSE * best[0] and decay < _DECAYS[2]:
                break
        return best[1], best[2] + _SHAKE * start

    def _outputs(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=np.float64)
        sums, _ = self.network_.forward(list(zip(self.weights_, self.biases_, strict=True)), x.T)
        return sums[-1].T

    def _nodes(self, output_name: str) -> list[ops.Node]:
        check_is_fitted(self)
        nodes: list[ops.Node] = []
        source = ops.INPUT
        for k, (weights, bias) in enumerate(zip(self.weights_[:-1], self.biases_, strict=False), start=1):
            nodes.append(ops.Affine(name=f"sum{k}", inputs=(source,), weights=weights, bias=bias))
            source = f"hidden{k}"
            nodes.append(ops.Map(name=source, inputs=(f"sum{k}",), function=self.activation))
        return [
            *nodes,
            ops.Affine(name=output_name, inputs=(source,), weights=self.weights_[-1], bias=self.biases_[-1]),
        ]


class MLPClassifier(ClassifierMixin, _MLP):
    """One linear score per class, trained on cross-entropy. The highest score wins."""

    __doc__ = f"{__doc__}\n\n{_MLP.__doc__}"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_, index = np.unique(labels, return_inverse=True)
        self._fit(x, np.eye(len(self.classes_))[index], cross_entropy)
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return np.asarray(softmax(self._outputs(X), axis=1))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        index = self._outputs(X).argmax(axis=1)
        return np.asarray(self.classes_[index])

    def to_graph(self) -> Graph:
        nodes = (*self._nodes("scores"), ops.Winner(name="winner", inputs=("scores",)))
        return Graph(input_width=self.n_features_in_, nodes=nodes)


class MLPRegressor(RegressorMixin, _MLP):
    """Linear outputs, trained on the squared error of standardised targets."""

    __doc__ = f"{__doc__}\n\n{_MLP.__doc__}"

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        x, given = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self.flat_targets_ = given.ndim == 1
        targets = given.reshape(len(x), -1).astype(float)
        offset, scale = column_scaling(targets)
        self._fit(x, (targets - offset) / scale, squared_error)
        self.weights_[-1] = self.weights_[-1] * scale[:, np.newaxis]
        self.biases_[-1] = self.biases_[-1] * scale + offset
        return self

    def predict(self, X: ArrayLike) -> Floats:
        outputs = self._outputs(X)
        return outputs[:, 0] if self.flat_targets_ else outputs

    def to_graph(self) -> Graph:
        return Graph(input_width=self.n_features_in_, nodes=tuple(self._nodes("outputs")))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
