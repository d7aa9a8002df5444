"""The training, validation and test rows of a job."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from neurosil.core.errors import InputError
from neurosil.core.interface import (
    CategoryColumn,
    Classes,
    Column,
    Interface,
    Memory,
    NumberColumn,
    Quantities,
    TableInterface,
    Unsupervised,
)
from neurosil.core.model import SHRUNK, Model
from neurosil.core.progress import Progress
from neurosil.core.records import Floats, Ints
from neurosil.files.columns import as_model_reads, encode_inputs, locate, read_truth
from neurosil.files.formats import PARTS, read_data
from neurosil.files.patterns import read_patterns
from neurosil.files.series import in_time_order
from neurosil.files.source import Source
from neurosil.files.storage import require_table_size
from neurosil.files.table import Table
from neurosil.flows.options import DataOptions
from neurosil.results import Rows

Indices = NDArray[np.intp]
FEWEST_ROWS = 5
_CALIBRATION_PROBES = 1000
# With no data, inputs are taken to be standardised, and to lie within this many standard deviations.
_ASSUMED_ROWS, _ASSUMED_REACH = 1000, 3.0


@dataclass(frozen=True)
class Part:
    """Rows as the graph takes them, with their class or pattern index, or their target values."""

    inputs: Floats
    truth: Floats | None

    def __len__(self) -> int:
        return len(self.inputs)

    def take(self, rows: Indices | NDArray[np.bool_]) -> Part:
        return Part(self.inputs[rows], None if self.truth is None else self.truth[rows])

    def at_most(self, count: int) -> Part:
        """Rows spread evenly over the classes, or the target's range, whatever the file's order."""
        if count >= len(self):
            return self
        order = (
            np.arange(len(self))
            if self.truth is None
            else np.argsort(self.truth.reshape(len(self), -1)[:, 0], kind="stable")
        )
        return self.take(np.sort(order[((np.arange(count) + 0.5) * len(self) / count).astype(int)]))

    def hashes(self, *, rescaled: bool = False) -> Ints:
        """Of the inputs alone, so that a row is known again in a file that lacks the target.

        Rows that were `rescaled` after they were read differ in their last bits from the same rows read anew.
        """
        rows = (self.inputs.round(6) if rescaled else self.inputs) + 0.0
        digests = b"".join(hashlib.blake2b(row.tobytes(), digest_size=8).digest() for row in rows)
        return np.frombuffer(digests, "<i8")


@dataclass(frozen=True)
class Dataset:
    train: Part
    validation: Part
    test: Part
    rows: Rows

    @classmethod
    def of(cls, train: Part, validation: Part, test: Part) -> Dataset:
        return cls(train, validation, test, Rows(train=len(train), validation=len(validation), test=len(test)))

    @property
    def calibration(self) -> Floats:
        """All that a design may look at."""
        return np.vstack([self.train.inputs, self.validation.inputs])


def split(strata: NDArray[np.generic], seed: int, *, with_test: bool) -> tuple[Indices, Indices, Indices]:
    """60/20/20, or 80/20 without test rows. Each stratum is shared out alike, and trains on its first row."""
    count = len(strata)
    shuffled = np.random.default_rng(seed).permutation(count)
    _, stratum, sizes = np.unique(strata[shuffled], return_inverse=True, return_counts=True)
    rank = np.empty(count)
    rank[np.argsort(stratum, kind="stable")] = np.arange(count) - np.repeat(np.cumsum(sizes) - sizes, sizes)
    order = shuffled[np.argsort(np.where(rank == 0, 0, (rank + 0.5) / sizes[stratum]), kind="stable")]
    held = max(1, round(0.2 * count))
    train, validation, test = np.split(order, [count - held * (1 + with_test), count - held * with_test])
    return np.sort(train), np.sort(validation), np.sort(test)


def require_rows(path: Source, count: int) -> None:
    if count < FEWEST_ROWS:
        raise InputError(
            f"{path} has {count} usable row(s). Training, validation and test need at least {FEWEST_ROWS}."
        )


def share_rows(table: Table, rows: Indices, strata: NDArray[np.generic], options: DataOptions) -> Sequence[Indices]:
    """Indices into `rows`, for a model that was trained elsewhere. A file's own split stands if it has test rows."""
    if table.parts and "test" in table.parts and not options.test:
        parts = [np.flatnonzero(np.array(table.parts)[rows] == name) for name in PARTS]
        if len(parts[0]) and len(parts[2]):
            return parts
    require_rows(table.path, len(rows))
    return split(strata, options.seed, with_test=not options.test)


