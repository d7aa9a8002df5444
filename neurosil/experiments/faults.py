"""Chapter 8: locating a faulty part. Every voltage here comes from ngspice."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from sklearn.metrics import confusion_matrix

from neurosil.algorithms.competitive.diagnosis import FaultLocator, WinnerClassifier
from neurosil.algorithms.competitive.measures import directions
from neurosil.algorithms.competitive.sammon import sammon
from neurosil.analog.netlist import GROUND, Netlist, number
from neurosil.analog.ngspice import run_decks
from neurosil.core.records import Floats, Ints
from neurosil.experiments.common import Bench, experiment
from neurosil.report.maps import draw_points

#: Ohms. Y are the shunts, from node 0 to node 4, and Z join them.
LADDER = {"Y0": 1e3, "Z1": 330, "Y2": 1e3, "Z3": 330, "Y4": 1e3, "Z5": 330, "Y6": 1e3, "Z7": 330, "Y8": 1e3}
#: A Sallen-Key low-pass of 1.07 kHz, in ohms and farads. C1 is the feedback capacitor.
FILTER = {"R1": 10e3, "R2": 10e3, "C1": 22e-9, "C2": 10e-9}
FREQUENCIES_HZ = np.array([200.0, 300, 500, 700, 1100, 1800, 3000, 5000])
_SENSE_OHM, _READ_S, _POINTS = 100.0, 0.02, 4000


def _simulate(netlist: Netlist, probes: Sequence[str], step_s: float, times_s: Floats) -> Floats:
    """The probes' voltages, a row for each time."""
    step, stop = number(step_s), number(times_s[-1] + 2 * step_s)
    saved = "".join(f".save v({probe})\n" for probe in probes)
    deck = f"* Faulty copies of a circuit\n{netlist}.options num_threads=1\n{saved}.tran {step} {stop} 0 {step}\n.end\n"
    ((_, waveforms),) = run_decks([deck.encode("ascii")], limit_s=300)
    return waveforms.at(probes, times_s)


def ladder_volts(factors: Floats) -> Floats:
    """The five node voltages with 1 mA into node 0, for each row of factors on the resistances of `LADDER`."""
    netlist = Netlist()
    for k, row in enumerate(factors):
        netlist.current(f"s{k}", f"n{k}_0", 1e-3)
        for j, ohm in enumerate(row * list(LADDER.values())):
            netlist.resistor(f"{k}_{j}", f"n{k}_{j // 2}", f"n{k}_{j // 2 + 1}" if j % 2 else GROUND, ohm)
    probes = [f"n{k}_{node}" for k in range(len(factors)) for node in range(5)]
    return _simulate(netlist, probes, 1.0, np.array([1.0])).reshape(-1, 5)


def filter_responses(factors: Floats) -> tuple[Floats, Floats]:
    """The gain and the input admittance in siemens at `FREQUENCIES_HZ`, for each row of factors on the impedances of
    `FILTER`. All the sines are applied at once, and parted again by a Fourier transform.
    """
    # A faulty filter may ring or drift for a long time, so the sines fade in, and the transform has a window.
    sines = " + ".join(f"sin({number(2 * np.pi * f)} * time)" for f in FREQUENCIES_HZ)
    netlist = Netlist()
    netlist.voltage_law("source", "source", f"({sines}) * (1 - exp(-(time / {number(_READ_S / 3)})^4))")
    for k, (r1, r2, c1, c2) in enumerate(factors):
        netlist.resistor(f"sense{k}", "source", f"in{k}", _SENSE_OHM)
        netlist.voltage_law(f"drop{k}", f"drop{k}", f"v(source) - v(in{k})")
        netlist.resistor(f"1_{k}", f"in{k}", f"a{k}", FILTER["R1"] * r1)
        netlist.resistor(f"2_{k}", f"a{k}", f"b{k}", FILTER["R2"] * r2)
        netlist.capacitor(f"1_{k}", f"a{k}", f"out{k}", FILTER["C1"] / c1)
        netlist.capacitor(f"2_{k}", f"b{k}", GROUND, FILTER["C2"] / c2)
        netlist.copy_voltage(f"amp{k}", f"out{k}", f"b{k}", 1.0)
    probes = [f"{node}{k}" for node in ("in", "out", "drop") for k in range(len(factors))]
    times_s = _READ_S * np.arange(_POINTS) / _POINTS
    volts = _simulate(netlist, probes, _READ_S / _POINTS, 0.6 * _READ_S + times_s)
    waves = np.sin(np.pi * times_s / _READ_S) ** 2 * np.exp(-2j * np.pi * np.outer(FREQUENCIES_HZ, times_s))
    inputs, outputs, drops = np.split(np.abs(waves @ volts).T, 3)
    return outputs / inputs, drops / _SENSE_OHM / inputs


def _faulty(parts: int, which: Ints, sizes: Floats, tolerance: float, rng: np.random.Generator) -> Floats:
    """Factors for circuits in which the part `which` is `sizes` times its value, and the others within tolerance."""
    factors = rng.uniform(1 - tolerance, 1 + tolerance, (len(which), parts))
    factors[np.arange(len(which)), which] = sizes
    return factors


