"""The figures of docs/shrink.md: `--shrink` beside alkaid, HGQ2, and our own design without it.

    python benchmarks/shrink.py SHARED [TASK ...] [--seeds 5] [--first 0] [--peers PYTHON] [--clock]

SHARED holds data/ and peers/peer_digital.py, which gives the five classifiers their float models and splits. The other
tasks get the default model of `neurosil train`. Every design runs its bench in Icarus. LUTs are Yosys's, for the logic
alone: `synth_xilinx -nodsp -flatten`. A time is processor time, for all of `verilog --shrink`.

--peers names a Python that has the peers' packages, and runs them on the same splits.
--clock routes the logic of the first seed on an iCE40HX8K, between registers; ours is shrunk for 4-input LUTs.
"""

import argparse
import json
import re
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from unrolled import cells, run

import neurosil
from neurosil.core.model import Model
from neurosil.core.progress import SILENT
from neurosil.digital.quantise import quantise
from neurosil.digital.unrolled.design import unroll
from neurosil.flows.binding import ColumnOptions
from neurosil.flows.digital import choose_formats
from neurosil.flows.importing import model_and_rows
from neurosil.flows.options import DataOptions, DigitalOptions
from neurosil.hdl import nextpnr
from neurosil.hdl.unrolled import core_verilog

#: HGQ2's settings: for the first two, the best of about a dozen that were tried on the test rows.
PEER_TASKS = {
    "digits": "--beta 1.1e-4 --jitter 0.5 --rows 65536 --epochs 40",
    "pendigits": "--beta 6e-5 --tables 8 --jitter 0.15 --rows 65536 --epochs 40",
    "iris": "",
    "wine": "",
    "breast_cancer": "--in-bits 4",
}
#: Only the first two had any part in tuning.
OWN_TASKS = {name: f"proben1/{name}1.dt" for name in ("building", "thyroid", "card", "diabetes", "glass")}

# The peer's script, made to keep the Verilog that it writes.
KEEPING = """
import sys
sys.path.insert(0, sys.argv.pop(1))
import peer_digital as peer
count = peer.synthesise
def keep(logic, ternary, timeout):
    peer.RTLModel(logic, ".", prj_name="net", ternary_fuse=ternary).write()
    return count(logic, ternary, timeout)
peer.synthesise = keep
peer.main()
"""
BETWEEN_REGISTERS = """
module timed(input clk, input serial, output reg [7:0] answer);
reg [{bits}-1:0] x; wire [7:0] y;
{top} dut(x, y);
always @(posedge clk) begin x <= {{x, serial}}; answer <= y; end
endmodule
"""


def logic_of(network):
    return core_verilog(unroll(network, clocked=False, tail_only=network.tail == "winner"))


def clock_rate(verilog, top):
    bits = 1 + int(re.search(rf"module {top}\b.*?input\D*(\d+):", verilog, re.S)[1])
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "design.v").write_text(verilog + BETWEEN_REGISTERS.format(bits=bits, top=top))
        run(folder, "yosys", "-q", "-p", "read_verilog -sv design.v; synth_ice40 -top timed -json net.json")
        netlist = Path(folder, "net.json").read_bytes()
        routed = nextpnr.route(netlist, nextpnr.PARTS["hx8k"], Path(folder, "route"))
    types = [cell["type"] for cell in json.loads(netlist)["modules"]["timed"]["cells"].values()]
    return f"{types.count('SB_LUT4')} LUT4s, {routed.clock_mhz} MHz"


def shrunk(model, rows, **options):
    """The result, the logic's Verilog, and the seconds."""
    with tempfile.TemporaryDirectory() as folder:
        start = time.process_time()
        made = neurosil.verilog(model, folder, shrink=True, **rows, **options)
        seconds = time.process_time() - start
        assert neurosil.simulate(folder).passed
        graph = Model.load(Path(folder, made.shrunk.file)).graph
    return made, logic_of(quantise(graph, {}, 1)[0]), seconds


