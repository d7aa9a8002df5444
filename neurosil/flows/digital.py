"""From a model to a digital design, and from a design to what Icarus says of it."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from neurosil.core.errors import HardwareError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.graph import Graph
from neurosil.core.interface import Codebook, Memory, Quantities
from neurosil.core.model import Model
from neurosil.core.progress import Progress
from neurosil.core.ranges import Ranges, measure_ranges
from neurosil.core.records import Floats
from neurosil.digital import reference
from neurosil.digital.network import FixedNetwork, read_packets
from neurosil.digital.quantise import HEADROOM, clocked, quantise, require_fit
from neurosil.digital.schedule import schedule
from neurosil.digital.search import search_widths
from neurosil.files.source import read_bytes
from neurosil.flows.dataset import Dataset, Part
from neurosil.flows.folders import MANIFEST, from_json, to_json
from neurosil.flows.options import DigitalOptions
from neurosil.flows.scores import departure, relative_error
from neurosil.flows.stimuli import network_vectors
from neurosil.hdl.designs import Rtl, network_rtl
from neurosil.hdl.manifest import DigitalManifest
from neurosil.results import DigitalResult
from neurosil.testbenches import icarus
from neurosil.testbenches.vectors import Vectors

MAX_ROWS = 10_000
_REAL_ROWS, _MADE_UP_ROWS = 1000, 4000
# At most this part of the way to another row; then noise of this many standard deviations.
_BLEND, _JITTER = 0.4, 0.3
# The search sees other rows than the test does, so it spends only a part of the budget.
_DECISION_MARGIN, _NUMERIC_MARGIN = 3.0, 1.4
_SCORE_PERCENT_PER_POINT = 3.0


@dataclass(frozen=True)
class DigitalDesign:
    manifest: DigitalManifest
    #: The text of each of the manifest's sources.
    sources: list[bytes]
    vectors: Vectors

    @classmethod
    def of(cls, rtl: Rtl, vectors: Vectors) -> Self:
        return cls(rtl.manifest, [rtl.verilog.encode("ascii")], vectors)

    @classmethod
    def read(cls, folder: Path) -> Self:
        manifest = from_json(DigitalManifest, folder / MANIFEST)
        return cls(
            manifest,
            [read_bytes(folder / name) for name in manifest.sources],
            from_json(Vectors, folder / "vectors.json"),
        )

    def files(self) -> dict[str, bytes]:
        return {
            MANIFEST: to_json(self.manifest),
            **dict(zip(self.manifest.sources, self.sources, strict=True)),
            "vectors.json": to_json(self.vectors, indent=None),
            "bench.py": icarus.bench_source(),
        }

    def simulate(self, progress: Progress) -> tuple[DigitalResult, icarus.RtlRun]:
        run, rows = icarus.simulate(self.sources, self.manifest.top, self.vectors, progress), self.vectors.rows
        latencies = [received[-1] + 1 for vector, (_, received) in run.singles.items() if vector < rows]
        result = DigitalResult(
            engine=self.manifest.engine,
            vectors=rows,
            stress_vectors=len(self.vectors.inputs) - rows,
            # A stall or an unknown bit leaves no row confirmed.
            mismatches=rows if run.outputs is None else sum(vector < rows for vector in run.wrong),
            problems=run.problems,
            latency_cycles=max(latencies, default=None),
            interval_cycles=math.ceil(run.cycles / rows) if run.outputs else None,
        )
        return result, run

    def decode(self, outputs: list[list[int]]) -> Answer:
        return read_packets(np.array(outputs), self.manifest.output.format, self.manifest.tail)

    def predict(self, rows: Floats, progress: Progress) -> Answer:
        held_in = self.manifest.input.format
        if clipped := held_in.overflowing_rows(rows).sum():
            progress.note(f"{clipped} row(s) have an input beyond the design's range, which saturates.")
        lengths = self.vectors.output_lengths[:1] * len(rows)
        changes = {
            "inputs": held_in.encode(rows).tolist(),
            "rows": len(rows),
            "expected": [],
            "output_lengths": lengths,
        }
        run = icarus.simulate(self.sources, self.manifest.top, self.vectors.model_copy(update=changes), progress)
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

    def design(self, model: Model, test: Part, options: DigitalOptions) -> DigitalDesign:
        program = schedule(self.network, options.shape)
        vectors = network_vectors(self.network, program, reference.encode_rows(self.network, test.inputs))
        return DigitalDesign.of(network_rtl(self.network, program, model.interface, model.fingerprint), vectors)

    def saturated_rows(self, rows: Floats) -> dict[str, int]:
        flags = reference.run(self.network, reference.encode_rows(self.network, rows)).saturated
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
    two_valued = ((rows == low) | (rows == high)).all(axis=0)
    return np.where(two_valued, np.where(rng.random(base.shape) < share, other, base), np.clip(moved, low, high))


def choose_formats(model: Model, dataset: Dataset, options: DigitalOptions, progress: Progress) -> Quantised:
    require_fit(model.graph, options.shape)
    graph, interface = clocked(model.graph), model.interface
    validation = dataset.validation.at_most(_REAL_ROWS).inputs
    if isinstance(interface, Memory):
        rows = np.vstack([validation, dataset.train.inputs])
    else:
        rows = np.vstack([validation, dataset.train.at_most(_REAL_ROWS).inputs, made_up_rows(dataset, _MADE_UP_ROWS)])
    ranges = measure_ranges(graph, np.vstack([rows, dataset.calibration]), HEADROOM)
    if options.bits:
        return Quantised(graph, ranges, *quantise(graph, ranges, options.bits))

    # Clocking a continuous network is a change of its own, which no word length undoes. The report shows both.
    exact, head = answer(graph, rows), slice(len(validation))
    margin = _NUMERIC_MARGIN if isinstance(interface, Quantities | Codebook) else _DECISION_MARGIN

    def loss(network: FixedNetwork) -> float:
        fixed = reference.fixed_answer(network, rows)
        on_validation = departure(interface, fixed.take(head), exact.take(head)) if len(validation) > 1 else 0.0
        # Few rows change their class, so that count is noisy. The error of the scores is not, but it is never zero.
        of_scores = relative_error(fixed.values, exact.values) if fixed.winner is not None and options.budget else 0.0
        return max(margin * departure(interface, fixed, exact), on_validation, of_scores / _SCORE_PERCENT_PER_POINT)

    assert options.budget is not None
    return Quantised(graph, ranges, *search_widths(graph, ranges, loss, options.budget, progress))
