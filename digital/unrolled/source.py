"""Writes each stage of a circuit as a MyHDL process.

A stage is one process with variables inside it. Icarus runs that form many times as fast as a process, or a
continuous assignment, for each cell, because it computes every cell once and in order.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from neurosil.core.errors import UnsupportedError
from neurosil.digital.unrolled.cells import Cell, Circuit

MAX_REGISTERS = 400_000


@dataclass(frozen=True)
class Stage:
    name: str
    #: A function that may use the ports, the tables, the names below, and the registers of the stage before.
    source: str
    #: The bits of each variable; the bits and the initial value of each register.
    variables: dict[str, int]
    registers: dict[str, tuple[int, int]]


@dataclass(frozen=True)
class Datapath:
    """Its ports are x and y; and if it is clocked rst, and `moves`, whose bit k lets stage k take a sample."""

    stages: tuple[Stage, ...]
    tables: dict[str, tuple[int, ...]]


def _indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def _is_constant(cell: Cell) -> bool:
    return not cell.operands and cell.expression.isdigit()


class _Writer:
    def __init__(self, circuit: Circuit, stage_of: Mapping[Cell, int], lane_bits: int) -> None:
        self.outputs, self.stage_of, self.lane_bits = circuit.outputs, stage_of, lane_bits
        self.cells: list[list[Cell]] = [[] for _ in range(max(stage_of.values()) + 1)]
        #: The last stage that reads each cell, and the cells that their own stage reads.
        self.last_read = dict(stage_of)
        self.read_at_once: set[Cell] = set()
        for cell, stage in stage_of.items():
            self.cells[stage].append(cell)
            for operand in cell.operands:
                self._read(operand, stage)
        for lane in circuit.outputs:
            self._read(lane.cell, len(self.cells) - 1)
        waits = {cell: range(stage, self.last_read[cell]) for cell, stage in stage_of.items()}
        if (registers := sum(map(len, waits.values()))) > MAX_REGISTERS:
            raise UnsupportedError(
                f"The pipeline would take {registers:,} registers, and the limit is {MAX_REGISTERS:,}. The values of "
                f"'{max(waits, key=lambda cell: len(waits[cell])).label}' wait longest. --arch serial would fit."
            )
        #: The cells whose values are in the registers after each stage.
        self.held: list[list[Cell]] = [[] for _ in self.cells]
        for cell, stages in waits.items():
            for stage in stages:
                self.held[stage].append(cell)
        # MyHDL drops "self_" from the name of a signal.
        stems = {label: re.sub(r"\W", "_", label).replace("self", "own") for label in {c.label for c in stage_of}}
        self.names = {cell: f"{stems[cell.label]}_{k}" for k, cell in enumerate(stage_of)}

    def _read(self, cell: Cell, stage: int) -> None:
        if not _is_constant(cell):
            self.last_read[cell] = max(self.last_read[cell], stage)
            if stage == self.stage_of[cell]:
                self.read_at_once.add(cell)

    def _is_variable(self, cell: Cell) -> bool:
        return cell in self.read_at_once and cell.initial is None and cell.first_bit is None

    def _seen_from(self, cell: Cell, stage: int) -> str:
        """A register, a variable or a state; or else the expression itself."""
        if stage > self.stage_of[cell] and not _is_constant(cell):
            return f"{self.names[cell]}_s{stage}"
        return self.names[cell] if self._is_variable(cell) or cell.initial is not None else self._computed(cell)

    def _computed(self, cell: Cell) -> str:
        return cell.expression.format(*(self._seen_from(operand, self.stage_of[cell]) for operand in cell.operands))

    def _results(self, stage: int) -> Iterator[str]:
        for cell in self.held[stage]:
            yield f"{self._seen_from(cell, stage + 1)}.next = {self._seen_from(cell, stage)}"
        for k, lane in enumerate(self.outputs if stage == len(self.cells) - 1 else ()):
            source = self._seen_from(lane.cell, stage) + ".signed()" * lane.signed
            yield f"y.next[{(k + 1) * self.lane_bits}:{k * self.lane_bits}] = {source}"

    def stage(self, stage: int, *, clocked: bool) -> Stage:
        names, variables = self.names, [cell for cell in self.cells[stage] if self._is_variable(cell)]
        states = {cell: cell.initial for cell in self.cells[stage] if cell.initial is not None}
        results = [*(f"{names[cell]}.next = {self._computed(cell)}" for cell in states), *self._results(stage)]
        body = [f"{names[cell]}[:] = {self._computed(cell)}" for cell in variables]
        body += [f"if moves[{stage}]:", *_indented(results)] if clocked else results
        if states:
            body += ["if rst:", *_indented(f"{names[cell]}.next = {initial}" for cell, initial in states.items())]
        registers = {self._seen_from(cell, stage + 1): (cell.bits, 0) for cell in self.held[stage]}
        return Stage(
            name=f"stage{stage}",
            source="\n".join([f"def stage{stage}():", *_indented(body)]),
            variables={names[cell]: cell.bits for cell in variables},
            registers=registers | {names[cell]: (cell.bits, initial) for cell, initial in states.items()},
        )


def write_datapath(circuit: Circuit, stage_of: Mapping[Cell, int], lane_bits: int, *, clocked: bool) -> Datapath:
    """`stage_of` has the cells that are needed, in order. The last stage drives y, in lanes of `lane_bits`."""
    writer, used = _Writer(circuit, stage_of, lane_bits), {cell.expression.partition("[")[0] for cell in stage_of}
    stages = tuple(writer.stage(stage, clocked=clocked) for stage in range(len(writer.cells)))
    return Datapath(stages, {name: words for words, name in circuit.tables.items() if name in used})
