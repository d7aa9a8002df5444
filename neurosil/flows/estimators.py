"""From a network's name and the user's settings to a fitted estimator and its graph."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from inspect import signature
from os import PathLike
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from neurosil import algorithms
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.interface import Classes, Quantities
from neurosil.core.progress import Progress
from neurosil.core.records import first_problem
from neurosil.files.netteach import apply_constraints, read_structure
from neurosil.flows.options import NETWORKS, SEQUENCE_NETWORKS, TrainOptions
from neurosil.flows.rules import read_rules

_NETTEACH_FILES = ("structure", "constraints")
#: The settings that --hidden stands for in networks that have no hidden layer.
_SIZES = ("n_components", "shape", "units", "n_rules")


def _spelling(name: str) -> str:
    """The book writes candEpochs for cand_epochs."""
    return name.lower().replace("_", "")


def setting(options: TrainOptions, name: str, default: Any = None) -> Any:
    return {_spelling(key): value for key, value in options.settings.items()}.get(_spelling(name), default)


def has_setting(network: str, name: str) -> bool:
    """For any of its tasks. "hidden" counts for the settings that it stands for."""
    own = [key for kind in NETWORKS[network].values() for key in getattr(algorithms, kind)().get_params()]
    own += [*_NETTEACH_FILES * (network == "mlp"), *["ahead"] * (network in SEQUENCE_NETWORKS)]
    return _spelling(name) in map(_spelling, [*own, *["hidden"] * any(key in own for key in _SIZES)])


def keeps_units(options: TrainOptions) -> bool:
    """A given structure, constraint, bound or rule speaks of the columns as they are, so those are not scaled."""
    given = (setting(options, key) for key in (*_NETTEACH_FILES, "network", "bounds", "rules"))
    arrays = (setting(options, key, "") for key in ("centres", "init"))
    return (
        any(value is not None for value in given)
        or not all(isinstance(value, str) for value in arrays)
        or setting(options, "standardise") is False
    )


def _configured(options: TrainOptions, task: str, seed: int, interface: Classes | Quantities | None) -> Any:
    name = options.network
    if task not in NETWORKS[name]:
        raise InputError(f"A {name} network cannot {task}. Choose another --network, or another --task.")
    estimator = getattr(algorithms, NETWORKS[name][task])()
    own = estimator.get_params()
    forecasts = name in SEQUENCE_NETWORKS and interface is not None
    known = [*own, *_NETTEACH_FILES * (name == "mlp"), *["ahead"] * forecasts]
    spelled = {_spelling(key): key for key in known}
    if size := next((key for key in _SIZES if key in own), None):
        spelled["hidden"] = size
    given = {**({} if options.hidden is None else {"hidden": options.hidden}), **options.settings}
    if unknown := [key for key in given if _spelling(key) not in spelled]:
        raise InputError(f"A {name} network has no setting {unknown[0]!r}. Its settings are: {', '.join(known)}.")
    if "hidden" not in own and len(options.hidden or ()) == 1:
        given["hidden"] = given["hidden"][0]
    # The columns are standardised already. Where the result is judged in their units, doing it again would blur that.
    defaults: dict[str, Any] = {"random_state": seed, "standardise": interface is not None and not keeps_units(options)}
    settings = {key: value for key, value in defaults.items() if key in known} | {
        spelled[_spelling(key)]: value for key, value in given.items()
    }
    structure, constraints = (settings.pop(key, None) for key in _NETTEACH_FILES)
    settings.pop("ahead", None)  # the table has been shifted already
    if isinstance(rules := settings.get("rules"), str | PathLike):
        settings["rules"] = read_rules(Path(rules), interface)
    estimator.set_params(**settings)
    if structure:
        estimator.network = read_structure(Path(structure))
    if constraints and interface:
        outputs = len(interface.labels if isinstance(interface, Classes) else interface.targets)
        blank = estimator.blank_network(len(interface.input_names), outputs)
        estimator.network = apply_constraints(Path(constraints), blank)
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


def fit_estimator(
    options: TrainOptions,
    seed: int,
    progress: Progress,
    interface: Classes | Quantities | None,
    rows: Sequence[Any],
    validation: Sequence[Any] = (),
) -> tuple[Any, Graph]:
    """`rows` and `validation` hold the inputs and the targets. A network with no targets has no `interface` yet."""
    task = interface.task if interface else next(iter(NETWORKS[options.network]))
    with warnings.catch_warnings(record=True) as caught, _as_input_errors():
        warnings.simplefilter("always", UserWarning)
        estimator = _configured(options, task, seed, interface)
        progress.step("Training")
        offered: dict[str, Any] = {"class_names": interface.labels} if isinstance(interface, Classes) else {}
        if validation and len(validation[0]):
            offered |= {"X_val": validation[0], "y_val": validation[1]}
        taken = {key: value for key, value in offered.items() if key in signature(estimator.fit).parameters}
        graph: Graph = estimator.fit(*rows, **taken).to_graph()
    progress.step("Training", 1, 1)
    for warning in caught:
        progress.note(str(warning.message))
    if (reason := getattr(estimator, "stop_reason_", None)) and estimator.n_iter_ > 1:
        progress.note(f"Training stopped after {estimator.n_iter_} cycles: {reason}.")
    return estimator, graph
