"""Lay a fixed-point network out in memory and turn it into an engine's program."""

from collections.abc import Iterable, Sequence

import numpy as np

from neurosil.core.ops import INPUT
from neurosil.digital.formats import Format, signed_bits
from neurosil.digital.network import WEIGHTED_FOLDS, Finish, FixedNetwork, Fold, Layer, Loop, Step, Sums, Wiring
from neurosil.digital.program import (
    INTERPOLATOR_LATENCY,
    NEURON_LATENCY,
    WEIGHER_LATENCY,
    ArrayShape,
    Combine,
    Instruction,
    Kind,
    Layout,
    NeuronSize,
    Program,
    Setting,
    Term,
    Words,
)

_MODES: dict[Fold, tuple[Term, Combine]] = {
    "affine": (Term.PRODUCT, Combine.ADD),
    "squared": (Term.SQUARED_GAP, Combine.ADD),
    "absolute": (Term.ABSOLUTE_GAP, Combine.ADD),
    "sum": (Term.PLAIN, Combine.ADD),
    "difference": (Term.PLAIN, Combine.SUBTRACT),
    "min": (Term.PLAIN, Combine.MIN),
    "max": (Term.PLAIN, Combine.MAX),
    "argmin": (Term.PLAIN, Combine.MIN),
    "argmax": (Term.PLAIN, Combine.MAX),
    "product": (Term.PAIR, Combine.ADD),
    "quotient": (Term.PLAIN, Combine.DIVIDE),
}
# An instruction is as wide as several weights, so fewer zeros than this in a row are cheaper to store than to skip.
_SHORTEST_SKIP = 8
# The divider takes a clock to line up, one for each bit, one for an overflow and one to finish.
_DIVIDER_OVERHEAD = 3


def schedule(network: FixedNetwork, array: ArrayShape | None = None, batch: int | None = None) -> Program:
    """The program of the serial engine or, given an array, of the systolic one.

    A serial engine with several neurons is an array of one row, with a batch of one.
    """
    batch = batch or (array.batch if array and not network.delays else 1)
    assert batch == 1 or not network.delays, "a sample needs the one before it"
    return _Scheduler(network, array).program(batch)


