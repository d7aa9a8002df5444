"""Results on standard output, for people."""

import sys
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from rich import box
from rich.console import Console
from rich.table import Table

from neurosil.cli.terminal import printable
from neurosil.report.spreadsheet import write_csv

if TYPE_CHECKING:  # they bring NumPy and pydantic, which --help does without
    from neurosil.results import Comparison, Exported, Predictions, Shown, Tool, Trained


def table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    table = Table(box=box.SIMPLE_HEAD, show_edge=False)
    for title in header:
        table.add_column(title, overflow="fold")
    for row in rows:
        table.add_row(*row)
    Console(markup=False, highlight=False, emoji=False).print(table)


def _unfolded(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    cells = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        sides = (str.ljust if title in ("network", "design") else str.rjust for title in header)
        print("  ".join(side(cell, width) for side, cell, width in zip(sides, row, widths, strict=True)))


def show(result: Shown) -> None:
    from neurosil.report.summaries import summary  # it brings NumPy and pydantic

    for part in summary(result):
        if isinstance(part, str):
            print(printable(part))
        elif part.wide:
            _unfolded(part.header, part.rows)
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


def predictions(result: Predictions) -> None:
    if result.file:
        print(printable(f"Wrote {len(result.columns)} channel(s) to {result.file}."))
        return
    write_csv(sys.stdout, [result.columns, *result.rows])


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