def _draw_confusion(axes: Any, truth: Any, found: Any, names: Sequence[str]) -> None:
    table = confusion_matrix(truth, found, labels=names)
    axes.imshow(table, cmap="Blues", vmax=2 * table.max())
    for row, column in np.argwhere(table):
        axes.text(column, row, table[row, column], ha="center", va="center")
    axes.set_xticks(range(len(names)), names, rotation=90)
    axes.set_yticks(range(len(names)), names)
    axes.set(xlabel="diagnosis", ylabel="fault")


@experiment("exp-8.5.2-rc-filter", "Faults in an active RC filter")
def rc_filter(bench: Bench) -> None:
    """A Sallen-Key low-pass in ngspice. A signature is the logarithm of the gain and of the input admittance over their
    healthy values, at eight frequencies, normalised. Shorts and opens are impedances 1,000 times too low or high;
    partial faults are 10 times so, with the other parts within 5%.
    """
    names = np.array([f"{part} {kind}" for part in FILTER for kind in ("short", "open")])
    rng, states = np.random.default_rng(0), np.arange(40) % len(names)
    ideal = _faulty(4, np.arange(8) // 2, np.tile([1e-3, 1e3], 4), 0.0, rng)
    partial = _faulty(4, states // 2, np.where(states % 2, 10, 0.1), 0.05, rng)
    gains, admittances = filter_responses(np.vstack([np.ones(4), ideal, partial]))
    curves = np.log(np.hstack([gains, admittances]))
    learned, tested = np.split(directions(curves[1:] - curves[0]), [len(names)])
    classifier = WinnerClassifier(standardise=False).fit(learned, names)
    found = classifier.predict(tested)
    right, resistors = found == names[states], np.isin(states, (0, 2))
    bench.exactly("ideal shorts and opens recognised", 8, int((classifier.predict(learned) == names).sum()))
    bench.exactly("resistors at 10% taken for shorts", int(resistors.sum()), int(right[resistors].sum()))
    bench.exactly("partial faults recognised", len(right), int(right.sum()))
    *panels, confusion = bench.axes(3)
    for axes, values, label in zip(panels, (gains, admittances), ("gain", "input admittance, S"), strict=True):
        axes.loglog(FREQUENCIES_HZ, values[1:9].T, label=list(names), linewidth=1)
        axes.loglog(FREQUENCIES_HZ, values[0], "k--", label="healthy")
        axes.set_xticks([200, 1000, 5000], ["200", "1,000", "5,000"])
        axes.minorticks_off()
        axes.set(xlabel="frequency, Hz", ylabel=label)
    bench.figure.legend(*panels[0].get_legend_handles_labels(), loc="outside left center")
    _draw_confusion(confusion, names[states], found, list(names))


@experiment("exp-8.5.2-ladder", "Faults in a ladder network")
def ladder(bench: Bench) -> None:
    """Shunts of 1 kilohm and series parts of 330 ohms in ngspice, fed by a current. Each difference is first divided by
    its node's healthy voltage. One fault of each part is learned, and a tested one is 50% up or down.
    """
    rng, names, parts = np.random.default_rng(0), np.array(list(LADDER)), np.arange(200) % len(LADDER)
    # A shunt that is shorted, or a series part that is open.
    gross = _faulty(9, parts[:108], np.where(parts[:108] % 2, 100, 0.01), 0.2, rng)
    tests = {share: _faulty(9, parts, rng.choice([0.5, 1.5], 200), share, rng) for share in (0.01, 0.1)}
    groups = [np.ones((1, 9)), _faulty(9, parts[:9], np.full(9, 0.5), 0.0, rng), gross, *tests.values()]
    (nominal,), learned, spread, *tested = np.split(
        ladder_volts(np.vstack(groups)), np.cumsum([*map(len, groups[:-1])])
    )
    locator = FaultLocator(nominal, prescale=lambda differences: differences / nominal).fit(learned, names)
    points = sammon(locator.signatures(spread)).points
    together = np.mean(parts[cdist(points, points).argsort(axis=1)[:, 1]] == parts[:108])
    bench.claim(
        "20% tolerance, shorts and opens: projected points beside one of their kind",
        "a cluster for each part",
        f"{together:.0%}",
        together > 0.9,
    )
    close, found = (locator.predict(volts) for volts in tested)
    errors, fewer = (int((answers != names[parts]).sum()) for answers in (found, close))
    bench.claim("errors in 200 tests at 10% tolerance", 1, f"{errors} ({fewer} at 1% tolerance)", errors <= 3)
    projection, confusion = bench.axes(2)
    draw_points(projection, points, names[parts[:108]], 14)
    projection.set_title("signatures, 20% tolerance")
    bench.figure.legend(loc="outside left center")
    _draw_confusion(confusion, names[parts], found, list(names))
    confusion.set_title("200 tests, 10% tolerance")
