"""Sharing out tasks: in this process, over the cores through joblib, or on a Dask cluster.

A task carries all that it needs and gets one thread for its linear algebra, so its result is the same anywhere.
"""

import hashlib
import os
import pickle
import queue
import shutil
import signal
import tempfile
import threading
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, CancelledError
from contextlib import ExitStack, contextmanager
from functools import cache, partial
from importlib import resources
from pathlib import Path
from typing import Any, Self

from pydantic import Field, field_validator, model_validator
from threadpoolctl import threadpool_limits

from neurosil.core import programs
from neurosil.core.errors import NeurosilError, ToolError
from neurosil.core.records import Record

type Task[R] = Callable[[], R]
#: Takes the next task to start, with its number; or None if there is no more.
type _Feed = Callable[[], tuple[int, Task[Any]] | None]

#: About what a new process takes to import the numerical libraries. Workers start only if they save more.
START_S = 2.5
_CONNECT_S, _FIRST_WORKER_S, _NEXT_WORKER_S, _WATCH_S = 5.0, 20.0, 120.0, 0.2
_DIED = object()
# MyHDL converts through global state, so the threads of one Dask worker must take turns.
_TURN = threading.Lock()


class WorkerOptions(Record):
    #: Cores to use. None is all.
    jobs: int | None = Field(default=None, ge=1, le=1024)
    scheduler: str | None = Field(default=None, min_length=1)

    @field_validator("jobs", mode="before")
    @classmethod
    def _as_in_joblib(cls, jobs: Any) -> Any:
        return None if jobs == -1 else jobs

    @model_validator(mode="after")
    def _one_place(self) -> Self:
        if self.jobs and self.scheduler:
            raise ValueError("give --jobs for this machine or --scheduler for a cluster, not both")
        return self


@cache
def code_version() -> str:
    """A hash of neurosil's source, which can change while its version number stands still."""
    root, digest = str(resources.files("neurosil")), hashlib.sha256()
    files = [Path(folder, name) for folder, _, names in os.walk(root, followlinks=True) for name in names]
    for path in sorted(path for path in files if path.suffix in (".py", ".txt")):
        digest.update(path.read_bytes())
    return digest.hexdigest()


def _run[R](task: Task[R], cores: int) -> R:
    with threadpool_limits(1), programs.on_cores(cores):
        return task()


def _run_numbered[R](number: int, task: Task[R], cores: int) -> tuple[int, R]:
    return number, _run(task, cores)


def _run_sent(pickled: bytes, version: str) -> Any:
    if version != code_version():
        raise ToolError("A worker of the cluster has another version of neurosil. Install the same one everywhere.")
    with _TURN:
        return _run(pickle.loads(pickled), 1)


def _serve(parent: int, scratch: str) -> None:
    """Prepare a joblib worker. Left to itself it would outlive a parent that was killed."""

    def watch() -> None:
        while os.getppid() == parent:
            time.sleep(_WATCH_S)
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)  # the parent stops us
    tempfile.tempdir = scratch
    threading.Thread(target=watch, daemon=True).start()


