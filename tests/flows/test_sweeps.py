import csv
import io
import json
import shlex
import shutil
from html import unescape
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from sklearn.datasets import load_iris
from typer.testing import CliRunner

import neurosil
from neurosil.analog.variation import trials
from neurosil.cli.commands import app
from neurosil.core.progress import SILENT
from neurosil.flows.sweeps import measures, naming
from neurosil.flows.sweeps.front import front_of, unbeaten
from neurosil.flows.sweeps.grid import make_grid
from neurosil.flows.sweeps.store import FOLDER
from neurosil.report import sweeps as report
from neurosil.sweep_results import Measures, Swept

from support import write_csv

pytestmark = pytest.mark.needs("iverilog", "vvp", "ngspice")

X, Y = load_iris(return_X_y=True)
DATA, TARGET = "it's <b>$HOME; =1.csv", '=kind "a"'
OPTIONS = ["--target", TARGET, *"--hidden 3 --set weight_decay=0.1 --arch Unrolled --bits 5 --circuit opamp,rc".split()]
OPTIONS += "--mismatch 10 --trials 20 --spice-seconds 0.01".split()
ANALOG = {"hidden": 2, "settings": {"weight_decay": 0.1}, "mismatch": 10, "trials": 4, "spice_seconds": 0.01}


def command(*words):
    return CliRunner().invoke(app, list(map(str, words)), catch_exceptions=False)


@pytest.fixture(scope="module")
def swept(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(folder := tmp_path_factory.mktemp("sweep"))
        write_csv(folder / DATA, [[*"abcd", TARGET], *([*x, y] for x, y in zip(X, Y, strict=True))])
        done = command("sweep", DATA, "-o", "my out", *OPTIONS, "--jobs", 1, "--json")
        assert done.exit_code == 0, done.stderr
        yield Swept.model_validate_json(done.stdout), folder / "my out"


@pytest.fixture
def undrawn(monkeypatch):
    monkeypatch.setattr(report, "page_and_plot", lambda *_: ("", b""))


@pytest.fixture
def quick(monkeypatch, undrawn):
    """For tests of what is kept and chosen. Icarus has a stand-in, which finds a fault at 7 bits."""
    calls = []

    def confirm_digital(subject, options):
        calls.append(options.bits)
        return Measures(simulated_score=options.bits / 100, problems=("row 1 is wrong",) * (options.bits == 7))

    monkeypatch.setattr(measures, "confirm_digital", confirm_digital)
    return calls


def serial(out, data=(X, Y), **options):
    options = {"hidden": 3, "settings": {"weight_decay": 0.1}, "arch": "serial", "jobs": 1} | options
    return neurosil.sweep(data, out, **options)


def test_a_failed_point_is_listed_and_the_others_are_confirmed(swept):
    digital, analog, failed = swept[0].points
    assert (failed.on_front, failed.failure_status) == (False, 2)
    assert "not the loop of a Hopfield network" in failed.failure
    assert swept[0].front == [digital, analog]
    assert (digital.simulated_rows, analog.replayed_chips) == (30, 8)
    assert digital.estimated_latency_cycles == digital.simulated_latency_cycles


def test_each_command_builds_the_design_that_was_simulated(swept):
    for point in swept[0].front:
        built, *chips = (
            json.loads(command(*shlex.split(line)[1:], *["--measure"] * k, "--json").stdout)
            for k, line in enumerate(point.command.split(" && "))
        )
        own = built[point.backend]
        assert (built["model"], own["score"], own["vectors"]) == (
            point.model,
            point.simulated_score,
            point.simulated_rows,
        )
        assert own.get("latency_cycles") == point.simulated_latency_cycles
    assert chips[0]["monte_carlo"]["yield_rate"] == point.estimated_test_yield
    assert chips[0]["figures"]["power_w"] == pytest.approx(point.simulated_power_w, rel=0.3)  # on other rows


def test_the_files_hold_every_point_and_keep_names_as_text(swept):
    result, folder = swept
    page, rows = (folder / "sweep.html").read_text(), list(csv.DictReader((folder / "sweep.csv").open()))
    assert [row["command"] for row in rows] == [point.command for point in result.points]
    assert all(point.command in unescape(page) for point in result.points)
    assert "<b>$HOME" not in page
    assert "iCE40 LUTs (estimated)" in (folder / "pareto.svg").read_text()
    odd = result.model_copy(update={"points": [result.points[2].model_copy(update={"failure": "=1+1.csv is empty"})]})
    assert next(csv.DictReader(io.StringIO(report.spreadsheet(odd, ()))))["failure"] == "'=1+1.csv is empty"


def test_a_second_run_takes_all_from_the_first_and_mends_a_damaged_file(swept, undrawn):
    again = shutil.copytree(swept[1], swept[1].with_name("again"))
    kept = sorted((again / FOLDER).iterdir(), key=lambda path: path.stat().st_size)
    kept[-1].write_bytes(kept[-1].read_bytes()[:100])
    done = command("sweep", DATA, "-o", again, *OPTIONS)
    assert f"Took {len(kept) - 1} finished step(s)" in done.stderr
    assert "Failed: point 3." in done.stdout
    assert f"~{swept[0].points[0].estimated_score:.2%}" in done.stdout


def test_a_cluster_gives_the_same_points_and_chips(tmp_path, monkeypatch, undrawn):
    distributed = pytest.importorskip("distributed")
    monkeypatch.setattr(trials, "_NUMBERS_PER_BATCH", 1)  # for several shares
    neurosil.train((X, Y), tmp_path / "m.npz", hidden=2, settings={"weight_decay": 0.1})
    neurosil.spice(tmp_path / "m.npz", tmp_path / "a", data=(X, Y))

    def both(name, **where):
        points = neurosil.sweep((X, Y), tmp_path / name, **ANALOG, **where).points
        chips = neurosil.simulate(tmp_path / "a", target_yield=50, trials=40, spice_seconds=0.01, **where)
        return [point.model_dump(exclude={"command"}) for point in points], chips

    loopback = {"host": "127.0.0.1", "protocol": "tcp", "dashboard_address": None}
    loopback["scheduler_kwargs"] = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, processes=False, **loopback) as cluster:
        there = both("there", scheduler=cluster.scheduler_address)
        assert cluster.scheduler.n_tasks > 20
    assert there == both("here", jobs=1)


