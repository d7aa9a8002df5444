"""Naming a state by the winning unit, and locating a circuit's faulty part from its node voltages."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from neurosil.algorithms.competitive.estimators import Codebook, quick_gas
from neurosil.algorithms.competitive.measures import directions, quantisation_error, winners
from neurosil.algorithms.optimise import Result
from neurosil.algorithms.rules.competitive import LabelledCodebook
from neurosil.algorithms.settings import check_positive
from neurosil.algorithms.supervised import Patterns
from neurosil.core.errors import InputError
from neurosil.core.evaluate import finite_rows
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

HEALTHY = "no fault"
_UNITS_PER_STATE = 6


@dataclass(eq=False, repr=False)
class WinnerClassifier(LabelledCodebook):
    """A competitive network learns the rows without their classes. Each unit then takes the class that it wins most
    often, and units that win nothing are dropped. A class that is left with no unit gets one at its mean.

    network: any competitive estimator; by default a neural gas with six units for each class.
    Learned: `codebook_` in scaled units, `codebook_classes_`.
    """

    network: Codebook | None = None
    standardise: bool = True
    random_state: int | None = 0

    def scales_data(self) -> bool:
        return bool(self.standardise)

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        gas = quick_gas(_UNITS_PER_STATE * d.shape[1], len(x), self.random_state)
        centres = clone(gas if self.network is None else self.network).set_params(standardise=False).fit(x).weights_
        votes = np.zeros((len(centres), d.shape[1]))
        np.add.at(votes, winners(x, centres), d)
        classes = votes[used := votes.any(axis=1)].argmax(axis=1)
        missing = np.setdiff1d(np.arange(d.shape[1]), classes)
        self.codebook_ = np.vstack([centres[used], (d / d.sum(axis=0)).T[missing] @ x])
        self.codebook_classes_ = np.concatenate([classes, missing])
        result = Result(self.codebook_, quantisation_error(x, self.codebook_), "end of the schedule")
        result.history.append(result.cost)
        self._keep(result)


@dataclass
class FaultLocator:
    """Names the faulty part from node voltages. One example of each fault is enough: both signs are learned.

    nominal: the healthy circuit's voltages.
    threshold: |Va - Vn| / |Vn| up to which the answer is `HEALTHY`. Set it above what the parts' tolerances cause.
    prescale: any function of the differences, applied before they are normalised.
    """

    nominal: ArrayLike
    threshold: float = 1e-3
    prescale: Callable[[Floats], Floats] | None = None
    classifier: WinnerClassifier = field(default_factory=lambda: WinnerClassifier(standardise=False))

    def _differences(self, volts: ArrayLike) -> Floats:
        nominal = finite_rows([np.ravel(self.nominal)], np.size(self.nominal))
        return finite_rows(volts, nominal.size) - nominal

    def healthy(self, volts: ArrayLike) -> NDArray[np.bool_]:
        check_positive("threshold", self.threshold, or_zero=True)
        limit = self.threshold * np.linalg.norm(np.asarray(self.nominal, float))
        return np.linalg.norm(self._differences(volts), axis=1) <= limit

    def signatures(self, volts: ArrayLike) -> Floats:
        """x = (Va - Vn) / |Va - Vn|. In a linear circuit only its sign depends on the size of a single fault."""
        differences = self._differences(volts)
        return directions(self.prescale(differences) if self.prescale else differences)

    def fit(self, volts: ArrayLike, parts: ArrayLike) -> Self:
        """One row of node voltages for each fault, and the name of the part at fault."""
        x, names = self.signatures(volts), np.asarray(parts, str)
        if names.shape != (len(x),):
            raise InputError(f"There are {len(x)} rows of voltages, but {names.size} names of parts.")
        if (hidden := self.healthy(volts)).any():
            raise InputError(
                f"The fault in {names[hidden][0]} moves the voltages by less than the threshold, {self.threshold:g}. "
                "Give a larger fault, measure other nodes, or lower the threshold."
            )
        self.classifier_: WinnerClassifier = clone(self.classifier).fit(np.vstack([x, -x]), np.tile(names, 2))
        return self

    def predict(self, volts: ArrayLike) -> NDArray[Any]:
        return np.where(self.healthy(volts), HEALTHY, self.classifier_.predict(self.signatures(volts)))

    def to_graph(self) -> Graph:
        """From the `signatures` to the part's index in `classifier_.classes_`."""
        return self.classifier_.to_graph()
