"""report.html: one file that needs no network."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from neurosil.core.interface import Classes, Memory, Quantities, Unsupervised
from neurosil.core.records import Floats, Ints
from neurosil.report import figures, shrinking, wording
from neurosil.report.evidence import Evidence, Outcome
from neurosil.report.templates import fill
from neurosil.results import Comparison

_LARGEST_MATRIX, _MOST_PICTURES, _MOST_TARGETS = 40, 12, 6


@dataclass(frozen=True)
class Picture:
    """SVG paths of the pixels that are on, and of those that differ from the stored pattern."""

    ink: str
    wrong: str
    caption: str
    failed: bool = False


def _confusion(interface: Classes, outcome: Outcome) -> Ints:
    assert outcome.truth is not None
    count, decided = len(interface.labels), interface.decide(outcome.answer)
    known = (outcome.truth >= 0) & (decided >= 0) & (decided < count)
    return np.bincount(outcome.truth[known].astype(int) * count + decided[known], minlength=count * count).reshape(
        count, count
    )


def _picture(memory: Memory, bits: Floats | Ints, stored: Ints, caption: str = "", *, failed: bool = False) -> Picture:
    def path(pixels: Any) -> str:
        return "".join(f"M{x} {y}h1v1h-1z" for y, x in np.argwhere(pixels.reshape(memory.shape)))

    return Picture(path(bits > 0), path(np.sign(bits) != stored), caption, failed)


def _recall_gallery(memory: Memory, outcomes: dict[str, Outcome]) -> dict[str, list[Picture]]:
    """One probe of each pattern, among those that every back end ran; then failures, which tell the most."""
    places = {name: {row.tobytes(): k for k, row in enumerate(outcome.inputs)} for name, outcome in outcomes.items()}
    decided = {name: memory.decide(outcome.answer) for name, outcome in outcomes.items()}
    exact = outcomes["float"]
    assert exact.truth is not None
    truth = exact.truth.astype(int)
    common = {key: k for key, k in places["float"].items() if all(key in found for found in places.values())}
    firsts = {truth[k]: key for key, k in reversed(common.items())}
    failures = [
        key for key, k in common.items() if any(decided[name][places[name][key]] != truth[k] for name in outcomes)
    ]
    keys = list(dict.fromkeys([firsts[p] for p in sorted(firsts)][: _MOST_PICTURES - min(2, len(failures))] + failures))
    gallery: dict[str, list[Picture]] = {name: [] for name in ("stored", "noisy", *outcomes)}
    for key in keys[:_MOST_PICTURES]:
        wanted = truth[common[key]]
        stored = memory.patterns[wanted]
        gallery["stored"].append(_picture(memory, stored, stored, memory.labels[wanted]))
        gallery["noisy"].append(_picture(memory, exact.inputs[common[key]], stored))
        for name, outcome in outcomes.items():
            k = places[name][key]
            caption = memory.labels[decided[name][k]] if decided[name][k] >= 0 else "no match"
            gallery[name].append(
                _picture(memory, outcome.answer.values[k], stored, caption, failed=decided[name][k] != wanted)
            )
    return gallery


def _illustrations(result: Comparison, evidence: Evidence) -> dict[str, Any]:
    interface, outcomes, digital, analog = (
        evidence.model.interface,
        evidence.outcomes,
        evidence.digital,
        evidence.analog,
    )
    shown: dict[str, Any] = dict.fromkeys(
        ["gallery", "matrices", "residuals", "trade", "curve", "handshakes", "waveforms"]
    )
    if isinstance(interface, Memory):
        shown["gallery"] = _recall_gallery(interface, outcomes)
    elif evidence.exact.truth is None or isinstance(interface, Unsupervised):
        pass
    elif isinstance(interface, Quantities):
        targets = interface.targets[:_MOST_TARGETS]
        shown["residuals"] = {
            target.name: figures.residuals(interface, outcomes, k) for k, target in enumerate(targets)
        }
    elif len(interface.labels) <= _LARGEST_MATRIX:
        shown["matrices"] = {name: _confusion(interface, outcome).tolist() for name, outcome in outcomes.items()}
    if result.digital and result.digital.shrunk:
        shown["trade"] = shrinking.trade(result.digital.shrunk, result.float.score, result.metric)
    if digital and digital.score_by_bits and result.float.score is not None:
        shown["curve"] = figures.score_by_bits(digital.score_by_bits, result.float.score, result.metric)
    if digital and digital.beats:
        shown["handshakes"] = figures.handshakes(*digital.beats)
    if analog:
        shown["waveforms"] = figures.waveforms(analog, analog.outcome.answer.values.shape[1])
    return shown


def render(result: Comparison, evidence: Evidence) -> str:
    errors = {
        name: side.layer_errors
        for name, side in (("digital", evidence.digital), ("analog", evidence.analog))
        if side and side.layer_errors
    }
    with figures.style():
        illustrations = _illustrations(result, evidence)
    return fill(
        "report.html",
        result=result,
        evidence=evidence,
        interface=evidence.model.interface,
        wording=wording,
        layer_errors=errors,
        layers=list(dict.fromkeys(name for side in errors.values() for name in side)),
        **illustrations,
    )
