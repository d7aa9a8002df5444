"""`compare`: train or load, generate, simulate, report."""

import contextlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import answer, evaluate
from neurosil.core.model import SHRUNK, Model
from neurosil.core.programs import find_program
from neurosil.core.progress import SILENT, Progress
from neurosil.core.records import Floats, pack
from neurosil.digital import reference
from neurosil.digital.quantise import quantise
from neurosil.digital.sums import TooWideError
from neurosil.files.output import check_folder, write_folder
from neurosil.files.source import Source, as_source
from neurosil.flows.analog import AnalogDesign, design_analog
from neurosil.flows.binding import ColumnOptions
from neurosil.flows.dataset import Dataset, Part
from neurosil.flows.digital import MAX_ROWS, Quantised, choose_formats, some_rows
from neurosil.flows.folders import MANIFEST, to_json
from neurosil.flows.importing import model_and_rows
from neurosil.flows.options import AnalogOptions, DataOptions, DigitalOptions, File, TrainOptions, checked, share_out
from neurosil.flows.scores import against_float, relative_error, score
from neurosil.flows.stand_in import StandIn, require_shrinkable, stand_in
from neurosil.flows.training import fit, summarise
from neurosil.flows.unrolled import with_engine
from neurosil.report.evidence import AnalogEvidence, DigitalEvidence, Evidence, Outcome
from neurosil.report.page import render
from neurosil.report.wording import verdict
from neurosil.results import AnalogResult, Comparison, DigitalResult
from neurosil.testbenches.simulators import require_simulator

BACKENDS = ("digital", "analog")
_CURVE_BITS, _CURVE_ROWS, _LAYER_ROWS = (2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16), 4000, 500


def readable(text: str) -> str:
    """A file's name may hold bytes that are no characters."""
    return text.encode(errors="backslashreplace").decode()


class Noting(Progress):
    """Passes everything on, and keeps the notes for the report."""

    def __init__(self, inner: Progress) -> None:
        self.inner, self.notes = inner, list[str]()

    def note(self, message: str) -> None:
        self.notes.append(readable(message))
        self.inner.note(message)

    def step(self, task: str, done: int = 0, total: int | None = None) -> None:
        self.inner.step(task, done, total)


