"""Lay a fixed-point network out in memory and turn it into an engine's program."""

from collections.abc import Iterable, Sequence

import numpy as np

from neurosil.core.ops import INPUT
from neurosil.digital.formats import Format, signed_bits
from neurosil.digital.network import WEIGHTED_FOLDS, Finish, FixedNetwork, Fold, Layer, Loop, Step, Wiring
from neurosil.digital.program import (
    NEURON_LATENCY,
    ArrayShape,
    Combine,
    Instruction,
    Kind,
    Layout,
    NeuronSize,
    Program,
    Setting,
    Term,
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
}
# An instruction is as wide as several weights, so fewer zeros than this in a row are cheaper to store than to skip.
_SHORTEST_SKIP = 8


def schedule(network: FixedNetwork, array: ArrayShape | None = None) -> Program:
    """The program of the serial engine or, given an array, of the systolic one."""
    return _Scheduler(network, array).program()


class _Scheduler:
    def __init__(self, network: FixedNetwork, array: ArrayShape | None) -> None:
        self.network, self.array = network, array
        self.layout = Layout(array.rows if array else 1)
        self.rows_used = 0
        self.addresses: dict[str, np.ndarray] = {}
        self.formats: dict[str, Format] = {INPUT: network.input_format}
        self.settings: list[Setting] = []
        self.instructions: list[Instruction] = []
        self.weights: list[tuple[tuple[int, ...], str]] = []
        self.tiles: list[tuple[tuple[int, ...], str]] = []

    def program(self) -> Program:
        network = self.network
        self.addresses[INPUT] = self._allocate(network.input_width)
        outputs = self._allocate(len(network.output_names))
        self.addresses[network.readout.name] = outputs[:-1] if network.tail else outputs
        if network.tail == "winner":
            self.addresses[network.steps[-1].name] = outputs[-1:]
        self._steps(network.steps)
        if network.tail == "settled":
            status = self._add_setting(Setting("settled", Term.PLAIN, Combine.ADD, Finish(0, 0, 1)))
            self._output(Instruction(Kind.STATUS, status, target=int(outputs[-1]), note="settled"), [0])
            self._wait()
        self.instructions.append(Instruction(Kind.HALT))
        return Program(
            array=self.array,
            layout=self.layout,
            memory_rows=self.rows_used,
            input_format=network.input_format,
            input_addresses=self.addresses[INPUT],
            output_addresses=outputs,
            output_bits=max(2, _word_bits([network.readout.format, network.steps[-1].format])),
            size=self._size(),
            settings=self.settings,
            instructions=self.instructions,
            weights=self.weights,
            tiles=self.tiles,
            addresses=self.addresses,
        )

    def _size(self) -> NeuronSize:
        sums = [layer.sums for layer in self.network.layers()]
        result_bits = max(2, _word_bits(self.formats.values()))
        return NeuronSize(
            operand_bits=_word_bits(self.formats[s.source] for s in sums if s.fold in WEIGHTED_FOLDS),
            weight_bits=signed_bits(0, *(w for words, _ in self.weights + self.tiles for w in words)),
            sum_bits=max(result_bits, *(signed_bits(s.peak) for s in sums)),
            result_bits=result_bits,
            position_bits=signed_bits(1, *(s.high for s in sums if s.fold.startswith("arg"))),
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
        self.instructions.append(Instruction(Kind.WAIT, self.instructions[-1].setting, length=NEURON_LATENCY))

    def _steps(self, steps: Sequence[Step]) -> None:
        for step in steps:
            self.formats[step.name] = step.format
            if isinstance(step, Wiring):
                self.addresses[step.name] = np.concatenate([self.addresses[s] for s in step.sources])[step.indices]
            elif isinstance(step, Loop):
                self._loop(step)
            elif self.array and step.sums.fold == "affine":
                self._on_array(step, self.array)
            else:
                self._on_neuron(step, self._prepare(step), range(step.sums.width))

    def _prepare(self, layer: Layer, term: Term | None = None) -> int:
        self._place(layer.name, layer.sums.width)
        own_term, combine = _MODES[layer.sums.fold]
        position = layer.sums.fold.startswith("arg")
        return self._add_setting(
            Setting(layer.name, own_term if term is None else term, combine, layer.finish, position)
        )

    def _output(self, template: Instruction, sources: Sequence[int] | np.ndarray) -> None:
        """One output's instructions: one for each run of consecutive addresses."""
        starts = [0, *(np.flatnonzero(np.diff(sources) != 1) + 1).tolist()]
        for start, end in zip(starts, [*starts[1:], len(sources)], strict=True):
            self.instructions.append(
                template._replace(
                    source=int(sources[start]),
                    weight=template.weight + start if self.settings[template.setting].term != Term.PLAIN else 0,
                    length=end - start,
                    first=start == 0,
                    last=end == len(sources),
                )
            )

    def _template(self, kind: Kind, layer: Layer, setting: int, j: int) -> Instruction:
        bias = int(layer.sums.bias[j]) if layer.sums.fold == "affine" else 0
        target = int(self.addresses[layer.name][j])
        return Instruction(kind, setting, target=target, bias=bias, note=f"{layer.sums.name}[{j}]")

    def _on_neuron(self, layer: Layer, setting: int, outputs: Iterable[int]) -> None:
        sums, sources = layer.sums, self.addresses[layer.sums.source]
        for j in outputs:
            template = self._template(Kind.RUN, layer, setting, j)
            if sums.fold in WEIGHTED_FOLDS:
                row = sums.weights[j].tolist()
                used = _worth_storing(sums.weights[j]) if sums.fold == "affine" else list(range(len(row)))
                template = template._replace(weight=len(self.weights))
                self.weights += [((row[i],), f"{template.note} <- {sums.source}[{i}]") for i in used]
            else:
                used = list(sums.groups[j])
            self._output(template, sources[used])
        self._wait()

    def _on_array(self, layer: Layer, array: ArrayShape) -> None:
        """Each tile meets one row of memory, so the weights are laid out as their inputs are."""
        sums, setting = layer.sums, self._prepare(layer, Term.PLAIN)
        rows, lanes = np.divmod(self.addresses[sums.source], 1 << self.layout.lane_bits)
        used_rows, slots = np.unique(rows, return_inverse=True)
        for start in range(0, sums.width, array.columns):
            block = sums.weights[start : start + array.columns]
            tiles = np.zeros((len(used_rows), array.rows, array.columns), np.int64)
            np.add.at(tiles[:, :, : len(block)], (slots, lanes), block.T)
            outputs = f"{sums.name}[{start}..{start + len(block) - 1}]"
            feeds = {
                (slot, lane): f" <- {sums.source}[{i}]" for i, (slot, lane) in enumerate(zip(slots, lanes, strict=True))
            }
            for k, slot in enumerate(np.flatnonzero(tiles.any(axis=(1, 2))).tolist() or [0]):
                source = int(used_rows[slot]) << self.layout.lane_bits
                self.instructions.append(
                    Instruction(Kind.TILE, setting, source, len(self.tiles), array.rows, first=k == 0, note=outputs)
                )
                for lane, weights in enumerate(tiles[slot].tolist()):
                    self.tiles.append((tuple(weights), outputs + feeds.get((slot, lane), ", padding")))
            self.instructions.append(Instruction(Kind.FLUSH, setting, length=array.latency + 1))
            for column in range(len(block)):
                self._output(self._template(Kind.DRAIN, layer, setting, start + column), [column])
        self._wait()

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
        self.instructions.append(Instruction(Kind.LOOP, source=top, bias=loop.limit, note=loop.name))


def _word_bits(formats: Iterable[Format]) -> int:
    return signed_bits(0, *(code for held_in in formats for code in (held_in.low, held_in.high)))


def _worth_storing(row: np.ndarray) -> list[int]:
    """The nonzero weights and the short gaps between them. A neuron with none still needs a term to carry its bias."""
    nonzero = np.flatnonzero(row)
    if not len(nonzero):
        return [0]
    runs = np.split(nonzero, np.flatnonzero(np.diff(nonzero) > _SHORTEST_SKIP) + 1)
    return [i for run in runs for i in range(run[0], run[-1] + 1)]
