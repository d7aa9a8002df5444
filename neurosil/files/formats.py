"""The data formats of the field: PROBEN1, the two CMU dialects, and Netteach's signals."""

import re
from collections.abc import Callable, Sequence

from neurosil.core.errors import InputError
from neurosil.core.progress import SILENT, Progress
from neurosil.files.cells import is_number
from neurosil.files.delimited import parse_table
from neurosil.files.reading import table_or_text
from neurosil.files.source import Source
from neurosil.files.table import Table

#: A line number, the inputs, the outputs, and the part that the row belongs to.
type Row = tuple[int, list[str], list[str], str]
PARTS = ("train", "validation", "test")
MAX_FORMAT_CHARACTERS = 32 << 20


def read_data(path: Source, progress: Progress = SILENT, missing: Sequence[str] = ()) -> Table:
    """A table in any format that we read. `missing` are further cells that mean "not measured"."""
    found = table_or_text(path, progress)
    return (_parse(path, found, progress) if isinstance(found, str) else found).without(missing)


def _parse(path: Source, text: str, progress: Progress) -> Table:
    formats: dict[str, Callable[[Source, str], Table]] = {
        r"\A\s*bool_in\s*=": _proben1,
        r"^[ \t]*\$SETUP\b": _cmu,
        r"^[ \t]*\{\s*Network\s*Signals": _netteach,
    }
    for mark, parse in formats.items():
        if re.search(mark, text[:100_000], re.IGNORECASE | re.MULTILINE):
            if (size := len(text) + 10 * text.count("\n")) > MAX_FORMAT_CHARACTERS:
                raise InputError(
                    f"{path} is {size / MAX_FORMAT_CHARACTERS:.1f} times the limit for its format, which is about "
                    f"{MAX_FORMAT_CHARACTERS >> 20} MB. Save it as CSV."
                )
            return parse(path, text)
    return parse_table(path, text, progress)


def _table(path: Source, rows: Sequence[Row], task: str | None) -> Table:
    if not rows:
        raise InputError(f"{path} has no rows.")
    inputs, outputs = len(rows[0][1]), len(rows[0][2])
    for line, x, d, _ in rows:
        if (len(x), len(d)) != (inputs, outputs) or not x:
            raise InputError(
                f"{path}, line {line}: {len(x)} inputs and {len(d)} outputs, "
                f"where the first row has {inputs} and {outputs}."
            )
    names = [f"x{k + 1}" for k in range(inputs)] + (
        ["class"] if task == "classify" else [f"y{k + 1}" for k in range(outputs)]
    )
    columns: list[Sequence[str]] = list(zip(*(x + d for _, x, d, _ in rows), strict=True))
    targets = tuple(range(inputs, len(names)))
    return Table(path, names, False, columns, [row[0] for row in rows], targets, task, [row[3] for row in rows])


def _one_of_n(rows: Sequence[Row], on: str) -> list[Row] | None:
    """Binary outputs as one label: the number of the output that is on, or a lone output itself.

    None if several are on.
    """
    if all(len(d) == 1 for _, _, d, _ in rows):
        return list(rows)
    if all(d.count(on) == 1 for _, _, d, _ in rows):
        return [(line, x, [str(d.index(on) + 1)], part) for line, x, d, part in rows]
    return None


def _proben1(path: Source, text: str) -> Table:
    lines = [(number, line) for number, line in enumerate(text.split("\n"), start=1) if line.strip()]
    header = {
        key.lower(): int(value)
        for _, line in lines[:7]
        for key, value in re.findall(r"(\w+)\s*=\s*([0-9]{1,9})\s*$", line[:200].strip())
    }
    keys = ("bool_in", "real_in", "bool_out", "real_out", "training_examples", "validation_examples", "test_examples")
    if missing := [key for key in keys if key not in header]:
        raise InputError(f"{path} lacks the PROBEN1 header line {missing[0]}=NUMBER.")
    inputs, counts = header["bool_in"] + header["real_in"], [header[key] for key in keys[4:]]
    if sum(counts) != len(lines) - 7:
        raise InputError(f"{path} has {len(lines) - 7} rows, but its header promises {sum(counts)}.")
    rows, width = [], inputs + header["bool_out"] + header["real_out"]
    for (number, line), part in zip(
        lines[7:], (part for part, count in zip(PARTS, counts, strict=True) for _ in range(count)), strict=True
    ):
        cells = line.split()
        if len(cells) != width:
            raise InputError(f"{path}, line {number}: {len(cells)} values, but the header promises {width}.")
        rows.append((number, cells[:inputs], cells[inputs:], part))
    labelled = None if header["real_out"] else _one_of_n(rows, "1")
    return _table(path, labelled or rows, "classify" if labelled else "regress")


