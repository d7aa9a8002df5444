"""The neuron and the array on their own, behind AXI-Stream ports."""

from myhdl import ConcatSignal, always, always_comb, block, concat

from neurosil.digital.blocks.memory import rom
from neurosil.digital.blocks.neuron import Result, Terms, neuron
from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, signed, unsigned
from neurosil.digital.blocks.systolic import systolic_array
from neurosil.digital.program import ArrayShape, NeuronSize, Setting


@block
def _take_lane(bus: Wire, lane: Wire, *, low: int) -> Instances:
    high = low + len(lane)

    @always_comb
    def slice_out() -> None:
        lane.next = bus[high:low].signed()

    return slice_out


@block
def _connect(source: Wire, target: Wire) -> Instances:
    """A signed source is sign-extended."""

    @always_comb
    def assign() -> None:
        target.next = source

    return assign


@block
def neuron_stream(
    clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, setting: Setting, size: NeuronSize, bias: int
) -> Instances:
    """Each beat is an input, in the low half of tdata, and its weight. tlast ends the sum; one beat answers it."""
    only, busy, changed = counter(0), flag(), flag()
    terms = Terms(
        flag(), flag(), s_axis.tlast, signed(size.operand_bits), signed(size.weight_bits), signed(size.sum_bits), only
    )
    exact, result = Result.of(size.sum_bits, only), Result.of(size.result_bits, only)
    changed.read = result.tag.read = True

    @always_comb
    def handshake() -> None:
        s_axis.tready.next = not busy and not rst
        terms.valid.next = s_axis.tvalid and not busy and not rst
        m_axis.tlast.next = m_axis.tvalid

    @always(clk.posedge)
    def control() -> None:
        only.next = 0
        if terms.valid:
            terms.first.next = s_axis.tlast
            busy.next = s_axis.tlast
        if result.valid:
            m_axis.tdata.next = result.value
            m_axis.tvalid.next = True
        if rst or (m_axis.tvalid and m_axis.tready):
            terms.first.next = True
            busy.next = False
            m_axis.tvalid.next = False

    parts = [
        _take_lane(s_axis.tdata, terms.x, low=0),
        _take_lane(s_axis.tdata, terms.weight, low=len(s_axis.tdata) // 2),
        rom(only, (terms.bias,), label="bias", rows=[((bias,), "")]),
        neuron(clk, rst, only, terms, exact, changed, result, settings=[setting], size=size),
    ]
    return parts, handshake, control


@block
def array_stream(
    clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, shape: ArrayShape, bits: int, sum_bits: int
) -> Instances:
    """A packet is the rows of a weight matrix, a beat each, then vectors. Each vector's sums come out as one beat."""
    rows, latency = shape.rows, shape.latency
    in_lane, out_lane = len(s_axis.tdata) // max(rows, shape.columns), len(m_axis.tdata) // shape.columns
    lanes = tuple(signed(bits) for _ in range(max(rows, shape.columns)))
    sums = tuple(signed(sum_bits) for _ in range(shape.columns))
    rows_loaded, has_room, enable, load, is_vector = counter(rows), flag(), flag(), flag(), flag()
    valids, lasts = unsigned(latency), unsigned(latency)

    @always_comb
    def present() -> None:
        m_axis.tvalid.next = valids[latency - 1]
        m_axis.tlast.next = lasts[latency - 1]
        has_room.next = not rst and (m_axis.tready or not valids[latency - 1])

    @always_comb
    def handshake() -> None:
        s_axis.tready.next = has_room
        # Weight rows must enter on consecutive clocks, so a gap among them freezes the array.
        enable.next = has_room and (s_axis.tvalid or rows_loaded == 0 or rows_loaded == rows)
        load.next = s_axis.tvalid and rows_loaded == 0
        is_vector.next = s_axis.tvalid and rows_loaded == rows

    @always(clk.posedge)
    def control() -> None:
        if rst:
            rows_loaded.next = 0
            valids.next = 0
        elif enable:
            valids.next = concat(valids[latency - 1 :], is_vector)
            lasts.next = concat(lasts[latency - 1 :], s_axis.tlast)
            if is_vector and s_axis.tlast:
                rows_loaded.next = 0
            elif s_axis.tvalid and not is_vector:
                rows_loaded.next = rows_loaded + 1
        elif m_axis.tready:  # a frozen array must not offer its last sums twice
            valids.next[latency - 1] = 0

    parts = [systolic_array(clk, enable, load, lanes[: shape.columns], lanes[:rows], sums, operand_bits=bits)]
    for k, lane in enumerate(lanes):
        parts.append(_take_lane(s_axis.tdata, lane, low=k * in_lane))
    widened = tuple(unsigned(out_lane) for _ in sums)
    for lane, wide in zip(sums, widened, strict=True):
        parts.append(_connect(lane, wide))
    packed = ConcatSignal(*reversed(widened)) if len(widened) > 1 else widened[0]
    parts.append(_connect(packed, m_axis.tdata))
    return parts, present, handshake, control
