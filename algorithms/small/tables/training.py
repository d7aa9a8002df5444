"""Learning tables one at a time, each from every row's exact gain from its vote. No gradient is needed.

The loss is the cross-entropy of a softmax of the scores. Each sweep works on a fresh sample of the hard rows.
"""

from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csc_array

from neurosil.algorithms.small.made_up import Neighbourhoods
from neurosil.algorithms.small.tables.coding import Coding
from neurosil.algorithms.small.tables.network import Ballot, Bits, addresses
from neurosil.core import ops
from neurosil.core.costs import connections
from neurosil.core.evaluate import answer, row_chunks
from neurosil.core.graph import Graph
from neurosil.core.records import Ints

type Singles = NDArray[np.float32]
# The teacher's class makes up part of each target, and the label the rest. It counts as much as so many labelled rows.
_LEAST_TEACHER_SHARE, _TEACHER_ROWS = 0.3, 300
# The teacher answers no more rows than so many of its multiplications allow. A loop makes many passes.
_TEACHER_WORK, _LOOP_PASSES = 5e8, 1000
# Beyond the ends of a score, a vote keeps this share of its worth. Otherwise a row far out would teach nothing.
_LEAK = 0.3
# Sums of gains are counted in 16 bits.
_MOST_MASS = 20_000
# A vote adds this much to a logit, over the root of a class's number of votes.
_SHARPNESS = 4.5


def _rows_to_ask(teacher: Graph) -> int:
    passes = _LOOP_PASSES if any(isinstance(node, ops.Loop) for node in teacher.nodes) else 1
    return int(_TEACHER_WORK / (passes * connections(teacher) + 1))


