"""Chapters 9 and 10: fuzzy sets, rules and networks."""

import numpy as np
from scipy.signal import lfilter

from neurosil.algorithms.fuzzy import sets
from neurosil.algorithms.fuzzy.identification import first_network
from neurosil.algorithms.fuzzy.network import FuzzyNetwork
from neurosil.algorithms.fuzzy.printing import rule_text
from neurosil.algorithms.fuzzy.rules import Settings, Variable, from_matrices
from neurosil.algorithms.fuzzy.system import FuzzySystem
from neurosil.algorithms.fuzzy.table import Table, partition
from neurosil.core.records import Floats
from neurosil.experiments.common import Bench, experiment, listed
from neurosil.report.fuzzy import draw_surface, draw_variable

GRIDS = (np.linspace(0, 1, 6), np.arange(5.0, 41, 5), np.arange(-3.0, 4))
MATRICES = (
    [[0, 0, 0.4, 0.8, 1, 1], [1, 1, 0.6, 0.2, 0, 0], [0, 0.5, 1, 0.5, 0, 0]],
    [[0, 0.1, 0.3, 0.6, 0.9, 1, 1, 1], [0, 0.4, 0.8, 1, 1, 0.8, 0.4, 0], [1, 1, 0.8, 0.5, 0.2, 0, 0, 0]],
    [[0, 0.3, 0.6, 0.9, 1, 1, 1], [0, 0.4, 0.8, 1, 0.8, 0.4, 0], [1, 1, 0.7, 0.3, 0.1, 0, 0]],
)


def _rms(errors: Floats) -> float:
    return float(np.sqrt(np.mean(np.square(errors))))


@experiment("exp-9.1.1-height", "Height as a linguistic variable")
def height(bench: Bench) -> None:
    """The book gives no break points. Here neighbouring sets cross at 160 and 175 cm, over 10 cm."""
    soft = {
        "short": sets.falling(155, 165),
        "medium": sets.Trapezoid(155, 165, 170, 180),
        "tall": sets.rising(170, 180),
    }
    sharp = {"short": sets.crisp(-np.inf, 160), "medium": sets.crisp(160, 175), "tall": sets.crisp(175, np.inf)}
    fuzzy, crisp = (Variable("height, cm", words, (145, 190)) for words in (soft, sharp))
    bench.exactly("short, medium and tall at 175 cm", "0, 0.5, 0.5", listed(fuzzy.memberships(175)))
    steps = [np.abs(v.memberships(175.1) - v.memberships(174.9)).max() for v in (crisp, fuzzy)]
    bench.claim("2 mm change only a crisp membership much", "yes", listed(steps), steps[0] == 1 and steps[1] < 0.1)
    for axes, variable in zip(bench.axes(2), (fuzzy, crisp), strict=True):
        draw_variable(axes, variable)
        axes.axvline(175, color="#999999", linestyle=":")


@experiment("exp-9.1.1-matrices", "Two inputs, one output, three rules")
def matrices(bench: Bench) -> None:
    """The book's matrices, from which it computes nothing. The surface is by minimum implication and the centroid."""
    system = FuzzySystem(from_matrices(GRIDS, MATRICES, Settings("minimum", "centroid", resolution=120)))
    found = system.base.matrices(GRIDS)
    bench.exactly("rows and columns", [(3, 6), (3, 8), (3, 7)], [matrix.shape for matrix in found])
    same = all(np.allclose(ours, book) for ours, book in zip(found, MATRICES, strict=True))
    bench.claim("the rules give the matrices back", "yes", "yes" if same else "no", same)
    bench.exactly(
        "strengths at (0.4, 20), from the matrices", "0.4, 0.6, 0.5", listed(system.strengths([[0.4, 20]])[0])
    )
    *panels, last = bench.axes(4)
    for axes, variable in zip(panels, (*system.base.inputs, *system.base.outputs), strict=True):
        draw_variable(axes, variable)
    draw_surface(last, system)


