"""The lessons that have targets: the delta rule, back-propagation and the radial network."""

from typing import Any

import numpy as np
from sklearn.cluster import kmeans_plusplus

from neurosil.algorithms.competitive import neighbourhoods
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.radial.centres import neighbour_widths
from neurosil.algorithms.radial.layer import RadialLayer
from neurosil.algorithms.rules import local
from neurosil.core.evaluate import Answer, answer
from neurosil.core.functions import FUNCTIONS
from neurosil.core.interface import Classes, Quantities
from neurosil.core.records import Floats
from neurosil.digital.learning import rules
from neurosil.digital.learning.machine import Machine
from neurosil.flows.on_chip.courses import Course, DeltaCourse, RadialCourse
from neurosil.flows.on_chip.lesson import Lesson, Samples, Weights, by_rule, compete
from neurosil.flows.scores import METRICS, score


def _with_ones(x: Floats) -> Floats:
    return np.column_stack([x, np.ones(len(x))])


class Supervised[C: Course](Lesson[C]):
    cost_name = "mean squared error"

    @property
    def interface(self) -> Classes | Quantities:
        assert isinstance(self.model.interface, Classes | Quantities)
        return self.model.interface

    @property
    def output_function(self) -> rules.Squash:
        return "linear"

    @property
    def targets(self) -> Floats:
        """Of the training rows. A class is the ends of the output's range."""
        interface, truth = self.interface, self.data.train.truth
        assert truth is not None
        if isinstance(interface, Quantities):
            return np.asarray((truth - [t.offset for t in interface.targets]) / [t.scale for t in interface.targets])
        low, high = FUNCTIONS[self.output_function].limits or (0.0, 1.0)
        return np.where(truth[:, np.newaxis] == np.arange(len(interface.labels)), high, low)

    def samples(self, order: Any) -> dict[str, Floats]:
        return {**super().samples(order), "targets": self.targets[order]}

    def cost(self, weights: Weights) -> float:
        return float(np.square(self.answers(weights, self.data.train.inputs) - self.targets).mean())

    def _scored(self, given: Answer) -> dict[str, float]:
        found = score(self.interface, given, self.data.test.truth)
        assert found is not None
        return {METRICS[self.interface.task]: found}

    def figures(self, weights: Weights, answers: Floats) -> dict[str, float]:
        return self._scored(Answer(answers, answers.argmax(axis=1)))

    def batch_figures(self) -> dict[str, float]:
        return self._scored(answer(self.model.graph, self.data.test.inputs))


class Layered(Supervised[DeltaCourse]):
    @property
    def output_function(self) -> rules.Squash:
        return self.course.activation if isinstance(self.interface, Classes) else "linear"

    def prepare(self) -> tuple[str, Weights, Machine]:
        hidden = self.course.layers
        sizes = (self.inputs, *hidden, self.targets.shape[1])
        shapes = self.course.shapes(sizes[0], sizes[-1])
        self.blank = Network.layered(sizes, self.course.activation, self.output_function)
        start = [self.rng.uniform(-1, 1, shape) / np.sqrt(shape[1]) for shape in shapes]
        functions = [*(self.course.activation for _ in hidden), self.output_function]
        title = f"{'back-propagation' if hidden else 'delta rule'} in a {'-'.join(map(str, sizes))} network"
        return title, start, rules.back_propagation(self.course, start, functions)

    def usual_rate(self) -> float:
        """A linear neuron is stable below 2 / |x|**2. One that levels off cannot run away, and takes larger steps."""
        square = max([np.square(self.data.train.inputs).sum(axis=1).mean(), *self.course.layers]) + 1
        if self.output_function == "linear":
            return float(0.5 / square)
        return float(min((0.25 if self.output_function == "tanh" else 4.0) / np.sqrt(square), 0.99))

    def _network(self, weights: Weights) -> Network:
        return self.blank.with_layers(np.roll(matrix, 1, axis=1) for matrix in weights)

    def learn(self, weights: Weights, samples: Samples) -> Weights:
        x, d, rates = samples["inputs"], samples["targets"], samples["rate"]
        if len(weights) == 1:
            return [by_rule(local.delta, weights[0], _with_ones(x), d, rates, self.output_function)]
        network, flat = self.blank, self._network(weights).weights
        for row, target, rate in zip(x[..., np.newaxis], d[..., np.newaxis], rates, strict=True):
            signals = network.forward(row, flat)
            deltas = network.backward(signals, {len(weights): signals.outputs[-1] - target})
            flat = flat - rate * network.link_sums(deltas, signals.inputs)
        return [np.roll(matrix, -1, axis=1) for matrix in network.layers(flat)]

    def answers(self, weights: Weights, x: Floats) -> Floats:
        return self._network(weights)(x)


class Radial(Supervised[RadialCourse]):
    def prepare(self) -> tuple[str, Weights, Machine]:
        """The centres start on rows that lie well apart, since only a winner moves."""
        rows, outputs = np.unique(self.data.train.inputs, axis=0), self.targets.shape[1]
        seed = int(self.rng.integers(2**31))
        centres = kmeans_plusplus(rows, min(self.course.units, len(rows)), random_state=seed)[0]
        self.width = self.course.width or 0.75 * float(np.median(neighbour_widths(centres)))
        self.centres, readout = centres, np.zeros((outputs, len(centres) + 1))
        title = f"radial network of {len(centres)} Gaussians of width {self.width:.3g}"
        return title, [centres, readout], rules.radial(self.course, centres, self.width, readout)

    def _units(self, centres: Floats, x: Floats) -> Floats:
        return _with_ones(RadialLayer.of(centres, self.width)(x))

    def usual_rate(self) -> float:
        return float(0.99 / np.square(self._units(self.centres, self.data.train.inputs)).sum(axis=1).max())

    def samples(self, order: Any) -> dict[str, Floats]:
        return {**super().samples(order), "centre_rate": self.course.centre_rate * self.falling(1, self.course.cooling)}

    def learn(self, weights: Weights, samples: Samples) -> Weights:
        centres, readout = weights
        for k in range(len(samples["inputs"])):
            x, d, rate, pull = (samples[name][k : k + 1] for name in ("inputs", "targets", "rate", "centre_rate"))
            readout = by_rule(local.widrow_hoff, readout, self._units(centres, x), d, rate, "linear")
            centres = compete(centres, x, pull, neighbourhoods.winner_alone, pull)
        return [centres, readout]

    def answers(self, weights: Weights, x: Floats) -> Floats:
        return np.asarray(self._units(weights[0], x) @ weights[1].T)
