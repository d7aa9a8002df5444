"""Runs the UART bench on a design in its board wrapper."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from importlib import resources
from pathlib import Path

from neurosil.core.programs import Job, run_jobs
from neurosil.testbenches import simulators
from neurosil.testbenches.simulation import findings_of
from neurosil.testbenches.vectors import Vectors

_TESTS = ("rows_after_power_up", "rows_after_a_break")
_SLOWEST_CLOCKS_PER_S = 500


def check_wrapper(
    sources: Sequence[bytes], top: str, rows: Vectors, link: Mapping[str, float], simulator: str = "icarus"
) -> list[str]:
    """The disagreements. `link` has baud, clock_mhz, power_up_clocks, in_bits and out_bits."""
    line_bytes = sum(
        (len(sent) // rows.input_lanes) * (1 + link["in_bits"] / 8) + length * (1 + link["out_bits"] / 8)
        for sent, length in zip(rows.inputs, rows.output_lengths, strict=True)
    )
    clocks = 20 * line_bytes * link["clock_mhz"] * 1e6 / link["baud"] + rows.rows * rows.stall_cycles
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        argv = simulators.build(simulator, sources, top, Path(scratch))

        def job(test: str) -> Job:
            folder = Path(scratch, test)
            folder.mkdir()
            (folder / "bench.py").write_bytes(resources.files(__package__).joinpath("uart_bench.py").read_bytes())
            (folder / "vectors.json").write_text(rows.model_dump_json(), "utf-8")
            (folder / "link.json").write_text(json.dumps(link), "utf-8")
            return Job(argv, folder, 60 + clocks / _SLOWEST_CLOCKS_PER_S, simulators.environment(folder, top, test))

        return sorted({fact["problem"] for done in run_jobs(map(job, _TESTS)) for fact in findings_of(done, 1)})
