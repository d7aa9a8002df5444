"""From a rule base to text that `parse` reads back as the same one."""

import math
from collections.abc import Iterator
from dataclasses import asdict

from neurosil.algorithms.fuzzy.rules import Hedged, Is, Joined, Premise, Rule, RuleBase, Settings, Variable
from neurosil.algorithms.fuzzy.sets import Bell, FuzzySet, RationalBell, Sampled, Trapezoid
from neurosil.algorithms.fuzzy.words import spelled
from neurosil.core.errors import InputError


def _number(value: float) -> str:
    return repr(float(value)).removesuffix(".0")


def _shortest_form(shape: FuzzySet) -> tuple[str, tuple[float, ...]]:
    match shape:
        case RationalBell():
            return "rational-bell", shape.parameters
        case Bell():
            return ("gaussian", shape.parameters[:2]) if shape.b == 1 else ("bell", shape.parameters)
        case Sampled():
            return "points", tuple(value for pair in zip(shape.grid, shape.values, strict=True) for value in pair)
        case Trapezoid(a, b, c, d):
            forms = (
                (a == d, "singleton", (a,)),
                (a == b and c == d, "crisp", (a, d)),
                (a == -math.inf, "falling", (c, d)),
                (d == math.inf, "rising", (a, b)),
                (b == c, "triangle", (a, b, d)),
            )
            return next(((name, numbers) for fits, name, numbers in forms if fits), ("trapezoid", (a, b, c, d)))
    raise InputError(f"The rule language has no shape {type(shape).__name__}.")


def _variable(side: str, variable: Variable) -> Iterator[str]:
    limits = " from {} to {}".format(*map(_number, variable.limits)) if variable.limits else ""
    default = "" if variable.default is None else f" default {_number(variable.default)}"
    classes = ": " + ", ".join(map(spelled, variable.classes)) if variable.classes else ""
    yield f"{side} {spelled(variable.name)}{limits}{default}{classes}"
    for label, shape in variable.sets.items():
        name, numbers = _shortest_form(shape)
        yield f"    {spelled(label)} = {name}({', '.join(map(_number, numbers))})"


def _premise(base: RuleBase, premise: Premise, within: str = "") -> str:
    hedges = ""
    while isinstance(premise, Hedged):
        hedges, premise = f"{hedges}{premise.word} ", premise.part
    if isinstance(premise, Is):
        return f"{spelled(base.inputs[premise.variable].name)} is {hedges}{spelled(premise.label)}"
    assert isinstance(premise, Joined)
    text = f" {premise.word} ".join(_premise(base, part, premise.word) for part in premise.parts)
    return f"{hedges}({text})" if hedges or within in ("and", premise.word) else text


def rule_text(base: RuleBase, rule: Rule) -> str:
    conclusions = (
        f"{spelled(base.outputs[c.variable].name)} is "
        + (spelled(c.label) if isinstance(c.label, str) else _number(c.label))
        + (f" with {_number(c.weight)}" if c.weight != 1 else "")
        for c in rule.conclusions
    )
    return f"if {_premise(base, rule.premise)} then {' and '.join(conclusions)}"


def text(base: RuleBase) -> str:
    defaults = asdict(Settings())
    blocks = (
        [line for variable in base.inputs for line in _variable("input", variable)],
        [line for variable in base.outputs for line in _variable("output", variable)],
        [f"{name} = {value}" for name, value in asdict(base.settings).items() if value != defaults[name]],
        [rule_text(base, rule) for rule in base.rules],
    )
    return "\n\n".join("\n".join(block) for block in blocks if block) + "\n"
