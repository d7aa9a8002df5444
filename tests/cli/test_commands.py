import csv
import io
import json
import os
import re
import shutil
import subprocess
import sys
import sysconfig
from html.parser import HTMLParser

import numpy as np
import pytest
from sklearn.datasets import load_diabetes, load_iris
from sklearn.linear_model import LogisticRegression
from typer.testing import CliRunner

from neurosil import save
from neurosil.cli.commands import app

from support import ROOT, light_stress, sklearn_csv, write_csv

pytestmark = [pytest.mark.needs("iverilog", "ngspice"), light_stress]


def neurosil(line):
    return CliRunner().invoke(app, line.split(), catch_exceptions=False)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    sklearn_csv(tmp_path / "iris.csv", load_iris)
    write_csv(tmp_path / "one.csv", [["x", "kind"], *([k, "same"] for k in range(9))])


def test_each_step_prints_one_json_object(tmp_path):
    results = {}
    for line in (
        "train iris.csv -o m.npz --hidden 4,3 --set activation=ReLU --set weight_decay=.1 --target 5",
        "verilog m.npz --data iris.csv -o v --arch systolic --array 2X3 --max-loss 2",
        "spice m.npz --data iris.csv -o s --level ideal",
        "simulate v",
        "predict s iris.csv",
        "block sc-integrator -o b --set clocks=20",
        "doctor",
    ):
        run = neurosil(f"{line} --json")
        assert run.exit_code == 0, run.stderr
        results[line.split()[0]] = json.loads(run.stdout)
    assert results["simulate"]["digital"]["vectors"] == results["train"]["rows"]["test"] == 30
    assert neurosil("predict m.npz iris.csv").stdout.split() == [
        "target",
        *(row[0] for row in results["predict"]["rows"]),
    ]
    assert "none simulated yet" in neurosil("verilog m.npz --data iris.csv -o v --bits 8 --arch serial").stdout

    verilog = tmp_path / "v/network.v"
    verilog.write_text(re.sub(r"(weights\[0\] = )", r"\g<1>1 + ", verilog.read_text()))
    run = neurosil("simulate v")
    assert run.exit_code == 1
    assert "DISAGREES" in run.stdout
    assert "sum1[0]" in run.stdout


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("compare absent.csv -o out", "Cannot read absent.csv: No such file"),
        ("compare iris.csv --target targt -o out", "no column 'targt'. Did you mean 'target'?"),
        ("compare one.csv -o out", "has only one class, 'same'"),
        ("compare iris.csv --bits 8 --max-loss 1 -o out", "--bits or --max-loss, not both"),
        ("compare iris.csv --bits 0 -o out", "bits: Input should be greater than or equal to 1"),
        ("compare iris.csv --array 8 -o out", "ROWSxCOLUMNS"),
        ("compare iris.csv --on fpga -o out", "digital, analog or both"),
        ("compare iris.csv --circuit rc -o out", "not the loop of a Hopfield network"),
        ("compare iris.csv --model iris.csv -o out", "not a neurosil model"),
        ("compare iris.csv -o one.csv", "one.csv is a file, not a folder"),
        ("train iris.csv -o one.csv", "is not a neurosil model. Move it"),
        ("train iris.csv --network svm -o out", "one of mlp, cascade"),
        ("train iris.csv --hidden 0 -o out", "size must be a whole number of at least 1"),
        ("train iris.csv --set speed=3 -o out", "no setting 'speed'"),
        ("train iris.csv --set activation=swish -o out", "activation must be one of"),
        ("train iris.csv --task regress -o out", "'setosa' is not a usable number"),
        ("train iris.csv --network hopfield -o out", "is neither 1 nor 0"),
        ("block neuron --set bits=99 -o out", "bits: Input should be less than or equal to 24"),
        ("block adder -o out", "The blocks are: neuron"),
        ("simulate .", "not a design folder"),
    ],
)
def test_a_mistake_gets_one_message_and_leaves_nothing(tmp_path, line, message):
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    run = neurosil(line)
    assert (run.exit_code, run.stdout, run.stderr.count("Error")) == (2, "", 1)
    assert message in run.stderr
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


@pytest.mark.parametrize(("kept", "missing"), [(["ngspice"], "iverilog"), (["iverilog", "vvp"], "ngspice")])
def test_a_missing_simulator_is_status_3(tmp_path, monkeypatch, kept, missing):
    (tmp_path / "bin").mkdir()
    for name in kept:
        (tmp_path / "bin" / name).symlink_to(shutil.which(name))
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    run = neurosil("compare iris.csv -o out --json")
    assert run.exit_code == json.loads(run.stdout)["exit_status"] == 3
    assert f"{missing} was not found on PATH. Install it" in run.stderr
    assert not (tmp_path / "out").exists()
    assert neurosil("doctor").exit_code == 3


