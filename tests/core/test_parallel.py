import os
import socket
import sys
from functools import partial

import pytest

from neurosil.core import parallel, programs
from neurosil.core.errors import ToolError
from neurosil.core.parallel import WorkerOptions, Workers


def run(tasks, jobs=None, scheduler=None, **options):
    with Workers(WorkerOptions(jobs=jobs, scheduler=scheduler)) as workers:
        return dict(workers.run(tasks, **options))


def test_a_short_job_starts_no_worker_and_keeps_to_its_cores():
    assert run([os.getpid, programs.cores], jobs=3) == {0: os.getpid(), 1: 3}


def test_no_task_starts_once_there_is_enough():
    done = []
    assert len(run([partial(done.append, k) for k in range(9)], enough=lambda: len(done) == 4)) == 4


def test_a_task_that_kills_its_worker_is_the_only_one_lost_and_no_worker_is_left():
    found = run([partial(os._exit, 1), os.getpid], jobs=2, expected_s=100, lost=str)
    assert "worker died" in found[0]
    assert found[1] != os.getpid()
    with pytest.raises(ProcessLookupError):
        os.kill(found[1], 0)


def test_a_scheduler_that_does_not_answer_is_a_tool_error(monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr(parallel, "_CONNECT_S", 0.2)
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(ToolError, match=r"Cannot reach a Dask scheduler at tcp://127\.0\.0\.1"):
            run([int], scheduler=f"tcp://127.0.0.1:{deaf.getsockname()[1]}")


def test_the_missing_extra_is_named(monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(ToolError, match="pip install distributed"):
        run([int], scheduler="unused")


def test_a_worker_with_other_code_refuses_the_task():
    with pytest.raises(ToolError, match="another version of neurosil"):
        parallel._run_sent(b"", "another hash")
