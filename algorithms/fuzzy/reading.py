"""Rules as a Gaussian network, and a Gaussian network read as rules."""

from collections.abc import Iterator, Sequence

import numpy as np

from neurosil.algorithms.fuzzy.network import FuzzyNetwork
from neurosil.algorithms.fuzzy.rules import (
    Conclusion,
    Hedged,
    Is,
    Joined,
    Premise,
    Rule,
    RuleBase,
    Settings,
    Variable,
    all_of,
    conjuncts,
)
from neurosil.algorithms.fuzzy.sets import EVERYTHING, Bell, gaussian
from neurosil.core.records import Floats

_POWERS = {"very": 2.0, "somewhat": 0.5, "not": 0.0}
_PLACES = ("lowest", "low", "medium", "high", "highest")


def votes(base: RuleBase, output: int) -> tuple[Floats, Floats]:
    """For each rule, what its strength adds to the sums above and below the centre average's line.

    Above there is one column, or one for each class.
    """
    variable = base.outputs[output]
    above, below = np.zeros((len(base.rules), len(variable.classes) or 1)), np.zeros(len(base.rules))
    for k, conclusion in base.concluding(output):
        weight = conclusion.weight
        if variable.classes:
            above[k, variable.classes.index(str(conclusion.label))] += weight
        else:
            shape = variable.meaning(conclusion.label)
            weight /= shape.width if base.settings.defuzzifier == "width-weighted" else 1.0
            above[k] += weight * shape.centre
        below[k] += weight
    return above, below


def _conditions(premise: Premise, power: float = 1.0) -> Iterator[tuple[Is, float]]:
    """Each condition, with the power that its hedges raise it to. That is 0 under "not" and "or"."""
    if isinstance(premise, Is):
        yield premise, power
    elif isinstance(premise, Hedged):
        yield from _conditions(premise.part, power * _POWERS[premise.word])
    else:
        for part in premise.parts:
            yield from _conditions(part, power * (premise.word == "and"))


def _gaussians(base: RuleBase, premises: Sequence[Premise]) -> tuple[Floats, Floats]:
    """The centres and widths of the products of Gaussians that have the centres and widths of the premises' sets."""
    known = [
        {
            label: (shape.centre, (shape.width or np.ptp(variable.extent) / 10) ** -2.0 * (shape != EVERYTHING))
            for label, shape in variable.sets.items()
        }
        for variable in base.inputs
    ]
    centres, widths = [], []
    for premise in premises:
        centre, precision = [0.0] * len(known), [0.0] * len(known)
        for condition, power in _conditions(premise):
            c, p = known[i := condition.variable][condition.label]
            precision[i] += p * power
            centre[i] += (c - centre[i]) * (p * power / precision[i]) if p * power else 0.0
        centres.append(centre)
        widths.append([p**-0.5 if p else np.inf for p in precision])
    return np.array(centres), np.array(widths)


def as_network(base: RuleBase) -> FuzzyNetwork | None:
    """The same function as a network, where there is one: Gaussian sets, products, and a centre average."""
    if base.settings.defuzzifier == "centroid":
        return None
    for rule in base.rules:
        conditions = list(_conditions(rule.premise))
        if base.settings.conjunction != "product" and len(conditions) > 1:
            return None
        for condition, power in conditions:
            shape = base.inputs[condition.variable].sets[condition.label]
            if not (power and type(shape) is Bell and shape.b == 1):
                return None
    above, below = zip(*(votes(base, j) for j in range(len(base.outputs))), strict=True)
    if not all(np.array_equal(other, below[0]) for other in below):
        return None
    premises = [rule.premise for rule in base.rules]
    return FuzzyNetwork(*_gaussians(base, premises), np.hstack(above) / below[0][:, np.newaxis], below[0])


def nearest_rules(base: RuleBase, output: int) -> FuzzyNetwork:
    """A network that answers everywhere as the nearest rules do. Each set is a Gaussian of its centre and width."""
    above, below = votes(base, output)
    parts = [
        (k, part.premise)
        for k in np.flatnonzero(below)
        for part in (base.rules[k].split() if _has_or(base.rules[k].premise) else [base.rules[k]])
    ]
    owners = [k for k, _ in parts]
    centres, widths = _gaussians(base, [premise for _, premise in parts])
    return FuzzyNetwork(centres, widths, above[owners] / below[owners, np.newaxis], below[owners])


def _has_or(premise: Premise) -> bool:
    return any(isinstance(part, Joined) for part in conjuncts(premise))


def as_rules(network: FuzzyNetwork, limits: Floats | None = None, classes: Sequence[str] = ()) -> RuleBase:
    """Each set is named for its place between `limits`, two rows with a column per input, and for its rule's number.

    With `classes`, the consequents are their shares.
    """
    low, high = (network.centres.min(axis=0), network.centres.max(axis=0)) if limits is None else limits
    place = np.divide(network.centres - low, high - low, out=np.full(network.centres.shape, 0.5), where=high > low)
    words = np.take(_PLACES, np.clip(place * len(_PLACES), 0, len(_PLACES) - 1).astype(int)).tolist()
    sets: list[dict[str, Bell]] = [{} for _ in low]
    rules = []
    for k, (then, weight) in enumerate(zip(network.consequents.tolist(), network.weights.tolist(), strict=True)):
        conditions = [Is(i, f"{words[k][i]}{k + 1}") for i in np.flatnonzero(network.widths[k] < np.inf).tolist()]
        for condition in conditions:
            i = condition.variable
            sets[i][condition.label] = gaussian(float(network.centres[k, i]), float(network.widths[k, i]))
        if classes:
            conclusions = [Conclusion(0, name, weight * w) for name, w in zip(classes, then, strict=True) if w > 0]
        else:
            conclusions = [Conclusion(j, w, weight) for j, w in enumerate(then)]
        rules.append(Rule(all_of(conditions), tuple(conclusions)))

    def ends(least: float, most: float) -> tuple[float, float] | None:
        return (float(least), float(most)) if least < most else None

    inputs = tuple(Variable(f"x{i + 1}", sets[i], ends(low[i], high[i])) for i in range(len(low)))
    outputs = [Variable(f"y{j + 1}", {}, ends(w.min(), w.max())) for j, w in enumerate(network.consequents.T)]
    if classes:
        outputs = [Variable("class", classes=tuple(classes))]
    return RuleBase(inputs, tuple(outputs), tuple(rules), Settings(outside="extend"))
