"""The report's plots, as SVG."""

import base64
import io
from collections.abc import Iterator
from contextlib import contextmanager

import matplotlib as mpl
import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from neurosil.core.interface import Quantities
from neurosil.core.records import Floats
from neurosil.report.evidence import AnalogEvidence, Outcome
from neurosil.report.wording import ERRORS

COLOURS = {"float": "#555555", "digital": "#1f5fa8", "analog": "#c25a10"}
_MOST_POINTS, _MOST_TRACES = 600, 12


@contextmanager
def style(*, mathematics: bool = False) -> Iterator[None]:
    """Ours alone, whatever the user's matplotlibrc says. Ids repeat from run to run.

    Text stays text, unless the figure has no words of the user's and needs `mathematics` for logarithmic ticks.
    """
    with mpl.rc_context():
        mpl.rcdefaults()
        mpl.rcParams.update(
            {
                "font.size": 9.5,
                "axes.spines.top": False,
                "axes.spines.right": False,
                "axes.unicode_minus": False,
                "legend.frameon": False,
                "svg.fonttype": "none",
                "svg.hashsalt": "neurosil",
                "text.parse_math": mathematics,
            }
        )
        yield


def new_figure(height: float = 2.9) -> Figure:
    return Figure(figsize=(4.8, height), layout="constrained")


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def as_svg(figure: Figure) -> bytes:
    """With no date, so that equal figures give equal bytes. Call it within `style`."""
    figure.savefig(svg := io.BytesIO(), format="svg", metadata={"Date": None, "Creator": None})
    return svg.getvalue()


def as_uri(figure: Figure) -> str:
    return data_uri("image/svg+xml", as_svg(figure))


def residuals(interface: Quantities, outcomes: dict[str, Outcome], target: int) -> str:
    axes = (figure := new_figure()).subplots()
    axes.axhline(0, color="#bbbbbb", linewidth=0.8)
    for (name, outcome), marker in zip(outcomes.items(), "o+x", strict=False):
        assert outcome.truth is not None
        shown = slice(None, None, len(outcome.truth) // _MOST_POINTS + 1)
        truth, predicted = outcome.truth[shown, target], interface.decide(outcome.answer)[shown, target]
        axes.plot(
            truth,
            predicted - truth,
            marker,
            color=COLOURS[name],
            label=name,
            markersize=5,
            fillstyle="none",
            markeredgewidth=0.7,
        )
    axes.set(xlabel="true value", ylabel="predicted - true")
    figure.legend(loc="outside upper center", ncols=3)
    return as_uri(figure)


def score_by_bits(scores: dict[int, float], float_score: float, metric: str) -> str:
    axes = (figure := new_figure()).subplots()
    factor = 1 if metric in ERRORS else 100
    axes.axhline(factor * float_score, color=COLOURS["float"], linestyle="--", linewidth=1, label="float")
    axes.plot(
        list(scores),
        factor * np.array(list(scores.values())),
        "o-",
        color=COLOURS["digital"],
        markersize=4,
        label="fixed point",
    )
    axes.set(
        xlabel="bits in every input, weight and activation",
        ylabel=metric if factor == 1 else f"{metric}, %",
        xticks=list(scores),
    )
    axes.legend()
    return as_uri(figure)


def energy(times: Floats, energies: Floats, side: str, unit: str) -> str:
    axes = (figure := new_figure(2.2)).subplots()
    axes.step(times, energies, where="post", color=COLOURS[side], linewidth=1.4)
    axes.plot(times[[0, -1]], energies[[0, -1]], "o", color=COLOURS[side], markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.set(xlabel=unit, ylabel="energy")
    return as_uri(figure)


def handshakes(sent: list[int], received: list[int]) -> str:
    axes = (figure := new_figure(2.0)).subplots()
    end = received[-1] + 1
    margin = max(2, end // 40)
    for level, beats in ((1.5, sent), (0.0, received)):
        edges = sorted({-margin, *beats, *(clock + 1 for clock in beats), end + margin})
        axes.step(edges, level + np.isin(edges, beats), where="post", color=COLOURS["digital"], linewidth=1.2)
    axes.set_yticks([0.5, 2.0], ["word out", "word in"])
    axes.set(xlabel="clock")
    return as_uri(figure)


def waveforms(analog: AnalogEvidence, count: int) -> str:
    """Of the last `count` probes, which are the outputs."""
    axes = (figure := new_figure()).subplots()
    measured, circuit = analog.run.measured, analog.circuit
    slots = round(measured.trace_times_s[-1] / circuit.slot_s)
    every = max(1, len(circuit.read_times()) // 16)
    times = (circuit.slot_s * np.arange(slots)[:, np.newaxis] + circuit.read_times()[::every]).ravel()
    # Those that move the most, since a state that starts right only sits still.
    first = measured.trace.shape[1] - count
    travel = np.ptp(analog.run.expected[:slots, :, first:].reshape(-1, count), axis=0)
    for k, probe in enumerate(first + np.argsort(-travel, kind="stable")[:_MOST_TRACES]):
        (line,) = axes.plot(
            1e6 * measured.trace_times_s, measured.trace[:, probe], linewidth=1, label="ngspice" if k == 0 else None
        )
        expected = analog.run.expected[:slots, ::every, probe].ravel()
        axes.plot(
            1e6 * times,
            expected,
            "o",
            color=line.get_color(),
            markersize=3.5,
            fillstyle="none",
            label="circuit equations" if k == 0 else None,
        )
    axes.set(xlabel="time, \N{MICRO SIGN}s", ylabel="volts")
    figure.legend(loc="outside upper center", ncols=2)
    return as_uri(figure)
