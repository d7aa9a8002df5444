"""The lessons that have no targets: Kohonen's map, and the rules of Oja and Hebb."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosil.algorithms.competitive import neighbourhoods
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.measures import quantisation_error, winners
from neurosil.algorithms.rules import local
from neurosil.core.functions import FUNCTIONS
from neurosil.core.interface import Codebook, Components, Quantities
from neurosil.core.records import Floats
from neurosil.digital.learning import rules
from neurosil.digital.learning.machine import Machine
from neurosil.flows.on_chip.courses import HebbCourse, KohonenCourse, OjaCourse
from neurosil.flows.on_chip.lesson import Lesson, Samples, Weights, by_rule, compete


class Kohonen(Lesson[KohonenCourse]):
    cost_name = "distortion"

    @property
    def interface(self) -> Quantities:
        return self.giving("column", "row")

    @property
    def lattice(self) -> Lattice:
        rows, columns = (1, *self.course.shape)[-2:]
        return Lattice(rows, columns)

    def prepare(self) -> tuple[str, Weights, Machine]:
        """The units start in a tangle, near the middle of the data."""
        lattice, x = self.lattice, self.data.train.inputs
        start = x.mean(axis=0) + 0.1 * x.std(axis=0) * self.rng.normal(size=(len(lattice), self.inputs))
        title = f"Kohonen map of {lattice.rows}x{lattice.columns} units"
        return title, [start], rules.kohonen(self.course, start, lattice.positions)

    def usual_rate(self) -> float:
        return 0.5

    def samples(self, order: Any) -> dict[str, Floats]:
        last = self.course.final_radius
        return {
            **super().samples(order),
            "sharpness": 0.5 / self.falling(max(*self.course.shape, 2 * last) / 2, last) ** 2,
        }

    def learn(self, weights: Weights, samples: Samples) -> Weights:
        hood, radii = neighbourhoods.OnLattice(self.lattice), np.sqrt(0.5 / samples["sharpness"])
        return [compete(weights[0], samples["inputs"], samples["rate"], hood, radii)]

    def answers(self, weights: Weights, x: Floats) -> Floats:
        return self.lattice.positions[winners(x, weights[0])]

    def cost(self, weights: Weights) -> float:
        return quantisation_error(self.data.train.inputs, weights[0])

    def figures(self, weights: Weights, answers: Floats) -> dict[str, float]:
        x, lattice = self.data.test.inputs, self.lattice
        chosen = weights[0].take((answers @ [1, lattice.columns]).astype(int), axis=0, mode="clip")
        return {
            "distortion": float(np.square(x - chosen).sum(axis=1).mean()),
            "topographic error": lattice.topographic_error(weights[0], x),
        }

    def batch_figures(self) -> dict[str, float]:
        assert isinstance(self.model.interface, Codebook)
        weights = [self.model.interface.centres]
        return self.figures(weights, self.answers(weights, self.data.test.inputs))


def _kept(x: Floats, direction: Floats) -> float:
    """The share of the sum of squares that lies along a direction. For centred columns, that is of the variance."""
    return float(np.square(x @ direction).sum() / ((direction @ direction) * np.square(x).sum() or 1.0))


@dataclass
class Oja(Lesson[OjaCourse]):
    cost_name = "power missed"

    @property
    def interface(self) -> Quantities:
        return self.giving("component")

    @property
    def function(self) -> rules.Squash:
        return "linear"

    @property
    def rule(self) -> local.Rule:
        return local.oja

    def __post_init__(self) -> None:
        """Many like columns add up to a large output. By default the integer bits grow to hold it."""
        if "integer_bits" not in self.course.model_fields_set:
            needed = min(int(2.5 * np.sqrt(self.greatest_power)).bit_length(), self.course.bits // 2)
            self.course = self.course.model_copy(update={"integer_bits": max(needed, self.course.integer_bits)})

    @property
    def greatest_power(self) -> float:
        """The mean square of the rows along their first component."""
        x = self.data.train.inputs
        return float(np.linalg.eigvalsh(x.T @ x)[-1] / len(x))

    def _start(self) -> Floats:
        start = self.rng.normal(size=(1, self.inputs))
        return np.asarray(0.5 * start / np.linalg.norm(start))

    def prepare(self) -> tuple[str, Weights, Machine]:
        start = self._start()
        return f"Oja's rule in a neuron of {self.inputs} inputs", [start], rules.oja(self.course, start)

    def usual_rate(self) -> float:
        squares = np.square(self.data.train.inputs).sum(axis=1)
        return float(min(0.2 / squares.mean(), 2 / squares.max(), 0.05))

    def learn(self, weights: Weights, samples: Samples) -> Weights:
        x = samples["inputs"]
        return [by_rule(self.rule, weights[0], x, np.zeros(len(x)), samples["rate"], self.function)]

    def answers(self, weights: Weights, x: Floats) -> Floats:
        return FUNCTIONS[self.function].apply(x @ weights[0].T)

    def cost(self, weights: Weights) -> float:
        return 1 - _kept(self.data.train.inputs, weights[0][0])

    def figures(self, weights: Weights, answers: Floats) -> dict[str, float]:
        direction = weights[0][0]
        return {"power kept": _kept(self.data.test.inputs, direction), "length": float(np.linalg.norm(direction))}

    def batch_figures(self) -> dict[str, float]:
        assert isinstance(self.model.interface, Components)
        return {"power kept": _kept(self.data.test.inputs, self.model.interface.mixing[:, 0])}


class Hebb(Oja):
    course: HebbCourse

    @property
    def function(self) -> rules.Squash:
        return self.course.activation

    @property
    def rule(self) -> local.Rule:
        return local.forgetting_hebb(self.course.forgetting)

    def prepare(self) -> tuple[str, Weights, Machine]:
        start = self._start() / 4
        machine = rules.hebb(self.course, start, self.function, self.course.forgetting)
        return f"Hebb's rule in a {self.function} neuron of {self.inputs} inputs", [start], machine

    def usual_rate(self) -> float:
        """Hebb's weights grow without end, so all the rates together may take them only part of the way to the limit.

        Each step of a bounded neuron moves a weight by about the rate. A linear one grows by rate times its variance.
        """
        reach = 2.0 ** (self.course.integer_bits - 1)
        if self.function == "linear":
            reach = float(np.log(8 * reach) / self.greatest_power)
        return min(reach / self.falling(1, self.course.cooling).sum(), 0.5)
