"""A fuzzy system as the nodes of a graph."""

import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any

import numpy as np

from neurosil.algorithms.fuzzy.inference import CentreAverage, Centroid, Premises
from neurosil.algorithms.fuzzy.network import FuzzyNetwork
from neurosil.algorithms.fuzzy.rules import RuleBase
from neurosil.algorithms.fuzzy.sets import FOOT, Bell, FuzzySet, RationalBell, Sampled, Trapezoid
from neurosil.algorithms.supervised import input_scaling_nodes
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.functions import FunctionName
from neurosil.core.records import Floats

#: An element of a node.
type Signal = tuple[str, int]
#: Signals with their weights, and a constant.
type Sum = tuple[Mapping[Signal, float], float]

MOST_BELL_EXPONENT = 16


class _Wiring:
    """Makes nodes from lists of single signals, with a Take wherever they must be gathered first."""

    def __init__(self, input_width: int) -> None:
        self.nodes: list[ops.Node] = []
        self.widths = {ops.INPUT: input_width}

    def keep(self, nodes: Sequence[ops.Node], width: int) -> list[Signal]:
        self.nodes += nodes
        self.widths[nodes[-1].name] = width
        return [(nodes[-1].name, k) for k in range(width)]

    def add(self, kind: Any, name: str, inputs: Iterable[str], width: int, **fields: Any) -> list[Signal]:
        return self.keep([kind(name=f"{name}_{len(self.nodes)}", inputs=tuple(inputs), **fields)], width)

    def gather(self, signals: Sequence[Signal]) -> str:
        sources = list(dict.fromkeys(name for name, _ in signals))
        starts = dict(zip(sources, np.cumsum([0, *(self.widths[name] for name in sources[:-1])]), strict=True))
        indices = [starts[name] + k for name, k in signals]
        if len(sources) == 1 and indices == list(range(self.widths[sources[0]])):
            return sources[0]
        return self.add(ops.Take, "wires", sources, len(signals), indices=np.array(indices))[0][0]

    def _gather_once(self, groups: Iterable[Iterable[Signal]]) -> tuple[str, dict[Signal, int]]:
        signals = sorted({signal for group in groups for signal in group}) or [(self.source, 0)]
        return self.gather(signals), {signal: k for k, signal in enumerate(signals)}

    @property
    def source(self) -> str:
        """Any node will do for one that only gives constants; but once the input is scaled, nothing else reads it."""
        return self.nodes[0].name if self.nodes else ops.INPUT

    def sums(self, name: str, sums: Sequence[Sum]) -> list[Signal]:
        if not sums:
            return []
        source, places = self._gather_once(terms for terms, _ in sums)
        weights = np.zeros((len(sums), len(places)))
        for row, (terms, _) in zip(weights, sums, strict=True):
            row[[places[signal] for signal in terms]] = list(terms.values())
        return self.add(ops.Affine, name, [source], len(sums), weights=weights, bias=np.array([c for _, c in sums]))

    def constants(self, name: str, values: Iterable[float]) -> list[Signal]:
        return self.sums(name, [({}, float(value)) for value in values])

    def complement(self, name: str, signals: Sequence[Signal]) -> list[Signal]:
        return self.sums(name, [({signal: -1.0}, 1.0) for signal in signals])

    def fold(self, name: str, fold: str, groups: Iterable[Sequence[Signal]]) -> list[Signal]:
        if not (groups := list(groups)):
            return []
        source, places = self._gather_once(groups)
        indices = tuple(tuple(places[signal] for signal in group) for group in groups)
        return self.add(ops.Reduce, name, [source], len(groups), fold=fold, groups=indices)

    def pairs(self, name: str, fold: str, first: Sequence[Signal], second: Sequence[Signal]) -> list[Signal]:
        return self.fold(name, fold, zip(first, second, strict=True))

    def map(self, name: str, function: FunctionName, signals: Sequence[Signal]) -> list[Signal]:
        return self.add(ops.Map, name, [self.gather(signals)], len(signals), function=function) if signals else []

    def divide(self, name: str, above: Sequence[Signal], below: Sequence[Signal], on_zero: float = 0) -> list[Signal]:
        return self.add(ops.Divide, name, [self.gather(above), self.gather(below)], len(above), on_zero=on_zero)


type Term = tuple[Signal, Any]


