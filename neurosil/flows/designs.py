"""`verilog`, `spice`, `block` and `simulate`: writing design folders, and checking them."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from neurosil.analog.circuits.sc_integrator import IntegratorSettings, ScIntegrator
from neurosil.core.errors import InputError
from neurosil.core.evaluate import Answer, answer
from neurosil.core.model import Model
from neurosil.core.progress import SILENT, Progress
from neurosil.digital.reference import fixed_answer
from neurosil.digital.standalone import ArrayBlock, NeuronBlock
from neurosil.files.output import check_folder, write_folder
from neurosil.files.source import as_source
from neurosil.flows.analog import AnalogDesign, design_analog
from neurosil.flows.binding import ColumnOptions
from neurosil.flows.blocks import TABLE_BLOCKS, table_block, table_block_named
from neurosil.flows.dataset import Dataset, Part
from neurosil.flows.digital import MAX_ROWS, DigitalDesign, choose_formats, some_rows
from neurosil.flows.folders import MANIFEST, find_designs
from neurosil.flows.importing import model_and_rows
from neurosil.flows.options import AnalogOptions, DataOptions, DigitalOptions, File, checked, share_out
from neurosil.flows.scores import METRICS, score
from neurosil.flows.stand_in import stand_in
from neurosil.flows.stimuli import array_vectors, neuron_vectors
from neurosil.flows.yields import Questions, examine
from neurosil.hdl.designs import array_rtl, neuron_rtl
from neurosil.results import Checked, Generated
from neurosil.testbenches import simulation
from neurosil.testbenches.simulators import WAVES

_WAVE_ROWS = 4


def _prepare(
    model: Any, out: Path, data: Any, given: Sequence[Mapping[str, Any]], progress: Progress
) -> tuple[Model, Dataset, Part]:
    """The model, its rows, and those that become the design's vectors."""
    check_folder(out, {MANIFEST: None})
    options, chosen = checked(DataOptions, given[0]), checked(ColumnOptions, given[1])
    loaded, dataset = model_and_rows(model, None if data is None else as_source(data), options, chosen, progress)
    if len(dataset.test):
        return loaded, dataset, dataset.test
    progress.note("The model has seen all these rows, so the vectors are not scored. Give --test for a score.")
    return loaded, dataset, Part(dataset.calibration, None)


def _publish(
    out: Path, files: dict[str, bytes], design: str, model: Model, test: Part, estimate: Answer, progress: Progress
) -> Generated:
    write_folder(out, files, progress)
    return Generated(
        folder=str(out),
        files=list(files),
        design=design,
        metric=METRICS[model.interface.task],
        vectors=len(test),
        float_score=score(model.interface, answer(model.graph, test.inputs), test.truth),
        estimated_score=score(model.interface, estimate, test.truth),
    )


def verilog(model: Any, out: File, *, data: Any = None, progress: Progress = SILENT, **options: Any) -> Generated:
    """Write a model's Verilog, vectors and bench to the folder `out`. `simulate` checks them.

    Options: arch, array, bits or max_loss, shrink, lut_inputs, test, seed, missing, input_range, noise, probes; and for
    an imported model target, ignore, task. Such a model, or a memory, needs no `data`.
    """
    for_design, *for_data = share_out(options, DigitalOptions, DataOptions, ColumnOptions)
    chosen = checked(DigitalOptions, for_design)
    loaded, dataset, test = _prepare(model, Path(out), data, for_data, progress)
    built = stand_in(loaded, dataset, chosen, checked(DataOptions, for_data[0]).seed, progress)
    quantised = choose_formats(built.model, built.dataset(dataset), chosen, progress)
    test = some_rows(loaded, test, MAX_ROWS)
    vectors = built.rows(test)
    design = quantised.design(built.model, vectors, chosen)
    estimate = built.as_original(fixed_answer(quantised.network, vectors.inputs))
    result = _publish(
        Path(out), design.files() | built.files(), design.manifest.engine, loaded, test, estimate, progress
    )
    return result.model_copy(update={"word_lengths": quantised.widths, "shrunk": built.record})


def spice(model: Any, out: File, *, data: Any = None, progress: Progress = SILENT, **options: Any) -> Generated:
    """Write a model's SPICE deck to the folder `out`. `simulate` checks it.

    Options: circuit, level, pdk, corner, series, unit_capacitor, spice_seconds, test, seed, missing, input_range,
    noise, probes; and for an imported model target, ignore, task. Such a model, or a memory, needs no `data`.
    """
    for_design, *for_data = share_out(options, AnalogOptions, DataOptions, ColumnOptions)
    chosen = checked(AnalogOptions, for_design)
    loaded, dataset, test = _prepare(model, Path(out), data, for_data, progress)
    design, test = design_analog(loaded, dataset, test, chosen)
    estimate = design.circuit.answer(design.circuit.equations(design.reference.volts))
    return _publish(
        Path(out), design.files(), f"{design.circuit.title}, {chosen.level}", loaded, test, estimate, progress
    )


