"""On-line identification of a dynamic plant by a fuzzy network."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.applications.dynamics import taps
from neurosil.algorithms.fuzzy.network import FuzzyNetwork, as_columns
from neurosil.algorithms.settings import check_choice, check_count
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats


def first_network(
    x: ArrayLike, d: ArrayLike, rules: int, expert: FuzzyNetwork | None = None, *, wide: bool = False
) -> FuzzyNetwork:
    """The expert's L rules, then one for each of the first `rules` - L samples.

    The book divides each range by the number of these rules. `wide` divides by its Nth root, as a grid would.
    """
    check_count("rules", rules, least=len(expert.centres) if expert else 1)
    rows, count = as_columns(x), rules - (len(expert.centres) if expert else 0)
    if len(rows) < count:
        raise InputError(f"{count} rules need as many samples to start from, but there are {len(rows)}.")
    if expert and expert.centres.shape[1] != rows.shape[1]:
        raise InputError(f"The expert's rules have {expert.centres.shape[1]} inputs, not {rows.shape[1]}.")
    if expert and not count:
        return expert
    sampled = FuzzyNetwork.from_samples(rows[:count], as_columns(d)[:count])
    if wide:
        sampled = replace(sampled, widths=sampled.widths * count ** (1 - 1 / rows.shape[1]))
    return expert.joined(sampled) if expert else sampled


@dataclass(eq=False)
class PlantModel:
    """y(n) = f(yh(n-1), ..., yh(n-K), x(n), ..., x(n-m)), with a fuzzy network for f. Delay lines start at zero.

    yh is the plant's output d in the series-parallel `model`, and the model's own y in the parallel one. There is no
    gradient through time. The network's inputs are in the order above, and so must be those of the `expert`'s rules.
    The rates suit signals of about +-1.
    """

    K: int = 1
    m: int = 0
    rules: int = 35
    model: str = "series-parallel"
    rate: float = 0.5
    premise_rate: float = 0.001
    expert: FuzzyNetwork | None = None
    #: See `first_network`. With the book's widths the rules barely overlap, and the model is a staircase.
    wide: bool = True

    def _input_taps(self, x: ArrayLike) -> Floats:
        now = as_columns(x)
        return np.hstack([np.pad(now, ((k, 0), (0, 0)))[: len(now)] for k in range(self.m + 1)])

    def _regressors(self, x: ArrayLike, d: ArrayLike) -> Floats:
        x, d = np.asarray(x, float), np.asarray(d, float)
        if d.ndim != 1 or x.shape[:1] != d.shape or not (np.isfinite(x).all() and np.isfinite(d).all()):
            raise InputError("The inputs and the output must be finite series of one length.")
        return np.hstack([taps(d, self.K), self._input_taps(x)])

    def fit(self, x: ArrayLike, d: ArrayLike) -> Self:
        """The first samples become rules, and each later one makes a step of steepest descent."""
        check_count("K", self.K, least=0)
        check_count("m", self.m, least=0)
        check_choice("model", self.model, ("series-parallel", "parallel"))
        rows, targets = self._regressors(x, d), as_columns(d)
        network = first_network(rows, targets, self.rules, self.expert, wide=self.wide)
        floor = network.widths.min() / 10
        for n in range(self.rules - (len(self.expert.centres) if self.expert else 0), len(rows)):
            if self.model == "parallel" and n + 1 < len(rows):
                rows[n + 1, : self.K] = np.append(network(rows[n : n + 1]), rows[n])[: self.K]
            network = network.adapted(rows[n : n + 1], targets[n], self.rate, self.premise_rate, narrowest=floor)
        self.network_ = network
        return self

    def one_step(self, x: ArrayLike, d: ArrayLike) -> Floats:
        """The series-parallel model: each y(n) from the plant's outputs before it."""
        return self.network_(self._regressors(x, d))[:, 0]

    def free_run(self, x: ArrayLike) -> Floats:
        """The parallel model."""
        y = [0.0] * self.K
        for inputs in self._input_taps(x):
            y.append(float(self.network_([[*y[: -self.K - 1 : -1], *inputs]])[0, 0]))
        return np.array(y[self.K :])

    def to_graph(self) -> Graph:
        """The free run."""
        width = self.network_.centres.shape[1]
        count = (width - self.K) // (self.m + 1)
        if width == count:
            return self.network_.to_graph()
        held, lagged = width - count, count * self.m
        order = np.r_[: self.K, held:width, self.K : held]
        # Of [regressors, y], each line keeps all but its oldest value.
        shifted = np.r_[np.r_[width, : self.K][: self.K], self.K : self.K + lagged]
        body = self.network_.nodes("regressors")
        nodes = (
            ops.Delay(name="taps", inputs=("next_taps",), initial=np.zeros(held)),
            ops.Take(name="regressors", inputs=("taps", ops.INPUT), indices=order),
            *body,
            ops.Take(name="next_taps", inputs=("regressors", body[-1].name), indices=shifted),
            ops.Take(name="y", inputs=(body[-1].name,)),
        )
        return Graph(input_width=count, nodes=nodes)
