"""TSPLIB: travelling-salesman problems and tours (G. Reinelt, TSPLIB 95)."""

import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from os import PathLike

import numpy as np
from scipy.spatial.distance import cdist

from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Ints
from neurosil.files.cells import LARGEST_NUMBER
from neurosil.files.source import Source, as_source
from neurosil.files.text import read_text

MAX_CITIES = 5_000
_KEY = re.compile(r"[ \t]*([A-Za-z_]+)[ \t]*(:?)(.*)")


def _nearest(lengths: Floats) -> Floats:
    return np.floor(lengths + 0.5)


def _on_the_globe(places: Floats) -> Floats:
    """Coordinates are degrees.minutes. The standard fixes these values of pi and of the Earth's radius."""
    degrees = np.trunc(places)
    latitude, longitude = (3.141592 * (degrees + 5 * (places - degrees) / 3) / 180).T
    across = np.cos(np.subtract.outer(longitude, longitude))
    near, far = np.cos(np.subtract.outer(latitude, latitude)), np.cos(np.add.outer(latitude, latitude))
    cosine = np.clip(((1 + across) * near - (1 - across) * far) / 2, -1, 1)
    return np.asarray(np.floor(6378.388 * np.arccos(cosine) + 1) * ~np.eye(len(places), dtype=bool))


_METRICS: dict[str, Callable[[Floats], Floats]] = {
    "EUC": lambda places: _nearest(cdist(places, places)),
    "MAN": lambda places: _nearest(cdist(places, places, "cityblock")),
    "MAX": lambda places: _nearest(cdist(places, places, "chebyshev")),
    "CEIL": lambda places: np.ceil(cdist(places, places)),
    "ATT": lambda places: np.ceil(np.sqrt(cdist(places, places, "sqeuclidean") / 10)),
    "GEO": _on_the_globe,
}


@dataclass(frozen=True)
class Cities:
    name: str
    #: A row for each city. A file that lists its distances may have none, or only some to draw by.
    coordinates: Floats | None
    metric: str
    listed: Floats | None = None

    @cached_property
    def distances(self) -> Floats:
        """Rounded as the standard says, so that a tour has its published length."""
        if self.listed is not None:
            return self.listed
        assert self.coordinates is not None
        return _METRICS[self.metric](self.coordinates)


def _read(source: Source) -> tuple[dict[str, str], dict[str, Floats], int]:
    """The header's entries, the numbers of each section, and the number of cities if it is stated."""
    header: dict[str, str] = {}
    sections: dict[str, list[Floats]] = {}
    numbers = None
    for number, line in enumerate(read_text(source).split("\n"), start=1):
        key = _KEY.match(line)
        if key and key[1].upper() == "EOF":
            break
        if key and key[1].upper().endswith("_SECTION"):
            numbers, line = sections.setdefault(key[1].upper(), [np.zeros(0)]), key[3]
        elif key and key[2]:
            header[key[1].upper()], numbers, line = key[3].strip(), None, ""
            if (size := header.get("DIMENSION", "1")).isdecimal() and (len(size) > 9 or int(size) > MAX_CITIES):
                raise InputError(f"{source} has {size[:20]} cities, and the limit is {MAX_CITIES:,}.")
        try:
            values = np.array(line.split(), float)
        except ValueError:
            values = np.array([np.nan])
        if not (np.abs(values) <= LARGEST_NUMBER).all() or (len(values) and numbers is None):
            raise InputError(
                f"{source}, line {number}: expected KEY : VALUE or a section's numbers, not {line[:40]!r}."
            )
        if numbers is not None:
            numbers.append(values)
    size = header.get("DIMENSION", "")
    return (
        header,
        {name: np.concatenate(parts) for name, parts in sections.items()},
        int(size) if size.isdecimal() else 0,
    )


def read_tsplib(path: str | PathLike[str]) -> Cities:
    source = as_source(path)
    header, sections, count = _read(source)
    kind, weights = header.get("TYPE", "TSP").upper(), header.get("EDGE_WEIGHT_TYPE", "").upper()
    if kind.split()[:1] not in (["TSP"], ["ATSP"]) or count < 2:
        raise InputError(f"{source} is not a travelling-salesman problem: it needs TYPE : TSP and a DIMENSION.")
    metric, name = weights.removesuffix("_2D").removesuffix("_3D"), header.get("NAME", "")
    places = sections.get("NODE_COORD_SECTION", sections.get("DISPLAY_DATA_SECTION"))
    if places is not None:
        width = 4 if weights.endswith("_3D") and metric != "GEO" else 3
        if len(places) != count * width or not np.array_equal(np.sort(places[::width]), np.arange(1, count + 1)):
            raise InputError(f"{source} must list each of its {count} cities once, with {width - 1} coordinates.")
        places = places.reshape(count, width)[np.argsort(places[::width]), 1:]
    if metric == "EXPLICIT":
        layout = header.get("EDGE_WEIGHT_FORMAT", "").upper()
        return Cities(
            name, places, metric, _matrix(source, sections.get("EDGE_WEIGHT_SECTION", np.zeros(0)), layout, count)
        )
    if metric not in _METRICS:
        raise InputError(
            f"{source}: EDGE_WEIGHT_TYPE {weights!r} is not read. These are: {', '.join(_METRICS)}, EXPLICIT."
        )
    if places is None:
        raise InputError(f"{source} has no NODE_COORD_SECTION.")
    return Cities(name, places, metric)


def _matrix(source: Source, values: Floats, layout: str, count: int) -> Floats:
    if not (form := re.fullmatch("FULL_MATRIX|(UPPER|LOWER)(_DIAG)?_(ROW|COL)", layout)):
        raise InputError(f"{source}: EDGE_WEIGHT_FORMAT {layout!r} is not read.")
    given = np.ones((count, count), bool)
    if form[1]:  # one triangle by columns is the other by rows
        given = np.triu(given, 0 if form[2] else 1)
        given = given if (form[1] == "UPPER") == (form[3] == "ROW") else given.T
    if len(values) != given.sum():
        raise InputError(
            f"{source} lists {len(values)} distances, where {layout} for {count} cities has {given.sum()}."
        )
    matrix = np.zeros((count, count))
    matrix[given] = values
    matrix = np.where(given, matrix, matrix.T)
    np.fill_diagonal(matrix, 0)  # some files put a huge number there
    return matrix


def read_tour(path: str | PathLike[str]) -> Ints:
    """The cities of the file's first tour, numbered from 0."""
    source = as_source(path)
    _, sections, count = _read(source)
    numbers = sections.get("TOUR_SECTION", np.zeros(0))
    tour = numbers[: np.argmax(np.append(numbers, -1) == -1)]
    if not len(tour) or not np.array_equal(np.sort(tour), np.arange(1, (count or len(tour)) + 1)):
        raise InputError(f"{source} has no TOUR_SECTION that visits each city once.")
    return tour.astype(np.int64) - 1
