"""From a model to a digital design, and from a design to what Icarus says of it."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

import numpy as np

from neurosil.core import ops
from neurosil.core.costs import connections
from neurosil.core.errors import HardwareError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.graph import Graph
from neurosil.core.interface import Codebook, Memory, Quantities
from neurosil.core.model import SHRUNK, Model
from neurosil.core.passes import EULER_STEP
from neurosil.core.progress import Progress
from neurosil.core.ranges import Ranges, measure_ranges, two_valued_columns
from neurosil.core.records import Floats, Ints
from neurosil.digital import reference
from neurosil.digital.network import FixedNetwork, read_packets
from neurosil.digital.program import Program
from neurosil.digital.quantise import HEADROOM, clocked, quantise
from neurosil.digital.reloading import WeightMap
from neurosil.digital.schedule import schedule
from neurosil.digital.search import search_widths
from neurosil.digital.unrolled.size import require_unrollable
from neurosil.files.source import read_bytes
from neurosil.flows.dataset import Dataset, Part
from neurosil.flows.folders import MANIFEST, from_json, to_json
from neurosil.flows.options import DigitalOptions
from neurosil.flows.scores import departure, relative_error
from neurosil.flows.stimuli import network_vectors
from neurosil.flows.unrolled import unrolled_design, with_engine
from neurosil.hdl.designs import Rtl, network_rtl
from neurosil.hdl.manifest import DigitalManifest
from neurosil.results import DigitalResult
from neurosil.testbenches import simulation
from neurosil.testbenches.simulators import require_simulator
from neurosil.testbenches.vectors import Vectors

MAX_ROWS, WEIGHT_MAP = 10_000, "weights.json"
_REAL_ROWS, _MADE_UP_ROWS = 1000, 4000
# At most this part of the way to another row; then noise of this many standard deviations.
_BLEND, _JITTER = 0.4, 0.3
# The search sees other rows than the test does, so it spends only a part of the budget.
_DECISION_MARGIN, _NUMERIC_MARGIN = 3.0, 1.4
_SCORE_PERCENT_PER_POINT = 3.0
# Euler steps may take this part of the budget, judged on so many rows.
_EULER_SHARE, _EULER_ROWS, _MOST_EULER_STEPS = 0.25, 200, 65_535


@dataclass(frozen=True)
class DigitalDesign:
    manifest: DigitalManifest
    #: The text of each of the manifest's sources.
    sources: list[bytes]
    vectors: Vectors
    #: Files that no simulation needs.
    extras: dict[str, bytes] = field(default_factory=dict)
    simulator: Any = "icarus"

    @classmethod
    def of(cls, rtl: Rtl, vectors: Vectors) -> Self:
        return cls(rtl.manifest, [rtl.verilog.encode("ascii")], vectors, rtl.companions())

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = from_json(DigitalManifest, folder / MANIFEST)
        return cls(
            manifest,
            [read_bytes(folder / name) for name in manifest.sources],
            from_json(Vectors, folder / "vectors.json"),
        )

    def on(self, simulator: str) -> Self:
        require_simulator(simulator)
        return replace(self, simulator=simulator)

    def files(self) -> dict[str, bytes]:
        return {
            MANIFEST: to_json(self.manifest),
            **dict(zip(self.manifest.sources, self.sources, strict=True)),
            "vectors.json": to_json(self.vectors, indent=None),
            "bench.py": simulation.bench_source(),
            **self.extras,
        }

    def simulate(self, progress: Progress) -> tuple[DigitalResult, simulation.RtlRun]:
        run = simulation.simulate(self.sources, self.manifest.top, self.vectors, progress, simulator=self.simulator)
        rows = self.vectors.rows
        latencies = [received[-1] + 1 for vector, (_, received) in run.singles.items() if vector < rows]
        result = DigitalResult(
            simulator=self.simulator,
            engine=self.manifest.engine,
            vectors=rows,
            stress_vectors=len(self.vectors.inputs) - rows,
            # A stall or an unknown bit leaves no row confirmed.
            mismatches=rows if run.outputs is None else sum(vector < rows for vector in run.wrong),
            problems=run.problems,
            latency_cycles=max(latencies, default=None),
            interval_cycles=math.ceil(run.interval) if run.outputs else None,
        )
        return result, run

    def decode(self, outputs: list[list[int]]) -> Answer:
        return read_packets(np.array(outputs), self.manifest.output.format, self.manifest.tail)

    def predict(self, rows: Floats, progress: Progress) -> Answer:
        held_in = self.manifest.input.format
        if not self.manifest.clips_inputs and (clipped := held_in.overflowing_rows(rows).sum()):
            progress.note(f"{clipped} row(s) have an input beyond the design's range, which saturates.")
        run = simulation.simulate(
            self.sources,
            self.manifest.top,
            self.vectors.asking(held_in.encode(rows).tolist()),
            progress,
            simulator=self.simulator,
        )
        if run.problems or run.outputs is None:
            raise HardwareError(f"The design gave no answer: {run.problems[0]}.")
        return self.decode(run.outputs)


@dataclass(frozen=True)
class Quantised:
    """A model in fixed point, and what it takes to try other word lengths."""

    graph: Graph
    ranges: Ranges
    network: FixedNetwork
    widths: dict[str, int]
    euler_step: float = EULER_STEP
    #: The engine that was asked for or chosen.
    arch: str | None = None

    @property
    def clips_inputs(self) -> bool:
        return self.network.tail == "winner" and all(isinstance(n, ops.Round) for n in self.graph.readers(ops.INPUT))

    def design(self, model: Model, test: Part, options: DigitalOptions) -> DigitalDesign:
        design = self._on_an_engine(model, test, options)
        facts = {"connections": connections(model.graph), "clips_inputs": self.clips_inputs}
        return replace(design, manifest=design.manifest.model_copy(update=facts))

    def _on_an_engine(self, model: Model, test: Part, options: DigitalOptions) -> DigitalDesign:
        """The one place where an engine is chosen."""
        codes = reference.encode_rows(self.network, test.inputs)
        options = options.model_copy(update={"arch": options.arch or self.arch})
        if options.arch == "unrolled":
            # A shrunk classifier's scores mean nothing outside it, and sending them would take logic.
            alone = model.network == SHRUNK and self.network.tail == "winner"
            built = unrolled_design(self.network, codes, model.interface, model.fingerprint, tail_only=alone)
            return DigitalDesign.of(*built)
        return self._programmed(
            model, codes, schedule(self.network, options.shape, 1 if options.neurons else options.batch)
        )

    def _programmed(self, model: Model, codes: Ints, program: Program) -> DigitalDesign:
        """The serial or the systolic engine."""
        rtl = network_rtl(self.network, program, model.interface, model.fingerprint)
        design = DigitalDesign.of(rtl, network_vectors(self.network, program, codes))
        if not program.reloadable:
            return design
        weights = WeightMap.of(self.graph, self.network, program, self.euler_step)
        return replace(design, extras={**design.extras, WEIGHT_MAP: to_json(weights, indent=None)})

    def saturated_rows(self, rows: Floats) -> dict[str, int]:
        flags = reference.run(self.network, reference.encode_rows(self.network, rows)).saturated
        if not self.clips_inputs:
            flags = {"input": self.network.input_format.overflowing_rows(rows), **flags}
        return {name: int(rows.sum()) for name, rows in flags.items() if rows.any()}


def made_up_rows(dataset: Dataset, count: int) -> Floats:
    """New rows like the real ones: each is moved part of the way to another, then jittered within range.

    Training rows sit far from the decision boundaries, and a small validation set may have none near them. Words
    chosen on those alone come out too short.
    """
    rng, rows = np.random.default_rng(0), dataset.calibration
    base, other = (rows[rng.integers(len(rows), size=count)] for _ in range(2))
    if len(dataset.validation):
        base[::2] = dataset.validation.inputs[rng.integers(len(dataset.validation), size=len(base[::2]))]
    share, low, high = rng.uniform(0, _BLEND, (count, 1)), rows.min(axis=0), rows.max(axis=0)
    moved = base + share * (other - base) + _JITTER * rows.std(axis=0) * rng.normal(size=base.shape)
    two_valued = two_valued_columns(rows)
    return np.where(two_valued, np.where(rng.random(base.shape) < share, other, base), np.clip(moved, low, high))


def some_rows(model: Model, part: Part, count: int) -> Part:
    """At most `count` rows. Those of a sequence must follow each other, from its start."""
    return part.take(np.arange(min(count, len(part)))) if model.graph.in_time else part.at_most(count)


def _search_rows(model: Model, dataset: Dataset) -> tuple[Floats, int]:
    """The rows to choose formats on, and how many of the first are validation rows."""
    validation = some_rows(model, dataset.validation, _REAL_ROWS).inputs
    if isinstance(model.interface, Memory):
        others = [dataset.train.inputs]
    elif model.graph.in_time:  # made-up rows would follow no course in time
        others = [some_rows(model, dataset.train, _REAL_ROWS + _MADE_UP_ROWS).inputs]
    else:
        others = [dataset.train.at_most(_REAL_ROWS).inputs, made_up_rows(dataset, _MADE_UP_ROWS)]
    return np.vstack([validation, *others]), len(validation)


def euler_step(graph: Graph, rows: Floats, error_percent: float) -> float:
    """The longest step that follows the continuous loops within an error, or else the one that comes nearest."""
    duration = max((node.duration for node in graph.nodes if isinstance(node, ops.Relax)), default=0.0)
    if not duration:
        return EULER_STEP
    exact, step, errors = answer(graph, rows).values, EULER_STEP, dict[float, float]()
    while duration / step <= _MOST_EULER_STEPS:
        with np.errstate(all="ignore"):  # too long a step diverges
            errors[step] = np.nan_to_num(relative_error(answer(clocked(graph, step), rows).values, exact), nan=np.inf)
        if errors[step] <= error_percent:
            break
        step /= 2
    return min(errors, key=errors.__getitem__)


def choose_formats(model: Model, dataset: Dataset, options: DigitalOptions, progress: Progress) -> Quantised:
    if options.shrink or (model.network == SHRUNK and not options.names_engine):
        options = options.model_copy(update={"arch": "unrolled"})
    options = with_engine(model.graph, options, progress)
    interface, reloadable = model.interface, options.reloadable
    rows, validation_rows = _search_rows(model, dataset)
    # A memory's probes may lie on the divide between two patterns, where no step is short enough. Clocking it is a
    # change of its own, which no word length undoes. The report shows both.
    is_memory, allowed = isinstance(interface, Memory), _EULER_SHARE * (options.budget or 1.0)
    step = EULER_STEP if is_memory else euler_step(model.graph, rows[:_EULER_ROWS], allowed)
    graph = clocked(model.graph, step)
    if options.arch == "unrolled":  # shorter steps are more sweeps
        require_unrollable(graph)
    ranges = measure_ranges(graph, np.vstack([rows, dataset.calibration]), HEADROOM)
    if reloadable:  # other weights give other values from the same inputs
        ranges = {name: ends if name == ops.INPUT else (2 * ends[0], 2 * ends[1]) for name, ends in ranges.items()}
    if options.bits:
        return Quantised(
            graph, ranges, *quantise(graph, ranges, options.bits, reloadable=reloadable), step, options.arch
        )

    exact, head = answer(graph if is_memory else model.graph, rows), slice(validation_rows)
    margin = _NUMERIC_MARGIN if isinstance(interface, Quantities | Codebook) else _DECISION_MARGIN

    def loss(network: FixedNetwork) -> float:
        fixed = reference.fixed_answer(network, rows)
        on_validation = departure(interface, fixed.take(head), exact.take(head)) if validation_rows > 1 else 0.0
        # Few rows change their class, so that count is noisy. The error of the scores is not, but it is never zero.
        of_scores = relative_error(fixed.values, exact.values) if fixed.winner is not None and options.budget else 0.0
        return max(margin * departure(interface, fixed, exact), on_validation, of_scores / _SCORE_PERCENT_PER_POINT)

    assert options.budget is not None
    network, widths = search_widths(graph, ranges, loss, options.budget, progress, reloadable=reloadable)
    return Quantised(graph, ranges, network, widths, step, options.arch)
