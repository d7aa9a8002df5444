import subprocess
import sys
from pathlib import Path

import pytest

from neurosil import InputError
from neurosil.files.output import LEDGER, write_folder

from support import Notes


def contents(folder):
    return {str(p.relative_to(folder)): p.read_bytes() for p in folder.rglob("*") if p.is_file() and p.name != LEDGER}


def test_a_second_run_replaces_our_files_and_keeps_the_users(tmp_path):
    write_folder(tmp_path, {"a": b"1", "edited": b"1", "old/b": b"1", "shared/c": b"1"})
    for name in ("notes", "shared/mine", "edited"):
        (tmp_path / name).write_bytes(b"mine")
    write_folder(tmp_path, {"a": b"2", "edited": b"2"}, notes := Notes())
    assert contents(tmp_path) == {
        "a": b"2",
        "edited": b"2",
        "edited.edited1": b"mine",
        "notes": b"mine",
        "shared/mine": b"mine",
    }
    assert not (tmp_path / "old").exists()
    assert "edited.edited1" in notes.text


@pytest.mark.parametrize("theirs", ["a", "sub"])
def test_a_file_that_we_did_not_make_is_never_overwritten(tmp_path, theirs):
    (tmp_path / theirs).write_bytes(b"mine")
    with pytest.raises(InputError, match=theirs):
        write_folder(tmp_path, {"first": b"1", "a": b"1", "sub/b": b"1"})
    assert contents(tmp_path) == {theirs: b"mine"}


@pytest.mark.parametrize("earlier", [{}, {"a": b"1", "b": b"1"}])
def test_a_full_disk_leaves_what_was_there(tmp_path, monkeypatch, earlier):
    if earlier:
        write_folder(tmp_path / "out", earlier)
    write = Path.write_bytes

    def full(path, content):
        if path.name == "b":
            raise OSError(28, "No space left on device")
        return write(path, content)

    monkeypatch.setattr(Path, "write_bytes", full)
    with pytest.raises(InputError, match="No space left"):
        write_folder(tmp_path / "out", {"a": b"2", "b": b"2"})
    assert contents(tmp_path) == {f"out/{name}": content for name, content in earlier.items()}


def test_another_commands_files_in_the_folder_stay(tmp_path):
    write_folder(tmp_path, {"model": b"1", "report": b"1"})
    for version in (b"1", b"2"):
        write_folder(tmp_path, {"design": version})
    assert contents(tmp_path) == {"model": b"1", "report": b"1", "design": b"2"}


WRITER = """
import os, subprocess, sys, pathlib
from neurosil.files.output import write_folder
version, moment = sys.argv[1:]

def killed(child, steps):
    if moment == "during":
        child.stdin.write(steps)
        child.stdin.close()
    os.killpg(0, 9)

if moment != "never":
    subprocess.Popen.communicate = killed
write_folder(pathlib.Path("out"), {f"{k % 3}/{k}": version.encode() for k in range(200)})
"""


def writer(folder, version, moment):
    return subprocess.Popen([sys.executable, "-c", WRITER, version, moment], cwd=folder, start_new_session=True)


@pytest.mark.parametrize(("moment", "kept"), [("before", b"old"), ("during", b"new")])
def test_a_kill_leaves_one_whole_version(tmp_path, moment, kept):
    write_folder(tmp_path / "out", {f"{k % 3}/{k}": b"old" for k in range(200)})
    assert writer(tmp_path, "new", moment).wait() == -9
    write_folder(tmp_path / "out", {"later": kept})  # waits for the renames, and clears what the kill left
    assert list(contents(tmp_path / "out").values()) == [kept] * 201


def test_runs_at_once_into_one_folder_leave_one_whole_version(tmp_path):
    assert [run.wait() for run in [writer(tmp_path, version, "never") for version in "ab"]] == [0, 0]
    assert list(contents(tmp_path).values()) in ([b"a"] * 200, [b"b"] * 200)
