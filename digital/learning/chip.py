"""The learning machine behind AXI-Stream ports: its memories, and what joins them to the sequencer and the lanes."""

import numpy as np
from myhdl import always, always_comb, block, concat

from neurosil.core.records import Ints
from neurosil.digital.blocks.memory import Write, rom
from neurosil.digital.blocks.neuron import Result, finisher
from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, signed, unsigned
from neurosil.digital.learning.lanes import Operands, Stages, join, lane
from neurosil.digital.learning.machine import Machine, Op
from neurosil.digital.learning.sequencer import LOAD, READ, RECEIVE, UPDATE, Orders, Term, finishes, sequencer
from neurosil.digital.program import Combine, Setting
from neurosil.digital.program import Term as Form


def _image(blocks: list[Ints], lanes: int) -> Ints:
    """A memory at power-up, with a column per lane. Each row of each block starts in lane 0."""
    return np.vstack([np.pad(rows, [(0, 0), (0, -rows.shape[1] % lanes)]).reshape(-1, lanes) for rows in blocks])


@block
def _memory(clk: Wire, write: Write, at: Wire, q: Wire, *, label: str, start: Ints) -> Instances:
    return rom(at, (q,), label=label, rows=[((code,), "") for code in start.tolist()], clk=clk, write=write)


@block
def _weights(
    clk: Wire,
    term: Term,
    op: Wire,
    word: Wire,
    writes: Wire,
    to: Wire,
    updated: Wire,
    q: Wire,
    *,
    own: int,
    image: Ints,
) -> Instances:
    """One lane's weights, which the host loads and the update rewrites."""
    chosen, data, lane_mask = flag(), signed(len(q)), image.shape[1] - 1

    @always_comb
    def choose() -> None:
        chosen.next = writes or (term.arrives and op == LOAD and (term.column & lane_mask) == own)
        if writes:
            data.next = updated
        else:
            data.next = word

    return choose, _memory(clk, Write(chosen, to, data), term.weight_at, q, label=f"weights{own}", start=image[:, own])


@block
def _inputs(clk: Wire, stores: Wire, to: Wire, data: Wire, at: Wire, q: Wire, *, own: int, image: Ints) -> Instances:
    """One lane's share of every vector."""
    chosen, address, lane_mask = flag(), unsigned(len(at)), image.shape[1] - 1
    lane_bits = lane_mask.bit_length()

    @always_comb
    def choose() -> None:
        chosen.next = stores and (to & lane_mask) == own
        address.next = to >> lane_bits

    return choose, _memory(clk, Write(chosen, address, data), at, q, label=f"vectors{own}", start=image[:, own])


@block
def learning_chip(clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, machine: Machine) -> Instances:
    """Every result is stored both in its lane, to serve as x, and in a memory of single words, to serve as a or b.

    A reset ends the command in hand. The weights stay as they are.
    """
    bits, lanes, lane_mask = machine.values.bits, machine.lanes, machine.lanes - 1
    weights = _image([matrix.start for matrix in machine.matrices], lanes)
    vectors = _image([np.array([[0] * v.size + list(v.tail)]) for v in machine.vectors], lanes)
    settings = [Setting(f"finish{k}", Form.PRODUCT, Combine.ADD, finish) for k, finish in enumerate(finishes(machine))]
    last_word, longest = vectors.size - 1, max(max(step.rows, step.columns) for step in machine.steps)

    orders = Orders(counter(max(Op)), flag(), flag(), flag(), counter(last_word), counter(len(settings) - 1))
    addresses = [counter(last) for last in (len(weights) - 1, len(vectors) - 1, last_word, last_word, longest - 1)]
    term = Term(flag(), flag(), flag(), flag(), flag(), *addresses)
    stages, op = Stages(unsigned(3), unsigned(3), unsigned(4)), orders.op
    winner = counter(max(step.rows for step in machine.steps) - 1)
    exact = Result.of(machine.sum_bits, term.column)
    result = Result.of(bits, term.column)
    word, a, b, stored = signed(bits), signed(bits), signed(bits), signed(bits)
    stores, store_at, started = flag(), counter(last_word), flag()
    updates, update_at, write_at = flag(), counter(len(weights) - 1), counter(len(weights) - 1)
    w, x = [signed(bits) for _ in range(lanes)], [signed(bits) for _ in range(lanes)]
    totals = [signed(machine.sum_bits) for _ in range(lanes)]

    @always(clk.posedge)
    def follow() -> None:
        stages.adds.next = concat(stages.adds[2:], term.adds)
        stages.first.next = concat(stages.first[2:], term.first)
        stages.emits.next = concat(stages.emits[3:], term.emits)
        updates.next = stages.adds[2] and op == UPDATE
        started.next = term.starts
        # An update rewrites its weights in the order in which it read them.
        if started:
            update_at.next = term.weight_at
        elif updates:
            update_at.next = update_at + 1
        if rst:
            stages.adds.next = 0
            stages.emits.next = 0
            updates.next = False

    @always_comb
    def take_word() -> None:
        word.next = s_axis.tdata[bits:].signed()

    @always_comb
    def route() -> None:
        if op == RECEIVE:
            stores.next = term.arrives
            store_at.next = orders.out_at + term.column
            stored.next = word
        else:
            stores.next = result.valid and orders.stores
            store_at.next = orders.out_at + result.tag
            stored.next = result.value

    @always_comb
    def route_weights() -> None:
        if updates:
            write_at.next = update_at
        else:
            write_at.next = term.weight_at

    @always_comb
    def present() -> None:
        if op == READ:
            m_axis.tdata.next = w[term.column & lane_mask]
        else:
            m_axis.tdata.next = x[term.column & lane_mask]

    store = Write(stores, store_at, stored)
    parts = [
        sequencer(clk, rst, s_axis, m_axis, winner, orders, term, machine=machine),
        join(clk, rst, op, term.starts, stages, totals, exact, winner),
        finisher(clk, rst, orders.finish, exact, result, settings=settings),
        _memory(clk, store, term.a_at, a, label="scalars_a", start=vectors.ravel()),
    ]
    if has_b := any(step.b is not None and step.b is not step.a for step in machine.steps):
        parts.append(_memory(clk, store, term.b_at, b, label="scalars_b", start=vectors.ravel()))
    for k in range(lanes):
        updated, read = signed(bits), Operands(w[k], x[k], a, b if has_b else a)
        parts.append(lane(clk, orders, stages, read, totals[k], updated, machine=machine))
        parts.append(_weights(clk, term, op, word, updates, write_at, updated, w[k], own=k, image=weights))
        parts.append(_inputs(clk, stores, store_at, stored, term.x_at, x[k], own=k, image=vectors))
    return parts, follow, take_word, route, route_weights, present
