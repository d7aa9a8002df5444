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
    folders: set[str] = Field(default_factory=set)

    @classmethod
    def of(cls, folder: Path) -> "_Ledger":
        try:
            return cls.model_validate_json((folder / LEDGER).read_bytes())
        except (OSError, ValidationError):
            return cls()

    def text(self) -> bytes:
        files = {name: sorted(hashes) for name, hashes in sorted(self.files.items())}
        return json.dumps({"files": files, "folders": sorted(self.folders)}, indent=1).encode()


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


def write_folder(
    folder: Path, files: Mapping[str, bytes], progress: Progress = SILENT, *, keep_others: bool = False
) -> None:
    """A new folder appears whole. In an old one each file is replaced whole, once all are ready.

    What an earlier run wrote there is removed, unless we `keep_others`.
    """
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
            _merge(staged, folder, progress, keep_others)


def _write_ledgers(folder: Path) -> None:
    entries = list(folder.iterdir())
    files = {path.name: {_digest(path.read_bytes())} for path in entries if path.is_file()}
    ledger = _Ledger(files=files, folders={path.name for path in entries if path.is_dir()})
    (folder / LEDGER).write_bytes(ledger.text())
    for name in ledger.folders:
        _write_ledgers(folder / name)


def _merge(staged: Path, folder: Path, progress: Progress, keep_others: bool) -> None:
    if not folder.exists():
        staged.rename(folder)
        return
    old, new = _Ledger.of(folder), _Ledger.of(staged)
    for name, hashes in new.files.items():
        path = folder / name
        if path.exists() and _digest(path.read_bytes()) not in hashes | old.files.get(name, set()):
            copy = next(p for k in itertools.count(1) if not os.path.lexists(p := folder / f"{name}.edited{k}"))
            path.rename(copy)
            progress.note(f"{path} had been edited. That version is kept as {copy.name}.")
    # Until all is in place the ledger owns both versions, so that an interrupted run can be repeated.
    files = {name: old.files.get(name, set()) | new.files.get(name, set()) for name in old.files | new.files}
    (staged / "both").write_bytes(_Ledger(files=files, folders=old.folders | new.folders).text())
    (staged / "both").replace(folder / LEDGER)
    for name in new.folders:
        _merge(staged / name, folder / name, progress, keep_others)
    for name in new.files:
        (staged / name).replace(folder / name)
    if not keep_others:
        _remove_stale(folder, old, new)
        (staged / LEDGER).replace(folder / LEDGER)


def _remove_stale(folder: Path, old: _Ledger, new: _Ledger) -> None:
    """Our unedited files from an earlier run would pass for results of this one."""
    for path in list(folder.iterdir()):
        if path.is_symlink() or path.name in new.files or path.name in new.folders:
            continue
        if path.is_file() and path.name in old.files and _digest(path.read_bytes()) in old.files[path.name]:
            path.unlink()
        elif path.is_dir() and path.name in old.folders:
            _remove_stale(path, _Ledger.of(path), _Ledger())
            if [entry.name for entry in path.iterdir()] == [LEDGER]:
                (path / LEDGER).unlink()
                path.rmdir()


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
