"""Kill `compare` at many moments, and look at what is left. Then run several at once. For Linux.

python benchmarks/kills.py [KILLS]
"""

import contextlib
import fcntl
import os
import signal
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
from sklearn.datasets import load_iris

OUT = Path("résultats d'été")


def start(seed: int, out: Path = OUT) -> subprocess.Popen[bytes]:
    options = f"--seed {seed} --hidden 4 --spice-seconds 1".split()
    argv = [sys.executable, "-m", "neurosil", "compare", "les fleurs é.csv", "-o", str(out), *options]
    return subprocess.Popen(argv, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, start_new_session=True)


def contents(folder: Path) -> dict[Path, bytes]:
    lock = os.open(folder, os.O_RDONLY)
    fcntl.flock(lock, fcntl.LOCK_EX)  # renames that had begun go on for a moment after a kill
    os.close(lock)
    found = {path.relative_to(folder): path for path in folder.rglob("*") if path.is_file()}
    return {name: path.read_bytes() for name, path in found.items() if not str(name).startswith(".neurosil-")}


def simulators() -> list[str]:
    """The programs that are at work in this benchmark's own scratch folder."""
    found = []
    for process in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if (process / "cwd").readlink().is_relative_to(os.environ["TMPDIR"]):
                found.append((process / "comm").read_text().strip())
    return found


def main(kills: int) -> None:
    np.savetxt("les fleurs é.csv", np.column_stack(load_iris(return_X_y=True)), "%g", ",")
    versions, began = [], time.monotonic()
    for seed in (0, 1):
        assert start(seed).wait() == 0
        versions.append(contents(OUT))
    seconds, rng, counts = (time.monotonic() - began) / 2, np.random.default_rng(0), Counter()
    for k in range(kills):
        for left in OUT.glob(".neurosil-*"):
            left.rename(f"left{k}")
        run, moment = start(1 - versions.index(contents(OUT))), ("any time", "simulating", "writing")[k % 3]
        if moment == "any time":
            time.sleep(rng.uniform(0, seconds))
        while moment != "any time" and run.poll() is None:
            if simulators() if moment == "simulating" else any(OUT.glob(".neurosil-*")):
                time.sleep(rng.uniform(0, 0.3 * seconds if moment == "simulating" else 0.06))
                break
            time.sleep(0.02 if moment == "simulating" else 0.002)
        how = (signal.SIGKILL, signal.SIGKILL, signal.SIGTERM, signal.SIGINT)[k % 4]
        with contextlib.suppress(ProcessLookupError):
            os.killpg(run.pid, how)
        said = run.communicate()[1]
        time.sleep(0.5)
        counts[f"{how.name}, {moment}"] += 1
        counts["had finished"] += run.returncode == 0
        counts["tracebacks"] += b"Traceback" in said
        counts["simulators left"] += len(simulators())
        assert contents(OUT) in versions, [[n for n, c in contents(OUT).items() if v.get(n) != c] for v in versions]
    print(dict(counts), "Every folder was one whole version.")
    runs = [start(0), start(1), start(0, Path("another"))]
    print("At once:", [run.wait() for run in runs], contents(OUT) in versions, contents(Path("another")) == versions[0])


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        Path("à côté").mkdir()
        os.environ["TMPDIR"] = str(Path("à côté").resolve())
        main(int(sys.argv[1]) if sys.argv[1:] else 24)
