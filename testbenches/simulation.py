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
from neurosil.core.programs import Finished, Job, run_jobs
from neurosil.core.progress import SILENT, Progress
from neurosil.testbenches import simulators
from neurosil.testbenches.vectors import Vectors

# The bench's tests, and the number of cases that each must run.
_CASES = {"rows_back_to_back": 1, "vectors_one_at_a_time": 1, "extreme_codes": 4, "reset_in_mid_stream": 3}
_ROWS, _SINGLES, _EXTREMES, _RESETS = _CASES
# A share is a few seconds of work: long beside cocotb's start, short enough to move a progress bar.
_EFFORT_PER_SHARE, _START_EFFORT = 500_000, 40_000
# Time limits allow for a machine twenty times slower than usual.
_USUAL_EFFORT_PER_S, _SLOWEST_EFFORT_PER_S = 100_000, 5_000


@dataclass(frozen=True)
class _Plan:
    tests: tuple[str, ...]
    vectors: Vectors

    @property
    def effort(self) -> int:
        rows, stress = self.vectors.rows, len(self.vectors.inputs) - self.vectors.rows
        packets = {_ROWS: rows, _SINGLES: len(self.vectors.singles), _EXTREMES: 4 * stress, _RESETS: 12}
        return self.vectors.effort * sum(packets[test] for test in self.tests)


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


def _plans(vectors: Vectors, rows: int) -> list[_Plan]:
    """One simulator for each. Tests that are short beside cocotb's start share one."""
    share = vectors.batch * math.ceil(_EFFORT_PER_SHARE / (vectors.effort * vectors.batch))
    shares = [_Plan((_ROWS,), vectors.only_rows(k, min(k + share, rows))) for k in range(0, rows, share)]
    if len(vectors.inputs) == vectors.rows:
        return shares
    extremes, others = _Plan((_EXTREMES,), vectors), _Plan((_SINGLES, _RESETS), vectors)
    if not 0 < rows == vectors.rows <= share or shares[0].effort > max(extremes.effort, _START_EFFORT):
        return [extremes, others, *shares]
    whole = _Plan((_ROWS, _SINGLES, _EXTREMES, _RESETS), vectors)
    return [whole] if whole.effort <= 2 * _START_EFFORT else [extremes, _Plan((_ROWS, _SINGLES, _RESETS), vectors)]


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
    plans = _plans(vectors, rows)
    if (minutes := rows * vectors.effort / _USUAL_EFFORT_PER_S / 60) > 5 and simulator == "icarus":
        progress.note(f"Icarus will need about {minutes:.0f} minutes of processor time for {rows} rows.")
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        root = Path(scratch)
        argv = simulators.build(simulator, sources, top, root, waves=waves)

        def job(k: int, plan: _Plan) -> Job:
            folder = root / str(k)
            folder.mkdir()
            (folder / "bench.py").write_bytes(bench_source())
            (folder / "vectors.json").write_text(plan.vectors.model_dump_json(), "utf-8")
            stress = 4 if plan.tests != (_ROWS,) else 1  # gaps, stalls and reloads lengthen those tests
            limit_s = 60 + (stress * plan.effort + 4 * vectors.stall_cycles) / _SLOWEST_EFFORT_PER_S
            return Job(argv, folder, limit_s, simulators.environment(folder, top, "|".join(plan.tests)))

        findings: dict[int, list[dict[str, Any]]] = {}
        progress.step(task, 0, len(plans))
        for finished in run_jobs(job(k, plan) for k, plan in enumerate(plans)):
            k = int(finished.job.folder.name)
            findings[k] = findings_of(finished, sum(_CASES[test] for test in plans[k].tests))
            progress.step(task, len(findings), len(plans))
        run = _gather([(plans[k].vectors.skipped_rows, fact) for k in sorted(findings) for fact in findings[k]], rows)
        if waves:
            first = next(k for k, plan in enumerate(plans) if _ROWS in plan.tests)
            run.waves = (root / str(first) / simulators.WAVES).read_bytes()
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
