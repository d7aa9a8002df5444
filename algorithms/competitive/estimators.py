"""Competitive networks as scikit-learn estimators. Each learns a codebook, and names a row's winning unit."""

import math
from abc import abstractmethod
from dataclasses import KW_ONLY, dataclass
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, ClassNamePrefixFeaturesOutMixin, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.competitive import neighbourhoods as hoods
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.measures import METRICS, principal_axes, quantisation_error, separations, winners
from neurosil.algorithms.competitive.training import Geometric, Learner, Schedule, batch_map
from neurosil.algorithms.roles import Unsupervised
from neurosil.algorithms.settings import check_choice, check_count, check_flag, check_positive
from neurosil.algorithms.supervised import generator, input_scaling_nodes, one_thread
from neurosil.core import interface as interfaces
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import row_chunks
from neurosil.core.graph import Graph
from neurosil.core.interface import column_scaling
from neurosil.core.records import Floats, Ints

MOST_UNITS = 1 << 16
_BOOK_RATE = (0.5, 0.005)
_STEPS_PER_UNIT = 400
_ROWS_TO_START_FROM = 200


def _is(setting: object, word: str) -> bool:
    return isinstance(setting, str) and setting == word


@dataclass(frozen=True)
class _Checked:
    """A user's own schedule."""

    name: str
    schedule: Schedule
    most: float

    def __call__(self, done: Floats) -> Floats:
        values = np.asarray(self.schedule(done), float)
        if not ((values >= 0) & (values <= self.most)).all():
            limits = f"between 0 and {self.most:g}" if self.most < np.inf else "at 0 or above"
            raise InputError(f"{self.name} must stay {limits}, but goes from {values.min():g} to {values.max():g}.")
        return values if values.ndim else np.full(len(done), values)


def _schedule(name: str, setting: Any, auto: tuple[float, float], most: float = np.inf) -> Schedule:
    if callable(setting):
        return _Checked(name, setting, most)
    ends: Any = auto if _is(setting, "auto") else (setting, setting) if isinstance(setting, Real) else setting
    if not isinstance(ends, tuple | list) or len(ends) != 2:
        raise InputError(f"{name} must be auto, a number, or its first and last values, not {setting!r}.")
    for value in ends:
        check_positive(name, value, or_zero=True)
    low, high = sorted(map(float, ends))
    if high > most:
        raise InputError(f"{name} must be at most {most:g}, not {setting!r}.")
    if low == 0 < high:
        raise InputError(f"{name} changes by a constant factor, so it cannot go from {ends[0]} to {ends[1]}. Try 0.01.")
    return Geometric(*ends)


def _conscience(least: float, units: int) -> hoods.Conscience | None:
    if not isinstance(least, Real) or not 0 <= least <= 1:
        raise InputError(f"conscience must be between 0 and 1, not {least!r}.")
    return hoods.Conscience(units, 0.75 if least is True else least) if least else None


