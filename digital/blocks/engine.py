"""A whole network: ports, working memory, a sequencer and one neuron, with or without a systolic array."""

from myhdl import always, always_comb, block, concat

from neurosil.digital.blocks.memory import Place, rom, working_memory
from neurosil.digital.blocks.neuron import Result, Terms, neuron
from neurosil.digital.blocks.ports import Stream, port_control
from neurosil.digital.blocks.sequencer import DRAIN, FLUSH, HALT, STATUS, TILE, Issue, sequencer
from neurosil.digital.blocks.signals import Instances, Wire, counter, delay, flag, signed, unsigned
from neurosil.digital.blocks.systolic import column_totals, systolic_array
from neurosil.digital.program import Program


@block
def engine(clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, program: Program) -> Instances:
    """Takes one input code per beat, and sends one output code per beat, sign-extended."""
    size, layout = program.size, program.layout
    top_address = (program.memory_rows << layout.lane_bits) - 1
    here, ahead, write_to, read_from = (Place(counter(top_address), counter(program.batch - 1)) for _ in range(4))
    sample_bits, input_bits, input_signed = len(here.sample), program.input_format.bits, program.input_format.signed
    now = Issue.of(program)
    running, halted, write, changed, settled = flag(), flag(), flag(), flag(), flag()
    last_sample, changed_sample, unsettled = (
        counter(program.batch - 1),
        counter(program.batch - 1),
        unsigned(program.batch),
    )
    data, word = signed(size.result_bits), signed(size.result_bits)
    row = [signed(size.result_bits) for _ in range(layout.lanes)] if layout.lanes > 1 else (word,)
    tag_bits = len(now.target) + sample_bits
    terms = Terms(
        flag(),
        flag(),
        flag(),
        signed(size.sum_bits),
        signed(size.weight_bits),
        signed(len(now.bias)),
        unsigned(tag_bits),
    )
    exact, result = Result.of(size.sum_bits, terms.tag), Result.of(size.result_bits, terms.tag)
    weights = program.weights or [((0,), "")]
    weight_at, kind = counter(len(weights) - 1), counter(HALT)
    has_status = any(i.kind == STATUS for i in program.instructions)
    has_array = program.array is not None
    # The serial engine never reads this, but MyHDL needs a driven signal under every name.
    word_or_total = signed(size.sum_bits) if has_array else word
    # Samples are counted, so a frame may hold any number of them.
    s_axis.tlast.read = True
    # Under these names the bench watches each exact sum, to say where inside a design a fault lies.
    probe_valid, probe_sum, probe_tag = exact.valid, exact.value, exact.tag  # noqa: F841

    parts = [
        port_control(clk, rst, s_axis, m_axis, halted, running, last_sample, here, ahead, program=program),
        sequencer(clk, running, last_sample, changed, changed_sample, now, unsettled, program=program),
        working_memory(
            clk,
            write,
            write_to,
            data,
            read_from,
            word,
            row,
            layout=layout,
            rows=program.memory_rows,
            batch=program.batch,
        ),
        rom(weight_at, (terms.weight,), label="weights", rows=weights, clk=clk),
        neuron(clk, rst, now.setting, terms, exact, changed, result, settings=program.settings, size=size),
    ]
    if has_array:
        parts.append(tiler(clk, running, last_sample, now, row, word_or_total, program=program))

    @always_comb
    def decode() -> None:
        halted.next = now.kind == HALT
        changed_sample.next = exact.tag[sample_bits:]

    @always_comb
    def choose_read() -> None:
        weight_at.next = now.weight + now.step
        if halted or not running:
            read_from.address.next = ahead.address
            read_from.sample.next = ahead.sample
        elif has_array and now.kind == TILE:
            read_from.address.next = now.source
            read_from.sample.next = now.step
        else:
            read_from.address.next = now.source + now.step
            read_from.sample.next = now.sample

    @always(clk.posedge)
    def issue() -> None:
        terms.valid.next = running and now.kind <= STATUS
        terms.first.next = now.first and now.step == 0
        terms.last.next = now.last and now.step == now.last_step
        if now.step == 0:
            terms.bias.next = now.bias
            terms.tag.next = concat(now.target, now.sample)
            kind.next = now.kind
            settled.next = not unsettled[now.sample]

    @always_comb
    def choose_term() -> None:
        if has_array and kind == DRAIN:
            terms.x.next = word_or_total
        elif has_status and kind == STATUS:
            terms.x.next = settled
        else:
            terms.x.next = word

    @always_comb
    def choose_write() -> None:
        if running:
            write.next = result.valid
            write_to.address.next = result.tag[tag_bits:sample_bits]
            write_to.sample.next = result.tag[sample_bits:]
            data.next = result.value
        else:
            write.next = s_axis.tvalid and s_axis.tready
            write_to.address.next = here.address
            write_to.sample.next = here.sample
            if input_signed:
                data.next = s_axis.tdata[input_bits:].signed()
            else:
                data.next = s_axis.tdata[input_bits:]

    @always_comb
    def send() -> None:
        m_axis.tdata.next = word

    return parts, decode, choose_read, issue, choose_term, choose_write, send


@block
def tiler(
    clk: Wire, running: Wire, last_sample: Wire, now: Issue, row: list[Wire], total: Wire, *, program: Program
) -> Instances:
    """Runs TILE and FLUSH instructions on the array. One clock after a DRAIN, `total` is the sum that it names."""
    shape, size = program.array, program.size
    assert shape is not None
    tiles = program.tiles or [((0,) * shape.columns, "")]
    tile_row, column = counter(len(tiles) - 1), counter(shape.columns - 1)
    weights = tuple(signed(size.weight_bits) for _ in range(shape.columns))
    sums = tuple(signed(size.sum_bits) for _ in range(shape.columns))
    totals = [signed(size.sum_bits) for _ in range(shape.columns)]
    enable, load, is_vector, add, restart, sample = flag(), flag(), flag(), flag(), flag(), counter(program.batch - 1)
    sample_bits = len(sample)
    # What each vector is for travels beside it. None of this needs a reset: a layer's first tile overwrites the totals.
    entering, leaving = unsigned(sample_bits + 2), unsigned(sample_bits + 2)

    @always_comb
    def address() -> None:
        tile_row.next = now.weight + now.step
        is_vector.next = now.kind == TILE and now.step <= last_sample

    @always(clk.posedge)
    def feed() -> None:
        enable.next = running and (now.kind == TILE or now.kind == FLUSH)
        load.next = now.kind == TILE and now.step == 0
        entering.next = concat(now.step[sample_bits:], now.first, is_vector)
        column.next = now.source

    @always_comb
    def collect() -> None:
        add.next = enable and leaving[0]
        restart.next = leaving[1]
        sample.next = leaving[sample_bits + 2 : 2]

    @always_comb
    def select() -> None:
        total.next = totals[column]

    parts = [
        rom(tile_row, weights, label="tile_weights", rows=tiles, clk=clk),
        systolic_array(clk, enable, load, weights, row, sums, operand_bits=size.operand_bits),
        delay(clk, enable, entering, leaving, clocks=shape.latency),
    ]
    for part, column_total in zip(sums, totals, strict=True):
        parts.append(column_totals(clk, add, restart, sample, part, now.sample, column_total, batch=program.batch))
    return parts, address, feed, collect, select
