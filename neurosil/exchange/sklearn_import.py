"""A fitted scikit-learn object as a graph: MLPs, linear models, PCA and k-means, alone or after their scalers."""

import re
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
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
from neurosil.core.interface import CategoryColumn
from neurosil.core.labels import label_text
from neurosil.core.records import Floats
from neurosil.exchange import activations
from neurosil.exchange.imported import Imported, Reading, Softmax, describe_inputs, finish_graphs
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


@dataclass(frozen=True)
class _Code:
    """A column that an encoder makes one-hot. With no imputer, a missing cell may be a category of its own."""

    categories: Any
    fill: Any

    def column(self, name: str) -> CategoryColumn:
        words, fill = tuple(map(label_text, self.categories.tolist())), label_text(self.fill)
        return CategoryColumn(name=name, categories=words, fill=fill if fill in words else "")


def read_estimator(estimator: Any) -> Imported:
    if not isinstance(estimator, BaseEstimator):
        raise InputError("it is neither a file nor a scikit-learn estimator; export it to ONNX")
    try:
        check_is_fitted(estimator)
    except NotFittedError:
        raise InputError("it has not been fitted") from None
    *steps, last = _steps(getattr(estimator, "best_estimator_", estimator))
    first = (*steps, last)[0]
    if (width := getattr(first, "n_features_in_", None)) is None:
        raise InputError(f"{type(first).__name__} is not supported")
    names = getattr(first, "feature_names_in_", None)
    walk = _Walk(width, _one_hot_columns(first))
    ending = walk.end(last, walk.through(steps, walk.columns))
    if walk.unsupported:
        raise InputError("; ".join(f"{name} is not supported" for name in dict.fromkeys(walk.unsupported)))
    graph, classifier = finish_graphs(walk.builder, ending.signal, ending.pick)
    labels = None if ending.labels is None else tuple(map(label_text, np.asarray(ending.labels).tolist()))
    titles = [f"x{k + 1}" for k in range(width)] if names is None else list(map(str, names))
    codes = {titles[k]: code.column(titles[k]) for k, code in walk.codes.items()}
    precision = getattr(last, "cluster_centers_", np.zeros(0)).dtype  # k-means takes only the one that it was fitted in
    return Imported(
        network=re.sub("[^a-z0-9]", "", type(last).__name__.lower()) or "sklearn",
        oracle="scikit-learn",
        run_source=lambda rows: _run_source(
            estimator, walk.as_given(rows.astype(precision), names), ending.method, labels
        ),
        graph=graph,
        softmax=ending.softmax,
        classifier=classifier,
        labels=labels,
        **describe_inputs(walk.builder, titles, codes, named=names is not None),
        unsupervised=isinstance(last, _KMEANS) or ending.method == "transform",
    )


def _steps(estimator: Any) -> list[Any]:
    if not isinstance(estimator, pipeline.Pipeline):
        return [estimator]
    return [inner for _, step in estimator.steps if step not in (None, "passthrough") for inner in _steps(step)]


def _branches(transformer: Any) -> Iterator[tuple[list[Any], list[int]]]:
    """The steps of each part of a ColumnTransformer, and the columns that they get."""
    names = list(getattr(transformer, "feature_names_in_", ()))
    for _, inner, chosen in transformer.transformers_:
        if isinstance(chosen, slice) and isinstance(chosen.start or chosen.stop, str):  # both ends count, as in pandas
            chosen = slice(chosen.start and names.index(chosen.start), chosen.stop and names.index(chosen.stop) + 1)
        elif not isinstance(chosen, slice):
            chosen = [names.index(each) if isinstance(each, str) else each for each in np.ravel(chosen).tolist()]
        if inner != "drop" and (columns := np.arange(transformer.n_features_in_)[chosen].tolist()):
            yield [] if inner == "passthrough" else _steps(inner), columns


def _encoder(steps: Sequence[Any]) -> Any:
    """A plain one-hot encoder that comes first, or after an imputer."""
    found = next((step for step in steps if not isinstance(step, impute.SimpleImputer) or step.add_indicator), None)
    plain = isinstance(found, preprocessing.OneHotEncoder) and not (found.min_frequency or found.max_categories)
    return found if plain else None


def _one_hot_columns(first: Any) -> dict[int, _Code]:
    codes: dict[int, _Code] = {}
    for steps, columns in _branches(first) if isinstance(first, compose.ColumnTransformer) else ():
        if encoder := _encoder(steps):
            fills = getattr(steps[0], "statistics_", [np.nan] * len(columns))
            codes.update(zip(columns, map(_Code, encoder.categories_, fills, strict=False), strict=False))
    return codes


def _dense(values: Any) -> Floats:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, float)


class _Walk:
    """After a step that is not supported the walk goes on, with no values, to name the others."""

    def __init__(self, width: int, codes: dict[int, _Code]) -> None:
        self.codes, self.unsupported = codes, list[str]()
        widths = [len(codes[k].categories) if k in codes else 1 for k in range(width)]
        #: The graph's inputs that each of the user's columns becomes.
        self.places = np.split(np.arange(sum(widths)), np.cumsum(widths)[:-1])
        self.builder = Builder(sum(widths))
        self.builder.keep_unscaled([place for k in codes for place in self.places[k]])
        self.columns = self.builder.input.take([place[0] for place in self.places])

    def as_given(self, rows: Floats, names: Any) -> Any:
        """The graph's inputs, before scaling, in the form that the estimator was fitted on."""
        columns = [
            self.codes[k].categories[rows[:, place].argmax(axis=1)] if k in self.codes else rows[:, place[0]]
            for k, place in enumerate(self.places)
        ]
        if names is None:
            return np.column_stack(columns)
        import pandas  # it was fitted on a DataFrame, and may choose its columns by name

        return pandas.DataFrame(dict(zip(names, columns, strict=True)))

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
                return join([self._branch(steps, columns, x) for steps, columns in _branches(step)])
            case _ if hasattr(step, "get_support"):
                return x.take(step.get_support(indices=True))
            case _ if hasattr(step, "to_graph") and hasattr(step, "transform"):
                return self.builder.graft(x, step.to_graph())
        return self._refuse(step, x)

    def _branch(self, steps: Sequence[Any], columns: list[int], x: Signal) -> Signal:
        if x is not self.columns or not self.codes.keys() & columns:
            return self.through(steps, x.take(columns))
        if (encoder := _encoder(steps)) is None or not self.codes.keys() >= set(columns):
            return self._refuse(steps[0] if steps else "", x.take(columns), " on a column that is also one-hot coded")
        dropped = [None] * len(columns) if encoder.drop_idx_ is None else encoder.drop_idx_
        kept = [
            np.delete(self.places[k], [] if drop is None else drop) for k, drop in zip(columns, dropped, strict=True)
        ]
        return self.through(steps[steps.index(encoder) + 1 :], self.builder.input.take(np.concatenate(kept)))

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


def _run_source(estimator: Any, given: Any, method: str | None, labels: tuple[str, ...] | None) -> Reading:
    try:
        with warnings.catch_warnings(action="ignore"):
            values = None if method is None else _dense(getattr(estimator, method)(given)).reshape(len(given), -1)
            if labels is None:
                return Reading(values)
            found = np.asarray(estimator.predict(given)).ravel().tolist()
        return Reading(values, np.array([labels.index(label_text(label)) for label in found]))
    except (ValueError, TypeError) as error:
        raise InputError(f"it fails on sample rows: {error}") from error
