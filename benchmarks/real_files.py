"""Published ONNX models and awkward real tables, through `compare` and Icarus.

python benchmarks/real_files.py DATA_FOLDER [onnx|tables]
"""

import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime

import neurosil

TABLES = {
    "AirQualityUCI.csv": {"target": "C6H6(GT)", "missing": -200},
    "winequality-red.csv": {},
    "auto-mpg.data": {"target": "mpg"},
    "penguins.csv": {"target": "species"},
    "breast-cancer-wisconsin.data": {"ignore": 1},
}


def against_runtime(path: Path, x: np.ndarray) -> str:
    """Of the file as it is, but for its fixed batch, and apart from the import's own check."""
    model = onnx.load(path)
    for tensor in (model.graph.input[0], *model.graph.output):
        if tensor.type.tensor_type.shape.dim:
            tensor.type.tensor_type.shape.dim[0].dim_param = "rows"
    options = onnxruntime.SessionOptions()
    options.log_severity_level = 4
    try:
        session = onnxruntime.InferenceSession(model.SerializeToString(), options)
        theirs = session.run(None, {session.get_inputs()[0].name: x})[0]
    except Exception:
        return "onnxruntime cannot run it"
    ours = np.array(neurosil.predict(path, x).rows, float).reshape(theirs.shape)
    return (
        f"{(ours != theirs).sum()} labels differ"
        if theirs.ndim == 1
        else f"{np.abs(ours - theirs).max() / np.ptp(theirs):.1e} of the range"
    )


def models(data: Path, out: Path) -> None:
    for path in sorted((data / "onnx").glob("*.onnx")):
        width = onnx.load(path).graph.input[0].type.tensor_type.shape.dim[1].dim_value
        x = np.random.default_rng(0).normal(size=(100, width)).astype(np.float32)
        np.savetxt(out / "rows.csv", x, delimiter=",")
        result = neurosil.compare(out / "rows.csv", out / path.stem, model=path, on="digital")
        checked = next(note for note in result.notes if note.startswith("Checked"))
        print(f"{path.stem}: {against_runtime(path, x)}.\n  {checked}\n  {result.verdict}", flush=True)


def tables(data: Path, out: Path) -> None:
    for name, options in TABLES.items():
        result = neurosil.compare(data / "csv" / name, out / name, spice_seconds=2, **options)
        print(
            f"{name}: {result.metric} {result.float.score:.4g}, {result.rows}",
            *result.notes,
            result.verdict,
            sep="\n  ",
            flush=True,
        )


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        for name, part in {"onnx": models, "tables": tables}.items():
            if sys.argv[2:] in ([], [name]):
                part(Path(sys.argv[1]), Path(scratch))
