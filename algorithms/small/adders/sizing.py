"""Choosing the step and the width of each signal."""

from dataclasses import dataclass, replace

import numpy as np

from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.small.adders.digits import Grid, best_rounding
from neurosil.algorithms.small.adders.fitting import Sensitivities, sensitivities
from neurosil.algorithms.small.adders.practice import Practice
from neurosil.algorithms.small.adders.prices import ENTRIES_PER_LUT, best_step
from neurosil.core.records import Floats, Ints

MOST_BITS = 16
#: No sum is so fine that its weights outgrow a word, and no table has more than so many entries.
_MOST_SUM_LEVELS, _MOST_ENTRIES = 2.0**20, 2.0**11
_SCALES_TRIED = 24
#: A curve is as good as level outside a span this wide.
_CURVE_SPAN = 8.0
#: The LUTs of one more bit: for each weight that reads an input, and for a table's words.
_READER_LUTS, _TABLE_LUTS = 1.0, 7.0


@dataclass(frozen=True)
class Columns:
    """A practice input x has the code floor((x - starts) / steps), held within its bits.

    All columns reach the circuit in one format, which spans `span` from `low`. A code is its top bits.
    """

    starts: Floats
    steps: Floats
    bits: Ints
    low: float
    span: float

    def codes(self, x: Floats, j: int) -> Floats:
        return np.asarray(np.clip(np.floor((x - self.starts[j]) / self.steps[j] + 1e-9), 0, 2 ** self.bits[j] - 1))


@dataclass(frozen=True)
class Sizes:
    columns: Columns
    #: For each layer, the step of each sum. For each hidden one, the low bits that its activation does not read, and
    #: the step of its outputs.
    units: list[Floats]
    drops: list[Ints]
    steps: list[Floats]
    grid: Grid


def sized(network: Network, practice: Practice, price: float) -> tuple[Sizes, Network, Practice]:
    """The sizes; the network with the weights fixed that they make exact; and the inputs as the circuit sees them."""
    felt, signals = sensitivities(network, practice), network.forward(practice.x)
    units = [
        np.maximum(best_step(price, each), np.abs(u).max(axis=1) / _MOST_SUM_LEVELS)
        for each, u in zip(felt.sums, signals.sums, strict=True)
    ]
    if practice.classifies:  # scores are compared, so they share a step
        units[-1] = np.full(len(units[-1]), np.mean(units[-1] ** -2.0) ** -0.5)
    columns = _covering_columns(network, practice, price, felt)
    if practice.classifies:
        columns, network, practice = _fitted_columns(columns, network, practice, price, units[0])
    grid, drops, steps = Grid(np.ones(len(network.weights)), np.ones(len(network.weights))), [], []
    step, bits = columns.steps, columns.bits.astype(float)
    for layer, matrix in enumerate(network.layers()):
        if not practice.classifies:
            stiffness = np.outer(felt.sums[layer], signals.inputs[layer].var(axis=1)) / (2 * price)
            units[layer] = _luckiest_units(units[layer], matrix[:, 1:], step, bits, stiffness)
        network.layers(grid.ones)[layer][:, 1:] = units[layer][:, np.newaxis] / step
        network.layers(grid.bits)[layer][:, 1:] = bits
        if layer < len(units) - 1:
            readers = np.count_nonzero(network.layers()[layer + 1][:, 1:], axis=0)
            if network.activations[layer].function == "relu":
                fine = best_step(price, felt.inputs[layer + 1], 1 + readers / 2)
                drops.append(np.log2(fine / units[layer]).round().clip(0, MOST_BITS).astype(np.int64))
                step = np.ldexp(units[layer], drops[-1])
            else:
                spans = np.minimum(np.ptp(signals.sums[layer], axis=1), _CURVE_SPAN)
                drops.append(_table_drops(units[layer], spans, felt.sums[layer] / price))
                fine = best_step(price, felt.inputs[layer + 1], _TABLE_LUTS + readers)
                step = np.exp2(np.log2(fine).round().clip(-MOST_BITS, 0))
            steps.append(step)
            bits = np.ceil(np.log2(np.ptp(signals.outputs[layer + 1], axis=1) / step + 1)).clip(1, MOST_BITS)
    return Sizes(columns, units, drops, steps, grid), network, practice


def _table_drops(units: Floats, spans: Floats, stiffness: Floats) -> Ints:
    steps = np.outer(np.exp2(np.arange(MOST_BITS)), units)
    luts = spans / steps / ENTRIES_PER_LUT + np.log2(1 + spans / steps) + stiffness * steps**2 / 24
    return np.asarray(np.where(spans / steps <= _MOST_ENTRIES, luts, np.inf).argmin(axis=0))


