"""The bidirectional associative memory."""

import warnings
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.recurrent.hopfield import CapacityWarning, Recall
from neurosil.algorithms.recurrent.storage import bipolar, hamming_distances
from neurosil.algorithms.roles import Associative
from neurosil.algorithms.settings import check_choice, check_count, check_positive
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints


def continuity_mismatch(x: ArrayLike, y: ArrayLike) -> float:
    """The largest |d(x_i, x_j) / n - d(y_i, y_j) / p|. A set suits a BAM if it is small."""
    return float(np.abs(hamming_distances(x, x) / np.shape(x)[1] - hamming_distances(y, y) / np.shape(y)[1]).max())


def multiplicities(x: Floats, y: Floats, rounds: int = 100) -> Ints:
    """Wang's multiple training: how often to count each pair, so that it is a strict minimum of E = -x W y'.

    A failing pair gets the least q > max(eA / 2p, eB / 2n) + 1, where eA and eB are the largest falls of E for one
    bit of x and of y. That can break others, so it is repeated, `rounds` times at most.
    """
    counts = np.ones(len(x), np.int64)
    for _ in range(rounds):
        w = (counts * x.T) @ y
        needs = np.maximum((-x * (y @ w.T)).max(axis=1) / y.shape[1], (-y * (x @ w)).max(axis=1) / x.shape[1])
        if (needs < 0).all():
            return counts
        first = int((needs >= 0).argmax())
        counts[first] += int(needs[first]) + 1
    return np.ones(len(x), np.int64)  # an endless contest leaves only the last pairs, which is worse than none


@dataclass(frozen=True, eq=False)
class Path:
    """One direction: field = s W + [s keys' > threshold] pushes, for the correction neurons' keys."""

    weights: Floats
    keys: Floats
    threshold: float
    pushes: Floats

    @classmethod
    def of(cls, weights: Floats, source: Floats, target: Floats, *, augmented: bool, eps: float | None) -> Path:
        """One correction neuron for each pair that fails, with the push q > max_i sum_j |n - 2 d_ij| - n.

        That bound holds for clean patterns. We add n, for damaged ones.
        """
        failing = ((source @ weights) * target <= 0).any(axis=1) & augmented
        overlaps, n = source @ source.T, source.shape[1]
        nearest = (n - overlaps[~np.eye(len(source), dtype=bool)].max(initial=-n)) / 2
        if failing.any() and not nearest:
            raise InputError("An augmented BAM needs distinct patterns on each side.")
        push = np.abs(overlaps).sum(axis=1).max() - n + 1
        return cls(weights, source[failing], n - (nearest if eps is None else eps), push * target[failing])

    def __call__(self, source: Floats, old: Floats) -> Floats:
        field = source @ self.weights + (source @ self.keys.T > self.threshold) @ self.pushes
        return np.where(field == 0, old, np.sign(field))

    def nodes(self, name: str, source: str, old: str) -> list[ops.Node]:
        """Fields are whole numbers, so half the old state settles a tie and nothing else."""
        nodes: list[ops.Node] = []
        if len(self.keys):
            bias = np.full(len(self.keys), -np.floor(self.threshold) - 0.5)
            nodes.append(ops.Affine(name=f"{name}_overlaps", inputs=(source,), weights=self.keys, bias=bias))
            nodes.append(ops.Map(name=f"{name}_corrections", inputs=(nodes[0].name,), function="step"))
        weights = np.vstack([self.weights, np.eye(self.weights.shape[1]) / 2, self.pushes]).T
        return [
            *nodes,
            ops.Take(name=f"{name}_sources", inputs=(source, old, *(node.name for node in nodes[1:]))),
            ops.Affine(name=f"{name}_field", inputs=(f"{name}_sources",), weights=weights, bias=np.zeros(len(weights))),
            ops.Map(name=name, inputs=(f"{name}_field",), function="sign"),
        ]


