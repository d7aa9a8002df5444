"""Writing results so that nothing is left half-written and nothing of the user's is lost.

Each folder that we write has a ledger of our files and their hashes. A later run replaces those files, keeps a copy
of any that was edited, and refuses to touch a file that is not listed.
"""

import fcntl
import hashlib
import itertools
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path

from pydantic import Field, ValidationError

from neurosil.core.errors import InputError
from neurosil.core.model import Model
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Record, pack
from neurosil.files import commit
from neurosil.files.source import read_bytes

LEDGER = ".neurosil"
_DESIGN_MARKS = {"design.json", "digital"}
_SCRATCH = ".neurosil-staging-"
#: What `commit` is to do, and to which paths.
type Step = tuple[str, Path] | tuple[str, Path, Path]


class _Ledger(Record):
    files: dict[str, set[str]] = Field(default_factory=dict)
    #: The files and folders that each run wrote together.
    runs: list[set[str]] = Field(default_factory=list)

    @classmethod
    def of(cls, folder: Path) -> _Ledger:
        try:
            return cls.model_validate_json((folder / LEDGER).read_bytes())
        except OSError, ValidationError:
            return cls()

    def text(self) -> bytes:
        files = {name: sorted(hashes) for name, hashes in sorted(self.files.items())}
        return json.dumps({"files": files, "runs": [sorted(run) for run in self.runs]}, indent=1).encode()


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()


