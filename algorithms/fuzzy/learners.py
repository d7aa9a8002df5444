"""The three ways to learn rules from a table. Each chooses its open settings on held-out rows."""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
from scipy.cluster.vq import vq
from sklearn.cluster import kmeans_plusplus

from neurosil.algorithms.fuzzy.clusters import Clusters
from neurosil.algorithms.fuzzy.network import FuzzyNetwork
from neurosil.algorithms.fuzzy.reading import as_network, as_rules
from neurosil.algorithms.fuzzy.rules import RuleBase, Variable
from neurosil.algorithms.fuzzy.system import FuzzySystem
from neurosil.algorithms.fuzzy.table import Table, partition
from neurosil.algorithms.fuzzy.training import PARTS, FuzzyCost, train
from neurosil.algorithms.optimise import METHODS, Result, Stop
from neurosil.algorithms.supervised import Patterns, generator
from neurosil.core.errors import InputError
from neurosil.core.interface import NumberColumn, column_scaling
from neurosil.core.records import Floats

_MOST_TRIAL_ROWS, _FEWEST_TO_SPLIT = 4000, 20
_MOST_CLUSTERS = 200
_DECAYS = (10.0, 1.0, 0.1, 0.01, 1e-3, 1e-4)
# A larger or less restrained system must cut the held-out error by this share.
_LEAST_GAIN = 0.02

#: The errors of the held-out rows, and the settings that gave them.
type Trial = tuple[Floats, Any]


@dataclass(eq=False, repr=False)
class Recipe:
    """method: gradient, cluster or table.
    rules: an expert's, as text or a `FuzzySystem` in the data's units. Gradient and cluster learning start from them,
        and need Gaussian sets. A table takes their variables as its regions, and their rules compete in it.

    gradient: `n_rules` are placed by k-means (for each class; besides the expert's), then `trainer` runs for up to
        `max_iter` cycles. `decay` pulls each parameter toward its start. `rate` is the step of `partial_fit`.
    cluster: `radius` and `sigma` are in standard deviations of the columns. With a `memory`, in rows, old ones fade.
    table: each input has `regions` sets and each output `output_regions`, evenly spread. Both are odd.
    """

    method: str = "gradient"
    rules: str | FuzzySystem | None = None
    n_rules: int | Literal["auto"] = "auto"
    decay: float | Literal["auto"] = "auto"
    trainer: str = "lbfgs"
    max_iter: int = 100
    rate: float = 0.02
    radius: float | Literal["auto"] = "auto"
    sigma: float | Literal["auto"] = "auto"
    memory: float | None = None
    regions: int | Literal["auto"] = "auto"
    output_regions: int = 15
    random_state: Any = 0