@dataclass(frozen=True)
class Pool:
    """Made-up rows as wires, with the class of the row that each was made from, and the teacher's class."""

    wires: Bits
    labels: Ints
    taught: Ints
    teacher_share: float

    @classmethod
    def draw(
        cls, source: Neighbourhoods, coding: Coding, count: int, teacher: Graph | None, rng: np.random.Generator
    ) -> Self:
        parts, asked = [], _rows_to_ask(teacher) if teacher else 0
        for chunk in row_chunks(count, len(coding.gains)):
            rows, origins = source.draw(len(range(count)[chunk]), rng)
            labels = source.labels[origins]
            taught, head = labels.copy(), slice(max(1, asked * len(rows) // count))
            if teacher:
                taught[head] = np.asarray(answer(teacher, rows[head]).winner)
            parts.append((coding.wires(rows), labels, taught))
        wires, labels, taught = map(np.hstack, zip(*parts, strict=True))
        return cls(wires, labels, taught, float(np.clip(_TEACHER_ROWS / len(source.rows), _LEAST_TEACHER_SHARE, 1)))


class Sample:
    """Some hard rows of a pool, weighted to stand for all. It follows every change that it makes to the ballot."""

    def __init__(self, ballot: Ballot, pool: Pool, size: int, sharpness: float, rng: np.random.Generator) -> None:
        self.ballot, self.rng = ballot, rng
        classes, seen = len(ballot.bias), min(3 * size, len(pool.labels))
        start = rng.integers(len(pool.labels) - seen + 1)
        window = slice(start, start + seen)
        voters = ballot.voters(pool.wires[:, window])
        counts = ballot.counts(voters)
        self.sharpness = np.float32(sharpness)
        # A class loses ties to those before it, as if its scores were lower by part of a step.
        self.handicaps = (np.arange(classes) / classes).astype(np.float32)
        targets, every = np.zeros(counts.shape, np.float32), np.arange(seen)
        targets[pool.labels[window], every] = 1 - pool.teacher_share
        targets[pool.taught[window], every] += pool.teacher_share
        logits = self._logits(counts, self.handicaps[:, np.newaxis])
        odds = np.exp(logits)
        p = odds / odds.sum(axis=0)
        hardness = np.abs(targets - p).sum(axis=0) / 2 + 1 - np.square(p).sum(axis=0) + 0.01
        chance = np.minimum(1, hardness * size / hardness.sum())
        kept = np.flatnonzero(rng.random(seen) < chance)
        self.weights: Singles = 1 / (chance[kept] * np.float32(seen))
        self.voters, self.counts = voters.take(kept, axis=1), counts.take(kept, axis=1)
        self.targets, self.logits, self.odds = (array.take(kept, axis=1) for array in (targets, logits, odds))
        self.total = self.odds.sum(axis=0)
        self.by_row = np.ascontiguousarray(self.voters[: ballot.first_table].T, np.int16)

    def _logits(self, counts: NDArray[np.int16], handicap: Singles | np.float32) -> Singles:
        scores = np.clip(counts, 0, self.ballot.top) * np.float32(1 - _LEAK) + counts * np.float32(_LEAK)
        return self.sharpness * (scores - handicap)

    def errors(self) -> float:
        return float(self.weights @ (self.logits.argmax(axis=0) != self.targets.argmax(axis=0)))

    def rise(self, changes: dict[int, NDArray[np.int16] | np.int16]) -> Singles:
        """What each row would add to the loss if the counts of some classes changed by so much."""
        total, fit = self.total.copy(), np.zeros_like(self.total)
        for c, change in changes.items():
            logits = self._logits(self.counts[c] + change, self.handicaps[c])
            total += np.exp(logits) - self.odds[c]
            fit += self.targets[c] * (logits - self.logits[c])
        return (np.log(np.maximum(total / self.total, 1e-6)) - fit) * self.weights

    def shift(self, c: int, change: NDArray[np.int16] | np.int16) -> None:
        self.counts[c] += change
        self.logits[c] = self._logits(self.counts[c], self.handicaps[c])
        self.total -= self.odds[c]
        self.odds[c] = np.exp(self.logits[c])
        self.total = np.maximum(self.total + self.odds[c], self.odds[c])

    def effects(self, voter: int, change: NDArray[np.int16]) -> dict[int, NDArray[np.int16] | np.int16]:
        votes = self.ballot.votes[:, voter]
        return {c: np.int16(votes[c]) * change for c in np.flatnonzero(votes).tolist()}

    def refit(self, t: int, moves: int) -> None:
        """Move some of a table's inputs to the best wires for them, then choose its entries."""
        ballot, voter = self.ballot, self.ballot.first_table + t
        wires, old = ballot.wires[t], self.voters[voter].astype(np.int16)
        flip = 1 - 2 * old
        gains = -flip * self.rise(self.effects(voter, flip))
        # Rounded at random to whole numbers, most gains are zero, and the rest add up fast.
        mass = min(_MOST_MASS, len(gains)) / (np.abs(gains).sum() + 1e-20)
        whole = np.floor(gains * np.float32(mass) + self.rng.random(len(gains), np.float32)).astype(np.int16)
        rows, starts = np.flatnonzero(whole), np.concatenate([[0], np.cumsum(whole != 0)])
        cells = np.arange(1 << len(wires))
        others = cells ^ 1 << np.arange(len(wires))[:, np.newaxis]
        for move in range(moves):
            cell = addresses(self.voters, wires)[rows]
            where_set = csc_array((whole[rows], cell, starts), (len(cells), len(gains))) @ self.by_row
            totals = np.bincount(cell, whole[rows], len(cells))[:, np.newaxis]
            # With one input left out, a wire splits each pair of cells anew, and each half then votes as it gains.
            where_set, totals = where_set + where_set[others], totals + totals[others]
            worth = (np.abs(where_set) + np.abs(totals - where_set)).sum(axis=1)
            place = move if moves == len(wires) else worth.max(axis=1).argmax()
            wires[place] = worth[place].argmax()
        cell = addresses(self.voters, wires)
        sums = np.bincount(cell, gains, len(cells))
        ballot.entries[t] = sums + 0.01 * sums[others].sum(axis=0) > 0  # an empty cell follows its neighbours
        self.voters[voter] = ballot.entries[t].take(cell)
        for c, change in self.effects(voter, self.voters[voter] - old).items():
            self.shift(c, change)


@dataclass
class Trainer:
    ballot: Ballot
    pool: Pool
    rng: np.random.Generator
    #: The rows of a full sample.
    rows: int
    #: The share of a sample's rows that are wrong, before each sweep.
    history: list[float] = field(default_factory=list)

    def sample(self, share: float = 1.0, warmth: float = 1.0) -> Sample:
        voters = np.abs(self.ballot.votes).sum(axis=1).mean()
        sharpness = _SHARPNESS / np.sqrt(max(voters, 2.0)) / warmth
        return Sample(self.ballot, self.pool, int(share * self.rows), sharpness, self.rng)

    def sweep(self, count: int, *, fresh: Ints | None = None) -> None:
        """With `fresh` tables, the samples start small and the softmax soft, which lets them out of poor choices."""
        ballot = self.ballot
        for k in range(count):
            left = 0.0 if fresh is None else 1 - k / max(count - 1, 1)
            sample = self.sample(0.2**left, 1 + max(left - 0.25, 0.0))
            self.history.append(sample.errors())
            for t in self.rng.permutation(ballot.tables_in_use):
                sample.refit(t, ballot.wires.shape[1] if k < 2 and fresh is not None and t in fresh else 1)
