"""Voting truth tables as a classifier of their own."""

from typing import Any

import numpy as np

from neurosil.algorithms.settings import check_count
from neurosil.algorithms.small.tables.sizing import TABLES_TO_START, grow, narrow, new_trainer, prune, score_top
from neurosil.algorithms.supervised import Classifier, Patterns, generator, input_scaling_nodes
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.records import Floats

_MOST_CODE_BITS, _MOST_TABLES, _MOST_ROWS = 8, 10_000, 2_000_000
_ROWS_FOR_EACH_REAL, _FEWEST_ROWS, _USUAL_ROWS = 100, 3000, 120_000


class TableClassifier(Classifier):
    """Each class counts the votes of a few truth tables, which read single bits of the inputs. A table is one LUT.

    Each class starts with `tables_per_class` tables of `table_inputs` inputs: 6 or 4, as the FPGA's LUTs have.
    With `max_tables` the least useful are then pruned, and classes share those that are left. Columns are cut to codes
    of `code_bits`. Training makes `sweeps` passes over the tables, on `made_up_rows` rows that are like the real ones.
    """

    def __init__(
        self,
        tables_per_class: int | None = None,
        *,
        table_inputs: int = 6,
        max_tables: int | None = None,
        code_bits: int = 3,
        sweeps: int = 20,
        made_up_rows: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.tables_per_class, self.table_inputs, self.max_tables = tables_per_class, table_inputs, max_tables
        self.code_bits, self.sweeps, self.made_up_rows = code_bits, sweeps, made_up_rows
        self.random_state = random_state

    def scales_data(self) -> bool:
        return False

    def _check(self, each: int, classes: int, rows: int) -> None:
        for name, value, least, most in (
            ("tables_per_class", each, 1, min(63, max(1, _MOST_TABLES // classes))),
            ("max_tables", 1 if self.max_tables is None else self.max_tables, 1, np.inf),
            ("code_bits", self.code_bits, 1, _MOST_CODE_BITS),
            ("sweeps", self.sweeps, 1, np.inf),
            ("made_up_rows", rows, 100, _MOST_ROWS),
        ):
            check_count(name, value, least)
            if value > most:
                raise InputError(f"{name} must be at most {most:,}, not {value!r}.")

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        if self.table_inputs not in TABLES_TO_START:
            raise InputError(f"table_inputs must be 6 or 4, not {self.table_inputs!r}.")
        inputs, classes = int(self.table_inputs), d.shape[1]
        each = TABLES_TO_START[inputs] if self.tables_per_class is None else self.tables_per_class
        usual = min(max(_ROWS_FOR_EACH_REAL * len(x), _FEWEST_ROWS), _USUAL_ROWS)
        rows = usual if self.made_up_rows is None else self.made_up_rows
        self._check(each, classes, rows)
        rng = generator(self.random_state)
        trainer = new_trainer(x, d.argmax(axis=1), classes, rng, inputs, code_bits=self.code_bits, pool_rows=rows)
        self.ballot_ = ballot = trainer.ballot
        grow(trainer, each, self.sweeps)
        self.history_, self.stop_reason_, self.n_iter_ = trainer.history, "the sweeps are done", self.sweeps
        while True:
            narrow(trainer, score_top(ballot))
            trainer.sweep(-(-self.sweeps // 5))
            tables = len(ballot.tables_in_use)
            if tables <= (self.max_tables or tables):
                break
            prune(trainer, min(tables - (self.max_tables or 0), -(-tables // 6)))

    def _outputs(self, x: Floats) -> Floats:
        return self.ballot_.scores(self.ballot_.coding.wires(x)).T.astype(float)

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        coding = self.ballot_.coding
        scaling, source = input_scaling_nodes(gain * coding.gains, shift * coding.gains + coding.shifts)
        return scaling + self.ballot_.nodes(source)
