"""Operations on memberships: connectives, hedges and implications."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurosil.core.records import Floats

intersection, union = np.minimum, np.maximum


def complement(mu: ArrayLike) -> Floats:
    return 1.0 - np.asarray(mu, float)


#: "very" concentrates a set, mu**2, and "somewhat" dilates it, mu**0.5.
HEDGES: dict[str, Callable[[Floats], Floats]] = {"not": complement, "very": np.square, "somewhat": np.sqrt}

#: A premise's firing strength is the product or the least of its memberships.
CONJUNCTIONS: dict[str, np.ufunc] = {"product": np.multiply, "minimum": intersection}


@dataclass(frozen=True)
class Implication:
    """The truth of "if A then B", from the memberships a and b."""

    apply: Callable[[Floats, Floats], Floats]
    #: A false premise makes it true. Such rules each forbid something, so they are joined by intersection, not union.
    material: bool = False
    #: It only rises or only falls with a, so of the rules with one conclusion the strongest speaks for all.
    monotonic: bool = True


IMPLICATIONS = {
    "minimum": Implication(np.minimum),
    "product": Implication(np.multiply),
    "arithmetic": Implication(lambda a, b: np.minimum(1.0, 1 - a + b), material=True),
    "max-min": Implication(lambda a, b: np.maximum(np.minimum(a, b), 1 - a), material=True, monotonic=False),
    "boolean": Implication(lambda a, b: np.maximum(1 - a, b), material=True),
}
