"""What a network of voting tables consists of, and what it computes."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosil.algorithms.small.tables.coding import Coding
from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.records import Ints

#: One row for each signal, and one column for each sample.
type Bits = NDArray[np.uint8]


def addresses(signals: Bits, wires: Ints) -> Bits:
    address = signals[wires[-1]].copy()
    for wire in wires[-2::-1]:
        address += address
        address += signals[wire]
    return address


@dataclass
class Ballot:
    """Table t looks up `entries[t]` by its `wires[t]`. The voters are the wires, and after them the tables.

    A class's count is `votes[c] @ voters + bias[c]`, and its score is that, clipped to from 0 to `top`.
    The highest score wins, and the lowest class wins a tie.
    """

    coding: Coding
    wires: Ints
    entries: Bits
    votes: Ints
    bias: Ints
    top: int

    @property
    def first_table(self) -> int:
        return len(self.coding.columns)

    @property
    def tables_in_use(self) -> Ints:
        return np.flatnonzero(self.votes[:, self.first_table :].any(axis=0))

    def voters(self, wires: Bits) -> Bits:
        signals = np.zeros((self.votes.shape[1], wires.shape[1]), np.uint8)
        signals[: len(wires)] = wires
        for t in self.tables_in_use:
            signals[len(wires) + t] = self.entries[t].take(addresses(wires, self.wires[t]))
        return signals

    def counts(self, voters: Bits) -> NDArray[np.int16]:
        counts = np.repeat(self.bias.astype(np.int16)[:, np.newaxis], voters.shape[1], axis=1)
        for c, voter in zip(*np.nonzero(self.votes), strict=True):
            counts[c] += np.int16(self.votes[c, voter]) * voters[voter]
        return counts

    def scores(self, wires: Bits) -> NDArray[np.int16]:
        return np.clip(self.counts(self.voters(wires)), 0, self.top)

    def nodes(self, source: str = ops.INPUT) -> list[ops.Node]:
        """From the scaled columns to the scores. A wire that votes becomes a table that passes it on."""
        used, inputs = np.flatnonzero(self.votes.any(axis=0)), self.wires.shape[1]
        used = used if len(used) else np.zeros(1, np.intp)
        passing = np.tile(np.arange(1 << inputs) & 1, (self.first_table, 1))
        wires = np.vstack([np.tile(np.arange(self.first_table), (inputs, 1)).T, self.wires])[used]
        coding, entries = self.coding, np.vstack([passing, self.entries])[used]
        elements, bits = coding.columns[wires], coding.bits[wires]
        weights, bias = self.votes[:, used].astype(float), self.bias.astype(float)
        return [
            ops.Round(name="codes", inputs=(source,), frac_bits=0, low=0, high=(1 << coding.width) - 1, ties="up"),
            ops.Lookup(name="tables", inputs=("codes",), elements=elements, bits=bits, entries=entries),
            ops.Affine(name="votes", inputs=("tables",), weights=weights, bias=bias, quantised=True),
            ops.Round(name="scores", inputs=("votes",), frac_bits=0, low=0, high=self.top),
        ]

    def graph(self) -> Graph:
        nodes = (*self.nodes(), ops.Winner(name="winner", inputs=("scores",)))
        return Graph(input_width=len(self.coding.gains), nodes=nodes)
