"""Which points no other point beats."""

from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosil.flows.sweeps.grid import TOLERANCES
from neurosil.report.wording import ERRORS
from neurosil.sweep_results import Point


def unbeaten(costs: ArrayLike) -> NDArray[np.bool_]:
    """For each row, whether no other is as low in every column and lower in one."""
    table = np.asarray(costs, float)
    return np.array([not ((table <= row).all(axis=1) & (table < row).any(axis=1)).any() for row in table], bool)


def _costs(point: Point, metric: str) -> list[float]:
    """No figure from the test rows is among them."""
    error = (point.estimated_score or 0.0) * (1 if metric in ERRORS else -1)
    if point.backend == "digital":
        return [error, point.luts or 0, point.estimated_latency_cycles or 0, point.estimated_interval_cycles or 0]
    # Tight parts always yield more, and cost more. Loose ones are no gain if no chip works.
    looseness = [float(point.options.get(name, 0)) * bool(point.estimated_yield) for name in TOLERANCES]
    gains = [point.estimated_yield or 0.0, *looseness]
    return [error, point.estimated_latency_s or 0, point.simulated_power_w or 0, *(-gain for gain in gains)]


def front_of(points: Sequence[Point], metric: str) -> set[int]:
    """The numbers of the points that are unbeaten in their own group. One that failed beats none."""
    groups = defaultdict(list)
    for point in points:
        if not (point.failure or point.problems):
            groups[point.group].append(point)
    return {
        group[k].number
        for group in groups.values()
        for k in np.flatnonzero(unbeaten([_costs(p, metric) for p in group]))
    }
