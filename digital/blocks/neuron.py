"""The fixed-point neuron: multiply-accumulate exactly, then round, saturate and activate."""

from collections.abc import Sequence

from myhdl import always, always_comb, block, intbv

from neurosil.digital.blocks.divider import divider
from neurosil.digital.blocks.interpolator import interpolator
from neurosil.digital.blocks.memory import rom
from neurosil.digital.blocks.signals import Instances, Wire, choose, counter, flag, signed, unsigned
from neurosil.digital.blocks.stages import Result, Terms
from neurosil.digital.formats import signed_bits
from neurosil.digital.program import Combine, NeuronSize, Setting, Term

# MyHDL converts plain integers, not enumerations.
PLAIN, SQUARED_GAP, ABSOLUTE_GAP = int(Term.PLAIN), int(Term.SQUARED_GAP), int(Term.ABSOLUTE_GAP)
ADD, SUBTRACT, MIN, MAX = int(Combine.ADD), int(Combine.SUBTRACT), int(Combine.MIN), int(Combine.MAX)
REPLACE, REPLACE_UNLESS_ZERO = int(Combine.REPLACE), int(Combine.REPLACE_UNLESS_ZERO)


PAIR, DIVIDE = int(Term.PAIR), int(Combine.DIVIDE)

__all__ = ["Result", "Terms", "accumulator", "finisher", "neuron"]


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

    Weighted distances and segments add the latencies that `program` names. Sums may follow each other with no gap.
    `setting` must hold still until the last result is out.
    """
    summing = accumulator(clk, rst, setting, terms, exact, changed, settings=settings, size=size)
    if not any(s.finish.segments for s in settings):
        return summing, finisher(clk, rst, setting, exact, result, settings=settings)
    ends = [end for s in settings if s.finish.segments for end in (s.finish.low, s.finish.high)]
    clamped = Result.of(max(len(result.value), signed_bits(*ends)), exact.tag)
    return (
        summing,
        finisher(clk, rst, setting, exact, clamped, settings=settings),
        interpolator(clk, rst, setting, clamped, result, settings=settings),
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
    """Form the term, weigh it if the network has scales, then join it to the sum.

    `changed` marks a REPLACE that altered the state.
    """
    form, combine, gives_position, scaled, divides = counter(max(Term)), counter(max(Combine)), flag(), flag(), flag()
    rows = [((s.term, s.combine, s.position, s.scaled, s.combine == DIVIDE), s.name) for s in settings]
    formed = terms.following(size.sum_bits)
    parts = [
        rom(setting, (form, combine, gives_position, scaled, divides), label="neuron_modes", rows=rows),
        multiplier(clk, rst, form, terms, formed, settings=settings, size=size),
    ]
    if any(s.scaled for s in settings):
        unweighed, formed = formed, terms.following(size.sum_bits)
        parts.append(weigher(clk, rst, scaled, terms.scale, unweighed, formed))
    total = exact
    if any(s.combine == DIVIDE for s in settings):
        total, quotient = Result(exact.valid, signed(size.sum_bits), exact.tag), signed(size.sum_bits)
        parts.append(divider(clk, setting, divides, formed, quotient, settings=settings))
        parts.append(choose(divides, quotient, total.value, exact.value))
    return parts, combiner(clk, rst, combine, gives_position, formed, total, changed, settings=settings, size=size)


@block
def multiplier(
    clk: Wire, rst: Wire, form: Wire, terms: Terms, formed: Terms, *, settings: Sequence[Setting], size: NeuronSize
) -> Instances:
    """formed.x is the `Term` that `form` names, one clock later."""
    # Constants, so that synthesis drops what this network never uses.
    has_gaps = any(s.term in (SQUARED_GAP, ABSOLUTE_GAP) for s in settings)
    has_plain, has_pairs = (any(s.term == which for s in settings) for which in (PLAIN, PAIR))
    has_products = any(s.term != PLAIN for s in settings)
    operand_bits = size.operand_bits
    gap_bits = max(operand_bits, size.weight_bits) + 1
    factor_bits = max(size.weight_bits, operand_bits * has_pairs)
    a_top, b_top = (1 << (gap_bits if has_gaps else bits) - 1 for bits in (operand_bits, factor_bits))
    previous = signed(operand_bits)

    @always(clk.posedge)
    def multiply() -> None:
        a = intbv(0, min=-a_top, max=a_top)
        b = intbv(0, min=-b_top, max=b_top)
        formed.valid.next = terms.valid and not rst
        if terms.valid:
            formed.first.next = terms.first
            formed.last.next = terms.last
            formed.bias.next = terms.bias
            formed.tag.next = terms.tag
            if not has_products or (has_plain and form == PLAIN):
                formed.x.next = terms.x
            else:
                a[:] = terms.x[operand_bits:].signed()
                b[:] = terms.weight
                if has_pairs and form == PAIR:
                    previous.next = a
                    if terms.first:
                        b[:] = 0
                    else:
                        b[:] = previous
                elif has_gaps and form >= SQUARED_GAP:
                    a[:] = a - b
                    if form == SQUARED_GAP:
                        b[:] = a
                    elif a < 0:
                        b[:] = -1
                    else:
                        b[:] = 1
                formed.x.next = a * b

    return multiply


@block
def weigher(clk: Wire, rst: Wire, scaled: Wire, scale: Wire, terms: Terms, weighed: Terms) -> Instances:
    """If `scaled`, multiplies each term by the `scale` of one clock before. Latency: one clock."""
    factor = signed(max(2, len(scale)))

    @always(clk.posedge)
    def weigh() -> None:
        weighed.valid.next = terms.valid and not rst
        if scaled:
            factor.next = scale
        else:
            factor.next = 1
        if terms.valid:
            weighed.first.next = terms.first
            weighed.last.next = terms.last
            weighed.bias.next = terms.bias
            weighed.tag.next = terms.tag
            weighed.x.next = terms.x * factor

    return weigh


@block
def combiner(
    clk: Wire,
    rst: Wire,
    combine: Wire,
    gives_position: Wire,
    terms: Terms,
    exact: Result,
    changed: Wire,
    *,
    settings: Sequence[Setting],
    size: NeuronSize,
) -> Instances:
    """Joins each term to those before, in the way that `combine` names. Latency: one clock."""
    has_subtract, has_min, has_max = (any(s.combine == which for s in settings) for which in (SUBTRACT, MIN, MAX))
    has_replace = any(s.combine in (REPLACE, REPLACE_UNLESS_ZERO) for s in settings)
    sum_top, position_top = 1 << size.sum_bits - 1, 1 << size.position_bits - 1
    position, best = signed(size.position_bits), signed(size.position_bits)
    valid, first, last, term = terms.valid, terms.first, terms.last, terms.x

    @always(clk.posedge)
    def accumulate() -> None:
        total = intbv(0, min=-sum_top, max=sum_top)
        leader = intbv(0, min=-position_top, max=position_top)
        exact.valid.next = valid and last and not rst
        changed.next = False
        if valid:
            if first:
                total[:] = terms.bias
            else:
                total[:] = exact.value
            leader[:] = best
            if first or combine == ADD:
                total[:] = total + term
            elif has_subtract and combine == SUBTRACT:
                total[:] = total - term
            elif has_replace and (combine == REPLACE or combine == REPLACE_UNLESS_ZERO):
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
            exact.tag.next = terms.tag

    return accumulate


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
        fields = drop, 1 << drop >> 1, finish.low, finish.high, has_table, start, finish.to_even, finish.wraps
        rows.append((fields, s.name))
        if finish.table is not None:
            entries += [((code,), f"{s.name} at {finish.low + k}") for k, code in enumerate(finish.table.tolist())]
    shifts, halves, lows, highs, _, starts, evens, wrapping = zip(*(values for values, _ in rows), strict=True)
    code_bits = signed_bits(*lows, *highs)
    wide_top = 1 << max(len(exact.value) + lift, signed_bits(*halves), code_bits)
    shift, half, low, high = counter(max(shifts)), signed(signed_bits(*halves)), signed(code_bits), signed(code_bits)
    uses_table, origin, to_even, has_even = flag(), signed(signed_bits(*starts)), flag(), any(evens)
    wraps, has_wraps = flag(), any(wrapping)
    outputs = shift, half, low, high, uses_table, origin, to_even, wraps
    scaling = rom(setting, outputs, label="neuron_scaling", rows=rows)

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
            if has_wraps and wraps:
                code.next = wide & high
            elif wide < low:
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
