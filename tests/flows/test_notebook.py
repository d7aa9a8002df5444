"""What a notebook shows of each result."""

import numpy as np
from bs4 import BeautifulSoup

import neurosil
from neurosil.core.costs import Cells
from neurosil.results import Synthesised

from support import ngspice_only

MARKUP = "<script>alert(1)<"


def shown(result):
    """Its text, and its tables' rows."""
    page = BeautifulSoup(result._repr_html_(), "html.parser")
    assert {tag.name for tag in page()} <= {"div", "p", "table", "thead", "tbody", "tr", "th", "td"}
    assert len(repr(result).splitlines()) == 1
    return page.get_text(" "), [[cell.text for cell in row] for row in page("tr")]


@ngspice_only
def test_each_result_shows_its_figures_and_keeps_names_as_text(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    patterns = np.array([[1, 1, 1, -1, -1, -1], [1, -1, 1, -1, 1, -1]])
    trained = neurosil.train(patterns, "m.npz", network="hopfield", noise=0, probes=2)
    assert "recall 100.00% on 2 probes" in shown(trained)[0]
    model = neurosil.Model.load("m.npz")
    assert shown(model)[1][1] == ["state", "Settle", "input", "6"]
    assert repr(model) == "<Model: hopfield to recall, with 6 input(s) and 6 output(s)>"
    assert f"neurosil simulate {MARKUP}" in shown(neurosil.spice(model, MARKUP, probes=2))[0]
    assert "Word lengths" in shown(neurosil.verilog(model, "rtl", bits=4, probes=2))[0]

    compared = neurosil.compare(None, "out", model=model, on="analog", noise=0, probes=2)
    assert shown(compared)[1][:2] == [["", "float", "analog"], ["recall", "100.00%", "100.00%"]]
    assert repr(compared) == "<Comparison: hopfield, 2 probes; recall float 100.00%, analog 100.00%; passed>"
    checked = neurosil.simulate("out", measure=True)
    assert "follows its circuit equations" in shown(checked)[0]
    assert "Supply power" in shown(checked)[0]
    failed = checked.model_copy(update={"analog": checked.analog.model_copy(update={"problems": ["a node strays"]})})
    assert "DISAGREES" in shown(failed)[0]
    assert repr(failed).endswith("FAILED>")


def test_an_experiment_and_a_synthesis_show_their_tables():
    assert [row[-1] for row in shown(neurosil.book("exp-1.3.4-wta"))[1]].count("NO") == 2
    cells = {"ice40": Cells(luts=1234, flip_flops=5, carries=0, ram_blocks=0, dsps=0, by_type={})}
    given = dict.fromkeys(Synthesised.model_fields) | {"engine": "serial engine", "cells": cells, "problems": []}
    assert shown(Synthesised(**given))[1][:2] == [["", "iCE40"], ["LUTs", "1,234"]]
