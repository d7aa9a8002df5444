"""Time each command and its Python function, on a small input and on one ten times larger, beside its peer.

    python benchmarks/commands.py [--cpu] [NAME ...]

A NAME keeps the cases whose names contain it. Times are wall seconds, or with --cpu processor seconds, those of
simulators included. A short case is repeated and the best counts. Python's times leave the imports out, and so do the
peer's; a ratio is the peer's time over Python's. To time something new, add a line to `CASES`.
"""

import argparse
import compileall
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
import urllib.request
import warnings
from collections.abc import Callable
from contextlib import chdir
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

import joblib
import numpy as np
import onnxruntime
import pandas as pd
from skl2onnx import to_onnx
from sklearn.datasets import make_classification
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from unrolled import fixed_mlp, peer_logic, peer_verilog

import neurosil
from neurosil.files.formats import read_data

FEATURES, BITS, REPEAT_FOR_S = 20, 5, 1.5
type Work = Callable[[], object]


def table(path: str, rows: int, features: int = FEATURES) -> None:
    x, y = make_classification(
        rows, features, n_informative=min(8, features), n_redundant=0, n_classes=4, random_state=0
    )
    header = ",".join([*(f"x{k}" for k in range(features)), "kind"])
    np.savetxt(path, np.column_stack([x, y]), "%.6g", ",", header=header, comments="")


def columns(path: str) -> tuple[np.ndarray, np.ndarray]:
    values = pd.read_csv(path).to_numpy()
    return values[:, :-1], values[:, -1].astype(int)


@cache
def relu_network(n: int) -> MLPClassifier:
    return MLPClassifier((2 * n,), learning_rate_init=0.01, max_iter=20, random_state=0).fit(*columns(need("t.csv", n)))


def tiny_design(n: int) -> None:
    """About 30 weights, or 300."""
    neurosil.train(need("narrow.csv", n), "tiny.npz", hidden=4 * n, settings={"max_iter": 5})
    neurosil.verilog("tiny.npz", "tiny", data="narrow.csv", arch="serial", bits=4)


#: How to make each file that a command line names, where n is 1 or 10.
INPUTS: dict[str, Callable[[int], object]] = {
    "t.csv": lambda n: table("t.csv", 300 * n),
    "narrow.csv": lambda n: table("narrow.csv", 100 * n, features=4),
    "long.csv": lambda n: table("long.csv", 20_000 * n),
    "m.npz": lambda n: neurosil.train(need("t.csv", n), "m.npz"),
    "m.onnx": lambda n: neurosil.export(need("m.npz", n), "m.onnx"),
    "relu.npz": lambda n: neurosil.save(relu_network(n), "relu.npz", columns("t.csv")[0]),
    "digital": lambda n: neurosil.verilog(need("m.npz", n), "digital", data="t.csv"),
    "analog": lambda n: neurosil.spice(need("m.npz", n), "analog", data="t.csv"),
    "tiny": tiny_design,
}


def need(name: str, n: int) -> str:
    if not Path(name).exists():
        INPUTS[name](n)
    return name


def read_table() -> object:
    found = read_data(Path("long.csv"))
    return [found.numbers(k) for k in range(len(found.names))]


def pandas(n: int) -> Work:
    return partial(pd.read_csv, need("long.csv", n))


def sklearn_fit(n: int) -> Work:
    """On as many rows as ours learns from and watches, with as many neurons."""

    def fit() -> None:
        x, y = columns("t.csv")
        pipeline, seen = make_pipeline(StandardScaler(), MLPClassifier((16,), random_state=0)), len(x) * 4 // 5
        joblib.dump(pipeline.fit(x[:seen], y[:seen]), "peer.joblib")
        pipeline.score(x[seen:], y[seen:])

    return fit


def sklearn_predict(n: int) -> Work:
    sklearn_fit(n)()
    return lambda: joblib.load("peer.joblib").predict(columns("long.csv")[0]).tolist()


