"""Data and shortcuts that several test files use."""

import csv
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st

from neurosil.algorithms.feedforward.initialisers import uniform
from neurosil.algorithms.feedforward.network import Network
from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.progress import Progress
from neurosil.core.ranges import measure_ranges
from neurosil.digital import reference
from neurosil.digital.quantise import HEADROOM, clocked, quantise
from neurosil.digital.schedule import schedule
from neurosil.flows.stimuli import network_vectors
from neurosil.hdl.designs import network_rtl
from neurosil.testbenches import simulation

ROOT = Path(__file__).parent.parent
icarus_only = pytest.mark.needs("iverilog", "vvp")
light_stress = pytest.mark.usefixtures("light_stress")
ngspice_only = pytest.mark.needs("ngspice")

_DIGIT_ROWS = (
    "1C22262A32221C 0818080808081C 1C22020408103E 3E04080402221C 040C14243E0404 "
    "3E203C0202221C 0C10203C22221C 3E020408101010 1C22221C22221C 1C22221E020418"
)
DIGITS = np.array(
    [
        [1 if row >> (6 - k) & 1 else -1 for row in bytes.fromhex(glyph) for k in range(7)]
        for glyph in _DIGIT_ROWS.split()
    ]
)


def shared(name):
    path = ROOT.parent / "shared" / "data" / name
    if not path.exists():
        pytest.skip("the shared data is absent")
    return path


class Notes(Progress):
    def __init__(self):
        self.text = ""

    def note(self, message):
        self.text += message + "\n"


