"""Minimisers for any objective: one loop, and directions and step rules that combine freely."""

from neurosil.algorithms.optimise.directions import BFGS, DFP, ConjugateGradient, LimitedBFGS, Newton, Steepest
from neurosil.algorithms.optimise.global_search import anneal, jog, multistart
from neurosil.algorithms.optimise.line_search import BracketSearch, CubicSearch, ParabolaSearch
from neurosil.algorithms.optimise.loop import Result, Stop, gradient_flow, minimise
from neurosil.algorithms.optimise.marquardt import LevenbergMarquardt
from neurosil.algorithms.optimise.methods import METHODS, Descent, OnLine, ScaledConjugateGradient
from neurosil.algorithms.optimise.problem import Function, LeastSquares, Method, Objective
from neurosil.algorithms.optimise.rates import (
    AdaptiveRate,
    ConstantRate,
    DeltaBarDelta,
    DeltaDelta,
    Momentum,
    Quickprop,
    Rprop,
    SimpleQuickprop,
)

__all__ = [
    "BFGS", "DFP", "METHODS", "AdaptiveRate", "BracketSearch", "ConjugateGradient", "ConstantRate", "CubicSearch",
    "DeltaBarDelta", "DeltaDelta", "Descent", "Function", "LeastSquares", "LevenbergMarquardt", "LimitedBFGS", "Method",
    "Momentum", "Newton", "Objective", "OnLine", "ParabolaSearch", "Quickprop", "Result", "Rprop",
    "ScaledConjugateGradient", "SimpleQuickprop", "Steepest", "Stop", "anneal", "gradient_flow", "jog", "minimise",
    "multistart",
]  # fmt: skip
