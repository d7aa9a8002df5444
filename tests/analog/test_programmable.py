import numpy as np
import pytest
from sklearn.datasets import load_iris

from neurosil.algorithms import MLPClassifier
from neurosil.algorithms.feedforward.in_loop import train_in_loop
from neurosil.analog.variation.programmable import ProgrammableChip
from neurosil.core.errors import InputError

from support import standardised

pytestmark = pytest.mark.book("11.2.3-analog-chip")


def test_a_perfect_chip_is_near_float_and_training_in_the_loop_wins_back_a_bad_ones_loss():
    x, y = standardised(load_iris)
    trained = MLPClassifier(hidden=4, output="tanh", bounds=(-2.5, 2.5), weight_decay=0.1, standardise=False)
    network, targets = trained.fit(x[::2], y[::2]).network_, 2 * np.eye(3)[y[::2]] - 1

    def accuracy(chip, programmed):
        return np.mean(chip.run(programmed.layers(), x[1::2])[-1].argmax(axis=1) == y[1::2])

    exact = trained.score(x[1::2], y[1::2])
    assert accuracy(ProgrammableChip.drawn(0), network) >= exact - 0.02
    chips = [ProgrammableChip.drawn(40, offset=0.5, seed=seed) for seed in range(5)]
    assert np.mean([accuracy(chip, network) for chip in chips]) < exact - 0.08
    after = [accuracy(chip, train_in_loop(network, chip.run, x[::2], targets)) for chip in chips]
    assert np.mean(after) >= exact - 0.02


def test_weights_have_six_bits_and_one_layer_may_take_both_arrays():
    chip, wide = ProgrammableChip.drawn(0), np.linspace(-3, 3, 64 * 129).reshape(64, 129)
    np.testing.assert_allclose(np.unique(chip.real_layers([wide])[0]), np.arange(-31, 32) * 2.5 / 31)
    with pytest.raises(InputError, match="128 inputs"):
        chip.real_layers([wide[:8], np.ones((2, 9))])
