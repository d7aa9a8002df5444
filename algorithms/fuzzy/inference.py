"""A rule base arranged for arrays: all sets of one shape, and all operations of one depth, are computed together."""

from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from neurosil.algorithms.fuzzy.logic import CONJUNCTIONS, HEDGES, IMPLICATIONS, intersection, union
from neurosil.algorithms.fuzzy.network import cached_chunks
from neurosil.algorithms.fuzzy.reading import votes
from neurosil.algorithms.fuzzy.rules import Hedged, Is, Premise, RuleBase
from neurosil.algorithms.fuzzy.sets import FuzzySet, Sampled
from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Ints


@dataclass(frozen=True)
class Step:
    """Applies `word`, a connective or a hedge, to earlier values. Each column of `operands` makes one new value."""

    word: str
    operands: Ints
    results: slice


class Premises:
    """The rules' premises as a list of values: the `terms` first, then each step's results. None is computed twice."""

    def __init__(self, base: RuleBase) -> None:
        self._connectives = {"and": CONJUNCTIONS[base.settings.conjunction], "or": union}
        numbers: dict[tuple[Any, ...], int] = {}
        orders: list[tuple[int, str, int]] = []

        def number(premise: Premise) -> int:
            if isinstance(premise, Is):
                key: tuple[Any, ...] = premise.variable, premise.label
                if key not in numbers:
                    shape = base.inputs[premise.variable].sets[premise.label]
                    # Sampled sets have grids of their own, so each is a group of one.
                    orders.append((0, type(shape).__name__, len(orders) * isinstance(shape, Sampled)))
            else:
                parts = [number(part) for part in ((premise.part,) if isinstance(premise, Hedged) else premise.parts)]
                if (key := (premise.word, *parts)) not in numbers:
                    orders.append((1 + max(orders[part][0] for part in parts), premise.word, len(parts)))
            return numbers.setdefault(key, len(numbers))

        roots = [number(rule.premise) for rule in base.rules]
        keys, order = list(numbers), sorted(range(len(orders)), key=orders.__getitem__)
        places = np.argsort(order)
        self.count, self.rules = len(keys), places[roots]
        self.terms: list[tuple[int, FuzzySet]] = []
        self.steps: list[Step] = []
        self._shapes = []
        for (depth, word, _), group in groupby(order, orders.__getitem__):
            members = [keys[k] for k in group]
            first = int(places[numbers[members[0]]])
            results = slice(first, first + len(members))
            if depth:
                self.steps.append(Step(word, places[np.transpose([key[1:] for key in members])], results))
                continue
            self.terms += [(i, base.inputs[i].sets[label]) for i, label in members]
            inputs, shapes = zip(*self.terms[results], strict=True)
            # A parameter that all share stays one value, which is faster.
            each = zip(*(shape.parameters for shape in shapes), strict=True)
            parameters = [values[0] if len(set(values)) == 1 else np.c_[list(values)] for values in each]
            self._shapes.append((shapes[0].formula, np.array(inputs), parameters, results))

    def strengths(self, columns: Floats) -> Floats:
        """A row per rule, from a row per input. The caller silences NumPy's warnings, which open sets set off."""
        values = np.empty((self.count, columns.shape[1]))
        for formula, inputs, parameters, results in self._shapes:
            values[results] = formula(columns.take(inputs, axis=0), *parameters)
        for step in self.steps:
            value, made = values.take(step.operands[0], axis=0), values[step.results]
            if step.word in HEDGES:
                made[:] = HEDGES[step.word](value)
            for k in range(1, len(step.operands)):
                value = self._connectives[step.word](value, values.take(step.operands[k], axis=0), out=made)
        return values.take(self.rules, axis=0)


class CentreAverage:
    """Gives the sums above and below the line of y = sum_l c_l w_l mu_l / sum_l w_l mu_l.

    w_l is the conclusion's weight, which the width-weighted defuzzifier divides by the width of its set.
    """

    def __init__(self, base: RuleBase, output: int) -> None:
        self.factors = np.column_stack(votes(base, output)).T

    def __call__(self, strengths: Floats) -> Floats:
        return self.factors @ strengths


class Centroid:
    """Gives the moment and the area of the output set, mu(y) = max_l I(mu_l, mu_Gl(y)), at the middles of equal strips.

    Material implications are joined by min in place of max.
    """

    def __init__(self, base: RuleBase, output: int) -> None:
        variable, count = base.outputs[output], base.settings.resolution
        if not variable.limits:
            raise InputError(f"The centroid needs the range of {variable.name!r}. Add 'from LOW to HIGH' to its line.")
        self.implication = IMPLICATIONS[base.settings.implication]
        self.grid = np.interp(np.arange(count) + 0.5, (0, count), variable.limits)
        self._factors = np.array([self.grid, np.ones(count)])
        pools: dict[object, list[tuple[int, float, str | float]]] = {}
        for k, c in base.concluding(output):
            if c.weight > 1:
                raise base.rules[k].error("with the centroid a weight is at most 1.")
            pools.setdefault(c.label if self.implication.monotonic else (k, c), []).append((k, c.weight, c.label))
        #: Rules with one conclusion: their indices and weights, the strips that it affects, and its memberships there.
        self.pools: list[tuple[Ints, Floats, slice, Floats]] = []
        for pool in pools.values():
            rules, weights, labels = zip(*pool, strict=True)
            mu = variable.meaning(labels[0])(self.grid)
            if np.count_nonzero(mu > 1e-3 * mu.max()) < 2:
                raise base.rules[rules[0]].error(
                    f"{labels[0]!r} covers less than two of the {count} strips in the range of {variable.name!r}, so "
                    "it has no centroid. Widen it, raise the resolution or choose another defuzzifier."
                )
            first, last = (0, count - 1) if self.implication.material else np.flatnonzero(mu)[[0, -1]]
            self.pools.append((np.array(rules), np.c_[list(weights)], slice(first, last + 1), mu[first : last + 1]))
        self._rules = np.concatenate([pool[0] for pool in self.pools])
        self._weights = np.concatenate([pool[1] for pool in self.pools])
        self._starts = np.cumsum([0, *(len(pool[0]) for pool in self.pools[:-1])])

    def _levels(self, strengths: Floats) -> Floats:
        return np.maximum.reduceat(strengths.take(self._rules, axis=0) * self._weights, self._starts)

    def _shaped(self, levels: Floats) -> Floats:
        join, start = (intersection, np.ones) if self.implication.material else (union, np.zeros)
        mu = start((levels.shape[1], len(self.grid)))
        for level, (_, _, strips, shape) in zip(levels[:, :, np.newaxis], self.pools, strict=True):
            part = mu[:, strips]
            join(part, self.implication.apply(level, shape), out=part)
        return mu

    def output_set(self, strengths: Floats) -> Floats:
        """A row per sample, and a column per strip."""
        return self._shaped(self._levels(strengths))

    def __call__(self, strengths: Floats) -> Floats:
        levels, sums = self._levels(strengths), np.empty((2, strengths.shape[1]))
        for rows in cached_chunks(levels.shape[1], len(self.grid)):
            sums[:, rows] = self._factors @ self._shaped(levels[:, rows]).T
        # With no rule firing, material implications allow every value alike. That is no answer.
        return sums * levels.any(axis=0) if self.implication.material else sums
