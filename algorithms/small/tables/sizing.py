"""Giving classes more tables, and taking away what is worth least for the LUTs that it takes."""

import numpy as np
from numpy.typing import NDArray

from neurosil.algorithms.small.made_up import Neighbourhoods
from neurosil.algorithms.small.tables.coding import Coding
from neurosil.algorithms.small.tables.network import Ballot
from neurosil.algorithms.small.tables.training import Pool, Sample, Trainer
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

#: For each class, by the inputs of a table.
TABLES_TO_START = {6: 9, 4: 16}
_POOL_ROWS, _SAMPLE_ROWS = 120_000, 16_000


def new_trainer(
    rows: Floats,
    labels: Ints,
    classes: int,
    rng: np.random.Generator,
    inputs: int,
    *,
    teacher: Graph | None = None,
    scalable: NDArray[np.bool_] | None = None,
    code_bits: int = 3,
    pool_rows: int = _POOL_ROWS,
) -> Trainer:
    """With no tables yet."""
    coding = Coding.of(rows, labels, code_bits, np.ones(rows.shape[1], bool) if scalable is None else scalable)
    wires, entries = np.zeros((0, inputs), np.int64), np.zeros((0, 1 << inputs), np.uint8)
    votes, bias = np.zeros((classes, len(coding.columns)), np.int64), np.zeros(classes, np.int64)
    pool = Pool.draw(Neighbourhoods(rows, labels, rng), coding, pool_rows, teacher, rng)
    return Trainer(Ballot(coding, wires, entries, votes, bias, 1), pool, rng, min(pool_rows, _SAMPLE_ROWS))


def score_top(ballot: Ballot) -> int:
    """Two bits lose next to nothing on a few votes. The counts at which classes contend spread with their number."""
    return 3 if np.count_nonzero(ballot.votes, axis=1).max() <= TABLES_TO_START[ballot.wires.shape[1]] else 7


def grow(trainer: Trainer, each: int, sweeps: int) -> None:
    """Bring each class up to so many tables of its own, with scores that hold every count, and train."""
    ballot, classes = trainer.ballot, len(trainer.ballot.bias)
    owners = np.repeat(np.arange(classes), each - np.count_nonzero(ballot.votes, axis=1))
    fresh = len(ballot.wires) + np.arange(len(owners))
    wires = trainer.rng.integers(ballot.first_table, size=(len(owners), ballot.wires.shape[1]))
    ballot.wires = np.vstack([ballot.wires, wires])
    ballot.entries = np.vstack([ballot.entries, np.zeros((len(owners), ballot.entries.shape[1]), np.uint8)])
    ballot.votes = np.hstack([ballot.votes, owners == np.arange(classes)[:, np.newaxis]])
    ballot.bias[:], ballot.top = 0, each
    trainer.sweep(sweeps, fresh=fresh)


def narrow(trainer: Trainer, top: int) -> None:
    """Clip the scores to the counts at which classes contend. Short scores make the winner cheap to find."""
    ballot, pool = trainer.ballot, trainer.pool
    top = min(top, ballot.top)
    counts, labels = ballot.counts(ballot.voters(pool.wires[:, : trainer.rows])), pool.labels[: trainer.rows]

    def right(cut: int) -> int:
        scores = (counts - cut).clip(0, top)
        return int(np.count_nonzero(scores.argmax(axis=0) == labels))

    ballot.bias -= max(range(ballot.top - top + 1), key=right)
    ballot.top = top


def _set_vote(sample: Sample, c: int, voter: int, weight: int, bias: int = 0) -> None:
    ballot = sample.ballot
    sample.shift(c, np.int16(weight - ballot.votes[c, voter]) * sample.voters[voter] + np.int16(bias))
    ballot.votes[c, voter] = weight
    ballot.bias[c] += bias


def _without(sample: Sample, c: int, voter: int) -> tuple[float, int]:
    """The least rise of the loss if a class gives up a voter, and the change of bias that goes with it."""
    weight = int(sample.ballot.votes[c, voter])
    lost = np.int16(-weight) * sample.voters[voter]
    biases = range(min(weight, 0), max(weight, 0) + 1)
    return min((float(sample.rise({c: lost + np.int16(bias)}).sum()), bias) for bias in biases)


def _enlist(sample: Sample, c: int) -> None:
    """Add the one vote, for or against, that helps a class most. A wire or a table in use votes at no cost."""
    ballot = sample.ballot
    if np.count_nonzero(ballot.votes[c]) >= ballot.wires.shape[1]:  # its counter has no input to spare
        return
    free = np.concatenate([np.arange(ballot.first_table), ballot.first_table + ballot.tables_in_use])
    up, down = (sample.rise({c: np.int16(step)}) for step in (1, -1))
    up_if_set, down_if_set = np.stack([up, down]) @ sample.voters[free].T
    # A vote for or against, where the voter is set or where it is clear.
    rises = np.stack([up_if_set, down_if_set, up.sum() - up_if_set, down.sum() - down_if_set])
    kind, k = np.unravel_index(rises.argmin(), rises.shape)
    if rises[kind, k] < 0:
        step, bias = [(1, 0), (-1, 0), (-1, 1), (1, -1)][kind]
        _set_vote(sample, c, free[k], ballot.votes[c, free[k]] + step, bias)


def _cheapest_cut(sample: Sample, c: int) -> tuple[float, Ints]:
    """The rise of the loss for each LUT saved, and the voters that a class would give up for it."""
    ballot, inputs = sample.ballot, sample.ballot.wires.shape[1]
    own = np.flatnonzero(ballot.votes[c])
    if len(own) > inputs:  # a counter shrinks by half a table's inputs at a time, and by a LUT for each
        rises, count = np.array([_without(sample, c, voter)[0] for voter in own.tolist()]), _step(len(own), inputs)
        weakest = np.argsort(rises)[:count]
        return rises[weakest].sum() / (2 * count), own[weakest]
    tables = own[own >= ballot.first_table]
    users = {t: np.flatnonzero(ballot.votes[:, t]).tolist() for t in tables.tolist()}
    rises = np.array([sum(_without(sample, d, t)[0] for d in classes) for t, classes in users.items()])
    return (rises.min(), tables[[rises.argmin()]]) if len(tables) else (np.inf, tables)


def _step(voters: int, inputs: int) -> int:
    return (voters - inputs - 1) % (inputs // 2) + 1


def prune(trainer: Trainer, luts: int) -> None:
    """Save about so many LUTs. Easy classes lose their tables first, and may borrow those of others."""
    sample, ballot = trainer.sample(), trainer.ballot
    inputs = ballot.wires.shape[1]
    cuts = {c: _cheapest_cut(sample, c) for c in range(len(ballot.bias))}
    while luts > 0 and len(ballot.tables_in_use):
        c = min(cuts, key=lambda c: cuts[c][0])
        wide, touched = np.count_nonzero(ballot.votes[c]) > inputs, {c}
        for voter in cuts[c][1]:
            for d in [c] if wide else np.flatnonzero(ballot.votes[:, voter]).tolist():
                _set_vote(sample, d, voter, 0, _without(sample, d, voter)[1])
                touched.add(d)
            luts -= 1 + wide
        for d in touched:
            _enlist(sample, d)
            cuts[d] = _cheapest_cut(sample, d)
    for c in cuts:
        _enlist(sample, c)
