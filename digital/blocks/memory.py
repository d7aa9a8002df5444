"""ROM and RAM, written as Verilog arrays with initial values.

MyHDL would make a ROM a `case` statement, which Icarus searches entry by entry on every clock, and which hides
the weights from a reader. Synthesis infers block RAM from these forms.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

from myhdl import always, always_comb, block

from neurosil.digital.blocks.signals import Instances, Wire, counter, flag
from neurosil.digital.program import Layout

type Rows = Sequence[tuple[Sequence[int], str]]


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


@dataclass
class Write:
    enable: Wire
    address: Wire
    data: Wire


@block
def rom(
    address: Wire, fields: tuple[Wire, ...], *, label: str, rows: Rows, clk: Wire = None, write: Write | None = None
) -> Instances:
    """The fields take the values of rows[address]: one clock later, or with no `clk` at once.

    Each row comes with a note, which becomes its comment. With `write`, the rows are only what it holds at first.
    """
    for port in (address, *(vars(write).values() if write else ())):
        port.read = True
    for field in fields:
        field.driven = "wire" if clk is None else "reg"

    def verilog() -> str:
        word = _joined([str(field) for field in fields])
        lines = [f"reg [{sum(map(len, fields)) - 1}:0] {label} [0:{len(rows) - 1}];", "initial begin"]
        for k, (values, note) in enumerate(rows):
            literals = _joined([_literal(value, field) for value, field in zip(values, fields, strict=True)])
            lines.append(f"    {label}[{k}] = {literals};" + (f"  // {note}" if note else ""))
        read = f"assign {word} =" if clk is None else f"always @(posedge {clk}) {word} <="
        lines += ["end", f"{read} {label}[{address}];"]
        if write:
            lines.append(f"always @(posedge {clk}) if ({write.enable}) {label}[{write.address}] <= {write.data};")
        return "\n".join(lines)

    text = _Deferred(verilog)  # noqa: F841 - MyHDL finds it by name
    rom.verilog_code = "$text"

    written: dict[int, Sequence[int]] = {}

    def store() -> None:
        if write and write.enable:
            written[int(write.address)] = (int(write.data),)

    @always(address if clk is None else clk.posedge)
    def read() -> None:
        at = min(int(address), len(rows) - 1)
        for field, value in zip(fields, written.get(at, rows[at][0]), strict=True):
            field.next = value
        store()

    return read


@block
def zeros(wires: tuple[Wire, ...]) -> Instances:
    """Ties off the outputs of a block that a design leaves out."""
    for wire in wires:
        wire.driven = "wire"
    text = _Deferred(lambda: "\n".join(f"assign {wire} = 0;" for wire in wires))  # noqa: F841 - MyHDL finds it by name
    zeros.verilog_code = "$text"

    @always(wires[0])
    def rest() -> None:
        pass

    return rest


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
def banked_ram(
    clk: Wire, write: Wire, to: Place, data: Wire, source: Place, row: Sequence[Wire], *, rows: int, copies: int
) -> Instances:
    """Takes a word at a time. One clock after `source` is set, `row` is all the words of its row."""
    if len(row) == copies == 1:
        return ram(clk, write, to.address, data, source.address, row[0], depth=rows)

    lane_bits, depth = Layout(len(row)).lane_bits, rows * copies
    lane_mask = (1 << lane_bits) - 1
    write_at, read_at, write_lane = counter(depth - 1), counter(depth - 1), counter(lane_mask)

    @always_comb
    def locate_write() -> None:
        write_at.next = (to.address >> lane_bits) * copies + to.sample
        write_lane.next = to.address & lane_mask

    @always_comb
    def locate_read() -> None:
        read_at.next = (source.address >> lane_bits) * copies + source.sample

    if len(row) == 1:
        return locate_write, locate_read, ram(clk, write, write_at, data, read_at, row[0], depth=depth)
    banks = [_bank(clk, write, write_lane, write_at, data, read_at, q, own=k, depth=depth) for k, q in enumerate(row)]
    return locate_write, locate_read, banks
