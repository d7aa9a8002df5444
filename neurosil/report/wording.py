"""Results in words, the same on the terminal and on the page."""

from typing import TYPE_CHECKING

from quantiphy import Quantity

if TYPE_CHECKING:
    from neurosil.results import AnalogResult, Comparison, DigitalResult, HardwareResult, Shrunk

_NONE = "-"
_SIMULATORS = {"icarus": "Icarus", "verilator": "Verilator", "ngspice": "ngspice"}
#: These are errors in their own units. Every other metric is a share.
ERRORS = ("rmse", "distortion")
#: These count rows, so a loss is in points.
COUNTS = ("accuracy", "recall")


def unit(metric: str) -> str:
    return "probes" if metric == "recall" else "test rows"


def score(metric: str, value: float | None) -> str:
    if value is None:
        return _NONE
    return f"{value:.4g}" if metric in ERRORS else f"{100 * value:.2f}%"


def quantity(value: float, symbol: str) -> str:
    return str(Quantity(value, symbol).render(prec=2))


def word_lengths(widths: dict[str, int]) -> str:
    return "Word lengths: " + ", ".join(f"{word} {bits}" for word, bits in widths.items()) + "."


def check(name: str, result: DigitalResult | AnalogResult) -> str:
    """Whether a design agrees with its reference."""
    if result.problems:
        first = result.problems[0]
        return (
            f"The {name} design DISAGREES with its reference ({result.mismatches} of {result.vectors} rows). "
            f"{first[0].upper()}{first[1:]}."
        )
    if result.simulator != "ngspice":
        return (
            f"The Verilog matches the bit-true reference in {_SIMULATORS[result.simulator]} on "
            f"{result.vectors} rows and {result.stress_vectors} stress vectors."
        )
    marginal = (
        f" For {result.marginal_vectors}, between two patterns or near a rail, only the start could be checked."
        if result.marginal_vectors
        else ""
    )
    return (
        f"The netlist follows its circuit equations in ngspice to {quantity(result.max_error_v, 'V')} "
        f"(tolerance {quantity(result.tolerance_v, 'V')}) on {result.vectors} input(s).{marginal}"
    )


def _cost(metric: str, result: HardwareResult) -> str:
    if result.loss is None:
        return (
            "" if result.agreement is None else f"It gives float's answer on {score(metric, result.agreement)} of them."
        )
    if metric == "distortion":
        return f"The distance to the chosen unit rises by {result.loss:.2g}%."
    if metric not in COUNTS:
        return f"Its outputs differ from float by {result.loss:.2g}% of their standard deviation."
    rows = round(abs(result.loss) * result.vectors / 100)
    if not rows:
        return f"It loses no {metric}."
    change = "loses" if result.loss > 0 else "gains"
    return f"It {change} {abs(result.loss):.2f} points of {metric} ({rows} of {result.vectors} {unit(metric)})."


def shrinking(shrunk: Shrunk) -> str:
    """What --shrink made."""
    chosen, size = shrunk.chosen, f"about {shrunk.chosen.luts:,} LUT(s) of {shrunk.lut_inputs} inputs"
    if shrunk.file is None:
        return f"--shrink kept the original network, since no smaller one met the budget. Its logic takes {size}."
    before = "".join(f", against {trial.luts:,} unshrunk" for trial in shrunk.trials if trial.route == "original")
    agrees = (
        ""
        if chosen.agreement is None
        else f" It agrees with the original on {score('accuracy', chosen.agreement)} of the test rows."
    )
    return (
        f"The design is a new model, saved as {shrunk.file}: {chosen.summary}. Its logic takes {size}{before}.{agrees}"
    )


def over_budget(result: Comparison) -> bool:
    digital = result.digital
    if not digital or digital.max_loss is None:
        return False
    # With no labels, each row that changes its answer counts as lost.
    changed = 0.0 if digital.agreement is None else round(100 * (1 - digital.agreement), 9)
    return (changed if digital.loss is None else digital.loss) > digital.max_loss


def verdict(result: Comparison) -> list[str]:
    """A sentence or two for each back end."""
    lines = []
    for name, backend in result.backends.items():
        line = f"{check(name, backend)} {_cost(result.metric, backend)}".strip()
        if name == "digital" and over_budget(result):
            line += " That is more than --max-loss, which held on the training and validation rows."
        lines.append(line)
        if name == "digital" and result.digital and result.digital.shrunk:
            lines.append(shrinking(result.digital.shrunk))
    return lines


def side_by_side(result: Comparison) -> list[list[str]]:
    """Rows of a table whose columns are a title, float, and each back end."""
    backends, metric, count = list(result.backends.values()), result.metric, result.rows.test
    scored = result.float.score is not None
    rows = [[metric, score(metric, result.float.score), *(score(metric, b.score) for b in backends)]] * scored
    if scored and any(b.vectors < count for b in backends):
        rows.append(["float on the same rows", _NONE, *(score(metric, b.float_score) for b in backends)])
    if metric not in COUNTS:
        rows.append(
            ["difference from float", _NONE, *(_NONE if b.loss is None else f"{b.loss:.2g}%" for b in backends)]
        )
    if metric in COUNTS or any(b.agreement is not None for b in backends):
        rows.append(["agrees with float", _NONE, *(score("accuracy", b.agreement) for b in backends)])
    rows.append([unit(metric), str(count), *(f"{b.vectors} in {_SIMULATORS[b.simulator]}" for b in backends)])
    rows.append(["mismatches", _NONE, *(str(b.mismatches) for b in backends)])
    times = [
        f"{b.interval_cycles or _NONE} clock(s)" if b.simulator != "ngspice" else quantity(b.seconds_per_vector, "s")
        for b in backends
    ]
    return [*rows, ["time per sample", _NONE, *times]]
