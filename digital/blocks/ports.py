"""AXI-Stream ports, and the controllers that let receiving, computing and sending overlap."""

from collections.abc import Sequence
from dataclasses import dataclass

from myhdl import always, always_comb, block

from neurosil.digital.blocks.memory import Place, Write, banked_ram, rom
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, signed, unsigned
from neurosil.digital.program import WEIGHT_MARK, Layout, Program


@dataclass
class Stream:
    tdata: Wire
    tvalid: Wire
    tready: Wire
    tlast: Wire

    @classmethod
    def of(cls, bits: int) -> Stream:
        return cls(unsigned(bits), flag(), flag(), flag())


@dataclass
class Batches:
    """Batches that have passed each stage, modulo 4. The low bit of a count picks a half of the memory after it."""

    received: Wire
    computed: Wire
    sent: Wire

    @classmethod
    def new(cls) -> Batches:
        return cls(unsigned(2), unsigned(2), unsigned(2))


@block
def next_address(address: Wire, after: Wire, *, layout: Layout) -> Instances:
    """A row of memory may leave addresses unused."""
    lane_mask, last_lane = (1 << layout.lane_bits) - 1, layout.lanes - 1
    has_gaps = last_lane != lane_mask

    @always_comb
    def count() -> None:
        if has_gaps and (address & lane_mask) == last_lane:
            after.next = (address | lane_mask) + 1
        else:
            after.next = address + 1

    return count


@block
def receiver(
    clk: Wire,
    rst: Wire,
    s_axis: Stream,
    batches: Batches,
    sizes: list[Wire],
    loads: Wire,
    source: Place,
    row: Sequence[Wire],
    *,
    program: Program,
) -> Instances:
    """Fills one half of the input memory while the engine reads `row` from the other. `sizes` gets each last sample.

    A batch closes when it is full, or when the engine is idle and no input is offered after a whole sample: nothing
    waits for later input. A weight is taken, with `loads` high, once all samples before it have been computed.
    """
    last_address, batch, reloadable = int(program.input_addresses[-1]), program.batch, program.reloadable
    bits, is_signed, top = program.input_format.bits, program.input_format.signed, len(s_axis.tdata)
    here, to = Place(counter(last_address), counter(batch - 1)), counter(2 * batch - 1)
    after, code = counter(last_address), signed(len(row[0]))
    is_weight, idle, pending, has_room, takes = flag(), flag(), flag(), flag(), flag()
    # Samples are counted, so a frame may hold any number of them.
    s_axis.tlast.read = True

    @always_comb
    def decode() -> None:
        is_weight.next = reloadable and s_axis.tvalid and s_axis.tdata[top : top - 2] == WEIGHT_MARK
        if is_signed:
            code.next = s_axis.tdata[bits:].signed()
        else:
            code.next = s_axis.tdata[bits:]

    @always_comb
    def survey() -> None:
        idle.next = batches.received == batches.computed
        has_room.next = batches.received ^ batches.computed != 2
        pending.next = batch > 1 and here.address == 0 and here.sample != 0
        to.next = (batches.received & 1) * batch + here.sample

    @always_comb
    def handshake() -> None:
        s_axis.tready.next = not rst and ((is_weight and idle and not pending) or (not is_weight and has_room))
        takes.next = s_axis.tvalid and has_room and not is_weight
        loads.next = is_weight and idle and not pending and not rst

    @always(clk.posedge)
    def advance() -> None:
        if rst:
            here.address.next = 0
            here.sample.next = 0
            batches.received.next = 0
        elif takes and here.address != last_address:
            here.address.next = after
        elif takes or (pending and idle):
            here.address.next = 0
            if takes:
                sizes[batches.received].next = here.sample
            if takes and here.sample != batch - 1:
                here.sample.next = here.sample + 1
            else:
                here.sample.next = 0
                batches.received.next = batches.received + 1

    rows = program.layout.rows_for(len(program.input_addresses))
    memory = banked_ram(clk, takes, Place(here.address, to), code, source, row, rows=rows, copies=2 * batch)
    return memory, next_address(here.address, after, layout=program.layout), decode, survey, handshake, advance


