"""Checks of estimators' settings, with messages that name the setting."""

import math
from collections.abc import Collection
from numbers import Integral, Real

from neurosil.core.errors import InputError


def check_choice(name: str, value: object, choices: Collection[str]) -> None:
    if not isinstance(value, str) or value not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {value!r}.")


def check_count(name: str, value: object, least: int = 1) -> None:
    if not isinstance(value, Integral) or isinstance(value, bool) or int(value) < least:
        raise InputError(f"{name} must be a whole number of at least {least}, not {value!r}.")


def check_positive(name: str, value: object, *, or_zero: bool = False) -> None:
    if not isinstance(value, Real) or not (0 < float(value) < math.inf or (or_zero and value == 0)):
        raise InputError(f"{name} must be a {'number of at least 0' if or_zero else 'positive number'}, not {value!r}.")


def check_flag(name: str, value: object) -> None:
    if value not in (True, False):
        raise InputError(f"{name} must be true or false, not {value!r}.")


def check_share(name: str, value: object) -> None:
    if not isinstance(value, Real) or not 0 <= float(value) < 1:
        raise InputError(f"{name} must be at least 0 and under 1, not {value!r}.")
