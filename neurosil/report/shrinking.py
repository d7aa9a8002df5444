"""The plot of what --shrink tried."""

from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter

from neurosil.report.figures import COLOURS, as_uri, new_figure
from neurosil.report.wording import ERRORS
from neurosil.results import Shrunk, Trial

_STYLES = {"tables": ("o", COLOURS["digital"]), "adders": ("s", "#2e8b57"), "original": ("D", COLOURS["float"])}
# Networks that lose more than this many budgets would squeeze the rest into a line.
_MOST_BUDGETS = 8


def trade(shrunk: Shrunk, float_score: float | None, metric: str) -> str:
    """Scores on the test rows against size; with no labels, the expected loss."""
    axes = (figure := new_figure()).subplots()
    scored, factor = float_score is not None, 1 if metric in ERRORS else 100

    def place(trial: Trial) -> tuple[int, float]:
        return max(trial.luts, 1), factor * trial.score if trial.score is not None else trial.expected_loss

    shown = [trial for trial in shrunk.trials if trial.expected_loss <= _MOST_BUDGETS * max(shrunk.max_loss, 1)]
    for route, (marker, colour) in _STYLES.items():
        if points := [place(trial) for trial in shown if trial.route == route]:
            axes.plot(*zip(*points, strict=True), marker, color=colour, markersize=4, label=route)
    axes.plot(*place(shrunk.chosen), "o", color="#e5352b", markersize=11, fillstyle="none", label="chosen")
    level, name = (shrunk.max_loss, "budget") if float_score is None else (factor * float_score, "float")
    axes.axhline(level, color=COLOURS["float"], linestyle="--", linewidth=1, label=name)
    axes.set(xscale="log", xlabel="estimated LUTs")
    axes.set_ylabel("expected loss" if not scored else metric if factor == 1 else f"{metric}, %")
    axes.xaxis.set(
        major_locator=LogLocator(subs=(1, 2, 5)),
        major_formatter=StrMethodFormatter("{x:,.0f}"),
        minor_formatter=NullFormatter(),
    )
    figure.legend(loc="outside upper center", ncols=5, columnspacing=0.8, handletextpad=0.3)
    return as_uri(figure)
