"""A trained network as it is saved: its graph, its interface and where it came from."""

import hashlib
from pathlib import Path
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from neurosil.core import ops
from neurosil.core.display import Table, as_html
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.interface import Classes, Codebook, Components, Interface, Memory
from neurosil.core.records import Ints, Record, pack, unpack

#: The `network` of a model that --shrink made.
SHRUNK = "shrunk"


class Model(Record):
    network: str = Field(pattern=r"^[a-z0-9_-]+$")
    graph: Graph
    interface: Interface
    #: Hashes of the training and the validation rows, so that a later run never scores them as test rows.
    train_rows: Ints = np.zeros(0, np.int64)
    validation_rows: Ints = np.zeros(0, np.int64)
    #: A fuzzy network in the rule language.
    rules: str | None = None

    @model_validator(mode="after")
    def _interface_fits_graph(self) -> Self:
        interface, graph = self.interface, self.graph
        if isinstance(interface, Memory):
            outputs = graph.input_width
            fits = interface.patterns.shape == (len(interface.labels), outputs) and np.prod(interface.shape) == outputs
        elif isinstance(interface, Classes):
            outputs, fits = len(interface.labels), isinstance(graph.output, ops.Winner)
        else:
            outputs, fits = len(interface.targets), True
        if isinstance(interface, Codebook):
            fits &= interface.centres.shape == (outputs, graph.input_width)
        if isinstance(interface, Components):
            shapes = interface.mixing.shape, interface.mean.shape, interface.units.shape
            fits = shapes == ((graph.input_width, outputs), (graph.input_width,), (graph.input_width,))
        if not fits or (len(interface.input_names), outputs) != (graph.input_width, graph.widths[graph.output.name]):
            raise InputError("The interface does not fit the graph.")
        return self

    @classmethod
    def load(cls, path: str | Path) -> Self:
        return unpack(cls, Path(path))

    @property
    def fingerprint(self) -> str:
        """A short hash that ties generated files to this model."""
        return hashlib.sha256(pack(self)).hexdigest()[:12]

    def _outline(self) -> str:
        inputs, outputs = self.graph.input_width, self.graph.widths[self.graph.output.name]
        return f"{self.network} to {self.interface.task}, with {inputs} input(s) and {outputs} output(s)"

    def __repr__(self) -> str:
        return f"<Model: {self._outline()}>"

    def _repr_html_(self) -> str:
        nodes = [
            [node.name, type(node).__name__, ", ".join(node.inputs), str(self.graph.widths[node.name])]
            for node in self.graph.nodes
        ]
        return as_html([f"Model {self.fingerprint}: {self._outline()}.", Table(["node", "op", "of", "values"], nodes)])
