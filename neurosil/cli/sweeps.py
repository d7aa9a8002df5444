"""The options and the output of `sweep`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from neurosil.cli.terminal import printable
from neurosil.report import sweeps

if TYPE_CHECKING:
    from neurosil.sweep_results import Swept

_MOST_CAUSES, _MOST_NUMBERS = 10, 12

Several = list[str] | None
Networks = Annotated[Several, Option(metavar="NAMES", help="Such as mlp,rbf. Default: mlp.")]
Hidden = Annotated[Several, Option(metavar="N,N", help="The layers of one network. Repeat it for each size.")]
Settings = Annotated[Several, Option("--set", metavar="KEY=VALUE", help="Repeat a key to sweep its values.")]
Archs = Annotated[Several, Option(metavar="NAMES", help="Any of serial,systolic,unrolled.")]
Arrays = Annotated[Several, Option(metavar="SHAPES", help="For the systolic engine, such as 2x2,4x4.")]
Batches = Annotated[Several, Option(metavar="LIST", help="Samples that share a load of the array.")]
Neurons = Annotated[Several, Option(metavar="LIST", help="Neurons of the serial engine.")]
Bits = Annotated[Several, Option(metavar="LIST", help="Word lengths, such as 4,6,8 or 4-8.")]
MaxLosses = Annotated[Several, Option(metavar="LIST", help="Budgets for the search of word lengths.")]
Circuits = Annotated[Several, Option(metavar="NAMES", help="Any of opamp,crossbar,rc,sc,ota.")]
Levels = Annotated[Several, Option(metavar="NAMES", help="Any of ideal,macromodel,transistor.")]
Series = Annotated[Several, Option(metavar="NAMES", help="Any of none,e24,e96,unit.")]
Tiles = Annotated[Several, Option(metavar="LIST", help="Rows and columns of one crossbar.")]
WireOhms = Annotated[Several, Option(metavar="LIST", help="A crossbar's wire, from cell to cell.")]
ConverterBits = Annotated[Several, Option(metavar="LIST", help="Of a crossbar's converters.")]
Mismatches = Annotated[Several, Option(metavar="LIST", help="Of resistors and capacitors, in percent.")]
Offsets = Annotated[Several, Option(metavar="LIST", help="Of amplifiers, in millivolts.")]
Drifts = Annotated[Several, Option(metavar="LIST", help="The most that a weight loses with age, in percent.")]
Stuck = Annotated[Several, Option(metavar="LIST", help="Faulty weights, in percent.")]
Trials = Annotated[int | None, Option(metavar="N", help="Chips for each yield. Default: 200.")]
ChipLoss = Annotated[float | None, Option(metavar="POINTS", help="What a chip may lose and pass. Default: 1.")]
SpiceSeconds = Annotated[
    float | None, Option(metavar="S", help="Rough processor time for ngspice on each check. Default: 5.")
]
Yosys = Annotated[bool | None, Option("--yosys", help="Count every point's LUTs in Yosys. Slower, and exact.")]


def combined(settings: list[dict[str, Any]]) -> Iterator[dict[str, Any]]:
    """From one dict for each --set, every way to take one value of each key."""
    values = defaultdict(list)
    for key, value in (pair for setting in settings for pair in setting.items()):
        values[key].append(value)
    return (dict(zip(values, choice, strict=True)) for choice in product(*values.values()))


def _print_table(header: list[str], rows: list[list[str]]) -> None:
    """With so many columns, a table that is folded to fit a terminal would break its numbers."""
    cells = [list(map(printable, row)) for row in (header, *rows)]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    for row in cells:
        sides = (str.ljust if title in ("network", "design") else str.rjust for title in header)
        print("  ".join(side(cell, width) for side, cell, width in zip(sides, row, widths, strict=True)))


def show(result: Swept, folder: Path) -> None:
    fronts = sweeps.by_group(result.front, result.metric)
    for name, points in fronts.items():
        print(f"\nThe front: {name}\n")
        _print_table(*sweeps.table(points, result, brief=True))
    causes = list(sweeps.failures(result).items())
    lines = [*sweeps.legend(result), ""] if fronts else []
    for cause, points in causes[:_MOST_CAUSES]:
        numbers = ", ".join(str(point.number) for point in points[:_MOST_NUMBERS])
        lines.append(f"Failed: point {numbers}{', ...' * (len(points) > _MOST_NUMBERS)}. {cause}")
    lines += [f"... and {len(causes) - _MOST_CAUSES} more causes."] * (len(causes) > _MOST_CAUSES)
    lines.append(sweeps.verdict(result))
    lines += [f"To build point {best.number}: {best.command}" for best, *_ in fronts.values()]
    lines.append(f"Every point, with its command: {folder / 'sweep.csv'}\nReport: {folder / 'sweep.html'}")
    print("", *map(printable, lines), sep="\n")
