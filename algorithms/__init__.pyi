from .competitive.diagnosis import WinnerClassifier
from .competitive.estimators import KohonenMap, NeuralGas, VectorQuantiser
from .feedforward.cascade import CascadeClassifier, CascadeRegressor
from .feedforward.expansion import FunctionalLinkClassifier, FunctionalLinkRegressor, PaoExpansion
from .feedforward.mlp import MLPClassifier, MLPRegressor
from .feedforward.network import Network
from .feedforward.separation import SeparationClassifier
from .feedforward.sigma_pi import SigmaPiClassifier, SigmaPiRegressor
from .fuzzy.estimators import FuzzyClassifier, FuzzyRegressor
from .fuzzy.system import FuzzySystem
from .hebbian.delayed_separation import DelayedSeparation
from .hebbian.pca import HebbianPCA
from .hebbian.separation import BlindSeparation
from .radial.kernels import GRNNRegressor, PNNClassifier
from .radial.rbf import RBFClassifier, RBFRegressor
from .recurrent.bam import BAM
from .recurrent.hamming import Hamming
from .recurrent.hopfield import Hopfield
from .recurrent.pineda import PinedaClassifier, PinedaRegressor
from .recurrent.rcc import RCCClassifier, RCCRegressor
from .recurrent.realtime import ElmanClassifier, ElmanRegressor, RTRNClassifier, RTRNRegressor
from .rules.competitive import LVQClassifier
from .rules.local import Perceptron
from .small.tables.estimator import TableClassifier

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
