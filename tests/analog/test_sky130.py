import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from neurosil.analog.netlist import Netlist
from neurosil.analog.ngspice import run_decks
from neurosil.analog.transistors import sky130
from neurosil.analog.transistors.cells import Cells
from neurosil.analog.transistors.process import INPUT, MIRROR, Size, generic
from neurosil.core.errors import InputError

from support import ngspice_only, shared

FLAT = ("", "")
INSTALLED = ("sky130A/libs.ref/sky130_fd_pr/spice", "sky130A/libs.tech/ngspice/parameters")
REPOSITORY = ("cells/{}_01v8", "models/parameters")


def write_pdk(root, layout=FLAT, thresholds=None, k1="0.5", newline="\n"):
    """A made-up library in sky130's form, with a short and a long bin of each device."""

    def write(folder, name, text):
        (root / folder).mkdir(parents=True, exist_ok=True)
        (root / folder / name).write_text(text, newline=newline)

    write(layout[1], "lod.spice", "* stress\n.param\n+ stress = .25e-6\n")
    for fet, kind in (("nfet", "nmos"), ("pfet", "pmos")):
        device, folder = f"sky130_fd_pr__{fet}_01v8", layout[0].format(fet)
        write(folder, f"{device}__mismatch.corner.spice", f".param {device}__vth0_slope=3e-03\n")
        for corner, vth0 in (thresholds or {"tt": 0.5}).items():
            bins = [
                f".model {device}__model.{k} {kind}\n* Flags\n+ {lengths} wmin = 4.2e-7 wmax = 0.0001\n+ level = 54.0\n"
                f"+ vth0 = {{{vth0 + k / 10}+MC_MM_SWITCH*AGAUSS(0,1.0,1)*({device}__vth0_slope/sqrt(l*w*mult))}}"
                f" wku0 = {{0+stress}} k1 = {k1}\n"
                for k, lengths in enumerate(("lmin = 1.5e-07 lmax = 1e-06", "lmin = 1e-06 lmax = 0.0001"))
            ]
            write(folder, f"{device}__{corner}.pm3.spice", f".subckt {device} d g s b\n{''.join(bins)}.ends\n")
    return root


@pytest.mark.parametrize(
    ("layout", "given"),
    [
        (FLAT, ""),
        (FLAT, "lod.spice"),
        (INSTALLED, ""),
        (INSTALLED, "sky130A"),
        (INSTALLED, "sky130A/libs.tech/ngspice"),
        (INSTALLED, "sky130A/libs.tech/ngspice/parameters/lod.spice"),
        (REPOSITORY, ""),
        (REPOSITORY, "models"),
    ],
)
def test_the_models_are_found_from_anywhere_in_the_library(tmp_path, layout, given):
    process = sky130.load(write_pdk(tmp_path / "a [pdk]", layout, newline="\r\n") / given)
    assert process.card(INPUT).parameters == {"level": 54, "vth0": 0.5, "wku0": 0.25e-6, "k1": 0.5}
    assert process.card(Size("nmos", 2, 2)).parameters["vth0"] == 0.6
    assert process.card(MIRROR).mismatch_v_um == 3e-3


def test_a_corner_is_read_from_its_own_files_or_refused(tmp_path):
    write_pdk(tmp_path, thresholds={"tt": 0.5, "ss": 0.55})
    assert sky130.load(tmp_path, "ss").card(INPUT).parameters["vth0"] == 0.55
    with pytest.raises(InputError, match="no corner ff, only tt, ss"):
        sky130.load(tmp_path, "ff")


def test_a_wrong_or_incomplete_library_is_named(tmp_path):
    with pytest.raises(InputError, match="does not exist"):
        sky130.load(tmp_path / "none")
    with pytest.raises(InputError, match="is not a sky130 PDK"):
        sky130.load(tmp_path)
    (write_pdk(tmp_path) / "lod.spice").unlink()
    with pytest.raises(InputError, match=r"lacks the file lod\.spice"):
        sky130.load(tmp_path)
    (write_pdk(tmp_path) / "sky130_fd_pr__pfet_01v8__tt.pm3.spice").write_text("not a model\n")
    with pytest.raises(InputError, match=r"pfet_01v8__tt\.pm3\.spice is damaged"):
        sky130.load(tmp_path)


@pytest.mark.parametrize("k1", ["{unknown}", "{1/0}", "{1+}", "{max(1,2)}", "{1e999}"])
def test_a_value_that_is_no_number_is_refused(tmp_path, k1):
    with pytest.raises(InputError, match="is damaged"):
        sky130.load(write_pdk(tmp_path, k1=k1))


@settings(max_examples=15)
@given(st.floats(-9, 9), st.floats(0.1, 9), st.floats(0.1, 9))
def test_expressions_are_worked_out(tmp_path_factory, a, b, c):
    root = write_pdk(tmp_path_factory.mktemp("pdk"), k1=f"'{a!r} - {b!r} * (-stress + 2) / SQRT({c!r})'")
    assert sky130.load(root).card(INPUT).parameters["k1"] == pytest.approx(a - b * (2 - 0.25e-6) / np.sqrt(c))


def test_a_size_outside_the_bins_is_refused_with_the_range(tmp_path):
    with pytest.raises(InputError, match=r"widths of 0\.42 to under 100 um and lengths of 0\.15 to under 100 um"):
        sky130.load(write_pdk(tmp_path), sizes=[Size("nmos", 200, 1)])
    with pytest.raises(InputError, match=r"lengths of 0\.15 to"):
        generic().card(Size("nmos", 1, 0.1))


@ngspice_only
def test_the_extracted_bins_give_the_currents_of_the_library_itself():
    folder = shared("sky130")
    sizes = [INPUT, MIRROR, Size("nmos", 0.5, 0.16), Size("pmos", 0.6, 30)]
    cells, net, library = Cells(sky130.load(folder)), Netlist(), [f'.include "{folder}/sky130_tt.spice"']
    for k, size in enumerate(sizes):
        source, far, fet = ("vss", "vdd", "nfet") if size.polarity == "nmos" else ("vdd", "vss", "pfet")
        cells.mos(net, f"t{k}", size, f"d{k}", f"d{k}", source)
        library.append(f"X{k} d{k} d{k} {source} {source} sky130_fd_pr__{fet}_01v8 w={size[1]} l={size[2]}")
        net.resistor(f"t{k}", f"d{k}", far, 1e6)
        library.append(f"R{k} d{k} {far} 1e6")
    bench = "Vdd vdd 0 1.8\nVss vss 0 0\n.options num_threads=1\n.tran 1u 5u\n.end\n"
    decks = [f"ours\n{net}{bench}".encode(), ("theirs\n" + "\n".join(library) + f"\n{bench}").encode()]
    ours, theirs = (waves.at([f"d{k}" for k in range(4)], np.array([4e-6])) for _, waves in run_decks(decks, 120))
    np.testing.assert_allclose(ours, theirs, atol=2e-5)
