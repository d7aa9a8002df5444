"""Devices, cells, netlists, ngspice, and the circuit equations that each deck is checked against."""
