"""The learning machine's arithmetic: the lanes, which hold the one update, and the adder that joins them."""

from dataclasses import dataclass

from myhdl import always, block, intbv

from neurosil.digital.blocks.neuron import Result
from neurosil.digital.blocks.signals import Instances, Wire, counter, signed
from neurosil.digital.learning.machine import Machine, Op
from neurosil.digital.learning.sequencer import BACK, DISTANCE, DOT, SUBTRACT, UPDATE, Orders


@dataclass
class Stages:
    """Bit k of each belongs to the term that was issued k + 1 clocks ago."""

    adds: Wire
    first: Wire
    emits: Wire


@dataclass
class Operands:
    weight: Wire
    x: Wire
    a: Wire
    b: Wire


@block
def lane(
    clk: Wire, orders: Orders, stages: Stages, read: Operands, total: Wire, updated: Wire, *, machine: Machine
) -> Instances:
    """Three stages: choose the factors; multiply; add to `total`, or round and saturate the weight into `updated`.

    Where b is a, the update is a (x - W), with the same bits. Only a b of its own takes a second multiplier.
    """
    bits, drop = machine.values.bits, machine.gains.frac_bits
    low, high, half = machine.values.low, machine.values.high, 1 << drop - 1
    gap_top, wide_top = 1 << bits, 1 << 2 * bits + 2
    # Constants, so that synthesis drops what this rule never uses.
    has_distances = any(step.op == Op.DISTANCE for step in machine.steps)
    has_decay = any(step.b is not None and step.b is not step.a for step in machine.steps)
    op, left, right, product = orders.op, signed(bits + 1), signed(bits + has_distances), signed(2 * bits + 2)
    weight, old_weight, b, decay = signed(bits), signed(bits), signed(bits), signed(2 * bits)

    @always(clk.posedge)
    def compute() -> None:
        gap = intbv(0, min=-gap_top, max=gap_top)
        wide = intbv(0, min=-wide_top, max=wide_top)
        if stages.adds[0]:
            if op == SUBTRACT:
                gap[:] = read.a
            else:
                gap[:] = read.weight
            gap[:] = read.x - gap
            if op == BACK:
                left.next = read.weight
            elif op == DISTANCE or op == SUBTRACT or orders.pulls:
                left.next = gap
            else:
                left.next = read.x
            if op == DOT:
                right.next = read.weight
            elif has_distances and op == DISTANCE:
                right.next = gap
            elif op == SUBTRACT:
                right.next = -1
            else:
                right.next = read.a
            weight.next = read.weight
            b.next = read.b
        if stages.adds[1]:
            product.next = left * right
            decay.next = b * weight
            old_weight.next = weight
        if stages.adds[2]:
            if op == UPDATE:
                wide[:] = product + half
                if has_decay and orders.decays:
                    wide[:] = wide - decay
                wide[:] = wide >> drop
                wide[:] = wide + old_weight
                if wide < low:
                    updated.next = low
                elif wide > high:
                    updated.next = high
                else:
                    updated.next = wide
            elif stages.first[2]:
                total.next = product
            else:
                total.next = total + product

    return compute


@block
def join(
    clk: Wire, rst: Wire, op: Wire, starts: Wire, stages: Stages, totals: list[Wire], exact: Result, winner: Wire
) -> Instances:
    """A row's result is the sum over all lanes, and a column's is in one lane. The tag counts a step's results."""
    lanes, top = len(totals), 1 << len(exact.value) - 1
    count, least = counter((1 << len(exact.tag)) - 1), signed(len(exact.value))
    lane_mask = lanes - 1

    @always(clk.posedge)
    def add() -> None:
        part = intbv(0, min=-top, max=top)
        whole = intbv(0, min=-top, max=top)
        exact.valid.next = stages.emits[3] and not rst
        if starts:
            count.next = 0
        elif stages.emits[3]:
            whole[:] = 0
            for k in range(lanes):
                if op < BACK or (count & lane_mask) == k:
                    part[:] = totals[k]
                else:
                    part[:] = 0
                whole[:] = whole + part
            exact.value.next = whole
            exact.tag.next = count
            count.next = count + 1
        if exact.valid and op == DISTANCE and (exact.tag == 0 or exact.value < least):
            least.next = exact.value
            winner.next = exact.tag

    return add
