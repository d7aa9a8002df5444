"""Fuzzy rules as users' text: a file to start from, and what was learned."""

from pathlib import Path

from neurosil.algorithms.fuzzy.system import FuzzySystem
from neurosil.algorithms.roles import Readable
from neurosil.core.errors import InputError
from neurosil.core.interface import CategoryColumn, Classes, NumberColumn, Quantities
from neurosil.files.text import read_text


def read_rules(path: Path, interface: Classes | Quantities | None = None) -> FuzzySystem:
    """With an `interface` whose columns have names, the rules' inputs are matched to those."""
    text = read_text(path)
    try:
        system = FuzzySystem(text)
        return FuzzySystem(system.base.over(interface.input_names)) if interface and interface.named else system
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


def learned_rules(estimator: object, interface: Classes | Quantities) -> str | None:
    """In the columns' own names and units, if the estimator has rules."""
    if not isinstance(estimator, Readable):
        return None
    inputs = list[str | NumberColumn]()
    for column in interface.columns:
        inputs += [f"{column.name}={c}" for c in column.categories] if isinstance(column, CategoryColumn) else [column]
    return estimator.rules_text(inputs, [interface.target] if isinstance(interface, Classes) else interface.targets)
