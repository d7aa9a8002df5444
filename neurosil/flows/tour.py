"""`demo` and `doctor`: a first run, and a look at the tools."""

import re
import tempfile
from collections.abc import Callable
from importlib import metadata, resources
from pathlib import Path
from typing import Any

from neurosil.core.errors import ToolError
from neurosil.core.programs import Job, find_program, run_job
from neurosil.core.progress import SILENT, Progress
from neurosil.files.output import check_folder, write_folder
from neurosil.flows.options import File
from neurosil.results import Comparison, Tool
from neurosil.testbenches.simulators import require_icarus, require_verilator

_EXAMPLES: dict[str, dict[str, Any]] = {
    "iris.csv": {},
    "digits.txt": {"network": "hopfield", "settings": {"zero_diagonal": True}},
}
_ONLY_FOR = {
    "yosys": "synth",
    "nextpnr-ice40": "synth's clock rate",
    "icepack": "synth --board",
    "verilator": "synth's lint",
    "verilator 5.036+": "--simulator verilator",
}


def _iris_csv() -> bytes:
    from sklearn.datasets import load_iris

    iris = load_iris()
    rows = [[*map(str, row), iris.target_names[k]] for row, k in zip(iris.data, iris.target, strict=True)]
    return "".join(",".join(row) + "\n" for row in [[*iris.feature_names, "species"], *rows]).encode()


def demo(out: File = "neurosil-demo", *, progress: Progress = SILENT) -> dict[str, Comparison]:
    """Take an MLP on the iris data and a Hopfield memory of ten digits through Icarus and ngspice.

    Each gets a folder in `out`, beside its input file. Returns the results by the name of that folder.
    """
    from neurosil.flows.comparison import comparison_files  # slow to import, and `doctor` has no need of it

    require_icarus()
    find_program("ngspice")
    files = {"iris.csv": _iris_csv(), "digits.txt": resources.files(__package__).joinpath("digits.txt").read_bytes()}
    check_folder(Path(out), files)
    results = {}
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        for name, options in _EXAMPLES.items():
            data = Path(scratch, name)
            data.write_bytes(files[name])
            results[data.stem], written = comparison_files(data, Path(out, data.stem), None, None, options, progress)
            files |= {f"{data.stem}/{path}": content for path, content in written.items()}
    write_folder(Path(out), files, progress)
    return results


def _version(program: str, flag: str) -> str:
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        finished = run_job(Job([find_program(program), flag], Path(scratch), limit_s=20))
    finished.require_success()
    match = re.search(r"(?:[Vv]ersion |ngspice-|Yosys |Verilator )([^\s)]+)", finished.output)
    return f"{match[1] if match else 'unknown version'} at {finished.job.argv[0]}"


def doctor() -> dict[str, Tool]:
    """Which outside programs were found."""

    def cocotb() -> str:
        return f"{metadata.version('cocotb')} with {require_icarus()[2]}"

    checks: dict[str, Callable[[], str]] = {
        "iverilog": lambda: _version("iverilog", "-V"),
        "vvp": lambda: _version("vvp", "-V"),
        "cocotb": cocotb,
        "ngspice": lambda: _version("ngspice", "-v"),
        "yosys": lambda: _version("yosys", "-V"),
        "nextpnr-ice40": lambda: _version("nextpnr-ice40", "--version"),
        "icepack": lambda: f"at {find_program('icepack')}",
        "verilator": lambda: _version("verilator", "--version"),
        "verilator 5.036+": lambda: f"at {require_verilator()}",
    }
    tools = {}
    for name, check in checks.items():
        try:
            tools[name] = Tool(found=True, detail=check(), only_for=_ONLY_FOR.get(name))
        except ToolError as error:
            tools[name] = Tool(found=False, detail=str(error), only_for=_ONLY_FOR.get(name))
    return tools
