"""How long each stage is given, and when each loop runs."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosil.analog.circuits.macromodels import Flaws
from neurosil.analog.circuits.network.circuit import AnyStage
from neurosil.analog.circuits.network.stages import Static
from neurosil.analog.circuits.network.stores import Clocked, Relaxing
from neurosil.analog.devices import SETTLING, Devices, as_printed, round_time
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError

HOLD_F = 2e-11
_CHARGING_OHM = 1e5
# A Relax is this many times slower than its body, so that the body's lag does not bend its path; and at least so many
# times the gain round the loop, so that it does not ring.
_SLOWER, _SLOWER_PER_GAIN = 10_000, 10
_MOST_LOOP_GAIN = 1e6


def relaxing_parts(node: ops.Relax, body: Sequence[Static], width: int, devices: Devices) -> dict[str, Any]:
    gain = math.prod(max(1.0, stage.gain()) for stage in body)
    if gain > _MOST_LOOP_GAIN:
        raise UnsupportedError(
            f"Relax node '{node.name}' has a loop gain of up to {gain:.2g}; the limit is {_MOST_LOOP_GAIN:.0e}."
        )
    tau_s = round_time(
        max(_SLOWER, _SLOWER_PER_GAIN * gain) * (devices.lag_s + sum(stage.lag_s(devices) for stage in body))
    )
    return {
        "hold_f": np.full(width, as_printed(tau_s / _CHARGING_OHM)),
        "charging_ohm": np.full(width, _CHARGING_OHM - devices.switch_on_ohm),
        "duration": node.duration,
        "running_s": node.duration * tau_s,
    }


def schedule(stages: Sequence[AnyStage], devices: Devices, flaws: Flaws) -> tuple[tuple[AnyStage, ...], float, float]:
    """The stages with their times set, the length of a slot, and the tick."""

    def settling_s(part: Sequence[Static]) -> float:
        return sum(SETTLING * stage.lag_s(devices) + stage.slewing_s(devices, flaws) for stage in part)

    relaxing = [stage for stage in stages if isinstance(stage, Relaxing)]
    # ngspice skips an edge that is very short beside its longest step.
    tick_s = round_time(
        max(
            4 * SETTLING * (devices.switch_on_ohm * HOLD_F) + 2 * SETTLING * devices.lag_s,
            sum(stage.running_s for stage in relaxing) / 2000,
        )
    )
    timed, now_s = [], 3 * tick_s
    for stage in stages:
        if isinstance(stage, Static):
            now_s += settling_s([stage])
        elif isinstance(stage, Clocked | Relaxing):
            loading_s = tick_s + 2 * SETTLING * devices.switch_on_ohm * float(stage.hold_f.max())
            times = {"start_s": round_time(now_s + loading_s)}
            if isinstance(stage, Clocked):
                times["period_s"] = round_time(settling_s(stage.body) + 3 * tick_s)
            stage = stage.model_copy(update=times)
            now_s = stage.start_s + stage.running_s + tick_s + settling_s(stage.body)
        timed.append(stage)
    return tuple(timed), round_time(now_s + 2 * tick_s), tick_s
