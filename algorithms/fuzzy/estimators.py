"""Fuzzy systems learned from a table, as scikit-learn estimators."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, validate_data

from neurosil.algorithms.fuzzy.learners import LEARNERS, Recipe
from neurosil.algorithms.fuzzy.parsing import parse
from neurosil.algorithms.fuzzy.rules import RuleBase
from neurosil.algorithms.fuzzy.system import FuzzySystem
from neurosil.algorithms.optimise import METHODS
from neurosil.algorithms.roles import Readable
from neurosil.algorithms.settings import check_choice, check_count, check_positive
from neurosil.algorithms.supervised import Classifier, Patterns, Regressor, Supervised, one_thread
from neurosil.core import ops
from neurosil.core.errors import InputError
from neurosil.core.interface import NumberColumn
from neurosil.core.labels import label_text
from neurosil.core.records import Floats

FEWEST_FIRST_ROWS = 10


class _Fuzzy(Recipe, Supervised, Readable):
    """Learned: `system_`, the `FuzzySystem` that predicts, in the data's units; and `chosen_`, the settings used."""

    def scales_data(self) -> bool:
        """The learners scale it themselves, and undo that in the rules."""
        return False

    def _check_settings(self) -> None:
        check_choice("method", self.method, LEARNERS)
        check_choice("trainer", self.trainer, METHODS)
        check_count("max_iter", self.max_iter)
        check_positive("rate", self.rate)
        if self.n_rules != "auto":
            check_count("n_rules", self.n_rules, least=0 if self.rules else 1)
        for name in ("decay", "radius", "sigma"):
            if getattr(self, name) != "auto":
                check_positive(name, getattr(self, name), or_zero=name != "sigma")
        for name in ("output_regions", *["regions"] * (self.regions != "auto")):
            check_count(name, count := getattr(self, name), least=3)
            if count % 2 == 0:
                raise InputError(f"{name} must be odd, not {count}.")
        if not isinstance(self.rules, str | FuzzySystem | None):
            raise InputError(f"rules must be the text of the rules or a FuzzySystem, not {self.rules!r}.")

    @property
    def _class_names(self) -> tuple[str, ...]:
        return ()

    def _expert(self, outputs: int) -> RuleBase | None:
        """The given rules, with their inputs in the order of the columns."""
        if self.rules is None:
            return None
        base = self.rules.base if isinstance(self.rules, FuzzySystem) else parse(self.rules)
        if hasattr(self, "feature_names_in_"):
            base = base.over(list(self.feature_names_in_))
        classes = self._class_names
        if (len(base.inputs), len(base.outputs)) != (self.n_features_in_, 1 if classes else outputs):
            raise InputError(
                f"The rules have {len(base.inputs)} input(s) and {len(base.outputs)} output(s), but the data has "
                f"{self.n_features_in_} and {1 if classes else outputs}."
            )
        if bool(base.classes) != bool(classes) or not set(base.classes) <= set(classes):
            has = f"the classes {', '.join(classes)}" if classes else "no classes"
            raise InputError(f"The output of the rules does not fit the data, which has {has}.")
        return replace(base, outputs=(replace(base.outputs[0], classes=classes), *base.outputs[1:]))

    def _name_targets(self, y: Any) -> None:
        names = getattr(y, "columns", [getattr(y, "name", None)])
        self._target_names = list(names) if all(isinstance(name, str) for name in names) else []

    def _learn(self, x: Floats, d: Floats, validation: Patterns | None) -> None:
        self._check_settings()
        self._learner = learner = LEARNERS[self.method](self, x, d, self._class_names, self._expert(d.shape[1]))
        learner.fit(self, x, d, validation)
        self.chosen_, self.system_ = learner.chosen, self._system()
        self._keep(learner.result)
        if not self.history_:
            # A table has as many rules as rows, so the cost of all rows would take the square of their number.
            some = slice(None, None, len(x) // 1000 + 1)
            self.history_ = [0.5 * float(np.square(self._outputs(x[some]) - d[some]).sum())]

    def _go_on(self, x: Floats, d: Floats) -> None:
        self._check_settings()
        with one_thread():
            self._learner.update(self, x, d)
        self.system_ = self._system()

    def _check_first_rows(self, x: Any) -> None:
        if len(x) < FEWEST_FIRST_ROWS:
            raise InputError(
                f"The first call of partial_fit fixes the scale of each column, so it needs at least "
                f"{FEWEST_FIRST_ROWS} typical rows, not {len(x)}."
            )

    def _system(
        self, inputs: Sequence[str | NumberColumn] | None = None, outputs: Sequence[str | NumberColumn] | None = None
    ) -> FuzzySystem:
        count, expert = 1 if self._class_names else len(self.target_scale_), self._learner.expert
        own_inputs = [v.name for v in expert.inputs] if expert else [f"x{k + 1}" for k in range(self.n_features_in_)]
        numbered = ["class"] if self._class_names else ["y"] if count == 1 else [f"y{k + 1}" for k in range(count)]
        own_outputs = self._target_names or ([v.name for v in expert.outputs] if expert else numbered)
        inputs = list(getattr(self, "feature_names_in_", own_inputs) if inputs is None else inputs)
        outputs = list(own_outputs if outputs is None else outputs)
        if (len(inputs), len(outputs)) != (self.n_features_in_, count):
            raise InputError(f"Name {self.n_features_in_} input(s) and {count} output(s).")
        columns: dict[str, NumberColumn] = {}
        for given in (*inputs, *outputs):
            column = given if isinstance(given, NumberColumn) else NumberColumn(name=str(given))
            name = column.name
            while name in columns:
                name += "_"
            columns[name] = column.model_copy(update={"name": name})
        return self._learner.system(list(columns.values())[:-count], list(columns.values())[-count:])

    def rules_text(
        self, inputs: Sequence[str | NumberColumn] | None = None, outputs: Sequence[str | NumberColumn] | None = None
    ) -> str:
        """The learned system in the rule language. `FuzzySystem(text)` gives the same outputs as this estimator.

        `inputs` and `outputs` rename the variables. A `NumberColumn` also undoes a scaling made before `fit`.
        """
        check_is_fitted(self)
        return str(self.system_ if inputs is None and outputs is None else self._system(inputs, outputs))

    def _outputs(self, x: Floats) -> Floats:
        return self.system_.outputs(x)

    def _nodes(self, gain: Floats, shift: Floats) -> list[ops.Node]:
        return self.system_.nodes()


class FuzzyRegressor(Regressor, _Fuzzy):
    __doc__ = f"""y = sum_l c_l mu_l / sum_l mu_l, over rules learned from the data.

    {Recipe.__doc__}
    {_Fuzzy.__doc__}"""

    def fit(self, X: ArrayLike, y: ArrayLike, X_val: ArrayLike | None = None, y_val: ArrayLike | None = None) -> Self:
        """Settings left at "auto" are chosen on the validation rows, or else on a quarter of the rows."""
        self._name_targets(y)
        return super().fit(X, y, X_val, y_val)

    def partial_fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """The first call is `fit`. Later ones learn on-line, row by row."""
        first = not hasattr(self, "system_")
        x, given = validate_data(self, X, y, reset=first, dtype=np.float64, multi_output=True, y_numeric=True)
        if first:
            self._check_first_rows(x)
            return self.fit(X, y)
        if given.size != len(x) * len(self.target_scale_):
            raise InputError(f"Each row needs {len(self.target_scale_)} target(s), as before.")
        self._go_on(x, self._targets(given))
        return self


class FuzzyClassifier(Classifier, _Fuzzy):
    __doc__ = f"""Each rule votes for classes with its strength, and the class with the largest share wins.

    {Recipe.__doc__}
    {_Fuzzy.__doc__}"""

    _given_names: Sequence[str] = ()

    @property
    def _class_names(self) -> tuple[str, ...]:
        return tuple(self._given_names or map(label_text, self.classes_.tolist()))

    def fit(
        self,
        X: ArrayLike,
        y: ArrayLike,
        X_val: ArrayLike | None = None,
        y_val: ArrayLike | None = None,
        *,
        class_names: Sequence[str] = (),
    ) -> Self:
        """Settings left at "auto" are chosen on the validation rows, or else on a quarter of the rows.

        `class_names` are what the rules call each of `classes_`, where `y` only numbers them.
        """
        if class_names and len(set(class_names)) != (count := len(np.unique(np.asarray(y)))):
            raise InputError(f"Give a name of its own to each of the {count} classes.")
        self._given_names = tuple(class_names)
        self._name_targets(y)
        return super().fit(X, y, X_val, y_val)

    def partial_fit(self, X: ArrayLike, y: ArrayLike, classes: ArrayLike | None = None) -> Self:
        """The first call is `fit`, and names all `classes` if its rows lack some. Later ones learn row by row."""
        first = not hasattr(self, "system_")
        x, labels = validate_data(self, X, y, reset=first, dtype=np.float64)
        check_classification_targets(labels)
        known = np.unique(labels if classes is None else classes) if first else self.classes_
        if len(unknown := np.setdiff1d(labels, known)):
            raise InputError(f"The class {unknown.tolist()[0]!r} is not among the classes of the first call.")
        if first:
            self._check_first_rows(x)
            self._name_targets(y)
            self.classes_ = known
            self._fit(x, self._targets(labels), None, None)
        else:
            self._go_on(x, self._targets(labels))
        return self

    def predict_proba(self, X: ArrayLike) -> Floats:
        return self._outputs(self._scaled(X))
