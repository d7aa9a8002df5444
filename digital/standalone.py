"""The neuron and the array as blocks of their own: their settings, and what they must answer to a packet."""

import math
from functools import cached_property
from typing import Literal

import numpy as np
from pydantic import Field

from neurosil.core.functions import FUNCTIONS
from neurosil.core.records import Ints, Record
from neurosil.digital import finishes
from neurosil.digital.formats import MAX_BITS, Format, signed_bits
from neurosil.digital.network import Sums
from neurosil.digital.program import MAX_ARRAY_SIDE, ArrayShape, Combine, NeuronSize, Setting, Term
from neurosil.digital.reference import finish_codes


class NeuronBlock(Record):
    """Inputs and weights are signed fractions, from -1 to just under 1."""

    inputs: int = Field(default=16, ge=1, le=4096)
    bits: int = Field(default=8, ge=1, le=MAX_BITS)
    activation: Literal["linear", "step", "sign", "relu", "sigmoid", "tanh", "gaussian"] = "tanh"
    bias: float = Field(default=0.0, ge=-4096, le=4096)
    #: A linear or ReLU output saturates at 2**integer_bits.
    integer_bits: int = Field(default=2, ge=0, le=16)

    @property
    def operands(self) -> Format:
        return Format(bits=self.bits, frac_bits=self.bits - 1, signed=True)

    @property
    def bias_code(self) -> int:
        return math.floor(math.ldexp(self.bias, 2 * self.operands.frac_bits) + 0.5)

    @property
    def _sums(self) -> Sums:
        peak = self.inputs * self.operands.low**2 + abs(self.bias_code)
        return Sums("neuron", "terms", "affine", 2 * self.operands.frac_bits, -peak, peak, peak)

    @property
    def output(self) -> Format:
        function, top = FUNCTIONS[self.activation], 2.0**self.integer_bits
        least, greatest = function.limits or (0.0 if self.activation == "relu" else -top, top)
        if function.threshold:
            return Format.holding(int(least), 1, 0)
        signed = least < 0
        return Format(bits=self.bits, frac_bits=self.bits - signed - int(math.log2(greatest)), signed=signed)

    @cached_property
    def setting(self) -> Setting:
        function = FUNCTIONS[self.activation]
        if function.limits is None:
            finish = finishes.rounded_to(self._sums, self.output, rectifies=self.activation == "relu")
        elif function.threshold:
            finish = finishes.threshold(self.activation, self.output)
        else:
            finish = finishes.tabulated(
                self._sums, self.activation, 1.0, self.output, self.bits + finishes.EXTRA_INDEX_BITS
            )
        return Setting(self.activation, Term.PRODUCT, Combine.ADD, finish)

    @property
    def size(self) -> NeuronSize:
        return NeuronSize(
            self.bits, self.bits, signed_bits(self._sums.peak), signed_bits(self.output.low, self.output.high)
        )

    def answer(self, packet: Ints) -> Ints:
        """`packet` has a row of (input, weight) for each beat."""
        return finish_codes(np.array([[packet[:, 0] @ packet[:, 1] + self.bias_code]]), self.setting.finish)


class ArrayBlock(Record):
    rows: int = Field(default=8, ge=1, le=MAX_ARRAY_SIDE)
    columns: int = Field(default=8, ge=1, le=MAX_ARRAY_SIDE)
    bits: int = Field(default=8, ge=1, le=MAX_BITS)

    @property
    def shape(self) -> ArrayShape:
        return ArrayShape(self.rows, self.columns)

    @property
    def operands(self) -> Format:
        return Format(bits=self.bits, frac_bits=0, signed=True)

    @property
    def sums(self) -> Format:
        return Format.holding(-1, self.rows * self.operands.low**2, 0)

    def answer(self, packet: Ints) -> Ints:
        """`packet` has the rows of the weight matrix, then the vectors."""
        return np.asarray(packet[self.rows :, : self.rows] @ packet[: self.rows, : self.columns])
