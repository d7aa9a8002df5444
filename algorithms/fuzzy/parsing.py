"""From text to a rule base. docs/fuzzy.md describes the language."""

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import fields, replace
from functools import cache
from inspect import signature
from itertools import islice
from typing import Any, Literal

from neurosil.algorithms.fuzzy.logic import HEDGES
from neurosil.algorithms.fuzzy.rules import Conclusion, Hedged, Is, Joined, Premise, Rule, RuleBase, Settings, Variable
from neurosil.algorithms.fuzzy.sets import SHAPES, FuzzySet
from neurosil.algorithms.fuzzy.words import KEYWORDS, Token, shown, statements
from neurosil.core.errors import InputError

#: Of brackets and hedges, one within another.
MOST_NESTING = 32

_SETTINGS = [setting.name for setting in fields(Settings)]
_signature = cache(signature)


class _Cursor:
    """One statement, read from left to right."""

    def __init__(self, tokens: list[Token]) -> None:
        self.tokens, self.at = [*tokens, Token("end", "", tokens[-1].line)], 0

    @property
    def next(self) -> Token:
        return self.tokens[self.at]

    def error(self, problem: str) -> InputError:
        """About what was read last."""
        return InputError(f"Line {self.tokens[max(self.at - 1, 0)].line}: {problem}")

    def missing(self, wanted: str) -> InputError:
        found = "the line ends" if self.next.kind == "end" else f"found {shown(self.next.text)}"
        after = f" after {shown(self.tokens[self.at - 1].text)}" if self.at else ""
        return InputError(f"Line {self.next.line}: expected {wanted}{after}, but {found}.")

    def take(self, text: str) -> bool:
        found = self.next.kind == text or (self.next.kind == "word" and self.next.text.lower() == text != "end")
        self.at += found
        return found

    def expect(self, text: str, wanted: str = "") -> None:
        if not self.take(text):
            raise self.missing(wanted or repr(text))

    def finish(self, wanted: str = "the end of the line") -> None:
        if self.next.kind != "end":
            raise self.missing(wanted)

    def number(self) -> float:
        if self.next.kind != "number":
            raise self.missing("a number")
        self.at += 1
        return float(self.tokens[self.at - 1].text.removesuffix("."))  # it may end a sentence

    def name(self, wanted: str) -> str:
        """A quoted name, or a run of words."""
        start = self.at
        if not self.take_kind("quoted"):
            while self.take_kind("word"):
                pass
        if self.at == start:
            raise self.missing(wanted)
        return " ".join(token.text for token in self.tokens[start : self.at])

    def take_kind(self, kind: str) -> bool:
        found = self.next.kind == kind
        self.at += found
        return found

    def made[T](self, make: Callable[..., T], *arguments: Any, **named: Any) -> T:
        try:
            return make(*arguments, **named)
        except InputError as error:
            raise self.error(str(error)[0].lower() + str(error)[1:]) from error


class _Names:
    """Finds a name as it is written, or else in any letter case if only one fits."""

    def __init__(self, names: Iterable[str], owner: str, what: str) -> None:
        self.exact, self.owner, self.what = {name: k for k, name in enumerate(names)}, owner, what
        self.folded: dict[str, list[str]] = {}
        for name in self.exact:
            self.folded.setdefault(name.casefold(), []).append(name)

    def read(self, cursor: _Cursor) -> str:
        name = cursor.name(f"the name of {'an' if self.what[0] in 'io' else 'a'} {self.what}")
        fits = [name] if name in self.exact else self.folded.get(name.casefold(), [])
        if len(fits) == 1:
            return fits[0]
        if fits:
            raise cursor.error(f"{shown(name)} could be {' or '.join(map(shown, fits[:4]))}. Match the letter case.")
        known = ", ".join(map(shown, islice(self.exact, 12))) + ", ..." * (len(self.exact) > 12)
        raise cursor.error(f"{self.owner} has no {self.what} {shown(name)}. It has {known or 'none'}.")


