"""What a digital design costs on an FPGA, and how fast it then runs."""

from typing import Literal

import numpy as np

from neurosil.core import ops
from neurosil.core.graph import Graph
from neurosil.core.records import Record

type Family = Literal["ice40", "xilinx7"]


def connections(graph: Graph) -> int:
    """Weights that are not zero, and the elements of centres. A bias is none, and a loop's count once."""
    weights = sum(np.count_nonzero(node.weights) for node in graph.walk() if isinstance(node, ops.Affine))
    return int(weights) + sum(node.centres.size for node in graph.walk() if isinstance(node, ops.Distance))


class Cells(Record):
    """Counted by Yosys. A LUT has 4 inputs on iCE40 and 6 on Xilinx 7; a carry cell 1 bit or 4; a RAM 4 or 18 kbit."""

    luts: int
    flip_flops: int
    carries: int
    ram_blocks: int
    dsps: int
    by_type: dict[str, int]


class Usage(Record):
    used: int
    available: int


class Routed(Record):
    """From nextpnr, for the design inside its wrapper."""

    part: str
    #: None if the design does not fit.
    clock_mhz: float | None
    usage: dict[str, Usage]
    #: Why it does not fit.
    obstacle: str | None = None


class Lint(Record):
    errors: list[str]
    warnings: int