def _trapezoids(wiring: _Wiring, terms: Sequence[Term]) -> list[Signal]:
    """max(0, min(rise, fall, 1)). A vertical edge is a comparator."""
    slopes: dict[int, list[Sum]] = {k: [] for k in range(len(terms))}
    walls: dict[int, list[Sum]] = {k: [] for k in range(len(terms))}
    for k, (x, shape) in enumerate(terms):
        for foot, top, inward in ((shape.a, shape.b, 1.0), (shape.d, shape.c, -1.0)):
            if foot != top:
                # A little steeper, so that rounding leaves exactly 0 at the foot and 1 at the top.
                slope = (1 + 2 * FOOT) / (top - foot)
                slopes[k].append(({x: slope}, -foot * slope - FOOT))
            elif math.isfinite(foot):
                # Scaling the input must not push a point on the edge outside.
                walls[k].append(({x: -inward}, inward * foot - 1e-12))
    *lines, one = wiring.sums("edges", [*(edge for some in slopes.values() for edge in some), ({}, 1.0)])
    beyond = wiring.map("beyond", "step", wiring.sums("walls", [wall for some in walls.values() for wall in some]))
    sloped, upright = iter(lines), iter(wiring.complement("within", beyond))
    groups = [[one, *(next(sloped) for _ in slopes[k]), *(next(upright) for _ in walls[k])] for k in slopes]
    return wiring.map("memberships", "relu", wiring.fold("lowest_edge", "min", groups))


def _sampled(wiring: _Wiring, terms: Sequence[Term]) -> list[Signal]:
    """Each point's membership times a triangle that stands on its neighbours."""
    hats = []
    for x, shape in terms:
        feet = (-math.inf, *shape.grid, math.inf)
        for a, peak, d in zip(feet, shape.grid, feet[2:], strict=False):
            hats.append((x, Trapezoid(a, peak if a > -math.inf else a, peak if d < math.inf else d, d)))
    heights = iter(_trapezoids(wiring, hats))
    sums = [({next(heights): mu * (1 + FOOT) for mu in shape.values}, 0.0) for _, shape in terms]
    *lines, one = wiring.sums("lines", [*sums, ({}, 1.0)])
    return wiring.fold("memberships", "min", ((line, one) for line in lines))


def _bells(wiring: _Wiring, terms: Sequence[Term]) -> list[Signal]:
    """|z|**(2 b) is a product of 2 b equal factors."""
    shapes = [shape for _, shape in terms]
    for shape in shapes:
        if (2 * shape.b) % 1 or shape.b > MOST_BELL_EXPONENT:
            raise UnsupportedError(
                f"A circuit can build a bell only if its exponent b is a multiple of 0.5 up to {MOST_BELL_EXPONENT}, "
                f"and {shape.b:g} is not."
            )
    lines = [({x: 1 / shape.width}, -shape.centre / shape.width) for x, shape in terms]
    z = wiring.sums("offsets", lines)
    if any(shape.b % 1 for shape in shapes):
        z = wiring.pairs("sizes", "max", z, wiring.sums("negated", [({signal: -1.0}, 0.0) for signal in z]))
    powers = wiring.fold("powers", "product", ([s] * round(2 * shape.b) for s, shape in zip(z, shapes, strict=True)))
    if not isinstance(shapes[0], RationalBell):
        return wiring.map("memberships", "decay", powers)
    below = wiring.sums("powers_and_one", [({power: 1.0}, 1.0) for power in powers])
    return wiring.divide("memberships", wiring.constants("ones", np.ones(len(below))), below)


_BUILDERS: dict[type, Callable[[_Wiring, Sequence[Term]], list[Signal]]] = {
    Trapezoid: _trapezoids,
    Sampled: _sampled,
    Bell: _bells,
    RationalBell: _bells,
}


def _strengths(wiring: _Wiring, premises: Premises, terms: Sequence[Term], conjunction: str) -> list[Signal]:
    values: list[Signal] = []
    # The terms come sorted by their shape.
    for kind in dict.fromkeys(type(shape) for _, shape in terms):
        if kind not in _BUILDERS:
            raise UnsupportedError(f"A circuit cannot build a set of the shape {kind.__name__}.")
        values += _BUILDERS[kind](wiring, [term for term in terms if type(term[1]) is kind])
    folds = {"and": "product" if conjunction == "product" else "min", "or": "max", "very": "product"}
    for step in premises.steps:
        groups = [[values[k] for k in operands] for operands in step.operands.T]
        if step.word in folds:
            values += wiring.fold(
                step.word, folds[step.word], (group * (1 + (step.word == "very")) for group in groups)
            )
        elif step.word == "not":
            values += wiring.complement("not", [group[0] for group in groups])
        else:
            values += wiring.map("somewhat", "root", [group[0] for group in groups])
    return [values[k] for k in premises.rules]


