"""Multilayer networks at work: recognition, compression, interpolation, control and forecasting."""
