import numpy as np
import pytest
from sklearn.datasets import load_iris

from neurosil.algorithms import MLPClassifier
from neurosil.algorithms.feedforward.costs import Squared
from neurosil.algorithms.feedforward.mismatch import MismatchCost
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.penalties import WeightDecay
from neurosil.core.errors import InputError

from support import differences

RNG = np.random.default_rng(0)


def drawn(sizes, **options):
    blank = Network.layered(sizes, **options)
    return blank.with_parameters(RNG.normal(size=len(blank.weights)))


@pytest.mark.parametrize("options", [{}, {"shortcuts": True, "output": "sigmoid"}])
def test_the_gradient_is_that_of_the_cost(options):
    network = drawn((2, 3, 2, 2), **options).without([4])
    x, d = RNG.normal(size=(2, 9, 2))
    cost = MismatchCost(network, x, d, Squared(), [WeightDecay(0.1)], 0.2, dtype=float)
    np.testing.assert_allclose(
        cost.gradient(network.parameters), differences(cost.value, network.parameters), rtol=1e-5, atol=1e-6
    )


def test_a_linear_neurons_cost_is_the_sum_of_its_parts_variances():
    network, sigma = Network.layered((2, 1)).with_layers([[[0.5, -2.0, 3.0]]]), 0.02
    x = np.array([[1.0, 1.0]])
    # Three weights, the two resistors of the positive weight's inverter, and the feedback on the sum of 1.5.
    variance = sigma**2 * (0.5**2 + 2**2 + 3**2 + 2 * 3**2 + 1.5**2)
    cost = MismatchCost(network, x, network(x), Squared(), [], sigma)
    assert cost.value(network.parameters) == pytest.approx(variance / 2, rel=0.07)


@pytest.mark.parametrize("percent", [-1, 150, "much"])
def test_a_mismatch_that_is_no_percentage_is_refused(percent):
    with pytest.raises(InputError, match="mismatch"):
        MLPClassifier(mismatch=percent, weight_decay=1, max_iter=2).fit(*load_iris(return_X_y=True))
