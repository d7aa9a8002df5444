"""A fitted scikit-learn object as a graph: MLPs, linear models, PCA and k-means, alone or after their scalers."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal

import numpy as np
from scipy import sparse
from sklearn import cluster, compose, decomposition, impute, neural_network, pipeline, preprocessing
from sklearn.base import BaseEstimator, is_classifier, is_regressor
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.functions import FunctionName
from neurosil.core.records import Floats
from neurosil.exchange import activations
from neurosil.exchange.imported import Imported, Reading, Softmax, finish_graphs, label_text
from neurosil.exchange.signals import Builder, Signal, join

_ACTIVATIONS: dict[str, FunctionName] = {"relu": "relu", "tanh": "tanh", "logistic": "sigmoid"}
_KMEANS = (cluster.KMeans, cluster.MiniBatchKMeans)


@dataclass(frozen=True)
class _Ending:
    """The last step's numbers, the method of the source that shows them, and the labels that they choose from."""

    signal: Signal
    method: str | None
    labels: Sequence[Any] | None = None
    softmax: Softmax | None = None
    pick: Literal["min", "max"] = "max"


def read_estimator(estimator: Any) -> Imported:
    if not isinstance(estimator, BaseEstimator):
        raise InputError("it is neither a file nor a scikit-learn estimator; export it to ONNX")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError("it has not been fitted") from None
    *steps, last = _steps(getattr(estimator, "best_estimator_", estimator))
    width = next(step.n_features_in_ for step in (*steps, last) if hasattr(step, "n_features_in_"))
    walk = _Walk(Builder(width))
    ending = walk.end(last, walk.through(steps, walk.builder.input))
    if walk.unsupported:
        raise InputError("; ".join(f"{name} is not supported" for name in dict.fromkeys(walk.unsupported)))
    graph, classifier = finish_graphs(walk.builder, ending.signal, ending.pick)
    labels = None if ending.labels is None else tuple(map(label_text, np.asarray(ending.labels).tolist()))
    names = next((s.feature_names_in_ for s in (*steps, last)[:1] if hasattr(s, "feature_names_in_")), None)
    return Imported(
        network=type(last).__name__.lower().strip("_"),
        oracle="scikit-learn",
        run_source=partial(
            _run_source, estimator, getattr(last, "cluster_centers_", np.zeros(0)).dtype, names, ending.method, labels
        ),
        graph=graph,
        softmax=ending.softmax,
        classifier=classifier,
        labels=labels,
        offsets=walk.builder.offsets,
        scales=walk.builder.scales,
        fills=walk.builder.fills,
        input_names=None if names is None else tuple(map(str, names)),
        unsupervised=isinstance(last, _KMEANS) or ending.method == "transform",
    )


def _steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, pipeline.Pipeline):
        return [estimator]
    return [inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in _steps(step)]


def _dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, float)


