"""The commands and their options."""

import atexit
import contextlib
import gc
import io
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import neurosil
from neurosil.cli import blocks, printing, sweeps, yields
from neurosil.cli.terminal import working
from neurosil.core.errors import InputError, ToolError

app = typer.Typer(
    help="Neural networks to verified Verilog and SPICE, with the accuracy that the hardware costs.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


Data = Annotated[
    Path, Argument(metavar="DATA", help="A table (CSV, xlsx, npy, ...; - is standard input), or patterns.")
]
ModelFile = Annotated[Path, Argument(metavar="MODEL", help="A model that 'train' or 'compare' saved, or an ONNX file.")]
DataFile = Annotated[
    Path | None,
    Option("--data", metavar="FILE", help="Rows for signal ranges and vectors. Optional for ONNX and memories."),
]
Folder = Annotated[Path, Option("-o", "--out", metavar="DIR", help="The folder to write.")]
Json = Annotated[bool, Option("--json", help="Print one JSON object and nothing else.")]
Network = Annotated[
    str | None,
    Option(metavar="NAME", help="mlp (default), rbf, pnn, hopfield, elman, som, fuzzy, ... An unknown name lists all."),
]
Target = Annotated[
    list[str] | None, Option(metavar="COL", help="A name, or a number from 1. Default: the last column.")
]
Ignore = Annotated[list[str] | None, Option(metavar="COL", help="A column to leave out. May be repeated.")]
Task = Annotated[str | None, Option(metavar="NAME", help="classify or regress. Default: by the target's values.")]
Hidden = Annotated[str | None, Option(metavar="N,N", help="Neurons in each hidden layer. Default: 16.")]
Settings = Annotated[list[str] | None, Option("--set", metavar="KEY=VALUE", help="A setting of the network or block.")]
Test = Annotated[Path | None, Option(metavar="FILE", help="Score on these rows. Default: a fifth of DATA.")]
Missing = Annotated[list[str] | None, Option(metavar="VALUE", help="A cell that means 'not measured', such as -200.")]
InputRange = Annotated[str | None, Option(metavar="LOW,HIGH", help="With no data, the inputs' range. Default: -3,3.")]
Seed = Annotated[int | None, Option(metavar="N", help="For the split, the first weights and the probes. Default: 0.")]
Noise = Annotated[float | None, Option(metavar="PERCENT", help="Bits flipped in a memory's probes. Default: 10.")]
Probes = Annotated[int | None, Option(metavar="N", help="Probes that a memory is scored on. Default: 100.")]
Arch = Annotated[str | None, Option(metavar="NAME", help="serial, systolic or unrolled. Default: by size.")]
Array = Annotated[
    str | None, Option(metavar="RxC", help="The systolic array's shape, or lineN or ringN. Default: 8x8.")
]
Neurons = Annotated[int | None, Option(metavar="N", help="Neurons of the serial engine. Default: 1.")]
Batch = Annotated[int | None, Option(metavar="N", help="Samples that share a load of the array. Default: 16.")]
Reloadable = Annotated[bool | None, Option("--reloadable", help="Let the design take new weights while it runs.")]
Bits = Annotated[int | None, Option(metavar="N", help="Give inputs, weights and activations N bits, with no budget.")]
MaxLoss = Annotated[
    float | None, Option(metavar="POINTS", help="Choose the shortest words within this loss. Default: 1.")
]
Shrink = Annotated[
    bool | None, Option("--shrink", help="Change the network, for the fewest LUTs that keep within --max-loss.")
]
LutInputs = Annotated[int | None, Option(metavar="N", help="For --shrink: 6 (default), or 4 for iCE40 and ECP5.")]
Circuit = Annotated[str | None, Option(metavar="NAME", help="opamp, crossbar; Hopfield: rc (default), sc, ota.")]
Level = Annotated[str | None, Option(metavar="NAME", help="macromodel (default), ideal or transistor.")]
Pdk = Annotated[Path | None, Option(metavar="PATH", help="SkyWater sky130, for the transistor level.")]
Corner = Annotated[str | None, Option(metavar="NAME", help="Process corner: tt (default), ss, ff, sf or fs.")]
Tile = Annotated[int | None, Option(metavar="N", help="Rows and columns of one crossbar. Default: 32.")]
WireOhm = Annotated[float | None, Option(metavar="OHM", help="A crossbar's wire, from cell to cell. Default: 1.")]
ConverterBits = Annotated[int | None, Option(metavar="N", help="Of a crossbar's converters. Default: 10.")]
SpiceSeconds = Annotated[
    float | None, Option(metavar="S", help="Rough processor time for ngspice; sets its rows. Default: 60.")
]
Simulator = Annotated[str | None, Option(metavar="NAME", help="icarus (default), or verilator 5.036 or later.")]


def _settings(pairs: list[str]) -> dict[str, Any]:
    """Values are numbers, true or false, none, words, or lists of these. A Netteach file's name is left as it is."""

    def value(text: str) -> Any:
        if "," in text:
            return [value(part.strip()) for part in text.split(",") if part.strip()]
        for parse in (int, float):
            with contextlib.suppress(ValueError):
                return parse(text)
        return {"true": True, "yes": True, "false": False, "no": False, "none": None}.get(text.lower(), text.lower())

    if bad := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--set takes KEY=VALUE, not {bad[0]!r}.")
    given = {
        key.strip().lower().replace("-", "_"): text.strip() for key, text in (pair.split("=", 1) for pair in pairs)
    }
    return {key: text if key in ("structure", "constraints") else value(text) for key, text in given.items()}


def _call[R](function: Callable[..., R], given: dict[str, Any]) -> R:
    """Pass on the options that were given. Each has the name of the function's own argument."""
    options = {name: value for name, value in given.items() if value is not None and name != "as_json"}
    with working(given["as_json"]) as progress:
        for name in options.keys() & {"network", "task", "arch", "circuit", "level", "corner", "series", "simulator"}:
            options[name] = options[name].lower()
        if "settings" in options:
            options["settings"] = _settings(options["settings"])
        if "hidden" in options:
            options["hidden"] = options["hidden"].replace(",", " ").split()
        return function(**options, progress=progress)


@app.command()
def compare(
    out: Folder,
    data: Annotated[
        Path | None, Argument(metavar="[DATA]", help="A table or patterns. --model can do without.")
    ] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Load this .npz or .onnx instead of training.")] = None,
    on: Annotated[str | None, Option(metavar="NAMES", help="digital, analog or both. Default: all it has.")] = None,
    network: Network = None,
    target: Target = None,
    ignore: Ignore = None,
    task: Task = None,
    hidden: Hidden = None,
    settings: Settings = None,
    test: Test = None,
    missing: Missing = None,
    seed: Seed = None,
    noise: Noise = None,
    probes: Probes = None,
    input_range: InputRange = None,
    arch: Arch = None,
    array: Array = None,
    neurons: Neurons = None,
    batch: Batch = None,
    reloadable: Reloadable = None,
    bits: Bits = None,
    max_loss: MaxLoss = None,
    shrink: Shrink = None,
    lut_inputs: LutInputs = None,
    circuit: Circuit = None,
    level: Level = None,
    pdk: Pdk = None,
    corner: Corner = None,
    series: yields.Series = None,
    unit_capacitor: yields.UnitCapacitor = None,
    spice_seconds: SpiceSeconds = None,
    tile: Tile = None,
    wire_ohm: WireOhm = None,
    converter_bits: ConverterBits = None,
    simulator: Simulator = None,
    as_json: Json = False,
) -> None:
    """Train or load a network, generate its hardware, simulate it and report."""
    result = _call(partial(neurosil.compare, data=None), locals())
    _finish(result, as_json, partial(printing.comparison, folder=out), passed=result.passed)


@app.command()
def train(
    data: Data,
    out: Annotated[Path, Option("-o", "--out", metavar="MODEL.npz", help="The file to write.")],
    network: Network = None,
    target: Target = None,
    ignore: Ignore = None,
    task: Task = None,
    hidden: Hidden = None,
    settings: Settings = None,
    test: Test = None,
    missing: Missing = None,
    seed: Seed = None,
    noise: Noise = None,
    probes: Probes = None,
    as_json: Json = False,
) -> None:
    """Train a network and save it."""
    _finish(_call(neurosil.train, locals()), as_json, partial(printing.trained, path=out))


@app.command()
def verilog(
    model: ModelFile,
    out: Folder,
    data: DataFile = None,
    target: Target = None,
    ignore: Ignore = None,
    task: Task = None,
    input_range: InputRange = None,
    arch: Arch = None,
    array: Array = None,
    neurons: Neurons = None,
    batch: Batch = None,
    reloadable: Reloadable = None,
    bits: Bits = None,
    max_loss: MaxLoss = None,
    shrink: Shrink = None,
    lut_inputs: LutInputs = None,
    test: Test = None,
    missing: Missing = None,
    seed: Seed = None,
    noise: Noise = None,
    probes: Probes = None,
    as_json: Json = False,
) -> None:
    """Write a model's Verilog, with vectors and a cocotb bench."""
    _finish(_call(neurosil.verilog, locals()), as_json, printing.show)


@app.command()
def spice(
    model: ModelFile,
    out: Folder,
    data: DataFile = None,
    target: Target = None,
    ignore: Ignore = None,
    task: Task = None,
    input_range: InputRange = None,
    circuit: Circuit = None,
    level: Level = None,
    pdk: Pdk = None,
    corner: Corner = None,
    series: yields.Series = None,
    unit_capacitor: yields.UnitCapacitor = None,
    spice_seconds: SpiceSeconds = None,
    tile: Tile = None,
    wire_ohm: WireOhm = None,
    converter_bits: ConverterBits = None,
    test: Test = None,
    missing: Missing = None,
    seed: Seed = None,
    noise: Noise = None,
    probes: Probes = None,
    as_json: Json = False,
) -> None:
    """Write a model's SPICE deck."""
    _finish(_call(neurosil.spice, locals()), as_json, printing.show)


@app.command()
def simulate(
    folder: Annotated[Path, Argument(metavar="DIR", help="A design folder.")],
    simulator: Simulator = None,
    waves: Annotated[bool, Option("--waves", help="Write the first rows' waveforms to waves.vcd.")] = False,
    trials: yields.Trials = None,
    mismatch: yields.Mismatch = None,
    offset: yields.Offset = None,
    noise: yields.Noise = None,
    drift: yields.Drift = None,
    stuck: yields.Stuck = None,
    max_loss: yields.MaxLoss = None,
    target_yield: yields.TargetYield = None,
    seed: yields.Seed = None,
    corners: yields.Corners = None,
    pdk: yields.Pdk = None,
    measure: yields.Measure = None,
    spice_seconds: yields.SpiceSeconds = None,
    jobs: yields.Jobs = None,
    scheduler: yields.Scheduler = None,
    as_json: Json = False,
) -> None:
    """Run the files now in a design folder against their reference."""
    result = _call(neurosil.simulate, locals())
    _finish(result, as_json, printing.show, passed=result.passed)


@app.command()
def sweep(
    out: Folder,
    data: Annotated[Path | None, Argument(metavar="DATA", help="A table or patterns.")] = None,
    model: Annotated[Path | None, Option(metavar="FILE", help="Load this .npz or .onnx instead of training.")] = None,
    on: Annotated[str | None, Option(metavar="NAMES", help="digital, analog or both. Default: by the options.")] = None,
    network: sweeps.Networks = None,
    hidden: sweeps.Hidden = None,
    settings: sweeps.Settings = None,
    arch: sweeps.Archs = None,
    array: sweeps.Arrays = None,
    batch: sweeps.Batches = None,
    neurons: sweeps.Neurons = None,
    bits: sweeps.Bits = None,
    max_loss: sweeps.MaxLosses = None,
    circuit: sweeps.Circuits = None,
    level: sweeps.Levels = None,
    series: sweeps.Series = None,
    tile: sweeps.Tiles = None,
    wire_ohm: sweeps.WireOhms = None,
    converter_bits: sweeps.ConverterBits = None,
    mismatch: sweeps.Mismatches = None,
    offset: sweeps.Offsets = None,
    drift: sweeps.Drifts = None,
    stuck: sweeps.Stuck = None,
    trials: sweeps.Trials = None,
    chip_loss: sweeps.ChipLoss = None,
    spice_seconds: sweeps.SpiceSeconds = None,
    simulator: Simulator = None,
    yosys: sweeps.Yosys = None,
    target: Target = None,
    ignore: Ignore = None,
    task: Task = None,
    test: Test = None,
    missing: Missing = None,
    seed: Seed = None,
    noise: Noise = None,
    probes: Probes = None,
    jobs: yields.Jobs = None,
    scheduler: yields.Scheduler = None,
    as_json: Json = False,
) -> None:
    """Find the best trades of accuracy against logic, latency, power and yield.

    Options with several values may be listed with commas, or repeated. With none, a small grid is swept.
    """
    given = {name: value for name, value in locals().items() if name != "as_json"}
    with working(as_json) as progress:
        given |= {name: given[name].lower() for name in ("task", "simulator") if given[name]}
        given["settings"] = sweeps.combined([_settings([pair]) for pair in settings]) if settings else None
        result = neurosil.sweep(**given, progress=progress)
    _finish(result, as_json, partial(sweeps.show, folder=out))
    raise typer.Exit(result.exit_status)


@app.command()
def synth(
    folder: Annotated[Path, Argument(metavar="DIR", help="A digital design's folder, or one of 'compare'.")],
    family: Annotated[str | None, Option(metavar="NAME", help="ice40 or xilinx7. Default: both.")] = None,
    part: Annotated[str | None, Option(metavar="NAME", help="hx8k (default), hx1k, lp8k or up5k.")] = None,
    dsp: Annotated[bool, Option("--dsp", help="Multiply in the DSP blocks of an up5k.")] = False,
    clock: Annotated[float | None, Option(metavar="MHZ", help="Say whether timing is met at this rate.")] = None,
    netlist: Annotated[bool, Option("--netlist", help="Run the bench on the synthesised netlist.")] = False,
    board: Annotated[
        str | None, Option(metavar="NAME", help="Write a bitstream for: icebreaker, icestick, hx8k-breakout.")
    ] = None,
    baud: Annotated[int | None, Option(metavar="N", help="The rate of the board's UART. Default: 115200.")] = None,
    simulator: Simulator = None,
    as_json: Json = False,
) -> None:
    """Synthesise, place and route a design: cells, clock rate, MCPS."""
    result = _call(neurosil.synth, locals())
    _finish(result, as_json, printing.show, passed=result.passed)


@app.command()
def predict(
    model: Annotated[Path, Argument(metavar="MODEL|DIR", help="A model, or a design folder to simulate.")],
    data: Data,
    out: Annotated[Path | None, Option("-o", "--out", metavar="FILE.wav", help="Write sound instead.")] = None,
    target: Target = None,
    ignore: Ignore = None,
    missing: Missing = None,
    simulator: Simulator = None,
    as_json: Json = False,
) -> None:
    """Print the answer to each row as CSV."""
    _finish(_call(neurosil.predict, locals()), as_json, printing.predictions)


@app.command()
def export(
    model: ModelFile,
    out: Annotated[Path, Option("-o", "--out", metavar="FILE.onnx", help="The file to write.")],
    as_json: Json = False,
) -> None:
    """Write a feedforward model as ONNX."""
    _finish(_call(neurosil.export, locals()), as_json, printing.exported)


@app.command()
def block(
    name: Annotated[
        str, Argument(metavar="NAME", help="neuron, systolic, backprop, wta, ... An unknown name lists all.")
    ],
    out: Folder,
    data: Annotated[Path | None, Option(metavar="FILE", help="A table to learn from. Default: an example.")] = None,
    target: Target = None,
    ignore: Ignore = None,
    task: Task = None,
    test: Test = None,
    missing: Missing = None,
    seed: Seed = None,
    settings: Settings = None,
    level: Level = None,
    pdk: Pdk = None,
    corner: Corner = None,
    as_json: Json = False,
) -> None:
    """Write one block with its bench, and run the bench."""
    result = _call(neurosil.block, locals())
    _finish(result, as_json, blocks.block, passed=result.passed)


@app.command()
def book(
    experiment: Annotated[
        str | None, Argument(metavar="[ID]", help="An experiment. With none, all are listed.")
    ] = None,
    out: Annotated[
        Path | None, Option("-o", "--out", metavar="DIR", help="Where to write its figure and results.")
    ] = None,
    data: Annotated[Path | None, Option(metavar="FILE", help="Your own data, for experiments that take some.")] = None,
    all: Annotated[bool, Option("--all", help="Run every one, and write one page. Takes minutes.")] = False,
    as_json: Json = False,
) -> None:
    """Run one of the book's experiments, and set its numbers beside ours."""
    result = _call(neurosil.book, locals())
    _finish(result, as_json, printing.book)
    raise typer.Exit(getattr(result, "exit_status", 0))


@app.command()
def workbench(
    data: Annotated[Path | None, Argument(metavar="[FILE]", help="Patterns or a Hopfield model to start with.")] = None,
    port: Annotated[int | None, Option(metavar="N", help="The port on 127.0.0.1. Default: any that is free.")] = None,
    browser: Annotated[bool, Option(help="Open the page in your browser.")] = True,
    as_json: Json = False,
) -> None:
    """Draw patterns on a local page, and see float, Verilog and SPICE recall them."""
    with _call(neurosil.workbench, locals()) as bench, contextlib.suppress(KeyboardInterrupt):
        said = json.dumps({"url": bench.url}) if as_json else f"The workbench is at {bench.url}\nCtrl-C stops it."
        print(said, flush=True)
        bench.wait()


@app.command()
def demo(out: Folder = Path("neurosil-demo"), as_json: Json = False) -> None:
    """Take an MLP and a Hopfield memory through Icarus and ngspice."""
    results = _call(neurosil.demo, locals())
    _finish(results, as_json, partial(printing.comparisons, folder=out), passed=all(r.passed for r in results.values()))


@app.command()
def doctor(as_json: Json = False) -> None:
    """Show which outside programs were found."""
    tools = neurosil.doctor()
    _finish(tools, as_json, printing.tools)
    if not all(tool.found or tool.only_for for tool in tools.values()):
        raise typer.Exit(ToolError.exit_status)


def _finish[R](result: R, as_json: bool, show: Callable[[R], None], *, passed: bool = True) -> None:
    if as_json:
        print(json.dumps(result, default=lambda record: record.model_dump(mode="json")))
    else:
        show(result)
    if not passed:
        raise typer.Exit(1)


def main() -> None:
    # The libraries make a million objects as they load. Walking them for garbage would slow a short command.
    gc.set_threshold(200_000)
    atexit.register(gc.freeze)
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")
    app(prog_name="neurosil")
