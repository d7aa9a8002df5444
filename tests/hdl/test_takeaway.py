import ast
import re
import runpy
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import neurosil
from neurosil.flows.digital import DigitalDesign
from neurosil.hdl.convert import to_verilog
from neurosil.hdl.takeaway import c_string, markdown_text
from neurosil.testbenches import simulation

from support import icarus_only, light_stress, write_csv

pytestmark = light_stress
NAME, KINDS, LABELS = 'x */ "??/ %s {0} \\', ['a"b', "ż|`<b>"], ['"); /* {{ 1 }}', "é\\"]
RNG = np.random.default_rng(0)
NUMBERS, CHOICES = 50 + 9 * RNG.normal(size=60), RNG.integers(2, size=60)

# Reads a number and a category. Prints the bytes of the beats that go in; then reads those that come out.
HOST = r"""
#include <stdio.h>
#include "network.h"
int main(void) {
    double row[2], values[1]; char kind[99]; int64_t codes[99]; uint8_t beat[99];
    puts(network_column_name(0));
    while (scanf("%lf %98s", row, kind) == 2) {
        row[1] = network_category(1, kind);
        network_encode(row, codes);
        for (int k = 0; k < NETWORK_INPUTS; k += NETWORK_INPUT_LANES) {
            network_pack(codes + k, beat);
            for (int b = 0; b < NETWORK_INPUT_BYTES; b++) printf("%02x", beat[b]);
        }
        for (int k = 0; k < NETWORK_OUTPUTS; k += NETWORK_OUTPUT_LANES) {
            for (int b = 0; b < NETWORK_OUTPUT_BYTES; b++) if (scanf("%2hhx", beat + b) != 1) return 1;
            network_unpack(beat, codes + k);
        }
#ifdef NETWORK_TARGETS
        network_decode(codes, values);
        printf(" %.17g\n", values[0]);
#else
        (void)values;
        printf(" %s\n", network_label(codes));
#endif
    }
}
"""


def design_of(folder, targets, **engine):
    rows = [[NAME, "kind", "y"], *zip(NUMBERS, (KINDS[k] for k in CHOICES), targets, strict=True)]
    neurosil.train(write_csv(folder / "t.csv", rows), folder / "m.npz", hidden=2)
    neurosil.verilog(folder / "m.npz", folder / "d", data=folder / "t.csv", bits=5, **engine)
    return folder / "d"


@pytest.fixture(scope="module", params=["serial", "unrolled"])
def folder(request, tmp_path_factory):
    targets = [LABELS[int(x > 50)] for x in NUMBERS] if request.param == "serial" else 7 - 3 * NUMBERS + 9 * CHOICES
    return design_of(tmp_path_factory.mktemp("design"), targets, arch=request.param)


def as_beats(codes, port):
    width = port.tdata_bits // port.lanes
    words = [
        sum(c % 2**width << k * width for k, c in enumerate(beat))
        for beat in np.reshape(codes, (-1, port.lanes)).tolist()
    ]
    return b"".join(word.to_bytes(port.tdata_bits // 8, "little") for word in words).hex()


@icarus_only
@pytest.mark.needs("cc")
def test_the_c_header_encodes_and_decodes_as_predict_does(folder, tmp_path, monkeypatch):
    rows = [(41.5, KINDS[0]), (63.25, KINDS[1]), (1e9, KINDS[1]), (-1e9, "unseen"), ("nan", KINDS[0])]
    runs, simulate = [], simulation.simulate
    monkeypatch.setattr(simulation, "simulate", lambda *a, **k: runs.append((a[2], simulate(*a, **k))) or runs[0][1])
    answers = neurosil.predict(folder, write_csv(tmp_path / "rows.csv", [[NAME, "kind"], *rows])).rows
    (sent, run), design = runs[0], DigitalDesign.read(folder).manifest

    (tmp_path / "host.c").write_text(HOST)
    flags = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror", "-I", folder]
    subprocess.run(["cc", *flags, "host.c", "-o", "host", "-lm"], cwd=tmp_path, check=True)
    lines = [f"{x} {kind} {as_beats(out, design.output)}" for (x, kind), out in zip(rows, run.outputs, strict=True)]
    name, *printed = subprocess.check_output([tmp_path / "host"], input="\n".join(lines), encoding="utf-8").splitlines()
    beats, values = zip(*(line.split(" ", 1) for line in printed), strict=True)
    assert name == NAME
    assert list(beats) == [as_beats(codes, design.input) for codes in sent.inputs]
    expected = [row[0] for row in answers]
    assert len(set(expected)) > 1
    assert (list(values) == expected) if design.tail else (list(map(float, values)) == pytest.approx(expected))


def test_rebuild_prints_the_same_verilog_and_its_block_goes_into_another_design(folder, capsys):
    names = runpy.run_path(str(folder / "rebuild.py"), run_name="__main__")
    assert capsys.readouterr().out == (folder / "network.v").read_text()
    design = DigitalDesign.read(folder).manifest
    assert "module mine" in to_verilog("mine", [], names["network"], design.input.tdata_bits, design.output.tdata_bits)


def test_signals_are_named_by_their_place(folder):
    assert not re.search(r"\b(rom|neuron|sequencer)\d+_", (folder / "network.v").read_text())


def test_the_data_sheet_has_the_timing_and_keeps_names_as_text(folder):
    sheet, design = (folder / "datasheet.md").read_text("utf-8"), DigitalDesign.read(folder).manifest
    assert design.timing.startswith("Latency")
    assert design.timing in sheet
    assert f"`{NAME}`" in sheet
    assert "<b>" not in "".join(sheet.split("`")[::2])


@given(st.text('a ?/*"\\`|\n\r\0é7\u2028'))
def test_any_text_stays_text(text):
    literal = c_string(text)
    assert ast.literal_eval("b" + literal) == text.encode(errors="backslashreplace")
    assert not set(literal[1:-1]) & set('"?*/\n')
    assert not set(markdown_text(text)[1:-1]) & set("`|\n\r")
