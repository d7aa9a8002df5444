"""Finding and running outside programs: always as children, with a time limit, in a folder of their own."""

import contextlib
import os
import shutil
import signal
import subprocess
import time
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path

from neurosil.core.errors import ToolError

#: Each program's package in apt and in Homebrew.
PACKAGES = {
    "iverilog": ("iverilog", "icarus-verilog"),
    "vvp": ("iverilog", "icarus-verilog"),
    "ngspice": ("ngspice", "ngspice"),
    "yosys": ("yosys", "yosys"),
    "nextpnr-ice40": ("nextpnr-ice40", "nextpnr-ice40"),
    "icepack": ("fpga-icestorm", "icestorm"),
    "verilator": ("verilator", "verilator"),
}
_POLL_S = 0.005
_CORES = ContextVar("cores", default=0)


def cores() -> int:
    return _CORES.get() or (len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1)


@contextlib.contextmanager
def on_cores(count: int) -> Iterator[None]:
    """Run so many programs at a time, since other cores have other work."""
    token = _CORES.set(count)
    try:
        yield
    finally:
        _CORES.reset(token)


def find_program(name: str) -> str:
    path = shutil.which(name)
    if path is None:
        apt, brew = PACKAGES[name]
        raise ToolError(f"{name} was not found on PATH. Install it: 'apt-get install {apt}' or 'brew install {brew}'.")
    return str(Path(path).absolute())


@dataclass(frozen=True)
class Job:
    argv: Sequence[str]
    folder: Path
    limit_s: float
    env: Mapping[str, str] = field(default_factory=dict)

    @property
    def log(self) -> Path:
        return self.folder / f"{Path(self.argv[0]).name}.log"


@dataclass(frozen=True)
class Finished:
    job: Job
    status: int
    output: str

    def tail(self, lines: int = 8) -> str:
        return "\n".join(self.output.strip().splitlines()[-lines:])

    def require_success(self) -> None:
        if self.status != 0:
            raise ToolError(f"{Path(self.job.argv[0]).name} failed with status {self.status}:\n{self.tail()}")


def run_job(job: Job) -> Finished:
    (finished,) = run_jobs([job])
    return finished


def run_jobs(jobs: Iterable[Job]) -> Iterator[Finished]:
    """Run the jobs, one per core, and yield each as it ends. No child outlives us, however we end."""
    waiting = iter(jobs)
    running: dict[subprocess.Popen[bytes], tuple[Job, float]] = {}
    guard = _start_guard()
    try:
        while True:
            while len(running) < cores() and (job := next(waiting, None)):
                running[_start(job, guard.pid)] = (job, time.monotonic() + job.limit_s)
            if not running:
                return
            time.sleep(_POLL_S)
            for process, (job, deadline) in list(running.items()):
                if process.poll() is not None:
                    del running[process]
                    yield Finished(job, process.returncode, job.log.read_text("utf-8", "replace"))
                elif time.monotonic() > deadline:
                    raise ToolError(f"{Path(job.argv[0]).name} was stopped at its time limit of {job.limit_s:.0f} s.")
    finally:
        with guard, contextlib.suppress(ProcessLookupError):
            os.killpg(guard.pid, signal.SIGKILL)
        for process in running:
            process.wait()


def _start_guard() -> subprocess.Popen[bytes]:
    """The leader of the jobs' process group. It waits on a pipe from us, which closes even if we are killed."""
    try:
        return subprocess.Popen(
            ["/bin/sh", "-c", "read _; kill -s KILL 0"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
    except OSError as error:
        raise ToolError(f"Cannot start /bin/sh: {error.strerror}.") from error


def _start(job: Job, group: int) -> subprocess.Popen[bytes]:
    with job.log.open("wb") as log:
        try:
            return subprocess.Popen(
                job.argv,
                cwd=job.folder,
                env={**os.environ, **job.env},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=subprocess.STDOUT,
                process_group=group,  # so that the program's own children die with it
            )
        except OSError as error:
            raise ToolError(f"Cannot start {job.argv[0]}: {error.strerror}.") from error
