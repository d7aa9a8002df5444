"""What `synth` found, in words and as a section of a page."""

from typing import TYPE_CHECKING

from neurosil.report.chips import Machine, ranked
from neurosil.report.templates import fill

if TYPE_CHECKING:
    from neurosil.results import Synthesised

FAMILIES = {"ice40": "iCE40", "xilinx7": "Xilinx 7"}
_RESOURCES = {
    "luts": "LUTs",
    "flip_flops": "flip-flops",
    "carries": "carry cells",
    "ram_blocks": "RAM blocks",
    "dsps": "DSP blocks",
}
#: In a report, the section lies between these. Users' text cannot hold them, since it is escaped.
_OPENING, _CLOSING = "<!-- synthesis -->", "<!-- /synthesis -->"


def speed(value: float | None) -> str:
    return "-" if value is None else f"{value:,.0f}" if value >= 1000 else f"{value:.4g}"


def cell_rows(result: Synthesised) -> list[list[str]]:
    return [[title, *(f"{getattr(c, name):,}" for c in result.cells.values())] for name, title in _RESOURCES.items()]


def _routing(result: Synthesised) -> list[str]:
    routed = result.routed
    if routed is None:
        return []
    wrapper = "the UART wrapper" if result.board else "a register on every port bit"
    if routed.clock_mhz is None:
        return [f"With {wrapper}, the design does not fit an {routed.part}: {routed.obstacle}."]
    used = ", ".join(f"{u.used:,} of {u.available:,} {name}" for name, u in routed.usage.items())
    lines = [f"Routed on an {routed.part} at {routed.clock_mhz:g} MHz. With {wrapper}, it uses {used}."]
    if result.cells["ice40"].dsps:
        lines.append("nextpnr does not time paths through DSP blocks, so that rate and the speeds are upper limits.")
    if result.timing_met is not None:
        lines.append(f"Timing at {result.target_mhz:g} MHz is {'met' if result.timing_met else 'NOT met'}.")
    return lines


def findings(result: Synthesised) -> list[str]:
    lines = _routing(result)
    if result.mcps is not None:
        lines.append(
            f"Recall: {speed(result.mcps)} MCPS, from {result.connections:,.6g} connections in "
            f"{result.cycles_per_sample:,.6g} simulated clocks a sample."
        )
    if result.mcups is not None:
        lines.append(f"Learning: {speed(result.mcups)} MCUPS.")
    if result.lint and not result.lint.errors:
        lines.append(f"Verilator's lint finds no error, and gives {result.lint.warnings} warning(s).")
    for name, check in (("synthesised iCE40 netlist", result.netlist), ("UART wrapper", result.wrapper)):
        if check and not check.problems:
            stress = f" and {check.stress_vectors} stress vectors" * bool(check.stress_vectors)
            lines.append(f"The {name} matches the reference in simulation on {check.vectors} rows{stress}.")
    if result.bitstream:
        lines.append(f"The bitstream for the {result.board} is {result.bitstream}. No board has run this wrapper.")
    return lines


def section(result: Synthesised, *, whole_page: bool = False) -> str:
    ours = Machine("this design", "digital, on an FPGA", result.weight_bits or "", result.mcps, result.mcups)
    return fill(
        "costs.html",
        result=result,
        whole_page=whole_page,
        families=[FAMILIES[family] for family in result.cells],
        cells=cell_rows(result),
        findings=findings(result),
        machines=ranked(ours) if ours.mcps or ours.mcups else [],
        ours=ours,
        speed=speed,
    )


def with_section(report: str, result: Synthesised) -> str:
    """A report of `compare`, with this section in place of any earlier one. An older report takes it at its end."""
    before, found, rest = report.partition(_OPENING)
    if found:
        after = rest.partition(_CLOSING)[2]
    else:
        before, end, after = report.partition("</body>")
        after = end + after
    return before + _OPENING + section(result) + _CLOSING + after
