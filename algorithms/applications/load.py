"""Forecasting an hourly load, one hour ahead."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from sklearn.base import clone

from neurosil.algorithms.feedforward.mlp import MLPRegressor
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

Times = NDArray[np.datetime64]


def mape(actual: ArrayLike, predicted: ArrayLike) -> float:
    """(100 / n) sum |y - p| / |y|."""
    y = np.asarray(actual, float)
    if not y.all():
        raise InputError(f"A percentage error needs values that are not zero, but value {np.argmin(y != 0) + 1} is.")
    return float(100 * np.abs((y - predicted) / y).mean())


def day_code(times: ArrayLike, bits: int = 2, holidays: Collection[str] = ()) -> Floats:
    """Two bits: Saturday 00, Sunday 01, Monday 10, Tuesday to Friday 11. One bit: 1 on working days.

    A holiday is a Sunday.
    """
    days = np.asarray(times, "datetime64[D]")
    weekday = np.where(np.isin(days, np.array(list(holidays), "datetime64[D]")), 6, (days.astype(int) + 3) % 7)
    return np.array([[1, 0], *[[1, 1]] * 4, [0, 0], [0, 1]], float)[weekday, :bits]


def load_lags(days: int = 3, hours: int = 1) -> Ints:
    """How many hours back each input lies: the last `hours`, and on each of `days` the same hour and
    those before it.
    """
    return np.array([24 * day + back for day in range(days + 1) for back in range(hours + 1)][1:])


def choose_days(
    load: ArrayLike, start: str | np.datetime64, per_season: int = 40, half_life_days: float = 365, seed: int = 0
) -> Times:
    """Days to train on: some from each season, recent ones more likely,
    and none whose hourly jumps are far out of line.
    """
    values = np.asarray(load, float)
    days, day_of = np.unique(_times(start, len(values))[1:].astype("datetime64[D]"), return_inverse=True)
    jumps = np.zeros(len(days))
    np.maximum.at(jumps, day_of, np.abs(np.diff(values)))
    usual = jumps <= 3 * np.median(jumps)
    seasons, rng = (days.astype("datetime64[M]").astype(int) + 1) % 12 // 3, np.random.default_rng(seed)
    # Sorting by log weight plus Gumbel noise draws without replacement.
    order = np.argsort(-(np.arange(len(days)) * np.log(2) / half_life_days + rng.gumbel(size=len(days))))
    return np.sort(np.concatenate([days[order][(usual & (seasons == s))[order]][:per_season] for s in range(4)]))


def _times(start: str | np.datetime64, count: int) -> Times:
    return np.asarray(start, "datetime64[h]") + np.arange(count).astype("timedelta64[h]")


@dataclass
class LoadForecaster:
    """An MLP from the `day_code` and the loads at the `load_lags` to the next hour's load.

    A series is one value per hour from the time `start`. Inputs are the last load and the others' differences from
    it, and the output is the change: the same information, but well conditioned.

    hidden: layer sizes to try. With several, the last fifth of the training rows picks one.
    Learned: `mlp_`.
    """

    hidden: Sequence[Sequence[int]] = ((15, 10),)
    days: int = 3
    hours: int = 1
    code_bits: int = 2
    holidays: Collection[str] = ()
    mlp: MLPRegressor = field(default_factory=lambda: MLPRegressor(weight_decay=0.1, max_iter=300, trainer="lbfgs"))

    def features(self, load: ArrayLike, start: str | np.datetime64) -> tuple[Floats, Floats, Times]:
        """The inputs, the load and the time of each hour that has a full history."""
        values, lags = np.asarray(load, float), load_lags(self.days, self.hours)
        if values.ndim != 1 or len(values) <= lags.max() or lags[0] != 1:
            raise InputError(
                f"The forecaster looks back at least one hour, and needs a series of more than {lags.max()} hours."
            )
        now = np.arange(lags.max(), len(values))
        times, past = _times(start, len(values))[now], values[now[:, np.newaxis] - lags]
        inputs = np.hstack([past[:, :1], past[:, 1:] - past[:, :1], day_code(times, self.code_bits, self.holidays)])
        return inputs, values[now], times

    def fit(self, load: ArrayLike, start: str | np.datetime64, days: ArrayLike | None = None) -> Self:
        """Train on all hours, or on those of `days` (see `choose_days`). To adapt, fit again on newer data."""
        x, y, times = self.features(load, start)
        chosen = (
            slice(None) if days is None else np.isin(times.astype("datetime64[D]"), np.asarray(days, "datetime64[D]"))
        )
        x, change = x[chosen], (y - x[:, 0])[chosen]
        cut, candidates = 4 * len(x) // 5, [clone(self.mlp).set_params(hidden=sizes) for sizes in self.hidden]
        if len(candidates) > 1:
            candidates.sort(key=lambda mlp: -mlp.fit(x[:cut], change[:cut]).score(x[cut:], change[cut:]))
        self.mlp_: MLPRegressor = candidates[0].fit(x, change)
        return self

    def predict(self, load: ArrayLike, start: str | np.datetime64) -> Floats:
        """Element k is the forecast of hour k, made an hour before.

        The last lies past the series; the first few are NaN.
        """
        x = self.features([*np.asarray(load, float), 0.0], start)[0]
        return np.concatenate([np.full(load_lags(self.days, self.hours).max(), np.nan), x[:, 0] + self.mlp_.predict(x)])

    def to_graph(self) -> Graph:
        """From the inputs of `features` to the change in load."""
        return self.mlp_.to_graph()