def test_an_impossible_budget_is_status_1(tmp_path):
    sklearn_csv(tmp_path / "d.csv", load_diabetes)
    run = neurosil("compare d.csv --max-loss 0 -o out")
    assert run.exit_code == 1
    assert "The nearest is" in run.stderr
    assert not (tmp_path / "out").exists()


def test_names_and_labels_stay_text_everywhere(tmp_path):
    names, labels = ["a\n.end", "b\nendmodule `x */ $y é", "<script>k</script>"], ["=1+1", "<b>$\\bad$</b>"]
    write_csv(tmp_path / "t.csv", [names, *([k % 2 + k / 99, k % 5, labels[k % 2]] for k in range(40))])
    assert neurosil("compare t.csv -o out").exit_code == 0
    assert neurosil("predict out/model.npz t.csv").stdout.splitlines()[1:3] == ["'=1+1", labels[1]]

    class Page(HTMLParser):
        def __init__(self):
            super().__init__()
            self.tags, self.sources, self.text = set(), [], ""

        def handle_starttag(self, tag, attrs):
            self.tags.add(tag)
            self.sources += [value for key, value in attrs if key in ("src", "href")]

        def handle_data(self, data):
            self.text += data

    page = Page()
    page.feed((tmp_path / "out/report.html").read_text("utf-8"))
    assert not page.tags & {"script", "b", "link"}
    assert len(page.sources) == 3
    assert all(source.startswith("data:") for source in page.sources)
    order = [
        "is verified",
        "agrees with float",
        "Confusion",
        labels[1],
        "Error by layer",
        "Chosen formats",
        "against word length",
        "Waveforms",
    ]
    places = [page.text.index(phrase) for phrase in order]
    assert places == sorted(places)


def test_a_models_own_labels_stay_one_cell_of_text(tmp_path):
    labels = [" =1+1", "a\r@b", '-2+3,"x"', "-1e-05"]
    save(LogisticRegression(alpha=1e-5).fit(np.eye(4), labels), "m.npz")
    write_csv(tmp_path / "t.csv", np.eye(4))
    printed = neurosil("predict m.npz t.csv").stdout_bytes.decode()
    assert list(csv.reader(io.StringIO(printed, newline="")))[1:] == [["' =1+1"], ["a\r@b"], ['\'-2+3,"x"'], ["-1e-05"]]


def test_help_loads_no_numerical_library():
    code = "import sys, neurosil.cli; print(sorted({'numpy', 'pydantic', 'sklearn'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_the_hardware_commands_start_without_the_slow_libraries():
    slow = {"sklearn", "matplotlib", "cocotb", "scipy.linalg", "scipy.sparse", "scipy.special"}
    code = "import sys, neurosil.flows.analog_blocks; from neurosil import block, predict, synth;"
    code += f"print(sorted({slow} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout == "[]\n"


def test_the_demo_runs_from_a_wheel_outside_the_checkout(tmp_path):
    source = shutil.copytree(
        ROOT, tmp_path / "source", symlinks=True, ignore=shutil.ignore_patterns(".*", "build", "*.egg-info")
    )
    subprocess.run(
        [sys.executable, "-m", "pip", "install", "-q", "--no-deps", "--no-compile", "--target", "site", source],
        check=True,
        capture_output=True,
    )
    shutil.rmtree(source)
    # -S leaves out the editable install's hook, so that only the wheel's files can be found.
    env = {**os.environ, "PYTHONPATH": os.pathsep.join([str(tmp_path / "site"), sysconfig.get_path("purelib")])}
    # benchmarks/commands.py runs the demo with all its probes.
    code = (
        "import runpy, neurosil.flows.tour as tour; tour._EXAMPLES['digits.txt']['probes'] = 2;"
        "runpy.run_module('neurosil')"
    )
    run = subprocess.run(
        [sys.executable, "-S", "-c", code, "demo"], env=env, capture_output=True, text=True, timeout=400
    )
    assert run.returncode == 0, run.stderr
    reports = re.findall(r"Report: (\S+)", run.stdout)
    assert len(reports) == 2
    assert "Stored, noisy and recalled" in (tmp_path / reports[1]).read_text("utf-8")
    assert run.stdout.count("in Icarus on") == run.stdout.count("in ngspice to") == 2
