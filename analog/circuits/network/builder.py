"""Adding stages to a circuit, with every signal's scale kept track of."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from neurosil.analog.circuits.macromodels import Flaws
from neurosil.analog.circuits.network.circuit import REFERENCE, REFERENCE_V, AnyStage
from neurosil.analog.circuits.network.stages import Cells, Summers
from neurosil.analog.devices import Devices, summer_resistors
from neurosil.analog.netlist import GROUND
from neurosil.core.ops import INPUT
from neurosil.core.records import Floats


@dataclass(frozen=True)
class Wire:
    node: str
    #: Volts per unit of the graph's value.
    scale_v: float


ONE, ZERO = Wire(REFERENCE, REFERENCE_V), Wire(GROUND, 1.0)


def scales(wires: Sequence[Wire]) -> Floats:
    return np.array([wire.scale_v for wire in wires])


def nodes(wires: Sequence[Wire]) -> tuple[str, ...]:
    return tuple(wire.node for wire in wires)


class Builder:
    def __init__(self, devices: Devices, flaws: Flaws) -> None:
        self.devices, self.flaws = devices, flaws
        self.stages: list[AnyStage] = []
        self._names = {INPUT}
        self._inverted: dict[str, str] = {}

    def common(self, name: str, width: int) -> dict[str, Any]:
        """The fields that every stage has. The name is made unique."""
        unique, count = name, 1
        while unique in self._names:
            unique, count = f"{name}_part{count + 1}", count + 1
        self._names.add(unique)
        return {"name": unique, "offset_v": np.full(width, self.flaws.offset_v)}

    def add(self, stage: AnyStage, scale_v: ArrayLike) -> list[Wire]:
        self.stages.append(stage)
        each = np.broadcast_to(scale_v, len(stage.offset_v)).tolist()
        return [Wire(node, scale) for node, scale in zip(stage.outputs, each, strict=True)]

    def sums(self, name: str, wires: Sequence[Wire], weights: Floats, scale_v: float) -> list[Wire]:
        """weights @ wires. A summer inverts, so a positive weight is a resistor from the inverted signal."""
        gains, sources = scale_v * weights / scales(wires), np.array(nodes(wires))
        plain, inverted = (gains < 0).any(axis=0), (gains > 0).any(axis=0)
        if lacking := [node for node in dict.fromkeys(sources[inverted].tolist()) if node not in self._inverted]:
            inverters = self._summers(f"{name}_minus", lacking, np.eye(len(lacking)), 1.0)
            self._inverted.update(zip(lacking, nodes(inverters), strict=True))
        used = [*sources[plain].tolist(), *(self._inverted[node] for node in sources[inverted])]
        return self._summers(name, used, np.maximum(np.hstack([-gains[:, plain], gains[:, inverted]]), 0), scale_v)

    def _summers(self, name: str, sources: Sequence[str], gains: Floats, scale_v: float) -> list[Wire]:
        input_ohm, feedback_ohm = summer_resistors(gains)
        stage = Summers(
            **self.common(name, len(gains)),
            sources=tuple(sources),
            input_ohm=input_ohm,
            feedback_ohm=feedback_ohm,
        )
        return self.add(stage, scale_v)

    def cells(
        self,
        name: str,
        law: str,
        a: Sequence[Wire],
        b: Sequence[Wire] | None = None,
        *,
        scale_v: ArrayLike,
        gain_per_v: ArrayLike = 1.0,
        amplitude_v: ArrayLike = 1.0,
        setting: ArrayLike = 0.0,
        limits_v: tuple[float, float] = (-np.inf, np.inf),
    ) -> list[Wire]:
        gains, amplitudes, settings = (
            np.broadcast_to(np.asarray(values, float), len(a)) for values in (gain_per_v, amplitude_v, setting)
        )
        low_v, high_v = self.devices.clip(np.array(limits_v))
        stage = Cells(
            **self.common(name, len(a)),
            law=law,
            sources=(*nodes(a), *(nodes(b) if b else [GROUND] * len(a))),
            gain_per_v=gains,
            amplitude_v=amplitudes,
            setting=settings,
            low_v=low_v,
            high_v=high_v,
        )
        return self.add(stage, scale_v)

    def rescaled(self, name: str, wires: Sequence[Wire], scale_v: float | None = None) -> list[Wire]:
        """All at one scale; by default the smallest of theirs, at which none can clip."""
        scale_v = scale_v or float(scales(wires).min())
        if not (others := list(dict.fromkeys(wire for wire in wires if wire.scale_v != scale_v))):
            return list(wires)
        made = self.cells(f"{name}_scaled", "linear", others, scale_v=scale_v, gain_per_v=scale_v / scales(others))
        replaced = dict(zip(others, made, strict=True))
        return [replaced.get(wire, wire) for wire in wires]

    def rounded(
        self, name: str, wires: Sequence[Wire], step: ArrayLike, limits: ArrayLike, scale_v: float
    ) -> list[Wire]:
        """To multiples of `step`, within `limits`; both in the graph's units."""
        low_v, high_v = scale_v * np.asarray(limits, float)
        return self.cells(
            name,
            "round",
            wires,
            scale_v=scale_v,
            gain_per_v=1 / (scales(wires) * np.asarray(step)),
            amplitude_v=scale_v * np.asarray(step),
            limits_v=(low_v, high_v),
        )
