"""A design behind a serial port: 8 data bits, no parity, 1 stop bit.

In both directions a beat is a byte of flags, then tdata from its lowest byte up. Flag bit 0 is tlast. Towards the
host, bit 1 says that a byte has been lost since the last reset. A break on the line resets everything.

These blocks start from their signals' initial values, as an FPGA does after configuration.
"""

from myhdl import Signal, always, always_comb, block, concat

from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, unsigned
from neurosil.digital.blocks.wrappers import converted_design

#: Bytes that can wait for a busy design: one RAM block of an iCE40.
QUEUE_BYTES = 511
#: An iCE40's RAM cannot be read in the first microseconds after configuration.
POWER_UP_CLOCKS = 255


@block
def receiver(clk: Wire, rx: Wire, byte: Wire, arrived: Wire, broken: Wire, *, divisor: int) -> Instances:
    """Samples the middle of each bit. `broken` holds from a missing stop bit until the line is high again."""
    unsettled, line = Signal(True), Signal(True)
    timer, bits_left = counter(divisor - 1), counter(10)
    whole, half = divisor - 1, divisor // 2 - 1

    @always(clk.posedge)
    def sample() -> None:
        unsettled.next = rx
        line.next = unsettled
        arrived.next = False
        if broken:
            broken.next = not line
        elif bits_left == 0:
            timer.next = half
            if not line:
                bits_left.next = 10
        elif timer != 0:
            timer.next = timer - 1
        else:
            timer.next = whole
            bits_left.next = bits_left - 1
            if bits_left == 1:
                arrived.next = line
                broken.next = not line
            elif bits_left == 10 and line:  # a glitch, and no start bit
                bits_left.next = 0
            else:
                byte.next = concat(line, byte[8:1])

    return sample


@block
def queue(clk: Wire, rst: Wire, byte: Wire, arrived: Wire, out: Stream, lost: Wire) -> Instances:
    slots = [unsigned(8) for _ in range(QUEUE_BYTES + 1)]
    head, tail, after_tail = (counter(QUEUE_BYTES) for _ in range(3))

    @always_comb
    def look_ahead() -> None:
        after_tail.next = tail + 1

    @always(clk.posedge)
    def store() -> None:
        if arrived:
            slots[tail].next = byte
        out.tdata.next = slots[head]

    @always(clk.posedge)
    def advance() -> None:
        out.tvalid.next = head != tail
        if out.tvalid and out.tready:
            out.tvalid.next = False
            head.next = head + 1
        if arrived and after_tail == head:
            lost.next = True
        elif arrived:
            tail.next = after_tail
        if rst:
            head.next = 0
            tail.next = 0
            out.tvalid.next = False
            lost.next = False

    return look_ahead, store, advance


@block
def beat_assembler(clk: Wire, rst: Wire, source: Stream, beats: Stream) -> Instances:
    bits = len(beats.tdata)
    size = bits // 8
    gathered, count = unsigned(bits + 8), counter(size)

    @always_comb
    def offer() -> None:
        source.tready.next = not beats.tvalid
        beats.tlast.next = gathered[0]
        beats.tdata.next = gathered[bits + 8 : 8]

    @always(clk.posedge)
    def gather() -> None:
        if rst:
            count.next = 0
            beats.tvalid.next = False
        elif beats.tvalid:
            beats.tvalid.next = not beats.tready
        elif source.tvalid:
            gathered.next = concat(source.tdata, gathered[bits + 8 : 8])
            if count == size:
                count.next = 0
                beats.tvalid.next = True
            else:
                count.next = count + 1

    return offer, gather


@block
def transmitter(clk: Wire, rst: Wire, beats: Stream, lost: Wire, tx: Wire, *, divisor: int) -> Instances:
    bits, whole = len(beats.tdata), divisor - 1
    size = bits // 8 + 1
    waiting, bytes_left = unsigned(bits + 8), counter(size)
    timer, bits_left = counter(whole), counter(9)
    low = flag()  # the line is inverted, so that it idles high from power-up

    @always_comb
    def drive() -> None:
        beats.tready.next = bytes_left == 0
        tx.next = not low

    @always(clk.posedge)
    def send() -> None:
        if timer != 0:
            timer.next = timer - 1
        if rst:
            bytes_left.next = 0
            bits_left.next = 0
            low.next = False
        elif bytes_left == 0:
            if beats.tvalid:
                waiting.next = concat(beats.tdata, "000000", lost, beats.tlast)
                bytes_left.next = size
        elif timer == 0:
            timer.next = whole
            if bits_left == 0:
                low.next = True
                bits_left.next = 9
            elif bits_left == 1:
                low.next = False
                bits_left.next = 0
                bytes_left.next = bytes_left - 1
            else:
                low.next = not waiting[0]
                waiting.next = waiting >> 1
                bits_left.next = bits_left - 1

    return drive, send


@block
def uart_wrapper(clk: Wire, rx: Wire, tx: Wire, *, module: str, in_bits: int, out_bits: int, divisor: int) -> Instances:
    """A bit on the line lasts `divisor` clocks."""
    rst, age = Signal(True), counter(POWER_UP_CLOCKS)
    byte, arrived, broken, lost = unsigned(8), flag(), flag(), flag()
    queued, s_axis, m_axis = Stream.of(8), Stream.of(in_bits), Stream.of(out_bits)

    @always(clk.posedge)
    def reset() -> None:
        rst.next = broken or age != POWER_UP_CLOCKS
        if age != POWER_UP_CLOCKS:
            age.next = age + 1

    return (
        reset,
        receiver(clk, rx, byte, arrived, broken, divisor=divisor),
        queue(clk, rst, byte, arrived, queued, lost),
        beat_assembler(clk, rst, queued, s_axis),
        converted_design(clk, rst, s_axis, m_axis, module=module),
        transmitter(clk, rst, m_axis, lost, tx, divisor=divisor),
    )
