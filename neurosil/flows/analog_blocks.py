"""`block` for the transistor cells and the circuits that learn: each with its bench, its figures and its plot."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np

from neurosil.algorithms.hebbian.circuit import Schedule, Separator
from neurosil.algorithms.hebbian.laws import HeraultJutten
from neurosil.analog.blocks import CELLS, CellBench, Learner
from neurosil.analog.devices import Devices, Level
from neurosil.analog.learning.bam import BamSettings, LearningBam
from neurosil.analog.learning.separator import ScSeparator, SeparatorSettings
from neurosil.analog.transistors.amplifiers import PairSettings
from neurosil.analog.transistors.process import Corner
from neurosil.analog.transistors.synthesis import load_process
from neurosil.core.errors import InputError
from neurosil.core.progress import Progress
from neurosil.core.records import Record
from neurosil.files.output import write_folder
from neurosil.flows.analog import AnalogDesign
from neurosil.flows.options import checked, share_out
from neurosil.results import Checked

ANALOG_BLOCKS = (*CELLS, "separator", "bam")
PLOT = "characteristic.svg"
_OTHER_NAMES = {
    **{"synapse": "multiplier", "tanh": "tanh-pair", "ota": "transconductor", "op-amp": "opamp"},
    **{"mos-switch": "switch", "integrator": "sc-integrator", "winner-take-all": "wta", "learning-bam": "bam"},
}


class _ProcessOptions(Record):
    level: Literal["transistor"] = "transistor"
    pdk: Path | None = None
    corner: Corner = "tt"


class _LevelOption(Record):
    level: Level = "macromodel"


def analog_block_name(name: str, settings: Mapping[str, Any]) -> str | None:
    """The block that `analog_block` builds for a name. The integrator is one only at the transistor level."""
    name = _OTHER_NAMES.get(name, name)
    if name == "sc-integrator" and not (settings.get("level") == "transistor" or {"pdk", "corner"} & set(settings)):
        return None
    return name if name in ANALOG_BLOCKS else None


def analog_block(name: str, out: Path, settings: Mapping[str, Any], progress: Progress) -> Checked:
    from neurosil.report.characteristics import draw  # Matplotlib is slow to import, and digital blocks do without

    circuit = design_block(name, settings)
    design = AnalogDesign.of(circuit, circuit.test_input())
    result, run = design.simulate(progress)
    shown = circuit.characteristic(run)
    figures = {figure: float(f"{value:.4g}") for figure, value in shown.figures.items()}
    made_of = (
        circuit.devices.level if isinstance(circuit, Learner) else f"{circuit.process.name} {circuit.process.corner}"
    )
    write_folder(out, design.files() | {PLOT: draw(f"{circuit.title}, {made_of}", shown.plots)}, progress)
    return Checked(analog=result.model_copy(update={"figures": figures}))


def design_block(name: str, settings: Mapping[str, Any]) -> CellBench | Learner:
    if name in CELLS:
        kind: Any = CELLS[name].model_fields["settings"].annotation
        for_process, own = share_out(settings, _ProcessOptions, kind)
        options, chosen = checked(_ProcessOptions, for_process), checked(kind, own)
        sizes = [chosen.size] if isinstance(chosen, PairSettings) else []
        return CELLS[name].design(load_process(options.pdk, options.corner, sizes), chosen)
    if settings.get("level") == "transistor" or {"pdk", "corner"} & set(settings):
        raise InputError(f"The block {name} has the levels macromodel and ideal, but no transistor level.")
    for_level, own = share_out(settings, _LevelOption, BamSettings if name == "bam" else SeparatorSettings)
    devices = Devices.at(checked(_LevelOption, for_level).level)
    if name == "bam":
        return LearningBam.design(checked(BamSettings, own), devices)
    return _separator(checked(SeparatorSettings, own), devices)


def _separator(settings: SeparatorSettings, devices: Devices) -> ScSeparator:
    """The circuit is checked, clock by clock, against the float network with the leak that its op-amps have."""
    rate = Schedule(settings.rate_per_s, settings.hold_s, settings.decay_s)
    network = Separator(HeraultJutten(), rate, leak_s=settings.leak_s(devices))
    run = network.clocked(settings.sources @ settings.mixing.T, 1 / settings.clock_hz)
    return ScSeparator.design(settings, devices, np.hstack([run.outputs, run.weights[:, [0, 1], [1, 0]]]))
