"""The learning blocks: each one's settings, its start, its machine, and the same rule from the float reference."""

from abc import ABC, abstractmethod
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import pairwise
from typing import Annotated, Any, ClassVar, Generic, Literal, TypeAlias, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field

from neurosil.algorithms.competitive import neighbourhoods
from neurosil.algorithms.competitive.lattice import Lattice
from neurosil.algorithms.competitive.measures import quantisation_error, winners
from neurosil.algorithms.competitive.training import Geometric, Learner
from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.radial.centres import neighbour_widths, random_centres
from neurosil.algorithms.radial.layer import RadialLayer
from neurosil.algorithms.rules import local
from neurosil.core.evaluate import Answer, answer
from neurosil.core.functions import FUNCTIONS
from neurosil.core.interface import Classes, Codebook, Components, NumberColumn, Quantities, TableInterface
from neurosil.core.model import Model
from neurosil.core.records import Floats
from neurosil.digital.learning import rules
from neurosil.digital.learning.machine import Machine
from neurosil.flows.dataset import Dataset
from neurosil.flows.scores import METRICS, score

#: A matrix for each that the machine learns, laid out as it is there.
Weights: TypeAlias = list[Floats]
#: For each vector that comes with a sample, by its name in the machine, a row per sample.
Samples: TypeAlias = Mapping[str, Floats]
Rate: TypeAlias = Annotated[float, Field(gt=0, le=1)]


def _sizes(value: Any) -> Any:
    if isinstance(value, str):
        return value.lower().replace("x", " ").replace(",", " ").split()
    return (value,) if isinstance(value, int) else value


class Course(rules.Words):
    """Training rows come in shuffled passes. The rate falls geometrically from `rate` to `cooling` times that."""

    samples: int = Field(default=2000, ge=1, le=1_000_000)
    rate: Rate | None = None
    cooling: Rate = 0.1
    #: How often the weights are read back on the way.
    checks: int = Field(default=10, ge=1)

    def batch_options(self) -> dict[str, Any]:
        """How `train` would fit the same network."""
        raise NotImplementedError


class DeltaCourse(Course):
    #: A classifier's outputs have this function too. A regressor's are linear.
    activation: rules.Squash = "tanh"

    @property
    def layers(self) -> tuple[int, ...]:
        return ()

    def batch_options(self) -> dict[str, Any]:
        return {"network": "mlp", "hidden": self.layers, "settings": {"activation": self.activation}}


class BackpropCourse(DeltaCourse):
    hidden: Annotated[
        tuple[Annotated[int, Field(ge=1, le=rules.MAX_WIDTH)], ...],
        BeforeValidator(_sizes),
        Field(min_length=1, max_length=8),
    ] = (8,)

    @property
    def layers(self) -> tuple[int, ...]:
        return self.hidden


class RadialCourse(Course):
    units: int = Field(default=16, ge=1, le=rules.MAX_WIDTH)
    width: float | None = Field(default=None, ge=1e-3, le=1e3)
    centre_rate: float = Field(default=0.05, ge=0, le=1)

    def batch_options(self) -> dict[str, Any]:
        return {"network": "rbf", "hidden": self.units}


class KohonenCourse(Course):
    lanes: Literal[1, 2, 4, 8, 16, 32, 64] = 8
    shape: Annotated[
        tuple[Annotated[int, Field(ge=1, le=rules.MAX_SIDE)], ...],
        BeforeValidator(_sizes),
        Field(min_length=1, max_length=2),
    ] = (6, 6)
    #: The radius falls geometrically to this, from half the longer side.
    final_radius: float = Field(default=0.5, ge=0.1, le=rules.MAX_SIDE)

    def batch_options(self) -> dict[str, Any]:
        return {"network": "som", "settings": {"shape": self.shape}}


class OjaCourse(Course):
    def batch_options(self) -> dict[str, Any]:
        return {"network": "pca", "settings": {"n_components": 1}}


class HebbCourse(OjaCourse):
    activation: rules.Squash = "tanh"
    forgetting: float = Field(default=0.0, ge=0, le=1)


C = TypeVar("C", bound=Course)


