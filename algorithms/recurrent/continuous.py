"""The continuous Hopfield network, and its energy."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.integrate import solve_ivp
from scipy.special import xlogy

from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

_AT_REST = 1e-5


@dataclass(frozen=True, eq=False)
class ContinuousNetwork:
    """tau du/dt = -u + W f(u) + b, with f = tanh(gain u) or, if `unipolar`, (1 + tanh(gain u)) / 2."""

    weights: Floats
    bias: Floats
    gain: float = 1.0
    unipolar: bool = False
    tau: float = 1.0

    @classmethod
    def minimising(cls, h: Floats, c: Floats, gain: float) -> ContinuousNetwork:
        """For the cost V'HV / 2 + c'V over outputs of 0 and 1.

        W = -H, and V**2 = V moves the diagonal into b = -c - H_ii / 2.
        """
        return cls(np.diag(h.diagonal()) - h, -c - h.diagonal() / 2, gain, unipolar=True)

    def outputs(self, u: Floats) -> Floats:
        return (1 + np.tanh(self.gain * u)) / 2 if self.unipolar else np.tanh(self.gain * u)

    def slope(self, u: Floats) -> Floats:
        return self._pull(u) / self.tau

    def _pull(self, u: Floats) -> Floats:
        return self.outputs(u) @ self.weights.T + self.bias - u

    def trajectory(self, start: ArrayLike, times: ArrayLike) -> Floats:
        """u at each time, shaped (time, *start.shape). Rows of `start` run side by side."""
        u, at = np.asarray(start, float), np.asarray(times, float)
        solution = solve_ivp(
            lambda _, flat: self.slope(flat.reshape(u.shape)).ravel(),
            (0, at[-1]),
            u.ravel(),
            t_eval=at,
            rtol=1e-7,
            atol=1e-9,
        )
        return solution.y.T.reshape(-1, *u.shape)

    def settle(
        self, start: Floats, tolerance: float = 1e-9, step: float = 0.1, duration: float = 100.0
    ) -> tuple[Floats, NDArray[np.bool_]]:
        """Follow each row in Euler steps until |tau du/dt| < `tolerance`. Times are in time constants.

        Returns u, and which rows came to rest: an asymmetric W may oscillate.
        """
        u = start.astype(float)
        for _ in range(int(duration / step)):
            u += step * (change := self._pull(u))
            if np.abs(change).max() < tolerance:
                break
        return u, np.abs(change).max(axis=-1) < max(tolerance, _AT_REST)

    def energy(self, v: Floats, *, high_gain: bool = False) -> Floats:
        """E = -V'WV / 2 - b'V + sum of the integral of inverse(f) from f(0) to V. It never rises if W is symmetric.

        For tanh the integral is (V atanh V + ln(1 - V**2) / 2) / gain, which vanishes at `high_gain`.
        """
        s = 2 * v - 1 if self.unipolar else v
        integral = (xlogy(1 + s, 1 + s) + xlogy(1 - s, 1 - s)).sum(axis=-1) / (2 * self.gain * (1 + self.unipolar))
        return -((v @ self.weights.T) * v).sum(axis=-1) / 2 - v @ self.bias + (0 if high_gain else integral)

    def to_graph(self, duration: float = 20.0, drive: Floats | None = None) -> Graph:
        """From the starting u to the outputs after `duration` time constants.

        With a `drive` matrix the input x instead adds drive x to the bias, and every run starts from u = 0.
        """

        def outputs(name: str) -> ops.Map:
            return ops.Map(
                name=name,
                inputs=("state",),
                function="sigmoid" if self.unipolar else "tanh",
                gain=self.gain * (1 + self.unipolar),
            )

        if drive is None:
            field = ops.Affine(name="field", inputs=("activity",), weights=self.weights, bias=self.bias)
            loop = ops.Relax(name="state", inputs=(ops.INPUT,), body=(outputs("activity"), field), duration=duration)
            return Graph(input_width=len(self.bias), nodes=(loop, outputs("outputs")))
        return driven_graph(
            [outputs("activity")], np.hstack([self.weights, drive]), self.bias, duration, [outputs("outputs")]
        )


def rc_parameters(
    synapses: Floats, leak_ohm: Floats, farads: Floats, amperes: Floats, *, small_leak: bool = False
) -> tuple[Floats, Floats, Floats]:
    """W = R G, b = R I and tau = R C of resistor-capacitor neurons with the signed conductances G.

    1/R_i = 1/r_i + sum_j |G_ij|. The `small_leak` design takes R = r, so that one part sets each parameter.
    """
    ohm = leak_ohm if small_leak else 1 / (1 / leak_ohm + np.abs(synapses).sum(axis=1))
    return ohm[:, np.newaxis] * synapses, ohm * amperes, ohm * farads


def driven_graph(
    front: list[ops.Node],
    weights: Floats,
    bias: Floats,
    duration: float,
    back: list[ops.Node],
    inputs: int | None = None,
) -> Graph:
    """tau du/dt = -u + weights [s; x] + bias, from u = 0.

    `front` makes s from the node "state", and `back` ends the graph.
    """
    inputs = inputs or weights.shape[1] - len(bias)
    rest = ops.Affine(name="rest", inputs=(ops.INPUT,), weights=np.zeros((len(bias), inputs)), bias=np.zeros(len(bias)))
    both = ops.Take(name="sources", inputs=(front[-1].name if front else "state", ops.INPUT))
    field = ops.Affine(name="field", inputs=("sources",), weights=weights, bias=bias)
    return Graph(
        input_width=inputs,
        nodes=(rest, ops.Relax(name="state", inputs=("rest",), body=(*front, both, field), duration=duration), *back),
    )
