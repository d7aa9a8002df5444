"""What all trained feedforward estimators share: checking and scaling the data, classes, and the graph's two ends."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.utils import check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data
from threadpoolctl import ThreadpoolController

from neurosil.algorithms.feedforward.network import rescaled
from neurosil.algorithms.optimise import Result
from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.interface import column_scaling
from neurosil.core.passes import INPUT_SCALING
from neurosil.core.records import Floats

type Patterns = tuple[Floats, Floats]
_thread_pools = cache(ThreadpoolController)


@contextmanager
def one_thread() -> Iterator[None]:
    """These products are too small to share out, and one thread gives the same sums on any number of cores."""
    with _thread_pools().limit(limits=1):
        yield


def generator(random_state: Any) -> np.random.Generator:
    return np.random.default_rng(check_random_state(random_state).randint(2**31))


def input_scaling_nodes(gain: Floats, shift: Floats) -> tuple[list[ops.Node], str]:
    """For a network that cannot fold gain * input + shift into its weights: the nodes, and the name to read."""
    if (gain == 1).all() and not shift.any():
        return [], ops.INPUT
    return [ops.Affine(name=INPUT_SCALING, inputs=(ops.INPUT,), weights=np.diag(gain), bias=shift)], INPUT_SCALING


class Supervised(BaseEstimator, ABC):
    """A subclass learns and computes in scaled units, with one output per class or target.

    Every one keeps `history_` (the cost after each cycle), `stop_reason_` and `n_iter_`.
    """

    @abstractmethod
    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None: ...

    @abstractmethod
    def _outputs(self, x: Floats) -> Floats:
        """For a classifier, anything whose largest entry picks the class."""

    @abstractmethod
    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        """Nodes that give `_outputs` of gain * input + shift."""

    def scales_data(self) -> bool:
        return True

    def _input_scaling(self, x: Floats) -> Patterns:
        return column_scaling(x) if self.scales_data() else (np.zeros(x.shape[1]), np.ones(x.shape[1]))

    def _output_limits(self) -> tuple[float, float] | None:
        """The range of the output neurons, if they are bounded."""
        return None

    def _fit(self, x: Floats, d: Floats, X_val: ArrayLike | None, d_val: Floats | None) -> None:
        self.input_offset_, self.input_scale_ = self._input_scaling(x)
        validation = None if X_val is None or d_val is None else (self._scaled(X_val), d_val)
        with one_thread():
            self._learn((x - self.input_offset_) / self.input_scale_, d, validation)

    def _keep(self, result: Result) -> None:
        self.history_, self.stop_reason_, self.n_iter_ = result.history, result.reason, max(result.effort.cycles, 1)
        self.validation_history_, self.effort_ = result.validation_history, result.effort

    def _scaled(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        return np.asarray(
            (validate_data(self, X, reset=False, dtype=np.float64) - self.input_offset_) / self.input_scale_
        )

    def _scaled_nodes(self) -> list[ops.Node]:
        check_is_fitted(self)
        return self._nodes(1 / self.input_scale_, -self.input_offset_ / self.input_scale_)


class Classifier(ClassifierMixin, Supervised):
    def fit(self, X: ArrayLike, y: ArrayLike, X_val: ArrayLike | None = None, y_val: ArrayLike | None = None) -> Self:
        """Validation rows are only watched, by the settings that stop early."""
        x, labels = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(labels)
        self.classes_ = np.unique(labels)
        self._fit(x, self._targets(labels), X_val, None if y_val is None else self._targets(y_val))
        return self

    def _targets(self, labels: ArrayLike) -> Floats:
        low, high = self._output_limits() or (0.0, 1.0)
        return np.where(np.reshape(labels, (-1, 1)) == self.classes_, high, low)

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        index = self._outputs(self._scaled(X)).argmax(axis=1)
        return np.asarray(self.classes_[index])

    def to_graph(self) -> Graph:
        *nodes, last = self._scaled_nodes()
        ending = last.model_copy(update={"name": "scores"}), ops.Winner(name="winner", inputs=("scores",))
        return Graph(input_width=self.n_features_in_, nodes=(*nodes, *ending))


class Regressor(RegressorMixin, Supervised):
    def fit(self, X: ArrayLike, y: ArrayLike, X_val: ArrayLike | None = None, y_val: ArrayLike | None = None) -> Self:
        """Validation rows are only watched, by the settings that stop early."""
        x, given = validate_data(self, X, y, dtype=np.float64, multi_output=True, y_numeric=True)
        self.flat_targets_, targets = given.ndim == 1, given.reshape(len(x), -1).astype(float)
        self.target_offset_, self.target_scale_ = self._target_scaling(targets)
        self._fit(x, self._targets(targets), X_val, None if y_val is None else self._targets(y_val))
        return self

    def _target_scaling(self, targets: Floats) -> Patterns:
        if not self.scales_data():
            return np.zeros(targets.shape[1]), np.ones(targets.shape[1])
        if not (limits := self._output_limits()):
            return column_scaling(targets)
        # Bounded outputs reach their limits only with infinite weights, so the targets keep clear of them.
        span = np.ptp(targets, axis=0)
        scale = np.where(span > 0, span, 1.0) / (0.8 * (limits[1] - limits[0]))
        return targets.min(axis=0) + span / 2 - scale * sum(limits) / 2, scale

    def _targets(self, y: ArrayLike) -> Floats:
        return (np.reshape(y, (-1, len(self.target_scale_))).astype(float) - self.target_offset_) / self.target_scale_

    def predict(self, X: ArrayLike) -> Floats:
        outputs = self._outputs(self._scaled(X)) * self.target_scale_ + self.target_offset_
        return outputs[:, 0] if self.flat_targets_ else outputs

    def to_graph(self) -> Graph:
        nodes = rescaled(self._scaled_nodes(), self.target_scale_, self.target_offset_)
        return Graph(input_width=self.n_features_in_, nodes=tuple(nodes))

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.target_tags.multi_output = True
        return tags
