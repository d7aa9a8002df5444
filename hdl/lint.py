"""Verilator's lint, which any version of it can do."""

import re
from collections.abc import Sequence
from pathlib import Path

from neurosil.core.costs import Lint
from neurosil.core.programs import Job, find_program, run_job
from neurosil.hdl.yosys import write_sources


def lint(sources: Sequence[bytes], top: str, folder: Path) -> Lint:
    argv = [find_program("verilator"), "--lint-only", "-Wno-fatal", "--default-language", "1364-2005"]
    finished = run_job(Job([*argv, "--top-module", top, *write_sources(sources, folder)], folder, 1800))
    errors = re.findall(r"(?m)^%Error(?:-\w+)?: (?!Exiting)(.*)", finished.output)
    if not errors:
        finished.require_success()
    return Lint(errors=errors, warnings=len(re.findall(r"(?m)^%Warning", finished.output)))
