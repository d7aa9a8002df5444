"""The float reference: estimators that know their mathematics and their graph, and nothing about hardware."""

from neurosil.algorithms.feedforward.cascade import CascadeClassifier, CascadeRegressor
from neurosil.algorithms.feedforward.expansion import FunctionalLinkClassifier, FunctionalLinkRegressor, PaoExpansion
from neurosil.algorithms.feedforward.mlp import MLPClassifier, MLPRegressor
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.separation import SeparationClassifier
from neurosil.algorithms.feedforward.sigma_pi import SigmaPiClassifier, SigmaPiRegressor
from neurosil.algorithms.radial.pnn import PNNClassifier
from neurosil.algorithms.recurrent.hopfield import Hopfield
from neurosil.algorithms.rules.competitive import LVQClassifier
from neurosil.algorithms.rules.local import Perceptron

__all__ = [
    "CascadeClassifier", "CascadeRegressor", "FunctionalLinkClassifier", "FunctionalLinkRegressor", "Hopfield",
    "LVQClassifier", "MLPClassifier", "MLPRegressor", "Network", "PNNClassifier", "PaoExpansion", "Perceptron",
    "SeparationClassifier", "SigmaPiClassifier", "SigmaPiRegressor",
]  # fmt: skip