def onnx_runtime(n: int) -> Work:
    def predict() -> object:
        session = onnxruntime.InferenceSession("m.onnx")
        (port,) = session.get_inputs()
        rows = columns("long.csv")[0].astype(np.float32 if "float" in port.type else np.float64)
        return session.run(None, {port.name: rows})[0].tolist()

    return predict


def skl2onnx(n: int) -> Work:
    sklearn_fit(n)()
    row = np.zeros((1, FEATURES), np.float32)
    return lambda: Path("peer.onnx").write_bytes(to_onnx(joblib.load("peer.joblib"), row).SerializeToString())


def alkaid(n: int) -> Work:
    """It starts from the network in integers, and writes no vectors."""
    model = relu_network(n)
    network = fixed_mlp([w.T for w in model.coefs_], model.intercepts_, columns("t.csv")[0], BITS)
    return lambda: peer_verilog(peer_logic(network, with_scores=True))


def cocotb_runner(n: int) -> Work:
    return partial(subprocess.run, [sys.executable, "bench.py"], cwd="digital", check=True, capture_output=True)


def to_the_end(argv: list[str]) -> None:
    subprocess.run(argv, check=True, capture_output=True)


def emptied(folder: str) -> str:
    """A sweep would take its finished steps from there."""
    shutil.rmtree(folder, ignore_errors=True)
    return folder


def afresh(argv: list[str]) -> None:
    emptied(argv[argv.index("-o") + 1])
    to_the_end(argv)


def fetch(url: str) -> None:
    with urllib.request.build_opener(urllib.request.ProxyHandler({})).open(url) as page:
        page.read()


def first_page() -> None:
    """Closing is timed too, and takes up to 0.1 s."""
    with neurosil.workbench(browser=False) as bench:
        fetch(bench.url)


def until_first_page(argv: list[str]) -> None:
    with subprocess.Popen(argv, stdout=subprocess.PIPE) as server:
        try:
            fetch(json.loads(server.stdout.readline())["url"])
        finally:
            server.kill()


@dataclass(frozen=True)
class Case:
    name: str
    #: The command's arguments, in which {n} is 1 or 10. Words that are in `INPUTS` are made first.
    line: str | None
    call: Callable[[int], object] | None
    #: Prepares, untimed, the same job in another tool.
    peer: Callable[[int], Work] | None = None
    sizes: tuple[int, ...] = (1, 10)
    run: Callable[[list[str]], None] = to_the_end


