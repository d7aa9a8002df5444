"""Compiling Verilog for cocotb, on Icarus or on Verilator."""

import os
import re
import sys
import tempfile
from collections.abc import Sequence
from importlib.machinery import PathFinder
from pathlib import Path

import find_libpython
from cocotb_tools import config

from neurosil.core.errors import InputError, ToolError
from neurosil.core.programs import Job, find_program, run_job

SIMULATORS = ("icarus", "verilator")
#: Where a run that was asked for waveforms leaves them.
WAVES = "waves.vcd"
_OLDEST_VERILATOR = (5, 36)
_DUMPER = 'module neurosil_waves; initial begin $dumpfile("{file}"); $dumpvars(0, {top}); end endmodule\n'


def python_library() -> str:
    library = os.environ.get("LIBPYTHON_LOC") or find_libpython.find_libpython()
    if library is None:
        raise ToolError("cocotb needs Python's shared library, which was not found. On Debian, install python3-dev.")
    return library


def require_icarus() -> tuple[str, str, str]:
    """The compiler, the simulator, and the Python library that cocotb loads into it."""
    return find_program("iverilog"), find_program("vvp"), python_library()


def require_verilator() -> str:
    """A Verilator that cocotb can use. Older ones still lint."""
    program = find_program("verilator")
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        finished = run_job(Job([program, "--version"], Path(scratch), limit_s=20))
    finished.require_success()
    version = re.search(r"(\d+)\.(\d+)", finished.output)
    if not version or (int(version[1]), int(version[2])) < _OLDEST_VERILATOR:
        raise ToolError(
            f"Simulation needs Verilator 5.036 or later, and {program} is {version[0] if version else 'unknown'}. "
            "conda-forge has a newer one."
        )
    return program


def require_simulator(name: str) -> None:
    if name not in SIMULATORS:
        raise InputError(f"--simulator takes {' or '.join(SIMULATORS)}, not {name!r}.")
    if name == "verilator":
        require_verilator()
        python_library()
    else:
        require_icarus()


def build(simulator: str, sources: Sequence[bytes], top: str, folder: Path, *, waves: bool = False) -> list[str]:
    """Compile in `folder`, and return the command that simulates."""
    names = [f"source{k}.v" for k in range(len(sources))]
    for name, text in zip(names, sources, strict=True):
        (folder / name).write_bytes(text)
    return (_verilator if simulator == "verilator" else _icarus)(names, top, folder, waves)


def _icarus(names: list[str], top: str, folder: Path, waves: bool) -> list[str]:
    argv = [find_program("iverilog"), "-g2005", "-s", top, "-o", "design.vvp", *names]
    if waves:
        (folder / "waves.v").write_text(_DUMPER.format(file=WAVES, top=top), "ascii")
        argv += ["-s", "neurosil_waves", "waves.v"]
    run_job(Job(argv, folder, 600)).require_success()
    return [find_program("vvp"), "-n", "-m", config.lib_entry("vpi", "icarus"), str(folder / "design.vvp")]


def _verilator(names: list[str], top: str, folder: Path, waves: bool) -> list[str]:
    program = require_verilator()
    argv = [program, "--cc", "--exe", "--build", "-j", "0", "--vpi", "--public-flat-rw", "--no-timing", "-Wno-fatal"]
    argv += ["--default-language", "1364-2005", "--top-module", top, "--prefix", "Vtop", "-Mdir", "built", "-o", "run"]
    argv += ["-LDFLAGS", "-Wl,-rpath,'$$ORIGIN/../libs' -L../libs -lcocotbvpi_verilator", *["--trace"] * waves]
    # make cannot cope with blanks in a path, so cocotb's files are linked here.
    (folder / "libs").symlink_to(config.libs_dir)
    (folder / "main.cpp").symlink_to(config.share_dir / "lib" / "verilator" / "verilator.cpp")
    # conda's Verilator calls the compiler that lies beside it.
    path = os.pathsep.join([str(Path(program).resolve().parent), os.environ.get("PATH", "")])
    run_job(Job([*argv, "main.cpp", *names], folder, 3600, {"PATH": path})).require_success()
    return [str(folder / "built" / "run"), *["--trace", "--trace-file", WAVES] * waves]


def _entry_point() -> str:
    """`config.pygpi_entry_point` says the same, but imports cocotb and pytest first, which takes as long as a run."""
    module = PathFinder.find_spec("simulator", [str(config.base_cocotb_dir)])
    assert module and module.origin
    return f"{module.origin},initialize"


def environment(folder: Path, top: str, tests: str) -> dict[str, str]:
    """What cocotb's own runner sets. That runner has no time limit, and returns normally after a failed test."""
    return {
        "GPI_USERS": f"{python_library()};{_entry_point()}",
        "PYGPI_PYTHON_BIN": sys.executable,
        "PYTHONPATH": os.pathsep.join([str(folder), *filter(None, sys.path)]),
        "COCOTB_TOPLEVEL": top,
        "COCOTB_TEST_MODULES": "bench",
        "COCOTB_TEST_FILTER": tests,
        "COCOTB_RESULTS_FILE": "results.xml",
        "COCOTB_RANDOM_SEED": "1",
        "COCOTB_REWRITE_ASSERTION_FILES": "",
        "NEUROSIL_FINDINGS": "findings.jsonl",
    }
