"""The model that a digital design is built from: the user's own, or a shrunk one that works in other units."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from neurosil.core.errors import InputError
from neurosil.core.evaluate import Answer
from neurosil.core.interface import Classes, Memory, Unsupervised
from neurosil.core.model import Model
from neurosil.core.progress import Progress
from neurosil.core.records import pack
from neurosil.flows.dataset import Dataset, Part
from neurosil.flows.options import DigitalOptions
from neurosil.results import Shrunk

if TYPE_CHECKING:  # it brings scikit-learn
    from neurosil.algorithms.small.students import Student

MODEL_FILE = "shrunk.npz"
# The votes of more would pass the limit of a digital design's weights.
_MOST_CLASSES = 300


@dataclass(frozen=True)
class StandIn:
    model: Model
    student: Student | None = None
    record: Shrunk | None = None

    def rows(self, part: Part) -> Part:
        """The original's rows, as this model takes them."""
        return Part(self.student.reads(part.inputs), part.truth) if self.student else part

    def dataset(self, old: Dataset) -> Dataset:
        return replace(old, train=self.rows(old.train), validation=self.rows(old.validation), test=self.rows(old.test))

    def as_original(self, said: Answer) -> Answer:
        return self.student.means(said) if self.student else said

    def files(self) -> dict[str, bytes]:
        return {MODEL_FILE: pack(self.model)} if self.student else {}


def require_shrinkable(model: Model) -> None:
    if isinstance(model.interface, Memory | Unsupervised) or model.graph.in_time:
        raise InputError(
            f"--shrink takes a network that gives a class or numbers for each row alone, and a {model.network} "
            "network does not. Leave it out."
        )
    if isinstance(model.interface, Classes) and (classes := len(model.interface.labels)) > _MOST_CLASSES:
        raise InputError(f"--shrink takes at most {_MOST_CLASSES} classes, and this model has {classes:,}.")


def stand_in(model: Model, dataset: Dataset, options: DigitalOptions, seed: int, progress: Progress) -> StandIn:
    if not options.shrink:
        return StandIn(model)
    require_shrinkable(model)
    from neurosil.flows.shrinking import shrink  # slow to import

    return shrink(model, dataset, options, seed, progress)
