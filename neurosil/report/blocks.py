"""The plot that stands beside a learning block or a pulse-coded one."""

import numpy as np
from matplotlib.figure import Figure

from neurosil.block_results import Learned, Pulsed
from neurosil.report.figures import COLOURS, as_svg, style


def _learning(figure: Figure, result: Learned) -> None:
    axes, samples = figure.subplots(), [point.samples for point in result.curve]
    on_chip = np.array([point.chip for point in result.curve], float)
    axes.plot(samples, [point.same_rule for point in result.curve], color=COLOURS["float"], label="same rule in float")
    axes.plot(samples, on_chip, "o", color=COLOURS["digital"], markersize=4, label="weights read from the simulator")
    axes.set(xlabel="samples", ylabel=f"{result.cost} on the training rows", ylim=(0, None))
    axes.legend()


def _pulses(figure: Figure, result: Pulsed) -> None:
    axes, clocks = figure.subplots(), [each.clocks for each in result.lengths]
    expected, errors = ([getattr(each, name) for each in result.lengths] for name in ("expected_error", "error"))
    axes.loglog(clocks, expected, color=COLOURS["float"], label="independent streams, in theory")
    axes.loglog(clocks, errors, "o", color=COLOURS["digital"], markersize=4, label="counts from the simulator")
    axes.set(xlabel="stream length, clocks", ylabel="RMS error of a sum")
    axes.legend()


def block_plot(result: Learned | Pulsed) -> bytes:
    """As SVG."""
    with style(mathematics=True):
        figure = Figure(figsize=(5.4, 3.4), layout="constrained")
        if isinstance(result, Learned):
            _learning(figure, result)
        else:
            _pulses(figure, result)
        return as_svg(figure)
