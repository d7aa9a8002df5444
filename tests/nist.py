"""NIST's nonlinear regression problems. Their models are typed here; starts, data and answers come from the files."""

import re

import numpy as np
from numpy import cos, exp, pi, sin

from neurosil.algorithms.optimise import LeastSquares


def _gauss(b, x):
    return (
        b[0] * exp(-b[1] * x) + b[2] * exp(-((x - b[3]) ** 2) / b[4] ** 2) + b[5] * exp(-((x - b[6]) ** 2) / b[7] ** 2)
    )


def _lanczos(b, x):
    return b[0] * exp(-b[1] * x) + b[2] * exp(-b[3] * x) + b[4] * exp(-b[5] * x)


def _cubics(b, x):
    return (b[0] + b[1] * x + b[2] * x**2 + b[3] * x**3) / (1 + b[4] * x + b[5] * x**2 + b[6] * x**3)


def _rise(b, x):
    return b[0] * (1 - exp(-b[1] * x))


def _enso(b, x):
    cycles = ((12, b[1], b[2]), (b[3], b[4], b[5]), (b[6], b[7], b[8]))
    return b[0] + sum(c * cos(2 * pi * x / period) + s * sin(2 * pi * x / period) for period, c, s in cycles)


MODELS = {
    "Bennett5": lambda b, x: b[0] * (b[1] + x) ** (-1 / b[2]),
    "BoxBOD": _rise,
    "Chwirut1": lambda b, x: exp(-b[0] * x) / (b[1] + b[2] * x),
    "ENSO": _enso,
    "Gauss1": _gauss,
    "Gauss3": _gauss,
    "Hahn1": _cubics,
    "Lanczos1": _lanczos,
    "Lanczos3": _lanczos,
    "MGH10": lambda b, x: b[0] * exp(b[1] / (x + b[2])),
    "MGH17": lambda b, x: b[0] + b[1] * exp(-x * b[3]) + b[2] * exp(-x * b[4]),
    "Misra1a": _rise,
    "Misra1b": lambda b, x: b[0] * (1 - (1 + b[1] * x / 2) ** -2),
    "Misra1c": lambda b, x: b[0] * (1 - (1 + 2 * b[1] * x) ** -0.5),
    "Misra1d": lambda b, x: b[0] * b[1] * x / (1 + b[1] * x),
    "Nelson": lambda b, x1, x2: b[0] - b[1] * x1 * exp(-b[2] * x2),
    "Rat42": lambda b, x: b[0] / (1 + exp(b[1] - b[2] * x)),
    "Thurber": _cubics,
}


def problem(path):
    """The objective, the two starts and the certified parameters."""
    table = np.array(re.findall(r"b\d+ =\s+(\S+)\s+(\S+)\s+(\S+)", path.read_text()), float).T
    (y, *x), model = np.loadtxt(path, skiprows=60).T, MODELS[path.stem]
    y = np.log(y) if path.stem == "Nelson" else y

    def jacobian(b):  # a complex step is exact to rounding
        return np.column_stack([model(b + 1e-100j * unit, *x).imag * 1e100 for unit in np.eye(len(b))])

    return LeastSquares(lambda b: model(b, *x) - y, jacobian), table[:2], table[2]
