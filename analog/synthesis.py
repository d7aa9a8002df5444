"""Which circuit a graph becomes."""

from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.analog.circuits.opamp_mlp import OpAmpMlp
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.analog.circuits.sc_hopfield import ScHopfield
from neurosil.analog.devices import Devices, Level
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

MAX_SECONDS_PER_VECTOR = 120
_WHAT_FITS = {"opamp": "3,000,000 weights", "rc": "440 neurons", "sc": "155 neurons"}


def synthesise(
    graph: Graph, rows: Floats, circuit: str | None = None, level: Level = "macromodel"
) -> OpAmpMlp | RcHopfield | ScHopfield:
    """Choose every device value. `rows` set the signal levels. By default a loop is "rc" and a chain "opamp"."""
    devices = Devices.at(level)
    design: OpAmpMlp | RcHopfield | ScHopfield
    circuit = circuit or ("rc" if isinstance(graph.nodes[0], ops.Loop) else "opamp")
    if circuit == "opamp":
        design = OpAmpMlp.design(graph, rows, devices)
    else:
        design = (RcHopfield if circuit == "rc" else ScHopfield).design(Dynamics.of(graph), devices)
    if design.effort_s() > MAX_SECONDS_PER_VECTOR:
        raise UnsupportedError(
            f"ngspice would need about {design.effort_s():.0f} s for each input of this {design.title}; "
            f"the limit is {MAX_SECONDS_PER_VECTOR} s, which is about {_WHAT_FITS[circuit]}."
        )
    return design
