"""What each command's result says, the same in a terminal and in a notebook."""

from collections.abc import Iterator
from functools import singledispatch
from typing import Any

from neurosil.book_results import WholeBook
from neurosil.core.display import Part, Table
from neurosil.report import costs, sweeps, wording, yields
from neurosil.results import Checked, Comparison, Generated, Reproduction, Synthesised, Trained
from neurosil.sweep_results import Swept

_MOST_RULE_LINES, _MOST_CAUSES, _MOST_NUMBERS = 200, 10, 12


@singledispatch
def summary(result: Any) -> Iterator[Part]:
    """Its first sentence can stand alone, as the result's `repr`."""
    raise NotImplementedError(type(result))


@summary.register
def _comparison(result: Comparison) -> Iterator[Part]:
    yield from ("", f"{result.network}, {result.rows.test} {wording.unit(result.metric)}", "")
    yield Table(["", "float", *result.backends], wording.side_by_side(result))
    yield from ("", *wording.verdict(result))


@summary.register
def _trained(result: Trained) -> Iterator[Part]:
    scores = [
        (result.float.score, result.rows.test, wording.unit(result.metric)),
        (result.float.train_score, result.rows.train, "training rows"),
    ]
    said = [
        f"{wording.score(result.metric, value)} on {count} {rows}" for value, count, rows in scores if value is not None
    ]
    yield f"{result.network}: {result.metric} {', '.join(said)}."
    if lines := (result.rules or "").splitlines():
        yield "\n".join(lines[:_MOST_RULE_LINES])
    if len(lines) > _MOST_RULE_LINES:
        yield f"... and {len(lines) - _MOST_RULE_LINES:,} more lines, which --json gives."


@summary.register
def _generated(result: Generated) -> Iterator[Part]:
    yield f"{result.design}: wrote {', '.join(result.files)} to {result.folder}."
    if result.shrunk:
        yield wording.shrinking(result.shrunk)
    if result.word_lengths:
        yield wording.word_lengths(result.word_lengths)
    if result.estimated_score is not None:
        own, base = (wording.score(result.metric, value) for value in (result.estimated_score, result.float_score))
        yield (
            f"Estimated {result.metric} {own}, float {base}, "
            f"on {result.vectors} {wording.unit(result.metric)}; none simulated yet."
        )
    yield f"To check it: neurosil simulate {result.folder}"


@summary.register
def _checked(result: Checked) -> Iterator[Part]:
    from neurosil.yield_results import Examined  # it brings SciPy, which `train` may do without

    for name, backend in result.backends.items():
        yield wording.check(name, backend)
        yield from (f"  {problem}" for problem in backend.problems[1:4])
    if result.analog and result.analog.figures:
        yield Table(["figure", "measured"], [[name, f"{value:g}"] for name, value in result.analog.figures.items()])
    if not isinstance(result, Examined):
        return
    if result.figures:
        yield from ("", *yields.figure_lines(result.figures))
    if result.corners:
        yield from ("", f"Corners in ngspice, on {result.corners[0].vectors} vectors:")
        yield Table(yields.CORNERS_HEADER, yields.corner_rows(result.corners))
    if result.monte_carlo:
        yield from ("", *yields.yield_lines(result.monte_carlo))
        if result.monte_carlo.causes:
            yield Table(yields.CAUSES_HEADER, yields.cause_rows(result.monte_carlo))


@summary.register
def _synthesised(result: Synthesised) -> Iterator[Part]:
    yield from ("", result.engine, "")
    yield Table(["", *(costs.FAMILIES[family] for family in result.cells)], costs.cell_rows(result))
    yield from ("", *costs.findings(result), *result.problems, f"Report: {result.report}")


@summary.register
def _swept(result: Swept) -> Iterator[Part]:
    fronts, causes = sweeps.by_group(result.front, result.metric), list(sweeps.failures(result).items())
    yield from ("", sweeps.verdict(result), "")
    for name, points in fronts.items():
        yield from (f"The front: {name}", "", Table(*sweeps.table(points, result, brief=True), wide=True), "")
    yield from [*sweeps.legend(result), ""] if fronts else []
    for cause, points in causes[:_MOST_CAUSES]:
        numbers = ", ".join(str(point.number) for point in points[:_MOST_NUMBERS])
        yield f"Failed: point {numbers}{', ...' * (len(points) > _MOST_NUMBERS)}. {cause}"
    if len(causes) > _MOST_CAUSES:
        yield f"... and {len(causes) - _MOST_CAUSES} more causes."
    yield from (f"To build point {best.number}: {best.command}" for best, *_ in fronts.values())


def claims(result: Reproduction) -> Table:
    rows = [[claim.what, claim.book, claim.ours, "yes" if claim.reproduced else "NO"] for claim in result.claims]
    return Table(["claim", "the book", "ours", "reproduced"], rows)


@summary.register
def _reproduction(result: Reproduction) -> Iterator[Part]:
    yield from (f"{result.id}: {result.title}", result.setup, "", claims(result))
    if result.figure:
        yield from ("", f"Figure: {result.figure}")


def tally(*results: Reproduction) -> str:
    found = [claim.reproduced for result in results for claim in result.claims]
    return f"{sum(found)} of {len(found)}"


def book_verdict(result: WholeBook) -> str:
    whole = sum(all(claim.reproduced for claim in each.claims) for each in result.experiments)
    return (
        f"{tally(*result.experiments)} claims reproduce, and {whole} of {len(result.experiments)} experiments in full."
        + f" {len(result.failures)} more could not be run." * bool(result.failures)
    )


@summary.register
def _whole_book(result: WholeBook) -> Iterator[Part]:
    yield from (book_verdict(result), "")
    yield Table(["id", "experiment", "claims"], [[each.id, each.title, tally(each)] for each in result.experiments])
    yield from ("", *(f"{failure.id} FAILED: {failure.error}" for failure in result.failures), f"Page: {result.page}")


def one_line(result: Any) -> str:
    """The first sentence; for a comparison its scores too; and whether it passed, if it can fail."""
    said = [next(part for part in summary(result) if isinstance(part, str) and part).rstrip(".")]
    if isinstance(result, Comparison):
        scores = {"float": result.float, **result.backends}
        said.append(
            f"{result.metric} "
            + ", ".join(f"{name} {wording.score(result.metric, side.score)}" for name, side in scores.items())
        )
    if isinstance(result, Reproduction):
        said.append(f"{tally(result)} claims reproduce")
    if isinstance(result, Checked | Synthesised):
        said.append("passed" if result.passed else "FAILED")
    return f"<{type(result).__name__}: {'; '.join(said)}>"
