"""A fixed-step solver that takes many Hopfield networks at once.

The amplifiers are up to a thousand times faster than the nodes, which holds a Runge-Kutta method to tiny steps.
Here each lag is solved exactly, so only the loop sets the step. Single precision is finer than the method's error.
"""

import math
from collections.abc import Callable

import numpy as np

from neurosil.analog.circuits.ota_hopfield import KNEE_V, OtaHopfield
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.core.records import Floats

# In a time constant of the loop's fastest mode, which must be followed, and of one that need only stay stable.
_STEPS_TO_FOLLOW, _STEPS_TO_BE_STABLE = 8, 2


def _shares(step_s: float, lag_s: Floats | float) -> tuple[Floats, Floats]:
    """In one step, lag dy/dt = f - y moves y by a (f - y) + b df, exactly so if f changes evenly, by df."""
    ratio = step_s / np.asarray(lag_s, float)
    a = -np.expm1(-ratio)
    return a.astype(np.float32), (1 - a / ratio).astype(np.float32)


def _relax(
    design: RcHopfield | OtaHopfield,
    u: Floats,
    pull: Callable[[Floats, Floats], Floats],
    amplify: Callable[[Floats], Floats],
    node_lag_s: Floats,
    steps_per_s: float,
) -> Floats:
    """node_lag du/dt = pull(u, v) - u and lag dv/dt = amplify(u) - v, until the last read time.

    It is of second order with one product a step: the nodes' target is extrapolated, and the amplifiers' is then known.
    """
    duration_s = design.read_times()[-1] - design.load_s
    steps = math.ceil(duration_s * steps_per_s)
    node_a, node_b = _shares(duration_s / steps, node_lag_s)
    amplifier_a, amplifier_b = _shares(duration_s / steps, design.devices.lag_s)
    v = wanted = amplify(u)
    before = pull(u, v)
    for _ in range(steps):
        pulled = pull(u, v)
        u += node_a * (pulled - u) + node_b * (pulled - before)
        before, earlier, wanted = pulled, wanted, amplify(u)
        v = v + amplifier_a * (earlier - v) + amplifier_b * (wanted - earlier)
    return u.astype(float)


def relax_rc(design: RcHopfield, chips: RcHopfield, volts: Floats) -> Floats:
    law, steps_per_s = chips.law(np.float32), _STEPS_TO_FOLLOW * design.law().fastest_per_s
    start = law.loaded(volts.astype(np.float32), 4)
    return _relax(design, start, lambda _, v: law.pulled(v), law.amplified, law.node_lag_s, steps_per_s)


def relax_ota(design: OtaHopfield, chips: OtaHopfield, volts: Floats) -> Floats:
    """A node's lag is that of its resistor near 0 V. Past the knee the resistor is far stiffer, which sets the step."""
    node_lag_s = chips.node_f / chips.resistor_a
    loop_per_s = float(np.linalg.norm(design.synapse_s, 2) / design.node_f.min())
    steps_per_s = _STEPS_TO_FOLLOW * loop_per_s + _STEPS_TO_BE_STABLE / (float(node_lag_s.min()) * (1 - KNEE_V**2))
    fast = chips.model_copy(update={name: x.astype(np.float32) for name, x in chips if isinstance(x, np.ndarray)})

    def pull(y: Floats, sensed: Floats) -> Floats:
        return y + fast.current(y, sensed) / fast.resistor_a

    return _relax(design, fast.loaded(volts.astype(np.float32)), pull, fast.sensing, node_lag_s, steps_per_s)
