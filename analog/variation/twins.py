"""Which circuits have a twin, and which of their values are parts."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from neurosil.analog.circuits.base import Circuit
from neurosil.analog.circuits.network.circuit import AnyStage, CrossbarCircuit, NetworkCircuit, StagedCircuit
from neurosil.analog.circuits.network.stages import Cells, Summers, Tile
from neurosil.analog.circuits.network.stores import Loop
from neurosil.analog.circuits.opamp_mlp import OpAmpMlp
from neurosil.analog.circuits.ota_hopfield import OtaHopfield
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.analog.circuits.sc_hopfield import ScHopfield
from neurosil.analog.variation.parts import Part, Path, each
from neurosil.analog.variation.relaxation import relax_ota, relax_rc
from neurosil.core.errors import UnsupportedError
from neurosil.core.records import Floats


def _by_equations(design: Circuit, chips: Circuit, volts: Floats) -> Floats:
    return chips.equations(volts)[..., -1, :]


@dataclass(frozen=True)
class Twin:
    """The circuit's own equations, which take a leading axis of chips in every part."""

    parts: Callable[[Any], list[Part]]
    #: From the design, a batch of its chips and their inputs, to the voltages at the last read time.
    solve: Callable[[Any, Any, Floats], Floats] = _by_equations
    #: How far ngspice may be from `solve`, if that is further than from the equations.
    tolerance_v: float | None = None


def _mlp_parts(circuit: OpAmpMlp) -> list[Part]:
    parts = []
    for k, layer in enumerate(circuit.layers):
        neurons, columns = layer.input_ohm.shape
        parts += [Part(("layers", k, "input_ohm"), layer.input_ohm, is_weight=True)]
        parts += each(layer, neurons, "feedback_ohm", "offset_v", at=("layers", k))
        parts += each(layer, columns - 1, "inverter_in_ohm", "inverter_back_ohm", "inverter_offset_v", at=("layers", k))
    return parts


def _rc_parts(circuit: RcHopfield) -> list[Part]:
    synapses = Part(("synapse_ohm",), circuit.synapse_ohm, is_weight=True)
    return [synapses, *each(circuit, len(circuit.leak_ohm), "leak_ohm", "node_f", "bias_a", "offset_v")]


def _sc_parts(circuit: ScHopfield) -> list[Part]:
    names = "integrating_f", "damping_f", "load_f", "offset_v", "integrator_offset_v"
    return [Part(("synapse_f",), circuit.synapse_f, is_weight=True), *each(circuit, len(circuit.synapse_f), *names)]


def _ota_parts(circuit: OtaHopfield) -> list[Part]:
    synapses = Part(("synapse_s",), circuit.synapse_s, is_weight=True)
    return [synapses, *each(circuit, len(circuit.node_f), "resistor_a", "node_f", "bias_a", "offset_v")]


def _stages(stages: Sequence[AnyStage], at: Path = ("stages",)) -> Iterator[tuple[Path, AnyStage]]:
    for k, stage in enumerate(stages):
        yield (*at, k), stage
        if isinstance(stage, Loop):
            yield from _stages(stage.body, (*at, k, "body"))


def _staged_parts(circuit: StagedCircuit) -> list[Part]:
    parts = []
    for at, stage in _stages(circuit.stages):
        if isinstance(stage, Tile):
            parts.append(Part((*at, "cell_ohm"), stage.cell_ohm, is_weight=True))
        if isinstance(stage, Summers):
            # An inverter holds no weight, and neither do the summers that add up a crossbar's columns.
            is_weight = isinstance(circuit, NetworkCircuit) and "_minus" not in stage.name
            parts.append(Part((*at, "input_ohm"), stage.input_ohm, is_weight))
        names = [name for name in ("feedback_ohm", "charging_ohm", "hold_f", "offset_v") if hasattr(stage, name)]
        parts += each(stage, len(stage.offset_v), *names, at=at)
    return parts


def built_in(circuit: Circuit) -> dict[str, dict[Path, Any]]:
    """The imperfections that every chip of a crossbar has alike, and the values that would take each away."""
    cures = defaultdict[str, dict[Path, Any]](dict)
    for at, stage in _stages(circuit.stages if isinstance(circuit, CrossbarCircuit) else ()):
        if isinstance(stage, Cells) and stage.law == "round":
            cures["converters"][*at, "law"] = "linear"
        if isinstance(stage, Tile) and (stage.row_ohm or stage.column_ohm):
            cures["wires"] |= {(*at, "row_ohm"): 0.0, (*at, "column_ohm"): 0.0}
    return cures


TWINS: dict[type[Circuit], Twin] = {
    OpAmpMlp: Twin(_mlp_parts),
    RcHopfield: Twin(_rc_parts, relax_rc, tolerance_v=5e-3),
    ScHopfield: Twin(_sc_parts),
    # Its nodes carry the amplifiers' outputs, which move four times as far as the states.
    OtaHopfield: Twin(_ota_parts, relax_ota, tolerance_v=2e-2),
    NetworkCircuit: Twin(_staged_parts),
    CrossbarCircuit: Twin(_staged_parts),
}


def twin_of(circuit: Circuit) -> Twin:
    if type(circuit) not in TWINS:
        raise UnsupportedError(
            f"This {circuit.title}, at the {circuit.devices.level} level, has no twin, so its parts cannot be varied "
            "or rounded. Networks at the ideal and macromodel levels have one."
        )
    return TWINS[type(circuit)]


def parts_of(circuit: Circuit) -> list[Part]:
    return twin_of(circuit).parts(circuit)
