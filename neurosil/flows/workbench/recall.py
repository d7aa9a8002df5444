"""One probe through a memory in float, in Icarus or in ngspice, as a panel of the page."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from pydantic import Base64Bytes

from neurosil.algorithms.recurrent.continuous import ContinuousNetwork
from neurosil.analog.circuits.hopfield import Dynamics
from neurosil.core import ops
from neurosil.core.errors import HardwareError, InputError
from neurosil.core.evaluate import Answer, answer, evaluate
from neurosil.core.interface import NO_MATCH, Memory
from neurosil.core.model import Model
from neurosil.core.progress import SILENT
from neurosil.core.records import Floats, Record
from neurosil.files.source import InMemory
from neurosil.flows.analog import design_analog
from neurosil.flows.dataset import Dataset, dataset_for
from neurosil.flows.digital import choose_formats
from neurosil.flows.options import AnalogOptions, DataOptions, DigitalOptions, checked
from neurosil.flows.workbench.memories import Bits, load_memory, on_disk, to_bits, to_row
from neurosil.report import figures, wording
from neurosil.report.evidence import AnalogEvidence, Outcome
from neurosil.testbenches.simulators import require_icarus

_CONTINUOUS_POINTS = 200


class Probing(Record):
    side: Literal["float", "digital", "analog"]
    model: Base64Bytes
    probe: Bits
    #: The Verilog's word length. With none, the shortest within the default budget.
    bits: int | None = None
    circuit: Literal["rc", "sc", "ota"] = "rc"


@dataclass(frozen=True)
class _Found:
    answer: Answer
    lines: list[str]
    #: Images by their captions.
    plots: dict[str, str] = field(default_factory=dict)
    disagrees: bool = False


def _network(model: Model) -> ContinuousNetwork:
    """With the weights scaled to a spectral norm of 1, so that the rules' energies can be compared."""
    dynamics = Dynamics.of(model.graph)
    return ContinuousNetwork(dynamics.weights, dynamics.bias, dynamics.gain)


def _energy(model: Model, states: Floats) -> Floats:
    return _network(model).energy(np.sign(states), high_gain=True)


def _float(model: Model, dataset: Dataset, asked: Probing) -> _Found:
    probe, loop = dataset.test.inputs, model.graph.nodes[0]
    if isinstance(loop, ops.Settle):
        seen = list[Floats]()

        def keep_states(name: str, value: Floats) -> None:
            if name == loop.name:
                seen.append(value[0].copy())

        evaluate(model.graph, probe, observe=keep_states)
        turns = 1 if loop.order is None else len(loop.order)
        times, states, unit = np.arange(len(seen)) / turns, np.array(seen), "sweep"
        line = f"{'Synchronous' if turns == 1 else 'Asynchronous'} recall took {round(times[-1])} sweep(s)."
    else:
        times, unit = np.linspace(0, Dynamics.of(model.graph).duration, _CONTINUOUS_POINTS), "time constants"
        states, line = _network(model).trajectory(probe, times)[:, 0], f"Continuous recall for {times[-1]:g} {unit}."
    plot = figures.energy(times, _energy(model, states), "float", unit)
    return _Found(answer(model.graph, probe), [line], {"The energy on the way": plot})


def _digital(model: Model, dataset: Dataset, asked: Probing) -> _Found:
    options = checked(DigitalOptions, {"arch": "serial", "bits": asked.bits})
    require_icarus()
    quantised = choose_formats(model, dataset, options, SILENT)
    design = quantised.design(model, dataset.test, options)
    # The stress vectors would take ten times as long as the probe.
    result, run = replace(design, vectors=design.vectors.only_rows(0, 1)).simulate(SILENT)
    if run.outputs is None:
        raise HardwareError(wording.check("digital", result))
    lines = [
        f"The {result.engine} took {run.cycles:,} clocks.",
        wording.word_lengths(quantised.widths),
        wording.check("digital", result) if result.problems else "Its answer matches the bit-true reference.",
    ]
    plots = {"The words in and out, in Icarus": figures.handshakes(*run.singles[0])} if 0 in run.singles else {}
    return _Found(design.decode(run.outputs), lines, plots, bool(result.problems))


def _analog(model: Model, dataset: Dataset, asked: Probing) -> _Found:
    design, test = design_analog(model, dataset, dataset.test, AnalogOptions(circuit=asked.circuit))
    result, run = design.simulate(SILENT)
    circuit, readings = design.circuit, run.measured.readings
    found = circuit.answer(readings)
    evidence = AnalogEvidence(design.manifest, circuit, Outcome(test.inputs, test.truth, found), {}, run)
    energies = _energy(model, np.vstack([test.inputs, readings[0]]))
    plots = {
        "The energy of the nodes' signs, in ngspice": figures.energy(
            1e6 * np.append(0, circuit.read_times()), energies, "analog", "time, \N{MICRO SIGN}s"
        ),
        "The nodes that move most": figures.waveforms(evidence, found.values.shape[1]),
    }
    lines = [f"The {circuit.title} ran for {wording.quantity(circuit.slot_s, 's')}.", wording.check("analog", result)]
    return _Found(found, lines, plots, bool(result.problems))


_SIDES: dict[str, Callable[[Model, Dataset, Probing], _Found]] = {
    "float": _float,
    "digital": _digital,
    "analog": _analog,
}


def _verdict(memory: Memory, found: Answer) -> str:
    if (match := memory.decide(found)[0]) >= 0:
        return f"Recalled {memory.labels[match]}"
    wrong = (np.sign(found.values[0]) != memory.patterns).sum(axis=1)
    if found.settled is not None and not found.settled[0]:
        why = "it never came to rest"
    elif undecided := (found.values == 0).sum():
        why = f"{undecided} pixel(s) are zero, neither on nor off"
    elif wrong.max() == memory.patterns.shape[1]:
        why = f"the negative of {memory.labels[wrong.argmax()]}"
    else:
        why = f"{wrong.min()} pixel(s) from {memory.labels[wrong.argmin()]}"
    return f"{NO_MATCH.capitalize()}: {why}"


def recall(asked: Probing) -> dict[str, Any]:
    with on_disk([("The model", asked.model)]) as path:
        model, _ = load_memory(path)
    assert isinstance(model.interface, Memory)
    probe = np.array([to_row(asked.probe)], float)
    if probe.size != model.graph.input_width:
        raise InputError(f"The probe has {probe.size} pixels, but the memory has {model.graph.input_width} neurons.")
    dataset = dataset_for(model, None, DataOptions(test=InMemory(probe, "The probe")), SILENT)
    with figures.style():
        found = _SIDES[asked.side](model, dataset, asked)
    return {
        "bits": to_bits(found.answer.values[0]),
        "verdict": _verdict(model.interface, found.answer),
        "matched": bool(model.interface.decide(found.answer)[0] >= 0),
        "energy": _energy(model, np.vstack([probe, found.answer.values])).round(9).tolist(),
        "lines": found.lines,
        "plots": list(found.plots.items()),
        "disagrees": found.disagrees,
    }