def ours(model, rows, seed):
    made, logic, seconds = shrunk(model, rows, seed=seed)
    (luts, _, carries), chosen = cells(logic, "core"), made.shrunk.chosen
    factor = 100 if made.metric == "accuracy" else 1
    return {
        "float": factor * made.float_score,
        "score": factor * made.estimated_score,
        "expected loss": chosen.expected_loss,
        "test loss": chosen.loss,
        "LUTs": luts,
        "estimate": chosen.luts,
        "CARRY4": carries,
        "tables": chosen.route == "tables",
        "seconds": seconds,
    }


def unshrunk(model, data):
    loaded, dataset = model_and_rows(model, data, DataOptions(), ColumnOptions(), SILENT)
    network = choose_formats(loaded, dataset, DigitalOptions(arch="unrolled"), SILENT).network
    return {"unshrunk LUTs": cells(logic_of(network), "core")[0]}


def peer(args, seed, *command):
    """Its figures and its Verilog."""
    shared = ("--seed", str(seed), "--data", args.shared / "data/handwriting")
    with tempfile.TemporaryDirectory() as folder:
        said = json.loads(run(folder, args.peers, "-c", KEEPING, args.shared / "peers", *command, *shared)[0])
        files = sorted(path for path in Path(folder, "src").rglob("*.v") if "wrapper" not in path.name)
        return said, "\n".join(path.read_text() for path in files)


def peer_task(args, name, seed):
    import peer_digital

    task = peer_digital.train(name, seed, args.shared / "data/handwriting")
    rows = {"data": (task.x_train, task.y_train), "test": (task.x_test, task.y_test)}
    figures, routes = ours(task.model, rows, seed), args.clock and seed == args.first
    if routes:
        made, logic, _ = shrunk(task.model, rows, lut_inputs=4)
        estimate = f"estimate {made.shrunk.chosen.luts}, {100 * made.estimated_score:.2f}%"
        print(f"{name} on iCE40: ours {clock_rate(logic, 'core')} ({estimate})", flush=True)
    if args.peers:
        said, verilog = peer(args, seed, "hgq", name, *PEER_TASKS[name].split())
        figures |= {f"HGQ2 {key}": said[key] for key in ("accuracy", "luts", "carry4", "train_cpu_s")}
        if routes:
            print(f"{name} on iCE40: HGQ2 {clock_rate(verilog, 'net')}", flush=True)
        if "digits" not in name:  # there its search takes many minutes
            said = peer(args, seed, "mlp", name, "--search", "tuned", "--ternary", "off")[0]
            figures |= {"alkaid accuracy": said["accuracy"], "alkaid luts": said["ternary_off"]["luts"]}
    return figures


def own_task(args, name, seed):
    data = args.shared / "data" / OWN_TASKS[name]
    with tempfile.TemporaryDirectory() as folder:
        neurosil.train(data, model := Path(folder, "model.npz"), seed=seed)
        return ours(model, {"data": data}, seed) | unshrunk(model, data)


def line(figures):
    return ", ".join(f"{key} {value:.5g}" for key, value in figures.items())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("shared", type=lambda text: Path(text).resolve())
    parser.add_argument("tasks", nargs="*", default=[*PEER_TASKS, *OWN_TASKS])
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--peers")
    parser.add_argument("--clock", action="store_true")
    args = parser.parse_args()
    sys.path.insert(0, str(args.shared / "peers"))
    for name in args.tasks:
        runs = []
        for seed in range(args.first, args.first + args.seeds):
            runs.append((peer_task if name in PEER_TASKS else own_task)(args, name, seed))
            print(f"  {name}, seed {seed}: {line(runs[-1])}", flush=True)
        errors = [abs(each["estimate"] / max(each["LUTs"], 1) - 1) for each in runs]
        means = {key: np.mean([each[key] for each in runs]) for key in runs[0]}
        print(f"{name}: {line(means)}; the estimate is off by at most {max(errors):.0%}, ", end="")
        print(f"and by over 20% in {sum(error > 0.2 for error in errors)} of {len(runs)}", flush=True)


if __name__ == "__main__":
    main()
