"""The settings of each learning block."""

from abc import abstractmethod
from itertools import pairwise
from math import prod
from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field

from neurosil.digital.learning import rules

type Rate = Annotated[float, Field(gt=0, le=1)]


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

    @abstractmethod
    def batch_options(self) -> dict[str, Any]:
        """How `train` would fit the same network."""

    @abstractmethod
    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        """Of the matrices that it learns."""


class DeltaCourse(Course):
    #: A classifier's outputs have this function too. A regressor's are linear.
    activation: rules.Squash = "tanh"

    @property
    def layers(self) -> tuple[int, ...]:
        return ()

    def batch_options(self) -> dict[str, Any]:
        return {"network": "mlp", "hidden": self.layers, "settings": {"activation": self.activation}}

    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        return [(neurons, before + 1) for before, neurons in pairwise((inputs, *self.layers, outputs))]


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

    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        return [(self.units, inputs), (outputs, self.units + 1)]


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

    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        return [(prod(self.shape), inputs)]


class OjaCourse(Course):
    def batch_options(self) -> dict[str, Any]:
        return {"network": "pca", "settings": {"n_components": 1}}

    def shapes(self, inputs: int, outputs: int) -> list[tuple[int, int]]:
        return [(1, inputs)]


class HebbCourse(OjaCourse):
    activation: rules.Squash = "tanh"
    forgetting: float = Field(default=0.0, ge=0, le=1)
