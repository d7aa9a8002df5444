"""Results on standard output, for people."""

from __future__ import annotations

import csv
import re
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from neurosil.cli.terminal import printable
from neurosil.report import costs, wording

if TYPE_CHECKING:  # they bring NumPy and pydantic, which --help does without
    from neurosil.results import (
        Checked,
        Comparison,
        Exported,
        Generated,
        Predictions,
        Reproduction,
        Synthesised,
        Tool,
        Trained,
    )

_MOST_RULE_LINES = 200


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)


def comparison(result: Comparison, folder: Path) -> None:
    print(f"\n{result.network}, {result.rows.test} {wording.unit(result.metric)}\n")
    table(["", "float", *result.backends], wording.side_by_side(result))
    print("", *map(printable, wording.verdict(result)), f"Report: {folder / 'report.html'}", sep="\n")


def comparisons(results: Mapping[str, Comparison], folder: Path) -> None:
    for name, result in results.items():
        comparison(result, folder / name)


def trained(result: Trained, path: Path) -> None:
    scores = [
        (result.float.score, result.rows.test, wording.unit(result.metric)),
        (result.float.train_score, result.rows.train, "training rows"),
    ]
    said = [
        f"{wording.score(result.metric, value)} on {count} {rows}" for value, count, rows in scores if value is not None
    ]
    print(f"{result.network}: {result.metric} {', '.join(said)}. Saved as {path}.")
    lines = (result.rules or "").splitlines()
    for line in lines[:_MOST_RULE_LINES]:
        print(printable(line))
    if len(lines) > _MOST_RULE_LINES:
        print(f"... and {len(lines) - _MOST_RULE_LINES:,} more lines, which --json gives.")


def generated(result: Generated) -> None:
    print(f"{result.design}: wrote {', '.join(result.files)} to {result.folder}.")
    if result.word_lengths:
        print("Word lengths: " + ", ".join(f"{word} {bits}" for word, bits in result.word_lengths.items()) + ".")
    if result.estimated_score is not None:
        own, base = (wording.score(result.metric, value) for value in (result.estimated_score, result.float_score))
        print(
            f"Estimated {result.metric} {own}, float {base}, "
            f"on {result.vectors} {wording.unit(result.metric)}; none simulated yet."
        )
    print(f"To check it: neurosil simulate {result.folder}")


def exported(result: Exported) -> None:
    names = ", ".join(result.inputs[:20]) + ", ..." * (len(result.inputs) > 20)
    print(printable(f"Wrote {result.file}. It takes rows of {names}, and gives {' and '.join(result.outputs)}."))


def checked(result: Checked) -> None:
    for name, backend in result.backends.items():
        print(
            printable(wording.check(name, backend)),
            *(f"  {printable(problem)}" for problem in backend.problems[1:4]),
            sep="\n",
        )
    if result.analog and result.analog.figures:
        table(["figure", "measured"], [[name, f"{value:g}"] for name, value in result.analog.figures.items()])


def synthesised(result: Synthesised) -> None:
    print(printable(f"\n{result.engine}\n"))
    table(["", *(costs.FAMILIES[family] for family in result.cells)], costs.cell_rows(result))
    print("", *map(printable, [*costs.findings(result), *result.problems, f"Report: {result.report}"]), sep="\n")


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula. A sign alone, or on a number, is harmless."""
    return f"'{cell}" if re.match(r"[\t\r]|\s*(?:[=@]|[-+](?![0-9.]*(?:e[-+]?[0-9]+)?\Z))", cell) else cell


def predictions(result: Predictions) -> None:
    if result.file:
        print(printable(f"Wrote {len(result.columns)} channel(s) to {result.file}."))
        return
    plain, quoting = (
        csv.writer(sys.stdout, lineterminator="\n", quoting=how) for how in (csv.QUOTE_MINIMAL, csv.QUOTE_ALL)
    )
    rows: list[Sequence[str | float]] = [result.columns, *result.rows]
    words = {cell for row in rows for cell in row if isinstance(cell, str)}
    texts: dict[str | float, str] = {word: _as_text(word) for word in words}
    # A reader may take any of these for the end of a cell, which csv does not foresee.
    odd = {word for word in words if re.search("[\r\t;]", word)}
    for row in rows:
        (plain if odd.isdisjoint(row) else quoting).writerow(map(texts.get, row, row))


def book(result: Reproduction | Mapping[str, str]) -> None:
    if isinstance(result, Mapping):
        table(["id", "experiment"], list(result.items()))
        return
    print(f"{result.id}: {result.title}\n{printable(result.setup)}\n")
    rows = [[claim.what, claim.book, claim.ours, "yes" if claim.reproduced else "NO"] for claim in result.claims]
    table(["claim", "the book", "ours", "reproduced"], rows)
    if result.figure:
        print(f"\nFigure: {result.figure}")


def tools(found: Mapping[str, Tool]) -> None:
    table(
        ["tool", "status", "needed for", ""],
        [
            [
                name,
                "found" if tool.found else "absent" if tool.only_for else "MISSING",
                tool.only_for or "",
                tool.detail,
            ]
            for name, tool in found.items()
        ],
    )
