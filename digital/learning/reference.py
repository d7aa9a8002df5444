"""The bit-true reference of a learning machine. It knows nothing of lanes, addresses or clocks."""

from collections import Counter
from collections.abc import Sequence

import numpy as np

from neurosil.core.records import Ints
from neurosil.digital.learning.machine import Command, Machine, Op, Step
from neurosil.digital.reference import finish_codes


class Reference:
    """A chip just after power-up. Its weights last from one command to the next."""

    def __init__(self, machine: Machine) -> None:
        self.machine, self.winner = machine, 0
        self.weights = {matrix: matrix.start.copy() for matrix in machine.matrices}
        self.vectors = {v: np.array([0] * v.size + list(v.tail), np.int64) for v in machine.vectors}
        #: For each vector or matrix, the steps that left one of its words at an end of the range.
        self.saturated = Counter[str]()

    def answer(self, packet: Sequence[int]) -> list[int]:
        """`packet` is one or more commands, each followed by its words."""
        words, answer = np.array(packet, np.int64), list[int]()
        while len(words):
            command, words = Command(int(words[0]) & 3), words[1:]
            for step in self.machine.programs[command]:
                if step.op in (Op.RECEIVE, Op.LOAD):
                    place = self._port(step)
                    place[...], words = words[: place.size].reshape(place.shape), words[place.size :]
                elif step.op in (Op.SEND, Op.READ):
                    answer += self._port(step).ravel().tolist()
                elif step.op == Op.UPDATE:
                    self._update(step)
                else:
                    self._compute(step)
        return answer

    def _port(self, step: Step) -> Ints:
        vector = step.x if step.out is None else step.out
        return self._rows(step) if vector is None else self.vectors[vector][: step.columns]

    def _rows(self, step: Step) -> Ints:
        assert step.matrix
        weights = self.weights[step.matrix]
        return weights[self.winner : self.winner + 1] if step.at_winner else weights

    def _update(self, step: Step) -> None:
        """The change is exact until it is rounded, once, to the weight's last bit."""
        assert step.matrix and step.a and step.x
        weights, values, drop = self._rows(step), self.machine.values, self.machine.gains.frac_bits
        change = self.vectors[step.a][:, np.newaxis] * self.vectors[step.x]
        if step.b:
            change -= self.vectors[step.b][:, np.newaxis] * weights
        weights += (change + (1 << drop - 1)) >> drop
        if weights.min() < values.low or weights.max() > values.high:
            self.saturated[step.matrix.name] += 1
            weights.clip(values.low, values.high, out=weights)

    def _sums(self, step: Step) -> Ints:
        if step.op == Op.BACK:
            assert step.a
            return np.asarray(self.vectors[step.a] @ self._rows(step)[:, : step.columns])
        assert step.x
        x = self.vectors[step.x]
        if step.op == Op.DOT:
            return np.asarray(self._rows(step) @ x)
        if step.op == Op.DISTANCE:
            squares: Ints = np.square(x - self._rows(step)).sum(axis=1)
            self.winner = int(squares.argmin())
            return squares
        assert step.a
        a, x = self.vectors[step.a][: step.columns], x[: step.columns]
        return a * x if step.op == Op.MULTIPLY else a - x

    def _compute(self, step: Step) -> None:
        sums = self._sums(step)
        if step.out and step.finish:
            self.vectors[step.out][: step.out.size] = codes = finish_codes(sums, step.finish)
            if step.finish.table is None and (codes.min() == step.finish.low or codes.max() == step.finish.high):
                self.saturated[step.out.name] += 1
