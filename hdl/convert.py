"""MyHDL blocks to Verilog text, the same bytes for the same design."""

import inspect
import re
import sys
import tempfile
import traceback
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from itertools import islice
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any

from myhdl import ToVerilogWarning, _block, _instance, _simulator, _util

from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import flag

_source_lines = cache(inspect.getsourcelines)


@contextmanager
def _quick_inspection() -> Iterator[None]:
    """MyHDL calls inspect.stack() three times per instance, which reads the source of every frame on the stack and
    is most of the conversion time. It uses only the nearest frames and their names. It also reads each process's
    source twice for every instance.
    """

    def stack() -> list[tuple[FrameType, str, int, str]]:
        frames = islice(traceback.walk_stack(sys._getframe(1)), 8)
        return [(frame, frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]

    stand_in = SimpleNamespace(**{**vars(inspect), "stack": stack})
    stand_in.getsourcelines = lambda function: _source_lines(function.__code__)
    stand_in.getsource = lambda function: "".join(stand_in.getsourcelines(function)[0])
    _block.inspect = _instance.inspect = _util.inspect = stand_in
    try:
        yield
    finally:
        _block.inspect = _instance.inspect = _util.inspect = inspect


def _name_instances(parent: Any) -> None:
    """A signal is named by its path of instances. MyHDL numbers each, and across the whole design.

    Here a labelled memory takes its label, siblings are numbered among themselves, and an only child has no number
    unless its signals could then clash with its parent's.
    """
    if parent.skipname:  # its children share a prefix with those of other blocks
        return
    families = defaultdict(list)
    for child in parent.subs:
        if isinstance(child, _block._Block):
            _name_instances(child)
            if not child.skipname:
                kind, label = child.func.__name__.strip("_"), child.kwargs.get("label")
                families[f"{label}_{kind}" if label else kind].append(child)
    for kind, children in families.items():
        alone = len(children) == 1 and not any(name.startswith(f"{kind}_") for name in parent.symdict)
        for k, child in enumerate(children):
            child.name = kind if alone else f"{kind}{k}"


def to_verilog(
    top: str, header: Sequence[str], block: Callable[..., Any], in_bits: int, out_bits: int, **parameters: Any
) -> str:
    """Convert a block whose ports are clk, rst, s_axis and m_axis into the module `top`."""
    return convert(top, header, lambda: block(flag(), flag(), Stream.of(in_bits), Stream.of(out_bits), **parameters))


def convert(top: str, header: Sequence[str], instantiate: Callable[[], Any], *, initial_values: bool = False) -> str:
    """Convert a block with any ports."""
    # MyHDL numbers instances across conversions, which would make names depend on what was converted before.
    _block._name_set.clear()
    _block._inst_name_set.clear()
    _simulator._signals.clear()  # for a simulator that never runs, it would keep every design in memory
    for known in _simulator._blocks:
        known.calls = 0
    with tempfile.TemporaryDirectory(prefix="neurosil-") as folder, warnings.catch_warnings(), _quick_inspection():
        design = instantiate()
        _name_instances(design)
        design._clear = lambda: None  # it builds the design again, in case an earlier conversion used its signals
        # An undriven signal would become a constant zero without a word. An unread one is harmless.
        warnings.simplefilter("error", ToVerilogWarning)
        warnings.filterwarnings("ignore", "Signal is driven but not read", ToVerilogWarning)
        design.convert(
            name=top,
            path=folder,
            testbench=False,
            no_myhdl_header=True,
            initial_values=initial_values,
            timescale="1ns/1ps",
        )
        body = (Path(folder) / f"{top}.v").read_text("utf-8")
    # Icarus starts a thread each time it enters a named block, which halves an array's speed. A block that
    # declares nothing needs no name.
    body = re.sub(r"begin: (\w+)\n(?!    (?:reg|integer) )", r"begin  // \1\n", body)
    # MyHDL lists the signals of a sensitivity list in the order of a set, which differs from process to process.
    body = re.sub(
        r"(?<=always @\()[^()]*,[^()]*(?=\))", lambda found: ", ".join(sorted(set(found[0].split(", ")))), body
    )
    comments = "\n".join(f"// {line}".rstrip() for line in header)
    return comments + "\n\n" + re.sub(r"\n\s*\n(\s*\n)+", "\n\n", body).strip() + "\n"
