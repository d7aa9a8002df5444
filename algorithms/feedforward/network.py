"""The one feedforward network: any depth, an activation per layer, shortcut links, and absent, tied, fixed and bounded
weights."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosil.algorithms.feedforward.activations import Activation
from neurosil.algorithms.settings import check_count
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.graph import Graph
from neurosil.core.records import Floats, Ints

type Flags = NDArray[np.bool_]
MAX_WEIGHTS = 2_000_000


@dataclass(frozen=True)
class Signals:
    """A forward pass.

    Samples are columns: sums over a layer's few neurons then run along rows, which is much faster.
    """

    layers: list[Floats]
    #: What each layer reads; its sums u; and the outputs v, which start with the network's inputs.
    inputs: list[Floats]
    sums: list[Floats]
    outputs: list[Floats]

    def in_double(self, samples: slice) -> Signals:
        parts = (
            [array[:, samples].astype(float, copy=False) for array in part]
            for part in (self.inputs, self.sums, self.outputs)
        )
        return Signals([matrix.astype(float, copy=False) for matrix in self.layers], *parts)


@dataclass(frozen=True, eq=False)
class Network:
    """v(0) = x;  v(l) = f_l(W(l) [1; v(l-1)]), or with `shortcuts` f_l(W(l) [1; v(0); ...; v(l-1)]).

    It is immutable. `weights` holds every link, layer after layer and neuron after neuron, the bias first.
    Training moves the `parameters`: one for each group of tied links that are present and not fixed.
    """

    sizes: tuple[int, ...]
    activations: tuple[Activation, ...]
    shortcuts: bool
    weights: Floats
    #: An absent link has weight zero for good.
    present: Flags
    fixed: Flags
    #: Links with the same number here are tied.
    groups: Ints
    bounds: tuple[float, float] | None = None

    @classmethod
    def layered(
        cls,
        sizes: Sequence[int],
        activation: str | Activation | Sequence[str | Activation] = "tanh",
        output: str | Activation = "linear",
        *,
        shortcuts: bool = False,
    ) -> Self:
        """A fully connected network with zero weights.

        `sizes` starts with the inputs; `activation` is for the hidden layers.
        """
        for size in sizes:
            check_count("A layer's size", size)
        hidden = [activation] * (len(sizes) - 2) if isinstance(activation, str | Activation) else list(activation)
        if len(sizes) < 2 or len(hidden) != len(sizes) - 2:
            raise InputError(f"Layers of sizes {tuple(sizes)} cannot have {len(hidden)} hidden activation(s).")
        count = sum(size * (1 + sum(sizes[0 if shortcuts else k : k + 1])) for k, size in enumerate(sizes[1:]))
        if count > MAX_WEIGHTS:
            raise InputError(f"The network would have {count:,} weights; the limit is {MAX_WEIGHTS:,}.")
        activations = tuple(Activation.of(each) for each in [*hidden, output])
        return cls(
            tuple(sizes),
            activations,
            shortcuts,
            np.zeros(count),
            np.ones(count, bool),
            np.zeros(count, bool),
            np.arange(count),
        )

    # The layout.

    @cached_property
    def sources(self) -> list[dict[int, slice]]:
        """For each layer, the columns of its matrix that read each v(k)."""
        layout = []
        for layer in range(len(self.activations)):
            read = range(0 if self.shortcuts else layer, layer + 1)
            ends = 1 + np.cumsum([self.sizes[k] for k in read])
            layout.append({k: slice(int(end) - self.sizes[k], int(end)) for k, end in zip(read, ends, strict=True)})
        return layout

    @cached_property
    def _blocks(self) -> list[tuple[slice, int]]:
        ends = [
            0,
            *accumulate(
                n * read[layer].stop for layer, (n, read) in enumerate(zip(self.sizes[1:], self.sources, strict=True))
            ),
        ]
        return [(slice(*span), neurons) for span, neurons in zip(pairwise(ends), self.sizes[1:], strict=True)]

    def layers(self, flat: NDArray[Any] | None = None) -> list[NDArray[Any]]:
        """Each layer's matrix, as a view of `weights` or of any other array with an entry per link."""
        flat = self.weights if flat is None else flat
        return [flat[block].reshape(neurons, -1) for block, neurons in self._blocks]

    @cached_property
    def links(self) -> list[Ints]:
        """The place in `weights` of each entry of each layer's matrix."""
        return self.layers(np.arange(len(self.weights)))

    @cached_property
    def is_bias(self) -> Flags:
        return np.isin(np.arange(len(self.weights)), np.concatenate([links[:, 0] for links in self.links]))

    def link(self, layer: int, neuron: int, source: int) -> int:
        """The place of W[layer][neuron][source], all counted from 1; source 0 is the bias."""
        shape = self.links[layer - 1].shape if 1 <= layer <= len(self.links) else (0, 0)
        if not (1 <= neuron <= shape[0] and 0 <= source < shape[1]):
            raise InputError(f"A network of sizes {self.sizes} has no weight W[{layer}][{neuron}][{source}].")
        return int(self.links[layer - 1][neuron - 1, source])

    # Constraints. Each applies to whole groups of tied links.

    def _with_ties(self, links: ArrayLike) -> Flags:
        return (
            np.isin(self.groups, self.groups[np.asarray(links)]) if np.size(links) else np.zeros(len(self.groups), bool)
        )

    def without(self, links: ArrayLike) -> Self:
        """Remove links, given by their places or as a mask."""
        gone = self._with_ties(links)
        return replace(self, weights=np.where(gone, 0.0, self.weights), present=self.present & ~gone)

    def fix(self, links: ArrayLike, value: float | None = None) -> Self:
        chosen = self._with_ties(links)
        weights = self.weights if value is None else np.where(chosen, value, self.weights)
        return replace(self, weights=weights, fixed=self.fixed | chosen)

    def tie(self, links: Iterable[int]) -> Self:
        """Make the links one parameter. They take the value of a fixed one among them, or else of the first."""
        chosen = np.flatnonzero(self._with_ties(list(links)))
        settled = chosen[self.fixed[chosen] | ~self.present[chosen]]
        if len(set(self.weights[settled])) > 1:
            raise InputError("Weights that are fixed at different values cannot be tied.")
        leader = (settled if len(settled) else chosen)[0]
        changed = {name: getattr(self, name).copy() for name in ("weights", "present", "fixed", "groups")}
        for array in changed.values():
            array[chosen] = array[leader]
        return replace(self, **changed)

    def bounded(self, low: float, high: float) -> Self:
        if not low <= high or ((self.weights < low) | (self.weights > high))[self.fixed & self.present].any():
            raise InputError(f"The bounds {low:g} and {high:g} are reversed, or exclude a fixed weight.")
        return replace(self, bounds=(low, high)).with_parameters(self.parameters)

    # Parameters.

    @cached_property
    def _free(self) -> tuple[Ints, Ints, Ints]:
        """The links that may move, the parameter of each, and the first link of each parameter."""
        moving = np.flatnonzero(self.present & ~self.fixed)
        _, first, owner = np.unique(self.groups[moving], return_index=True, return_inverse=True)
        return moving, owner, moving[first]

    @property
    def parameter_links(self) -> Ints:
        return self._free[2]

    @property
    def parameters(self) -> Floats:
        return self.weights[self.parameter_links]

    def spread(self, parameters: Floats) -> Floats:
        """The weights that these parameters give."""
        if len(parameters) == len(self.weights):
            return parameters
        moving, owner, _ = self._free
        weights = self.weights.copy()
        weights[moving] = parameters[owner]
        return weights

    def gather(self, per_link: Floats) -> Floats:
        """Sum the first axis over each parameter's links, as the chain rule does with derivatives."""
        moving, owner, first = self._free
        if len(moving) == len(first):
            return per_link if len(first) == len(self.weights) else per_link[first]
        sums = np.zeros((len(first), *per_link.shape[1:]))
        np.add.at(sums, owner, per_link[moving])
        return sums

    def with_parameters(self, parameters: ArrayLike) -> Self:
        values = np.array(parameters, float)
        return replace(self, weights=self.spread(np.clip(values, *self.bounds) if self.bounds else values))

    def with_layers(self, matrices: Iterable[ArrayLike]) -> Self:
        """Take the weights from one matrix per layer, the bias in column 0, as far as the constraints allow."""
        given = [np.broadcast_to(matrix, links.shape) for matrix, links in zip(matrices, self.links, strict=True)]
        return self.with_parameters(np.concatenate(given, axis=None)[self.parameter_links])

    def fan_in_rates(self) -> Floats:
        """A safe constant rate for each parameter: 1 / n, with n the largest number of inputs in its layer."""
        rates = [np.full(mask.size, 1 / max(mask[:, 1:].sum(axis=1).max(), 1)) for mask in self.layers(self.present)]
        return np.concatenate(rates)[self.parameter_links]

    # Signals.

    def forward(self, columns: Floats, weights: Floats | None = None) -> Signals:
        signals = Signals(
            self.layers((self.weights if weights is None else weights).astype(columns.dtype, copy=False)),
            [],
            [],
            [columns],
        )
        for matrix, activation in zip(signals.layers, self.activations, strict=True):
            several = self.shortcuts and len(signals.outputs) > 1
            signals.inputs.append(np.vstack(signals.outputs) if several else signals.outputs[-1])
            u = np.dot(matrix[:, 1:], signals.inputs[-1])
            u += matrix[:, :1]
            signals.sums.append(u)
            signals.outputs.append(activation(u))
        return signals

    def __call__(self, x: ArrayLike) -> Floats:
        """The outputs for each row of x."""
        return self.forward(np.asarray(x, float).T).outputs[-1].T

    def slope(self, signals: Signals, layer: int, order: int = 1) -> Floats:
        return self.activations[layer].derivative(signals.sums[layer], signals.outputs[layer + 1], order)

    def backward(self, signals: Signals, errors: dict[int, Floats]) -> list[Floats]:
        """Back-propagation: delta_i = f'(u_i) (dE/dv_i + sum_k delta_k W_ki), which is dE/du_i, for each layer.

        `errors` holds the direct dE/dv(k), usually of the outputs alone. It is completed with the total ones of the
        hidden layers, and of the inputs if it has a key 0.
        """
        deltas = []
        for layer in reversed(range(len(self.activations))):
            error = errors[layer + 1] if layer + 1 in errors else np.zeros_like(signals.sums[layer])
            deltas.append(error if self.activations[layer].is_identity else error * self.slope(signals, layer))
            for k, columns in self.sources[layer].items():
                if k or 0 in errors:
                    # matmul has no fast path for a single output's outer product.
                    back = np.dot(signals.layers[layer][:, columns].T, deltas[-1])
                    errors[k] = errors[k] + back if k in errors else back
        return deltas[::-1]

    def link_sums(self, deltas: Sequence[Floats], inputs: Sequence[Floats]) -> Floats:
        """The sum over samples of delta_i v_j for every link, with v_0 = 1. Of `backward`'s deltas, it is dE/dW."""
        sums, ones = np.empty(len(self.weights)), np.ones(deltas[0].shape[1], deltas[0].dtype)
        for matrix, delta, v in zip(self.layers(sums), deltas, inputs, strict=True):
            matrix[:, 0], matrix[:, 1:] = delta @ ones, delta @ v.T
        return sums

    # The graph.

    def nodes(
        self, source: str = ops.INPUT, gain: Floats | float = 1.0, shift: Floats | float = 0.0, prefix: str = ""
    ) -> list[ops.Node]:
        """The network on gain * source + shift. Such scaling, and an activation's, is folded into the next weights."""
        nodes: list[ops.Node] = []
        # Each v(k) is gains[k] times the node names[k], plus shifts[k].
        names, gains, shifts = [source], [np.ones(self.sizes[0]) * gain], [np.zeros(self.sizes[0]) + shift]
        for layer, (matrix, activation) in enumerate(zip(self.layers(), self.activations, strict=True), start=1):
            read, is_last = list(self.sources[layer - 1]), layer == len(self.activations)
            name, reads = prefix + ("outputs" if is_last else f"hidden{layer}"), names[read[0]]
            if len(read) > 1:
                nodes.append(ops.Take(name=(reads := f"{prefix}inputs{layer}"), inputs=tuple(names)))
            weights = matrix[:, 1:] * np.concatenate([gains[k] for k in read])
            bias = matrix[:, 0] + matrix[:, 1:] @ np.concatenate([shifts[k] for k in read])
            if activation.is_identity:
                nodes.append(ops.Affine(name=name, inputs=(reads,), weights=weights, bias=bias))
            else:
                nodes.append(ops.Affine(name=f"{prefix}sum{layer}", inputs=(reads,), weights=weights, bias=bias))
                nodes.append(
                    ops.Map(
                        name=name, inputs=(f"{prefix}sum{layer}",), function=activation.function, gain=activation.beta
                    )
                )
            names.append(name)
            gains.append(np.full(len(bias), activation.amplitude))
            shifts.append(np.full(len(bias), activation.offset))
        return rescaled(nodes, gains[-1], shifts[-1])

    def to_graph(self) -> Graph:
        return Graph(input_width=self.sizes[0], nodes=tuple(self.nodes()))


def rescaled(nodes: list[ops.Node], gains: Floats, shifts: Floats) -> list[ops.Node]:
    """Nodes whose output is gains * (the old output) + shifts."""
    last = nodes[-1]
    if isinstance(last, ops.Affine):
        weights, bias = gains[:, np.newaxis] * last.weights, gains * last.bias + shifts
        return [*nodes[:-1], ops.Affine(name=last.name, inputs=last.inputs, weights=weights, bias=bias)]
    if (gains == 1).all() and not shifts.any():
        return nodes
    return [*nodes, ops.Affine(name=f"{last.name}_scaled", inputs=(last.name,), weights=np.diag(gains), bias=shifts)]
