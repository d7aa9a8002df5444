"""`synth`: a digital design's cells, clock rate and speed, and its way onto a board."""

import math
import shutil
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, field_validator, model_validator

from neurosil.core.costs import Family, Routed
from neurosil.core.errors import InputError
from neurosil.core.programs import find_program
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Record
from neurosil.digital.blocks.uart import POWER_UP_CLOCKS
from neurosil.files.output import check_folder, write_folder
from neurosil.files.source import read_bytes
from neurosil.flows.digital import DigitalDesign
from neurosil.flows.folders import find_designs, from_json, to_json
from neurosil.flows.options import File, checked
from neurosil.hdl import boards, nextpnr, yosys
from neurosil.hdl.lint import lint
from neurosil.hdl.manifest import DigitalManifest
from neurosil.report import costs
from neurosil.results import BenchRun, Comparison, Synthesised
from neurosil.testbenches import simulation
from neurosil.testbenches.simulators import require_simulator
from neurosil.testbenches.uart import check_wrapper
from neurosil.testbenches.vectors import Vectors

FOLDER, _RESULTS = "synthesis", ("results.json", "report.html")
# About how much simulation each check gets, in the units of Vectors.effort. `simulate` runs all the rows.
_TIMING_EFFORT, _NETLIST_EFFORT, _WRAPPER_ROWS = 500_000, 20_000, 2
# A netlist simulates more slowly than its source, by about one part for this many cells.
_CELLS_PER_EFFORT = 20


class SynthOptions(Record):
    family: Family | None = None
    part: str | None = None
    dsp: bool = False
    clock: float | None = Field(default=None, gt=0, le=10_000)
    netlist: bool = False
    board: str | None = None
    baud: int | None = Field(default=None, ge=9600)
    simulator: Literal["icarus", "verilator"] = "icarus"

    @field_validator("family", "part", "board", "simulator", mode="before")
    @classmethod
    def _spelled(cls, name: Any) -> Any:
        return (
            {"xilinx": "xilinx7", "xc7": "xilinx7"}.get(name.lower(), name.lower()) if isinstance(name, str) else name
        )

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        for option, name, known in (("part", self.part, nextpnr.PARTS), ("board", self.board, boards.BOARDS)):
            if name is not None and name not in known:
                raise ValueError(f"--{option} takes {', '.join(known)}, not {name!r}")
        if self.family == "xilinx7" and (self.must_route or self.netlist or self.dsp):
            raise ValueError("--part, --dsp, --clock, --netlist and --board are for iCE40, which --family leaves out")
        if self.board and (self.part or self.clock):
            raise ValueError("a board has its own part and clock, so give no --part or --clock")
        if self.baud and not self.board:
            raise ValueError("--baud needs --board")
        if self.dsp and (self.clock or self.board):
            raise ValueError("nextpnr does not time paths through DSP blocks, so --dsp goes with no --clock or --board")
        if self.dsp and not self.target.has_dsp:
            raise ValueError(f"an {self.target} has no DSP blocks")
        return self

    @property
    def must_route(self) -> bool:
        return bool(self.part or self.clock or self.board)

    @property
    def target(self) -> nextpnr.Part:
        if self.board:
            return boards.BOARDS[self.board].part
        return nextpnr.PARTS[self.part or ("up5k" if self.dsp else "hx8k")]

    @property
    def target_mhz(self) -> float | None:
        return boards.BOARDS[self.board].clock_mhz if self.board else self.clock


def _first_rows(vectors: Vectors, count: int) -> Vectors:
    """Those rows alone. A prefix is right for a design that remembers or learns, too."""
    return vectors.only_rows(0, count).model_copy(update={"singles": []})


def _rows_within(vectors: Vectors, effort: int) -> int:
    """Whole groups, and two at least, since the interval is measured between them."""
    group = vectors.group or (vectors.batch if vectors.batch < vectors.rows else 1)
    return min(vectors.rows, group * max(2, math.ceil(effort / (vectors.effort * group))))


def _connections_per_sample(design: DigitalManifest, rows: Vectors) -> float | None:
    if design.connections is None or design.updates_per_clock is not None:  # a learner's packets are commands
        return None
    beats = {
        "sample": rows.rows,
        "input beat": sum(map(len, rows.inputs)) / rows.input_lanes,
        "output beat": sum(rows.output_lengths) / rows.output_lanes,
    }
    return design.connections * beats[design.connections_per] / rows.rows


