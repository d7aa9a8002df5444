"""Which circuit a graph becomes."""

import contextlib

from neurosil.analog.circuits.crossbar import CrossbarSettings
from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.analog.circuits.network.circuit import CrossbarCircuit, NetworkCircuit
from neurosil.analog.circuits.network.lowering import design_network
from neurosil.analog.circuits.opamp_mlp import OpAmpMlp
from neurosil.analog.circuits.ota_hopfield import OtaHopfield
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.analog.circuits.sc_hopfield import ScHopfield
from neurosil.analog.devices import Devices, Level
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

MAX_SECONDS_PER_VECTOR = 120
_WHAT_FITS = {"opamp": "3,000,000 weights", "rc": "440 neurons", "sc": "155 neurons"}
type Design = NetworkCircuit | CrossbarCircuit | OpAmpMlp | OtaHopfield | RcHopfield | ScHopfield
_HOPFIELD: dict[str, type[RcHopfield | ScHopfield | OtaHopfield]] = {
    "rc": RcHopfield,
    "sc": ScHopfield,
    "ota": OtaHopfield,
}


def synthesise(
    graph: Graph,
    rows: Floats,
    circuit: str | None = None,
    level: Level = "macromodel",
    crossbar: CrossbarSettings | None = None,
) -> Design:
    """Choose every device value. `rows` set the signal levels.

    `circuit` is by default "rc" for a Hopfield memory, and "opamp" for any other graph.
    """
    crossbar = crossbar or CrossbarSettings()
    if circuit != "crossbar" and (given := crossbar.model_dump(exclude_none=True)):
        raise InputError(f"--{next(iter(given)).replace('_', '-')} needs --circuit crossbar.")
    design = _design(graph, rows, circuit, Devices.at(level), crossbar)
    if design.effort_s() > MAX_SECONDS_PER_VECTOR:
        fits = f", which is about {_WHAT_FITS[design.circuit]}" if design.circuit in _WHAT_FITS else ""
        raise UnsupportedError(
            f"ngspice would need about {design.effort_s():.0f} s for each input of this {design.title}; "
            f"the limit is {MAX_SECONDS_PER_VECTOR} s{fits}."
        )
    return design


def _design(graph: Graph, rows: Floats, circuit: str | None, devices: Devices, crossbar: CrossbarSettings) -> Design:
    if circuit in _HOPFIELD:
        return _HOPFIELD[circuit].design(Dynamics.of(graph), devices)
    if circuit == "crossbar":
        return design_network(graph, rows, devices, crossbar=crossbar)
    if circuit not in (None, "opamp"):
        raise InputError(f"There is no circuit {circuit!r}. The circuits are: {', '.join(_HOPFIELD)}, opamp, crossbar.")
    if circuit is None:
        with contextlib.suppress(UnsupportedError):
            return RcHopfield.design(Dynamics.of(graph), devices)
    with contextlib.suppress(UnsupportedError):
        OpAmpMlp.layers_of(graph)  # refuses before any row is evaluated
        return OpAmpMlp.design(graph, rows, devices)
    return design_network(graph, rows, devices)