def test_a_changed_input_is_never_answered_from_old_results(tmp_path, quick, monkeypatch):
    path, rows = tmp_path / "rows.csv", np.column_stack([X, Y])

    def simulations(**options):
        quick.clear()
        serial(tmp_path, path, **{"bits": 6} | options)
        return len(quick)

    write_csv(path, rows)
    assert [simulations(), simulations(), simulations(seed=1), simulations(bits=8)] == [1, 0, 1, 1]
    rows[:, 0] = rows[::-1, 0]
    write_csv(path, rows)
    assert [simulations(), simulations()] == [1, 0]
    monkeypatch.setattr("neurosil.flows.sweeps.store._versions", lambda: "newer")
    assert simulations() == 1


def test_the_test_rows_have_no_say_in_the_front(tmp_path, quick):
    fronts = [
        [(point.number, point.estimated_score) for point in serial(tmp_path, bits="2-6", test=(X, labels)).front]
        for labels in (Y, Y[::-1])
    ]
    assert fronts[0] == fronts[1]
    assert 1 < len(fronts[0]) < 5


def test_wrong_hardware_leaves_the_front_to_the_next_best(tmp_path, quick):
    result = serial(tmp_path, bits=[7, 9])
    assert quick == [7, 9]
    assert ([point.number for point in result.front], result.exit_status) == ([2], 1)


