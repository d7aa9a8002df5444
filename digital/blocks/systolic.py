"""The weight-stationary systolic array."""

from collections.abc import Sequence
from itertools import pairwise

from myhdl import always, block, intbv

from neurosil.digital.blocks.signals import Instances, Wire, delay, flag, signed
from neurosil.digital.program import ArrayShape, Term

PRODUCT, SQUARED_GAP = int(Term.PRODUCT), int(Term.SQUARED_GAP)


@block
def cell(
    clk: Wire, enable: Wire, load: Wire, offered: Wire, left: Wire, x: Wire, above: Wire, below: Wire
) -> Instances:
    """x follows `left`, and below = above + weight * x. The top row has no `above`. `load` takes the weight."""
    weight = signed(len(offered))

    if above is None:

        @always(clk.posedge)
        def start_sum() -> None:
            if enable:
                x.next = left
                below.next = weight * x
                if load:
                    weight.next = offered

        return start_sum

    @always(clk.posedge)
    def extend_sum() -> None:
        if enable:
            x.next = left
            # All three are signed, so Verilog takes the product at the full width of `below`.
            below.next = above + weight * x
            if load:
                weight.next = offered

    return extend_sum


@block
def distance_cell(
    clk: Wire, enable: Wire, load: Wire, offered: Wire, left: Wire, x: Wire, above: Wire, below: Wire, form: Wire
) -> Instances:
    """A cell that can also add the squared or absolute gap from x to its weight, unless that is the lowest code."""
    weight, is_top = signed(len(offered)), above is None
    top, idle = 1 << max(len(x), len(weight)), -(1 << len(weight) - 1)
    # The top row never reads this, but MyHDL needs a signal under every name.
    partial = below if is_top else above

    @always(clk.posedge)
    def extend_sum() -> None:
        a = intbv(0, min=-top, max=top)
        b = intbv(0, min=-top, max=top)
        if enable:
            x.next = left
            a[:] = x
            b[:] = weight
            if form != PRODUCT:
                a[:] = a - b
                if weight == idle:
                    b[:] = 0
                elif form == SQUARED_GAP:
                    b[:] = a
                elif a < 0:
                    b[:] = -1
                else:
                    b[:] = 1
            if is_top:
                below.next = a * b
            else:
                below.next = partial + a * b
            if load:
                weight.next = offered

    return extend_sum


@block
def skewed_array(
    clk: Wire,
    enable: Wire,
    load: Wire,
    weights: Sequence[Wire],
    x: Sequence[Wire],
    sums: Sequence[Wire],
    *,
    operand_bits: int,
    form: Wire = None,
) -> Instances:
    """The cells of `systolic_array`. Column c takes its weights c clocks late, and gives its sum rows + 1 + c after x.

    With `form`, which names a `Term`, the cells can also measure distances.
    """
    shape = ArrayShape(len(x), len(weights))
    loads = (load, *(flag() for _ in range(shape.latency - 2)))
    parts = [delay(clk, enable, before, after, clocks=1) for before, after in pairwise(loads)]
    entering = (x[0], *(signed(operand_bits) for _ in x[1:]))
    for r in range(1, shape.rows):
        parts.append(delay(clk, enable, x[r], entering[r], clocks=r))
    for c in range(shape.columns):
        inputs, above = tuple(signed(operand_bits) for _ in x), None
        for r in range(shape.rows):
            below = sums[c] if r == shape.rows - 1 else signed(len(sums[c]))
            wires = clk, enable, loads[r + c], weights[c], entering[r], inputs[r], above, below
            parts.append(cell(*wires) if form is None else distance_cell(*wires, form))
            above = below
        entering = inputs
    return parts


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
    to meet it, and present its rows on `weights` in that clock and the next ones. Each column holds the next weight
    in a second register, which its cells take in turn just ahead of that vector, so tiles follow with no gap.
    """
    late = (weights[0], *(signed(len(w)) for w in weights[1:]))
    early = (*(signed(len(s)) for s in sums[:-1]), sums[-1])
    parts = [skewed_array(clk, enable, load, late, x, early, operand_bits=operand_bits)]
    for c in range(1, len(weights)):
        parts.append(delay(clk, enable, weights[c], late[c], clocks=c))
        parts.append(delay(clk, enable, early[-1 - c], sums[-1 - c], clocks=c))
    return parts
