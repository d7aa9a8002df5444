"""Running a deck in ngspice and reading its raw file.

PySpice's own runners fail on harmless notes and return half a waveform after an abort, so ngspice runs here as
a plain batch job.
"""

import re
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import scipy

from neurosil.analog.floating import floating_nodes
from neurosil.core.errors import ToolError
from neurosil.core.programs import Finished, Job, find_program, run_jobs
from neurosil.core.records import Floats

# ngspice may print these and still exit with 0, and with numbers.
_FAULT = re.compile(r"^.*(singular matrix|aborted|timestep too small|^\s*error).*$", re.IGNORECASE | re.MULTILINE)


@dataclass(frozen=True)
class Waveforms:
    times_s: Floats
    volts: dict[str, Floats]

    def at(self, nodes: Sequence[str], times_s: Floats) -> Floats:
        """Voltages shaped (*times_s.shape, node)."""
        if missing := [node for node in nodes if node not in self.volts]:
            raise ToolError(f"ngspice gave no voltage for node {missing[0]}.")
        if times_s.max() > self.times_s[-1]:
            raise ToolError(f"The transient ended at {self.times_s[-1]:g} s, before {times_s.max():g} s.")
        times, first = np.unique(self.times_s, return_index=True)
        # Cubic, since straight lines between time points would add more error than ngspice itself makes.
        curve = scipy.interpolate.Akima1DInterpolator(
            times, np.column_stack([self.volts[node][first] for node in nodes]), method="makima"
        )
        return np.asarray(curve(np.maximum(times_s, times[0])))


def run_decks(decks: Sequence[bytes], limit_s: float) -> Iterator[tuple[int, Waveforms]]:
    """Run transient decks, one per core. Yields each one's index and waveforms as it ends."""
    argv = [find_program("ngspice"), "-b", "-n", "-r", "out.raw", "deck.cir"]
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:

        def job(k: int) -> Job:
            if floating := floating_nodes(decks[k].decode("latin-1")):
                raise ToolError(f"ngspice cannot solve the deck: node {floating[0]} floats, with no path to ground.")
            folder = Path(scratch, str(k))
            folder.mkdir()
            (folder / "deck.cir").write_bytes(decks[k])
            return Job(argv, folder, limit_s, {"SPICE_ASCIIRAWFILE": "0"})

        for finished in run_jobs(map(job, range(len(decks)))):
            yield int(finished.job.folder.name), _waveforms(finished)


def _waveforms(finished: Finished) -> Waveforms:
    if fault := _FAULT.search(finished.output):
        following = finished.output[fault.start() :].strip().splitlines()[:3]
        raise ToolError("ngspice could not solve the deck: " + " ".join(" ".join(following).split()))
    finished.require_success()
    raw = finished.job.folder / "out.raw"
    content = raw.read_bytes() if raw.exists() else b""
    raw.unlink(missing_ok=True)
    header, _, data = content[max(content.find(b"Plotname: Transient"), 0) :].partition(b"Binary:\n")
    text = header.decode("latin-1")
    names = re.findall(r"^\t\d+\t(\S+)", text, re.MULTILINE)
    points = int(match[1]) if (match := re.search(r"No. Points:\s*(\d+)", text)) else 0
    if names[:1] != ["time"] or points < 3 or len(data) < 8 * points * len(names):
        raise ToolError(f"ngspice wrote no complete transient. Its log closes with:\n{finished.tail()}")
    table = np.frombuffer(data, np.float64, points * len(names)).reshape(points, -1)
    if not np.isfinite(table).all():
        raise ToolError("ngspice gave voltages that are not finite.")
    return Waveforms(table[:, 0], {name.removeprefix("v(").rstrip(")"): table[:, k] for k, name in enumerate(names)})
