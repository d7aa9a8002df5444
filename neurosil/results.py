"""What the commands return. `--json` prints these, and a `Comparison` is results.json."""

from typing import Literal

from neurosil.core.costs import Cells, Family, Lint, Routed
from neurosil.core.display import as_html
from neurosil.core.records import Record


class Shown(Record):
    """A notebook shows it as the command prints it."""

    def _repr_html_(self) -> str:
        from neurosil.report.summaries import summary  # it imports this module

        return as_html(summary(self))

    def __repr__(self) -> str:
        from neurosil.report.summaries import one_line

        return one_line(self)


class Rows(Record):
    train: int
    validation: int
    test: int


class FloatResult(Record):
    #: On the test rows. Only `train` can have none, if a file gives all its rows to training.
    score: float | None
    train_score: float | None = None


class HardwareResult(Record):
    """All figures come from the simulator's outputs. A score is None where there are no labels or no outputs."""

    #: The rows that were simulated, and those of them on which the hardware and its reference part.
    vectors: int
    mismatches: int
    #: Where they part. Empty if, and only if, every check passed.
    problems: list[str]
    score: float | None = None
    #: The float model's score on the same rows.
    float_score: float | None = None
    #: The share of rows with the float model's decision.
    agreement: float | None = None
    #: In the units of --max-loss. Negative where the hardware did better.
    loss: float | None = None


class Trial(Record):
    """A network that --shrink tried. Its LUTs are an estimate, for the logic alone with no registers or ports."""

    route: Literal["tables", "adders", "original"]
    summary: str
    luts: int
    #: What the choice was made by: from training and validation rows, with a margin, in the units of --max-loss.
    expected_loss: float
    #: On the test rows, computed after the choice and not simulated.
    score: float | None
    loss: float | None
    agreement: float | None


class Shrunk(Record):
    lut_inputs: int
    max_loss: float
    chosen: Trial
    #: From the smallest.
    trials: list[Trial]
    #: The new model, within the design's folder. None if the original was kept.
    file: str | None


class DigitalResult(HardwareResult):
    simulator: Literal["icarus", "verilator"] = "icarus"
    engine: str
    stress_vectors: int
    #: Counted in simulation: the most for one sample alone, and the mean per sample back to back, rounded up.
    latency_cycles: int | None
    interval_cycles: int | None
    max_loss: float | None = None
    word_lengths: dict[str, int] | None = None
    #: For each signal that overflowed its format, the number of rows in which it did.
    saturated_rows: dict[str, int] | None = None
    shrunk: Shrunk | None = None


class AnalogResult(HardwareResult):
    simulator: Literal["ngspice"] = "ngspice"
    circuit: str
    level: str
    max_error_v: float
    tolerance_v: float
    seconds_per_vector: float
    #: Probes so evenly balanced between two patterns that only the start of their waveform can be checked.
    marginal_vectors: int
    #: The rows with an input beyond the rails.
    clipped_rows: int | None = None
    #: What the bench of a block measured. A name ends in its unit, if it has one.
    figures: dict[str, float] | None = None


class Checked(Shown):
    """The result of `simulate` and `block`."""

    digital: DigitalResult | None = None
    analog: AnalogResult | None = None

    @property
    def backends(self) -> dict[str, DigitalResult | AnalogResult]:
        return {name: result for name, result in (("digital", self.digital), ("analog", self.analog)) if result}

    @property
    def passed(self) -> bool:
        """The hardware agrees with its reference."""
        return not any(result.problems for result in self.backends.values())


class BenchRun(Record):
    vectors: int
    stress_vectors: int = 0
    problems: list[str]


class Synthesised(Shown):
    """The result of `synth`. A figure is None where its step was not asked for, or could not run."""

    engine: str
    cells: dict[Family, Cells]
    lint: Lint | None
    routed: Routed | None
    target_mhz: float | None
    timing_met: bool | None
    weight_bits: str | None
    #: MCPS is connections * routed.clock_mhz / cycles_per_sample, with the cycles counted in simulation.
    connections: float | None
    cycles_per_sample: float | None
    mcps: float | None
    mcups: float | None
    netlist: BenchRun | None
    board: str | None
    wrapper: BenchRun | None
    #: Within the design's folder.
    bitstream: str | None
    problems: list[str]
    report: str | None = None

    @property
    def passed(self) -> bool:
        return not self.problems


class Trained(Shown):
    format: Literal[1] = 1
    network: str
    task: str
    model: str
    metric: str
    rows: Rows
    float: FloatResult
    #: What a fuzzy network learned, in the rule language.
    rules: str | None = None


class Comparison(Checked, Trained):
    verdict: str = ""
    #: What was inferred from the data, or done to it.
    notes: list[str]
    #: Added by `synth`.
    synthesis: Synthesised | None = None


class Generated(Shown):
    """The result of `verilog` and `spice`. Nothing has been simulated yet, so the score is an estimate."""

    folder: str
    files: list[str]
    design: str
    metric: str
    vectors: int
    float_score: float | None
    estimated_score: float | None
    word_lengths: dict[str, int] | None = None
    shrunk: Shrunk | None = None


class Exported(Record):
    file: str
    inputs: list[str]
    outputs: list[str]


class Predictions(Record):
    columns: list[str]
    rows: list[list[str | int | float]]
    #: The WAV file that holds the outputs in place of `rows`.
    file: str | None = None


class Claim(Record):
    what: str
    book: str
    ours: str
    reproduced: bool


class Reproduction(Shown):
    id: str
    title: str
    #: What was used where the book's data or settings are lost.
    setup: str
    claims: list[Claim]
    figure: str | None = None


class Tool(Record):
    found: bool
    #: Its version, or how to get it.
    detail: str
    #: What needs it, if it is optional.
    only_for: str | None = None
