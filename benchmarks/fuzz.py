"""Damage good files at random, and count what our readers make of them. Anything but a clear error is a fault.

python benchmarks/fuzz.py [SECONDS FOR EACH READER] [READER ...]
"""

import io
import random
import re
import resource
import sys
import tempfile
import time
import traceback
import warnings
import zipfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnx
import pandas as pd
from onnx import helper, numpy_helper
from PIL import Image
from scipy.io import wavfile
from skl2onnx import to_onnx
from sklearn.cluster import KMeans
from sklearn.linear_model import LogisticRegression
from sklearn.neural_network import MLPClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import neurosil
from neurosil.exchange.onnx_nodes import READERS
from neurosil.files import columns, netteach, tsplib
from neurosil.files.formats import read_data
from neurosil.files.patterns import read_patterns
from neurosil.flows.rules import read_rules

SLOW_S = 5.0
RULES = """input error from -5 to 5
  low = falling(-4, 0)
  small = triangle(-4, 0, 4)
  high = gaussian(3, 1.5)
output power from 0 to 100 default 1
  some = trapezoid(0, 10, 20, 40)
conjunction = minimum
if error is very low or (error is not small and error is high) then power is some with 0.5
if error is small then power is 70
"""
TOKENS = [*b'0123456789-+.,;:\t \n"#=[]{}$%e()'.decode(), "NA", "inf", "1e999", "9" * 30, "\n\n", "é", "²", "=>", "EOF"]
X = np.random.default_rng(0).normal(size=(30, 4)).astype(np.float32)
Y = (X[:, 0] > 0).astype(int) + (X[:, 1] > 0)
FRAME = pd.DataFrame(X.round(2), columns=list("abcd")).assign(day="2024-01-02", kind=np.array(list("xyz"))[Y])
STRUCTURE = (
    "{NeuralNetwork:\n{Layer:[INP] n = 2 bias = 1 :Layer}\n{Layer:[1] n = 2 bias = 1 fun=Bip[1] :Layer}\n"
    "{Layer:[2] n = 1 fun=Lin[1] :Layer}\n:NeuralNetwork}"
)


def damaged(content: bytes, rng: random.Random, *, text: bool) -> bytes:
    for _ in range(rng.choice([1, 1, 2, 4, 10])):
        start = rng.randrange(len(content) + 1)
        stop = start + rng.choice([0, 1, 1, 1, 2, 8, 60])
        new = rng.choice(TOKENS).encode() if text else rng.randbytes(stop - start)
        how = rng.choices([new, b"", content[start:stop] * rng.choice([2, 50]), None], [12, 2, 1, 1])[0]
        content = content[:start] + (b"" if how is None else how + content[stop:])
    return content


def in_archive(content: bytes, rng: random.Random) -> bytes:
    """Damage to one member, with its checksum made good, reaches further than damage to the archive does."""
    if rng.random() < 0.3 or not content.startswith(b"PK"):
        return damaged(content, rng, text=False)
    old, out = zipfile.ZipFile(io.BytesIO(content)), io.BytesIO()
    victim = rng.choice(
        [name for name in old.namelist() for _ in range(9 if re.search("sheet1|manifest", name) else 1)]
    )
    with zipfile.ZipFile(out, "w") as new:
        for name in old.namelist():
            new.writestr(name, damaged(old.read(name), rng, text=True) if name == victim else old.read(name))
    return out.getvalue()