class Learner(ABC):
    """It takes rows in the data's units. The targets of `classes` are one-hot."""

    def __init__(self, recipe: Recipe, x: Floats, d: Floats, classes: tuple[str, ...], expert: RuleBase | None) -> None:
        self.classes, self.expert = classes, expert
        self.seed = int(generator(recipe.random_state).integers(2**31))
        self.low, self.high = x.min(axis=0), x.max(axis=0)
        self.scalings = self._scalings(x, d)
        #: What was given or chosen for the settings that may be "auto".
        self.chosen: dict[str, float] = {}
        self.result = Result(np.zeros(0), 0.0, "one pass made")

    def _scalings(self, x: Floats, d: Floats) -> tuple[Patterns, Patterns]:
        offset, scale = column_scaling(d)
        # The rules keep six digits of the scale, so a constant target needs one of its own size.
        return column_scaling(x), (offset, np.where((np.ptp(d, axis=0) == 0) & d.any(axis=0), np.abs(d[0]), scale))

    def _scaled(self, x: Floats, d: Floats) -> Patterns:
        (x_offset, x_scale), (d_offset, d_scale) = self.scalings
        return (x - x_offset) / x_scale, (d - d_offset) / d_scale

    def fit(self, recipe: Recipe, x: Floats, d: Floats, validation: Patterns | None) -> None:
        rows = self._scaled(x, d)
        order = np.random.default_rng(self.seed).permutation(len(x))[:_MOST_TRIAL_ROWS]
        cut = 0 if validation or len(x) < _FEWEST_TO_SPLIT else len(order) // 4
        kept = np.sort(order[cut:])
        trial = rows[0][kept], rows[1][kept]
        held = (
            self._scaled(*validation) if validation else (rows[0][order[:cut]], rows[1][order[:cut]]) if cut else trial
        )
        self._fit(recipe, rows, trial, held)

    def update(self, recipe: Recipe, x: Floats, d: Floats) -> None:
        self.low, self.high = np.minimum(self.low, x.min(axis=0)), np.maximum(self.high, x.max(axis=0))
        self._update(recipe, *self._scaled(x, d))

    def system(self, inputs: list[NumberColumn], outputs: list[NumberColumn]) -> FuzzySystem:
        """With these names, and with the columns' own scaling undone as well."""
        columns = (
            [
                NumberColumn(name=c.name, offset=c.offset + c.scale * offset, scale=c.scale * scale)
                for c, offset, scale in zip(side, *scaling, strict=False)
            ]
            for side, scaling in zip((inputs, outputs), self.scalings, strict=True)
        )
        return FuzzySystem(self._rule_base().in_units(*columns))

    def _expert_network(self) -> FuzzyNetwork | None:
        if not (self.expert and self.expert.rules):
            return None
        if not (network := as_network(self.expert)):
            raise InputError(
                "To start a network, rules need Gaussian sets joined by 'and', the product conjunction, a centre "
                "average, and a conclusion for every output. The table method takes other sets."
            )
        offset, scale = self.scalings[1]
        return replace(network.scaled(*self.scalings[0]), consequents=(network.consequents - offset) / scale)

    def _network_rules(self, network: FuzzyNetwork) -> RuleBase:
        offset, scale = self.scalings[0]
        return as_rules(network, (np.array([self.low, self.high]) - offset) / scale, self.classes)

    @abstractmethod
    def _fit(self, recipe: Recipe, rows: Patterns, trial: Patterns, held: Patterns) -> None: ...

    @abstractmethod
    def _update(self, recipe: Recipe, x: Floats, d: Floats) -> None: ...

    @abstractmethod
    def _rule_base(self) -> RuleBase: ...


def _errors(outputs: Floats, d: Floats) -> Floats:
    """Of each row. They have a floor, so that nothing is added to a fit that is as good as exact."""
    return np.square(outputs - d).mean(axis=1) + 1e-5


def _best(trials: Iterator[Trial], patience: int, useless: float = math.inf) -> Trial:
    """Of trials from the simplest on, the last that gains more than its standard error on the best before it.

    The search ends when `patience` in a row have not, unless the best error is still as bad as `useless`.
    """
    best, misses = next(trials), 0
    for trial in trials:
        gains = best[0] - trial[0]
        better = gains.mean() > max(_LEAST_GAIN * best[0].mean(), gains.std() / math.sqrt(len(gains)))
        best, misses = (trial, 0) if better else (best, misses + 1)
        if misses >= patience and best[0].mean() < useless:
            break
    return best


