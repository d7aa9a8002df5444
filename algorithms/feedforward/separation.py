"""Growing a layer of threshold neurons by cutting off one class at a time."""

from dataclasses import dataclass

import numpy as np

from neurosil.algorithms.feedforward.network import Flags
from neurosil.algorithms.optimise import Result
from neurosil.algorithms.settings import check_count
from neurosil.algorithms.supervised import Classifier, Patterns, generator
from neurosil.core import ops
from neurosil.core.records import Floats, Ints


def _longest_run(x: Floats, classes: Ints, directions: Floats) -> tuple[int, Floats, int]:
    """The most rows of one class that a hyperplane cuts off along a direction; its [bias, weights]; and that class."""
    best = 0, np.zeros(0), 0
    for direction in directions:
        heights = x @ direction
        leader = classes[heights.argmax()]
        rival = heights[classes != leader].max()
        # Rows level with a rival, to rounding, cannot be parted from it.
        clear = heights[heights > rival + 1e-9 * (1 + abs(rival))]
        if len(clear) > best[0]:
            best = len(clear), np.concatenate([[-(clear.min() + rival) / 2], direction]), int(leader)
    return best


@dataclass(eq=False, repr=False)
class SeparationClassifier(Classifier):
    """Project the rows on candidate directions, cut off the longest run of one class at an end, and repeat on the rest.

    The answer is the class of the first cut that fires. Cuts that the training labels do not need are removed.
    Distinct rows are all learned, with fewer cuts than rows.

    directions: random ones to try for each cut, besides the axes and those between the classes' means.

    Learned: `cuts_` (rows of [bias, weights]; the last always fires), `cut_classes_`, `history_` (rows left).
    """

    directions: int = 50
    random_state: int | None = 0

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        check_count("directions", self.directions)
        rng, classes, left = generator(self.random_state), d.argmax(axis=1), np.arange(len(x))
        cuts, answers, result = [], [], Result(np.zeros(0), 0.0, "goal reached", [len(x)])
        while len(present := np.unique(classes[left])) > 1:
            rows = x[left]
            means = np.array([rows[classes[left] == c].mean(axis=0) for c in present]) - rows.mean(axis=0)
            candidates = np.vstack([means, np.eye(x.shape[1]), rng.normal(size=(self.directions, x.shape[1]))])
            count, cut, answer = _longest_run(rows, classes[left], np.vstack([candidates, -candidates]))
            if count:
                cuts.append(cut)
                answers.append(answer)
                left = left[rows @ cut[1:] + cut[0] <= 0]
            else:  # every end holds equal rows of different classes; one of them must be given up
                left, result.reason = (
                    np.delete(left, (rows @ candidates[-1]).argmax()),
                    "equal rows have different classes",
                )
            result.history.append(len(left))
        self.cuts_ = np.array([*cuts, np.eye(x.shape[1] + 1)[0]])
        self.cut_classes_ = np.array([*answers, present[0]])
        fires, kept = self._fires(x), np.ones(len(self.cuts_), bool)
        learned = self.cut_classes_[fires.argmax(axis=1)]
        for k in reversed(range(len(cuts))):
            kept[k] = False
            kept[k] = (self.cut_classes_[(fires & kept).argmax(axis=1)] != learned).any()
        self.cuts_, self.cut_classes_, result.effort.cycles = self.cuts_[kept], self.cut_classes_[kept], len(cuts)
        self._keep(result)

    def _fires(self, x: Floats) -> Flags:
        return np.asarray(x @ self.cuts_[:, 1:].T + self.cuts_[:, 0] > 0)

    def _outputs(self, x: Floats) -> Floats:
        return np.eye(len(self.classes_))[self.cut_classes_[self._fires(x).argmax(axis=1)]]

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        weights, members = self.cuts_[:, 1:], np.eye(len(self.classes_))[self.cut_classes_].T
        return [
            ops.Affine(
                name="sides", inputs=(ops.INPUT,), weights=weights * gain, bias=self.cuts_[:, 0] + weights @ shift
            ),
            ops.Map(name="cuts", inputs=("sides",), function="step"),
            ops.Winner(name="first_cut", inputs=("cuts",)),
            ops.Affine(name="outputs", inputs=("first_cut",), weights=members, bias=np.zeros(len(members))),
        ]
