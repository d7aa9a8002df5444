"""What stands between a finished design and the pins of a package."""

from myhdl import always, always_comb, block, concat

from neurosil.digital.blocks.ports import Stream
from neurosil.digital.blocks.signals import Instances, Wire, flag, unsigned


@block
def converted_design(clk: Wire, rst: Wire, s_axis: Stream, m_axis: Stream, *, module: str) -> Instances:
    """An instance of a Verilog module with our ports. It has no behaviour in MyHDL."""
    s_data, s_valid, s_ready, s_last = s_axis.tdata, s_axis.tvalid, s_axis.tready, s_axis.tlast
    m_data, m_valid, m_ready, m_last = m_axis.tdata, m_axis.tvalid, m_axis.tready, m_axis.tlast
    for port in (rst, s_data, s_valid, s_last, m_ready):
        port.read = True
    for port in (s_ready, m_data, m_valid, m_last):
        port.driven = "wire"
    converted_design.verilog_code = """$module core (
    .clk($clk), .rst($rst),
    .s_axis_tdata($s_data), .s_axis_tvalid($s_valid), .s_axis_tready($s_ready), .s_axis_tlast($s_last),
    .m_axis_tdata($m_data), .m_axis_tvalid($m_valid), .m_axis_tready($m_ready), .m_axis_tlast($m_last)
);"""

    @always(clk.posedge)
    def nothing() -> None:
        pass

    return nothing


@block
def timing_harness(clk: Wire, din: Wire, dout: Wire, *, module: str, in_bits: int, out_bits: int) -> Instances:
    """Puts a register on every port bit and needs three pins, however wide the ports are.

    So paths to and from the ports are timed too. Inputs shift in; outputs fold into a shifting signature, which
    keeps each of them in use.
    """
    rst, s_axis, m_axis = flag(), Stream.of(in_bits), Stream.of(out_bits)
    inputs, outputs, signature = unsigned(in_bits + 4), unsigned(out_bits + 3), unsigned(out_bits + 3)

    @always_comb
    def connect() -> None:
        rst.next = inputs[0]
        s_axis.tvalid.next = inputs[1]
        s_axis.tlast.next = inputs[2]
        m_axis.tready.next = inputs[3]
        s_axis.tdata.next = inputs[in_bits + 4 : 4]
        outputs.next = concat(m_axis.tdata, m_axis.tvalid, m_axis.tlast, s_axis.tready)
        dout.next = signature[0]

    @always(clk.posedge)
    def shift() -> None:
        inputs.next = concat(inputs[in_bits + 3 :], din)
        signature.next = (signature >> 1) ^ outputs

    return converted_design(clk, rst, s_axis, m_axis, module=module), connect, shift