class _Scheduler:
    def __init__(self, network: FixedNetwork, array: ArrayShape | None) -> None:
        self.network, self.array = network, array
        self.layout = Layout(array.rows if array else 1)
        self.rows_used = 0
        self.addresses: dict[str, np.ndarray] = {}
        self.formats: dict[str, Format] = {INPUT: network.input_format}
        self.settings: list[Setting] = []
        self.instructions: list[Instruction] = []
        self.biases: Words = [((0,), "none")]
        self.weights: Words = []
        self.scales: Words = []
        self.columns: list[Words] = [[] for _ in range(array.columns if array else 0)]
        layers = list(network.layers())
        self.sums = [layer.sums for layer in layers]
        self.has_scales = any(sums.scales is not None for sums in self.sums)
        has_segments = any(layer.finish.segments for layer in layers)
        self.latency = NEURON_LATENCY + WEIGHER_LATENCY * self.has_scales + INTERPOLATOR_LATENCY * has_segments
        self.weight_bits = max(_weight_bits(sums) for sums in self.sums)

    def program(self, batch: int) -> Program:
        network = self.network
        self.addresses[INPUT] = self._allocate(network.input_width)
        outputs = self._allocate(len(network.output_names))
        self.addresses[network.readout.name] = outputs[:-1] if network.tail else outputs
        if network.tail == "winner":
            self.addresses[network.steps[-1].name] = outputs[-1:]
        self._recall()
        self._steps([*network.steps, *(delay.update for delay in network.delays)])
        if network.tail == "settled":
            status = self._add_setting(Setting("settled", Term.PLAIN, Combine.ADD, Finish(0, 0, 1)))
            self._output(Instruction(Kind.STATUS, status, target=int(outputs[-1]), note="settled"), [0])
            self._wait()
        self.instructions.append(Instruction(Kind.HALT))
        sent = [network.readout.format, *([network.steps[-1].format] if network.tail else [])]
        tiled = any(self.columns)
        return Program(
            array=self.array,
            batch=batch,
            layout=self.layout,
            memory_rows=self.rows_used,
            input_format=network.input_format,
            input_addresses=self.addresses[INPUT],
            output_addresses=outputs,
            output_bits=max(2, _word_bits(sent)),
            size=self._size(),
            settings=self.settings,
            instructions=self.instructions,
            bias_bits=max(signed_bits(*(b for (b,), _ in self.biases)), *(s.free_bias_bits for s in self.sums)),
            biases=self.biases,
            weights=self.weights or [((0,), "none")],
            scales=self.scales,
            columns=self.columns if tiled else [],
            addresses=self.addresses,
            reloadable=network.reloadable,
        )

    def _size(self) -> NeuronSize:
        result_bits = max(2, _word_bits(self.formats.values()))
        multiplied = (*WEIGHTED_FOLDS, "product")
        return NeuronSize(
            operand_bits=_word_bits(self.formats[s.source] for s in self.sums if s.fold in multiplied),
            weight_bits=self.weight_bits,
            sum_bits=max(result_bits, *(signed_bits(s.peak) for s in self.sums)),
            result_bits=result_bits,
            position_bits=signed_bits(1, *(s.high for s in self.sums if s.fold.startswith("arg"))),
        )

    def _allocate(self, count: int) -> np.ndarray:
        addresses = self.layout.addresses(self.rows_used, count)
        self.rows_used += self.layout.rows_for(count)
        return addresses

    def _place(self, name: str, count: int) -> np.ndarray:
        if name not in self.addresses:
            self.addresses[name] = self._allocate(count)
        return self.addresses[name]

    def _add_setting(self, setting: Setting) -> int:
        self.settings.append(setting)
        return len(self.settings) - 1

    def _wait(self) -> None:
        """Results must be stored before they are read, and before the neuron's setting changes."""
        self.instructions.append(Instruction(Kind.WAIT, self.instructions[-1].setting, length=self.latency))

    def _add_bias(self, code: int, note: str) -> int:
        self.biases.append(((int(code),), note))
        return len(self.biases) - 1

    def _recall(self) -> None:
        """Each delay takes what the last sample left for it."""
        for delay in self.network.delays:
            self.formats[delay.name], count = delay.format, len(delay.initial)
            finish = Finish(0, delay.format.low, delay.format.high)
            setting = self._add_setting(Setting(delay.name, Term.PLAIN, Combine.ADD, finish))
            left = self._place(delay.update.name, count)
            for i, target in enumerate(self._place(delay.name, count).tolist()):
                note = f"{delay.name}[{i}]"
                bias = self._add_bias(delay.initial[i], f"{note} after a reset")
                self._output(Instruction(Kind.RECALL, setting, target=target, bias=bias, note=note), [left[i]])
            self._wait()

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self.formats[step.name] = step.format
            if isinstance(step, Wiring):
                self.addresses[step.name] = np.concatenate([self.addresses[s] for s in step.sources])[step.indices]
            elif isinstance(step, Loop):
                self._loop(step)
            elif self.array and self._suits_array(step.sums):
                self._on_array(step, self.array)
            else:
                self._on_neuron(step, self._prepare(step), range(step.sums.width))

    def _suits_array(self, sums: Sums) -> bool:
        """A cell has one multiplier, and one weight for each word of memory, so no word may be taken twice."""
        sources = self.addresses[sums.source]
        return sums.fold in WEIGHTED_FOLDS and sums.scales is None and len(np.unique(sources)) == len(sources)

    def _prepare(self, layer: Layer, *, on_array: bool = False) -> int:
        sums = layer.sums
        self._place(layer.name, sums.width)
        term, combine = _MODES[sums.fold]
        setting = Setting(
            layer.name,
            Term.PLAIN if on_array else term,
            combine,
            layer.finish,
            position=sums.fold.startswith("arg"),
            scaled=sums.scales is not None,
            lift=sums.lift,
            quotient_bits=sums.high.bit_length() if sums.divisor else 0,
            on_array=term if on_array else Term.PRODUCT,
        )
        return self._add_setting(setting)

    def _output(self, template: Instruction, sources: Sequence[int] | np.ndarray) -> None:
        """One output's instructions: one for each run of consecutive addresses."""
        has_weights = self.settings[template.setting].term not in (Term.PLAIN, Term.PAIR)
        starts = [0, *(np.flatnonzero(np.diff(sources) != 1) + 1).tolist()]
        for start, end in zip(starts, [*starts[1:], len(sources)], strict=True):
            self.instructions.append(
                template._replace(
                    source=int(sources[start]),
                    weight=template.weight + start if has_weights else 0,
                    length=end - start,
                    first=start == 0,
                    last=end == len(sources),
                )
            )

    def _on_neuron(self, layer: Layer, setting: int, outputs: Iterable[int]) -> None:
        sums, sources = layer.sums, self.addresses[layer.sums.source]
        for j in outputs:
            note, target = f"{sums.name}[{j}]", int(self.addresses[layer.name][j])
            bias = self._add_bias(sums.bias[j], note) if len(sums.bias) else 0
            template = Instruction(Kind.RUN, setting, target=target, bias=bias, note=note)
            if sums.divisor:
                above, below = int(sources[sums.groups[j][0]]), int(self.addresses[sums.divisor][sums.groups[j][1]])
                steps = self.settings[setting].quotient_bits + _DIVIDER_OVERHEAD
                self.instructions += [
                    template._replace(source=above, first=True),
                    template._replace(kind=Kind.HOLD, source=below, length=steps, last=True),
                ]
            elif sums.fold in WEIGHTED_FOLDS:
                used = _worth_storing(_matters(sums, j))
                self._output(template._replace(weight=len(self.weights)), sources[used])
                row = sums.weights[j].tolist()
                self.weights += [((row[i],), f"{note} <- {sums.source}[{i}]") for i in used]
                if self.has_scales:
                    self.scales += [((0 if sums.scales is None else int(sums.scales[j, i]),), "") for i in used]
            else:
                self._output(template, sources[list(sums.groups[j])])
        self._wait()

    def _on_array(self, layer: Layer, array: ArrayShape) -> None:
        """Each tile meets one row of memory, so the weights are laid out as their inputs are.

        The sums of one group of columns drain while the tiles of the next are running.
        """
        sums, setting, lane_bits = layer.sums, self._prepare(layer, on_array=True), self.layout.lane_bits
        rows, lanes = np.divmod(self.addresses[sums.source], 1 << lane_bits)
        used_rows, slots = np.unique(rows, return_inverse=True)
        feeds = np.full((len(used_rows), array.rows), -1)
        feeds[slots, lanes] = np.arange(len(slots))
        # A word that is not in a distance must add nothing, and no centre does that. So one code is set aside.
        idle = 0 if sums.fold == "affine" else -(1 << self.weight_bits - 1)
        due = Instruction(Kind.TILE, setting)
        for start in range(0, sums.width, array.columns):
            outputs = range(start, min(start + array.columns, sums.width))
            tiles = np.zeros((len(used_rows), array.rows, array.columns), np.int64)
            tiles[slots, lanes, : len(outputs)] = sums.weights[outputs].T
            tiles[feeds < 0] = idle
            needed = tiles.any(axis=(1, 2)) | (sums.fold != "affine" or sums.free_weight_bits > 0)
            kept = np.flatnonzero(needed) if needed.any() else np.zeros(1, np.int64)
            note = f"{sums.name}[{start}..{outputs[-1]}]"
            for k, run in enumerate(np.split(kept, np.flatnonzero(np.diff(used_rows[kept]) != 1) + 1)):
                source, weight = int(used_rows[run[0]]) << lane_bits, len(self.columns[0])
                template = Instruction(Kind.TILE, setting) if k else due._replace(first=True)
                self.instructions.append(template._replace(source=source, weight=weight, length=len(run), note=note))
                inputs = [f"{sums.source}[{i}]" if i >= 0 else "" for i in feeds[run].ravel().tolist()]
                for c, column in enumerate(self.columns):
                    column += [
                        ((code,), f"{sums.name}[{start + c}] <- {fed}" if fed and c < len(outputs) else "")
                        for code, fed in zip(tiles[run, :, c].ravel().tolist(), inputs, strict=True)
                    ]
            target = int(self.addresses[layer.name][start])
            due = Instruction(Kind.TILE, setting, target=target, bias=len(self.biases), repeats=len(outputs))
            for j in outputs:
                self._add_bias(sums.bias[j] if len(sums.bias) else 0, f"{sums.name}[{j}]")
        self.instructions += [
            due._replace(kind=Kind.FLUSH),
            Instruction(Kind.FLUSH, setting, length=1 + array.drain_delay + self.latency),
        ]

    def _loop(self, loop: Loop) -> None:
        state = self.addresses[loop.start.name] = self._place(loop.name, loop.start.sums.width)
        self._steps([loop.start])
        combine = Combine.REPLACE_UNLESS_ZERO if loop.hold_on_zero else Combine.REPLACE
        update = self._add_setting(
            Setting(loop.name, Term.PLAIN, combine, Finish(0, loop.format.low, loop.format.high))
        )
        proposal, top = loop.body[-1], len(self.instructions)

        def commit(elements: Iterable[int]) -> None:
            for i in elements:
                template = Instruction(Kind.RUN, update, target=int(state[i]), note=f"{loop.name}[{i}]")
                self._output(template, [self.addresses[proposal.name][i], state[i]])
            self._wait()

        if loop.order is None:
            self._steps(loop.body)
            commit(range(len(state)))
        else:
            assert isinstance(proposal, Layer)
            setting = self._prepare(proposal)
            for i in loop.order.tolist():
                self._on_neuron(proposal, setting, [i])
                commit([i])
        self.instructions.append(Instruction(Kind.LOOP, source=top, repeats=loop.limit, note=loop.name))


def _word_bits(formats: Iterable[Format]) -> int:
    return signed_bits(0, *(code for held_in in formats for code in (held_in.low, held_in.high)))


def _weight_bits(sums: Sums) -> int:
    """Centres leave the most negative code free, to mark an idle cell of the array."""
    spare = int(sums.fold != "affine" and sums.weights.size > 0)
    least, greatest = int(sums.weights.min(initial=0)), int(sums.weights.max(initial=0))
    return max(signed_bits(least - spare, greatest), sums.free_weight_bits + spare)


def _matters(sums: Sums, j: int) -> np.ndarray:
    """Which inputs can change output j."""
    if sums.scales is not None:
        return np.asarray(sums.scales[j] != 0)
    return np.asarray((sums.weights[j] != 0) | (sums.fold != "affine" or sums.free_weight_bits > 0))


def _worth_storing(matters: np.ndarray) -> list[int]:
    """The inputs that matter and the short gaps between them. With none, a term must still carry the bias."""
    nonzero = np.flatnonzero(matters)
    if not len(nonzero):
        return [0]
    runs = np.split(nonzero, np.flatnonzero(np.diff(nonzero) > _SHORTEST_SKIP) + 1)
    return [i for run in runs for i in range(run[0], run[-1] + 1)]
