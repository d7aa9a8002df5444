import json
import re
from importlib import import_module

import pytest
from typer.testing import CliRunner

import neurosil
from neurosil.cli.commands import app

from support import ROOT, ngspice_only, shared

# Each experiment, and the claims that it is known not to reproduce. docs/book.md says why.
EXPERIMENTS = {
    "exp-1.3.4-wta": ["W2 as printed", "W3 as printed"],
    "exp-1.4-shattering": [],
    "exp-1.4-capacity-curve": [],
    "exp-1.4-overtraining": [],
    "exp-2.2-error-surface": [],
    "exp-2.2-robust-costs": [],
    "exp-2.5.2-momentum": [],
    "exp-2.6.2-adaptive-rate": ["then it cycles", "cycles, adaptive"],
    "exp-2.9-logistic": [],
    "exp-2.9-parity": [],
    "exp-2.9-encoder": ["10-5-10, targets 0 and", "15-5-15, targets 0 and"],
    "exp-2.10-jog-spirals": ["the last E"],
    "exp-2.10-annealing-graph": [],
    "exp-2.11.1-regions": [],
    "exp-2.11.1-random-inits": ["largest over least"],
    "exp-2.11.2-hebb-spirals": ["cycles"],
    "exp-2.11.3-prototype-spirals": ["cycles"],
    "exp-3.1-overfitting": [],
    "exp-3.2-boundary": [],
    "exp-3.2.1-obd-zip": [],
    "exp-3.2.1-obs-valley": [],
    "exp-3.3-two-spirals": [],
    "exp-3.4.1-term-counts": [],
    "exp-3.4.1-xor": [],
    "exp-3.4.1-surface": [],
    "exp-3.5-breast-cancer": ["inputs removed", "mean test error"],
    "exp-3.6-noise": [],
    "exp-4.1-letters": [],
    "exp-4.2-compression": [],
    "exp-4.3.1-damped-sine": [],
    "exp-4.3.2-regeneration": [],
    "exp-4.4.2-wiener": [],
    "exp-4.5.2-load": [],
    "exp-5.1-regularisation": [],
    "exp-5.2-basis-shapes": [],
    "exp-5.3.3-rbf-vs-hrbf": [],
    "exp-5.3.5-grow-prune": ["the last sizes"],
    "exp-5.4-rbf-vs-mlp": ["time"],  # no test is timed
    "exp-6.1-phase-portrait": [],
    "exp-6.2.1-capacity": [],
    "exp-6.2.3-digits": [],
    "exp-6.3-connections": [],
    "exp-6.4.2-bam": [],
    "exp-6.4.3-tank": [],
    "exp-6.7-adjoint": [],
    "exp-7.2-pca-image": [],
    "exp-7.3.1-two-sources": [],
    "exp-7.3.3-three-sources": ["herault-jutten", "cichocki-recurrent, clocked"],
    "exp-7.3.4-five-sources": [],
    "exp-7.3.5-convolutive": [],
    "exp-8.1.1-metrics": ["dot, normalised"],
    "exp-8.1.3-dimension": ["N = 3, normalised"],
    "exp-8.1.4-conscience": ["N = 3:", "N = 6:", "most disorder"],
    "exp-8.2.5-fifteen-clusters": ["clusters with four"],
    "exp-8.3-square-map": [],
    "exp-8.3-circle-triangle": ["disc", "triangle"],
    "exp-8.3-chain-in-square": ["length", "quantisation error"],
    "exp-8.3-chain-on-curves": [],
    "exp-8.4-sammon-clusters": [],
    "exp-8.5.1-image": ["512 neurons"],
    "exp-8.5.2-rc-filter": ["partial faults"],
    "exp-8.5.2-ladder": ["errors in 200"],
    "exp-8.5.3-load": [],
    "exp-9.1.1-height": [],
    "exp-9.1.1-matrices": [],
    "exp-9.4.1-shapes": [],
    "exp-9.4.2-defuzzify": [],
    "exp-10.1.2-plant": ["the book's start"],
    "exp-10.2-width": [],
    "exp-10.3-table": [],
    "exp-11.2-chips": [],
}


@pytest.fixture
def small_chips(monkeypatch):
    """Routing the full designs takes most of a minute. `neurosil book exp-11.2-chips` does that."""
    chips = import_module("neurosil.experiments.chips")
    block, small = chips.learning_block, {"hidden": 2, "bits": 6}
    monkeypatch.setattr(chips, "NETTALK", (9, 6, 3))
    monkeypatch.setattr(chips, "_ARRAY", chips.ArrayBlock(rows=2, columns=2, bits=4))
    monkeypatch.setattr(chips, "learning_block", lambda name, settings, *rest: block(name, settings | small, *rest))


def marks(name):
    routed = [pytest.mark.needs("iverilog", "yosys", "nextpnr-ice40")] * (name == "exp-11.2-chips")
    return [pytest.mark.book(name), *routed, *[ngspice_only] * name.startswith("exp-8.5.2")]


@pytest.mark.parametrize("name", [pytest.param(name, marks=marks(name)) for name in EXPERIMENTS])
def test_an_experiment_reproduces_the_book(name, small_chips):
    claims = neurosil.book(name).claims
    assert claims
    excused = tuple(EXPERIMENTS[name])
    assert [claim for claim in claims if not claim.reproduced and not claim.what.startswith(excused)] == []


def test_the_command_lists_runs_draws_and_admits_a_failure(tmp_path):
    listing = CliRunner().invoke(app, ["book", "--json"]).stdout
    assert list(json.loads(listing)) == list(EXPERIMENTS)
    for name in ("1.4-shattering", "exp-1.3.4-wta"):
        run = CliRunner().invoke(app, ["book", name, "-o", str(tmp_path)])
    assert (run.exit_code, run.stdout.count(" NO")) == (0, 2)
    assert [path.read_bytes()[1:4] for path in tmp_path.glob("*.png")] == [b"PNG"] * 2
    assert CliRunner().invoke(app, ["book", "exp-9"]).exit_code == 2


def test_an_experiment_takes_the_users_own_data():
    own, stand_in = (
        neurosil.book("exp-4.3.2-regeneration", data=data).claims[0] for data in (shared("images/brick.png"), None)
    )
    assert own.reproduced
    assert own.ours != stand_in.ours


def test_every_name_in_the_index_exists():
    rows = re.findall(r"(?m)^\| `[^`]+` \|[^|]+\| (.+) \|$", (ROOT / "docs/book.md").read_text("utf-8"))
    names = [name for row in rows for name in re.findall(r"`([a-zA-Z_.]+)`", row)]
    assert len(names) > 100
    for name in names:
        found = import_module("neurosil.algorithms") if not name.startswith("neurosil.") else None
        for k, part in enumerate(name.split(".")):
            parent = found.__name__ + "." if k or found else ""
            found = getattr(found, part, None) or import_module(parent + part)
