"""`predict`: a model's or a design's answers to new rows."""

from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from neurosil.core.errors import HardwareError, InputError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.interface import NO_MATCH, Classes, Interface, Memory
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.files.columns import encode_inputs
from neurosil.files.formats import read_data
from neurosil.files.source import Source
from neurosil.flows.dataset import read_probes
from neurosil.flows.importing import for_prediction, rows_to_answer
from neurosil.results import Predictions


def predict(model: Any, data: Any, *, progress: Progress = SILENT, **options: Any) -> Predictions:
    """Answer each row of `data`: from a saved model in float, or from a design folder in its simulator."""
    if not (isinstance(model, str | PathLike) and Path(model).is_dir()):
        loaded, rows = for_prediction(model, data, options, progress)
        return _tabulate(loaded.interface, answer(loaded.graph, _inputs(loaded.interface, rows, progress)))

    from neurosil.flows.designs import read_designs  # the back ends are slow to import

    design, *others = read_designs(Path(model))
    if others:
        raise InputError(f"{model} holds two designs. Name one: {Path(model, 'digital')} or {Path(model, 'analog')}.")
    interface = design.manifest.interface
    if interface is None:
        raise InputError(f"{model} holds a block, which has no columns to predict from.")
    return _tabulate(
        interface, design.predict(_inputs(interface, rows_to_answer(data, options, progress), progress), progress)
    )


def _inputs(interface: Interface, path: Source, progress: Progress) -> Floats:
    if isinstance(interface, Memory):
        return read_probes(interface, path, progress).astype(float)
    return encode_inputs(interface, read_data(path, progress), progress)


def _tabulate(interface: Interface, found: Answer) -> Predictions:
    if isinstance(interface, Memory):
        labels, states = [*interface.labels, NO_MATCH], np.sign(found.values).astype(int).tolist()
        rows = [[*state, labels[k]] for state, k in zip(states, interface.decide(found), strict=True)]
        return Predictions(columns=[*interface.input_names, "pattern"], rows=rows)
    if isinstance(interface, Classes):
        classes = interface.decide(found)
        for row in np.flatnonzero((classes < 0) | (classes >= len(interface.labels)))[:1]:
            raise HardwareError(f"Row {row + 1}: the design names class {classes[row]}, which does not exist.")
        return Predictions(columns=[interface.target], rows=[[interface.labels[k]] for k in classes])
    return Predictions(columns=[target.name for target in interface.targets], rows=interface.decide(found).tolist())
