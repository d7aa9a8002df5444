"""What `sweep` returns, and writes as sweep.json. A figure's name says how it was found."""

from typing import Literal

from neurosil.core.records import Record
from neurosil.results import Rows, Shown


class Measures(Record):
    """None is a figure that does not apply, or was not reached."""

    #: The engine or the circuit that was built.
    built: str | None = None

    #: On the rows that choose: from the bit-true reference or the circuit's equations, and from the float model.
    estimated_score: float | None = None
    float_score: float | None = None
    #: iCE40 LUTs, by a formula; and with --yosys, counted.
    estimated_luts: int | None = None
    synthesised_luts: int | None = None
    estimated_memory_bits: int | None = None
    estimated_latency_cycles: int | None = None
    estimated_interval_cycles: int | None = None
    #: The time that an analog design allows for a sample.
    estimated_latency_s: float | None = None
    simulated_power_w: float | None = None
    estimated_yield: float | None = None

    #: Of the front alone, on so many test rows in Icarus or ngspice; and the float model on those same rows.
    simulated_score: float | None = None
    simulated_rows: int | None = None
    test_float_score: float | None = None
    simulated_latency_cycles: int | None = None
    simulated_interval_cycles: int | None = None
    #: The twin's yield on those rows, and the number of its chips that ngspice replayed.
    estimated_test_yield: float | None = None
    replayed_chips: int | None = None
    #: Where a simulator contradicts the reference.
    problems: tuple[str, ...] = ()

    @property
    def luts(self) -> int | None:
        return self.estimated_luts if self.synthesised_luts is None else self.synthesised_luts


class Point(Measures):
    number: int
    backend: Literal["digital", "analog"]
    #: A point competes with those of its group alone.
    group: str
    network: str
    design: str
    #: Its own value of each option that can be swept.
    options: dict[str, str | int | float]
    model: str | None = None
    on_front: bool = False
    #: Why it could not be built or simulated, and the exit status that this gives `compare`.
    failure: str | None = None
    failure_status: int | None = None
    command: str


class Swept(Shown):
    format: Literal[1] = 1
    metric: str
    rows: Rows
    #: The rows that every estimate is from. They are training rows only if there are none for validation.
    chosen_on: Literal["validation rows", "training rows", "probes"]
    chosen_rows: int
    trials: int
    chip_loss: float
    points: list[Point]
    notes: list[str]

    @property
    def front(self) -> list[Point]:
        return [point for point in self.points if point.on_front]

    @property
    def exit_status(self) -> int:
        """A design that cannot be built is a finding. Wrong hardware or a broken tool leaves the front in doubt."""
        if any(point.problems for point in self.points):
            return 1
        return 3 if any(point.failure_status == 3 for point in self.points) else int(not self.front)

    @property
    def passed(self) -> bool:
        return not self.exit_status
