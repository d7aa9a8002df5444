"""Any source of rows, known by its content, to a table."""

import io
import zipfile
from dataclasses import replace
from pathlib import Path

from neurosil.core.errors import InputError
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import DAMAGED_ARCHIVE
from neurosil.files import arrays
from neurosil.files.source import InMemory, Source, read_bytes
from neurosil.files.table import Table
from neurosil.files.text import decode
from neurosil.files.wav import is_wav, read_wav
from neurosil.files.workbook import read_workbook

MAX_UNPACKED_TABLE_BYTES = 512 << 20


def table_or_text(source: Source, progress: Progress = SILENT) -> Table | str:
    """A table from Python, a workbook, a WAV or a NumPy file. Anything else is text, for the caller to parse."""
    if isinstance(source, InMemory) and not isinstance(source.content, bytes):
        return source.content if isinstance(source.content, Table) else arrays.from_python(source, source.content)
    file, sheet = source, None
    if isinstance(source, Path) and ".xls" in source.name.lower() and "#" in source.name and not source.exists():
        name, _, sheet = source.name.rpartition("#")
        file = source.with_name(name)
    content = read_bytes(file)
    if is_wav(content):
        samples = read_wav(source, content)[1]
        table = replace(
            arrays.from_python(source, samples), names=[f"channel {k + 1}" for k in range(samples.shape[1])]
        )
        progress.note(table.summary())
        return table
    if not content.startswith((b"\x93NUMPY", b"PK\x03\x04")):
        return decode(source, content)
    if content.startswith(b"PK"):
        try:
            archive = zipfile.ZipFile(io.BytesIO(content))
            if sum(member.file_size for member in archive.infolist()) > MAX_UNPACKED_TABLE_BYTES:
                raise InputError(f"{source} unpacks to more than the limit of {MAX_UNPACKED_TABLE_BYTES >> 20} MB.")
            if "xl/workbook.xml" in archive.namelist():
                return read_workbook(file, content, archive, sheet, progress)
        except InputError:
            raise
        except DAMAGED_ARCHIVE as error:
            raise InputError(f"{source} is damaged, or is not a text file, an .xlsx or an .npz.") from error
        if not all(name.endswith(".npy") for name in archive.namelist()):
            raise InputError(f"{source} is an archive, but not an .xlsx or an .npz. Save the table as one, or as CSV.")
    loaded = arrays.load_arrays(source, content)
    table = arrays.from_archive(source, loaded) if isinstance(loaded, dict) else arrays.from_python(source, loaded)
    progress.note(table.summary())
    return table
