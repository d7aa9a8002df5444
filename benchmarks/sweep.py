"""One sweep on pendigits: serially, on two cores, killed and resumed, and on Dask. It needs the extra `cluster`.

python benchmarks/sweep.py FOLDER_WITH_PENDIGITS [serial] [cores] [killed] [dask]
"""

import contextlib
import hashlib
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import psutil
from distributed import LocalCluster

GRID = (
    "--hidden 4 --hidden 8 --arch serial,systolic,unrolled --array 4x4 --bits 3-8 --mismatch 2,5,10 --spice-seconds 2"
)
TEST_LINES = 500


class Run:
    """Each has a folder of its own, in which the command is the same."""

    def __init__(self, name: str, *options: str) -> None:
        self.folder = Path(name).resolve()
        (self.folder / "tmp").mkdir(parents=True, exist_ok=True)
        words = ["sweep", "../train.csv", "--test", "../test.csv", "-o", "out", *GRID.split(), *options]
        self.began, self.times = time.monotonic(), os.times()
        with (self.folder / "log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "neurosil", *words],
                cwd=self.folder,
                env={**os.environ, "TMPDIR": str(self.folder / "tmp")},
                stdout=log,
                stderr=log,
            )

    def kept(self) -> dict[str, tuple[int, int]]:
        files = [path for path in self.folder.glob("out/.neurosil-sweep/*") if path.is_file()]
        return {path.name: (path.stat().st_ino, path.stat().st_mtime_ns) for path in files}

    def until(self, ready: Callable[[], object]) -> None:
        while not ready():
            assert self.process.poll() is None, "the sweep ended too soon"
            time.sleep(0.1)

    def left(self) -> list[str]:
        """Whatever descends from the run, known by its environment."""
        time.sleep(3)
        found = []
        for process in psutil.process_iter():
            with contextlib.suppress(psutil.Error):
                found += [process.name()] * (process.environ().get("TMPDIR") == str(self.folder / "tmp"))
        return found

    def finish(self, title: str) -> bytes:
        own = 0.0
        while self.process.poll() is None:
            with contextlib.suppress(psutil.Error):
                own = sum(psutil.Process(self.process.pid).cpu_times()[:2])
            time.sleep(0.1)
        self.seconds, used = time.monotonic() - self.began, sum(os.times()[2:4]) - sum(self.times[2:4])
        said = (self.folder / "log").read_text()
        assert self.process.returncode == 0, said
        assert "Traceback" not in said, said
        assert not (left := self.left()), left
        result = (self.folder / "out/sweep.json").read_bytes()
        points = json.loads(result)["points"]
        assert not any(point["failure"] for point in points), said
        print(
            f"{title}: {len(points)} points, {sum(point['on_front'] for point in points)} on the front; "
            f"{self.seconds:.1f} s. Processor time {used:.1f} s, {own:.1f} s of it in the command's own process.",
            flush=True,
        )
        return result


def kill_a_simulating_worker(run: Run, workers: Callable[[], list[psutil.Process]]) -> None:
    def killed() -> bool:
        with contextlib.suppress(psutil.Error):
            for worker in workers():
                if any(child.name() == "vvp" for child in worker.children()):
                    worker.kill()
                    return True
        return False

    run.until(killed)


def killed() -> bytes:
    run = Run("killed", "--jobs", "2")
    kill_a_simulating_worker(run, psutil.Process(run.process.pid).children)
    count = len(run.kept())
    run.until(lambda: len(run.kept()) >= count + 6)
    run.process.kill()
    run.process.wait()
    assert not (left := run.left()), left
    before, again = run.kept(), Run("killed", "--jobs", "2")
    result = again.finish("A worker killed, then the sweep, and resumed")
    assert before.items() < again.kept().items(), "a finished step was done again"
    print(f"  {len(before)} of {len(again.kept())} steps were finished before the kill, and none was done again.")
    return result


def on_dask() -> bytes:
    loopback = {"host": "127.0.0.1", "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    # The sweep names its files relative to its own folder, so the workers could not find them from this one.
    with LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster:
        run = Run("dask", "--scheduler", cluster.scheduler_address)
        kill_a_simulating_worker(run, lambda: [psutil.Process(nanny.pid) for nanny in cluster.workers.values()])
        result = run.finish("On Dask, with a worker killed")
        assert not [child for child in psutil.Process().children(recursive=True) if child.name() in ("vvp", "ngspice")]
    return result


def main(parts: list[str]) -> None:
    results, seconds = {}, {}
    for name, jobs in (("serial", "1"), ("cores", "2")):
        if name in parts:
            run = Run(name, "--jobs", jobs)
            results[name], seconds[name] = run.finish(f"On {jobs} core(s)"), run.seconds
    if len(seconds) == 2:
        print(f"  Two cores are {seconds['serial'] / seconds['cores']:.2f} times as fast.")
    results |= {name: part() for name, part in (("killed", killed), ("dask", on_dask)) if name in parts}
    assert len(set(results.values())) == 1, "the results differ"
    digest = hashlib.sha256(results[parts[0]]).hexdigest()[:12]
    print(f"sweep.json has the same bytes ({digest}) in: {', '.join(results)}. No worker or simulator was left.")


if __name__ == "__main__":
    data = Path(sys.argv[1]).resolve()
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("train.csv").write_bytes((data / "pendigits.tra").read_bytes())
        Path("test.csv").write_text("".join((data / "pendigits.tes").read_text().splitlines(True)[:TEST_LINES]))
        main(sys.argv[2:] or ["serial", "cores", "killed", "dask"])
