"""Patterns for a memory: rows of +-1 or 0/1, text bitmaps, or a folder of images."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Ints
from neurosil.files import images
from neurosil.files.delimited import parse_table
from neurosil.files.reading import table_or_text
from neurosil.files.source import Source
from neurosil.files.storage import require_table_size
from neurosil.files.table import Table

_MOST_LINES, _MOST_CHARACTERS = 1_000_000, 32 << 20
# Less contrast than this, of 255, is the noise of an empty picture.
_FAINTEST_INK = 16
_INK, _PAPER = set("#Xx*@+\N{FULL BLOCK}"), set(".-_ oO\N{MIDDLE DOT}")


@dataclass(frozen=True)
class Patterns:
    #: One pattern of +-1 per row.
    bits: Ints
    labels: list[str]
    shape: tuple[int, int]


def read_patterns(
    path: Source,
    label_column: str | int | None = None,
    ignore: Sequence[str | int] = (),
    *,
    width: int | None = None,
    progress: Progress = SILENT,
) -> Patterns:
    """Patterns with no name are numbered from 1. Given the `width` of a memory, one more column is taken for names."""
    if isinstance(path, Path) and (path.is_dir() or path.suffix.lower() in images.SUFFIXES):
        return _images(images.image_files(path) if path.is_dir() else [path])
    found = table_or_text(path, progress)
    if isinstance(found, str):
        if found.count("\n") > _MOST_LINES or len(found) > _MOST_CHARACTERS:
            raise InputError(
                f"{path} is past the limit for patterns: {_MOST_LINES:,} lines and {_MOST_CHARACTERS >> 20} MB."
            )
        if pictures := _bitmaps(path, found.split("\n")):
            return pictures
        found = parse_table(path, found, progress)
    return _table_rows(found, label_column, ignore, width)


def _images(files: Sequence[Path]) -> Patterns:
    """The darker half of each picture's own range of greys is ink, and the file's name is the pattern's."""
    pictures: list[Ints] = []
    for file in files:
        grey = images.read_grey(file)
        if pictures and grey.shape != pictures[0].shape:
            (height, width), (first_height, first_width) = grey.shape, pictures[0].shape
            raise InputError(f"{file} is {width}x{height} pixels, but {files[0].name} is {first_width}x{first_height}.")
        require_table_size(file.parent, len(files), grey.size)
        middle = (grey.min() + grey.max()) / 2 if np.ptp(grey) > _FAINTEST_INK else 128
        pictures.append(np.where(grey < middle, 1, -1))
    height, width = pictures[0].shape
    return Patterns(np.reshape(pictures, (len(files), -1)), [file.stem for file in files], (height, width))


def _bitmaps(path: Source, lines: list[str]) -> Patterns | None:
    """Pictures, parted by empty lines or by their names. None if the file holds no pictures."""
    padded, lines = lines, [line.rstrip() for line in lines]
    drawn = sum(len(line) for line in lines if set(line) <= _INK | _PAPER)
    digits = sum(len(line) for line in lines if set(line) <= set("01 "))
    if 2 * max(drawn, digits) < sum(len(line) for line in lines if "1" in line or set(line) & _INK):
        return None
    ink, alphabet = (_INK, _INK | _PAPER) if drawn > digits else ({"1"}, set("01 "))
    picture_lines = [line for line in lines if line and set(line) <= alphabet]
    if not picture_lines:
        return None
    blanks_are_paper = drawn > digits and not any(
        len(line) > 1 and set(line) & _PAPER - {" "} for line in picture_lines
    )
    pictures: list[tuple[int, str, list[str]]] = []
    name, is_open = "", False
    for number, line in enumerate(lines, start=1):
        row = line and padded[number - 1] if blanks_are_paper else line.replace(" ", "")
        # A letter on its own line names a picture, unless a row may be that short.
        if row and set(line) <= alphabet and (len(row) > 1 or blanks_are_paper):
            if not is_open:
                pictures.append((number, name, []))
            pictures[-1][2].append(row)
            name, is_open = "", True
        else:
            name, is_open = line.strip().strip("#%;:").strip(), False
    if not pictures:
        return None
    height = Counter(len(rows) for _, _, rows in pictures).most_common(1)[0][0]
    widths = Counter(len(row) for _, _, rows in pictures for row in rows)
    width = max(widths) if blanks_are_paper else widths.most_common(1)[0][0]
    if drawn <= digits and (len(pictures) == 1 or height == 1 or width > 3 * height):  # a pattern of 0 and 1 per line
        if any(" " in line.strip() for line in picture_lines):
            return None
        pictures = [(start + k, "", [row]) for start, _, rows in pictures for k, row in enumerate(rows)]
        height = 1
    for start, _, rows in pictures:
        if len(rows) != height or not (blanks_are_paper or {len(row) for row in rows} == {width}):
            raise InputError(
                f"{path}, line {start}: this picture is not {height} rows of {width} pixels, as the others are."
            )
    require_table_size(path, len(pictures), height * width)
    bits = np.array(
        [[1 if pixel in ink else -1 for row in rows for pixel in row.ljust(width)] for _, _, rows in pictures]
    )
    named = all(name for _, name, _ in pictures)
    labels = [name if named else str(k) for k, (_, name, _) in enumerate(pictures, start=1)]
    return Patterns(bits, labels, (height, width) if height > 1 else squarest(width))


def _table_rows(
    table: Table, label_column: str | int | None, ignore: Sequence[str | int], width: int | None
) -> Patterns:
    path, ignored = table.path, table.find_all(ignore)
    label_column = table.targets[0] + 1 if label_column is None and table.targets else label_column
    columns = [k for k in range(len(table.names)) if k not in ignored]
    words = [k for k in columns if not table.is_numeric(k)]
    if not words and len(columns) - 1 == width:
        words = [k for k in (columns[0], columns[-1]) if not np.isin(table.numbers(k), (-1, 0, 1)).all()]
    label = table.find(label_column) if label_column is not None else words[0] if len(words) == 1 else None
    columns = [k for k in columns if k != label]
    if 0 < len(stray := [table.names[k] for k in words if k != label]) < len(columns):
        raise InputError(f"{path} has words in the columns {', '.join(stray)}. Give one as --target; --ignore others.")
    if not columns:
        raise InputError(f"{path} holds no patterns: give rows of +-1 or 0/1, or pictures drawn with # and a dot.")
    values = np.column_stack([table.numbers(k) for k in columns])
    low = -1 if (values == -1).sum() > (values == 0).sum() else 0
    for row, k in np.argwhere((values != 1) & (values != low))[:1].tolist():
        cell = table.columns[columns[k]][row]
        raise InputError(
            f"{table.where(columns[k], cell)}: {cell!r} is neither 1 nor {low}. "
            "If this column names the patterns, give it as --target."
        )
    labels = [(label is not None and table.columns[label][k]) or str(k + 1) for k in range(len(values))]
    return Patterns(np.where(values == 1, 1, -1), labels, squarest(len(columns)))


def squarest(count: int) -> tuple[int, int]:
    """Rows carry no shape, so pictures are drawn as near to square as they divide, and upright like a glyph."""
    width = max(k for k in range(1, math.isqrt(count) + 1) if count % k == 0)
    return (count // width, width) if width > 1 else (1, count)
