"""The command line. It only parses, calls the Python function of the same name, and prints."""

from neurosil.cli.commands import main

__all__ = ["main"]
