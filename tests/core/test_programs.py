import subprocess
import time

import pytest

from neurosil.core.errors import ToolError
from neurosil.core.programs import Job, run_job


def test_a_program_runs_in_its_folder_and_its_failure_shows_its_output(tmp_path):
    finished = run_job(Job(["sh", "-c", "pwd -P; echo $WORD >&2; exit 4"], tmp_path, 10, {"WORD": "broken"}))
    assert finished.output.split("\n")[:2] == [str(tmp_path.resolve()), "broken"]
    with pytest.raises(ToolError, match=r"(?s)sh failed with status 4.*broken"):
        finished.require_success()


def test_the_time_limit_ends_the_program_and_its_children(tmp_path):
    with pytest.raises(ToolError, match="stopped at its time limit"):
        run_job(Job(["sh", "-c", "sleep 60 & echo $! > child; wait"], tmp_path, 0.5))
    time.sleep(0.2)
    state = subprocess.run(
        ["ps", "-o", "stat=", "-p", (tmp_path / "child").read_text().strip()], capture_output=True, text=True
    )
    assert state.stdout.strip()[:1] in ("", "Z")