def block(
    name: str,
    out: File,
    *,
    settings: Mapping[str, Any] | None = None,
    data: Any = None,
    level: str | None = None,
    pdk: File | None = None,
    corner: str | None = None,
    progress: Progress = SILENT,
    **options: Any,
) -> Checked:
    """Write one block with its bench to the folder `out`, and run the bench.

    The learning blocks and pulse run on `data`, or on an example. Options: target, ignore, task, test, seed, missing.
    """
    from neurosil.flows.analog_blocks import ANALOG_BLOCKS, analog_block, analog_block_name  # slow to import

    check_folder(Path(out), {MANIFEST: None})
    chosen = {"level": level, "pdk": pdk, "corner": corner}
    given = {**(settings or {}), **{key: value for key, value in chosen.items() if value is not None}}
    design: DigitalDesign | AnalogDesign
    match spelled := "-".join(name.lower().replace("_", " ").split()):
        case _ if found := table_block_named(spelled):
            files, compared = table_block(found, given, data, options, progress)
            write_folder(Path(out), files, progress)
            return compared
        case _ if data is not None or options:
            raise InputError(f"Only these blocks take data and its options: {', '.join(TABLE_BLOCKS)}.")
        case _ if analog := analog_block_name(spelled, given):
            return analog_block(analog, Path(out), given, progress)
        case "neuron":
            neuron = checked(NeuronBlock, given)
            design = DigitalDesign.of(neuron_rtl(neuron), neuron_vectors(neuron))
        case "systolic" | "systolic-array" | "array":
            array = checked(ArrayBlock, given)
            design = DigitalDesign.of(array_rtl(array), array_vectors(array))
        case "sc-integrator" | "integrator":
            circuit = ScIntegrator.design(checked(IntegratorSettings, given))
            design = AnalogDesign.of(circuit, circuit.test_input())
        case _:
            known = ", ".join(["neuron", "systolic", *TABLE_BLOCKS, *ANALOG_BLOCKS])
            raise InputError(f"There is no block {name!r}. The blocks are: {known}.")
    result = Checked.model_validate({design.manifest.kind: design.simulate(progress)[0]})
    write_folder(Path(out), design.files(), progress)
    return result


def read_designs(folder: Path, simulator: str = "icarus") -> list[DigitalDesign | AnalogDesign]:
    return [
        DigitalDesign.read(place).on(simulator) if kind == "digital" else AnalogDesign.read(place)
        for kind, place in find_designs(folder).items()
    ]


def _write_waves(folder: Path, designs: Sequence[DigitalDesign | AnalogDesign], progress: Progress) -> None:
    design = next((design for design in designs if isinstance(design, DigitalDesign)), None)
    if design is None:
        raise InputError(f"--waves is for a digital design, and {folder} holds none.")
    check_folder(place := find_designs(folder)["digital"], {WAVES: None})
    rows = design.vectors.only_rows(0, _WAVE_ROWS)
    run = simulation.simulate(design.sources, design.manifest.top, rows, simulator=design.simulator, waves=True)
    write_folder(place, {WAVES: run.waves}, progress, amend=True)
    progress.note(f"The waveforms of the first {rows.rows} rows are in {place / WAVES}.")


def simulate(
    folder: File, *, simulator: str = "icarus", waves: bool = False, progress: Progress = SILENT, **options: Any
) -> Checked:
    """Run the files that are now in a design folder, or in both of `compare`'s, against their reference.

    `simulator` is icarus or verilator. With `waves`, the digital design's folder gets waves.vcd.
    Options, for an analog design: trials, mismatch, offset, noise, drift, stuck, target_yield, max_loss, seed, corners,
    pdk, measure, spice_seconds, jobs, scheduler. With any, the result is an `Examined`.
    """
    asked, designs = checked(Questions, options), read_designs(Path(folder), simulator)
    if waves:
        _write_waves(Path(folder), designs, progress)
    answers = examine([design for design in designs if isinstance(design, AnalogDesign)], asked, progress)
    checks: dict[str, Any] = {design.manifest.kind: design.simulate(progress)[0] for design in designs}
    return Checked.model_validate(checks) if answers is None else answers.model_copy(update=checks)
