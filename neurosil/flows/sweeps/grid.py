"""From a sweep's options to its points, all checked before any work starts."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice, product
from typing import Any, Literal

from neurosil.analog.variation.chips import Imperfections
from neurosil.core.errors import InputError
from neurosil.core.progress import Progress
from neurosil.core.records import Record
from neurosil.flows.estimators import has_setting
from neurosil.flows.options import NETWORKS, SEQUENCE_NETWORKS, AnalogOptions, DigitalOptions, TrainOptions, checked

type Choice = dict[str, Any]
type Axes = Mapping[str, list[Any]]

MAX_POINTS = 10_000
TOLERANCES = ("mismatch", "offset", "drift", "stuck")
_CROSSBAR = ("tile", "wire_ohm", "converter_bits")
_OF_BACKEND = {
    "digital": ("arch", "array", "batch", "neurons", "bits", "max_loss"),
    "analog": ("circuit", "level", "series", *_CROSSBAR, *TOLERANCES),
}
AXES = ("network", "hidden", "settings", *_OF_BACKEND["digital"], *_OF_BACKEND["analog"])
_DEFAULT_HIDDEN = [(4,), (8,), (16,)]
_DEFAULT_GRID: dict[str, Axes] = {
    "digital": {"arch": ["serial", "systolic", "unrolled"], "bits": [4, 6, 8]},
    "analog": {"mismatch": [1, 5]},
}


@dataclass(frozen=True)
class Hardware:
    backend: Literal["digital", "analog"]
    #: Options of `compare`, and the imperfections that `simulate` gives its chips.
    options: Choice
    tolerances: Choice


@dataclass(frozen=True)
class Grid:
    """Every network is built in every kind of hardware."""

    networks: list[Choice]
    hardware: list[Hardware]


def _too_many() -> InputError:
    return InputError(f"This sweep has more than {MAX_POINTS:,} points, which is the limit. Give fewer values.")


def _within_limit(items: Iterable[Any]) -> list[Any]:
    if len(taken := list(islice(items, MAX_POINTS + 1))) > MAX_POINTS:
        raise _too_many()
    return taken


def _distinct(items: Iterable[Any]) -> list[Any]:
    return list({repr(item): item for item in items}.values())


def _each(given: Any) -> Iterable[Any]:
    return given if isinstance(given, Iterable) and not isinstance(given, str | Mapping) else [given]


def _values(name: str, given: Any) -> Iterator[Any]:
    """One value or several. A text may hold several, between commas, and runs of whole numbers such as 4-8."""
    for item in _each(given):
        if name == "hidden":  # its commas part the layers of one network
            yield item.replace(",", " ").split() if isinstance(item, str) else list(_each(item))
        elif isinstance(item, str) and name != "settings":
            for word in filter(None, map(str.strip, item.lower().split(","))):
                run = re.fullmatch(r"([0-9]{1,9})\s*(?:-|\.\.)\s*([0-9]{1,9})", word)
                ends = sorted(map(int, run.groups())) if run else None
                yield from range(ends[0], ends[1] + 1) if ends else [None if word == "none" else word]
        else:
            yield item


def _combinations(axes: Axes, *names: str) -> Iterator[Choice]:
    for values in product(*(axes.get(name, [None]) for name in names)):
        yield {name: value for name, value in zip(names, values, strict=True) if value is not None}


def _spelled(kind: type[Record], choice: Choice) -> Choice:
    """With its values checked, and in their own types."""
    record = checked(kind, choice)
    return {name: getattr(record, name) for name in choice}


def _kinds(axes: Axes, name: str, owned: Mapping[str, Sequence[str]]) -> list[Any]:
    """The values of the axis `name`. An option that one of them owns implies it, and must not be left without it."""
    needed = {kind: option for kind, options in owned.items() for option in options if option in axes}
    kinds = axes.get(name) or list(needed) or [None]
    for kind in needed.keys() - set(map(str, kinds)):
        raise InputError(f"--{needed[kind].replace('_', '-')} needs {kind} among the values of --{name}.")
    return kinds


def _digital(axes: Axes) -> Iterator[Hardware]:
    owned = {"serial": ["neurons"], "systolic": ["array", "batch"]}
    words = [{name: value} for name in ("bits", "max_loss") for value in axes.get(name, ()) if value is not None]
    for arch in _kinds(axes, "arch", owned):
        for engine in _combinations({**axes, "arch": [arch]}, "arch", *owned.get(str(arch), ())):
            yield from (Hardware("digital", _spelled(DigitalOptions, engine | word), {}) for word in words or [{}])


def _analog(axes: Axes) -> Iterator[Hardware]:
    circuits = _kinds(axes, "circuit", {"crossbar": _CROSSBAR})
    for base in _combinations({**axes, "circuit": circuits}, "circuit", "level"):
        if base.get("level") == "transistor":  # it has no twin, so its parts are neither rounded nor varied
            yield Hardware("analog", _spelled(AnalogOptions, base), {})
            continue
        for more in _combinations(axes, "series", *_CROSSBAR * (base.get("circuit") == "crossbar")):
            for spread in _combinations(axes, *TOLERANCES):
                tolerances = _spelled(Imperfections, spread or {"mismatch": 1})
                yield Hardware("analog", _spelled(AnalogOptions, base | more), tolerances)


def _require_one_task(names: Sequence[str]) -> None:
    if not set.intersection(*(set(NETWORKS[name]) for name in names)):
        raise InputError(f"The networks {', '.join(names)} have no task in common, so sweep them apart.")
    if len({name in SEQUENCE_NETWORKS for name in names}) > 1:
        raise InputError(f"Of {', '.join(names)}, some split the rows by time and some by lot, so sweep them apart.")


def _networks(axes: Axes) -> Iterator[Choice]:
    names = [checked(TrainOptions, {"network": name}).network for name in axes.get("network", [None])]
    _require_one_task(names)
    settings = [checked(TrainOptions, {"settings": each}).settings for each in axes.get("settings", [{}])]
    keys = {key for each in settings for key in each} | (axes.keys() & {"hidden"})
    # A setting goes to the networks that have it. One that none has goes to all, to be refused by name.
    owners = {key: [name for name in names if len(names) > 1 and has_setting(name, key)] or names for key in keys}
    for name in names:
        own = _distinct({key: value for key, value in each.items() if name in owners[key]} for each in settings)
        sizes = axes["hidden"] if name in owners.get("hidden", ()) else [None]
        for choice in _combinations(
            {"hidden": sizes, "settings": [each or None for each in own]}, "hidden", "settings"
        ):
            yield _spelled(TrainOptions, {"network": name, **choice})


def make_grid(given: Mapping[str, Any], backends: Sequence[str] | None, progress: Progress, *, trains: bool) -> Grid:
    """`given` has the values of some of the `AXES`. With no `backends`, they are those that it speaks of, or both."""
    axes = {name: _distinct(_within_limit(_values(name, values))) for name, values in given.items()}
    for name in (name for name, values in axes.items() if not values):
        raise InputError(f"--{name.replace('_', '-')} has no value.")
    if len(sizes := axes.get("hidden", [])) == 1 and len(sizes[0]) > 1:
        progress.note(f"--hidden {','.join(map(str, sizes[0]))} is one network. For several sizes, repeat --hidden.")
    named = {backend: name for backend, names in _OF_BACKEND.items() for name in names if name in axes}
    backends = backends or list(named) or list(_OF_BACKEND)
    for backend in named.keys() - set(backends):
        raise InputError(f"--{named[backend].replace('_', '-')} is for {backend} designs, which --on leaves out.")
    hardware = list[Hardware]()
    for backend, choices in (("digital", _digital), ("analog", _analog)):
        if backend in backends:
            hardware += _within_limit(choices(axes if backend in named else _DEFAULT_GRID[backend]))
    if trains:
        networks = _within_limit(_networks(axes or {"hidden": _DEFAULT_HIDDEN}))
    elif lost := sorted(axes.keys() & {"network", "hidden", "settings"}):
        raise InputError(f"--model gives a trained network, so the option {lost[0]!r} cannot apply.")
    else:
        networks = [{}]
    grid = Grid(_distinct(networks), _distinct(hardware))
    if len(grid.networks) * len(grid.hardware) > MAX_POINTS:
        raise _too_many()
    return grid