def assumed_rows(columns: Sequence[Column], options: DataOptions) -> Floats:
    """Rows as a graph takes them, made up: even over --input-range, or else as standardised columns would be."""
    rng, parts = np.random.default_rng(options.seed), []
    require_table_size("The made-up data", _ASSUMED_ROWS, len(columns))
    for column in columns:
        if isinstance(column, CategoryColumn):
            parts.append(np.eye(len(column.categories))[rng.integers(len(column.categories), size=_ASSUMED_ROWS)])
        elif options.input_range:
            parts.append(
                (rng.uniform(min(options.input_range), max(options.input_range), (_ASSUMED_ROWS, 1)) - column.offset)
                / column.scale
            )
        else:
            parts.append(np.clip(rng.normal(size=(_ASSUMED_ROWS, 1)), -_ASSUMED_REACH, _ASSUMED_REACH))
    return np.hstack(parts)


def assumed_dataset(interface: Interface, options: DataOptions, progress: Progress) -> Dataset:
    assert isinstance(interface, Classes | Quantities)
    if options.input_range:
        assumed = "evenly from {:g} to {:g}.".format(*options.input_range)
    else:
        scaled = any(isinstance(c, NumberColumn) and (c.offset, c.scale) != (0, 1) for c in interface.columns)
        assumed = (
            f"from {-_ASSUMED_REACH:g} to {_ASSUMED_REACH:g}{' after the scaler' * scaled}, as if standardised. "
            "Larger inputs may saturate: give rows, or --input-range LOW,HIGH."
        )
    progress.note(
        f"With no data, the hardware is compared with float on made-up rows. Inputs are assumed to range {assumed}"
    )
    rows = Part(assumed_rows(interface.columns, options), None)
    return Dataset.of(*map(rows.take, split(np.zeros(len(rows)), options.seed, with_test=True)))


def note_unlabelled(table: Table, labelled: NDArray[np.bool_], progress: Progress) -> None:
    if not labelled.all():
        progress.note(
            f"{table.path}: left out {(~labelled).sum()} row(s) with no target, "
            f"the first at {table.place(int(labelled.argmin()))}."
        )


def table_part(interface: TableInterface, table: Table, progress: Progress) -> Part:
    """The rows that have a target; or all rows, if the table has no targets at all."""
    table = as_model_reads(interface, in_time_order(table, progress)[0] if interface.in_time else table)
    inputs, targets = encode_inputs(interface, table, progress), locate(interface, table)[1]
    if isinstance(interface, Unsupervised) or not isinstance(interface, Classes | Quantities):
        return Part(inputs, inputs)
    if targets is None:
        return Part(inputs, None)
    truth, labelled = read_truth(interface, table, targets)
    if not labelled.any():
        return Part(inputs, None)
    note_unlabelled(table, labelled, progress)
    if isinstance(interface, Classes) and (unknown := (truth[labelled] < 0).sum()):
        if unknown == labelled.sum():
            raise InputError(
                f"{table.path} has none of the model's classes, which are: {', '.join(interface.labels[:20])}."
            )
        progress.note(f"{table.path}: {unknown} row(s) have a class that the model lacks, and count as errors.")
    return Part(inputs, truth).take(labelled)


