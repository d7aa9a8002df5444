"""The unrolled engine beside alkaid's own Verilog, on the same integer networks; then how generation time grows.

    python benchmarks/unrolled.py [area] [speed] [growth] [NETWORK ...]

Needs Yosys and Icarus. Each network is a scikit-learn MLP with ReLU, quantised by neurosil. Both tools get the same
integer weights, rounding and saturation, and both circuits must give the reference's class on every vector.

area    Combinational, codes in and class out, through `synth_xilinx -nodsp -flatten`. alkaid is built with and
        without its three-input adders, and the smaller counts. An inverter may take a LUT, so they are listed too.
speed   One plain Verilog harness feeds each design the test rows, a row a clock. A time is the least processor time
        of vvp in alternating runs, less that of a run with no rows. alkaid's quicker form counts.
growth  From a network in integers to Verilog text: solver, MyHDL and conversion.
"""

import re
import resource
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVArray, trace
from sklearn import datasets
from sklearn.exceptions import ConvergenceWarning
from sklearn.neural_network import MLPClassifier

from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.ranges import measure_ranges
from neurosil.digital import reference
from neurosil.digital.quantise import HEADROOM, quantise
from neurosil.digital.unrolled.design import unroll
from neurosil.hdl.unrolled import core_verilog, pipeline_verilog

#: Hidden neurons and word length.
NETWORKS = {"iris": (8, 8), "wine": (8, 6), "breast_cancer": (16, 5), "digits": (32, 4)}
ROUNDS, ADDERS_TIMES_ROWS = 3, 200_000

HARNESS = """`timescale 1ns/1ps
module harness;
reg clk = 0, rst = 1;
reg [{in_bits}-1:0] rows [0:{rows}-1], x;
wire [{out_bits}-1:0] y;
integer k, count;
{instance};
initial begin
    $readmemh("rows.hex", rows);
    if (!$value$plusargs("count=%d", count)) count = 0;
    #1 clk = 1; #1 clk = 0; rst = 0;
    for (k = 0; k < count; k = k + 1) begin
        x = rows[k % {rows}];
        #1 clk = 1; #1 clk = 0;
        $display("%0d", y >> {class_at});
    end
end
endmodule
"""
OUR_PIPELINE = (
    "network dut (.clk(clk), .rst(rst), .s_axis_tdata(x), .s_axis_tvalid(1'b1), .s_axis_tlast(1'b1), "
    ".m_axis_tdata(y), .m_axis_tready(1'b1))"
)


def fixed_mlp(weights, biases, rows, bits):
    nodes = [
        ops.Affine(name="hidden", inputs=("input",), weights=weights[0], bias=biases[0]),
        ops.Map(name="relu", inputs=("hidden",), function="relu"),
        ops.Affine(name="scores", inputs=("relu",), weights=weights[1], bias=biases[1]),
        ops.Winner(name="winner", inputs=("scores",)),
    ]
    graph = Graph(input_width=rows.shape[1], nodes=nodes)
    return quantise(graph, measure_ranges(graph, rows, HEADROOM), bits)[0]


def trained(name):
    (hidden, bits), (x, y) = NETWORKS[name], getattr(datasets, f"load_{name}")(return_X_y=True)
    x = x / 24 if name == "digits" else (x - x.mean(axis=0)) / x.std(axis=0)
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        model = MLPClassifier((hidden,), max_iter=300, learning_rate_init=0.01, random_state=0).fit(x, y)
    weights, biases = [w.T for w in model.coefs_], model.intercepts_
    if len(biases[1]) == 1:
        weights[1], biases[1] = np.vstack([-weights[1], weights[1]]), np.hstack([-biases[1], biases[1]])
    network = fixed_mlp(weights, biases, x, bits)
    return network, reference.encode_rows(network, np.random.default_rng(0).permutation(x))


def peer_logic(network, with_scores):
    """Values are whole codes throughout. alkaid's solver has its default settings."""
    (hidden, scores, _), held_in, ones = network.layers(), network.input_format, np.ones(network.input_width, int)
    x = FVArray.from_kif(ones * held_in.signed, ones * (held_in.bits - held_in.signed), ones * 0)
    shift = hidden.finish.shift
    sums = (x @ hidden.sums.weights.T + (hidden.sums.bias + (1 << shift >> 1))) * 2.0**-shift
    sums = sums.relu().quantize(0, hidden.format.bits, 0, "SAT") @ scores.sums.weights.T + scores.sums.bias
    winner = FVArray(np.array([np.argmax(sums)]).ravel())
    return trace(x, np.concatenate([sums, winner]) if with_scores else winner, keep_dead_inputs=True)


def peer_verilog(logic, **options):
    with tempfile.TemporaryDirectory() as folder:
        RTLModel(logic, folder, prj_name="net", **options).write()
        files = sorted(path for path in Path(folder, "src").rglob("*.v") if "wrapper" not in path.name)
        return "\n".join(path.read_text() for path in files)


