"""Plots of a fuzzy system: its sets, and its control surface."""

from collections.abc import Mapping, Sequence
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from neurosil.algorithms.fuzzy.rules import Variable
from neurosil.algorithms.fuzzy.system import FuzzySystem
from neurosil.core.errors import InputError
from neurosil.report.figures import style

MOST_PANELS = 36
_MOST_LABELS, _TICKS = 16, 121


def _index(name: str, variables: Sequence[Variable], what: str) -> int:
    names = [variable.name for variable in variables]
    folded = [known.casefold() for known in names]
    if name.casefold() not in folded:
        raise InputError(f"The system has no {what} {name!r}. It has {', '.join(names)}.")
    return names.index(name) if name in names else folded.index(name.casefold())


def draw_variable(axes: Any, variable: Variable, numbers: Sequence[float] = ()) -> None:
    """Each set's membership, and a stem at each of the `numbers` that rules conclude."""
    low, high = variable.extent
    if numbers and not variable.limits:
        low, high = min(*numbers, *[low] * bool(variable.sets)), max(*numbers, *[high] * bool(variable.sets))
    lines, colours = [], mpl.colormaps["tab10" if len(variable.sets) <= 10 else "tab20"]
    for k, shape in enumerate(variable.sets.values()):
        # The neighbours of each knot make a vertical edge vertical.
        around = [np.nextafter(shape.knots, side) for side in (-np.inf, np.inf)]
        x = np.unique(np.clip(np.concatenate([np.linspace(low, high, 400), shape.knots, *around]), low, high))
        lines += axes.plot(x, shape(x), color=colours(k % colours.N), linewidth=1.4)
    axes.vlines(numbers, 0, 1, color="#555555", linewidth=1)
    axes.set(xlabel=variable.name, ylabel="membership", ylim=(-0.03, 1.05))
    if 0 < len(lines) <= _MOST_LABELS:
        place = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "columnspacing": 1, "handlelength": 1.2}
        per_row = max(1, 56 // (6 + max(map(len, variable.sets))))
        axes.legend(lines, list(variable.sets), ncols=per_row, fontsize="small", **place)


def memberships(system: FuzzySystem, variables: Sequence[str] | None = None) -> Figure:
    """A panel for each of the named variables, or for all."""
    base = system.base
    every = [*base.inputs, *base.outputs]
    chosen = [k for k, v in enumerate(every) if not v.classes]
    if variables is not None:
        chosen = [_index(name, every, "variable") for name in variables]
    if not 0 < len(chosen) <= MOST_PANELS:
        raise InputError(f"A figure holds 1 to {MOST_PANELS} variables, not {len(chosen)}. Name those to draw.")
    columns = 2 if len(chosen) == 4 else min(len(chosen), 3)
    rows = -(-len(chosen) // columns)
    with style():
        figure = Figure(figsize=(4.1 * columns, 2.7 * rows), layout="constrained")
        for place, k in enumerate(chosen, start=1):
            numbers = [c.label for _, c in base.concluding(k - len(base.inputs)) if not isinstance(c.label, str)]
            draw_variable(figure.add_subplot(rows, columns, place), every[k], numbers)
    return figure


def draw_surface(
    axes: Any,
    system: FuzzySystem,
    inputs: Sequence[str] | None = None,
    output: str | None = None,
    held: Mapping[str, float] | None = None,
) -> None:
    """On flat axes: a curve over one input, or a map over two. Where the system has no answer it is blank."""
    base = system.base
    swept = [_index(name, base.inputs, "input") for name in inputs or system.feature_names_in_[:2]]
    if len(swept) > 2 or len(set(swept)) < len(swept):
        raise InputError("A control surface runs over one input, or two different ones.")
    j = 0 if output is None else _index(output, base.outputs, "output")
    point = np.mean([variable.extent for variable in base.inputs], axis=1)
    for name, value in (held or {}).items():
        point[_index(name, base.inputs, "input")] = value
    ticks = [np.linspace(*base.inputs[i].extent, _TICKS if len(swept) == 2 else 600) for i in swept]
    grids = np.meshgrid(*ticks)
    rows = np.tile(point, (grids[0].size, 1))
    rows[:, swept] = np.column_stack([grid.ravel() for grid in grids])
    y, name = system.outputs(rows, gaps=True), base.outputs[j].name
    others = [f"{v.name} = {point[i]:.4g}" for i, v in enumerate(base.inputs) if i not in swept]
    axes.set_title(", ".join(others[:3]) + ", ..." * (len(others) > 3), fontsize="medium")
    axes.set(xlabel=base.inputs[swept[0]].name, ylabel=base.inputs[swept[1]].name if len(swept) == 2 else name)
    if len(swept) == 1:
        lines = axes.plot(ticks[0], y if base.classes else y[:, j])
        if base.classes:
            axes.legend(lines, base.classes)
            axes.set(ylabel="share of the vote")
    elif base.classes:
        colours = mpl.colormaps["tab10" if len(base.classes) <= 10 else "tab20"]
        picture = colours(y.argmax(axis=1) % colours.N, alpha=0.6 * ~np.isnan(y[:, 0])).reshape(_TICKS, _TICKS, 4)
        axes.pcolormesh(*ticks, picture, rasterized=True)
        patches = [Patch(color=colours(k % colours.N), alpha=0.6) for k in range(len(base.classes))]
        axes.legend(patches, base.classes, title=name, loc="upper left", bbox_to_anchor=(1, 1))
    else:
        z = np.ma.masked_invalid(y[:, j]).reshape(_TICKS, _TICKS)
        axes.figure.colorbar(axes.pcolormesh(*ticks, z, rasterized=True), label=name)
        if z.count() and np.ptp(z.compressed()) > 1e-9 * np.abs(z).max():
            # Round levels would trace the rounding noise of flat areas, which tend to lie at round values.
            levels = z.min() + np.ptp(z.compressed()) * np.arange(0.0437, 1, 0.1)
            axes.contour(*ticks, z, levels, colors="white", linewidths=0.5, negative_linestyles="solid")


def control_surface(
    system: FuzzySystem,
    inputs: Sequence[str] | None = None,
    output: str | None = None,
    held: Mapping[str, float] | None = None,
) -> Figure:
    """An output over one or two inputs, by default the first. The others are `held`, by default in mid-range."""
    with style():
        figure = Figure(figsize=(5.6, 4.2), layout="constrained")
        draw_surface(figure.subplots(), system, inputs, output, held)
    return figure
