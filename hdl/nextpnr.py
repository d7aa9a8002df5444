"""Placing and routing on iCE40 with nextpnr, and packing the bitstream."""

import json
import re
from dataclasses import dataclass
from pathlib import Path

from neurosil.core.costs import Routed, Usage
from neurosil.core.programs import Job, find_program, run_job

NEXTPNR = "nextpnr-ice40"
_LIMIT_S = 3600
_RESOURCES = {"ICESTORM_LC": "logic cells", "ICESTORM_RAM": "RAM blocks", "ICESTORM_DSP": "DSP blocks"}


@dataclass(frozen=True)
class Part:
    device: str
    package: str
    has_dsp: bool = False

    def __str__(self) -> str:
        return "iCE40" + f"{self.device}-{self.package}".upper()


PARTS = {
    part.device: part
    for part in (Part("hx8k", "ct256"), Part("hx1k", "tq144"), Part("lp8k", "cm81"), Part("up5k", "sg48", has_dsp=True))
}


def route(netlist: bytes, part: Part, folder: Path, clock_mhz: float | None = None, pins: str | None = None) -> Routed:
    """The seed is fixed, so equal netlists give equal figures. A design that does not fit is reported, not raised."""
    folder.mkdir()
    (folder / "netlist.json").write_bytes(netlist)
    argv = [find_program(NEXTPNR), f"--{part.device}", "--package", part.package, "--json", "netlist.json"]
    argv += ["--seed", "1", "--timing-allow-fail", "--report", "report.json"]
    if clock_mhz:
        argv += ["--freq", str(clock_mhz)]
    if pins:
        (folder / "pins.pcf").write_text(pins, "ascii")
        argv += ["--pcf", "pins.pcf", "--asc", "routed.asc"]
    finished = run_job(Job(argv, folder, _LIMIT_S))
    # The report is written only after success, but the log has the utilisation either way.
    usage = {
        _RESOURCES[name]: Usage(used=int(used), available=int(available))
        for name, used, available in re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", finished.output)
        if name in _RESOURCES
    }
    lacking = [f"{u.used:,} {name} of its {u.available:,}" for name, u in usage.items() if u.used > u.available]
    if lacking:
        return Routed(part=str(part), clock_mhz=None, usage=usage, obstacle=f"it needs {' and '.join(lacking)}")
    if finished.status and re.search(r"ERROR: (Unable to (find|place)|[Ff]ailed to (place|route))", finished.output):
        return Routed(part=str(part), clock_mhz=None, usage=usage, obstacle="the part is too full to place and route")
    finished.require_success()
    clocks = json.loads((folder / "report.json").read_text("utf-8"))["fmax"].values()
    return Routed(part=str(part), clock_mhz=round(min(clock["achieved"] for clock in clocks), 2), usage=usage)


def bitstream(folder: Path) -> bytes:
    """Of the design that was routed in `folder`, with pins."""
    run_job(Job([find_program("icepack"), "routed.asc", "routed.bin"], folder, 600)).require_success()
    return (folder / "routed.bin").read_bytes()
