"""`book`: the book's experiments, run again. Each sets the book's claims beside what we measure."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from neurosil.algorithms.supervised import one_thread
from neurosil.book_results import Failure, WholeBook
from neurosil.core.errors import InputError, NeurosilError
from neurosil.core.progress import SILENT, Progress
from neurosil.experiments import (
    applications,
    architecture,
    basics,
    chips,
    competitive,
    faults,
    fuzzy,
    hebbian,
    radial,
    recurrent,
    starts,
    training,
)
from neurosil.experiments.common import EXPERIMENTS, Bench
from neurosil.files.output import check_folder, write_folder
from neurosil.flows.folders import to_json
from neurosil.flows.options import File
from neurosil.report import summaries
from neurosil.report.figures import data_uri, style
from neurosil.report.templates import fill
from neurosil.results import Reproduction

__all__ = [
    "applications",
    "architecture",
    "basics",
    "book",
    "chips",
    "competitive",
    "faults",
    "fuzzy",
    "hebbian",
    "radial",
    "recurrent",
    "starts",
    "training",
]


_PAGE, _RESULTS = "book.html", "book.json"


def book(
    experiment: str | None = None,
    out: File | None = None,
    *,
    data: File | None = None,
    all: bool = False,
    progress: Progress = SILENT,
) -> Reproduction | WholeBook | dict[str, str]:
    """Run an experiment, and write its figure and results to the folder `out` if one is given.

    With no experiment, return each one's title by its id. A claim that does not reproduce is reported, not raised.
    With `all`, run every one and write book.html and book.json to `out`, by default neurosil-book. An experiment that
    fails is then reported too.
    """
    if all and (experiment is not None or data is not None):
        raise InputError("--all runs every experiment on its own data, so it takes no ID and no --data.")
    if all:
        return _whole_book(Path("neurosil-book" if out is None else out), progress)
    if experiment is None:
        return _titles()
    name = "exp-" + experiment.lower().removeprefix("exp-")
    if name not in EXPERIMENTS:
        raise InputError(f"There is no experiment {experiment!r}. 'neurosil book' lists them.")
    if data is not None and not EXPERIMENTS[name].takes:
        raise InputError(f"{name} takes no --data.")
    if out is not None:
        check_folder(Path(out), dict.fromkeys([f"{name}.png", f"{name}.json"]))
    progress.step("Running the experiment")
    result, png = _run(name, None if data is None else Path(data), progress, draw=out is not None)
    if out is None:
        return result
    write_folder(Path(out), {f"{name}.png": png, f"{name}.json": to_json(result)}, progress)
    return result.model_copy(update={"figure": str(Path(out, f"{name}.png"))})


def _titles() -> dict[str, str]:
    order = sorted(EXPERIMENTS, key=lambda name: [int(part) for part in name.split("-")[1].split(".")])
    return {name: EXPERIMENTS[name].title for name in order}


def _run(name: str, data: Path | None, progress: Progress, *, draw: bool) -> tuple[Reproduction, bytes]:
    """The claims, and the figure as a PNG."""
    chosen, png = EXPERIMENTS[name], io.BytesIO()
    with style(mathematics=True), one_thread():
        bench = Bench(Figure(layout="constrained"), data, progress)
        chosen.run(bench)
        if draw:
            bench.figure.suptitle(chosen.title)
            bench.figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    return Reproduction(id=name, title=chosen.title, setup=chosen.setup, claims=bench.claims), png.getvalue()


def _whole_book(out: Path, progress: Progress) -> WholeBook:
    check_folder(out, dict.fromkeys([_PAGE, _RESULTS]))
    titles, results, failures, figures = _titles(), [], [], {}
    for done, (name, title) in enumerate(titles.items()):
        progress.step("Running the experiments", done, len(titles))
        try:
            found, png = _run(name, None, SILENT, draw=True)
        except Exception as raised:  # whatever it is, the other experiments still count
            error = raised if isinstance(raised, NeurosilError) else NeurosilError(repr(raised))
            failures.append(Failure(id=name, title=title, error=str(error), exit_status=error.exit_status))
            progress.note(f"{name} failed: {error}")
        else:
            results.append(found)
            figures[name] = data_uri("image/png", png)
    result = WholeBook(experiments=results, failures=failures)
    page = fill("book.html", result=result, figures=figures, summaries=summaries)
    write_folder(out, {_PAGE: page.encode(), _RESULTS: to_json(result)}, progress)
    return result.model_copy(update={"page": str(out / _PAGE)})