@dataclass(eq=False, repr=False, kw_only=True)
class Codebook(ClassNamePrefixFeaturesOutMixin, TransformerMixin, BaseEstimator, Unsupervised):
    """What the competitive estimators share. A schedule is a number, a first and a last value joined by a geometric
    decay, or a function of an array of k / kmax.

    rate: a schedule, or "mean" for 1 / (1 + the unit's earlier shares).
    steps: kmax, the rows presented; auto is 400 per unit, and in `fit` at least one pass.
    init: rows (spread out, by k-means++), random (uniform over the data's range), or an array in the data's units.
    shuffle: whether `fit` takes each pass in a new random order. standardise: whether columns are scaled first.

    Learned: `cluster_centers_` in the data's units, `weights_` in scaled units, `labels_`, `n_iter_`.
    """

    rate: Any = "auto"
    steps: int | str = "auto"
    init: Any = "rows"
    shuffle: bool = True
    standardise: bool = True
    random_state: int | None = 0

    measures_distance = True

    @abstractmethod
    def _units(self) -> int: ...

    @abstractmethod
    def _learner(self, weights: Floats, steps: int, rng: np.random.Generator) -> Learner: ...

    def _metric(self) -> str:
        return "euclidean"

    def _rate(self, auto: Any = _BOOK_RATE) -> Schedule | None:
        rate = auto if _is(self.rate, "auto") else self.rate
        return None if _is(rate, "mean") else _schedule("rate", rate, _BOOK_RATE, most=1)

    def _start(self, x: Floats, units: int, rng: np.random.Generator) -> Floats:
        if _is(self.init, "random"):
            return rng.uniform(x.min(axis=0), x.max(axis=0), (units, x.shape[1]))
        if _is(self.init, "rows"):
            from sklearn.cluster import kmeans_plusplus  # slow to import

            drawn = x[rng.permutation(len(x))[: 50 * units]]
            chosen = kmeans_plusplus(drawn - drawn[0], min(units, len(x)), random_state=rng.integers(2**31))[1]
            return drawn[np.resize(chosen, units)]
        given = np.asarray(self.init)
        if given.dtype.kind not in "iuf" or given.shape != (units, x.shape[1]) or not np.isfinite(given).all():
            found = f"an array of shape {given.shape}" if given.ndim else repr(self.init)
            raise InputError(
                f"init must be rows, random, pca (for a map), or {units} rows of {x.shape[1]} finite numbers, "
                f"not {found}."
            )
        return np.ascontiguousarray((given - self.input_offset_) / self.input_scale_)

    def _begin(self, rows: Floats, least_steps: int) -> tuple[Floats, np.random.Generator]:
        check_flag("shuffle", self.shuffle)
        check_flag("standardise", self.standardise)
        if (units := self._units()) > MOST_UNITS:
            raise InputError(f"A competitive network may have {MOST_UNITS:,} units, not {units:,}.")
        steps: Any = max(_STEPS_PER_UNIT * units, least_steps) if _is(self.steps, "auto") else self.steps
        check_count("steps", steps)
        if (largest := np.abs(rows).max()) > 1e100:
            raise InputError(f"Values up to {largest:g} are too large to square and add. Divide them by a constant.")
        plain = np.zeros(rows.shape[1]), np.ones(rows.shape[1])
        self.input_offset_, self.input_scale_ = column_scaling(rows) if self.standardise else plain
        x, rng = (rows - self.input_offset_) / self.input_scale_, generator(self.random_state)
        self.learner_ = self._learner(self._start(x, units, rng), steps, rng)
        return x, rng

    def _train(self, x: Floats, rng: np.random.Generator) -> None:
        learner, passes = self.learner_, range(math.ceil(self.learner_.steps / len(x)))
        # Many passes at a time, so that a long run on few rows is neither slow nor held in memory at once.
        for part in row_chunks(len(passes), x.size):
            order = np.tile(np.arange(len(x)), (len(passes[part]), 1))
            order = rng.permuted(order, axis=1) if self.shuffle else order
            learner.present(x[order.ravel()[: learner.steps - learner.presented]])
        self.n_iter_ = learner.presented

    def _keep(self, x: Floats) -> Self:
        self.weights_ = self.learner_.weights.copy()
        self.cluster_centers_ = self.weights_ * self.input_scale_ + self.input_offset_
        self.labels_, self._n_features_out = winners(x, self.weights_, self._metric()), len(self.weights_)
        return self

    def fit(self, X: ArrayLike, y: object = None) -> Self:
        rows = validate_data(self, X, dtype=np.float64, order="C")
        with one_thread():
            x, rng = self._begin(rows, len(rows))
            self._train(x, rng)
            self._first_rows: Floats | None = None
            return self._keep(x)

    def partial_fit(self, X: ArrayLike, y: object = None) -> Self:
        """Present the rows once, in order, going on with the schedules; past `steps` they keep their last values.

        The scaling and the starting weights need some data, so each call starts afresh until 200 rows have come.
        """
        fresh = not hasattr(self, "weights_")
        rows = stream = validate_data(self, X, reset=fresh, dtype=np.float64, order="C")
        with one_thread():
            if fresh or self._first_rows is not None:
                stream = rows if fresh or self._first_rows is None else np.vstack([self._first_rows, rows])
                self._begin(stream, 1)
                self._first_rows = stream.copy() if len(stream) < _ROWS_TO_START_FROM else None
            x = (stream - self.input_offset_) / self.input_scale_
            self.learner_.present(x)
            self.n_iter_ = self.learner_.presented
            return self._keep(x[-len(rows) :])

    def scaled(self, X: ArrayLike) -> Floats:
        """The rows in the units of `weights_`."""
        check_is_fitted(self, "weights_")
        return (validate_data(self, X, reset=False, dtype=np.float64) - self.input_offset_) / self.input_scale_

    def predict(self, X: ArrayLike) -> Ints:
        """Each row's winning unit. The lowest index wins a tie."""
        return winners(self.scaled(X), self.weights_, self._metric())

    def fit_predict(self, X: ArrayLike, y: object = None) -> Ints:
        return self.fit(X).labels_

    def transform(self, X: ArrayLike) -> Floats:
        """Each row's distance from each unit, in scaled units. For the dot product, its negative."""
        table = separations(self.scaled(X), self.weights_, self._metric())
        return np.sqrt(table) if self._metric() == "euclidean" else table

    def quantisation_error(self, X: ArrayLike, *, squared: bool = True) -> float:
        """The mean of the squared (or plain) Euclidean distance to the nearest unit, in scaled units."""
        return quantisation_error(self.scaled(X), self.weights_, squared=squared)

    def score(self, X: ArrayLike, y: object = None) -> float:
        """Minus the `quantisation_error`."""
        return -self.quantisation_error(X)

    def interface(self, table: interfaces.TableInterface, offsets: Floats, scales: Floats) -> interfaces.Codebook:
        centres = (self.cluster_centers_ - offsets) / scales
        labels = tuple(str(k + 1) for k in range(len(centres)))
        return interfaces.Codebook(**dict(table), target="unit", labels=labels, centres=centres)

    def to_graph(self) -> Graph:
        """Ends with the node "distances", which holds the `separations`, and a Winner of the least."""
        check_is_fitted(self, "weights_")
        scaling = 1 / self.input_scale_, -self.input_offset_ / self.input_scale_
        return codebook_graph(self.weights_, self._metric(), scaling)


