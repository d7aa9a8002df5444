"""Restoring division, a bit per clock."""

from collections.abc import Sequence

from myhdl import always, block, intbv

from neurosil.digital.blocks.memory import rom
from neurosil.digital.blocks.signals import Instances, Wire, counter, flag, signed
from neurosil.digital.blocks.stages import Terms
from neurosil.digital.program import Combine, Setting


@block
def divider(
    clk: Wire, setting: Wire, divides: Wire, terms: Terms, quotient: Wire, *, settings: Sequence[Setting]
) -> Instances:
    """floor((x << lift) / d), clamped to quotient_bits and a sign; or the bias where d is zero.

    The first term is x, and the next quotient_bits + 3 are d. `quotient` follows one clock after the last.
    """
    dividing = [s for s in settings if s.combine == Combine.DIVIDE]
    # Other layers get a divider's row too, so that with one divider the shifts are constants.
    own = [s if s.combine == Combine.DIVIDE else dividing[0] for s in settings]
    rows = [((s.lift, s.quotient_bits, (1 << s.quotient_bits) - 1), s.name) for s in own]
    most_bits, sum_bits = max(s.quotient_bits for s in dividing), len(terms.x)
    lift, bits, greatest = counter(max(s.lift for s in dividing)), counter(most_bits), signed(most_bits + 2)
    remainder, step, found = signed(sum_bits), signed(sum_bits + most_bits), signed(most_bits + 2)
    lining_up, negative, by_zero = flag(), flag(), flag()
    sum_top, step_top, found_top = 1 << sum_bits - 1, 1 << len(step) - 1, 1 << len(found) - 1

    @always(clk.posedge)
    def divide() -> None:
        x = intbv(0, min=-sum_top, max=sum_top)
        d = intbv(0, min=-step_top, max=step_top)
        q = intbv(0, min=-found_top, max=found_top)
        if divides and terms.valid:
            lining_up.next = terms.first
            if terms.first:
                x[:] = terms.x
                remainder.next = x << lift
            elif lining_up:
                x[:] = remainder
                d[:] = terms.x
                by_zero.next = d == 0
                if d < 0:
                    x[:] = -x
                    d[:] = -d
                # For a negative x, floor(x / d) is the complement of floor(~x / d).
                negative.next = x < 0
                if x < 0:
                    remainder.next = ~x
                else:
                    remainder.next = x
                step.next = d << bits
                found.next = 0
            elif not terms.last:
                q[:] = found << 1
                if remainder >= step:
                    remainder.next = remainder - step
                    q[0] = 1
                found.next = q
                step.next = step >> 1
            elif by_zero:
                quotient.next = terms.bias
            else:
                q[:] = found
                if found > greatest:
                    q[:] = greatest
                if negative:
                    q[:] = ~q
                quotient.next = q

    return rom(setting, (lift, bits, greatest), label="divider_scaling", rows=rows), divide
