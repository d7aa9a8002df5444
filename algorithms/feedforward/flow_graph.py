"""Sensitivities of any signal-flow graph, by its adjoint."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.core.errors import InputError
from neurosil.core.records import Floats


@dataclass(frozen=True)
class Branch:
    """Adds f(k v_source) to its target. k is the parameter with this index: a gain, or an activation's slope."""

    source: int
    target: int
    parameter: int
    activation: Activation = Activation("linear")  # noqa: RUF009 - it is frozen


@dataclass(frozen=True)
class FlowGraph:
    """Each node sums its branches and what is injected there. Branches may share a parameter, and may form loops."""

    branches: Sequence[Branch]

    def signals(self, parameters: ArrayLike, injected: ArrayLike, most_passes: int = 10_000) -> Floats:
        k, sources = np.asarray(parameters, float), np.asarray(injected, float)
        v = sources
        for _ in range(most_passes):
            before, v = v, sources.copy()
            with np.errstate(all="ignore"):
                for branch in self.branches:
                    v[branch.target] += branch.activation(k[branch.parameter] * before[branch.source])
                if np.abs(v - before).max() <= 1e-15 * np.abs(before).max():
                    return v
        raise InputError("The flow graph does not settle.")

    def gradient(self, parameters: ArrayLike, injected: ArrayLike, errors: ArrayLike) -> Floats:
        """The derivative of sum(errors v) by each parameter: 1 at a node gives its sensitivities, and y - d gives
        dE/dk.

        Every branch is reversed and given the gain df/dv. With `errors` injected the nodes carry vhat, and each
        branch adds vhat_target df/dk to its parameter.
        """
        k, v = np.asarray(parameters, float), self.signals(parameters, injected)
        gains, by_parameter = np.zeros((len(v), len(v))), np.zeros((len(k), len(v)))
        for branch in self.branches:
            u = k[branch.parameter] * v[branch.source]
            slope = branch.activation.derivative(u, branch.activation(u))
            gains[branch.source, branch.target] += slope * k[branch.parameter]
            by_parameter[branch.parameter, branch.target] += slope * v[branch.source]
        return np.asarray(by_parameter @ np.linalg.solve(np.eye(len(v)) - gains, np.asarray(errors, float)))
