import subprocess
import sys
import time

import pytest

from neurosil.core.errors import ToolError
from neurosil.core.programs import Job, run_job


def has_ended(pid_file):
    for _ in range(50):
        state = subprocess.run(
            ["ps", "-o", "stat=", "-p", pid_file.read_text().strip()], capture_output=True, text=True
        )
        if state.stdout.strip()[:1] in ("", "Z"):
            return True
        time.sleep(0.1)
    return False


def test_a_program_runs_in_its_folder_and_its_failure_shows_its_output(tmp_path):
    finished = run_job(Job(["sh", "-c", "pwd -P; echo $WORD >&2; exit 4"], tmp_path, 10, {"WORD": "broken"}))
    assert finished.output.split("\n")[:2] == [str(tmp_path.resolve()), "broken"]
    with pytest.raises(ToolError, match=r"(?s)sh failed with status 4.*broken"):
        finished.require_success()


def test_the_time_limit_ends_the_program_and_its_children(tmp_path):
    with pytest.raises(ToolError, match="stopped at its time limit"):
        run_job(Job(["sh", "-c", "sleep 60 & echo $! > child; wait"], tmp_path, 0.5))
    assert has_ended(tmp_path / "child")


def test_a_program_dies_with_us_even_if_we_are_killed(tmp_path):
    job = "Job(['sh', '-c', 'echo $$ > child; kill -KILL $PPID; sleep 60'], Path(), 60)"
    code = f"from neurosil.core.programs import *; run_job({job})"
    assert subprocess.run([sys.executable, "-c", code], cwd=tmp_path).returncode == -9
    assert has_ended(tmp_path / "child")