def codebook_graph(weights: Floats, metric: str = "euclidean", scaling: tuple[Floats, Floats] | None = None) -> Graph:
    """The winner among `weights` for gain * input + shift, where `scaling` holds the gain and the shift."""
    nodes, source = input_scaling_nodes(*scaling) if scaling else ([], ops.INPUT)
    winner = ops.Winner(name="winner", inputs=("distances",), pick="min")
    return Graph(input_width=weights.shape[1], nodes=(*nodes, *_distance_nodes(source, weights, metric), winner))


def _distance_nodes(source: str, weights: Floats, metric: str) -> list[ops.Node]:
    units, width = weights.shape
    if metric in ("dot", "cosine"):
        linear = separations(np.eye(width), weights, metric).T
        return [ops.Affine(name="distances", inputs=(source,), weights=linear, bias=np.zeros(units))]
    if metric == "chebyshev":
        signs, groups = np.vstack([np.eye(width), -np.eye(width)]), np.arange(2 * weights.size).reshape(units, -1)
        bias = np.hstack([-weights, weights]).ravel()
        return [
            ops.Affine(name="gaps", inputs=(source,), weights=np.tile(signs, (units, 1)), bias=bias),
            ops.Reduce(name="distances", inputs=("gaps",), fold="max", groups=tuple(map(tuple, groups.tolist()))),
        ]
    form: Any = "squared" if metric == "euclidean" else "absolute"
    return [ops.Distance(name="distances", inputs=(source,), centres=weights, metric=form)]


@dataclass(eq=False, repr=False)
class KohonenMap(Codebook):
    """Units on a lattice, trained so that neighbours answer to similar rows. See `Codebook` for more settings.

    shape: rows and columns, or the length of a chain. topology: rectangular or hexagonal.
    radius: a schedule; auto falls from half the longer side to 0.5, and 0 gives K-means.
    neighbourhood: gaussian or rectangular. distance_on: lattice, or weights as the book words it.
    metric: euclidean, dot, cosine, cityblock or chebyshev.
    conscience: pmin, with 0 for none and true for the book's 0.75.
    training: batch, for `epochs` passes, or online. Auto is batch unless a setting asks for on-line learning.
    init: also pca, a flat sheet along the data's main axes.

    Learned: also `lattice_`.
    """

    shape: Any = (8, 8)
    topology: str = "rectangular"
    radius: Any = "auto"
    neighbourhood: str = "gaussian"
    distance_on: str = "lattice"
    metric: str = "euclidean"
    conscience: float = 0.0
    training: str = "auto"
    epochs: int = 30
    _: KW_ONLY
    init: Any = "pca"

    def _lattice(self) -> Lattice:
        sides = (self.shape,) if isinstance(self.shape, Integral) else self.shape
        if not isinstance(sides, tuple | list) or len(sides) not in (1, 2):
            raise InputError(f"shape must be rows and columns, such as 10,10, or a chain's length, not {self.shape!r}.")
        for side in sides:
            check_count("Each side of shape", side)
        check_choice("topology", self.topology, ("rectangular", "hexagonal"))
        return Lattice(int(sides[0]) if len(sides) == 2 else 1, int(sides[-1]), self.topology == "hexagonal")

    def _units(self) -> int:
        return len(self._lattice())

    def _metric(self) -> str:
        return self.metric

    def _start(self, x: Floats, units: int, rng: np.random.Generator) -> Floats:
        if not _is(self.init, "pca"):
            return super()._start(x, units, rng)
        places = self._lattice().positions
        spans = np.ptp(places, axis=0)
        places = (2 * (places - places.mean(axis=0)) / np.maximum(spans, 1))[:, np.argsort(-spans, kind="stable")]
        axes, deviations = principal_axes(x, 2)
        return x.mean(axis=0) + 1.5 * places * deviations @ axes

    def _learner(self, weights: Floats, steps: int, rng: np.random.Generator) -> Learner:
        check_choice("neighbourhood", self.neighbourhood, hoods.PROFILES)
        check_choice("distance_on", self.distance_on, ("lattice", "weights"))
        check_choice("metric", self.metric, METRICS)
        check_choice("training", self.training, ("auto", "batch", "online"))
        check_count("epochs", self.epochs)
        lattice = self.lattice_ = self._lattice()
        profile, on_lattice = hoods.PROFILES[self.neighbourhood], self.distance_on == "lattice"
        # Between weights, a wide neighbourhood pulls all units to one point, from which nothing parts them again.
        auto = (max(lattice.rows, lattice.columns) / 2, 0.5) if on_lattice else (0.1 * weights.std(axis=0).max(),) * 2
        return Learner(
            weights,
            hoods.OnLattice(lattice, profile) if on_lattice else hoods.AmongWeights(weights, profile),
            self._rate(),
            _schedule("radius", self.radius, auto if on_lattice else (auto[0], auto[1] / 100)),
            steps,
            self.metric,
            _conscience(self.conscience, len(weights)),
        )

    def _train(self, x: Floats, rng: np.random.Generator) -> None:
        online = {"rate": "auto", "steps": "auto", "conscience": 0, "distance_on": "lattice", "shuffle": True}
        asked = [name for name, default in online.items() if getattr(self, name) != default]
        if self.training == "batch" and asked:
            raise InputError(f"The batch map has no use for {asked[0]}. Leave it out, or set training to online.")
        if self.training == "online" or asked:
            return super()._train(x, rng)
        learner, profile = self.learner_, hoods.PROFILES[self.neighbourhood]
        radii = learner.width(np.linspace(1, 0, self.epochs)[::-1])
        learner.weights[:] = batch_map(learner.weights, x, self.lattice_, radii, profile, self.metric)
        learner.presented, self.n_iter_ = learner.steps, self.epochs
        learner.gathered += len(x) / len(learner.weights)
        return None

    def topographic_error(self, X: ArrayLike) -> float:
        """The share of rows whose two best units do not touch on the lattice."""
        x = self.scaled(X)
        return self.lattice_.topographic_error(self.weights_, x, self.metric)


