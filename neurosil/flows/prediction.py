"""`predict`: a model's or a design's answers to new rows."""

from pathlib import Path

import numpy as np

from neurosil.core.errors import HardwareError, InputError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.interface import NO_MATCH, Classes, Interface, Memory
from neurosil.core.model import Model
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.files.columns import encode_inputs
from neurosil.files.formats import read_data
from neurosil.flows.dataset import read_probes
from neurosil.flows.folders import load_model
from neurosil.flows.options import File
from neurosil.results import Predictions


def predict(model: File | Model, data: File, *, progress: Progress = SILENT) -> Predictions:
    """Answer each row of `data`: from a saved model in float, or from a design folder in its simulator."""
    if isinstance(model, Model) or not Path(model).is_dir():
        loaded = load_model(model)
        return _tabulate(loaded.interface, answer(loaded.graph, _inputs(loaded.interface, Path(data), progress)))

    from neurosil.flows.designs import read_designs  # the back ends are slow to import

    design, *others = read_designs(Path(model))
    if others:
        raise InputError(f"{model} holds two designs. Name one: {Path(model, 'digital')} or {Path(model, 'analog')}.")
    interface = design.manifest.interface
    if interface is None:
        raise InputError(f"{model} holds a block, which has no columns to predict from.")
    return _tabulate(interface, design.predict(_inputs(interface, Path(data), progress), progress))


def _inputs(interface: Interface, path: Path, progress: Progress) -> Floats:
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