# fmt: off
CASES = [
    Case("help", "--help", None, sizes=(1,)),
    Case("doctor", "doctor", lambda n: neurosil.doctor(), sizes=(1,)),
    Case("read", None, lambda n: read_table(), pandas),
    Case("train", "train t.csv -o o.npz", lambda n: neurosil.train("t.csv", "o.npz"), sklearn_fit),
    Case("train pineda", "train narrow.csv --network pineda -o o.npz",
         lambda n: neurosil.train("narrow.csv", "o.npz", network="pineda")),
    Case("predict", "predict m.npz long.csv", lambda n: neurosil.predict("m.npz", "long.csv"), sklearn_predict),
    Case("predict onnx", "predict m.onnx long.csv", lambda n: neurosil.predict("m.onnx", "long.csv"), onnx_runtime),
    Case("export", "export m.npz -o o.onnx", lambda n: neurosil.export("m.npz", "o.onnx"), skl2onnx, sizes=(1,)),
    Case("verilog", "verilog m.npz --data t.csv -o v", lambda n: neurosil.verilog("m.npz", "v", data="t.csv")),
    Case("verilog unrolled", f"verilog relu.npz --data t.csv --arch unrolled --bits {BITS} -o v",
         lambda n: neurosil.verilog("relu.npz", "v", data="t.csv", arch="unrolled", bits=BITS), alkaid),
    Case("verilog shrink", "verilog m.npz --data t.csv --shrink -o v",
         lambda n: neurosil.verilog("m.npz", "v", data="t.csv", shrink=True)),
    Case("spice", "spice m.npz --data t.csv -o s", lambda n: neurosil.spice("m.npz", "s", data="t.csv")),
    Case("simulate digital", "simulate digital", lambda n: neurosil.simulate("digital"), cocotb_runner),
    Case("simulate analog", "simulate analog", lambda n: neurosil.simulate("analog")),
    Case("simulate yield", "simulate analog --trials 100 --mismatch 5 --spice-seconds 2",
         lambda n: neurosil.simulate("analog", trials=100, mismatch=5, spice_seconds=2), sizes=(1,)),
    Case("compare", "compare t.csv -o c", lambda n: neurosil.compare("t.csv", "c")),
    Case("sweep", "sweep t.csv --arch serial,unrolled --bits 4,6 -o w",
         lambda n: neurosil.sweep("t.csv", emptied("w"), arch=["serial", "unrolled"], bits=[4, 6]), run=afresh),
    Case("workbench", "workbench --no-browser --json", lambda n: first_page(), sizes=(1,), run=until_first_page),
    Case("synth", "synth tiny --family ice40", lambda n: neurosil.synth("tiny", family="ice40")),
    Case("block", "block neuron --set inputs={n}0 -o b",
         lambda n: neurosil.block("neuron", "b", settings={"inputs": 10 * n})),
    Case("book", "book exp-3.4.1-xor", lambda n: neurosil.book("exp-3.4.1-xor"), sizes=(1,)),
    Case("demo", "demo -o d", lambda n: neurosil.demo("d"), sizes=(1,)),
]
# fmt: on


def processor_time() -> float:
    return time.process_time() + sum(os.times()[2:4])


def best_time(work: Work, clock: Callable[[], float]) -> float:
    times: list[float] = []
    while len(times) < 5 and sum(times) < REPEAT_FOR_S:
        start = clock()
        work()
        times.append(clock() - start)
    return min(times)


def measure(case: Case, n: int, clock: Callable[[], float]) -> list[str]:
    words = (case.line or "").format(n=n).split()
    for name in INPUTS.keys() & words:
        need(name, n)
    peer = case.peer and case.peer(n)
    command = partial(case.run, [sys.executable, "-m", "neurosil", *words])
    works = (words and command, case.call and partial(case.call, n), peer)
    times = [best_time(work, clock) if work else None for work in works]
    ratio = f"{times[2] / times[1]:.2f}  {case.peer.__name__}" if case.peer else ""
    return [*("-" if seconds is None else f"{seconds:.3f}" for seconds in times), ratio]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("names", nargs="*", metavar="NAME")
    parser.add_argument("--cpu", action="store_true")
    given = parser.parse_args()
    cases = [case for case in CASES if not given.names or any(name in case.name for name in given.names)]
    if not cases:
        parser.error(f"The cases are: {', '.join(case.name for case in CASES)}.")
    warnings.simplefilter("ignore")  # the peers stop at their limit of iterations
    for folder in Path(neurosil.__file__).parent.iterdir():  # as pip does for anything but an editable install
        (compileall.compile_dir if folder.is_dir() else compileall.compile_file)(folder.resolve(), quiet=2)
    for name in neurosil.__all__:
        getattr(neurosil, name)
    layout = "{:18}{:>5}{:>10}{:>10}{:>10}  {}"
    print(layout.format("case", "size", "command", "Python", "peer", "ratio"))
    with tempfile.TemporaryDirectory() as scratch:
        for case in cases:
            for n in case.sizes:
                (folder := Path(scratch, str(n))).mkdir(exist_ok=True)
                with chdir(folder):
                    figures = measure(case, n, processor_time if given.cpu else time.perf_counter)
                print(layout.format(case.name, f"x{n}", *figures), flush=True)


if __name__ == "__main__":
    main()