def run(folder, *command):
    """The output and the processor time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return done.stdout, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def cells(verilog, top):
    """LUTs, inverters and carry cells."""
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "design.v").write_text(verilog)
        script = f"read_verilog -sv design.v; synth_xilinx -nodsp -flatten -top {top}; tee -o stat.txt stat"
        run(folder, "yosys", "-q", "-p", script)
        counts = dict(re.findall(r"^ +([A-Z]\w+) +(\d+)$", Path(folder, "stat.txt").read_text(), re.M))
    luts = sum(int(counts.get(f"LUT{n}", 0)) for n in range(1, 7))
    return luts, int(counts.get("INV", 0)), int(counts.get("CARRY4", 0))


def area(name, network, _):
    ours = cells(core_verilog(unroll(network, clocked=False, tail_only=True)), "core")
    logic = peer_logic(network, with_scores=False)
    theirs = min(cells(peer_verilog(logic, ternary_fuse=fuse), "net") for fuse in (False, True))
    print(f"{name}: LUT, INV, CARRY4 {ours} against {theirs}: {ours[0] / theirs[0]:.2f} of the LUTs, ", end="")
    print(f"{sum(ours[:2]) / sum(theirs[:2]):.2f} with inverters")


class Simulation:
    """A design in the harness. Input k is `widths[k]` bits wide; the class is the last of the outputs."""

    def __init__(self, folder, verilog, instance, widths, out_widths, latency, codes):
        self.folder, self.latency, self.seconds = Path(tempfile.mkdtemp(dir=folder)), latency, {}
        starts = [0, *np.cumsum(widths).tolist()]
        words = [sum(c % (1 << w) << s for c, w, s in zip(row, widths, starts, strict=False)) for row in codes.tolist()]
        sizes = {"in_bits": starts[-1], "out_bits": sum(out_widths), "class_at": sum(out_widths[:-1])}
        (self.folder / "rows.hex").write_text("".join(f"{word:x}\n" for word in words))
        (self.folder / "all.v").write_text(HARNESS.format(instance=instance, rows=len(codes), **sizes) + verilog)
        run(self.folder, "iverilog", "-g2012", "-s", "harness", "-o", "all.vvp", "all.v")

    def time(self, classes):
        """Rows a second, by the best runs so far."""
        count = len(classes) + max(self.latency - 1, 0)
        for clocks in (0, count):
            output, seconds = run(self.folder, "vvp", "-n", "all.vvp", f"+count={clocks}")
            self.seconds[clocks] = min(seconds, self.seconds.get(clocks, np.inf))
        if output.split()[-len(classes) :] != list(map(str, classes)):
            raise SystemExit("A design differs from the reference.")
        return count / (self.seconds[count] - self.seconds[0])


def speed(name, network, codes):
    for clocked in (False, True):
        ours, logic = unroll(network, clocked=clocked, tail_only=not clocked), peer_logic(network, clocked)
        rows = np.resize(codes, (ADDERS_TIMES_ROWS // ours.adders, codes.shape[1]))
        classes = reference.run(network, rows).packets[:, -1]
        lanes = [[bus.lane_bits] * bus.lanes for bus in (ours.input, ours.output)]
        verilog, instance = (pipeline_verilog(ours), OUR_PIPELINE) if clocked else (core_verilog(ours), "core c (x, y)")
        widths = [np.sum(kifs, axis=0).tolist() for kifs in (logic.inp_kifs, logic.out_kifs)]
        with tempfile.TemporaryDirectory() as folder:
            designs = [Simulation(folder, verilog, instance, *lanes, ours.stages, rows)]
            for fuse in (False, True):
                verilog = peer_verilog(logic, ternary_fuse=fuse, n_stages=ours.stages or -1)
                instance = f"net dut ({'.clk(clk), ' * clocked}.model_inp(x), .model_out(y))"
                latency = len(re.findall(r"^module logic\d+", verilog, re.M)) + 1 if clocked else 0
                designs.append(Simulation(folder, verilog, instance, *widths, latency, rows))
            for _ in range(ROUNDS):
                rate, *peer_rates = (design.time(classes) for design in designs)
        form = f"{ours.stages} stages" if clocked else "combinational"
        print(f"{name}, {form}: {rate:,.0f} against {max(peer_rates):,.0f} rows/s: {rate / max(peer_rates):.1f} times")


def growth():
    rng = np.random.default_rng(0)
    for inputs, hidden in ((64, 64), (96, 96), (160, 128), (256, 160)):
        weights = [rng.normal(size=(hidden, inputs)), rng.normal(size=(10, hidden))]
        network = fixed_mlp(weights, [rng.normal(size=hidden), np.zeros(10)], rng.normal(size=(200, inputs)), 8)
        start = time.process_time()
        design = unroll(network)
        pipeline_verilog(design)
        seconds = time.process_time() - start
        each = f"{1000 * seconds / design.adders:.2f} ms each"
        print(f"{inputs}-{hidden}-10, 8 bits: {design.adders:,} adders in {seconds:.1f} s, {each}")


def main():
    sys.stdout.reconfigure(line_buffering=True)
    parts = [part for part in ("area", "speed", "growth") if part in sys.argv] or ["area", "speed", "growth"]
    for measure in (area, speed):
        for name in [name for name in NETWORKS if name in sys.argv] or NETWORKS:
            if measure.__name__ in parts:
                measure(name, *trained(name))
    if "growth" in parts:
        growth()


if __name__ == "__main__":
    main()