def test_a_crash_fails_one_point_and_is_tried_again_next_time(tmp_path, quick, monkeypatch):
    right = measures.estimate_digital
    with monkeypatch.context() as patch:
        patch.setattr(measures, "estimate_digital", lambda s, o: right(s, o) if o.bits == 8 else 1 / 0)
        result = serial(tmp_path, bits=[6, 8])
    assert "ZeroDivisionError" in result.points[0].failure
    assert (len(result.front), result.exit_status) == (1, 3)
    assert serial(tmp_path, bits=[6, 8]).passed


def test_a_saved_model_of_numbers_prefers_the_smaller_error(tmp_path, quick):
    rows = X[:, :3], X[:, 3]
    neurosil.train(rows, tmp_path / "m.npz", hidden=2, settings={"weight_decay": 0.1})
    result = neurosil.sweep(rows, tmp_path, model=tmp_path / "m.npz", bits=[2, 10], arch="serial")
    coarse, fine = result.front
    assert coarse.estimated_score > 1.2 * fine.estimated_score == pytest.approx(1.2 * fine.float_score, rel=0.05)
    assert fine.command.startswith("neurosil.compare(data, ")


def test_looser_parts_are_a_gain_while_some_chip_works(swept):
    points = [
        swept[0].points[1].model_copy(update={"number": k, "options": {"mismatch": k}, "estimated_yield": share})
        for k, share in enumerate([1.0, 1.0, 0.4, 0.0], 1)
    ]
    assert front_of(points, "accuracy") == {2, 3}


@settings(max_examples=40)
@given(st.lists(st.tuples(*[st.integers(0, 3)] * 3), min_size=1, max_size=12))
def test_the_front_is_what_a_plain_search_finds(costs):
    beaten = [any(a != b and all(x <= y for x, y in zip(a, b, strict=True)) for a in costs) for b in costs]
    assert (~unbeaten(costs)).tolist() == beaten


@settings(max_examples=40)
@given(st.text("-a $;*\\\"'\n`é", min_size=1))
def test_a_shell_reads_back_any_name(name):
    words = shlex.split(naming.command(name, Path("out"), {"target": [name]}, {}))
    assert words[2] in (name, f"./{name}")
    assert words[3:] == ["-o", "out", "--target", name]


@pytest.mark.parametrize(
    ("axes", "networks", "designs"),
    [
        ({}, 3, 9 + 2),
        ({"bits": ["4-6", "6, 8"]}, 1, 4),
        ({"arch": "serial,systolic", "array": "2x2,4x4", "bits": 4, "max_loss": [1, 2]}, 1, 3 * 3),
        ({"network": "mlp,pnn", "hidden": [4, (8, 4), "4"]}, 2 + 1, 9 + 2),
        ({"level": "ideal,transistor", "mismatch": [1, 2], "series": "none,e24"}, 1, 4 + 1),
    ],
)
def test_an_option_multiplies_only_the_points_that_it_applies_to(axes, networks, designs):
    grid = make_grid(axes, None, SILENT, trains=True)
    assert (len(grid.networks), len(grid.hardware)) == (networks, designs)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--bits 1-999999999", "more than 10,000 points"),
        ("--mismatch 1-100 --offset 1-100 --drift 1-99 --stuck 1-99", "more than 10,000 points"),
        ("--bits 4,x", "bits: Input should be a valid integer"),
        ("--arch serial --array 4x4", "--array needs systolic"),
        ("--on digital --mismatch 1", "--on leaves out"),
        ("--network mlp,hopfield", "no task in common"),
        ("--model m.npz --hidden 4", "cannot apply"),
        ("--jobs 0", "greater than or equal to 1"),
        ("--target nothing --hidden 2 --bits 4", "nothing"),
    ],
)
def test_bad_options_are_refused_and_nothing_is_written(swept, options, message):
    done = command("sweep", DATA, "-o", "refused", *options.split())
    assert (done.exit_code, swept[1].with_name("refused").exists()) == (2, False)
    assert message in done.stderr
