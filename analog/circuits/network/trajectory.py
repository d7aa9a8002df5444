"""Following many states of a Relax at once. Penalty terms and high gains make these equations stiff."""

from collections.abc import Callable, Iterator

import numpy as np
import scipy

from neurosil.core.errors import InputError
from neurosil.core.records import Floats


def trajectory(slope: Callable[[Floats], Floats], start: Floats, duration: float, rtol: float) -> Iterator[Floats]:
    """The states after each step that the solver accepts. Only elements along the last axis act on each other."""
    reach = start.shape[-1] - 1
    solver = scipy.integrate.LSODA(
        lambda _, flat: slope(flat.reshape(start.shape)).ravel(),
        0.0,
        start.ravel(),
        duration,
        rtol=rtol,
        atol=rtol / 100,
        lband=reach,
        uband=reach,
    )
    while solver.status == "running":
        if problem := solver.step():
            raise InputError(f"A Relax loop cannot be integrated: {problem}")
        yield np.reshape(solver.y, start.shape)
