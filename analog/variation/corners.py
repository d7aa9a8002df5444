"""A design at the ends of its supply, temperature and process."""

import itertools
import re
from dataclasses import dataclass
from pathlib import Path
from typing import get_args

from neurosil.analog import decks
from neurosil.analog.circuits.base import Circuit
from neurosil.analog.devices import SUPPLY_V
from neurosil.analog.netlist import number
from neurosil.analog.transistors import sky130
from neurosil.analog.transistors.base import TransistorCircuit
from neurosil.analog.transistors.process import VDD_V, VSS_V
from neurosil.analog.transistors.process import Corner as ProcessCorner
from neurosil.analog.transistors.synthesis import load_process
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

_SUPPLY_SHARES, _CELSIUS = (0.9, 1.1), (-40.0, 125.0)
_ZERO_K, _NOMINAL_K = 273.15, 300.15


@dataclass(frozen=True)
class Corner:
    process: ProcessCorner | None
    #: From rail to rail.
    supply_v: float
    celsius: float


def corners_of(circuit: Circuit, pdk: Path | None = None) -> list[Corner]:
    """A design holds the models of its own process corner alone, so sky130's others need `pdk`."""
    processes: list[ProcessCorner | None] = [None]
    if pdk and not (isinstance(circuit, TransistorCircuit) and circuit.process.name == "sky130"):
        raise InputError("--pdk is for a design that was made with it, at the transistor level.")
    if isinstance(circuit, TransistorCircuit):
        own = circuit.process
        processes = [
            *(get_args(ProcessCorner) if own.name == "generic" else sky130.corners(pdk) if pdk else [own.corner])
        ]
    supply_v = VDD_V - VSS_V if isinstance(circuit, TransistorCircuit) else SUPPLY_V
    return [
        Corner(name, round(share * supply_v, 6), celsius)
        for name, share, celsius in itertools.product(processes, _SUPPLY_SHARES, _CELSIUS)
    ]


def measure_at(circuit: Circuit, corner: Corner, volts: Floats, pdk: Path | None = None) -> Floats:
    """ngspice's readings."""
    if not isinstance(circuit, TransistorCircuit):
        moved = _models_at(circuit, corner)
        return decks.measure(moved, decks.write_deck(moved, volts), volts).readings
    assert corner.process
    own = circuit.process
    made = own if corner.process == own.corner else load_process(pdk, corner.process)
    settings = circuit.settings.model_copy(update={"temperature_c": corner.celsius})
    moved = circuit.model_copy(update={"process": made, "settings": settings})
    share = corner.supply_v / (VDD_V - VSS_V)
    deck, rails = re.subn(
        r"(?m)^(Vv(?:dd|ss) \S+ 0 )(\S+)$",
        lambda rail: rail[1] + number(share * float(rail[2])),
        decks.write_deck(moved, volts).decode(),
    )
    assert rails == 2
    return decks.measure(moved, deck.encode(), volts).readings


def _models_at(circuit: Circuit, corner: Corner) -> Circuit:
    """The same parts and the same clock. Resistors, capacitors and references are taken to track, or to be stable.

    The outputs keep their distance from the rails. Mobility falls as T**-1.5, and with it an amplifier's gain and
    bandwidth and a switch's conductance, which also follows the supply.
    """
    devices, mobility = circuit.devices, ((corner.celsius + _ZERO_K) / _NOMINAL_K) ** -1.5
    moved = {
        "swing_v": devices.swing_v + (corner.supply_v - SUPPLY_V) / 2,
        "gain": devices.gain * mobility,
        "bandwidth_hz": devices.bandwidth_hz * mobility,
        "switch_on_ohm": devices.switch_on_ohm / (mobility * corner.supply_v / SUPPLY_V),
    }
    return circuit.model_copy(update={"devices": devices.model_copy(update=moved)})
