"""Settling time, supply power and phase margin, measured in ngspice."""

import math
import re
import tempfile
from pathlib import Path

import numpy as np

from neurosil.analog import cells, decks
from neurosil.analog.circuits.base import Circuit
from neurosil.analog.devices import SUPPLY_V
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.analog.ngspice import Waveforms, run_decks
from neurosil.analog.transistors.base import TransistorCircuit
from neurosil.analog.transistors.cells import SUPPLIES
from neurosil.analog.transistors.process import VDD_V, VSS_V
from neurosil.core.errors import ToolError
from neurosil.core.programs import Job, find_program, run_jobs
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats, Record

_BAND, _POINTS_PER_SLOT = 0.01, 4000
# A deck's own options stride over the edges, which are what is measured here. That takes about this much longer.
_CLOSELY, _SLOWER = b".options reltol=1e-4 trtol=0.2 chgtol=1e-15\n", 12
_LOAD_F = 1e-12
_SWEEP = """Vtest test 0 dc 0 ac 1
.options num_threads=1
.save v(out)
.ac dec 100 10 100g
.meas ac unity when vdb(out)=0
.meas ac margin find vp(out) when vdb(out)=0
.end
"""


class Figures(Record):
    vectors: int
    #: From a vector's arrival until every probe stays within 1% of the largest reading from its own.
    settling_s: float
    power_w: float
    power_includes_bias: bool
    #: Of the op-amp with all its output fed back, which is its worst case. None in a circuit that has none.
    phase_margin_deg: float | None = None
    unity_gain_hz: float | None = None


def measure_figures(circuit: Circuit, volts: Floats, seconds: float, progress: Progress = SILENT) -> Figures:
    volts = volts[: min(decks.deck_size(circuit), max(2, int(seconds / (_SLOWER * circuit.effort_s()))))]
    progress.step("Measuring speed and power")
    waveforms = _all_waveforms(circuit, volts, _CLOSELY)
    has_opamp = any("op-amp" in cell for cell in circuit.netlist().cells)
    margin_deg, unity_hz = phase_margin(_opamp_bench(circuit)) if has_opamp else (None, None)
    return Figures(
        vectors=len(volts),
        settling_s=_settling_s(circuit, waveforms, len(volts)),
        power_w=_power_w(circuit, waveforms),
        power_includes_bias=isinstance(circuit, TransistorCircuit),
        phase_margin_deg=margin_deg,
        unity_gain_hz=unity_hz,
    )


def measure_power_w(circuit: Circuit, volts: Floats) -> float:
    """With the deck's own options, which is far quicker than following each edge. For at most one deck of vectors."""
    return _power_w(circuit, _all_waveforms(circuit, volts))


def _all_waveforms(circuit: Circuit, volts: Floats, options: bytes = b"") -> Waveforms:
    deck = decks.write_deck(circuit, volts).removesuffix(b".end\n") + options + b".save all\n.end\n"
    [(_, waveforms)] = run_decks([deck], limit_s=60 + 100 * len(volts) * circuit.effort_s())
    return waveforms


def _settling_s(circuit: Circuit, waveforms: Waveforms, vectors: int) -> float:
    times_s = circuit.read_times()
    if len(times_s) == 1:  # others are read often enough, and a switched one means nothing between its readings
        times_s = np.linspace(0, times_s[0], _POINTS_PER_SLOT)
    volts = waveforms.at(circuit.probes(), circuit.slot_s * np.arange(vectors)[:, np.newaxis] + times_s)
    moving = (np.abs(volts - volts[:, -1:]) > _BAND * np.abs(volts[:, -1]).max()).any(axis=(0, 2))
    return float(times_s[np.flatnonzero(moving).max(initial=-1) + 1])


def _power_w(circuit: Circuit, waveforms: Waveforms) -> float:
    amperes = {name[2:]: wave for name, wave in waveforms.volts.items() if name.startswith("i(")}
    if isinstance(circuit, TransistorCircuit):
        watts = -VDD_V * amperes["vvdd"] - VSS_V * amperes["vvss"]
    else:  # a model's output has no supply pin, but whatever current it gives or takes would come from a rail
        watts = SUPPLY_V / 2 * np.abs(list(amperes.values())).sum(axis=0)
    return float(np.trapezoid(watts, waveforms.times_s) / np.ptp(waveforms.times_s))


def _opamp_bench(circuit: Circuit) -> Netlist:
    if isinstance(circuit, TransistorCircuit):
        net = circuit.cells.powered()
        net.temperature(circuit.settings.temperature_c)
        net.place("opamp", circuit.cells.opamp, GROUND, "minus", "out", *SUPPLIES)
        return net
    net = Netlist()
    net.place("opamp", cells.opamp(circuit.devices), "minus", "out")
    return net


def phase_margin(net: Netlist) -> tuple[float, float]:
    """In degrees, and the frequency of unity gain, of an amplifier from the node "minus" to "out". Adds its bench."""
    # The loop is closed for the operating point alone. The amplifier inverts, so its phase is the margin itself.
    net.resistor("closing", "out", "minus", 1e9)
    net.capacitor("opening", "test", "minus", 1.0)
    net.capacitor("load", "out", GROUND, _LOAD_F)
    with tempfile.TemporaryDirectory(prefix="neurosil-") as scratch:
        Path(scratch, "deck.cir").write_text(f"* Loop gain\n{net}{_SWEEP}")
        [finished] = run_jobs([Job([find_program("ngspice"), "-b", "-n", "deck.cir"], Path(scratch), 60)])
    finished.require_success()
    found = dict(re.findall(r"(?m)^(margin|unity)\s*=\s*([-+.e\d]+)", finished.output))
    if len(found) < 2:
        raise ToolError(f"ngspice found no frequency at which the op-amp's gain is 1:\n{finished.tail()}")
    return math.degrees(float(found["margin"])), float(found["unity"])
