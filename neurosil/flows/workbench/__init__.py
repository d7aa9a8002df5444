"""`workbench`: a local page on which float, Verilog and SPICE recall the patterns that one draws."""

from neurosil.flows.workbench.server import Workbench, workbench

__all__ = ["Workbench", "workbench"]
