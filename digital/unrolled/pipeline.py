"""Cuts a circuit into pipeline stages."""

from collections import defaultdict
from graphlib import TopologicalSorter

import numpy as np
import scipy

from neurosil.digital.unrolled.cells import ADDER, Cell

#: The delay that fits between two registers: two adders, or one multiplier.
STAGE_DELAY = 2 * ADDER


def _groups(cells: list[Cell]) -> list[list[Cell]]:
    """Single cells, and whole feedback loops, each after all that it reads."""
    if all(cell.initial is None for cell in cells):
        return [[cell] for cell in cells]
    edges = np.array([(cell.index, operand.index) for cell in cells for operand in cell.operands]).T
    size = cells[-1].index + 1
    _, group_of = scipy.sparse.csgraph.connected_components(
        scipy.sparse.coo_array((np.ones(edges.shape[1]), edges), (size, size)), connection="strong"
    )
    members, order = defaultdict(list), TopologicalSorter[int]()
    for cell in cells:
        own = group_of[cell.index]
        members[own].append(cell)
        order.add(own, *(other for operand in cell.operands if (other := group_of[operand.index]) != own))
    return [members[group] for group in order.static_order()]


def assign_stages(cells: list[Cell], stage_delay: int = STAGE_DELAY) -> dict[Cell, int]:
    """The earliest stage for each cell.

    The next sample is only one clock behind, so a feedback loop gets one stage, however long it is. For the same
    reason a state is read in the stage that computes its next value.
    """
    ready: dict[Cell, tuple[int, int]] = {}
    for group in _groups(cells):
        stage, spent = max((ready[x] for cell in group for x in cell.operands if x in ready), default=(0, 0))
        delay = stage_delay if len(group) > 1 else group[0].delay
        if spent and delay and spent + delay > stage_delay:
            stage, spent = stage + 1, 0
        ready.update((cell, (stage, spent + delay)) for cell in group)
    return {cell: ready[cell][0] for cell in cells}