class _Walk:
    """After a step that is not supported the walk goes on, with no values, to name the others."""

    def __init__(self, builder: Builder) -> None:
        self.builder, self.unsupported = builder, list[str]()

    def _refuse(self, step: Any, x: Signal, detail: str = "") -> Signal:
        self.unsupported.append(type(step).__name__ + detail)
        return x

    def _given(self, step: Any, x: Signal) -> Signal:
        return x.take(np.zeros(getattr(step, "n_features_in_", len(x)), int)) if self.unsupported else x

    def through(self, steps: Sequence[Any], x: Signal) -> Signal:
        for step in steps:
            x = self._transform(step, self._given(step, x))
        return x

    def _transform(self, step: Any, x: Signal) -> Signal:
        match step:
            case preprocessing.StandardScaler():
                return (x - (step.mean_ if step.with_mean else 0)) * (1 / step.scale_ if step.with_std else 1)
            case preprocessing.RobustScaler():
                return (x - (step.center_ if step.with_centering else 0)) * (
                    1 / step.scale_ if step.with_scaling else 1
                )
            case preprocessing.MinMaxScaler():
                x = x * step.scale_ + step.min_
                return activations.clip(self.builder, x, *step.feature_range) if step.clip else x
            case preprocessing.MaxAbsScaler():
                x = x * (1 / step.scale_)
                return activations.clip(self.builder, x, -1, 1) if getattr(step, "clip", False) else x
            case preprocessing.FunctionTransformer(func=None):
                return x
            case decomposition.PCA() | decomposition.IncrementalPCA():
                spread = np.maximum(np.sqrt(step.explained_variance_), np.finfo(float).eps) if step.whiten else 1
                return (self.builder.linear(x, step.components_) - step.components_ @ step.mean_) * (1 / spread)
            case decomposition.TruncatedSVD():
                return self.builder.linear(x, step.components_)
            case impute.SimpleImputer(add_indicator=False, missing_values=float(mark)) if np.isnan(mark):
                if (columns := x.raw_columns()) is None:
                    return self._refuse(step, x, " after another step")
                self.builder.fills[columns] = step.statistics_
                return x.take(np.flatnonzero(~np.isnan(step.statistics_.astype(float))))
            case compose.ColumnTransformer():
                parts = [(inner, self._columns(step, chosen)) for _, inner, chosen in step.transformers_]
                return join(
                    [
                        self.through([] if inner == "passthrough" else _steps(inner), x.take(columns))
                        for inner, columns in parts
                        if inner != "drop" and len(columns)
                    ]
                )
            case _ if hasattr(step, "get_support"):
                return x.take(step.get_support(indices=True))
            case _ if hasattr(step, "to_graph") and hasattr(step, "transform"):
                return self.builder.graft(x, step.to_graph())
        return self._refuse(step, x)

    @staticmethod
    def _columns(transformer: Any, chosen: Any) -> list[int]:
        names = list(getattr(transformer, "feature_names_in_", ()))
        if isinstance(chosen, slice) and isinstance(chosen.start or chosen.stop, str):  # both ends count, as in pandas
            chosen = slice(chosen.start and names.index(chosen.start), chosen.stop and names.index(chosen.stop) + 1)
        elif not isinstance(chosen, slice):
            chosen = [names.index(each) if isinstance(each, str) else each for each in np.ravel(chosen).tolist()]
        return list(np.arange(transformer.n_features_in_)[chosen])

    def end(self, step: Any, x: Signal) -> _Ending:
        x, builder = self._given(step, x), self.builder
        labels = step.classes_ if is_classifier(step) else None
        if hasattr(step, "to_graph") and (labels is not None or is_regressor(step)):
            graph = step.to_graph()
            pick = graph.output.pick if isinstance(graph.output, ops.Winner) else "max"
            return _Ending(builder.graft(x, graph), "predict" if labels is None else None, labels, pick=pick)
        if isinstance(step, neural_network.MLPClassifier | neural_network.MLPRegressor):
            return self._perceptron(step, x, labels)
        if isinstance(step, _KMEANS):
            # Each squared distance holds the same |x|^2, so the nearest centre is found by sums alone.
            centres = step.cluster_centers_
            lengths = np.square(centres).sum(axis=1)
            scores = builder.linear(x, 2 * (centres - centres.mean(axis=0))) - (lengths - lengths.mean())
            return _Ending(scores, None, range(len(centres)))
        if isinstance(step, compose.TransformedTargetRegressor):
            *steps, last = _steps(step.regressor_)
            inner = self.end(last, self.through(steps, x)).signal
            scaled = self.through(_steps(step.transformer_), Builder(len(inner)).input)
            if not (picked := scaled.picks()) or len(scaled) != len(inner):
                return _Ending(self._refuse(step, x, " with more than a scaler"), None)
            return _Ending((inner - scaled.bias) * (1 / picked[2]), "predict")
        if _is_linear(step):
            weights = _dense(step.coef_).reshape(-1, len(x))
            scores = builder.linear(x, weights) + np.ravel(step.intercept_)
            return _Ending(scores, "predict" if labels is None else "decision_function", labels)
        return _Ending(self._transform(step, x), "transform")

    def _perceptron(self, step: Any, x: Signal, labels: Sequence[Any] | None) -> _Ending:
        for k, (weights, bias) in enumerate(zip(step.coefs_, step.intercepts_, strict=True), start=1):
            x = self.builder.linear(x, weights.T.astype(float)) + bias
            name = step.out_activation_ if k == len(step.coefs_) else step.activation
            if name in _ACTIVATIONS:
                x = self.builder.map(x, _ACTIVATIONS[name])
            elif name not in ("identity", "softmax"):
                self._refuse(step, x, f" with the activation {name}")
        if labels is None:
            return _Ending(x, "predict")
        if step.out_activation_ == "softmax":
            return _Ending(x, "predict_proba", labels, "plain")
        if len(x) > 1:  # several labels may hold at once, so there is no winner
            return _Ending(x, "predict_proba")
        return _Ending(join([x * -1 + 1, x]), "predict_proba", labels)


def _is_linear(step: Any) -> bool:
    """Not a generalised model with a link, nor a support vector machine that votes in pairs."""
    in_pairs = hasattr(step, "support_") and len(getattr(step, "classes_", ())) > 2
    linked = hasattr(step, "_base_loss") and is_regressor(step)
    return hasattr(step, "coef_") and hasattr(step, "intercept_") and not in_pairs and not linked


def _run_source(
    estimator: Any, precision: Any, names: Any, method: str | None, labels: tuple[str, ...] | None, rows: Floats
) -> Reading:
    given: Any = rows.astype(precision)  # k-means takes only the precision that it was fitted in
    if names is not None:
        import pandas  # it was fitted on a DataFrame, and may choose its columns by name

        given = pandas.DataFrame(given, columns=names)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        values = None if method is None else _dense(getattr(estimator, method)(given)).reshape(len(rows), -1)
        found = None if labels is None else np.asarray(estimator.predict(given)).ravel().tolist()
    return Reading(values, np.array([labels.index(label_text(label)) for label in found]) if labels and found else None)
