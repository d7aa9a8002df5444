"""The options that several commands share, checked before any work starts."""

from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import Field, ValidationError, field_validator, model_validator

from neurosil.analog.circuits.crossbar import CrossbarSettings
from neurosil.analog.devices import Level
from neurosil.analog.transistors.process import Corner
from neurosil.core.errors import InputError
from neurosil.core.records import Record, first_problem
from neurosil.digital.formats import MAX_BITS
from neurosil.digital.program import MAX_ARRAY_SIDE, MAX_BATCH, ArrayShape
from neurosil.flows.fields import Interval, Markers, OtherRows

type File = str | PathLike[str]


class DataOptions(Record):
    test: OtherRows | None = None
    missing: Markers = ()
    input_range: Interval | None = None
    seed: int = Field(default=0, ge=0, lt=2**32)
    #: A memory is scored on `probes` copies of its patterns, each with `noise` percent of its bits flipped.
    noise: float = Field(default=10.0, ge=0, le=50)
    probes: int = Field(default=100, ge=1, le=100_000)


#: The estimator in `neurosil.algorithms` for each network and task.
NETWORKS = {
    "mlp": {"classify": "MLPClassifier", "regress": "MLPRegressor"},
    "cascade": {"classify": "CascadeClassifier", "regress": "CascadeRegressor"},
    "functional-link": {"classify": "FunctionalLinkClassifier", "regress": "FunctionalLinkRegressor"},
    "sigma-pi": {"classify": "SigmaPiClassifier", "regress": "SigmaPiRegressor"},
    "perceptron": {"classify": "Perceptron"},
    "lvq": {"classify": "LVQClassifier"},
    "cuts": {"classify": "SeparationClassifier"},
    "tables": {"classify": "TableClassifier"},
    "pnn": {"classify": "PNNClassifier"},
    "grnn": {"regress": "GRNNRegressor"},
    "rbf": {"classify": "RBFClassifier", "regress": "RBFRegressor"},
    "hopfield": {"recall": "Hopfield"},
    "hamming": {"recall": "Hamming"},
    "bam": {"recall": "BAM"},
    "elman": {"classify": "ElmanClassifier", "regress": "ElmanRegressor"},
    "rtrn": {"classify": "RTRNClassifier", "regress": "RTRNRegressor"},
    "rcc": {"classify": "RCCClassifier", "regress": "RCCRegressor"},
    "pineda": {"classify": "PinedaClassifier", "regress": "PinedaRegressor"},
    "fuzzy": {"classify": "FuzzyClassifier", "regress": "FuzzyRegressor"},
    "pca": {"reduce": "HebbianPCA"},
    "separation": {"separate": "BlindSeparation"},
    "delayed-separation": {"separate": "DelayedSeparation"},
    "som": {"cluster": "KohonenMap"},
    "gas": {"cluster": "NeuralGas"},
    "quantiser": {"cluster": "VectorQuantiser"},
}
#: These take the rows as steps in time.
SEQUENCE_NETWORKS = ("elman", "rtrn", "rcc", "delayed-separation")


class TrainOptions(Record):
    network: str = "mlp"
    target: tuple[str | int, ...] = ()
    ignore: tuple[str | int, ...] = ()
    task: Literal["classify", "regress"] | None = None
    hidden: tuple[int, ...] | None = None
    settings: dict[str, Any] = Field(default_factory=dict)

    @field_validator("network")
    @classmethod
    def _known(cls, name: str) -> str:
        if name not in NETWORKS:
            raise ValueError(f"it should be one of {', '.join(NETWORKS)}")
        return name

    @field_validator("target", "ignore", "hidden", mode="before")
    @classmethod
    def _one_or_many(cls, value: Any) -> Any:
        return (value,) if isinstance(value, str | int) else value


