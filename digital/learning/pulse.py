"""Pulse-coded arithmetic: a neuron whose multipliers are single gates, with its bit-true reference.

A value v between -1 and 1 is a stream that is high with the chance (1 + v) / 2. Two independent streams agree with
the chance (1 + x w) / 2, so agreements less disagreements, over L clocks, estimate L sum(x w) to about sqrt(N L).
"""

from dataclasses import dataclass

import numpy as np
from myhdl import always, always_comb, block, intbv, modbv

from neurosil.core.records import Ints
from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, signed, unsigned
from neurosil.digital.formats import Format, signed_bits

SHORTEST = 16
#: Each synapse takes the random numbers for both of its streams from one word of 32 bits.
MAX_PULSE_BITS = 16


@dataclass(frozen=True)
class PulseNeuron:
    synapses: int
    bits: int
    #: A power of two.
    length: int

    @property
    def operands(self) -> Format:
        return Format(bits=self.bits, frac_bits=self.bits - 1, signed=True)

    @property
    def counts(self) -> Format:
        return Format(bits=signed_bits(self.synapses * self.length), frac_bits=0, signed=True)

    @property
    def lengths(self) -> list[int]:
        """The clocks after which the count so far is sent."""
        return [SHORTEST << k for k in range((self.length // SHORTEST).bit_length())]

    @property
    def clocks(self) -> int:
        """From a packet's first beat to the last of its answer."""
        return 1 + self.synapses + self.length + len(self.lengths)

    @property
    def keys(self) -> list[int]:
        """Each generator starts at its key xor the seed. No seed reaches the top bit, so none starts at zero."""
        return [1 << 29 | int(key) for key in np.random.default_rng(0).integers(1 << 29, size=self.synapses)]

    def answers(self, packets: Ints) -> Ints:
        """Each packet has a beat of (seed, anything), and then one of (input, weight) for each synapse."""
        seeds, x, w = packets[:, :1, 0] % (1 << self.bits), packets[:, 1:, 0], packets[:, 1:, 1]
        state, total, counts = (seeds ^ np.array(self.keys)).astype(np.uint32), np.zeros(len(packets), np.int64), []
        spare, lengths = 32 - self.bits, set(self.lengths)
        for clock in range(1, self.length + 1):
            state ^= state << 13
            state ^= state >> 17
            state ^= state << 5
            for_x, for_w = state.view(np.int32) >> spare, (state << 16).view(np.int32) >> spare
            total += 2 * ((for_x < x) == (for_w < w)).sum(axis=1) - self.synapses
            if clock in lengths:
                counts.append(total.copy())
        return np.column_stack(counts)


@block
def _synapse(
    clk: Wire, beat: Wire, takes: Wire, runs: Wire, tdata: Wire, agree: Wire, *, own: int, key: int, bits: int
) -> Instances:
    """Marsaglia's xorshift generator, a comparator for each stream, and the gate that multiplies them."""
    state, x, weight, lane = unsigned(32), signed(bits), signed(bits), len(tdata) // 2
    weight_top, x_low, weight_low = lane + bits, 32 - bits, 16 - bits

    @always(clk.posedge)
    def draw() -> None:
        word = modbv(0)[32:]
        if takes and beat == own:
            x.next = tdata[bits:].signed()
            weight.next = tdata[weight_top:lane].signed()
        if runs or (takes and beat == 0):
            if runs:
                word[:] = state
            else:
                word[:] = tdata[bits:] ^ key
            word[:] = word ^ (word << 13)
            word[:] = word ^ (word >> 17)
            state.next = word ^ (word << 5)

    @always_comb
    def multiply() -> None:
        agree.next = (state[32:x_low].signed() < x) == (state[16:weight_low].signed() < weight)

    return draw, multiply


@block
def pulse_neuron(clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, neuron: PulseNeuron) -> Instances:
    """The streams pause while a count waits to be taken."""
    synapses, length, top = neuron.synapses, neuron.length, 1 << neuron.counts.bits - 1
    beat, clocks, milestone = counter(synapses), counter(length), counter(2 * length)
    busy, takes, runs, total = flag(), flag(), flag(), signed(neuron.counts.bits)
    agree = [flag() for _ in range(synapses)]
    s_axis.tlast.read = True

    @always_comb
    def handshake() -> None:
        s_axis.tready.next = not busy and not rst
        takes.next = s_axis.tvalid and not busy and not rst
        runs.next = busy and not m_axis.tvalid
        m_axis.tdata.next = total
        m_axis.tlast.next = clocks == length

    @always(clk.posedge)
    def count() -> None:
        agreements = intbv(0, min=-top, max=top)
        if takes:
            beat.next = beat + 1
            busy.next = beat == synapses
            total.next = 0
            clocks.next = 0
            milestone.next = SHORTEST
        if runs:
            agreements[:] = 0
            for k in range(synapses):
                agreements[:] = agreements + int(agree[k])
            total.next = total + 2 * agreements - synapses
            clocks.next = clocks + 1
            m_axis.tvalid.next = clocks + 1 == milestone
        if m_axis.tvalid and m_axis.tready:
            m_axis.tvalid.next = False
            milestone.next = milestone << 1
        if rst or (m_axis.tvalid and m_axis.tready and m_axis.tlast):
            beat.next = 0
            busy.next = False
            m_axis.tvalid.next = False

    parts = []
    for k, key in enumerate(neuron.keys):
        parts.append(_synapse(clk, beat, takes, runs, s_axis.tdata, agree[k], own=k + 1, key=key, bits=neuron.bits))
    return parts, handshake, count
