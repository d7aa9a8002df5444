"""The Hamming network and its MAXNET."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.recurrent.hopfield import Recall
from neurosil.algorithms.recurrent.storage import bipolar, hamming_distances
from neurosil.algorithms.roles import Associative
from neurosil.algorithms.settings import check_choice, check_count
from neurosil.algorithms.supervised import generator
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

_KINDS = ("plain", "perturbed", "floreen")
#: A lead grows by 1 + 1/p in a step, so this many steps for each neuron decide any lead that a float can hold.
_STEPS_PER_NEURON = 60


def maxnet(scores: ArrayLike, kind: str = "plain", order: Ints | None = None, jitter: float = 1e-6) -> tuple[Ints, int]:
    """y_i <- max(0, y_i - eps sum of the other y), until one of the p neurons is left, in each row.

    "plain" has eps = 1/p. "perturbed" has 1/(p-1) less a share, up to `jitter`, that is larger the earlier a neuron
    stands in `order`, which breaks ties. "floreen" has 1/(p-k) at step k, and ends within p steps.
    Returns each winner, or -1 for a tie, and the steps taken.
    """
    check_choice("maxnet", kind, _KINDS)
    y = np.array(scores, float, ndmin=2)
    count, steps, perturbed = y.shape[1], 0, kind == "perturbed"
    felt = 1 - perturbed * jitter * (1 - (np.arange(count) if order is None else np.argsort(order)) / count)
    active = np.flatnonzero((y > 0).sum(axis=1) > 1)
    while len(active) and steps < count * (1 if kind == "floreen" else _STEPS_PER_NEURON):
        rows, eps = y[active], felt / (count - {"plain": 0, "perturbed": 1, "floreen": steps}[kind])
        rows = np.maximum(rows - eps * (rows.sum(axis=1, keepdims=True) - rows), 0)
        # Only the ratios matter, and a long contest would underflow.
        peaks = rows.max(axis=1, keepdims=True)
        y[active] = rows = rows / np.where(peaks > 0, peaks, 1)
        tied = ((rows == 0) | (rows == 1)).all(axis=1) & (not perturbed)
        active, steps = active[((rows > 0).sum(axis=1) > 1) & ~tied], steps + 1
    return np.where((y > 0).sum(axis=1) == 1, y.argmax(axis=1), -1), steps


@dataclass(eq=False, repr=False)
class Hamming(BaseEstimator, Associative):
    """One neuron per pattern scores 1 - distance / N, a `maxnet` picks the best, and the winner gives its own output.

    maxnet: plain, perturbed or floreen. max_distance: a probe further than this from all matches no stored pattern.
    `fit(X, Y)` pairs the patterns with outputs Y; without Y each gives itself.

    Learned: `patterns_`, `outputs_`, and `order_`, in which a perturbed MAXNET favours them.
    """

    maxnet: str = "plain"
    max_distance: int | None = None
    random_state: int | None = 0

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        check_choice("maxnet", self.maxnet, _KINDS)
        check_count("max_distance", self.max_distance or 0, least=0)
        self.patterns_ = bipolar(validate_data(self, X)).astype(np.int64)
        self.outputs_ = self.patterns_ if y is None else bipolar(np.asarray(y)).astype(np.int64)
        if self.outputs_.ndim != 2 or len(self.outputs_) != len(self.patterns_):
            raise InputError("Give one row of outputs for each pattern.")
        self.order_ = generator(self.random_state).permutation(len(self.patterns_))
        return self

    @property
    def recalls_its_inputs(self) -> bool:
        return self.outputs_ is self.patterns_

    def scores(self, X: ArrayLike) -> Floats:
        """(x_i . x + N) / 2N. The lecture's scores are N times these."""
        check_is_fitted(self)
        return 1 - hamming_distances(validate_data(self, X, reset=False), self.patterns_) / self.n_features_in_

    def recall(self, X: ArrayLike) -> Recall:
        """The states are the winners' outputs, or zeros where the reason is "tie" or "too far"."""
        scores = self.scores(X)
        distance = np.rint(self.n_features_in_ * (1 - scores.max(axis=1))).astype(np.int64)
        # A small lift lets a lone neuron with the score 0 win, and changes no order.
        winners = maxnet(scores + 1e-3, self.maxnet, self.order_)[0]
        far = distance > (self.n_features_in_ if self.max_distance is None else self.max_distance)
        match, reason = np.where(far, -1, winners), np.where(far, "too far", np.where(winners < 0, "tie", "stored"))
        states = self.outputs_[match] * (match >= 0)[:, np.newaxis]
        return Recall(states, match, scores.argmax(axis=1), distance, reason)

    def predict(self, X: ArrayLike) -> Ints:
        return self.recall(X).match

    def to_graph(self) -> Graph:
        """What MAXNET ends with, found directly, since its shrinking activities would vanish in fixed point.

        A tie gives zeros. Under "perturbed" it goes by `order_`, in which the neurons stand.
        """
        check_is_fitted(self)
        count, bits = self.patterns_.shape
        # One more neuron stands for "too far": it beats any pattern beyond the limit, and gives no output.
        floor = bits - 2 * (bits if self.max_distance is None else min(self.max_distance, bits)) - 1
        weights, eye = np.vstack([self.patterns_[self.order_], np.zeros(bits)]), np.eye(count + 1)
        nodes: list[ops.Node] = [
            ops.Affine(name="overlaps", inputs=(ops.INPUT,), weights=weights, bias=floor * eye[-1])
        ]
        if self.maxnet == "perturbed":
            nodes.append(ops.Winner(name="sole", inputs=("overlaps",)))
        else:
            nodes += [
                ops.Reduce(name="best", inputs=("overlaps",), fold="max", groups=(tuple(range(count + 1)),)),
                ops.Take(name="both", inputs=("overlaps", "best")),
                ops.Reduce(
                    name="shortfall",
                    inputs=("both",),
                    fold="difference",
                    groups=tuple((count + 1, k) for k in range(count + 1)),
                ),
                ops.Map(name="beaten", inputs=("shortfall",), function="step"),
                # A neuron is the sole winner if all the others are beaten.
                ops.Affine(name="lead", inputs=("beaten",), weights=1 - eye, bias=np.full(count + 1, 1.0 - count)),
                ops.Map(name="sole", inputs=("lead",), function="step"),
            ]
        outputs = np.column_stack([self.outputs_[self.order_].T, np.zeros(self.outputs_.shape[1])])
        nodes.append(ops.Affine(name="outputs", inputs=("sole",), weights=outputs, bias=np.zeros(len(outputs))))
        return Graph(input_width=bits, nodes=tuple(nodes))
