"""AXI-Stream ports, and the controller that fills working memory from one and empties it into the other."""

from dataclasses import dataclass

from myhdl import always, always_comb, block

from neurosil.digital.blocks.memory import Place
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, unsigned
from neurosil.digital.program import Program

RECEIVE, COMPUTE, SEND = range(3)


@dataclass
class Stream:
    tdata: Wire
    tvalid: Wire
    tready: Wire
    tlast: Wire

    @classmethod
    def of(cls, bits: int) -> "Stream":
        return cls(unsigned(bits), flag(), flag(), flag())


@block
def port_control(
    clk: Wire,
    rst: Wire,
    s_axis: Stream,
    m_axis: Stream,
    halted: Wire,
    running: Wire,
    last_sample: Wire,
    here: Place,
    ahead: Place,
    *,
    program: Program,
) -> Instances:
    """Receives a batch, holds `running` until `halted`, then sends the batch's outputs.

    A batch starts when it is full, or when no word is offered after a whole sample: nothing waits for later input.
    `here` is the word at the port. `ahead` is the one due next clock, so that memory has it ready by then.
    """
    in_first, in_last = (int(address) for address in program.input_addresses[[0, -1]])
    out_first, out_last = (int(address) for address in program.output_addresses[[0, -1]])
    lane_mask, last_lane, last_in_batch = (
        (1 << program.layout.lane_bits) - 1,
        program.layout.lanes - 1,
        program.batch - 1,
    )
    phase, next_phase, moves = counter(SEND), counter(SEND), flag()

    @always_comb
    def handshake() -> None:
        s_axis.tready.next = phase == RECEIVE and not rst
        m_axis.tvalid.next = phase == SEND and not rst
        m_axis.tlast.next = here.address == out_last
        running.next = phase == COMPUTE and not rst
        moves.next = (phase == RECEIVE and s_axis.tvalid) or (phase == SEND and m_axis.tready)

    @always_comb
    def look_ahead() -> None:
        next_phase.next = phase
        ahead.address.next = here.address
        ahead.sample.next = here.sample
        if rst or (moves and here.address == out_last and here.sample == last_sample):
            next_phase.next = RECEIVE
            ahead.address.next = in_first
            ahead.sample.next = 0
        elif phase == COMPUTE:
            if halted:
                next_phase.next = SEND
            ahead.address.next = out_first
            ahead.sample.next = 0
        elif not moves:
            if here.address == in_first and here.sample != 0:
                next_phase.next = COMPUTE
        elif here.address == in_last and here.sample == last_in_batch:
            next_phase.next = COMPUTE
        elif here.address == in_last:
            ahead.address.next = in_first
            ahead.sample.next = here.sample + 1
        elif here.address == out_last:
            ahead.address.next = out_first
            ahead.sample.next = here.sample + 1
        elif (here.address & lane_mask) == last_lane:
            ahead.address.next = (here.address | lane_mask) + 1
        else:
            ahead.address.next = here.address + 1

    @always(clk.posedge)
    def advance() -> None:
        phase.next = next_phase
        here.address.next = ahead.address
        here.sample.next = ahead.sample
        if moves and phase == RECEIVE:
            last_sample.next = here.sample

    return handshake, look_ahead, advance
