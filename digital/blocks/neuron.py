"""The fixed-point neuron: multiply-accumulate exactly, then round, saturate and activate."""

from collections.abc import Sequence
from dataclasses import dataclass

from myhdl import always, always_comb, block, intbv

from neurosil.digital.blocks.memory import rom
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, signed, unsigned
from neurosil.digital.formats import signed_bits
from neurosil.digital.program import Combine, NeuronSize, Setting, Term

# MyHDL converts plain integers, not enumerations.
PLAIN, SQUARED_GAP, ABSOLUTE_GAP = int(Term.PLAIN), int(Term.SQUARED_GAP), int(Term.ABSOLUTE_GAP)
ADD, SUBTRACT, MIN, MAX = int(Combine.ADD), int(Combine.SUBTRACT), int(Combine.MIN), int(Combine.MAX)
REPLACE, REPLACE_UNLESS_ZERO = int(Combine.REPLACE), int(Combine.REPLACE_UNLESS_ZERO)


@dataclass
class Terms:
    """One input and its weight per clock. `bias` counts with the first of a sum; `tag` comes back with its result."""

    valid: Wire
    first: Wire
    last: Wire
    x: Wire
    weight: Wire
    bias: Wire
    tag: Wire


@dataclass
class Result:
    valid: Wire
    value: Wire
    tag: Wire

    @classmethod
    def of(cls, bits: int, tag: Wire) -> "Result":
        return cls(flag(), signed(bits), unsigned(len(tag)))


@block
def neuron(
    clk: Wire,
    rst: Wire,
    setting: Wire,
    terms: Terms,
    exact: Result,
    changed: Wire,
    result: Result,
    *,
    settings: Sequence[Setting],
    size: NeuronSize,
) -> Instances:
    """`exact` is the full-width sum, two clocks after its last term, and `result` follows two clocks later.

    Sums may follow each other with no gap. `setting` must hold still until the last result is out.
    """
    return (
        accumulator(clk, rst, setting, terms, exact, changed, settings=settings, size=size),
        finisher(clk, rst, setting, exact, result, settings=settings),
    )


@block
def accumulator(
    clk: Wire,
    rst: Wire,
    setting: Wire,
    terms: Terms,
    exact: Result,
    changed: Wire,
    *,
    settings: Sequence[Setting],
    size: NeuronSize,
) -> Instances:
    """Two stages: form the term, then join it to the sum. `changed` marks a REPLACE that altered the state."""
    form, combine, gives_position = counter(max(Term)), counter(max(Combine)), flag()
    rows = [((s.term, s.combine, s.position), s.name) for s in settings]
    modes = rom(setting, (form, combine, gives_position), label="neuron_modes", rows=rows)
    # Constants, so that synthesis drops what this network never uses.
    has_gaps = any(s.term in (SQUARED_GAP, ABSOLUTE_GAP) for s in settings)
    has_plain = any(s.term == PLAIN for s in settings)
    has_products = any(s.term != PLAIN for s in settings)
    has_subtract = any(s.combine == SUBTRACT for s in settings)
    has_min, has_max = (any(s.combine == which for s in settings) for which in (MIN, MAX))
    has_replace = any(s.combine >= REPLACE for s in settings)

    operand_bits = size.operand_bits
    gap_bits = max(operand_bits, size.weight_bits) + 1
    a_top, b_top = (1 << (gap_bits if has_gaps else bits) - 1 for bits in (operand_bits, size.weight_bits))
    sum_top, position_top = 1 << size.sum_bits - 1, 1 << size.position_bits - 1
    valid, first, last, tag = flag(), flag(), flag(), unsigned(len(terms.tag))
    term, bias = signed(size.sum_bits), signed(len(terms.bias))
    position, best = signed(size.position_bits), signed(size.position_bits)

    @always(clk.posedge)
    def multiply() -> None:
        a = intbv(0, min=-a_top, max=a_top)
        b = intbv(0, min=-b_top, max=b_top)
        valid.next = terms.valid and not rst
        if terms.valid:
            first.next = terms.first
            last.next = terms.last
            bias.next = terms.bias
            tag.next = terms.tag
            if not has_products or (has_plain and form == PLAIN):
                term.next = terms.x
            else:
                a[:] = terms.x[operand_bits:].signed()
                b[:] = terms.weight
                if has_gaps and form >= SQUARED_GAP:
                    a[:] = a - b
                    if form == SQUARED_GAP:
                        b[:] = a
                    elif a < 0:
                        b[:] = -1
                    else:
                        b[:] = 1
                term.next = a * b

    @always(clk.posedge)
    def accumulate() -> None:
        total = intbv(0, min=-sum_top, max=sum_top)
        leader = intbv(0, min=-position_top, max=position_top)
        exact.valid.next = valid and last and not rst
        changed.next = False
        if valid:
            if first:
                total[:] = bias
            else:
                total[:] = exact.value
            leader[:] = best
            if first or combine == ADD:
                total[:] = total + term
            elif has_subtract and combine == SUBTRACT:
                total[:] = total - term
            elif has_replace and combine >= REPLACE:
                if combine == REPLACE_UNLESS_ZERO and total == 0:
                    total[:] = term
                changed.next = total != term and not rst
            elif (has_min and combine == MIN and term < total) or (has_max and combine == MAX and term > total):
                total[:] = term
                leader[:] = position
            if gives_position:
                if first:
                    leader[:] = 0
                    position.next = 1
                elif not last:
                    position.next = position + 1
                best.next = leader
                if last:
                    total[:] = leader
            exact.value.next = total
            exact.tag.next = tag

    return modes, multiply, accumulate


