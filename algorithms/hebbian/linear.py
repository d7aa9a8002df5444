"""What the Hebbian estimators share once they have learned: y = W (x - mean), and the way back."""

from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_array, check_is_fitted, validate_data

from neurosil.algorithms.settings import check_count
from neurosil.algorithms.supervised import input_scaling_nodes
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats


def check_components(n_components: int | None, columns: int) -> None:
    if n_components is not None:
        check_count("n_components", n_components)
        if n_components > columns:
            raise InputError(f"n_components is {n_components}, but the data has only {columns} feature(s).")


class LinearTransformer(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator):
    """y = components_ (x - mean_) and x = mixing_ y + mean_, both in the units of the data."""

    components_: Floats
    mixing_: Floats
    mean_: Floats
    #: Each column's standard deviation, or 1 if it is constant.
    scale_: Floats

    @property
    def _n_features_out(self) -> int:
        return len(self.components_)

    def _rows(self, X: ArrayLike, **checks: Any) -> Floats:
        return validate_data(self, X, dtype=np.float64, **checks)

    def _centred(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "components_")
        return self._rows(X, reset=False) - self.mean_

    def transform(self, X: ArrayLike) -> Floats:
        return self._centred(X) @ self.components_.T

    def inverse_transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self, "components_")
        y = check_array(X, dtype=np.float64)
        if y.shape[1] != len(self.components_):
            raise InputError(f"The network has {len(self.components_)} outputs, but the rows have {y.shape[1]} values.")
        return y @ self.mixing_.T + self.mean_

    def to_graph(self) -> Graph:
        """The inputs are standardised first, so that a large offset or unit costs the hardware no range."""
        check_is_fitted(self, "components_")
        nodes, scaled = input_scaling_nodes(1 / self.scale_, -self.mean_ / self.scale_)
        weights = self.components_ * self.scale_
        outputs = ops.Affine(name="outputs", inputs=(scaled,), weights=weights, bias=np.zeros(len(weights)))
        return Graph(input_width=self.n_features_in_, nodes=(*nodes, outputs))
