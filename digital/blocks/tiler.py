"""Runs a layer of any size on the systolic array, tile by tile, and drains its sums while the next tiles run."""

from collections.abc import Sequence
from dataclasses import dataclass

from myhdl import always, always_comb, block, concat

from neurosil.digital.blocks.memory import Write, rom
from neurosil.digital.blocks.ports import next_address
from neurosil.digital.blocks.sequencer import FLUSH, TILE, Issue
from neurosil.digital.blocks.signals import Instances, Wire, counter, delay, flag, signed, unsigned
from neurosil.digital.blocks.systolic import skewed_array
from neurosil.digital.program import Program, Term


@dataclass
class Drain:
    """A finished sum for the neuron: where it goes and which bias it takes. `total` follows one clock later."""

    valid: Wire
    tag: Wire
    bias: Wire
    total: Wire


@block
def tiler(
    clk: Wire,
    rst: Wire,
    running: Wire,
    waits: Wire,
    last_sample: Wire,
    now: Issue,
    row: list[Wire],
    drain: Drain,
    writes: Sequence[Write | None],
    *,
    program: Program,
) -> Instances:
    """Runs TILE and FLUSH instructions. Each column has its own weight memory, and two sets of totals.

    One set gathers the tiles of a group of outputs while the other drains. If a drain is not done when the next is
    due, `waits` holds the sequencer.
    """
    shape, size, batch = program.array, program.size, program.batch
    assert shape is not None
    rows, columns, slot_bits = shape.rows, range(shape.columns), len(counter(2 * batch - 1))
    enable, load, starts, has_room, launch, is_vector, half = (flag() for _ in range(7))
    slot, read_slot, read_column = unsigned(slot_bits), unsigned(slot_bits), counter(shape.columns - 1)
    # Each column works one clock after the one before, and is told so one clock later.
    addresses = tuple(counter(len(program.columns[0]) - 1) for _ in range(shape.columns + 1))
    address, late_address = addresses[:2]
    # What each vector is for travels beside it. None of this needs a reset: a group's first tile overwrites the totals.
    entering, leaving = unsigned(slot_bits + 2), tuple(unsigned(slot_bits + 2) for _ in columns)
    weights, sums = tuple(signed(size.weight_bits) for _ in columns), tuple(signed(size.sum_bits) for _ in columns)
    totals = [signed(size.sum_bits) for _ in columns]

    @always_comb
    def decode() -> None:
        address.next = now.weight + now.step * rows + now.beat
        starts.next = running and now.step == 0 and now.beat == 0 and (now.kind == TILE or now.kind == FLUSH)

    @always_comb
    def arbitrate() -> None:
        waits.next = starts and not has_room and (now.repeats != 0 or now.kind == FLUSH)
        launch.next = starts and has_room and now.repeats != 0

    @always_comb
    def label() -> None:
        is_vector.next = running and now.kind == TILE and now.beat <= last_sample and not waits
        if half != launch:
            slot.next = batch + now.beat
        else:
            slot.next = now.beat

    @always(clk.posedge)
    def feed() -> None:
        enable.next = running and (now.kind == TILE or now.kind == FLUSH)
        load.next = now.kind == TILE and now.beat == 0 and not waits
        late_address.next = address
        entering.next = concat(slot, now.first and now.step == 0, is_vector)
        half.next = running and half != launch

    form = None
    parts = [
        drainer(
            clk, rst, enable, launch, half, last_sample, now, has_room, read_column, read_slot, drain, program=program
        )
    ]
    if any(s.on_array != Term.PRODUCT for s in program.settings):
        form = counter(max(Term))
        parts.append(
            rom(now.setting, (form,), label="array_modes", rows=[((s.on_array,), s.name) for s in program.settings])
        )
    parts.append(skewed_array(clk, enable, load, weights, row, sums, operand_bits=size.operand_bits, form=form))
    for c, words in enumerate(program.columns):
        if c > 1:
            parts.append(delay(clk, enable, addresses[c - 1], addresses[c], clocks=1))
        parts += [
            rom(addresses[c], (weights[c],), label=f"column_{c}_weights", rows=words, clk=clk, write=writes[c]),
            delay(clk, enable, leaving[c - 1] if c else entering, leaving[c], clocks=1 if c else rows + 1),
            column_totals(clk, enable, leaving[c], sums[c], read_slot, totals[c], slots=2 * batch),
        ]

    @always_comb
    def select() -> None:
        drain.total.next = totals[read_column]

    return parts, decode, arbitrate, label, feed, select


@block
def column_totals(
    clk: Wire, enable: Wire, purpose: Wire, part: Wire, read_slot: Wire, total: Wire, *, slots: int
) -> Instances:
    """Adds up one column's sums over the tiles of a group. `total` is read with one clock's delay.

    From its low end, `purpose` says that `part` counts, that it is the first, and which slot it is for.
    """
    totals, bits = [signed(len(part)) for _ in range(slots)], len(purpose)

    @always(clk.posedge)
    def gather() -> None:
        if enable:
            if purpose[0] and purpose[1]:
                totals[purpose[bits:2]].next = part
            elif purpose[0]:
                totals[purpose[bits:2]].next = totals[purpose[bits:2]] + part
            total.next = totals[read_slot]

    return gather


@block
def drainer(
    clk: Wire,
    rst: Wire,
    enable: Wire,
    launch: Wire,
    half: Wire,
    last_sample: Wire,
    now: Issue,
    has_room: Wire,
    read_column: Wire,
    read_slot: Wire,
    drain: Drain,
    *,
    program: Program,
) -> Instances:
    """After `launch`, names each sample's total in each column, one per clock. `has_room` is high from the last on.

    It counts in step with the sequencer. What it names is then delayed, until the array has caught up.
    """
    assert program.array is not None
    batch, clocks = program.batch, program.array.drain_delay
    busy, column, last_column, sample = (
        flag(),
        counter(read_column.max - 1),
        counter(read_column.max - 1),
        counter(batch - 1),
    )
    target, after = (unsigned(len(drain.tag) - len(sample)) for _ in range(2))
    bias, slot, valids = unsigned(len(drain.bias)), unsigned(len(read_slot)), unsigned(clocks)
    tag_end = len(drain.tag)
    bias_end = tag_end + len(bias)
    slot_end = bias_end + len(slot)
    column_end = slot_end + len(column)
    named, due = unsigned(column_end), unsigned(column_end)

    @always_comb
    def name() -> None:
        has_room.next = not busy or (column == last_column and sample == last_sample)
        named.next = concat(column, slot, bias, target, sample)

    @always(clk.posedge)
    def count() -> None:
        valids.next = concat(valids[clocks - 1 :], busy)
        read_column.next = due[column_end:slot_end]
        if launch:
            busy.next = True
            column.next = 0
            sample.next = 0
            last_column.next = now.repeats - 1
            target.next = now.target
            bias.next = now.bias
            if half:
                slot.next = batch
            else:
                slot.next = 0
        elif has_room:
            busy.next = False
        elif sample != last_sample:
            sample.next = sample + 1
            slot.next = slot + 1
        else:
            sample.next = 0
            slot.next = slot - sample
            column.next = column + 1
            target.next = after
            bias.next = bias + 1
        if rst:
            busy.next = False
            valids.next = 0

    @always_comb
    def unpack() -> None:
        drain.valid.next = valids[clocks - 1]
        drain.tag.next = due[tag_end:]
        drain.bias.next = due[bias_end:tag_end]
        read_slot.next = due[slot_end:bias_end]

    parts = next_address(target, after, layout=program.layout), delay(clk, enable, named, due, clocks=clocks)
    return parts, name, count, unpack
