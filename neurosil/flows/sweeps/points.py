"""Estimating every point, and confirming those on the front."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import Field

from neurosil.core.parallel import WorkerOptions
from neurosil.core.records import Record
from neurosil.flows.comparison import readable
from neurosil.flows.options import AnalogOptions, DigitalOptions, checked
from neurosil.flows.sweeps import measures, naming
from neurosil.flows.sweeps.front import front_of
from neurosil.flows.sweeps.grid import Choice, Hardware
from neurosil.flows.sweeps.measures import Subject
from neurosil.flows.sweeps.store import Failure, Store, Work
from neurosil.flows.yields import Questions
from neurosil.sweep_results import Measures, Point

# Rough times, which decide only whether workers start at once: for a point in all, and to confirm one.
POINT_S, _CONFIRMATION_S = 0.25, 1.0


class SweepOptions(WorkerOptions):
    trials: int = Field(default=200, ge=1, le=1_000_000)
    #: What a chip may lose and pass. It is `simulate`'s max_loss, a name that the word lengths have here.
    chip_loss: float = Field(default=1.0, ge=0)
    spice_seconds: float = Field(default=5.0, gt=0)
    simulator: Literal["icarus", "verilator"] = "icarus"
    yosys: bool = False


@dataclass(frozen=True)
class Plan:
    """One point: the work that it needs, and how its results add up."""

    number: int
    network: Choice
    subject: Subject | Failure
    hardware: Hardware
    options: SweepOptions
    seed: int
    #: As the user gave them, for the command.
    data: Any
    given: Choice
    out: Path

    @property
    def _for_design(self) -> Choice:
        if self.hardware.backend == "analog":
            return {**self.hardware.options, "spice_seconds": self.options.spice_seconds}
        simulator = self.options.simulator
        return self.hardware.options | ({} if simulator == "icarus" else {"simulator": simulator})

    @property
    def _for_chips(self) -> Choice:
        if not self.hardware.tolerances:
            return {}
        options = self.options
        fixed = {"trials": options.trials, "max_loss": options.chip_loss, "spice_seconds": options.spice_seconds}
        return {**self.hardware.tolerances, **fixed, "seed": self.seed}

    def _work(self, function: Callable[..., Measures], *records: Record) -> Work[Measures]:
        assert isinstance(self.subject, Subject)
        identity = " ".join([self.subject.fingerprint, *(record.model_dump_json() for record in records)])
        return Work(function, (self.subject, *records), identity)

    def works(self, *, confirming: bool) -> list[Work[Measures]]:
        """Points that differ in their tolerances alone share all but the chips."""
        if isinstance(self.subject, Failure):
            return []
        if self.hardware.backend == "digital":
            digital, counted = checked(DigitalOptions, self._for_design), [measures.count_logic] * self.options.yosys
            steps = [measures.confirm_digital] if confirming else [*counted, measures.estimate_digital]
            return [self._work(step, digital) for step in steps]
        analog = checked(AnalogOptions, self._for_design)
        works = [self._work(measures.confirm_analog if confirming else measures.estimate_analog, analog)]
        if self._for_chips:
            step = measures.confirm_yield if confirming else measures.estimate_yield
            works.append(self._work(step, analog, checked(Questions, self._for_chips)))
        return works

    def point(self, results: Sequence[Measures | Failure]) -> Point:
        subject, hardware = self.subject, self.hardware
        failure = next((result for result in (subject, *results) if isinstance(result, Failure)), None)
        found = [result for result in results if isinstance(result, Measures)]
        figures = {name: value for result in found for name, value in result if value is not None}
        figures["problems"] = tuple(problem for result in found for problem in result.problems)
        for_compare = {**self.given, **self.network, "on": hardware.backend, **self._for_design}
        name = subject.model.network if isinstance(subject, Subject) else self.network["network"]
        options = naming.own_options(self.network, hardware)
        return Point(
            **figures,
            number=self.number,
            backend=hardware.backend,
            group=naming.group_name(hardware),
            network=readable(naming.network_name(name, self.network)),
            design=naming.design_name(figures.get("built"), hardware),
            options={key: readable(value) if isinstance(value, str) else value for key, value in options.items()},
            model=subject.model_fingerprint if isinstance(subject, Subject) else None,
            failure=readable(failure.cause) if failure else None,
            failure_status=failure.exit_status if failure else None,
            command=readable(naming.command(self.data, self.out / f"point{self.number}", for_compare, self._for_chips)),
        )


def explore(plans: Sequence[Plan], metric: str, store: Store) -> list[Point]:
    results: dict[int, list[Measures | Failure]] = {plan.number: [] for plan in plans}
    points, confirmed = dict[int, Point](), set[int]()

    def advance(some: Sequence[Plan], task: str, each_s: float, *, confirming: bool) -> None:
        works = [plan.works(confirming=confirming) for plan in some]
        found = store.results(Measures, (work for each in works for work in each), task, each_s)
        for plan, each in zip(some, works, strict=True):
            results[plan.number] += [found[work.key] for work in each]
            points[plan.number] = plan.point(results[plan.number])

    advance(plans, "Estimating the points", POINT_S, confirming=False)
    # A point that fails in the simulator leaves the front, and those that it had beaten may take its place.
    while new := (front := front_of(list(points.values()), metric)) - confirmed:
        slowest_first = sorted(new, key=lambda k: (-(points[k].estimated_interval_cycles or float("inf")), k))
        advance([plans[k - 1] for k in slowest_first], "Simulating the front", _CONFIRMATION_S, confirming=True)
        confirmed |= new
    return [point.model_copy(update={"on_front": number in front}) for number, point in points.items()]
