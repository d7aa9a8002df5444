"""Multilayer networks: one network type, and the costs, penalties, starts, pruning and growth that act on it."""
