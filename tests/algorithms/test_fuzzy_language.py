"""Rules as text."""

import contextlib
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from neurosil.algorithms import FuzzySystem
from neurosil.algorithms.fuzzy.rules import Conclusion, Is, Rule, RuleBase, Variable
from neurosil.algorithms.fuzzy.sets import gaussian
from neurosil.algorithms.fuzzy.words import MOST_CHARACTERS
from neurosil.core.errors import InputError

CLEAN = """\
input error from -1 to 1
    small = triangle(-1, 0, 1)
    "negative big" = falling(-1, 0)
input change
    large = rising(0, 0.5)

output power from 0 to 100 default 0
    high = gaussian(80, 10)

conjunction = minimum

if error is small and change is large then power is high
if error is not very "negative big" or not (error is small or change is large) then power is 25 with 0.5
"""

AS_TYPED = """\ufeff# A heater\r
IF Error IS Small\r
   AND Change is LARGE, THEN\r
   Power is HIGH.   // the main rule\r
\r
if (not error is very Negative   Big) or\r
    NOT (error is small OR (change is large))\r
then power is 2.5E1 WITH .5;\r
Conjunction=Minimum\r
Defuzzifier = center average\r
INPUT error FROM -1. TO +1\r
\tsmall=Triangle( -1,0 , 1 )  # "unclosed\r
\tnegative big = trapezoid(-inf, -INF,\r
        -1, 0)\r
input change\r
\tlarge = rising(0, 0.5)\r
output power from 0 to 100 default 0\r
\thigh = gaussian(80, 10)"""


def test_a_text_as_people_type_it_is_the_clean_one_and_prints_as_that():
    assert FuzzySystem(AS_TYPED) == FuzzySystem(CLEAN) != FuzzySystem(CLEAN.replace("25", "26"))
    assert str(FuzzySystem(AS_TYPED)) == CLEAN


