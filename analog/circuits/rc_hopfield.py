"""The Hopfield network of resistors, capacitors and amplifiers."""

from dataclasses import dataclass
from typing import ClassVar, Literal, Self

import numpy as np
import scipy

from neurosil.analog import cells
from neurosil.analog.circuits.hopfield import Dynamics, FreeRunning
from neurosil.analog.devices import SETTLING, Devices, as_printed, conductances, nth, resistors, round_time, row_sums
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.core.records import Floats

_NODE_OHM, _NODE_F = 1e4, 1e-10
_TAU_S = _NODE_OHM * _NODE_F
# Of each node's conductance, the synapses take at most this share. The leak resistor has the rest.
_SYNAPSE_SHARE = 0.9
_STEPS_PER_TAU = 40


@dataclass(frozen=True)
class RcLaw:
    """node_lag du/dt = pulled(v) - u, and lag dv/dt = amplified(u) - v. The arrays may have a leading axis of chips."""

    gain_per_v: float
    node_lag_s: Floats
    weights: Floats
    bias_v: Floats
    offset_v: Floats
    #: The switch's share of a node's conductance while it is closed.
    held: Floats

    def pulled(self, v: Floats) -> Floats:
        return np.asarray(v @ self.weights + self.bias_v)

    def amplified(self, u: Floats) -> Floats:
        return np.tanh(self.gain_per_v * (u + self.offset_v))

    def loaded(self, volts: Floats, rounds: int) -> Floats:
        """The switch outweighs the synapses a hundredfold, so this iteration converges at once."""
        u = volts
        for _ in range(rounds):
            u = self.held * volts + (1 - self.held) * self.pulled(self.amplified(u))
        return u

    @property
    def fastest_per_s(self) -> float:
        """No mode of the loop is faster."""
        return float((1 + self.gain_per_v * np.linalg.norm(self.weights, 2)) / self.node_lag_s.min())


class RcHopfield(FreeRunning):
    """C du_i/dt = -u_i (1/r_i + sum_j |G_ij|) + sum_j G_ij V_j + I_i, with V_j = tanh(gain u_j).

    Every resistor loads its node, whatever its sign, so a node's weights sum to less than 1. The design scales
    them all by s, and gives the amplifiers 1/s more gain: the nodes then carry s times the network's states.
    """

    circuit: Literal["rc"] = "rc"
    #: A positive value is a resistor from amplifier j to node i, a negative one from its inverted output.
    synapse_ohm: Floats
    leak_ohm: Floats
    node_f: Floats
    bias_a: Floats

    tau_s: ClassVar[float] = _TAU_S
    reads_per_tau: ClassVar[int] = 8
    title: ClassVar[str] = "Hopfield RC network"
    options: ClassVar[str] = "method=trap reltol=1e-4"

    @classmethod
    def design(cls, dynamics: Dynamics, devices: Devices) -> Self:
        reach = np.abs(dynamics.weights).sum(axis=1) + np.abs(dynamics.bias)
        s = float(as_printed(_SYNAPSE_SHARE / max(reach.max(), 1.0)))
        synapse_ohm = resistors(s * dynamics.weights / _NODE_OHM)
        load_s = round_time(SETTLING * (devices.switch_on_ohm * _NODE_F + devices.lag_s))
        return cls(
            devices=devices,
            slot_s=float(as_printed(load_s + (dynamics.duration + 0.1) * _TAU_S)),
            input_scale_v=s,
            amplifier_gain_per_v=float(as_printed(dynamics.gain / s)),
            synapse_ohm=synapse_ohm,
            leak_ohm=as_printed(1 / (1 / _NODE_OHM - np.abs(conductances(synapse_ohm)).sum(axis=1))),
            node_f=np.array(_NODE_F),
            bias_a=as_printed(s * dynamics.bias / _NODE_OHM),
            load_s=load_s,
        )

    def netlist(self) -> Netlist:
        net, switch = Netlist(), cells.switch(self.devices)
        amplifier = cells.tanh_amplifier(self.devices, self.amplifier_gain_per_v)
        for i, node in enumerate(self.probes()):
            net.capacitor(node, node, GROUND, nth(self.node_f, i))
            net.resistor(f"{node}_leak", node, GROUND, self.leak_ohm[i])
            if self.bias_a[i]:
                net.current(node, node, self.bias_a[i])
            for j, ohm in enumerate(self.synapse_ohm[i]):
                if ohm:
                    net.resistor(f"{node}_v{j}", f"v{j}" if ohm > 0 else f"v{j}_n", node, abs(ohm))
            net.place(f"v{i}", amplifier, cells.offset(net, node, nth(self.offset_v, i)), f"v{i}", f"v{i}_n")
            net.place(f"load{i}", switch, f"input_{i}", node, "load")
        return net

    def probes(self) -> list[str]:
        return [f"u{i}" for i in range(len(self.leak_ohm))]

    def law(self, dtype: type = float) -> RcLaw:
        synapses = conductances(self.synapse_ohm)
        loading = 1 / self.leak_ohm + row_sums(synapses)
        weights, bias_v = synapses.swapaxes(-1, -2) / loading, self.bias_a / loading
        held = 1 / (1 + loading * self.devices.switch_on_ohm)
        arrays: list[Floats] = [np.asarray(x, dtype, order="C") for x in (weights, bias_v, self.offset_v, held)]
        return RcLaw(self.amplifier_gain_per_v, self.node_f / loading, *arrays)

    def equations(self, volts: Floats) -> Floats:
        law = self.law()

        def slope(_: float, flat: Floats) -> Floats:
            u, v = flat.reshape(2, *volts.shape)
            charging = (law.pulled(v) - u) / law.node_lag_s
            return np.concatenate([charging, (law.amplified(u) - v) / self.devices.lag_s], axis=None)

        u = law.loaded(volts, 20)
        times, start = self.read_times() - self.load_s, np.concatenate([u, law.amplified(u)], axis=None)
        solution = scipy.integrate.solve_ivp(slope, (0, times[-1]), start, t_eval=times, rtol=1e-8, atol=1e-9)
        return np.asarray(solution.y.reshape(2, *volts.shape, len(times))[0].transpose(0, 2, 1))

    def longest_step_s(self) -> float:
        return _TAU_S / _STEPS_PER_TAU

    def effort_s(self) -> float:
        neurons = len(self.leak_ohm)
        return self.slot_s / self.longest_step_s() * (4e-6 * neurons + 4e-9 * neurons**3)
