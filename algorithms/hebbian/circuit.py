"""A separating network as it learns in real time: as a differential equation, and clock by clock."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
from numpy.typing import ArrayLike

from neurosil.algorithms.hebbian.laws import Law
from neurosil.algorithms.settings import check_count, check_positive
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

#: The inputs at a time in seconds.
type Signal = Callable[[float], Floats]

#: Weights past this size have diverged.
OVERFLOW = 1e15


class DivergenceError(InputError):
    """The weights grew without bound, or made the network singular."""

    def __init__(self, time_s: float) -> None:
        super().__init__(f"The weights diverged at {time_s:.3g} s. Lower the rate, or scale the inputs to about 1.")


@dataclass(frozen=True)
class Schedule:
    """eta(t) = `per_s` until `hold_s`, and then per_s exp(-(t - hold_s) / decay_s). By default it stays constant."""

    per_s: float
    hold_s: float = 0.0
    decay_s: float = math.inf

    def __post_init__(self) -> None:
        check_positive("per_s", self.per_s, or_zero=True)
        check_positive("hold_s", self.hold_s, or_zero=True)
        check_positive("decay_s", min(self.decay_s, OVERFLOW))

    def __call__(self, time_s: Floats | float) -> Floats:
        return self.per_s * np.exp(-np.maximum(time_s - self.hold_s, 0) / self.decay_s)


def capacitor_rate(
    sampling_f: float, integrating_f: float, period_s: float, input_v: float = 1.0, weight_v: float = 1.0
) -> float:
    """eta = (Cs / Cf)(Vu / Vw) / T, in 1/s, where Vu volts stand for a unit input and Vw for a unit weight."""
    return sampling_f / integrating_f * input_v / weight_v / period_s


@dataclass(frozen=True)
class HighPass:
    """Keeps DC out of the law: `order` sections of s tau / (1 + s tau), each y - ybar with tau dybar/dt = y - ybar.

    With `only_g`, f sees the outputs unfiltered.
    """

    tau_s: float
    order: int = 1
    only_g: bool = False

    def __post_init__(self) -> None:
        check_positive("tau_s", self.tau_s)
        check_count("order", self.order)

    def sections(self, y: Floats, means: Floats) -> Floats:
        """Each section's output, which is also tau times the slope of its mean."""
        return y - np.cumsum(means, axis=0)


@dataclass(frozen=True)
class Trajectory:
    """Each array's first axis is time. The weights at a time are those that made its outputs."""

    times_s: Floats
    weights: Floats
    outputs: Floats
    #: After the last clock, or at the last time.
    final_weights: Floats


