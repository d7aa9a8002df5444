"""Writing results so that nothing is left half-written and nothing of the user's is lost.

Each folder that we write has a ledger of our files and their hashes. A later run replaces those files, keeps a copy
of any that was edited, and refuses to touch a file that is not listed.
"""

import hashlib
import itertools
import json
import os
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path

from pydantic import Field, ValidationError

from neurosil.core.errors import InputError
from neurosil.core.model import Model
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Record, pack

LEDGER = ".neurosil"


class _Ledger(Record):
    files: dict[str, set[str]] = Field(default_factory=dict)
    #: The files and folders that each run wrote together.
    runs: list[set[str]] = Field(default_factory=list)

    @classmethod
    def of(cls, folder: Path) -> "_Ledger":
        try:
            return cls.model_validate_json((folder / LEDGER).read_bytes())
        except (OSError, ValidationError):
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


def write_folder(folder: Path, files: Mapping[str, bytes], progress: Progress = SILENT) -> None:
    """A new folder appears whole. In an old one each file is replaced whole, once all are ready."""
    check_folder(folder, files)
    with _writing(folder):
        folder.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(
            prefix=".neurosil-", dir=folder if folder.exists() else folder.parent
        ) as scratch:
            staged = Path(scratch, "new")
            for name, content in files.items():
                (staged / name).parent.mkdir(parents=True, exist_ok=True)
                (staged / name).write_bytes(content)
            _write_ledgers(staged)
            _merge(staged, folder, progress)


def _write_ledgers(folder: Path) -> None:
    entries = list(folder.iterdir())
    files = {path.name: {_digest(path.read_bytes())} for path in entries if path.is_file()}
    (folder / LEDGER).write_bytes(_Ledger(files=files, runs=[{path.name for path in entries}]).text())
    for path in entries:
        if path.is_dir():
            _write_ledgers(path)


def _merge(staged: Path, folder: Path, progress: Progress) -> None:
    if not folder.exists():
        staged.rename(folder)
        return

    def keep_ledger(files: dict[str, set[str]], runs: list[set[str]]) -> None:
        (staged / LEDGER).write_bytes(_Ledger(files=files, runs=runs).text())
        (staged / LEDGER).replace(folder / LEDGER)

    old, new = _Ledger.of(folder), _Ledger.of(staged)
    (names,) = new.runs
    for name, hashes in new.files.items():
        path = folder / name
        if path.exists() and _digest(path.read_bytes()) not in hashes | old.files.get(name, set()):
            copy = next(p for k in itertools.count(1) if not os.path.lexists(p := folder / f"{name}.edited{k}"))
            path.rename(copy)
            progress.note(f"{path} had been edited. That version is kept as {copy.name}.")
    # Until all is in place the ledger owns both versions, so that an interrupted run can be repeated.
    keep_ledger(
        old.files | {name: old.files.get(name, set()) | new.files[name] for name in new.files}, [*old.runs, names]
    )
    for name in names - set(new.files):
        _merge(staged / name, folder / name, progress)
    for name in new.files:
        (staged / name).replace(folder / name)
    # The rest of a run that this one partly replaces would pass for our results. Other runs' files are none of our
    # business.
    stale = {name for run in old.runs if run & names for name in run} - names
    _remove(folder, stale, old)
    files = {name: hashes for name, hashes in old.files.items() if name not in stale} | new.files
    keep_ledger(files, [*(run for run in old.runs if not run & names), names])


def _remove(folder: Path, names: set[str], ledger: _Ledger) -> None:
    """Only our own files go, and only if they were not edited."""
    for path in [path for path in folder.iterdir() if path.name in names and not path.is_symlink()]:
        if path.is_dir():
            inner = _Ledger.of(path)
            _remove(path, set().union(*inner.runs), inner)
            if [entry.name for entry in path.iterdir()] == [LEDGER]:
                (path / LEDGER).unlink()
                path.rmdir()
        elif _digest(path.read_bytes()) in ledger.files.get(path.name, ()):
            path.unlink()


def check_model_path(path: Path) -> None:
    with _writing(path):
        _check_parents(path)
    if os.path.lexists(path):
        try:
            Model.load(path)
        except InputError:
            raise InputError(f"{path} exists and is not a neurosil model. Move it, or choose another -o.") from None


def write_model(path: Path, model: Model) -> None:
    check_model_path(path)
    with _writing(path):
        path.absolute().parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(prefix=".neurosil-", dir=path.parent) as scratch:
            staged = Path(scratch, path.name)
            staged.write_bytes(pack(model))
            staged.replace(path)
