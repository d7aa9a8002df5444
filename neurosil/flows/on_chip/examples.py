"""The rows that a block learns from: the user's table, or else a built-in example."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.interface import Classes, Quantities, TableInterface
from neurosil.core.model import Model
from neurosil.core.progress import Progress
from neurosil.digital.learning.rules import require_size
from neurosil.files.source import InMemory, as_source
from neurosil.flows.binding import ColumnOptions
from neurosil.flows.dataset import Dataset
from neurosil.flows.on_chip.courses import Course
from neurosil.flows.options import DataOptions, TrainOptions, checked, share_out
from neurosil.flows.training import fit

_SQUARE_POINTS = 2000


def _example(network: str) -> InMemory:
    from sklearn.datasets import load_iris

    if network == "som":
        x, y = np.random.default_rng(0).random((2, _SQUARE_POINTS))
        return InMemory({"x": x, "y": y}, "points spread evenly over a square")
    iris = load_iris()
    measures = dict(zip(iris.feature_names, iris.data.T, strict=True))
    species = {} if network == "pca" else {"species": iris.target_names[iris.target]}
    return InMemory(measures | species, "Fisher's iris data")


def fitted_on(
    data: Any, course: Course, options: Mapping[str, Any], progress: Progress
) -> tuple[Model, Dataset, np.random.Generator]:
    """The course's network as `train` fits it, its rows, and a generator from the user's seed."""
    for_columns, for_rows = share_out(options, ColumnOptions, DataOptions)
    training, rows = checked(TrainOptions, {**course.batch_options(), **for_columns}), checked(DataOptions, for_rows)
    source = _example(training.network) if data is None else as_source(data)
    if data is None:
        progress.note(f"With no --data, the block runs on {source}.")

    def admit(interface: TableInterface) -> None:
        outputs = len(interface.targets) if isinstance(interface, Quantities) else 0
        outputs = len(interface.labels) if isinstance(interface, Classes) else outputs
        require_size(course.shapes(len(interface.input_names), outputs))

    model, dataset = fit(source, training, rows, progress, needs_test=True, admit=admit)
    if not len(dataset.test):
        raise InputError(f"{rows.test or source} has no rows to test on.")
    return model, dataset, np.random.default_rng(rows.seed)
