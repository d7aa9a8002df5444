"""Circuits whose weights are capacitor voltages, and which learn during a transient run."""