class ByGradient(Learner):
    """A classifier's rules each keep to one class, and only their sets learn, by cross-entropy."""

    def _groups(self, x: Floats, count: int) -> Patterns:
        """The means and sizes of up to `count` groups, by k-means."""
        means = kmeans_plusplus(x, min(count, len(x)), random_state=self.seed)[0]
        for _ in range(10):
            _, nearest, sizes = np.unique(vq(x, means)[0], return_inverse=True, return_counts=True)
            means = np.array([x[nearest == k].mean(axis=0) for k in range(len(sizes))])
        return means, sizes / sizes.sum()

    def _start(self, x: Floats, d: Floats, count: int) -> FuzzyNetwork:
        expert, inputs = self._expert_network(), x.shape[1]
        if expert and not count:
            return expert
        # Sets must overlap, or no rule feels a pull; and squared distances scatter as the root of the inputs' number.
        width = inputs**0.25 * min(1.0, 2 * count ** (-1 / inputs))
        if self.classes:
            parts = [(own, *self._groups(x[d @ own > 0], count)) for own in np.eye(d.shape[1])[d.any(axis=0)]]
            consequents = np.vstack([np.tile(own, (len(sizes), 1)) for own, _, sizes in parts])
            weights = np.concatenate([sizes * (d @ own).sum() for own, _, sizes in parts])
            network = FuzzyNetwork.of(np.vstack([p[1] for p in parts]), width, consequents, weights / weights.max())
        else:
            # The targets take part, so that rules start where the outputs differ.
            stress = np.sqrt(inputs / d.shape[1]) / 2
            means = self._groups(np.hstack([x, stress * d]), count)[0]
            network = FuzzyNetwork.of(means[:, :inputs], 1.5 * width, means[:, inputs:] / stress)
        return expert.joined(network) if expert else network

    def _path(self, recipe: Recipe, rows: Patterns, count: int) -> Iterator[tuple[float, FuzzyNetwork]]:
        """The network at each decay in turn. Each goes on from the one before."""
        free, entropy = PARTS[bool(self.classes) :], bool(self.classes)
        cost = FuzzyCost(self._start(*rows, count), *rows, free, entropy=entropy, logarithms=True)
        # A fixed step acts on a sum over the rows, except on-line.
        method = METHODS[recipe.trainer](recipe.rate if recipe.trainer == "online" else 0.5 / len(rows[0]))
        stop, weights = Stop(recipe.max_iter, tolerance=1e-10, patience=10, progress=1e-3), cost.start
        for decay in _DECAYS if recipe.decay == "auto" else (recipe.decay,):
            network, self.result = train(cost.with_decay(decay), method, stop, weights)
            weights = self.result.weights
            yield decay, network

    def _fit(self, recipe: Recipe, rows: Patterns, trial: Patterns, held: Patterns) -> None:
        def tried(count: int) -> Trial:
            path = self._path(recipe, trial, count)
            return _best(((_errors(network(held[0]), held[1]), (count, decay)) for decay, network in path), 2)

        count, decay = recipe.n_rules, recipe.decay
        if count == "auto" or decay == "auto":
            sizes = [0] * bool(self._expert_network()) + ([1, 2, 4, 8, 16] if self.classes else [2, 4, 8, 16, 32, 64])
            fitting = [size for k, size in enumerate(sizes) if not k or size <= len(trial[0])]
            # On a wavy target the first few sizes all do no better than a constant.
            useless = 0.8 * float(held[1].var(axis=0).mean()) + 1e-4
            count, decay = _best(map(tried, fitting if count == "auto" else [count]), 2, useless)[1]
        self.chosen = {"n_rules": count, "decay": decay}
        self.network = next(network for reached, network in self._path(recipe, rows, count) if reached == decay)
        self.narrowest = self.network.widths.min() / 2

    def _update(self, recipe: Recipe, x: Floats, d: Floats) -> None:
        network = self.network
        if self.classes and (new := d[:, ~network.consequents.any(axis=0)].any(axis=1)).any():
            typical = np.median(network.widths[np.isfinite(network.widths)])
            firsts = np.unique(d[new], axis=0, return_index=True)[1]
            network = network.joined(FuzzyNetwork.of(x[new][firsts], typical, d[new][firsts], network.weights.mean()))
        rate = 0.0 if self.classes else recipe.rate
        self.network = network.adapted(
            x, d, rate, recipe.rate / 2, entropy=bool(self.classes), narrowest=self.narrowest
        )

    def _rule_base(self) -> RuleBase:
        return self._network_rules(self.network)


