"""The options of `simulate` for an analog designer's questions."""

from pathlib import Path
from typing import Annotated

from typer import Option

Trials = Annotated[int | None, Option(metavar="N", help="Draw this many analog chips, for the yield. Default: 1000.")]
Mismatch = Annotated[float | None, Option(metavar="PERCENT", help="Standard deviation of each resistor and capacitor.")]
Offset = Annotated[float | None, Option(metavar="MV", help="Standard deviation of each amplifier's input offset.")]
Noise = Annotated[float | None, Option(metavar="MV", help="RMS noise on each input sample and each reading.")]
Drift = Annotated[float | None, Option(metavar="PERCENT", help="Each weight loses up to this much with age.")]
Stuck = Annotated[float | None, Option(metavar="PERCENT", help="Weights that are open, or at full strength.")]
MaxLoss = Annotated[float | None, Option(metavar="POINTS", help="What a chip or a corner may lose. Default: 1.")]
TargetYield = Annotated[float | None, Option(metavar="PERCENT", help="Find the most mismatch that gives this yield.")]
Seed = Annotated[int | None, Option(metavar="N", help="For the chips. Default: 0.")]
Corners = Annotated[bool | None, Option("--corners", help="Run the supply, temperature and process corners.")]
Pdk = Annotated[Path | None, Option(metavar="PATH", help="sky130, for the process corners of a design made in it.")]
Measure = Annotated[bool | None, Option("--measure", help="Measure settling time, power and phase margin.")]
SpiceSeconds = Annotated[
    float | None, Option(metavar="S", help="Rough processor time for ngspice on each question. Default: 10.")
]
Jobs = Annotated[int | None, Option(metavar="N", help="Cores to use. Default: all, once the job is long enough.")]
Scheduler = Annotated[str | None, Option(metavar="ADDRESS", help="Run on the Dask cluster with this scheduler.")]
Series = Annotated[str | None, Option(metavar="NAME", help="Round parts to e24, e96 or unit, and list them.")]
UnitCapacitor = Annotated[float | None, Option(metavar="FF", help="For --series unit, in femtofarads. Default: 10.")]
