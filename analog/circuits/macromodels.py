"""Models of the op-amp and of the function cells, with the faults that a data sheet lists."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field

from neurosil.analog import cells
from neurosil.analog.devices import Devices
from neurosil.analog.netlist import GROUND, Netlist, number
from neurosil.core.functions import FUNCTIONS, FunctionName
from neurosil.core.records import Floats, Record

_GM_S = 1e-3


class Flaws(Record):
    """Beside `Devices`. The defaults are those of a precision CMOS op-amp and switch."""

    slew_v_per_s: float = Field(default=2e7, gt=0)
    #: At the input of every op-amp and cell.
    offset_v: float = 1e-4
    #: Out of every holding capacitor, through its open switches.
    leakage_a: float = 1e-10

    @classmethod
    def of(cls, devices: Devices) -> Self:
        return cls(slew_v_per_s=1e10, offset_v=0.0, leakage_a=0.0) if devices.level == "ideal" else cls()


@dataclass(frozen=True)
class Law:
    """A cell's curve in its inputs a and b and its setting t, for SPICE and for NumPy."""

    title: str
    spice: str
    apply: Callable[[Floats, Floats, Floats], Floats]


def _curve(function: FunctionName, spice: str) -> Law:
    return Law(f"{function} stage", spice.replace("{x}", "{a}"), lambda a, b, t: FUNCTIONS[function].apply(a))


def _high(x: Floats) -> Floats:
    return 0.5 + 0.5 * np.tanh(x)


_SOFTPLUS = "ln(1+exp(-abs({a})))"
_GELU = _curve("fast_gelu_bend", "{a}*(1+tanh(0.7978845608*({a}+0.044715*{a}*{a}*{a})))/2-uramp({a})")
LAWS: dict[str, Law] = {
    **{function: _curve(function, spice) for function, spice in cells.SHAPES.items()},
    "decay": _curve("decay", "exp(-uramp({a}))"),
    "sine": _curve("sine", "sin({a})"),
    # The floors keep the slopes finite, which ngspice needs.
    "root": Law("root stage", "sqrt(max({a},1e-9))", lambda a, b, t: np.sqrt(np.maximum(a, 1e-9))),
    "inverse_root": Law("inverse root stage", "1/sqrt(max({a},1e-9))", lambda a, b, t: np.maximum(a, 1e-9) ** -0.5),
    # ngspice has no error function. The two forms differ by under 0.0005.
    "gelu_bend": _GELU,
    "fast_gelu_bend": _GELU,
    "silu_bend": _curve("silu_bend", "{a}*(1+tanh({a}/2))/2-uramp({a})"),
    "softplus_bend": _curve("softplus_bend", _SOFTPLUS),
    "mish_bend": _curve("mish_bend", "{a}*tanh(uramp({a})+" + _SOFTPLUS + ")-uramp({a})"),
    "hardswish_bend": _curve("hardswish_bend", "{a}*max(0,min(1,{a}/6+0.5))-uramp({a})"),
    "step": Law("comparator", "0.5+0.5*tanh({a}-{b}-{t})", lambda a, b, t: _high(a - b - t)),
    "sign": Law("window comparator", "0.5*(tanh({a}-{t})+tanh({a}+{t}))", lambda a, b, t: _high(a - t) - _high(-a - t)),
    "absolute": Law("rectifier", "abs({a})", lambda a, b, t: np.abs(a)),
    "round": Law("converter", "floor({a}+0.5)", lambda a, b, t: np.floor(a + 0.5)),
    "product": Law("multiplier", "{a}*{b}", lambda a, b, t: a * b),
    "quotient": Law("divider", "({a}*{b}+{t})/({b}*{b}+1)", lambda a, b, t: (a * b + t) / (b * b + 1)),
    "max": Law("maximum selector", "max({a},{b})", lambda a, b, t: np.maximum(a, b)),
    "min": Law("minimum selector", "min({a},{b})", lambda a, b, t: np.minimum(a, b)),
    "unless": Law("inhibit gate", "min({a},{t}-{b})", lambda a, b, t: np.minimum(a, t - b)),
    "or_else": Law(
        "hold-on-zero selector",
        "{b}+({a}-{b})*(0.5+0.5*tanh(abs({a})-{t}))",
        lambda a, b, t: b + (a - b) * _high(np.abs(a) - t),
    ),
}


class Shelf:
    """A deck's subcircuits. Parts with equal values share one."""

    def __init__(self, devices: Devices, flaws: Flaws) -> None:
        self.devices, self.flaws = devices, flaws
        self._made: dict[tuple[object, ...], Netlist] = {}

    def opamp(self, offset_v: float) -> Netlist:
        """Pins: inverting input, output. The other input is grounded."""
        if cell := self._made.get(key := ("opamp", offset_v)):
            return cell
        devices, slew = self.devices, self.flaws.slew_v_per_s
        swing, linear_v = number(devices.swing_v), slew * devices.lag_s
        note = (
            f"{devices.level} op-amp: gain {devices.gain:g}, one pole, {devices.bandwidth_hz / 1e6:g} MHz, "
            f"{slew / 1e6:g} V/us, output within {swing} V"
        ) + f", offset {offset_v * 1e3:g} mV" * bool(offset_v)
        cell = self._made[key] = Netlist(f"opamp{len(self._made)}", ("minus", "out"), note)
        # The input pair's current levels off, which is the slew limit. The clamp keeps the inner node from winding up.
        pair = f"{number(_GM_S * linear_v)}*tanh(({number(offset_v)}-v(minus))/{number(linear_v)})"
        cell.current_law("gm", "x", f"{pair}-uramp(v(x)-{swing})+uramp(-v(x)-{swing})")
        cell.resistor("gain", "x", GROUND, devices.gain / _GM_S)
        cell.capacitor("pole", "x", GROUND, _GM_S * devices.lag_s)
        cell.voltage_law("out", "out", f"max(-{swing},min({swing},v(x)))")
        return cell

    def cell(self, law: str, *values: float) -> Netlist:
        """Pins: a, b, output. The values are those of `stages.Cells`, in its order."""
        if cell := self._made.get(key := (law, *values)):
            return cell
        gain, amplitude, setting, offset, low, high = (f"({number(value)})" for value in values)
        note = (
            f"{self.devices.level} {LAWS[law].title}: its curve, one pole, {self.devices.bandwidth_hz / 1e6:g} MHz, "
            f"offset {values[3] * 1e3:g} mV"
        )
        cell = self._made[key] = Netlist(f"{law}{len(self._made)}", ("a", "b", "out"), note)
        curve = LAWS[law].spice.format(a=f"({gain}*(v(a)+{offset}))", b=f"({gain}*v(b))", t=setting)
        cell.current_law("gm", "x", f"{_GM_S}*max({low},min({high},{amplitude}*({curve})))")
        cell.resistor("load", "x", GROUND, 1 / _GM_S)
        cell.capacitor("pole", "x", GROUND, _GM_S * self.devices.lag_s)
        cell.copy_voltage("out", "out", "x", 1)
        return cell