@contextmanager
def _writing(target: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise InputError(f"Cannot write {target}: {error.strerror or error}.") from error


def _check_parents(path: Path) -> None:
    nearest = next(parent for parent in path.absolute().parents if parent.exists())
    if not nearest.is_dir():
        raise InputError(f"Cannot write {path}: {nearest} is a file, not a folder.")
    if not os.access(nearest, os.W_OK):
        raise InputError(f"Cannot write {path}: no permission to write in {nearest}.")


def check_folder(folder: Path, files: Mapping[str, bytes | None]) -> None:
    """Refuse if writing `files` would overwrite someone else's. Call it early, with None for contents not yet known."""
    with _writing(folder):
        for name, content in files.items():
            path = folder / name
            _check_parents(path)
            ours = path.is_file() and (path.name in _Ledger.of(path.parent).files or path.read_bytes() == content)
            if os.path.lexists(path) and not ours:
                raise InputError(f"{path} exists, and neurosil did not write it there. Move it, or choose another -o.")


@contextmanager
def _staging(target: Path) -> Iterator[tuple[Path, int]]:
    """A scratch folder in the target or, if that is no folder yet, beside it; and a lock that keeps other runs out."""
    target.absolute().parent.mkdir(parents=True, exist_ok=True)
    while True:
        home = target if target.is_dir() else target.parent
        lock = os.open(home, os.O_RDONLY)
        try:
            with suppress(OSError):  # some network file systems have no locks
                fcntl.flock(lock, fcntl.LOCK_EX)
                for left in home.glob(f"{_SCRATCH}*"):  # by a run that was killed
                    shutil.rmtree(left, ignore_errors=True)
            if home == target or not target.is_dir():  # else another run made it while this one waited
                with tempfile.TemporaryDirectory(prefix=_SCRATCH, dir=home) as scratch:
                    yield Path(scratch), lock
                return
        finally:
            os.close(lock)


def write_folder(folder: Path, files: Mapping[str, bytes], progress: Progress = SILENT, *, amend: bool = False) -> None:
    """The folder gets all the files or none of them, even if the command is killed.

    With `amend`, they join the run that wrote a design there: its other files stay, and the next run replaces all.
    """
    with _writing(folder):
        _check_parents(folder / LEDGER)
    with _writing(folder), _staging(folder) as (scratch, lock):
        check_folder(folder, files)
        staged = scratch / "new"
        for name, content in files.items():
            (staged / name).parent.mkdir(parents=True, exist_ok=True)
            (staged / name).write_bytes(content)
        _write_ledgers(staged)
        if folder.exists():
            _commit(list(_merge(staged, folder, progress, amend)), lock)
        else:
            staged.rename(folder)


def _commit(steps: list[Step], lock: int) -> None:
    argv = [sys.executable, "-I", "-S", commit.__file__]
    child = subprocess.Popen(
        argv, stdin=subprocess.PIPE, stderr=subprocess.PIPE, pass_fds=[lock], start_new_session=True
    )
    try:
        problem = child.communicate(json.dumps(steps, default=str).encode())[1]
    finally:
        # After an interrupt too: the staged files must stay until it is done.
        with suppress(OSError), child:
            pass
        child.wait()
    if child.returncode:
        raise OSError(problem.decode(errors="replace").strip())


def _write_ledgers(folder: Path) -> None:
    entries = list(folder.iterdir())
    files = {path.name: {_digest(path.read_bytes())} for path in entries if path.is_file()}
    (folder / LEDGER).write_bytes(_Ledger(files=files, runs=[{path.name for path in entries}]).text())
    for path in entries:
        if path.is_dir():
            _write_ledgers(path)


def _merge(staged: Path, folder: Path, progress: Progress, amend: bool) -> Iterator[Step]:
    """The steps that move the staged files in. Nothing in `folder` changes yet."""
    if not folder.exists():
        yield "move", staged, folder
        return

    def ledger(stage: str, files: dict[str, set[str]], runs: list[set[str]]) -> Step:
        (staged / f"{LEDGER}.{stage}").write_bytes(_Ledger(files=files, runs=runs).text())
        return "move", staged / f"{LEDGER}.{stage}", folder / LEDGER

    old, new = _Ledger.of(folder), _Ledger.of(staged)
    (names,) = new.runs
    for name, hashes in new.files.items():
        path = folder / name
        if path.exists() and _digest(path.read_bytes()) not in hashes | old.files.get(name, set()):
            copy = next(p for k in itertools.count(1) if not os.path.lexists(p := folder / f"{name}.edited{k}"))
            yield "move", path, copy
            progress.note(f"{path} had been edited. That version is kept as {copy.name}.")
    # Until all is in place the ledger owns both versions, so that a run can be repeated after a power cut.
    both = old.files | {name: old.files.get(name, set()) | new.files[name] for name in new.files}
    yield ledger("during", both, [*old.runs, names])
    for name in names - set(new.files):
        yield from _merge(staged / name, folder / name, progress, amend)
    for name in new.files:
        yield "move", staged / name, folder / name
    if amend:
        names = names.union(*(run for run in old.runs if run & _DESIGN_MARKS))
    # The rest of a run that this one partly replaces would pass for our results. Other runs' files are none of our
    # business.
    stale = {name for run in old.runs if run & names for name in run} - names
    yield from _removals(folder, stale, old)
    files = {name: hashes for name, hashes in old.files.items() if name not in stale} | new.files
    yield ledger("after", files, [*(run for run in old.runs if not run & names), names])


def _removals(folder: Path, names: set[str], ledger: _Ledger) -> Iterator[Step]:
    """Only our own files go, and only if they were not edited."""
    for path in [path for path in folder.iterdir() if path.name in names and not path.is_symlink()]:
        if path.is_dir():
            inner = _Ledger.of(path)
            steps = list(_removals(path, set().union(*inner.runs), inner))
            if set(path.iterdir()) - {step[1] for step in steps} == {path / LEDGER}:
                steps += [("delete", path / LEDGER), ("rmdir", path)]
            yield from steps
        elif _digest(path.read_bytes()) in ledger.files.get(path.name, ()):
            yield "delete", path


def _is_onnx(path: Path) -> bool:
    return path.suffix.lower() == ".onnx"


def check_model_path(path: Path) -> None:
    with _writing(path):
        _check_parents(path)
    if os.path.lexists(path):
        try:
            if _is_onnx(path):
                from neurosil.exchange.onnx_export import require_our_export

                require_our_export(read_bytes(path))
            else:
                Model.load(path)
        except InputError:
            raise InputError(f"{path} exists and is not a neurosil model. Move it, or choose another -o.") from None


def write_model(path: Path, model: Model) -> None:
    """As ONNX, if the name says so."""
    check_model_path(path)
    if _is_onnx(path):
        from neurosil.exchange.onnx_export import write_onnx  # slow to import

        content = write_onnx(model)
    else:
        content = pack(model)
    with _writing(path), _staging(path) as (scratch, _):
        (scratch / "new").write_bytes(content)
        (scratch / "new").replace(path)
