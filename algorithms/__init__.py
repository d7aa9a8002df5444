"""The float reference: estimators that know their mathematics and their graph, and nothing about hardware."""

from neurosil.algorithms.competitive.diagnosis import WinnerClassifier
from neurosil.algorithms.competitive.estimators import KohonenMap, NeuralGas, VectorQuantiser
from neurosil.algorithms.feedforward.cascade import CascadeClassifier, CascadeRegressor
from neurosil.algorithms.feedforward.expansion import FunctionalLinkClassifier, FunctionalLinkRegressor, PaoExpansion
from neurosil.algorithms.feedforward.mlp import MLPClassifier, MLPRegressor
from neurosil.algorithms.feedforward.network import Network
from neurosil.algorithms.feedforward.separation import SeparationClassifier
from neurosil.algorithms.feedforward.sigma_pi import SigmaPiClassifier, SigmaPiRegressor
from neurosil.algorithms.fuzzy.estimators import FuzzyClassifier, FuzzyRegressor
from neurosil.algorithms.fuzzy.system import FuzzySystem
from neurosil.algorithms.hebbian.delayed_separation import DelayedSeparation
from neurosil.algorithms.hebbian.pca import HebbianPCA
from neurosil.algorithms.hebbian.separation import BlindSeparation
from neurosil.algorithms.radial.kernels import GRNNRegressor, PNNClassifier
from neurosil.algorithms.radial.rbf import RBFClassifier, RBFRegressor
from neurosil.algorithms.recurrent.bam import BAM
from neurosil.algorithms.recurrent.hamming import Hamming
from neurosil.algorithms.recurrent.hopfield import Hopfield
from neurosil.algorithms.recurrent.pineda import PinedaClassifier, PinedaRegressor
from neurosil.algorithms.recurrent.rcc import RCCClassifier, RCCRegressor
from neurosil.algorithms.recurrent.realtime import ElmanClassifier, ElmanRegressor, RTRNClassifier, RTRNRegressor
from neurosil.algorithms.rules.competitive import LVQClassifier
from neurosil.algorithms.rules.local import Perceptron
from neurosil.algorithms.small.tables.estimator import TableClassifier

__all__ = [
    "BAM",
    "BlindSeparation",
    "CascadeClassifier",
    "CascadeRegressor",
    "DelayedSeparation",
    "ElmanClassifier",
    "ElmanRegressor",
    "FunctionalLinkClassifier",
    "FunctionalLinkRegressor",
    "FuzzyClassifier",
    "FuzzyRegressor",
    "FuzzySystem",
    "GRNNRegressor",
    "Hamming",
    "HebbianPCA",
    "Hopfield",
    "KohonenMap",
    "LVQClassifier",
    "MLPClassifier",
    "MLPRegressor",
    "Network",
    "NeuralGas",
    "PNNClassifier",
    "PaoExpansion",
    "Perceptron",
    "PinedaClassifier",
    "PinedaRegressor",
    "RBFClassifier",
    "RBFRegressor",
    "RCCClassifier",
    "RCCRegressor",
    "RTRNClassifier",
    "RTRNRegressor",
    "SeparationClassifier",
    "SigmaPiClassifier",
    "SigmaPiRegressor",
    "TableClassifier",
    "VectorQuantiser",
    "WinnerClassifier",
]