def write_csv(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return path


def sklearn_csv(path, loader):
    data = loader()
    names = getattr(data, "target_names", None)
    targets = data.target if names is None else np.asarray(names)[data.target]
    return write_csv(
        path, [[*data.feature_names, "target"], *([*x, y] for x, y in zip(data.data, targets, strict=True))]
    )


def standardised(loader):
    x, y = loader(return_X_y=True)
    return (x - x.mean(axis=0)) / x.std(axis=0), y


def damage(patterns, count, flips, seed=0):
    """Probes, and the index of the pattern that each came from."""
    rng, source = np.random.default_rng(seed), np.arange(count) % len(patterns)
    probes = patterns[source].astype(float)
    for probe in probes:
        probe[rng.choice(len(probe), flips, replace=False)] *= -1
    return probes, source


def chain(width, *steps):
    """A graph in which each (op, fields) reads the one before."""
    names = ["input", *(f"n{k}" for k in range(len(steps)))]
    return Graph(
        input_width=width,
        nodes=[op(name=names[k + 1], inputs=(names[k],), **fields) for k, (op, fields) in enumerate(steps)],
    )


def affine(weights, bias=None):
    return ops.Affine, {
        "weights": np.array(weights, float),
        "bias": np.zeros(len(weights)) if bias is None else np.array(bias, float),
    }


def fixed(graph, rows, bits, widths=None, headroom=HEADROOM, **options):
    graph = clocked(graph)
    return quantise(graph, measure_ranges(graph, np.asarray(rows, float), headroom), bits, widths, **options)[0]


def in_icarus(network, codes, array=None, batch=None, stress=True):
    """Run the bench on the converted Verilog, or without `stress` only its rows. It must pass."""
    program = schedule(network, array, batch)
    vectors = network_vectors(network, program, np.asarray(codes))
    vectors = vectors if stress else vectors.only_rows(0, vectors.rows)
    run = simulation.simulate([network_rtl(network, program).verilog.encode()], "network", vectors)
    assert run.problems == []
    assert run.outputs == reference.run(network, np.asarray(codes)).packets.tolist()
    return run


SMOOTH = ("linear", "relu", "sigmoid", "tanh", "softsign", "gaussian", "decay", "sine")


@st.composite
def graphs(draw, continuous=False):
    """A graph of every op that has a digital circuit, and rows for it.

    A `continuous` one has no threshold, winner or loop, so that a small error in gives a small error out.
    """
    rng = np.random.default_rng(draw(st.integers(0, 2**32 - 1)))
    widths = {"input": draw(st.integers(1, 12))}
    functions = SMOOTH if continuous else (*SMOOTH, "step", "sign", "root", "inverse_root")

    def weights(rows, columns):
        dense = rng.normal(size=(rows, columns)) * (1.0 if continuous else rng.choice([0.01, 1, 1, 30]))
        return dense * (rng.random(dense.shape) < rng.choice([0.0, 0.2, 0.7, 1, 1, 1, 1, 1]))

    def node(kind, source, visible, width=None):
        name, count = f"n{len(widths)}", widths[source]
        width = width or int(rng.integers(1, 8))
        common = {"name": name, "inputs": (source,)}
        if kind == "affine":
            made = ops.Affine(**common, weights=weights(width, count), bias=rng.normal(size=width) * rng.integers(2))
        elif kind == "distance":
            made = ops.Distance(
                **common,
                centres=rng.normal(size=(width, count)),
                metric=draw(st.sampled_from(["squared", "absolute"])),
                weights=rng.uniform(-0.2, 1, (width, count)) if draw(st.booleans()) else None,
            )
        elif kind == "product":
            most = 3 if continuous and source != "input" else 6  # high powers spread beyond any one format
            groups = [rng.integers(count, size=rng.integers(1, most)).tolist() for _ in range(width)]
            made = ops.Reduce(**common, fold="product", groups=groups)
        elif kind == "divide":
            other = draw(st.sampled_from([other for other in visible if widths[other] in (1, count)]))
            made, width = ops.Divide(name=name, inputs=(source, other), on_zero=rng.choice([0, -1.5])), count
        elif kind == "delay":
            made, width = ops.Delay(**common, initial=rng.normal(size=count)), count
        elif kind == "reduce":
            groups = [rng.integers(count, size=rng.integers(1, 5)).tolist() for _ in range(width)]
            made = ops.Reduce(**common, fold=draw(st.sampled_from(["sum", "difference", "min", "max"])), groups=groups)
        elif kind == "take":
            other = draw(st.sampled_from(visible))
            made = ops.Take(name=name, inputs=(source, other), indices=rng.integers(count + widths[other], size=width))
        elif kind == "map":
            made, width = (
                ops.Map(**common, function=draw(st.sampled_from(functions)), gain=rng.choice([1, 1, 0.3, 2.5])),
                count,
            )
        elif kind == "winner":
            made, width = ops.Winner(**common, pick=draw(st.sampled_from(["min", "max"]))), count
        else:
            widths[name] = width = count
            in_order = draw(st.booleans())
            body = [
                node(
                    "affine" if in_order else draw(st.sampled_from(["affine", "take", "reduce", "distance"])),
                    name,
                    visible,
                    count,
                )
            ]
            if draw(st.booleans()):
                squash = draw(st.sampled_from(["sign", "step", "tanh", "relu"]))
                body.append(ops.Map(name=f"n{len(widths)}", inputs=(body[0].name,), function=squash))
                widths[body[1].name] = count
            order = rng.permutation(count) if in_order else None
            made = ops.Settle(
                **common, body=body, limit=draw(st.integers(1, 3)), order=order, hold_on_zero=draw(st.booleans())
            )
        widths[name] = width
        return made

    kinds = [
        "affine",
        "affine",
        "map",
        "map",
        "distance",
        "reduce",
        "take",
        "product",
        "delay",
        *([] if continuous else ["winner", "settle", "divide", "divide"]),
    ]
    nodes, visible = [], ["input"]
    for _ in range(draw(st.integers(1, 5))):
        nodes.append(node(draw(st.sampled_from(kinds)), visible[-1], visible))
        visible.append(nodes[-1].name)
    for k, made in enumerate(nodes):
        if isinstance(made, ops.Delay) and not continuous:  # feed back a later node, if that cannot grow without end
            bounded = [n for n in nodes[k:] if isinstance(n, ops.Winner) or getattr(n, "function", "") in SMOOTH[2:]]
            fitting = [n.name for n in bounded if widths[n.name] == widths[made.name]]
            nodes[k] = made.model_copy(update={"inputs": (fitting[-1],)}) if fitting else made
    return Graph(input_width=widths["input"], nodes=nodes), rng.normal(size=(20, widths["input"]))


def differences(f, at, step=1e-6):
    """Central finite differences; the last axis is the argument's."""
    at = np.asarray(at, float)
    return np.stack(
        [(np.asarray(f(at + e)) - np.asarray(f(at - e))) / (2 * step) for e in step * np.eye(len(at))], axis=-1
    )


def random_network(*layout, seed=0, **options):
    return uniform(Network.layered(*layout, **options), np.random.default_rng(seed))
