"""From a network's name and the user's settings to a fitted estimator's graph."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from inspect import signature
from pathlib import Path
from typing import Any

import numpy as np
from pydantic import ValidationError

from neurosil import algorithms
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.progress import Progress
from neurosil.core.records import Floats, first_problem
from neurosil.files.netteach import apply_constraints, read_structure
from neurosil.flows.options import NETWORKS, SEQUENCE_NETWORKS, TrainOptions

_NETTEACH_FILES = ("structure", "constraints")


def _spelling(name: str) -> str:
    """The book writes candEpochs for cand_epochs."""
    return name.lower().replace("_", "")


def keeps_units(options: TrainOptions) -> bool:
    """A given structure, constraint or bound speaks of the weights on the columns as they are,
    so those are not scaled.
    """
    given = {_spelling(key): value for key, value in options.settings.items()}
    return (
        any(given.get(key) is not None for key in (*_NETTEACH_FILES, "network", "bounds"))
        or given.get("standardise") is False
    )


def _configured(options: TrainOptions, task: str, seed: int, inputs: int, outputs: int) -> Any:
    name = options.network
    if task not in NETWORKS[name]:
        raise InputError(f"A {name} network cannot {task}. Choose another --network, or another --task.")
    estimator = getattr(algorithms, NETWORKS[name][task])()
    known = [
        *estimator.get_params(),
        *(_NETTEACH_FILES if name == "mlp" else ()),
        *["ahead"] * (name in SEQUENCE_NETWORKS),
    ]
    spelled = {_spelling(key): key for key in known}
    given = {**({} if options.hidden is None else {"hidden": options.hidden}), **options.settings}
    if unknown := [key for key in given if _spelling(key) not in spelled]:
        raise InputError(f"A {name} network has no setting {unknown[0]!r}. Its settings are: {', '.join(known)}.")
    defaults: dict[str, Any] = {"random_state": seed, "standardise": not keeps_units(options)}
    settings = {key: value for key, value in defaults.items() if key in known} | {
        spelled[_spelling(key)]: value for key, value in given.items()
    }
    structure, constraints = (settings.pop(key, None) for key in _NETTEACH_FILES)
    settings.pop("ahead", None)  # the table has been shifted already
    estimator.set_params(**settings)
    if structure:
        estimator.network = read_structure(Path(structure))
    if constraints:
        estimator.network = apply_constraints(Path(constraints), estimator.blank_network(inputs, outputs))
    return estimator


@contextmanager
def _as_input_errors() -> Iterator[None]:
    """The data has been checked by now, so what an estimator refuses is a setting."""
    try:
        yield
    except InputError:
        raise
    except ValidationError as error:
        raise InputError(f"Bad setting: {first_problem(error)}.") from error
    except (ValueError, TypeError) as error:
        raise InputError(f"Bad setting: {error}") from error


def fit_graph(
    options: TrainOptions,
    task: str,
    seed: int,
    progress: Progress,
    x: Floats,
    y: Floats | None = None,
    validation: tuple[Floats, Floats] | None = None,
) -> Graph:
    outputs = 0 if y is None else len(np.unique(y)) if task == "classify" else y.shape[1]
    with warnings.catch_warnings(record=True) as caught, _as_input_errors():
        warnings.simplefilter("always", UserWarning)
        estimator = _configured(options, task, seed, x.shape[1], outputs)
        progress.step("Training")
        watches = validation and len(validation[0]) and "X_val" in signature(estimator.fit).parameters
        graph: Graph = estimator.fit(x, y, *(validation if validation and watches else ())).to_graph()
    progress.step("Training", 1, 1)
    for warning in caught:
        progress.note(str(warning.message))
    if reason := getattr(estimator, "stop_reason_", None):
        progress.note(f"Training stopped after {estimator.n_iter_} cycles: {reason}.")
    return graph
