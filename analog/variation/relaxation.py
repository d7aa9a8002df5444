"""A fixed-step solver that takes many RC networks at once."""

import math

import numpy as np

from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.core.records import Floats

_STEPS_PER_FASTEST_MODE = 8


def _shares(step_s: float, lag_s: Floats | float) -> tuple[Floats, Floats]:
    """In one step, lag dy/dt = f - y moves y by a (f - y) + b df, exactly so if f changes evenly, by df."""
    ratio = step_s / np.asarray(lag_s, float)
    a = -np.expm1(-ratio)
    return a.astype(np.float32), (1 - a / ratio).astype(np.float32)


def relax(design: RcHopfield, chips: RcHopfield, volts: Floats) -> Floats:
    """The nodes at the last read time.

    The amplifiers are up to a thousand times faster than the nodes, which holds a Runge-Kutta method to tiny steps.
    Here each lag is solved exactly, so only the loop sets the step. It is of second order, with one product a step:
    the nodes' target is extrapolated, and the amplifiers' is then known. Single precision is finer than its error.
    """
    duration_s = design.read_times()[-1] - design.load_s
    steps = math.ceil(_STEPS_PER_FASTEST_MODE * duration_s * design.law().fastest_per_s)
    law = chips.law(np.float32)
    node_a, node_b = _shares(duration_s / steps, law.node_lag_s)
    amplifier_a, amplifier_b = _shares(duration_s / steps, chips.devices.lag_s)
    u = law.loaded(volts.astype(np.float32), 4)
    v = wanted = law.amplified(u)
    before = law.pulled(v)
    for _ in range(steps):
        pulled = law.pulled(v)
        u += node_a * (pulled - u) + node_b * (pulled - before)
        before, earlier, wanted = pulled, wanted, law.amplified(u)
        v = v + amplifier_a * (earlier - v) + amplifier_b * (wanted - earlier)
    return u.astype(float)
