"""Writes a circuit as the source of a MyHDL block.

Each stage is one process, with variables inside it. Icarus runs that form tens of times as fast as a process, or a
continuous assignment, for each cell, because it computes every cell once and in order.
"""

import re
from collections.abc import Iterable, Iterator, Mapping

from neurosil.core.errors import UnsupportedError
from neurosil.digital.unrolled.cells import Cell, Circuit

MAX_REGISTERS = 400_000
_IMPORTS = """from myhdl import Signal, always, block, instances, modbv

from neurosil.digital.unrolled.blocks import constants

"""


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _is_constant(cell: Cell) -> bool:
    return not cell.operands and cell.expression.isdigit()


class _Writer:
    def __init__(self, circuit: Circuit, stage_of: Mapping[Cell, int], lane_bits: int) -> None:
        self.circuit, self.stage_of, self.lane_bits = circuit, stage_of, lane_bits
        self.stages: list[list[Cell]] = [[] for _ in range(max(stage_of.values()) + 1)]
        #: The last stage that reads each cell, and the cells that their own stage reads.
        self.last_read = dict(stage_of)
        self.read_at_once: set[Cell] = set()
        for cell, stage in stage_of.items():
            self.stages[stage].append(cell)
            for operand in cell.operands:
                self._read(operand, stage)
        for lane in circuit.outputs:
            self._read(lane.cell, len(self.stages) - 1)
        # MyHDL drops "self_" from the name of a signal.
        stems = {label: re.sub(r"\W", "_", label).replace("self", "own") for label in {c.label for c in stage_of}}
        self.names = {cell: f"{stems[cell.label]}_{k}" for k, cell in enumerate(stage_of)}
        #: The cells whose values are in the registers after each stage.
        self.held: list[list[Cell]] = [[] for _ in self.stages]
        if (registers := sum(self.last_read[cell] - stage for cell, stage in stage_of.items())) > MAX_REGISTERS:
            slowest = max(stage_of, key=lambda cell: self.last_read[cell] - stage_of[cell])
            raise UnsupportedError(
                f"The pipeline would take {registers:,} registers, and the limit is {MAX_REGISTERS:,}. The values "
                f"of '{slowest.label}' wait longest in them. --arch serial would fit."
            )
        for cell, stage in stage_of.items():
            for later in range(stage, self.last_read[cell]):
                self.held[later].append(cell)

    def _read(self, cell: Cell, stage: int) -> None:
        if not _is_constant(cell):
            self.last_read[cell] = max(self.last_read[cell], stage)
            if stage == self.stage_of[cell]:
                self.read_at_once.add(cell)

    def _seen_from(self, cell: Cell, stage: int) -> str:
        if _is_constant(cell):
            return cell.expression
        if stage > self.stage_of[cell]:
            return f"{self.names[cell]}_s{stage}"
        return self.names[cell] if cell.first_bit is None else self._computed(cell, stage)

    def _computed(self, cell: Cell, stage: int) -> str:
        return cell.expression.format(*(self._seen_from(operand, stage) for operand in cell.operands))

    def declarations(self) -> Iterator[str]:
        for words, name in self.circuit.tables.items():
            if any(cell.expression.startswith(f"{name}[") for cell in self.stage_of):
                yield f"{name} = [Signal(modbv(word)[{max(words).bit_length()}:]) for word in {words}]"
                yield f"fill_{name} = constants({name})"
        for stage, cells in enumerate(self.stages):
            for cell in cells:
                if cell.initial is not None:
                    yield f"{self.names[cell]} = Signal(modbv({cell.initial})[{cell.bits}:])"
            for cell in self._variables(stage):  # declared inside the process, each would be cleared on every clock
                yield f"{self.names[cell]} = modbv(0)[{cell.bits}:]"
            for cell in self.held[stage]:
                yield f"{self._seen_from(cell, stage + 1)} = Signal(modbv(0)[{cell.bits}:])"

    def _variables(self, stage: int) -> list[Cell]:
        read = (cell for cell in self.stages[stage] if cell in self.read_at_once)
        return [cell for cell in read if cell.initial is None and cell.first_bit is None]

    def computations(self, stage: int) -> Iterator[str]:
        for cell in self._variables(stage):
            yield f"{self.names[cell]}[:] = {self._computed(cell, stage)}"

    def results(self, stage: int) -> Iterator[str]:
        for cell in self.stages[stage]:
            if cell.initial is not None:
                yield f"{self.names[cell]}.next = {self._computed(cell, stage)}"
        for cell in self.held[stage]:
            unnamed = stage == self.stage_of[cell] and cell not in self.read_at_once and cell.initial is None
            source = self._computed(cell, stage) if unnamed else self._seen_from(cell, stage)
            yield f"{self._seen_from(cell, stage + 1)}.next = {source}"
        if stage == len(self.stages) - 1:
            for k, lane in enumerate(self.circuit.outputs):
                source = self._seen_from(lane.cell, stage) + ".signed()" * lane.signed
                yield f"y.next[{(k + 1) * self.lane_bits}:{k * self.lane_bits}] = {source}"

    def process(self, stage: int, trigger: str, body: Iterable[str]) -> list[str]:
        return ["", f"@always({trigger})", f"def stage{stage}():", *_indented([*self.computations(stage), *body])]

    def clocked_process(self, stage: int) -> list[str]:
        body = [f"if moves[{stage}]:", *_indented(self.results(stage))]
        states = [cell for cell in self.stages[stage] if cell.initial is not None]
        if states:
            body += ["if rst:", *_indented(f"{self.names[cell]}.next = {cell.initial}" for cell in states)]
        return self.process(stage, "clk.posedge", body)


def _module(ports: str, body: list[str]) -> str:
    lines = [
        _IMPORTS,
        "@block(skipname=True)",
        f"def datapath({ports}):",
        *_indented([*body, "", "return instances()"]),
    ]
    return "\n".join(line.rstrip(" ") for line in lines) + "\n"


def pipeline_source(circuit: Circuit, stage_of: Mapping[Cell, int], lane_bits: int) -> str:
    """datapath(clk, rst, moves, x, y). Stage k takes a sample on each clock with moves[k] set; the last drives y."""
    writer = _Writer(circuit, stage_of, lane_bits)
    processes = [line for stage in range(len(writer.stages)) for line in writer.clocked_process(stage)]
    return _module("clk, rst, moves, x, y", [*writer.declarations(), *processes])


def core_source(circuit: Circuit, lane_bits: int) -> str:
    """datapath(x, y), with no clock. The circuit has no state."""
    writer = _Writer(circuit, dict.fromkeys(circuit.live_cells(), 0), lane_bits)
    return _module("x, y", [*writer.declarations(), *writer.process(0, "x", writer.results(0))])
