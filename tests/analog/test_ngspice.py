import math
import os
import shutil

import numpy as np
import pytest

from neurosil.analog.ngspice import run_decks
from neurosil.core.errors import ToolError

from support import ngspice_only

pytestmark = ngspice_only
RC = "V1 in 0 1\nR1 in out 10k\nC1 out 0 1n\n.tran 0.05u 50u uic"


def waveforms(body):
    return dict(run_decks([f"* test\n{body}\n.end\n".encode()], limit_s=30))[0]


def test_an_rc_node_reaches_63_percent_after_one_time_constant():
    assert waveforms(RC).at(["out"], np.array([1e-5]))[0, 0] == pytest.approx(1 - math.exp(-1), rel=1e-4)


def test_notes_of_a_successful_run_are_no_error(tmp_path, monkeypatch):
    wrapper = tmp_path / "ngspice"
    wrapper.write_text(
        f'#!/bin/sh\necho "Note: Starting dynamic gmin stepping" >&2\nexec "{shutil.which("ngspice")}" "$@"\n'
    )
    wrapper.chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=os.pathsep)
    assert waveforms(RC).times_s[-1] == pytest.approx(5e-5)


@pytest.mark.parametrize(
    "body",
    [
        "V1 a 0 1\nV2 a 0 2\n.tran 1u 10u",
        "V1 a 0 1\nC1 a b 1n\nC2 b 0 1n\n.tran 1u 10u",  # b floats
        "V1 a 0 PWL(0 1 10u -1)\nB1 b 0 v=1/v(a)*sqrt(v(a))+ln(v(a))\nR1 b 0 1\n.tran 1u 10u",  # aborts half way
        "V1 a 0 1\nR1 a 0 1\n.op",
        "X1 a b missing\n.tran 1u 10u",
    ],
)
def test_a_failed_run_is_an_error_and_never_half_a_waveform(body):
    with pytest.raises(ToolError, match="ngspice"):
        waveforms(body)


def test_a_transient_that_is_too_short_is_an_error():
    with pytest.raises(ToolError, match="ended at"):
        waveforms(RC).at(["out"], np.array([1e-3]))


@pytest.mark.parametrize(
    "parts",
    [
        "C1 a lost 1n\nC2 lost 0 1n",
        "R1 lost other 1k\nC1 a other 1n",
        "B1 0 lost i=v(a)\nC1 lost 0 1n",
        ".subckt follower in out\nE1 out 0 in 0 1\n.ends\nX1 follower_out b follower\nX2 lost follower_out follower",
    ],
)
def test_a_floating_node_is_named_even_where_ngspice_would_give_it_a_voltage(parts):
    with pytest.raises(ToolError, match="node lost floats"):
        waveforms(f"V1 a 0 1\n{parts}\n.tran 1u 10u uic")


def test_a_run_that_never_ends_is_stopped_and_says_so():
    deck = b"* endless\nV1 a 0 SIN(0 1 1e6)\nR1 a 0 1\n.tran 1n 1000 999.9999 1n\n.end\n"
    with pytest.raises(ToolError, match="time limit"):
        list(run_decks([deck], limit_s=0.3))
