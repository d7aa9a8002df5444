"""Scores against the truth, and distances from the float model."""

import numpy as np

from neurosil.core.evaluate import Answer
from neurosil.core.interface import Interface, Memory, Quantities
from neurosil.core.records import Floats

METRICS = {"classify": "accuracy", "regress": "rmse", "recall": "recall"}


def score(interface: Interface, answer: Answer, truth: Floats | None) -> float | None:
    if truth is None or not len(truth):
        return None
    decided = interface.decide(answer)
    if isinstance(interface, Quantities):
        return float(np.sqrt(np.mean(np.square(decided - truth))))
    return float(np.mean(decided == truth))


def relative_error(values: Floats, exact: Floats) -> float:
    """The RMS difference, as a percentage of the exact values' standard deviation over the rows."""
    spread = np.sqrt(exact.var(axis=0).mean())
    size = np.sqrt(np.mean(np.square(exact)))
    # Constant outputs have no spread to measure by.
    return float(100 * np.sqrt(np.mean(np.square(values - exact))) / (spread if spread > 1e-9 * size else size or 1.0))


def departure(interface: Interface, answer: Answer, exact: Answer) -> float:
    """How far an answer is from the float model's, in the units of --max-loss. It needs no labels.

    For decisions this is the percentage of rows that differ, which bounds the points of accuracy lost.
    """
    if isinstance(interface, Quantities) and interface.softmax:
        return relative_error(interface.decide(answer), interface.decide(exact))
    if isinstance(interface, Quantities):
        return max(relative_error(*pair) for pair in zip(answer.values.T, exact.values.T, strict=True))
    differs = interface.decide(answer) != interface.decide(exact)
    if isinstance(interface, Memory):  # two false memories are not the same answer
        differs |= (np.sign(answer.values) != np.sign(exact.values)).any(axis=1)
    return float(100 * np.mean(differs))


def against_float(interface: Interface, answer: Answer, exact: Answer, truth: Floats | None) -> dict[str, float | None]:
    """The fields of a `HardwareResult` that set it beside the float model."""
    own, base, away = (
        score(interface, answer, truth),
        score(interface, exact, truth),
        departure(interface, answer, exact),
    )
    if isinstance(interface, Quantities):
        agreement = float(np.mean(answer.values.argmax(axis=1) == exact.values.argmax(axis=1)))
        return {"score": own, "float_score": base, "loss": away, "agreement": agreement if interface.softmax else None}
    loss = None if own is None or base is None else round(100 * (base - own), 9)
    return {"score": own, "float_score": base, "agreement": 1 - away / 100, "loss": loss}