@experiment("exp-9.4.1-shapes", "Membership functions")
def shapes(bench: Bench) -> None:
    """The book gives sigma = 0.5 for the first family and c = 1 for the second. The other values are ours."""
    bells = {f"b = {b:g}": sets.Bell(1, 0.5, b) for b in (0.5, 1, 3, 20)}
    straight = {"triangle": sets.triangle(-0.75, 0, 0.75), "trapezoid": sets.Trapezoid.symmetric(1.75, 1, 2)}
    families = (
        Variable("x (Gaussians, sigma = 0.5)", {f"c = {c}": sets.gaussian(c, 0.5) for c in (0, 1, 2)}, (-1, 3)),
        Variable("x (Gaussians, c = 1)", {f"sigma = {s}": sets.gaussian(1, s) for s in (0.2, 0.5, 1)}, (-1, 3)),
        Variable("x (exponential bells)", bells, (-1, 3)),
        Variable("x", straight, (-1, 3)),
    )
    x = np.linspace(-1, 3, 4001)
    peaks, areas = x[families[0].memberships(x).argmax(axis=1)], np.trapezoid(families[1].memberships(x), x)
    bench.exactly("c moves the peak", "0, 1, 2", listed(peaks))
    bench.claim("sigma widens the set", "yes", f"areas {listed(np.ravel(areas))}", (np.diff(areas) > 0).all())
    gaps = np.trapezoid(np.abs(families[2].memberships(x) - sets.crisp(0.5, 1.5)(x)), x)
    bench.claim(
        "b turns the bell into a box", "yes", f"areas between {listed(np.ravel(gaps))}", (np.diff(gaps) < 0).all()
    )
    for axes, family in zip(bench.axes(4), families, strict=True):
        draw_variable(axes, family)


_WORKED = """
input x1
    a1 = triangle(-1, 0, 1)
    a2 = triangle(-1.6, 0.4, 2.4)
input x2
    b1 = crisp(0, 1)
    b2 = rising(-0.5, 0.5)
output y from 0.3 to 2.4
    wide = triangle(0.5, 1, 1.5)
    narrow = triangle(1.8, 2, 2.2)
if x1 is a1 and x2 is b1 then y is wide
if x1 is a2 and x2 is b2 then y is narrow
"""


@experiment("exp-9.4.2-defuzzify", "Worked defuzzification")
def defuzzify(bench: Bench) -> None:
    """The book's output sets. Its input sets are lost, so ours give its strengths as 0.8 x 1 and 0.9 x 0.7."""
    axes = bench.axes()
    plain, weighted = FuzzySystem(_WORKED), FuzzySystem(_WORKED + "defuzzifier = width-weighted")
    bench.exactly("strengths", "0.8, 0.63", listed(plain.strengths([[0.2, 0.2]])[0]))
    draw_variable(axes, plain.base.outputs[0])
    for system, book, side in ((plain, "1.44", "right"), (weighted, "1.66", "left")):
        y, name = system(0.2, 0.2), system.base.settings.defuzzifier
        bench.claim(name, book, f"{y:.6f}", f"{y:.2f}" == book)
        axes.axvline(y, ymax=0.8, color="#555555", linestyle=":")
        axes.text(y, 0.85, f"{name.replace('-', chr(10))}\n{y:.2f}", ha=side, fontsize="small")


@experiment("exp-10.1.2-plant", "Identifying a nonlinear plant")
def plant(bench: Bench) -> None:
    """35 rules learn f on-line up to sample 500, and the parallel model then runs frozen to 1,600, from rest. The book
    gives no rates: they are 0.5 for W and 0.001 for c and sigma. A close fit means an RMS error under 0.15.
    """
    x = np.sin(2 * np.pi * np.arange(1, 1601) / 250)
    f = 0.6 * np.sin(np.pi * x) + 0.3 * np.sin(3 * np.pi * x) + 0.1 * np.sin(5 * np.pi * x)
    starts = {
        "the book's start": first_network(x, f, 35),
        "centres spread evenly": FuzzyNetwork.from_samples(np.linspace(-1, 1, 35), np.zeros(35)),
    }
    (curves, outputs), order, d = bench.axes(2), x.argsort(), lfilter([0, 1], [1, -0.3, -0.6], f)
    curves.plot(x[order], f[order], color="#bbbbbb", linewidth=4, label="plant")
    outputs.plot(d, color="#bbbbbb", linewidth=4)
    for name, start in starts.items():
        learned = start.adapted(x[35:500], f[35:500], 0.5, 0.001)(x)[:, 0]
        y = lfilter([0, 1], [1, -0.3, -0.6], learned)
        error = _rms((y - d)[500:])
        bench.claim(
            f"{name}: a close fit", "yes", f"{error:.3g}, and {_rms((learned - f)[500:]):.3g} in f", error < 0.15
        )
        curves.plot(x[order], learned[order], linewidth=1, label=name)
        outputs.plot(y, linewidth=1)
    curves.set(xlabel="x", ylabel="f(x)")
    outputs.set(xlabel="sample", ylabel="output", xlim=(500, 1000))
    curves.legend(fontsize="small")