class DigitalOptions(Record):
    arch: Literal["serial", "systolic", "unrolled"] | None = None
    array: str | None = None
    neurons: int | None = Field(default=None, ge=1, le=MAX_ARRAY_SIDE)
    batch: int | None = Field(default=None, ge=1, le=MAX_BATCH)
    reloadable: bool = False
    bits: int | None = Field(default=None, ge=1, le=MAX_BITS)
    max_loss: float | None = Field(default=None, ge=0)
    shrink: bool = False
    #: Of the FPGA that a network is shrunk for.
    lut_inputs: Literal[4, 6] = 6
    simulator: Literal["icarus", "verilator"] = "icarus"

    @model_validator(mode="after")
    def _shrinkable(self) -> Self:
        if "lut_inputs" in self.model_fields_set and not self.shrink:
            raise ValueError("--lut-inputs needs --shrink")
        if self.shrink and self.bits:
            raise ValueError("--shrink chooses its own word lengths, so give --max-loss and no --bits")
        if self.shrink and self.names_engine and self.arch != "unrolled":
            raise ValueError("--shrink builds an unrolled design, which takes no option of the other engines")
        return self

    @property
    def names_engine(self) -> bool:
        return bool(self.arch or self.array or self.batch or self.neurons or self.reloadable)

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.bits is not None and self.max_loss is not None:
            raise ValueError("give --bits or --max-loss, not both")
        if self.arch == "unrolled" and self.reloadable:
            raise ValueError("--reloadable needs another --arch, since an unrolled design's weights are its wiring")
        if self.arch in ("serial", "unrolled") and (self.array or self.batch):
            raise ValueError("--array and --batch need --arch systolic")
        if self.neurons and (self.arch not in (None, "serial") or self.array or self.batch):
            raise ValueError("--neurons needs --arch serial")
        self.shape  # noqa: B018 - parsing checks it
        return self

    @property
    def shape(self) -> ArrayShape | None:
        if self.array or self.batch or self.arch == "systolic":
            return ArrayShape.parse(self.array or "8x8")
        return ArrayShape(1, self.neurons) if self.neurons and self.neurons > 1 else None

    @property
    def budget(self) -> float | None:
        return None if self.bits else 1.0 if self.max_loss is None else self.max_loss


class AnalogOptions(CrossbarSettings):
    circuit: Literal["rc", "sc", "ota", "opamp", "crossbar"] | None = None
    level: Level = "macromodel"
    #: For the transistor level: a copy of sky130, in place of the generic models, and the process corner.
    pdk: Path | None = None
    corner: Corner = "tt"
    #: Roughly the processor time that ngspice may take, which sets how many rows it gets.
    spice_seconds: float = Field(default=60.0, gt=0)
    series: Literal["e24", "e96", "unit"] | None = None
    #: In femtofarads.
    unit_capacitor: float = Field(default=10.0, ge=1)

    @model_validator(mode="after")
    def _units_only(self) -> Self:
        if "unit_capacitor" in self.model_fields_set and self.series != "unit":
            raise ValueError("--unit-capacitor needs --series unit")
        return self

    @model_validator(mode="after")
    def _transistors_only(self) -> Self:
        if self.level != "transistor" and (self.pdk or self.corner != "tt"):
            raise ValueError("--pdk and --corner need --level transistor")
        if self.level == "transistor" and self.model_fields_set & set(CrossbarSettings.model_fields):
            raise ValueError("the transistor level has no crossbar")
        return self


def checked[R: Record](kind: type[R], given: Mapping[str, Any]) -> R:
    """Build a record from what the user gave. None means the default."""
    if unknown := [key for key in given if key not in kind.model_fields]:
        raise InputError(f"There is no setting {unknown[0]!r}. The settings are: {', '.join(kind.model_fields)}.")
    try:
        return kind.model_validate({key: value for key, value in given.items() if value is not None})
    except ValidationError as error:
        problem = first_problem(error).rstrip(".")
        found = f", not {error.errors()[0]['input']!r}" if error.errors()[0]["loc"] else ""
        raise InputError(f"Bad option: {problem}{found}.") from error


def share_out(given: Mapping[str, Any], *kinds: type[Record]) -> list[dict[str, Any]]:
    """Sort a function's keyword arguments by the record that each belongs to."""
    known = [name for kind in kinds for name in kind.model_fields]
    if unknown := [key for key in given if key not in known]:
        raise InputError(f"There is no option {unknown[0]!r}. The options are: {', '.join(known)}.")
    return [
        {key: value for key, value in given.items() if key in kind.model_fields and value is not None} for kind in kinds
    ]
