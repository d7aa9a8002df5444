"""The sigma-pi network, whose hidden units multiply two activations."""

from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.training import method_of
from neurosil.algorithms.optimise import Method, Objective, Stop, minimise
from neurosil.algorithms.settings import check_count, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, generator
from neurosil.core import ops
from neurosil.core.records import Floats


def _with_ones(x: Floats) -> Floats:
    return np.column_stack([np.ones(len(x)), x])


def sigma_pi(a: Floats, b: Floats, w: Floats, phi: Activation, psi: Activation, x: Floats) -> Floats:
    """y = W_0 + sum_i W_i phi(A_i x) psi(B_i x), with x_0 = 1, for each row."""
    return _with_ones(phi(_with_ones(x) @ a.T) * psi(_with_ones(x) @ b.T)) @ w.T


@dataclass
class SigmaPiCost(Objective):
    """E = 1/2 sum r**2 + decay/2 |w|**2 of the parameters [A, B, W].

    dE/dW_i = r phi psi;   dE/dA_ij = r W_i phi' psi x_j;   dE/dB_ij = r W_i phi psi' x_j.
    """

    x: Floats
    d: Floats
    units: int
    phi: Activation
    psi: Activation
    decay: float = 0.0

    @property
    def size(self) -> int:
        return int(2 * self.units * (self.x.shape[1] + 1) + self.d.shape[1] * (self.units + 1))

    def split(self, parameters: Floats) -> tuple[Floats, Floats, Floats]:
        a, b, w = np.split(parameters, self.units * (self.x.shape[1] + 1) * np.arange(1, 3))
        return a.reshape(self.units, -1), b.reshape(self.units, -1), w.reshape(-1, self.units + 1)

    def value(self, w: Floats) -> float:
        r = sigma_pi(*self.split(w), self.phi, self.psi, self.x) - self.d
        return float(np.square(r).sum() + self.decay * w @ w) / 2

    def gradient(self, w: Floats) -> Floats:
        (a, b, out), x = self.split(w), _with_ones(self.x)
        left, right = self.phi(v := x @ a.T), self.psi(u := x @ b.T)
        hidden = _with_ones(left * right)
        r = hidden @ out.T - self.d
        back = r @ out[:, 1:]
        parts = (
            (back * self.phi.derivative(v, left) * right).T @ x,
            (back * left * self.psi.derivative(u, right)).T @ x,
            r.T @ hidden,
        )
        return np.concatenate(parts, axis=None) + self.decay * w


@dataclass(eq=False, repr=False)
class _SigmaPi(Supervised):
    """y = W_0 + sum_i W_i phi(A_i x) psi(B_i x), trained on `SigmaPiCost`.

    hidden: the number of product units. phi, psi: their two activations. trainer: any in `METHODS` but lm and online.

    Learned: `weights_` (A, B and W, each with the bias in column 0), `history_`, `stop_reason_`.
    """

    hidden: int = 8
    phi: str | Activation = "tanh"
    psi: str | Activation = "tanh"
    weight_decay: float = 0.3
    trainer: str | Method = "lbfgs"
    max_iter: int = 400
    random_state: int | None = 0

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        units = np.squeeze(self.hidden).tolist()
        check_count("hidden", units)
        check_count("max_iter", self.max_iter)
        check_positive("weight_decay", self.weight_decay, or_zero=True)
        cost = SigmaPiCost(x, d, units, Activation.of(self.phi), Activation.of(self.psi), self.weight_decay)
        start = generator(self.random_state).normal(0, (x.shape[1] + 1) ** -0.5, cost.size)
        result = minimise(cost, start, method_of(self.trainer, len(x), cost.size), Stop(self.max_iter))
        self.weights_ = cost.split(result.weights)
        self._keep(result)

    def _outputs(self, x: Floats) -> Floats:
        return sigma_pi(*self.weights_, Activation.of(self.phi), Activation.of(self.psi), x)

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        *factors, w = self.weights_
        nodes: list[ops.Node] = []
        ends = []
        for name, matrix, given in zip(("phi", "psi"), factors, (self.phi, self.psi), strict=True):
            layer = Network.layered((len(gain), len(matrix)), output=given).with_layers([matrix])
            nodes += layer.nodes(gain=gain, shift=shift, prefix=f"{name}_")
            ends.append(nodes[-1].name)
        units = w.shape[1] - 1
        return [
            *nodes,
            ops.Take(name="factors", inputs=tuple(ends)),
            ops.Reduce(
                name="products", inputs=("factors",), fold="product", groups=tuple((i, units + i) for i in range(units))
            ),
            ops.Affine(name="outputs", inputs=("products",), weights=w[:, 1:], bias=w[:, 0]),
        ]


class SigmaPiClassifier(Classifier, _SigmaPi):
    __doc__ = _SigmaPi.__doc__


class SigmaPiRegressor(Regressor, _SigmaPi):
    __doc__ = _SigmaPi.__doc__
