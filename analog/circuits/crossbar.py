"""The currents of a resistive array whose wires have resistance too.

Rows are driven from the left and columns end below. One segment of wire leads to each cell along its row, and one
leads away from it down its column.
"""

from collections.abc import Iterator

import numpy as np
import scipy
from pydantic import Field

from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Record

# In nepers. Its exponential must stay within the range of a float.
_MOST_FALL = 300


class CrossbarSettings(Record):
    """None takes the level's own value."""

    #: Rows, and columns, of one array. A weight takes two columns.
    tile: int | None = Field(default=None, ge=2, le=256)
    wire_ohm: float | None = Field(default=None, ge=0, le=1e4)
    converter_bits: int | None = Field(default=None, ge=2, le=16)


def reduce_array(siemens: Floats, row_ohm: float, column_ohm: float) -> tuple[Floats, Floats]:
    """The array as its column ends see it: they deliver `row_volts @ transfer - end_volts @ admittance`.

    Rows join from the top, each as a Norton source, and all so far is then moved down one segment of the columns.
    That is exact, and its cost does not depend on the number of input vectors.
    """
    if siemens.ndim != 2 or not siemens.size or not (np.isfinite(siemens) & (siemens >= 0)).all():
        raise InputError("A crossbar needs a table of finite conductances, none of them negative.")
    if not (0 <= row_ohm < np.inf and 0 <= column_ohm < np.inf):
        raise InputError(f"Wires cannot have {row_ohm:g} and {column_ohm:g} ohm per segment.")
    rows, columns = siemens.shape
    sources, eye = np.zeros((columns, rows), order="F"), np.eye(columns, order="F")
    admittance = np.zeros((columns, columns), order="F")
    for i, (own, sources_of_row) in enumerate(zip(*_rows_alone(siemens, row_ohm), strict=True)):
        admittance += own
        sources[:, i] = sources_of_row
        if column_ohm:
            # Only upper triangles are read from here on.
            passed = scipy.linalg.lapack.dpotri(
                scipy.linalg.lapack.dpotrf(eye + column_ohm * admittance, overwrite_a=1)[0], overwrite_c=1
            )[0]
            admittance = (eye - passed) / column_ohm
            sources[:, : i + 1] = scipy.linalg.blas.dsymm(1.0, passed, sources[:, : i + 1])
    return sources.T, np.triu(admittance) + np.triu(admittance, 1).T


def _rows_alone(siemens: Floats, ohm: float) -> tuple[Iterator[Floats], Floats]:
    """With the columns grounded: each row's admittance between them (upper triangle), and its currents per volt."""
    # A ladder. `beyond` is the conductance to ground at a cell, with all that lies to its right.
    beyond = siemens.copy()
    for j in range(siemens.shape[1] - 2, -1, -1):
        beyond[:, j] += beyond[:, j + 1] / (1 + ohm * beyond[:, j + 1])
    falls = np.cumsum(np.log1p(ohm * beyond), axis=1)
    # `behind` is the resistance from a cell back to the driver, with the cells on the way.
    behind = np.full(siemens.shape, float(ohm))
    for j in range(1, siemens.shape[1]):
        behind[:, j] += behind[:, j - 1] / (1 + behind[:, j - 1] * siemens[:, j - 1])
    if falls.max() > _MOST_FALL:
        raise InputError(f"With {ohm:g} ohm per segment, no signal reaches the far end of the crossbar's rows.")
    currents = siemens * np.exp(-falls)
    # A current into the wire at cell j raises it there by its own impedance, and less by the same falls further on.
    raised = siemens * behind / (1 + behind * beyond) * np.exp(falls)

    def admittances() -> Iterator[Floats]:
        for own, near, far in zip(siemens, raised, currents, strict=True):
            admittance = np.outer(far, -near).T
            admittance[np.diag_indices(len(own))] += own
            yield admittance

    return admittances(), currents


def column_currents(siemens: Floats, volts: Floats, row_ohm: float, column_ohm: float) -> Floats:
    """Into grounded column ends, for each row of `volts`."""
    return np.asarray(volts @ reduce_array(siemens, row_ohm, column_ohm)[0])
