import json
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import neurosil
from neurosil import InputError, Model

STORED = Path(__file__).parent / "format1"


@pytest.mark.parametrize("name", ["classifier", "regressor", "pnn", "memory"])
def test_models_saved_in_format_1_still_give_their_answers(name):
    expected = json.loads((STORED / "answers.json").read_text())[name]
    found = neurosil.predict(STORED / f"{name}.npz", STORED / ("patterns.csv" if name == "memory" else "table.csv"))
    assert [row[-1] for row in found.rows] == pytest.approx(expected)


def rewritten(tmp_path, change):
    with np.load(STORED / "classifier.npz") as stored:
        arrays = dict(stored)
    manifest = json.loads(arrays["manifest"].tobytes())
    change(manifest, arrays)
    np.savez(tmp_path / "m.npz", **{**arrays, "manifest": np.frombuffer(json.dumps(manifest).encode(), np.uint8)})
    return tmp_path / "m.npz"


@pytest.mark.parametrize(
    ("change", "message"),
    [
        (lambda manifest, arrays: manifest.update(format=2), "has format 2.*Upgrade"),
        (lambda manifest, arrays: manifest["interface"]["labels"].pop(), "does not fit the graph"),
        (lambda manifest, arrays: arrays.pop("array0"), "damaged"),
        (lambda manifest, arrays: arrays.update(array0=np.array([{"a": 1}], object)), "damaged"),  # a pickle
    ],
)
def test_an_unusable_model_is_refused(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        Model.load(rewritten(tmp_path, change))


@settings(max_examples=150)
@given(st.data())
def test_a_damaged_file_is_refused_or_reads_the_same(tmp_path_factory, data):
    content = bytearray((STORED / "classifier.npz").read_bytes())
    place = data.draw(st.integers(0, len(content) - 1))
    content[place] ^= data.draw(st.integers(1, 255))
    path = tmp_path_factory.getbasetemp() / "damaged.npz"
    path.write_bytes(content[: data.draw(st.sampled_from([place, None]))])
    try:
        assert Model.load(path).fingerprint == Model.load(STORED / "classifier.npz").fingerprint
    except InputError as error:
        assert "damaged.npz" in str(error)
