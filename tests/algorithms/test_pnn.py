import numpy as np
import pytest
from scipy.special import softmax
from sklearn.datasets import load_wine
from sklearn.neighbors import KernelDensity, KNeighborsClassifier

from neurosil.algorithms import PNNClassifier
from neurosil.core.evaluate import answer

from support import standardised

X, Y = standardised(load_wine)
NEW = X[::5] + np.random.default_rng(0).normal(size=X[::5].shape)


@pytest.mark.book("L11-pnn")
def test_probabilities_are_bayes_rule_on_kernel_densities():
    logs = [KernelDensity(bandwidth=1.3).fit(X[c == Y]).score_samples(NEW) + np.log((c == Y).sum()) for c in range(3)]
    np.testing.assert_allclose(
        PNNClassifier(1.3).fit(X, Y).predict_proba(NEW), softmax(np.transpose(logs), axis=1), atol=1e-9
    )


@pytest.mark.book("L11-pnn")
def test_the_limits_of_the_width_are_the_nearest_neighbour_and_the_class_frequencies():
    np.testing.assert_array_equal(
        PNNClassifier(1e-200).fit(X, Y).predict(NEW), KNeighborsClassifier(1).fit(X, Y).predict(NEW)
    )
    np.testing.assert_allclose(PNNClassifier(1e9).fit(X, Y).predict_proba(NEW[:1])[0], np.bincount(Y) / len(Y))


def test_the_graph_agrees_even_where_every_kernel_underflows():
    pnn, rows = PNNClassifier().fit(X, Y), np.vstack([NEW, 1000 * NEW])
    assert len(set(pnn.predict(1000 * NEW))) == 3
    np.testing.assert_array_equal(answer(pnn.to_graph(), rows).winner, pnn.predict(rows))
