"""Time and memory of reading large tables, and each limit's refusal, all under a memory cap of 2 GB.

python benchmarks/limits.py [reading|limits]
"""

import io
import json
import os
import resource
import subprocess
import sys
import tempfile
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
import openpyxl
import pandas as pd
from onnx import helper, numpy_helper
from PIL import Image

CAP_BYTES = 2 << 30
READ = """
import sys, time, pathlib, numpy as np
{imports}
peak = lambda: int(pathlib.Path("/proc/self/status").read_text().split("VmHWM:")[1].split()[0]) / 1024
path, before, start = pathlib.Path(sys.argv[1]), peak(), time.process_time()
{work}
print([time.process_time() - start, peak() - before])
"""
OURS = READ.format(
    imports="from neurosil.files.formats import read_data",
    work="t = read_data(path); [t.numbers(k) if t.is_numeric(k) else t.words(k) for k in range(len(t.names))]",
)
PANDAS = READ.format(
    imports="import pandas",
    work="pandas.read_csv(path, **({'sep': ';', 'decimal': ','} if 'comma' in path.name else {}))",
)


def capped(*arguments: str) -> tuple[subprocess.CompletedProcess[str], float]:
    """The finished command and its processor time."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run = subprocess.run(
        [sys.executable, *arguments],
        capture_output=True,
        text=True,
        env={**os.environ, "OPENBLAS_NUM_THREADS": "1"},
        preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (CAP_BYTES, CAP_BYTES)),
    )
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return run, after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def reading() -> None:
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(100_000, 10)).round(5), columns=list("abcdefghij"))
    frame["kind"] = rng.choice(["red", "green", "blue"], len(frame))
    gaps = frame.mask(rng.random(frame.shape) < 0.02)
    for form, text in {
        "clean": frame.to_csv(index=False),
        "gaps, comma": gaps.to_csv(index=False, sep=";", decimal=","),
    }.items():
        header, _, body = text.partition("\n")
        for times in (1, 3, 10):
            path = Path(f"{form}.csv")
            # Each copy gets other digits, so that no reader gains from cells that repeat.
            copies = (
                body.translate(str.maketrans("0123456789", "".join(rng.permutation(list("0123456789")))))
                for _ in range(times)
            )
            path.write_text(header + "\n" + "".join(copies))
            (ours_s, ours_mb), (their_s, their_mb) = (
                json.loads(capped("-c", code, str(path))[0].stdout) for code in (OURS, PANDAS)
            )
            print(
                f"{form:12}{100_000 * times:10,} rows {path.stat().st_size >> 20:4} MB:"
                f" {ours_s:5.2f} s, {ours_mb:4.0f} MB;"
                f" pandas {their_s:5.2f} s, {their_mb:4.0f} MB"
            )


def onnx_file(nodes: list, width: int, **constants: np.ndarray) -> bytes:
    x, y = (
        helper.make_tensor_value_info("t0", 1, [None, width]),
        helper.make_empty_tensor_value_info(nodes[-1].output[0]),
    )
    graph = helper.make_graph(nodes, "g", [x], [y], [numpy_helper.from_array(v, k) for k, v in constants.items()])
    return helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8).SerializeToString()


def chain(kinds: list[str], width: int) -> bytes:
    weights = np.random.default_rng(0).normal(size=(width, width)).astype(np.float32) / np.float32(width**0.5)
    nodes = [
        helper.make_node(kind, [f"t{k}", *["w"] * (kind == "MatMul")], [f"t{k + 1}"]) for k, kind in enumerate(kinds)
    ]
    return onnx_file(nodes, width, w=weights)


def nested(depth: int) -> bytes:
    """Graphs within graphs, written byte by byte, since protobuf will not build them."""

    def field(number: int, content: bytes) -> bytes:
        size, head = len(content), bytearray([number << 3 | 2])
        while size > 127:
            head.append(size & 127 | 128)
            size >>= 7
        return bytes([*head, size]) + content

    graph = b""
    for _ in range(depth):
        graph = field(1, field(5, field(6, graph)))
    return field(7, graph)


def archive(name: str, megabytes: int) -> bytes:
    with (
        zipfile.ZipFile(buffer := io.BytesIO(), "w", zipfile.ZIP_DEFLATED, compresslevel=1) as out,
        out.open(name, "w") as member,
    ):
        for _ in range(megabytes):
            member.write(bytes(1 << 20))
    return buffer.getvalue()


def written(write: Callable[[io.BytesIO], object]) -> bytes:
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def cases() -> Iterator[tuple[str, str, bytes, str]]:
    """A title, a file's name and content, and a command."""
    train, verilog, memory = "train {} -o m.npz", "verilog {} -o v", "train {} --network hopfield -o m.npz"
    yield "bytes of a file", "t.csv", b"1,2\n" * (65 << 20), train
    yield "rows", "t.csv", b"1,2\n" * 6_000_000, train
    yield "cells", "t.csv", (b"1," * 99 + b"2\n") * 1_200_000, train
    yield "columns", "t.csv", (b"1," * 200_000 + b"2\n") * 20, train
    yield "one line", "t.csv", b"1," * 100_000_000, train
    yield "a field's format", "t.dt", b"bool_in=1\n" + b"1 0\n" * 20_000_000, train
    yield "lines of patterns", "t.txt", b"#.\n" * 50_000_000, memory
    yield "one line of patterns", "t.txt", b"#." * 100_000_000, memory
    yield "pixels", "t.png", written(lambda file: Image.new("1", (9000, 9000)).save(file, "PNG")), memory
    book = openpyxl.Workbook()
    book.active["A1"] = book.active["XFD1048576"] = 1
    yield "a sheet's extent", "t.xlsx", written(book.save), train
    yield "a table, unpacked", "t.npz", archive("X.npy", 600), train
    yield "cells of an array", "t.npy", written(lambda file: np.save(file, np.zeros((1_000_000, 100), np.int8))), train
    yield "a model, unpacked", "m.npz", archive("manifest.npy", 1100), verilog
    yield "a model's manifest", "m.npz", archive("manifest.npy", 900), verilog
    yield "ONNX nodes", "m.onnx", chain(["Identity"] * 200_000, 2), verilog
    yield "ONNX nesting", "m.onnx", nested(5000), verilog
    yield "nodes of a graph", "m.onnx", chain(["Tanh"] * 6000, 2), verilog
    yield "weights in a file", "m.onnx", chain(["MatMul"], 5000), verilog
    yield "weights, by reuse", "m.onnx", chain(["MatMul", "Relu"] * 1000, 1000), verilog
    doubling = [helper.make_node("Concat", [f"t{k}"] * 2, [f"t{k + 1}"], axis=1) for k in range(60)]
    yield "a layer's width", "m.onnx", onnx_file(doubling, 4), verilog
    yield "digital weights", "m.onnx", chain(["MatMul"], 1100), verilog
    yield "digital nodes", "m.onnx", chain(["Tanh"] * 1100, 2), verilog
    yield "an array's tiles", "m.onnx", chain(["MatMul", "Tanh"] * 490, 2), verilog + " --array 64x64"
    yield "ngspice's time", "m.onnx", chain(["MatMul"], 2100), "spice {} -o s"


def limits() -> None:
    for title, name, content, command in cases():
        Path(name).write_bytes(content)
        run, seconds = capped("-m", "neurosil", *command.format(name).split())
        print(
            f"{title:22} status {run.returncode} in {seconds:4.1f} s  {run.stderr.strip().splitlines()[-1:]}",
            flush=True,
        )
        Path(name).unlink()


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for part in (reading, limits):
            if sys.argv[1:] in ([], [part.__name__]):
                part()