class _RuleReader:
    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.inputs = _Names((v.name for v in inputs), "the system", "input")
        self.outputs = _Names((v.name for v in outputs), "the system", "output")
        self.input_sets, self.output_sets = (
            [_Names(v.classes or v.sets, shown(v.name), "class" if v.classes else "set") for v in side]
            for side in (inputs, outputs)
        )

    def rule(self, cursor: _Cursor) -> Rule:
        cursor.expect("if")
        premise = self._joined(cursor, "or", 0)
        cursor.take(",")
        cursor.expect("then", "'and', 'or' or 'then'")
        conclusions = [self._conclusion(cursor)]
        while cursor.take("and") or cursor.take(","):
            conclusions.append(self._conclusion(cursor))
        cursor.finish("'and', 'with' or the end of the rule")
        return Rule(premise, tuple(conclusions), cursor.tokens[0].line)

    def _joined(self, cursor: _Cursor, word: Literal["and", "or"], depth: int) -> Premise:
        parts: list[Premise] = []
        while not parts or cursor.take(word):
            parts.append(self._joined(cursor, "and", depth) if word == "or" else self._condition(cursor, depth))
        return parts[0] if len(parts) == 1 else Joined(word, tuple(parts))

    def _condition(self, cursor: _Cursor, depth: int, variable: int | None = None) -> Premise:
        """With a `variable`, what follows its "is"."""
        if depth > MOST_NESTING:
            raise cursor.error(f"brackets and hedges are nested deeper than the limit of {MOST_NESTING}.")
        if (word := cursor.next.kind) in HEDGES:
            cursor.take(word)
            return Hedged(word, self._condition(cursor, depth + 1, variable))
        if variable is not None:
            return Is(variable, self.input_sets[variable].read(cursor))
        if cursor.take("("):
            inner = self._joined(cursor, "or", depth + 1)
            cursor.expect(")", "'and', 'or' or ')'")
            return inner
        return self._condition(cursor, depth, self._subject(cursor, self.inputs))

    def _subject(self, cursor: _Cursor, names: _Names) -> int:
        variable = names.exact[names.read(cursor)]
        cursor.expect("is")
        return variable

    def _conclusion(self, cursor: _Cursor) -> Conclusion:
        variable = self._subject(cursor, self.outputs)
        if cursor.next.kind in HEDGES:
            raise cursor.error(f"a conclusion takes no {cursor.next.text!r}. Give the output a set of that shape.")
        labels = self.output_sets[variable]
        label = cursor.number() if cursor.next.kind == "number" and labels.what == "set" else labels.read(cursor)
        weight = cursor.number() if cursor.take("with") else 1.0
        if not 0 < weight < math.inf or label in (math.inf, -math.inf):
            raise cursor.error("a conclusion needs a finite value and a positive weight.")
        return Conclusion(variable, label, weight)


def _variable(cursor: _Cursor, *, output: bool) -> Variable:
    name, classes, limits, default = cursor.name("a name"), list[str](), None, None
    if output and cursor.take(":"):
        while not classes or cursor.take(","):
            classes.append(cursor.name("the name of a class (in quotes, if it is a number)"))
        if len(set(classes)) < len(classes):
            raise cursor.error(f"{shown(name)} lists a class twice.")
    else:
        if cursor.take("from"):
            low = cursor.number()
            cursor.expect("to")
            limits = low, cursor.number()
        if output and cursor.take("default"):
            default = cursor.number()
    cursor.finish("the end of the line" if limits or classes else "'from LOW to HIGH' or the end of the line")
    return cursor.made(Variable, name, {}, limits, default, tuple(classes))


def _choice(cursor: _Cursor, wanted: str) -> str:
    return cursor.name(wanted).lower().replace(" ", "-").replace("_", "-").replace("center", "centre")


