"""Competition between neurons: winner takes all or most, and learning vector quantisation."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.distance import cdist

from neurosil.algorithms.optimise import Result
from neurosil.algorithms.settings import check_choice, check_count, check_share
from neurosil.algorithms.supervised import Classifier, Patterns, generator
from neurosil.core import ops
from neurosil.core.evaluate import row_chunks
from neurosil.core.records import Floats, Ints


def voronoi_cells(codebook: Floats, x: Floats, metric: str = "euclidean") -> Ints:
    """argmin_c |x - W_c| for each row, in any of SciPy's metrics. The lowest index wins a tie."""
    return np.concatenate(
        [cdist(x[rows], codebook, metric).argmin(axis=1) for rows in row_chunks(len(x), len(codebook))]
    )


def compete(
    weights: ArrayLike,
    x: ArrayLike,
    rate: float | Literal["mean"] = 0.05,
    *,
    spread: float = 0.0,
    renormalise: bool = False,
) -> tuple[Floats, Ints]:
    """Present each row of x, of unit length. The largest W_i'x wins, and W_i += eta y_i (x - W_i).

    y is 1 for the winner alone; with a `spread` s the winner takes most, y_i = exp(-|W_i - W_win|**2 / (2 s**2)).
    The rate "mean" is 1 / wins. Returns the weights and each neuron's wins; one with none is dead.
    """
    w = np.array(weights, float)
    wins = np.zeros(len(w), np.int64)
    for row in np.asarray(x, float):
        winner = (w @ row).argmax()
        wins[winner] += 1
        shares = (
            np.exp(-np.square(w - w[winner]).sum(axis=1) / (2 * spread**2)) if spread else np.arange(len(w)) == winner
        )
        w += (1 / wins[winner] if rate == "mean" else rate) * shares[:, np.newaxis] * (row - w)
        if renormalise:
            w /= np.linalg.norm(w, axis=1, keepdims=True)
    return w, wins


def lvq_step(codebook: Floats, classes: Ints, x: Floats, label: int, alpha: float) -> bool:
    """Move the nearest centre, in place: W += alpha (x - W) if its class is right, and -= if not. Returns which."""
    nearest = np.square(codebook - x).sum(axis=1).argmin()
    right = bool(classes[nearest] == label)
    codebook[nearest] += (alpha if right else -alpha) * (x - codebook[nearest])
    return right


class LabelledCodebook(Classifier):
    """Answers with the class, in `codebook_classes_`, of the nearest row of `codebook_`."""

    codebook_: Floats
    codebook_classes_: Ints

    def _outputs(self, x: Floats) -> Floats:
        return np.eye(len(self.classes_))[self.codebook_classes_[voronoi_cells(self.codebook_, x)]]

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        """The nearest centre is the one with the largest W'x - |W|**2 / 2, which takes no squarer."""
        w, classes = self.codebook_, range(len(self.classes_))
        groups = tuple(tuple(np.flatnonzero(self.codebook_classes_ == c).tolist()) for c in classes)
        return [
            ops.Affine(
                name="closeness", inputs=(ops.INPUT,), weights=w * gain, bias=w @ shift - np.square(w).sum(axis=1) / 2
            ),
            ops.Reduce(name="outputs", inputs=("closeness",), fold="max", groups=groups),
        ]


@dataclass(eq=False, repr=False)
class LVQClassifier(LabelledCodebook):
    """A labelled codebook, started from random rows of each class and trained by `lvq_step` on standardised inputs.

    prototypes: centres per class. max_iter: sweeps.
    alpha, schedule: the first rate, which falls to zero, "linear" or "exponential".

    Learned: `codebook_`, `codebook_classes_`, `history_` (the share of wrong winners in each sweep).
    """

    prototypes: int = 3
    alpha: float = 0.08
    schedule: str = "linear"
    max_iter: int = 20
    standardise: bool = True
    random_state: int | None = 0

    def scales_data(self) -> bool:
        return bool(self.standardise)

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        check_count("prototypes", self.prototypes)
        check_count("max_iter", self.max_iter)
        check_share("alpha", self.alpha)
        check_choice("schedule", self.schedule, ("linear", "exponential"))
        rng, labels = generator(self.random_state), d.argmax(axis=1)
        chosen = np.concatenate([rng.permutation(np.flatnonzero(member))[: self.prototypes] for member in d.T])
        self.codebook_, self.codebook_classes_ = x[chosen].copy(), labels[chosen]
        done = np.linspace(0, 1, self.max_iter * len(x), endpoint=False).reshape(self.max_iter, -1)
        result = Result(self.codebook_, 0.0, "end of the schedule")
        for alphas in self.alpha * (1 - done if self.schedule == "linear" else 0.001**done):
            steps = zip(rng.permutation(len(x)), alphas, strict=True)
            right = [lvq_step(self.codebook_, self.codebook_classes_, x[k], labels[k], alpha) for k, alpha in steps]
            result.history.append(1 - float(np.mean(right)))
        result.effort.cycles = self.max_iter
        self._keep(result)
