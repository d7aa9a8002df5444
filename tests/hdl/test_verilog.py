import json
import os
import subprocess
import sys

import numpy as np
import pytest
from sklearn.datasets import load_iris

import neurosil
from neurosil.testbenches import simulation
from neurosil.testbenches.vectors import Vectors

from support import icarus_only, sklearn_csv

pytestmark = icarus_only

# Written from design.json alone, with someone else's AXI-Stream driver.
OUTSIDE_BENCH = """
import json, pathlib, cocotb
from cocotb.clock import Clock
from cocotb.triggers import ClockCycles
from cocotbext.axi import AxiStreamBus, AxiStreamSink, AxiStreamSource

@cocotb.test(timeout_time=1, timeout_unit="ms")
async def frames(dut):
    Clock(dut.clk, 10, "ns").start()
    dut.rst.value = 1
    await ClockCycles(dut.clk, 2)
    source = AxiStreamSource(AxiStreamBus.from_prefix(dut, "s_axis"), dut.clk, byte_lanes=1)
    sink = AxiStreamSink(AxiStreamBus.from_prefix(dut, "m_axis"), dut.clk, byte_lanes=1)
    dut.rst.value = 0
    codes, winners = json.loads(pathlib.Path("codes.json").read_text()), []
    await source.send([code & 255 for row in codes for code in row])  # one frame for all samples
    for _ in codes:
        winners.append((await sink.recv()).tdata[-1])
    pathlib.Path("winners.json").write_text(json.dumps(winners))
"""


@pytest.fixture(scope="module")
def iris(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iris")
    neurosil.train(
        sklearn_csv(folder / "iris.csv", load_iris), folder / "m.npz", hidden=3, settings={"activation": "sigmoid"}
    )
    return folder


def test_design_json_is_enough_to_drive_the_design(iris, tmp_path, monkeypatch):
    from cocotb_tools.runner import get_runner

    neurosil.verilog(iris / "m.npz", tmp_path, data=iris / "iris.csv", bits=8, array="2x2")
    design, (x, y) = json.loads((tmp_path / "design.json").read_text()), load_iris(return_X_y=True)
    offsets, scales = np.array([(column["offset"], column["scale"]) for column in design["interface"]["columns"]]).T
    codes = np.clip(np.floor((x - offsets) / scales * 2.0 ** design["input"]["format"]["frac_bits"] + 0.5), -128, 127)
    (tmp_path / "codes.json").write_text(json.dumps(codes.astype(int).tolist()))
    (tmp_path / "outside.py").write_text(OUTSIDE_BENCH)
    monkeypatch.syspath_prepend(tmp_path)
    runner = get_runner("icarus")
    runner.build(
        sources=[tmp_path / name for name in design["sources"]], hdl_toplevel=design["top"], build_dir=tmp_path
    )
    runner.test(test_module="outside", hdl_toplevel=design["top"], log_file=tmp_path / "log")
    assert (json.loads((tmp_path / "winners.json").read_text()) == y).mean() > 0.94


@pytest.mark.needs("yosys")
@pytest.mark.parametrize("engine", [{"arch": "serial"}, {"array": "2x2", "batch": 2}], ids=str)
def test_the_netlist_that_yosys_makes_has_no_latch_and_passes_the_bench(iris, tmp_path, monkeypatch, engine):
    monkeypatch.setattr("neurosil.flows.stimuli._STRESS_EFFORT", 3000)  # a netlist of gates simulates slowly
    neurosil.verilog(iris / "m.npz", tmp_path, data=iris / "iris.csv", bits=6, **engine)
    script = (
        "read_verilog network.v; synth -top network; check -assert; select -assert-none t:$_DLATCH*; "
        "opt_clean -purge; rename -hide w:probe_*; write_verilog -noattr netlist.v"
    )
    subprocess.run(["yosys", "-q", "-p", script], cwd=tmp_path, check=True, capture_output=True, timeout=120)
    netlist = b"`timescale 1ns/1ps\n" + (tmp_path / "netlist.v").read_bytes()
    run = simulation.simulate(
        [netlist], "network", Vectors.model_validate_json((tmp_path / "vectors.json").read_bytes())
    )
    assert run.problems == []
    assert len(run.outputs) == 30


def test_another_process_writes_the_same_bytes(iris, tmp_path):
    neurosil.verilog(iris / "m.npz", tmp_path / "here", data=iris / "iris.csv", bits=6, array="2x2")
    line = f"-m neurosil verilog m.npz --data iris.csv --bits 6 --array 2x2 -o {tmp_path / 'there'}"
    subprocess.run([sys.executable, *line.split()], cwd=iris, check=True, env={**os.environ, "PYTHONHASHSEED": "7"})
    here, there = ({path.name: path.read_bytes() for path in (tmp_path / name).iterdir()} for name in ("here", "there"))
    assert here == there