def _luckiest_units(units: Floats, weights: Floats, steps: Floats, bits: Floats, stiffness: Floats) -> Floats:
    """A sum's scale is free, so take the one nearby at which its weights need the fewest digits."""
    chosen = units.copy()
    for i, row in enumerate(weights * steps):
        exact = np.abs(row[row != 0][:_SCALES_TRIED]) / units[i]
        exponents = np.concatenate([np.log2(exact), np.arange(_SCALES_TRIED) / _SCALES_TRIED])
        tried = units[i] * np.exp2(exponents - exponents.round())[:, np.newaxis]
        stiff = stiffness[i] * np.square(tried / steps)
        luts = best_rounding((row / tried).ravel(), np.tile(bits, len(tried)), stiff.ravel())[1].reshape(len(tried), -1)
        # That count takes a finer step's wider adders, but not the noise which it saves.
        noise = np.count_nonzero(row) * np.square(tried[:, 0] / units[i])
        chosen[i] = tried[(luts.sum(axis=1) + noise).argmin(), 0]
    return chosen


def _covering_columns(network: Network, practice: Practice, price: float, felt: Sensitivities) -> Columns:
    """Each column over its whole range. One that may not be scaled has the shared format's range instead."""
    (least, greatest), fixed = practice.ends, ~practice.scalable
    given = practice.x[fixed] * practice.spreads[fixed, np.newaxis] + practice.centres[fixed, np.newaxis]
    reach = 2.0 ** (np.floor(np.log2(np.abs(given).max(initial=1e-3 if given.size else 1.0) + 1e-9)) + 1)
    low, span = (-reach, 2 * reach) if given.min(initial=0.0) < -1e-9 else (0.0, reach)
    ranges = np.where(greatest > least, greatest - least, 1.0)
    spans = np.where(fixed, span / practice.spreads, np.where(practice.two_valued, 2 * ranges, ranges))
    readers = np.count_nonzero(network.layers()[0][:, 1:], axis=0)
    fine = best_step(price, felt.inputs[0], np.maximum(_READER_LUTS * readers, 1))
    bits = np.log2(spans / fine).round().clip(1, MOST_BITS).astype(np.int64)
    bits[practice.two_valued & ~fixed] = 1
    for j, values in zip(np.flatnonzero(fixed), (given - low) / span, strict=True):
        whole = (b for b in range(1, MOST_BITS) if np.allclose(values * 2**b, (values * 2**b).round(), atol=1e-6))
        bits[j] = next(whole, bits[j])
    starts = np.where(fixed, (low - practice.centres) / practice.spreads, least - practice.two_valued * ranges / 2)
    return Columns(starts, np.ldexp(spans, -bits), bits, low, span)


def _fitted_columns(
    columns: Columns, network: Network, practice: Practice, price: float, units: Floats
) -> tuple[Columns, Network, Practice]:
    """Scale each column so that its greatest weight is a power of two, and keep just the range that decides a class."""
    x, weights, fixed = practice.x.copy(), network.layers()[0][:, 1:], network.fixed.copy()
    signals = network.forward(x)
    doubt = 1e-12 + sum(np.square(pick).sum(axis=0) for pick in practice.directions(signals.outputs[-1]))
    sums = signals.sums[0]

    def distance(first_sums: Floats) -> float:
        for activation, matrix in zip(network.activations, network.layers()[1:], strict=False):
            first_sums = matrix[:, 1:] @ activation(first_sums) + matrix[:, :1]
        return practice.distance(first_sums)

    for j in np.flatnonzero(weights.any(axis=0) & practice.scalable & ~practice.two_valued):
        pivot = int((np.abs(weights[:, j]) / units).argmax())
        exact, middle = float(units[pivot] / abs(weights[pivot, j])), float(np.average(x[j], weights=doubt))
        low, high, trials = float(x[j].min()), float(x[j].max()), []
        for step in (exact, 2 * exact):
            most = int(np.clip(np.ceil(np.log2((high - low) / step)), 1, MOST_BITS))
            for bits in range(max(1, most - 2), most + 1):
                width = step * 2**bits
                first, last = sorted((low, high - width))
                start = min(max(middle - width / 2, first), last)
                codes: Floats = np.floor((x[j] - start) / step)
                seen = start + step * (codes.clip(0, 2**bits - 1) + 0.5)
                luts = bits * np.count_nonzero(weights[:, j])
                moved = np.outer(weights[:, j], seen - x[j])
                trials.append((distance(sums + moved) + price * luts, start, step, bits, seen))
        _, columns.starts[j], columns.steps[j], columns.bits[j], seen = min(trials, key=lambda trial: trial[0])
        sums, x[j] = sums + np.outer(weights[:, j], seen - x[j]), seen
        fixed[network.links[0][pivot, 1 + j]] = True
    return columns, replace(network, fixed=fixed), replace(practice, x=x)
