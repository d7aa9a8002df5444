"""Each check of the bench fails on a design with the fault that it looks for."""

import re
import subprocess
import sys

import numpy as np
import pytest

from neurosil.core import ops
from neurosil.core.errors import ToolError
from neurosil.digital import reference
from neurosil.digital.schedule import schedule
from neurosil.files.output import write_folder
from neurosil.flows.digital import DigitalDesign
from neurosil.flows.stimuli import network_vectors
from neurosil.hdl.designs import network_rtl
from neurosil.testbenches import simulation

from support import affine, chain, fixed, icarus_only

pytestmark = icarus_only


@pytest.fixture(scope="module")
def design():
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(10, 4))
    network = fixed(chain(4, affine(rng.normal(size=(3, 4))), (ops.Map, {"function": "step"})), rows, 8)
    program = schedule(network)
    return DigitalDesign.of(
        network_rtl(network, program), network_vectors(network, program, reference.encode_rows(network, rows))
    )


def edited(design, pattern, replacement):
    text, count = re.subn(pattern, replacement, design.sources[0].decode(), count=1)
    assert count == 1
    return text.encode()


@pytest.mark.parametrize(
    ("pattern", "replacement", "message"),
    [
        # One code in one weight, which the step hides from the outputs.
        (r"(weights\[5\] = -?8'sd)(\d+)", lambda m: f"{m[1]}{int(m[2]) ^ 1}", r"first sum to differ is n0\[1\]"),
        (r"(activation_tables\[2\] = 2'sd)1", r"\g<1>0", r"n1\[\d\]: the Verilog gives 0 where the reference has 1"),
        (r"assign m_axis_tdata = .*", "assign m_axis_tdata = 'bx;", "m_axis_tdata is unknown"),
        (r"assign m_axis_tvalid = .*", "assign m_axis_tvalid = 0;", "the design stalled"),
        (r"assign m_axis_tlast = .*", "assign m_axis_tlast = 0;", "m_axis_tlast is 0"),
        (r" && m_axis_tready\)", ")", "stalled|fell before|changed while"),
        (r"(takes = \()s_axis_tvalid && ", r"\1", "input gaps on|first sum|stalled|more words"),
        # A reset that works only at power-on.
        (
            r"input rst;",
            "input rst_pin; reg early = 1; always @(posedge clk) early <= 0; wire rst = early;",
            "after a reset",
        ),
    ],
)
def test_the_bench_finds_the_fault(design, pattern, replacement, message):
    source = edited(design, pattern, replacement)
    if b"rst_pin" in source:
        source = (
            re.sub(rb"\brst\b(?!,\n|_pin)", b"inner", source)
            .replace(b"rst_pin", b"rst")
            .replace(b"rst, halted", b"inner, halted")
        )
    problems = simulation.simulate([source], "network", design.vectors).problems
    assert re.search(message, "\n".join(problems))


def test_a_run_that_ends_early_or_does_not_compile_is_no_pass(design):
    with pytest.raises(ToolError, match="did not run to its end"):
        simulation.simulate(
            [edited(design, "endmodule", "initial #500 $finish;\nendmodule")], "network", design.vectors
        )
    with pytest.raises(ToolError, match="iverilog failed"):
        simulation.simulate([b"module network("], "network", design.vectors)


@pytest.mark.parametrize("broken", [False, True])
def test_the_bench_in_a_design_folder_runs_on_its_own(tmp_path, design, broken, monkeypatch):
    monkeypatch.delenv("PYTEST_CURRENT_TEST")  # cocotb's runner behaves otherwise under pytest
    write_folder(tmp_path, design.files())
    if broken:
        (tmp_path / "network.v").write_bytes(edited(design, r"(weights\[0\] = )", r"\1~"))
    assert "neurosil." not in (tmp_path / "bench.py").read_text()
    run = subprocess.run([sys.executable, "bench.py"], cwd=tmp_path, capture_output=True, text=True, timeout=120)
    assert run.returncode == broken
    assert ("FAIL=0" in run.stdout) != broken