class ByClusters(Learner):
    def _clustered(self, recipe: Recipe, rows: Patterns, radius: float) -> Clusters:
        clusters = Clusters(radius, recipe.memory)
        if expert := self._expert_network():
            if not np.isfinite(expert.widths).all():
                raise InputError("To start a cluster, a rule must name every input.")
            sums = expert.consequents * expert.weights[:, np.newaxis]
            clusters = replace(clusters, centres=expert.centres, sums=sums, counts=expert.weights)
        return clusters.learn(*rows)

    def _fit(self, recipe: Recipe, rows: Patterns, trial: Patterns, held: Patterns) -> None:
        spread = float(np.sqrt(rows[0].var(axis=0).sum())) or 1.0
        sigmas = (spread * np.geomspace(1, 1 / 256, 17)).tolist() if recipe.sigma == "auto" else [recipe.sigma]
        radii = (spread * np.geomspace(2, 1 / 64, 29)).tolist() if recipe.radius == "auto" else [recipe.radius]

        def trials() -> Iterator[Trial]:
            size = 0
            for radius in radii:
                clusters = self._clustered(recipe, trial, radius)
                if size and len(clusters.counts) > _MOST_CLUSTERS:
                    return
                if size < (size := len(clusters.counts)):
                    errors = [_errors(clusters.network(sigma)(held[0]), held[1]) for sigma in sigmas]
                    k = int(np.mean(errors, axis=1).argmin())
                    yield errors[k], (radius, sigmas[k])

        radius, sigma = _best(trials(), len(radii))[1] if len(radii) * len(sigmas) > 1 else (radii[0], sigmas[0])
        self.sigma: float = sigma
        self.chosen = {"radius": radius, "sigma": self.sigma}
        self.clusters = self._clustered(recipe, rows, radius)

    def _update(self, recipe: Recipe, x: Floats, d: Floats) -> None:
        self.clusters.learn(x, d)

    def _rule_base(self) -> RuleBase:
        return self._network_rules(self.clusters.network(self.sigma))


class ByTable(Learner):
    def _scalings(self, x: Floats, d: Floats) -> tuple[Patterns, Patterns]:
        return (np.zeros(x.shape[1]), np.ones(x.shape[1])), (np.zeros(d.shape[1]), np.ones(d.shape[1]))

    def _empty(self, recipe: Recipe, rows: Patterns, regions: int) -> Table:
        def even(side: str, values: Floats, given: tuple[Variable, ...], count: int) -> Iterator[Variable]:
            for k, (low, high) in enumerate(zip(values.min(axis=0), values.max(axis=0), strict=True)):
                margin = 0.0 if high - low > 1e-12 * abs(low) else abs(low) or 1.0
                own = given[k] if given and given[k].sets else None
                yield own or partition(f"{side}{k + 1}", np.linspace(low - margin, high + margin, count))

        inputs, outputs = (self.expert.inputs, self.expert.outputs) if self.expert else ((), ())
        numeric = even("y", rows[1], outputs, recipe.output_regions)
        table = Table(
            list(even("x", rows[0], inputs, regions)),
            [Variable("class", classes=self.classes)] if self.classes else list(numeric),
        )
        return table.enter(self.expert.rules) if self.expert else table

    def _learned(self, table: Table, x: Floats, d: Floats) -> Table:
        return table.learn(x, d.argmax(axis=1) if self.classes else d)

    def _fit(self, recipe: Recipe, rows: Patterns, trial: Patterns, held: Patterns) -> None:
        def tried(regions: int) -> Trial:
            table = self._learned(self._empty(recipe, rows, regions), *trial)
            unit = 1.0 if self.classes else column_scaling(rows[1])[1]
            outputs = FuzzySystem(table.rule_base("nearest")).outputs(held[0])
            return _errors(outputs / unit, held[1] / unit), regions

        regions = _best(map(tried, (3, 5, 7, 9, 13, 17, 25)), 3)[1] if recipe.regions == "auto" else recipe.regions
        self.chosen = {"regions": regions}
        self.table = self._learned(self._empty(recipe, rows, regions), *rows)

    def _update(self, recipe: Recipe, x: Floats, d: Floats) -> None:
        self._learned(self.table, x, d)

    def _rule_base(self) -> RuleBase:
        return self.table.rule_base("nearest")


LEARNERS: dict[str, type[Learner]] = {"gradient": ByGradient, "cluster": ByClusters, "table": ByTable}
