"""The three-layer Gaussian fuzzy network, its gradient, and its starting points."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.settings import check_positive
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.passes import subtract_smallest_exponent
from neurosil.core.records import Floats

# Added to a class's share before its logarithm, so that one mislabelled row cannot outweigh all the rest.
LEAST_SHARE = 1e-4
# Arrays of this many numbers stay in the processor's cache.
_CACHED = 1 << 16


def cached_chunks(rows: int, elements_per_row: int) -> list[slice]:
    size = max(32, _CACHED // elements_per_row)
    return [slice(start, start + size) for start in range(0, rows, size)]


class Gradient(NamedTuple):
    consequents: Floats
    centres: Floats
    widths: Floats


@dataclass(frozen=True, eq=False)
class FuzzyNetwork:
    """f(x) = sum_l W_l y_l / sum_l y_l, with y_l = L_l prod_i exp(-((x_i - c_li) / sigma_li)**2).

    Each array has a row per rule. An infinite width means that the rule omits that input.
    """

    centres: Floats
    widths: Floats
    #: W, with a column per output.
    consequents: Floats
    #: L. In the book's network all are 1; a cluster's is the number of its members.
    weights: Floats

    @classmethod
    def of(cls, centres: ArrayLike, widths: ArrayLike, consequents: ArrayLike, weights: ArrayLike = 1.0) -> Self:
        """Widths and weights may be common to all rules. Flat centres are one input, flat consequents one output."""
        c, w = as_columns(centres), as_columns(consequents)
        sigma, votes = np.broadcast_to(widths, c.shape).astype(float), np.broadcast_to(weights, len(c)).astype(float)
        if len(c) != len(w) or not ((sigma > 0).all() and (votes > 0).all()):
            raise InputError("Each rule needs a centre, a consequent, positive widths and a positive weight.")
        return cls(c, sigma, w, votes)

    @classmethod
    def from_samples(cls, x: ArrayLike, d: ArrayLike, sigma: ArrayLike | None = None) -> Self:
        """One rule per sample: c_l = x(l) and W_l = d(l).

        By default sigma_i = (max x_i - min x_i) / (2 M), and 1 for a constant input.
        """
        span = np.ptp(c := as_columns(x), axis=0)
        return cls.of(c, np.where(span > 0, span / (2 * len(c)), 1.0) if sigma is None else sigma, d)

    def joined(self, other: FuzzyNetwork) -> FuzzyNetwork:
        return FuzzyNetwork(*map(np.concatenate, zip(self._arrays, other._arrays, strict=True)))

    def scaled(self, offset: Floats, scale: Floats) -> Self:
        """The same function of (x - offset) / scale."""
        return replace(self, centres=(self.centres - offset) / scale, widths=self.widths / scale)

    @property
    def _arrays(self) -> tuple[Floats, Floats, Floats, Floats]:
        return self.centres, self.widths, self.consequents, self.weights

    @cached_property
    def precisions(self) -> Floats:
        """1 / sigma**2, kept finite for absurd widths."""
        return np.maximum(self.widths, 1e-90) ** -2.0

    @cached_property
    def _expanded(self) -> tuple[Floats, Floats]:
        """The exponents are a polynomial in x, so one matrix product gives all. A near origin keeps it accurate."""
        p = self.precisions
        origin = (self.centres * p).sum(axis=0) / np.maximum(p.sum(axis=0), 1e-300)
        c = self.centres - origin
        return origin, np.column_stack([-p, 2 * p * c, np.log(self.weights) - (p * c * c).sum(axis=1)])

    def _powers(self, x: Floats) -> Floats:
        u = np.maximum(x - self._expanded[0], -1e50)
        u = np.minimum(u, 1e50).T
        return np.concatenate([u * u, u, np.ones((1, len(x)))])

    def _strengths(self, powers: Floats) -> Floats:
        """y_l over the largest, a row per rule. Far from all rules, y itself rounds to zero."""
        y = self._expanded[1] @ powers
        y -= y.max(axis=0)
        # Below the floor exp is slow, and its result is nothing beside the strongest rule's 1.
        return np.exp(y.clip(-300, 0, out=y), out=y)

    def _shares(self, powers: Floats) -> Floats:
        y = self._strengths(powers)
        y *= 1 / y.sum(axis=0)
        return y

    def shares(self, x: ArrayLike) -> Floats:
        """y_l / f2: each rule's part in each row's answer."""
        return self._shares(self._powers(as_columns(x))).T

    @cached_property
    def _summers(self) -> Floats:
        return np.vstack([self.consequents.T, np.ones(len(self.centres))])

    def __call__(self, x: ArrayLike) -> Floats:
        rows = as_columns(x)
        chunks = cached_chunks(len(rows), max(self._expanded[1].shape))
        sums = np.concatenate([self._summers @ self._strengths(self._powers(rows[some])) for some in chunks], axis=1)
        return (sums[:-1] / sums[-1]).T

    def cost_and_gradient(self, x: Floats, d: Floats, *, entropy: bool = False) -> tuple[float, Gradient]:
        """E = sum of e**2 / 2 with e = f - d, or with `entropy` the sum of -d log f, for which e = -d / f.

        dE/dW_l = e y_l / f2,   q_l = e (y_l / f2) (W_l - f),
        dE/dc_li = 2 q_l (x_i - c_li) / sigma_li**2,   dE/dsigma_li = 2 q_l (x_i - c_li)**2 / sigma_li**3
        """
        shares = self._shares(powers := self._powers(x))
        f = shares.T @ self.consequents
        e = -d / (f + LEAST_SHARE) if entropy else f - d
        cost = -(d * np.log(f + LEAST_SHARE)).sum() if entropy else 0.5 * (e * e).sum()
        q = shares * (self.consequents @ e.T - (e * f).sum(axis=1))
        moments, c = q @ powers.T, self.centres - self._expanded[0]
        second, first, total = moments[:, : x.shape[1]], moments[:, x.shape[1] : -1], moments[:, -1:]
        pull, spread = first - total * c, second - 2 * first * c + total * c * c
        return float(cost), Gradient(shares @ e, 2 * self.precisions * pull, 2 * self.precisions * spread / self.widths)

    def adapted(
        self,
        x: ArrayLike,
        d: ArrayLike,
        rate: float,
        premise_rate: float | None = None,
        *,
        entropy: bool = False,
        narrowest: float | None = None,
    ) -> Self:
        """z <- z - eta dE/dz after each row in turn: W by `rate`, and c and sigma by `premise_rate` if it is given.

        No width falls below `narrowest`, which is a tenth of the least one at the start unless given.
        """
        eta = rate if premise_rate is None else premise_rate
        check_positive("rate", rate, or_zero=True)
        check_positive("premise_rate", eta, or_zero=True)
        network, floor = self, np.minimum(self.widths, narrowest or self.widths.min() / 10)
        with np.errstate(all="ignore"):
            for row, target in zip(as_columns(x)[:, np.newaxis], as_columns(d)[:, np.newaxis], strict=True):
                g = network.cost_and_gradient(row, target, entropy=entropy)[1]
                network = replace(
                    network,
                    consequents=network.consequents - rate * g.consequents,
                    centres=network.centres - eta * g.centres,
                    widths=np.maximum(network.widths - eta * g.widths, floor),
                )
        if not (np.isfinite(network.consequents).all() and np.isfinite(network.centres).all()):
            raise InputError("On-line learning diverged. Lower the rate.")
        return network

    def nodes(self, source: str = ops.INPUT, prefix: str = "") -> list[ops.Node]:
        """Distances, strengths, the two summers and the divider."""
        precisions, votes = self.precisions, self.weights / self.weights.max()
        # A common width needs no multiplier in each distance.
        common = float(precisions.max()) if precisions.max() == precisions.min() > 0 else None
        distances, strengths, weighted, total, outputs = (
            prefix + name for name in ("distances", "strengths", "weighted", "total", "outputs")
        )
        numerators = (self.consequents * votes[:, np.newaxis]).T
        plain = (
            ops.Distance(
                name=distances, inputs=(ops.INPUT,), centres=self.centres, weights=None if common else precisions
            ),
            ops.Map(name=strengths, inputs=(distances,), function="decay", gain=common or 1.0),
            ops.Affine(name=weighted, inputs=(strengths,), weights=numerators, bias=np.zeros(len(numerators))),
            ops.Affine(name=total, inputs=(strengths,), weights=votes[np.newaxis], bias=np.zeros(1)),
            ops.Divide(name=outputs, inputs=(weighted, total)),
        )
        first, *rest = subtract_smallest_exponent(Graph(input_width=self.centres.shape[1], nodes=plain)).nodes
        return [first.model_copy(update={"inputs": (source,)}), *rest]

    def to_graph(self) -> Graph:
        return Graph(input_width=self.centres.shape[1], nodes=tuple(self.nodes()))


def as_columns(values: ArrayLike) -> Floats:
    array = np.asarray(values, float)
    return array.reshape(len(array), -1)
