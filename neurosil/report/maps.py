"""Drawings of competitive networks: the lattice among the data, the U-matrix, and Sammon's projection."""

from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.collections import LineCollection, PolyCollection
from matplotlib.figure import Figure
from numpy.typing import ArrayLike

from neurosil.algorithms.competitive.estimators import Codebook, KohonenMap
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.measures import principal_axes
from neurosil.algorithms.competitive.sammon import sammon
from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Ints
from neurosil.report.figures import style

_MOST_ROWS, _MOST_PROJECTED, _MOST_LABELS = 3000, 500, 20
_UNITS, _ROWS = "#1a1a1a", "#9db8d9"
_COLOURS = [*colormaps["tab20"](np.arange(0, 20, 2)), *colormaps["tab20"](np.arange(1, 20, 2))]


def draw_points(axes: Any, points: Floats, labels: ArrayLike | None = None, size: Any = 6, **marks: Any) -> None:
    """Points in a plane, in a colour for each label; the sorted labels always take the same colours."""
    names, kinds = np.unique(np.zeros(len(points)) if labels is None else np.asarray(labels), return_inverse=True)
    if labels is None or len(names) > _MOST_LABELS:
        axes.scatter(*points.T, s=size, color=_ROWS, **{"linewidths": 0, **marks})
    else:
        for k, (name, colour) in enumerate(zip(names, _COLOURS, strict=False)):
            sizes = np.broadcast_to(size, len(points))[kinds == k]
            axes.scatter(*points[kinds == k].T, s=sizes, color=colour, label=str(name), **{"linewidths": 0, **marks})
    axes.set(aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def draw_mesh(axes: Any, places: Floats, lattice: Lattice | None = None) -> None:
    """Each unit as a point in a plane, joined to its neighbours on the lattice."""
    if lattice is not None:
        axes.add_collection(LineCollection(list(places[lattice.edges]), colors=_UNITS, linewidths=0.5))
    axes.plot(*places.T, ".", color=_UNITS, markersize=5 if len(places) <= 100 else 2)
    axes.set(aspect="equal", xticks=[], yticks=[])
    axes.spines[:].set_visible(False)


def draw_u_matrix(axes: Any, lattice: Lattice, weights: Floats) -> None:
    """Each unit's cell, the darker the farther its weights are from its neighbours'. Row 0 is at the top."""
    sides = 6 if lattice.hexagonal else 4
    angles = (2 * np.arange(sides) + 1) * np.pi / sides
    corners = np.column_stack([np.cos(angles), np.sin(angles)]) / (2 * np.cos(np.pi / sides))
    cells = PolyCollection(list(lattice.positions[:, np.newaxis] + corners), cmap="Greys", edgecolors="face")
    cells.set_array(lattice.u_matrix(weights).ravel())
    axes.add_collection(cells)
    axes.autoscale()
    axes.invert_yaxis()
    axes.set(aspect="equal", xticks=[], yticks=[])
    axes.figure.colorbar(cells, ax=axes, shrink=0.7, label="distance to neighbours")


def draw_hits(axes: Any, lattice: Lattice, winners: Ints, labels: ArrayLike | None = None) -> None:
    """Each row as a dot somewhere in its winner's cell."""
    scatter = np.random.default_rng(0).uniform(-0.3, 0.3, (len(winners), 2))
    draw_points(axes, lattice.positions[winners] + scatter, labels, 10 if len(winners) < 500 else 4)


def _sample(count: int, most: int) -> Ints:
    return np.sort(np.random.default_rng(0).permutation(count)[:most])


def map_figure(network: Codebook, X: ArrayLike, labels: ArrayLike | None = None) -> Figure:
    """A trained network among its data: on the two main axes, as a U-matrix if it has a lattice, and projected by
    Sammon's mapping. Long tables are sampled, and up to 20 labels get colours. Keep it with `savefig`.
    """
    x, weights = network.scaled(X), network.weights_
    names = None if labels is None else np.asarray(labels)
    if names is not None and names.shape != (len(x),):
        raise InputError(f"There are {len(x)} rows, but {names.size} labels.")
    if names is not None and names.dtype == object:
        names = names.astype(str)
    lattice = network.lattice_ if isinstance(network, KohonenMap) else None
    shown, few = _sample(len(x), _MOST_ROWS), _sample(len(x), _MOST_PROJECTED)
    if names is not None and len(np.unique(names)) > _MOST_LABELS:
        names = None
    elif names is not None:
        # With every label in both samples, each has one colour in all panels.
        shown, few = (np.union1d(rows, np.unique(names, return_index=True)[1]) for rows in (shown, few))
    with style():
        figure = Figure(figsize=(9 if lattice is None else 13, 4.4), layout="constrained")
        flat, *middle, projected = figure.subplots(1, 2 if lattice is None else 3)
        plane = np.eye(2) if x.shape[1] == 2 else principal_axes(x, 2)[0]
        draw_points(flat, x[shown] @ plane.T, None if names is None else names[shown])
        draw_mesh(flat, weights @ plane.T, lattice)
        flat.set_title("Units among the rows" + ("" if x.shape[1] == 2 else ", on the two main axes"))
        if lattice is not None:
            draw_u_matrix(middle[0], lattice, weights)
            draw_hits(middle[0], lattice, network.predict(X)[shown], None if names is None else names[shown])
            middle[0].set_title("U-matrix, and where the rows fall")
        units = _sample(len(weights), _MOST_PROJECTED)
        layout = sammon(np.vstack([x[few], weights[units]]), max_iter=60)
        draw_points(projected, layout.points[: len(few)], None if names is None else names[few], 10)
        draw_mesh(projected, layout.points[len(few) :], lattice if len(units) == len(weights) else None)
        projected.set_title(f"Sammon's projection, stress {layout.stress:.3f}")
        if names is not None:
            kinds = flat.collections[: len(np.unique(names))]
            figure.legend(kinds, list(map(str, np.unique(names))), loc="outside right center", markerscale=2.5)
    return figure
