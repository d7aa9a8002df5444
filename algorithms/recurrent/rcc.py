"""Recurrent cascade correlation: each new neuron has a delayed loop to itself. Rows are steps in time."""

from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.cascade import Correlation
from neurosil.algorithms.optimise import METHODS, Result, Stop, minimise
from neurosil.algorithms.recurrent.realtime import hold_out
from neurosil.algorithms.settings import check_count, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, generator
from neurosil.core import ops
from neurosil.core.records import Floats


def self_loops(weights: Floats, inputs: Floats) -> Floats:
    """v(n) = tanh(sum W_i x_i(n) + W_f v(n-1)) for each row [W, W_f].

    `inputs` and the result have a column per step.
    """
    v, state, loop = inputs.T @ weights[:, :-1].T, np.zeros(len(weights)), weights[:, -1]
    for n, drive in enumerate(v):
        v[n] = state = np.tanh(drive + loop * state)
    return v.T


class RecurrentCorrelation(Correlation):
    """`Correlation` for candidates with `self_loops`.

    dv(n)/dW_i = f'(n) (x_i(n) + W_f dv(n-1)/dW_i), where x is v(n-1) for W_f itself. The sum of these over time is
    gathered backwards, which gives the same gradient in one pass for all the weights.
    """

    def __init__(self, inputs: Floats, residuals: Floats, count: int) -> None:
        super().__init__(inputs, residuals, [Activation("tanh")] * count)

    def activity(self, w: Floats) -> tuple[Floats, Floats]:
        v = self_loops(w.reshape(self.count, -1), self.inputs)
        return v, 1 - v * v

    def gradient(self, w: Floats) -> Floats:
        (v, slopes), loop = self.activity(w), w.reshape(self.count, -1)[:, -1]
        deltas, later = -self.residuals.T @ np.sign(v @ self.residuals.T).T, np.zeros(self.count)
        for n in reversed(range(len(deltas))):
            deltas[n] = later = slopes[:, n] * (deltas[n] + loop * later)
        return np.column_stack([deltas.T @ self.inputs.T, (deltas[1:].T * v[:, :-1]).sum(axis=1)]).ravel()


@dataclass(eq=False, repr=False)
class _RCC(Supervised):
    """Solve the linear outputs; while the RMS error is over `goal` times the targets' deviation, train `ncand`
    candidates on `RecurrentCorrelation`, freeze the best, and solve again. It takes one sequence, in time order.

    held_out: see `hold_out`. The number of units that does best on those rows is kept.

    Learned: `units_` (each [bias, inputs, earlier units, loop]), `weights_`, `history_`, `stop_reason_`.
    """

    max_new_units: int = 10
    ncand: int = 8
    cand_epochs: int = 100
    goal: float = 0.2
    held_out: float = 0.2
    random_state: int | None = 0

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        for name in ("max_new_units", "ncand", "cand_epochs"):
            check_count(name, getattr(self, name))
        check_positive("goal", self.goal, or_zero=True)
        (x, d, count), rng = hold_out(x, d, validation, self.held_out), generator(self.random_state)
        result, readouts, self.units_ = Result(d, 0.0, "neuron limit"), list[Floats](), list[Floats]()
        while True:
            signals = self._signals(x)
            readouts.append(np.asarray(np.linalg.lstsq(signals.T[:count], d[:count], rcond=1e-6)[0].T, float))
            residuals, held = np.hsplit(d.T - readouts[-1] @ signals, [count])
            result.history.append(float(np.square(residuals).sum()) / 2)
            result.validation_history += [float(np.square(held).sum()) / 2] * (count < len(x))
            if np.square(residuals).mean() <= self.goal**2 * d.var(axis=0).mean():
                result.reason = "goal reached"
            if result.reason == "goal reached" or len(self.units_) == self.max_new_units:
                break
            pool = RecurrentCorrelation(signals[:, :count], residuals, self.ncand)
            start = rng.uniform(-1, 1, self.ncand * (len(signals) + 1))
            trained = minimise(pool, start, METHODS["rprop"](0), Stop(self.cand_epochs, patience=12, progress=0.03))
            best = np.abs(pool.covariances(trained.weights)).sum(axis=1).argmax()
            self.units_.append(trained.weights.reshape(self.ncand, -1)[best])
            result.effort.cycles += trained.effort.cycles
        kept = int(np.argmin(result.validation_history or result.history))
        self.units_, self.weights_ = self.units_[:kept], readouts[kept]
        self._keep(result)

    def _signals(self, x: Floats) -> Floats:
        signals = np.vstack([np.ones(len(x)), x.T])
        for unit in self.units_:
            signals = np.vstack([signals, self_loops(unit[np.newaxis], signals)])
        return signals

    def _outputs(self, x: Floats) -> Floats:
        return (self.weights_ @ self._signals(x)).T

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        nodes, names = list[ops.Node](), [ops.INPUT]

        def add_sum(name: str, matrix: Floats, *extra: str) -> None:
            own, others = np.hsplit(matrix[:, 1:], [len(gain)])
            nodes.append(ops.Take(name=f"{name}_sources", inputs=(*names, *extra)))
            nodes.append(
                ops.Affine(
                    name=name,
                    inputs=(nodes[-1].name,),
                    weights=np.hstack([own * gain, others]),
                    bias=matrix[:, 0] + own @ shift,
                )
            )

        for k, unit in enumerate(self.units_, start=1):
            nodes.append(ops.Delay(name=f"loop{k}", inputs=(f"hidden{k}",), initial=np.zeros(1)))
            add_sum(f"sum{k}", unit[np.newaxis], f"loop{k}")
            nodes.append(ops.Map(name=f"hidden{k}", inputs=(f"sum{k}",), function="tanh"))
            names.append(f"hidden{k}")
        add_sum("outputs", self.weights_)
        return nodes


class RCCClassifier(Classifier, _RCC):
    __doc__ = _RCC.__doc__


class RCCRegressor(Regressor, _RCC):
    __doc__ = _RCC.__doc__
