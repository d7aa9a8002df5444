"""ROM and RAM, written as Verilog arrays with initial values.

MyHDL would make a ROM a `case` statement, which Icarus searches entry by entry on every clock, and which hides
the weights from a reader. Synthesis infers block RAM from these forms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from myhdl import always, always_comb, block

from neurosil.digital.blocks.signals import Instances, Wire, counter, flag
from neurosil.digital.program import Layout

Rows: TypeAlias = Sequence[tuple[Sequence[int], str]]


@dataclass
class _Deferred:
    """Verilog that is put together during conversion, since only then do signals have their names."""

    write: Callable[[], str]

    def __str__(self) -> str:
        return self.write()


def _literal(value: int, field: Wire) -> str:
    if field.min is None or field.min == 0:
        return f"{len(field)}'d{int(value)}"
    return f"{'-' if value < 0 else ''}{len(field)}'sd{abs(value)}"


def _joined(parts: Sequence[str]) -> str:
    return parts[0] if len(parts) == 1 else "{" + ", ".join(parts) + "}"


@block
def rom(address: Wire, fields: tuple[Wire, ...], *, label: str, rows: Rows, clk: Wire = None) -> Instances:
    """The fields take the values of rows[address]: one clock later, or with no `clk` at once.

    Each row comes with a note, which becomes its comment.
    """
    address.read = True
    for field in fields:
        field.driven = "wire" if clk is None else "reg"

    def verilog() -> str:
        word = _joined([str(field) for field in fields])
        lines = [f"reg [{sum(map(len, fields)) - 1}:0] {label} [0:{len(rows) - 1}];", "initial begin"]
        for k, (values, note) in enumerate(rows):
            literals = _joined([_literal(value, field) for value, field in zip(values, fields, strict=True)])
            lines.append(f"    {label}[{k}] = {literals};" + (f"  // {note}" if note else ""))
        read = f"assign {word} =" if clk is None else f"always @(posedge {clk}) {word} <="
        return "\n".join([*lines, "end", f"{read} {label}[{address}];"])

    text = _Deferred(verilog)  # noqa: F841 - MyHDL finds it by name
    rom.verilog_code = "$text"

    @always(address if clk is None else clk.posedge)
    def read() -> None:
        for field, value in zip(fields, rows[min(int(address), len(rows) - 1)][0], strict=True):
            field.next = value

    return read


@block
def ram(clk: Wire, write: Wire, write_at: Wire, data: Wire, read_at: Wire, q: Wire, *, depth: int) -> Instances:
    """One write port and one clocked read port. It starts as zeros, since an unknown times a zero weight is unknown."""
    for port in (write, write_at, data, read_at):
        port.read = True
    q.driven = "reg"

    def verilog() -> str:
        words = f"{write}_words"
        return (
            f"reg [{len(q) - 1}:0] {words} [0:{depth - 1}];\n"
            f"integer {words}_k;\n"
            f"initial for ({words}_k = 0; {words}_k < {depth}; {words}_k = {words}_k + 1) {words}[{words}_k] = 0;\n"
            f"always @(posedge {clk}) begin\n"
            f"    if ({write}) {words}[{write_at}] <= {data};\n"
            f"    {q} <= {words}[{read_at}];\n"
            "end"
        )

    text = _Deferred(verilog)  # noqa: F841 - MyHDL finds it by name
    ram.verilog_code = "$text"
    stored: dict[int, int] = {}

    @always(clk.posedge)
    def access() -> None:
        q.next = stored.get(int(read_at), 0)
        if write:
            stored[int(write_at)] = int(data)

    return access


@dataclass
class Place:
    """A word of working memory: each sample of a batch has its own copy of every address."""

    address: Wire
    sample: Wire


@block
def _bank(
    clk: Wire, write: Wire, lane: Wire, write_at: Wire, data: Wire, read_at: Wire, q: Wire, *, own: int, depth: int
) -> Instances:
    chosen = flag()

    @always_comb
    def decode() -> None:
        chosen.next = write and lane == own

    return decode, ram(clk, chosen, write_at, data, read_at, q, depth=depth)


@block
def working_memory(
    clk: Wire,
    write: Wire,
    to: Place,
    data: Wire,
    source: Place,
    word: Wire,
    row: list[Wire],
    *,
    layout: Layout,
    rows: int,
    batch: int,
) -> Instances:
    """One clock after `source` is set, `word` is that word and `row` is all the words of its row."""
    if layout.lanes == batch == 1:
        return ram(clk, write, to.address, data, source.address, word, depth=rows)

    lane_bits, lane_mask, depth = layout.lane_bits, (1 << layout.lane_bits) - 1, rows * batch
    write_at, read_at = counter(depth - 1), counter(depth - 1)
    write_lane, read_lane = counter(lane_mask), counter(lane_mask)

    @always_comb
    def locate_write() -> None:
        write_at.next = (to.address >> lane_bits) * batch + to.sample
        write_lane.next = to.address & lane_mask

    @always_comb
    def locate_read() -> None:
        read_at.next = (source.address >> lane_bits) * batch + source.sample

    if layout.lanes == 1:
        return locate_write, locate_read, ram(clk, write, write_at, data, read_at, word, depth=depth)

    @always(clk.posedge)
    def remember_lane() -> None:
        read_lane.next = source.address & lane_mask

    @always_comb
    def select() -> None:
        word.next = row[read_lane]

    banks = [_bank(clk, write, write_lane, write_at, data, read_at, q, own=k, depth=depth) for k, q in enumerate(row)]
    return locate_write, locate_read, remember_lane, select, banks