def in_graph(content: bytes, rng: random.Random) -> bytes:
    """A well-formed file whose graph makes no sense."""
    if rng.random() < 0.4:
        return damaged(content, rng, text=False)
    model = onnx.load_model_from_string(content)
    graph = model.graph
    names = [t.name for t in graph.initializer] + [name for node in graph.node for name in node.output] + [""]
    for _ in range(rng.choice([1, 1, 2, 3])):
        node, number = rng.choice(graph.node), rng.choice([-2, -1, 0, 1, 2, 3, 4, 10**6, 2**40])
        match rng.randrange(6):
            case 0:
                node.op_type = rng.choice(list(READERS))
                del node.attribute[:]
            case 1:
                node.input[:] = rng.choices(names, k=rng.randrange(4))
            case 2:
                key = rng.choice(["axis", "axes", "alpha", "transA", "transB", "to", "perm", "keepdims", "signed"])
                node.attribute.append(helper.make_attribute(key, rng.choice([number, [number], float(number), "x"])))
            case 3 if graph.initializer:
                given = rng.choice(graph.initializer)
                value = rng.choice([number, number, np.nan, np.inf, 1e38, 1e-40])
                shape = rng.choice([given.dims, (), (1,), (0,), (2, 2)])
                given.CopyFrom(numpy_helper.from_array(np.full(shape, value, np.float32), given.name))
            case 4:
                rng.choice(graph.input[0].type.tensor_type.shape.dim).dim_value = number
            case 5:
                graph.output[0].name = rng.choice(names)
    return model.SerializeToString()


def saved(write: Callable[[io.BytesIO], object]) -> bytes:
    write(buffer := io.BytesIO())
    return buffer.getvalue()


def use_table(path: Path) -> None:
    table = read_data(path)
    places = range(len(table.names))
    specs = {k: columns.describe_input(table, k, np.arange(len(table.lines)), neurosil.Progress()) for k in places}
    kept = {k: spec for k, spec in specs.items() if spec}
    assert np.isfinite(columns.encode_columns(list(kept.values()), list(kept), table, neurosil.Progress())).all()
    columns.distinct_labels(table, places[-1])


def use_constraints(path: Path) -> None:
    path.with_suffix(".net").write_text(STRUCTURE)
    netteach.apply_constraints(path, netteach.read_structure(path.with_suffix(".net")))


def onnx_seeds(folder: Path) -> list[bytes]:
    sources = [MLPClassifier(5, max_iter=5), LogisticRegression(), KMeans(3)]
    models = [to_onnx(make_pipeline(StandardScaler(), last).fit(X, Y), X) for last in sources]
    nodes = [
        helper.make_node("Quant", ["w", "s", "z", "b"], ["q"], domain="qonnx.custom_op.general"),
        helper.make_node("Gemm", ["x", "q"], ["h"], transB=1),
        helper.make_node("Quant", ["h", "s", "z", "b"], ["r"], domain="qonnx.custom_op.general"),
        helper.make_node("Softmax", ["r"], ["y"]),
    ]
    constants = [numpy_helper.from_array(np.float32(v), k) for k, v in {"w": X[:3], "s": 0.1, "z": 0, "b": 5}.items()]
    x, y = (helper.make_tensor_value_info(name, 1, [None, n]) for name, n in (("x", 4), ("y", 3)))
    models.append(helper.make_model(helper.make_graph(nodes, "g", [x], [y], constants)))
    neurosil.train((X, Y), folder / "own.onnx", hidden=3)
    return [*(model.SerializeToString() for model in models), (folder / "own.onnx").read_bytes()]


