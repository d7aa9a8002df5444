"""A weight matrix as crossbar tiles, between converters."""

from collections.abc import Sequence

import numpy as np
import scipy

from neurosil.analog.circuits.crossbar import CrossbarSettings
from neurosil.analog.circuits.network.builder import Builder, Wire, nodes, scales
from neurosil.analog.circuits.network.stages import Tile
from neurosil.analog.devices import as_printed
from neurosil.core.records import Floats

_TILE, _WIRE_OHM, _CONVERTER_BITS = 32, 1.0, 10
_LEAST_S, _MOST_S = 1e-6, 2e-5


def tiled_sums(
    builder: Builder, settings: CrossbarSettings, name: str, wires: Sequence[Wire], weights: Floats, scale_v: float
) -> list[Wire]:
    """weights @ wires, of which the last is the reference. A weight is the difference of two cells on one row."""
    ideal, size = builder.devices.level == "ideal", settings.tile or _TILE
    wire_ohm = _WIRE_OHM * (not ideal) if settings.wire_ohm is None else settings.wire_ohm
    bits = settings.converter_bits or (None if ideal else _CONVERTER_BITS)

    def converted(label: str, signals: Sequence[Wire]) -> list[Wire]:
        if bits is None:
            return list(signals)
        signals = builder.rescaled(label, signals)
        reach = builder.devices.swing_v / signals[0].scale_v
        return builder.rounded(label, signals, reach / (2 ** (bits - 1) - 1), (-reach, reach), signals[0].scale_v)

    rows = [*converted(f"{name}_dac", wires[:-1]), wires[-1]]
    per_volt, columns, shares = (weights / scales(rows)).T, [], []
    for left in range(0, len(weights), size // 2):
        signs = []
        for top in range(0, len(rows), size):
            part = per_volt[top : top + size, left : left + size // 2]
            # Each neuron uses the cells' whole range, in each tile.
            largest = np.where(part.any(axis=0), np.abs(part).max(axis=0), np.abs(per_volt).max() or 1.0)
            siemens_per_unit = (_MOST_S - _LEAST_S) / largest
            pairs = np.stack([part, -part], axis=2).clip(0) * siemens_per_unit[:, np.newaxis] + _LEAST_S
            # No input can then drive a column's amplifier to a rail.
            feedback_ohm = as_printed(0.99 / pairs.sum(axis=0).max(axis=1))
            tile = Tile(
                **builder.common(f"{name}_tile", 2 * len(largest)),
                sources=nodes(rows[top : top + size]),
                cell_ohm=as_printed(1 / pairs.reshape(len(part), -1)),
                feedback_ohm=np.repeat(feedback_ohm, 2),
                row_ohm=wire_ohm,
                column_ohm=wire_ohm,
            )
            columns += builder.add(tile, np.repeat(feedback_ohm * siemens_per_unit, 2))
            signs.append(np.kron(np.diag(part.any(axis=0)), [-1.0, 1.0]))
        shares.append(np.hstack(signs))
    weights = scipy.linalg.block_diag(*shares)
    return converted(name, builder.sums(f"{name}_total" if bits else name, columns, weights, scale_v))
