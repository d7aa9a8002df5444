"""`predict`: a model's or a design's answers to new rows."""

from collections.abc import Callable
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from neurosil.core.errors import HardwareError, InputError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.interface import NO_MATCH, Classes, Interface, Memory, Quantities
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats
from neurosil.files.columns import encode_inputs
from neurosil.files.formats import read_data
from neurosil.files.output import check_folder, write_folder
from neurosil.files.series import in_time_order
from neurosil.files.source import InMemory, Source, as_source, read_bytes
from neurosil.files.wav import is_wav, read_wav, wav_bytes
from neurosil.flows.dataset import read_probes
from neurosil.flows.importing import for_prediction, rows_to_answer
from neurosil.flows.options import File
from neurosil.results import Predictions


def predict(
    model: Any, data: Any, out: File | None = None, *, progress: Progress = SILENT, **options: Any
) -> Predictions:
    """Answer each row of `data`: from a saved model in float, or from a design folder in its simulator.

    If `data` is a WAV file, `out` may name one for the outputs.
    """
    rate = None
    if out is not None:
        data, rate = _sound(as_source(data), Path(out))
    interface, rows, run = _open(model, data, options, progress)
    if out is not None and not isinstance(interface, Quantities):
        raise InputError("This model does not answer with numbers, so it cannot write a WAV file.")
    if isinstance(interface, Memory):
        return _tabulate(interface, run(read_probes(interface, rows, progress).astype(float)))
    table, places = read_data(rows, progress), None
    if interface.in_time:
        table, order = in_time_order(table, progress)
        places = np.argsort(order)
    found = run(encode_inputs(interface, table, progress))
    if out is None or rate is None or not isinstance(interface, Quantities):
        return _tabulate(interface, found if places is None else found.take(places))
    write_folder(Path(out).parent, {Path(out).name: wav_bytes(rate, interface.decide(found))}, progress)
    return Predictions(columns=[target.name for target in interface.targets], rows=[], file=str(out))


def _sound(source: Source, out: Path) -> tuple[Source, int]:
    """The source, which may be a pipe that can be read only once, and its sample rate."""
    is_file = not isinstance(source, InMemory) or isinstance(source.content, bytes)
    if out.suffix.lower() != ".wav" or not (is_file and is_wav(content := read_bytes(source))):
        raise InputError("-o writes a .wav file from a WAV file. For a table, redirect the output: > answers.csv.")
    check_folder(out.parent, {out.name: None})
    return InMemory(content, str(source)), read_wav(source, content)[0]


def _open(
    model: Any, data: Any, options: dict[str, Any], progress: Progress
) -> tuple[Interface, Source, Callable[[Floats], Answer]]:
    if not (isinstance(model, str | PathLike) and Path(model).is_dir()):
        loaded, rows = for_prediction(model, data, options, progress)
        return loaded.interface, rows, partial(answer, loaded.graph)

    from neurosil.flows.designs import read_designs  # the back ends are slow to import

    design, *others = read_designs(Path(model), options.pop("simulator", "icarus"))
    if others:
        raise InputError(f"{model} holds two designs. Name one: {Path(model, 'digital')} or {Path(model, 'analog')}.")
    if design.manifest.model is None or design.manifest.interface is None:
        raise InputError(f"{model} holds a block, which has no columns to predict from.")
    return design.manifest.interface, rows_to_answer(data, options, progress), lambda x: design.predict(x, progress)


def _tabulate(interface: Interface, found: Answer) -> Predictions:
    if isinstance(interface, Memory):
        labels, states = [*interface.labels, NO_MATCH], np.sign(found.values).astype(int).tolist()
        rows = [[*state, labels[k]] for state, k in zip(states, interface.decide(found), strict=True)]
        return Predictions(columns=[*interface.input_names, "pattern"], rows=rows)
    if isinstance(interface, Classes):
        classes = interface.decide(found)
        for row in np.flatnonzero((classes < 0) | (classes >= len(interface.labels)))[:1]:
            raise HardwareError(f"Row {row + 1}: the design names class {classes[row]}, which does not exist.")
        names, cells = [interface.target], np.array(interface.labels, object)[classes, np.newaxis]
    else:
        names, cells = [target.name for target in interface.targets], interface.decide(found)
        for row in np.flatnonzero(~np.isfinite(cells).all(axis=1))[:1]:
            raise InputError(f"Row {row + 1} lies so far beyond the model's range that its answer overflows.")
    return Predictions.model_construct(columns=names, rows=cells.tolist())  # checking would copy every row
