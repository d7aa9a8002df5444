"""The weight-stationary systolic array, and the accumulators that let it tile a layer of any size."""

from collections.abc import Sequence
from itertools import pairwise

from myhdl import always, block

from neurosil.digital.blocks.signals import Instances, Wire, delay, flag, signed
from neurosil.digital.program import ArrayShape


@block
def cell(clk: Wire, enable: Wire, load: Wire, offered: Wire, x: Wire, above: Wire, below: Wire) -> Instances:
    """below = above + weight * x. The top row has no `above`. Takes `offered` as its weight when `load` is high."""
    weight = signed(len(offered))

    if above is None:

        @always(clk.posedge)
        def start_sum() -> None:
            if enable:
                below.next = weight * x
                if load:
                    weight.next = offered

        return start_sum

    @always(clk.posedge)
    def extend_sum() -> None:
        if enable:
            # All three are signed, so Verilog takes the product at the full width of `below`.
            below.next = above + weight * x
            if load:
                weight.next = offered

    return extend_sum


@block
def systolic_array(
    clk: Wire,
    enable: Wire,
    load: Wire,
    weights: Sequence[Wire],
    x: Sequence[Wire],
    sums: Sequence[Wire],
    *,
    operand_bits: int,
) -> Instances:
    """sums[c] = sum over r of W[r][c] * x[r], rows + columns enabled clocks after x. Takes one vector per clock.

    Inputs move right and sums move down, a cell per clock. To change W, raise `load` with the first vector that is
    to meet it, and present its rows on `weights` in that clock and the next ones. The load runs across the array
    just ahead of that vector, so tiles follow each other with no gap and no second set of weight registers.
    """
    shape = ArrayShape(len(x), len(weights))
    parts = []
    loads = (load, *(flag() for _ in range(shape.latency - 2)))
    for before, after in pairwise(loads):
        parts.append(delay(clk, enable, before, after, clocks=1))
    entering = tuple(x)
    for c in range(shape.columns):
        offered = signed(len(weights[c])) if c else weights[c]
        if c:
            parts.append(delay(clk, enable, weights[c], offered, clocks=c))
        inputs = tuple(signed(operand_bits) for _ in x)
        above = None
        for r in range(shape.rows):
            parts.append(delay(clk, enable, entering[r], inputs[r], clocks=1 if c else r + 1))
            below = sums[c] if r + c == shape.latency - 2 else signed(len(sums[c]))
            parts.append(cell(clk, enable, loads[r + c], offered, inputs[r], above, below))
            above = below
        if c < shape.columns - 1:
            parts.append(delay(clk, enable, above, sums[c], clocks=shape.columns - 1 - c))
        entering = inputs
    return parts


@block
def column_totals(
    clk: Wire, add: Wire, restart: Wire, sample: Wire, part: Wire, read_sample: Wire, total: Wire, *, batch: int
) -> Instances:
    """Adds up one column's sums over the tiles of a layer, for each sample. `total` is read with one clock's delay."""
    totals = [signed(len(part)) for _ in range(batch)]

    @always(clk.posedge)
    def gather() -> None:
        if add:
            if restart:
                totals[sample].next = part
            else:
                totals[sample].next = totals[sample] + part
        total.next = totals[read_sample]

    return gather
