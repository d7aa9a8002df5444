"""The float reference: estimators that know their mathematics and their graph, and nothing about hardware."""

from neurosil.algorithms.feedforward.mlp import MLPClassifier, MLPRegressor
from neurosil.algorithms.radial.pnn import PNNClassifier
from neurosil.algorithms.recurrent.hopfield import Hopfield

__all__ = ["Hopfield", "MLPClassifier", "MLPRegressor", "PNNClassifier"]
