"""What the two Hopfield circuits share: the equation that they solve, read from a graph."""

from dataclasses import dataclass
from typing import ClassVar, Self

import numpy as np
from numpy.typing import NDArray

from neurosil.analog.circuits.base import Circuit, staircase
from neurosil.analog.devices import for_all
from neurosil.analog.netlist import Netlist
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.evaluate import Answer
from neurosil.core.graph import Graph
from neurosil.core.passes import relax_discrete_recall
from neurosil.core.records import Floats

_NUDGE_V = 5e-6


@dataclass(frozen=True)
class Dynamics:
    """tau du/dt = -u + weights tanh(gain u) + bias, from u = probe, for `duration` time constants."""

    weights: Floats
    bias: Floats
    gain: float
    duration: float

    @classmethod
    def of(cls, graph: Graph) -> Self:
        match relax_discrete_recall(graph).nodes:
            case (
                ops.Relax(body=(ops.Map(function="tanh") as activity, ops.Affine() as field)) as loop,
                ops.Map(function="sign") as signs,
            ) if activity.inputs == signs.inputs == (loop.name,) and field.inputs == (activity.name,):
                return cls(field.weights, field.bias, activity.gain, loop.duration)
        node = graph.nodes[0]
        raise UnsupportedError(f"Node '{node.name}', a {type(node).__name__}, is not the loop of a Hopfield network.")


class HopfieldCircuit(Circuit):
    """Each slot loads a probe, lets the network run, and reads the signs of its states."""

    amplifier_gain_per_v: float
    offset_v: Floats = for_all(0.0)

    def answer(self, readings: Floats) -> Answer:
        return Answer(np.sign(readings[:, -1]))

    def predictable(self, volts: Floats, expected: Floats) -> NDArray[np.bool_]:
        """A probe balanced between two patterns falls to one side by rounding error alone.

        Its waveform is checked up to the time at which a few microvolts on the inputs have grown to the tolerance.
        """
        nudged = volts + _NUDGE_V * np.random.default_rng(0).normal(size=volts.shape[1])
        drift = np.abs(self.equations(nudged) - expected).max(axis=2)
        return np.asarray(np.maximum.accumulate(drift, axis=1) < self.tolerance_v)


class FreeRunning(HopfieldCircuit):
    """A network in continuous time, which switches load with each probe and then release."""

    #: For this long, switches tie the nodes to the probe.
    load_s: float

    tau_s: ClassVar[float]
    reads_per_tau: ClassVar[int]

    def drive(self, net: Netlist, volts: Floats) -> None:
        edge_s = self.tau_s * 1e-5  # the moment of release sets the phase of all that follows
        net.pulse("load", delay_s=0, edge_s=edge_s, high_s=self.load_s - 1.6 * edge_s, period_s=self.slot_s)
        for i, levels in enumerate(volts.T):
            staircase(net, f"input_{i}", levels, self.slot_s, edge_s)

    def read_times(self) -> Floats:
        free_s = self.slot_s - self.load_s - 0.1 * self.tau_s
        return self.load_s + np.linspace(0, free_s, 2 + int(self.reads_per_tau * free_s / self.tau_s))[1:]
