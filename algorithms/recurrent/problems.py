"""Problems as networks that relax to the answer. Each builder gives a graph with a `Relax`; `solve` runs one."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from neurosil.algorithms.recurrent.continuous import ContinuousNetwork, driven_graph
from neurosil.algorithms.settings import check_count
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.evaluate import answer
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

MAX_CITIES = 40


def solve(graph: Graph, inputs: ArrayLike) -> Floats:
    """The outputs for one vector, or for each row."""
    outputs = answer(graph, np.atleast_2d(np.asarray(inputs))).values
    return outputs if np.ndim(inputs) == 2 else outputs[0]


def converter_network(bits: int = 4) -> tuple[ContinuousNetwork, Floats]:
    """Tank and Hopfield's A/D converter for the cost (x - sum 2**i V_i)**2 / 2: W_ij = -2**(i+j) and
    b_i = 2**i x - 2**(2i-1). Returns the network at x = 0, and the column that x drives it through.
    """
    check_count("bits", bits)
    values: Floats = np.exp2(np.arange(bits, dtype=float))
    return ContinuousNetwork.minimising(np.outer(values, values), np.zeros(bits), gain=10), values[:, np.newaxis]


def converter(bits: int = 4) -> Graph:
    """From x to its bits, the least significant first. Each conversion starts from rest, or the last code would stick.

    With more than four bits some inputs end in a local minimum, one code off.
    """
    network, drive = converter_network(bits)
    return network.to_graph(20, drive)


def salesman_network(
    distances: Floats, a: float = 500, c: float = 200, d: float = 500, surplus: float = 1.5, gain: float = 50
) -> ContinuousNetwork:
    """Hopfield and Tank's network, with their constants for cities in the unit square. V_Xi puts city X at step i:

    W = -a [same city, other step] - a [same step, other city] - c - d d_XY [adjacent steps];   b = c surplus n
    """
    n, eye = len(distances), np.eye(len(distances))
    adjacent = np.roll(eye, 1, axis=0) + np.roll(eye, -1, axis=0)
    weights = -a * (np.kron(eye, 1 - eye) + np.kron(1 - eye, eye)) - c - d * np.kron(distances, adjacent)
    return ContinuousNetwork(weights, np.full(n * n, c * surplus * n), gain, unipolar=True)


def _tour_network(distances: Floats) -> ContinuousNetwork:
    """The same wiring with no global term, a little self-inhibition, and a gain just high enough to reach a corner.

    That is far less stiff than the book's constants, and few runs end invalid.
    """
    n, eye = len(distances), np.eye(len(distances))
    relative = distances / (distances.sum() / (n * n - n) or 1.0)
    # Every tour enters and leaves each city once, so a city's remoteness can be taken off its edges without changing
    # which tour is best. Left on, it makes the network drop that city.
    remoteness = (relative.sum(axis=1) - (n - 1)) / (n - 2)
    network = salesman_network((relative - remoteness[:, np.newaxis] - remoteness) * (1 - eye), a=1.0, c=0.0, d=0.4)
    gain = max(3.0, 1.5 + 0.15 * n)
    return ContinuousNetwork(network.weights - 0.6 * np.eye(n * n), np.full(n * n, 1.5), gain, unipolar=True)


@dataclass(frozen=True)
class Tours:
    #: The shortest valid tour and its length; None and infinity if no run was valid. No tour is ever repaired.
    best: Ints | None
    length: float
    valid_share: float


def salesman(distances: ArrayLike, network: ContinuousNetwork | None = None, duration: float = 30.0) -> Graph:
    """From the starting u to V, city after city."""
    table = np.asarray(distances, float)
    if table.ndim != 2 or not 3 <= len(table) == table.shape[1] <= MAX_CITIES:
        raise InputError(f"The distances must be a square table of 3 to {MAX_CITIES} cities, not {table.shape}.")
    if not (np.isfinite(table).all() and np.allclose(table, table.T)) or table.min() < 0 or table.diagonal().any():
        raise InputError("The distances must be finite, symmetric, not negative, and zero from a city to itself.")
    return (network or _tour_network(table)).to_graph(duration)


def find_tour(
    distances: ArrayLike,
    restarts: int = 200,
    seed: int = 0,
    network: ContinuousNetwork | None = None,
    duration: float = 30.0,
) -> Tours:
    """Run `salesman` from V = 1/n plus noise. A run is valid if its outputs over one half form a permutation."""
    check_count("restarts", restarts)
    table, graph = np.asarray(distances, float), salesman(distances, network, duration)
    n, gain = len(table), (network or _tour_network(table)).gain
    starts = (np.arctanh(2 / n - 1) + np.random.default_rng(seed).normal(0, 0.5, (restarts, n * n))) / gain
    on = solve(graph, starts).reshape(-1, n, n) > 0.5
    tours = on[(on.sum(axis=1) == 1).all(axis=1) & (on.sum(axis=2) == 1).all(axis=1)].argmax(axis=1)
    lengths = table[tours, np.roll(tours, 1, axis=1)].sum(axis=1)
    return Tours(
        tours[lengths.argmin()] if len(tours) else None, float(lengths.min(initial=np.inf)), len(tours) / restarts
    )


def bipartition_network(adjacency: ArrayLike, mu: float = 0.5, gain: float = 1.0) -> ContinuousNetwork:
    """W_ij = a_ij - 2 mu off the diagonal, so that on signs s, E = 2 cut + mu (sum s)**2 + a constant."""
    weights = np.asarray(adjacency, float) - 2 * mu
    np.fill_diagonal(weights, 0)
    return ContinuousNetwork(weights, np.zeros(len(weights)), gain)


def find_bipartition(adjacency: ArrayLike, restarts: int = 50, seed: int = 0) -> Ints | None:
    """The signs of the equal halves with the fewest cut edges that any run found; None if none was balanced.

    A small mu leaves the edges most say, so it is doubled only until some run is balanced.
    """
    edges, rng = np.asarray(adjacency, float), np.random.default_rng(seed)
    if edges.ndim != 2 or len(edges) != edges.shape[1] or not np.allclose(edges, edges.T):
        raise InputError("The adjacency matrix must be square and symmetric.")
    for mu in 0.25 * 2 ** np.arange(5.0):
        network = bipartition_network(edges / (np.abs(edges).max() or 1.0), mu)
        signs = np.where(solve(network.to_graph(), rng.normal(0, 0.1, (restarts, len(edges)))) > 0, 1, -1)
        if len(balanced := signs[np.abs(signs.sum(axis=1)) <= 1]):
            return balanced[network.energy(balanced.astype(float), high_gain=True).argmin()]
    return None


def programme(
    a: ArrayLike, b: ArrayLike, h: ArrayLike | None = None, mu: float = 100.0, duration: float = 20.0
) -> Graph:
    """From c to the v that minimises v'Hv / 2 + c'v subject to A v <= b; with no H it is a linear programme.

        tau dv/dt = -(H v + c) - mu A' max(0, A v - b)

    The constraints are missed by about 1 / mu. v moves at the speed |c|, so a distant answer needs a longer `duration`.
    """
    rows, n = np.atleast_2d(np.asarray(a, float)), np.shape(a)[-1]
    front: list[ops.Node] = [
        ops.Affine(name="excess", inputs=("state",), weights=rows, bias=-np.asarray(b, float)),
        ops.Map(name="violation", inputs=("excess",), function="relu"),
        ops.Take(name="signals", inputs=("state", "violation")),
    ]
    curvature = np.zeros((n, n)) if h is None else np.asarray(h, float)
    # The first block gives back the leak of the Relax, which makes it an integrator.
    blocks: list[Floats] = [np.eye(n) - curvature, -mu * rows.T, -np.eye(n)]
    return driven_graph(front, np.hstack(blocks), np.zeros(n), duration, [], n)


def minimax(
    terms: list[tuple[ArrayLike, ArrayLike]], mu: float = 100.0, duration: float = 20.0
) -> tuple[Graph, Floats]:
    """Minimise a sum of terms max_i (a_i'v + b_i), each given as (a, b), with a bound z on each.

    Returns the `programme` and its input. The outputs are v, then the terms' values z.
    """
    slopes = [np.atleast_2d(np.asarray(a, float)) for a, _ in terms]
    bounds = np.repeat(np.eye(len(terms)), [len(a) for a in slopes], axis=0)
    graph = programme(
        np.hstack([np.vstack(slopes), -bounds]), -np.concatenate([b for _, b in terms]), None, mu, duration
    )
    return graph, np.repeat([0.0, 1.0], [slopes[0].shape[1], len(terms)])


def decomposition(basis: ArrayLike) -> Graph:
    """From a signal x to the v that minimises |x - B v|**2: tau dv/dt = B'x - B'B v.

    It runs for as long as its slowest mode needs.
    """
    columns = np.asarray(basis, float)
    gram = columns.T @ columns
    least, most = np.linalg.eigvalsh(gram)[[0, -1]]
    if not least > most / 500:
        raise InputError("The basis is too near to dependent: the network would take over 10,000 time constants.")
    return driven_graph(
        [], np.hstack([np.eye(len(gram)) - gram / most, columns.T / most]), np.zeros(len(gram)), 16 * most / least, []
    )


def fourier_basis(samples: int) -> Floats:
    """Columns whose coefficients are the real parts of the DFT, then the imaginary parts that are not always zero."""
    angles = 2 * np.pi * np.outer(np.arange(samples), np.arange(samples // 2 + 1)) / samples
    waves = np.hstack([np.cos(angles), -np.sin(angles[:, 1 : (samples + 1) // 2])])
    return waves / np.square(waves).sum(axis=0)