@block
def finisher(
    clk: Wire, rst: Wire, setting: Wire, exact: Result, result: Result, *, settings: Sequence[Setting]
) -> Instances:
    """Two stages: round and saturate, then look the code up in the layer's table if it has one."""
    # All sums move left by the longest left shift, so that one right shifter serves every layer.
    lift = max(0, *(-s.finish.shift for s in settings))
    entries: list[tuple[tuple[int], str]] = []
    rows = []
    for s in settings:
        finish, drop = s.finish, s.finish.shift + lift
        has_table = finish.table is not None
        start = len(entries) - finish.low if has_table else 0
        rows.append(((drop, 1 << drop >> 1, finish.low, finish.high, has_table, start, finish.to_even), s.name))
        if finish.table is not None:
            entries += [((code,), f"{s.name} at {finish.low + k}") for k, code in enumerate(finish.table.tolist())]
    shifts, halves, lows, highs, _, starts, evens = zip(*(values for values, _ in rows), strict=True)
    code_bits = signed_bits(*lows, *highs)
    wide_top = 1 << max(len(exact.value) + lift, signed_bits(*halves), code_bits)
    shift, half, low, high = counter(max(shifts)), signed(signed_bits(*halves)), signed(code_bits), signed(code_bits)
    uses_table, origin, to_even, has_even = flag(), signed(signed_bits(*starts)), flag(), any(evens)
    scaling = rom(setting, (shift, half, low, high, uses_table, origin, to_even), label="neuron_scaling", rows=rows)

    valid, tag, code, held = flag(), unsigned(len(exact.tag)), signed(code_bits), signed(code_bits)
    entries = entries or [((0,), "")]
    index, entry = counter(len(entries) - 1), signed(signed_bits(*(words[0] for words, _ in entries)))
    lookup = rom(index, (entry,), label="activation_tables", rows=entries, clk=clk)

    @always(clk.posedge)
    def narrow() -> None:
        wide = intbv(0, min=-wide_top, max=wide_top)
        valid.next = exact.valid and not rst
        result.valid.next = valid and not rst
        if exact.valid:
            wide[:] = exact.value
            wide[:] = wide << lift
            if has_even and to_even and not wide[shift]:
                wide[:] = wide - 1
            wide[:] = wide + half
            wide[:] = wide >> shift
            if wide < low:
                code.next = low
            elif wide > high:
                code.next = high
            else:
                code.next = wide
            tag.next = exact.tag
        if valid:
            held.next = code
            result.tag.next = tag

    @always_comb
    def address() -> None:
        index.next = code + origin

    @always_comb
    def select() -> None:
        if uses_table:
            result.value.next = entry
        else:
            result.value.next = held

    return scaling, lookup, narrow, address, select