def compare(
    data: Any,
    out: File,
    *,
    model: Any = None,
    on: str | Sequence[str] | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Comparison:
    """Take a network through its back ends, and write the designs, results.json and report.html to the folder `out`.

    `data` is a file, an array, a DataFrame or a pair (X, y). `model` is a saved model, an ONNX file or a fitted
    scikit-learn object; with one, `data` may be None.
    `on` is "digital", "analog" or both; by default, each that the network has. Takes the options of `train`,
    `verilog` and `spice`. A disagreement between hardware and reference is reported, not raised: see `passed`.
    """
    result, files = comparison_files(None if data is None else as_source(data), Path(out), model, on, options, progress)
    write_folder(Path(out), files, progress)
    return result


def comparison_files(
    data: Source | None,
    out: Path,
    model: Any,
    on: str | Sequence[str] | None,
    options: dict[str, Any],
    progress: Progress,
) -> tuple[Comparison, dict[str, bytes]]:
    for_training, for_data, for_digital, for_analog = share_out(
        options, TrainOptions, DataOptions, DigitalOptions, AnalogOptions
    )
    digital_options, analog_options = checked(DigitalOptions, for_digital), checked(AnalogOptions, for_analog)
    backends, progress = backends_named(on), Noting(progress)
    check_folder(out, dict.fromkeys(["report.html", "results.json", *(f"{name}/{MANIFEST}" for name in backends)]))
    data_options = checked(DataOptions, for_data)
    network, dataset = trained_or_loaded(data, model, for_training, data_options, progress)
    files = {"model.npz": pack(network)}
    check_folder(out, files)

    analog, refusals = None, []
    for name in list(backends):
        try:
            if name == "digital":
                if digital_options.shrink:
                    require_shrinkable(network)
                else:
                    with_engine(network.graph, digital_options, SILENT)
                require_simulator(digital_options.simulator)
            else:
                analog = design_analog(network, dataset, dataset.test, analog_options)
                find_program("ngspice")
        except UnsupportedError as error:
            if on is not None or (
                name == "analog" and (analog_options.circuit or analog_options.level == "transistor")
            ):
                raise
            backends.remove(name)
            refusals.append(f"No {name} design. {error}")
    if not backends:
        raise UnsupportedError(" ".join(refusals))
    for refusal in refusals:
        progress.note(refusal)

    results: dict[str, Any] = {}
    evidence = Evidence(
        readable(data.name if data else "made-up rows"),
        network,
        Outcome(dataset.test.inputs, dataset.test.truth, answer(network.graph, dataset.test.inputs)),
    )
    if "digital" in backends:
        built = stand_in(network, dataset, digital_options, data_options.seed, progress)
        results["digital"], evidence.digital, written = _digital(network, built, dataset, digital_options, progress)
        files |= {f"digital/{name}": content for name, content in written.items()}
    if analog:
        results["analog"], evidence.analog = _analog(network, *analog, progress)
        files |= {f"analog/{name}": content for name, content in analog[0].files().items()}

    progress.step("Drawing the report")
    result = Comparison(**dict(summarise(network, dataset)), **results, notes=progress.notes)
    result = result.model_copy(update={"verdict": " ".join(verdict(result))})
    files |= {"results.json": to_json(result), "report.html": render(result, evidence).encode()}
    progress.step("Drawing the report", 1, 1)
    return result, files


def backends_named(on: str | Sequence[str] | None) -> list[str]:
    names = (
        list(BACKENDS)
        if on is None
        else [name.strip().lower() for name in (on.split(",") if isinstance(on, str) else on)]
    )
    if not names or not set(names) <= set(BACKENDS):
        raise InputError(f"--on takes digital, analog or both, not {on!r}.")
    return list(dict.fromkeys(names))


def trained_or_loaded(
    data: Source | None, model: Any, training: dict[str, Any], options: DataOptions, progress: Progress
) -> tuple[Model, Dataset]:
    if model is None:
        if data is None:
            raise InputError("Give DATA to train on, or --model.")
        return fit(data, checked(TrainOptions, training), options, progress, needs_test=True)
    # The model knows its target and its columns, so repeating them does no harm. These would be silently lost.
    if lost := [name for name in ("hidden", "settings") if training.get(name)]:
        raise InputError(f"--model gives a trained network, so the option {lost[0]!r} cannot apply.")
    chosen = checked(ColumnOptions, {name: training.get(name) for name in ColumnOptions.model_fields})
    loaded, dataset = model_and_rows(model, data, options, chosen, progress)
    if training.get("network", loaded.network) != loaded.network:
        raise InputError(f"--model gives a {loaded.network} network, not a {training['network']} one.")
    if not len(dataset.test):
        raise InputError(f"The model was trained or validated on every row of {data}. Give unseen rows with --test.")
    return loaded, dataset


def _layer_errors(model: Model, rows: Floats, values: dict[str, Floats]) -> dict[str, float]:
    names = [node.name for node in model.graph.nodes if node.name in values]
    exact = evaluate(model.graph, rows, ["input", *names])
    return {name: relative_error(values[name], exact[name]) for name in exact if name in values}


def _digital(
    model: Model, built: StandIn, dataset: Dataset, options: DigitalOptions, progress: Progress
) -> tuple[DigitalResult, DigitalEvidence, dict[str, bytes]]:
    quantised = choose_formats(built.model, built.dataset(dataset), options, progress)
    test = some_rows(model, dataset.test, MAX_ROWS)
    vectors = built.rows(test)
    design = quantised.design(built.model, vectors, options)
    result, run = design.on(options.simulator).simulate(progress)
    update: dict[str, Any] = {
        "max_loss": options.budget,
        "word_lengths": quantised.widths,
        "saturated_rows": quantised.saturated_rows(vectors.inputs),
        "shrunk": built.record,
    }
    outcome = None
    if run.outputs:
        outcome = Outcome(test.inputs, test.truth, built.as_original(design.decode(run.outputs)))
        update |= against_float(model.interface, outcome.answer, answer(model.graph, test.inputs), test.truth)
    # A shrunk network has no layer in common with float, and no word length left to choose.
    is_new = built.model.network == SHRUNK
    evidence = DigitalEvidence(
        manifest=design.manifest,
        outcome=outcome,
        layer_errors={}
        if is_new
        else _fixed_layer_errors(model, quantised, some_rows(model, test, _LAYER_ROWS).inputs),
        score_by_bits={} if is_new else _score_by_bits(model, quantised, some_rows(model, test, _CURVE_ROWS)),
        beats=run.singles.get(0),
    )
    return result.model_copy(update=update), evidence, design.files() | built.files()


def _fixed_layer_errors(model: Model, quantised: Quantised, rows: Floats) -> dict[str, float]:
    network = quantised.network
    codes = reference.Execution(network, reference.encode_rows(network, rows)).values
    formats = {"input": network.input_format, **{step.name: step.format for step in network.steps}}
    return _layer_errors(model, rows, {name: held_in.decode(codes[name]) for name, held_in in formats.items()})


def _score_by_bits(model: Model, quantised: Quantised, test: Part) -> dict[int, float]:
    scores = {}
    for bits in _CURVE_BITS:
        with contextlib.suppress(TooWideError):
            network, _ = quantise(quantised.graph, quantised.ranges, bits)
            scores[bits] = score(model.interface, reference.fixed_answer(network, test.inputs), test.truth)
    return {bits: value for bits, value in scores.items() if value is not None}


def _analog(model: Model, design: AnalogDesign, test: Part, progress: Progress) -> tuple[AnalogResult, AnalogEvidence]:
    result, run = design.simulate(progress)
    circuit, readings = design.circuit, run.measured.readings
    outcome = Outcome(test.inputs, test.truth, circuit.answer(readings))
    update = against_float(model.interface, outcome.answer, answer(model.graph, test.inputs), test.truth)
    layers = circuit.layer_values(readings)
    evidence = AnalogEvidence(design.manifest, circuit, outcome, _layer_errors(model, test.inputs, layers), run)
    return result.model_copy(update={**update, "clipped_rows": design.clipped_rows(test.inputs)}), evidence
