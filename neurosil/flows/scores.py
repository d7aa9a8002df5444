"""Scores against the truth, and distances from the float model."""

import numpy as np

from neurosil.core.evaluate import Answer
from neurosil.core.interface import Codebook, Components, Interface, Memory, Quantities, Sources
from neurosil.core.records import Floats

METRICS = {
    "classify": "accuracy",
    "regress": "rmse",
    "recall": "recall",
    "cluster": "distortion",
    "reduce": "variance",
    "separate": "independence",
}


def score(interface: Interface, answer: Answer, truth: Floats | None) -> float | None:
    """For a network with no target, the `truth` is its inputs."""
    if truth is None or not len(truth):
        return None
    decided = interface.decide(answer)
    if isinstance(interface, Codebook):
        chosen = interface.centres.take(decided.astype(int), axis=0, mode="clip")
        return float(np.square(truth - chosen).sum(axis=1).mean())
    if isinstance(interface, Components):
        centred = truth - interface.mean
        lost, total = (np.square(x * interface.units).sum() for x in (centred - decided @ interface.mixing.T, centred))
        return float(1 - lost / total) if total else 1.0
    if isinstance(interface, Sources):
        from neurosil.algorithms.hebbian.mixing import independence  # slow to import

        return independence(decided.astype(float))
    if isinstance(interface, Quantities):
        return float(np.sqrt(np.mean(np.square(decided - truth))))
    return float(np.mean(decided == truth))


def relative_error(values: Floats, exact: Floats) -> float:
    """The RMS difference, as a percentage of the exact values' standard deviation over the rows."""
    spread = np.sqrt(exact.var(axis=0).mean())
    size = np.sqrt(np.mean(np.square(exact)))
    # Constant outputs have no spread to measure by.
    return float(100 * np.sqrt(np.mean(np.square(values - exact))) / (spread if spread > 1e-9 * size else size or 1.0))


def _rise(new: float, old: float, reach: float) -> float:
    """In percent. With a unit on every row there is no error to measure by, so a thousandth of `reach` stands in."""
    return 100 * (new - old) / (max(abs(old), 1e-3 * reach) or 1.0) if new != old else 0.0


def departure(interface: Interface, answer: Answer, exact: Answer) -> float:
    """How far an answer is from the float model's, in the units of --max-loss. It needs no labels.

    For decisions this is the percentage of rows that differ, which bounds the points of accuracy lost.
    For a codebook it is the percentage by which the distance to the chosen unit rises.
    """
    if isinstance(interface, Quantities) and interface.softmax:
        return relative_error(interface.decide(answer), interface.decide(exact))
    if isinstance(interface, Quantities):
        return max(relative_error(*pair) for pair in zip(answer.values.T, exact.values.T, strict=True))
    if isinstance(interface, Codebook):
        chosen = exact.values[np.arange(len(exact.values)), interface.decide(answer).clip(0, len(interface.labels) - 1)]
        return _rise(float(chosen.mean()), float(exact.values.min(axis=1).mean()), float(np.abs(exact.values).mean()))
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
    if isinstance(interface, Codebook):
        agreement = float(np.mean(answer.winner == exact.winner))
        return {"score": own, "float_score": base, "loss": away, "agreement": agreement}
    loss = None if own is None or base is None else round(100 * (base - own), 9)
    return {"score": own, "float_score": base, "agreement": 1 - away / 100, "loss": loss}
