"""MyHDL blocks to Verilog text, the same bytes for the same design."""

import inspect
import re
import sys
import tempfile
import traceback
import warnings
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from types import FrameType, SimpleNamespace
from typing import Any

from myhdl import ToVerilogWarning, _block, _instance, _simulator

from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import flag


@contextmanager
def _quick_inspection() -> Iterator[None]:
    """MyHDL calls inspect.stack() three times per instance, which reads the source of every frame on the stack and
    is most of the conversion time. It uses only the nearest frames and their names.
    """

    def stack() -> list[tuple[FrameType, str, int, str]]:
        frames = islice(traceback.walk_stack(sys._getframe(1)), 8)
        return [(frame, frame.f_code.co_filename, line, frame.f_code.co_name) for frame, line in frames]

    stand_in = SimpleNamespace(**{**vars(inspect), "stack": stack})
    _block.inspect = _instance.inspect = stand_in
    try:
        yield
    finally:
        _block.inspect = _instance.inspect = inspect


def to_verilog(
    top: str, header: Sequence[str], block: Callable[..., Any], in_bits: int, out_bits: int, **parameters: Any
) -> str:
    """Convert a block whose ports are clk, rst, s_axis and m_axis into the module `top`."""
    # MyHDL numbers instances across conversions, which would make names depend on what was converted before.
    _block._name_set.clear()
    _block._inst_name_set.clear()
    for known in _simulator._blocks:
        known.calls = 0
    with tempfile.TemporaryDirectory(prefix="neurosil-") as folder, warnings.catch_warnings(), _quick_inspection():
        design = block(flag(), flag(), Stream.of(in_bits), Stream.of(out_bits), **parameters)
        # An undriven signal would become a constant zero without a word. An unread one is harmless.
        warnings.simplefilter("error", ToVerilogWarning)
        warnings.filterwarnings("ignore", "Signal is driven but not read", ToVerilogWarning)
        design.convert(
            name=top, path=folder, testbench=False, no_myhdl_header=True, initial_values=False, timescale="1ns/1ps"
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