def noisy_probes(memory: Memory, clean: Ints, options: DataOptions) -> Dataset:
    """Each probe is a clean pattern with bits flipped. It should recall the stored pattern nearest the clean one."""
    nearest = (clean @ memory.patterns.T).argmax(axis=1)
    flips = max(round(options.noise / 100 * clean.shape[1]), int(options.noise > 0))

    def probes(count: int, stream: int) -> Part:
        source = np.arange(count) % len(clean)
        ranks = np.random.default_rng([options.seed, stream]).random((count, clean.shape[1])).argsort(axis=1)
        return Part(np.where(ranks < flips, -1.0, 1.0) * clean[source], nearest[source].astype(float))

    stored = Part(memory.patterns.astype(float), np.arange(float(len(memory.patterns))))
    rows = Rows(train=len(stored), validation=0, test=options.probes)
    return Dataset(stored, probes(_CALIBRATION_PROBES, 1), probes(options.probes, 2), rows)


def read_probes(memory: Memory, path: Source, progress: Progress) -> Ints:
    bits = read_patterns(path, width=memory.patterns.shape[1], progress=progress).bits
    if bits.shape[1] != memory.patterns.shape[1]:
        raise InputError(
            f"{path} has patterns of {bits.shape[1]} bits, but the memory has {memory.patterns.shape[1]} neurons."
        )
    return bits


def memory_dataset(memory: Memory, clean: Ints, options: DataOptions, progress: Progress) -> Dataset:
    dataset = noisy_probes(memory, clean, options)
    if options.test is None:
        progress.note(f"Scoring on {options.probes} probes with {options.noise:g}% of their bits flipped.")
        return dataset
    probes = read_probes(memory, options.test, progress)
    progress.note(
        f"Scoring on the {len(probes)} probes of {options.test}; each should recall its nearest stored pattern."
    )
    test = Part(probes.astype(float), (probes @ memory.patterns.T).argmax(axis=1).astype(float))
    return Dataset(dataset.train, dataset.validation, test, dataset.rows.model_copy(update={"test": len(test)}))


def dataset_for(model: Model, data: Source | None, options: DataOptions, progress: Progress) -> Dataset:
    """The rows of a trained model. A row that it was fitted or validated on is never a test row."""
    interface = model.interface
    if isinstance(interface, Memory):
        clean = interface.patterns if data is None else read_probes(interface, data, progress)
        return memory_dataset(interface, clean, options, progress)
    if data is None and (options.test or (len(model.train_rows) and not options.input_range)):
        raise InputError("Give --data: signal ranges and test vectors come from real rows. Or give --input-range.")
    if data is None:
        return assumed_dataset(interface, options, progress)
    rows = table_part(interface, read_data(data, progress, options.missing), progress)
    if not len(model.train_rows):
        progress.note("The model does not record its training rows. If they are among these, the scores are too good.")
    role = np.full(len(rows), "new", "U10")
    hashes = rows.hashes(rescaled=model.network == SHRUNK).tolist()
    for name, known in (("train", model.train_rows), ("validation", model.validation_rows)):
        left = Counter(known.tolist())
        for k in np.flatnonzero(role == "new"):
            if left[hashes[k]] > 0:
                left[hashes[k]] -= 1
                role[k] = name
    new = np.flatnonzero(role == "new")
    role[new] = "validation" if options.test else "test"
    if 2 * len(new) > len(rows):  # mostly other data, which must also serve to set the ranges
        require_rows(data, len(new))
        strata = rows.truth[new] if interface.task == "classify" and rows.truth is not None else np.zeros(len(new))
        for name, part in zip(
            ("train", "validation", "test"), split(strata, options.seed, with_test=not options.test), strict=True
        ):
            role[new[part]] = name
    test = (
        table_part(interface, read_data(options.test, progress, options.missing), progress)
        if options.test
        else rows.take(role == "test")
    )
    return Dataset.of(rows.take(role == "train"), rows.take(role == "validation"), test)
