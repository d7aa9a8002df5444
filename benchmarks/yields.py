"""Monte Carlo against ngspice and a SciPy loop, and what training for mismatch wins back.

python benchmarks/yields.py [hopfield] [robust] [--spice-chips N] [--data NAME|FILE ...] [--seeds N]
"""

import argparse
import os
import resource
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

os.environ["OPENBLAS_NUM_THREADS"] = "1"

import numpy as np
from scipy.integrate import solve_ivp
from sklearn import datasets

import neurosil
from neurosil.algorithms import Hopfield
from neurosil.analog import decks
from neurosil.analog.devices import conductances
from neurosil.analog.synthesis import synthesise
from neurosil.analog.variation.chips import Imperfections, Lot
from neurosil.analog.variation.trials import Study
from neurosil.flows.analog import AnalogDesign
from neurosil.flows.yields import Questions, study_of

NEURONS, PATTERNS, TRIALS = 64, 8, 1000


def processor_s():
    return time.process_time() + sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])


def timed(job):
    start = processor_s()
    result = job()
    return result, processor_s() - start


def marginal_study():
    """The first noisy probe that between a quarter and three quarters of the chips recall."""
    rng = np.random.default_rng(0)
    patterns = rng.choice([-1.0, 1.0], (PATTERNS, NEURONS))
    circuit = synthesise(Hopfield().fit(patterns).to_graph(), patterns, "rc")
    while True:
        probe = patterns[:1] * np.where(rng.permutation(NEURONS) < rng.integers(18, 28), -1, 1)
        lot = Lot(circuit, circuit.input_volts(probe), Imperfections(mismatch=5, offset=10))
        study = Study(lot, 60, lambda answer: float((answer.values != patterns[0]).any()), 0)
        if 0.25 < study.losses().mean() < 0.75:
            return replace(study, trials=TRIALS)


def by_scipy(chip, volts, method, lags):
    """One chip, at SciPy's default tolerances. Leaving the amplifiers' lag out is less exact, and much faster."""
    synapses, gain = conductances(chip.synapse_ohm), chip.amplifier_gain_per_v
    loading, switch = 1 / chip.leak_ohm + np.abs(synapses).sum(axis=1), 1 / chip.devices.switch_on_ohm
    weights, bias, decay = synapses / chip.node_f[:, None], chip.bias_a / chip.node_f, loading / chip.node_f
    offset, rate, u = chip.offset_v, 1 / chip.devices.lag_s, volts
    for _ in range(4):
        u = (switch * volts + synapses @ np.tanh(gain * (u + offset)) + chip.bias_a) / (switch + loading)

    def lagging(_, y):
        u, v = y[:NEURONS], y[NEURONS:]
        return np.concatenate([weights @ v + bias - decay * u, rate * (np.tanh(gain * (u + offset)) - v)])

    def instant(_, u):
        return weights @ np.tanh(gain * (u + offset)) + bias - decay * u

    start = np.concatenate([u, np.tanh(gain * (u + offset))]) if lags else u
    span = 0, chip.read_times()[-1] - chip.load_s
    return solve_ivp(lagging if lags else instant, span, start, method=method).y[:NEURONS, -1]


def hopfield(spice_chips):
    study = marginal_study()
    lot, volts = study.lot, study.lot.volts

    def verdict(nodes):
        return study.loss(lot.design.answer(nodes[None, None]))

    def scipy_loop(count, *how):
        return np.array([verdict(by_scipy(lot.chip(k), volts[0], *how)) for k in range(count)])

    losses, ours = min((timed(study.losses) for _ in range(3)), key=lambda run: run[1])
    peak_mb = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"twin: {TRIALS} trials in {ours:.2f} s, yield {1 - losses.mean():.1%}, peak memory {peak_mb:.0f} MB")
    for lags, label in ((True, "the same equations"), (False, "without the amplifiers' lag")):
        method = min(("RK23", "RK45", "LSODA"), key=lambda name: timed(lambda: scipy_loop(10, name, lags))[1])  # noqa: B023
        theirs, seconds = timed(lambda: scipy_loop(TRIALS, method, lags))  # noqa: B023
        same = np.mean(theirs == losses)
        print(f"SciPy loop, {method}, {label}: {seconds:.2f} s, {seconds / ours:.1f} times ours, {same:.1%} the same")

    same, seconds = 0, 0.0
    for k in range(spice_chips):
        deck = decks.write_deck(chip := lot.chip(k), volts)
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        same += verdict(decks.measure(chip, deck, volts).readings[0, -1]) == losses[k]
        seconds += sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before
        print(f"{same} of {k + 1}, {seconds:.0f} s", end="\r", file=sys.stderr)
    seconds *= TRIALS / spice_chips
    print(
        f"ngspice alone, scaled from {spice_chips} chips: {seconds:.0f} s, {seconds / ours:.0f} times ours, "
        f"{same} of {spice_chips} verdicts the same"
    )


def mean_accuracy(data, seed, folder, **settings):
    """A function from mismatch to the mean over 300 chips of the op-amp circuit, on the test rows."""
    neurosil.train(data, folder / "model.npz", seed=seed, settings=settings)
    neurosil.spice(folder / "model.npz", folder / "design", data=data, seed=seed)
    study, judge = study_of(AnalogDesign.read(folder / "design"), Questions(trials=300))
    designed = 100 * np.mean(judge.designed.winner == judge.truth)
    return lambda percent: designed - study.with_mismatch(percent).losses().mean()


def robust(names, seeds):
    print("data, seed: mismatch that costs 10 points; ordinary without and with it; retrained without and with it")
    for name in names:
        data, shares = name if Path(name).is_file() else getattr(datasets, f"load_{name}")(return_X_y=True), []
        for seed in range(seeds):
            with tempfile.TemporaryDirectory() as folder:
                ordinary = mean_accuracy(data, seed, Path(folder))
                percent = next((p for p in range(5, 101, 5) if ordinary(0) - ordinary(p) >= 10), None)
                if percent is None:
                    print(f"{name}, {seed}: no mismatch costs 10 points")
                    continue
                retrained = mean_accuracy(data, seed, Path(folder), mismatch=percent)
            figures = [accuracy(p) for accuracy in (ordinary, retrained) for p in (0, percent)]
            shares.append((figures[3] - figures[1]) / (figures[0] - figures[1]))
            print(f"{name}, {seed}: {percent}%;", *(f"{x:.1f}" for x in figures), f"wins back {shares[-1]:.0%}")
        if shares:
            print(f"{name}: wins back {np.mean(shares):.0%} on average", flush=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=["hopfield", "robust"])
    parser.add_argument("--spice-chips", type=int, default=300)
    parser.add_argument("--data", nargs="+", default=["iris", "wine", "breast_cancer", "digits"])
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    if "hopfield" in given.parts:
        hopfield(given.spice_chips)
    if "robust" in given.parts:
        robust(given.data, given.seeds)
