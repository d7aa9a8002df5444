"""The array's shapes, its timing and its reloading, in Icarus."""

from itertools import pairwise

import numpy as np
import pytest
from sklearn.datasets import load_iris

import neurosil
from neurosil import InputError
from neurosil.core import ops
from neurosil.core.evaluate import answer
from neurosil.core.model import Model
from neurosil.core.progress import SILENT
from neurosil.digital import reference
from neurosil.digital.program import ArrayShape
from neurosil.digital.reloading import WeightMap
from neurosil.digital.schedule import schedule
from neurosil.flows.digital import DigitalDesign
from neurosil.testbenches import simulation

from support import affine, chain, fixed, icarus_only, in_icarus, sklearn_csv


def layered(sizes, rows, bits=8):
    rng = np.random.default_rng(0)
    steps = []
    for inputs, outputs in pairwise(sizes):
        steps += [affine(rng.normal(size=(outputs, inputs)) / inputs**0.5), (ops.Map, {"function": "tanh"})]
    x = rng.normal(size=(rows, sizes[0]))
    network = fixed(chain(sizes[0], *steps[:-1], (ops.Winner, {})), x, bits)
    return network, reference.encode_rows(network, x)


def test_a_line_and_a_ring_are_shapes():
    assert [str(ArrayShape.parse(text)) for text in ("line8", "Ring 5", " 3 X 4")] == ["8x1", "1x5", "3x4"]
    with pytest.raises(InputError, match="line8 or ring8"):
        ArrayShape.parse("ring")


@icarus_only
@pytest.mark.book("11.2.2-ring")
def test_rings_that_do_and_do_not_divide_the_layers_give_the_serial_engines_bits():
    network, codes = layered((5, 6, 3), 7)
    serial = in_icarus(network, codes, stress=False).outputs
    for length in (3, 4):
        assert in_icarus(network, codes, ArrayShape.parse(f"ring{length}"), stress=False).outputs == serial


@icarus_only
@pytest.mark.book("11.2.2-systolic")
@pytest.mark.parametrize(("shape", "batch", "tiles"), [("line4", 4, 6 * 6), ("8x2", 8, 3 * 3), ("ring3", 1, 24 * 2)])
def test_tiles_follow_with_no_gap_and_the_product_is_numpys(shape, batch, tiles):
    rng, array = np.random.default_rng(0), ArrayShape.parse(shape)
    weights, x = rng.integers(1, 8, (6, 24)), rng.integers(-8, 8, (2 * batch, 24))
    network = fixed(chain(24, affine(weights)), np.full((2, 24), [[-8], [7]]), 16, {"input": 4}, headroom=1)
    run = in_icarus(network, x, array, batch, stress=False)
    np.testing.assert_array_equal(network.readout.format.decode(np.array(run.outputs)), x @ weights.T)
    # The tiles, the last group's drain, and then the way down the array and through the neuron.
    computing = tiles * batch + array.columns * batch + array.rows + 9
    assert run.cycles - run.paced_cycles == batch * (24 + 6) + computing
    assert run.paced_cycles == max(computing, 24 * batch)


@icarus_only
def test_nettalk_keeps_an_8x8_array_busy():
    network, codes = layered((203, 120, 26), 32)
    array = ArrayShape(8, 8)
    run = in_icarus(network, codes, array, stress=False)
    assert (run.paced_rows, run.paced_cycles) == (16, schedule(network, array).interval())
    assert 16 * (203 * 120 + 120 * 26) / (64 * run.paced_cycles) >= 0.85


@icarus_only
@pytest.mark.parametrize("options", [{}, {"array": "3x2", "batch": 2}], ids=["serial", "systolic"])
def test_a_running_design_takes_a_retrained_models_weights(tmp_path, options):
    data, old, new, out = (
        sklearn_csv(tmp_path / "iris.csv", load_iris),
        *(tmp_path / n for n in ("a.npz", "b.npz", "o")),
    )
    for seed, path in enumerate((old, new)):
        neurosil.train(data, path, hidden=3, seed=seed, settings={"max_iter": 20, "weight_decay": 0.3})
    neurosil.verilog(old, out, data=data, bits=12, reloadable=True, **options)
    design, weights = DigitalDesign.read(out), neurosil.reload(out, new)
    assert design.simulate(SILENT)[0].problems == []  # with extreme weights too

    rows = np.random.default_rng(0).normal(size=(4, 4))
    packets = design.manifest.input.format.encode(rows).tolist()
    vectors = design.vectors.asking([weights.beats + packets[0], *packets[1:]])
    found = design.decode(simulation.simulate(design.sources, "network", vectors).outputs).values
    before, after = (answer(Model.load(path).graph, rows).values for path in (old, new))
    assert np.abs(found - after).max() < 0.05 < np.abs(before - after).max() / 3


def test_weights_that_do_not_suit_a_design_are_refused(tmp_path):
    data, model, out = sklearn_csv(tmp_path / "iris.csv", load_iris), tmp_path / "m.npz", tmp_path / "out"
    neurosil.train(data, model, hidden=3, settings={"max_iter": 1})
    neurosil.verilog(model, out, data=data, bits=8)
    with pytest.raises(InputError, match="Build it with --reloadable"):
        neurosil.reload(out, model)
    neurosil.verilog(model, out, data=data, bits=8, reloadable=True)
    for hidden, message in ((4, "Only weights can change"), (3, r"Node '\w+' has a weight or bias of size")):
        neurosil.train(data, model, hidden=hidden, settings={"weight_decay": 0})
        with pytest.raises(InputError, match=message):
            neurosil.reload(out, model)


def test_weights_that_would_saturate_a_layer_are_refused():
    rows, old, new = np.ones((1, 2)), chain(2, affine([[1, -0.75]])), chain(2, affine([[1, 1]]))
    network = fixed(old, rows, 8, reloadable=True)
    weights = WeightMap.of(old, network, schedule(network), 0.25)
    assert weights.beats_for(old, rows) == weights.beats
    with pytest.raises(InputError, match="'n0' runs from 0 to 2"):
        weights.beats_for(new, rows)
