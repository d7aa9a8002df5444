"""The course of a sweep: train, estimate every point, confirm the front, report."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurosil.core.errors import InputError
from neurosil.core.interface import Memory
from neurosil.core.parallel import Workers
from neurosil.core.programs import find_program
from neurosil.core.progress import SILENT, Progress
from neurosil.files.output import check_folder, write_folder
from neurosil.files.source import as_source
from neurosil.flows.binding import ColumnOptions
from neurosil.flows.comparison import Noting, backends_named, readable
from neurosil.flows.folders import to_json
from neurosil.flows.options import DataOptions, File, checked, share_out
from neurosil.flows.scores import METRICS
from neurosil.flows.sweeps.grid import AXES, Grid, make_grid
from neurosil.flows.sweeps.measures import Subject
from neurosil.flows.sweeps.points import Plan, SweepOptions, explore
from neurosil.flows.sweeps.store import FOLDER, Store
from neurosil.flows.sweeps.subjects import comparable, prepare_subjects
from neurosil.report import sweeps as report
from neurosil.sweep_results import Swept
from neurosil.testbenches.simulators import require_simulator

_FILES = ("sweep.json", "sweep.csv", "sweep.html", "pareto.svg")
_OPTIONS = (
    *AXES,
    *SweepOptions.model_fields,
    *ColumnOptions.model_fields,
    "test",
    "missing",
    "seed",
    "noise",
    "probes",
)


def sweep(
    data: Any,
    out: File,
    *,
    model: Any = None,
    on: str | Sequence[str] | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Swept:
    """Find the designs that trade accuracy best against logic, latency, power and yield, and report in `out`.

    Each of these takes a value or a list: network, hidden (a list of sizes, or of tuples of layers), settings (dicts),
    arch, array, batch, neurons, bits, max_loss; circuit, level, series, tile, wire_ohm, converter_bits; mismatch,
    offset, drift, stuck. These take one: trials, chip_loss, spice_seconds, simulator, yosys, jobs, scheduler; and as
    in `compare` target, ignore, task, test, missing, seed, noise, probes. A point that fails is reported, not raised.
    """
    axes = {name: value for name, value in options.items() if name in AXES and value is not None}
    if unknown := options.keys() - set(_OPTIONS):
        raise InputError(f"There is no option {min(unknown)!r}. The options are: {', '.join(_OPTIONS)}.")
    own, columns, rows = share_out(
        {name: value for name, value in options.items() if name not in AXES}, SweepOptions, ColumnOptions, DataOptions
    )
    chosen, noting = checked(SweepOptions, own), Noting(progress)
    grid = make_grid(axes, None if on is None else backends_named(on), noting, trains=model is None)
    checked(ColumnOptions, columns)
    check_folder(Path(out), dict.fromkeys(_FILES))
    if not chosen.scheduler:
        _require_programs(grid, chosen)
    source, data_options = None if data is None else as_source(data), checked(DataOptions, rows)
    given = {**({} if model is None else {"model": model}), **columns, **rows}

    with Workers(chosen) as workers:
        store = Store(Path(out) / FOLDER, workers, progress)
        progress.note(f"Sweeping {len(grid.networks)} network(s) in {len(grid.hardware)} design(s) each.")
        subjects = comparable(prepare_subjects(grid, source, model, columns, data_options, store, noting))
        trained = [subject for subject in subjects if isinstance(subject, Subject)]
        for note in dict.fromkeys(note for note in trained[0].notes if all(note in other.notes for other in trained)):
            noting.note(note)
        pairs = [(n, s, h) for n, s in zip(grid.networks, subjects, strict=True) for h in grid.hardware]
        plans = [Plan(k, *pair, chosen, data_options.seed, data, given, Path(out)) for k, pair in enumerate(pairs, 1)]
        metric = METRICS[trained[0].model.interface.task]
        points = explore(plans, metric, store)
    if store.reused:
        progress.note(f"Took {store.reused} finished step(s) from {store.folder}.")

    is_memory = isinstance(trained[0].model.interface, Memory)
    if not (is_memory or trained[0].rows.validation):
        noting.note("There are no validation rows, so the points are chosen on training rows, which flatter them.")
    result = Swept(
        metric=metric,
        rows=trained[0].rows,
        chosen_on="probes" if is_memory else "validation rows" if trained[0].rows.validation else "training rows",
        chosen_rows=len(trained[0].choosing),
        trials=chosen.trials,
        chip_loss=chosen.chip_loss,
        points=points,
        notes=noting.notes,
    )
    progress.step("Drawing the report")
    page, plot = report.page_and_plot(result, readable(source.name if source else "its own patterns"))
    contents = to_json(result), report.spreadsheet(result, AXES).encode(), page.encode(), plot
    write_folder(Path(out), dict(zip(_FILES, contents, strict=True)), progress)
    return result


def _require_programs(grid: Grid, options: SweepOptions) -> None:
    backends = {hardware.backend for hardware in grid.hardware}
    if "digital" in backends:
        require_simulator(options.simulator)
    for program in ["ngspice"] * ("analog" in backends) + ["yosys"] * options.yosys:
        find_program(program)
