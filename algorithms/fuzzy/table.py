"""Rules by table look-up (Wang and Mendel): one pass, and no iteration."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.fuzzy.network import as_columns
from neurosil.algorithms.fuzzy.rules import Conclusion, Is, Rule, RuleBase, Settings, Variable, all_of, conjuncts
from neurosil.algorithms.fuzzy.sets import falling, rising, triangle
from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Ints


def partition(name: str, centres: ArrayLike) -> Variable:
    """The 2n + 1 regions Ln, ..., L1, CE, P1, ..., Pn. Each triangle peaks at its centre and ends at its neighbours'.

    The two end sets stay at 1 outward, so the memberships always sum to 1.
    """
    c = np.asarray(centres, float).tolist()
    if len(c) < 3 or len(c) % 2 == 0 or not (np.diff(c) > 0).all():
        raise InputError(f"The regions of {name!r} need an odd number of rising centres, at least 3.")
    labels = [f"L{-k}" if k < 0 else f"P{k}" if k else "CE" for k in range(-(len(c) // 2), len(c) // 2 + 1)]
    shapes = [falling(*c[:2]), *map(triangle, c, c[1:], c[2:], strict=False), rising(*c[-2:])]
    return Variable(name, dict(zip(labels, shapes, strict=True)), (c[0], c[-1]))


def _labelled(variable: Variable, values: Floats) -> tuple[Ints, Floats]:
    """The index of each value's strongest label, and its membership. A class is given by its index."""
    if variable.classes:
        return values.astype(np.int64), np.ones(len(values))
    if not variable.sets:
        raise InputError(f"A table needs sets for {variable.name!r}.")
    mu = variable.memberships(np.clip(values, *variable.limits or (-math.inf, math.inf)))
    return mu.argmax(axis=0), mu.max(axis=0)


@dataclass(eq=False)
class Table:
    """A cell for each choice of one label per input. For each output it holds the label of its best rule so far."""

    inputs: Sequence[Variable]
    outputs: Sequence[Variable]
    #: From the inputs' label indices, and an output's index, to its label and that rule's degree.
    cells: dict[tuple[int, ...], dict[int, tuple[str | float, float]]] = field(default_factory=dict)

    def _offer(self, cell: tuple[int, ...], output: int, label: str | float, degree: float) -> None:
        """The higher degree wins, and the earlier rule a tie. A degree of 0 is no rule."""
        if degree > self.cells.get(cell, {}).get(output, ("", 0.0))[1]:
            self.cells.setdefault(cell, {})[output] = label, degree

    def learn(self, x: ArrayLike, d: ArrayLike, trust: ArrayLike = 1.0) -> Self:
        """Each pair offers the rule of its strongest labels, with the degree mu_1(x_1) ... mu_N(x_N) mu_d(d) trust."""
        trust = np.asarray(trust, float)
        if not np.all((trust >= 0) & (trust <= 1)):
            raise InputError("The trust in a row lies between 0 and 1.")
        indices, mu = zip(*(_labelled(*pair) for pair in zip(self.inputs, as_columns(x).T, strict=True)), strict=True)
        cells, fit = list(map(tuple, np.transpose(indices).tolist())), np.prod(mu, axis=0) * trust
        for j, (variable, values) in enumerate(zip(self.outputs, as_columns(d).T, strict=True)):
            labels, (chosen, membership) = list(variable.classes or variable.sets), _labelled(variable, values)
            for cell, k, degree in zip(cells, chosen.tolist(), (fit * membership).tolist(), strict=True):
                self._offer(cell, j, labels[k], degree)
        return self

    def enter(self, rules: Sequence[Rule]) -> Self:
        """An expert's rules compete for the same cells. A conclusion's weight is its degree."""
        for rule in (part for whole in rules for part in whole.split()):
            parts = list(conjuncts(rule.premise))
            labels = {part.variable: part.label for part in parts if isinstance(part, Is)}
            if not len(parts) == len(labels) == len(self.inputs):
                raise rule.error("a rule in a table names one set of every input, with no hedges.")
            cell = tuple(list(variable.sets).index(labels[i]) for i, variable in enumerate(self.inputs))
            for conclusion in rule.conclusions:
                self._offer(cell, conclusion.variable, conclusion.label, conclusion.weight)
        return self

    def rule_base(self, fallback: str = "error") -> RuleBase:
        """A rule for each filled cell. Recall is the centre average of their product strengths."""
        conditions = [[Is(i, label) for label in variable.sets] for i, variable in enumerate(self.inputs)]
        rules = tuple(
            Rule(
                all_of([known[k] for known, k in zip(conditions, cell, strict=True)]),
                tuple(Conclusion(j, label) for j, (label, _) in sorted(self.cells[cell].items())),
            )
            for cell in sorted(self.cells)
        )
        return RuleBase(tuple(self.inputs), tuple(self.outputs), rules, Settings(fallback=fallback))