def _cmu(path: Source, text: str) -> Table:
    sections = {"$train": "train", "$data": "train", "$validation": "validation", "$test": "test"}
    setup, part, rows = "", None, list[Row]()
    for number, whole in enumerate(text.lower().split("\n"), start=1):
        line = whole.partition(";")[0].strip()
        if line.startswith("$"):
            part = sections.get(line)
        elif part is None:
            setup += "".join(line.split()) + ";"
        elif line and line not in ("[begin]", "[end]"):
            x, _, d = ([cell.strip() for cell in side.split(",") if cell.strip()] for side in line.partition("=>"))
            rows.append((number, x, d, part))
    if re.search(r"protocol:(?!io;)|offset:(?!0;)", setup):
        raise InputError(f"{path} holds sequences. Only PROTOCOL: IO with OFFSET: 0 is read.")
    if "nseries" in setup:
        rows = _series_rows(path, setup, rows)
    for number, x, d, _ in rows:
        for cell in (cell for cell in x + d if cell not in ("+", "-") and not is_number(cell)):
            raise InputError(f"{path}, line {number}: {cell!r} is not a number, + or -.")

    def numbers(cells: list[str]) -> list[str]:
        return [{"+": "1", "-": "-1"}.get(cell, cell) for cell in cells]

    binary = all(d and set(d) <= {"+", "-"} for _, _, d, _ in rows)
    labelled = _one_of_n(rows, "+") if binary else None
    rows = [(number, numbers(x), d if labelled else numbers(d), part) for number, x, d, part in labelled or rows]
    return _table(path, rows, "classify" if labelled else "regress")


def _series_rows(path: Source, setup: str, rows: list[Row]) -> list[Row]:
    """The dialect whose rows are plain, and whose loop says which series are inputs and outputs."""
    series = r"((?:series\[[0-9]{1,6},i\],?)+)"
    loops = re.findall(rf"(\w{{1,40}}):fori=begintoend;?{series}=>{series};", setup)
    if [name for name, _, _ in loops] != ["train"] or setup.count("=>") != 1:
        raise InputError(
            f"{path}: only one loop of the form 'train: for i = begin to end  series[1,i], ... => ...' is read."
        )
    inputs, outputs = ([int(k) - 1 for k in re.findall(r"[0-9]+", side)] for side in loops[0][1:])
    for number, cells, _, _ in rows:
        if min(inputs + outputs) < 0 or len(cells) <= max(inputs + outputs):
            raise InputError(
                f"{path}, line {number}: {len(cells)} values, which are not all the series that the loop reads."
            )
    return [(number, [cells[k] for k in inputs], [cells[k] for k in outputs], part) for number, cells, _, part in rows]


def _netteach(path: Source, text: str) -> Table:
    text, rows = re.sub("%.*", "", text.lower()), list[Row]()
    line, seen = 1, 0
    for sample in re.finditer(r"\{\s*inp\s*:([^{}]*)(\}?)", text):
        line, seen = line + text.count("\n", seen, sample.start()), sample.start()
        inputs, _, rest = sample[1].partition("dest")
        rest = "".join(rest.split()) if "inp" in rest else rest.strip()
        x = inputs.replace(",", " ").split()
        d = x if rest == ":=inp" else rest.removeprefix(":").replace(",", " ").split()
        if not sample[2] or not all(map(is_number, x + d)):
            raise InputError(
                f"{path}, line {line}: a sample is {{Inp: NUMBERS Dest: NUMBERS}} or {{Inp: NUMBERS Dest := Inp}}."
            )
        rows.append((line, x, d, "train"))
    return _table(path, rows, "regress")
