"""Other tools' activations, made of the functions that our circuits have."""

import numpy as np
from numpy.typing import ArrayLike

from neurosil.core.errors import InputError
from neurosil.exchange.signals import Builder, Signal, join


def _two_relus(builder: Builder, first: Signal, second: Signal) -> tuple[Signal, Signal]:
    """As one layer of twice the width, so that the network stays a chain, which the analog circuits need."""
    both = builder.map(join([first, second]), "relu")
    return both.take(np.arange(len(first))), both.take(np.arange(len(first), len(both)))


def leaky(builder: Builder, x: Signal, slope: ArrayLike) -> Signal:
    if not np.any(slope):
        return builder.map(x, "relu")
    above, below = _two_relus(builder, x, x * -1)
    return above - below * slope


def clip(builder: Builder, x: Signal, low: ArrayLike, high: ArrayLike) -> Signal:
    """Exporters write "no limit" as the largest float."""
    low, high = np.asarray(low, float), np.asarray(high, float)
    no_low, no_high = low < -1e30, high > 1e30
    if no_low.any() != no_low.all() or no_high.any() != no_high.all():
        raise InputError("it limits some of its values and not others")
    if no_high.all():
        return x if no_low.all() else builder.map(x - low, "relu") + low
    if no_low.all():
        return builder.map(x * -1 + high, "relu") * -1 + high
    low = np.minimum(low, high)
    past_low, past_high = _two_relus(builder, x - low, x - high)
    return past_low - past_high + low


def elu(builder: Builder, x: Signal, alpha: float, gain: float = 1.0) -> Signal:
    """x above zero, and alpha (exp(gain x) - 1) below."""
    return (builder.map(x * -gain, "decay") - 1) * alpha + builder.map(x, "relu")
