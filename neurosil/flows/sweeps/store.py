"""Running a sweep's tasks, and keeping each result under a name that all its inputs decide."""

import hashlib
import tempfile
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, cached_property, partial
from importlib.metadata import version
from pathlib import Path
from typing import Any, Self

from neurosil.core.errors import InputError, NeurosilError
from neurosil.core.parallel import HERE, Workers, code_version
from neurosil.core.progress import Progress
from neurosil.core.records import Record, pack, unpack

FOLDER = ".neurosil-sweep"
_LIBRARIES = ("numpy", "scipy", "scikit-learn", "alkaid", "myhdl")


@dataclass(frozen=True)
class Failure:
    cause: str
    exit_status: int

    @classmethod
    def of(cls, error: Exception) -> Self:
        if isinstance(error, NeurosilError):
            return cls(str(error), error.exit_status)
        if isinstance(error, MemoryError):
            return cls("There is not enough memory for it.", 3)
        return cls(f"A fault in neurosil: {error!r}. The point's own command shows where.", 3)


@cache
def _versions() -> str:
    return " ".join([code_version(), *map(version, _LIBRARIES)])


@dataclass(frozen=True, eq=False)
class Work[R: Record]:
    function: Callable[..., R]
    arguments: tuple[Any, ...]
    #: Text that differs whenever the arguments do.
    identity: str

    @cached_property
    def key(self) -> str:
        return hashlib.sha256(ascii([_versions(), self.function.__qualname__, self.identity]).encode()).hexdigest()[:32]


def _attempt[R: Record](function: Callable[..., R], *arguments: Any) -> R | Failure:
    try:
        return function(*arguments)
    except Exception as error:  # whatever stops one point must not stop the others
        return Failure.of(error)


@dataclass
class Store:
    folder: Path
    workers: Workers
    progress: Progress
    #: Results that an earlier run left.
    reused: int = 0

    def results[R: Record](
        self, kind: type[R], works: Iterable[Work[R]], task: str, each_s: float
    ) -> dict[str, R | Failure]:
        """By key. A failure is not kept, since its cause may pass. `each_s` is a guess at the time of one."""
        found, missing = dict[str, R | Failure](), list[Work[R]]()
        for key, work in {work.key: work for work in works}.items():
            try:
                found[key] = unpack(kind, self.folder / key)
            except InputError:
                missing.append(work)
        self.reused += len(found)
        total, tasks = len(found) + len(missing), [partial(_attempt, w.function, *w.arguments) for w in missing]
        if missing:
            self.progress.step(task, len(found), total)
        for k, result in self.workers.run(tasks, expected_s=each_s * len(tasks), lost=Failure.of):
            found[missing[k].key] = result
            if not isinstance(result, Failure):
                self._keep(missing[k].key, result)
            self.progress.step(task, len(found), total)
        return found

    def here[R: Record](self, function: Callable[..., R], *arguments: Any) -> R | Failure:
        """For work that reads this machine's files. It is not kept."""
        [(_, result)] = HERE.run([partial(_attempt, function, *arguments)])
        return result

    def _keep(self, key: str, result: Record) -> None:
        """A file that a power cut leaves short fails its checksum, and is made again."""
        try:
            self.folder.mkdir(parents=True, exist_ok=True)
            with tempfile.TemporaryDirectory(prefix="unfinished-", dir=self.folder) as scratch:
                Path(scratch, key).write_bytes(pack(result))
                Path(scratch, key).replace(self.folder / key)
        except OSError as error:
            raise InputError(f"Cannot write in {self.folder}: {error.strerror or error}.") from error
