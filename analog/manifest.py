"""design.json of an analog design, and the device values that are stored."""

from typing import Annotated, Literal

from pydantic import Field

from neurosil.analog.blocks import CellBench, Learner, MosNetwork
from neurosil.analog.circuits.network.circuit import CrossbarCircuit, NetworkCircuit
from neurosil.analog.circuits.opamp_mlp import OpAmpMlp
from neurosil.analog.circuits.ota_hopfield import OtaHopfield
from neurosil.analog.circuits.rc_hopfield import RcHopfield
from neurosil.analog.circuits.sc_hopfield import ScHopfield
from neurosil.analog.circuits.sc_integrator import ScIntegrator
from neurosil.analog.devices import Level
from neurosil.core.interface import Interface
from neurosil.core.records import Floats, Record

type AnyCircuit = Annotated[
    NetworkCircuit
    | CrossbarCircuit
    | OpAmpMlp
    | OtaHopfield
    | RcHopfield
    | ScHopfield
    | ScIntegrator
    | MosNetwork
    | CellBench
    | Learner,
    Field(discriminator="circuit"),
]


class Reference(Record):
    """reference.npz: the device values as they were designed, and the input vectors in volts."""

    circuit: AnyCircuit
    volts: Floats
    #: Each vector's label or target values, for the yield.
    truth: Floats | None = None


class AnalogManifest(Record):
    format: Literal[1] = 1
    kind: Literal["analog"] = "analog"
    circuit: str
    level: Level
    deck: str = "circuit.cir"
    reference: str = "reference.npz"
    #: Each subcircuit, and how much of a real part it models.
    cells: tuple[str, ...]
    input_encoding: str
    #: The nodes that are compared with the circuit equations, and how closely.
    probes: tuple[str, ...]
    tolerance_v: float
    seconds_per_vector: float
    model: str | None = None
    interface: Interface | None = None
