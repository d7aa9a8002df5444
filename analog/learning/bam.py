"""The transconductance BAM whose weights are capacitors, charged by Hebb's rule."""

import re
from typing import Any, ClassVar, Literal, Self

import numpy as np
import scipy
from pydantic import Field, field_validator

from neurosil.analog import cells
from neurosil.analog.characteristic import Block, Characteristic, Plot
from neurosil.analog.decks import SpiceRun
from neurosil.analog.devices import Devices, as_printed
from neurosil.analog.netlist import GROUND, Netlist, number
from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Record

_NODE_F, _NODE_S = 1e-11, 1e-5
#: Each pair is applied for ten time constants of a node, as currents that take the nodes to 1 V.
_PRESENT_S, _EDGE_S = 1e-5, 1e-8
#: k and beta. They are equal, so a weight comes to rest at the mean of A B, in volts.
_HEBB_S = 1e-7
#: A row of synapses moves its node by at most this. That is enough to hold a recalled pattern through the steep
#: sigmoid, but in training the input currents outweigh it.
_RECALL_V, _SIGMOID_PER_V = 0.4, 40.0
_MOST_BITS, _MOST_PAIRS = 16, 8
_READS_PER_PRESENTATION = 20


class BamSettings(Record):
    #: Pairs A/B in + and -, or in 1 and 0, with commas between pairs.
    pairs: str = "++-+-/+--++,+-++-/-+-++,+++-+/++++-"
    #: How often every pair is applied, and the weights' time constant Cw / beta in such rounds.
    rounds: int = Field(default=75, ge=2, le=400)
    memory_rounds: float = Field(default=15.0, ge=1, le=1000)

    @field_validator("pairs", mode="before")
    @classmethod
    def _well_formed(cls, given: Any) -> str:
        text = ",".join(map(str, given)) if isinstance(given, list | tuple) else str(given)
        pairs = re.split(r"[,;\s]+", re.sub(r"\s*/\s*", "/", text).strip(",; ").translate(str.maketrans("10", "+-")))
        side = f"[+-]{{1,{_MOST_BITS}}}"
        if len(pairs) > _MOST_PAIRS or not all(re.fullmatch(f"{side}/{side}", pair) for pair in pairs):
            raise ValueError(f"it should be up to {_MOST_PAIRS} pairs like ++-/+-+, of up to {_MOST_BITS} bits a side")
        if len({(pair.index("/"), len(pair)) for pair in pairs}) > 1:
            raise ValueError("every pair should have the same lengths")
        return ",".join(pairs)

    @property
    def patterns(self) -> Floats:
        """A row for each pair, A and B side by side."""
        return np.array([[1.0 if bit == "+" else -1.0 for bit in pair if bit != "/"] for pair in self.pairs.split(",")])

    @property
    def sides(self) -> tuple[int, int]:
        a, b = self.pairs.split(",")[0].split("/")
        return len(a), len(b)


