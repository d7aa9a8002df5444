"""The models of a sweep, each trained once."""

from collections.abc import Mapping
from dataclasses import replace
from os import PathLike
from typing import Any

from neurosil.core.errors import BudgetError, InputError, NeurosilError, ToolError
from neurosil.core.progress import Progress
from neurosil.files.formats import read_data
from neurosil.files.source import InMemory, Source
from neurosil.flows.options import NETWORKS, DataOptions
from neurosil.flows.sweeps.grid import Choice, Grid
from neurosil.flows.sweeps.measures import Subject
from neurosil.flows.sweeps.points import POINT_S
from neurosil.flows.sweeps.store import Failure, Store, Work

#: Settings whose value may be the name of a file.
_NAMING_FILES = ("structure", "constraints", "rules")


def prepare_subjects(
    grid: Grid, data: Source | None, model: Any, columns: Choice, options: DataOptions, store: Store, notes: Progress
) -> list[Subject | Failure]:
    """The files are read here, once, and the workers get their tables."""
    if model is not None:
        return [Subject.prepare(data, model, columns, options)]
    if data is None:
        raise InputError("Give DATA to train on, or --model.")
    if "recall" in NETWORKS[grid.networks[0]["network"]]:  # patterns are no table, and storing them takes no time
        return [store.here(Subject.prepare, data, None, network | columns, options) for network in grid.networks]

    import joblib

    def as_table(source: Source) -> InMemory:
        table = read_data(source, notes, options.missing)
        return InMemory(replace(table, path=InMemory(None, str(source))), str(source))

    data, options = as_table(data), options.model_copy(update={"test": options.test and as_table(options.test)})
    rows = joblib.hash([data, dict(options), columns], "sha1")
    works = {
        k: Work(Subject.prepare, (data, None, network | columns, options), f"{rows} {joblib.hash(network, 'sha1')}")
        for k, network in enumerate(grid.networks)
        if not _needs_this_machine(network.get("settings", {}))
    }
    found = store.results(Subject, works.values(), "Training", POINT_S * len(grid.hardware))
    return [
        found[works[k].key] if k in works else store.here(Subject.prepare, data, None, network | columns, options)
        for k, network in enumerate(grid.networks)
    ]


def _needs_this_machine(settings: Mapping[str, Any]) -> bool:
    """A file or a function can change under its name, so such a network is trained here, and afresh each time."""
    return any(
        key.lower().replace("_", "") in _NAMING_FILES or isinstance(value, PathLike) or callable(value)
        for key, value in settings.items()
    )


def comparable(subjects: list[Subject | Failure]) -> list[Subject | Failure]:
    """With no model at all, the fault is in the data or the options, and ends the sweep."""
    tasks = [subject.model.interface.task for subject in subjects if isinstance(subject, Subject)]
    if isinstance(first := subjects[0], Failure) and not tasks:
        errors: dict[int, type[NeurosilError]] = {1: BudgetError, 2: InputError, 3: ToolError}
        raise errors[first.exit_status](first.cause)
    if len(set(tasks)) > 1:
        raise InputError(f"Of these networks, some would {' and some '.join(sorted(set(tasks)))}. Give --task.")
    return subjects
