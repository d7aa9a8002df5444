"""A whole network: ports, working memory, a sequencer and one neuron, with or without a systolic array."""

from myhdl import always, always_comb, block, concat

from neurosil.digital.blocks.memory import Place, Write, banked_ram, rom, zeros
from neurosil.digital.blocks.neuron import neuron
from neurosil.digital.blocks.ports import Batches, Stream, dispatcher, loader, receiver, sender
from neurosil.digital.blocks.sequencer import HALT, HOLD, RECALL, STATUS, TILE, Issue, sequencer
from neurosil.digital.blocks.signals import Instances, Wire, choose, counter, flag, signed, unsigned
from neurosil.digital.blocks.stages import Result, Terms
from neurosil.digital.blocks.tiler import Drain, tiler
from neurosil.digital.formats import signed_bits
from neurosil.digital.program import Program


@block
def engine(clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, program: Program) -> Instances:
    """Takes one input code per beat, and sends one output code per beat, sign-extended."""
    size, layout, has_array = program.size, program.layout, bool(program.columns)
    now, batches = Issue.of(program), Batches.new()
    running, halted, fresh, waits, changed, loads = (flag() for _ in range(6))
    last_sample, changed_sample = counter(program.batch - 1), counter(program.batch - 1)
    sizes, unsettled = [counter(program.batch - 1) for _ in range(4)], unsigned(program.batch)
    top_address, sample_bits = (program.memory_rows << layout.lane_bits) - 1, len(last_sample)
    read_from, word = Place(counter(top_address), counter(program.batch - 1)), signed(size.result_bits)
    row = [signed(size.result_bits) for _ in range(layout.lanes)] if layout.lanes > 1 else (word,)
    tag = unsigned(len(read_from.address) + sample_bits)
    terms = Terms(
        flag(), flag(), flag(), signed(size.sum_bits), signed(size.weight_bits), signed(program.bias_bits), tag
    )
    exact, result = Result.of(size.sum_bits, tag), Result.of(size.result_bits, tag)
    drain = Drain(flag(), unsigned(len(tag)), unsigned(len(now.bias)), signed(size.sum_bits))
    weight_at, bias_at = counter(len(program.weights) - 1), counter(len(program.biases) - 1)
    # Under these names the bench watches each exact sum, to say where inside a design a fault lies.
    probe_valid, probe_sum, probe_tag = exact.valid, exact.value, exact.tag  # noqa: F841

    writes: list[Write | None] = [None] * len(program.stores)
    parts = []
    if program.reloadable:
        widths = [program.bias_bits] + [size.weight_bits] * (len(writes) - 1)
        writes = [Write(flag(), counter(len(s) - 1), signed(n)) for s, n in zip(program.stores, widths, strict=True)]
        parts.append(loader(clk, rst, loads, s_axis.tdata, tuple(writes), program=program))
    if program.scales:
        terms.scale = signed(signed_bits(*(scale for (scale,), _ in program.scales)))
        parts.append(rom(weight_at, (terms.scale,), label="scales", rows=program.scales, clk=clk))
    if has_array:
        parts.append(tiler(clk, rst, running, waits, last_sample, now, row, drain, writes[2:], program=program))
    else:
        parts.append(zeros((waits, *vars(drain).values())))
    parts += [
        dispatcher(clk, rst, batches, sizes, halted, running, last_sample, fresh),
        sequencer(clk, running, waits, last_sample, changed, changed_sample, now, unsettled, program=program),
        memories(clk, rst, s_axis, m_axis, batches, sizes, loads, result, read_from, word, row, program=program),
        feeder(clk, rst, running, fresh, unsettled, now, drain, word, bias_at, terms, program=program),
        rom(bias_at, (terms.bias,), label="biases", rows=program.biases, clk=clk, write=writes[0]),
        rom(weight_at, (terms.weight,), label="weights", rows=program.weights, clk=clk, write=writes[1]),
        neuron(clk, rst, now.setting, terms, exact, changed, result, settings=program.settings, size=size),
    ]
    has_hold, lane_bits = any(i.kind == HOLD for i in program.instructions), layout.lane_bits

    @always_comb
    def decode() -> None:
        halted.next = now.kind == HALT
        changed_sample.next = exact.tag[sample_bits:]

    @always_comb
    def choose_read() -> None:
        weight_at.next = now.weight + now.step
        read_from.sample.next = now.sample
        if has_array and now.kind == TILE:
            read_from.address.next = now.source + (now.step << lane_bits)
            read_from.sample.next = now.beat
        elif has_hold and now.kind == HOLD:
            read_from.address.next = now.source
        else:
            read_from.address.next = now.source + now.step

    return parts, decode, choose_read