def _shape(cursor: _Cursor) -> FuzzySet:
    if (name := _choice(cursor, "a shape such as triangle(0, 1, 2)")) not in SHAPES:
        raise cursor.error(f"there is no shape {shown(name)}. The shapes are {', '.join(SHAPES)}.")
    cursor.expect("(")
    numbers = [cursor.number()]
    while cursor.take(","):
        numbers.append(cursor.number())
    cursor.expect(")", "',' or ')'")
    cursor.finish()
    try:
        _signature(SHAPES[name]).bind(*numbers)
    except TypeError:
        wanted = ", ".join(_signature(SHAPES[name]).parameters)
        raise cursor.error(f"{name} takes ({wanted}), not {len(numbers)} number(s). Decimals take a point.") from None
    return cursor.made(SHAPES[name], *numbers)


class _Definitions:
    def __init__(self, inputs: Sequence[Variable], outputs: Sequence[Variable]) -> None:
        self.sides, self.settings = {"input": list(inputs), "output": list(outputs)}, Settings()
        self.names, self.given = {v.name for v in (*inputs, *outputs)}, set[str]()
        self.sets: dict[str, FuzzySet] | None = None

    def read(self, cursor: _Cursor) -> None:
        kinds = [token.kind for token in cursor.tokens]
        if "=" not in kinds:
            self._declare(cursor)
            return
        if taken := KEYWORDS.intersection(kinds[: kinds.index("=")]):
            raise cursor.error(f"{min(taken)!r} is a word of the language. Put a name that has it in double quotes.")
        name = cursor.name("the name of a set or a setting")
        cursor.expect("=")
        if "(" not in kinds and (name.lower() in _SETTINGS or kinds[2] == "word"):
            self._set(cursor, name.lower())
        elif self.sets is None:
            raise cursor.error(f"the set {shown(name)} must follow the 'input' or numeric 'output' that it describes.")
        elif name in self.sets:
            raise cursor.error(f"this variable already has a set {shown(name)}.")
        else:
            self.sets[name] = _shape(cursor)

    def _declare(self, cursor: _Cursor) -> None:
        side = "input" if cursor.take("input") else "output" if cursor.take("output") else ""
        if not side:
            raise cursor.missing("'input', 'output', 'if', 'SET = SHAPE(...)' or 'SETTING = VALUE'")
        variable, self.sets = _variable(cursor, output=side == "output"), {}
        if variable.name in self.names:
            raise cursor.error(f"there is already a variable {shown(variable.name)}.")
        self.names.add(variable.name)
        self.sides[side].append(replace(variable, sets=self.sets))
        if variable.classes:
            self.sets = None

    def _set(self, cursor: _Cursor, name: str) -> None:
        if name not in _SETTINGS:
            raise cursor.error(
                f"{shown(name)} is none of the settings ({', '.join(_SETTINGS)}), and a set needs SHAPE(NUMBERS)."
            )
        if name in self.given:
            raise cursor.error(f"{name} is set twice.")
        value: Any = cursor.number() if name == "resolution" else _choice(cursor, "a value")
        cursor.finish()
        self.given.add(name)
        value = int(value) if name == "resolution" and value.is_integer() else value
        self.settings = cursor.made(replace, self.settings, **{name: value})


def parse(text: str, inputs: Sequence[Variable] = (), outputs: Sequence[Variable] = ()) -> RuleBase:
    """Read the variables, settings and rules, in any order. `inputs` and `outputs` stand before the text's own."""
    found, rules = _Definitions(inputs, outputs), []
    for tokens in statements(text):
        if tokens[0].kind == "if":
            rules.append(_Cursor(tokens))
        else:
            found.read(_Cursor(tokens))
    inputs, outputs = found.sides["input"], found.sides["output"]
    reader = _RuleReader(inputs, outputs)
    return RuleBase(tuple(inputs), tuple(outputs), tuple(map(reader.rule, rules)), found.settings)
