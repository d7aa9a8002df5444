"""Short ways to declare signals, and the small blocks that only move them."""

from typing import Any

from myhdl import Signal, always, always_comb, block, modbv

from neurosil.digital.formats import unsigned_bits

#: MyHDL has no types of its own.
type Wire = Any
type Instances = Any


def flag() -> Wire:
    return Signal(False)


def unsigned(bits: int) -> Wire:
    return Signal(modbv(0)[bits:])


def counter(highest: int) -> Wire:
    return unsigned(unsigned_bits(highest))


def signed(bits: int) -> Wire:
    return Signal(modbv(0, min=-(1 << bits - 1), max=1 << bits - 1))


def byte_aligned(bits: int) -> int:
    """AXI-Stream data is a whole number of bytes."""
    return -(-bits // 8) * 8


@block
def choose(first: Wire, a: Wire, b: Wire, chosen: Wire) -> Instances:
    """chosen is a if `first`, and else b."""

    @always_comb
    def select() -> None:
        if first:
            chosen.next = a
        else:
            chosen.next = b

    return select


@block
def delay(clk: Wire, enable: Wire, d: Wire, q: Wire, *, clocks: int) -> Instances:
    """q is d, `clocks` enabled clocks ago; at least one. A narrower q takes the low bits."""
    if clocks > 1:
        line = [Signal(q.val) for _ in range(clocks - 1)]

        @always(clk.posedge)
        def shift() -> None:
            if enable:
                line[0].next = d
                for k in range(1, clocks - 1):
                    line[k].next = line[k - 1]
                q.next = line[clocks - 2]

        return shift

    @always(clk.posedge)
    def register() -> None:
        if enable:
            q.next = d

    return register
