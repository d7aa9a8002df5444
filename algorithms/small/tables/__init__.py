"""Networks of truth tables that vote. Each table is one LUT of an FPGA."""
