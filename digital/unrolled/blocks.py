"""The MyHDL around a generated data path: its ports, its flow control, and the contents of its tables."""

import hashlib
import linecache
from collections.abc import Callable
from typing import Any

from myhdl import always, always_comb, block

from neurosil.digital.blocks.memory import _Deferred
from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, flag, unsigned


def load_datapath(source: str) -> Callable[..., Instances]:
    """The block that text from `source.py` defines. MyHDL reads a block's text, and finds it through linecache."""
    name = f"<datapath {hashlib.sha256(source.encode()).hexdigest()[:16]}>"
    linecache.cache[name] = (len(source), None, source.splitlines(keepends=True), name)
    namespace: dict[str, Any] = {"__name__": "datapath"}
    exec(compile(source, name, "exec"), namespace)
    datapath: Callable[..., Instances] = namespace["datapath"]
    return datapath


@block
def constants(words: list[Wire]) -> Instances:
    """The words keep the values that they were made with. In Verilog they are one ROM, however many read it."""
    for word in words:
        word.driven = "reg"

    def verilog() -> str:
        return "\n".join(["initial begin", *(f"    {word} = {len(word)}'d{int(word)};" for word in words), "end"])

    text = _Deferred(verilog)  # noqa: F841 - MyHDL finds it by name
    constants.verilog_code = "$text"

    @always(words[0])
    def hold() -> None:
        """MyHDL takes a block's names from its processes, so it needs one."""

    return hold


@block
def unrolled_engine(
    clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, datapath: Callable[..., Instances], stages: int
) -> Instances:
    """A sample on each beat, in and out. All stages wait while the output is stalled."""
    full, moves, offered, advances = unsigned(stages), unsigned(stages), unsigned(stages), flag()
    last = stages - 1
    s_axis.tlast.read = s_axis.tdata.read = True  # a port that is ignored is no mistake

    @always_comb
    def look() -> None:
        advances.next = not rst and (m_axis.tready or not full[last])
        offered.next = (full << 1) | s_axis.tvalid

    @always_comb
    def handshake() -> None:
        s_axis.tready.next = advances
        m_axis.tvalid.next = full[last] and not rst
        m_axis.tlast.next = 1
        # An empty stage keeps its registers still, so that a gap in the input is no sample to a state.
        moves.next = offered if advances else 0

    @always(clk.posedge)
    def follow() -> None:
        if rst:
            full.next = 0
        elif advances:
            full.next = offered

    return look, handshake, follow, datapath(clk, rst, moves, s_axis.tdata, m_axis.tdata)


@block
def combinational_core(x: Wire, y: Wire, *, datapath: Callable[..., Instances]) -> Instances:
    x.read = True
    return datapath(x, y)