@dataclass(frozen=True)
class Separator:
    """One integrator for each weight: dW/dt = eta(t) (u + offset) - W / leak_s within +-rail, where u is the law's.

    So at rest <u> = W / (eta leak_s) - offset: a leak forgets W as eta falls, and an offset leaves crosstalk.
    The summers are taken to settle at once; `mixing.loop_settles` says whether a loop of real ones would.
    """

    law: Law
    rate: Schedule
    high_pass: HighPass | None = None
    leak_s: float = math.inf
    offset: Floats | float = 0.0
    rail: float = math.inf

    def __post_init__(self) -> None:
        check_positive("leak_s", min(self.leak_s, OVERFLOW))
        check_positive("rail", min(self.rail, OVERFLOW))

    def clocked(self, x: ArrayLike, period_s: float, start: ArrayLike | None = None) -> Trajectory:
        """A switched-capacitor circuit, with one row of x to a clock of period T:

        W[k+1] = W[k] + eta(k T) T (u[k] + offset) - W[k] T / leak_s, clipped to the rails.

        x of shape (clocks, networks, n) runs many networks at once. One of those that diverges holds NaN from then
        on; a single network raises `DivergenceError`.
        """
        check_positive("period_s", period_s)
        inputs = checked_rows(x)[..., np.newaxis]
        n, times = inputs.shape[-2], np.arange(len(inputs), dtype=np.float64) * period_s
        first = w = np.broadcast_to(self._start(start, n), (*inputs.shape[1:-1], n))
        weights, outputs = np.empty((len(inputs) + 1, *w.shape)), np.empty(inputs.shape)
        means, lifetime = self._means(inputs[0]), np.full(w.shape[:-2], len(weights))
        offset, leak = self.offset * self.law.integrators(n), period_s / self.leak_s
        imperfect = leak or offset.any() or self.rail < math.inf
        # The exact step of a low-pass whose input is held for one clock.
        follow = -math.expm1(-period_s / self.high_pass.tau_s) if self.high_pass else 0.0
        with np.errstate(all="ignore"):
            for k, h in enumerate((self.rate(times) * period_s).tolist()):
                try:
                    weights[k], outputs[k] = w, self.law.unmixing(w) @ inputs[k]
                    for_f, for_g, passed = self._filtered(outputs[k], means)
                    w = self.law.advance(w, h, for_f, for_g)
                except np.linalg.LinAlgError:
                    raise DivergenceError(times[k]) from None
                if follow:
                    means += follow * passed
                if imperfect:
                    w = np.clip(w + h * offset - leak * weights[k], -self.rail, self.rail)
                if not np.abs(w).max() < OVERFLOW:
                    if w.ndim == 2:
                        raise DivergenceError(times[k])
                    lost = ~(np.abs(w).max(axis=(-2, -1)) < OVERFLOW)
                    w[lost] = first[lost]
                    lifetime[lost] = lifetime[lost].clip(max=k + 1)
        dead = np.greater_equal.outer(np.arange(len(weights)), lifetime)
        weights[-1] = w
        weights[dead], outputs[dead[:-1]] = np.nan, np.nan
        return Trajectory(times, weights[:-1], outputs[..., 0], weights[-1])

    def continuous(
        self,
        signal: Signal,
        times_s: ArrayLike,
        start: ArrayLike | None = None,
        method: str = "LSODA",
        rtol: float = 1e-6,
        max_evaluations: int = 2_000_000,
    ) -> Trajectory:
        """Solve the differential equation by one of SciPy's methods, and record it at the rising `times_s`.

        A signal that gives many rows at each time gives the law's mean over them: the limit of slow learning. The
        outputs are then those of its first row.
        """
        times = np.asarray(times_s, float)

        def columns(time_s: float) -> Floats:
            return np.atleast_2d(signal(time_s)).T

        n = len(checked_rows(columns(times[0])))
        offset, means = self.offset * self.law.integrators(n), self._means(columns(times[0]))
        tau_s, evaluations = self.high_pass.tau_s if self.high_pass else 1.0, iter(range(max_evaluations))

        def slope(time_s: float, state: Floats) -> Floats:
            if next(evaluations, None) is None:
                raise InputError(f"The solver reached only {time_s:.3g} s in {max_evaluations} evaluations.")
            w = state[: n * n].reshape(n, n)
            try:
                y = self.law.unmixing(w) @ columns(time_s)
                for_f, for_g, passed = self._filtered(y, state[n * n :].reshape(means.shape))
                change = self.rate(time_s) * (self.law.slope(w, for_f, for_g) + offset) - w / self.leak_s
            except np.linalg.LinAlgError:
                raise DivergenceError(time_s) from None
            if not (np.abs(w).max() < OVERFLOW and np.isfinite(change).all()):
                raise DivergenceError(time_s)
            if self.rail < math.inf:
                change[(np.abs(w) >= self.rail) & (change * w > 0)] = 0
            return np.concatenate([change, passed / tau_s], axis=None)

        state = np.concatenate([self._start(start, n), means], axis=None)
        with np.errstate(all="ignore"):
            solution = scipy.integrate.solve_ivp(
                slope, times[[0, -1]], state, method, times, rtol=rtol, atol=rtol * 1e-3
            )
        if not solution.success:
            raise InputError(f"The solver gave up, as it does when a loop is close to singular: {solution.message}")
        weights = np.clip(solution.y[: n * n].T.reshape(-1, n, n), -self.rail, self.rail)
        unmixing = self.law.unmixing(weights)
        outputs = np.array([b @ columns(time_s)[:, 0] for b, time_s in zip(unmixing, times, strict=True)])
        return Trajectory(times, weights, outputs, weights[-1])

    def _start(self, start: ArrayLike | None, n: int) -> Floats:
        w = self.law.start(n) if start is None else np.asarray(start, float)
        if w.shape[-2:] != (n, n):
            raise InputError(f"{n} inputs need starting weights of shape ({n}, {n}), not {w.shape}.")
        return w

    def _means(self, y: Floats) -> Floats:
        return np.zeros((self.high_pass.order if self.high_pass else 0, *y.shape))

    def _filtered(self, y: Floats, means: Floats) -> tuple[Floats, Floats, Floats]:
        """What f and g see, and each filter section's output."""
        if not self.high_pass:
            return y, y, means
        passed = self.high_pass.sections(y, means)
        return y if self.high_pass.only_g else passed[-1], passed[-1], passed


def checked_rows(x: ArrayLike) -> Floats:
    inputs = np.asarray(x, float)
    if inputs.ndim < 2 or not inputs.size or not np.isfinite(inputs).all():
        raise InputError(f"The inputs must be rows of finite numbers, one per sample; got shape {inputs.shape}.")
    return inputs
