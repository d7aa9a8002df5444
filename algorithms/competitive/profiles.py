"""Forecasting the shape of a day's load from a map of past days."""

from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.cluster.hierarchy import cut_tree, ward
from sklearn.base import clone

from neurosil.algorithms.applications.load import Times
from neurosil.algorithms.competitive.estimators import KohonenMap
from neurosil.algorithms.settings import check_count
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

DAY_KINDS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday", "holiday")
_DAY_S = 86_400


def whole_days(
    load: ArrayLike, start: str | np.datetime64, first_hour: int = 4, per_day: int = 24
) -> tuple[Floats, Times]:
    """Cut a series that begins at `start` into a row for each whole day from `first_hour` on, and give their dates."""
    check_count("per_day", per_day, 2)
    check_count("first_hour", first_hour, 0)
    values, since = np.asarray(load, float), np.asarray(start, "datetime64[s]") - np.timedelta64(first_hour, "h")
    skipped = -(-(-int(since.astype(np.int64)) % _DAY_S) * per_day // _DAY_S)
    count = (values.size - skipped) // per_day
    if values.ndim != 1 or count < 1 or not np.isfinite(values).all():
        raise InputError(f"The load must be a series of finite values that holds a whole day from {first_hour}:00 on.")
    first = (since + np.timedelta64(-(-skipped * _DAY_S // per_day), "s")).astype("datetime64[D]")
    return values[skipped : skipped + count * per_day].reshape(count, -1), first + np.arange(count).astype(
        "timedelta64[D]"
    )


def load_profiles(days: Floats) -> tuple[Floats, Floats, Floats]:
    """p = (P - Pm) / sigma for each day, then its mean Pm and standard deviation sigma. A flat day gives zeros."""
    means, deviations = days.mean(axis=1), np.where(np.ptp(days, axis=1) > 0, days.std(axis=1), 0.0)
    return (
        (days - means[:, np.newaxis]) / np.where(deviations > 0, deviations, np.inf)[:, np.newaxis],
        means,
        deviations,
    )


def day_types(dates: ArrayLike, holidays: Collection[str] = ()) -> tuple[Ints, Ints]:
    """Each date's month, from 0, and its index in `DAY_KINDS`."""
    days = np.atleast_1d(np.asarray(dates, "datetime64[D]"))
    kinds = np.where(np.isin(days, np.array(list(holidays), "datetime64[D]")), 7, (days.astype(int) + 3) % 7)
    return days.astype("datetime64[M]").astype(int) % 12, kinds


@dataclass
class ProfileForecaster:
    """A day's profile is the mean of the units that won past days of its month and kind: sum k_i W_i / sum k_i.

    A type with no past day falls back on that kind of day in any month, then for a holiday on Sundays, then on all.
    per_day: values in a day, 48 for half-hours. first_hour: when a day starts; the load should be steady then.
    Learned: `map_`, and `counts_` by month, kind of day and unit.
    """

    network: KohonenMap = field(default_factory=lambda: KohonenMap((10, 10), standardise=False))
    holidays: Collection[str] = ()
    first_hour: int = 4
    per_day: int = 24

    def fit(self, load: ArrayLike, start: str | np.datetime64) -> Self:
        days, dates = whole_days(load, start, self.first_hour, self.per_day)
        self.map_: KohonenMap = clone(self.network).fit(load_profiles(days)[0])
        self.counts_ = np.zeros((12, len(DAY_KINDS), len(self.map_.weights_)), int)
        np.add.at(self.counts_, (*day_types(dates, self.holidays), self.map_.labels_), 1)
        return self

    def profiles(self, dates: ArrayLike) -> Floats:
        months, kinds = day_types(dates, self.holidays)
        counts, by_kind = self.counts_[months, kinds], self.counts_.sum(axis=0)
        for wider in (by_kind[kinds], by_kind[np.minimum(kinds, 6)], by_kind.sum(axis=0)):
            counts = np.where(counts.any(axis=1, keepdims=True), counts, wider)
        return counts @ self.map_.cluster_centers_ / counts.sum(axis=1, keepdims=True)

    def predict(self, dates: ArrayLike, means: ArrayLike, deviations: ArrayLike) -> Floats:
        """P = sigma p + Pm: a row for each date, from `first_hour` on. Pm and sigma need a forecast of their own."""
        return np.reshape(deviations, (-1, 1)) * self.profiles(dates) + np.reshape(means, (-1, 1))

    def regions(self, count: int = 12) -> Ints:
        """Each unit's region, after Ward's merging of those with the closest weights."""
        check_count("count", count)
        weights = self.map_.weights_
        return cut_tree(ward(weights), count)[:, 0] if count < len(weights) else np.arange(len(weights))

    def to_graph(self) -> Graph:
        """From a day's profile to its class."""
        return self.map_.to_graph()
