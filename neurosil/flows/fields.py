"""Types of options that may be given in several forms."""

from functools import partial
from typing import Annotated, Any

from pydantic import AfterValidator, BeforeValidator, PlainValidator

from neurosil.files.cells import LARGEST_NUMBER
from neurosil.files.source import Source, as_source


def _several(value: Any) -> Any:
    return (value,) if isinstance(value, str | int | float) else value


def _ends(value: Any) -> Any:
    return value.replace("..", " ").replace(",", " ").replace(":", " ").split() if isinstance(value, str) else value


def _rising(ends: tuple[float, ...]) -> tuple[float, ...]:
    if len(ends) != 2 or not -LARGEST_NUMBER < ends[0] < ends[1] < LARGEST_NUMBER:
        raise ValueError("it should be LOW,HIGH")
    return ends


type OtherRows = Annotated[Source, PlainValidator(partial(as_source, name="the test data"))]
type Columns = Annotated[tuple[str | int, ...], BeforeValidator(_several)]
type Markers = Annotated[tuple[str, ...], BeforeValidator(lambda given: [str(v).strip() for v in _several(given)])]
type Interval = Annotated[tuple[float, ...], BeforeValidator(_ends), AfterValidator(_rising)]
