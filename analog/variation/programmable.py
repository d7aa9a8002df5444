"""A programmable analog chip, after Intel's ETANN, with the errors that it was made with."""

from collections.abc import Sequence
from typing import Self

import numpy as np

from neurosil.core.errors import InputError
from neurosil.core.records import Floats, Record

NEURONS, WEIGHT_BITS = 64, 6
#: Each neuron has a bias, a synapse in the input array for each input, and one in the second array.
_SYNAPSES = 1 + 2 * NEURONS


class ProgrammableChip(Record):
    """64 tanh neurons behind two 64 x 64 arrays of stored weights. It is a model in NumPy, not a netlist.

    One layer may take 128 inputs, through both arrays. With two layers, the second array feeds the first layer's
    outputs back to the neurons that are left. A layer is a matrix with its bias in column 0.
    """

    #: What each synapse multiplies its stored weight by, and what each neuron adds to its sum.
    gains: Floats
    offsets: Floats
    largest_weight: float = 2.5

    @classmethod
    def drawn(cls, mismatch: float, offset: float = 0.0, seed: int = 0) -> Self:
        """`mismatch` is in percent, and `offset` in units of a neuron's sum. Both are standard deviations."""
        rng = np.random.default_rng(seed)
        gains = np.exp(mismatch / 100 * rng.normal(size=(NEURONS, _SYNAPSES)))
        return cls(gains=gains, offsets=offset * rng.normal(size=NEURONS))

    def real_layers(self, layers: Sequence[Floats]) -> list[Floats]:
        """The weights that act when these are programmed."""
        inputs, neurons = layers[0].shape[1] - 1, sum(map(len, layers))
        if len(layers) > 2 or neurons > NEURONS or inputs > 2 * NEURONS // len(layers):
            raise InputError(
                f"The chip has {NEURONS} neurons, in one layer of {2 * NEURONS} inputs or in two layers of {NEURONS} "
                f"inputs. This network has {neurons} neurons in {len(layers)} layer(s), and {inputs} inputs."
            )
        step, real, first = self.largest_weight / (2 ** (WEIGHT_BITS - 1) - 1), [], 0
        for array, layer in enumerate(layers):
            rows, columns = slice(first, first + len(layer)), [0, *(array * NEURONS + np.arange(1, layer.shape[1]))]
            stored = step * np.round(layer.clip(-self.largest_weight, self.largest_weight) / step)
            real.append(stored * self.gains[rows, columns])
            real[-1][:, 0] += self.offsets[rows]
            first += len(layer)
        return real

    def run(self, layers: Sequence[Floats], rows: Floats) -> list[Floats]:
        """Program the chip, and read each layer's outputs for each row."""
        outputs = [rows]
        for layer in self.real_layers(layers):
            outputs.append(np.tanh(outputs[-1] @ layer[:, 1:].T + layer[:, 0]))
        return outputs[1:]
