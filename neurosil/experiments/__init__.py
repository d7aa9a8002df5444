"""`book`: the book's experiments, run again. Each sets the book's claims beside what we measure."""

import io
from pathlib import Path

from matplotlib.figure import Figure

from neurosil.algorithms.supervised import one_thread
from neurosil.core.errors import InputError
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
from neurosil.report.figures import style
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


def book(
    experiment: str | None = None, out: File | None = None, *, data: File | None = None, progress: Progress = SILENT
) -> Reproduction | dict[str, str]:
    """Run an experiment, and write its figure and results to the folder `out` if one is given.

    With no experiment, return each one's title by its id. A claim that does not reproduce is reported, not raised.
    """
    if experiment is None:
        order = sorted(EXPERIMENTS, key=lambda name: [int(part) for part in name.split("-")[1].split(".")])
        return {name: EXPERIMENTS[name].title for name in order}
    name = "exp-" + experiment.lower().removeprefix("exp-")
    if name not in EXPERIMENTS:
        raise InputError(f"There is no experiment {experiment!r}. 'neurosil book' lists them.")
    chosen = EXPERIMENTS[name]
    if data is not None and not chosen.takes:
        raise InputError(f"{name} takes no --data.")
    if out is not None:
        check_folder(Path(out), dict.fromkeys([f"{name}.png", f"{name}.json"]))
    progress.step("Running the experiment")
    with style(mathematics=True), one_thread():
        bench, png = Bench(Figure(layout="constrained"), None if data is None else Path(data), progress), io.BytesIO()
        chosen.run(bench)
        result = Reproduction(id=name, title=chosen.title, setup=chosen.setup, claims=bench.claims)
        if out is None:
            return result
        bench.figure.suptitle(chosen.title)
        bench.figure.savefig(png, format="png", dpi=110, metadata={"Software": None})
    write_folder(Path(out), {f"{name}.png": png.getvalue(), f"{name}.json": to_json(result)}, progress)
    return result.model_copy(update={"figure": str(Path(out, f"{name}.png"))})
