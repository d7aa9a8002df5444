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

if TYPE_CHECKING:  # they bring NumPy and pydantic, which --help does without
    from neurosil.results import Comparison, Exported, Predictions, Shown, Tool, Trained


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)


def show(result: Shown) -> None:
    from neurosil.report.summaries import summary  # it brings NumPy and pydantic

    for part in summary(result):
        if isinstance(part, str):
            print(printable(part))
        else:
            table(part.header, part.rows)


def comparison(result: Comparison, folder: Path) -> None:
    show(result)
    print(f"Report: {folder / 'report.html'}")


def comparisons(results: Mapping[str, Comparison], folder: Path) -> None:
    for name, result in results.items():
        comparison(result, folder / name)


def trained(result: Trained, path: Path) -> None:
    show(result)
    print(f"Saved as {path}.")


def exported(result: Exported) -> None:
    names = ", ".join(result.inputs[:20]) + ", ..." * (len(result.inputs) > 20)
    print(printable(f"Wrote {result.file}. It takes rows of {names}, and gives {' and '.join(result.outputs)}."))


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
    for row in rows:
        # A reader may take any of these for the end of a cell, which csv does not foresee.
        writer = quoting if any(isinstance(cell, str) and re.search("[\r\t;]", cell) for cell in row) else plain
        writer.writerow(_as_text(cell) if isinstance(cell, str) else cell for cell in row)


def book(result: Shown | Mapping[str, str]) -> None:
    if isinstance(result, Mapping):
        table(["id", "experiment"], list(result.items()))
    else:
        show(result)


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
