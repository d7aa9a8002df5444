"""Choosing the number of radial units, and training all of a layer."""

from dataclasses import dataclass, field

import numpy as np
from scipy.linalg import solve_triangular

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.optimise import METHODS, Method, Objective, Result, Stop, minimise
from neurosil.algorithms.radial.centres import neighbour_widths
from neurosil.algorithms.radial.layer import BASES, RadialLayer
from neurosil.core.records import Floats


def respond(layer: RadialLayer, weights: Floats, x: Floats) -> Floats:
    """W_0 + sum_j W_j phi_j(x)."""
    return layer(x) @ weights[1:] + weights[0]


@dataclass
class RadialCost(Objective):
    """E = 1/2 sum (f(W_0 + sum W_j phi_j) - d)**2, of the output weights and, unless `frozen`, the centres and norms.

    With e = dE/d(sum), z = Q (x - t) and the Gaussian:
        dE/dW_j = e phi_j;   dE/dt_j = e W_j phi_j Q'z;   dE/dQ_j = -e W_j phi_j z (x - t_j)'
    """

    layer: RadialLayer
    x: Floats
    d: Floats
    output: Activation = Activation("linear")  # noqa: RUF009 - it is frozen
    frozen: bool = False
    #: Adds ridge/2 sum W_j**2.
    ridge: float = 0.0
    _units: Floats = field(init=False)

    def __post_init__(self) -> None:
        self._units = self.layer(self.x)

    def pack(self, weights: Floats) -> Floats:
        return np.concatenate([weights] if self.frozen else [weights, self.layer.centres, self.layer.q], axis=None)

    def unpack(self, w: Floats) -> tuple[RadialLayer, Floats]:
        old, size = self.layer, (len(self.layer.q) + 1) * self.d.shape[1]
        weights, centres, q = np.split(w, [size, size + old.centres.size])
        layer = (
            old if self.frozen else RadialLayer(centres.reshape(old.centres.shape), q.reshape(old.q.shape), old.basis)
        )
        return layer, weights.reshape(-1, self.d.shape[1])

    def value(self, w: Floats) -> float:
        layer, weights = self.unpack(w)
        y = self.output((self._units if self.frozen else layer(self.x)) @ weights[1:] + weights[0])
        return float(np.square(y - self.d).sum() + self.ridge * np.square(weights[1:]).sum()) / 2

    def gradient(self, w: Floats) -> Floats:
        (layer, weights), units = self.unpack(w), self._units
        phi, slope = BASES[layer.basis]
        if not self.frozen:
            z = layer.stretched(gaps := self.x - layer.centres[:, np.newaxis])
            units = phi(u := np.square(z).sum(axis=2)).T
        y = self.output(sums := units @ weights[1:] + weights[0])
        e = (y - self.d) * self.output.derivative(sums, y)
        parts = [e.sum(axis=0), units.T @ e + self.ridge * weights[1:]]
        if not self.frozen:
            by_z = 2 * (weights[1:] @ e.T * slope(u))[:, :, np.newaxis] * z
            pull = by_z.sum(axis=1)
            if layer.q.ndim == 3:
                parts += [-np.einsum("ki,kij->kj", pull, layer.q), by_z.swapaxes(1, 2) @ gaps]
            else:
                parts += [
                    -pull * layer.q.reshape(len(pull), -1),
                    (by_z * gaps).sum(axis=(1, 2) if layer.q.ndim == 1 else 1),
                ]
        return np.concatenate(parts, axis=None)

    def minimum(self, weights: Floats, method: Method, cycles: int) -> tuple[RadialLayer, Floats, Result]:
        result = minimise(self, self.pack(weights), method, Stop(cycles))
        return *self.unpack(result.weights), result


@dataclass(frozen=True)
class Selection:
    #: The columns in their order of choice, and the share eps of the target's energy that each explains.
    order: list[int]
    shares: list[float]
    #: F[:, order] = q a, with orthogonal columns in q and a unit upper triangle in a; and W from a W = g.
    q: Floats
    a: Floats
    weights: Floats