class _Cores:
    """joblib's processes, which last from their first task until `stack` closes."""

    def __init__(self, jobs: int | None, stack: ExitStack) -> None:
        from joblib import cpu_count  # it knows a container's quota
        from joblib.externals.loky import get_reusable_executor

        self.jobs, self.size = jobs or cpu_count(), 2
        self.scratch = stack.enter_context(tempfile.TemporaryDirectory(prefix="neurosil-", ignore_cleanup_errors=True))
        stack.callback(lambda: get_reusable_executor(reuse=True).shutdown(kill_workers=True))

    def run(self, feed: _Feed, count: int) -> Iterator[tuple[int, Any]]:
        import joblib

        self.size, running = max(self.size, min(self.jobs, count)), set[int]()

        def calls() -> Iterator[Any]:
            for number, task in iter(feed, None):
                running.add(number)
                yield joblib.delayed(_run_numbered)(number, task, max(1, self.jobs // count))

        while True:
            with joblib.parallel_config(
                "loky", inner_max_num_threads=1, initializer=_serve, initargs=(os.getpid(), self.scratch)
            ):
                pool = joblib.Parallel(self.size, return_as="generator_unordered", batch_size=1, max_nbytes=None)
            try:
                for number, result in pool(calls()):
                    running.remove(number)
                    yield number, result
                return
            except BrokenExecutor:  # one death ends all the workers, and joblib cannot tell whose task it was
                yield from ((number, _DIED) for number in sorted(running))
                running.clear()


class _Cluster:
    def __init__(self, address: str, stack: ExitStack) -> None:
        try:
            import distributed
        except ImportError as error:
            raise ToolError("--scheduler needs Dask. Install it: pip install distributed.") from error
        self.address = address
        try:
            self.client = stack.enter_context(distributed.Client(address, timeout=_CONNECT_S, set_as_default=False))
        except (OSError, ValueError, TypeError) as error:
            raise ToolError(f"Cannot reach a Dask scheduler at {address}: {str(error).splitlines()[0]}") from error
        with self._as_tool_errors():
            self._count_workers(_FIRST_WORKER_S)
            self.client.run(_run_sent, pickle.dumps(int), code_version())

    @contextmanager
    def _as_tool_errors(self) -> Iterator[None]:
        try:
            yield
        except NeurosilError:
            raise
        except ImportError as error:
            raise ToolError(
                f"The cluster at {self.address} lacks a package: {error}. Install neurosil there."
            ) from error
        except (OSError, CancelledError) as error:
            raise ToolError(f"Lost the Dask scheduler at {self.address}: {error}") from error

    def _count_workers(self, patience_s: float) -> int:
        deadline = time.monotonic() + patience_s
        while not (count := len(self.client.nthreads())):
            if time.monotonic() > deadline:
                raise ToolError(f"The Dask scheduler at {self.address} has had no worker for {patience_s:g} s.")
            time.sleep(_WATCH_S)
        return count

    def run(self, feed: _Feed, count: int) -> Iterator[tuple[int, Any]]:
        import cloudpickle
        import distributed

        running, ended = dict[str, tuple[int, Any]](), queue.SimpleQueue[Any]()
        while True:
            with self._as_tool_errors():
                # Each task holds its own rows, so only a few wait at the scheduler.
                room = 2 * self._count_workers(_NEXT_WORKER_S)
                while len(running) < room and (fed := feed()):
                    sent = self.client.submit(_run_sent, cloudpickle.dumps(fed[1]), code_version(), pure=False)
                    running[sent.key] = fed[0], sent
                    sent.add_done_callback(ended.put)
                if not running:
                    return
                try:
                    number, future = running.pop(ended.get(timeout=_CONNECT_S).key)
                    result = future.result()
                except queue.Empty:
                    continue
                except distributed.KilledWorker:
                    result = _DIED
            yield number, result


class Workers:
    """Where tasks run. Use it in a `with`, at whose end no worker of ours is left."""

    def __init__(self, options: WorkerOptions) -> None:
        self._options, self._stack = options, ExitStack()
        self._pool: _Cores | _Cluster | None = None

    def __enter__(self) -> Self:
        with ExitStack() as stack:
            if self._options.scheduler:
                self._pool = _Cluster(self._options.scheduler, stack)
            elif self._options.jobs:
                stack.enter_context(programs.on_cores(self._jobs))
            self._stack = stack.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._stack.close()
        self._pool = None

    @property
    def _jobs(self) -> int:
        return self._options.jobs or programs.cores()

    def _starts_for(self, count: int, seconds: float) -> bool:
        if self._pool is None and seconds * (1 - 1 / min(self._jobs, count)) > START_S:
            self._pool = _Cores(self._options.jobs, self._stack)
        return self._pool is not None

    def run[R](
        self,
        tasks: Sequence[Task[R]],
        *,
        expected_s: float = 0.0,
        enough: Callable[[], bool] = lambda: False,
        lost: Callable[[ToolError], R] | None = None,
    ) -> Iterator[tuple[int, R]]:
        """Each task's place in `tasks` and its result, as it ends. No more start once there is `enough`.

        Tasks run here until `expected_s`, or their pace so far, shows that workers would pay. Those whose worker died
        are tried again, the last time alone. One that dies then too is an error, unless `lost` makes a result of that.
        """
        waiting, began = deque(range(len(tasks))), time.monotonic()
        while waiting and not enough() and not self._starts_for(len(waiting), expected_s):
            number = waiting.popleft()
            yield number, _run(tasks[number], self._jobs)
            expected_s = (time.monotonic() - began) / (number + 1) * len(waiting)

        def feed(numbers: deque[int]) -> tuple[int, Task[R]] | None:
            return (numbers[0], tasks[numbers.popleft()]) if numbers and not enough() else None

        for alone in (False, False, True):
            groups, waiting = [deque([number]) for number in waiting] if alone else [waiting], deque()
            for group in groups:
                if not (group and self._pool):
                    continue
                for number, result in self._pool.run(partial(feed, group), len(group)):
                    if result is _DIED:
                        waiting.append(number)
                    else:
                        yield number, result
        for number in waiting:
            error = ToolError("The worker died each time that it ran this task, perhaps for lack of memory.")
            if lost is None:
                raise error
            yield number, lost(error)


#: Runs every task in the calling process.
HERE = Workers(WorkerOptions(jobs=1))
