"""Multilayer networks and their training."""
