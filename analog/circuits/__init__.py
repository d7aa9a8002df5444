"""Whole circuits. Each holds its device values once, and gives both a netlist and its own equations."""