@dataclass(eq=False, repr=False)
class NeuralGas(Codebook):
    """All units move, each by exp(-rank / reach) of a step. See `Codebook` for more settings.

    reach: a schedule for lambda; auto is the book's, from 10 to 0.01.
    truncated: whether only the nearest 3 lambda units move. activity: whether busy units seem farther away.
    """

    units: int = 16
    reach: Any = "auto"
    truncated: bool = False
    activity: bool = False

    def _units(self) -> int:
        check_count("units", self.units)
        return int(self.units)

    def _learner(self, weights: Floats, steps: int, rng: np.random.Generator) -> Learner:
        check_flag("truncated", self.truncated)
        check_flag("activity", self.activity)
        reach, handicap = _schedule("reach", self.reach, (10, 0.01)), hoods.Activity(len(weights))
        ranks = hoods.ByRank(self.truncated)
        return Learner(weights, ranks, self._rate(), reach, steps, handicap=handicap if self.activity else None)


def quick_gas(units: int, rows: int, random_state: int | None = 0) -> NeuralGas:
    """For large codebooks. The start is already spread out, and a long reach would only draw units from rare rows."""
    steps = max(50 * units, rows)
    return NeuralGas(
        units, (1, 0.01), True, rate=(0.3, 0.02), steps=steps, standardise=False, random_state=random_state
    )


@dataclass(eq=False, repr=False)
class VectorQuantiser(Codebook):
    """The competitive rules that need neither a lattice nor ranks. See `Codebook` for more settings.

    rule: wta (winner takes all, or on-line K-means), soft (soft competition, whose auto rate is "mean"), or
        stochastic (stochastic relaxation).
    temperature: a schedule for the last two, in squared scaled units; auto is the book's, from 1 to 1e-5.
    conscience: pmin, with 0 for none and true for the book's 0.75.
    """

    units: int = 16
    rule: str = "wta"
    temperature: Any = "auto"
    conscience: float = 0.0

    def _units(self) -> int:
        check_count("units", self.units)
        return int(self.units)

    def _learner(self, weights: Floats, steps: int, rng: np.random.Generator) -> Learner:
        rules: dict[str, hoods.Neighbourhood] = {
            "wta": hoods.winner_alone,
            "soft": hoods.soft,
            "stochastic": hoods.Stochastic(rng),
        }
        check_choice("rule", self.rule, rules)
        rate = self._rate("mean" if self.rule == "soft" else _BOOK_RATE)
        temperature = _schedule("temperature", self.temperature, (1, 1e-5))
        return Learner(
            weights, rules[self.rule], rate, temperature, steps, handicap=_conscience(self.conscience, len(weights))
        )
