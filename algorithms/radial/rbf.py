"""Radial basis function networks for classes and for numbers."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import method_of
from neurosil.algorithms.optimise import Method, Result
from neurosil.algorithms.radial import centres as choose
from neurosil.algorithms.radial.layer import RadialLayer, output_weights
from neurosil.algorithms.radial.selection import (
    RadialCost,
    ResourceAllocating,
    grow_and_prune,
    orthogonal_least_squares,
    respond,
)
from neurosil.algorithms.settings import check_choice, check_count, check_flag, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, generator, input_scaling_nodes
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import finite_rows, row_chunks
from neurosil.core.records import Floats, Ints

MAX_UNITS = 5000
_STREAMED = {"online": "none", "rank": "rank", "conscience": "conscience", "kohonen": "chain"}
_PLACED = ("kmeans", "random", "all", "extrema", "adaptive", "ols", *_STREAMED)
_SIZED = ("probabilistic", "probabilistic-plain", "grow-prune", "platt")
CENTRES = (*_PLACED, *_SIZED)
_WIDTHS: dict[str, Callable[[Floats], Any]] = {
    "isotropic": choose.isotropic_width,
    "nearest": choose.neighbour_widths,
    "p-nearest": lambda centres: choose.neighbour_widths(centres, 3),
    "knn": lambda centres: choose.neighbour_widths(centres, 3, "arithmetic"),
}
_FACTORS, _MOST_JUDGES, _MOST_CANDIDATES = (0.5, 1.0, 2.0, 4.0), 2000, 2000


@dataclass(eq=False, repr=False)
class _RBF(Supervised):
    """y = f(W_0 + sum_j W_j phi_j(x)): first the centres and widths, then the weights, then if asked all together.

    hidden: the number of units; for ols, platt and grow-prune the most. "auto" is 30 times the root of the number of
        outputs, but no more than a third of the rows.
    centres: kmeans (batch), random, all (every row), extrema, online, rank, conscience, kohonen, adaptive, or ols
        (orthogonal least squares); or an array, in the inputs' units. These also set the widths: probabilistic,
        probabilistic-plain, grow-prune, platt.
    widths: isotropic, nearest, p-nearest or knn, times `width_factor`, which "auto" chooses by leave-one-out error; or
        a number, or one per unit, in scaled units.
    basis: a name in `BASES`. norm: euclidean; or diagonal or full, which `max_iter` must then train.
    ridge: lambda of the penalty W'G0 W. goal: the share of the targets' variance that ols and grow-prune may leave.
    max_iter, trainer: cycles of gradient training of weights, centres and norms.
    output: the outputs' activation. If it is not linear, their weights are found by `trainer`.

    Learned: `layer_`, `weights_` (the bias in row 0), `history_`, `stop_reason_`.
    """

    hidden: int | str = "auto"
    centres: str | ArrayLike = "kmeans"
    widths: str | ArrayLike = "isotropic"
    width_factor: float | str = "auto"
    basis: str = "gaussian"
    norm: str = "euclidean"
    ridge: float = 0.01
    goal: float = 0.001
    max_iter: int = 0
    trainer: str | Method = "lbfgs"
    output: str | Activation = "linear"
    standardise: bool = True
    random_state: int | None = 0

    def scales_data(self) -> bool:
        return bool(self.standardise)

    def _output_limits(self) -> tuple[float, float] | None:
        return Activation.of(self.output).limits

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        if (count := np.squeeze(self.hidden).tolist()) == "auto":
            count = min(round(30 * d.shape[1] ** 0.5), max(len(x) // 3, 4))
        check_count("hidden", count)
        check_count("max_iter", self.max_iter, least=0)
        check_positive("ridge", self.ridge, or_zero=True)
        check_positive("goal", self.goal, or_zero=True)
        check_positive("width_factor", 1 if self.width_factor == "auto" else self.width_factor)
        check_flag("standardise", self.standardise)
        method = self.centres if isinstance(self.centres, str) else ""
        check_choice("centres", method or "all", CENTRES)
        if (len(x) if method == "all" else count) > MAX_UNITS:
            raise InputError(f"A radial network has at most {MAX_UNITS:,} units.")
        rng = generator(self.random_state)
        if method in _SIZED:
            layer = self._sized(method, x, d, count, rng)
        else:
            layer = self._with_widths(self._placed(method, x, d, count, rng), x, d)
        if method == "ols":
            layer = self._selected(layer, x, d, count, rng)
        layer = RadialLayer(layer.centres, layer.q, self.basis).with_norm(self.norm)
        self.layer_, self.weights_, output = layer, output_weights(layer, x, d, self.ridge), Activation.of(self.output)
        cost = RadialCost(layer, x, d, output, frozen=not self.max_iter, ridge=self.ridge)
        result = Result(self.weights_, 0.0, "solved directly", [cost.value(cost.pack(self.weights_))])
        if self.max_iter or not output.is_identity:
            trainer = method_of(self.trainer, len(x), cost.pack(self.weights_).size)
            self.layer_, self.weights_, result = cost.minimum(self.weights_, trainer, self.max_iter or 200)
        self._keep(result)

    def _placed(self, method: str, x: Floats, d: Floats, count: int, rng: np.random.Generator) -> Floats:
        if not method:
            return (finite_rows(np.asarray(self.centres), x.shape[1]) - self.input_offset_) / self.input_scale_
        start = choose.random_centres(x, len(x) if method == "all" else count, rng)
        if method in _STREAMED:
            remedy: Any = _STREAMED[method]
            return choose.online_kmeans(start, x[_presentations(x, count, rng)], choose.darken_moody(0.3, 0.1), remedy)
        if method == "adaptive":
            learner = choose.AdaptiveKMeans(start, rng.uniform(1e-6, 1e-5, len(start)), alpha=1 - 0.1 / count)
            return learner.partial_fit(x[_presentations(x, count, rng)]).centres
        if method == "extrema":
            return choose.extrema_centres(x, d[:, 0], count)
        return choose.batch_kmeans(start, x)[0] if method == "kmeans" else start

    def _with_widths(self, centres: Floats, x: Floats, d: Floats) -> RadialLayer:
        if not isinstance(self.widths, str):
            return RadialLayer.of(centres, self.widths, self.basis)
        check_choice("widths", self.widths, _WIDTHS)
        widths, judges = _WIDTHS[self.widths](centres), slice(None, None, len(x) // _MOST_JUDGES + 1)
        factors = _FACTORS if self.width_factor == "auto" else (float(self.width_factor),)
        layers = [RadialLayer.of(centres, factor * widths, self.basis) for factor in factors]
        return (
            min(layers, key=lambda layer: _left_out_error(layer(x[judges]), d[judges], self.ridge))
            if len(layers) > 1
            else layers[0]
        )

    def _selected(self, sample: RadialLayer, x: Floats, d: Floats, count: int, rng: np.random.Generator) -> RadialLayer:
        """Every row is a candidate, with the width that suits `count` random ones."""
        candidates = RadialLayer.of(
            choose.random_centres(x, _MOST_CANDIDATES, rng), np.median(1 / sample.q), self.basis
        )
        columns = np.column_stack([np.ones(len(x)), candidates(x)])
        order = orthogonal_least_squares(columns, d - d.mean(axis=0), count + 1, self.goal, forced=1).order
        chosen = np.array(order[1:] or [1]) - 1
        return RadialLayer(candidates.centres[chosen], candidates.q[chosen], self.basis)

    def _sized(self, method: str, x: Floats, d: Floats, count: int, rng: np.random.Generator) -> RadialLayer:
        start, stream = choose.random_centres(x, count, rng), _presentations(x, count, rng)
        spread = float(np.sqrt(x.var(axis=0).sum())) or 1.0
        if method == "platt":
            network = ResourceAllocating(2 * spread, 0.2 * spread, len(x) / 2, 0.1 * d.std(), most_units=count)
            return network.fit(x[stream], d[stream])[0]
        if method == "grow-prune":
            layer = RadialLayer.of(start[: max(count // 3, 1)], spread / 2, self.basis)
            weights, goal = output_weights(layer, x, d, 0.01), self.goal * d.var(axis=0).mean()
            return grow_and_prune(layer, weights, x, d, goal, most_units=count, reviews=12)[0]
        layer = choose.probabilistic_units(start, x[stream], plain=method.endswith("plain"))
        # These are the clusters' own spreads. A unit must also reach its neighbours, further off in more dimensions.
        return RadialLayer(layer.centres, layer.q / np.sqrt(x.shape[1]))

    def _readout(self) -> Network:
        output = Activation.of(self.output)
        linear = isinstance(self, Classifier) and output.function != "gaussian"
        return Network.layered(
            (len(self.layer_.q), self.weights_.shape[1]), output="linear" if linear else output
        ).with_layers([self.weights_.T])

    def _outputs(self, x: Floats) -> Floats:
        output = self._readout().activations[0]
        return np.vstack(
            [output(respond(self.layer_, self.weights_, x[rows])) for rows in row_chunks(len(x), len(self.layer_.q))]
        )

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        scaling, source = input_scaling_nodes(gain, shift)
        return [*scaling, *self.layer_.nodes(source), *self._readout().nodes("units")]

    def novel(self, X: ArrayLike, threshold: float = np.exp(-4.5)) -> NDArray[np.bool_]:
        """Rows that no unit responds to, and that may be of a kind never seen. See `RadialLayer.novel`."""
        x = self._scaled(X)
        return self.layer_.novel(x, threshold)


def _presentations(x: Floats, count: int, rng: np.random.Generator) -> Ints:
    """Rows in random order: a dozen passes, or as many as `count` units need."""
    return rng.integers(len(x), size=min(12 * len(x), 300 * count))


def _left_out_error(units: Floats, d: Floats, ridge: float) -> float:
    """The sum of squared leave-one-out errors of a ridge fit, r / (1 - leverage)."""
    left, values, _ = np.linalg.svd(units - units.mean(axis=0), full_matrices=False)
    kept = values**2 / (values**2 + max(ridge, 1e-12))
    residuals = d - d.mean(axis=0) - (left * kept) @ (left.T @ d)
    return float(np.square(residuals / np.maximum(1 - 1 / len(d) - np.square(left) @ kept, 1e-9)[:, np.newaxis]).sum())


class RBFClassifier(Classifier, _RBF):
    __doc__ = _RBF.__doc__


class RBFRegressor(Regressor, _RBF):
    __doc__ = _RBF.__doc__