def orthogonal_least_squares(
    f: Floats, d: Floats, count: int | None = None, tolerance: float = 0.0, forced: int = 0
) -> Selection:
    """Forward selection: take the column whose part orthogonal to those before has the largest eps = g**2 q'q / d'd,
    with g = q'd / q'q. Stop at `count`, or when 1 - sum eps < `tolerance`. The first `forced` columns are taken in
    turn.

    The candidates are never orthogonalised themselves. Their lengths and their products with d are only corrected,
    which takes one pass over f for each choice.
    """
    targets, most = d.reshape(len(f), -1), min(count or f.shape[1], *f.shape)
    full = np.einsum("ij,ij->j", f, f)
    lengths, products, energy = full.copy(), f.T @ targets, float(np.square(targets).sum()) or 1.0
    units, order, shares = np.zeros((most, len(f))), list[int](), list[float]()
    while len(order) < most and (len(order) < forced or 1 - sum(shares) >= tolerance):
        gains = np.divide(
            np.square(products).sum(axis=1), lengths, out=np.full(len(full), -1.0), where=lengths > 1e-12 * full
        )
        best, before = len(order) if len(order) < forced else int(gains.argmax()), units[: len(order)]
        if gains[best] < 0:
            break
        column = f[:, best] - before.T @ (before @ f[:, best])
        column -= before.T @ (before @ column)  # once more, against rounding
        units[len(order)] = unit = column / np.linalg.norm(column)
        along, explained = unit @ f, unit @ targets
        lengths, products = lengths - along**2, products - np.outer(along, explained)
        lengths[best] = 0
        order.append(best)
        shares.append(float(explained @ explained) / energy)
    units = units[: len(order)]
    triangle = np.triu(units @ f[:, order])
    sizes = triangle.diagonal()
    return Selection(
        order, shares, units.T * sizes, triangle / sizes[:, np.newaxis], solve_triangular(triangle, units @ targets)
    )


def grow_and_prune(
    layer: RadialLayer,
    weights: Floats,
    x: Floats,
    d: Floats,
    goal: float,
    *,
    most_units: int = 60,
    reviews: int = 40,
    cycles: int = 25,
    stalled: float = 0.05,
    useless: float = 0.02,
) -> tuple[RadialLayer, Floats, list[tuple[int, float]]]:
    """Cheng and Lin's sizing. After each `cycles` of training, delete the units with |W| < `useless`; and if the
    weights moved less than `stalled` on average, add units with W = 0 on the rows of the largest and the smallest
    error.

    It stops at the mean squared error `goal`. The history has the units and that error at each review.
    """
    history = []
    for review in range(reviews):
        before = weights
        layer, weights, _ = RadialCost(layer, x, d, ridge=1e-4).minimum(weights, METHODS["lbfgs"](0), cycles)
        errors = d - respond(layer, weights, x)
        history.append((len(layer.q), float(np.square(errors).mean())))
        if history[-1][1] <= goal or review == reviews - 1:
            break
        sizes = np.abs(weights[1:]).max(axis=1)
        kept = (sizes >= useless) | (sizes == sizes.max())
        slow = review and history[-1][1] > 0.8 * history[-2][1]
        grows = (slow or np.abs(weights - before).mean() < stalled) and kept.sum() + 2 <= most_units
        new = x[sorted({int(errors.max(axis=1).argmax()), int(errors.min(axis=1).argmin())})] if grows else x[:0]
        centres = np.vstack([layer.centres[kept], new])
        q = np.concatenate([layer.q[kept], 1 / neighbour_widths(centres)[kept.sum() :]])
        layer, weights = RadialLayer(centres, q, layer.basis), np.pad(weights[[True, *kept]], [(0, len(new)), (0, 0)])
    return layer, weights, history


@dataclass
class ResourceAllocating:
    """Platt's network. A row further than delta(k) = max(far exp(-k / tau), near) from every centre, and with an error
    over `tolerance`, gets a unit with W = d - y and sigma = 0.87 distance / sqrt 2. Any other row takes a gradient
    step.
    """

    far: float
    near: float
    tau: float
    tolerance: float = 0.0
    rate: float = 0.05
    moves_centres: bool = True
    most_units: int = 200

    def fit(self, x: Floats, d: Floats) -> tuple[RadialLayer, Floats]:
        centres, q, weights = np.zeros((0, x.shape[1])), np.zeros(0), np.zeros((1, d.shape[1]))
        for k, (row, target) in enumerate(zip(x, d, strict=True)):
            gaps = row - centres
            distances = np.linalg.norm(gaps, axis=1)
            phi = np.exp(-np.square(distances * q) / 2)
            error, nearest = target - weights[0] - phi @ weights[1:], distances.min() if k else self.far
            is_new = nearest > max(self.far * np.exp(-k / self.tau), self.near) and np.abs(error).max() > self.tolerance
            if k == 0 or (is_new and len(q) < self.most_units):
                centres, q, weights = (
                    np.vstack([centres, row]),
                    np.append(q, np.sqrt(2) / 0.87 / nearest),
                    np.vstack([weights, error]),
                )
                continue
            if self.moves_centres:  # the gradient times sigma**2, so that the step suits each unit's size
                centres += self.rate * np.clip(weights[1:] @ error * phi, -1, 1)[:, np.newaxis] * gaps
            weights += self.rate / (1 + self.rate * phi @ phi) * np.outer([1, *phi], error)
        return RadialLayer(centres, q), weights
