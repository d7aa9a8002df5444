"""The cocotb bench and all RTL simulation."""
