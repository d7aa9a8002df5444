"""What a fuzzy system is made of, as plain data: linguistic variables, premises, rules and settings."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import product
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.fuzzy.logic import CONJUNCTIONS, IMPLICATIONS
from neurosil.algorithms.fuzzy.sets import EVERYTHING, FuzzySet, Sampled, singleton
from neurosil.algorithms.settings import check_choice, check_count
from neurosil.core.errors import InputError
from neurosil.core.interface import NumberColumn
from neurosil.core.records import Floats

MOST_SPLIT_RULES = 1000
MOST_RESOLUTION = 100_000


@dataclass(frozen=True)
class Variable:
    """A linguistic variable: each word names a fuzzy set. An output may have `classes` in place of sets."""

    name: str
    sets: Mapping[str, FuzzySet] = field(default_factory=dict)
    limits: tuple[float, float] | None = None
    #: An output's value where no rule fires.
    default: float | None = None
    classes: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.limits and not -math.inf < self.limits[0] < self.limits[1] < math.inf:
            raise InputError(f"The range of {self.name!r} must run from a lower to a higher finite number.")
        if self.default is not None and not math.isfinite(self.default):
            raise InputError(f"The default of {self.name!r} must be finite.")

    @property
    def extent(self) -> tuple[float, float]:
        """The limits, or else a range that shows every set."""
        if self.limits:
            return self.limits
        knots = [knot for shape in self.sets.values() for knot in shape.knots] or [0.0]
        margin = (max(knots) - min(knots)) / 10 or 1.0
        return min(knots) - margin, max(knots) + margin

    def memberships(self, x: ArrayLike) -> Floats:
        """One row for each set."""
        return np.array([shape(x) for shape in self.sets.values()])

    def meaning(self, label: str | float) -> FuzzySet:
        return self.sets[label] if isinstance(label, str) else singleton(label)


@dataclass(frozen=True)
class Is:
    """The input with this index belongs to the set with this label."""

    variable: int
    label: str


@dataclass(frozen=True)
class Hedged:
    word: str
    part: Premise


@dataclass(frozen=True)
class Joined:
    word: Literal["and", "or"]
    parts: tuple[Premise, ...]


type Premise = Is | Hedged | Joined


def all_of(parts: Sequence[Premise]) -> Premise:
    return parts[0] if len(parts) == 1 else Joined("and", tuple(parts))


def conjuncts(premise: Premise) -> Iterator[Premise]:
    """The parts that "and" joins, whatever their brackets."""
    if isinstance(premise, Joined) and premise.word == "and":
        for part in premise.parts:
            yield from conjuncts(part)
    else:
        yield premise


@dataclass(frozen=True)
class Conclusion:
    """The output with this index is a set, a class or a number. `weight` multiplies the rule's strength."""

    variable: int
    label: str | float
    weight: float = 1.0


@dataclass(frozen=True)
class Rule:
    """if premise then conclusions. An input that the premise omits has no effect on it."""

    premise: Premise
    conclusions: tuple[Conclusion, ...]
    line: int | None = field(default=None, compare=False)

    def error(self, problem: str) -> InputError:
        return InputError(f"Line {self.line}: {problem}" if self.line else problem[0].upper() + problem[1:])

    def split(self) -> list[Rule]:
        """Turn "if A or B then G" into "if A then G" and "if B then G". An "or" inside a hedge stays.

        The largest of their strengths is this rule's.
        """

        def alternatives(premise: Premise) -> list[Premise]:
            if not isinstance(premise, Joined):
                return [premise]
            each = [alternatives(part) for part in premise.parts]
            if (sum if premise.word == "or" else math.prod)(map(len, each)) > MOST_SPLIT_RULES:
                raise self.error(f"splitting 'or' gives more than the limit of {MOST_SPLIT_RULES} rules.")
            if premise.word == "or":
                return [one for some in each for one in some]
            return [all_of(choice) for choice in product(*each)]

        return [replace(self, premise=premise) for premise in alternatives(self.premise)]


CHOICES = {
    "conjunction": tuple(CONJUNCTIONS),
    "implication": tuple(IMPLICATIONS),
    "defuzzifier": ("centre-average", "width-weighted", "centroid"),
    "outside": ("clip", "extend"),
    "fallback": ("error", "nearest"),
}


@dataclass(frozen=True)
class Settings:
    conjunction: str = "product"
    defuzzifier: str = "centre-average"
    #: It shapes the output set, whose centroid is summed over `resolution` equal strips.
    implication: str = "minimum"
    resolution: int = 1000
    #: What becomes of an input beyond its variable's limits.
    outside: str = "clip"
    #: What an output with no default does where no rule fires.
    fallback: str = "error"

    def __post_init__(self) -> None:
        for name, choices in CHOICES.items():
            check_choice(name, getattr(self, name), choices)
        check_count("resolution", self.resolution, 2)
        if self.resolution > MOST_RESOLUTION:
            raise InputError(f"resolution must be at most {MOST_RESOLUTION}, not {self.resolution}.")


