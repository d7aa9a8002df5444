"""Settings for the tests, and for the examples in the docs, which run as tests."""

import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings
from sybil import Sybil
from sybil.parsers.markdown import CodeBlockParser, PythonCodeBlockParser, SkipParser

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")
gc.set_threshold(50_000)  # every full collection walks all the libraries


def require(*programs):
    for program in programs:
        if not shutil.which(program):
            (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{program} is not installed")


@pytest.hookimpl(tryfirst=True)
def pytest_runtest_setup(item):
    for mark in item.iter_markers("needs"):
        require(*mark.args)


@pytest.fixture(scope="module")
def light_stress():
    """Fewer stress vectors, through the same gaps, stalls and resets. The engines' own tests keep the full number."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("neurosil.flows.stimuli._STRESS_EFFORT", 3000)
        yield


@pytest.fixture(scope="module")
def page_folder(tmp_path_factory):
    """Each page's examples run, in order, in an empty folder of their own."""
    require("iverilog", "ngspice")
    with pytest.MonkeyPatch.context() as patch:
        patch.chdir(tmp_path_factory.mktemp("page"))
        patch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
        yield


def run_shell(example):
    subprocess.run(["bash", "-euc", example.parsed], check=True, timeout=300)


pytest_collect_file = Sybil(
    parsers=[PythonCodeBlockParser(), CodeBlockParser("bash", run_shell), SkipParser()],
    patterns=["*.md"],
    fixtures=["page_folder"],
).pytest()
