"""What `block` prints: the bench's verdict, and for some blocks how they compare with float."""

from typing import TYPE_CHECKING

from neurosil.cli import printing

if TYPE_CHECKING:  # they bring NumPy and pydantic, which --help does without
    from neurosil.block_results import Learned, Pulsed
    from neurosil.results import Checked


def _figure(measure: str, value: float | None) -> str:
    if value is None:
        return "-"
    return f"{value:.1%}" if measure in ("accuracy", "topographic error", "power kept") else f"{value:.4g}"


def _learned(result: Learned) -> None:
    assert result.digital
    print(f"\n{result.digital.engine}: {result.samples} samples\n")
    rows = [
        [name, *(_figure(name, value) for value in (f.start, f.chip, f.same_rule, f.trained))]
        for name, f in result.figures.items()
    ]
    last = result.curve[-1]
    costs = (result.curve[0].same_rule, last.chip, last.same_rule, None)
    rows.append([f"{result.cost}, training rows", *(_figure(result.cost, cost) for cost in costs)])
    printing.table([f"{result.test_rows} test rows", "at the start", "on chip", "same rule in float", "by train"], rows)
    print()
    if clocks := result.clocks_per_sample:
        print(f"A sample updates {result.updates} weights in {clocks} clocks: {result.updates / clocks:.3g} a clock.")
    if result.saturated:
        times = ", ".join(f"{name} {count} time(s)" for name, count in result.saturated.items())
        print(f"Saturated: {times}. More integer_bits, or a lower rate, would leave more room.")


def _pulsed(result: Pulsed) -> None:
    assert result.digital
    print(f"\n{result.digital.engine}: {result.test_rows} test rows\n")
    rows = [
        [str(each.clocks), f"{each.error:.3g}", f"{each.expected_error:.3g}", _figure(result.metric, each.score)]
        for each in result.lengths
    ]
    rows.append(["float", "", "", _figure(result.metric, result.float_score)])
    printing.table(["stream length", "RMS error of a sum", "in theory", result.metric], rows)
    print()


def block(result: Checked) -> None:
    from neurosil.block_results import Learned, Pulsed

    if isinstance(result, Learned):
        _learned(result)
    elif isinstance(result, Pulsed):
        _pulsed(result)
    printing.show(result)