@dataclass(frozen=True)
class RuleBase:
    inputs: tuple[Variable, ...]
    outputs: tuple[Variable, ...]
    rules: tuple[Rule, ...]
    settings: Settings = Settings()

    @property
    def classes(self) -> tuple[str, ...]:
        return self.outputs[0].classes

    @cached_property
    def bounds(self) -> tuple[Floats, Floats]:
        """The least and the greatest value that each input is held to, as two columns."""
        clip = self.settings.outside == "clip"
        both = np.array([(clip and variable.limits) or (-np.inf, np.inf) for variable in self.inputs], float)
        return both[:, :1], both[:, 1:]

    def concluding(self, output: int) -> list[tuple[int, Conclusion]]:
        """Each conclusion about this output, after the index of its rule."""
        return [(k, c) for k, rule in enumerate(self.rules) for c in rule.conclusions if c.variable == output]

    def completed(self, rule: Rule) -> list[FuzzySet]:
        """One set for each input: `EVERYTHING` for those that the rule omits."""
        sets: dict[int, FuzzySet] = {}
        for part in conjuncts(rule.premise):
            if not isinstance(part, Is) or part.variable in sets:
                raise rule.error("this needs plain conditions joined by 'and', at most one for each input.")
            sets[part.variable] = self.inputs[part.variable].sets[part.label]
        return [sets.get(i, EVERYTHING) for i in range(len(self.inputs))]

    def matrices(self, grids: Sequence[ArrayLike]) -> list[Floats]:
        """For each input and then each output, memberships with a row per rule and a column per point of its grid."""
        rows = []
        for rule in self.rules:
            then = {c.variable: self.outputs[c.variable].meaning(c.label) for c in rule.conclusions}
            rows.append([*self.completed(rule), *(then.get(j, EVERYTHING) for j in range(len(self.outputs)))])
        columns = zip(zip(*rows, strict=True), grids, strict=True)
        return [np.array([shape(grid) for shape in sets]) for sets, grid in columns]

    def over(self, names: Sequence[str]) -> RuleBase:
        """With these inputs in this order. Those that are new have no sets."""
        spelling = {name.casefold(): k for k, name in enumerate(names)}
        places = [names.index(v.name) if v.name in names else spelling.get(v.name.casefold(), -1) for v in self.inputs]
        if -1 in places:
            raise InputError(f"The data has no column {self.inputs[places.index(-1)].name!r}, which the rules name.")

        def moved(premise: Premise) -> Premise:
            if isinstance(premise, Is):
                return Is(places[premise.variable], premise.label)
            if isinstance(premise, Hedged):
                return Hedged(premise.word, moved(premise.part))
            return Joined(premise.word, tuple(map(moved, premise.parts)))

        known = dict(zip(places, self.inputs, strict=True))
        inputs = tuple(known.get(k, Variable(name)) for k, name in enumerate(names))
        return replace(self, inputs=inputs, rules=tuple(replace(r, premise=moved(r.premise)) for r in self.rules))

    def in_units(self, inputs: Sequence[NumberColumn], outputs: Sequence[NumberColumn]) -> RuleBase:
        """With the columns' names, and each value v as offset + scale v. Numbers keep six digits of the finest set."""
        before = [_Units(*pair) for pair in zip(self.inputs, inputs, strict=True)]
        after = [_Units(*pair) for pair in zip(self.outputs, outputs, strict=True)]

        def converted(c: Conclusion) -> Conclusion:
            label = c.label if isinstance(c.label, str) else after[c.variable].place(c.label)
            return Conclusion(c.variable, label, float(f"{c.weight:.6g}"))

        rules = tuple(Rule(rule.premise, tuple(map(converted, rule.conclusions))) for rule in self.rules)
        return RuleBase(tuple(u.variable() for u in before), tuple(u.variable() for u in after), rules, self.settings)


class _Units:
    def __init__(self, variable: Variable, column: NumberColumn) -> None:
        self.old, self.column = variable, column
        low, high = variable.extent
        finest = min([high - low, *(shape.width for shape in variable.sets.values() if shape.width)])
        self.decimals = 5 - math.floor(math.log10(finest * column.scale))

    def length(self, value: float) -> float:
        return round(float(value * self.column.scale), self.decimals)

    def place(self, value: float) -> float:
        return round(float(self.column.offset + value * self.column.scale), self.decimals) + 0.0

    def variable(self) -> Variable:
        old = self.old
        sets = {label: shape.converted(self.place, self.length) for label, shape in old.sets.items()}
        limits = old.limits and (self.place(old.limits[0]), self.place(old.limits[1]))
        default = None if old.default is None else self.place(old.default)
        # A range as narrow as the rounding of its offset is no range.
        return Variable(
            self.column.name, sets, limits if limits and limits[0] < limits[1] else None, default, old.classes
        )


def from_matrices(
    grids: Sequence[ArrayLike], matrices: Sequence[ArrayLike], settings: Settings = Settings()
) -> RuleBase:
    """A sampled system: for each input and lastly the output, a grid and a matrix with a row per rule."""
    if len(grids) != len(matrices) or len(grids) < 2 or len({np.shape(m)[:-1] for m in matrices}) != 1:
        raise InputError("Each input and the output need a grid and a matrix, and each matrix one row per rule.")
    variables = []
    for i, (ticks, matrix) in enumerate(zip(grids, matrices, strict=True), start=1):
        grid, rows = tuple(np.asarray(ticks, float).tolist()), np.atleast_2d(np.asarray(matrix, float)).tolist()
        sets = {f"r{k}": Sampled(grid, tuple(row)) for k, row in enumerate(rows, start=1)}
        variables.append(Variable(f"x{i}" if i < len(grids) else "y", sets, (grid[0], grid[-1])))
    *inputs, output = variables
    rules = (Rule(all_of([Is(i, k) for i in range(len(inputs))]), (Conclusion(0, k),)) for k in output.sets)
    return RuleBase(tuple(inputs), (output,), tuple(rules), settings)
