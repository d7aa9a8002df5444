import json

import pytest
from sklearn.datasets import load_iris

import neurosil
from neurosil.core.errors import InputError

from support import Notes, icarus_only, light_stress, sklearn_csv

pytestmark = light_stress


@pytest.fixture(scope="module")
def iris(tmp_path_factory):
    folder = tmp_path_factory.mktemp("iris")
    neurosil.train(sklearn_csv(folder / "iris.csv", load_iris), folder / "m.npz", hidden=3)
    return folder / "m.npz", folder / "iris.csv"


@icarus_only
def test_a_small_network_is_unrolled_unasked_and_its_folder_predicts(iris, tmp_path):
    (model, data), notes = iris, Notes()
    result = neurosil.compare(data, tmp_path, model=model, on="digital", bits=8, progress=notes).digital
    assert "Chose the unrolled engine: " in notes.text
    assert (result.mismatches, result.problems, result.interval_cycles) == (0, [], 1)
    assert f"last beat out: {result.latency_cycles} clocks" in (tmp_path / "digital" / "network.v").read_text()
    design = json.loads((tmp_path / "digital" / "design.json").read_text())
    assert (design["input"]["lanes"], design["input"]["tdata_bits"], design["output"]["lanes"]) == (4, 32, 4)
    in_icarus, in_float = (neurosil.predict(source, data).rows for source in (tmp_path / "digital", model))
    assert sum(a[0] == b[0] for a, b in zip(in_icarus, in_float, strict=True)) >= 148


@pytest.mark.parametrize(
    ("options", "engine"), [({"arch": "serial"}, "serial"), ({"array": "2x2"}, "systolic"), ({"neurons": 1}, "serial")]
)
def test_an_option_that_names_an_engine_leaves_nothing_to_choose(iris, tmp_path, options, engine):
    notes = Notes()
    assert engine in neurosil.verilog(iris[0], tmp_path, data=iris[1], bits=6, progress=notes, **options).design
    assert "Chose" not in notes.text


@pytest.mark.parametrize("option", [{"array": "2x2"}, {"batch": 2}, {"reloadable": True}, {"neurons": 2}], ids=str)
def test_the_options_of_other_engines_are_refused(iris, tmp_path, option):
    with pytest.raises(InputError, match=f"--{next(iter(option))}"):
        neurosil.verilog(iris[0], tmp_path, data=iris[1], arch="unrolled", **option)
