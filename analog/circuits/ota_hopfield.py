"""The Hopfield network of transconductors, capacitors and nonlinear resistors."""

from typing import ClassVar, Literal, Self

import numpy as np
import scipy

from neurosil.analog import cells
from neurosil.analog.circuits.hopfield import Dynamics, FreeRunning
from neurosil.analog.circuits.macromodels import Flaws, Shelf
from neurosil.analog.devices import SETTLING, Devices, as_printed, round_time
from neurosil.analog.netlist import GROUND, Netlist, number
from neurosil.core.records import Floats

_UNIT_S, _NODE_F = 1e-4, 1e-10
_TAU_S = _NODE_F / _UNIT_S
_PROBE_V = 0.9
# Near zero the outputs move more slowly than those of the RC network, so they get longer.
_LONGER = 2
_STEPS_PER_TAU = 60


class OtaHopfield(FreeRunning):
    """C dy_i/dt = -g(y_i) + sum_j G_ij y_j + I_i, where the resistor's current g is the inverse of the activation.

    The nodes carry the outputs, not the states. They rest where those of the RC network do, but reach it by another
    path. A transconductor does not load its node, so the weights need no scaling and no inverters.
    """

    circuit: Literal["ota"] = "ota"
    flaws: Flaws
    #: Of either sign. Zero is no part.
    synapse_s: Floats
    #: g(y) = resistor_a * atanh(y / 1 V).
    resistor_a: Floats
    node_f: Floats
    bias_a: Floats
    #: Of the input stage that all the transconductors on one node share.
    offset_v: Floats

    tau_s: ClassVar[float] = _TAU_S
    reads_per_tau: ClassVar[int] = 4
    title: ClassVar[str] = "Hopfield transconductance network"
    options: ClassVar[str] = "method=trap reltol=1e-5"

    @classmethod
    def design(cls, dynamics: Dynamics, devices: Devices) -> Self:
        flaws, each = Flaws.of(devices), np.ones(len(dynamics.bias))
        reach = float((np.abs(dynamics.weights).sum(axis=1) + np.abs(dynamics.bias)).max())
        # Large weights are scaled down with their resistors, which slows the network and moves no resting point.
        unit_s = _UNIT_S / max(1.0, float(np.linalg.norm(dynamics.weights, 2)), reach / 10, 1 / dynamics.gain)
        load_s = round_time(SETTLING * (devices.switch_on_ohm * _NODE_F + devices.lag_s))
        return cls(
            devices=devices,
            flaws=flaws,
            slot_s=float(as_printed(load_s + _LONGER * dynamics.duration * _NODE_F / unit_s + 0.1 * _TAU_S)),
            input_scale_v=_PROBE_V,
            amplifier_gain_per_v=dynamics.gain,
            synapse_s=as_printed(unit_s * dynamics.weights),
            resistor_a=as_printed(each * unit_s / dynamics.gain),
            node_f=each * _NODE_F,
            bias_a=as_printed(unit_s * dynamics.bias),
            offset_v=each * flaws.offset_v,
            load_s=load_s,
        )

    @property
    def knee_v(self) -> float:
        """Beyond this the nonlinear resistor keeps its slope, as a diode with series resistance does."""
        return 0.9999 if self.devices.level == "ideal" else 0.999

    def input_volts(self, rows: Floats) -> Floats:
        return np.round(_PROBE_V * np.tanh(self.amplifier_gain_per_v * rows), 6)

    def input_encoding(self) -> str:
        return f"volts = {_PROBE_V:g} * tanh({self.amplifier_gain_per_v:g} * x)"

    def netlist(self) -> Netlist:
        net, shelf, swing_v = Netlist(), Shelf(self.devices, self.flaws), self.devices.swing_v
        for i, node in enumerate(self.probes()):
            net.capacitor(node, node, GROUND, self.node_f[i])
            within = f"max(-{self.knee_v},min({self.knee_v},v({node})))"
            curve = f"atanh({within})+(v({node})-{within})/{number(1 - self.knee_v**2)}"
            net.current_law(f"{node}_resistor", node, f"-{number(self.resistor_a[i])}*({curve})")
            terms = [f"({number(siemens)})*v(s{j})" for j, siemens in enumerate(self.synapse_s[i]) if siemens]
            if terms:
                net.current_law(f"{node}_synapses", node, "\n+ +".join(terms))
            if self.bias_a[i]:
                net.current(node, node, self.bias_a[i])
            stage = shelf.cell("linear", 1.0, 1.0, 0.0, self.offset_v[i], -swing_v, swing_v)
            net.place(f"s{i}", stage, node, GROUND, f"s{i}")
            net.place(f"load{i}", cells.switch(self.devices), f"input_{i}", node, "load")
        return net

    def probes(self) -> list[str]:
        return [f"y{i}" for i in range(self.synapse_s.shape[-1])]

    def current(self, y: Floats, sensed: Floats) -> Floats:
        within = np.clip(y, -self.knee_v, self.knee_v)
        inverse_tanh = np.arctanh(within) + (y - within) / (1 - self.knee_v**2)
        return np.asarray(sensed @ self.synapse_s.swapaxes(-1, -2) + self.bias_a - self.resistor_a * inverse_tanh)

    def sensing(self, y: Floats) -> Floats:
        return self.devices.clip(y + self.offset_v)

    def loaded(self, volts: Floats) -> Floats:
        """The switch outweighs all else, so this iteration converges quickly."""
        y = volts
        for _ in range(30):
            y = volts + self.devices.switch_on_ohm * self.current(y, self.sensing(y))
        return y

    def equations(self, volts: Floats) -> Floats:
        y = self.loaded(volts)

        def slope(_: float, flat: Floats) -> Floats:
            y, sensed = flat.reshape(2, *volts.shape)
            following = (self.sensing(y) - sensed) / self.devices.lag_s
            return np.concatenate([self.current(y, sensed) / self.node_f, following], axis=None)

        times, start = self.read_times() - self.load_s, np.concatenate([y, y + self.offset_v], axis=None)
        solution = scipy.integrate.solve_ivp(slope, (0, times[-1]), start, t_eval=times, rtol=1e-8, atol=1e-9)
        return np.asarray(solution.y.reshape(2, *volts.shape, len(times))[0].swapaxes(-1, -2))

    def longest_step_s(self) -> float:
        return _TAU_S / _STEPS_PER_TAU

    def effort_s(self) -> float:
        neurons = len(self.probes())
        return self.slot_s / self.longest_step_s() * (3e-5 * neurons + 9e-9 * neurons**3)
