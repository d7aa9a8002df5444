"""The search for the shortest words that keep a network faithful to its float model."""

import math
from collections.abc import Callable
from functools import partial

from neurosil.core.errors import BudgetError
from neurosil.core.graph import Graph
from neurosil.core.progress import SILENT, Progress
from neurosil.core.ranges import Ranges
from neurosil.digital.formats import MAX_BITS
from neurosil.digital.network import FixedNetwork
from neurosil.digital.quantise import quantise
from neurosil.digital.sums import TooWideError

_FEWEST_BITS = 2
_TASK = "Choosing word lengths"


def search_widths(
    graph: Graph,
    ranges: Ranges,
    loss: Callable[[FixedNetwork], float],
    budget: float,
    progress: Progress = SILENT,
    *,
    reloadable: bool = False,
) -> tuple[FixedNetwork, dict[str, int]]:
    """Find one length for all words that meets the budget, then shorten the words one by one, longest first.

    Rounding errors can cancel by luck on the rows at hand, so the common length must also pass with one bit more.
    """
    losses: dict[int, float] = {}
    with_widths = partial(quantise, graph, ranges, reloadable=reloadable)

    def common_length_passes(bits: int) -> bool:
        if bits not in losses:
            progress.step(_TASK)
            try:
                losses[bits] = loss(with_widths(bits)[0])
            except TooWideError:
                losses[bits] = math.inf
        return losses[bits] <= budget

    for bits in range(_FEWEST_BITS, MAX_BITS + 1):
        if common_length_passes(bits) and common_length_passes(min(bits + 1, MAX_BITS)):
            break
    else:
        nearest = min(losses, key=losses.__getitem__)
        raise BudgetError(
            f"No word length up to {MAX_BITS} bits keeps the loss within {budget:g}. The nearest is {nearest} bits, "
            f"with {losses[nearest]:.3g}, safety margin included. Raise --max-loss, or give --bits."
        )

    network, widths = with_widths(bits)
    # A word that these weights let be short might not suit the next ones.
    untried = [word for word in widths if widths[word] > _FEWEST_BITS and not reloadable]
    total = len(untried)
    while untried:
        progress.step(_TASK, total - len(untried), total)
        word = max(untried, key=widths.__getitem__)
        try:
            shorter = with_widths(bits, {**widths, word: widths[word] - 1})
            passes = loss(shorter[0]) <= budget
        except TooWideError:  # a coarser dividend is shifted further
            passes = False
        if passes:
            network, widths = shorter
        if not passes or widths[word] == _FEWEST_BITS:
            untried.remove(word)
    progress.step(_TASK, total, total)
    return network, widths