def readers(folder: Path) -> dict[str, tuple[str, list[bytes], Callable[..., bytes], Callable[[Path], object]]]:
    """For each: a suffix, good files, how to damage one, and how to read it."""

    def text(read: Callable[[Path], object], *seeds: str):
        return ".txt", [seed.encode() for seed in seeds], lambda c, rng: damaged(c, rng, text=True), read

    neurosil.train((X, Y), folder / "own.npz", hidden=3)
    picture = Image.fromarray(np.uint8(255 * (X > 0)))
    header = (
        "bool_in=0\nreal_in=2\nbool_out=2\nreal_out=0\ntraining_examples=2\nvalidation_examples=1\ntest_examples=1\n"
    )
    tsp = "NAME: t\nTYPE: TSP\nDIMENSION: 3\nEDGE_WEIGHT_TYPE: "
    return {
        "delimited": text(use_table, FRAME.to_csv(), "Title\n" + FRAME.to_csv(sep=";", decimal=","), FRAME.to_string()),
        "proben1": text(use_table, header + "0.1 0.2 1 0\n0.3 0.4 0 1\n" * 2),
        "cmu": text(
            use_table,
            "$SETUP\nPROTOCOL: IO;\nOFFSET: 0;\n$TRAIN\n+, - => +;\n-, - => -;\n$TEST\n0.5, + => -;\n",
            "$SETUP\nNseries=2;\ntrain: for i = begin to end\nseries[1,i] => series[2,i];\n"
            "$DATA\n[begin]\n1, +;\n2, -;\n[end]",
        ),
        "signals": text(use_table, "{NetworkSignals:\n{Inp: 0 1 Dest: 1}\n{Inp: 1 1 Dest: 0} % no\n}"),
        "structure": text(netteach.read_structure, STRUCTURE),
        "constraints": text(use_constraints, "{EqXconstr:\nW[1][1][1] = W[1][2][2]\nW[2][1][2] = 0.5\nEqXconstr}"),
        "tsplib": text(
            lambda path: tsplib.read_tsplib(path).distances,
            tsp + "GEO\nNODE_COORD_SECTION\n1 1.5 2\n2 3 4\n3 0 9\nEOF\n",
            tsp + "EXPLICIT\nEDGE_WEIGHT_FORMAT: UPPER_ROW\nEDGE_WEIGHT_SECTION\n1 2\n3\n",
        ),
        "tour": text(tsplib.read_tour, "TYPE : TOUR\nDIMENSION : 3\nTOUR_SECTION\n1\n3\n2\n-1\nEOF"),
        "patterns": text(read_patterns, "T\n###\n.#.\n\nL\n#..\n###\n", "1,-1,1,a\n-1,1,1,b\n", "0110\n1001\n"),
        "image": (
            ".png",
            [saved(lambda f, k=k: picture.save(f, k)) for k in ("PNG", "BMP", "PPM", "GIF", "TIFF")],
            in_archive,
            read_patterns,
        ),
        "rules": text(lambda path: read_rules(path).to_graph(), RULES),
        "wav": (
            ".wav",
            [saved(lambda f, k=k: wavfile.write(f, 8000, (9 * X).astype(k))) for k in ("i2", "f4")],
            in_archive,
            use_table,
        ),
        "workbook": (".xlsx", [saved(FRAME.to_excel)], in_archive, use_table),
        "numpy": (
            ".npz",
            [saved(lambda f: np.save(f, X)), saved(lambda f: np.savez(f, X=X, y=Y))],
            in_archive,
            use_table,
        ),
        "model": (".npz", [(folder / "own.npz").read_bytes()], in_archive, lambda path: neurosil.predict(path, X)),
        "onnx": (".onnx", onnx_seeds(folder), in_graph, lambda path: neurosil.predict(path, X)),
    }


def main(seconds: float, chosen: list[str]) -> int:
    folder, faults = Path(tempfile.mkdtemp(prefix="neurosil-fuzz-")), set()
    with warnings.catch_warnings(action="ignore"):
        known = readers(folder)
    warnings.simplefilter("error", RuntimeWarning)
    resource.setrlimit(resource.RLIMIT_AS, (4 << 30, 4 << 30))
    for name in chosen or known:
        suffix, seeds, damage, read = known[name]
        rng, counts, end, path = random.Random(0), Counter(), time.process_time() + seconds, folder / f"last{suffix}"
        for seed in seeds:
            path.write_bytes(seed)
            read(path)
        while (start := time.process_time()) < end:
            path.write_bytes(content := damage(rng.choice(seeds), rng))
            try:
                read(path)
                outcome = "read"
            except neurosil.InputError:
                outcome = "refused"
            except Exception as error:
                place = traceback.extract_tb(error.__traceback__)
                ours = [frame for frame in place if "site-packages" not in frame.filename][-1]
                outcome = f"{type(error).__name__} at {Path(ours.filename).name}:{ours.lineno}"
            outcome = "too slow" if time.process_time() - start > SLOW_S else outcome
            counts[outcome] += 1
            if outcome not in ("read", "refused") and (name, outcome) not in faults:
                faults.add((name, outcome))
                (folder / f"{name}{len(faults)}{suffix}").write_bytes(content)
        print(f"{name:12} {dict(counts)}", flush=True)
    print(f"{len(faults)} kind(s) of fault. The files are in {folder}.")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main(float(sys.argv[1]) if sys.argv[1:] else 120, sys.argv[2:]))
