"""Verilog text and the manifest of a digital design. No arithmetic is done here."""
