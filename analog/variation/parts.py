"""The values in a circuit's record that differ from chip to chip."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosil.core.records import Floats, Record

#: Field names, and places in tuples, from the circuit down to an array.
type Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Part:
    """A table or list of like parts. Its field's name ends in the unit: ohm, f, s, a, or v for an offset."""

    path: Path
    #: One for each part, even where the design holds one for all.
    values: Floats
    is_weight: bool = False

    @property
    def unit(self) -> str:
        return str(self.path[-1]).rpartition("_")[2]

    @property
    def strongest(self) -> float:
        sizes = np.abs(self.values[self.values != 0])
        return float((sizes.min() if self.unit == "ohm" else sizes.max()) if sizes.size else 0)


def each(record: Record, count: int, *names: str, at: Path = ()) -> list[Part]:
    """Fields that stand for `count` parts each."""
    return [Part((*at, name), np.broadcast_to(getattr(record, name), count)) for name in names]


def with_values[R: Record](circuit: R, values: Mapping[Path, Any]) -> R:
    def put(whole: Any, path: Path, value: Any) -> Any:
        if not path:
            return value
        step = path[0]
        if isinstance(step, int):
            return (*whole[:step], put(whole[step], path[1:], value), *whole[step + 1 :])
        return whole.model_copy(update={step: put(getattr(whole, step), path[1:], value)})

    for path, value in values.items():
        circuit = put(circuit, path, value)
    return circuit
