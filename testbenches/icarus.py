"""Runs the bench on Icarus or Verilator, shared out over the cores, and gathers what it found."""

import json
import math
import tempfile
from collections.abc import Sequence
from dataclasses import dataclass, field
from importlib import resources
from pathlib import Path
from typing import Any

from cocotb_tools.check_results import get_results

from neurosil.core.errors import ToolError
from neurosil.core.programs import Finished, Job, find_program, run_jobs
from neurosil.core.progress import SILENT, Progress
from neurosil.testbenches import simulators
from neurosil.testbenches.vectors import Vectors

_ROWS_TEST = "rows_back_to_back"
# Each of the bench's other tests, grouped into jobs of similar length, with the number of cases that it must run.
_STRESS_TESTS = {"extreme_codes": 4, "vectors_one_at_a_time|reset_in_mid_stream": 4}
# A share is a few seconds of work: long beside cocotb's start, short enough to move a progress bar.
_EFFORT_PER_SHARE = 500_000
# Time limits allow for a machine twenty times slower than usual.
_USUAL_EFFORT_PER_S, _SLOWEST_EFFORT_PER_S = 100_000, 5_000


@dataclass
class RtlRun:
    #: What the Verilog sent for each row; None if it stalled or broke the protocol on the way.
    outputs: list[list[int]] | None = None
    #: Where and how it differs from the reference, the most telling first.
    problems: list[str] = field(default_factory=list)
    #: The packets with a wrong word.
    wrong: set[int] = field(default_factory=set)
    #: Clocks for all rows, back to back.
    cycles: int = 0
    #: Clocks and rows from the end of the first batch on, once the design is full.
    paced_cycles: int = 0
    paced_rows: int = 0
    #: For each packet that was sent alone, the clocks of its beats in and out, from the first.
    singles: dict[int, tuple[list[int], list[int]]] = field(default_factory=dict)
    #: A VCD file, if one was asked for.
    waves: bytes = b""

    @property
    def interval(self) -> float:
        """Clocks per row, back to back."""
        return self.paced_cycles / self.paced_rows if self.paced_rows else self.cycles / len(self.outputs or [0])


def bench_source() -> bytes:
    return resources.files(__package__).joinpath("bench.py").read_bytes()


def require_icarus() -> tuple[str, str, str]:
    """The compiler, the simulator, and the Python library that cocotb loads into it."""
    return find_program("iverilog"), find_program("vvp"), simulators.python_library()


def simulate(
    sources: Sequence[bytes],
    top: str,
    vectors: Vectors,
    progress: Progress = SILENT,
    *,
    simulator: str = "icarus",
    most_rows: int | None = None,
    waves: bool = False,
) -> RtlRun:
    """With `waves`, the run keeps the waveforms of its first share of rows."""
    simulators.require_simulator(simulator)
    task, rows = f"Simulating in {simulator.title()}", min(vectors.rows, most_rows or vectors.rows)
    share = vectors.batch * math.ceil(_EFFORT_PER_SHARE / (vectors.effort * vectors.batch))
    stressed = len(vectors.inputs) > vectors.rows
    plans = [(tests, cases, vectors) for tests, cases in _STRESS_TESTS.items() if stressed]
    plans += [(_ROWS_TEST, 1, vectors.only_rows(k, min(k + share, rows))) for k in range(0, rows, share)]
    if (minutes := rows * vectors.effort / _USUAL_EFFORT_PER_S / 60) > 5 and simulator == "icarus":
        progress.note(f"Icarus will need about {minutes:.0f} minutes of processor time for {rows} rows.")
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        root = Path(scratch)
        argv = simulators.build(simulator, sources, top, root, waves=waves)

        def job(k: int, tests: str, part: Vectors) -> Job:
            folder = root / str(k)
            folder.mkdir()
            (folder / "bench.py").write_bytes(bench_source())
            (folder / "vectors.json").write_text(part.model_dump_json(), "utf-8")
            packets = part.rows if tests == _ROWS_TEST else 8 * (len(part.inputs) - part.rows + len(part.singles))
            limit_s = 60 + (packets * part.effort + 4 * part.stall_cycles) / _SLOWEST_EFFORT_PER_S
            return Job(argv, folder, limit_s, simulators.environment(folder, top, tests))

        findings: dict[int, list[dict[str, Any]]] = {}
        progress.step(task, 0, len(plans))
        for finished in run_jobs(job(k, tests, part) for k, (tests, _, part) in enumerate(plans)):
            k = int(finished.job.folder.name)
            findings[k] = findings_of(finished, plans[k][1])
            progress.step(task, len(findings), len(plans))
        run = _gather([(plans[k][2].skipped_rows, fact) for k in sorted(findings) for fact in findings[k]], rows)
        if waves:
            run.waves = (root / str(stressed * len(_STRESS_TESTS)) / simulators.WAVES).read_bytes()
    return run


def findings_of(finished: Finished, cases: int) -> list[dict[str, Any]]:
    """A run counts only if all its cases ran, and each failure is one that the bench explained."""
    results, lines = finished.job.folder / "results.xml", finished.job.folder / "findings.jsonl"
    facts = [json.loads(line) for line in lines.read_text("utf-8").splitlines()] if lines.exists() else []
    ran, failed = get_results(results) if results.exists() else (0, 0)
    if finished.status or ran != cases or (failed and not any("problem" in fact for fact in facts)):
        raise ToolError(f"The cocotb bench did not run to its end. Its log closes with:\n{finished.tail(30)}")
    return facts


def _gather(facts: list[tuple[int, dict[str, Any]]], rows: int) -> RtlRun:
    run, outputs = RtlRun(), []
    for skipped_rows, fact in facts:
        outputs += fact.get("outputs", [])
        run.cycles += fact.get("cycles", 0)
        run.paced_cycles += fact.get("paced_cycles", 0)
        run.paced_rows += fact.get("paced_rows", 0)
        run.wrong.update(skipped_rows + vector for vector in fact.get("wrong", []))
        if "single" in fact:
            run.singles[fact["single"]] = fact["sent"], fact["received"]
        if "problem" in fact:
            run.problems.append(fact["problem"])
    run.outputs = outputs if len(outputs) == rows else None
    run.problems.sort(key=lambda problem: ("first sum" not in problem, not problem.startswith("row")))
    return run
