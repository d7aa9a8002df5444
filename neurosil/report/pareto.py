"""A sweep's plot: for each group of points, the score against each of two costs."""

from collections.abc import Callable, Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter, LogLocator, NullFormatter

from neurosil.report.figures import as_svg, style
from neurosil.report.wording import ERRORS
from neurosil.sweep_results import Point, Swept

_LOOKS = (("o", "#1f5fa8"), ("s", "#c25a10"), ("^", "#1e7a45"), ("D", "#7a3fa0"), ("v", "#555555"))
_MOST_LABELS = 10
_YIELD = "yield, % (estimated)"


def _costs(points: Sequence[Point]) -> dict[str, Callable[[Point], float | None]]:
    first = points[0]
    if first.backend == "digital":
        how = "estimated" if first.synthesised_luts is None else "Yosys"
        return {
            f"iCE40 LUTs ({how})": lambda point: point.luts,
            "latency, clocks (estimated)": lambda point: point.estimated_latency_cycles,
        }
    power: dict[str, Callable[[Point], float | None]] = {"power, W (ngspice)": lambda point: point.simulated_power_w}
    if first.estimated_yield is None:
        return power | {"latency, s (estimated)": lambda point: point.estimated_latency_s}
    return power | {_YIELD: lambda point: 100 * (point.estimated_yield or 0)}


def _panel(axes: Axes, points: Sequence[Point], title: str, cost: Callable[[Point], float | None], metric: str) -> None:
    is_error, is_yield = metric in ERRORS, title == _YIELD
    x = np.array([cost(point) or 0 for point in points], float)
    y = np.array([point.estimated_score or 0 for point in points]) * (1 if is_error else 100)
    on_front, kinds = np.array([p.on_front for p in points]), np.array([p.built for p in points])
    for kind, (marker, colour) in zip(sorted(set(kinds)), _LOOKS, strict=False):
        beaten, best = (kinds == kind) & ~on_front, (kinds == kind) & on_front
        axes.plot(x[beaten], y[beaten], marker, color=colour, fillstyle="none", alpha=0.5, markersize=5)
        axes.plot(x[best], y[best], marker, color=colour, markersize=5.5, label=kind)

    # The line joins the points that are best in these two ways alone.
    error = y if is_error else -y
    order = np.lexsort((~on_front, error, -x if is_yield else x))
    steps = order[np.r_[True, error[order][1:] < np.minimum.accumulate(error[order])[:-1]]]
    axes.step(x[steps], y[steps], where="post", color="#999999", linewidth=0.9, zorder=1)
    if is_yield:
        axes.set_xlim(-4, 104)
    elif x.min() > 0 and x.max() > 4 * x.min():
        axes.set_xscale("log")
        axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if x.max() < 300 * x.min() else (1,)))
        axes.xaxis.set_minor_formatter(NullFormatter())
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    axes.margins(0.08, 0.1)
    axes.set_xlabel(title)

    axes.autoscale_view()
    places, taken = (axes.transScale + axes.transLimits).transform(np.column_stack([x, y])), list[int]()
    for k in steps[::-1]:
        if len(taken) < _MOST_LABELS and not (np.abs(places[taken] - places[k]) < 0.05).all(axis=1).any():
            taken.append(k)
            label = str(points[k].number)
            axes.annotate(label, (x[k], y[k]), (-3, 4), textcoords="offset points", ha="right", fontsize=8)


def pareto_plot(groups: Mapping[str, Sequence[Point]], result: Swept) -> bytes:
    """As SVG."""
    unit = "" if result.metric in ERRORS else ", %"
    with style():
        figure = Figure(figsize=(9.6, 3.5 * max(1, len(groups))), layout="constrained")
        rows = (
            figure.subplots(len(groups), 2, sharey="row", squeeze=False, gridspec_kw={"hspace": 0.08}) if groups else ()
        )
        for (name, points), row in zip(groups.items(), rows, strict=True):
            for axes, (title, cost) in zip(row, _costs(points).items(), strict=True):
                _panel(axes, points, title, cost, result.metric)
            row[0].set_ylabel(f"{result.metric}{unit}\n(estimated, on {result.chosen_on})")
            row[0].set_title(name, loc="left", fontweight="bold")
            row[1].legend(title="filled: on the front", loc="upper left", bbox_to_anchor=(1, 1))
        return as_svg(figure)
