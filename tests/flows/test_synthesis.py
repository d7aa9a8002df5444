import json
import re
import shutil

import numpy as np
import pytest
from typer.testing import CliRunner

import neurosil
from neurosil.cli.commands import app
from neurosil.core.costs import connections
from neurosil.flows.digital import DigitalDesign
from neurosil.hdl import boards, nextpnr, yosys
from neurosil.testbenches.simulators import require_verilator
from neurosil.testbenches.uart import check_wrapper

from support import affine, chain, icarus_only, light_stress

pytestmark = [icarus_only, light_stress]
yosys_only = pytest.mark.needs("yosys", "verilator")
routing = pytest.mark.needs("yosys", "verilator", "nextpnr-ice40", "icepack")
X = np.random.default_rng(0).normal(size=(40, 2))
ROWS = (X, np.where(X.sum(axis=1) > 0, "up", "down"))


def compared(folder, **engine):
    neurosil.compare(ROWS, folder, hidden=2, bits=3, on="digital", **engine)
    return folder


@pytest.fixture(scope="module")
def serial(tmp_path_factory):
    return compared(tmp_path_factory.mktemp("serial"), arch="serial")


@pytest.fixture
def copy(serial, tmp_path):
    return shutil.copytree(serial, tmp_path / "copy")


@routing
@pytest.mark.book("11.2-metrics")
def test_mcps_is_connections_times_clock_over_simulated_cycles_and_joins_the_report(copy):
    before = set(copy.rglob("*"))
    result = neurosil.synth(copy, netlist=True, board="icestick", baud=1_000_000)
    assert result.problems == [] == result.lint.errors
    saved = json.loads((copy / "results.json").read_text())
    weights = 2 * 2 + 2 * 2
    assert result.mcps == pytest.approx(weights * result.routed.clock_mhz / saved["digital"]["interval_cycles"])
    assert saved["synthesis"]["mcps"] == result.mcps
    assert result.mcups is None
    assert result.timing_met
    assert (result.netlist.vectors, result.wrapper.vectors) == (8, 2)
    netlist = (copy / "digital/synthesis/netlist.v").read_text()
    assert result.cells["ice40"].luts == netlist.count("SB_LUT4 #") < result.routed.usage["logic cells"].used
    assert result.cells["xilinx7"].luts > 0
    assert b"\x7e\xaa\x99\x7e" in (copy / "digital" / result.bitstream).read_bytes()[:16]  # Lattice's preamble
    report = (copy / "report.html").read_text()
    assert report.count("Cost on an FPGA") == report.count("CNAPS") == report.count("Confusion matrices") == 1
    assert before < set(copy.rglob("*"))

    compared(copy, arch="serial")  # a bitstream of an earlier design must not pass for this one's
    assert before == set(copy.rglob("*"))


@routing
def test_an_unrolled_netlist_passes_the_bench_and_a_missed_clock_is_status_1(tmp_path):
    compared(tmp_path, arch="unrolled")
    options = ["--family", "ICE40", "--part", "hx1k", "--netlist", "--clock", "900", "--json"]
    run = CliRunner().invoke(app, ["synth", str(tmp_path / "digital"), *options])
    result = json.loads(run.stdout)
    assert (run.exit_code, result["timing_met"], result["problems"]) == (1, False, ["The design misses 900 MHz."])
    assert result["netlist"]["problems"] == []
    assert result["cycles_per_sample"] == 1


@yosys_only
def test_a_systolic_netlist_passes_the_bench_and_nextpnr_is_optional(tmp_path, monkeypatch):
    monkeypatch.setattr(nextpnr, "NEXTPNR", "absent-nextpnr")
    result = neurosil.synth(compared(tmp_path, array="2x1", batch=2), family="ice40", netlist=True)
    assert (result.problems, result.netlist.vectors, result.routed, result.mcps) == ([], 8, None, None)


@yosys_only
def test_a_latch_and_a_loop_are_found(tmp_path):
    text = b"module t(input e, d, output reg q, output y); always @* if (e) q = d; assign y = y ^ d; endmodule"
    assert yosys.synthesise([text], "t", [], tmp_path).problems == [
        "Yosys finds 1 latch(es)",
        "Yosys finds 1 combinational loop(s)",
    ]


