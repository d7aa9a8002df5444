"""A classifier's scores as probabilities, whatever kind of scores they are."""

import numpy as np
from scipy.optimize import minimize_scalar
from scipy.special import softmax

from neurosil.core import ops
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints


def _fit(scores: Floats, labels: Ints) -> tuple[float, float]:
    """The least surprise at the labels, if scores times a factor are logarithms of probabilities; and the factor."""
    ordered = np.sort(scores, axis=1)
    lead = float(np.median(ordered[:, -1] - ordered[:, -2:][:, 0])) or 1.0

    def surprise(exponent: float) -> float:
        chances = softmax(scores * np.exp(exponent) / lead, axis=1)
        return -float(np.log(chances[np.arange(len(labels)), labels] + 1e-3).mean())

    found = minimize_scalar(surprise, bounds=(-1.0, 3.0), method="bounded", options={"xatol": 0.01})
    return float(found.fun), float(np.exp(found.x)) / lead


def class_chances(teacher: Graph, rows: Floats, labels: Ints) -> tuple[Floats, float]:
    """For each row, the probabilities that fit the labels best; and the factor that turns its scores into logits."""
    assert isinstance(teacher.output, ops.Winner)
    sign = 1 if teacher.output.pick == "max" else -1
    scores = sign * answer(teacher, rows).values
    # Sums of kernels, and distances, are more like probabilities than like their logarithms.
    one_sign = scores.min() >= 0 or scores.max() <= 0
    forms = [scores, *[np.sign(scores.sum()) * np.log(np.abs(scores) + 1e-300)] * bool(one_sign)]
    surprises, gains = zip(*(_fit(form, labels) for form in forms), strict=True)
    best = int(np.argmin(surprises))
    return softmax(gains[best] * forms[best], axis=1), sign * gains[0]
