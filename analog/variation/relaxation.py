"""A fixed-step solver that takes many Hopfield networks at once.

The amplifiers are up to a thousand times faster than the nodes, which holds a Runge-Kutta method to tiny steps.
Here each lag is solved exactly, so only the loop sets the step. Single precision is finer than the method's error.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from neurosil.analog.circuits.ota_hopfield import OtaHopfield
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.core.records import Floats

_STEPS_PER_FASTEST_MODE = 8
# A changing lag is followed less exactly than a fixed one.
_OTA_FINER = 3
#: The shares a and b of `_shares`.
type Shares = tuple[Floats, Floats]


def _shares(ratio: Floats | float) -> Shares:
    """In `ratio` lags, lag dy/dt = f - y moves y by a (f - y) + b df, exactly so if f changes evenly, by df."""
    a = -np.expm1(-ratio)
    return np.asarray(a, np.float32), np.asarray(1 - a / ratio, np.float32)


def _steps(design: RcHopfield | OtaHopfield, fastest_per_s: float) -> tuple[int, float]:
    """Their number and their length, from the release of the probe to the last read time."""
    duration_s = float(design.read_times()[-1] - design.load_s)
    count = math.ceil(_STEPS_PER_FASTEST_MODE * duration_s * fastest_per_s)
    return count, duration_s / count


def _relax(
    u: Floats,
    pull: Callable[[Floats], Floats],
    amplify: Callable[[Floats], Floats],
    node_shares: Callable[[Floats, Floats], Shares],
    amplifier_shares: Shares,
    count: int,
) -> Floats:
    """The nodes u lag behind pull(v), and the amplifiers v behind amplify(u).

    It is of second order with one product a step: the nodes' target is extrapolated, and the amplifiers' is then known.
    """
    v = wanted = amplify(u)
    before, (amplifier_a, amplifier_b) = pull(v), amplifier_shares
    for _ in range(count):
        pulled = pull(v)
        node_a, node_b = node_shares(u, pulled)
        u += node_a * (pulled - u) + node_b * (pulled - before)
        before, earlier, wanted = pulled, wanted, amplify(u)
        v = v + amplifier_a * (earlier - v) + amplifier_b * (wanted - earlier)
    return u


def relax_rc(design: RcHopfield, chips: RcHopfield, volts: Floats) -> Floats:
    law, (count, step_s) = chips.law(np.float32), _steps(design, design.law().fastest_per_s)
    nodes, amplifiers = _shares(step_s / law.node_lag_s), _shares(step_s / design.devices.lag_s)
    start = law.loaded(volts.astype(np.float32), 4)
    return _relax(start, law.pulled, law.amplified, lambda *_: nodes, amplifiers, count).astype(float)


def relax_ota(design: OtaHopfield, chips: OtaHopfield, volts: Floats) -> Floats:
    """Past its knee a node's resistor is far too stiff to step. So the state u is its current over `resistor_a`,
    which lags behind that of the synapses as an RC node does, by a time that shrinks with the resistance.
    """
    fastest_per_s = (np.linalg.norm(design.synapse_s, 2) + design.resistor_a.max()) / design.node_f.min()
    count, step_s = _steps(design, float(_OTA_FINER * fastest_per_s))
    fast = chips.model_copy(update={name: x.astype(np.float32) for name, x in chips if isinstance(x, np.ndarray)})
    at_rest: Any = np.zeros(1, np.float32)
    knee, least_ratio = math.atanh(fast.knee_v), step_s * fast.resistor_a / fast.node_f

    def node_volts(u: Floats) -> Floats:
        within = u.clip(-knee, knee)
        return np.asarray(np.tanh(within) + (u - within) * (1 - fast.knee_v**2))

    def ratio(u: Floats) -> Floats:
        return np.asarray(least_ratio * np.square(np.cosh(u.clip(-knee, knee))))

    def shares(u: Floats, pulled: Floats) -> Shares:
        return _shares(ratio(u - np.expm1(-ratio(u) / 2) * (pulled - u)))  # by the resistance at mid-step

    def pull(sensed: Floats) -> Floats:
        return fast.current(at_rest, sensed) / fast.resistor_a

    loaded = fast.loaded(volts.astype(np.float32))
    start = (fast.current(at_rest, loaded) - fast.current(loaded, loaded)) / fast.resistor_a
    amplifiers = _shares(step_s / design.devices.lag_s)
    u = _relax(start, pull, lambda u: fast.sensing(node_volts(u)), shares, amplifiers, count)
    return node_volts(u).astype(float)
