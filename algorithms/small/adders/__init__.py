"""Students made of shifts and adders.

One number steers the search: the price of a LUT, in units of the student's distance from its teacher. At a given
price, a neuron, a weight, a digit of a weight or a bit of a signal is kept only if it is worth its LUTs.
"""

from neurosil.algorithms.small.adders.search import search_adders

__all__ = ["search_adders"]
