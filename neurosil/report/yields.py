"""The yield, the corners and a design's figures, in words and table rows."""

from typing import TYPE_CHECKING

from neurosil.report.wording import quantity, score

if TYPE_CHECKING:
    from neurosil.analog.variation.figures import Figures
    from neurosil.yield_results import CornerResult, MonteCarlo

_UNITS = {"mismatch": "%", "offset": " mV", "noise": " mV", "drift": "%", "stuck": "%"}
CAUSES_HEADER = ("alone", "yield", "mean loss", "output change")
CORNERS_HEADER = ("process", "supply", "temperature", "loss", "largest shift", "passes")


def yield_lines(result: MonteCarlo) -> list[str]:
    given, replay, (low, high) = result.imperfections, result.replay, result.interval
    faults = ", ".join(f"{name} {getattr(given, name):g}{_UNITS[name]}" for name in given.present) or "no imperfection"
    lines = []
    if result.loosest_mismatch:
        lines.append(
            f"The loosest tolerance for {result.target_yield:g}% yield is {result.loosest_mismatch:g}% (1 sigma)."
        )
    lines += [
        f"Estimated yield {result.yield_rate:.1%} (95% confidence: {low:.1%} to {high:.1%}), "
        f"from {result.trials:,} chips with {faults}.",
        f"A chip passes with a loss of at most {result.max_loss:g} on {result.vectors} vectors. "
        f"The mean loss is {result.mean_loss:.3g}, and the worst {result.worst_loss:.3g}.",
    ]
    if result.metric:
        mean, designed = (score(result.metric, value) for value in (result.mean_score, result.designed_score))
        lines.append(f"Mean {result.metric} {mean}; as designed {designed}.")
    lines.append(
        f"ngspice replayed {len(replay.chips)} chips, {replay.marginal_chips} of them the closest to the limit: "
        f"{replay.same_verdicts} have the same verdict, and {replay.same_vectors} of {replay.vectors} vectors agree to "
        f"{quantity(replay.tolerance_v, 'V')} (median {quantity(replay.median_error_v, 'V')})."
    )
    lines += [f"FAILED: {problem}." for problem in result.problems]
    if result.causes:
        first = result.causes[0]
        costs = f"The costliest imperfection: {first.imperfection}."
        lines.append(costs if first.mean_loss > 0 else "No imperfection has a cost on its own.")
    return lines


def cause_rows(result: MonteCarlo) -> list[list[str]]:
    return [
        [cause.imperfection, score("yield", cause.yield_rate), f"{cause.mean_loss:.3g}", f"{cause.output_change:.3g}%"]
        for cause in result.causes
    ]


def corner_rows(corners: list[CornerResult]) -> list[list[str]]:
    return [
        [
            corner.process or "-",
            f"{corner.supply_v:.3g} V",
            f"{corner.celsius:g} C",
            f"{corner.loss:.3g}",
            quantity(corner.max_shift_v, "V"),
            "yes" if corner.passed else "NO",
        ]
        for corner in corners
    ]


def figure_lines(figures: Figures) -> list[str]:
    bias = "" if figures.power_includes_bias else ", without the amplifiers' own bias, which these models lack"
    lines = [
        f"Settling time to 1%: {quantity(figures.settling_s, 's')}, the slowest of {figures.vectors} vectors.",
        f"Supply power: {quantity(figures.power_w, 'W')}{bias}.",
    ]
    if figures.phase_margin_deg is not None and figures.unity_gain_hz is not None:
        lines.append(
            f"The op-amp's phase margin is {figures.phase_margin_deg:.1f} degrees, "
            f"at {quantity(figures.unity_gain_hz, 'Hz')}."
        )
    return lines