@dataclass
class Lesson(ABC, Generic[C]):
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

    def _giving(self, *names: str) -> Quantities:
        shared = {name: getattr(self.model.interface, name) for name in TableInterface.model_fields}
        return Quantities(**shared, targets=tuple(NumberColumn(name=name) for name in names))


def _with_ones(x: Floats) -> Floats:
    return np.column_stack([x, np.ones(len(x))])


def _by_rule(rule: local.Rule, weights: Floats, x: Floats, d: Floats, rates: Floats, function: str) -> Floats:
    f = Activation.of(function)
    for row, target, rate in zip(x, d, rates, strict=True):
        u = weights @ row
        weights = weights + rate * rule(local.Presentation(weights, row, u, f(u), target, f))
    return weights


def _compete(centres: Floats, x: Floats, rates: Floats, hood: neighbourhoods.Neighbourhood, radii: Floats) -> Floats:
    def given(values: Floats) -> Any:
        return lambda done: values[np.rint(done * len(x)).astype(int), 0]

    learner = Learner(centres.copy(), hood, given(rates), given(radii), len(x))
    learner.present(x)
    return learner.weights


class Supervised(Lesson[C]):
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
        rules.require_size(shapes := [(neurons, inputs + 1) for inputs, neurons in pairwise(sizes)])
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
            return [_by_rule(local.delta, weights[0], _with_ones(x), d, rates, self.output_function)]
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
        centres, outputs = random_centres(self.data.train.inputs, self.course.units, self.rng), self.targets.shape[1]
        rules.require_size([(len(centres), self.inputs), (outputs, len(centres) + 1)])
        self.width = self.course.width or float(np.median(neighbour_widths(centres, 2)))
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
            readout = _by_rule(local.widrow_hoff, readout, self._units(centres, x), d, rate, "linear")
            centres = _compete(centres, x, pull, neighbourhoods.winner_alone, pull)
        return [centres, readout]

    def answers(self, weights: Weights, x: Floats) -> Floats:
        return self._units(weights[0], x) @ weights[1].T


class Kohonen(Lesson[KohonenCourse]):
    cost_name = "distortion"

    @property
    def interface(self) -> Quantities:
        return self._giving("column", "row")

    @property
    def lattice(self) -> Lattice:
        return Lattice(*(1, *self.course.shape)[-2:])

    def prepare(self) -> tuple[str, Weights, Machine]:
        """The units start in a tangle, near the middle of the data."""
        lattice, x = self.lattice, self.data.train.inputs
        rules.require_size([(len(lattice), self.inputs)])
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
        return [_compete(weights[0], samples["inputs"], samples["rate"], hood, radii)]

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


class Oja(Lesson[OjaCourse]):
    cost_name = "power missed"

    @property
    def interface(self) -> Quantities:
        return self._giving("component")

    @property
    def function(self) -> rules.Squash:
        return "linear"

    @property
    def rule(self) -> local.Rule:
        return local.oja

    def _start(self) -> Floats:
        rules.require_size([(1, self.inputs)])
        start = self.rng.normal(size=(1, self.inputs))
        return np.asarray(0.5 * start / np.linalg.norm(start))

    def prepare(self) -> tuple[str, Weights, Machine]:
        start = self._start()
        return f"Oja's rule in a neuron of {self.inputs} inputs", [start], rules.oja(self.course, start)

    def usual_rate(self) -> float:
        squares = np.square(self.data.train.inputs).sum(axis=1)
        return float(min(0.1 / squares.mean(), 1 / squares.max(), 0.5))

    def learn(self, weights: Weights, samples: Samples) -> Weights:
        x = samples["inputs"]
        return [_by_rule(self.rule, weights[0], x, np.zeros(len(x)), samples["rate"], self.function)]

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
            x = self.data.train.inputs
            reach = float(np.log(8 * reach) * len(x) / np.linalg.norm(x, 2) ** 2)
        return min(reach / self.falling(1, self.course.cooling).sum(), 0.5)


LESSONS: dict[str, tuple[type[Course], type[Lesson[Any]]]] = {
    "backprop": (BackpropCourse, Layered),
    "delta": (DeltaCourse, Layered),
    "rbf": (RadialCourse, Radial),
    "kohonen": (KohonenCourse, Kohonen),
    "hebb": (HebbCourse, Hebb),
    "oja": (OjaCourse, Oja),
}
