"""What a learning block needs beside its machine: a start, samples, measures, and the same rule in float."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np

from neurosil.algorithms.competitive import neighbourhoods
from neurosil.algorithms.competitive.training import Geometric, Learner
from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.rules import local
from neurosil.core.interface import Classes, NumberColumn, Quantities, TableInterface
from neurosil.core.model import Model
from neurosil.core.records import Floats
from neurosil.digital.learning.machine import Machine
from neurosil.flows.dataset import Dataset
from neurosil.flows.on_chip.courses import (
    Course,
)

#: A matrix for each that the machine learns, laid out as it is there.
type Weights = list[Floats]
#: For each vector that comes with a sample, by its name in the machine, a row per sample.
type Samples = Mapping[str, Floats]


@dataclass
class Lesson[C: Course](ABC):
    """What one block learns from one table. `model` is the batch fit, which also says how the columns are scaled."""

    course: C
    model: Model
    data: Dataset
    rng: np.random.Generator
    cost_name: ClassVar[str]

    @abstractmethod
    def prepare(self) -> tuple[str, Weights, Machine]:
        """The block in words, its starting weights, and its machine."""

    @abstractmethod
    def usual_rate(self) -> float: ...

    @abstractmethod
    def learn(self, weights: Weights, samples: Samples) -> Weights:
        """In float."""

    @abstractmethod
    def answers(self, weights: Weights, x: Floats) -> Floats:
        """What the machine would send, in float."""

    @abstractmethod
    def cost(self, weights: Weights) -> float: ...

    @abstractmethod
    def figures(self, weights: Weights, answers: Floats) -> dict[str, float]:
        """`answers` are for the test rows."""

    @abstractmethod
    def batch_figures(self) -> dict[str, float]: ...

    @property
    @abstractmethod
    def interface(self) -> Classes | Quantities: ...

    @property
    def inputs(self) -> int:
        return int(self.data.train.inputs.shape[1])

    def falling(self, start: float, end: float) -> Floats:
        return Geometric(start, end)(np.arange(self.course.samples) / self.course.samples)[:, np.newaxis]

    def samples(self, order: Any) -> dict[str, Floats]:
        rate = self.course.rate or self.usual_rate()
        return {"inputs": self.data.train.inputs[order], "rate": self.falling(rate, rate * self.course.cooling)}

    def giving(self, *names: str) -> Quantities:
        shared = {name: getattr(self.model.interface, name) for name in TableInterface.model_fields}
        return Quantities(**shared, targets=tuple(NumberColumn(name=name) for name in names))


def by_rule(rule: local.Rule, weights: Floats, x: Floats, d: Floats, rates: Floats, function: str) -> Floats:
    f = Activation.of(function)
    for row, target, rate in zip(x, d, rates, strict=True):
        u = weights @ row
        weights = weights + rate * rule(local.Presentation(weights, row, u, f(u), target, f))
    return weights


def compete(centres: Floats, x: Floats, rates: Floats, hood: neighbourhoods.Neighbourhood, radii: Floats) -> Floats:
    def given(values: Floats) -> Any:
        return lambda done: values[np.rint(done * len(x)).astype(int), 0]

    learner = Learner(centres.copy(), hood, given(rates), given(radii), len(x))
    learner.present(x)
    return learner.weights
