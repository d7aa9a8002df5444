"""Rules for one layer in which each weight's change needs only its own two ends. W has a row per neuron."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.mlp import NetworkEstimator
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.optimise import Result
from neurosil.algorithms.settings import check_choice, check_count, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, generator
from neurosil.core.records import Floats


@dataclass(frozen=True)
class Presentation:
    """One pattern at one layer: its weights, input, sums, outputs and targets."""

    w: Floats
    x: Floats
    u: Floats
    y: Floats
    d: Floats
    f: Activation


#: Gives dW / eta.
type Rule = Callable[[Presentation], Floats]


def delta(p: Presentation) -> Floats:
    """dW_ij = -eta (y_i - d_i) f'(u_i) x_j."""
    return np.outer((p.d - p.y) * p.f.derivative(p.u, p.y), p.x)


def widrow_hoff(p: Presentation) -> Floats:
    """dW_ij = eta (d_i - y_i) x_j.

    For step neurons and eta = 1 it is the perceptron rule: add x, subtract x, or rest.
    """
    return np.outer(p.d - p.y, p.x)


def hebb(p: Presentation) -> Floats:
    """dW_ij = eta x_j y_i."""
    return np.outer(p.y, p.x)


def anti_hebb(p: Presentation) -> Floats:
    """dW_ij = -eta x_j y_i."""
    return -hebb(p)


def supervised_hebb(p: Presentation) -> Floats:
    """dW_ij = eta x_j d_i."""
    return np.outer(p.d, p.x)


def forgetting_hebb(forgetting: float) -> Rule:
    """dW_ij = eta x_j y_i - gamma W_ij y_i, with gamma = forgetting eta."""
    return lambda p: hebb(p) - forgetting * p.y[:, np.newaxis] * p.w


def oja(p: Presentation) -> Floats:
    """dW = eta (I - W W') L(u) x with L = f f', for each neuron on its own. If f is linear, eta y (x - y W)."""
    return np.asarray((p.y * p.f.derivative(p.u, p.y))[:, np.newaxis] * (p.x - p.u[:, np.newaxis] * p.w))


def covariance_step(x: Floats, y: Floats, rate: float) -> Floats:
    """Sejnowski's rule on a batch of rows: dW_ij = eta mean((x_j - mean x_j)(y_i - mean y_i))."""
    return np.asarray(rate * (y - y.mean(axis=0)).T @ (x - x.mean(axis=0)) / len(x))


def learn(
    rule: Rule,
    weights: ArrayLike,
    x: ArrayLike,
    d: ArrayLike | None = None,
    *,
    activation: str | Activation = "linear",
    rate: float = 1.0,
    sweeps: int = 1,
    cumulative: bool = False,
    tolerance: float = 0.0,
) -> Result:
    """W <- W + eta rule after each row of x or, if `cumulative`, once a sweep. For a bias, give x a column of ones.

    It stops after a sweep in which no change exceeds `tolerance`, and before one that overflows. The history is the
    sum of (y - d)**2 met in each sweep, with d = 0 if there are no targets.
    """
    w, f, rows = np.array(weights, float, ndmin=2), Activation.of(activation), np.asarray(x, float)
    targets = np.zeros((len(rows), len(w))) if d is None else np.reshape(d, (len(rows), -1))
    result = Result(w, np.inf)
    with np.errstate(all="ignore"):
        for _ in range(sweeps):
            pending, largest, error = np.zeros_like(w), 0.0, 0.0
            for row, target in zip(rows, targets, strict=True):
                y = f(u := w @ row)
                change, error = rate * rule(Presentation(w, row, u, y, target, f)), error + np.square(y - target).sum()
                if cumulative:
                    pending += change
                else:
                    w, largest = w + change, max(largest, np.abs(change).max())
            w = w + pending
            if not np.isfinite(w).all():
                result.reason = "diverged"
                break
            result.weights, result.cost = w, float(error)
            result.history.append(result.cost)
            result.effort.cycles += 1
            if max(largest, np.abs(pending).max()) <= tolerance:
                result.reason = "converged"
                break
    return result


@dataclass(eq=False, repr=False)
class Perceptron(Classifier, NetworkEstimator):
    """One neuron per class, trained pattern by pattern from zero weights. The largest sum wins.

    rule: "perceptron" (step neurons), "widrow-hoff" (linear ones) or "delta" (sigmoids).
    rate: eta, as a share of 1 / |x|**2 for the longest row, which keeps linear neurons stable. Steps ignore it.
    max_iter: the most sweeps. Separable classes end sooner under the perceptron rule.
    """

    rule: str = "perceptron"
    rate: float = 0.5
    max_iter: int = 50
    random_state: int | None = 0

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        rules = {
            "perceptron": (widrow_hoff, "step", 1),
            "widrow-hoff": (widrow_hoff, "linear", 1),
            "delta": (delta, "sigmoid", 16),
        }
        check_choice("rule", self.rule, rules)
        check_positive("rate", self.rate)
        check_count("max_iter", self.max_iter)
        (rule, activation, boost), order = rules[self.rule], generator(self.random_state).permutation(len(x))
        rows = np.column_stack([np.ones(len(x)), x])[order]
        rate = 1.0 if activation == "step" else boost * self.rate / np.square(rows).sum(axis=1).max()
        result = learn(
            rule,
            np.zeros((d.shape[1], rows.shape[1])),
            rows,
            d[order],
            activation=activation,
            rate=rate,
            sweeps=self.max_iter,
        )
        self.network_ = Network.layered((x.shape[1], d.shape[1]), output=activation).with_layers([result.weights])
        self._keep(result)
