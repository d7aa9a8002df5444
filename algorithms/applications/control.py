"""Model-reference control of the plant y(k+1) = f(y(k), ..., y(k-n+1)) + u(k)."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.initialisers import bottou
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.penalties import WeightDecay
from neurosil.algorithms.feedforward.training import NetworkCost, train
from neurosil.algorithms.optimise import Stop
from neurosil.algorithms.settings import check_count
from neurosil.algorithms.supervised import one_thread
from neurosil.core.records import Floats

#: From rows of taps, the newest first, to one value per row.
type TapFunction = Callable[[Floats], Floats]
_WINDOW, _DECAY = 400, 1e-3


@dataclass(frozen=True)
class Run:
    """y[k] and d[k] follow u[k]. `states` are the controller's inputs: y taps, d taps and r."""

    y: Floats
    d: Floats
    u: Floats
    states: Floats
    #: The run was cut short, because the plant's output passed the limit.
    diverged: bool


def _refit(network: Network, x: Floats, d: Floats, cycles: int) -> Network:
    with one_thread():
        return train(NetworkCost(network, x, d, penalties=[WeightDecay(_DECAY)]), "lm", Stop(cycles))[0]


def _blank(inputs: int, hidden: int) -> Network:
    """Shortcuts carry the linear part of a law, so the hidden neurons need only its bends."""
    return bottou(Network.layered((inputs, hidden, 1), shortcuts=True), np.random.default_rng(0), 0.5)


@dataclass(frozen=True)
class ReferenceLoop:
    """The plant should follow the reference model d(k+1) = model(d(k), ..., d(k-q+1)) + r(k)."""

    plant: TapFunction
    n: int
    model: TapFunction
    q: int
    limit: float = 1e3

    def law(self, f: TapFunction) -> TapFunction:
        """u = -f(y) + model(d) + r. With the plant's own f it makes y = d; with an estimate, y - d = f - f_hat."""
        return lambda states: -np.ravel(f(states[:, : self.n])) + self.model(states[:, self.n : -1]) + states[:, -1]

    def run(self, controller: TapFunction, r: ArrayLike, after_step: Callable[[Run], None] | None = None) -> Run:
        commands, n = np.asarray(r, float), self.n
        (y, d, u), states = np.zeros((3, len(commands))), np.zeros((len(commands), n + self.q + 1))
        y_taps, d_taps, run = np.zeros(n), np.zeros(self.q), Run(y[:0], d[:0], u[:0], states[:0], False)
        for k, command in enumerate(commands):
            states[k] = [*y_taps, *d_taps, command]
            u[k] = np.ravel(controller(states[k : k + 1]))[0]
            y[k], d[k] = self.plant(y_taps[np.newaxis])[0] + u[k], self.model(d_taps[np.newaxis])[0] + command
            run = Run(y[: k + 1], d[: k + 1], u[: k + 1], states[: k + 1], diverged=not abs(y[k]) < self.limit)
            if run.diverged:
                break
            y_taps, d_taps = np.array([y[k], *y_taps[:-1]]), np.array([d[k], *d_taps[:-1]])
            if after_step:
                after_step(run)
        return run

    def direct(self, r: ArrayLike, hidden: int = 12, spread: float = 0.3) -> Network:
        """For a known plant: a controller trained on the exact law,
        in and `spread` around the states that r leads to.
        """
        states = self.run(self.law(self.plant), r).states
        states = np.vstack([states, np.random.default_rng(0).normal(np.tile(states, (2, 1)), spread)])
        return _refit(_blank(states.shape[1], hidden), states, self.law(self.plant)(states), 100)

    def indirect(
        self, r: ArrayLike, identify_every: int = 12, retrain_every: int = 10, hidden: int = 12
    ) -> tuple[Run, Network]:
        """For an unknown plant, which is only measured: an identifier learns f from y - u, and the controller learns
        the law of that estimate, each at its own period. Returns the run, which may have `diverged`, and the
        controller.
        """
        check_count("identify_every", identify_every)
        check_count("retrain_every", retrain_every)
        identifier, controller = _blank(self.n, hidden), _blank(self.n + self.q + 1, hidden)
        rng = np.random.default_rng(0)

        def adapt(run: Run) -> None:
            nonlocal identifier, controller
            states = run.states[-_WINDOW:]
            if len(run.y) % identify_every == 0:
                identifier = _refit(identifier, states[:, : self.n], (run.y - run.u)[-_WINDOW:], 10)
            if len(run.y) % retrain_every == 0:
                # In a settled loop y, d and r move together, and only nearby states tell their parts apart.
                near = np.vstack([states, rng.normal(states, 0.3)])
                controller = _refit(controller, near, self.law(identifier)(near), 10)

        return self.run(lambda states: controller(states), r, adapt), controller
