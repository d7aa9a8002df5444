"""What the report draws, beyond the figures of results.json."""

from dataclasses import dataclass

from neurosil.analog.circuits.base import Circuit
from neurosil.analog.decks import SpiceRun
from neurosil.analog.manifest import AnalogManifest
from neurosil.core.evaluate import Answer
from neurosil.core.model import Model
from neurosil.core.records import Floats
from neurosil.hdl.manifest import DigitalManifest


@dataclass(frozen=True)
class Outcome:
    inputs: Floats
    truth: Floats | None
    answer: Answer


@dataclass(frozen=True)
class DigitalEvidence:
    manifest: DigitalManifest
    #: None if the design stalled.
    outcome: Outcome | None
    #: These two come from the bit-true reference.
    layer_errors: dict[str, float]
    score_by_bits: dict[int, float]
    #: The clocks at which one sample's words went in and came out.
    beats: tuple[list[int], list[int]] | None


@dataclass(frozen=True)
class AnalogEvidence:
    manifest: AnalogManifest
    circuit: Circuit
    outcome: Outcome
    layer_errors: dict[str, float]
    run: SpiceRun


@dataclass
class Evidence:
    data_name: str
    model: Model
    exact: Outcome
    digital: DigitalEvidence | None = None
    analog: AnalogEvidence | None = None

    @property
    def outcomes(self) -> dict[str, Outcome]:
        found = {
            "float": self.exact,
            "digital": self.digital and self.digital.outcome,
            "analog": self.analog and self.analog.outcome,
        }
        return {name: outcome for name, outcome in found.items() if outcome}