def _weight_bits(design: DigitalManifest) -> str | None:
    bits = sorted({layer.weights.bits for layer in design.layers if layer.weights})
    return " to ".join(map(str, dict.fromkeys([bits[0], bits[-1]]))) if bits else None


@dataclass
class _Synthesis:
    """The steps, each of which adds to the files and the problems."""

    design: DigitalDesign
    options: SynthOptions
    scratch: Path
    progress: Progress

    def __post_init__(self) -> None:
        self.top, self.files, self.problems = self.design.manifest.top, dict[str, bytes](), list[str]()

    def run(self) -> Synthesised:
        design, options, manifest = self.design, self.options, self.design.manifest
        self.progress.step("Synthesising in Yosys")
        families: tuple[Family, ...] = (options.family,) if options.family else ("ice40", "xilinx7")
        mapped = yosys.synthesise(design.sources, self.top, families, self.scratch, ice40_dsp=options.dsp)
        linted = lint(design.sources, self.top, self.scratch / "lint") if shutil.which("verilator") else None
        self.problems += [f"{problem}." for problem in mapped.problems]
        self.problems += [f"Verilator's lint: {error}" for error in (linted.errors if linted else ())]
        rows = _first_rows(design.vectors, _rows_within(design.vectors, _TIMING_EFFORT))
        run = simulation.simulate(design.sources, self.top, rows, self.progress, simulator=options.simulator)
        self.disagrees("Verilog", run.problems)
        # Timing analysis fails on a loop, and a wrong design has no speed worth a figure.
        sound = not self.problems
        cycles = run.interval if sound else None
        netlist = self.check_netlist(mapped) if options.netlist and sound else None
        routed, wrapper = self.route(mapped) if mapped.netlist and sound else (None, None)
        clock, connections = routed.clock_mhz if routed else None, _connections_per_sample(manifest, rows)
        if manifest.connections is None:
            self.progress.note("This design.json does not count its connections. Generate it again for MCPS.")
        return Synthesised(
            engine=manifest.engine,
            cells=mapped.cells,
            lint=linted,
            routed=routed,
            target_mhz=options.target_mhz,
            timing_met=clock >= options.target_mhz if clock and options.target_mhz else None,
            weight_bits=_weight_bits(manifest),
            connections=connections,
            cycles_per_sample=cycles,
            mcps=connections * clock / cycles if connections and clock and cycles else None,
            mcups=manifest.updates_per_clock * clock if manifest.updates_per_clock and clock else None,
            netlist=netlist,
            board=boards.BOARDS[options.board].title if options.board else None,
            wrapper=wrapper,
            bitstream=f"{FOLDER}/board.bin" if "board.bin" in self.files else None,
            problems=self.problems,
        )

    def disagrees(self, what: str, problems: list[str]) -> None:
        self.problems += [f"The {what} DISAGREES with its reference: {problem}." for problem in problems[:1]]

    def check_netlist(self, mapped: yosys.Mapped) -> BenchRun:
        vectors = self.design.vectors
        rows, slowdown = _rows_within(vectors, _NETLIST_EFFORT), 1 + mapped.cells["ice40"].luts // _CELLS_PER_EFFORT
        slow = vectors.model_copy(update={"effort": vectors.effort * slowdown})
        run = simulation.simulate(
            mapped.verilog, self.top, slow, self.progress, simulator=self.options.simulator, most_rows=rows
        )
        self.files["netlist.v"] = mapped.verilog[0]
        self.disagrees("synthesised netlist", run.problems)
        return BenchRun(vectors=rows, stress_vectors=len(vectors.inputs) - vectors.rows, problems=run.problems)

    def route(self, mapped: yosys.Mapped) -> tuple[Routed | None, BenchRun | None]:
        options, manifest, folder = self.options, self.design.manifest, self.scratch / "routed"
        if not shutil.which(nextpnr.NEXTPNR):
            self.progress.note(f"{nextpnr.NEXTPNR} was not found, so there is no clock rate. See 'neurosil doctor'.")
            return None, None
        board, baud = boards.BOARDS.get(options.board or ""), options.baud or boards.USUAL_BAUD
        top, pins = (boards.BOARD_TOP, board.constraints()) if board else (boards.HARNESS_TOP, None)
        wrapper = boards.board_verilog(manifest, board, baud) if board else boards.harness_verilog(manifest)
        self.progress.step("Placing and routing in nextpnr")
        whole = yosys.wrap(mapped.netlist, self.top, wrapper, top, self.scratch / "wrapped")
        routed = nextpnr.route(whole, options.target, folder, options.target_mhz, pins)
        if routed.clock_mhz is None:
            self.problems += [f"The design does not fit an {routed.part}."] * options.must_route
        elif routed.clock_mhz < (options.target_mhz or 0):
            self.problems.append(f"The design misses {options.target_mhz:g} MHz.")
        if board is None or self.problems:
            return routed, None

        self.progress.step("Simulating the UART wrapper")
        rows = _first_rows(self.design.vectors, _WRAPPER_ROWS)
        link = {"baud": baud, "clock_mhz": board.clock_mhz, "power_up_clocks": POWER_UP_CLOCKS + 4}
        link |= {"in_bits": manifest.input.tdata_bits, "out_bits": manifest.output.tdata_bits}
        problems = check_wrapper([wrapper, *self.design.sources], top, rows, link, options.simulator)
        self.disagrees("UART wrapper", problems)
        self.files |= {"board.v": wrapper, "board.pcf": board.constraints().encode()}
        if not problems:
            self.files["board.bin"] = nextpnr.bitstream(folder)
        return routed, BenchRun(vectors=rows.rows, problems=problems)