class LearningBam(Block):
    """C dA/dt = -alpha A + g W f(B) + I, B likewise, and Cw dW/dt = -beta W + k A B'. Its one vector is the pairs.

    After training, switches leave the weights on their capacitors. Each pair is then cued from A alone and from B
    alone, and read once the cue has been taken away again.
    """

    circuit: Literal["learning-bam"] = "learning-bam"
    settings: BamSettings
    weight_f: float
    synapse_s: float

    title: ClassVar[str] = "BAM with capacitor weights"
    tolerance_v: ClassVar[float] = 0.03
    options: ClassVar[str] = "method=trap reltol=1e-3"

    @classmethod
    def design(cls, settings: BamSettings, devices: Devices) -> Self:
        count = len(settings.patterns)
        design = cls(
            devices=devices,
            slot_s=(settings.rounds + 4) * count * _PRESENT_S,
            settings=settings,
            weight_f=float(as_printed(_HEBB_S * settings.memory_rounds * count * _PRESENT_S)),
            synapse_s=float(as_printed(_RECALL_V * _NODE_S / max(settings.sides))),
        )
        if design.effort_s() > 120:
            raise InputError(f"ngspice would need about {design.effort_s():.0f} s; the limit is 120 s. Lower rounds.")
        return design

    @property
    def _trained(self) -> int:
        """The presentations of the training."""
        return self.settings.rounds * len(self.settings.patterns)

    def test_input(self) -> Floats:
        return self.settings.patterns.reshape(1, -1)

    def _weight_cell(self) -> Netlist:
        multiplier = Netlist("gm_multiplier", ("a", "b", "out"), "ideal transconductance multiplier of a synapse")
        multiplier.current_law("out", "out", f"{number(self.synapse_s)}*v(a)*v(b)")
        note = "ideal Hebbian synapse: three multipliers, and a capacitor behind a switch"
        cell = Netlist("hebb_synapse", ("a", "b", "fa", "fb", "w", "learn"), note)
        cell.current_law("hebb", "rule", f"{number(_HEBB_S)}*v(a)*v(b)")
        cell.resistor("forget", "rule", GROUND, 1 / _HEBB_S)
        cell.place("learn", cells.switch(self.devices), "rule", "w", "learn")
        cell.capacitor("weight", "w", GROUND, self.weight_f)
        cell.place("forward", multiplier, "w", "fa", "b")
        cell.place("back", multiplier, "w", "fb", "a")
        return cell

    def _neurons(self) -> list[str]:
        return [f"{side}{k}" for side, count in zip("ab", self.settings.sides, strict=True) for k in range(count)]

    def netlist(self) -> Netlist:
        net, synapse, sigmoid = Netlist(), self._weight_cell(), cells.shaper("sigmoid", "tanh", _SIGMOID_PER_V, 1)
        for node in self._neurons():
            net.capacitor(node, node, GROUND, _NODE_F)
            net.resistor(node, node, GROUND, 1 / _NODE_S)
            net.place(node, sigmoid, node, f"f{node}")
        for i, j in np.ndindex(self.settings.sides):
            net.place(f"w{i}_{j}", synapse, f"a{i}", f"b{j}", f"fa{i}", f"fb{j}", f"w{i}_{j}", "learn")
        return net

    def _schedule(self, volts: Floats) -> Floats:
        """What is applied in each presentation: the pairs in turn, then each cue and a pause."""
        pairs = volts.reshape(-1, sum(self.settings.sides))
        on_a = np.arange(pairs.shape[1]) < self.settings.sides[0]
        cues = np.vstack([pairs * on_a, pairs * ~on_a])
        recalls = np.stack([cues, np.zeros(cues.shape)], axis=1).reshape(-1, pairs.shape[1])
        return np.vstack([np.tile(pairs, (self.settings.rounds, 1)), recalls])

    def drive(self, net: Netlist, volts: Floats) -> None:
        net.piecewise("learn", self._trained * _PRESENT_S + np.array([-_EDGE_S, 0]), np.array([1.0, 0.0]))
        for node, levels in zip(self._neurons(), self._schedule(volts).T, strict=True):
            changes = np.flatnonzero(np.diff(levels, prepend=0))
            times = changes[:, np.newaxis] * _PRESENT_S + [0, _EDGE_S]
            steps = np.column_stack([np.r_[0, levels][changes], levels[changes]])
            net.piecewise_current(node, times.ravel(), _NODE_S * steps.ravel())

    def probes(self) -> list[str]:
        return self._neurons() + [f"w{i}_{j}" for i, j in np.ndindex(self.settings.sides)]

    def _read_moments(self) -> tuple[Floats, Floats, Floats]:
        """In presentations: the end of each round, all through the last one, and the end of each pause."""
        count = len(self.settings.patterns)
        within = (np.arange(count * _READS_PER_PRESENTATION, dtype=np.float64) + 0.5) / _READS_PER_PRESENTATION
        return (
            count * np.arange(1.0, self.settings.rounds) - 0.01,
            self._trained - count + within,
            self._trained + 2 * np.arange(1.0, 2 * count + 1) - 0.01,
        )

    def read_times(self) -> Floats:
        return np.asarray(np.concatenate(self._read_moments()) * _PRESENT_S)

    def equations(self, volts: Floats) -> Floats:
        (n, m), moments = self.settings.sides, np.concatenate(self._read_moments())
        gain, node_rate = self.synapse_s / _NODE_S, _PRESENT_S * _NODE_S / _NODE_F

        def slope(_: float, state: Floats, applied: Floats, rate: float) -> Floats:
            nodes, weights = state[: n + m], state[n + m :].reshape(n, m)
            f = np.tanh(_SIGMOID_PER_V * nodes)
            field = gain * np.concatenate([weights @ f[n:], f[:n] @ weights])
            hebb = np.outer(nodes[:n], nodes[n:]) - weights
            return np.concatenate([node_rate * (applied + field - nodes), rate * hebb], axis=None)

        state, read = np.zeros(n + m + n * m), []
        for k, applied in enumerate(self._schedule(volts)):
            rate = _PRESENT_S * _HEBB_S / self.weight_f * (k < self._trained)
            now = [*moments[(moments > k) & (moments < k + 1)], k + 1]
            states = scipy.integrate.solve_ivp(
                slope, (k, k + 1), state, t_eval=now, args=(applied, rate), rtol=1e-4, atol=1e-5
            ).y.T
            read.append(states[:-1])
            state = states[-1]
        return np.concatenate(read)[np.newaxis]

    def longest_step_s(self) -> float:
        return _PRESENT_S / 30

    def effort_s(self) -> float:
        return self.slot_s / _PRESENT_S * 4e-4 * len(self.probes())

    def learned(self, readings: Floats) -> tuple[Floats, Floats, Floats]:
        """Over the last round, the mean weights and the mean of A B'; and the signs that each cue left."""
        (n, m), ends = self.settings.sides, np.cumsum([len(moments) for moments in self._read_moments()])
        _, last, recalls = np.split(readings[0], ends[:-1])
        products = last[:, :n].T @ last[:, n : n + m] / len(last)
        return last[:, n + m :].mean(axis=0).reshape(n, m), products, np.sign(recalls[:, : n + m])

    def characteristic(self, run: SpiceRun) -> Characteristic:
        weights, products, signs = self.learned(run.measured.readings)
        recalled = (signs == np.tile(self.settings.patterns, (2, 1))).all(axis=1)
        rounds, first = self.settings.rounds - 1, len(self._neurons())
        course = run.measured.readings[0, :rounds, first:], run.expected[0, :rounds, first:]
        order = np.argsort(products, axis=None)
        rest = products.ravel()[order]
        plots = (
            Plot(np.arange(1.0, rounds + 1), *course, "round", "weight, V", formula="equations"),
            Plot(rest, weights.ravel()[order], rest, "mean of A B in the last round, V^2", "weight, V", joined=False),
        )
        figures = {
            "weight_error_percent": 100 * float(np.abs(weights - products).max() / np.abs(products).max()),
            "recalled_percent": 100 * float(recalled.mean()),
        }
        return Characteristic(plots, figures)
