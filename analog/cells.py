"""Subcircuits. Each says its level, since a behavioural source can imitate anything."""

from collections.abc import Iterable

from neurosil.analog.devices import Clocks, Devices
from neurosil.analog.netlist import GROUND, Netlist, number
from neurosil.core.functions import FunctionName

#: Each activation as a SPICE expression. The square is a product, as ngspice's pow() drops signs.
SHAPES: dict[FunctionName, str] = {
    "linear": "{x}",
    "relu": "uramp({x})",
    "sigmoid": "(0.5+0.5*tanh(0.5*{x}))",
    "tanh": "tanh({x})",
    "softsign": "({x})/(1+abs({x}))",
    "gaussian": "exp(-({x})*({x}))",
}
_GM_S = 1e-3


def opamp(devices: Devices) -> Netlist:
    """Pins: inverting input, output. The other input is grounded, as it is in every circuit here."""
    swing = number(devices.swing_v)
    note = (
        f"{devices.level} op-amp: gain {devices.gain:g}, one pole, {devices.bandwidth_hz / 1e6:g} MHz, "
        f"output within {swing} V"
    )
    cell = Netlist("opamp", ("minus", "out"), note)
    # The clamp on the inner node keeps it from winding up, so that the output leaves a rail at once.
    cell.current_law("gm", "x", f"-{_GM_S}*v(minus)-uramp(v(x)-{swing})+uramp(-v(x)-{swing})")
    cell.resistor("gain", "x", GROUND, devices.gain / _GM_S)
    cell.capacitor("pole", "x", GROUND, _GM_S * devices.lag_s)
    cell.voltage_law("out", "out", f"max(-{swing},min({swing},v(x)))")
    return cell


def tanh_amplifier(devices: Devices, gain_per_v: float) -> Netlist:
    """Pins: input, output, inverted output."""
    note = f"{devices.level} amplifier: +-1 V tanh({gain_per_v:g} v), {devices.bandwidth_hz / 1e6:g} MHz"
    cell = Netlist("amplifier", ("u", "plus", "minus"), note)
    cell.current_law("gm", "x", f"{_GM_S}*tanh({number(gain_per_v)}*v(u))")
    cell.resistor("load", "x", GROUND, 1 / _GM_S)
    cell.capacitor("pole", "x", GROUND, _GM_S * devices.lag_s)
    cell.copy_voltage("plus", "plus", "x", 1)
    cell.copy_voltage("minus", "minus", "x", -1)
    return cell


def shaper(name: str, function: FunctionName, gain_per_v: float, amplitude_v: float) -> Netlist:
    """Pins: input, output."""
    cell = Netlist(name, ("u", "out"), f"ideal {function} stage: its curve alone, with no delay")
    cell.voltage_law("out", "out", f"{number(amplitude_v)}*" + SHAPES[function].format(x=f"{number(gain_per_v)}*v(u)"))
    return cell


def switch(devices: Devices) -> Netlist:
    """Pins: the two ends, control."""
    cell = Netlist(
        "switch", ("a", "b", "on"), f"{devices.level} switch: {devices.switch_on_ohm:g} ohm, no charge injection"
    )
    cell.switch("contact", "a", "b", "on", devices.switch_on_ohm)
    return cell


def offset(net: Netlist, node: str, volts: float) -> str:
    """The node for an amplifier's input, which sees `node` this much higher."""
    if not volts:
        return node
    net.voltage_law(f"{node}_offset", f"{node}_offset", f"v({node})+({number(volts)})")
    return f"{node}_offset"


def changeover(net: Netlist, devices: Devices, plate: str, in_phase1: str, in_phase2: str) -> None:
    """A capacitor plate that is tied to one node in phase 1 and to another in phase 2, with its stray capacitance."""
    cell = switch(devices)
    net.place(f"{plate}_1", cell, plate, in_phase1, "phase1")
    net.place(f"{plate}_2", cell, plate, in_phase2, "phase2")
    net.capacitor(f"stray_{plate}", plate, GROUND, devices.parasitic_f)


def integrator(
    net: Netlist,
    devices: Devices,
    out: str,
    integrating_f: float,
    inputs: Iterable[tuple[str, float]],
    offset_v: float = 0.0,
) -> None:
    """A non-inverting switched-capacitor integrator. Each input is a `changeover` plate and its capacitor.

    Strays do no harm: those of an input plate are charged by a source and emptied to ground, and those of the
    summing plate only ever see ground and the virtual ground.
    """
    plate, virtual = f"{out}_sum", f"{out}_x"
    changeover(net, devices, plate, GROUND, virtual)
    for source, farad in inputs:
        net.capacitor(f"{out}_{source}", source, plate, farad)
    net.capacitor(out, virtual, out, integrating_f)
    net.place(out, opamp(devices), offset(net, virtual, offset_v), out)


def drive_clocks(net: Netlist, clocks: Clocks) -> None:
    for node, start_s in (("phase1", 0.0), ("phase2", clocks.period_s / 2)):
        net.pulse(
            node, delay_s=start_s + clocks.gap_s, edge_s=clocks.edge_s, high_s=clocks.high_s, period_s=clocks.period_s
        )
