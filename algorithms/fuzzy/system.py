"""A complete fuzzy system: fuzzifier, rules and defuzzifier."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from neurosil.algorithms.fuzzy import printing
from neurosil.algorithms.fuzzy.graphs import system_nodes
from neurosil.algorithms.fuzzy.inference import CentreAverage, Centroid, Premises
from neurosil.algorithms.fuzzy.network import FuzzyNetwork, cached_chunks
from neurosil.algorithms.fuzzy.parsing import parse
from neurosil.algorithms.fuzzy.reading import as_network, nearest_rules
from neurosil.algorithms.fuzzy.rules import RuleBase, Variable
from neurosil.core import ops
from neurosil.core.errors import InputError, UnsupportedError
from neurosil.core.evaluate import finite_rows
from neurosil.core.graph import Graph
from neurosil.core.records import Floats

_MOST_PROBES, _MOST_PROBED_VALUES = 2_000_000, 500_000_000
# Strengths below this are close to losing digits, so a Gaussian system leaves such rows to its network.
_FAINTEST = 1e-200


class FuzzySystem:
    """Crisp inputs, their memberships, the strengths of the rules, and crisp outputs.

    `definition` is a `RuleBase`, or text in the rule language, which may use `inputs` and `outputs` made in Python.
    `str(system)` is such a text. Where no rule fires, an output takes its default, or follows the nearest rules under
    `fallback = nearest`; otherwise that is an error which names the row.
    """

    def __init__(self, definition: str | RuleBase, inputs: Sequence[Variable] = (), outputs: Sequence[Variable] = ()):
        if not isinstance(definition, str | RuleBase):
            raise InputError(f"A fuzzy system is made from the text of its rules, not a {type(definition).__name__}.")
        self.base = base = parse(definition, inputs, outputs) if isinstance(definition, str) else definition
        _check(base)
        self.n_features_in_ = len(base.inputs)
        self.feature_names_in_ = np.array([variable.name for variable in base.inputs], object)
        self.target_names_ = [variable.name for variable in base.outputs]
        if base.classes:
            self.classes_ = np.array(base.classes)
        #: The same function, if the rules are Gaussian. It has an answer even where every strength rounds to zero.
        self.network = as_network(base)
        self._set_count = sum(len(variable.sets) for variable in base.inputs)
        kind = Centroid if base.settings.defuzzifier == "centroid" else CentreAverage
        self._defuzzifiers = [kind(base, j) for j in range(len(base.outputs))]
        self._nearest: dict[int, FuzzyNetwork] = {
            j: nearest_rules(base, j)
            for j, variable in enumerate(base.outputs)
            if base.settings.fallback == "nearest" and variable.default is None and not self.network
        }

    def __str__(self) -> str:
        return printing.text(self.base)

    def __repr__(self) -> str:
        return f"<FuzzySystem of {len(self.base.rules)} rules for {', '.join(self.target_names_)}>"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, FuzzySystem) and self.base == other.base

    def __reduce__(self) -> tuple[Any, ...]:
        return FuzzySystem, (self.base,)

    @cached_property
    def _premises(self) -> Premises:
        return Premises(self.base)

    def _by_name(self, given: Any) -> list[Any]:
        """Values from a table or a mapping, in the order of the inputs."""
        folded = {str(name).casefold(): name for name in given}
        keys = [name if name in given else folded.get(name.casefold()) for name in self.feature_names_in_]
        if None in keys:
            raise InputError(f"There is no value for the input {self.feature_names_in_[keys.index(None)]!r}.")
        return [given[key] for key in keys]

    def _rows(self, X: Any) -> Floats:
        named = hasattr(X, "keys") and any(isinstance(name, str) for name in X)
        given = self._by_name(X) if named else X
        try:
            x = np.asarray(np.column_stack(np.broadcast_arrays(*given)) if named else given, float)
        except (TypeError, ValueError) as error:
            raise InputError(f"The inputs must be numbers, as many for each: {error}") from error
        if x.ndim == 1 and self.n_features_in_ == 1:
            x = x[:, np.newaxis]
        if x.shape[1:] != (self.n_features_in_,) or not (len(x) and np.isfinite(x).all()):
            finite_rows(x, self.n_features_in_)  # says what is wrong, but is too slow for single samples
        low, high = self.base.bounds
        # Stored by column, which is how inference reads it.
        columns = np.maximum(x.T, low, order="C")
        return np.minimum(columns, high, out=columns).T

    @np.errstate(all="ignore")
    def strengths(self, X: Any) -> Floats:
        """The firing strength of each rule, a row per row of X."""
        return self._premises.strengths(self._rows(X).T).T

    def output_set(self, X: Any, output: int = 0) -> tuple[Floats, Floats]:
        """Under the centroid, the points of the output's range and each row's memberships at them."""
        if not isinstance(centroid := self._defuzzifiers[output], Centroid):
            raise InputError("Only a system with 'defuzzifier = centroid' forms an output set.")
        return centroid.grid, centroid.output_set(self.strengths(X).T)

    @np.errstate(all="ignore")
    def _infer(self, x: Floats) -> Floats:
        """NaN where no rule fires."""
        y = np.empty((len(self._defuzzifiers), len(self.base.classes) or 1, len(x)))
        for rows in cached_chunks(len(x), self._premises.count):
            strengths = self._premises.strengths(x[rows].T)
            for j, defuzzifier in enumerate(self._defuzzifiers):
                sums = defuzzifier(strengths)
                if self.network:
                    sums[:, sums[-1] < _FAINTEST] = 0.0
                np.divide(sums[:-1], sums[-1], out=y[j, :, rows])
        return y.reshape(-1, len(x)).T

    def outputs(self, X: Any, *, gaps: bool = False) -> Floats:
        """A column per output, or per class with its share of the vote. With `gaps`, no answer is NaN and no error."""
        x = self._rows(X)
        # The network takes an exponential for each rule, and the premises one for each set.
        if self.network and len(self.base.rules) <= self._set_count:
            return self.network(x)
        y = self._infer(x)
        if not np.isnan(y).any():
            return y
        if self.network:
            far = np.isnan(y).any(axis=1)
            y[far] = self.network(x[far])
            return y
        for j, variable in enumerate(self.base.outputs):
            silent, columns = np.isnan(y[:, j]), slice(j, None if variable.classes else j + 1)
            if not silent.any():
                continue
            if variable.default is not None:
                y[silent, j] = variable.default
            elif j in self._nearest:
                y[silent, columns] = self._nearest[j](x[silent])
            elif not gaps:
                raise InputError(f"Row {silent.argmax() + 1}: {self._silence(variable, x[silent.argmax()])}")
        return y

    def _silence(self, output: Variable, row: Floats) -> str:
        where = ", ".join(f"{name} = {value:g}" for name, value in zip(self.feature_names_in_, row, strict=True))
        return (
            f"no rule gives {output.name!r} a value at {where}. "
            f"Add a rule, {'' if output.classes else 'a default for the output, '}or the line 'fallback = nearest'."
        )

    def predict(self, X: Any) -> NDArray[Any]:
        """For rows in the order of the inputs, or named columns: the class, the one output, or a column per output."""
        y = self.outputs(X)
        return self.classes_[y.argmax(axis=1)] if self.base.classes else y[:, 0] if y.shape[1] == 1 else y

    def __call__(self, /, *values: float, **named: float) -> Any:
        """`predict` for one sample."""
        if (values and named) or len(values or named) != self.n_features_in_:
            raise InputError(
                f"Give one value for each input, in order or by name: {', '.join(self.feature_names_in_)}."
            )
        return self.predict([values or self._by_name(named)]).tolist()[0]

    def steer(
        self,
        plant: Callable[[Floats, Any], ArrayLike],
        start: ArrayLike,
        arrived: Callable[[Floats], bool],
        limit: int = 1000,
    ) -> Floats:
        """Repeat state <- plant(state, self(state)) until the state has `arrived`. Returns every state."""
        states = [np.atleast_1d(np.asarray(start, float))]
        while not arrived(states[-1]):
            if len(states) > limit:
                raise InputError(f"The plant has not arrived after the limit of {limit} steps.")
            states.append(np.atleast_1d(np.asarray(plant(states[-1], self(*states[-1])), float)))
        return np.array(states)

    def _check_answers_everywhere(self) -> None:
        """A circuit cannot raise an error. Whether a rule fires changes only at knots, so a grid of them decides it."""
        exposed = [j for j, v in enumerate(self.base.outputs) if v.default is None and j not in self._nearest]
        if self.network or not exposed:
            return
        axes = []
        for variable, (low, high) in zip(self.base.inputs, np.hstack(self.base.bounds), strict=True):
            knots = [knot for shape in variable.sets.values() for knot in shape.knots] or [0.0]
            far = 1e6 * np.ptp(variable.extent)
            ticks = np.unique(np.clip([*knots, min(knots) - far, max(knots) + far], low, high))
            axes.append(np.concatenate([ticks, (ticks[1:] + ticks[:-1]) / 2]))
        work = self._premises.count + self.base.settings.resolution * isinstance(self._defuzzifiers[0], Centroid)
        if math.prod(map(len, axes)) > min(_MOST_PROBES, _MOST_PROBED_VALUES // work):
            raise UnsupportedError(
                "A circuit needs an answer for every input, and there are too many sets to check that a rule always "
                "fires. Give each output a default, or add the line 'fallback = nearest'."
            )
        probes = np.stack(np.meshgrid(*axes, indexing="ij"), axis=-1).reshape(-1, len(axes))
        for row, j in np.argwhere(np.isnan(self._infer(probes)[:, exposed]))[:1]:
            silence = self._silence(self.base.outputs[exposed[j]], probes[row])
            raise UnsupportedError(f"A circuit needs an answer for every input, but {silence}")

    def nodes(self) -> list[ops.Node]:
        """Nodes that give `outputs`."""
        self._check_answers_everywhere()
        return system_nodes(self.base, self.network or self._premises, self._defuzzifiers, self._nearest)

    def to_graph(self) -> Graph:
        nodes = self.nodes()
        winner = [ops.Winner(name="winner", inputs=(nodes[-1].name,))] if self.base.classes else []
        return Graph(input_width=self.n_features_in_, nodes=(*nodes, *winner))


def _check(base: RuleBase) -> None:
    if not base.rules:
        raise InputError("A fuzzy system needs at least one rule: if INPUT is SET then OUTPUT is SET.")
    names = [variable.name for variable in (*base.inputs, *base.outputs)]
    if len(set(names)) < len(names):
        raise InputError(f"Two variables are named {next(name for name in names if names.count(name) > 1)!r}.")
    defuzzifier = base.settings.defuzzifier
    if any(v.classes for v in base.outputs) and (len(base.outputs) > 1 or defuzzifier != "centre-average"):
        raise InputError("An output with classes must be the only output, and takes no defuzzifier.")
    if defuzzifier != "centroid" and base.settings.implication not in ("minimum", "product"):
        raise InputError(f"The {base.settings.implication} implication acts only with 'defuzzifier = centroid'.")
    for j, variable in enumerate(base.outputs):
        if not (conclusions := base.concluding(j)):
            raise InputError(f"No rule concludes anything about the output {variable.name!r}.")
        for k, conclusion in conclusions if defuzzifier == "width-weighted" else ():
            if not variable.meaning(conclusion.label).width:
                raise base.rules[k].error(f"{conclusion.label!r} has no width for the width-weighted defuzzifier.")