@experiment("exp-10.2-width", "One rule per sample, at two widths")
def width(bench: Bench) -> None:
    """21 points, 0.1 apart, of sin(pi x) + x**2, with sigma 0.08 and 0.01. The book gives neither points nor widths."""
    x, fine = np.linspace(-1, 1, 21), np.linspace(-1, 1, 1000)
    d, truth = (np.sin(np.pi * t) + t**2 for t in (x, fine))
    networks = [FuzzyNetwork.from_samples(x, d, sigma) for sigma in (0.08, 0.01)]
    at, between = [_rms(n(x)[:, 0] - d) for n in networks], [_rms(n(fine)[:, 0] - truth) for n in networks]
    bench.claim(
        "a suitable width fits at and between", "yes", listed([at[0], between[0]]), max(at[0], between[0]) < 0.04
    )
    fits = at[1] < 1e-6 and between[1] > 2 * between[0]
    bench.claim("too small a width fits only at the points", "yes", listed([at[1], between[1]]), fits)
    nearest = d[np.abs(fine[:, None] - x).argmin(axis=1)]
    misses = np.abs(networks[1](fine)[:, 0] - nearest)
    stairs = np.mean(misses < 0.01)
    bench.claim(
        "between them it gives the nearest target", "in exact arithmetic", f"at {stairs:.0%} of x", stairs > 0.9
    )
    for axes, network in zip(bench.axes(2), networks, strict=True):
        axes.plot(fine, network(fine), linewidth=1.2)
        axes.plot(x, d, "o", fillstyle="none")
        axes.set(title=f"sigma = {network.widths[0, 0]:g}", xlabel="x", ylabel="f(x)")


@experiment("exp-10.3-table", "Worked rule generation")
def table(bench: Bench) -> None:
    """With centres at the integers, the pairs (-1.2, -2; -0.7) and (0.9, 0.3; 0.4) have the book's memberships."""
    x1, x2, y = (partition(name, np.arange(-n, n + 1)) for name, n in (("x1", 2), ("x2", 3), ("y", 3)))
    learned = Table([x1, x2], [y]).learn([[-1.2, -2], [0.9, 0.3]], [-0.7, 0.4])
    base, (left, grid) = learned.rule_base(), bench.axes(2)
    printed = (("if x1 is L1 and x2 is L2 then y is L1", "0.56"), ("if x1 is P1 and x2 is CE then y is CE", "0.378"))
    for k, (rule, (cell, held), book) in enumerate(zip(base.rules, learned.cells.items(), printed, strict=True), 1):
        label, degree = held[0]
        bench.exactly(f"rule {k}", book[0], rule_text(base, rule))
        bench.exactly(f"degree {k}", book[1], f"{degree:.6g}")
        grid.text(*cell, f"{label} ({degree:.3g})", ha="center", va="center", fontsize="small")
    draw_variable(left, x1)
    for axis, variable in ((grid.xaxis, x1), (grid.yaxis, x2)):
        axis.set_ticks(range(len(variable.sets)), list(variable.sets))
        axis.set_ticks(np.arange(len(variable.sets) + 1) - 0.5, minor=True)
        axis.set_label_text(variable.name)
    grid.set(xlim=(-0.5, 4.5), ylim=(-0.5, 6.5))
    grid.tick_params(which="both", length=0)
    grid.grid(which="minor")