def _centroid(wiring: _Wiring, centroid: Centroid, implication: str, strengths: Sequence[Signal]) -> list[Signal]:
    pools = centroid.pools
    terms = [({strengths[k]: w}, 0.0) for rules, weights, *_ in pools for k, w in zip(rules, weights.flat, strict=True)]
    plain = all((weights == 1).all() for _, weights, *_ in pools)
    weighted = iter([signal for term, _ in terms for signal in term] if plain else wiring.sums("weighted", terms))
    levels = wiring.fold("levels", "max", [[next(weighted) for _ in rules] for rules, *_ in pools])
    owners = [k for k, (*_, mu) in enumerate(pools) for _ in mu]
    a, b = [levels[k] for k in owners], wiring.constants("shapes", np.concatenate([mu for *_, mu in pools]))
    if implication in ("minimum", "product", "max-min"):
        b = wiring.pairs("implied", "product" if implication == "product" else "min", a, b)
    if centroid.implication.material:
        false = wiring.complement("false", levels)
        b = wiring.pairs("implied", "sum" if implication == "arithmetic" else "max", [false[k] for k in owners], b)
    start = wiring.constants("start", [centroid.implication.material])
    strips, implied = [list(start) for _ in centroid.grid], iter(b)
    for _, _, where, _ in pools:
        for strip in strips[where]:
            strip.append(next(implied))
    mu = wiring.fold("output_set", "min" if centroid.implication.material else "max", strips)
    sums = wiring.sums("moments", [(dict(zip(mu, centroid.grid, strict=True)), 0.0), (dict.fromkeys(mu, 1.0), 0.0)])
    if not centroid.implication.material:
        return sums
    return wiring.pairs("gated", "product", sums, 2 * wiring.map("fired", "step", wiring.fold("top", "max", [levels])))


def _weighted_sums(wiring: _Wiring, factors: Floats, strengths: Sequence[Signal]) -> list[Signal]:
    return wiring.add(
        ops.Affine, "sums", [wiring.gather(strengths)], len(factors), weights=factors, bias=np.zeros(len(factors))
    )


def system_nodes(
    base: RuleBase,
    rules: FuzzyNetwork | Premises,
    defuzzifiers: Sequence[CentreAverage | Centroid],
    nearest: Mapping[int, FuzzyNetwork],
) -> list[ops.Node]:
    """The first node scales each input's range to about +-1, so that one number format suits them all."""
    low, high = np.transpose([variable.extent for variable in base.inputs])
    middle, half = (high + low) / 2, (high - low) / 2
    wiring = _Wiring(len(base.inputs))
    scaling, source = input_scaling_nodes(1 / half, -middle / half)
    x = wiring.keep(scaling, len(half)) if scaling else [(source, i) for i in range(len(half))]
    if held := np.flatnonzero(np.isfinite(base.bounds[0])).tolist():
        floor, ceiling = wiring.constants("limits", (-1, 1))
        raised = wiring.fold("raised", "max", ((x[i], floor) for i in held))
        for i, signal in zip(held, wiring.fold("clipped", "min", ((s, ceiling) for s in raised)), strict=True):
            x[i] = signal

    def network_outputs(network: FuzzyNetwork, prefix: str) -> list[Signal]:
        scaled = network.scaled(middle, half)
        return wiring.keep(scaled.nodes(wiring.gather(x), prefix), network.consequents.shape[1])

    def term(i: int, shape: FuzzySet) -> Term:
        return x[i], shape.converted(lambda v: float((v - middle[i]) / half[i]), lambda v: float(v / half[i]))

    if isinstance(rules, FuzzyNetwork):
        network_outputs(rules, "")
        return wiring.nodes
    strengths = _strengths(wiring, rules, [term(*each) for each in rules.terms], base.settings.conjunction)
    outputs = []
    for j, (variable, defuzzifier) in enumerate(zip(base.outputs, defuzzifiers, strict=True)):
        if isinstance(defuzzifier, Centroid):
            *above, below = _centroid(wiring, defuzzifier, base.settings.implication, strengths)
        else:
            *above, below = _weighted_sums(wiring, defuzzifier.factors, strengths)
        y = wiring.divide("quotients", above, [below], variable.default or 0.0)
        if j in nearest:
            silent = wiring.complement("silent", wiring.map("fired", "step", [below]))
            others = wiring.pairs("fallback", "product", network_outputs(nearest[j], f"nearest{j}_"), silent * len(y))
            y = wiring.pairs("answers", "sum", y, others)
        outputs += y
    wiring.gather(outputs)
    return wiring.nodes