def test_variables_may_be_called_input_and_output_and_differ_only_in_case():
    text = "input input\nm = rising(0, 1)\ninput INPUT\nm = rising(0, 2)\noutput output\n"
    assert FuzzySystem(text + "if input is m then output is 1\nif INPUT is m then output is 0")(1, 1) == 2 / 3
    with pytest.raises(InputError, match="Line 6: 'Input' could be 'input' or 'INPUT'"):
        FuzzySystem(text + "if Input is m then output is 1")


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("if eror is small then power is high", "the system has no input 'eror'. It has 'error', 'change'"),
        ("if error is large then power is high", "'error' has no set 'large'. It has 'small', 'negative big'"),
        ("if power is high then power is high", "no input 'power'"),
        ("if error is small then error is small", "no output 'error'"),
        ("if error is small", "expected 'and', 'or' or 'then' after 'small', but the line ends"),
        ("if error is small then", "expected the name of an output after 'then'"),
        ("if (error is small then power is high", "expected 'and', 'or' or ')' after 'small', but found 'then'"),
        ("if error = small then power is high", "expected 'is' after 'error'"),
        ("if error is small & change is large then power is high", "'&' cannot stand here"),
        ('if error is "small then power is high', "quotation mark is not closed"),
        ("if error is small then power is very high", "takes no 'very'"),
        ("if error is small then power is high or power is 1", "but found 'or'"),
        ("if error is small then power is high with 0", "positive weight"),
        ("if error is small then power is 1e999", "finite value"),
        ("if " + "(" * 5000 + "error is small", "limit of 32"),
        ("if error is " + "very " * 5000 + "small then power is high", "limit of 32"),
        ("error is small", "expected 'input', 'output', 'if'"),
        ("input error", "already a variable 'error'"),
        ("input speed from 5 to 1", "lower to a higher"),
        ("input speed 0 to 1", "'from LOW to HIGH'"),
        ("high = gaussian(1, 2)", "already has a set 'high'"),
        ("very high = gaussian(1, 2)", "'very' is a word of the language"),
        ("low = circle(1)", "no shape 'circle'"),
        ("low = triangle(0, 0,5, 1)", "triangle takes (left, peak, right), not 4"),
        ("low = triangle(3, 2, 1)", "from left to right"),
        ("low = triangle(0 1 2)", "expected ',' or ')'"),
        ("low = gaussian(0, 0)", "positive width"),
        ("low = points(0, 1, 2)", "each with its membership"),
        ("conjunction = product", "set twice"),
        ("defuzzifier = mean", "defuzzifier must be one of centre-average"),
        ("defuzifier = centroid", "none of the settings"),
        ("resolution = 1e9", "at most 100000"),
    ],
    ids=lambda value: value[:30],
)
def test_an_error_names_the_line_and_the_cause(line, cause):
    with pytest.raises(InputError, match=f"^Line 16: .*{re.escape(cause)}"):
        FuzzySystem(f"{CLEAN}\n# next\n{line}\n")


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "at least one rule"),
        ("low = rising(0, 1)", "Line 1: the set 'low' must follow"),
        (CLEAN + "output fan", "anything about the output 'fan'"),
        (CLEAN + "output fan: on, off", "must be the only output"),
        (CLEAN + "defuzzifier = centroid", "Line 13: 25.0 covers less than two"),
        (CLEAN + "defuzzifier = width-weighted", "Line 13: 25.0 has no width"),
        (CLEAN + "implication = boolean", "only with 'defuzzifier = centroid'"),
        (CLEAN.replace("from 0 to 100", "") + "defuzzifier = centroid", "range of 'power'"),
    ],
    ids=lambda value: value[-30:],
)
def test_a_system_that_cannot_work_is_refused(text, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        FuzzySystem(text)


def test_the_limits_are_as_stated_and_length_is_no_depth():
    def nested(depth):
        return f"{CLEAN}if {'(change is large and ' * depth}error is small{')' * depth} then power is 1"

    assert FuzzySystem(str(FuzzySystem(nested(32)))) == FuzzySystem(nested(32))
    with pytest.raises(InputError, match="limit of 32"):
        FuzzySystem(nested(33))
    long = FuzzySystem(f"{CLEAN}if {' or '.join(['error is small'] * 3000)} then power is 1")
    assert long.strengths([[0.25, 0]])[0, 2] == 0.75
    with pytest.raises(InputError, match="longer than the limit"):
        FuzzySystem(" " * (MOST_CHARACTERS + 1))


NAMES = st.text(max_size=6) | st.sampled_from(["if", "Inf", "inf-1", "input", "to", "a b", "1", "#", "fallback", "end"])
NUMBERS = st.floats(-1e30, 1e30)


@given(st.lists(NAMES, min_size=2, max_size=2, unique=True), NAMES, NUMBERS, st.floats(1e-30, 1e30), NUMBERS)
def test_any_names_and_numbers_are_read_back_as_they_were(variables, label, centre, width, value):
    x, y = Variable(variables[0], {label: gaussian(centre, width)}), Variable(variables[1])
    base = RuleBase((x,), (y,), (Rule(Is(0, label), (Conclusion(0, value, width),)),))
    assert FuzzySystem(str(FuzzySystem(base))).base == base


@given(st.integers(0, len(CLEAN)), st.integers(0, 8), st.text('(),=:"\\\n -1e.aif', max_size=4))
def test_a_slip_of_the_hand_gives_a_system_or_a_message(place, length, typed):
    with contextlib.suppress(InputError):
        system = FuzzySystem(CLEAN[:place] + typed + CLEAN[place + length :])
        assert FuzzySystem(str(system)) == system


@pytest.mark.parametrize(("number", "value"), [("1.5.", 1.5), ("2.", 2), ("1e2.", 100)])
def test_a_number_may_end_a_sentence(number, value):
    assert FuzzySystem(f"input x\n low = gaussian(0, 1)\noutput y\nif x is low then y is {number}")(0) == value
