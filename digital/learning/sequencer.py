"""The learning machine's control: takes a command, and walks through the rows and columns of each of its steps."""

from dataclasses import dataclass
from itertools import accumulate

from myhdl import always, always_comb, block

from neurosil.digital.blocks.memory import rom
from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag
from neurosil.digital.learning.machine import RESULT_DRAIN, Command, Machine, Op, Step, Vector
from neurosil.digital.network import Finish

IDLE, START, RUN, DRAIN = range(4)
# MyHDL converts plain integers, not enumerations.
RECEIVE, SEND, LOAD, READ, UPDATE, DOT, DISTANCE, BACK, MULTIPLY, SUBTRACT = map(int, Op)


@dataclass
class Orders:
    """What the current step asks of the lanes. It holds still until the step's last result is stored."""

    op: Wire
    #: b is a, or b has a vector of its own. With neither it is zero.
    pulls: Wire
    decays: Wire
    #: Whether results are stored, from which word on, and through which of the `finishes`.
    stores: Wire
    out_at: Wire
    finish: Wire


@dataclass
class Term:
    """What the lanes read on this clock. Scalars are addressed by word, and the rest by address within a lane."""

    #: The clock before a step's first term. By then `weight_at` is not yet set.
    starts: Wire
    #: The lanes take the term, as the first of their sums; and then a result is complete.
    adds: Wire
    first: Wire
    emits: Wire
    #: The host's word is to be stored.
    arrives: Wire
    weight_at: Wire
    x_at: Wire
    a_at: Wire
    b_at: Wire
    column: Wire


def finishes(machine: Machine) -> list[Finish]:
    return list({id(step.finish): step.finish for step in machine.steps if step.finish}.values())


def _instruction(machine: Machine, step: Step, ends: bool) -> tuple[int, ...]:
    def word(vector: Vector | None) -> int:
        return 0 if vector is None else machine.vectors[vector] * machine.lanes

    matrix, pulls = step.matrix, step.b is not None and step.b is step.a
    stride = machine.lanes if step.op in (Op.UPDATE, Op.DOT, Op.DISTANCE) else 1
    return (
        *(step.op, pulls, step.b is not None and not pulls, step.out is not None, word(step.out)),
        next((k for k, finish in enumerate(finishes(machine)) if finish is step.finish), 0),
        *(step.rows - 1, (step.columns - 1) // stride * stride, stride),
        *((machine.matrices[matrix], machine.groups(matrix.start.shape[1])) if matrix else (0, 0)),
        *(step.at_winner, word(step.x) // machine.lanes, word(step.a), word(step.b)),
        *(step.a is not None and len(step.a) > 1, step.drain, ends),
    )


@block
def sequencer(
    clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, winner: Wire, orders: Orders, term: Term, *, machine: Machine
) -> Instances:
    """Drives all of both ports but m_axis.tdata. A word for the host is read on one clock and offered on the next."""
    programs = [machine.programs[command] for command in Command]
    rows = [
        (_instruction(machine, step, k == len(program)), f"{command.name}: {step}")
        for command, program in zip(Command, programs, strict=True)
        for k, step in enumerate(program, start=1)
    ]
    greatest = [max(column) for column in zip(*(values for values, _ in rows), strict=True)]
    fields = tuple(map(counter, greatest[6:]))
    last_row, last_column, stride, w_base, groups, at_winner, x_base, a_base, b_base, a_moves, drain, ends = fields
    ordered = (orders.op, orders.pulls, orders.decays, orders.stores, orders.out_at, orders.finish)
    phase, step, command, entry = counter(DRAIN), counter(len(rows) - 1), counter(3), counter(len(rows) - 1)
    row, row_at, wait = counter(greatest[6]), counter((1 << len(term.weight_at)) - 1), counter(RESULT_DRAIN)
    offered, closing, moves, row_ends, column_ends = flag(), flag(), flag(), flag(), flag()
    op, column, lane_mask = orders.op, term.column, machine.lanes - 1
    lane_bits = lane_mask.bit_length()
    entries = zip(accumulate(map(len, programs), initial=0), Command, strict=False)
    tables = [
        rom(step, (*ordered, *fields), label="steps", rows=rows),
        rom(command, (entry,), label="first_steps", rows=[((first,), name.name) for first, name in entries]),
    ]

    @always_comb
    def decode() -> None:
        command.next = s_axis.tdata[2:]

    @always_comb
    def find_ends() -> None:
        # Going back, the lanes sum a group of columns at once. The other columns only hand in their results.
        row_ends.next = row == last_row or (op == BACK and (column & lane_mask) != 0)
        column_ends.next = column == last_column

    @always_comb
    def handshake() -> None:
        s_axis.tready.next = not rst and (phase == IDLE or (phase == RUN and (op == RECEIVE or op == LOAD)))
        m_axis.tvalid.next = offered and not rst
        m_axis.tlast.next = closing and ends == 1 and row_ends and column_ends
        term.arrives.next = not rst and phase == RUN and (op == RECEIVE or op == LOAD) and s_axis.tvalid

    @always_comb
    def pace() -> None:
        moves.next = term.arrives or (offered and m_axis.tready) or (phase == RUN and op >= UPDATE)

    @always_comb
    def issue() -> None:
        term.starts.next = phase == START
        term.adds.next = phase == RUN and op >= UPDATE and (op != BACK or (column & lane_mask) == 0)
        term.weight_at.next = row_at + (column >> lane_bits)
        term.x_at.next = x_base + (column >> lane_bits)
        term.b_at.next = b_base + row
        if op >= MULTIPLY:
            term.first.next = True
            term.emits.next = phase == RUN
        elif op == BACK:
            term.first.next = row == 0
            term.emits.next = phase == RUN and row_ends
        else:
            term.first.next = column == 0
            term.emits.next = phase == RUN and op >= DOT and column_ends
        if a_moves == 0:
            term.a_at.next = a_base
        elif op >= MULTIPLY:
            term.a_at.next = a_base + column
        else:
            term.a_at.next = a_base + row

    @always(clk.posedge)
    def advance() -> None:
        if s_axis.tvalid and s_axis.tready:
            closing.next = s_axis.tlast
        if rst:
            phase.next = IDLE
            step.next = 0
            offered.next = False
        elif phase == IDLE:
            if s_axis.tvalid:
                step.next = entry
                phase.next = START
        elif phase == START:
            phase.next = RUN
            row.next = 0
            column.next = 0
            wait.next = drain
            if at_winner == 1:
                row_at.next = w_base + winner * groups
            else:
                row_at.next = w_base
        elif phase == DRAIN:
            wait.next = wait - 1
            if wait == 1:
                step.next = step + 1
                phase.next = START
        elif not moves:
            offered.next = op == SEND or op == READ
        else:
            offered.next = False
            if row_ends and column_ends:
                if drain != 0:
                    phase.next = DRAIN
                elif ends == 1:
                    phase.next = IDLE
                else:
                    step.next = step + 1
                    phase.next = START
            elif op == BACK and row_ends:
                column.next = column + 1
                row.next = 0
                if at_winner == 0:
                    row_at.next = w_base
            elif op == BACK or column_ends:
                row.next = row + 1
                row_at.next = row_at + groups
                if op != BACK:
                    column.next = 0
            else:
                column.next = column + stride

    return tables, decode, find_ends, handshake, pace, issue, advance