@dataclass(eq=False, repr=False)
class BAM(BaseEstimator, Associative):
    """Stores pairs in W = sum x'y, and recalls by y <- sgn(x W), x <- sgn(y W') until neither changes.

    rule: "plain"; "multiple", with `multiplicities`; or "augmented", whose correction neurons guarantee every pair.
    eps: how far under n an overlap may fall and still fire a correction neuron; by default, the middle of its range.
    split: `fit(X)` takes whole pairs as rows, of which this many bits are x; by default half. Or call `fit(X, Y)`.

    Learned: `weights_`, `counts_`, `forward_` and `backward_`, and `patterns_`, the pairs side by side.
    """

    rule: str = "augmented"
    eps: float | None = None
    split: int | None = None
    max_sweeps: int = 32

    def fit(self, X: ArrayLike, y: ArrayLike | None = None) -> Self:
        check_choice("rule", self.rule, ("plain", "multiple", "augmented"))
        check_count("max_sweeps", self.max_sweeps)
        check_count("split", 1 if self.split is None else self.split)
        check_positive("eps", 1 if self.eps is None else self.eps)
        pairs = bipolar(
            validate_data(self, X if y is None else np.hstack([bipolar(np.asarray(X)), bipolar(np.asarray(y))]))
        )
        self.split_ = np.shape(X)[1] if y is not None else self.split or pairs.shape[1] // 2
        if not 0 < self.split_ < pairs.shape[1]:
            raise InputError(f"Pairs of {pairs.shape[1]} bits cannot be split after bit {self.split_}.")
        self.patterns_, (a, b) = pairs.astype(np.int64), np.hsplit(pairs, [self.split_])
        self.counts_ = multiplicities(a, b) if self.rule == "multiple" else np.ones(len(a), np.int64)
        self.weights_ = (self.counts_ * a.T) @ b
        self.forward_ = Path.of(self.weights_, a, b, augmented=self.rule == "augmented", eps=self.eps)
        self.backward_ = Path.of(self.weights_.T, b, a, augmented=self.rule == "augmented", eps=self.eps)
        if lost := int((self.recall(a, b).states != pairs).any(axis=1).sum()):
            warnings.warn(
                f"{lost} of the {len(a)} pairs are not stable under the {self.rule} rule.",
                CapacityWarning,
                stacklevel=2,
            )
        return self

    def energy(self, x: ArrayLike, y: ArrayLike) -> Floats:
        """E = -x W y' of each row."""
        return -((np.asarray(x) @ self.weights_) * np.asarray(y)).sum(axis=-1)

    def recall(self, x: ArrayLike | None = None, y: ArrayLike | None = None) -> Recall:
        """From rows of x, of y, or of both. The states are pairs side by side; a bit that was never driven stays 0."""
        check_is_fitted(self)
        given, widths = (
            [None if side is None else bipolar(np.atleast_2d(np.asarray(side))) for side in (x, y)],
            self.weights_.shape,
        )
        counts = {len(side) for side in given if side is not None}
        if len(counts) != 1 or any(
            side is not None and side.shape[1] != n for side, n in zip(given, widths, strict=True)
        ):
            raise InputError(f"Give rows of x with {widths[0]} bits, rows of y with {widths[1]}, or as many of both.")
        a, b = (np.zeros((*counts, n)) if side is None else side for side, n in zip(given, widths, strict=True))
        if x is None:
            a = self.backward_(b, a)
        for _ in range(self.max_sweeps):
            before, b = np.hstack([a, b]), self.forward_(a, b)
            states = np.hstack([a := self.backward_(b, a), b])
            if (rested := (states == before).all(axis=1)).all():
                break
        return Recall.of(states, self.patterns_, np.where(rested, "", "step limit"))

    def predict(self, X: ArrayLike) -> Ints:
        """The index of the pair that each row of x, or each whole pair, recalls; -1 where it matches none."""
        check_is_fitted(self)
        rows = np.atleast_2d(np.asarray(X))
        return self.recall(*(np.hsplit(rows, [self.split_]) if rows.shape[1] == self.n_features_in_ else [rows])).match

    def to_graph(self) -> Graph:
        """From a pair, side by side, to the pair at rest. Give zeros for a y that is not known."""
        check_is_fitted(self)
        x, y = np.split(np.arange(self.n_features_in_), [self.split_])
        body = (
            ops.Take(name="old_x", inputs=("state",), indices=x),
            ops.Take(name="old_y", inputs=("state",), indices=y),
            *self.forward_.nodes("y", "old_x", "old_y"),
            *self.backward_.nodes("x", "y", "old_x"),
            ops.Take(name="pair", inputs=("x", "y")),
        )
        return Graph(
            input_width=self.n_features_in_,
            nodes=(ops.Settle(name="state", inputs=(ops.INPUT,), body=body, limit=self.max_sweeps),),
        )
