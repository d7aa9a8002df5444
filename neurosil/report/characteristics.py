"""The plot of an analog block's characteristic, as an SVG file."""

from collections.abc import Sequence

from matplotlib.axes import Axes
from matplotlib.figure import Figure

from neurosil.analog.characteristic import Plot
from neurosil.report.figures import as_svg, style

_MOST_MARKED_POINTS = 60


def draw(title: str, plots: Sequence[Plot]) -> bytes:
    with style():
        figure = Figure(figsize=(max(5.6, 4.4 * len(plots)), 3.4), layout="constrained")
        figure.suptitle(title, fontsize=10)
        for axes, plot in zip(figure.subplots(1, len(plots), squeeze=False)[0], plots, strict=True):
            _curves(axes, plot)
        return as_svg(figure)


def _curves(axes: Axes, plot: Plot) -> None:
    marker = "o" if len(plot.x) <= _MOST_MARKED_POINTS or not plot.joined else ""
    lines = axes.plot(plot.x, plot.measured, marker=marker, markersize=3, linewidth=1.2 * plot.joined)
    for line, name in zip(lines, plot.names or ("ngspice",), strict=False):
        line.set_label(name)
    if plot.expected is not None:
        axes.plot(plot.x, plot.expected, "--", color="#333333", linewidth=0.7)[0].set_label(plot.formula)
    axes.set(xlabel=plot.x_label, ylabel=plot.y_label)
    axes.legend(fontsize=7.5, loc="lower center", bbox_to_anchor=(0.5, 1), ncols=3)
