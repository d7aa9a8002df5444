import re
import subprocess

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosil.core import ops
from neurosil.digital.unrolled.area import estimate_luts
from neurosil.digital.unrolled.cells import WIRE, Circuit, Lane
from neurosil.digital.unrolled.choices import clamped
from neurosil.digital.unrolled.design import unroll
from neurosil.digital.unrolled.lowering import lower
from neurosil.digital.unrolled.splitting import split_table
from neurosil.digital.unrolled.values import Value, table_word, weighted_sum
from neurosil.hdl.unrolled import core_verilog

from support import affine, chain, fixed


def luts_of(build, *widths, lut_inputs=6):
    circuit = Circuit()
    x = [circuit.cell(f"x[{16 * k + bits}:{16 * k}]", (), 2**bits - 1, WIRE) for k, bits in enumerate(widths)]
    circuit.outputs.append(Lane(build(circuit, *x)))
    return estimate_luts(circuit.live_cells(), lut_inputs)


@pytest.mark.parametrize(("weight", "overlap"), [(1, 8), (-1, 8), (8, 5), (256, 0)])
def test_an_adder_takes_a_lut_wherever_both_operands_have_a_bit(weight, overlap):
    assert luts_of(lambda c, a, b: weighted_sum(c, [(1, Value.of(a)), (weight, Value.of(b))]).cell, 8, 8) == overlap


def test_a_table_of_six_inputs_takes_a_lut_for_each_bit_that_is_read():
    words = tuple(np.random.default_rng(0).integers(32, size=64).tolist())
    assert luts_of(lambda c, a: c.lookup(words, a), 6) == 5
    assert luts_of(lambda c, a: c.field(c.lookup(words, a), 3, 3), 6) == 2
    assert luts_of(lambda c, a: c.lookup(tuple(range(64)), a), 6) == 0


def test_a_saturating_rectifier_takes_a_lut_for_each_bit_of_its_output():
    assert luts_of(lambda c, a: clamped(c, Value.of(a, offset=-128), 0, 15).cell, 8) == 4


@settings(max_examples=15)
@given(st.integers(2, 1500), st.floats(1, 2000), st.floats(-3, 3), st.booleans())
def test_the_parts_of_a_split_table_add_up_to_it(length, height, middle, falls):
    curve = np.round(height * np.tanh(np.linspace(-3, 3, length) - middle) * (-1 if falls else 1)).astype(int)
    table, addresses, total = curve - curve.min(), np.arange(length), 0
    for part in split_table(tuple(table.tolist())):
        offsets = (addresses >> part.offset_first) % 2**part.offset_bits
        total += np.array(part.words)[(addresses >> part.first) * 2**part.offset_bits + offsets]
    assert np.array_equal(total % 2 ** int(table.max()).bit_length(), table)


def test_a_long_curve_takes_far_fewer_luts_when_it_is_split():
    words = tuple(np.round(500 + 500 * np.tanh(np.linspace(-3, 3, 1024))).astype(int).tolist())
    assert luts_of(lambda c, a: table_word(c, words, a), 10) < 0.7 * luts_of(lambda c, a: c.lookup(words, a), 10)


@pytest.mark.needs("yosys")
@pytest.mark.parametrize(("lut_inputs", "command"), [(6, "synth_xilinx -nodsp -flatten"), (4, "synth_ice40")])
def test_the_estimate_is_within_a_fifth_of_yosys(lut_inputs, command, tmp_path):
    rng = np.random.default_rng(0)
    hidden, scores = affine(rng.normal(size=(3, 4))), affine(rng.normal(size=(3, 3)))
    graph = chain(4, hidden, (ops.Map, {"function": "relu"}), scores, (ops.Winner, {}))
    network = fixed(graph, rng.normal(size=(50, 4)), 4)
    (tmp_path / "core.v").write_text(core_verilog(unroll(network, clocked=False, tail_only=True)))
    script = f"read_verilog -sv core.v; {command} -top core; tee -o stat.txt stat"
    subprocess.run(["yosys", "-q", "-p", script], cwd=tmp_path, check=True, timeout=300)
    counted = sum(map(int, re.findall(r"LUT\d +(\d+)", (tmp_path / "stat.txt").read_text())))
    assert estimate_luts(lower(network, 8, tail_only=True).live_cells(), lut_inputs) == pytest.approx(counted, rel=0.2)
