"""`reload`: a retrained model's weights, for a design that is already running."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.interface import Interface
from neurosil.core.model import Model
from neurosil.digital.reloading import WeightMap
from neurosil.flows.digital import WEIGHT_MAP, DigitalDesign
from neurosil.flows.folders import find_designs, from_json
from neurosil.flows.options import File


@dataclass(frozen=True)
class NewWeights:
    #: Send these to the input port, between two samples.
    beats: list[int]
    #: From then on, columns are scaled and outputs are read as this says, in place of design.json's `interface`.
    interface: Interface


def reload(design: File, model: File) -> NewWeights:
    """The beats that give the design in a folder the weights of a saved model with the same layers."""
    folder = find_designs(Path(design)).get("digital")
    if folder is None or not (folder / WEIGHT_MAP).exists():
        raise InputError(f"{design} has no design that takes new weights. Build it with --reloadable.")
    loaded, built = Model.load(Path(model)), DigitalDesign.read(folder)
    rows = built.manifest.input.format.decode(np.array(built.vectors.inputs[: built.vectors.rows]))
    return NewWeights(from_json(WeightMap, folder / WEIGHT_MAP).beats_for(loaded.graph, rows), loaded.interface)
