"""The options and the output of `sweep`."""

from collections import defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from neurosil.cli import printing
from neurosil.cli.terminal import printable

if TYPE_CHECKING:
    from neurosil.sweep_results import Swept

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


def show(result: Swept, folder: Path) -> None:
    printing.show(result)
    print(printable(f"Every point, with its command: {folder / 'sweep.csv'}\nReport: {folder / 'sweep.html'}"))
