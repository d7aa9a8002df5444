"""From a model to an analog design, and from a design to what ngspice says of it."""

from dataclasses import dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np

from neurosil.analog import decks
from neurosil.analog.circuits.crossbar import CrossbarSettings
from neurosil.analog.manifest import AnalogManifest, AnyCircuit, Reference
from neurosil.analog.synthesis import synthesise
from neurosil.analog.transistors.cells import foreign_parts
from neurosil.analog.transistors.synthesis import synthesise_transistors
from neurosil.analog.variation.series import standard_parts
from neurosil.core.evaluate import Answer
from neurosil.core.model import Model
from neurosil.core.progress import Progress
from neurosil.core.records import Floats, pack, unpack
from neurosil.files.source import read_bytes
from neurosil.flows.dataset import Dataset, Part
from neurosil.flows.folders import MANIFEST, from_json, to_json
from neurosil.flows.options import AnalogOptions
from neurosil.results import AnalogResult


@dataclass(frozen=True)
class AnalogDesign:
    manifest: AnalogManifest
    deck: bytes
    reference: Reference
    parts_list: bytes | None = None

    @classmethod
    def of(cls, circuit: AnyCircuit, volts: Floats, model: Model | None = None, truth: Floats | None = None) -> Self:
        manifest = AnalogManifest(
            circuit=circuit.circuit,
            level=circuit.devices.level,
            cells=tuple(circuit.netlist().cells),
            input_encoding=circuit.input_encoding(),
            probes=tuple(circuit.probes()),
            tolerance_v=circuit.tolerance_v,
            seconds_per_vector=circuit.slot_s,
            model=model.fingerprint if model else None,
            interface=model.interface if model else None,
        )
        notes = [f"Level: {manifest.level}. Inputs: {manifest.input_encoding}."]
        if model:
            # ascii() escapes line ends, so that a column's name cannot leave its comment.
            names = [f"input_{i}: {name[:200]!a}" for i, name in enumerate(model.interface.input_names)]
            notes = [f"Model {manifest.model}.", *notes, *names]
        return cls(
            manifest, decks.write_deck(circuit, volts, notes), Reference(circuit=circuit, volts=volts, truth=truth)
        )

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = from_json(AnalogManifest, folder / MANIFEST)
        return cls(manifest, read_bytes(folder / manifest.deck), unpack(Reference, folder / manifest.reference))

    @property
    def circuit(self) -> AnyCircuit:
        return self.reference.circuit

    def files(self) -> dict[str, bytes]:
        return {
            MANIFEST: to_json(self.manifest),
            self.manifest.deck: self.deck,
            self.manifest.reference: pack(self.reference),
            **({"parts.csv": self.parts_list} if self.parts_list else {}),
        }

    def simulate(self, progress: Progress) -> tuple[AnalogResult, decks.SpiceRun]:
        circuit = self.circuit
        run = decks.check(circuit, self.deck, self.reference.volts, progress)
        if circuit.devices.level == "transistor" and (foreign := foreign_parts(self.deck.decode("latin-1"))):
            run.problems.append(f"the deck is labelled transistor, but holds the part {foreign[0]}")
        result = AnalogResult(
            circuit=circuit.circuit,
            level=circuit.devices.level,
            vectors=len(self.reference.volts),
            mismatches=run.mismatches,
            problems=run.problems,
            max_error_v=run.max_error_v,
            tolerance_v=circuit.tolerance_v,
            seconds_per_vector=circuit.slot_s,
            marginal_vectors=run.marginal,
        )
        return result, run

    def clipped_rows(self, rows: Floats) -> int:
        return int((np.abs(rows * self.circuit.input_scale_v) > self.circuit.devices.swing_v).any(axis=1).sum())

    def predict(self, rows: Floats, progress: Progress) -> Answer:
        if clipped := self.clipped_rows(rows):
            progress.note(f"{clipped} row(s) have an input beyond the rails, which is clipped.")
        volts = self.circuit.input_volts(rows)
        return self.circuit.answer(decks.measure(self.circuit, self.deck, volts, progress=progress).readings)


def design_analog(model: Model, dataset: Dataset, test: Part, options: AnalogOptions) -> tuple[AnalogDesign, Part]:
    """The design, and those of the test rows that it simulates in the time allowed."""
    crossbar = CrossbarSettings(**options.model_dump(include=set(CrossbarSettings.model_fields)))
    circuit: AnyCircuit
    if options.level == "transistor":
        circuit = synthesise_transistors(model.graph, dataset.calibration, options.circuit, options.pdk, options.corner)
    else:
        circuit = synthesise(model.graph, dataset.calibration, options.circuit, options.level, crossbar)
    count = max(1, int(options.spice_seconds / circuit.effort_s()))
    simulated = (
        test.take(np.arange(min(count, len(test), decks.MOST_STEPS))) if circuit.in_time else test.at_most(count)
    )
    listed = None
    if options.series:
        circuit, listed = standard_parts(circuit, options.series, options.unit_capacitor * 1e-15)
    design = AnalogDesign.of(circuit, circuit.input_volts(simulated.inputs), model, simulated.truth)
    return replace(design, parts_list=listed), simulated
