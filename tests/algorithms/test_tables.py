import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import log_softmax
from sklearn.datasets import load_digits, make_blobs

from neurosil.algorithms import TableClassifier
from neurosil.algorithms.small.made_up import Neighbourhoods
from neurosil.algorithms.small.tables.sizing import grow, narrow, new_trainer, prune
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer

from support import chain

QUICK = {"sweeps": 6, "made_up_rows": 4000, "random_state": 0}


@pytest.mark.parametrize("inputs", [4, 6])
def test_it_finds_the_few_flags_that_decide_among_many(inputs):
    x = np.random.default_rng(0).integers(2, size=(1500, 20))
    y = np.where(x[:, 3], x[:, 7] | x[:, 11], x[:, 7] & x[:, 15])
    fitted = TableClassifier(3, table_inputs=inputs, **QUICK).fit(x[:1000], y[:1000])
    assert fitted.score(x[1000:], y[1000:]) == 1
    assert fitted.to_graph().nodes[1].entries.shape[1] == 2**inputs


def test_ten_classes_need_few_tables_and_the_graph_agrees():
    x, y = load_digits(return_X_y=True)
    fitted = TableClassifier(6, max_tables=50, sweeps=10, made_up_rows=25_000, random_state=0).fit(x[::2], y[::2])
    assert len(fitted.ballot_.tables_in_use) <= 50
    assert fitted.score(x[1::2], y[1::2]) > 0.9
    assert answer(fitted.to_graph(), x).winner.tolist() == fitted.predict(x).tolist()


@settings(max_examples=8)
@given(st.integers(0, 1000), st.integers(2, 5))
def test_a_sample_follows_every_change_and_foresees_the_loss(seed, classes):
    x, y = make_blobs(80, 4, centers=classes, cluster_std=4, random_state=seed)
    trainer = new_trainer(x, y, classes, np.random.default_rng(seed), 6, pool_rows=2000)
    grow(trainer, 7, 2)
    narrow(trainer, 3)
    prune(trainer, 4 * classes)
    ballot, sample = trainer.ballot, trainer.sample()
    for table in ballot.tables_in_use:
        sample.refit(table, 1)
    assert (sample.counts == ballot.counts(ballot.voters(sample.voters[: ballot.first_table]))).all()

    def losses():
        return -(sample.targets * log_softmax(sample.logits.astype(float), axis=0)).sum(axis=0) * sample.weights

    foreseen, before = sample.rise({1: np.int16(1)}), losses()
    sample.shift(1, np.int16(1))
    assert foreseen == pytest.approx(losses() - before, abs=1e-3 * float(np.abs(foreseen).max()))


def test_made_up_rows_keep_their_range_and_their_one_hot_codes():
    rng = np.random.default_rng(0)
    rows = np.hstack([rng.normal(size=(40, 2)), np.eye(3)[rng.integers(3, size=40)], np.full((40, 1), 5.0)])
    near = Neighbourhoods(rows, np.r_[np.arange(39) % 2, 2], rng)
    made, origins = near.draw(500, rng, first=30)
    assert (made[:, 2:5].sum(axis=1) == 1).all() and np.isin(made[:, 2:], (0, 1, 5)).all()
    assert (made >= rows.min(axis=0) - 1e-6).all() and (made <= rows.max(axis=0) + 1e-6).all()
    assert set(near.kept[origins]) == set(range(30, 40)) and len(np.unique(made[:, 0])) > 400


@pytest.mark.parametrize(
    "setting", [{"table_inputs": 5}, {"tables_per_class": 64}, {"max_tables": 0}, {"code_bits": 9}]
)
def test_a_bad_setting_is_named(setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        TableClassifier(**setting).fit([[0.0], [1.0]], [0, 1])


@pytest.mark.parametrize(
    ("frac_bits", "change", "problem"),
    [(1, {}, "whole numbers"), (0, {"elements": [[2]]}, "outside"), (0, {"entries": [[0, 2]]}, "a 0 or a 1")],
)
def test_a_table_that_makes_no_sense_is_refused(frac_bits, change, problem):
    table = {"elements": [[1]], "bits": [[0]], "entries": [[0, 1]], **change}
    with pytest.raises(ValueError, match=problem):
        chain(2, (ops.Round, {"frac_bits": frac_bits, "low": 0, "high": 3}), (ops.Lookup, table))
