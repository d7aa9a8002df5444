"""docs/python.md against the public API."""

import inspect
import re

import pytest

import neurosil

from support import ROOT

PAGE = (ROOT / "docs/python.md").read_text("utf-8")


@pytest.mark.parametrize("name", neurosil.__all__)
def test_a_public_name_has_its_row_with_its_arguments(name):
    row = re.search(rf"(?m)^\| `{name}(?:\((.*?)\))?` \|", PAGE)
    assert row, f"docs/python.md has no row for {name}"
    if inspect.isfunction(function := getattr(neurosil, name)):
        assert re.findall(r"\w+", row[1]) == list(inspect.signature(function).parameters)
