"""Every circuit of transistors and every circuit that learns, as a design folder stores them."""

from neurosil.analog.learning.bam import LearningBam
from neurosil.analog.learning.separator import ScSeparator
from neurosil.analog.transistors.amplifiers import OpAmpBench, TanhBench, TransconductorBench
from neurosil.analog.transistors.clocked import MosIntegrator, SwitchBench, WtaBench
from neurosil.analog.transistors.fuzzy import DefuzzifierBench, MembershipBench
from neurosil.analog.transistors.networks import MosHopfield, MosMlp
from neurosil.analog.transistors.neuron import BipolarNeuronBench, SynapseBench

type CellBench = (
    SynapseBench
    | TanhBench
    | BipolarNeuronBench
    | TransconductorBench
    | OpAmpBench
    | SwitchBench
    | MosIntegrator
    | WtaBench
    | MembershipBench
    | DefuzzifierBench
)
Learner = ScSeparator | LearningBam
type MosNetwork = MosMlp | MosHopfield

#: By the names that `neurosil block` takes.
CELLS: dict[str, type[CellBench]] = {
    "multiplier": SynapseBench,
    "tanh-pair": TanhBench,
    "bipolar-neuron": BipolarNeuronBench,
    "transconductor": TransconductorBench,
    "opamp": OpAmpBench,
    "switch": SwitchBench,
    "sc-integrator": MosIntegrator,
    "wta": WtaBench,
    "membership": MembershipBench,
    "defuzzifier": DefuzzifierBench,
}