@block
def dispatcher(
    clk: Wire,
    rst: Wire,
    batches: Batches,
    sizes: list[Wire],
    halted: Wire,
    running: Wire,
    last_sample: Wire,
    fresh: Wire,
) -> Instances:
    """Holds `running` until `halted`, for each batch that has come in and has room for its outputs.

    `fresh` is high until the first batch after a reset is done.
    """

    @always(clk.posedge)
    def dispatch() -> None:
        if rst:
            running.next = False
            fresh.next = True
            batches.computed.next = 0
        elif running:
            if halted:
                running.next = False
                fresh.next = False
                batches.computed.next = batches.computed + 1
        elif batches.received != batches.computed and batches.computed ^ batches.sent != 2:
            running.next = True
            last_sample.next = sizes[batches.computed]

    return dispatch


@block
def sender(
    clk: Wire,
    rst: Wire,
    m_axis: Stream,
    batches: Batches,
    sizes: list[Wire],
    write: Wire,
    to: Place,
    data: Wire,
    *,
    program: Program,
) -> Instances:
    """Copies the outputs from what is written to working memory, and sends one batch's while the next are computed."""
    last_address, batch = int(program.output_addresses[-1] - program.output_addresses[0]), program.batch
    # `here` is the word at the port. `ahead` is the one due next clock, so that memory has it ready by then.
    here, ahead = (Place(counter(last_address), counter(batch - 1)) for _ in range(2))
    after, next_sent, keeps = counter(last_address), unsigned(2), flag()
    write_slot, read_slot = counter(2 * batch - 1), counter(2 * batch - 1)
    code, word = signed(program.output_bits), signed(program.output_bits)

    @always_comb
    def copy() -> None:
        keeps.next = write and to.address <= last_address
        write_slot.next = (batches.computed & 1) * batch + to.sample
        code.next = data

    @always_comb
    def offer() -> None:
        m_axis.tvalid.next = batches.sent != batches.computed and not rst
        m_axis.tlast.next = here.address == last_address
        m_axis.tdata.next = word

    @always_comb
    def look_ahead() -> None:
        ahead.address.next = here.address
        ahead.sample.next = here.sample
        next_sent.next = batches.sent
        if rst:
            ahead.address.next = 0
            ahead.sample.next = 0
            next_sent.next = 0
        elif batches.sent != batches.computed and m_axis.tready:
            if here.address != last_address:
                ahead.address.next = after
            elif batch > 1 and here.sample != sizes[batches.sent]:
                ahead.address.next = 0
                ahead.sample.next = here.sample + 1
            else:
                ahead.address.next = 0
                ahead.sample.next = 0
                next_sent.next = batches.sent + 1

    @always_comb
    def locate() -> None:
        read_slot.next = (next_sent & 1) * batch + ahead.sample

    @always(clk.posedge)
    def advance() -> None:
        here.address.next = ahead.address
        here.sample.next = ahead.sample
        batches.sent.next = next_sent

    target, source = Place(to.address, write_slot), Place(ahead.address, read_slot)
    memory = banked_ram(clk, keeps, target, code, source, (word,), rows=last_address + 1, copies=2 * batch)
    return memory, next_address(here.address, after, layout=program.layout), copy, offer, look_ahead, locate, advance


@block
def loader(clk: Wire, rst: Wire, loads: Wire, tdata: Wire, writes: Sequence[Write], *, program: Program) -> Instances:
    """Writes each word that `loads` marks to the next place of the program's stores, and then starts over."""
    rows = [((len(words) - 1,), "") for words in program.stores]
    last_store, longest = len(rows) - 1, max(map(len, program.stores)) - 1
    store, address, last_address = counter(last_store), counter(longest), counter(longest)

    @always(clk.posedge)
    def advance() -> None:
        if rst:
            store.next = 0
            address.next = 0
        elif loads and address != last_address:
            address.next = address + 1
        elif loads:
            address.next = 0
            if store == last_store:
                store.next = 0
            else:
                store.next = store + 1

    ports = [_write_port(loads, store, address, tdata, write, own=k) for k, write in enumerate(writes)]
    return rom(store, (last_address,), label="store_ends", rows=rows), advance, ports


@block
def _write_port(loads: Wire, store: Wire, address: Wire, tdata: Wire, write: Write, *, own: int) -> Instances:
    bits = len(write.data)

    @always_comb
    def decode() -> None:
        write.enable.next = loads and store == own
        write.address.next = address
        write.data.next = tdata[bits:].signed()

    return decode
