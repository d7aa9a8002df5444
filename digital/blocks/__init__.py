"""The hardware, in MyHDL.

MyHDL converts some arithmetic to Verilog that differs from Python, without a word: Verilog sizes an expression by its
operands, and turns it unsigned if one operand is. So data paths here are all signed, with one operator per
assignment, into a variable that holds the full result; and wide constants come from a ROM, as sized literals.
"""