@block
def feeder(
    clk: Wire,
    rst: Wire,
    running: Wire,
    fresh: Wire,
    unsettled: Wire,
    now: Issue,
    drain: Drain,
    word: Wire,
    bias_at: Wire,
    terms: Terms,
    *,
    program: Program,
) -> Instances:
    """Gives the neuron its terms, one clock after an instruction or the array's drain asks for them."""
    has_status, has_recall = (any(i.kind == kind for i in program.instructions) for kind in (STATUS, RECALL))
    has_array, has_bits = bool(program.columns), has_status or has_recall
    from_array, from_bit, bit = flag(), flag(), flag()

    @always_comb
    def choose_bias() -> None:
        if has_array and drain.valid:
            bias_at.next = drain.bias
        elif has_recall and now.kind == RECALL and not fresh:
            bias_at.next = 0
        else:
            bias_at.next = now.bias

    @always(clk.posedge)
    def issue() -> None:
        if has_array:
            from_array.next = drain.valid
        if has_array and drain.valid:
            terms.valid.next = not rst
            terms.first.next = True
            terms.last.next = True
            terms.tag.next = drain.tag
        else:
            terms.valid.next = running and now.kind <= STATUS and not rst
            terms.first.next = now.first and now.step == 0
            terms.last.next = now.last and now.step == now.last_step
            if now.step == 0:
                terms.tag.next = concat(now.target, now.sample)
        if has_bits:
            from_bit.next = now.kind == STATUS or (now.kind == RECALL and fresh)
            bit.next = now.kind == STATUS and not unsettled[now.sample]

    @always_comb
    def choose_term() -> None:
        if has_array and from_array:
            terms.x.next = drain.total
        elif has_bits and from_bit:
            terms.x.next = bit
        else:
            terms.x.next = word

    return choose_bias, issue, choose_term


@block
def memories(
    clk: Wire,
    rst: Wire,
    s_axis: Stream,
    m_axis: Stream,
    batches: Batches,
    sizes: list[Wire],
    loads: Wire,
    result: Result,
    source: Place,
    word: Wire,
    row: list[Wire],
    *,
    program: Program,
) -> Instances:
    """Input, working and output memory, under one range of addresses. Each `result` goes where its tag says.

    One clock after `source` is set, `word` is that word and `row` is all the words of its row.
    """
    layout, batch, base = program.layout, program.batch, int(program.output_addresses[0])
    rows, lane_mask = program.memory_rows - (base >> layout.lane_bits), (1 << layout.lane_bits) - 1
    tag_bits, sample_bits = len(result.tag), len(source.sample)
    to = Place(counter((rows << layout.lane_bits) - 1), counter(batch - 1))
    work_address, slot, lane, is_input = unsigned(len(to.address)), counter(2 * batch - 1), counter(lane_mask), flag()
    input_bits = signed_bits(program.input_format.low, program.input_format.high)
    inputs, work = tuple(signed(input_bits) for _ in row), tuple(signed(len(word)) for _ in row)

    @always_comb
    def locate_write() -> None:
        to.address.next = result.tag[tag_bits:sample_bits] - base
        to.sample.next = result.tag[sample_bits:]

    @always_comb
    def locate_read() -> None:
        work_address.next = source.address - base
        slot.next = (batches.computed & 1) * batch + source.sample

    @always(clk.posedge)
    def remember() -> None:
        is_input.next = source.address < base
        lane.next = source.address & lane_mask

    parts = [
        receiver(clk, rst, s_axis, batches, sizes, loads, Place(source.address, slot), inputs, program=program),
        banked_ram(
            clk, result.valid, to, result.value, Place(work_address, source.sample), work, rows=rows, copies=batch
        ),
        sender(clk, rst, m_axis, batches, sizes, result.valid, to, result.value, program=program),
    ]
    for wires in zip(inputs, work, row, strict=True):
        parts.append(choose(is_input, *wires))
    if layout.lanes == 1:
        return parts, locate_write, locate_read, remember

    @always_comb
    def select() -> None:
        word.next = row[lane]

    return parts, locate_write, locate_read, remember, select
