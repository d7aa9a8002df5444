import json

import numpy as np
import pytest

import neurosil
from neurosil.core.errors import InputError

from support import ngspice_only

pytestmark = ngspice_only


def test_a_cell_comes_with_its_figures_a_plot_and_a_deck_that_is_checked_again(tmp_path):
    result = neurosil.block("Op amp", tmp_path, corner="ss", settings={"temperature_c": 85})
    assert result.passed
    assert result.analog.figures["open_loop_gain_db"] > 60
    assert "two-stage op-amp, generic ss" in (tmp_path / "characteristic.svg").read_text()
    assert json.loads((tmp_path / "design.json").read_text())["level"] == "transistor"
    assert neurosil.simulate(tmp_path).passed

    deck = tmp_path / "circuit.cir"
    text = deck.read_text()
    deck.write_text(text.replace("Rinput input out_x 100000", "Rinput input out_x 110000"))
    assert "node out," in neurosil.simulate(tmp_path).analog.problems[0]
    deck.write_text(text.replace("Rinput", "Eextra extra 0 out 0 1\nRinput"))
    assert "holds the part Eextra" in neurosil.simulate(tmp_path).analog.problems[0]


def test_compare_scores_a_classifier_on_transistors(tmp_path):
    x = np.random.default_rng(0).normal(size=(40, 2))
    labels = np.where(x[:, 0] > x[:, 1], "above", "below")
    result = neurosil.compare((x, labels), tmp_path, on="analog", level="transistor", hidden=2).analog
    assert (result.level, result.problems, result.agreement) == ("transistor", [], 1)
    assert "transistor op-amp" in (tmp_path / "report.html").read_text()


def test_a_pdk_is_never_silently_unused(tmp_path):
    with pytest.raises(InputError, match="need --level transistor"):
        neurosil.compare((np.eye(4), [0, 1, 0, 1]), tmp_path / "out", pdk=tmp_path)
    with pytest.raises(InputError, match="is not a sky130 PDK"):
        neurosil.block("sc-integrator", tmp_path / "out", pdk=tmp_path)
    with pytest.raises(InputError, match="level"):
        neurosil.block("wta", tmp_path / "out", level="ideal")
    assert not (tmp_path / "out").exists()