def synthesise(
    design: DigitalDesign, options: SynthOptions, progress: Progress
) -> tuple[Synthesised, dict[str, bytes]]:
    """The findings, and the files for the design's folder `synthesis`."""
    if options.board:
        boards.BOARDS[options.board].divisor(options.baud or boards.USUAL_BAUD)
    for program in ("yosys", *[nextpnr.NEXTPNR] * options.must_route, *["icepack"] * bool(options.board)):
        find_program(program)
    require_simulator(options.simulator)
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        steps = _Synthesis(design, options, Path(scratch), progress)
        result = steps.run()
    page = costs.section(result, whole_page=True).encode()
    return result, {"results.json": to_json(result), "report.html": page, **steps.files}


def _comparison_in(folder: Path, design: DigitalManifest) -> Comparison | None:
    """What `compare` wrote there, if it is about this design and is still ours to change."""
    try:
        check_folder(folder, dict.fromkeys(_RESULTS))
        compared = from_json(Comparison, folder / "results.json")
    except InputError:
        return None
    same = compared.model == design.model and compared.digital and compared.digital.engine == design.engine
    return compared if same and (folder / "report.html").exists() else None


def _with_findings(folder: Path, compared: Comparison, result: Synthesised) -> dict[str, bytes]:
    report = costs.with_section(read_bytes(folder / "report.html").decode(errors="replace"), result)
    return {"results.json": to_json(compared.model_copy(update={"synthesis": result})), "report.html": report.encode()}


def synth(folder: File, *, progress: Progress = SILENT, **options: Any) -> Synthesised:
    """Synthesise, place and route the digital design in a folder, and write the findings to `synthesis/` beside it.

    In a folder of `compare`, they go into its report and results.json as well. Options: family, part, dsp, clock (MHz),
    netlist, board, baud, simulator. A missed clock or a failed check is reported, not raised: see `passed`.
    """
    chosen, place = checked(SynthOptions, options), find_designs(Path(folder)).get("digital")
    if place is None:
        raise InputError(f"{folder} holds no digital design.")
    design, home = DigitalDesign.read(place), place.resolve()
    compared = _comparison_in(home.parent, design.manifest) if home.name == "digital" else None
    check_folder(place / FOLDER, dict.fromkeys(_RESULTS))
    result, made = synthesise(design, chosen, progress)
    root, prefix = (home.parent, f"digital/{FOLDER}") if compared else (place, FOLDER)
    files = {f"{prefix}/{name}": content for name, content in made.items()}
    write_folder(root, files | (_with_findings(root, compared, result) if compared else {}), progress, amend=True)
    return result.model_copy(update={"report": str((root if compared else place / FOLDER) / "report.html")})
