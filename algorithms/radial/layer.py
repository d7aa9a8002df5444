"""A layer of radial units, and the linear weights on it."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.linalg import lstsq
from scipy.optimize import linprog
from scipy.spatial.distance import cdist

from neurosil.algorithms.settings import check_choice
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import row_chunks
from neurosil.core.records import Floats

#: phi and d phi / du as functions of u = (r / sigma)**2. The book's forms differ by a power of sigma, which the
#: output weights absorb.
BASES: dict[str, tuple[Callable[[Floats], Floats], Callable[[Floats], Floats]]] = {
    "gaussian": (lambda u: np.exp(-u / 2), lambda u: -np.exp(-u / 2) / 2),
    "inverse-multiquadric": (lambda u: (u + 1) ** -0.5, lambda u: -((u + 1) ** -1.5) / 2),
    "multiquadric": (lambda u: np.sqrt(u + 1), lambda u: (u + 1) ** -0.5 / 2),
    "linear": (np.sqrt, lambda u: np.maximum(u, 1e-24) ** -0.5 / 2),
    "cubic": (lambda u: u**1.5, lambda u: 1.5 * np.sqrt(u)),
    "quintic": (lambda u: u**2.5, lambda u: 2.5 * u**1.5),
}
_ODD_POWERS = {"linear": 1, "cubic": 3, "quintic": 5}
_NARROWEST = 1e-100


@dataclass(frozen=True, eq=False)
class RadialLayer:
    """phi_j(x) = basis(|Q_j (x - t_j)|**2); for the Gaussian, exp(-1/2 of that).

    `q` has for each unit a number, 1 / sigma; or a diagonal; or a whole matrix. The last two make an HRBF network.
    """

    centres: Floats
    q: Floats
    basis: str = "gaussian"

    @classmethod
    def of(cls, centres: ArrayLike, widths: ArrayLike, basis: str = "gaussian") -> RadialLayer:
        check_choice("basis", basis, BASES)
        points, sigma = np.asarray(centres, float), np.asarray(widths, float)
        if sigma.shape not in ((), (len(points),)) or not ((sigma > 0) & np.isfinite(sigma)).all():
            raise InputError(f"Give one positive width, or one for each of the {len(points)} units.")
        return cls(points, np.ones(len(points)) / np.maximum(sigma, _NARROWEST), basis)

    def with_norm(self, norm: str) -> RadialLayer:
        """The same round units, with room to become diagonal or full."""
        check_choice("norm", norm, ("euclidean", "diagonal", "full"))
        q, inputs = self.q, self.centres.shape[1]
        if norm != "euclidean" and q.ndim == 1:
            q = np.outer(q, np.ones(inputs))
        if norm == "full" and q.ndim == 2:
            q = q[:, np.newaxis] * np.eye(inputs)
        return RadialLayer(self.centres, q, self.basis)

    def stretched(self, gaps: Floats) -> Floats:
        """z = Q (x - t), of gaps shaped (unit, row, input)."""
        return gaps @ self.q.swapaxes(1, 2) if self.q.ndim == 3 else gaps * self.q.reshape(len(self.q), 1, -1)

    def squares(self, x: Floats) -> Floats:
        """u = |z|**2, a row per sample."""
        if self.q.ndim == 1:
            return cdist(x, self.centres, "sqeuclidean") * np.square(self.q)
        chunks = (x[rows] - self.centres[:, np.newaxis] for rows in row_chunks(len(x), self.centres.size))
        return np.vstack([np.square(self.stretched(gaps)).sum(axis=2).T for gaps in chunks])

    def __call__(self, x: Floats) -> Floats:
        return BASES[self.basis][0](self.squares(x))

    def novel(self, x: Floats, threshold: float = np.exp(-4.5)) -> NDArray[np.bool_]:
        """Rows whose largest Gaussian is under the threshold: by default, over three widths from every centre."""
        nearest = [self.squares(x[rows]).min(axis=1) for rows in row_chunks(len(x), len(self.centres))]
        return np.concatenate(nearest) > -2 * np.log(threshold)

    def nodes(self, source: str) -> list[ops.Node]:
        (units, inputs), q, gain = self.centres.shape, self.q, 1.0
        nodes: list[ops.Node]
        if q.ndim == 3:
            shift = -np.einsum("kij,kj->ki", q, self.centres).ravel()
            nodes = [
                ops.Affine(name="gaps", inputs=(source,), weights=q.reshape(-1, inputs), bias=shift),
                ops.Reduce(
                    name="squares", inputs=("gaps",), fold="product", groups=tuple((i, i) for i in range(shift.size))
                ),
                ops.Reduce(
                    name="distances",
                    inputs=("squares",),
                    fold="sum",
                    groups=tuple(tuple(range(j * inputs, (j + 1) * inputs)) for j in range(units)),
                ),
            ]
        elif np.ptp(q) == 0:
            nodes, gain = (
                [ops.Distance(name="distances", inputs=(source,), centres=self.centres)],
                float(q.flat[0] ** 2),
            )
        else:
            weights = np.square(q).reshape(units, -1) * np.ones(inputs)
            nodes = [ops.Distance(name="distances", inputs=(source,), centres=self.centres, weights=weights)]
        if self.basis == "gaussian":
            return [*nodes, ops.Map(name="units", inputs=("distances",), function="decay", gain=gain / 2)]
        if power := _ODD_POWERS.get(self.basis):
            radii = ops.Map(name="radii", inputs=("distances",), function="root", gain=gain)
            return [
                *nodes,
                radii,
                ops.Reduce(
                    name="units", inputs=("radii",), fold="product", groups=tuple((j,) * power for j in range(units))
                ),
            ]
        lifted = ops.Affine(name="lifted", inputs=("distances",), weights=gain * np.eye(units), bias=np.ones(units))
        return [
            *nodes,
            lifted,
            ops.Map(
                name="units", inputs=("lifted",), function="root" if self.basis == "multiquadric" else "inverse_root"
            ),
        ]


def output_weights(
    layer: RadialLayer, x: Floats, d: Floats, ridge: float = 0.0, *, bias: bool = True, cutoff: float = 1e-10
) -> Floats:
    """The W that minimises |G W - d|**2 + ridge W'G0 W, where G0 holds the units' responses to the centres.

    With no ridge that is pinv(G) d, from the singular values above `cutoff` times the largest. Row 0 is the bias,
    which is not penalised. Where G0 is not positive definite, its eigenvalues count by their size.
    """
    g, targets = np.column_stack([np.full(len(x), float(bias)), layer(x)]), d.reshape(len(x), -1)
    if ridge:
        responses = layer(layer.centres)
        values, vectors = np.linalg.eigh((responses + responses.T) / 2)
        root = np.pad(np.sqrt(ridge * np.abs(values))[:, np.newaxis] * vectors.T, [(0, 0), (1, 0)])
        g, targets = np.vstack([g, root]), np.pad(targets, [(0, len(root)), (0, 0)])
    return lstsq(g, targets, cutoff)[0]


def interpolate(
    x: Floats, d: Floats, width: float, basis: str = "gaussian", ridge: float = 0.0
) -> tuple[RadialLayer, Floats, float]:
    """One unit on each row, and W from (G + ridge I) W = d: exact interpolation, or with a ridge Tikhonov's network.

    Returns the layer, W, and the matrix's condition number, which can be huge.
    """
    if not ridge and len(np.unique(x, axis=0)) < len(x):
        raise InputError("Exact interpolation needs distinct rows. Remove the repeats, or give a ridge.")
    layer = RadialLayer.of(x, width, basis)
    weights, _, _, values = lstsq(layer(x) + ridge * np.eye(len(x)), d)
    return layer, weights, float(values[0] / values[-1]) if values[-1] else np.inf


def separable(features: Floats, signs: ArrayLike) -> bool:
    """Cover's criterion: whether some W has sign_i W'phi(x_i) >= 1 on every row. For a bias, give a column of ones."""
    rows = -np.reshape(signs, (-1, 1)) * features
    return bool(linprog(np.zeros(rows.shape[1]), rows, -np.ones(len(rows)), bounds=(None, None)).success)
