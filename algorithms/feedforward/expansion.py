"""Functional-link networks: enrich the input, so that one layer is enough."""

import math
from dataclasses import dataclass
from itertools import combinations, combinations_with_replacement
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.feedforward.mlp import MLPClassifier, MLPRegressor
from neurosil.algorithms.optimise import Method
from neurosil.algorithms.settings import check_count, check_flag, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, input_scaling_nodes
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

MAX_FEATURES = 20_000


@dataclass(eq=False, repr=False)
class PaoExpansion(TransformerMixin, BaseEstimator):
    """The inputs, their products and powers, then sin(m pi x_i) and cos(m pi x_i) for m = 1..harmonics.

    order: the most factors in a product x_i x_j x_k, with i <= j <= k; or if `distinct`, i < j < k.
    powers: also x_i**m up to this m.
    threshold: drop products whose mean over the training rows is smaller. That loses x1 x2 of bipolar XOR.

    Learned: `terms_`, the factors of each input, product and power.
    """

    order: int = 2
    distinct: bool = False
    powers: int = 1
    harmonics: int = 0
    threshold: float = 0.0

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        x = validate_data(self, X, dtype=np.float64)
        check_count("order", self.order)
        check_count("powers", self.powers)
        check_count("harmonics", self.harmonics, least=0)
        check_positive("threshold", self.threshold, or_zero=True)
        check_flag("distinct", self.distinct)
        n, orders = x.shape[1], range(1, min(self.order, MAX_FEATURES) + 1)
        count = n * (2 * self.harmonics + self.powers)
        for k in orders:
            count += math.comb(n if self.distinct else n + k - 1, k)
            if count > MAX_FEATURES:
                raise InputError(
                    f"The expansion would have over {MAX_FEATURES:,} features. Lower its order or harmonics."
                )
        choose = combinations if self.distinct else combinations_with_replacement
        terms = [term for k in orders for term in choose(range(n), k)]
        terms = [term for term in terms if len(term) == 1 or abs(x[:, term].prod(axis=1).mean()) >= self.threshold]
        self.terms_ = tuple(dict.fromkeys([*terms, *((i,) * m for m in range(2, self.powers + 1) for i in range(n))]))
        return self

    def transform(self, X: ArrayLike) -> Floats:
        check_is_fitted(self)
        x = validate_data(self, X, reset=False, dtype=np.float64)
        waves = [wave(m * np.pi * x) for wave in (np.sin, np.cos) for m in range(1, self.harmonics + 1)]
        return np.column_stack([*(x[:, term].prod(axis=1) for term in self.terms_), *waves])

    def nodes(self, source: str) -> list[ops.Node]:
        products = ops.Reduce(name="products", inputs=(source,), fold="product", groups=self.terms_)
        if not self.harmonics:
            return [products]
        rates = np.kron(np.pi * np.arange(1, self.harmonics + 1)[:, np.newaxis], np.eye(self.n_features_in_))
        phases = np.repeat([0, np.pi / 2], len(rates))
        return [
            products,
            ops.Affine(name="angles", inputs=(source,), weights=np.vstack([rates, rates]), bias=phases),
            ops.Map(name="waves", inputs=("angles",), function="sine"),
            ops.Take(name="features", inputs=("products", "waves")),
        ]


@dataclass(eq=False, repr=False)
class _FunctionalLink(Supervised):
    """One layer on a `PaoExpansion` of the inputs, which are first scaled to [-1, 1].

    order, distinct, powers, harmonics: as for the expansion. weight_decay, trainer, max_iter: as for an MLP.

    Learned: `expansion_`, `layer_` (an MLP with no hidden layer), `history_`, `stop_reason_`.
    """

    order: int = 2
    distinct: bool = False
    powers: int = 1
    harmonics: int = 0
    weight_decay: float | str = "auto"
    trainer: str | Method = "auto"
    max_iter: int = 400
    random_state: int | None = 0

    def _input_scaling(self, x: Floats) -> Patterns:
        half = np.ptp(x, axis=0) / 2
        return x.min(axis=0) + half, np.where(half > 0, half, 1.0)

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        self.expansion_ = PaoExpansion(self.order, self.distinct, self.powers, self.harmonics).fit(x)
        settings = {name: getattr(self, name) for name in ("weight_decay", "trainer", "max_iter", "random_state")}
        kind, targets = (MLPClassifier, d.argmax(axis=1)) if isinstance(self, Classifier) else (MLPRegressor, d)
        self.layer_ = kind(hidden=(), standardise=False, **settings).fit(self.expansion_.transform(x), targets)
        self.history_, self.stop_reason_, self.n_iter_ = (
            self.layer_.history_,
            self.layer_.stop_reason_,
            self.layer_.n_iter_,
        )

    def _outputs(self, x: Floats) -> Floats:
        return self.layer_.network_(self.expansion_.transform(x))

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        scaling, source = input_scaling_nodes(gain, shift)
        features = self.expansion_.nodes(source)
        return [*scaling, *features, *self.layer_.network_.nodes(features[-1].name)]


class FunctionalLinkClassifier(Classifier, _FunctionalLink):
    __doc__ = _FunctionalLink.__doc__


class FunctionalLinkRegressor(Regressor, _FunctionalLink):
    __doc__ = _FunctionalLink.__doc__
