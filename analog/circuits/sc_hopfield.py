"""The Hopfield network of switched-capacitor integrators."""

import math
from typing import ClassVar, Literal, Self

import numpy as np

from neurosil.analog import cells
from neurosil.analog.circuits.base import staircase
from neurosil.analog.circuits.hopfield import Dynamics, HopfieldCircuit
from neurosil.analog.circuits.sc_integrator import next_output, shortest_period_s
from neurosil.analog.devices import SMALLEST_CAPACITOR_F, Clocks, Devices, as_printed, for_all, nth, row_sums
from neurosil.analog.netlist import GROUND, Netlist
from neurosil.core.passes import EULER_STEP
from neurosil.core.records import Floats

_INTEGRATING_F = 1e-11


class ScHopfield(HopfieldCircuit):
    """u(n+1) = u(n) + (T/tau)(-u + W f(u) + b), with T/tau = Cd / (Ci + Cd).

    Each neuron is an integrator with a switched damping capacitor Cd. It sums at a virtual ground, so no weight
    loads another. The first clock of a slot empties the integrators and loads the probe.
    """

    circuit: Literal["sc"] = "sc"
    #: A column for each amplifier, and a last one for the bias, fed from 1 V. A negative value is a capacitor
    #: from the inverted signal.
    synapse_f: Floats
    integrating_f: Floats
    damping_f: Floats
    load_f: Floats
    integrator_offset_v: Floats = for_all(0.0)
    clocks: Clocks

    title: ClassVar[str] = "switched-capacitor Hopfield network"

    @classmethod
    def design(cls, dynamics: Dynamics, devices: Devices) -> Self:
        weights = np.column_stack([dynamics.weights, dynamics.bias])
        # No state can outgrow the sum of its weights, so this scale keeps every integrator off the rails.
        scale_v = 0.75 * devices.swing_v / max(np.abs(weights).sum(axis=1).max(), 1.0)
        damping_f = float(as_printed(_INTEGRATING_F * EULER_STEP / (1 - EULER_STEP)))
        synapse_f = as_printed(damping_f * scale_v * weights)
        synapse_f[np.abs(synapse_f) < SMALLEST_CAPACITOR_F] = 0
        load_f = float(as_printed(scale_v * (_INTEGRATING_F + damping_f)))
        switched_f = load_f + damping_f + max(np.abs(synapse_f).sum(axis=k).max() for k in (0, 1))
        clocks = Clocks.of(shortest_period_s(devices, _INTEGRATING_F, switched_f))
        return cls(
            devices=devices,
            slot_s=float(as_printed((1 + math.ceil(dynamics.duration / EULER_STEP)) * clocks.period_s)),
            amplifier_gain_per_v=float(as_printed(dynamics.gain / scale_v)),
            synapse_f=synapse_f,
            integrating_f=np.array(_INTEGRATING_F),
            damping_f=np.array(damping_f),
            load_f=np.array(load_f),
            clocks=clocks,
        )

    @property
    def _clock_count(self) -> int:
        return round(self.slot_s / self.clocks.period_s)

    def netlist(self) -> Netlist:
        net, devices = Netlist(), self.devices
        amplifier, switch = cells.tanh_amplifier(devices, self.amplifier_gain_per_v), cells.switch(devices)
        sources = [*(f"v{j}" for j in range(len(self.synapse_f))), "bias"]
        if self.synapse_f[:, -1].any():
            net.voltage("bias", "bias", 1.0)
            net.voltage("bias_n", "bias_n", -1.0)
        # All the capacitors that sample one signal share its pair of switches.
        for source, column in zip(sources, self.synapse_f.T, strict=True):
            for signal, used in ((source, column > 0), (f"{source}_n", column < 0)):
                if used.any():
                    cells.changeover(net, devices, f"{signal}_line", signal, GROUND)
        for i, node in enumerate(self.probes()):
            cells.changeover(net, devices, f"load{i}", f"input_{i}", GROUND)
            cells.changeover(net, devices, f"damp{i}", GROUND, node)
            row = zip(sources, self.synapse_f[i], strict=True)
            inputs = [
                (f"{source}_line" if farad > 0 else f"{source}_n_line", abs(farad)) for source, farad in row if farad
            ]
            cells.integrator(
                net,
                devices,
                node,
                nth(self.integrating_f, i),
                [(f"load{i}", nth(self.load_f, i)), (f"damp{i}", nth(self.damping_f, i)), *inputs],
                nth(self.integrator_offset_v, i),
            )
            net.place(f"reset{i}", switch, f"{node}_x", node, "reset")
            net.place(f"v{i}", amplifier, cells.offset(net, node, nth(self.offset_v, i)), f"v{i}", f"v{i}_n")
        return net

    def drive(self, net: Netlist, volts: Floats) -> None:
        clocks = self.clocks
        cells.drive_clocks(net, clocks)
        net.pulse("reset", delay_s=clocks.gap_s, edge_s=clocks.edge_s, high_s=clocks.high_s, period_s=self.slot_s)
        for i, probes in enumerate(volts.T):
            levels = np.zeros((len(probes), self._clock_count))
            levels[:, 0] = probes
            staircase(net, f"input_{i}", levels.ravel(), clocks.period_s, clocks.gap_s)

    def probes(self) -> list[str]:
        return [f"u{i}" for i in range(len(self.synapse_f))]

    def read_times(self) -> Floats:
        return self.clocks.read_times(self._clock_count)

    def equations(self, volts: Floats) -> Floats:
        sampling_f, offset_v = self.load_f + row_sums(self.synapse_f), self.integrator_offset_v
        synapse_f = self.synapse_f.swapaxes(-1, -2)
        u = held = np.zeros(volts.shape) - offset_v / (1 + 1 / self.devices.gain)
        # At a rail the virtual ground gives way, and the sampling capacitors keep this share of the excess.
        spilt_f = sampling_f + self.devices.parasitic_f
        states, spilt = [], spilt_f / (spilt_f + self.integrating_f + self.damping_f)
        for clock in range(self._clock_count):
            v = np.tanh(self.amplifier_gain_per_v * (u + self.offset_v))
            charge = v @ synapse_f[..., :-1, :] + synapse_f[..., -1:, :]
            if clock == 0:
                charge += self.load_f * volts
            held = next_output(self.devices, held, charge, self.integrating_f, sampling_f, self.damping_f, offset_v)
            u = self.devices.clip(held)
            held = held - spilt * (held - u)
            states.append(u)
        return np.stack(states, axis=-2)

    def longest_step_s(self) -> float:
        return self.clocks.period_s / 20

    def effort_s(self) -> float:
        neurons = len(self.synapse_f)
        return self._clock_count * (4e-4 * neurons + 9e-7 * neurons**3)
