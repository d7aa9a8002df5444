"""The circuit of each graph op."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from neurosil.analog.circuits.base import HEADROOM, INPUT_HEADROOM
from neurosil.analog.circuits.crossbar import CrossbarSettings
from neurosil.analog.circuits.macromodels import Flaws
from neurosil.analog.circuits.network.builder import ONE, ZERO, Builder, Wire, nodes, scales
from neurosil.analog.circuits.network.circuit import CrossbarCircuit, NetworkCircuit, Tap
from neurosil.analog.circuits.network.stages import Static
from neurosil.analog.circuits.network.stores import Clocked, Delays, Relaxing
from neurosil.analog.circuits.network.survey import Survey
from neurosil.analog.circuits.network.tiles import tiled_sums
from neurosil.analog.circuits.network.timing import HOLD_F, relaxing_parts, schedule
from neurosil.analog.devices import Devices, as_printed
from neurosil.core import ops
from neurosil.core.errors import UnsupportedError
from neurosil.core.functions import FUNCTIONS
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

MAX_SIGNALS, MAX_WEIGHTS = 5_000, 200_000
_MOST_DEAD_BAND_V, _MOST_COMPARATOR_GAIN = 0.01, 1e6


def design_network(
    graph: Graph, rows: Floats, devices: Devices, flaws: Flaws | None = None, crossbar: CrossbarSettings | None = None
) -> NetworkCircuit | CrossbarCircuit:
    """Choose every device value; `rows` set the signal levels. With `crossbar`, each Affine is built of tiles."""
    _require_size(graph)
    if crossbar and not any(isinstance(node, ops.Affine) for node in graph.walk()):
        raise UnsupportedError("This network has no weighted sums to put on a crossbar. Give --circuit opamp.")
    builder = Builder(devices, flaws or Flaws.of(devices))
    lowering, output = _Lowering(graph, Survey(graph, rows), builder, crossbar), graph.output
    for node in graph.nodes:
        lowering.lower(node)
    lowering.close_delays()
    tapped = [node.name for node in graph.nodes if not isinstance(node, ops.Take)]
    next_state = f"{output.name}.next" if isinstance(output, ops.Settle) else None
    taps = {
        name: Tap(nodes=nodes(lowering.wires[name]), scale_v=scales(lowering.wires[name]))
        for name in [*tapped, *filter(None, [next_state]), graph.readout]
    }
    stages, slot_s, tick_s = schedule(builder.stages, devices, builder.flaws)
    return (CrossbarCircuit if crossbar else NetworkCircuit)(
        devices=devices,
        flaws=builder.flaws,
        slot_s=slot_s,
        tick_s=tick_s,
        input_scale_v=lowering.wires[ops.INPUT][0].scale_v,
        input_width=graph.input_width,
        stages=stages,
        taps=taps,
        readout=graph.readout,
        winner=output.name if isinstance(output, ops.Winner) else None,
        next_state=next_state,
        whole_outputs=graph.readout in _whole_valued(graph),
    )


def _require_size(graph: Graph) -> None:
    signals, weights = graph.input_width, 0
    for node in graph.walk():
        width = graph.widths[node.name]
        if isinstance(node, ops.Distance) and node.metric == "absolute":
            width += node.centres.size
        if isinstance(node, ops.Reduce) and node.fold in ("product", "min", "max"):
            width = sum(map(len, node.groups))
        signals += 0 if isinstance(node, ops.Take) else width
        weights += width * graph.widths[node.inputs[0]] * isinstance(node, ops.Affine | ops.Distance)
    if signals > MAX_SIGNALS or weights > MAX_WEIGHTS:
        raise UnsupportedError(
            f"The circuit would have {signals:,} signals and {weights:,} weights; "
            f"the limits are {MAX_SIGNALS:,} and {MAX_WEIGHTS:,}."
        )


def _whole_valued(graph: Graph) -> set[str]:
    """The nodes that give whole numbers whatever the input, as they only count the decisions of comparators."""
    whole: set[str] = set()
    for node in graph.nodes:
        for inner in (*(node.body if isinstance(node, ops.Loop) else ()), node):
            match inner:
                case ops.Map():
                    counts = FUNCTIONS[inner.function].threshold
                case ops.Affine():
                    counts = inner.inputs[0] in whole and not ((inner.weights % 1).any() or (inner.bias % 1).any())
                case ops.Settle():
                    counts = inner.body[-1].name in whole and not inner.hold_on_zero
                case _:
                    counts = isinstance(inner, ops.Winner) or (
                        isinstance(inner, ops.Take | ops.Reduce) and whole.issuperset(inner.inputs)
                    )
            if counts:
                whole.add(inner.name)
    return whole


class _Lowering:
    def __init__(self, graph: Graph, survey: Survey, builder: Builder, crossbar: CrossbarSettings | None) -> None:
        self.survey, self.builder, self.crossbar = survey, builder, crossbar
        self.swing_v, self.comparator_gain = builder.devices.swing_v, min(builder.devices.gain, _MOST_COMPARATOR_GAIN)
        self.peaks = dict(survey.peaks)
        if not survey.inputs_are_bits:
            self.peaks[ops.INPUT] *= INPUT_HEADROOM / HEADROOM
        for node in graph.walk():
            if isinstance(node, ops.Distance) and node.metric == "squared":
                self.peaks[node.name] *= HEADROOM  # the distance has the headroom, so its square has it twice
            if isinstance(node, ops.Map) and (limits := FUNCTIONS[node.function].limits):
                self.peaks[node.name] = max(map(abs, limits))
        # A state and what drives it share one scale, so that nothing need stand between them.
        for node in graph.nodes:
            if isinstance(node, ops.Delay | ops.Loop):
                driver = node.body[-1].name if isinstance(node, ops.Loop) else node.inputs[0]
                self.peaks[node.name] = self.peaks[driver] = max(self.peaks[node.name], self.peaks[driver])
        scale_v = self._fitting(self.peaks[ops.INPUT])
        self.wires = {ops.INPUT: [Wire(f"{ops.INPUT}_{i}", scale_v) for i in range(graph.input_width)]}
        self._open_delays: list[tuple[int, ops.Delay]] = []

    def _fitting(self, peak: float) -> float:
        return float(as_printed(self.swing_v / HEADROOM / (peak if peak > 1e-12 else 1.0)))

    def lower(self, node: ops.Node) -> None:
        self.wires[node.name] = self._wires_of(node, self._fitting(self.peaks[node.name]))

    def _wires_of(self, node: ops.Node, scale_v: float) -> list[Wire]:
        builder, name = self.builder, node.name
        if isinstance(node, ops.Delay):
            return self._delay(node, scale_v)
        x = self.wires[node.inputs[0]]
        match node:
            case ops.Take():
                joined = [wire for source in node.inputs for wire in self.wires[source]]
                return joined if node.indices is None else [joined[k] for k in node.indices]
            case ops.Affine():
                weights = np.column_stack([node.weights, node.bias])
                if self.crossbar:
                    return tiled_sums(builder, self.crossbar, name, [*x, ONE], weights, scale_v)
                return builder.sums(name, [*x, ONE], weights, scale_v)
            case ops.Distance():
                return self._distance(node, x, scale_v)
            case ops.Map() if FUNCTIONS[node.function].threshold:
                gain, setting = self.comparator_gain, self._dead_band(node.inputs[0], x)
                return builder.cells(
                    name, node.function, x, scale_v=scale_v, gain_per_v=gain, amplitude_v=scale_v, setting=setting
                )
            case ops.Map():
                gains = node.gain / scales(x)
                return builder.cells(name, node.function, x, scale_v=scale_v, gain_per_v=gains, amplitude_v=scale_v)
            case ops.Round():
                step = 2.0**-node.frac_bits
                return builder.rounded(name, x, step, (node.low * step, node.high * step), scale_v)
            case ops.Lookup():
                raise UnsupportedError(f"Node '{name}' is made of truth tables, which have no analog circuit.")
            case ops.Reduce():
                return self._reduce(node, x, scale_v)
            case ops.Divide():
                return self._divide(node, x, scale_v)
            case ops.Winner():
                return self._winner(node, x, scale_v)
            case ops.Settle() | ops.Relax():
                return self._loop(node, x, scale_v)

    def _dead_band(self, name: str, wires: Sequence[Wire], question: str = "zero") -> Floats:
        """A comparator's setting. Where exact ties occur, it keeps offsets from deciding them."""
        band_v = np.minimum(self.survey.dead_band(name, question) * scales(wires), _MOST_DEAD_BAND_V)
        return np.asarray(self.comparator_gain * band_v)

    def _distance(self, node: ops.Distance, x: list[Wire], scale_v: float) -> list[Wire]:
        builder, name, centres = self.builder, node.name, node.centres
        weights = np.ones(centres.shape) if node.weights is None else node.weights
        if node.metric == "squared":
            # w (x - c)**2 = w x**2 - 2 w c x + w c**2, so that all the centres share one squarer for each input.
            squares = builder.cells(
                f"{name}_squares", "product", x, x, scale_v=scales(x) ** 2 / self.swing_v, amplitude_v=1 / self.swing_v
            )
            terms = np.column_stack([weights, -2 * weights * centres, (weights * centres**2).sum(axis=1)])
            return builder.sums(name, [*squares, *x, ONE], terms, scale_v)
        gap_scale_v = self._fitting(self.peaks[node.inputs[0]] + np.abs(centres).max())
        differences = np.column_stack([np.tile(np.eye(len(x)), (len(centres), 1)), -centres.ravel()])
        gaps = builder.sums(f"{name}_gaps", [*x, ONE], differences, gap_scale_v)
        sizes = builder.cells(f"{name}_sizes", "absolute", gaps, scale_v=gap_scale_v)
        return builder.sums(name, sizes, np.repeat(np.eye(len(centres)), len(x), axis=1) * weights.ravel(), scale_v)

    def _reduce(self, node: ops.Reduce, x: list[Wire], scale_v: float) -> list[Wire]:
        if node.fold in ("sum", "difference"):
            weights = np.zeros((len(node.groups), len(x)))
            for row, (first, *rest) in zip(weights, node.groups, strict=True):
                row[first] = 1
                np.add.at(row, rest, 1 if node.fold == "sum" else -1)
            return self.builder.sums(node.name, x, weights, scale_v)
        if node.fold != "product":
            x = self.builder.rescaled(node.name, x)
        groups = [[x[k] for k in group] for group in node.groups]
        while any(len(group) > 1 for group in groups):
            a = [wire for group in groups for wire in group[:-1:2]]
            b = [wire for group in groups for wire in group[1::2]]
            # Two factors at their peaks give a product at its peak, and so keep the headroom.
            amplitude_v = HEADROOM / self.swing_v if node.fold == "product" else 1.0
            scale = scales(a) * scales(b) * amplitude_v if node.fold == "product" else scales(a)
            made = iter(self.builder.cells(node.name, node.fold, a, b, scale_v=scale, amplitude_v=amplitude_v))
            groups = [[*(next(made) for _ in group[1::2]), *group[len(group) // 2 * 2 :]] for group in groups]
        return [group[0] for group in groups]

    def _divide(self, node: ops.Divide, x: list[Wire], scale_v: float) -> list[Wire]:
        """A divisor under about 1 / gain volts counts as zero."""
        divisors = self.wires[node.inputs[1]]
        divisors = divisors * (len(x) // len(divisors))
        ratio = scales(x) / scales(divisors)
        return self.builder.cells(
            node.name,
            "quotient",
            x,
            divisors,
            scale_v=scale_v,
            gain_per_v=self.comparator_gain / 100,
            amplitude_v=scale_v / ratio,
            setting=node.on_zero * ratio,
        )

    def _winner(self, node: ops.Winner, x: list[Wire], scale_v: float) -> list[Wire]:
        """A knockout. Selectors pass each pair's better value up, and gates lead a token back down to the winner."""
        builder, name, players = self.builder, node.name, self.builder.rescaled(node.name, x)
        setting, rounds = self._dead_band(node.inputs[0], players[:1], "winner"), []
        while len(players) > 1:
            left, right = players[:-1:2], players[1::2]
            rounds.append(
                builder.cells(
                    f"{name}_right",
                    "step",
                    *((right, left) if node.pick == "max" else (left, right)),
                    scale_v=scale_v,
                    gain_per_v=self.comparator_gain,
                    amplitude_v=scale_v,
                    setting=setting,
                )
            )
            if len(players) == 2:
                break
            better = builder.cells(f"{name}_better", node.pick, left, right, scale_v=players[0].scale_v)
            players = [*better, *players[2 * len(better) :]]
        tokens = builder.cells(f"{name}_token", "linear", [ONE], scale_v=scale_v, amplitude_v=scale_v / ONE.scale_v)
        for right_won in reversed(rounds):
            held, bye = tokens[: len(right_won)], tokens[len(right_won) :]
            to_left = builder.cells(f"{name}_even", "unless", held, right_won, scale_v=scale_v, setting=scale_v)
            to_right = builder.cells(f"{name}_odd", "min", held, right_won, scale_v=scale_v)
            tokens = [*(wire for pair in zip(to_left, to_right, strict=True) for wire in pair), *bye]
        return tokens

    def _store(self, name: str, starts: Sequence[Wire]) -> dict[str, Any]:
        return {
            **self.builder.common(name, len(starts)),
            "starts": nodes(starts),
            "hold_f": np.full(len(starts), HOLD_F),
            "leakage_a": np.full(len(starts), self.builder.flaws.leakage_a),
        }

    def _delay(self, node: ops.Delay, scale_v: float) -> list[Wire]:
        builder, width = self.builder, len(node.initial)
        starts = [ZERO] * width
        if node.initial.any():
            starts = builder.sums(f"{node.name}_initial", [ONE], node.initial[:, np.newaxis], scale_v)
        self._open_delays.append((len(builder.stages), node))
        return builder.add(Delays(**self._store(node.name, starts), sources=(), turns=np.zeros(width, int)), scale_v)

    def close_delays(self) -> None:
        """Connect each Delay to its input, which may have been built after it."""
        for place, node in self._open_delays:
            sources = self.builder.rescaled(node.name, self.wires[node.inputs[0]], self.wires[node.name][0].scale_v)
            self.builder.stages[place] = self.builder.stages[place].model_copy(update={"sources": nodes(sources)})

    def _loop(self, node: ops.Settle | ops.Relax, x: list[Wire], scale_v: float) -> list[Wire]:
        builder, name, last = self.builder, node.name, node.body[-1].name
        fields = self._store(name, builder.rescaled(f"{name}_start", x, scale_v))
        state = self.wires[name] = [Wire(f"{fields['name']}_{j}", scale_v) for j in range(len(x))]
        outer, builder.stages = builder.stages, []
        for inner in node.body:
            self.lower(inner)
        drive = builder.rescaled(name, self.wires[last], scale_v)
        if isinstance(node, ops.Settle) and node.hold_on_zero:
            gain, setting = self.comparator_gain, self._dead_band(last, drive)
            drive = builder.cells(
                f"{name}_next",
                "or_else",
                drive,
                state,
                scale_v=scale_v,
                gain_per_v=gain,
                amplitude_v=1 / gain,
                setting=setting,
            )
        self.wires[f"{name}.next"] = drive
        body = [stage for stage in builder.stages if isinstance(stage, Static)]
        builder.stages = outer
        fields |= {"sources": nodes(drive), "body": body}
        if isinstance(node, ops.Relax):
            fields |= relaxing_parts(node, body, len(x), builder.devices)
            return builder.add(Relaxing(**fields), scale_v)
        turns = np.zeros(len(x), int) if node.order is None else np.argsort(node.order)
        sweeps = min(node.limit, self.survey.passes[name] // (int(turns.max()) + 1) + 1)
        return builder.add(Clocked(**fields, turns=turns, sweeps=sweeps), scale_v)
