"""What `simulate` adds when it is asked about imperfect chips, corners or a design's figures."""

from neurosil.analog.variation.chips import Imperfections
from neurosil.analog.variation.figures import Figures
from neurosil.analog.variation.replay import Replay
from neurosil.core.records import Record
from neurosil.results import Checked


class Cause(Record):
    """The same chips with one imperfection alone. Converters and wires are set beside a crossbar with neither."""

    imperfection: str
    #: None for what all chips have alike.
    yield_rate: float | None
    mean_loss: float
    #: The RMS change of the outputs, as a percentage of their standard deviation. It ranks causes that cost the same.
    output_change: float


class MonteCarlo(Record):
    """An estimate by the twin, of which ngspice confirmed the part in `replay`. Losses are in units of --max-loss."""

    trials: int
    seed: int
    vectors: int
    imperfections: Imperfections
    max_loss: float
    yield_rate: float
    #: At 95% confidence.
    interval: tuple[float, float]
    mean_loss: float
    worst_loss: float
    #: None where the design has no labels.
    metric: str | None
    designed_score: float | None
    mean_score: float | None
    #: The costliest first.
    causes: list[Cause]
    #: If a yield was asked for, the most mismatch that reaches it, in percent. The other figures are for that mismatch.
    target_yield: float | None
    loosest_mismatch: float | None
    replay: Replay
    problems: list[str]


class CornerResult(Record):
    """From ngspice, against the design at its nominal supply and 27 degrees."""

    process: str | None
    supply_v: float
    celsius: float
    vectors: int
    loss: float
    max_shift_v: float
    passed: bool


class Examined(Checked):
    monte_carlo: MonteCarlo | None = None
    figures: Figures | None = None
    corners: list[CornerResult] | None = None

    @property
    def passed(self) -> bool:
        """A low yield or a bad corner is a finding. A twin that ngspice contradicts, or a missed target, fails."""
        return super().passed and not (self.monte_carlo and self.monte_carlo.problems)
