"""A circuit as a list of cells, each one operation on unsigned words.

Nothing in it is signed. That keeps clear of the expressions that MyHDL converts wrongly, and it saves logic: where
only one operand of an adder has a bit, the carry chain does the work alone, while a sign would take a LUT there.
"""

from collections.abc import Iterable
from dataclasses import dataclass, field

from neurosil.digital.formats import unsigned_bits

#: Rough delays of the kinds of cell. A pipeline stage holds a stated sum of them.
WIRE, GATE, ADDER, TABLE, MULTIPLIER = 0, 1, 2, 3, 4


@dataclass(eq=False, slots=True)
class Cell:
    #: Its place in the circuit. A cell reads only earlier ones, unless it is a state.
    index: int
    #: The step of the network that it belongs to.
    label: str
    #: MyHDL, with {0}, {1}, ... for the operands. The result is cut to `bits`.
    expression: str
    operands: tuple[Cell, ...]
    #: The greatest value that it can have.
    high: int
    delay: int
    #: The greatest sum of delays from an input to here.
    depth: int
    #: A state is a register: it has this value after a reset, and then that of its operand at the previous sample.
    initial: int | None = None
    #: A cell that is just some bits of its operand starts at this one.
    first_bit: int | None = None
    #: A cell that only joins single bits has them here, from the lowest.
    parts: tuple[Cell, ...] = ()
    #: A bit that is a truth table has its contents here. Its operand is the address.
    entries: tuple[int, ...] = ()
    #: A cell that looks its operand up has the table here.
    words: tuple[int, ...] = ()

    @property
    def bits(self) -> int:
        return unsigned_bits(self.high)

    @property
    def table_inputs(self) -> tuple[Cell, ...]:
        return self.operands[0].parts or self.operands if self.entries else ()


@dataclass(frozen=True)
class Lane:
    """An output word: the bits of a cell, extended as a two's-complement or an unsigned number."""

    cell: Cell
    signed: bool = False


@dataclass
class Circuit:
    cells: list[Cell] = field(default_factory=list)
    #: The name of each table, by its words.
    tables: dict[tuple[int, ...], str] = field(default_factory=dict)
    outputs: list[Lane] = field(default_factory=list)
    #: New cells get this label.
    label: str = "input"
    #: The inputs of a LUT of the FPGA that it is meant for.
    lut_inputs: int = 6
    _known: dict[tuple[str, tuple[Cell, ...], int], Cell] = field(default_factory=dict)

    def cell(self, expression: str, operands: tuple[Cell, ...], high: int, delay: int) -> Cell:
        """A new cell, or the one that already computes this."""
        key = expression, operands, high
        if key not in self._known:
            depth = delay + max((operand.depth for operand in operands), default=0)
            self._known[key] = Cell(len(self.cells), self.label, expression, operands, high, delay, depth)
            self.cells.append(self._known[key])
        return self._known[key]

    def state(self, high: int, initial: int) -> Cell:
        """Its operand is given later, since it may depend on the state itself."""
        self.cells.append(Cell(len(self.cells), self.label, "{0}", (), high, WIRE, 0, initial))
        return self.cells[-1]

    def field(self, cell: Cell, first: int, high: int) -> Cell:
        """The bits from `first` upward that a number up to `high` needs."""
        bits = min(unsigned_bits(high), cell.bits - first)
        if bits == cell.bits:
            return cell
        if cell.first_bit is not None:
            first, cell = cell.first_bit + first, cell.operands[0]
        place = f"{first + bits}:{first}" if bits > 1 else first
        part = self.cell(f"{{0}}[{place}]", (cell,), min(high, (1 << bits) - 1), WIRE)
        part.first_bit = first
        return part

    def lookup(self, words: tuple[int, ...], address: Cell) -> Cell:
        name = self.tables.setdefault(words, f"table{len(self.tables)}")
        cell = self.cell(f"{name}[{{0}}]", (address,), max(words), TABLE)
        cell.words = words
        return cell

    def live_cells(self) -> list[Cell]:
        """Those that an output depends on, in order."""
        live: set[Cell] = set()
        waiting = [lane.cell for lane in self.outputs]
        while waiting:
            if (cell := waiting.pop()) not in live:
                live.add(cell)
                waiting += cell.operands
        return [cell for cell in self.cells if cell in live]


def count_adders(cells: Iterable[Cell]) -> int:
    """Sums and differences of two variables. Adding a constant, or comparing, is not counted."""
    return sum(cell.delay == ADDER and len(cell.operands) == 2 and ">" not in cell.expression for cell in cells)
