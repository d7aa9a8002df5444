"""The MyHDL around a generated data path: its ports, its flow control, and the contents of its tables."""

from myhdl import Signal, always, always_comb, block, modbv

from neurosil.digital.blocks.memory import _Deferred
from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, flag, unsigned
from neurosil.digital.formats import unsigned_bits
from neurosil.digital.unrolled.processes import StageProcess
from neurosil.digital.unrolled.source import Datapath, Stage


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


@block(skipname=True)
def stage_logic(stage: Stage, trigger: Wire, names: dict[str, Wire]) -> Instances:
    return StageProcess(stage, trigger, names)


@block(skipname=True)
def logic(trigger: Wire, ports: dict[str, Wire], datapath: Datapath) -> Instances:
    tables = {
        name: [Signal(modbv(word)[bits:]) for word in words]
        for name, words in datapath.tables.items()
        for bits in [unsigned_bits(max(words))]
    }
    parts, before = [], dict[str, Wire]()
    for stage in datapath.stages:
        own = {name: Signal(modbv(initial)[bits:]) for name, (bits, initial) in stage.registers.items()}
        parts.append(stage_logic(stage, trigger, ports | tables | before | own))
        before = own
    for words in tables.values():
        parts.append(constants(words))
    return parts


@block
def unrolled_engine(clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, datapath: Datapath) -> Instances:
    """A sample on each beat, in and out. All stages wait while the output is stalled.

    Each result is cut to the bits that its range needs, so:
    verilator lint_off WIDTH
    """
    stages = len(datapath.stages)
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

    ports = {"rst": rst, "moves": moves, "x": s_axis.tdata, "y": m_axis.tdata}
    return look, handshake, follow, logic(clk.posedge, ports, datapath)


@block
def combinational_core(x: Wire, y: Wire, *, datapath: Datapath) -> Instances:
    """y follows x. Each result is cut to the bits that its range needs, and y is written last, so:
    verilator lint_off WIDTH
    verilator lint_off COMBDLY
    """
    x.read = True
    return logic(x, {"x": x, "y": y}, datapath)
