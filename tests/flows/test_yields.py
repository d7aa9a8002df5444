import json
from dataclasses import replace

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris
from typer.testing import CliRunner

import neurosil
from neurosil.algorithms import MLPClassifier
from neurosil.analog.synthesis import synthesise
from neurosil.analog.variation import twins
from neurosil.analog.variation.chips import Imperfections, Lot
from neurosil.analog.variation.trials import Study
from neurosil.cli.commands import app
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.flows.analog import AnalogDesign

from support import ngspice_only, standardised

pytestmark = ngspice_only
IRIS = load_iris(return_X_y=True)
QUICK = {"spice_seconds": 1e-4}


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    path = tmp_path_factory.mktemp("yields") / "iris.npz"
    neurosil.train(IRIS, path, hidden=3, settings={"weight_decay": 0.3})
    return path


@pytest.fixture(scope="module")
def design(model):
    neurosil.spice(model, model.parent / "design", data=IRIS)
    return model.parent / "design"


def command(*arguments):
    return CliRunner().invoke(app, [str(argument) for argument in arguments])


def test_the_command_gives_the_yield_and_names_the_costliest_imperfection(design):
    options = ["--trials", 60, "--mismatch", 0.1, "--offset", 100, "--noise", 1, "--spice-seconds", 1e-4, "--json"]
    done = command("simulate", design, *options)
    result = json.loads(done.stdout)
    found = result["monte_carlo"]
    assert (done.exit_code, result["analog"]["problems"], found["problems"]) == (0, [], [])
    assert 0 < found["interval"][0] < found["yield_rate"] < found["interval"][1] < 1
    assert found["mean_score"] == pytest.approx(found["designed_score"] - found["mean_loss"] / 100)
    assert found["causes"][0]["imperfection"] == "offset"
    assert found["replay"]["same_verdicts"] == len(found["replay"]["chips"]) == 8


def test_poor_agreement_with_ngspice_is_exit_status_1(design, monkeypatch):
    kind = type(AnalogDesign.read(design).circuit)
    right = twins.TWINS[kind]
    monkeypatch.setitem(twins.TWINS, kind, replace(right, solve=lambda *given: right.solve(*given) + 0.01))
    done = command("simulate", design, "--trials", 2, "--spice-seconds", 1e-4)
    assert done.exit_code == 1
    assert "FAILED: ngspice does not bear out the yield" in done.stdout


def test_the_tolerance_that_is_found_reaches_the_yield(design):
    found = neurosil.simulate(design, target_yield=80, trials=40, **QUICK).monte_carlo
    assert found.interval[0] >= 0.8
    assert 0.1 < found.loosest_mismatch == found.imperfections.mismatch < 100


def test_a_yield_that_no_tolerance_reaches_is_a_failure(design):
    result = neurosil.simulate(design, target_yield=50, trials=6, noise=1000, **QUICK)
    assert result.monte_carlo.loosest_mismatch is None
    assert not result.passed


def test_coarse_converters_are_named_as_the_cause(model, tmp_path):
    neurosil.spice(model, tmp_path, data=IRIS, circuit="crossbar", converter_bits=2, spice_seconds=0.1)
    first, *others = neurosil.simulate(tmp_path, trials=1, mismatch=0, **QUICK).monte_carlo.causes
    assert (first.imperfection, [cause.mean_loss for cause in others]) == ("converters", [0])
    assert first.mean_loss > 10


def test_a_low_supply_clips_a_signal_that_is_near_the_rails(tmp_path):
    x, y = load_diabetes(return_X_y=True)
    neurosil.train((x[:, :2], y), tmp_path / "m.npz", hidden=1, settings={"weight_decay": 1, "activation": "linear"})
    neurosil.spice(tmp_path / "m.npz", tmp_path / "d", data=(x[:, :2], y), test=(10 * x[:3, :2], y[:3]))
    corners = neurosil.simulate(tmp_path / "d", corners=True).corners
    assert {(corner.supply_v, corner.celsius) for corner in corners} == {(4.5, -40), (4.5, 125), (5.5, -40), (5.5, 125)}
    # The rails move by 0.25 V, and so does a node that lies on one.
    assert all(corner.max_shift_v > 0.24 and not corner.passed for corner in corners if corner.supply_v == 4.5)


def test_a_rounded_design_has_a_parts_list_and_still_passes(model, tmp_path):
    assert "parts.csv" in neurosil.spice(model, tmp_path, data=IRIS, series="e96", spice_seconds=0.005).files
    assert "resistor,10000,ohm" in (tmp_path / "parts.csv").read_text()
    done = command("simulate", tmp_path, "--measure", "--corners")
    assert done.exit_code == 0
    assert "phase margin is 90.0 degrees" in done.stdout


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"mismatch": -1}, "mismatch"),
        ({"trials": 0}, "trials"),
        ({"noise": float("nan")}, "noise"),
        ({"mismatch": 1, "target_yield": 90}, "not both"),
        ({"max_loss": 2}, "max_loss has no effect"),
        ({"trails": 5}, "no setting 'trails'"),
    ],
)
def test_bad_questions_are_refused(design, options, message):
    with pytest.raises(InputError, match=message):
        neurosil.simulate(design, **options)


def test_a_block_has_no_yield(tmp_path):
    neurosil.block("sc-integrator", tmp_path, settings={"clocks": 2})
    with pytest.raises(UnsupportedError, match="switched-capacitor integrator"):
        neurosil.simulate(tmp_path, trials=5)


def test_training_for_mismatch_wins_back_much_of_what_it_costs():
    x, y = standardised(load_iris)

    def mean_error(percent, **settings):
        circuit = synthesise(MLPClassifier(weight_decay=1, **settings).fit(x[::2], y[::2]).to_graph(), x[::2])
        lot = Lot(circuit, circuit.input_volts(x[1::2]), Imperfections(mismatch=percent))
        return Study(lot, 200, lambda answer: 100 * np.mean(answer.winner != y[1::2]), 0).losses().mean()

    perfect, ordinary, retrained = mean_error(0), mean_error(50), mean_error(50, mismatch=50)
    assert ordinary - perfect > 8
    assert ordinary - retrained > (ordinary - perfect) / 2
