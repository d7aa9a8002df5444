"""Mixtures with delays, and the feedback network of FIR filters that undoes them.

Taps have the shape (M + 1, n, n), and taps[k, i, j] leads from j to i with a delay of k. Their diagonals are zero.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from scipy.linalg.lapack import dtbtrs

from neurosil.algorithms.hebbian.circuit import OVERFLOW, DivergenceError, Schedule, Signal, Trajectory, checked_rows
from neurosil.algorithms.hebbian.laws import Shape, shape
from neurosil.algorithms.hebbian.mixing import feedforward_of
from neurosil.algorithms.settings import check_count, check_positive
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

_VALUES_AT_ONCE = 1 << 17


def mix(taps: Floats, sources: Floats) -> Floats:
    """x(n) = s(n) + sum_k A(k) s(n - k), with silence before the first row."""
    x = np.array(sources, float)
    for k, tap in enumerate(taps[: len(x)]):
        x[k:] += sources[: len(x) - k] @ tap.T
    return x


def solved_taps(taps: Floats) -> tuple[Floats, Floats]:
    """Q = (I + W(0))^-1, and [-Q W(1), ..., -Q W(M)] side by side: y(n) is Q x(n) plus that times the past outputs."""
    q = feedforward_of(taps[0])
    return q, (-q @ taps[1:]).transpose(1, 0, 2).reshape(len(q), -1)


def is_stable(taps: Floats) -> bool:
    """Whether all zeros of det(I + W(z)) lie inside the unit circle, and the loop of the k = 0 taps has not flipped."""
    if not np.linalg.det(np.eye(taps.shape[1]) + taps[0]) > 0:
        return False
    feedback = solved_taps(taps)[1]
    n, size = feedback.shape
    return not size or bool(np.abs(np.linalg.eigvals(np.vstack([feedback, np.eye(size - n, size)]))).max() < 1)


def unmix(taps: Floats, x: Floats) -> Floats:
    """y(n) = x(n) - sum_k W(k) y(n - k), from rest. It undoes `mix` with the same taps.

    The recursion is a banded triangular system, which LAPACK runs far faster than a loop over the samples.
    """
    q, feedback = solved_taps(taps)
    n, past = feedback.shape
    piece = n * max(_VALUES_AT_ONCE // (n * (past + n)), len(taps))
    bands = np.zeros((past + n, past + piece), order="F")
    for (i, column), weight in np.ndenumerate(feedback):
        # A piece starts with the last outputs of the one before, and no tap leads into those.
        delay, j = column // n + 1, column % n
        bands[delay * n + i - j, past - delay * n + j :: n] = -weight
    y = np.concatenate([np.zeros(past), x @ q.T], axis=None)
    for first in range(0, x.size, piece):
        part = y[first : first + past + piece]
        part[:] = dtbtrs(bands[:, : len(part)], part, uplo="L", diag="U")[0]
    return y[past:].reshape(x.shape)


@dataclass(frozen=True)
class DelayedSeparator:
    """dW_ij(k)/dt = eta(t) gain_ij f(y_i(t)) g(y_j(t - k D)) for i != j and k = 0 to M = `delays`, from rest.

    With no delays it is the Herault-Jutten network.
    """

    delays: int
    rate: Schedule
    f: str | Shape = "cube"
    g: str | Shape = "tanh"
    #: One number, or one for each pair.
    gain: Floats | float = 1.0

    def __post_init__(self) -> None:
        check_count("delays", self.delays, 0)

    def clocked(self, x: ArrayLike, period_s: float = 1.0, start: ArrayLike | None = None) -> Trajectory:
        """One row of x to a clock, whose period T is also the delay D: W(k) += eta T f(y(n)) g(y(n - k))'."""
        check_positive("period_s", period_s)
        return self._run(checked_rows(x), period_s, 1, start, lambda w, k, change: w + change(w, k))

    def continuous(
        self, signal: Signal, stop_s: float, delay_s: float, steps_per_delay: int = 8, start: ArrayLike | None = None
    ) -> Trajectory:
        """The delay differential equation, by Heun's second-order method on a grid that divides the delay."""
        check_positive("stop_s", stop_s)
        check_positive("delay_s", delay_s)
        check_count("steps_per_delay", steps_per_delay)
        step_s = delay_s / steps_per_delay
        x = checked_rows([signal(k * step_s) for k in range(round(stop_s / step_s) + 1)])

        def heun(w: Floats, k: int, change: Callable[[Floats, int], Floats]) -> Floats:
            now = change(w, k)
            return w if k == len(x) - 1 else w + (now + change(w + now, k + 1)) / 2

        return self._run(x, step_s, steps_per_delay, start, heun)

    def _run(
        self,
        x: Floats,
        step_s: float,
        stride: int,
        start: ArrayLike | None,
        advance: Callable[[Floats, int, Callable[[Floats, int], Floats]], Floats],
    ) -> Trajectory:
        f, g, (count, n) = shape("f", self.f), shape("g", self.g), x.shape
        w = np.zeros((self.delays + 1, n, n)) if start is None else np.asarray(start, float)
        if w.shape != (self.delays + 1, n, n):
            raise InputError(f"The starting taps must have the shape {(self.delays + 1, n, n)}, not {w.shape}.")
        times, reach, identity = np.arange(count, dtype=np.float64) * step_s, self.delays * stride, np.eye(n)
        rates = (step_s * self.rate(times))[:, np.newaxis, np.newaxis] * (self.gain * (1 - identity))
        y, weights = np.zeros((reach + count, n)), np.empty((count, *w.shape))

        def change(w: Floats, k: int) -> Floats:
            """It also records the outputs at step k."""
            line = y[k : k + reach + 1 : stride][::-1]
            line[0] = np.linalg.solve(identity + w[0], x[k] - np.einsum("kij,kj->i", w[1:], line[1:]))
            return rates[k] * f(line[0])[:, np.newaxis] * g(line)[:, np.newaxis]

        with np.errstate(all="ignore"):
            for k in range(count):
                try:
                    weights[k], w = w, advance(w, k, change)
                except np.linalg.LinAlgError:
                    raise DivergenceError(times[k]) from None
                if not np.abs(w).max() < OVERFLOW:
                    raise DivergenceError(times[k])
        return Trajectory(times, weights, y[reach:], w)
