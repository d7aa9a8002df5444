"""Synthesis with Yosys: what a design takes of an FPGA's cells, and the netlist that it becomes."""

import json
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from neurosil.core.costs import Cells, Family
from neurosil.core.programs import Job, find_program, run_job, run_jobs

_LIMIT_S = 3600
# For each resource, the cell types that use it and how much each takes. Xilinx builds small memories and shift
# registers from LUTs, and Vivado counts them as LUTs too.
_USES: dict[Family, dict[str, dict[str, int]]] = {
    "ice40": {
        "luts": {"SB_LUT4": 1},
        "flip_flops": {r"SB_DFF\w*": 1},
        "carries": {"SB_CARRY": 1},
        "ram_blocks": {r"SB_RAM40_4K\w*": 1},
        "dsps": {"SB_MAC16": 1},
    },
    "xilinx7": {
        "luts": {
            r"LUT[1-6]|INV|SRL16E|SRLC32E|RAM(32|64)X1S": 1,
            r"RAM(32|64)X1D|RAM128X1S": 2,
            r"RAM(32|64)M|RAM128X1D|RAM256X1S": 4,
        },
        "flip_flops": {r"FD[RSCP]E\w*": 1},
        "carries": {"CARRY4": 1},
        "ram_blocks": {"RAMB18E1": 1, "RAMB36E1": 2},
        "dsps": {"DSP48E1": 1},
    },
}


@dataclass(frozen=True)
class Mapped:
    cells: dict[Family, Cells]
    #: Latches and combinational loops in the Verilog.
    problems: list[str]
    #: The iCE40 netlist as Yosys's JSON; and as Verilog, then the models of its cells. Empty without that family.
    netlist: bytes = b""
    verilog: tuple[bytes, ...] = ()


def write_sources(sources: Sequence[bytes], folder: Path) -> list[str]:
    """Under names of our own, so that no name of the user's becomes part of a script."""
    folder.mkdir()
    names = [f"source{k}.v" for k in range(len(sources))]
    for name, text in zip(names, sources, strict=True):
        (folder / name).write_bytes(text)
    return names


def _job(folder: Path, sources: Sequence[bytes], *commands: str) -> Job:
    script = "; ".join([f"read_verilog {' '.join(write_sources(sources, folder))}", *commands])
    return Job([find_program("yosys"), "-q", "-p", script], folder, _LIMIT_S)


def _cell_types(path: Path) -> dict[str, int]:
    return dict(json.loads(path.read_text("utf-8"))["design"].get("num_cells_by_type", {}))


def count_cells(family: Family, types: Mapping[str, int]) -> Cells:
    def total(uses: dict[str, int]) -> int:
        return sum(n * share for name, n in types.items() for kinds, share in uses.items() if re.fullmatch(kinds, name))

    return Cells(**{resource: total(uses) for resource, uses in _USES[family].items()}, by_type=dict(types))


def _structure_problems(folder: Path) -> list[str]:
    latches = sum(count for name, count in _cell_types(folder / "cells.json").items() if "latch" in name)
    loops = (folder / "loops.txt").read_text("utf-8", "replace").count("Found an SCC")
    found = {"latch(es)": latches, "combinational loop(s)": loops}
    return [f"Yosys finds {count} {what}" for what, count in found.items() if count]


def synthesise(
    sources: Sequence[bytes], top: str, families: Sequence[Family], scratch: Path, *, ice40_dsp: bool = False
) -> Mapped:
    count = "tee -q -o cells.json stat -json"
    scripts = {
        "ice40": [
            f"synth_ice40 -top {top}" + " -dsp" * ice40_dsp,
            count,
            # The bitstream has zeros in the unused parts of a RAM, where the netlist has unknown bits.
            "setundef -zero -params",
            "write_json netlist.json",
            # Inner names no longer mean what they did. And Icarus is many times faster on single wires than on buses.
            f"splitnets {top}; rename -hide {top}/w:*; opt_clean -purge",
            "write_verilog -noattr netlist.v",
            "write_file models.v +/ice40/cells_sim.v",
        ],
        "xilinx7": [f"synth_xilinx -family xc7 -top {top} -flatten -noiopad -noclkbuf", count],
        "structure": [f"hierarchy -check -top {top}; proc; flatten; opt_clean", count, "tee -q -o loops.txt scc"],
    }
    for finished in run_jobs(_job(scratch / name, sources, *scripts[name]) for name in (*families, "structure")):
        finished.require_success()
    cells = {family: count_cells(family, _cell_types(scratch / family / "cells.json")) for family in families}
    problems, made = _structure_problems(scratch / "structure"), scratch / "ice40"
    if "ice40" not in families:
        return Mapped(cells, problems)
    netlist = b"`timescale 1ns/1ps\n" + (made / "netlist.v").read_bytes()
    models = b"`define NO_ICE40_DEFAULT_ASSIGNMENTS\n" + (made / "models.v").read_bytes()  # they are SystemVerilog
    return Mapped(cells, problems, (made / "netlist.json").read_bytes(), (netlist, models))


def wrap(netlist: bytes, inner: str, wrapper: bytes, top: str, folder: Path) -> bytes:
    """Synthesise a wrapper on its own and put the finished netlist into it, so that what is routed was counted."""
    job = _job(
        folder,
        [wrapper],
        "design -stash wrapper",
        "read_json inner.json",
        "design -stash inner",
        "design -load wrapper",
        f"design -copy-from inner {inner}; blackbox {inner}",
        f"synth_ice40 -top {top}",
        f"delete ={inner}; design -copy-from inner {inner}",
        f"hierarchy -top {top}; flatten; opt_clean",
        "write_json whole.json",
    )
    (folder / "inner.json").write_bytes(netlist)
    run_job(job).require_success()
    return (folder / "whole.json").read_bytes()
