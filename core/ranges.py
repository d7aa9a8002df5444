"""Range analysis: the values that each node takes on real rows, with room for rows not yet seen."""

import numpy as np
from numpy.typing import NDArray

from neurosil.core.evaluate import evaluate
from neurosil.core.graph import Graph
from neurosil.core.ops import INPUT
from neurosil.core.records import Floats

type Ranges = dict[str, tuple[float, float]]


def measure_ranges(graph: Graph, rows: Floats, headroom: float) -> Ranges:
    """The least and greatest value of the input and of each node, zero included, times `headroom`."""
    ranges: Ranges = {}

    def widen(name: str, values: Floats) -> None:
        least, greatest = ranges.get(name, (0.0, 0.0))
        ranges[name] = min(least, headroom * float(values.min())), max(greatest, headroom * float(values.max()))

    evaluate(graph, rows, observe=widen)
    widen(INPUT, rows)
    return ranges


def two_valued_columns(rows: Floats) -> NDArray[np.bool_]:
    """Flags and one-hot codes, which take no value between their ends."""
    return np.asarray(((rows == rows.min(axis=0)) | (rows == rows.max(axis=0))).all(axis=0))