@routing
def test_ports_wider_than_the_package_are_routed_and_too_much_logic_is_reported(serial, tmp_path):
    def route(bits):
        design = DigitalDesign.read(serial / "digital").manifest
        port = design.input.model_copy(update={"tdata_bits": bits})
        text = (
            f"module network(input clk, rst, s_axis_tvalid, s_axis_tlast, m_axis_tready, input [{bits - 1}:0] "
            "s_axis_tdata, output s_axis_tready, m_axis_tvalid, m_axis_tlast, "
            f"output [{design.output.tdata_bits - 1}:0] m_axis_tdata);"
            "assign {s_axis_tready, m_axis_tvalid, m_axis_tlast, m_axis_tdata} = ^s_axis_tdata; endmodule"
        )
        (folder := tmp_path / str(bits)).mkdir()
        mapped = yosys.synthesise([text.encode()], "network", ["ice40"], folder)
        harness = boards.harness_verilog(design.model_copy(update={"input": port}))
        whole = yosys.wrap(mapped.netlist, "network", harness, boards.HARNESS_TOP, folder / "whole")
        return nextpnr.route(whole, nextpnr.PARTS["hx1k"], folder / "routed")

    assert route(160).clock_mhz > 20
    assert re.fullmatch(r"it needs 1,\d+ logic cells of its 1,280", route(1040).obstacle)


def test_the_uart_bench_fails_a_wrapper_of_another_rate(serial):
    design = DigitalDesign.read(serial / "digital")
    wrapper = boards.board_verilog(design.manifest, boards.BOARDS["icestick"], 1_000_000)
    link = {"baud": 1_200_000, "clock_mhz": 12, "power_up_clocks": 260, "in_bits": 8}
    link["out_bits"] = design.manifest.output.tdata_bits
    assert check_wrapper([wrapper, *design.sources], "board", design.vectors.only_rows(0, 1), link)


def test_xilinx_memories_count_as_the_luts_and_blocks_that_they_take():
    cells = yosys.count_cells("xilinx7", {"LUT6": 3, "RAM64M": 2, "RAMB36E1": 1, "RAMB18E1": 1, "FDRE": 5, "MUXF7": 9})
    assert (cells.luts, cells.ram_blocks, cells.flip_flops) == (11, 3, 5)


def test_a_pruned_weight_and_a_bias_are_no_connections():
    assert connections(chain(2, affine([[1, 0], [2, 3]], [1, 1]), affine([[1e-9, 1]]))) == 5


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"board": "arty"}, "icebreaker, icestick"),
        ({"clock": 0}, "greater than 0"),
        ({"dsp": True, "clock": 20}, "does not time paths through DSP"),
        ({"dsp": True, "part": "hx8k"}, "has no DSP"),
        ({"family": "xilinx", "clock": 20}, "are for iCE40"),
        ({"board": "icestick", "baud": 3_500_000}, "cannot make 3500000 baud"),
    ],
)
def test_bad_options_are_refused_before_any_work(serial, options, message):
    with pytest.raises(neurosil.InputError, match=message):
        neurosil.synth(serial, **options)
    assert not (serial / "digital/synthesis").exists()


def test_waves_show_the_ports_and_leave_the_design_whole(copy):
    assert neurosil.simulate(copy, waves=True).passed
    waves = (copy / "digital/waves.vcd").read_text()
    code = re.search(r"\$var wire 1 (\S+) m_axis_tvalid", waves)[1]
    assert waves.count(f"\n1{code}\n") >= 4
    assert (copy / "digital/network.v").exists()


def test_verilator_counts_the_same_clocks_as_icarus(copy):
    try:
        require_verilator()
    except neurosil.ToolError as error:
        pytest.skip(str(error))
    ours = neurosil.simulate(copy, simulator="verilator").digital
    theirs = json.loads((copy / "results.json").read_text())["digital"]
    assert (ours.simulator, ours.problems) == ("verilator", [])
    assert (ours.latency_cycles, ours.interval_cycles) == (theirs["latency_cycles"], theirs["interval_cycles"])


def test_an_old_verilator_is_named(tmp_path, monkeypatch):
    (tmp_path / "verilator").write_text("#!/bin/sh\necho Verilator 5.006 2023-01-22\n")
    (tmp_path / "verilator").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path), prepend=":")
    with pytest.raises(neurosil.ToolError, match=r"5\.036 or later.* is 5\.006"):
        require_verilator()
    run = CliRunner().invoke(app, ["doctor", "--json"])
    assert json.loads(run.stdout)["verilator 5.036+"]["found"] is False
