"""Activations as straight segments."""

from collections.abc import Sequence

import numpy as np
from myhdl import always, always_comb, block, intbv

from neurosil.digital.blocks.memory import rom
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, signed, unsigned
from neurosil.digital.blocks.stages import Result
from neurosil.digital.formats import signed_bits
from neurosil.digital.program import Setting


@block
def interpolator(
    clk: Wire, rst: Wire, setting: Wire, clamped: Result, result: Result, *, settings: Sequence[Setting]
) -> Instances:
    """Computes a layer's `Segments`, or passes the code on if it has none. Takes a code per clock. Latency: four."""
    code_bits, own_rows, entries, widest = len(clamped.value), {}, list[tuple[tuple[int, int], str]](), 0
    for k, s in enumerate(settings):
        if (lines := s.finish.segments) is not None:
            # No offset reaches an octave of code_bits, so that stands for segments that do not grow.
            octave = code_bits if lines.octave_bits is None else lines.octave_bits
            start = len(entries)
            own_rows[k] = lines.origin, start, start + lines.below, lines.width_bits, octave, lines.guard_bits
            pairs = zip(lines.bases.tolist(), lines.rises.tolist(), strict=True)
            entries += [(pair, f"{s.name} segment {i}") for i, pair in enumerate(pairs)]
            widest = max(widest, int(lines.locate(np.array([s.finish.low, s.finish.high]))[2].max()))
    # Other layers get some curve's row too, so that what all curves share is a constant.
    spare, grows = next(iter(own_rows.values())), any(row[4] < code_bits for row in own_rows.values())
    rows = [((k in own_rows, *own_rows.get(k, spare)), s.name) for k, s in enumerate(settings)]
    origins, _, _, widths, _, guards = zip(*own_rows.values(), strict=True)
    curved, origin, above, below = flag(), signed(signed_bits(*origins)), counter(len(entries)), counter(len(entries))
    width_bits, octave_bits, guard_bits = counter(max(widths)), counter(code_bits), counter(max(guards))
    bases, rises = zip(*(pair for pair, _ in entries), strict=True)
    index, base, rise = counter(len(entries) - 1), signed(signed_bits(*bases)), signed(signed_bits(*rises))

    # A name's digit is the stage that it leaves. A code with no curve travels in the same registers.
    valid1, valid2, valid3, is_below = flag(), flag(), flag(), flag()
    tag1, tag2, tag3 = (unsigned(len(clamped.tag)) for _ in range(3))
    bits1, bits2, bits3 = (counter(widest) for _ in range(3))
    offset1, along2, code2 = signed(code_bits + 1), signed(widest + 1), signed(len(result.value))
    base3, product3 = signed(max(len(base), len(code2))), signed(len(rise) + widest + 1)
    code_top, index_top = 1 << code_bits, 2 << max(code_bits, len(above))
    sum_top, most_bits = 1 << max(len(base3), len(product3)), code_bits + 1

    @always(clk.posedge)
    def measure() -> None:
        offset = intbv(0, min=-code_top, max=code_top)
        valid1.next = clamped.valid and not rst
        if clamped.valid:
            tag1.next = clamped.tag
            offset[:] = clamped.value
            if curved:
                offset[:] = offset - origin
                is_below.next = offset < 0
                if offset < 0:
                    offset[:] = ~offset
            offset1.next = offset
            bits1.next = width_bits
            if grows:
                for b in range(most_bits):
                    if offset[b] and b > width_bits + octave_bits:
                        bits1.next = b - octave_bits

    @always_comb
    def locate() -> None:
        k = intbv(0, min=0, max=index_top)
        skipped = intbv(0, min=0, max=index_top)
        k[:] = offset1[code_bits:]
        k[:] = k >> bits1
        if grows:
            skipped[:] = bits1 - width_bits
            k[:] = k + (skipped << octave_bits)
        if is_below:
            index.next = k + below
        else:
            index.next = k + above

    @always(clk.posedge)
    def interpolate() -> None:
        mask = intbv(0, min=-code_top, max=code_top)
        total = intbv(0, min=-sum_top, max=sum_top)
        valid2.next = valid1 and not rst
        valid3.next = valid2 and not rst
        result.valid.next = valid3 and not rst
        if valid1:
            tag2.next = tag1
            bits2.next = bits1
            code2.next = offset1
            mask[:] = -1
            mask[:] = mask << bits1
            along2.next = offset1 & ~mask
        if valid2:
            tag3.next = tag2
            bits3.next = bits2
            product3.next = rise * along2
            if curved:
                base3.next = base
            else:
                base3.next = code2
        if valid3:
            result.tag.next = tag3
            total[:] = base3
            if curved:
                total[:] = product3
                total[:] = total >> bits3
                total[:] = total + base3
                total[:] = total >> guard_bits
            result.value.next = total

    fields = curved, origin, above, below, width_bits, octave_bits, guard_bits
    return (
        rom(setting, fields, label="segment_layouts", rows=rows),
        rom(index, (base, rise), label="activation_segments", rows=entries, clk=clk),
        measure,
        locate,
        interpolate,
    )
